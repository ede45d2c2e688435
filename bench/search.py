"""Times the semantic cache's search beside FAISS's flat index, and watches a stream while searches run.

Weir has one core for its loop and its searches together. A search's time is that of a whole call that looks
among all the vectors and misses, so it includes two calls to the provider.
"""

import argparse
import asyncio
import importlib
import itertools
import json
import sqlite3
import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from random import Random
from typing import Any

import report
import scripting
import traffic
from contenders import Weir
from processes import BenchError

DIMENSIONS = 384
QUERIES = 200
EVENT_GAP_S = 0.005
MOST_DELAY_MS = 10  # that searches may add to the 99th percentile of a stream's gaps
UNSTORED = {"cache-control": "no-store"}


class Provider:
    def __init__(self, queries: Any) -> None:
        self.embeddings: Iterator[bytes] = itertools.cycle(
            [scripting.embedding_reply(query.tolist()) for query in queries]
        )
        self.answer = scripting.reply(200, {}, traffic.plain_reply(100))

    async def handle(self, body: bytes, connection: scripting.Connection) -> None:
        request, writer = json.loads(body), connection[1]
        if not request.get("stream"):
            writer.write(next(self.embeddings) if "input" in request else self.answer)
            return
        writer.write(scripting.reply_head(200, scripting.EVENTS))
        for event in traffic.stream_events(100, 600):
            writer.write(scripting.chunk(event))
            await asyncio.sleep(EVENT_GAP_S)
        writer.write(scripting.LAST_CHUNK)


def multiply_entry(data_dir: Path, vectors: Any, random: Random) -> None:
    """Replaces the cache's one entry with a copy for each vector."""
    as_bytes = (vectors / abs(vectors).max(axis=1, keepdims=True) * 127).round().astype("int8")
    with closing(sqlite3.connect(data_dir / "cache.db")) as cache, cache:
        _, *columns, _ = cache.execute("SELECT * FROM memos").fetchone()
        cache.execute("DELETE FROM memos")
        rows = ((random.randbytes(32), *columns, vector.tobytes()) for vector in as_bytes)
        cache.executemany(f"INSERT INTO memos VALUES (?{', ?' * len(columns)}, ?)", rows)


async def look_up(caller: scripting.Caller, expected: str = "miss") -> float:
    start = time.perf_counter()
    reply = await caller.call(scripting.question("what is new", UNSTORED))
    if reply.headers.get("x-weir-cache") != expected:
        raise BenchError(f"a lookup got {reply}")
    return (time.perf_counter() - start) * 1000


async def gaps_of_stream(port: int) -> list[float]:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(scripting.question("Hello", {}, model="plain", stream=True))
    times = []
    while b"[DONE]" not in await reader.readuntil(b"\n\n"):
        times.append(time.perf_counter() * 1000)
    writer.close()
    return sorted(later - earlier for earlier, later in itertools.pairwise(times))


def time_faiss(vectors: Any, queries: Any) -> float:
    faiss = importlib.import_module("faiss")
    faiss.omp_set_num_threads(1)
    index = faiss.IndexFlatIP(DIMENSIONS)
    index.add(vectors)
    times = []
    for query in queries:
        start = time.perf_counter()
        index.search(query[None], 16)
        times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times)


async def measure(options: argparse.Namespace, weir: Weir, scratch: Path) -> dict[str, bool]:
    generator = importlib.import_module("numpy").random.default_rng(options.seed)
    vectors, queries = (
        generator.standard_normal((count, DIMENSIONS), "float32") for count in (options.vectors, QUERIES)
    )
    provider = Provider(queries)
    async with scripting.providing(provider.handle) as port:
        values = {"data_dir": scratch / "data", "upstream_port": port}
        with weir.serving_with(scratch, "semantic.yaml", **values) as server:
            await scripting.Caller(server.port).call(scripting.question("What is new?", {}))
        multiply_entry(scratch / "data", vectors, Random(options.seed))
        with weir.serving_with(scratch, "semantic.yaml", **values) as server:
            caller = scripting.Caller(server.port)
            ours = statistics.median([await look_up(caller) for _ in range(QUERIES)])
            quiet = await gaps_of_stream(server.port)
            stream = asyncio.create_task(gaps_of_stream(server.port))
            while not stream.done():
                await look_up(caller)
            provider.embeddings = itertools.repeat(scripting.embedding_reply(vectors[-1].tolist()))
            await look_up(caller, "semantic")  # or the vectors were not all searched
    theirs = time_faiss(vectors, queries)
    calm, busy = (gaps[len(gaps) * 99 // 100] for gaps in (quiet, stream.result()))
    figures = {
        "A call that searches, median": ours,
        "FAISS IndexFlatIP, one query on one thread, median": theirs,
        "A stream's gap, p99, with no searches": calm,
        "A stream's gap, p99, with searches back to back": busy,
    }
    rows = [[name, f"{figure:.1f}"] for name, figure in figures.items()]
    print(report.table([f"{options.vectors:,} vectors of {DIMENSIONS} dimensions", "ms"], rows), end="\n\n")
    return {
        "a search is as fast as FAISS's": ours <= theirs,
        "no stream is stalled": busy - calm <= MOST_DELAY_MS,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vectors", type=int, default=100_000)
    scripting.judge(parser, measure)


if __name__ == "__main__":
    main()
