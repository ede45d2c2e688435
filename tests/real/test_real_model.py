"""The official OpenAI SDK, through Weir, to a real model on llama.cpp's server. Start with `make test-real`.

What Weir charges is compared with two things that never pass through it: the same greedy request sent
straight to the server, and the server's own token counters.
"""

import json
import os
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import openai
import pytest
from openai.types import CompletionUsage
from support.review_command import Checkout
from support.weir import Weir

GGUF = Path(__file__).resolve().parents[2] / "build/real/model.gguf"
MODEL = "SmolLM2-135M-Instruct"
CONTEXT = 2048
KEY = "weir-real-model-test-key"
PRICE = {"input": 2, "cache_read": 1, "output": 10}  # Made up, in US dollars per million tokens.
MAX_TOKENS = 32

SHORT = "What is the capital of France?"  # The model stops by itself.
LONG = "Tell me a long story about a river."  # The model runs into MAX_TOKENS.


@dataclass(frozen=True)
class Tokens:
    input: int
    output: int
    cached: int = 0  # Part of input.

    @classmethod
    def of(cls, usage: CompletionUsage) -> "Tokens":
        details = usage.prompt_tokens_details
        return cls(usage.prompt_tokens, usage.completion_tokens, (details and details.cached_tokens) or 0)

    def __sub__(self, other: "Tokens") -> "Tokens":
        return Tokens(self.input - other.input, self.output - other.output, self.cached - other.cached)

    def __str__(self) -> str:
        return f"{self.input} in, {self.output} out" + (f", {self.cached} cached" if self.cached else "")

    @property
    def usd(self) -> Decimal:
        fresh = self.input - self.cached
        micro = fresh * PRICE["input"] + self.cached * PRICE["cache_read"] + self.output * PRICE["output"]
        return Decimal(micro) / 1_000_000


@dataclass
class Reply:
    request_id: str
    text: str = ""
    pieces: int = 0
    finish_reason: str | None = None
    tokens: Tokens | None = None


@dataclass(frozen=True)
class Server:
    url: str

    def get(self, path: str) -> str:
        with urllib.request.urlopen(self.url + path, timeout=10) as response:
            return str(response.read().decode())

    def is_ready(self) -> bool:
        try:
            self.get("/health")
        except OSError:  # Refused until it listens, then 503 until the model is loaded.
            return False
        return True

    def counters(self) -> Tokens:
        """The tokens processed since the server started. Cached input is not among them."""
        values = dict(line.split() for line in self.get("/metrics").splitlines() if not line.startswith("#"))
        return Tokens(
            int(values["llamacpp:prompt_tokens_total"]), int(values["llamacpp:tokens_predicted_total"])
        )


@pytest.fixture(scope="module")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    program = os.environ.get("LLAMA_SERVER")
    if not program or not GGUF.exists():
        pytest.fail("Run `make test-real`, which installs llama.cpp and the model.", pytrace=False)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    command = [program, "--model", str(GGUF), "--alias", MODEL, "--ctx-size", str(CONTEXT), "--metrics"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    # One slot and no prompt cache make greedy answers repeatable. One thread is enough for this model.
    command += ["--parallel", "1", "--no-cache-prompt", "--threads", "1"]
    log = tmp_path_factory.mktemp("llama") / "server.log"
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        server = Server(f"http://127.0.0.1:{port}")
        deadline = time.monotonic() + 60
        while not server.is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"llama-server did not start:\n{log.read_text(errors='replace')}", pytrace=False)
            time.sleep(0.1)
        yield server
    finally:
        process.terminate()
        try:
            process.wait(timeout=10)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def config(server: Server, budget_usd: float = 1) -> dict[str, Any]:
    target = {
        "upstream": "local",
        "model": MODEL,
        "price": PRICE,
        "context_window": CONTEXT,
        "max_output_tokens": 256,
    }
    return {
        "upstreams": {"local": {"provider": "openai-compatible", "base_url": f"{server.url}/v1"}},
        "models": {"smol": {"targets": [target]}},
        "projects": {"demo": {"keys": [KEY], "budgets": [{"usd": budget_usd, "per": "total"}]}},
    }


def ask(to: Server | Weir, question: str, *, include_usage: bool = True, cache: bool = False) -> Reply:
    """Stream one greedy answer, either from the server itself or through Weir."""
    with openai.OpenAI(base_url=f"{to.url}/v1", api_key=KEY, max_retries=0) as client:
        stream = client.chat.completions.create(
            model=MODEL if isinstance(to, Server) else "smol",
            messages=[{"role": "user", "content": question}],
            temperature=0,
            max_tokens=MAX_TOKENS,
            stream=True,
            stream_options={"include_usage": True} if include_usage else openai.omit,
            extra_body={"cache_prompt": True} if cache else None,
        )
        reply = Reply(stream.response.headers.get("x-request-id", ""))
        for chunk in stream:
            if chunk.usage:
                reply.tokens = Tokens.of(chunk.usage)
            else:
                assert chunk.choices, "a chunk with neither usage nor choices"
            for choice in chunk.choices:
                reply.text += choice.delta.content or ""
                reply.pieces += bool(choice.delta.content)
                reply.finish_reason = choice.finish_reason or reply.finish_reason
        return reply


def tell(**facts: object) -> None:
    print()
    for name, value in facts.items():
        print(f"  {name.replace('_', ' '):<16}{value}")


def ledger_line(row: dict[str, Any], usd: str) -> str:
    return f"{Tokens(row['input_tokens'], row['output_tokens'])}, ${row[usd]}"


@pytest.mark.parametrize("include_usage", [True, False], ids=["usage-asked", "usage-not-asked"])
@pytest.mark.parametrize(("question", "finish"), [(SHORT, "stop"), (LONG, "length")], ids=["stop", "length"])
def test_the_ledger_equals_the_servers_usage(
    server: Server, tmp_path: Path, question: str, finish: str, include_usage: bool
) -> None:
    direct = ask(server, question)
    before = server.counters()
    with Weir(tmp_path, config(server)) as weir:
        reply = ask(weir, question, include_usage=include_usage)
        call, totals = weir.call(reply.request_id, KEY), weir.usage(KEY)
    counted = server.counters() - before
    tell(
        question=question,
        answer=f"{reply.text!r} ({reply.pieces} pieces, {reply.finish_reason})",
        client_saw=reply.tokens or "no usage",
        asked_directly=direct.tokens,
        server_counted=counted,
        ledger=ledger_line(call, "cost_usd"),
    )

    assert (reply.text, reply.pieces, reply.finish_reason) == (direct.text, direct.pieces, finish)
    assert reply.pieces > 1
    assert direct.tokens == counted
    assert reply.tokens == (counted if include_usage else None)
    assert (call["status"], call["estimated"]) == ("complete", False)
    assert Tokens(call["input_tokens"], call["output_tokens"]) == counted
    assert Tokens(totals["input_tokens"], totals["output_tokens"]) == counted
    assert call["cost_usd"] == totals["spent_usd"] == counted.usd
    assert (totals["calls"], totals["held_usd"], totals["unsettled_usd"]) == (1, 0, 0)


def test_input_from_the_servers_prompt_cache_is_charged_at_the_cache_rate(
    server: Server, tmp_path: Path
) -> None:
    whole = ask(server, SHORT).tokens
    assert whole
    before = server.counters()
    with Weir(tmp_path, config(server)) as weir:
        reply = ask(weir, SHORT, cache=True)
        call = weir.call(reply.request_id, KEY)
    counted = server.counters() - before
    tell(client_saw=reply.tokens, server_counted=f"{counted} (not cached)", ledger=f"${call['cost_usd']}")

    expected = Tokens(whole.input, counted.output, cached=whole.input - counted.input)
    assert expected.cached > 0
    assert reply.tokens == expected
    assert (call["cost_usd"], call["estimated"]) == (expected.usd, False)


def test_a_small_budget_stops_the_model(server: Server, tmp_path: Path) -> None:
    budget = Decimal("0.004")
    each = ask(server, LONG).tokens
    assert each
    before = server.counters()
    answered = 0
    with Weir(tmp_path, config(server, float(budget))) as weir:
        with pytest.raises(openai.RateLimitError) as refusal:
            while answered * each.usd <= budget:
                ask(weir, LONG)
                answered += 1
        totals = weir.usage(KEY)
    counted = server.counters() - before
    tell(
        budget=f"${budget}",
        answered=f"{answered} calls at ${each.usd}",
        then=refusal.value.message,
        server_counted=counted,
        ledger=ledger_line(totals, "spent_usd"),
    )

    assert refusal.value.code == "budget_exceeded"
    assert refusal.value.response.headers["x-should-retry"] == "false"
    assert answered > 0
    # The refused call never reached the model.
    assert counted == Tokens(answered * each.input, answered * each.output)
    assert Tokens(totals["input_tokens"], totals["output_tokens"]) == counted
    assert totals["spent_usd"] == counted.usd <= budget
    assert (totals["held_usd"], totals["unsettled_usd"]) == (0, 0)


@pytest.mark.parametrize("cap", [500, 2], ids=["room", "cut-off"])
def test_a_real_diff_is_reviewed(server: Server, tmp_path: Path, cap: int) -> None:
    """The model is too small to review well, so this checks only what must hold whatever it says."""
    settings = config(server)
    settings["models"]["smol"]["targets"][0]["max_output_tokens"] = cap
    checkout = Checkout(tmp_path, settings)
    lines = ["def mean(values):", "    return sum(values) / len(values)"]
    checkout.write("mean.py", *lines)
    checkout.commit()
    lines[1] += " - 1"
    checkout.write("mean.py", *lines)
    before = server.counters()
    process = checkout.start("--format=json", f"--max-output-tokens={cap}")
    result = json.loads(process.communicate(timeout=150)[0], parse_float=Decimal)
    counted = server.counters() - before
    tell(server_counted=counted, cost=result["est_cost_usd"], review=result["result"])

    assert Tokens(result["prompt_tokens"], result["completion_tokens"]) == counted and counted.output
    assert result["est_cost_usd"] == counted.usd
    (file,) = result["files"]
    outcome = (process.returncode, file["status"], result["summary"]["complete"])
    assert outcome == (1, "failed", False) or (cap > 2 and outcome == (0, "reviewed", True))
    for finding in result["findings"]:
        assert finding["side"] != "new" or finding["code"] == lines[finding["line"] - 1]
