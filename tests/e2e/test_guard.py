"""The guard on each call's cost, input and output."""

import pytest
from support.provider import completion, cost, usage
from support.weir import KEY, chat

EXACT = {"tokenizer": "o200k_base"}


def guard(**settings):
    return {"per_call": settings}


def test_a_call_that_could_cost_too_much_is_refused_unsent(start, provider):
    weir = start(target=EXACT, project=guard(usd=0.01))
    reply = weir.post(chat("hello", max_tokens=999))
    assert (reply.status, reply.headers["x-should-retry"]) == (400, "false")
    assert (reply.error["code"], reply.error["message"]) == (
        "per_call_limit_exceeded",
        "This call could cost $0.010006, and one call may cost at most $0.01. "
        "An output cap of 998 tokens would fit.",
    )
    assert "cap of 499 tokens" in weir.post(chat("hello", max_tokens=998, n=2)).error["message"]
    assert "input alone" in weir.post(chat("word " * 6000, max_tokens=1)).error["message"]
    assert not provider.requests and weir.usage()["calls"] == 0
    reply = weir.post(chat("hello", max_tokens=998))
    assert (reply.status, reply.headers["x-weir-output-cap"]) == (200, None)


def test_a_call_with_no_cap_gets_one_that_the_cost_guard_allows(start, provider):
    weir = start(target=EXACT, project=guard(usd=0.02))
    assert weir.post(chat("hello")).headers["x-weir-output-cap"] == "1998"
    assert provider.requests[0].json["max_tokens"] == 1998
    assert weir.post(chat("word " * 6000)).status == 400


def test_the_cost_guard_allows_for_fees_tiers_and_dearer_reasoning(start):
    price = {"input": 0, "output": 10, "reasoning": 20, "per_call": 0.002}
    price["tiers"] = [{"service": "priority", "output": 20}]
    weir = start(target={"price": price}, project=guard(usd=0.01))
    assert "cap of 400 tokens" in weir.post(chat(max_tokens=401)).error["message"]
    assert "cap of 200 tokens" in weir.post(chat(max_tokens=400, service_tier="priority")).error["message"]


def test_the_input_guard_is_exact_to_the_token(start, provider):
    weir = start(target=EXACT, project=guard(input_tokens=1000))
    assert weir.post(chat(" information" * 993)).status == 200
    reply = weir.post(chat(" information" * 994))
    assert (reply.status, reply.error["param"], len(provider.requests)) == (400, "messages", 1)
    assert reply.error["message"] == "This call's input is 1001 tokens, and one call may have at most 1000."


@pytest.mark.parametrize(
    ("fields", "sent", "said"),
    [
        ({"max_tokens": 5000}, 2000, "2000"),
        ({"max_completion_tokens": 5000, "stream": True}, 2000, "2000"),
        ({}, 2000, "2000"),
        ({"max_tokens": 5000, "n": 4}, 500, "500"),
        ({"max_tokens": 2000}, 2000, None),
        ({"max_tokens": 7}, 7, None),
    ],
)
def test_the_output_guard_lowers_a_larger_cap(start, provider, fields, sent, said):
    weir = start(project=guard(output_tokens=2000))
    reply = weir.post(chat(**fields))
    request = provider.requests[0].json
    assert (request["max_tokens"], reply.headers["x-weir-output-cap"]) == (sent, said)
    assert "max_completion_tokens" not in request
    assert weir.call(reply.id)["hold_tokens"] < 1200 + sent * fields.get("n", 1)


@pytest.mark.parametrize(
    "thinking",
    [
        lambda tokens: {"thinking": {"type": "enabled", "budget_tokens": tokens}},
        lambda tokens: {"reasoning": {"max_tokens": tokens}},
        lambda tokens: {"thinking_budget": tokens},
        lambda tokens: {"extra_body": {"google": {"thinking_config": {"thinking_budget": tokens}}}},
    ],
    ids=["anthropic", "openrouter", "alibaba", "google"],
)
def test_a_thinking_budget_is_lowered_with_the_cap(start, provider, thinking):
    weir = start(project=guard(output_tokens=4000))
    for cap, asked, lowered in [(8000, 6000, 3000), (8000, 2000, 2000), (4000, 3900, 3900)]:
        weir.post(chat(max_tokens=cap, **thinking(asked)))
        assert provider.requests[-1].json == chat(model="their-alpha", max_tokens=4000, **thinking(lowered))


def test_each_guard_is_the_strictest_of_the_three_scopes(start):
    key = {"key": KEY} | guard(output_tokens=300, input_tokens=9000)
    weir = start(
        project={"keys": [key]} | guard(output_tokens=900, input_tokens=500, usd=5), **guard(usd=0.0035)
    )
    assert weir.post(chat()).headers["x-weir-output-cap"] == "300"
    assert "at most 500." in weir.post(chat("word " * 600)).error["message"]
    assert "at most $0.0035." in weir.post(chat("word " * 300)).error["message"]


@pytest.mark.parametrize(
    ("usd", "input_tokens", "flags"),
    [
        (0.001, 950, (False, False)),
        (0.001, 951, (True, False)),
        (0.001, 5000, (True, True)),
        (1, 5000, (False, True)),
    ],
)
def test_a_bill_past_twice_the_guard_or_past_the_hold_is_flagged(start, provider, usd, input_tokens, flags):
    provider.replies(completion(usage=usage(input_tokens, 10)))
    weir = start(project=guard(usd=usd))
    request_id = weir.post(chat(max_tokens=10)).id
    row = weir.restart().call(request_id)
    assert (row["passed_guard"], row["passed_hold"]) == flags
    assert row["cost_usd"] == cost(input_tokens, 10)


def test_a_lowered_cap_leaves_room_for_the_prompt_in_the_window(start, provider):
    target = EXACT | {"context_window": 32_000, "max_output_tokens": 32_000}
    weir = start(target=target, project=guard(output_tokens=30_000))
    said = weir.post(chat("word " * 10_000)).headers["x-weir-output-cap"]
    assert 15_000 < provider.requests[0].json["max_tokens"] == int(said) <= 32_000 - 10_008


def test_more_choices_than_the_output_guard_has_tokens_are_refused(start, provider):
    weir = start(project=guard(output_tokens=50))
    reply = weir.post(chat(n=51))
    assert (reply.status, reply.error["code"], provider.requests) == (400, "per_call_limit_exceeded", [])
    assert weir.post(chat(n=50)).headers["x-weir-output-cap"] == "1"
