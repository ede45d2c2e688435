"""The review service: its routes, its events, its limits and its life as a job."""

import asyncio
import io
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support.dialects import UPSTREAMS, Answer, speaking
from support.jobs import all_events, ended, following, job_of, read_events, spoken, submit
from support.provider import DONE, OPENING, STOP, cost, delta, usage_chunk
from support.reviews import (
    AWS_KEY,
    WAIT,
    anchors,
    ask_review,
    bug_finder,
    diff_of,
    edit,
    finding,
    numbered,
    prompt_of,
    review,
    saying,
    shown_lines,
    statuses,
)
from support.weir import ADMIN_KEY, KEY, Server, chat, wait_for

pytestmark = pytest.mark.contract

EXAMPLE = {
    "project_id": "demo",
    "code": "def foo():\n    pass\n",
    "max_output_tokens": 256,
    "per_review_token_limit": 8000,
    "per_project_daily_limit": 200000,
}
SMALL_PARTS = {"part_tokens": 300}


def many_files(count):
    return "".join(diff_of(f"f{number}.py", [], [*numbered(20), "BUG"]) for number in range(count))


def test_a_snippet_is_reviewed_as_a_job(weir, provider):
    provider.script = saying(finding("snippet", 2, "It does nothing.", quote="pass"))
    accepted = ask_review(weir, **EXAMPLE)
    job_id = accepted.json["job_id"]
    assert (accepted.status, accepted.json["status"], accepted.headers["location"]) == (
        202,
        "queued",
        f"/reviews/{job_id}",
    )
    ended(weir, job_id)
    result = weir.get(f"/reviews/{job_id}")
    assert (result["status"], result["progress"], result["cache_hit"], result["kind"]) == (
        "done",
        1,
        False,
        "review",
    )
    assert (result["prompt_tokens"], result["completion_tokens"]) == (100, 20)
    assert result["est_cost_usd"] == result["cost_usd"] == weir.usage()["spent_usd"] == cost(100, 20)
    assert result["findings"] == [
        finding(
            "snippet", 2, "It does nothing.", id=1, end_line=2, side="new", source="model", code="    pass"
        )
    ]
    assert statuses(result) == {"snippet": "reviewed"} and "line 2: It does nothing." in result["result"]
    sent = provider.requests[0].json
    assert (sent["max_tokens"], sent["response_format"]["type"]) == (256, "json_schema")
    assert [job["id"] for job in weir.get("/v1/jobs")["data"]] == [job_id]


@pytest.mark.parametrize("upstream", UPSTREAMS)
def test_on_every_kind_of_provider(start, provider, upstream):
    provider.script = saying(finding("a.py", 1))
    assert anchors(review(start(upstream=speaking(upstream)), code="x", path="a.py")) == [("a.py", 1)]


def test_each_finding_comes_as_soon_as_it_is_whole(weir, provider):
    first, second = (json.dumps(finding("a.py", line, f"No. {line}")) for line in (1, 2))

    async def begin(exchange):
        await exchange.head()
        await exchange.pieces(OPENING, *map(delta, f'{{"findings": [{first}, {second[:-9]}'))

    async def go_on(exchange):
        await exchange.pieces(delta(second[-9:] + "]}"), STOP, usage_chunk(100, 20), DONE)
        await exchange.end()

    release = provider.gate(go_on, begin)
    job_id = ask_review(weir, code="a\nb\n", path="a.py").json["job_id"]
    with following(weir, job_id) as events:
        seen = [next(events) for _ in range(3)]
        assert [name for _, name, _ in seen] == ["progress", "finding", "token"] and seen[1][2][
            "message"
        ] == "No. 1"
        release()
        seen += events
    assert [name for _, name, _ in seen[3:]] == ["finding", "token", "progress", "token", "summary", "done"]
    result = weir.get(f"/reviews/{job_id}")
    assert (
        seen[5][2]["message"] == "file 1 of 1" and spoken(seen) == result["result"] == seen[-1][2]["result"]
    )
    assert [data for _, name, data in seen if name == "finding"] == result["findings"]
    for path in (f"/reviews/stream/{job_id}", f"/reviews/stream?job_id={job_id}"):
        reply = weir.request("GET", path, headers={"last-event-id": "3"})
        assert list(read_events(io.BytesIO(reply.body))) == seen[3:]


def test_the_post_can_be_the_stream_and_a_cached_review_streams_too(weir, provider):
    provider.script = bug_finder
    replies = [
        ask_review(weir, headers={"accept": "text/event-stream"}, diff=many_files(3)) for _ in range(2)
    ]
    fresh, cached = (list(read_events(io.BytesIO(reply.body))) for reply in replies)
    for events in (fresh, cached):
        assert [data["message"] for _, name, data in events if name == "progress"][-1] == "file 3 of 3"
        assert spoken(events).count("Found BUG") == [name for _, name, _ in events].count("finding") == 3
    assert (cached[-1][2]["cache_hit"], cached[-1][2]["est_cost_usd"], len(provider.requests)) == (True, 0, 1)
    totals = weir.usage()
    assert (
        totals["calls"] == 1 and totals["spent_usd"] * 99 / 100 < totals["saved_usd"] <= totals["spent_usd"]
    )


def test_a_review_that_outlasts_its_wait_is_a_job(weir, provider):
    release = provider.gate(saying())
    reply = ask_review(weir, headers={"prefer": "wait=1"}, code="x")
    assert (reply.status, reply.json["status"], reply.json["findings"]) == (202, "running", None)
    release()


def test_a_patch_can_be_the_body(weir, provider):
    provider.script = bug_finder
    patch = edit("a.py", 3, "BUG caf\xe9").encode("latin-1")
    reply = weir.request("POST", "/reviews", patch, headers=WAIT | {"content-type": "text/x-diff"})
    assert anchors(reply.json) == [("a.py", 3)]


@pytest.mark.parametrize(
    ("fields", "status", "message"),
    [
        ({}, 400, 'either "code" or'),
        ({"code": "x", "diff": "y"}, 400, 'either "code" or'),
        ({"code": " \n"}, 400, "nothing to review"),
        ({"diff": ""}, 400, "nothing to review"),
        ({"diff": "def foo(): pass"}, 400, "diff"),
        ({"diff": edit("a.py", 9, "x")[:-60]}, 400, "line"),
        ({"code": "x\n" * 1_000_001}, 413, "at most 1000000 lines"),
        ({"code": 1}, 400, "must be a string"),
        ({"code": "x", "rule": "y"}, 400, 'Did you mean "rules"'),
        ({"code": "x", "secrets": []}, 400, 'no field "secrets"'),
        ({"code": "x", "context": [1]}, 400, '"context" must be'),
        ({"code": "x", "context": "word " * 130_000}, 400, "leaves no room for code"),
        ({"code": "x", "max_output_tokens": 0}, 400, "whole number"),
        ({"code": "x", "project_id": "other"}, 403, 'not of the project "other"'),
        ({"code": "x", "model": "alpah"}, 404, 'Did you mean "alpha"'),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(weir, provider, fields, status, message):
    reply = ask_review(weir, **fields)
    assert (reply.status, message in reply.error["message"]) == (status, True), reply.body
    assert not provider.requests and not weir.get("/v1/jobs")["data"]


def test_a_review_is_its_projects_own(start, provider):
    weir = start(projects={"other": {"keys": ["other-key"]}})
    provider.script = saying(finding("snippet", 1))
    job_id = review(weir, code="x")["id"]
    for path in (f"/reviews/{job_id}", f"/reviews/stream/{job_id}", f"/reviews/stream?job_id={job_id}"):
        assert [weir.request("GET", path, key=key).status for key in (KEY, "other-key", None)] == [
            200,
            404,
            401,
        ]
    assert (
        weir.request("POST", f"/reviews/{job_id}/findings/1", {"verdict": "wrong"}, key="other-key").status
        == 404
    )
    assert (
        not review(weir, "other-key", code="x")["cache_hit"]
        and ask_review(weir, ADMIN_KEY, code="x").status == 403
    )


def test_an_idempotency_key_gives_the_same_review(weir, provider):
    provider.script = saying()
    replies = [ask_review(weir, headers={"idempotency-key": "k"}, code=code) for code in "aab"]
    assert replies[0].json["id"] == replies[1].json["id"] and replies[2].status == 409


@pytest.mark.parametrize(
    ("fields", "changes", "cause"),
    [
        ({"per_review_token_limit": 3000}, {}, "per_review_token_limit is 3000"),
        ({"per_review_token_limit": 10**9}, {"review": {"per_review_token_limit": 3000}}, "limit is 3000"),
        ({"per_project_daily_limit": 3000}, {}, "3000 tokens per day"),
        (
            {"per_project_daily_limit": 10**9},
            {"review": {"per_project_daily_limit": 3000}},
            "3000 tokens per day",
        ),
        ({}, {"project": {"budgets": [{"usd": 0.03, "per": "day"}]}}, "$0.03 per day"),
    ],
)
def test_one_that_cannot_be_afforded_is_refused_with_its_estimate(start, provider, fields, changes, cause):
    weir = start(**changes | {"review": SMALL_PARTS | changes.get("review", {})})
    reply = ask_review(weir, diff=many_files(6), **fields)
    assert (reply.status, reply.error["code"]) == (429, "budget_exceeded") and cause in reply.error["message"]
    priced = ask_review(weir, diff=many_files(6), dry_run=True, **fields).json
    tokens = priced["prompt_tokens"] + priced["completion_tokens"]
    assert f"estimated at {tokens} tokens" in reply.error["message"] and priced["calls"] == 6
    assert priced["est_cost_usd"] == cost(priced["prompt_tokens"], priced["completion_tokens"])
    assert not provider.requests and not weir.get("/v1/jobs")["data"]


def test_the_daily_limit_counts_all_of_the_projects_calls_across_a_restart(weir, provider):
    provider.script = Answer(input_tokens=9000)
    weir.post(chat())
    provider.script = saying()
    for _ in range(2):
        reply = ask_review(weir, code="x", per_project_daily_limit=10_000)
        assert reply.status == 429 and "has 980 tokens left" in reply.error["message"]
        weir.restart()
    assert review(weir, code="x", per_project_daily_limit=12_000)["status"] == "done"


def test_reviews_that_come_together_cannot_pass_the_daily_limit(weir, provider):
    release = provider.gate(Answer('{"findings": []}', input_tokens=500, output_tokens=250))
    fields = {"per_project_daily_limit": 4000, "max_output_tokens": 256}
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda number: ask_review(weir, code=f"x = {number}", **fields), range(12)))
    release()

    def settled():
        jobs = [weir.get(f"/reviews/{reply.json['id']}") for reply in replies]
        return all(
            job["status"] == "done" or (job["reason"] or {}).get("code") == "budget_exceeded" for job in jobs
        )

    wait_for(settled)
    totals = wait_for(lambda: (totals := weir.settled_usage())["calls"] >= 4 and totals)
    assert totals["input_tokens"] + totals["output_tokens"] <= 4000


@pytest.mark.parametrize("spends", ["all its cap", "more than was estimated", "on attempts that fail"])
def test_a_reviews_limit_covers_all_its_calls_together(start, provider, spends):
    weir = start(review=SMALL_PARTS, retry={"attempts": 4, "backoff": "1ms"})

    async def script(exchange):
        if "fail" in spends:
            return exchange.close()
        input_tokens = 500 if "cap" in spends else 900
        await Answer(
            '{"findings": []}', input_tokens=input_tokens, output_tokens=exchange.json["max_tokens"]
        )(exchange)

    provider.script = script
    result = review(weir, diff=many_files(6), per_review_token_limit=12_000)
    totals = weir.usage()
    used = totals["input_tokens"] + totals["output_tokens"]
    assert used == result["prompt_tokens"] + result["completion_tokens"] and 3000 < used <= 12_000
    assert result["status"] == ("done" if "cap" in spends else "failed")


def test_parts_fit_the_guard_and_run_in_parallel_within_the_limits(start, provider):
    project = {"per_call": {"input_tokens": 1500, "output_tokens": 100}, "limits": {"parallel": 4}}
    weir, flying, most = start(project=project, review={"parallel": 8}), set(), []

    async def script(exchange):
        flying.add(id(exchange))
        most.append(len(flying))
        await asyncio.sleep(0.05)
        flying.remove(id(exchange))
        await bug_finder(exchange)

    provider.script = script
    lines = [f"{line}  # BUG" if number % 100 == 0 else line for number, line in enumerate(numbered(500), 1)]
    result = review(weir, diff=diff_of("big.py", [], lines) + many_files(2))
    assert anchors(result) == [
        *(("big.py", line) for line in range(100, 501, 100)),
        ("f0.py", 21),
        ("f1.py", 21),
    ]
    shown = sorted(
        line[1] for request in provider.requests for line in shown_lines(request) if line[0] == "big.py"
    )
    assert shown == list(range(1, 501)) and max(most) == 3
    assert {request.json["max_tokens"] for request in provider.requests} == {100}


@pytest.mark.parametrize("per", ["month", "total"])
def test_a_budget_that_runs_out_makes_no_part_be_paid_for_twice(start, provider, per):
    weir = start(review=SMALL_PARTS | {"parallel": 1}, project={"budgets": [{"usd": 0.1, "per": per}]})
    provider.script = Answer('{"findings": []}', input_tokens=24_000)
    job_id = ask_review(weir, diff=many_files(3), max_output_tokens=100, fresh=True).json["id"]
    stuck = wait_for(lambda: ((job := job_of(weir, job_id)).get("waiting") or job["error"]) and job)
    assert f"$0.1 {'per month' if per == 'month' else 'in total'}" in (
        stuck.get("waiting") or stuck["error"]["message"]
    )
    assert stuck.get("waiting_code") == ("budget_exceeded" if per == "month" else None)
    weir.config["projects"]["demo"]["budgets"][0]["usd"] = 1
    weir.configure(weir.config)
    weir.admin("POST", "/reload")
    if per == "total":
        assert list(statuses(stuck).values()) == ["reviewed", "reviewed", "failed"]
        weir.request("POST", f"/v1/jobs/{job_id}/retry")
    result = ended(weir, job_id)
    assert (result["status"], len(provider.requests), "waiting" in result) == ("done", 3, False)
    assert "waiting_code" not in result
    assert review(weir, diff=many_files(3))["cache_hit"]


def test_a_wait_on_a_rate_limit_has_its_own_code(start, provider):
    limits = {"requests_per_minute": 1, "requests_burst": 2}
    weir = start(review=SMALL_PARTS | {"parallel": 1}, project={"limits": limits})
    provider.script = saying()
    job_id = ask_review(weir, diff=many_files(6)).json["id"]
    assert wait_for(lambda: job_of(weir, job_id).get("waiting_code")) == "rate_limit_exceeded"
    weir.request("POST", f"/v1/jobs/{job_id}/cancel")
    result = ended(weir, job_id)
    assert result["status"] == "cancelled" and result["prompt_tokens"] > 0
    assert not {"waiting", "waiting_code"} & set(result)
    assert b"waiting" not in weir.request("GET", f"/reviews/stream/{job_id}").body


def test_the_token_limit_is_shared_among_parts_and_outlasts_a_crash(start, provider):
    weir = start(review=SMALL_PARTS)
    provider.script = lambda exchange: exchange.until_hang_up()
    job_id = ask_review(weir, diff=many_files(4), per_review_token_limit=20_000).json["id"]
    wait_for(lambda: len(provider.requests) == 4 and job_of(weir, job_id)["held_tokens"] > 9000)
    assert min(request.json["max_tokens"] for request in provider.requests) > 2000
    weir.kill()
    provider.script = saying()
    assert ended(weir.start(), job_id)["status"] == "done"


def test_parts_fit_a_limit_on_tokens_a_minute(start, provider):
    weir = start(project={"limits": {"tokens_per_minute": 6000}})
    provider.script = saying()
    assert review(weir, code="\n".join(numbered(800)))["status"] == "done" and len(provider.requests) > 1


def test_a_body_that_is_not_json_says_how_to_send_a_diff(weir):
    diff = edit("a.py", 1, "x")
    assert "text/x-diff" in weir.request("POST", "/reviews", diff.encode()).error["message"]
    headers = {"content-type": "Text/X-Diff"}
    assert (
        "UTF-16" in weir.request("POST", "/reviews", diff.encode("utf-16"), headers=headers).error["message"]
    )


@pytest.mark.parametrize("how", ["kill", "stop"])
def test_a_review_survives_a_crash_and_a_stop(start, provider, how):
    weir = start(review=SMALL_PARTS | {"parallel": 1}, server={"drain_timeout": "50ms"})
    provider.script = lambda x: x.until_hang_up() if "f2.py" in prompt_of(x) else bug_finder(x)
    job_id = ask_review(weir, diff=many_files(3)).json["id"]
    wait_for(lambda: len(provider.requests) == 3 and weir.get(f"/reviews/{job_id}")["progress"] > 0.6)
    weir.admin("GET", "/cache")  # It brings the cache's file up to date.
    getattr(weir, how)()
    provider.script = bug_finder
    result = ended(weir.start(), job_id)
    assert (len(result["findings"]), len(provider.requests)) == (3, 4)
    assert spoken(all_events(weir, job_id)) == result["result"] and (result["held_tokens"] > 0) == (
        how == "kill"
    )


def test_cancelling_stops_its_calls_and_a_retry_finishes_it(start, provider):
    weir = start(review=SMALL_PARTS)
    provider.script = lambda exchange: exchange.until_hang_up()
    job_id = ask_review(weir, diff=many_files(6)).json["id"]
    wait_for(lambda: len(provider.requests) == 4)
    assert weir.request("POST", f"/v1/jobs/{job_id}/cancel").json["status"] == "cancelled"
    wait_for(lambda: all(request.hung_up for request in provider.requests))
    provider.script = bug_finder
    weir.request("POST", f"/v1/jobs/{job_id}/retry")
    assert len(ended(weir, job_id)["findings"]) == 6 and len(provider.requests) == 10


def test_with_only_the_simulated_model_it_finds_secrets_and_says_so(tmp_path):
    with Server(tmp_path, ["serve", "--listen", "127.0.0.1:0"]) as weir:
        key = (tmp_path / "weir-data/keys.env").read_text().split("WEIR_KEY=")[1].strip()
        plain, leaky = review(weir, key, **EXAMPLE), review(weir, key, code=f'x = 1\nkey = "{AWS_KEY}"\n')
        assert weir.get("/v1/usage", key)["calls"] == 0
    assert (anchors(plain), anchors(leaky), statuses(plain)) == ([], [("snippet", 2)], {"snippet": "skipped"})
    for result in (plain, leaky):
        assert "No model reviewed this code" in result["result"] and "No findings" not in result["result"]
        assert (result["status"], result["summary"]["model_reviewed"]) == ("done", False)


def test_the_model_is_the_requests_the_configs_or_the_only_one(start, configure, provider):
    provider.script = saying()
    weir = start(
        models={"beta": configure()["models"]["alpha"]},
        project={"keys": [KEY, {"key": "narrow", "models": ["beta"]}]},
    )
    assert "review.model" in ask_review(weir, code="x").error["message"]
    assert review(weir, "narrow", code="x")["model"] == "beta"
    weir.restart(weir.config | {"review": {"model": "alpha"}})
    assert [review(weir, code="x", **each)["model"] for each in ({}, {"model": "beta"})] == ["alpha", "beta"]
    assert ask_review(weir, "narrow", code="x").status == 403


@pytest.mark.embedded
def test_jobs_of_the_first_format_open_whole(weir, provider):
    job = ended(weir, submit(weir, chat()))
    weir.stop()
    with closing(sqlite3.connect(weir.data / "jobs.db")) as jobs:
        jobs.executescript(
            "DROP TABLE feedback; DROP TABLE pushes; DROP TABLE forges; PRAGMA user_version = 1"
        )
    assert ended(weir.start(), job["id"]) == job and weir.get("/reviews/quality")["useful"] == 0


def test_marking_findings_gives_a_quality_metric(weir, provider):
    provider.script = saying(
        finding("snippet", 1), finding("snippet", 2), finding("snippet", 3, category="security")
    )
    job_id = review(weir, code="a\nb\nc\n")["id"]
    assert weir.get("/reviews/quality")["precision"] is None

    def mark(number, verdict):
        return weir.request("POST", f"/reviews/{job_id}/findings/{number}", {"verdict": verdict}).status

    assert [mark(1, "wrong"), mark(1, "useful"), mark(2, "wrong"), mark(3, "useful")] == [200] * 4
    assert [mark(4, "useful"), mark(1, "fine")] == [404, 400]
    quality = weir.restart().get("/reviews/quality")
    assert (quality["useful"], quality["wrong"], float(quality["precision"])) == (2, 1, 0.666)
    rows = [(row["model"], row["category"], row["precision"]) for row in quality["data"]]
    assert rows == [("alpha", "correctness", 0.5), ("alpha", "security", 1)]
