"""Nodes share budgets, limits, keys, cooldowns, the ledger and the cache."""

import asyncio
import json
from collections import Counter
from contextlib import ExitStack, closing
from decimal import Decimal

import pytest
from support.cluster import ADMIT, Cluster, agreed_usage, at_once, spread
from support.crowd import crowd
from support.dialects import Answer
from support.fleet import refusing, stalling
from support.provider import Exchange, Provider, cost
from support.redis import free_port
from support.stall import paused
from support.weir import Reply, chat, run, wait_for

ONE_CALL = cost(100, 20)
SMALL = chat(max_tokens=20)
ON = {"x-weir-cache": "on"}


@pytest.fixture
def cluster(tmp_path, configure):
    with Cluster(tmp_path, configure) as running:
        yield running.serve_from_memory()


def budget(usd, **window):
    return {"budgets": [{"usd": usd} | (window or {"per": "total"})]}


def unsettled(node):
    return node.admin("GET", "/unsettled").json["data"]


def source(node, body, **options):
    reply = node.post(body, **options)
    assert reply.status == 200, reply.body
    return reply.headers["x-weir-cache"]


def entries(node):
    return node.admin("GET", "/cache").json["entries"]


def test_lim_2_a_killed_nodes_slot_expires_though_others_keep_calling(cluster, provider):
    doomed, *others = cluster.nodes(project={"limits": {"parallel": 2}})
    provider.script = stalling
    with closing(doomed.begin(chat())):
        wait_for(lambda: provider.requests)
        provider.script = Exchange.answer
        assert others[0].usage()["in_flight"] == 1
        doomed.kill()
    wait_for(lambda: spread(others, 2) and others[0].usage()["in_flight"] == 0)
    agreed_usage(others)
    before, release = len(provider.requests), provider.gate()
    with closing(others[0].begin(chat())) as first, closing(others[1].begin(chat())) as second:
        wait_for(lambda: len(provider.requests) == before + 2)
        assert spread(others, 2) == {429: 2}
        release()
        assert first.getresponse().status == second.getresponse().status == 200


def test_lim_2_a_call_that_outlasts_the_lease_keeps_its_slot_and_a_cancelled_one_frees_it(cluster, provider):
    first, second = cluster.nodes(2, project={"limits": {"parallel": 1}})
    provider.script = stalling
    with closing(first.begin(chat(stream=True))):
        wait_for(lambda: provider.requests)
        began = int(cluster.redis("TIME")[0])
        while int(cluster.redis("TIME")[0]) < began + 3:
            assert second.post(chat()).status == 429
    provider.script = Exchange.answer
    assert agreed_usage([first, second])["unsettled_usd"] == 0 and second.post(chat()).status == 200


def test_lim_3_calls_that_never_leave_hold_nothing(cluster):
    nodes = cluster.nodes(project=budget(10), upstream={"base_url": f"http://127.0.0.1:{free_port()}/v1"})
    assert spread(nodes, 50) == {502: 50}
    assert agreed_usage(nodes)["budgets"][0]["available_usd"] == 10


@pytest.mark.parametrize("lost", ["hold", "settlement"])
def test_lim_3_a_docket_whose_reply_is_lost_counts_once(cluster, provider, lost):
    link, project = cluster.link(), budget(10) | {"limits": {"parallel": 1}}
    nodes = [cluster.node(project=project, redis={"url": link.url}), cluster.node(project=project)]

    async def answer(exchange):
        link.mute_after = b"their-alpha" if lost == "settlement" else None
        await exchange.answer()

    provider.script = answer
    link.mute_after = b"their-alpha" if lost == "hold" else None
    assert nodes[0].post(chat()).status == 200
    usage = agreed_usage(nodes)
    assert link.losses == usage["calls"] == len(provider.requests) == 1
    assert (usage["spent_usd"], usage["budgets"][0]["available_usd"]) == (ONE_CALL, 10 - ONE_CALL)
    assert agreed_usage([*nodes, cluster.node(project=project)]) == usage


def test_lim_3_three_nodes_restore_lost_accounts_once(cluster):
    nodes = cluster.nodes(project=budget(10))
    assert spread(nodes, 6) == {200: 6}
    agreed_usage(nodes)
    assert cluster.redis("DEL", ADMIT + "accounts") == 1
    assert at_once(lambda node: node.post(chat()).status, nodes) == [200] * 3
    usage = agreed_usage(nodes)
    assert (usage["spent_usd"], usage["budgets"][0]["available_usd"]) == (9 * ONE_CALL, 10 - 9 * ONE_CALL)


def test_lim_3_calls_in_flight_when_accounts_are_lost_leave_nothing_behind(cluster, provider):
    nodes = cluster.nodes(project=budget(1) | {"limits": {"parallel": 3}})
    release = provider.gate()
    with ExitStack() as calls:
        begun = [calls.enter_context(closing(node.begin(chat()))) for node in nodes]
        wait_for(lambda: len(provider.requests) == 3)
        cluster.redis("DEL", ADMIT + "accounts")
        release()
        assert [each.getresponse().status for each in begun] == [200] * 3
    assert agreed_usage(nodes)["budgets"][0]["available_usd"] == 1 - 3 * ONE_CALL
    provider.script = lambda exchange: exchange.answer(100, 8000)
    spread(nodes, 30, chat(max_tokens=8000))
    assert Decimal("0.9") < agreed_usage(nodes)["spent_usd"] <= 1


def test_lim_5_calls(cluster, provider):
    nodes = cluster.nodes(project={"limits": {"requests_per_minute": 1, "requests_burst": 12}})
    assert spread(nodes, 36) == {200: 12, 429: 24} and len(provider.requests) == 12
    assert {node.post(chat()).headers["x-ratelimit-remaining-requests"] for node in nodes} == {"0"}


def test_lim_5_tokens(cluster, provider):
    nodes = cluster.nodes(project={"limits": {"tokens_per_minute": 1, "tokens_burst": 12_500}})
    provider.script = lambda exchange: exchange.answer(10, 990)
    body = chat(max_tokens=990)
    assert spread(nodes, 36, body) == {200: 12, 429: 24}
    agreed_usage(nodes)
    assert {node.post(body).headers["x-ratelimit-remaining-tokens"] for node in nodes} == {"500"}


@pytest.mark.parametrize("unit, each", [("usd", cost(100, 8000)), ("tokens", 8100)])
def test_lim_5_budgets(cluster, provider, unit, each):
    amount = each * 25 / 2
    nodes = cluster.nodes(
        project={"budgets": [{unit: float(amount) if unit == "usd" else int(amount), "per": "total"}]}
    )
    provider.script = lambda exchange: exchange.answer(100, 8000)
    assert spread(nodes, 36, chat(max_tokens=8000)) == {200: 12, 429: 24}
    assert agreed_usage(nodes)["budgets"][0][f"available_{unit}"] == each / 2


def test_a_crowd_uses_most_of_a_budget_and_no_more(cluster, provider):
    nodes = cluster.nodes(project=budget(0.2))
    replies = at_once(lambda node: crowd(node, [SMALL] * 300, 30), nodes)
    served = [sum(status == 200 for status, _ in each) for each in replies]
    assert {status for each in replies for status, _ in each} == {200, 429} and min(served) > 0
    assert sum(served) == len(provider.requests) and Decimal("0.19") < sum(served) * ONE_CALL <= Decimal(
        "0.2"
    )
    assert agreed_usage(nodes)["spent_usd"] == sum(served) * ONE_CALL


def test_a_crowd_fills_a_parallel_limit_and_never_passes_it(cluster, provider):
    nodes = cluster.nodes(project={"limits": {"parallel": 5, "max_wait": "25s"}})
    flying = Counter()

    async def answer(exchange):
        flying["now"] += 1
        flying["most"] = max(flying["most"], flying["now"])
        await asyncio.sleep(0.01)
        flying["now"] -= 1
        await exchange.answer()

    provider.script = answer
    replies = at_once(lambda node: crowd(node, [SMALL] * 60, 15), nodes)
    assert [status for each in replies for status, _ in each] == [200] * 180 and flying["most"] == 5
    assert agreed_usage(nodes)["calls"] == 180


def test_a_busy_node_does_not_starve_another(cluster, provider):
    busy, quiet = cluster.nodes(2, project={"limits": {"parallel": 1, "max_wait": "25s"}})
    provider.gate(first=lambda _: asyncio.sleep(0.005))()
    statuses = []

    def keep_busy():
        while not statuses:
            assert busy.post(SMALL).status == 200

    def ask_once():
        wait_for(lambda: len(provider.requests) > 10)
        statuses.append(quiet.post(SMALL).status)

    at_once(lambda action: action(), [keep_busy] * 4 + [ask_once])
    assert statuses == [200]


def test_a_rolling_budget_is_known_to_a_node_that_joins_later(cluster, provider):
    project = budget(0.2, rolling="1h")
    provider.script = lambda exchange: exchange.answer(100, 8000)
    nodes = cluster.nodes(2, project=project)
    assert spread(nodes, 2, chat(max_tokens=8000)) == {200: 2}
    agreed_usage(nodes)
    nodes.append(cluster.node(project=project))
    assert spread(nodes, 3, chat(max_tokens=8000)) == {429: 3}
    assert agreed_usage(nodes)["budgets"][0]["used_usd"] == 2 * cost(100, 8000)


def test_a_rolling_budget_refills_on_every_node(cluster, provider):
    nodes = cluster.nodes(project=budget(0.1, rolling="1s"))
    provider.script = lambda exchange: exchange.answer(100, 8000)
    for node in nodes[:2]:
        wait_for(lambda node=node: node.post(chat(max_tokens=8000)).status == 200)
    wait_for(lambda: agreed_usage(nodes)["budgets"][0]["available_usd"] == Decimal("0.1"))
    assert agreed_usage(nodes)["spent_usd"] == 2 * cost(100, 8000)


@pytest.mark.parametrize("how", ["void", "estimate"])
def test_a_dead_nodes_holds_are_unsettled_and_resolved_once(cluster, provider, how):
    doomed, *others = cluster.nodes(project=budget(1))
    provider.script = stalling
    with closing(doomed.begin(chat())), closing(doomed.begin(chat())):
        wait_for(lambda: len(provider.requests) == 2)
        held = others[0].usage()["held_usd"]
        doomed.kill()
    usage = agreed_usage(others)
    assert 0 < held == usage["unsettled_usd"] == 1 - usage["budgets"][0]["available_usd"]
    others.append(cluster.node(project=budget(1)))
    assert agreed_usage(others) == usage and [len(unsettled(node)) for node in others] == [2] * 3
    ids = [each["id"] for each in unsettled(others[0])]
    assert {others[1].call(each)["status"] for each in ids} == {"unsettled"}

    replies = at_once(lambda node: node.admin("POST", f"/unsettled/{how}"), others)
    assert sum(reply.json["holds"] for reply in replies) == 2
    usage = agreed_usage(others)
    assert usage["unsettled_usd"] == 0 and usage["budgets"][0]["available_usd"] == 1 - usage["spent_usd"]
    assert usage["spent_usd"] == sum(others[2].call(each)["cost_usd"] for each in ids)
    assert (usage["spent_usd"] > 0) == (how == "estimate") and unsettled(others[1]) == []


@pytest.mark.parametrize("is_voided", [False, True], ids=["left alone", "voided"])
def test_a_paused_node_comes_back_and_its_hold_ends_once(cluster, provider, is_voided):
    project = budget(1) | {"limits": {"parallel": 1}}
    nodes = sleeper, other = cluster.nodes(2, project=project)
    release = provider.gate()
    with closing(sleeper.begin(chat())) as call:
        wait_for(lambda: provider.requests)
        with paused(sleeper):
            wait_for(lambda: other.usage()["unsettled_usd"])
            assert not is_voided or other.admin("POST", "/unsettled/void").json["holds"] == 1
            release()
            assert other.post(chat()).status == 200
        reply = Reply.read(call.getresponse())
    assert reply.status == 200
    wait_for(lambda: agreed_usage(nodes)["unsettled_usd"] == 0)
    assert sleeper.post(chat()).status == 200
    usage, spent = agreed_usage([*nodes, cluster.node(project=project)]), (3 - is_voided) * ONE_CALL
    assert (usage["spent_usd"], usage["budgets"][0]["available_usd"]) == (spent, 1 - spent)
    assert len(other.call(reply.id)["attempts"]) == 1 and unsettled(other) == []


def test_a_node_that_stops_leaves_nothing_held(cluster):
    leaver, other = cluster.nodes(2, project=budget(1), redis={"lease": "1h"})
    assert spread([leaver], 3) == {200: 3}
    leaver.stop()
    usage = other.usage()
    assert (usage["spent_usd"], usage["held_usd"], usage["unsettled_usd"]) == (3 * ONE_CALL, 0, 0)
    assert cluster.redis("SCARD", ADMIT + "nodes") == 1


def test_keys_and_rules_are_in_force_everywhere(cluster):
    nodes = first, second, third = cluster.nodes()
    assert first.admin("POST", "/projects", {"name": "team"}).status == 201
    key = second.admin("POST", "/projects/team/keys", {"name": "ci"}).json["key"]
    assert spread(nodes, 3, key=key) == {200: 3}
    agreed_usage(nodes, key)
    assert third.admin("PATCH", "/projects/team", budget(0.001)).status == 200
    assert spread(nodes, 3, key=key) == {429: 3}
    assert agreed_usage(nodes, key)["budgets"][0]["used_usd"] == 3 * ONE_CALL
    assert first.admin("PATCH", "/projects/team", {"budgets": None}).status == 200
    rotated = second.admin("POST", "/projects/team/keys/ci/rotate", {}).json["key"]
    assert spread(nodes, 3, key=key) == {401: 3} and spread(nodes, 3, key=rotated) == {200: 3}
    assert third.admin("POST", "/projects/team/keys/ci/revoke").status == 200
    assert spread([*nodes, cluster.node()], 4, key=rotated) == {401: 4}


def test_a_node_that_slept_through_a_revocation_spends_nothing_with_the_key(cluster, provider):
    sleeper, other = cluster.nodes(2)
    key = other.admin("POST", "/projects/demo/keys", {"name": "ci"}).json["key"]
    with paused(sleeper):
        assert other.admin("POST", "/projects/demo/keys/ci/revoke").status == 200
        call = sleeper.begin(chat(), key=key)
    with closing(call):
        assert call.getresponse().status in (401, 503) and not provider.requests
    wait_for(lambda: sleeper.post(chat(), key=key).status == 401)


def test_changes_on_all_nodes_at_once_are_all_kept(cluster):
    nodes = cluster.nodes()
    made = at_once(lambda n: nodes[n % 3].admin("POST", "/projects/demo/keys", {"name": f"k{n}"}), range(18))
    assert [reply.status for reply in made] == [201] * 18
    assert all(spread(nodes, 3, key=reply.json["key"]) == {200: 3} for reply in made)
    rivals = at_once(lambda node: node.admin("POST", "/projects", {"name": "team"}).status, nodes)
    assert sorted(rivals) == [201, 409, 409]
    limits = {"parallel": 7, "requests_per_minute": 8, "tokens_per_minute": 9}
    patches = zip(nodes, limits.items(), strict=True)
    patched = at_once(
        lambda p: p[0].admin("PATCH", "/projects/team", {"limits": dict([p[1]])}).status, patches
    )
    assert patched == [200] * 3
    assert all(node.admin("GET", "/projects/team").json["limits"] == limits for node in nodes)


def test_a_cooldown_is_shared(cluster, provider):
    first, *others = cluster.nodes()
    provider.script = refusing(429, headers={"retry-after": "600"})
    assert first.post(chat()).status == 429
    wait_for(lambda: all(node.admin("GET", "/targets").json["data"][0]["wait_ms"] for node in others))
    assert spread(others, 2) == {429: 2} and len(provider.requests) == 1


def test_any_node_reports_on_every_call(cluster, provider):
    nodes = cluster.nodes()
    for number, node in enumerate(nodes):
        reply = node.post(chat(user=f"u{number}"), headers={"x-weir-tag": f"t{number % 2}"})
        records = [each.call(reply.id) for each in reversed(nodes)]
        assert records == [records[0]] * 3 and records[0]["cost_usd"] == ONE_CALL
    for node in nodes:
        rows = node.admin("GET", "/spend?by=tag,user").json["data"]
        assert sorted((row["tag"], row["user"], row["spent_usd"]) for row in rows) == [
            ("t0", "u0", ONE_CALL),
            ("t0", "u2", ONE_CALL),
            ("t1", "u1", ONE_CALL),
        ]


def test_commands_need_no_server(cluster):
    node = cluster.prepare()
    made = run("keys", "create", "demo/ci", "--config", node.config_path)
    assert made.returncode == 0, made.stderr
    key, other = made.stdout.strip(), cluster.node()
    assert other.post(chat(), key=key).status == 200
    agreed_usage([other], key)
    report = run("spend", "--by", "key", "--format", "json", "--config", node.config_path)
    assert [row["spent_usd"] for row in json.loads(report.stdout, parse_float=Decimal)["data"]] == [ONE_CALL]
    assert run("keys", "revoke", "demo/ci", "--config", node.config_path).returncode == 0
    assert other.post(chat(), key=key).status == 401
    assert cluster.redis("SCARD", ADMIT + "nodes") == 1 and node.start().post(chat(), key=key).status == 401


def test_cached_answers_and_purges_reach_every_node(cluster, provider):
    nodes = cluster.nodes()
    assert source(nodes[0], chat(), headers=ON) == "miss"
    wait_for(lambda: all(map(entries, nodes)))
    nodes.append(cluster.node())
    wait_for(lambda: entries(nodes[3]))
    assert [source(node, chat(), headers=ON) for node in nodes] == ["hit"] * 4
    assert nodes[1].admin("DELETE", "/cache?project=demo").status == 200
    assert [entries(node) for node in nodes] == [0] * 4
    provider.script = Answer("new")
    assert source(nodes[2], chat(), headers=ON) == "miss"
    nodes.append(cluster.node())
    wait_for(lambda: all(map(entries, nodes)))
    assert all(b"new" in node.post(chat(), headers=ON).body for node in nodes) and len(provider.requests) == 2


def test_an_answer_that_crosses_a_purge_is_served_nowhere(cluster, provider):
    nodes = first, second = cluster.nodes(2)
    release = provider.gate(Answer("old"))
    with closing(first.begin(chat(), headers=ON)) as earlier:
        wait_for(lambda: provider.requests)
        assert second.admin("DELETE", "/cache").status == 200
        release()
        assert b"old" in earlier.getresponse().read()
    provider.script = Answer("new")
    source(first, chat("Later"), headers=ON)
    wait_for(lambda: entries(second))
    assert all(b"new" in node.post(chat(), headers=ON).body for node in reversed(nodes))


def test_a_paraphrase_is_served_by_another_node(cluster, configure, provider):
    asked, reworded = chat("What is the capital of France?"), chat("Please tell me the capital of France")

    async def embed(exchange):
        data = [{"index": index, "embedding": [1, 0, 0]} for index in range(len(exchange.json["input"]))]
        await exchange.reply({"data": data, "model": "e", "usage": {"prompt_tokens": 10}})

    with Provider() as embedder:
        embedder.script = embed
        cache = {"semantic": {"embedder": "embed", "timeout": "20s"}}
        models = {
            "alpha": configure()["models"]["alpha"] | {"cache": cache},
            "embed": configure(target={"upstream": "aide", "model": "e"})["models"]["alpha"],
        }
        upstreams = {"aide": {"provider": "openai-compatible", "base_url": embedder.url}}
        first, second = cluster.nodes(2, models=models, upstreams=upstreams)
        assert source(first, asked) == "miss"
        wait_for(lambda: entries(second))
        assert source(second, reworded) == "semantic" and len(provider.requests) == 1
        first.admin("DELETE", "/cache?model=alpha")
        assert source(second, reworded) == "miss"
