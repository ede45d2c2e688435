"""Calls three targets, of which one at a time is failing, and holds Weir's ledger against their bills."""

import argparse
import asyncio
import json
import socket
import sqlite3
import struct
from collections import Counter, defaultdict
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import report
import scripting
import traffic
from contenders import Weir, get
from processes import BenchError

LEAST_SUCCESS = 0.9999
MOST_BILL_ERROR = 0.01  # of each whole bill, which estimates alone may cause
CALLS_A_SECOND = 550
BRIEF_SPELLS_S = 80  # of each cycle, which ends with one spell that outlasts an open breaker
LONG_SPELL_S = 65
FAULTS = ["reset", "stall", "throttle", "5xx"]
PRICES = {"a": (2, 10), "b": (3, 15), "c": (1, 4)}  # in millionths of a dollar a token, in and out
OUTPUT_TOKENS = 12
ADMIN_KEY = "wa-bench-Lr4TzWb9HsYd3FmPa6JuC8kQ2vXn7Gj1Ue5Ko0Bi"


@dataclass(frozen=True)
class Shape:
    request: bytes
    input_tokens: int
    is_streamed: bool
    parts: list[bytes]  # of the provider's answer

    @property
    def expected(self) -> bytes:
        """The client doesn't ask for a stream's usage."""
        return b"".join(self.parts[:-2] + self.parts[-1:] if self.is_streamed else self.parts)


def make_shapes(random: Random) -> dict[str, Shape]:
    """By the text of the last message, which is how a provider knows them."""
    shapes = {}
    for seed in range(64):
        size, is_streamed = random.randint(400, 4000), seed % 2 == 0
        body = traffic.request_body(seed, size, is_streamed)
        parts = (
            traffic.stream_events(size, OUTPUT_TOKENS)
            if is_streamed
            else [traffic.plain_reply(size, OUTPUT_TOKENS)]
        )
        shapes[last_text(body)] = Shape(traffic.request(body), size // 4, is_streamed, parts)
    return shapes


def last_text(body: bytes) -> str:
    return str(json.loads(body)["messages"][-1]["content"])


@dataclass(frozen=True)
class Bill:
    attempts: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    pico_usd: int = 0

    def __add__(self, other: "Bill") -> "Bill":
        return Bill(
            *(ours + theirs for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )


@dataclass
class Account:
    answered: Bill = field(default_factory=Bill)
    unanswered: Bill = field(default_factory=Bill)

    @property
    def pico_usd(self) -> int:
        return self.answered.pico_usd + self.unanswered.pico_usd


class Provider:
    """Bills an answer by the usage that it reports, a request that it read and never answered for its prompt
    alone, and nothing for one that it refused with a status."""

    def __init__(self, name: str, shapes: dict[str, Shape], random: Random) -> None:
        self.name, self.shapes, self.random = name, shapes, random
        self.fault: str | None = None
        self.faults: Counter[str] = Counter()
        self.account = Account()

    def bill(self, shape: Shape, output_tokens: int) -> Bill:
        input_price, output_price = PRICES[self.name]
        micro_usd = shape.input_tokens * input_price + output_tokens * output_price
        return Bill(1, shape.input_tokens, output_tokens, micro_usd * 10**6)

    async def handle(self, body: bytes, connection: scripting.Connection) -> None:
        _, writer = connection
        shape, fault = self.shapes[last_text(body)], self.fault
        await asyncio.sleep(self.random.uniform(0.01, 0.1))
        if fault:
            self.faults[fault] += 1
            await self.fail(fault, shape, connection)
            return
        self.account.answered += self.bill(shape, OUTPUT_TOKENS)
        if shape.is_streamed:
            writer.write(
                b"".join(
                    [
                        scripting.reply_head(200, scripting.EVENTS),
                        *map(scripting.chunk, shape.parts),
                        scripting.LAST_CHUNK,
                    ]
                )
            )
        else:
            writer.write(scripting.reply(200, {}, shape.expected))

    async def fail(self, fault: str, shape: Shape, connection: scripting.Connection) -> None:
        reader, writer = connection
        if fault == "throttle":
            advice = self.random.choice([{}, {"retry-after": 1}, {"retry-after": 2}])
            writer.write(scripting.refusal(429, "rate_limit_error", advice))
            return
        if fault == "5xx":
            writer.write(scripting.refusal(self.random.choice([500, 502, 503, 529]), "server_error", {}))
            return
        self.account.unanswered += self.bill(shape, 0)
        if shape.is_streamed and self.random.random() < 0.5:  # the stream opens, and no content follows
            writer.write(scripting.reply_head(200, scripting.EVENTS) + scripting.chunk(shape.parts[0]))
            await asyncio.sleep(0.005)
        if fault == "stall":
            await reader.read()
        elif not writer.is_closing():
            linger = struct.pack("ii", 1, 0)
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        writer.transport.abort()


async def rotate_faults(providers: list[Provider], random: Random) -> None:
    """There is always one that is failing. Brief spells last from 0.1 to 5 seconds."""
    failing = providers[0]
    while True:
        spells: list[float] = []
        while sum(spells) < BRIEF_SPELLS_S:
            spells.append(0.1 * 50 ** random.random())
        for spell_s in [*spells, LONG_SPELL_S]:
            failing = random.choice([each for each in providers if each is not failing])
            failing.fault = random.choice(FAULTS)
            await asyncio.sleep(spell_s)
            failing.fault = None


async def make_calls(
    port: int, count: int, shapes: list[Shape], random: Random
) -> tuple[Counter[str], list[float]]:
    """Returns the failures by their kind, and every call's seconds."""
    caller, clock = scripting.Caller(port), asyncio.get_running_loop().time
    failures: Counter[str] = Counter()
    seconds = []

    async def call(shape: Shape) -> None:
        start = clock()
        answer = await caller.call(shape.request)
        seconds.append(clock() - start)
        if answer.status != 200 or answer.body != shape.expected:
            failures[f"{answer.status} {answer.body[:110].decode(errors='replace')}"] += 1

    await scripting.offer(((number / CALLS_A_SECOND, random.choice(shapes)) for number in range(count)), call)
    return failures, sorted(seconds)


def read_report(port: int) -> dict[str, int]:
    status, body = get(port, "/admin/spend?by=upstream", ADMIN_KEY)
    if status != 200 or json.loads(body)["total"]["unsettled_usd"]:
        raise BenchError(f"/admin/spend answered {status} {body.decode()}")
    return {row["upstream"]: round(row["spent_usd"] * 10**6) * 10**6 for row in json.loads(body)["data"]}


def read_ledger(data_dir: Path) -> dict[str, Account]:
    """No report parts what was estimated from what was not, so this reads the attempts' own rows."""
    query = """SELECT upstream, flags & 1, count(*), sum(input), sum(output), sum(pico_usd)
               FROM attempts JOIN labels ON labels.id = label WHERE pico_usd > 0 GROUP BY 1, 2"""
    accounts: dict[str, Account] = defaultdict(Account)
    with closing(sqlite3.connect(data_dir / "ledger.db")) as ledger:
        for name, is_estimated, *sums in ledger.execute(query):
            setattr(accounts[name], "unanswered" if is_estimated else "answered", Bill(*sums))
    return accounts


def audit(providers: list[Provider], ledger: dict[str, Account], reported: dict[str, int]) -> dict[str, bool]:
    rows, errors, is_exact = [], [], True
    for provider in providers:
        theirs, ours = provider.account, ledger[provider.name]
        errors.append(ours.pico_usd / max(theirs.pico_usd, 1) - 1)
        is_exact &= (
            ours.answered == theirs.answered
            and ours.unanswered.attempts == theirs.unanswered.attempts
            and ours.pico_usd == reported.get(provider.name)
        )
        bills = [theirs.answered, ours.answered, theirs.unanswered, ours.unanswered]
        cells = [f"{bill.attempts:,}, ${bill.pico_usd / 1e12:.6f}" for bill in bills]
        rows.append([provider.name, *cells, f"{errors[-1]:+.2%}"])
    header = [
        "Attempts, cost",
        "Answered: billed",
        "Ledger, exact",
        "Unanswered: billed",
        "Ledger, estimated",
    ]
    print(report.table([*header, "Whole bill"], rows))
    billed = sum((provider.account.unanswered for provider in providers), Bill())
    estimated = sum((account.unanswered for account in ledger.values()), Bill())
    print(
        f"\nEstimates have {estimated.input_tokens:,} tokens in, for {billed.input_tokens:,} billed, "
        f"and {estimated.output_tokens:,} out, for none."
    )
    return {
        "every billed attempt is in the ledger, and reported usage is charged exactly": is_exact,
        f"with estimates, each bill is matched within {MOST_BILL_ERROR:.0%}": max(map(abs, errors))
        <= MOST_BILL_ERROR,
    }


async def measure(options: argparse.Namespace, weir: Weir, scratch: Path) -> dict[str, bool]:
    random = Random(options.seed)
    shapes = make_shapes(random)
    providers = [Provider(name, shapes, Random(random.random())) for name in PRICES]
    async with AsyncExitStack() as stack:
        upstreams, targets = {}, []
        for provider in providers:
            port = await stack.enter_async_context(scripting.providing(provider.handle))
            upstreams[provider.name] = {
                "provider": "openai-compatible",
                "base_url": f"http://127.0.0.1:{port}/v1",
            }
            price = dict(zip(("input", "output"), PRICES[provider.name], strict=True))
            targets.append({"upstream": provider.name, "model": "m", "price": price, "reasons": False})
        values = {"upstreams": json.dumps(upstreams), "targets": json.dumps(targets), "admin_key": ADMIN_KEY}
        server = stack.enter_context(
            weir.serving_with(scratch, "chaos.yaml", data_dir=scratch / "data", **values)
        )
        stack.callback(asyncio.create_task(rotate_faults(providers, Random(random.random()))).cancel)
        failures, seconds = await make_calls(server.port, options.calls, list(shapes.values()), random)
        reported = read_report(server.port)

    successes = options.calls - failures.total()
    print(f"{successes:,} of {options.calls:,} calls succeeded ({successes / options.calls:.3%}).")
    for kind, count in failures.most_common(10):
        print(f"{count:8,} got {kind}")
    print(", ".join(f"p{rank:g} {seconds[int(len(seconds) * rank / 100)]:.2f} s" for rank in (50, 99, 99.9)))
    faults = sum((provider.faults for provider in providers), Counter[str]())
    print(
        "Attempts that met a fault:", ", ".join(f"{faults[fault]:,} {fault}" for fault in FAULTS), end="\n\n"
    )
    return {
        "every kind of fault was met": len(faults) == len(FAULTS),
        f"{LEAST_SUCCESS:.2%} of calls succeed": successes >= LEAST_SUCCESS * options.calls,
        **audit(providers, read_ledger(scratch / "data"), reported),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=100_000)
    scripting.judge(parser, measure)


if __name__ == "__main__":
    main()
