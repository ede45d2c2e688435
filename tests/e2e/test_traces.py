"""Trace context, spans and the ids in the log."""

import json
import logging
import queue
from http.server import HTTPServer

import oteltest.sink
import pytest
from oteltest.sink.handler import RequestHandler
from support.dialects import Answer
from support.fleet import in_turn, refusing, stalling
from support.jobs import ended, submit
from support.provider import Provider
from support.telemetry import METRICS_KEY, Metrics, attributes, exported, spans_of
from support.weir import PATIENCE, chat, wait_for

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACEPARENT = f"00-{TRACE}-{PARENT}-01"
MESH = {
    "tracestate": "a=1,b=2",
    "x-request-id": "mesh-7",
    "x-b3-traceid": "a" * 16,
    "x-b3-spanid": "b" * 16,
    "x-b3-parentspanid": "c" * 16,
    "x-b3-sampled": "1",
    "b3": f"{'a' * 16}-{'b' * 16}-1",
}
SERVER, CLIENT, CONSUMER, ERROR = 2, 3, 5, 2


@pytest.fixture
def collector():
    with Provider() as running:
        running.replies({})
        yield running


def await_spans(collector, count):
    return wait_for(lambda: len(spans := exported(collector)) >= count and spans)


@pytest.mark.parametrize("is_job", [False, True])
def test_context_reaches_the_provider_unchanged_when_no_spans_are_made(weir, provider, is_job):
    headers = MESH | {"TraceParent": TRACEPARENT, "baggage": "user=ann"}
    assert (
        ended(weir, submit(weir, chat(), headers=headers)) if is_job else weir.post(chat(), headers=headers)
    )
    sent = provider.requests[0].headers
    assert {name: sent[name] for name in MESH} == MESH
    assert sent["traceparent"] == TRACEPARENT and "baggage" not in sent


def test_a_context_that_is_not_valid_is_dropped(weir, provider):
    for value in (
        TRACEPARENT.upper(),
        TRACEPARENT + "-x",
        f"ff{TRACEPARENT[2:]}",
        f"00-{'0' * 32}-{PARENT}-01",
        f"00-{TRACE}-{'0' * 16}-01",
        f"00-{TRACE[:16]}-{PARENT}-01",
        f"00-{TRACE}0-{PARENT}-01",
        "-",
        "x" * 5000,
    ):
        assert weir.post(chat(), headers={"traceparent": value}).status == 200
        assert "traceparent" not in provider.requests[-1].headers
    weir.post(chat(), headers={"traceparent": f"01-{TRACE}-{PARENT}-03-later"})
    assert provider.requests[-1].headers["traceparent"] == TRACEPARENT


def test_a_call_and_each_attempt_have_a_span(start, provider, collector):
    weir = start(
        traces={"url": collector.url, "headers": {"authorization": "Basic YTpi"}},
        retry={"attempts": 2, "backoff": "1ms"},
    )
    provider.script = in_turn(refusing(503), Answer(input_tokens=7, output_tokens=11))
    reply = weir.post(chat("A private prompt", stream=True), headers={"traceparent": TRACEPARENT})
    call, good, bad = await_spans(collector, 3)
    assert {span.trace_id.hex() for span in (call, good, bad)} == {TRACE}
    assert (call.name, call.kind, call.parent_span_id.hex(), call.status.code) == (
        "chat alpha",
        SERVER,
        PARENT,
        0,
    )
    assert attributes(call)["weir.request_id"] == reply.id
    for span, request in zip((bad, good), provider.requests, strict=True):
        assert (span.name, span.kind, span.parent_span_id) == ("chat their-alpha", CLIENT, call.span_id)
        assert request.headers["traceparent"] == f"00-{TRACE}-{span.span_id.hex()}-01"
        assert (
            call.start_time_unix_nano
            <= span.start_time_unix_nano
            <= span.end_time_unix_nano
            <= call.end_time_unix_nano
        )
    assert (bad.status.code, attributes(bad)["error.type"]) == (ERROR, "503")
    assert (
        attributes(good).items()
        >= {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "openai-compatible",
            "gen_ai.request.model": "their-alpha",
            "gen_ai.usage.input_tokens": 7,
            "gen_ai.usage.output_tokens": 11,
            "server.address": "127.0.0.1",
        }.items()
    )
    export = collector.requests[0]
    assert (
        export.headers["authorization"] == "Basic YTpi"
        and b"private" not in export.body
        and b"secret" not in export.body
    )


@pytest.mark.contract
def test_a_trace_goes_on_through_the_queue_and_a_restart(start, provider, collector):
    weir = start(traces=collector.url, jobs={"max_running": 0})
    job_id = submit(weir, chat(), headers={"traceparent": TRACEPARENT})
    ended(weir.restart(weir.config | {"jobs": weir.config["jobs"] | {"max_running": 1}}), job_id)
    call, attempt = await_spans(collector, 2)
    assert (call.kind, call.trace_id.hex(), call.parent_span_id.hex()) == (CONSUMER, TRACE, PARENT)
    assert provider.requests[0].headers["traceparent"] == f"00-{TRACE}-{attempt.span_id.hex()}-01"


def test_a_callers_decision_stands_and_b3_is_continued(start, provider, collector):
    weir = start(traces={"url": collector.url, "sample": 0})
    unsampled = TRACEPARENT[:-1] + "0"
    for headers in (
        {},
        {"traceparent": unsampled},
        {"b3": f"{TRACE}-{PARENT}-1"},
        {k: v for k, v in MESH.items() if k != "b3"},
    ):
        assert weir.post(chat(), headers=headers).status == 200
    weir.stop()
    assert [each.headers.get("traceparent") for each in provider.requests[:2]] == [None, unsampled]
    assert [
        (span.trace_id.hex(), span.parent_span_id.hex())
        for span in exported(collector)
        if span.kind == SERVER
    ] == [(TRACE, PARENT), ("0" * 16 + "a" * 16, "b" * 16)]


def test_a_silent_collector_holds_up_no_call(start, collector):
    release = collector.gate(then=lambda exchange: exchange.reply({}))
    weir = start(traces=collector.url)
    weir.post(chat())
    wait_for(lambda: collector.requests)
    assert {weir.post(chat()).status for _ in range(50)} == {200}
    release()
    assert len({span.trace_id for span in await_spans(collector, 102)}) == 51


def test_spans_that_a_collector_refuses_are_counted_as_lost(start, collector):
    collector.script = refusing(400)
    weir = start(traces=collector.url, metrics_key=METRICS_KEY)
    assert weir.post(chat()).status == 200
    wait_for(lambda: Metrics(weir)("telemetry_lost_total", kind="traces") == 1)


def test_another_projects_receiver_takes_the_spans(start, monkeypatch):
    received = queue.Queue()

    class Handler(RequestHandler):
        def handle_trace(self, request, _):
            received.put(request)

        handle_logs = handle_metrics = None

    monkeypatch.setattr(oteltest.sink, "HTTPServer", lambda _, handler: HTTPServer(("127.0.0.1", 0), handler))
    sink = oteltest.sink.HttpSink(Handler(), logging.getLogger())
    sink.start()
    port = wait_for(lambda: sink.httpd).server_port
    try:
        weir = start(traces={"url": f"http://127.0.0.1:{port}", "service": "edge"})
        weir.post(chat())
        request = received.get(timeout=PATIENCE)
    finally:
        sink.stop()
    assert attributes(request.resource_spans[0].resource)["service.name"] == "edge"
    assert [span.name for span in spans_of([request])] == ["chat alpha", "chat their-alpha"]


def test_log_lines_are_json_with_ids(start, provider):
    weir = start(log_format="json", log_level="debug", timeouts={"per_try": "50ms"})
    provider.script = stalling
    reply = weir.post(chat("A private prompt"), headers={"traceparent": TRACEPARENT})
    lines = [json.loads(line) for line in weir.log.splitlines() if not line.startswith("Weir is listening")]
    assert [(line["level"], line["trace_id"]) for line in lines if line.get("request_id") == reply.id] == [
        ("warn", TRACE),
        ("debug", TRACE),
    ]
    assert "private" not in weir.log
