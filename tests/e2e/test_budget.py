"""A budget is a wall."""

import asyncio
import json
import random
import socket
from collections import Counter
from decimal import Decimal

import pytest
from support.crowd import crowd
from support.provider import completion, cost, usage
from support.weir import Reply, chat, run, wait_for

pytestmark = pytest.mark.contract

FREE_INPUT = {"price": {"input": 0, "output": 10}, "max_output_tokens": 100_000}


def total(usd):
    return {"budgets": [{"usd": usd, "per": "total"}]}


@pytest.mark.parametrize("unit", ["usd", "tokens"])
def test_a_thousand_calls_at_once_fill_a_budget_and_never_pass_it(start, provider, unit):
    chance, bill = random.Random(1), Counter()

    async def script(exchange):
        input_tokens, output_tokens = len(exchange.body) // 4, chance.randint(200, 400)
        bill.update(usd=cost(input_tokens, output_tokens), tokens=input_tokens + output_tokens)
        await asyncio.sleep(chance.random() / 50)
        await exchange.answer(input_tokens, output_tokens)

    provider.script = script
    limit = {"usd": Decimal("0.32"), "tokens": 40_000}[unit]
    weir = start(threads=4, project={"budgets": [{unit: float(limit), "per": "total"}]})
    replies = crowd(weir, [chat("word " * 60, max_tokens=400, stream=i % 2 == 0) for i in range(1000)])

    statuses = Counter(status for status, _ in replies)
    assert statuses[200] + statuses[429] == 1000 and 80 < statuses[200] < 120
    assert all(b"budget_exceeded" in body for status, body in replies if status == 429)
    assert limit * Decimal("0.9") <= bill[unit] <= limit
    totals = weir.usage()
    assert (totals["spent_usd"], totals["held_usd"], totals["calls"]) == (bill["usd"], 0, statuses[200])
    print(f"{statuses[200]} calls used {bill[unit] / limit:.1%} of the budget")


def test_exactly_three_calls_of_thirty_cents_fit_in_a_dollar(start, provider):
    """LIM-1"""
    provider.script = lambda exchange: exchange.answer(10, 30_000)
    weir = start(target=FREE_INPUT, project=total(1))
    replies = crowd(weir, [chat(max_tokens=30_000)] * 20)
    assert Counter(status for status, _ in replies) == {200: 3, 429: 17}
    assert (len(provider.requests), weir.usage()["spent_usd"]) == (3, Decimal("0.9"))


def test_calls_that_fail_before_the_provider_leave_nothing_held(start, provider, configure):
    """LIM-3"""
    provider.script = lambda exchange: exchange.answer(10, 100_000)
    weir = start(target=FREE_INPUT, project=total(10))
    crowd(weir, [chat()] * 4)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        upstream = {"base_url": f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"}
        weir.restart(configure(target=FREE_INPUT, project=total(10), upstream=upstream))
        assert {weir.post(chat(max_tokens=50_000)).status for _ in range(50)} == {502}
    for _ in range(2):
        totals = weir.usage()
        assert (totals["spent_usd"], totals["held_usd"], totals["budgets"][0]["available_usd"]) == (4, 0, 6)
        weir.restart()


def test_a_refusal_says_what_is_left_when_it_refills_and_what_would_fit(start, provider):
    weir = start(
        target=FREE_INPUT, project={"budgets": [{"usd": 0.05, "per": "month", "timezone": "Asia/Shanghai"}]}
    )
    weir.post(chat(max_tokens=20))
    reply = weir.post(chat(max_tokens=10_000))
    assert (reply.status, reply.error["code"], reply.headers["x-should-retry"]) == (
        429,
        "budget_exceeded",
        "false",
    )
    refills_at = weir.usage()["budgets"][0]["refills_at"]
    assert refills_at.endswith("T16:00:00.000Z")
    assert reply.error["message"] == (
        'The budget of project "demo" ($0.05 per month) has $0.0498 left, and this call could use up '
        f"to $0.1. It refills at {refills_at}, but never to that much. "
        "An output cap of 4980 tokens would fit."
    )
    assert weir.post(chat(max_tokens=4981)).status == 429 and weir.post(chat(max_tokens=4980)).status == 200


def test_a_call_with_no_cap_is_lowered_to_what_is_left_but_not_below_1024(start, provider):
    provider.script = lambda exchange: exchange.answer(10, 4000)
    weir = start(target=FREE_INPUT, project=total(0.05))
    assert weir.post(chat()).headers["x-weir-output-cap"] == "5000"
    assert provider.requests[0].json["max_tokens"] == 5000
    assert "cap of 1000 tokens would fit" in weir.post(chat()).error["message"]


def test_a_call_waits_for_other_holds_to_settle(start, provider):
    weir = start(target=FREE_INPUT, project=total(1))
    release = provider.gate()
    connections = [weir.begin(chat(max_tokens=60_000)) for _ in range(4)]
    wait_for(lambda: weir.usage()["waiting"] == 3)
    assert weir.usage()["held_usd"] == Decimal("0.6")
    release()
    assert [connection.getresponse().status for connection in connections] == [200] * 4


def test_a_waiting_call_that_hangs_up_is_never_sent(start, provider):
    weir = start(target=FREE_INPUT, project=total(1))
    release = provider.gate()
    first = weir.begin(chat())
    wait_for(lambda: provider.requests)
    second = weir.begin(chat())
    wait_for(lambda: weir.usage()["waiting"] == 1)
    second.close()
    wait_for(lambda: weir.usage()["waiting"] == 0)
    release()
    assert first.getresponse().status == 200
    assert weir.settled_usage()["calls"] == len(provider.requests) == 1


@pytest.mark.parametrize("admission", [{"max_wait": "50ms"}, {"max_waiting": 0}])
def test_the_wait_is_bounded_in_time_and_number(start, provider, admission):
    weir = start(target=FREE_INPUT, project=total(1), admission=admission)
    release = provider.gate()
    first = weir.begin(chat())
    wait_for(lambda: provider.requests)
    reply = weir.post(chat())
    assert (reply.status, reply.error["code"], reply.headers["x-should-retry"]) == (429, "budget_busy", None)
    release()
    assert Reply.read(first.getresponse()).status == 200


def test_the_hold_covers_all_that_the_request_could_cost(weir):
    def hold(**fields):
        body = chat(max_tokens=100) | fields
        row = weir.call(weir.post(body).id)
        return row["hold_tokens"], row["hold_usd"] * 1_000_000, len(json.dumps(body)) + 1024

    tokens, micro_usd, bound = hold()
    assert (tokens, micro_usd) == (bound + 100, bound * Decimal("2.5") + 1000)
    tokens, micro_usd, bound = hold(n=3)
    assert (tokens, micro_usd) == (bound + 300, bound * Decimal("2.5") + 3000)
    _, micro_usd, bound = hold(cache_control={"type": "ephemeral", "ttl": "1h"})
    assert micro_usd == bound * 4 + 1000
    for outside in [
        {"messages": [{"role": "user", "content": [{"type": "file", "file": {"file_id": "f"}}]}]},
        {"tools": [{"type": "web_search"}]},
        {"web_search_options": {}},
    ]:
        assert hold(**outside)[0] == 128_100


def test_a_bill_past_the_hold_is_recorded_in_full_and_flagged(weir, provider):
    provider.replies(completion(usage=usage(500_000, 1)))
    row = weir.call(weir.post(chat(max_tokens=1)).id)
    assert (row["cost_usd"], row["passed_hold"]) == (cost(500_000, 1), True)
    assert "than was held" in weir.log


@pytest.mark.parametrize(
    "report", [{}, {"usage": None}, {"usage": usage(0, 0)}, {"usage": usage(-5, -5)}, {"usage": "none"}]
)
def test_a_reply_with_no_believable_usage_is_estimated(weir, provider, report):
    provider.replies(completion("some words " * 50, **report))
    row = weir.call(weir.post(chat()).id)
    assert row["estimated"] and row["output_tokens"] > 80 and 0 < row["cost_usd"] < row["hold_usd"]


def test_a_model_with_no_price_is_a_config_error_and_free_is_explicit(start, configure, tmp_path):
    """USE-7"""
    for price in (None, {"input": 1}):
        (tmp_path / "bad.yaml").write_text(json.dumps(configure(target={"price": price})))
        for command in ("check", "serve"):
            result = run(command, "--config", tmp_path / "bad.yaml", cwd=tmp_path)
            assert result.returncode == 1 and "models.alpha.targets[0].price" in result.stderr
    weir = start(target={"price": {"input": 0, "output": 0}}, project=total(0))
    assert weir.post(chat()).headers["x-weir-cost-usd"] == "0"


@pytest.mark.parametrize("name", ["alpha-20260315", "alpha-2026-03-15"])
def test_the_price_is_the_targets_whatever_the_reply_calls_the_model(weir, provider, name):
    """USE-8"""
    provider.replies(completion(model=name, usage=usage(1000, 100)))
    assert weir.post(chat()).headers["x-weir-cost-usd"] == "0.003"
    assert weir.post(chat(model="alpha-pro")).status == 404


def test_tiny_prices_add_up_exactly(start, provider):
    provider.replies(completion(usage=usage(1, 1)))
    weir = start(target={"price": {"input": 0.028, "output": 0.000001}})
    crowd(weir, [chat()] * 300, 10)
    assert weir.usage()["spent_usd"] == weir.restart().usage()["spent_usd"] == Decimal("0.000000028001") * 300


def test_a_lowered_cap_is_never_above_the_targets_maximum(start, provider):
    weir = start(target={"context_window": 16_384}, project=total(0.15))
    assert weir.post(chat("word " * 4200)).status == 200
    assert provider.requests[0].json["max_tokens"] == 8192


def test_a_window_alone_does_not_make_a_call_hold_it_all(start, provider):
    start(target={"max_output_tokens": None}).post(chat())
    assert provider.requests[0].json["max_tokens"] == 4096


@pytest.mark.parametrize(
    ("report", "known"),
    [
        ({"completion_tokens": 5000, "total_tokens": 5100}, {"input_tokens": 100, "output_tokens": 5000}),
        ({"completion_tokens": 5000}, {"output_tokens": 5000, "estimated": True}),
        (usage(77, 0), {"input_tokens": 77, "estimated": True}),
    ],
)
def test_half_a_report_is_kept_and_the_other_half_estimated(weir, provider, report, known):
    provider.replies(completion("word " * 2000, usage=report))
    row = weir.call(weir.post(chat()).id)
    assert row | known == row and row["output_tokens"] > 1500 and row["input_tokens"] > 0


def test_an_estimate_allows_for_input_that_is_not_in_the_body(weir, provider):
    provider.replies(completion())
    part = {"type": "file", "file": {"file_id": "f"}}
    assert weir.call(weir.post(chat([part])).id)["input_tokens"] > 32_000


def test_an_estimate_goes_by_the_tokenizer_and_not_by_the_look_of_the_text(start, provider):
    weir = start(target={"tokenizer": "o200k_base"})
    provider.replies(completion())
    text = "".join(random.Random(1).choices("qzxjvkw", k=60_000))
    true_count = int(run("tokens", input=text).stdout)
    assert 0.8 < weir.call(weir.post(chat(text)).id)["input_tokens"] / true_count < 1.25


def test_a_dearer_service_tier_is_never_charged_as_the_default(weir, provider):
    assert weir.post(chat(service_tier="priority")).error["param"] == "service_tier"
    provider.replies(completion(usage=usage(100, 20), service_tier="priority"))
    row = weir.call(weir.post(chat()).id)
    assert (row["cost_usd"], row["estimated"]) == (2 * cost(100, 20), True)


def test_a_small_waiting_call_passes_a_large_one(start, provider):
    weir = start(target=FREE_INPUT, project=total(1))
    releases, connections = [], []
    for cap in (50_000, 45_000):
        releases.append(provider.gate())
        connections.append(weir.begin(chat(max_tokens=cap)))
        wait_for(lambda: len(provider.requests) == len(releases))
    for cap in (90_000, 10_000):
        connections.append(weir.begin(chat(max_tokens=cap)))
        wait_for(lambda: weir.usage()["waiting"] == len(connections) - 2)
    releases[1]()
    assert connections[3].getresponse().status == 200
    releases[0]()
    assert connections[2].getresponse().status == 200
