"""`weir bench`. Times are checked only against bounds that the order of events forces."""

import asyncio
import json
import signal
import socket
import subprocess
from decimal import Decimal

import pytest
import trustme
from support.http2 import Http2Provider
from support.provider import DONE, OPENING, STOP, Exchange, completion, cost, delta, event, usage
from support.weir import BINARY, KEY, PATIENCE, environment, run, wait_for


def bench(url, *options, model="alpha", status=0, env=None):
    result = run("bench", "--url", url, "--model", model, "--format", "json", *options, env=env)
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout, parse_float=Decimal)["models"]


def test_by_default_it_makes_a_few_capped_calls_that_differ(provider):
    [report] = bench(provider.url, "--price", "2,10", env={"WEIR_KEY": KEY})
    assert (report["calls"], report["succeeded"], report["success_percent"]) == (20, 20, 100)
    assert (report["input_tokens"], report["output_tokens"]) == (2000, 400)
    assert (report["cost_usd"], report["cost_source"]) == (20 * cost(100, 20), "given")
    latency, first = report["latency_ms"], report["first_token_ms"]
    assert 0 < first["p50"] <= latency["p50"] <= latency["p95"] <= latency["p99"]
    assert report["tokens_per_second"] > 0 and provider.connections == 4
    assert len({request.body for request in provider.requests}) == 20
    for request in provider.requests:
        assert (request.target, request.headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
        assert request.json["max_tokens"] == 128 and request.json["stream"]


def test_models_are_loaded_in_turn_and_tabled(provider):
    result = run("bench", "--url", provider.url, "--model", "gpt-4.1", "--model", "mine", "--calls", 3)
    assert [request.json["model"] for request in provider.requests] == ["gpt-4.1"] * 3 + ["mine"] * 3
    headings, known, unknown = map(str.split, result.stdout.splitlines())
    assert known[:3] == ["gpt-4.1", "3", "100.00"] and known[-2:] == ["0.00108", "catalog"]
    assert len(known) == len(headings) == len(unknown) + 2 and "mine: its price is unknown" in result.stderr


def test_the_request_can_be_shaped(provider, tmp_path):
    (tmp_path / "prompt").write_text('\ufeffSay "é"\n')
    options = ["--prompt-file", tmp_path / "prompt", "--repeat-prompt", "--no-stream", "--calls", 1]
    options += ["--cap-field", "max_completion_tokens", "--max-tokens", 7, "--key-env", "OTHER"]
    [report] = bench(provider.url.removesuffix("/v1") + "?v=1", *options, env={"OTHER": "k", "WEIR_KEY": KEY})
    [request] = provider.requests
    assert (request.target, request.headers["authorization"]) == ("/v1/chat/completions?v=1", "Bearer k")
    messages = [{"role": "user", "content": 'Say "é"\n'}]
    assert request.json == {"model": "alpha", "max_completion_tokens": 7, "messages": messages}
    assert report["first_token_ms"] is None and report["cost_usd"] is None


def test_through_weir_the_cost_is_the_ledgers(weir):
    [report] = bench(weir.url, "--no-stream", env={"WEIR_KEY": KEY})
    assert (report["cost_usd"], report["cost_source"]) == (weir.usage()["spent_usd"], "endpoint")


def test_at_a_rate_a_call_that_had_to_wait_counts_its_wait(provider):
    async def stall_the_first(exchange):
        await asyncio.sleep(0.2 if len(provider.requests) == 1 else 0)
        await exchange.answer()

    provider.script = stall_the_first
    [report] = bench(provider.url, "--rate", 1000, "--duration", "10ms", "--concurrency", 1)
    assert report["calls"] == 10 and report["first_token_ms"]["p50"] >= 190


def test_at_a_rate_no_call_waits_for_another(provider):
    everyone = asyncio.Event()

    async def answer_together(exchange):
        if len(provider.requests) == 30:
            everyone.set()
        await everyone.wait()
        await exchange.answer()

    provider.script = answer_together
    [report] = bench(provider.url, "--rate", 500, "--calls", 30)
    assert report["succeeded"] == 30 and report["seconds"] >= Decimal("0.058")


def test_the_first_token_is_not_the_opening_event(provider):
    async def script(exchange):
        await exchange.head()
        await exchange.pieces(OPENING, b": waiting\n\n")
        await asyncio.sleep(0.05)
        await exchange.pieces(delta("Hello"), STOP, DONE)
        await exchange.end()

    provider.script = script
    [report] = bench(provider.url, "--duration", "1ms", "--concurrency", 1, "--price", "1,1")
    assert report["first_token_ms"]["p50"] >= 45
    assert (report["calls_without_usage"], report["cost_usd"]) == (1, None) and report["output_tokens"] > 0


async def hang_up(exchange):
    await exchange.head()
    await exchange.pieces(delta("H"))
    exchange.close()


def test_each_kind_of_failure_is_counted_and_shows_no_key(provider):
    scripts = [
        lambda exchange: exchange.reply({"error": {"message": f"Bad key {KEY}"}}, status=401),
        lambda exchange: exchange.reply(b"", status=503),
        lambda exchange: exchange.stream(OPENING, delta("H"), event({"error": {"message": "Oops"}}), DONE),
        lambda exchange: exchange.stream(OPENING, delta("H")),
        hang_up,
        lambda exchange: exchange.reply(b"<html>"),
        lambda exchange: exchange.reply({}),
        lambda exchange: exchange.stream(DONE),
        lambda exchange: exchange.reply(completion(usage=usage(1, 2))),
    ]
    provider.script = lambda exchange: scripts[len(provider.requests) - 1](exchange)
    options = ["--calls", len(scripts), "--concurrency", 1, "--min-success", "50%"]
    [report] = bench(provider.url, *options, status=3, env={"WEIR_KEY": KEY})
    counts = {failure["cause"]: failure["calls"] for failure in report["failures"]}
    assert counts == {"401": 1, "503": 1, "error": 1, "cut": 2, "invalid": 3}
    assert report["failures"][0]["example"] == "Bad key [key]"
    assert (report["success_percent"], report["output_tokens"]) == (Decimal("11.11"), 2)


def test_an_endpoint_that_is_silent_or_absent_fails(provider):
    provider.script = Exchange.until_hang_up
    [silent] = bench(provider.url, "--calls", 5, "--timeout", "50ms", status=1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        [absent] = bench(f"http://127.0.0.1:{closed.getsockname()[1]}", "--calls", 5, status=1)
    assert [(each["cause"], each["calls"]) for each in absent["failures"]] == [("unreachable", 5)]
    assert silent["succeeded"] == 0 and silent["latency_ms"] is None and silent["cost_usd"] is None


def test_an_interrupt_reports_what_there_is(provider):
    provider.script = Exchange.until_hang_up
    command = [BINARY, "bench", "--url", provider.url, "--model", "a", "--model", "b", "--format", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment()) as process:
        wait_for(lambda: len(provider.requests) == 4)
        process.send_signal(signal.SIGINT)
        [report] = json.loads(process.communicate(timeout=PATIENCE)[0])["models"]
    assert process.returncode == 1 and (report["calls"], report["failures"][0]["cause"]) == (4, "interrupted")


def test_tls_is_verified_and_http2_is_spoken(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Http2Provider(authority) as provider:
        [refused] = bench(provider.url, "--calls", 1, status=1)
        assert "certificate" in refused["failures"][0]["example"] and not provider.requests
        assert bench(provider.url, "--ca-file", tmp_path / "ca.pem")[0]["succeeded"] == 20


@pytest.mark.parametrize(
    "options",
    [("--calls", 0), ("--rate", 0), ("--price", 2), ("--key-env", "sk-secret"), ("--ca-file", "ca.pem")],
)
def test_a_mistake_makes_no_call(provider, options):
    result = run("bench", "--url", provider.url, "--model", "alpha", *options)
    assert result.returncode == 2 and options[0] in result.stderr and "sk-secret" not in result.stderr
    assert not provider.requests
