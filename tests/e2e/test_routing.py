"""Which target a call goes to."""

import asyncio
import re
from decimal import Decimal

import pytest
from support.clients import Clients, continued
from support.crowd import crowd
from support.dialects import CLIENTS, Answer, question, speaking
from support.fleet import in_turn, model, refusing, stalling, target
from support.provider import PRICE, cost
from support.weir import KEY, ROOT, Server, chat, run, wait_for

OTHER_KEY = "weir-test-other-key"
THREE = {"beta": model("b"), "gamma": model("c")}


def test_the_first_rule_that_matches_chooses_the_model(fleet):
    routes = [
        {"match": {"headers": {"X-Model-Type": "gpt-4*", "x-cost-tier": "budget"}}, "model": "gamma"},
        {"match": {"headers": {"x-cost-tier": "budget"}}, "model": "beta"},
        {"match": {"path": "/v1/messages"}, "model": "gamma"},
        {"match": {"project": "other"}, "model": "beta"},
        {"match": {"model": "claude-*"}, "model": "gamma"},
    ]
    weir = fleet.start(model("a"), models=THREE, routes=routes, projects={"other": {"keys": [OTHER_KEY]}})
    weir.post(chat())
    weir.post(chat(), headers={"X-Cost-Tier": "budget"})
    weir.post(chat(), headers={"x-cost-tier": "budget", "x-model-type": "gpt-4o"})
    weir.post(chat(), headers={"x-cost-tier": "budgets"})
    weir.ask("messages", question("messages"))
    weir.post(chat(), key=OTHER_KEY)
    reply = weir.post(chat(model="claude-any"))
    assert fleet.visits == "abcacbc"
    assert weir.call(reply.id)["model"] == "gamma"


def test_neither_a_header_nor_a_fallback_reaches_a_model_that_the_key_may_not_use(fleet):
    weir = fleet.start(
        model("a", fallbacks=["beta", "gamma"]),
        models=THREE,
        routes=[{"match": {"headers": {"x-model-type": "big"}}, "model": "beta"}],
        project={"models": ["alpha", "gamma"]},
    )
    assert weir.post(chat(), headers={"x-model-type": "big"}).status == 403
    fleet.scripts["a"] = refusing(401)
    assert weir.post(chat()).headers["x-weir-fallback"] == "gamma"
    assert fleet.visits == "ac"


def test_a_route_has_its_own_retries_and_timeouts(fleet):
    route = {
        "match": {"headers": {"x-hurry": "*"}},
        "retry": {"attempts": 1},
        "timeouts": {"per_try": "50ms"},
    }
    weir = fleet.start(model("a", retry={"attempts": 4}), routes=[route])
    fleet.scripts["a"] = refusing(500)
    assert weir.post(chat()).headers["x-weir-attempts"] == "4"
    fleet.scripts["a"] = stalling
    reply = weir.post(chat(), headers={"x-hurry": "yes"})
    assert (reply.status, reply.headers["x-weir-attempts"]) == (504, "1")


def test_weights_divide_the_calls(fleet):
    weir = fleet.start(model(target("a", weight=80), target("b", weight=20), target("c", weight=0)))
    crowd(weir, [chat()] * 2000, 8)
    assert 290 < fleet.visits.count("b") < 510 and "c" not in fleet.visits  # six standard deviations


def test_least_requests_avoids_a_busy_target(fleet):
    weir = fleet.start(model("a", "b", balance="least_requests"))
    fleet.scripts = dict.fromkeys("ab", stalling)
    stuck = weir.begin(chat(stream=True))
    busy = wait_for(lambda: fleet.visits)
    fleet.scripts = {}
    assert all(weir.post(chat()).status == 200 for _ in range(20))
    assert fleet.visits.count(busy) == 1
    stuck.close()


def test_latency_prefers_the_target_that_has_answered_sooner(fleet):
    async def slow(exchange):
        await asyncio.sleep(1)
        await exchange.answer()

    weir = fleet.start(model("a", "b", balance="latency"))
    fleet.scripts["a"] = slow
    assert all(weir.post(chat()).status == 200 for _ in range(20))
    assert fleet.visits.count("a") == 1


def test_cost_prefers_the_cheaper_target_while_it_works(fleet):
    weir = fleet.start(model("a", target("b", price={"input": 1, "output": 1}), balance="cost"))
    assert all(weir.post(chat()).status == 200 for _ in range(10))
    fleet.scripts["b"] = refusing(500)
    assert weir.post(chat()).status == 200
    assert fleet.visits == "b" * 11 + "a"


def test_the_local_zone_comes_first_and_spills_over(fleet):
    zones = {"a": {"zone": "west"}, "b": {"zone": "east"}}
    weir = fleet.start(model("a", target("b", spill_at=1)), zones, zone="east")
    assert all(weir.post(chat()).status == 200 for _ in range(10))
    fleet.scripts["b"] = stalling
    stuck = weir.begin(chat(stream=True))
    wait_for(lambda: len(fleet.visits) == 11)
    assert weir.post(chat()).status == 200
    assert fleet.visits == "b" * 11 + "a"
    stuck.close()


def test_a_conversation_stays_on_its_target_and_moves_only_while_that_fails(fleet):
    weir = fleet.start(model("a", "b", "c", affinity=True))

    def served(topic, turns, **options):
        later = [{"role": "assistant", "content": "Yes"}, {"role": "user", "content": "More"}] * turns
        body = chat(f"Topic {topic}")
        return weir.post(body | {"messages": body["messages"] + later}, **options).headers["x-weir-target"]

    homes = [served(topic, 0) for topic in range(30)]
    assert len(set(homes)) == 3 and homes == [served(topic, 2) for topic in range(30)]
    assert len({served(topic, 0, headers={"x-weir-session": "one"}) for topic in range(10)}) == 1
    fleet.scripts["a"] = refusing(500)
    moved = [served(topic, 3) for topic in range(30)]
    assert all(now == home if home != "a/m" else now != home for home, now in zip(homes, moved, strict=True))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("client", CLIENTS)
def test_a_fallback_crosses_dialects_and_is_priced_at_its_own_target(fleet, client, stream):
    dear = PRICE | {"input": 20, "output": 100}
    weir = fleet.start(
        model("a", fallbacks=["beta", "gamma"], retry={"attempts": 1}),
        {"b": speaking("gemini"), "c": speaking("messages")},
        {"beta": model("b", retry={"attempts": 1}), "gamma": model(target("c", price=dear))},
    )
    fleet.scripts = {"a": refusing(503), "b": refusing(500)}
    with Clients(weir) as clients:
        assert clients.ask(client, question(client), stream).text == "Hi there"
    assert fleet.visits == "abc"
    assert weir.settled_usage()["spent_usd"] == 10 * cost(100, 20)


def test_a_fallback_that_the_budget_cannot_hold_is_not_called(fleet):
    dear = {"beta": model(target("b", price={"input": 2000, "output": 10000}))}
    weir = fleet.start(
        model("a", fallbacks=["beta"]), models=dear, project={"budgets": [{"usd": 0.1, "per": "total"}]}
    )
    fleet.scripts["a"] = refusing(500, "It broke")
    reply = weir.post(chat(max_tokens=100))
    assert (reply.status, reply.error["message"], fleet.visits) == (500, "It broke", "aaa")
    assert weir.settled_usage()["spent_usd"] == Decimal(0)


def test_a_prompt_that_is_too_long_goes_on_to_a_roomier_model(fleet):
    weir = fleet.start(
        model(target("a", context_window=1000, max_output_tokens=100), fallbacks=["beta", "gamma"]),
        models={"beta": model(target("b", context_window=1000, max_output_tokens=100)), "gamma": model("c")},
    )
    assert weir.post(chat("word " * 5000)).status == 200
    assert fleet.visits == "c"
    fleet.scripts["a"] = refusing(400, "Too long", code="context_length_exceeded")
    assert weir.post(chat()).status == 200
    assert fleet.visits == "cac" and fleet.state("a")["failures"] == 0


@pytest.mark.parametrize("client", CLIENTS)
def test_trn_4_a_fallback_gets_none_of_the_first_targets_signatures(fleet, client):
    signed = Answer(thinking="Hmm", signature="SIGNED0BY0A0", calls=[("call_1", "look", {"at": 1})])
    weir = fleet.start(
        model("a", fallbacks=["beta"], retry={"attempts": 1}),
        dict.fromkeys("ab", speaking("messages")),
        THREE,
    )
    fleet.scripts["a"] = in_turn(signed, refusing(429, headers={"retry-after": "0"}), Answer())
    with Clients(weir) as clients:
        second = continued(client, question(client), clients.ask(client, question(client), True))
        for _ in range(2):
            assert clients.ask(client, second, False).text == "Hi there"
    assert fleet.visits == "aaba"
    assert [b"SIGNED0BY0A0" in each.body for each in fleet.provider.requests] == [False, True, False, True]
    assert b'"thinking"' not in fleet.provider.requests[2].body


def test_injected_faults_are_marked_and_cost_nothing(fleet):
    routes = [
        {"match": {"headers": {"x-test": "abort"}}, "fault": {"abort": 503}},
        {"match": {"headers": {"x-test": "delay"}}, "fault": {"delay": "10m"}},
        {
            "match": {"headers": {"x-test": "some"}},
            "fault": {"delay": "1ms", "abort": 429, "abort_share": "50%"},
        },
    ]
    weir = fleet.start(model("a"), routes=routes)
    reply = weir.ask("messages", question("messages", stream=True), headers={"x-test": "abort"})
    assert (reply.status, reply.headers["x-weir-fault"], reply.json["type"]) == (503, "abort", "error")
    reply = weir.post(chat(), headers={"x-test": "delay", "x-weir-timeout": "20ms"})
    assert (reply.status, reply.headers["x-weir-fault"], fleet.visits) == (504, "delay", "")
    replies = [weir.post(chat(), headers={"x-test": "some"}) for _ in range(60)]
    assert {(each.status, each.headers["x-weir-fault"]) for each in replies} == {
        (200, "delay"),
        (429, "delay, abort"),
    }
    assert weir.usage(KEY)["calls"] == len(fleet.visits) == sum(each.status == 200 for each in replies)
    assert "x-weir-fault" not in weir.post(chat()).headers


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"routes": [{"model": "alhpa"}]}, "alhpa"),
        ({"routes": [{"breaker": {"failures": 1}}]}, "belongs to a model"),
        ({"retry": {"on": ["sometimes"]}}, "sometimes"),
        ({"models": {"beta": model("main", fallbacks=["nowhere"])}}, "nowhere"),
    ],
)
def test_a_mistake_in_the_routes_is_named(weir, configure, changes, complaint):
    weir.configure(configure(**changes))
    result = run("check", "--config", weir.config_path)
    assert result.returncode and complaint in result.stderr


def test_the_example_for_istios_users_runs(tmp_path, provider):
    example = (ROOT / "docs/istio.md").read_text().split("```yaml\n")[1].split("```")[0]
    (tmp_path / "weir.yaml").write_text(re.sub(r"https://\S+", provider.url, example))
    env = dict.fromkeys(["EAST_KEY", "WEST_KEY", "APP_KEY"], KEY)
    with Server(tmp_path, ["serve", "--config", "weir.yaml", "--listen", "127.0.0.1:0"], env) as weir:
        assert weir.post(chat(), headers={"x-model-type": "gpt-4"}).headers["x-weir-target"] == "east/gpt-4.1"
        assert weir.post(chat(), headers={"x-cost-tier": "budget"}).headers["x-weir-target"].endswith("-mini")
        assert weir.post(chat(model="smart"), headers={"x-drill": "outage"}).status == 503


def test_a_route_changes_only_the_settings_that_it_names(fleet):
    weir = fleet.start(
        model("a", fallbacks=["beta"], retry={"attempts": 2}, timeouts={"first_token": "100ms"}),
        models={"beta": model("b", retry={"attempts": 4})},
        routes=[{"model": "alpha", "retry": {"max_wait": "1s"}, "timeouts": {"overall": "1m"}}],
    )
    fleet.scripts = {"a": stalling, "b": in_turn(*[refusing(500)] * 3, Answer())}
    assert weir.post(chat(stream=True)).status == 200 and fleet.visits.count("b") == 4
