"""What a scrape shows, and the rules and the dashboard that read it."""

import json
import re

import pytest
from support.dialects import Answer
from support.fleet import refusing
from support.jobs import ended, submit
from support.provider import cost
from support.telemetry import METRICS_KEY, Metrics, promtool
from support.weir import ADMIN_KEY, KEY, ROOT, chat, wait_for

RULES = ROOT / "deploy/prometheus"


def test_the_metrics_key_reads_metrics_and_nothing_else(start):
    weir = start(metrics_key=METRICS_KEY)
    keys = (METRICS_KEY, ADMIN_KEY, KEY, "wrong", None)
    assert [weir.request("GET", "/metrics", key=key).status for key in keys] == [200, 200, 403, 401, 401]
    for path in ("/v1/models", "/v1/usage", "/v1/jobs", "/admin/keys", "/admin/targets"):
        assert weir.request("GET", path, key=METRICS_KEY).status == 403
    assert weir.post(chat(), key=METRICS_KEY).status == 403
    weir.restart({name: value for name, value in weir.config.items() if name != "metrics_key"})
    assert [weir.request("GET", "/metrics", key=key).status for key in (METRICS_KEY, None)] == [401, 401]


@pytest.mark.contract
def test_counts_agree_with_the_ledger(start, provider):
    budgets = [
        {"usd": 5, "per": "day"},
        {"usd": 6, "per": "day", "timezone": "Asia/Tokyo"},
        {"tokens": 10**6, "rolling": "1h"},
    ]
    weir = start(metrics_key=METRICS_KEY, project={"budgets": budgets})
    provider.script = Answer(input_tokens=7, output_tokens=11)
    for stream in (False, True, True):
        assert weir.post(chat(stream=stream)).status == 200
    for _ in range(3):
        assert weir.post(chat("Again"), headers={"x-weir-cache": "exact"}).status == 200
    provider.script = refusing(429, "Slow down")
    assert weir.post(chat()).status == 429
    assert weir.post(chat(model="nothing")).status == 404
    usage, metrics = weir.settled_usage(), Metrics(weir).check()

    assert [
        metrics("calls_total", project="demo", model="alpha", result=each) for each in ("ok", "failed")
    ] == [6, 1]
    assert metrics("cost_usd_total") == float(usage["spent_usd"]) == float(4 * cost(7, 11))
    assert [metrics("tokens_total", direction=each) for each in ("input", "output")] == [28, 44]
    assert [metrics("cache_calls_total", result=each) for each in ("miss", "hit")] == [1, 2]
    assert metrics("cache_saved_usd_total") == float(usage["saved_usd"]) > 0
    assert [metrics("attempts_total", upstream="main", result=each) for each in ("ok", "throttled")] == [4, 1]
    assert [metrics(f"{each}_seconds_count") for each in ("call_duration", "first_token", "wait")] == [
        6,
        2,
        5,
    ]
    assert metrics("errors_total", code="model_not_found") == 1 and "nothing" not in metrics.text
    assert metrics("budget_limit", project="demo", window="day", unit="usd") == 5
    assert metrics("budget_used", project="demo", window="1h", unit="tokens") == 72
    wait_for(lambda: Metrics(weir)("pool_connections", upstream="main", state="idle"))


def test_refusals_and_an_open_breaker_show(start, provider):
    weir = start(
        metrics_key=METRICS_KEY,
        breaker={"failures": 1},
        projects={"poor": {"keys": ["weir-poor-key-0123456"], "budgets": [{"usd": 0, "per": "day"}]}},
    )
    assert weir.post(chat()).status == 200 and Metrics(weir)("breaker_open", upstream="main") == 0
    assert weir.post(chat(), key="weir-poor-key-0123456").status == 429
    provider.script = refusing(500)
    assert weir.post(chat()).status == 500
    metrics = Metrics(weir).check()
    assert metrics("breaker_open", upstream="main", target_model="their-alpha") == 1
    assert metrics("jobs_ended_total", project="poor", status="dead") == 0
    assert metrics("calls_total", project="poor", result="over_budget") == 1


@pytest.mark.contract
def test_the_queue_shows_its_depth_its_age_and_its_dead(start, provider):
    weir = start(metrics_key=METRICS_KEY, jobs={"max_running": 0, "deliveries": 1})
    ids = [submit(weir, chat()) for _ in range(3)]
    wait_for(
        lambda: (
            (now := Metrics(weir))("jobs", project="demo", status="queued") == 3 and now("jobs_age_seconds")
        )
    )
    provider.script = refusing(500)
    weir.restart(weir.config | {"jobs": weir.config["jobs"] | {"max_running": 8}})
    assert [ended(weir, each)["status"] for each in ids] == ["failed"] * 3
    wait_for(lambda: (now := Metrics(weir))("jobs") == 0 and now("jobs_age_seconds") == 0)
    assert Metrics(weir).check()("jobs_ended_total", status="dead") == 3


def test_labels_are_bounded_and_stay_text(start):
    odd = 'a"b\\c} 1'
    projects = {f"p{i}": {"keys": [f"weir-test-key-of-p{i}"]} for i in range(1005)}
    weir = start(
        metrics_key=METRICS_KEY,
        threads=1,
        projects=projects | {odd: {"keys": ["weir-test-key-of-odd"]}},
        upstream={"provider": "simulated", "base_url": None, "api_key": None},
    )
    for name in ("odd", *projects):
        assert weir.post(chat(max_tokens=1), key=f"weir-test-key-of-{name}").status == 200
    metrics = Metrics(weir).check()
    assert [metrics("calls_total", project=each) for each in (odd, "(other)")] == [1, 6]
    assert metrics("calls_total") == 1006


def test_the_rules_pass_their_tests():
    promtool("check", "rules", RULES / "rules.yml")
    promtool("test", "rules", RULES / "rules_test.yml")


def test_the_rules_the_dashboard_and_the_manual_name_what_exists(start, tmp_path):
    families = set(re.findall(r"# TYPE (\w+)", Metrics(start(metrics_key=METRICS_KEY)).text))
    panels = json.loads((ROOT / "deploy/grafana/weir.json").read_text())["panels"]
    queries = [re.sub(r"\$__\w+", "5m", target["expr"]) for panel in panels for target in panel["targets"]]
    for text in ((RULES / "rules.yml").read_text(), " ".join(queries)):
        assert {name.removesuffix("_bucket") for name in re.findall(r"\bweir_\w+", text)} <= families
    assert set(re.findall(r"`(weir_\w+)`", (ROOT / "docs/observing.md").read_text())) == families
    rules = [{"record": f"query{i}", "expr": query} for i, query in enumerate(queries)]
    (tmp_path / "queries.yml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "queries.yml")
