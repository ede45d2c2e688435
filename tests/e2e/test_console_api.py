"""The console's files, and the admin routes that it reads: the list of calls and latency over time."""

import re
import sqlite3
import time
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime
from urllib.parse import urlencode

import pytest
from support.fleet import model, refusing
from support.provider import cost
from support.weir import ADMIN_KEY, KEY, Reply, Weir, chat, run, wait_for

MINUTE_MS, HOUR_MS, DAY_MS = 60_000, 3_600_000, 86_400_000
SPANS_MS = (15 * MINUTE_MS, HOUR_MS, DAY_MS, 32 * DAY_MS)


def calls(weir, **parameters):
    """Those of every page."""
    found = []
    while True:
        page = weir.get(f"/admin/calls?{urlencode(parameters)}", ADMIN_KEY)
        assert len(page["data"]) <= parameters.get("limit", 100) and page["has_more"] == bool(page["next"])
        found += page["data"]
        if not page["has_more"]:
            return found
        parameters["before"] = page["next"]


def ids(weir, **parameters):
    return [call["id"] for call in calls(weir, **parameters)]


def latency(weir, start_ms, end_ms, **parameters):
    start, end = (f"{datetime.fromtimestamp(ms // 1000, UTC):%FT%TZ}" for ms in (start_ms, end_ms))
    return weir.get(f"/admin/latency?{urlencode({'from': start, 'to': end} | parameters)}", ADMIN_KEY)["data"]


def now_ms():
    return int(time.time() * 1000)


def past(at_ms, serial=0, name="alpha", duration_ms=1, waited_ms=0):
    """A complete call of one attempt, for `with_history`."""
    number = (at_ms * 1000 + serial) << 11
    return {"id": number, "at": at_ms + waited_ms, "name": name, "duration": duration_ms}


def newest_first(history):
    return [f"req_{number:016x}" for number in sorted((call["id"] for call in history), reverse=True)]


@pytest.fixture
def with_history(tmp_path, configure, start, store):
    """Starts a gateway whose ledger has these calls, which no test could wait to make."""

    def begin(history):
        with Weir(tmp_path, configure(redis=None)) as alone:
            pass
        labels = {name: i + 1 for i, name in enumerate({call["name"] for call in history})}
        sums = Counter(
            (span, c["at"] // span * span, labels[c["name"]]) for c in history for span in SPANS_MS
        )
        with closing(sqlite3.connect(alone.data / "ledger.db")) as ledger, ledger:
            ledger.executemany(
                "INSERT INTO labels VALUES (?2, 'demo', 'k', ?1, 'main', 'm', '', '')", labels.items()
            )
            ledger.executemany(
                f"INSERT INTO attempts VALUES (?, 1, 0, ?, ?, 200, {'0, ' * 12} ?)",
                [(c["id"], c["at"], c["duration"], labels[c["name"]]) for c in history],
            )
            ledger.executemany(
                "INSERT INTO sums VALUES (0, ?, ?, ?, 0, 0, ?, 0, 0, 0, 0, 0, NULL)",
                [(*place, count) for place, count in sums.items()],
            )
        if store:
            alone.configure(configure())
            imported = run("cluster", "import", "--config", alone.config_path)
            assert imported.returncode == 0, imported.stderr
        return start()

    return begin


def test_the_files_need_no_key_and_come_with_a_strict_policy(weir):
    page = weir.request("GET", "/", key=None)
    assert page.status == 200 and page.headers["content-type"] == "text/html; charset=utf-8"
    policy = page.headers["content-security-policy"]
    assert policy.startswith("default-src 'none';") and not re.search(r"unsafe|\*|:", policy)
    paths = re.findall(r'(?:src|href)="([^"]+)"', page.body.decode())
    assert len(paths) == 4
    for path in paths:
        file = weir.request("GET", f"/{path}", key=None)
        assert file.status == 200 and file.body and file.headers["x-content-type-options"] == "nosniff"
    assert weir.request("HEAD", "/?from=mail", key=None).headers["content-length"] == str(len(page.body))


def test_an_unchanged_file_is_not_sent_again_and_the_connection_goes_on(weir):
    with closing(weir.send("GET", "/console/main.js", key=None)) as connection:
        first = Reply.read(connection.getresponse())
        for tag, expected in (first.headers["etag"], (304, b"")), ('"older"', (200, first.body)):
            connection.request("GET", "/console/main.js", headers={"if-none-match": tag})
            reply = Reply.read(connection.getresponse())
            assert (reply.status, reply.body) == expected


def test_other_paths_are_still_errors_of_the_api(weir):
    for path in "/console/nothing.js", "/console/", "/v1", "/x":
        error = weir.request("GET", path).error
        assert error["code"] == "not_found" and not re.search(r"route is /(console/\*)?\.$", error["message"])
    assert weir.request("POST", "/").status == 405


@pytest.mark.embedded
def test_a_worker_says_where_the_console_is(start, common_redis):
    common_redis("FLUSHALL")
    worker = start(role="worker", redis={"url": common_redis.url, "accept": "appendonly"})
    reply = worker.request("GET", "/", key=None)
    assert reply.status == 404 and "role is api or both" in reply.error["message"]
    assert calls(worker) == []


@pytest.mark.contract
def test_calls_are_listed_newest_first_as_each_is_shown_alone(fleet):
    weir = fleet.start(model("a", fallbacks=["beta"]), models={"beta": model("b")})
    assert calls(weir) == []
    made = [weir.post(chat()).id for _ in range(6)]
    fleet.scripts["a"] = refusing(500)
    made.append(weir.post(chat()).id)
    records = [weir.call(each) for each in sorted(made, reverse=True)]
    assert len(records[0]["attempts"]) > 1
    for limit in 1, 3, 7, 100:
        assert calls(weir, limit=limit) == records
    assert ids(weir, upstream="b") == made[-1:] and len(ids(weir, upstream="a")) == 7


@pytest.mark.contract
def test_calls_are_filtered_and_searched(start, provider):
    weir = start(projects={"other": {"keys": [{"key": "one", "name": "Robot"}]}})
    tagged = weir.post(chat(user="李 Ann"), headers={"x-weir-tag": "nightly"}).id
    other = weir.post(chat(), key="one").id
    provider.script = refusing(400)
    failed = weir.post(chat(), headers={"x-weir-tag": "nightly"}).id
    for parameters, expected in [
        ({"project": "other"}, [other]),
        ({"key": "Robot"}, [other]),
        ({"tag": "nightly"}, [failed, tagged]),
        ({"user": "李 Ann"}, [tagged]),
        ({"status": "failed"}, [failed]),
        ({"status": "complete", "project": "demo"}, [tagged]),
        ({"search": "ROBO"}, [other]),
        ({"search": " night  李 "}, [tagged]),
        ({"search": "robot nightly"}, []),
        ({"model": "beta"}, []),
    ]:
        assert ids(weir, limit=1, **parameters) == expected, parameters


@pytest.mark.contract
def test_a_call_is_listed_while_it_runs_and_after_a_crash(weir, provider):
    release = provider.gate()
    with closing(weir.begin(chat())) as connection:
        (running,) = wait_for(lambda: calls(weir, status="running"))
        release()
        assert Reply.read(connection.getresponse()).id == running["id"]
    assert [(c["status"], c["cost_usd"]) for c in calls(weir)] == [("complete", cost(100, 20))]

    provider.gate()
    with closing(weir.begin(chat())):
        wait_for(lambda: len(provider.requests) == 2)
        weir.kill()
    weir.start()
    wait_for(lambda: calls(weir, status="unsettled"))
    assert [call["status"] for call in calls(weir, limit=1)] == ["unsettled", "complete"]


@pytest.mark.contract
def test_paging_crosses_quiet_days_and_a_crowd_without_losing_a_call(with_history):
    hour = now_ms() // HOUR_MS * HOUR_MS
    crowd = [past(hour - DAY_MS + i // 100, i % 100) for i in range(17_000)]
    rare = [
        past(hour - HOUR_MS, name="rare"),
        past(hour - 2 * DAY_MS - 1, name="rare"),
        past(hour - 3 * DAY_MS, name="rare", waited_ms=100 * MINUTE_MS),
        past(hour - 5 * DAY_MS, name="rare"),
    ]
    weir = with_history(crowd + rare)
    assert ids(weir, model="rare", limit=1) == ids(weir, search="rar") == newest_first(rare)
    oldest = newest_first(crowd)[-3:]
    assert ids(weir, before=oldest[0]) == oldest[1:] + newest_first(rare)[1:]
    (step,) = latency(weir, hour - DAY_MS, hour - DAY_MS + HOUR_MS)
    assert step["sampled"] and step["calls"] <= 2000


@pytest.mark.contract
def test_latency_has_each_steps_percentiles(with_history):
    start = now_ms() // HOUR_MS * HOUR_MS - HOUR_MS
    spread = [past(start + i * 600, duration_ms=100 - i) for i in range(100)]
    weir = with_history([*spread, past(start + 2 * MINUTE_MS, name="slow", duration_ms=9000)])

    def figures(**only):
        steps = latency(weir, start, start + 3 * MINUTE_MS, step="1m", **only)
        assert not any(step["sampled"] for step in steps)
        return [(step["calls"], step["p50_ms"], step["p95_ms"], step["p99_ms"]) for step in steps]

    none, slow = (0, None, None, None), (1, 9000, 9000, 9000)
    assert figures() == [(100, 50, 95, 99), none, slow]
    assert figures(model="slow") == [none, none, slow] and figures(project="other") == [none] * 3


@pytest.mark.contract
def test_latency_leaves_out_failures_and_the_cache(start, configure, provider):
    weir = start(models={"alpha": configure()["models"]["alpha"] | {"cache": {"exact": True}}})
    began = now_ms()
    replies = [weir.post(chat()) for _ in range(2)]
    assert [reply.headers["x-weir-cache"] for reply in replies] == ["miss", "hit"]
    provider.script = refusing(400)
    weir.post(chat("Another"))
    (step,) = latency(weir, began, began + HOUR_MS)
    assert (step["calls"], step["p99_ms"]) == (1, weir.call(replies[0].id, KEY)["duration_ms"])


def test_bad_parameters_are_named(weir):
    for query, name in [
        ("calls?before=yesterday", "before"),
        ("calls?limit=1001", "limit"),
        ("calls?status=fine", "status"),
        ("calls?search=" + "x" * 256, "search"),
        ("latency", "from"),
        ("latency?from=2200-01-01", "from"),
        ("latency?from=2020-01-01", "step"),
        ("latency?from=2020-01-01&to=2020-01-02&step=0s", "step"),
    ]:
        reply = weir.admin("GET", f"/{query}")
        assert reply.status == 400 and reply.error["message"].startswith(name), reply.body
    for cursor in "req_0000000000000020", "req_3fffffffffffffe0":
        assert calls(weir, before=cursor) == []
