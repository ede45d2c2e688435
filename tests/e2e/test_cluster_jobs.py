"""Jobs are accepted, run, read and cancelled on different nodes."""

import asyncio
import json

import pytest
from support.batches import begin, finished, lines, rows
from support.clients import Clients
from support.cluster import Cluster, agreed_usage, at_once, stray_keys
from support.dialects import Answer
from support.fleet import in_turn, refusing, stalling
from support.jobs import ASYNC, all_events, ended, following, half_spoken, job_of, spoken, submit
from support.provider import DONE, OPENING, STOP, Provider, cost, delta, usage_chunk
from support.reviews import anchors, bug_finder, edit, review
from support.stall import paused
from support.weir import ADMIN_KEY, chat, run, wait_for

ONE_CALL = cost(100, 20)
BRIEF = {"lease": "1s"}
OTHER = {"other": {"keys": ["other-key"]}}


@pytest.fixture
def cluster(tmp_path, configure):
    with Cluster(tmp_path, configure) as running:
        yield running.serve_from_memory()
        assert stray_keys(running.redis) == []


def names_of(events):
    return [name for _, name, _ in events]


def outcomes(node, ids):
    return [(job["status"], job["deliveries"]) for job in (ended(node, each) for each in ids)]


def claims(cluster):
    return sum(cluster.redis("XPENDING", stream, "workers")[0] for stream in cluster.streams())


def test_que_1_jobs_that_last_over_three_leases_run_once(cluster, provider):
    nodes = cluster.nodes(2, jobs=BRIEF | {"max_running": 2})

    async def slowly(exchange):
        await asyncio.sleep(3.5)
        await exchange.answer()

    provider.script = in_turn(slowly, slowly, slowly, Answer())
    ids = [submit(nodes[0], chat()) for _ in range(6)]
    assert outcomes(nodes[1], ids) == [("done", 1)] * 6 and len(provider.requests) == 6
    assert agreed_usage(nodes)["spent_usd"] == 6 * ONE_CALL and cluster.streams() == []


@pytest.mark.parametrize("is_answered", [True, False], ids=["it wakes to an answer", "it wakes mid-stream"])
def test_que_1_a_worker_that_lost_its_claim_cannot_write(cluster, provider, is_answered):
    async def opening(exchange):
        await exchange.head()
        await exchange.pieces(OPENING, delta("stale "))

    async def closing_words(exchange):
        await exchange.pieces(delta("and late"), STOP, usage_chunk(100, 20), DONE)
        await exchange.end()

    api, sleeper = cluster.node(role="api", jobs=BRIEF), cluster.node(role="worker", jobs=BRIEF)
    release = provider.gate(closing_words, opening)
    provider.script = provider.script if is_answered else half_spoken
    job_id = submit(api, chat(stream=True))
    wait_for(lambda: provider.requests)
    with paused(sleeper):
        finish = provider.gate(Answer("fresh"))
        cluster.node(role="worker", jobs=BRIEF)
        wait_for(lambda: len(provider.requests) == 2)
        release()
    wait_for(lambda: job_of(api, job_id)["cost_usd"])
    assert job_of(api, job_id)["status"] == "running"
    assert is_answered or wait_for(lambda: provider.requests[0].hung_up)
    finish()
    job, events = ended(api, job_id), all_events(api, job_id)
    assert spoken(events) == job["result"]["choices"][0]["message"]["content"] == "fresh"
    assert names_of(events).count("done") == 1 and "late" not in str(events) and job["deliveries"] == 2
    wait_for(lambda: agreed_usage([api])["unsettled_usd"] == 0)
    assert api.usage()["spent_usd"] == job["cost_usd"]


def test_que_2_a_new_worker_takes_up_a_dead_ones_jobs_unprompted(cluster, provider):
    doomed = cluster.node(jobs=BRIEF)
    provider.script = stalling
    ids = [submit(doomed, chat()) for _ in range(3)]
    wait_for(lambda: len(provider.requests) == 3)
    doomed.kill()
    assert claims(cluster) == 3
    provider.script = Answer()
    cluster.node(role="worker", jobs=BRIEF)
    wait_for(lambda: not cluster.streams())
    assert outcomes(cluster.node(role="api"), ids) == [("done", 2)] * 3


def test_que_2_a_worker_that_dies_in_its_sweep_blocks_nobody(cluster, provider):
    doomed, link = cluster.node(jobs=BRIEF), cluster.link()
    provider.script = stalling
    ids = [submit(doomed, chat()) for _ in range(3)]
    wait_for(lambda: len(provider.requests) == 3)
    doomed.kill()
    link.stop_at = b"XACK"
    sweeper = cluster.node(jobs=BRIEF, redis={"url": link.url})
    wait_for(lambda: link.losses)
    sweeper.kill()
    assert claims(cluster) == 3
    provider.script = Answer()
    assert outcomes(cluster.node(jobs=BRIEF), ids) == [("done", 2)] * 3 and cluster.streams() == []


def test_que_2_a_job_that_kills_its_workers_is_a_dead_letter(cluster, provider):
    jobs = BRIEF | {"deliveries": 2}
    api = cluster.node(role="api", jobs=jobs)
    provider.script = stalling
    job_id = submit(api, chat())
    for delivery in (1, 2):
        worker = cluster.node(role="worker", jobs=jobs)
        wait_for(lambda delivery=delivery: len(provider.requests) == delivery)
        worker.kill()
    job = ended(api, job_id)
    assert (job["status"], job["dead_letter"], job["error"]["code"]) == ("failed", True, "lease_lapsed")
    (dead,) = cluster.redis.keys("*:dead")
    assert cluster.redis("XLEN", dead) == 1 and cluster.streams() == []
    assert [each["id"] for each in api.get("/v1/jobs?status=dead_letter")["data"]] == [job_id]
    provider.script = Answer()
    assert cluster.node().request("POST", f"/v1/jobs/{job_id}/retry").status in (200, 202)
    assert ended(api, job_id)["status"] == "done" and cluster.redis("XLEN", dead) == 0


def test_que_3_a_full_queue_refuses_on_every_node_and_loses_nothing(cluster):
    nodes = cluster.nodes(role="api", jobs={"max_queued": 10})
    replies = at_once(lambda n: nodes[n % 3].post(chat(), headers=ASYNC), range(25))
    assert sorted(reply.status for reply in replies) == [202] * 10 + [429] * 15
    cluster.node(role="worker")
    assert (
        outcomes(nodes[0], [each.json["id"] for each in replies if each.status == 202]) == [("done", 1)] * 10
    )
    assert [node.post(chat(), headers=ASYNC).status for node in nodes] == [202] * 3


@pytest.mark.parametrize("place", [0, 2], ids=["pending", "waiting"])
def test_que_3_an_entry_that_is_deleted_by_hand_stalls_nothing(cluster, provider, place):
    api, doomed = cluster.node(role="api", jobs=BRIEF), cluster.node(jobs=BRIEF | {"max_running": 2})
    provider.script = stalling
    ids = [submit(api, chat()) for _ in range(4)]
    wait_for(lambda: len(provider.requests) == 2)
    doomed.kill()
    (stream,) = cluster.streams()
    assert cluster.redis("XDEL", stream, cluster.redis("XRANGE", stream, "-", "+")[place][0]) == 1
    provider.script = Answer()
    cluster.node(role="worker", jobs=BRIEF)
    assert outcomes(api, ids) == [("done", 2)] * 2 + [("done", 1)] * 2 and cluster.streams() == []


@pytest.mark.parametrize("table", ["forms", "jobs"])
def test_que_3_an_entry_with_no_body_is_cleared(cluster, table):
    api = cluster.node(role="api")
    lost, *ids = [submit(api, chat()) for _ in range(3)]
    (key,) = cluster.redis.keys(f"*}}:{table}")
    cluster.redis("HDEL", key, min(cluster.redis("HKEYS", key)))
    cluster.node(role="worker")
    assert outcomes(api, ids) == [("done", 1)] * 2 and wait_for(lambda: not cluster.streams())
    if table == "forms":
        assert ended(api, lost)["error"]["code"] == "input_lost"
    else:
        assert [job["id"] for job in api.get("/v1/jobs")["data"]] == ids[::-1]


def test_que_4_jobs_that_came_before_any_worker_run(cluster):
    api = cluster.node(role="api")
    ids = [submit(api, chat()) for _ in range(3)]
    api.stop()
    cluster.node(role="worker")
    assert outcomes(api.start(), ids) == [("done", 1)] * 3


@pytest.mark.parametrize("loss", [("DEL",), ("XGROUP", "DESTROY")], ids=["stream", "group"])
def test_que_4_a_stream_or_its_group_vanishes_while_workers_run(cluster, provider, loss):
    nodes = cluster.nodes(2, jobs={"max_running": 1})
    ids = [ended(nodes[0], submit(nodes[0], chat()))["id"]]
    release = provider.gate()
    ids += [submit(nodes[0], chat()) for _ in range(4)]
    wait_for(lambda: len(provider.requests) == 3)
    assert cluster.redis(*loss, *cluster.streams(), *["workers"][: len(loss) - 1]) == 1
    ids += [submit(nodes[1], chat()) for _ in range(3)]
    release()
    assert outcomes(nodes[1], ids) == [("done", 1)] * 8 and len(provider.requests) == 8
    assert cluster.streams() == []


@pytest.mark.parametrize("canceller", range(3), ids=["submitter", "worker", "reader"])
def test_a_job_is_run_read_and_cancelled_on_different_nodes(cluster, provider, canceller):
    nodes = api, worker, reader = [cluster.node(role=role) for role in ("api", "worker", "api")]
    assert worker.post(chat()).status == 404
    provider.script = half_spoken
    job_id, seen = submit(api, chat(stream=True)), []
    with following(reader, job_id) as events:
        while spoken(seen) != "Good mor":
            seen.append(next(events))
        assert run("jobs", "cancel", job_id, "--data-dir", nodes[canceller].data).returncode == 0
        seen += events
    assert seen[-1][1] == "error" and seen == all_events(api, job_id)
    wait_for(lambda: provider.requests[0].hung_up and job_of(api, job_id)["cost_usd"])
    job = job_of(reader, job_id)
    assert (job["status"], job["cost_usd"]) == ("cancelled", agreed_usage([api, reader])["spent_usd"])


def test_a_worker_that_stops_hands_its_job_on(cluster, provider):
    jobs = {"lease": "1h"}
    api, leaver = (
        cluster.node(role="api", jobs=jobs),
        cluster.node(jobs=jobs, server={"drain_timeout": "1ms"}),
    )
    provider.script = in_turn(half_spoken, Answer("Again"))
    job_id = submit(api, chat(stream=True))
    wait_for(lambda: provider.requests)
    cluster.node(role="worker", jobs=jobs)
    leaver.stop()
    assert outcomes(api, [job_id]) == [("done", 1)] and spoken(all_events(api, job_id)) == "Again"


def test_one_idempotency_key_makes_one_job_whichever_nodes_get_it(cluster, provider):
    nodes = cluster.nodes()
    headers = {"prefer": "respond-async, wait=25", "idempotency-key": "once"}
    replies = at_once(lambda node: node.post(chat(), headers=headers), nodes * 3)
    assert [reply.status for reply in replies] == [200] * 9 and len(provider.requests) == 1
    assert len(nodes[0].get("/v1/jobs")["data"]) == 1
    assert nodes[1].post(chat("Other"), headers=headers).status == 409


@pytest.mark.parametrize("lost", [b"Hello", b"XREADGROUP", b"XACK"], ids=["submission", "claim", "result"])
def test_a_turn_whose_reply_is_lost_gives_one_result(cluster, provider, lost):
    link = cluster.link()
    node = cluster.node(jobs=BRIEF, redis={"url": link.url})
    link.mute_after = lost
    headers = ASYNC | {"idempotency-key": "once"}
    job_id = wait_for(lambda: node.post(chat(stream=True), headers=headers).json.get("id"))
    job, events = ended(node, job_id), all_events(node, job_id)
    assert link.losses == len(provider.requests) == len(node.get("/v1/jobs")["data"]) == 1
    assert (job["cost_usd"], spoken(events), names_of(events).count("done")) == (ONE_CALL, "Hi", 1)


def test_a_batch_is_made_run_and_read_on_different_nodes(cluster, provider):
    first, second = cluster.nodes(2, role="api")
    cluster.nodes(2, role="worker", jobs={"max_running": 4})
    text = lines(120) + "nonsense\n"
    with Clients(first) as maker, Clients(second) as reader:
        batch = finished(reader.openai, begin(maker.openai, text))
        assert reader.openai.files.content(batch.input_file_id).text == text
        assert [row["custom_id"] for row in rows(reader.openai, batch.output_file_id)] == [
            f"n{number}" for number in range(120)
        ]
        assert len(rows(maker.openai, batch.error_file_id)) == 1 and len(provider.requests) == 120
        assert job_of(first, batch.id)["cost_usd"] == 120 * ONE_CALL
        assert reader.openai.files.delete(batch.input_file_id).deleted
    assert first.request("GET", f"/v1/files/{batch.input_file_id}").status == 404


def test_a_batch_outlives_the_node_that_took_it(cluster, provider):
    doomed = cluster.node(jobs=BRIEF)
    provider.script = stalling
    with Clients(doomed) as clients:
        batch = begin(clients.openai, lines(20), concurrency=2)
    wait_for(lambda: len(provider.requests) == 2)
    doomed.kill()
    provider.script = Answer()
    with Clients(cluster.node(jobs=BRIEF)) as clients:
        assert len(rows(clients.openai, finished(clients.openai, batch).output_file_id)) == 20
    assert len(provider.requests) == 22


def test_a_review_and_its_feedback_are_seen_everywhere(cluster, provider):
    first, second = cluster.nodes(2, role="api")
    cluster.node(role="worker")
    provider.script = bug_finder
    result = review(first, diff=edit("a.py", 7, "BUG"))
    assert anchors(result) == [("a.py", 7)] and second.get(f"/reviews/{result['job_id']}") == result
    verdict = {"verdict": "useful"}
    assert second.request("POST", f"/reviews/{result['job_id']}/findings/1", verdict).status == 200
    assert first.get("/reviews/quality")["useful"] == 1


def test_a_webhook_is_sent_once_it_is_taken_and_a_token_works_anywhere(cluster):
    with Provider() as receiver:
        receiver.script = in_turn(refusing(500), lambda exchange: exchange.reply({}))
        hook = {"url": receiver.url, "secret": "whsec_" + "A" * 32}
        nodes = cluster.nodes(jobs={"backoff": "1ms", "webhooks": {"ops": hook}})
        job_id = submit(nodes[0], chat(), headers={"x-weir-webhook": "ops"})
        wait_for(lambda: len(receiver.requests) >= 2 and not cluster.streams())
        assert [json.loads(each.body)["data"]["id"] for each in receiver.requests] == [job_id] * 2
    url = nodes[1].request("POST", f"/v1/jobs/{job_id}/token").json["url"]
    assert all(b"event: done" in node.request("GET", url, key=None).body for node in nodes)


def test_the_admin_lists_every_projects_jobs_and_a_project_only_its_own(cluster):
    nodes = cluster.nodes(projects=OTHER)
    assert nodes[0].admin("POST", "/projects", {"name": "made"}).status == 201
    keys = [
        nodes[0].admin("POST", f"/projects/{name}/keys", {}).json["key"] for name in ("demo", "other", "made")
    ]
    ids = [submit(nodes[n // 3], chat(), key=keys[n % 3]) for n in range(9)]
    for node in [*nodes, cluster.node(projects=OTHER)]:
        assert {ended(node, each, ADMIN_KEY)["status"] for each in ids} == {"done"}
        page = node.get("/v1/jobs?limit=4", ADMIN_KEY)["data"]
        page += node.get(f"/v1/jobs?after={page[-1]['id']}", ADMIN_KEY)["data"]
        assert [job["id"] for job in page] == ids[::-1]
        assert [job["id"] for job in node.get("/v1/jobs", keys[1])["data"]] == ids[1::3][::-1]
        assert node.request("GET", f"/v1/jobs/{ids[0]}", key=keys[1]).status == 404


def test_retention_leaves_nothing_of_jobs_in_redis(cluster, provider):
    with Provider() as receiver:
        receiver.replies({})
        hook = {"url": receiver.url, "secret": "whsec_" + "A" * 32}
        first, second = cluster.nodes(2, jobs={"retention": "1s", "deliveries": 1, "webhooks": {"ops": hook}})
        submit(first, chat(stream=True), headers={"idempotency-key": "a", "x-weir-webhook": "ops"})
        wait_for(lambda: receiver.requests)
        with Clients(second) as clients:
            finished(clients.openai, begin(clients.openai, lines(3)))
        provider.script = bug_finder
        review(first, diff=edit("a.py", 7, "BUG"))
        provider.script = refusing(500)
        assert ended(second, submit(second, chat()))["dead_letter"]
        provider.script = stalling
        assert first.request("POST", f"/v1/jobs/{submit(second, chat(stream=True))}/cancel").status == 200

    def left():
        return {key.split("}:")[1] for key in cluster.redis.keys("*") if "{admit}" not in key}

    wait_for(lambda: "jobs" not in left() and "files" not in left())
    assert left() - {"memos", "memos:order"} == {"head"}
    (head,) = (key for key in cluster.redis.keys("*:head") if "{admit}" not in key)
    assert cluster.redis("HGET", head, "bytes") == b"0"
