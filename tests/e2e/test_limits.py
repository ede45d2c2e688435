"""Rates, parallel calls, budgets at every scope, model lists and downgrades."""

import json
from collections import Counter
from decimal import Decimal

import pytest
from support.crowd import crowd
from support.provider import DONE, OPENING, STOP, Exchange, cost, delta, usage_chunk
from support.weir import ADMIN_KEY, KEY, Reply, chat, wait_for

pytestmark = pytest.mark.contract

FREE_INPUT = {"price": {"input": 0, "output": 10}, "max_output_tokens": 100_000}
SIBLING, STRANGER = "weir-test-sibling-key", "weir-test-stranger-key"
SCOPES = {"key": 'key "first"', "project": 'project "demo"', "gateway": "the gateway"}
CHEAP = {"targets": [{"upstream": "main", "model": "their-cheap", "price": {"input": 0, "output": 1}}]}


def ruled(key=None, project=None, gateway=None):
    """KEY and SIBLING in one project and STRANGER in another, with rules for KEY and what is above it."""
    keys = [{"name": "first", "key": KEY} | (key or {}), SIBLING]
    others = {"other": {"keys": [STRANGER]}}
    return {"project": {"keys": keys} | (project or {}), "projects": others} | (gateway or {})


def limits(**settings):
    return {"limits": settings}


def total(usd):
    return {"budgets": [{"usd": usd, "per": "total"}]}


def check_reach(weir, scope):
    """A rule that is used up stops the keys under it, and no others."""
    statuses = [weir.post(chat(max_tokens=20), key=key).status for key in (SIBLING, STRANGER)]
    assert statuses == {"key": [200, 200], "project": [429, 200], "gateway": [429, 429]}[scope]


def waiting(weir):
    return weir.usage(ADMIN_KEY)["waiting"]


def sent_texts(provider):
    return [request.json["messages"][0]["content"] for request in provider.requests]


@pytest.mark.parametrize("scope", SCOPES)
def test_a_bucket_of_requests_lets_its_burst_through(start, provider, scope):
    weir = start(**ruled(**{scope: limits(requests_per_minute=1, requests_burst=5)}))
    assert Counter(status for status, _ in crowd(weir, [chat()] * 30)) == {200: 5, 429: 25}
    reply = weir.post(chat())
    assert reply.error["code"] == "rate_limit_exceeded" and SCOPES[scope] in reply.error["message"]
    headers, wait_ms = reply.headers, int(reply.headers["retry-after-ms"])
    assert 0 < wait_ms <= 60_000 and int(headers["retry-after"]) == -(-wait_ms // 1000)
    assert (headers["x-ratelimit-limit-requests"], headers["x-ratelimit-remaining-requests"]) == ("1", "0")
    assert Decimal(headers["x-ratelimit-reset-requests"].removesuffix("s")) * 1000 == wait_ms + 240_000
    assert headers["x-should-retry"] is None and len(provider.requests) == 5
    check_reach(weir, scope)


@pytest.mark.parametrize("scope", SCOPES)
def test_a_bucket_of_tokens_is_charged_what_was_used(start, provider, scope):
    weir = start(**ruled(**{scope: limits(tokens_per_minute=1, tokens_burst=1000)}))
    provider.script = lambda exchange: exchange.answer(10, 90)
    assert [weir.post(chat(max_tokens=750)).status for _ in range(3)] == [200] * 3
    headers = weir.post(chat(max_tokens=750)).headers
    assert (headers["x-ratelimit-limit-tokens"], headers["x-ratelimit-remaining-tokens"]) == ("1", "700")
    provider.script = lambda exchange: exchange.answer(5000, 10)
    assert weir.post(chat(max_tokens=10)).status == 200
    assert int(weir.post(chat(max_tokens=10)).headers["retry-after"]) > 4310 * 60
    check_reach(weir, scope)


def test_a_call_that_no_wait_would_admit_is_told_not_to_retry(start):
    reply = start(project=limits(tokens_per_minute=1000)).post(chat(max_tokens=1000))
    assert (reply.status, reply.headers["x-should-retry"], reply.headers["retry-after"]) == (
        429,
        "false",
        None,
    )
    assert "Request too large" in reply.error["message"]


def test_a_call_with_no_cap_fits_a_small_bucket(start, provider):
    provider.script = lambda exchange: exchange.answer(10, 240)
    weir = start(project=limits(tokens_per_minute=1, tokens_burst=500))
    assert weir.post(chat("word " * 600)).headers["x-should-retry"] == "false"
    assert [weir.post(chat()).status for _ in range(3)] == [200, 200, 429]


def test_a_bucket_goes_by_tokens_and_not_by_bytes(start):
    weir = start(project=limits(tokens_per_minute=2000))
    assert weir.post(chat(" information" * 1500, max_tokens=10)).status == 200


@pytest.mark.parametrize("scope", SCOPES)
def test_parallel_calls_are_capped(start, provider, scope):
    weir = start(**ruled(**{scope: limits(parallel=2)}))
    release = provider.gate()
    connections = [weir.begin(chat()) for _ in range(2)]
    wait_for(lambda: len(provider.requests) == 2)
    provider.script = Exchange.answer
    reply = weir.post(chat())
    assert (reply.status, reply.headers["retry-after"]) == (429, "1")
    assert f"{SCOPES[scope]} is limited to 2 calls at once" in reply.error["message"]
    check_reach(weir, scope)
    release()
    assert [connection.getresponse().status for connection in connections] == [200, 200]
    weir.settled_usage()
    assert weir.post(chat()).status == 200


def test_a_refused_call_takes_from_no_limit(start, provider):
    rules = ruled(
        key=limits(requests_per_minute=1, requests_burst=2),
        project=limits(tokens_per_minute=1, tokens_burst=50_000) | total(0.3),
        gateway=limits(parallel=1),
    )
    weir = start(target=FREE_INPUT, **rules)
    release = provider.gate()
    other = weir.begin(chat(), key=STRANGER)
    wait_for(lambda: provider.requests)
    assert all("calls at once" in weir.post(chat(max_tokens=25_000)).error["message"] for _ in range(5))
    release()
    assert other.getresponse().status == 200
    assert all(weir.post(chat(max_tokens=40_000)).error["code"] == "budget_exceeded" for _ in range(5))
    assert weir.usage()["held_usd"] == 0
    assert [weir.post(chat(max_tokens=25_000)).status for _ in range(3)] == [200, 200, 429]


def test_retry_after_is_that_of_the_slowest_bucket(start):
    rules = ruled(
        key=limits(requests_per_minute=1),
        gateway=limits(tokens_per_minute=1, tokens_burst=150),
    )
    weir = start(**rules)
    assert weir.post(chat(max_tokens=50)).status == 200
    headers = weir.post(chat(max_tokens=50)).headers
    assert int(headers["retry-after"]) > 20 * 60
    assert (headers["x-ratelimit-remaining-requests"], headers["x-ratelimit-remaining-tokens"]) == ("0", "30")


@pytest.mark.parametrize("mishap", ["hang-up", "timeout", "malformed", "rejected", "kill"])
def test_a_parallel_slot_is_freed_however_the_call_ends(start, provider, mishap):
    """LIM-2"""

    async def stall(exchange):
        await exchange.head()
        await exchange.pieces(OPENING, delta("H"))
        await exchange.until_hang_up()

    upstream = {"idle_timeout": "50ms"} if mishap == "timeout" else {}
    weir = start(project=limits(parallel=1), upstream=upstream)
    provider.script = stall
    if mishap == "timeout":
        assert weir.post(chat(stream=True)).status in (200, 504)
    elif mishap == "malformed":
        assert weir.post(b'{"model": "alpha", "messages": [').status == 400
    elif mishap == "rejected":
        provider.replies({"error": {"message": "no"}}, status=400)
        assert weir.post(chat()).status == 400
    else:
        connection = weir.begin(chat(stream=True))
        response = connection.getresponse()
        assert weir.post(chat()).status == 429
        if mishap == "kill":
            weir.kill()
            weir.start()
        response.close()
        connection.close()
    weir.settled_usage()
    provider.script = Exchange.answer
    assert weir.post(chat()).status in ((200, 504) if mishap == "timeout" else (200,))


def test_a_call_waits_for_a_bucket_to_refill(start):
    weir = start(project=limits(requests_per_minute=3000, requests_burst=1, max_wait="30s"))
    assert {status for status, _ in crowd(weir, [chat()] * 8)} == {200}


def test_a_call_waits_for_unused_tokens_to_come_back(start, provider):
    weir = start(project=limits(tokens_per_minute=1, tokens_burst=1000, max_wait="30s"))
    release = provider.gate()
    connections = [weir.begin(chat(max_tokens=700)) for _ in range(2)]
    wait_for(lambda: waiting(weir) == 1)
    release()
    assert [connection.getresponse().status for connection in connections] == [200, 200]


@pytest.mark.parametrize(
    "limit", [{"parallel": 1}, {"requests_per_minute": 1}, {"tokens_per_minute": 1, "tokens_burst": 1000}]
)
def test_the_wait_for_a_limit_is_bounded(start, provider, limit):
    weir = start(project=limits(max_wait="50ms", **limit))
    release = provider.gate()
    first = weir.begin(chat(max_tokens=700))
    wait_for(lambda: provider.requests)
    assert {status for status, _ in crowd(weir, [chat(max_tokens=700)] * 20)} == {429}
    release()
    assert first.getresponse().status == 200 and weir.settled_usage()["calls"] == 1


def test_projects_take_turns_and_so_do_their_keys(start, provider):
    weir = start(**ruled(gateway=limits(parallel=1, max_wait="30s")))
    release = provider.gate()
    connections = [weir.begin(chat("running"))]
    wait_for(lambda: provider.requests)
    for text in ["a1", "a2", "a3", "b1", "x1", "x2"]:
        connections.append(weir.begin(chat(text), key={"a": KEY, "b": SIBLING, "x": STRANGER}[text[0]]))
        wait_for(lambda: waiting(weir) == len(connections) - 1)
    release()
    assert {connection.getresponse().status for connection in connections} == {200}
    assert sent_texts(provider) == ["running", "a1", "x1", "b1", "x2", "a2", "a3"]


def test_small_calls_do_not_take_the_tokens_that_another_project_waits_for(start, provider):
    weir = start(**ruled(gateway=limits(tokens_per_minute=1, tokens_burst=1000, max_wait="30s")))
    release = provider.gate(then=lambda exchange: exchange.answer(5, 5))
    connections = [weir.begin(chat("running", max_tokens=500))]
    wait_for(lambda: provider.requests)
    connections.append(weir.begin(chat("large", max_tokens=950), key=STRANGER))
    wait_for(lambda: waiting(weir) == 1)
    connections.append(weir.begin(chat("small", max_tokens=100)))
    wait_for(lambda: waiting(weir) + len(provider.requests) == 3)
    release()
    assert {connection.getresponse().status for connection in connections} == {200}
    assert sent_texts(provider) == ["running", "large", "small"]


@pytest.mark.parametrize("scope", SCOPES)
def test_the_tightest_budget_of_any_scope_is_the_wall(start, provider, scope):
    provider.script = lambda exchange: exchange.answer(10, 10_000)
    weir = start(target=FREE_INPUT, **ruled(**{each: total(0.3 if each == scope else 5) for each in SCOPES}))
    assert Counter(status for status, _ in crowd(weir, [chat(max_tokens=10_000)] * 20)) == {200: 3, 429: 17}
    weir.restart()
    assert f"The budget of {SCOPES[scope]} " in weir.post(chat(max_tokens=1)).error["message"]
    shown = weir.usage()["budgets"] + weir.usage(ADMIN_KEY)["budgets"]
    assert {each["scope"]: each["used_usd"] for each in shown} == dict.fromkeys(SCOPES, Decimal("0.3"))
    check_reach(weir, scope)


@pytest.mark.embedded
def test_a_rolling_window_survives_a_stop_and_a_crash(start, provider):
    budgets = [{"usd": 0.25, "rolling": "24h"}, {"tokens": 1_000_000, "rolling": "7d"}]
    weir = start(target=FREE_INPUT, project={"budgets": budgets})
    provider.script = lambda exchange: exchange.answer(10, 10_000)
    assert weir.post(chat(max_tokens=10_000)).status == 200
    before = weir.usage()["budgets"]
    assert [before[0]["used_usd"], before[1]["used_tokens"]] == [Decimal("0.1"), 10_010]
    assert weir.restart().usage()["budgets"] == before

    provider.gate()
    connection = weir.begin(chat(max_tokens=10_000))
    wait_for(lambda: len(provider.requests) == 2)
    weir.kill()
    connection.close()
    message = weir.start().post(chat(max_tokens=10_000)).error["message"]
    assert "$0.25 in any" in message and "has $0.05 left" in message
    assert f"refills at {before[0]['refills_at']}" in message


def test_a_call_that_ends_just_before_a_crash_is_not_also_left_unsettled(weir, provider, store):
    async def begin(exchange):
        await exchange.head()
        await exchange.pieces(OPENING, delta("H"))

    async def finish(exchange):
        await exchange.pieces(STOP, usage_chunk(100, 20), DONE)
        await exchange.end()

    release = provider.gate(first=begin, then=finish)
    response = weir.begin(chat(stream=True)).getresponse()
    row = weir.get(f"/v1/calls/{response.headers['x-request-id']}")  # This puts the hold in the ledger.
    release()
    assert row["status"] == "running" and Reply.read(response).events[-1] == "[DONE]"
    weir.kill()
    weir.start()
    totals = wait_for(lambda: (now := weir.usage())["held_usd"] == 0 and now)
    # Redis hears of a settlement after the reply has left, so there the crash may come first.
    outcomes = [(cost(100, 20), 0), *([(0, row["hold_usd"])] if store else [])]
    assert (totals["spent_usd"], totals["unsettled_usd"]) in outcomes


def test_a_waiting_call_goes_when_a_rolling_window_refills(start, provider):
    """The call in flight never ends, so only the refill can let the last one go."""
    weir = start(target=FREE_INPUT, project={"budgets": [{"usd": 1, "rolling": "1s"}]})
    release = provider.gate()
    running = weir.begin(chat(max_tokens=40_000))
    wait_for(lambda: provider.requests)
    provider.script = lambda exchange: exchange.answer(10, 40_000)
    assert [weir.post(chat(max_tokens=40_000)).status for _ in range(2)] == [200, 200]
    assert weir.usage()["in_flight"] == 1
    release()
    assert Reply.read(running.getresponse()).status == 200


def test_a_model_must_be_on_the_lists_of_the_key_and_its_project(start, provider):
    rules = ruled(key={"models": ["alpha", "cheap-1"]}, project={"models": ["cheap-*"]})
    weir = start(models={"cheap-1": CHEAP, "cheap-2": CHEAP}, **rules)
    for key, allowed in [
        (KEY, ["cheap-1"]),
        (SIBLING, ["cheap-1", "cheap-2"]),
        (STRANGER, ["alpha", "cheap-1", "cheap-2"]),
    ]:
        assert [model["id"] for model in weir.get("/v1/models", key)["data"]] == allowed
        for model in ("alpha", "cheap-1", "cheap-2"):
            assert weir.post(chat(model=model), key=key).status == (200 if model in allowed else 403)
    assert len(provider.requests) == 6
    assert "alpha" not in weir.post(chat(model="alpah")).error["message"]


def test_an_empty_list_of_models_allows_none(start):
    assert start(project={"models": []}).post(chat()).status == 403


@pytest.mark.parametrize("stream", [False, True])
def test_a_project_moves_to_its_cheaper_model_at_its_share(start, provider, stream):
    provider.script = lambda exchange: exchange.answer(10, 25_000)
    project = total(1) | {"downgrade": {"model": "cheap", "at": "50%"}}
    weir = start(target=FREE_INPUT, models={"cheap": CHEAP}, project=project)
    replies = [weir.post(chat(max_tokens=25_000, stream=stream)) for _ in range(3)]
    assert [reply.headers["x-weir-downgraded-from"] for reply in replies] == [None, None, "alpha"]
    assert [request.json["model"] for request in provider.requests] == ["their-alpha"] * 2 + ["their-cheap"]
    row = weir.call(replies[2].id)
    assert (row["model"], row["cost_usd"]) == ("cheap", Decimal("0.025"))
    assert weir.post(chat(model="cheap")).headers["x-weir-downgraded-from"] is None


@pytest.mark.parametrize(
    ("key", "downgrade"),
    [({}, None), ({"models": ["alpha"]}, {"model": "cheap"}), ({}, {"model": "dear"})],
    ids=["by default", "to a model that the key may not use", "to a dearer model"],
)
def test_there_is_no_downgrade(start, provider, key, downgrade):
    dear = {"targets": [CHEAP["targets"][0] | {"price": {"input": 0, "output": 11}}]}
    provider.script = lambda exchange: exchange.answer(10, 90_000)
    rules = ruled(key=key, project=total(1) | {"downgrade": downgrade})
    weir = start(target=FREE_INPUT, models={"cheap": CHEAP, "dear": dear}, **rules)
    weir.post(chat())
    reply = weir.post(chat(max_tokens=10))
    assert (reply.headers["x-weir-target"], reply.headers["x-weir-downgraded-from"]) == (
        "main/their-alpha",
        None,
    )


def test_a_call_is_recorded_under_its_tag_and_user(weir, provider):
    def labels(headers=None, **fields):
        row = weir.call(weir.post(chat(**fields), headers=headers).id)
        assert row["cost_usd"] == cost(100, 20)
        return row.get("tag"), row.get("user")

    assert labels() == labels(user=7) == (None, None)
    assert labels({"x-weir-tag": "nightly"}, user='Zoë "Z"\n') == ("nightly", 'Zoë "Z"\n')
    assert labels({"x-weir-user": "李".encode()}, user="other", stream=True) == (None, "李")
    assert (
        provider.requests[-1].json["user"] == "other" and "x-weir-user" not in provider.requests[-1].headers
    )
    assert labels(user="é" * 200) == (None, "é" * 127)
    assert labels(user=json.loads('"a\\ud800"')) == (None, "a\ufffd")
    assert weir.post(chat(), headers={"x-weir-tag": b"\xff"}).status == 400
