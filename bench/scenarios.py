"""What is measured, how, and what Weir is meant to reach."""

import signal
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from contenders import Contender
from processes import Server
from rig import Rig, Workload

SETTLE_S = 1.5  # Weir fills its ledger from the journal about once a second, and that work counts

Sample = dict[str, float]
Samples = Generator[tuple[Contender, Sample], None, None]


@dataclass(frozen=True)
class Figure:
    key: str
    label: str
    max_ratio: float | None = None  # to nginx
    max_value: float | None = None


@dataclass(frozen=True)
class Scenario:
    name: str
    measure: Callable[[Rig, Sequence[Contender], int], Samples]
    workload: Workload
    figures: list[Figure]


def interleaved(contenders: Sequence[Contender], rounds: int) -> Iterator[Contender]:
    """Each round begins with the next contender, so that none always has the first turn."""
    for first in range(rounds):
        for turn in range(len(contenders)):
            yield contenders[(first + turn) % len(contenders)]


def sample_cpu(rig: Rig, contender: Contender, server: Server, upstream: Server) -> Sample:
    before_ns, upstream_before_ns = server.cpu_ns(), upstream.cpu_ns()
    load = rig.load(contender, server, rig.workload.calls)
    under_load_ns, upstream_ns = server.cpu_ns() - before_ns, upstream.cpu_ns() - upstream_before_ns
    time.sleep(SETTLE_S)
    units = rig.events if rig.streamed else rig.workload.calls
    sample = {
        "cpu_us": (server.cpu_ns() - before_ns) / units / 1e3,
        "p50_us": load.p50_ns / 1e3,
        "p99_us": load.p99_ns / 1e3,
        "per_second": units / load.wall_ns * 1e9,
        "contender_busy": under_load_ns / load.wall_ns,
        "load_busy": load.cpu_ns / load.wall_ns,
        "upstream_busy": upstream_ns / load.wall_ns,
    }
    if rig.streamed:
        sample["events_a_read"] = rig.events / load.reads
    return sample


def measure_cpu(rig: Rig, contenders: Sequence[Contender], rounds: int) -> Samples:
    warm_up_calls = max(rig.workload.connections, rig.workload.calls // 4)
    with rig.upstream() as upstream, ExitStack() as running:
        servers = {
            each: running.enter_context(each.serving(rig.scratch, upstream, rig.workload.cached))
            for each in contenders
        }
        for contender, server in servers.items():
            rig.load(contender, server, warm_up_calls)
        time.sleep(SETTLE_S)
        for contender in interleaved(contenders, rounds):
            yield contender, sample_cpu(rig, contender, servers[contender], upstream)
        for contender, server in servers.items():
            contender.audit(server, warm_up_calls + rounds * rig.workload.calls)


def measure_growth(rig: Rig, contenders: Sequence[Contender], rounds: int) -> Samples:
    """The workload, in turn with one of as many bytes in calls that are ten times as long."""
    folder = rig.scratch / "long"
    folder.mkdir()
    calls, prompt_bytes = rig.workload.calls // 10, rig.workload.prompt_bytes * 10
    long_rig = Rig(rig.build, folder, replace(rig.workload, calls=calls, prompt_bytes=prompt_bytes))
    with (
        closing(measure_cpu(rig, contenders, rounds)) as shorts,
        closing(measure_cpu(long_rig, contenders, rounds)) as longs,
    ):
        for (contender, short), (_, long) in zip(shorts, longs, strict=True):
            short_ns = short["cpu_us"] * 1e3 / rig.client(contender).body_bytes
            long_ns = long["cpu_us"] * 1e3 / long_rig.client(contender).body_bytes
            yield contender, long | {"short_ns": short_ns, "long_ns": long_ns, "growth": long_ns / short_ns}


def sample_memory(rig: Rig, contender: Contender) -> Sample:
    """Starts the contender afresh, since a warm one would reuse memory that it already has."""
    streams = rig.workload.calls
    with rig.upstream(held=True) as upstream, contender.serving(rig.scratch, upstream) as server:
        time.sleep(0.3)  # nginx listens before its worker exists
        idle_kib = server.resident_kib()
        sample = {"idle_mib": idle_kib / 1024}

        def weigh_and_release() -> None:
            sample["stream_kib"] = (server.resident_kib() - idle_kib) / streams
            upstream.process.send_signal(signal.SIGUSR1)

        rig.load(contender, server, streams, weigh_and_release)
        contender.audit(server, streams)
    return sample


def measure_memory(rig: Rig, contenders: Sequence[Contender], rounds: int) -> Samples:
    for contender in interleaved(contenders, min(rounds, 3)):  # it hardly varies
        yield contender, sample_memory(rig, contender)


SCENARIOS = [
    Scenario(
        "small",
        measure_cpu,
        Workload(connections=64, calls=40_000),
        [Figure("cpu_us", "CPU a call, 1 KB prompt, 64 connections, µs", max_ratio=1.5)],
    ),
    Scenario(
        "single",
        measure_cpu,
        Workload(connections=1, calls=6_000),
        [
            Figure("cpu_us", "CPU a call, 1 KB prompt, one connection, µs"),
            Figure("p50_us", "Latency, one connection, p50, µs"),
            Figure("p99_us", "Latency, one connection, p99, µs"),
        ],
    ),
    Scenario(
        "large",
        measure_cpu,
        Workload(connections=64, calls=10_000, prompt_bytes=100_000),
        [Figure("cpu_us", "CPU a call, 100 KB prompt, 64 connections, µs", max_ratio=2)],
    ),
    Scenario(
        "stream",
        measure_cpu,
        Workload(connections=400, calls=400, streamed_tokens=150),
        [Figure("cpu_us", "CPU a streamed event, 400 streams, µs", max_ratio=1.1)],
    ),
    Scenario(
        "translated",
        measure_cpu,
        Workload(connections=64, calls=40_000, translated=True),
        [Figure("cpu_us", "CPU a translated call, 1 KB prompt, 64 connections, µs", max_ratio=1.5)],
    ),
    Scenario(
        "translated-stream",
        measure_cpu,
        Workload(connections=400, calls=400, streamed_tokens=150, translated=True),
        [Figure("cpu_us", "CPU a translated event, 400 streams, µs", max_ratio=1.25)],
    ),
    Scenario(
        "agent",
        measure_growth,
        Workload(connections=64, calls=10_000, prompt_bytes=100_000, translated=True, agent=True),
        [
            Figure("short_ns", "CPU a byte, translated 100 KB agent conversation, ns"),
            Figure("long_ns", "CPU a byte, translated 1 MB agent conversation, ns"),
            Figure("growth", "CPU a byte, 1 MB over 100 KB", max_value=1),
        ],
    ),
    Scenario(
        "hit",
        measure_cpu,
        Workload(connections=64, calls=40_000, cached=True),
        [Figure("cpu_us", "CPU a cache hit, 1 KB prompt, 64 connections, µs", max_ratio=1)],
    ),
    Scenario(
        "large-hit",
        measure_cpu,
        Workload(connections=64, calls=10_000, prompt_bytes=100_000, cached=True),
        [Figure("cpu_us", "CPU a cache hit, 100 KB prompt, 64 connections, µs", max_ratio=1)],
    ),
    Scenario(
        "memory",
        measure_memory,
        Workload(connections=8_000, calls=8_000, streamed_tokens=2),
        [
            Figure("stream_kib", "Memory an open stream, 8,000 open, KiB", max_value=8),
            Figure("idle_mib", "Idle resident memory, MiB"),
        ],
    ),
]
