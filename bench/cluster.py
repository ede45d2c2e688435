"""Weir and Redis together, beside the embedded store. Exits with 1 if it misses the target."""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import report
from contenders import Weir
from processes import CONTENDER_CORE, BenchError, Server, explain, free_port, prepare_machine, serving
from rig import Rig, Workload
from scenarios import SETTLE_S
from traffic import CLIENT_KEY

MOST_RATIO = 2
KEYS = 1000


@dataclass(frozen=True)
class Case:
    label: str
    workload: Workload
    has_target: bool = False
    keys: int = 1
    header: bytes = b""


CASES = [
    Case("A call, 512 connections", Workload(connections=512, calls=60_000), has_target=True),
    Case("A call, 64 connections", Workload(connections=64, calls=30_000), has_target=True),
    Case(f"A call, 512 connections, {KEYS:,} keys", Workload(connections=512, calls=30_000), True, KEYS),
    Case("A call, one connection", Workload(connections=1, calls=1_000)),
    Case(
        "A job, 512 connections",
        Workload(connections=512, calls=10_000),
        header=b"Prefer: respond-async, wait=50\r\n",
    ),
]


@contextmanager
def redis_server(program: str, folder: Path) -> Iterator[Server]:
    """With the settings that Weir asks for: it syncs every write."""
    port = free_port()
    settings = {
        "port": port,
        "bind": "127.0.0.1",
        "dir": folder,
        "appendonly": "yes",
        "appendfsync": "always",
    }
    command = [
        program,
        "--save",
        "",
        *(word for name, value in settings.items() for word in (f"--{name}", value)),
    ]
    with serving(command, port, CONTENDER_CORE, folder / "redis.log") as server:
        yield server


def rewrite_requests(rig: Rig, case: Case) -> list[str]:
    """Returns the keys that they use."""
    keys = [CLIENT_KEY, *(f"{CLIENT_KEY}-{number}" for number in range(1, case.keys))]
    usual = [file.read_bytes().replace(b"\r\n", b"\r\n" + case.header, 1) for file in rig.chat.request_files]
    rig.chat.request_files[:] = [
        rig.write(
            f"keyed-{n}", usual[n % len(usual)].replace(CLIENT_KEY.encode(), keys[n % len(keys)].encode())
        )
        for n in range(max(len(usual), len(keys)))
    ]
    return keys


def sample(rig: Rig, weir: Weir, *servers: Server) -> list[float]:
    """Each server's µs of CPU a call, and then the median latency."""
    before = [server.cpu_ns() for server in servers]
    load = rig.load(weir, servers[0], rig.workload.calls)
    time.sleep(SETTLE_S)
    spent = [server.cpu_ns() - earlier for server, earlier in zip(servers, before, strict=True)]
    return [*(ns / rig.workload.calls / 1e3 for ns in spent), load.p50_ns / 1e3]


def measure(case: Case, options: argparse.Namespace, folder: Path) -> tuple[list[str], bool]:
    weir, rig = Weir(options.build), Rig(options.build, folder, case.workload)
    keys = rewrite_requests(rig, case)
    with ExitStack() as running:
        upstream = running.enter_context(rig.upstream())
        redis = running.enter_context(redis_server(options.redis, folder))
        alone, node = (
            running.enter_context(
                weir.serving_with(folder, "cluster.yaml", upstream_port=upstream.port, keys=keys, store=store)
            )
            for store in ("", f"redis: redis://127.0.0.1:{redis.port}")
        )
        rounds = [
            sample(rig, weir, alone) + sample(rig, weir, node, redis) for _ in range(options.rounds + 1)
        ]
        for server in (alone, node):
            weir.audit(server, len(rounds) * case.workload.calls)
    alone_us, alone_wait, node_us, redis_us, wait = map(statistics.median, zip(*rounds[1:], strict=True))
    ratio = (node_us + redis_us) / alone_us
    is_met = ratio <= MOST_RATIO or not case.has_target
    figures = [f"{us:.1f}" for us in (alone_us, node_us, redis_us)]
    result = "" if not case.has_target else "met" if is_met else "**missed**"
    return [case.label, *figures, f"{ratio:.2f}x", result, f"{alone_wait:,.0f} and {wait:,.0f}"], is_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=lambda path: Path(path).resolve(), default="build")
    parser.add_argument("--rounds", type=int, default=3, help="after one to warm up (default: 3)")
    parser.add_argument("--redis", default=shutil.which("redis-server"), help="the server's program")
    parser.add_argument("--only", type=int, nargs="+", metavar="ROW", help="from 1 (default: all)")
    options = parser.parse_args()
    results = []
    try:
        prepare_machine()
        for number, case in enumerate(CASES, 1):
            if number in (options.only or [number]):
                with tempfile.TemporaryDirectory(prefix="bench-", dir=options.build) as folder:
                    results.append(measure(case, options, Path(folder)))
    except (BenchError, OSError) as error:
        sys.exit(explain(error))
    header = [
        "CPU, µs",
        "Embedded",
        "Node",
        "Redis",
        "Both / embedded",
        f"≤ {MOST_RATIO}x",
        "Latency, p50, µs",
    ]
    print(report.table(header, [row for row, _ in results]))
    if not all(is_met for _, is_met in results):
        sys.exit("bench: missed the target of cluster mode")


if __name__ == "__main__":
    main()
