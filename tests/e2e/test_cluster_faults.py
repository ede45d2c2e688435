"""Nodes that are late, differ in their settings, or meet a Redis that is quiet, full or away."""

import signal
import time
from contextlib import closing, contextmanager
from decimal import Decimal

import pytest
from support.batches import line
from support.cluster import ADMIT, Cluster, agreed_usage, is_ready
from support.provider import Exchange, cost
from support.stall import paused
from support.weir import Reply, chat, wait_for

ONE_CALL = cost(100, 20)
FREE_INPUT = {"price": {"input": 0, "output": 10}, "max_output_tokens": 100_000}
DOLLAR_CALL = chat(max_tokens=100_000)
HOUR_MS, QUARTER_MS = 3_600_000, 900_000


@pytest.fixture
def cluster(tmp_path, configure):
    with Cluster(tmp_path, configure) as running:
        yield running.serve_from_memory()


@contextmanager
def sleeping(cluster, node):
    """The node wakes while Redis is still, so it judges what was sent meanwhile by its old books."""
    with paused(node):
        yield
        cluster.redis.pause()
    time.sleep(0.2)
    cluster.redis.resume()


def reply_to(connection):
    with closing(connection):
        return Reply.read(connection.getresponse())


def unsettled(node):
    return node.admin("GET", "/unsettled").json["data"]


def upload(node, text):
    part = '--b\r\nContent-Disposition: form-data; name="{}\r\n\r\n{}\r\n'
    body = part.format('purpose"', "batch") + part.format('file"; filename="in"', text) + "--b--\r\n"
    headers = {"content-type": "multipart/form-data; boundary=b"}
    return node.request("POST", "/v1/files", body.encode(), headers=headers)


@pytest.mark.parametrize("ending", ["void", "estimate", "true bill"])
def test_ending_an_orphan_of_an_earlier_window_makes_no_room_in_this_one(cluster, provider, ending):
    project = {"budgets": [{"usd": 1.5, "rolling": "1s"}]}
    absent, other, sleeper = cluster.nodes(target=FREE_INPUT, project=project, admission={"max_wait": "50ms"})
    release_orphan = provider.gate()
    orphan = absent.begin(DOLLAR_CALL)
    wait_for(lambda: provider.requests)
    with closing(orphan), paused(absent):
        wait_for(lambda: (now := sleeper.usage())["unsettled_usd"] and not now["budgets"][0]["used_usd"])
        release = provider.gate()
        with sleeping(cluster, sleeper):
            if ending == "true bill":
                release_orphan()
                absent.process.send_signal(signal.SIGCONT)
                wait_for(lambda: not unsettled(other))
            else:
                assert other.admin("POST", f"/unsettled/{ending}").json["holds"] == 1
            first = other.begin(DOLLAR_CALL)
            wait_for(lambda: len(provider.requests) == 2)
            provider.script = Exchange.answer
            second = sleeper.begin(DOLLAR_CALL)
        status = reply_to(second).status
        release_orphan()
        release()
        assert (reply_to(first).status, status, len(provider.requests)) == (200, 429, 2)


@pytest.mark.parametrize("ends_while_away", [True, False])
def test_a_resolved_hold_counts_once_though_its_node_has_lost_its_place(cluster, provider, ends_while_away):
    absent, other = cluster.nodes(2)
    release = provider.gate()
    call = absent.begin(chat(max_tokens=20))
    wait_for(lambda: provider.requests)
    with paused(absent):
        wait_for(lambda: unsettled(other))
        assert other.admin("POST", "/unsettled/estimate").json["holds"] == 1
        before = other.usage()
        cluster.redis("XTRIM", ADMIT + "journal", "MAXLEN", 1)
        if ends_while_away:
            release()
    wait_for(lambda: absent.request("GET", "/v1/usage").json.get("calls"))
    release()
    assert reply_to(call).status == 200
    assert agreed_usage([absent, other]) == before and before["calls"] == 1


def test_a_node_without_a_rate_limit_does_not_refill_it_for_others(cluster):
    limited = cluster.node(project={"limits": {"requests_per_minute": 1, "requests_burst": 2}})
    lax = cluster.node(project={"limits": {"tokens_per_minute": 1_000_000}})
    assert [node.post(chat()).status for node in (limited, lax, limited, lax, limited)] == [200] * 4 + [429]


def test_an_upload_that_is_refused_leaves_nothing_in_redis(cluster):
    node = cluster.node(jobs={"max_stored_bytes": "1MiB"})
    large = line(0, body=chat("a" * 3_000_000))
    assert upload(node, large).status == 429 and not cluster.redis.keys("*:file:*")
    cluster.redis("CONFIG", "SET", "maxmemory", int(cluster.redis.info()["used_memory"]) + 2_500_000)
    assert upload(node, large).status == 503 and not cluster.redis.keys("*:file:*")
    cluster.redis("CONFIG", "SET", "maxmemory", 0)
    file_id = wait_for(lambda: upload(node, line(0)).json.get("id"))
    assert node.request("GET", f"/v1/files/{file_id}/content").body == line(0).encode()


def test_only_the_admin_and_the_log_are_told_where_redis_is(cluster):
    node = cluster.node()
    call_id, address = node.post(chat()).id, f"127.0.0.1:{cluster.redis.port}"
    cluster.redis.kill()
    wait_for(lambda: not is_ready(node))
    replies = [node.request("GET", path) for path in ("/v1/usage", f"/v1/calls/{call_id}")]
    for reply in [*replies, upload(node, line(0))]:
        assert (reply.status, reply.error["code"]) == (503, "store_unavailable")
        assert "Redis" not in reply.error["message"] and address not in reply.error["message"]
    assert address in node.admin("GET", "/unsettled").error["message"]
    assert f"answered 503: cannot use Redis: {address}" in node.log


def test_the_journal_keeps_the_entry_that_quiet_nodes_last_read(cluster):
    journal, start_ms = ADMIT + "journal", int(time.time() * 1000) - HOUR_MS
    stale, last = (cluster.redis("XADD", journal, f"{start_ms + n}-0", "records", "") for n in range(2))
    cluster.redis("HSET", ADMIT + "head", "filled", last)
    busy, quiet = cluster.nodes(2)
    with paused(quiet):
        assert busy.call(busy.post(chat()).id)
        cluster.redis("CONFIG", "RESETSTAT")
        wait_for(lambda: b"cmdstat_xtrim" in cluster.redis("INFO", "commandstats"))
    ids = [entry[0] for entry in cluster.redis("XRANGE", journal, "-", "+")]
    assert stale not in ids and last in ids
    assert agreed_usage([busy, quiet])["calls"] == 1 and "refusing" not in quiet.log


def test_a_longer_retention_does_not_make_a_rolling_budget_forget(cluster):
    project = {"budgets": [{"usd": 1, "rolling": "24h"}]}
    node = cluster.node(project=project, redis={"call_retention": "1h"})
    assert node.call(node.post(chat()).id)
    node.stop()

    # As if the call were three hours old: its quarter hour is earlier, and its minute has expired.
    redis, spans, sums = cluster.redis, f"{ADMIT}spans:0:{QUARTER_MS}", f"{ADMIT}sums:0:{QUARTER_MS}:"
    (start,) = map(int, redis("ZRANGE", spans, 0, -1))
    earlier = start - 3 * HOUR_MS
    redis("RENAME", f"{sums}{start}", f"{sums}{earlier}")
    redis("DEL", spans, *redis.keys("*:sums:0:60000:*"))
    redis("ZADD", spans, earlier, earlier)
    node = cluster.node(project=project, redis={"call_retention": "7d"})
    assert node.usage()["budgets"][0]["used_usd"] == ONE_CALL


def test_rules_that_a_node_cannot_apply_do_not_hide_a_revocation(cluster, tmp_path):
    other, lacking = cluster.node(), cluster.prepare(redis={"timeout": "500ms"})
    lacking.env = {"TZDIR": str(tmp_path)}
    lacking.start()
    key = other.admin("POST", "/projects/demo/keys", {"name": "ci"}).json["key"]
    wait_for(lambda: lacking.request("GET", "/v1/models", key=key).status == 200)
    budgets = [{"usd": 1, "per": "day", "timezone": "Asia/Tokyo"}]
    assert other.admin("POST", "/projects/demo/keys", {"name": "far", "budgets": budgets}).status == 201
    assert other.admin("POST", "/projects/demo/keys/ci/revoke").status == 200
    wait_for(lambda: lacking.request("GET", "/v1/models", key=key).status == 401)
    wait_for(lambda: not is_ready(lacking))
    assert lacking.log.count("Asia/Tokyo") == 1

    assert other.admin("PATCH", "/projects/demo/keys/far", {"budgets": None}).status == 200
    wait_for(lambda: is_ready(lacking) and lacking.post(chat()).status == 200)


def test_a_downgrade_goes_by_spending_that_the_node_had_yet_to_hear_of(cluster, provider):
    cheap = {"targets": [{"upstream": "main", "model": "their-cheap", "price": {"input": 0, "output": 1}}]}
    project = {
        "budgets": [{"usd": 1, "per": "total"}],
        "downgrade": {"model": "cheap", "at": "50%"},
        "limits": {"requests_per_minute": 1, "requests_burst": 2},
    }
    other, sleeper = cluster.nodes(2, target=FREE_INPUT, models={"cheap": cheap}, project=project)
    provider.script = lambda exchange: exchange.answer(10, exchange.json["max_tokens"])
    with sleeping(cluster, sleeper):
        assert other.call(other.post(chat(max_tokens=50_000)).id)
        call = sleeper.begin(chat(max_tokens=10_000))
    reply = reply_to(call)
    assert (reply.status, reply.headers["x-weir-downgraded-from"]) == (200, "alpha")
    usage = agreed_usage([other, sleeper])
    assert (usage["calls"], usage["spent_usd"]) == (2, Decimal("0.51"))


def test_a_call_whose_key_turns_out_to_be_revoked_is_told_so(cluster, provider):
    other, sleeper = cluster.nodes(2)
    key = other.admin("POST", "/projects/demo/keys", {"name": "ci"}).json["key"]
    wait_for(lambda: sleeper.request("GET", "/v1/models", key=key).status == 200)
    with sleeping(cluster, sleeper):
        assert other.admin("POST", "/projects/demo/keys/ci/revoke").status == 200
        call = sleeper.begin(chat(), key=key)
    assert reply_to(call).status == 401 and not provider.requests
