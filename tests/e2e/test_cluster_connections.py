"""Reaching Redis, judging it, and doing without it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import trustme
from support.batches import begin, finished, lines, rows
from support.clients import Clients
from support.cluster import ADMIT, HASTY, Cluster, agreed_usage, is_ready, spread, stray_keys
from support.jobs import ASYNC, all_events, ended, following, spoken, submit
from support.provider import cost
from support.redis import Redis, free_port
from support.weir import Reply, chat, run, wait_for

ONE_CALL = cost(100, 20)
PASSWORD = "open-se/same@42"
ON = {"x-weir-cache": "on"}
BUDGET = {"budgets": [{"usd": 1, "per": "total"}]}
LEAST_ACL = """~weir:* &weir:* -@all +ping +info +config|get +time +wait +select +evalsha +script|load
    +subscribe +publish +exists +del +unlink +scan +persist +pexpire +pexpireat +get +set +append +getrange
    +hget +hmget +hgetall +hvals +hexists +hstrlen +hset +hsetnx +hincrby +hdel +sadd +srem +smembers
    +zadd +zrem +zrange +zrangebyscore +zrevrangebyscore +zremrangebyscore
    +xadd +xrange +xrevrange +xlen +xtrim +xdel +xack +xclaim +xpending
    +xreadgroup +xgroup|create +xinfo|groups"""


@pytest.fixture
def cluster(tmp_path, configure):
    with Cluster(tmp_path, configure) as running:
        yield running


def assert_works(*nodes):
    wait_for(lambda: all(map(is_ready, nodes)))
    assert spread(nodes, len(nodes)) == {200: len(nodes)}
    job_id = wait_for(lambda: nodes[0].post(chat(), headers=ASYNC).json.get("id"))
    wait_for(lambda: nodes[-1].request("GET", f"/v1/jobs/{job_id}").json.get("status") == "done")


def assert_refuses(node, provider):
    before = len(provider.requests)
    assert node.post(chat()).status == node.post(chat(), headers=ASYNC).status == 503
    assert not is_ready(node) and node.request("GET", "/healthz", key=None).status == 200
    assert len(provider.requests) == before


def test_a_password_is_given_in_the_url_or_apart_and_never_logged(cluster):
    redis = cluster.serve(requirepass=PASSWORD)
    in_url = redis.url.replace("//", "//:open-se%2Fsame%4042@")
    nodes = cluster.node(redis={"url": in_url}), cluster.node(redis={"password": PASSWORD})
    assert_works(*nodes)
    wrong = cluster.refusal(redis={"url": in_url.replace("42@", "43@")})
    assert "WRONGPASS" in wrong and "NOAUTH" in cluster.refusal()
    malformed = cluster.refusal(redis={"url": in_url + "/x"})
    redis.kill()
    wait_for(lambda: not any(map(is_ready, nodes)))
    assert "open-se" not in wrong + malformed + nodes[0].log + nodes[1].log


def test_a_server_that_wants_no_password_or_is_not_there_is_named(cluster):
    cluster.serve()
    said = cluster.refusal(redis={"password": PASSWORD})
    assert "without any password" in said and PASSWORD not in said
    port = free_port()
    assert f"127.0.0.1:{port}: Connection refused" in cluster.refusal(
        redis={"url": f"redis://127.0.0.1:{port}"}
    )


def test_the_least_rights_are_enough(cluster):
    redis = cluster.serve()
    redis("ACL", "SETUSER", "weir", "on", f">{PASSWORD}", *LEAST_ACL.split())
    cluster.settings |= {"user": "weir", "password": PASSWORD, "url": redis.url + "/3"}
    first, second = cluster.nodes(2, project=BUDGET, jobs={"lease": "1s"})
    assert_works(first, second)
    key = first.admin("POST", "/projects/demo/keys", {}).json["key"]
    assert second.call(first.post(chat(), key=key, headers=ON).id)["cost_usd"] == ONE_CALL
    wait_for(lambda: second.admin("GET", "/cache").json["entries"])
    with Clients(first) as clients:
        assert (
            len(
                rows(clients.openai, finished(clients.openai, begin(clients.openai, lines(3))).output_file_id)
            )
            == 3
        )
    assert spoken(all_events(second, second.get("/v1/jobs")["data"][-1]["id"])) == "Hi"
    for method, path in (
        ("DELETE", "/cache"),
        ("GET", "/spend?by=day"),
        ("GET", "/anomalies"),
        ("GET", "/unsettled"),
    ):
        assert second.admin(method, path).status == 200
    assert run("cluster", "export", "--config", first.config_path).returncode == 0
    first.stop()
    assert redis("ACL", "LOG") == [] and redis.keys() == []


def test_a_user_who_may_not_read_the_config_must_accept_that(cluster):
    redis = cluster.serve()
    redis("ACL", "SETUSER", "weir", "on", f">{PASSWORD}", "~*", "&*", "+@all", "-config")
    cluster.settings |= {"user": "weir", "password": PASSWORD}
    assert "appendfsync is hidden" in cluster.refusal()
    assert_works(cluster.node(redis={"accept": "appendfsync"}))


def test_tls(cluster, tmp_path):
    authority, port = trustme.CA(), free_port()
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    pem = tmp_path / "server.pem"
    redis = cluster.serve(tls_port=port, tls_cert_file=pem, tls_key_file=pem, tls_auth_clients="no")
    plain = cluster.refusal(redis=HASTY | {"url": f"redis://127.0.0.1:{port}"})
    assert "cannot use Redis" in plain
    cluster.settings |= {"url": f"rediss://localhost:{port}", "ca_file": str(tmp_path / "ca.pem")}
    nodes = cluster.nodes(2)
    assert_works(*nodes)
    assert "issuer" in cluster.refusal(redis={"ca_file": str(tmp_path / "other.pem")})
    assert "mismatch" in cluster.refusal(redis={"url": f"rediss://127.0.0.1:{port}"})
    redis.kill()
    redis.start()
    assert_works(*nodes)


@pytest.mark.parametrize(
    "name, settings",
    [
        ("maxmemory-policy", {"maxmemory": "1gb", "maxmemory_policy": "allkeys-lru"}),
        ("appendonly", {"appendonly": "no"}),
        ("appendfsync", {"appendfsync": "everysec"}),
    ],
)
def test_a_setting_that_could_lose_data_is_named_and_can_be_accepted(cluster, name, settings):
    redis = cluster.serve(**settings)
    said = cluster.refusal()
    assert f"its {name} is" in said and "redis.accept" in said and redis.keys() == []
    assert_works(cluster.node(redis={"accept": [name]}))


def test_a_replica_is_refused(cluster):
    cluster.serve(replicaof=f"127.0.0.1 {free_port()}")
    assert "not a master" in cluster.refusal()


def test_prefixes_part_clusters(cluster):
    redis = cluster.serve()
    blue, green = (cluster.node(redis={"prefix": prefix}) for prefix in ("blue", "green"))
    assert_works(blue)
    assert (agreed_usage([blue])["calls"], green.usage()["calls"], green.get("/v1/jobs")["data"]) == (
        2,
        0,
        [],
    )
    assert stray_keys(redis, "(blue|green)") == []


@pytest.mark.parametrize("words", ["SCRIPT FLUSH", "CLIENT KILL TYPE normal", "CLIENT KILL TYPE pubsub"])
def test_lost_scripts_and_connections_cost_no_call(cluster, provider, words):
    redis = cluster.serve()
    nodes = api, _ = cluster.node(role="api"), cluster.node()
    for _ in range(3):
        release, before = provider.gate(), len(provider.requests)
        job_id = submit(api, chat(stream=True))
        wait_for(lambda before=before: len(provider.requests) > before)
        with following(api, job_id) as events:
            redis(*words.split())
            release()
            assert spread(nodes, 2) == {200: 2}
            seen = list(events)
        if not seen or seen[-1][1] != "done":  # A reader may be cut off, and then goes on where it was.
            seen += all_events(api, job_id, len(seen))
        assert spoken(seen) == "Hi"
    assert agreed_usage(nodes)["spent_usd"] == 9 * ONE_CALL and len(provider.requests) == 9


@pytest.mark.parametrize("leave, come_back", [(Redis.kill, Redis.start), (Redis.pause, Redis.resume)])
def test_while_redis_is_away_nothing_is_spent_or_accepted_and_all_recovers(
    cluster, provider, leave, come_back
):
    redis = cluster.serve()
    nodes = first, second = cluster.nodes(2, redis=HASTY, project=BUDGET)
    release = provider.gate()
    job_id = submit(first, chat(stream=True))
    with closing(second.begin(chat())) as call:
        wait_for(lambda: len(provider.requests) == 2)
        leave(redis)
        try:
            wait_for(lambda: not any(map(is_ready, nodes)))
            release()
            reply = Reply.read(call.getresponse())
            assert reply.status == 200
            assert_refuses(first, provider)
            assert second.admin("POST", "/projects", {"name": "team"}).status == 503
        finally:
            come_back(redis)
    assert_works(*nodes)
    job = ended(second, job_id)
    assert (job["status"], job["deliveries"], spoken(all_events(second, job_id))) == ("done", 1, "Hi")
    wait_for(lambda: agreed_usage(nodes)["unsettled_usd"] == 0)
    assert first.call(reply.id)["cost_usd"] == ONE_CALL and len(first.get("/v1/jobs")["data"]) == 2
    assert agreed_usage(nodes)["budgets"][0]["available_usd"] == 1 - 5 * ONE_CALL
    assert second.admin("POST", "/projects", {"name": "team"}).status == 201


def test_a_node_stops_cleanly_while_redis_is_away(cluster):
    redis = cluster.serve()
    node = cluster.node(redis=HASTY)
    assert_works(node)
    redis.kill()
    node.stop()


def test_nodes_start_afresh_on_a_server_that_was_emptied(cluster, provider):
    redis = cluster.serve()
    nodes = first, second = cluster.nodes(2, project=BUDGET)
    assert_works(*nodes)
    old_key = first.admin("POST", "/projects/demo/keys", {"name": "old"}).json["key"]
    release, before = provider.gate(), len(provider.requests)
    submit(second, chat())
    with closing(first.begin(chat())) as call:
        wait_for(lambda: len(provider.requests) == before + 2)
        redis("FLUSHALL")
        wait_for(lambda: redis("SCARD", ADMIT + "nodes") == 2)
        release()
        assert call.getresponse().status == 200
    wait_for(lambda: spread(nodes, 2) == {200: 2})
    assert_works(*nodes)
    key = second.admin("POST", "/projects/demo/keys", {"name": "new"}).json["key"]
    nodes.append(cluster.node(project=BUDGET))
    assert spread(nodes, 3, key=key) == {200: 3}
    usage = agreed_usage(nodes)
    assert usage["budgets"][0]["available_usd"] == 1 - usage["spent_usd"]
    url = first.request("POST", f"/v1/jobs/{submit(first, chat())}/token").json["url"]
    assert {node.request("GET", url, key=None).status for node in nodes} == {200}
    assert spread(nodes, 3, key=old_key) == {401: 3} and "has lost" in first.log


def test_a_full_server_refuses_new_work_and_can_still_be_read(cluster, provider):
    redis = cluster.serve()
    node = cluster.node(project=BUDGET)
    done = ended(node, submit(node, chat()))
    release = provider.gate()
    running = submit(node, chat())
    with closing(node.begin(chat())) as call:
        wait_for(lambda: len(provider.requests) == 3)
        redis("CONFIG", "SET", "maxmemory", 1)
        assert_refuses(node, provider)
        release()
        assert call.getresponse().status == 200
    assert ended(node, done["id"]) == done and "maxmemory" in node.log
    assert ended(node, running)["status"] == "done"
    redis("CONFIG", "SET", "maxmemory", 0)
    assert_works(node)
    usage = agreed_usage([node])
    assert (usage["spent_usd"], usage["unsettled_usd"]) == (5 * ONE_CALL, 0)


def test_submissions_to_a_full_server_do_not_keep_a_job_from_ending(cluster, provider):
    redis, release = cluster.serve(), provider.gate()
    node = cluster.node()
    job_id = submit(node, chat())
    wait_for(lambda: provider.requests)
    redis("CONFIG", "SET", "maxmemory", 1)
    is_over = threading.Event()

    def pester():
        while not is_over.is_set():
            node.post(chat(), headers=ASYNC)

    with ThreadPoolExecutor() as pool:
        for _ in range(4):
            pool.submit(pester)
        try:
            release()
            wait_for(lambda: redis.keys("*:results"))
        finally:
            is_over.set()
    redis("CONFIG", "SET", "maxmemory", 0)
    assert ended(node, job_id)["status"] == "done"


def test_a_user_with_no_channels_is_refused(cluster):
    redis = cluster.serve()
    redis("ACL", "SETUSER", "deaf", "on", ">word", "~*", "+@all", "resetchannels")
    assert "channel" in cluster.refusal(redis={"url": redis.url.replace("://", "://deaf:word@")})


def test_the_death_of_the_master_loses_nothing(cluster, provider):
    watched = cluster.serve_with_sentinel()
    cluster.settings["sentinels"].insert(0, f"127.0.0.1:{free_port()}")
    nodes = first, second = cluster.nodes(2, project=BUDGET)
    old, release = watched.master, provider.gate()
    job_id = submit(first, chat())
    with closing(second.begin(chat())) as call:
        wait_for(lambda: len(provider.requests) == 2)
        old.kill()
        wait_for(lambda: watched.master is not old)
        release()
        assert call.getresponse().status == 200
    watched.mend()
    assert_works(*nodes)
    assert ended(second, job_id)["status"] == "done"
    wait_for(lambda: agreed_usage(nodes)["unsettled_usd"] == 0)
    assert agreed_usage(nodes)["spent_usd"] == len(provider.requests) * ONE_CALL


def test_no_link_stays_with_a_master_that_has_yet_to_learn_of_its_successor(cluster):
    watched = cluster.serve_with_sentinel(replicas=2)
    nodes = first, second = cluster.nodes(2)
    assert_works(*nodes)
    assert first.admin("GET", "/spend").status == 200
    old = watched.master
    old("ACL", "SETUSER", "default", "-replicaof", "-slaveof")  # So that it never learns.
    watched.sentinel("SENTINEL", "FAILOVER", watched.NAME)
    wait_for(lambda: old.info()["connected_slaves"] == "0")
    wait_for(lambda: all("taking calls again" in node.log for node in nodes))
    assert_works(*nodes)
    key = first.admin("POST", "/projects/demo/keys", {}).json["key"]
    assert second.post(chat(), key=key).status == 200
    spent = agreed_usage(nodes)["spent_usd"]
    assert first.admin("GET", "/spend?by=project").json["data"][0]["spent_usd"] == spent
    wait_for(lambda: old("PUBSUB", "NUMSUB", "weir:news:0")[1] == 0)


def test_nothing_counts_until_a_replica_has_it_unless_that_is_waived(cluster, provider):
    watched = cluster.serve_with_sentinel()
    careful = cluster.node()
    assert "its appendfsync is everysec" in cluster.refusal(redis={"replicas": 0})
    bold = cluster.node(role="api", redis={"replicas": 0, "accept": "appendfsync"})
    watched.servers[1].pause()
    try:
        assert_refuses(careful, provider)
        assert "redis.replicas" in careful.log and bold.post(chat()).status == 200
        job_id = submit(bold, chat())
    finally:
        watched.servers[1].resume()
    assert_works(careful)
    assert ended(bold, job_id)["deliveries"] == 1
    usage = agreed_usage([careful, bold])
    assert (usage["spent_usd"], usage["unsettled_usd"]) == (len(provider.requests) * ONE_CALL, 0)


def test_a_job_is_not_shown_until_a_replica_has_it(cluster):
    """Or a client that tried again on another node would be told yes, and a failover could take that back."""
    watched = cluster.serve_with_sentinel()
    careful = cluster.node(role="api")
    bold = cluster.node(role="api", redis={"replicas": 0, "accept": "appendfsync"})
    watched.servers[1].pause()
    try:
        job_id = submit(bold, chat())
        assert careful.request("GET", f"/v1/jobs/{job_id}").status == 503
    finally:
        watched.servers[1].resume()
    wait_for(lambda: careful.request("GET", f"/v1/jobs/{job_id}").status == 200)
