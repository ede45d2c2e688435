"""Moving a data directory into Redis, and the ledger out."""

import json
import subprocess
from contextlib import closing
from decimal import Decimal

import pytest
from support.batches import begin, finished, lines
from support.clients import Clients
from support.cluster import Cluster, agreed_usage, spread, stray_keys
from support.fleet import refusing, stalling
from support.jobs import ASYNC, all_events, ended, job_of, submit
from support.provider import Exchange, cost
from support.reviews import bug_finder, edit, review
from support.weir import ADMIN_KEY, BINARY, Weir, chat, environment, run, wait_for

ON = {"x-weir-cache": "on"}
PROJECT = {"budgets": [{"usd": 10, "per": "total"}, {"tokens": 10**6, "per": "total"}]}


@pytest.fixture
def cluster(tmp_path, configure):
    with Cluster(tmp_path, configure) as running:
        yield running.serve_from_memory()


@pytest.fixture
def alone(tmp_path, configure):
    with Weir(tmp_path, configure(project=PROJECT, redis=None)) as weir:
        yield weir


def move(weir, node):
    return run("cluster", "import", "--config", node.config_path, "--data-dir", weir.data)


class History:
    """Something of everything. It leaves the server killed, with a call and a job in flight."""

    def __init__(self, weir, provider):
        weir.admin("POST", "/projects", {"name": "team", "limits": {"parallel": 9}})
        self.keys = [weir.admin("POST", "/projects/team/keys", {"name": name}).json["key"] for name in "ab"]
        calls = [
            weir.post(chat(user=f"u{n}"), key=self.keys[n % 2], headers={"x-weir-tag": f"t{n}"})
            for n in range(3)
        ]
        weir.admin("POST", "/projects/team/keys/b/revoke")
        calls += [weir.post(chat("Cached"), headers=ON) for _ in range(2)]
        self.done = ended(weir, submit(weir, chat(stream=True), headers={"idempotency-key": "once"}))["id"]
        self.url = weir.request("POST", f"/v1/jobs/{self.done}/token").json["url"]
        with Clients(weir) as clients:
            batch = finished(clients.openai, begin(clients.openai, lines(5) + "nonsense\n"))
        provider.script = bug_finder
        reviewed = review(weir, diff=edit("a.py", 7, "BUG"))["job_id"]
        weir.request("POST", f"/reviews/{reviewed}/findings/1", {"verdict": "useful"})
        provider.script = refusing(400)
        failed = ended(weir, submit(weir, chat()))["id"]
        provider.script = lambda exchange: exchange.answer(100, 90_000)
        calls.append(weir.post(chat()))

        files = [batch.input_file_id, batch.output_file_id, batch.error_file_id]
        self.paths = [
            *(f"/admin/{path}" for path in ("keys", "projects", "anomalies", "unsettled", "cache")),
            *(f"/admin/spend?by={by}" for by in ("project,key,model", "tag,user", "hour,upstream")),
            *(f"/v1/calls/{call.id}" for call in calls),
            *(f"/v1/jobs/{job}{rest}" for job in (self.done, failed, batch.id) for rest in ("", "/events")),
            *(f"/v1/files/{file}{rest}" for file in files for rest in ("", "/content")),
            *("/v1/usage", "/v1/files", "/v1/batches", "/v1/jobs?status=done", f"/reviews/{reviewed}"),
            "/reviews/quality",
        ]
        weir.restart(weir.config | {"jobs": {"max_running": 1}})
        provider.script, before = stalling, len(provider.requests)
        self.crashed, self.queued = submit(weir, chat()), submit(weir, chat())
        with closing(weir.begin(chat())):
            wait_for(lambda: len(provider.requests) == before + 2)
            weir.kill()
        provider.script = Exchange.answer

    def answers(self, weir):
        replies = {path: weir.request("GET", path, key=ADMIN_KEY) for path in self.paths}
        assert {path for path, reply in replies.items() if reply.status != 200} == set()
        return {path: reply.body.decode() for path, reply in replies.items()}


def answers_of_a_copy(history, weir, tmp_path):
    """Since a start would take up the crashed job."""
    subprocess.run(["cp", "-a", weir.data, tmp_path / "copy"], check=True)
    config = weir.config | {"data_dir": str(tmp_path / "copy"), "jobs": {"max_running": 0}}
    with Weir(tmp_path / "copy", config) as copy:
        return history.answers(copy)


def test_an_import_keeps_everything_however_often_it_is_interrupted(cluster, alone, provider, tmp_path):
    history = History(alone, provider)
    before = answers_of_a_copy(history, alone, tmp_path)
    link = cluster.link()
    node, cut_off = cluster.prepare(project=PROJECT, role="api"), cluster.prepare(redis={"url": link.url})
    for step in (b"directory:order", b"sheet:", b":forms", b":file:", b"feedback", b"memos"):
        link.stop_at, link.is_down = step, False
        assert move(alone, cut_off).returncode != 0 and link.is_down
        assert "has not finished" in cluster.refusal()
    moved = move(alone, node)
    assert moved.returncode == 0 and "Nodes can start now" in moved.stdout, moved.stderr

    node.start()
    wait_for(lambda: node.admin("GET", "/cache").json["entries"])
    after = history.answers(node)
    for path in history.paths:
        assert after[path] == before[path], path
    assert [node.post(chat(), key=key).status for key in history.keys] == [200, 401]
    assert node.post(chat("Cached"), headers=ON).headers["x-weir-cache"] == "hit"
    assert (
        node.post(chat(stream=True), headers=ASYNC | {"idempotency-key": "once"}).json["id"] == history.done
    )
    assert b"event: done" in node.request("GET", history.url, key=None).body
    assert job_of(node, history.queued)["status"] == "queued"

    worker = cluster.node(project=PROJECT)
    jobs = [ended(node, each) for each in (history.crashed, history.queued)]
    assert [(job["status"], job["deliveries"]) for job in jobs] == [("done", 2), ("done", 1)]
    assert [name for _, name, _ in all_events(node, history.crashed)] == ["restart", "token", "done"]
    assert worker.admin("POST", "/unsettled/void").json["holds"] == 2
    usage = agreed_usage([node, worker])
    assert usage["budgets"][0]["available_usd"] == 10 - usage["spent_usd"] and stray_keys(cluster.redis) == []


def test_what_would_lose_or_double_spending_is_refused(cluster, alone):
    assert alone.post(chat()).status == 200
    node = cluster.prepare(data_dir=str(alone.data))
    assert "is using" in move(alone, node).stderr and cluster.redis.keys() == []
    alone.stop()
    assert "weir cluster import" in cluster.refusal(data_dir=str(alone.data))
    taken = cluster.node(redis={"prefix": "taken"})
    assert "already has a cluster" in move(alone, taken).stderr and taken.post(chat()).status == 200
    assert "is not a data directory" in move(taken, node).stderr

    assert run("cluster", "import", "--config", node.config_path).returncode == 0
    assert "imported already" in move(alone, node).stderr
    assert "was moved to Redis" in run("serve", "--config", alone.config_path).stderr
    assert node.start().usage()["spent_usd"] == cost(100, 20)


def exported(text):
    return [json.loads(line, parse_float=Decimal) for line in text.splitlines()]


def test_an_export_has_each_attempt_once(cluster):
    nodes = cluster.nodes(2)
    for count in (300, 0, 3):
        spread(nodes, count, headers={"x-weir-tag": "t"})
        agreed_usage(nodes)
        rows = exported(run("cluster", "export", "--config", nodes[0].config_path).stdout)
        assert [(row["tag"], row["cost_usd"]) for row in rows] == [("t", cost(100, 20))] * count
        assert len({row["id"] for row in rows}) == count
    elsewhere = cluster.prepare(redis={"prefix": "other"})
    assert "no cluster" in run("cluster", "export", "--config", elsewhere.config_path).stderr


def test_an_export_follows_across_a_lost_connection(cluster, tmp_path):
    link, node, path = cluster.link(), cluster.node(), tmp_path / "ledger.jsonl"
    command = [
        BINARY,
        "cluster",
        "export",
        "--follow",
        "--config",
        cluster.prepare(redis={"url": link.url}).config_path,
    ]
    ids = [node.post(chat()).id]
    with (
        path.open("w") as out,
        subprocess.Popen(command, stdout=out, stderr=subprocess.PIPE, env=environment()) as follower,
    ):
        try:
            wait_for(lambda: cluster.redis("HGET", "weir:{admit}:head", "exported") and path.read_text())
            link.cut()
            ids.append(node.post(chat()).id)
            assert b"trying again" in follower.stderr.readline()
            link.mend()
            wait_for(lambda: ids[1] in path.read_text())
        finally:
            follower.terminate()
    assert [row["id"] for row in exported(path.read_text())] == ids
