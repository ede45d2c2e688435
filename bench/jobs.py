"""Jobs beside direct calls, many streaming at once, and a long queue. Exits with 1 if it misses a target."""

import argparse
import json
import sqlite3
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing
from http.client import HTTPConnection
from pathlib import Path
from signal import SIGUSR1

from contenders import Weir, get
from processes import PATIENCE_S, BenchError, Server, explain, prepare_machine
from rig import Rig, Workload
from traffic import CLIENT_KEY, request_body

CALLS = 30_000
STREAMS = 5_000
DEQUEUED = 8_000
FLAT = 1.5  # the most that a figure may grow by


def serve(weir: Weir, folder: Path, upstream: Server, running: int) -> AbstractContextManager[Server]:
    return weir.serving_with(
        folder, "jobs.yaml", upstream_port=upstream.port, data_dir=folder / "data", running=running
    )


def submit(server: Server, streams: bool) -> None:
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE_S)) as connection:
        headers = {"Authorization": f"Bearer {CLIENT_KEY}", "Prefer": "respond-async"}
        connection.request("POST", "/v1/chat/completions", request_body(0, 1000, streams), headers)
        if (reply := connection.getresponse()).status != 202:
            raise BenchError(f"a job was answered {reply.status}")


def await_usage(server: Server, field: str, is_reached: Callable[[int], bool]) -> int:
    deadline = time.monotonic() + 60
    while not is_reached(value := int(json.loads(get(server.port, "/v1/usage")[1])[field])):
        if time.monotonic() > deadline:
            raise BenchError(f"{field} stayed at {value}")
        time.sleep(0.02)
    return value


def compare_rates(weir: Weir, build: Path, folder: Path) -> bool:
    """Each job is waited for, so its result is checked as a call's is."""
    rig = Rig(build, folder, Workload(connections=512, calls=CALLS))
    direct = {file: file.read_bytes() for file in rig.chat.request_files}
    rates: dict[bytes, list[float]] = {b"": [], b"Prefer: respond-async, wait=50\r\n": []}
    with rig.upstream() as upstream, serve(weir, folder, upstream, 1024) as server:
        for header in list(rates) * 3:
            for file, request in direct.items():
                file.write_bytes(request.replace(b"\r\n", b"\r\n" + header, 1))
            rates[header].append(CALLS / rig.load(weir, server, CALLS).wall_ns * 1e9)
        weir.audit(server, 6 * CALLS)
    calls, jobs = map(statistics.median, rates.values())
    print(
        f"A second: {calls:,.0f} calls; {jobs:,.0f} jobs accepted and finished, or {jobs / calls:.2f} of that"
    )
    return jobs >= calls / 5


def stream_at_once(weir: Weir, build: Path, folder: Path) -> bool:
    rig = Rig(build, folder, Workload(connections=1, calls=1, streamed_tokens=100))
    with rig.upstream(held=True) as upstream, serve(weir, folder, upstream, STREAMS) as server:
        with ThreadPoolExecutor(32) as pool:
            list(pool.map(lambda _: submit(server, True), range(STREAMS)))
        running = await_usage(server, "in_flight", lambda count: count == STREAMS)
        time.sleep(1)  # for the last of them to reach the upstream
        resident_kib = server.resident_kib()
        upstream.process.send_signal(SIGUSR1)
        await_usage(server, "calls", lambda count: count == STREAMS)
        failed = json.loads(get(server.port, "/v1/jobs?status=failed")[1])["data"]
    print(
        f"{running:,} streaming jobs ran at once in {resident_kib / 1024:.0f} MiB, and {len(failed)} failed"
    )
    return not failed


def multiply_queue(data_dir: Path, count: int) -> None:
    """Copies its one job, which is far quicker than a million requests."""
    with closing(sqlite3.connect(data_dir / "jobs.db")) as database, database:
        for table in ("jobs", "forms"):
            key, *rest = (column[1] for column in database.execute(f"PRAGMA table_info({table})"))
            database.execute(
                "WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < ?) "
                f"INSERT INTO {table} SELECT {key} + n, {', '.join(rest)} FROM copies, {table}",
                [count - 1],
            )


def dequeue(weir: Weir, build: Path, folder: Path, queued: int) -> tuple[float, float]:
    folder.mkdir()
    with Rig(build, folder, Workload(connections=1, calls=1)).upstream() as upstream:
        with serve(weir, folder, upstream, 0) as server:
            submit(server, False)
        multiply_queue(folder / "data", queued)
        with serve(weir, folder, upstream, 256) as server:
            first = await_usage(server, "calls", lambda count: count > 0)
            before_ns = server.cpu_ns()
            last = await_usage(server, "calls", lambda count: count >= DEQUEUED)
            job_us, resident_mib = (
                (server.cpu_ns() - before_ns) / max(last - first, 1) / 1e3,
                server.resident_kib() / 1024,
            )
    print(f"With {queued:,} queued: {job_us:.0f} µs of CPU to take and run a job, in {resident_mib:.1f} MiB")
    return job_us, resident_mib


def compare_queues(weir: Weir, build: Path, folder: Path) -> bool:
    short, long = (dequeue(weir, build, folder / str(queued), queued) for queued in (10_000, 1_000_000))
    return all(after <= FLAT * before for before, after in zip(short, long, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    build = parser.parse_args().build.resolve()
    missed = []
    try:
        prepare_machine()
        for measure in (compare_rates, stream_at_once, compare_queues):
            with tempfile.TemporaryDirectory() as folder:
                missed += [] if measure(Weir(build), build, Path(folder)) else [measure.__name__]
    except (BenchError, OSError) as error:
        sys.exit(explain(error))
    if missed:
        sys.exit(f"bench: missed the target of {', '.join(missed)}")


if __name__ == "__main__":
    main()
