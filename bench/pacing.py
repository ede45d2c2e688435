"""Offers Weir twice the token rate that a provider enforces, and tells it no rate."""

import argparse
import asyncio
import json
import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from random import Random

import messages
import report
import scripting
import traffic
from contenders import Weir

LEAST_USE = 0.95
MOST_THROTTLED = 0.01
OFFERED = 2
CALLS_A_SECOND = 10  # that the quota has room for, on average
SETTLED_S = 90  # by when a full bucket has drained and the line of waiting calls is at its longest
STREAMED_SHARE = 0.5
SHAPES = 400


class Bucket:
    """Holds a minute's worth, and refills steadily."""

    def __init__(self, limit: int, share: float = 1) -> None:
        self.limit = limit
        self.per_s = limit / 60
        self.level = limit * share
        self.at_s = time.monotonic()
        self.taken = 0

    def remaining(self) -> float:
        now_s = time.monotonic()
        self.level = min(self.level + (now_s - self.at_s) * self.per_s, self.limit)
        self.at_s = now_s
        return self.level

    def seconds_until(self, level: float) -> float:
        return max(level - self.remaining(), 0) / self.per_s

    def take(self, amount: int) -> None:
        self.level = self.remaining() - amount
        self.taken += amount


@dataclass(frozen=True)
class Shape:
    body: bytes
    cap: int
    output: int  # that the model will write, which Weir can't know

    @property
    def input(self) -> int:
        return len(self.body) // 4


def make_shape(random: Random) -> Shape:
    size = min(max(int(random.lognormvariate(7.7, 0.9)), 300), 30_000)
    request = json.loads(traffic.request_body(random.getrandbits(32), size, random.random() < STREAMED_SHARE))
    cap = random.choice([256, 512, 1024, 2048])
    return Shape(traffic.compact({**request, "max_tokens": cap}), cap, random.randint(10, min(cap, 600)))


class OpenAI:
    """Counts the larger of the cap and an estimate from characters, on arrival. A 429 has no Retry-After."""

    name = "openai"

    def on_arrival(self, shape: Shape) -> dict[str, int]:
        return {"requests": 1, "tokens": max(shape.input, shape.cap)}

    def on_finish(self, shape: Shape) -> dict[str, int]:
        return {}

    def headers(self, name: str, bucket: Bucket) -> dict[str, object]:
        minutes, seconds = divmod(round(bucket.seconds_until(bucket.limit), 3), 60)
        reset = f"{minutes:.0f}m" * (minutes > 0) + f"{seconds:.5g}s"
        figures = {"limit": bucket.limit, "remaining": max(int(bucket.remaining()), 0), "reset": reset}
        return {f"x-ratelimit-{figure}-{name}": value for figure, value in figures.items()}

    def advice(self, wait_s: float) -> dict[str, object]:
        return {}

    def request(self, body: bytes) -> bytes:
        return traffic.request(body)

    def plain(self, shape: Shape) -> bytes:
        return traffic.plain_reply(len(shape.body), shape.output)

    def stream(self, events: list[bytes]) -> bytes:
        return b"".join(events)


class Anthropic(OpenAI):
    """Counts input on arrival and output once it is written. Its figures are rounded to thousands of tokens
    and to seconds."""

    name = "anthropic"

    def on_arrival(self, shape: Shape) -> dict[str, int]:
        return {"requests": 1, "input-tokens": shape.input}

    def on_finish(self, shape: Shape) -> dict[str, int]:
        return {"output-tokens": shape.output}

    def headers(self, name: str, bucket: Bucket) -> dict[str, object]:
        remaining = max(int(bucket.remaining()), 0)
        full = datetime.fromtimestamp(time.time() + bucket.seconds_until(bucket.limit), UTC)
        figures = {
            "limit": bucket.limit,
            "remaining": remaining if name == "requests" else round(remaining, -3),
            "reset": f"{full:%Y-%m-%dT%H:%M:%SZ}",
        }
        return {f"anthropic-ratelimit-{name}-{figure}": value for figure, value in figures.items()}

    def advice(self, wait_s: float) -> dict[str, object]:
        return {"retry-after": math.ceil(wait_s)}

    def request(self, body: bytes) -> bytes:
        return messages.request(messages.body(body))

    def plain(self, shape: Shape) -> bytes:
        return messages.plain_reply(super().plain(shape)).replace(b"\x01", b"0")

    def stream(self, events: list[bytes]) -> bytes:
        return messages.stream(events).replace(b"\x01", b"0")


class Trial:
    """One provider, whose limit `scarce` binds and starts with the share `start`, behind its own Weir."""

    def __init__(self, form: OpenAI, scarce: str, start: float, shapes: list[Shape], seed: int) -> None:
        self.form, self.scarce, self.start, self.shapes = form, scarce, start, shapes
        self.random = Random(seed)
        self.buckets: dict[str, Bucket] = {}
        self.attempts: Counter[int] = Counter()
        self.answers: Counter[int] = Counter()

    def cost(self, shape: Shape) -> dict[str, int]:
        return self.form.on_arrival(shape) | self.form.on_finish(shape)

    def fill_buckets(self) -> None:
        for name in self.cost(self.shapes[0]):
            mean = sum(self.cost(shape)[name] for shape in self.shapes) / len(self.shapes)
            limit = round(mean * CALLS_A_SECOND * 60)
            self.buckets[name] = Bucket(limit, self.start) if name == self.scarce else Bucket(10 * limit)

    def headers(self, names: Iterable[str]) -> dict[str, object]:
        return {k: v for name in names for k, v in self.form.headers(name, self.buckets[name]).items()}

    def take(self, amounts: dict[str, int]) -> dict[str, object]:
        for name, amount in amounts.items():
            self.buckets[name].take(amount)
        return self.headers(amounts)

    async def handle(self, body: bytes, connection: scripting.Connection) -> None:
        _, writer = connection
        request = json.loads(body)
        shape = self.shapes[round(request["temperature"] * len(self.shapes))]
        needs = self.form.on_arrival(shape)
        wait_s = max(bucket.seconds_until(needs.get(name, 1)) for name, bucket in self.buckets.items())
        self.attempts[429 if wait_s else 200] += 1
        if wait_s:
            headers = self.headers(self.buckets) | self.form.advice(wait_s)
            await asyncio.sleep(0.03)
            writer.write(scripting.refusal(429, "rate_limit_error", headers))
            return
        headers = self.take(needs)  # which are stale by the time that they are sent
        await asyncio.sleep(self.random.uniform(0.2, 0.6))
        if request.get("stream"):
            writer.write(scripting.reply_head(200, scripting.EVENTS | self.headers(self.buckets) | headers))
        await asyncio.sleep(shape.output / 200)
        headers |= self.take(self.form.on_finish(shape))
        if request.get("stream"):
            events = traffic.stream_events(len(shape.body), 3)
            writer.write(scripting.chunk(self.form.stream(events)) + scripting.LAST_CHUNK)
        else:
            writer.write(scripting.reply(200, headers, self.form.plain(shape)))

    def arrivals(self) -> Iterator[tuple[float, int]]:
        due_s = 0.0
        while True:
            due_s += self.random.expovariate(OFFERED * CALLS_A_SECOND)
            yield due_s, self.random.randrange(len(self.shapes))

    async def call(self, caller: scripting.Caller, number: int) -> None:
        # The temperature, which every dialect passes on, tells the provider which shape this is.
        request = json.loads(self.shapes[number].body) | {"temperature": number / len(self.shapes)}
        self.answers[(await caller.call(self.form.request(traffic.compact(request)))).status] += 1

    async def watch(self, seconds: int) -> tuple[list[str], bool]:
        bucket = self.buckets[self.scarce]
        started_s = bucket.at_s
        await asyncio.sleep(SETTLED_S)
        settled_s, taken_early = time.monotonic(), bucket.taken
        await asyncio.sleep(seconds - SETTLED_S)
        now_s = time.monotonic()
        use = bucket.taken / (bucket.limit * self.start + bucket.per_s * (now_s - started_s))
        late_use = (bucket.taken - taken_early) / (bucket.per_s * (now_s - settled_s))
        throttled = self.attempts[429] / max(self.attempts.total(), 1)
        others = sum(count for status, count in self.answers.items() if status not in (200, 429))
        is_met = min(use, late_use) >= LEAST_USE and throttled < MOST_THROTTLED and not others
        return [
            f"{self.form.name}, {self.scarce}, {'full' if self.start else 'empty'}",
            f"{use:.1%}",
            f"{late_use:.1%}",
            f"{self.attempts[429]} of {self.attempts.total():,} ({throttled:.2%})",
            f"{self.answers[200]:,} / {self.answers[429]:,} / {others}",
            "met" if is_met else "**missed**",
        ], is_met

    async def run(self, port: int, seconds: int) -> tuple[list[str], bool]:
        self.fill_buckets()
        load = asyncio.create_task(
            scripting.offer(self.arrivals(), partial(self.call, scripting.Caller(port)))
        )
        try:
            return await self.watch(seconds)
        finally:
            load.cancel()
            with suppress(asyncio.CancelledError):
                await load


async def measure(options: argparse.Namespace, weir: Weir, scratch: Path) -> dict[str, bool]:
    random = Random(options.seed)
    shapes = [make_shape(random) for _ in range(SHAPES)]
    limits = [(OpenAI(), "tokens"), (Anthropic(), "input-tokens"), (Anthropic(), "output-tokens")]
    trials = [Trial(*limit, start, shapes, random.getrandbits(32)) for limit in limits for start in (1, 0)]
    async with AsyncExitStack() as stack:
        ports = []
        for trial in trials:
            port = await stack.enter_async_context(scripting.providing(trial.handle))
            serving = weir.serving_with(scratch, "pacing.yaml", provider=trial.form.name, upstream_port=port)
            ports.append(stack.enter_context(serving).port)
        runs = (trial.run(port, options.seconds) for trial, port in zip(trials, ports, strict=True))
        results = await asyncio.gather(*runs)
    header = ["Headers, limit, bucket at the start", "Quota used", f"After {SETTLED_S} s"]
    header += ["Attempts answered 429", "Calls: 200 / 429 / other", "Result"]
    print(report.table(header, [row for row, _ in results]))
    target = (
        f"{LEAST_USE:.0%} of each quota is used, with under {MOST_THROTTLED:.0%} of attempts answered 429"
    )
    return {target: all(is_met for _, is_met in results)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=180, choices=range(SETTLED_S + 30, 3601), metavar="N")
    scripting.judge(parser, measure)


if __name__ == "__main__":
    main()
