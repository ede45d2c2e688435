"""Just enough HTTP/1.1 for scripted providers and their clients to share one event loop on loopback."""

import argparse
import asyncio
import signal
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import traffic
from contenders import Weir
from processes import BenchError, allow_descriptors, explain

JSON = {"Content-Type": "application/json"}
EVENTS = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}
LAST_CHUNK = b"0\r\n\r\n"
BROKEN = (ConnectionError, asyncio.IncompleteReadError)

T = TypeVar("T")
Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Handler = Callable[[bytes, Connection], Awaitable[None]]  # takes a request's body, and writes the reply


@dataclass(frozen=True)
class Message:
    start_line: str
    body: bytes
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def status(self) -> int:
        return int(self.start_line.split()[1])


async def read_message(reader: asyncio.StreamReader) -> Message:
    start_line, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().splitlines()
    headers = dict(line.split(": ", 1) for line in lines if line)
    if "transfer-encoding" not in headers:
        return Message(start_line, await reader.readexactly(int(headers["content-length"])), headers)
    body = b""
    while piece := (await reader.readexactly(int(await reader.readuntil(b"\r\n"), 16) + 2))[:-2]:
        body += piece
    return Message(start_line, body, headers)


def reply_head(status: int, headers: Mapping[str, object]) -> bytes:
    return traffic.head(f"HTTP/1.1 {status} Scripted", headers)


def reply(status: int, headers: Mapping[str, object], body: bytes) -> bytes:
    return reply_head(status, {**JSON, "Content-Length": len(body), **headers}) + body


def question(text: str, headers: Mapping[str, object], **fields: object) -> bytes:
    """A whole request for a chat of one turn."""
    body = traffic.compact({"model": "bench", "messages": [{"role": "user", "content": text}], **fields})
    usual = {"Host": "weir", **traffic.OPENAI_HEADERS, "Content-Length": len(body)}
    return traffic.head("POST /v1/chat/completions HTTP/1.1", {**usual, **headers}) + body


def embedding_reply(vector: list[float]) -> bytes:
    return reply(
        200, {}, traffic.compact({"data": [{"index": 0, "embedding": vector}], "usage": {"prompt_tokens": 9}})
    )


def refusal(status: int, kind: str, headers: Mapping[str, object]) -> bytes:
    """The body suits both OpenAI's dialect and Anthropic's."""
    error = {"type": kind, "message": "Please try again."}
    return reply(status, headers, traffic.compact({"type": "error", "error": error}))


def chunk(content: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(content), content)


@asynccontextmanager
async def providing(handle: Handler) -> AsyncIterator[int]:
    """Yields the port."""

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(*BROKEN, asyncio.CancelledError):
            while not writer.is_closing():
                await handle((await read_message(reader)).body, (reader, writer))
        writer.close()

    async with await asyncio.start_server(converse, "127.0.0.1", 0, backlog=4096) as server:
        yield server.sockets[0].getsockname()[1]


class Caller:
    """A client that never retries, and opens a connection whenever it has none idle."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.idle: list[Connection] = []

    async def call(self, request: bytes) -> Message:
        while self.idle and self.idle[-1][0].at_eof():
            self.idle.pop()[1].close()
        reader, writer = (
            self.idle.pop() if self.idle else await asyncio.open_connection("127.0.0.1", self.port)
        )
        writer.write(request)
        try:
            answer = await read_message(reader)
        except BROKEN as error:
            writer.close()
            return Message("HTTP/1.1 0", repr(error).encode())
        self.idle.append((reader, writer))
        return answer


async def offer(calls: Iterable[tuple[float, T]], call: Callable[[T], Coroutine[Any, Any, None]]) -> None:
    """Starts each call at its second from now, however the earlier ones fare, and waits for them all."""
    clock = asyncio.get_running_loop().time
    start = clock()
    async with asyncio.TaskGroup() as group:
        for due_s, argument in calls:
            await asyncio.sleep(start + due_s - clock())
            group.create_task(call(argument))


def judge(
    parser: argparse.ArgumentParser,
    measure: Callable[[Any, Weir, Path], Coroutine[Any, Any, dict[str, bool]]],
) -> None:
    """Runs `measure` with the options, Weir and a scratch folder. It returns whether each target is met."""
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, so that Weir stops too
    build = options.build.resolve()
    try:
        allow_descriptors()
        with tempfile.TemporaryDirectory(prefix="bench-", dir=build) as scratch:
            targets = asyncio.run(measure(options, Weir(build), Path(scratch)))
    except BenchError as error:
        sys.exit(explain(error))
    for target, is_met in targets.items():
        print(f"{'Met' if is_met else 'MISSED'}: {target}")
    sys.exit(not all(targets.values()))
