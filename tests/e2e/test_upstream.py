"""Reaching a provider: TLS, proxies, names and pooled connections."""

import asyncio
import base64
import contextlib
import http.client
import json
import socket
import ssl
import struct
import threading

import pytest
import trustme
from support.provider import Provider, completion, usage
from support.weir import KEY, chat, wait_for


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def ca_file(authority, tmp_path):
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return str(tmp_path / "ca.pem")


@pytest.fixture
def secure(authority):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost", "llm.test").configure_cert(context)
    with Provider(context) as provider:
        provider.names = []
        context.sni_callback = lambda _socket, name, _context: provider.names.append(name)
        yield provider


@pytest.fixture
def name_server():
    """Answers every A query with its `addresses`, and every other with nothing."""

    class NameServer:
        addresses = ("127.0.0.1",)
        queries = 0

    def serve():
        while (packet := sock.recvfrom(512))[0]:
            query, sender = packet
            question = query[12 : query.index(b"\0", 12) + 5]
            wants_ipv4 = question[-4:-2] == b"\0\1"
            server.queries += wants_ipv4
            records = [
                b"\xc0\x0c" + struct.pack(">HHIH", 1, 1, 300, 4) + socket.inet_aton(a)
                for a in server.addresses
                if wants_ipv4
            ]
            flags = 0x8180 if server.addresses else 0x8183
            sock.sendto(
                query[:2] + struct.pack(">5H", flags, 1, len(records), 0, 0) + question + b"".join(records),
                sender,
            )

    server = NameServer()
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.bind(("127.0.0.1", 0))
        server.address = f"127.0.0.1:{sock.getsockname()[1]}"
        thread = threading.Thread(target=serve)
        thread.start()
        yield server
        sock.sendto(b"", sock.getsockname())
        thread.join()


@pytest.mark.parametrize("trust", ["ca_file", "system"])
def test_tls_is_verified_and_sends_the_name(start, secure, ca_file, trust):
    upstream = {
        "base_url": f"https://localhost:{secure.port}/v1",
        "ca_file": ca_file if trust == "ca_file" else None,
    }
    weir = start(upstream=upstream, threads=1, env={"SSL_CERT_FILE": ca_file} if trust == "system" else None)
    big = chat("é" * 3_000_000)
    assert weir.post(big).status == 200 and secure.requests[0].json["messages"] == big["messages"]
    assert weir.post(chat(stream=True)).events[-1] == "[DONE]"
    assert secure.names == ["localhost"]


@pytest.mark.parametrize(
    ("host", "trusted", "cause"), [("127.0.0.1", True, "mismatch"), ("localhost", False, "issuer")]
)
def test_a_wrong_certificate_gets_no_request(start, secure, ca_file, host, trusted, cause):
    weir = start(
        upstream={"base_url": f"https://{host}:{secure.port}/v1", "ca_file": ca_file if trusted else None}
    )
    reply = weir.post(chat())
    assert reply.status == 502 and cause in reply.error["message"]
    assert secure.requests == [] and weir.usage()["spent_usd"] == 0


def test_clients_can_be_served_over_tls(start, authority, ca_file, tmp_path):
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "own.pem")
    weir = start(tls={"cert_file": "own.pem", "key_file": "own.pem"})
    connection = http.client.HTTPSConnection(
        "127.0.0.1", weir.port, context=ssl.create_default_context(cafile=ca_file)
    )
    for body in (chat("x" * 2_000_000), chat(stream=True)):
        connection.request("POST", "/v1/chat/completions", json.dumps(body), {"x-api-key": KEY})
        response = connection.getresponse()
        assert response.status == 200 and b'"stop"' in response.read()
    connection.close()
    assert weir.url.startswith("https://")


def tunnel_to(port):
    async def copy(reader, writer):
        with contextlib.closing(writer):
            while data := await reader.read(65536):
                writer.write(data)

    async def script(exchange):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        await exchange.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await asyncio.gather(copy(exchange.reader, writer), copy(reader, exchange.writer))

    return script


def test_https_proxy_is_tunnelled_through(start, provider, secure, ca_file):
    provider.script = tunnel_to(secure.port)
    env = {"HTTPS_PROXY": f"http://me:p%40ss@127.0.0.1:{provider.port}", "NO_PROXY": "other.test, m.test"}
    weir = start(upstream={"base_url": "https://llm.test/v1", "ca_file": ca_file}, env=env)
    assert weir.post(chat()).status == 200
    connect = provider.requests[0]
    assert connect.target == "llm.test:443" and "authorization" not in connect.headers
    assert connect.headers["proxy-authorization"] == "Basic " + base64.b64encode(b"me:p@ss").decode()
    assert secure.names == ["llm.test"]


def test_a_proxys_refusal_is_reported(start, provider, ca_file):
    provider.replies(b"", status=407)
    weir = start(
        upstream={"base_url": "https://llm.test/v1"}, env={"https_proxy": f"127.0.0.1:{provider.port}"}
    )
    assert "proxy: it answered 407" in weir.post(chat()).error["message"]


@pytest.mark.parametrize("listed", ["localhost", "a.test,.LOCALHOST", "*"])
def test_no_proxy_goes_direct(start, provider, secure, ca_file, listed):
    env = {"HTTPS_PROXY": f"http://127.0.0.1:{provider.port}", "NO_PROXY": listed}
    weir = start(upstream={"base_url": f"https://localhost:{secure.port}/v1", "ca_file": ca_file}, env=env)
    assert weir.post(chat()).status == 200 and provider.connections == 0


def test_names_are_cached_and_dead_addresses_skipped(start, name_server):
    name_server.addresses = ("127.0.0.1", "127.0.0.2", "127.0.0.3")
    with Provider(host="127.0.0.3") as provider:
        provider.replies(completion(usage=usage(1, 1)), headers={"connection": "close"})
        weir = start(
            upstream={"base_url": f"http://llm.test:{provider.port}/v1"},
            dns_servers=name_server.address,
            threads=1,
        )
        assert [weir.post(chat()).status for _ in range(5)] == [200] * 5
        assert (provider.connections, name_server.queries) == (5, 1)


def test_an_unknown_name_is_a_clear_502(start, name_server):
    name_server.addresses = ()
    reply = start(upstream={"base_url": "http://llm.test/v1"}, dns_servers=name_server.address).post(chat())
    assert reply.status == 502 and "could not be looked up" in reply.error["message"]


def test_a_pooled_connection_that_the_provider_closed_is_replaced(start, provider):
    weir = start(threads=1)
    for _ in range(5):
        assert weir.post(chat()).status == 200
        provider.loop.call_soon_threadsafe(provider.requests[-1].close)
        wait_for(lambda: provider.requests[-1].writer.get_extra_info("socket").fileno() < 0)
    assert len(provider.requests) == 5


def test_a_request_that_the_provider_may_have_read_is_never_repeated(start, provider):
    weir = start(threads=1)
    weir.post(chat())

    async def drop(exchange):
        exchange.close()

    provider.script = drop
    reply = weir.post(chat())
    assert (reply.status, len(provider.requests)) == (502, 2)
    assert weir.call(reply.id)["estimated"]


def test_a_reply_may_end_with_its_connection_and_follow_a_100(weir, provider):
    body = json.dumps(completion(usage=usage(3, 4))).encode()

    async def script(exchange):
        await exchange.write(b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\n\r\n" + body)
        exchange.close()

    provider.script = script
    assert weir.post(chat()).body == body
