"""The limits of an upstream's pool, over HTTP/1.1."""

import select
import socket

from support.crowd import crowd
from support.provider import completion, usage
from support.weir import PATIENCE, Reply, chat, wait_for


def read(connection):
    return Reply.read(connection.getresponse())


def limited(start, upstream=None, **pool):
    return start(upstream={"pool": pool} | (upstream or {}), threads=1)


def occupy(weir, provider):
    release = provider.gate()
    call = weir.begin(chat())
    wait_for(lambda: provider.requests)
    return call, release


def test_calls_take_turns_on_limited_connections(start, provider):
    weir = limited(start, max_connections=2)
    assert [status for status, _ in crowd(weir, [chat()] * 40)] == [200] * 40
    assert provider.connections <= 2


def test_a_closed_connection_makes_room(start, provider):
    provider.replies(completion(usage=usage(1, 1)), headers={"connection": "close"})
    weir = limited(start, max_connections=1)
    assert [status for status, _ in crowd(weir, [chat()] * 10)] == [200] * 10


def test_a_failed_dial_makes_room(start):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        weir = limited(start, {"base_url": f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"}, max_connections=1)
        assert [status for status, _ in crowd(weir, [chat()] * 10)] == [502] * 10


def test_a_call_past_max_pending_is_refused_and_free(start, provider):
    weir = limited(start, max_connections=1, max_pending=1)
    first, release = occupy(weir, provider)
    calls = {call.sock: call for call in (weir.begin(chat()), weir.begin(chat()))}
    (answered,), _, _ = select.select(calls, [], [], PATIENCE)
    refused = read(calls.pop(answered))
    assert refused.status == 503 and "pool.max_pending" in refused.error["message"]
    assert weir.call(refused.id)["cost_usd"] == 0
    release()
    assert [read(call).status for call in (first, *calls.values())] == [200, 200]


def test_a_pending_call_waits_no_longer_than_connect_timeout(start, provider):
    weir = limited(start, {"connect_timeout": "200ms"}, max_connections=1)
    first, release = occupy(weir, provider)
    for reply in map(read, [weir.begin(chat()) for _ in range(3)]):
        assert reply.status == 503 and "pool.max_connections" in reply.error["message"]
    release()
    assert (read(first).status, len(provider.requests)) == (200, 1)


def test_pending_calls_go_in_order_unless_they_hang_up(start, provider):
    weir = limited(start, max_connections=1)
    _first, release = occupy(weir, provider)
    calls = []
    for text in "abc":
        calls.append(weir.begin(chat(text)))
        wait_for(lambda: weir.usage()["in_flight"] == 1 + len(calls))
    calls.pop(1).close()
    wait_for(lambda: weir.usage()["in_flight"] == 3)
    release()
    assert [read(call).status for call in calls] == [200, 200]
    assert [request.json["messages"][0]["content"] for request in provider.requests] == ["Hello", "a", "c"]


def test_a_connection_carries_no_more_than_its_share_of_calls(start, provider):
    weir = limited(start, max_calls_per_connection=2)
    assert [weir.post(chat()).status for _ in range(5)] == [200] * 5
    assert provider.connections == 3
