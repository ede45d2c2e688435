"""HTTP/2 to providers."""

import asyncio
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme
from h2.errors import ErrorCodes
from h2.settings import SettingCodes
from support.crowd import crowd
from support.http2 import Http2Provider, Hypercorn
from support.provider import DONE, STOP, Exchange, Provider, completion, delta, usage
from support.weir import Reply, chat, text_of, wait_for
from test_upstream import tunnel_to

WINDOW = 256 * 1024


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def provider(authority):
    with Http2Provider(authority) as running:
        yield running


@pytest.fixture
def hypercorn(authority, tmp_path):
    with Hypercorn(authority, tmp_path) as running:
        yield running


@pytest.fixture
def launch(start, authority, tmp_path):
    """One thread, and so one pool."""
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return lambda env=None, **upstream: start(env, upstream={"ca_file": "ca.pem"} | upstream, threads=1)


def read(connection):
    return Reply.read(connection.getresponse())


async def say_hello(stream):
    await stream.head()
    await stream.pieces(delta("Hello"))


async def finish(stream):
    await stream.pieces(STOP, DONE)
    await stream.end()


def on_text(provider, **scripts):
    """Chooses a script by the request's text, and otherwise answers."""
    provider.script = lambda stream: scripts.get(stream.text, Exchange.answer)(stream)


def held_burst(weir, provider, count):
    """Has `count` calls at the provider at once, and returns how many each connection carried."""
    before, release = len(provider.requests), provider.gate()
    with ThreadPoolExecutor() as threads:
        replies = threads.submit(crowd, weir, [chat()] * count)
        wait_for(lambda: len(provider.requests) == before + count)
        release()
        assert [status for status, _ in replies.result()] == [200] * count
    peers = [stream.peer for stream in provider.requests[before:]]
    return sorted(peers.count(peer) for peer in set(peers))


def test_hypercorn_serves_many_calls_on_one_connection(hypercorn, launch):
    weir = launch(base_url=hypercorn.url + "?tenant=a")
    big = weir.post(chat("é" * 500_000))
    assert big.json["choices"][0]["message"]["content"] == "é" * 500_000
    assert big.headers["x-weir-upstream-request-id"] == "theirs"
    calls = [weir.begin(chat(f"call {i}", stream=True)) for i in range(30)]
    assert [text_of(read(call).events) for call in calls] == [f"call {i}" for i in range(30)]

    assert len({scope["client"] for scope in hypercorn.seen}) == 1
    first = hypercorn.seen[0]
    assert (first["http_version"], first["method"], first["scheme"]) == ("2", "POST", "https")
    assert (first["path"], first["query_string"]) == ("/v1/chat/completions", b"tenant=a")
    assert dict(first["headers"])[b"authorization"].startswith(b"Bearer sk-")


def test_http2_can_be_turned_off(hypercorn, launch):
    assert launch(base_url=hypercorn.url, http2=False).post(chat()).status == 200
    assert hypercorn.seen[0]["http_version"] == "1.1"


def test_http2_goes_through_a_proxy(launch, provider):
    with Provider() as proxy:
        proxy.script = tunnel_to(provider.port)
        weir = launch({"HTTPS_PROXY": f"http://127.0.0.1:{proxy.port}"}, base_url="https://llm.test/v1")
        assert [weir.post(chat()).status for _ in range(2)] == [200, 200]
        assert (proxy.connections, provider.requests[1].headers[":authority"]) == (1, "llm.test")


def test_an_origin_that_drops_http2_gets_a_connection_for_each_call(launch, provider):
    weir = launch(pool={"max_calls_per_connection": 5})
    assert held_burst(weir, provider, 5) == [5]
    provider.context.set_alpn_protocols(["http/1.1"])
    release = provider.gate()
    calls = [weir.begin(chat()) for _ in range(5)]
    wait_for(lambda: len(provider.requests) == 10)
    release()
    assert [read(call).status for call in calls] == [200] * 5
    assert len({exchange.writer for exchange in provider.requests[5:]}) == 5


def test_a_first_burst_ends_up_on_one_connection(launch, provider):
    assert held_burst(launch(), provider, 20) == [20]


def test_a_burst_at_an_emptied_pool_dials_only_what_it_needs(launch, provider):
    weir = launch(keepalive_timeout="50ms")
    weir.post(chat())
    wait_for(lambda: provider.peers[0].is_closed)
    assert held_burst(weir, provider, 150) == [50, 100]
    assert provider.connections == 3


@pytest.mark.parametrize(("ours", "theirs"), [(3, 50), (50, 3)])
def test_the_lower_limit_on_streams_wins(launch, provider, ours, theirs):
    provider.settings[SettingCodes.MAX_CONCURRENT_STREAMS] = theirs
    assert held_burst(launch(pool={"max_streams": ours}), provider, 8) == [2, 3, 3]


def test_calls_wait_for_a_stream_when_connections_are_limited(launch, provider):
    weir = launch(pool={"max_connections": 1, "max_streams": 2})
    assert [status for status, _ in crowd(weir, [chat()] * 20)] == [200] * 20
    assert provider.connections == 1


def test_a_connection_is_closed_after_its_last_call(launch, provider):
    weir = launch(pool={"max_calls_per_connection": 2})
    assert [weir.post(chat()).status for _ in range(5)] == [200] * 5
    assert [len(peer.streams) for peer in provider.peers] == [2, 2, 1]
    wait_for(lambda: [peer.is_closed for peer in provider.peers] == [True, True, False])


def test_a_request_obeys_a_tiny_window(launch, provider):
    provider.settings[SettingCodes.INITIAL_WINDOW_SIZE] = 37
    body = chat("".join(map(str, range(5000))))
    assert launch().post(body).status == 200
    assert provider.requests[0].json["messages"] == body["messages"]


def test_an_early_refusal_ends_the_upload(launch, provider):
    provider.is_hasty = True
    provider.replies({"error": {"message": "too long"}}, status=413)
    assert launch().post(chat("x" * 300_000)).status == 413
    wait_for(lambda: provider.requests[0].reset == ErrorCodes.CANCEL)


def test_a_stalled_client_stalls_only_its_own_stream(launch, provider):
    piece, count = delta("x" * 50_000), 400

    async def flood(stream):
        await stream.head()
        await stream.pieces(*[piece] * count)
        await finish(stream)

    async def plenty(stream):
        await stream.reply(completion("y" * 4 * WINDOW, usage=usage(1, 1)))

    on_text(provider, flood=flood, plenty=plenty)
    weir = launch(idle_timeout="500ms")
    response = weir.begin(chat("flood", stream=True)).getresponse()
    stalled, history = provider.requests[0], []
    wait_for(lambda: history.append(stalled.sent) or history[-70:] == [stalled.sent] * 70)  # past the timeout
    assert stalled.window == 0 and stalled.sent < len(piece) * count / 2
    assert len(weir.post(chat("plenty")).body) > 4 * WINDOW
    assert response.read() == piece * count + STOP + DONE
    assert provider.connections == 1


def test_a_hang_up_resets_the_stream_and_keeps_the_connection(launch, provider):
    on_text(provider, hello=say_hello)
    weir = launch()
    call = weir.begin(chat("hello", stream=True))
    call.getresponse().close()
    call.close()
    wait_for(lambda: provider.requests[0].reset == ErrorCodes.CANCEL)
    assert (weir.post(chat()).status, provider.connections) == (200, 1)


def test_a_finished_answer_is_not_reset_for_ending_late(launch, provider):
    async def all_but_the_end(stream):
        await say_hello(stream)
        await stream.pieces(STOP, DONE)

    on_text(provider, late=all_but_the_end)
    weir = launch()
    assert weir.post(chat("late", stream=True)).events[-1] == "[DONE]"
    assert weir.post(chat()).status == 200
    assert provider.requests[0].reset is None


def test_goaway_lets_started_streams_finish_and_moves_the_rest(launch, provider):
    weir = launch()
    release = provider.gate(finish, say_hello)
    started = weir.begin(chat(stream=True)).getresponse()

    async def script(stream):
        if stream.peer is provider.peers[0]:
            stream.peer.go_away(last=1)
        else:
            await stream.answer()

    provider.script = script
    moved = weir.post(chat())
    assert (moved.status, provider.connections, len(provider.requests)) == (200, 2, 3)
    assert provider.requests[1].body == provider.requests[2].body
    release()
    assert Reply.read(started).events[-1] == "[DONE]"
    wait_for(lambda: provider.peers[0].is_closed)


def test_a_call_refused_twice_gets_a_new_connection(launch, provider):
    weir = launch(pool={"max_streams": 2})
    assert held_burst(weir, provider, 8) == [2, 2, 2, 2]
    old = list(provider.peers)
    provider.script = lambda stream: go_away(stream) if stream.peer in old else stream.answer()
    assert (weir.post(chat()).status, len(provider.requests)) == (200, 8 + 3)


async def go_away(stream):
    stream.peer.go_away(last=0)


@pytest.mark.parametrize("refuse", [go_away, lambda stream: stream.abort(ErrorCodes.REFUSED_STREAM)])
def test_refusals_are_resent_three_times_and_cost_nothing(launch, provider, refuse):
    provider.script = refuse
    weir = launch()
    reply = weir.post(chat())
    assert reply.status == 502 and "would not take the request" in reply.error["message"]
    assert [len(peer.streams) for peer in provider.peers] == [1] * 4
    assert weir.settled_usage()["spent_usd"] == 0


async def close(stream):
    stream.close()


@pytest.mark.parametrize("cut", [close, lambda stream: stream.abort(ErrorCodes.INTERNAL_ERROR)])
def test_a_cut_is_reported_charged_and_not_resent(launch, provider, cut):
    weir = launch()
    provider.script = cut
    reply = weir.post(chat())
    assert reply.status == 502 and "did not reply" in reply.error["message"]
    assert weir.call(reply.id)["estimated"]

    release = provider.gate(cut, say_hello)
    responses = [weir.begin(chat(stream=True)).getresponse() for _ in range(3)]
    release()
    for response in responses:
        assert "broke off its reply" in Reply.read(response).events[-1]["error"]["message"]
    assert len(provider.requests) == 4


def test_a_reply_may_follow_a_103_and_have_trailers(launch, provider):
    body = json.dumps(completion(usage=usage(3, 4))).encode()

    async def script(stream):
        stream.fields({":status": 103, "content-encoding": "gzip"})
        await stream.head()
        await stream.write(body)
        stream.fields({"x-request-id": "late"}, end=True)

    provider.script = script
    reply = launch().post(chat())
    assert reply.body == body and "x-weir-upstream-request-id" not in reply.headers


async def break_framing(stream):
    stream.peer.writer.write(b"\0\0\1\0\0\0\0\0\0x")  # DATA for no stream


@pytest.mark.parametrize(
    "script",
    [
        lambda stream: stream.reply(b"{}", headers={"content-length": 1}),
        lambda stream: stream.reply(b"{}", headers={f"x-{i}": "x" * 1000 for i in range(70)}),
        break_framing,
    ],
)
def test_a_bad_reply_fails_its_call_and_not_the_next(launch, provider, script):
    on_text(provider, bad=script)
    weir = launch()
    assert "sent a bad reply" in weir.post(chat("bad")).error["message"]
    assert weir.post(chat()).status == 200


def test_an_origin_that_allows_no_streams_is_unreachable(launch, provider):
    provider.settings[SettingCodes.MAX_CONCURRENT_STREAMS] = 0
    reply = launch(connect_timeout="300ms").post(chat())
    assert reply.status == 502 and "handshake: timed out" in reply.error["message"]


def test_each_stream_has_its_own_idle_timeout(launch, provider):
    async def chatter(stream):
        await say_hello(stream)
        while not any(other.reset for other in provider.requests):
            await stream.pieces(delta("."))
            await asyncio.sleep(0.01)
        await finish(stream)

    on_text(provider, chatter=chatter, silent=lambda _stream: asyncio.sleep(0))
    weir = launch(idle_timeout="500ms")
    neighbour = weir.begin(chat("chatter", stream=True)).getresponse()
    assert weir.post(chat("silent")).status == 504
    assert Reply.read(neighbour).events[-1] == "[DONE]"
    assert (weir.post(chat()).status, provider.connections) == (200, 1)


def test_a_connection_that_was_silent_through_a_timeout_is_replaced(launch, provider):
    weir = launch(idle_timeout="300ms")
    weir.post(chat())
    provider.peers[0].is_deaf = True
    assert [weir.post(chat()).status for _ in range(2)] == [504, 200]


def test_a_connection_that_ignores_a_ping_gets_no_more_calls(launch, provider):
    weir = launch(pool={"max_streams": 10_000})
    weir.post(chat())
    provider.peers[0].is_deaf = True
    calls = []
    wait_for(lambda: calls.append(weir.begin(chat(stream=True))) or provider.connections == 2)
    assert weir.post(chat()).status == 200
    for call in calls:
        call.close()


def test_a_reload_closes_the_old_connection_after_its_last_stream(launch, provider):
    weir = launch()
    release = provider.gate(finish, say_hello)
    response = weir.begin(chat(stream=True)).getresponse()
    provider.script = Exchange.answer
    weir.config["upstreams"]["main"]["idle_timeout"] = "5m"
    weir.configure(weir.config)
    weir.process.send_signal(signal.SIGHUP)
    wait_for(lambda: weir.post(chat()).status == 200 and provider.connections == 2)
    release()
    assert Reply.read(response).events[-1] == "[DONE]"
    wait_for(lambda: weir.post(chat()).status == 200 and provider.peers[0].is_closed)
