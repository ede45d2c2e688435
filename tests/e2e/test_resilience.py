"""Timeouts, retries, breakers, pacing and hedging."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest
from support.clients import Clients
from support.dialects import CLIENTS, Answer, named, question, speaking
from support.fleet import in_turn, model, refusing, resetting, stalling, target
from support.jobs import submit
from support.provider import OPENING, STOP, completion, cost, delta, event, usage
from support.weir import Reply, chat, text_of, wait_for

OTHER_KEY = "weir-test-other-key"
A_THEN_B = model(target("a", price={"input": 1, "output": 1}), "b", balance="cost")
OVERLOADED = named({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})


PATIENT = {"beta": model("b")}


def impatient(timeout):
    return model("a", fallbacks=["beta"], timeouts={timeout: "300ms"})


def sending(*pieces, then):
    async def script(exchange):
        await exchange.head()
        await exchange.pieces(*pieces)
        await then(exchange)

    return script


async def closing(exchange):
    exchange.close()


FAILURES = {
    "500": refusing(500),
    "529": refusing(529),
    "408": refusing(408),
    "429": refusing(429),
    "401": refusing(401),
    "no credit": refusing(429, code="insufficient_quota"),
    "reset": resetting,
    "stall": stalling,
    "cut after opening": sending(OPENING, then=closing),
}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_before_content_never_reaches_the_caller(fleet, failure, stream):
    weir = fleet.start(impatient("per_try"), models=PATIENT) if failure == "stall" else fleet.start(A_THEN_B)
    fleet.scripts["a"] = FAILURES[failure]
    reply = weir.post(chat(stream=stream))
    assert (reply.status, reply.headers["x-weir-attempts"], reply.headers["x-weir-target"]) == (
        200,
        "2",
        "b/m",
    )
    assert not stream or (text_of(reply.events), reply.body.count(b'"role"')) == ("Hi there", 1)
    record = weir.call(reply.id)
    first, second = record["attempts"]
    assert (record["upstream"], record["status"], second["cost_usd"]) == (
        "b",
        second["status"],
        cost(100, 20),
    )
    assert bool(first["cost_usd"]) == (failure in ("reset", "stall", "cut after opening"))
    assert record["cost_usd"] == first["cost_usd"] + second["cost_usd"] == weir.settled_usage()["spent_usd"]
    assert stream or float(reply.headers["x-weir-cost-usd"]) == float(record["cost_usd"])


def test_an_upstream_that_cannot_be_reached_is_passed_over_at_no_cost(fleet):
    weir = fleet.start(A_THEN_B, {"a": {"base_url": "http://127.0.0.1:1/v1"}})
    assert all(weir.post(chat()).status == 200 for _ in range(8))
    assert weir.usage()["spent_usd"] == 8 * cost(100, 20) and fleet.state("a")["breaker"] == "open"


@pytest.mark.parametrize(
    ("script", "retry", "visits"),
    [
        (refusing(500), {}, 3),
        (refusing(500), {"attempts": 5}, 5),
        (refusing(500), {"on": ["reset"]}, 1),
        (refusing(500), {"on": [500]}, 3),
        (refusing(500), {"max_concurrent": 0}, 1),
        (refusing(500, headers={"x-should-retry": "false"}), {}, 1),
        (refusing(400), {}, 1),
        (refusing(429, code="insufficient_quota"), {}, 1),
        (refusing(429, "Request too large for m on tokens per min"), {}, 1),
        (refusing(429, headers={"retry-after-ms": "5"}), {}, 3),
    ],
)
def test_what_is_tried_again_and_the_caller_then_gets_the_providers_error(fleet, script, retry, visits):
    weir = fleet.start(model("a", retry=retry))
    fleet.scripts["a"] = script
    reply = weir.post(chat())
    assert reply.status >= 400 and reply.error["message"].startswith(("No", "Request too large"))
    assert len(fleet.visits) == int(reply.headers["x-weir-attempts"]) == visits
    assert weir.settled_usage()["held_usd"] == 0


def test_a_retry_takes_no_second_place_in_the_callers_own_rate_limit(fleet):
    weir = fleet.start(model("a"), project={"limits": {"requests_per_minute": 1, "parallel": 1}})
    fleet.scripts["a"] = in_turn(refusing(500), Answer())
    assert [weir.post(chat()).status for _ in range(2)] == [200, 429]


def test_rte_1_nothing_is_tried_again_after_content(fleet):
    weir = fleet.start(model("a"))
    fleet.scripts["a"] = in_turn(sending(OPENING, delta("Good mor"), then=closing), Answer("Good morning"))
    events = weir.post(chat(stream=True)).events
    assert text_of(events) == "Good mor" and "error" in events[-1] and fleet.visits == "a"


@pytest.mark.parametrize("client", CLIENTS)
def test_sse_6_an_overload_within_a_200_fails_over_only_before_content(fleet, client):
    weir = fleet.start(A_THEN_B, dict.fromkeys("ab", speaking("messages")))
    events = Answer().events("messages")
    fleet.scripts["a"] = sending(*events[:2], OVERLOADED, then=closing)
    with Clients(weir) as clients:
        assert clients.ask(client, question(client), True).text == "Hi there"
    body = weir.ask(client, question(client, stream=True)).body
    assert (
        body.count(
            {"chat": b'"role"', "responses": b"event: response.created"}.get(client, b"event: message_start")
        )
        == 1
    )
    fleet.scripts["a"] = sending(*events[:4], OVERLOADED, then=closing)
    body = weir.ask(client, question(client, stream=True)).body
    assert b"Hi t" in body and b"Overloaded" in body and fleet.visits == "ababa"


@pytest.mark.parametrize("client", CLIENTS)
def test_a_stream_that_a_keep_alive_has_opened_can_still_fail_over(fleet, client):
    weir = fleet.start(impatient("first_token"), models=PATIENT, server={"heartbeat_interval": "50ms"})
    fleet.scripts["a"] = stalling
    with Clients(weir) as clients:
        assert clients.ask(client, question(client), True).text == "Hi there"
    assert fleet.visits == "ab"


@pytest.mark.parametrize(
    ("timeout", "script", "said"),
    [
        ("first_token", sending(OPENING, then=stalling), "no content within 600ms"),
        ("idle", sending(OPENING, delta("Hi"), then=stalling), "silent for too long"),
        ("per_try", sending(OPENING, delta("Hi"), then=stalling), "did not finish within 600ms"),
        ("overall", sending(OPENING, delta("Hi"), then=stalling), "did not end within 600ms"),
    ],
)
def test_each_timeout_ends_the_attempt_and_says_which_it_was(fleet, timeout, script, said):
    weir = fleet.start(model("a", timeouts={timeout: "600ms"}, retry={"attempts": 1}))
    fleet.scripts["a"] = script
    reply = weir.post(chat(stream=True))
    assert said in reply.body.decode()
    assert (
        wait_for(lambda: fleet.provider.requests[0].writer.is_closing())
        and weir.call(reply.id)["cost_usd"] > 0
    )


def test_rte_2_a_callers_mistakes_do_not_count_against_the_target(fleet):
    weir = fleet.start(model("a"), projects={"other": {"keys": [OTHER_KEY]}})
    fleet.scripts["a"] = refusing(400, "Too long", code="context_length_exceeded")
    assert [weir.post(chat()).status for _ in range(20)] == [400] * 20 and len(fleet.visits) == 20
    fleet.scripts["a"] = stalling
    assert [weir.post(chat(stream=True), headers={"x-weir-timeout": "1ms"}).status for _ in range(20)] == [
        504
    ] * 20
    assert fleet.state("a")["failures"] == 0
    fleet.scripts = {}
    assert weir.post(chat(), key=OTHER_KEY).status == 200
    fleet.scripts["a"] = refusing(400, "Your credit balance is too low to access the Anthropic API.")
    assert weir.post(chat()).status == 400 and fleet.state("a")["failures"] == 1


def test_rte_3_the_only_target_is_probed_even_while_its_breaker_is_open(fleet):
    weir = fleet.start(model("a", retry={"attempts": 1}))
    fleet.scripts["a"] = in_turn(refusing(503), Answer(), *[refusing(503)] * 5, Answer())
    assert [weir.post(chat()).status for _ in range(7)] == [503, 200, *[503] * 5]
    assert fleet.state("a")["breaker"] == "open"
    assert weir.post(chat()).status == 200 and fleet.state("a")["breaker"] == "closed"


def test_a_retry_reaches_an_ejected_target_when_the_trouble_has_moved(fleet):
    weir = fleet.start(A_THEN_B, breaker={"failures": 1})
    fleet.scripts = {"a": in_turn(refusing(500), Answer()), "b": in_turn(Answer(), refusing(500))}
    assert [weir.post(chat()).status for _ in range(2)] == [200, 200]
    assert fleet.visits == "abba" and fleet.state("a")["breaker"] == "closed"


def test_five_failures_open_a_breaker_for_a_minute(fleet):
    weir = fleet.start(A_THEN_B)
    fleet.scripts["a"] = refusing(500)
    assert all(weir.post(chat()).status == 200 for _ in range(10))
    assert fleet.visits == "ab" * 5 + "b" * 5 and 30_000 < fleet.state("a")["open_for_ms"] <= 60_000


def test_a_half_open_breaker_lets_one_probe_through_and_closes_on_its_success(fleet):
    weir = fleet.start(A_THEN_B, breaker={"failures": 1, "open_for": "50ms"})
    fleet.scripts["a"] = in_turn(refusing(500), stalling, Answer())
    weir.post(chat())
    wait_for(lambda: fleet.state("a")["breaker"] == "half_open")
    probe = weir.begin(chat(stream=True))
    wait_for(lambda: fleet.visits == "aba")
    assert weir.post(chat()).headers["x-weir-target"] == "b/m"
    probe.close()
    wait_for(lambda: fleet.state("a")["in_flight"] == 0)
    assert weir.post(chat()).headers["x-weir-target"] == "a/m" and fleet.state("a")["breaker"] == "closed"


def test_a_target_that_fails_often_is_ejected_though_never_five_times_running(fleet):
    weir = fleet.start(A_THEN_B, breaker={"least_calls": 10})
    fleet.scripts["a"] = in_turn(*[Answer(), refusing(500)] * 20)
    assert all(weir.post(chat()).status == 200 for _ in range(20))
    assert fleet.visits.count("a") == 10


@pytest.mark.parametrize(
    ("limit", "still_called"), [({}, 0), ({"most_ejected": "34%"}, 1), ({"least_healthy": "50%"}, 2)]
)
def test_ejection_has_limits(fleet, limit, still_called):
    weir = fleet.start(model("a", "b", "c"), breaker={"failures": 1} | limit)
    fleet.scripts = dict.fromkeys("ab", refusing(500))
    wait_for(lambda: weir.post(chat()) and {"a", "b"} <= set(fleet.visits))
    fleet.provider.requests.clear()
    assert all(weir.post(chat()).status == 200 for _ in range(40))
    assert len(set(fleet.visits) - {"c"}) == still_called


@pytest.mark.parametrize(
    ("headers", "least_ms", "most_ms"),
    [
        (lambda: {"retry-after": formatdate(time.time() + 45, usegmt=True)}, 35_000, 45_000),
        (lambda: {"retry-after": "7"}, 2501, 7000),
        (lambda: {"retry-after": "2.5"}, 251, 2500),
        (lambda: {"retry-after": formatdate(time.time() - 45, usegmt=True)}, 0, 0),
        (lambda: {"retry-after": "soon"}, 0, 250),
        (lambda: {"retry-after": "60", "retry-after-ms": "250"}, 0, 250),
    ],
)
def test_lim_6_retry_after_is_read_in_every_form(fleet, headers, least_ms, most_ms):
    weir = fleet.start(A_THEN_B)
    fleet.scripts["a"] = refusing(429, headers=headers())
    assert weir.post(chat()).status == 200
    state = fleet.state("a")
    assert least_ms <= state["wait_ms"] <= most_ms and state["failures"] == 0


def test_lim_6_a_wait_past_the_deadline_is_not_slept_and_the_later_cooldown_holds(fleet):
    weir = fleet.start(model("a"))
    release = fleet.provider.gate(
        in_turn(*(refusing(429, headers={"retry-after": s}) for s in ("600", "100")))
    )
    calls = [weir.begin(chat()) for _ in range(2)]
    wait_for(lambda: len(fleet.visits) == 2)
    release()
    assert {Reply.read(each.getresponse()).headers["retry-after"] for each in calls} == {"600", "100"}
    for each in calls:
        each.close()
    reply = weir.post(chat())
    assert (reply.status, reply.error["code"], fleet.visits) == (429, "upstream_rate_limited", "aa")
    assert 500 < int(reply.headers["retry-after"]) <= 600


@pytest.mark.parametrize(
    "headers",
    [
        {
            "x-ratelimit-limit-tokens": 1000,
            "x-ratelimit-remaining-tokens": 0,
            "x-ratelimit-reset-tokens": "24h0m0s",
        },
        {
            "x-ratelimit-limit-requests": 1,
            "x-ratelimit-remaining-requests": 0,
            "x-ratelimit-reset-requests": "1m",
        },
        {"anthropic-ratelimit-requests-limit": 1, "anthropic-ratelimit-requests-remaining": 0},
    ],
)
def test_a_spent_quota_is_avoided_before_any_429(fleet, headers):
    weir = fleet.start(A_THEN_B)
    fleet.scripts["a"] = lambda exchange: exchange.reply(completion(usage=usage(1, 1)), headers=headers)
    assert all(weir.post(chat()).status == 200 for _ in range(4))
    assert fleet.visits == "abbb"


def test_an_upstreams_own_pace_holds_over_all_its_models(fleet):
    weir = fleet.start(model("a"), {"a": {"requests_per_minute": 1}}, {"beta": model(target("a", model="n"))})
    assert [weir.post(chat(model=name)).status for name in ("alpha", "beta")] == [200, 429]
    assert fleet.visits == "a" and weir.settled_usage()["held_usd"] == 0


@pytest.mark.parametrize("stream", [False, True])
def test_a_hedge_overtakes_a_slow_attempt_which_is_cancelled_and_charged(fleet, stream):
    weir = fleet.start(A_THEN_B, retry={"hedge_after": "50ms"})
    fleet.scripts["a"] = stalling
    reply = weir.post(chat(stream=stream))
    assert (reply.status, reply.headers["x-weir-target"]) == (200, "b/m")
    assert wait_for(lambda: fleet.provider.requests[0].hung_up)
    loser, winner = weir.call(reply.id)["attempts"]
    assert loser["estimated"] and loser["cost_usd"] > 0 and winner["cost_usd"] == cost(100, 20)
    assert weir.settled_usage()["spent_usd"] == loser["cost_usd"] + winner["cost_usd"]
    assert fleet.state("a")["failures"] == 0


def test_a_hedge_that_fails_leaves_the_first_attempt_to_answer(fleet):
    weir = fleet.start(A_THEN_B, retry={"hedge_after": "20ms"})
    route = fleet.provider.script
    release = fleet.provider.gate()
    fleet.scripts, fleet.provider.script = {"a": fleet.provider.script, "b": refusing(400)}, route
    call = weir.begin(chat())
    wait_for(lambda: fleet.visits == "ab" and fleet.state("b")["in_flight"] == 0)
    release()
    reply = Reply.read(call.getresponse())
    call.close()
    assert (reply.status, reply.headers["x-weir-target"], weir.call(reply.id)["upstream"]) == (
        200,
        "a/m",
        "a",
    )


def test_a_finish_reason_before_an_error_does_not_end_the_next_attempt(fleet):
    async def late(exchange):
        await asyncio.sleep(0.3)
        await Answer()(exchange)

    weir = fleet.start(A_THEN_B, {"a": {"finish_timeout": "100ms"}})
    fleet.scripts = {
        "a": lambda exchange: exchange.stream(OPENING, STOP, event({"error": {"code": 500}})),
        "b": late,
    }
    with Clients(weir) as clients:
        assert clients.ask("messages", question("messages"), True).text == "Hi there"


@pytest.mark.parametrize("first", ["chat", "responses"])
def test_a_responses_stream_that_a_keep_alive_has_opened_opens_only_once(fleet, first):
    upstreams = {"a": speaking(first), "b": speaking("responses")}
    weir = fleet.start(impatient("first_token"), upstreams, PATIENT, server={"heartbeat_interval": "50ms"})
    fleet.scripts["a"] = sending(Answer().events(first)[0], then=stalling)
    kinds = [each["type"] for each in weir.ask("responses", question("responses", stream=True)).events]
    assert (kinds.count("response.created"), kinds[-1], fleet.visits) == (1, "response.completed", "ab")


def test_a_target_that_outlasts_the_overall_timeout_is_ejected(fleet):
    weir = fleet.start(A_THEN_B, timeouts={"overall": "1s"}, breaker={"failures": 1})
    fleet.scripts["a"] = stalling
    assert weir.post(chat()).status == 504
    assert fleet.state("a")["breaker"] == "open" and fleet.state("a")["latency_ms"] > 0


def test_streams_that_are_cut_after_content_open_the_breaker(fleet):
    weir = fleet.start(A_THEN_B)
    fleet.scripts["a"] = sending(OPENING, delta("Hi"), then=closing)
    assert [weir.post(chat(stream=True)).headers["x-weir-target"] for _ in range(6)] == ["a/m"] * 5 + ["b/m"]


def test_rte_3_a_slow_probe_does_not_black_out_the_only_target(fleet):
    weir = fleet.start(model("a", retry={"attempts": 1}), breaker={"failures": 1})
    fleet.scripts["a"] = in_turn(refusing(500), stalling, Answer())
    weir.post(chat())
    probe = weir.begin(chat(stream=True))
    wait_for(lambda: fleet.visits == "aa")
    assert wait_for(lambda: weir.post(chat()).status == 200)
    probe.close()


def test_a_call_with_nowhere_else_to_go_waits_for_the_probe(fleet):
    weir = fleet.start(model("a", retry={"attempts": 1}), breaker={"failures": 1})

    async def slowly(exchange):
        await asyncio.sleep(0.1)
        await exchange.answer()

    fleet.scripts["a"] = in_turn(refusing(500), *[slowly] * 5)
    weir.post(chat())
    with ThreadPoolExecutor(5) as pool:
        assert [reply.status for reply in pool.map(weir.post, [chat()] * 5)] == [200] * 5


def test_a_hedge_keeps_to_the_parallel_limit(fleet):
    weir = fleet.start(A_THEN_B, retry={"hedge_after": "1ms"}, project={"limits": {"parallel": 1}})
    fleet.scripts["a"] = stalling
    assert weir.post(chat(stream=True), headers={"x-weir-timeout": "300ms"}).status == 504
    assert "b" not in fleet.visits


def test_the_guard_is_for_all_of_a_calls_attempts(fleet):
    weir = fleet.start(model("a"), project={"per_call": {"usd": 0.005}})
    fleet.scripts["a"] = resetting
    reply = weir.post(chat("word " * 1500, max_tokens=10))
    assert (reply.status, fleet.visits) == (502, "a") and 0 < weir.call(reply.id)["cost_usd"] <= 0.005


def test_a_plain_call_that_its_caller_times_out_is_charged_its_true_bill(fleet):
    weir = fleet.start(model("a"))
    release = fleet.provider.gate(Answer(output_tokens=5000))
    assert weir.post(chat(), headers={"x-weir-timeout": "500ms"}).status == 504
    release()
    assert weir.settled_usage()["spent_usd"] == cost(100, 5000)


def test_a_throttled_count_does_not_hold_up_answers(fleet):
    weir = fleet.start(model("a", retry={"attempts": 1}), {"a": speaking("messages")})
    fleet.scripts["a"] = in_turn(refusing(429, headers={"retry-after": "600"}), Answer())
    weir.ask("messages/count_tokens", chat())
    assert weir.ask("messages", question("messages")).status == 200


def test_queueing_a_job_is_no_probe(fleet):
    weir = fleet.start(model("a", retry={"attempts": 1}), breaker={"failures": 1}, jobs={"max_running": 0})
    fleet.scripts["a"] = in_turn(refusing(500), stalling, Answer())
    weir.post(chat())
    probe = weir.begin(chat(stream=True))
    wait_for(lambda: fleet.visits == "aa")
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(wait_for, lambda: weir.post(chat()).status == 200)
        wait_for(lambda: submit(weir, chat()) and call.done())
    assert call.result()
    probe.close()
