"""Streams: their framing, their endings and their pace."""

import asyncio
import contextlib
import json
import signal
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from support.provider import DONE, OPENING, STOP, chunk, completion, cost, delta, event, usage, usage_chunk
from support.weir import PATIENCE, Reply, chat, events_of, text_of, wait_for

STREAM = chat(stream=True)


def read_event(response):
    lines = [response.readline()]
    while lines[-1].strip():
        lines.append(response.readline())
    return b"".join(lines)


async def say_hello(exchange):
    await exchange.head()
    await exchange.pieces(OPENING, delta("Hello"))


async def finish(exchange):
    await exchange.pieces(STOP, usage_chunk(12, 5), DONE)
    await exchange.end()


def test_a_character_survives_every_cut(weir, provider):
    """SSE-1"""
    wire = delta("€") + STOP + DONE
    for cut in range(1, len(wire)):
        provider.streams(wire[:cut], wire[cut:])
        assert weir.post(STREAM).body == wire


@pytest.mark.parametrize("step", [1, 10_000])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"\n", b"\r\n"),
        (b"\n", b"\r"),
        (b"data: ", b"data:"),
        (b', "choices"', b',\ndata: "choices"'),
        (b"data:", b"event: x\ndata:"),
    ],
)
def test_every_spelling_of_an_event_is_read(weir, provider, old, new, step):
    """SSE-2"""
    wire = b"\xef\xbb\xbf" + (delta("a") + delta("b") + STOP + usage_chunk(12, 5) + DONE).replace(old, new)
    provider.streams(*(wire[i : i + step] for i in range(0, len(wire), step)))
    reply = weir.post(STREAM)
    assert reply.events == events_of(delta("a") + delta("b") + STOP + DONE)
    row = weir.call(reply.id)
    assert (row["input_tokens"], row["output_tokens"], row["estimated"]) == (12, 5, False)


@pytest.mark.parametrize("line_end", [b"\n", b"\r", b"\r\n"])
def test_each_event_is_relayed_as_it_arrives(weir, provider, line_end):
    async def first(exchange):
        await exchange.head()
        await exchange.pieces(delta("Hello").replace(b"\n", line_end))

    release = provider.gate(finish, first)
    response = weir.begin(STREAM).getresponse()
    assert text_of(events_of(read_event(response))) == "Hello"
    release()
    assert response.read() == STOP + DONE


def test_comments_stay_comments_and_empty_blocks_go(weir, provider):
    """SSE-3"""
    noise = b": waiting\n\nretry: 500\n\nid: 7\n\ndata:\n\n\n"
    provider.streams(noise, delta("a"), noise, STOP, DONE)
    assert weir.post(STREAM).body == delta("a") + b": waiting\n\n" + STOP + DONE


@pytest.mark.parametrize("how", ["closes", "ends its body", "closes inside an event", "falls silent"])
def test_a_cut_stream_ends_in_an_error_and_is_charged(start, provider, how):
    """SSE-4"""
    weir = start(upstream={"idle_timeout": "500ms" if how == "falls silent" else None})

    async def script(exchange):
        await exchange.head()
        await exchange.pieces(delta("Good"), delta(" mor"), delta("ning")[:50] if "inside" in how else b"")
        if how == "ends its body":
            await exchange.end()
        elif how == "falls silent":
            await exchange.until_hang_up()
        exchange.close()

    provider.script = script
    reply = weir.post(STREAM)
    *content, last = reply.events
    assert content == events_of(delta("Good") + delta(" mor"))
    assert last["error"]["code"] == ("upstream_timeout" if how == "falls silent" else "upstream_cut")
    row = weir.call(reply.id)
    assert (row["status"], row["estimated"]) == ("failed", True)
    assert 0 < row["cost_usd"] < row["hold_usd"] and len(provider.requests) == 1


@pytest.mark.parametrize(
    "error",
    [
        b'error: {"code":500,"message":"boom"}\n\n',
        b'event: error\ndata: {"message":"boom"}\n\n',
        b"event: error\ndata: boom\n\n",
        delta("boom", finish="error"),
    ],
)
def test_an_error_in_any_form_is_never_followed_by_a_terminator(weir, provider, error):
    provider.streams(delta("Hal"), error, DONE)
    reply = weir.post(STREAM)
    assert len(reply.events) == 2 and "boom" in reply.events[1]["error"]["message"]
    assert weir.call(reply.id)["status"] == "failed"
    provider.streams(error, DONE)
    assert weir.post(STREAM).status == 502


def test_a_terminator_alone_is_no_answer_and_a_false_error_is_no_error(weir, provider):
    provider.streams(OPENING, DONE)
    assert weir.post(STREAM).status == 502
    provider.streams(chunk([{"index": 0, "delta": {"content": "a"}}], error=False), STOP, DONE)
    assert weir.post(STREAM).events[-1] == "[DONE]"


def test_silence_within_a_cut_stream_is_charged_as_reasoning(start, provider):
    weir = start(upstream={"idle_timeout": "1500ms"})
    provider.gate(first=say_hello)
    assert weir.call(weir.post(STREAM).id)["output_tokens"] >= 45


@pytest.mark.parametrize(("has_reasoned", "streams"), [(False, 3), (False, 1), (True, 3)])
def test_a_model_that_never_reasons_is_not_charged_for_a_stall(start, provider, has_reasoned, streams):
    weir = start(target={"reasons": False}, timeouts={"first_token": "1500ms", "per_try": "2500ms"})
    details = {"reasoning_tokens": int(has_reasoned)}
    provider.replies(completion(usage=usage(9, 9, completion_tokens_details=details)))
    weir.post(chat())
    provider.gate()
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(weir.post, [chat(), *[STREAM] * streams]))
    are_charged = [weir.call(reply.id)["output_tokens"] > 1 for reply in replies]
    assert are_charged == [has_reasoned or streams < 3, *[has_reasoned] * streams]


def test_an_estimate_loses_the_margin_that_the_targets_reports_do_not_bear_out(start, provider):
    weir = start(admission={"estimate_margin": 3})
    body = STREAM | {"messages": [{"role": "user", "content": "word " * 1000}]}

    def estimate():
        provider.streams(delta("a"))
        return weir.call(weir.post(body).id)["input_tokens"]

    assert estimate() > 2500
    provider.script = lambda exchange: exchange.answer(1500)
    for _ in range(10):
        weir.post(body)
    assert 1200 < estimate() < 1800


def test_a_plain_reply_that_is_cut_off_is_charged_for_its_writing(start, provider):
    weir = start(target={"reasons": False}, timeouts={"per_try": "1500ms"})
    provider.gate()
    assert weir.call(weir.post(chat()).id)["output_tokens"] >= 45


@pytest.mark.parametrize("second", [delta("b", index=1), b""])
def test_one_finished_choice_of_two_is_a_cut(weir, provider, second):
    provider.streams(delta("a"), second, STOP)
    assert weir.post(STREAM | {"n": 2}).events[-1]["error"]["code"] == "upstream_cut"


@pytest.mark.parametrize("then", ["closes", "stays silent", "sends comments"])
def test_a_finished_answer_gets_exactly_one_terminator(start, provider, then):
    """SSE-5"""
    weir = start(upstream={"finish_timeout": "200ms"})

    async def script(exchange):
        await exchange.head()
        await exchange.pieces(delta("Hi"), STOP)
        while then == "sends comments":
            await exchange.pieces(b": still here\n\n")
            await asyncio.sleep(0.02)
        if then == "stays silent":
            await exchange.until_hang_up()
        exchange.close()

    provider.script = script
    reply = weir.post(STREAM)
    assert reply.events == events_of(delta("Hi") + STOP + DONE)
    row = weir.call(reply.id)
    assert (row["status"], row["estimated"]) == ("complete", True) and row["cost_usd"] > 0


def test_a_failure_before_content_is_a_plain_error(weir, provider):
    provider.streams(OPENING)
    assert (reply := weir.post(STREAM)).status == 502 and reply.error["code"] == "upstream_cut"
    provider.streams(OPENING, event({"error": {"message": "busy", "code": 503}}))
    assert (reply := weir.post(STREAM)).status == 503 and reply.error["message"] == "busy"
    assert weir.call(reply.id)["cost_usd"] == 0


def test_an_error_after_content_is_passed_on_without_a_terminator(weir, provider):
    error = event({"error": {"message": "busy", "type": "overloaded"}})
    provider.streams(delta("a"), error, DONE)
    reply = weir.post(STREAM)
    assert reply.body == delta("a") + error
    assert weir.call(reply.id)["cost_usd"] > 0


@pytest.mark.parametrize("outcome", ["answers", "refuses"])
def test_a_silent_provider_gets_its_client_heartbeats(start, provider, outcome):
    weir = start(server={"heartbeat_interval": "20ms"})
    refusal = {"error": {"message": "no"}}
    release = provider.gate(lambda x: x.answer() if outcome == "answers" else x.reply(refusal, status=429))
    response = weir.begin(STREAM).getresponse()
    assert response.status == 200
    assert read_event(response) == read_event(response) == b": keep-alive\n\n"
    release()
    assert events_of(response.read())[-1] == ("[DONE]" if outcome == "answers" else refusal)


@pytest.mark.parametrize(
    "options", ["absent", None, {}, {"other": 1}, {"include_usage": False}, {"include_usage": True}]
)
def test_usage_is_always_asked_for_and_shown_only_on_request(weir, provider, options):
    """USE-1"""
    reply = weir.post(STREAM if options == "absent" else STREAM | {"stream_options": options})
    kept = options if isinstance(options, dict) else {}
    assert provider.requests[0].json["stream_options"] == kept | {"include_usage": True}
    assert ("usage" in reply.events[-2]) == bool(kept.get("include_usage"))
    assert weir.usage()["spent_usd"] == Decimal("0.0004")


def test_a_provider_that_never_reports_usage_is_not_free(start, provider):
    """USE-1"""
    weir = start(upstream={"stream_usage": False})
    row = weir.call(weir.post(STREAM).id)
    assert "stream_options" not in provider.requests[0].json
    assert row["estimated"] and row["cost_usd"] == cost(row["input_tokens"], row["output_tokens"]) > 0


def test_usage_repeated_on_every_chunk_is_not_summed(weir, provider):
    pieces = [chunk([{"index": 0, "delta": {"content": "a"}}], usage=usage(10, count)) for count in (1, 2, 3)]
    provider.streams(*pieces, STOP)
    row = weir.call(weir.post(STREAM).id)
    assert (row["cost_usd"], row["estimated"]) == (cost(10, 3), False)


def test_a_hang_up_cancels_the_stream_and_is_charged(start, provider):
    """USE-6"""
    weir = start(target={"tokenizer": "o200k_base"})

    async def script(exchange):
        await exchange.head()
        await exchange.pieces(OPENING, *[delta(" word")] * 50)
        await exchange.until_hang_up()

    provider.script = script
    connection = weir.begin(chat(" word" * 1000, stream=True))
    response = connection.getresponse()
    for _ in range(51):
        read_event(response)
    response.close()
    connection.close()

    wait_for(lambda: provider.requests[0].hung_up)
    row = weir.call(response.headers["x-request-id"])
    assert (row["status"], row["estimated"], weir.usage()["calls"]) == ("cancelled", True, 1)
    assert Decimal("0.0022") < row["cost_usd"] < Decimal("0.0028") + Decimal(row["duration_ms"]) / 1_000_000


def test_a_plain_call_runs_on_after_a_hang_up_to_learn_its_bill(weir, provider):
    """USE-6"""
    release = provider.gate()
    connection = weir.begin(chat())
    wait_for(lambda: provider.requests)
    connection.close()
    assert weir.usage()["held_usd"] > 0
    release()
    assert weir.settled_usage()["spent_usd"] == Decimal("0.0004")


def flood(provider, count):
    """Returns a list that holds how many events the provider has been able to send."""
    sent = [0]

    async def script(exchange):
        await exchange.head()
        for sent[0] in range(1, count + 1):
            await exchange.pieces(delta("x" * 50_000))
        await finish(exchange)

    provider.script = script
    return sent


def test_a_slow_client_slows_the_provider(weir, provider):
    sent = flood(provider, 2000)
    response = weir.begin(STREAM).getresponse()
    history = []
    wait_for(lambda: history.append(sent[0]) or history[-30:] == [sent[0]] * 30)
    assert sent[0] < 1000
    assert response.read() == delta("x" * 50_000) * 2000 + STOP + DONE


def test_a_client_that_stops_reading_is_dropped(start, provider):
    weir = start(server={"send_timeout": "200ms"})
    flood(provider, 2000)
    response = weir.begin(STREAM).getresponse()
    assert weir.call(response.headers["x-request-id"])["status"] == "cancelled"


def test_a_request_body_is_freed_at_first_content(start, provider):
    weir = start(server={"max_body_bytes": "1MB", "max_buffered_bytes": "1MB"})
    release = provider.gate(finish, say_hello)
    responses = [weir.begin(chat("x" * 900_000, stream=True)).getresponse() for _ in range(3)]
    release()
    assert [text_of(Reply.read(response).events) for response in responses] == ["Hello"] * 3


@pytest.mark.parametrize(("drain", "last"), [("60s", "[DONE]"), ("50ms", "shutting_down")])
def test_sigterm_lets_a_stream_finish_within_the_drain_timeout(start, provider, drain, last):
    weir = start(server={"drain_timeout": drain})
    release = provider.gate(finish, say_hello)
    response = weir.begin(STREAM).getresponse()
    weir.process.send_signal(signal.SIGTERM)
    wait_for(lambda: "stopping" in weir.log)
    if last == "[DONE]":
        release()
    final = Reply.read(response).events[-1]
    assert last == (final if last == "[DONE]" else final["error"]["code"])
    weir.process.wait()
    totals = weir.restart().usage()
    assert (totals["calls"], totals["unsettled_usd"]) == (1, 0) and totals["spent_usd"] > 0


def test_an_abandoned_plain_call_does_not_run_on_for_ever(start, provider):
    weir = start(upstream={"idle_timeout": "300ms"})

    async def trickle(exchange):
        await exchange.head(headers={"content-type": "application/json"})
        while True:
            await exchange.pieces(b" ")
            await asyncio.sleep(0.02)

    provider.script = trickle
    connection = weir.begin(chat())
    wait_for(lambda: provider.requests)
    connection.close()
    assert weir.settled_usage()["spent_usd"] > 0


def test_no_call_starts_after_the_drain_timeout(start, provider):
    weir = start(server={"drain_timeout": "20ms"}, threads=1)
    provider.gate()
    body = json.dumps(chat()).encode()
    late = weir.begin(None, headers={"content-length": len(body)})
    running = weir.begin(chat())
    wait_for(lambda: provider.requests)
    weir.process.send_signal(signal.SIGTERM)
    assert running.getresponse().status == 503
    with contextlib.suppress(OSError):
        late.send(body)
    assert weir.process.wait(PATIENCE) == 0 and len(provider.requests) == 1
