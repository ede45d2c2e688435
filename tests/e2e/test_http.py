"""The server's framing and limits, over raw sockets."""

import http.client
import json
import socket

import pytest
from support.provider import completion, usage
from support.weir import KEY, Reply, chat, wait_for

BODY = json.dumps(chat()).encode()
HEAD = f"POST /v1/chat/completions HTTP/1.1\r\nhost: x\r\nx-api-key: {KEY}\r\n".encode()
REQUEST = HEAD + b"content-length: %d\r\n\r\n%b" % (len(BODY), BODY)


def read_reply(sock):
    response = http.client.HTTPResponse(sock)
    response.begin()
    return Reply.read(response)


def read_all(sock):
    return b"".join(iter(lambda: sock.recv(65536), b""))


def exchange(weir, data):
    with weir.connect() as sock:
        sock.sendall(data)
        return read_reply(sock)


def test_connections_are_kept_on_both_sides(weir, provider):
    with weir.connect() as sock:
        for request, status in [
            (REQUEST, 200),
            (REQUEST.replace(b"x-api", b"x-not"), 401),
            (REQUEST, 200),
        ] * 3:
            sock.sendall(request)
            assert read_reply(sock).status == status
    assert provider.connections == 1


def test_pipelined_requests_are_answered_in_order(weir):
    with weir.connect() as sock:
        sock.sendall(REQUEST * 100 + b"GET /nothing HTTP/1.1\r\nhost: x\r\nconnection: close\r\n\r\n")
        assert [part[:3] for part in read_all(sock).split(b"HTTP/1.1 ")[1:]] == [b"200"] * 100 + [b"404"]


def test_a_chunked_body_may_come_a_byte_at_a_time(weir, provider):
    chunks = b"".join(b"%x;ext=1\r\n%b\r\n" % (len(part), part) for part in (BODY[:9], BODY[9:]))
    with weir.connect() as sock:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in HEAD + b"Transfer-Encoding: Chunked\r\n\r\n" + chunks + b"0\r\ntrailer: x\r\n\r\n":
            sock.sendall(bytes([byte]))
        assert read_reply(sock).status == 200
    assert provider.requests[0].json["messages"] == chat()["messages"]


def test_expect_continue_is_met_only_for_a_request_that_may_go_on(weir):
    head = HEAD + b"expect: 100-continue\r\ncontent-length: %d\r\n\r\n"
    with weir.connect() as sock:
        sock.sendall(head % len(BODY))
        assert sock.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        sock.sendall(BODY)
        assert read_reply(sock).status == 200
    assert exchange(weir, head.replace(b"x-api", b"x-not") % 1_000_000).status == 401
    assert exchange(weir, head % (32 * 2**20 + 1)).status == 413


def test_http_1_0_gets_a_stream_that_ends_with_the_connection(weir):
    body = json.dumps(chat(stream=True)).encode()
    reply = exchange(weir, HEAD.replace(b"1.1", b"1.0") + b"content-length: %d\r\n\r\n%b" % (len(body), body))
    assert reply.headers["transfer-encoding"] is None and reply.events[-1] == "[DONE]"


@pytest.mark.parametrize(
    "rest",
    [
        b"content-length: 5\r\ntransfer-encoding: chunked\r\n\r\n0\r\n\r\n",
        b"transfer-encoding: chunked\r\ncontent-length: 5\r\n\r\n0\r\n\r\n",
        b"content-length: 2\r\ncontent-length: 3\r\n\r\n{} ",
        b"content-length: 2, 2\r\n\r\n{}",
        b"content-length: +2\r\n\r\n{}",
        b"content-length: 99999999999999999999999\r\n\r\n",
        b"content-length : 2\r\n\r\n{}",
        b"transfer-encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
        b"transfer-encoding: chunked\r\ntransfer-encoding: chunked\r\n\r\n0\r\n\r\n",
        b"transfer-encoding: xchunked\r\n\r\n0\r\n\r\n",
        b"transfer-encoding: chunked\r\n\r\nfffffffffffffffff\r\n",
        b"transfer-encoding: chunked\r\n\r\n2\r\n{}xx0\r\n\r\n",
        b"transfer-encoding: chunked\r\n\r\n2\n{}\r\n0\r\n\r\n",
        b"transfer-encoding: chunked\r\n\r\n0x2\r\n{}\r\n0\r\n\r\n",
        b"x: y\ncontent-length: 2\r\n\r\n{}",
        b"x: y\rcontent-length: 2\r\n\r\n{}",
        b"x: y\r\n content-length: 2\r\n\r\n{}",
        b"host: y\r\n\r\n",
    ],
)
def test_ambiguous_framing_is_refused_and_the_connection_closed(weir, provider, rest):
    with weir.connect() as sock:
        sock.sendall(HEAD + rest + REQUEST)
        reply = read_all(sock)
    assert reply.startswith(b"HTTP/1.1 400") and reply.count(b"HTTP/1.1 4") == 1 and b"invalid_http" in reply
    assert provider.requests == []


def test_each_limit_gives_a_clear_refusal(start):
    weir = start(server={"max_body_bytes": 4096, "max_json_values": 100})
    endless = b"transfer-encoding: chunked\r\n\r\n"
    for request, status, cause in [
        (HEAD + b"x: " + b"y" * 40_000, 431, "32768 bytes"),
        (HEAD + b"content-length: 4097\r\n\r\n", 413, "4096 bytes"),
        (HEAD + endless + b"1001\r\n" + b" " * 4097, 413, "4096 bytes"),
        (HEAD + endless + b"0\r\n" + b"x: y\r\n" * 20_000, 431, "32768 bytes"),
        (HEAD + endless + b"1;" + b"x" * 100_000, 431, "32768 bytes"),
        (HEAD + b"content-encoding: gzip\r\n\r\n", 415, "Content-Encoding"),
        (HEAD + b"expect: nothing\r\n\r\n", 417, "100-continue"),
        (b"GET /v1/chat/completions HTTP/1.1\r\nhost: x\r\n\r\n", 405, "takes POST"),
        (b"POST /chat/completions HTTP/1.1\r\nhost: x\r\n\r\n", 404, "nearest route is /v1/chat/completions"),
    ]:
        reply = exchange(weir, request)
        assert reply.status == status and cause in reply.error["message"], request[:200]
    assert "100 JSON values" in weir.post(chat(x=[0] * 100)).error["message"]


def test_the_largest_body_passes_whole(weir, provider):
    body = chat("x" * (32 * 2**20 - len(BODY) + len("Hello")))
    assert weir.post(body).status == 200
    assert provider.requests[0].json["messages"] == body["messages"]


def test_slow_senders_are_refused(start):
    weir = start(server={"header_timeout": "100ms", "body_timeout": "100ms"})
    assert "headers came too slowly" in exchange(weir, HEAD).error["message"]
    assert "body came too slowly" in exchange(weir, REQUEST[:-1]).error["message"]
    with weir.connect() as silent:
        assert read_all(silent) == b""


def test_connections_past_the_limit_get_503_until_there_is_room(start):
    weir = start(server={"max_connections": 2}, threads=1)
    with weir.connect(), weir.connect():
        reply = weir.post(chat())
        assert reply.status == 503 and "limit of 2 connections" in reply.error["message"]
    wait_for(lambda: weir.post(chat()).status == 200)


def test_all_buffered_bodies_share_one_bound(start, provider):
    weir = start(server={"max_body_bytes": "1MB", "max_buffered_bytes": "1MB"})
    release, large = provider.gate(), chat("x" * 600_000)
    first = weir.begin(large)
    wait_for(lambda: provider.requests)
    refused = weir.post(large)
    assert (refused.status, refused.error["code"], refused.headers["retry-after"]) == (503, "overloaded", "1")
    release()
    assert first.getresponse().status == 200
    wait_for(lambda: weir.post(large).status == 200)


def test_a_body_that_is_only_announced_takes_no_room(start):
    weir = start(server={"max_body_bytes": "32MB", "max_buffered_bytes": "32MB"}, threads=1)
    with weir.connect() as idler:
        idler.sendall(HEAD + b"expect: 100-continue\r\ncontent-length: 32000000\r\n\r\n")
        assert idler.recv(100).startswith(b"HTTP/1.1 100")
        assert weir.post(chat("x" * 600_000)).status == 200


def test_a_client_with_no_key_cannot_take_the_room_for_bodies(weir):
    assert (
        exchange(weir, b"GET /healthz HTTP/1.1\r\nhost: x\r\ncontent-length: 30000000\r\n\r\n").status == 413
    )


def test_replies_that_nobody_reads_count_against_the_bound(start, provider):
    weir = start(server={"max_buffered_bytes": "32MiB"})
    provider.replies(completion("x" * 14_000_000, usage=usage(1, 1)))
    unread = [weir.begin(chat()).getresponse() for _ in range(4)]
    assert (unread[0].status, unread[-1].status) == (200, 503)
