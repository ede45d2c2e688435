"""The canned upstream and the load generator, set up for one workload."""

import json
import subprocess
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import messages
import traffic
from contenders import Contender
from processes import LOAD_CORE, BenchError, Server, free_port, serving

PROMPTS = 8  # one prompt, repeated, would teach the branch predictor a parser's every turn
EVENT_GAP_MS = 10


@dataclass(frozen=True)
class Workload:
    connections: int
    calls: int
    prompt_bytes: int = 1_000
    streamed_tokens: int = 0  # none means a plain call
    translated: bool = False  # a contender that can translate is called in Messages; the upstream speaks chat
    cached: bool = False  # a contender that has a cache answers from it
    agent: bool = False  # the prompt is tool calls and their results


@dataclass(frozen=True)
class Client:
    expected_file: Path
    request_files: list[Path]
    body_bytes: float  # of the mean request


@dataclass(frozen=True)
class LoadFigures:
    wall_ns: int
    cpu_ns: int
    p50_ns: int
    p99_ns: int
    reads: int


class Rig:
    def __init__(self, build: Path, scratch: Path, workload: Workload) -> None:
        self.build = build
        self.scratch = scratch
        self.workload = workload
        self.streamed = workload.streamed_tokens > 0

        if self.streamed:
            events = traffic.stream_events(workload.prompt_bytes, workload.streamed_tokens)
            body = b"".join(events)
            head = {"Content-Type": "text/event-stream; charset=utf-8", "Transfer-Encoding": "chunked"}
            translation = messages.stream(events)
            del events[-2]  # the client doesn't ask for usage, so Weir has to ask and then remove it
            expected = events
        else:
            body = traffic.plain_reply(workload.prompt_bytes)
            head = {"Content-Type": "application/json", "Content-Length": str(len(body))}
            translation = messages.plain_reply(body)
            expected = [body]

        self.events = len(expected) * workload.calls
        self.reply_files = [self.write("head", traffic.reply_head(head)), self.write("body", body)]
        bodies = [
            traffic.agent_body(seed, workload.prompt_bytes)
            if workload.agent
            else traffic.request_body(seed, workload.prompt_bytes, self.streamed)
            for seed in range(PROMPTS)
        ]
        self.chat = self.translated = self.prepare("chat", b"".join(expected), bodies, traffic.request)
        if workload.translated:
            bodies = list(map(messages.body, bodies))
            self.translated = self.prepare("messages", translation, bodies, messages.request)

    def prepare(
        self, name: str, expected: bytes, bodies: list[bytes], frame: Callable[[bytes], bytes]
    ) -> Client:
        requests = [self.write(f"{name}-request-{seed}", frame(body)) for seed, body in enumerate(bodies)]
        return Client(self.write(f"{name}-expected", expected), requests, sum(map(len, bodies)) / len(bodies))

    def client(self, contender: Contender) -> Client:
        return self.translated if contender.translates else self.chat

    def write(self, name: str, content: bytes) -> Path:
        path = self.scratch / name
        path.write_bytes(content)
        return path

    def upstream(self, held: bool = False) -> AbstractContextManager[Server]:
        """A held upstream stops each stream after its first content, until it gets SIGUSR1."""
        port = free_port()
        command = [self.build / "bench-upstream", port, *self.reply_files]
        if self.streamed:
            command += [EVENT_GAP_MS, "held"] if held else [EVENT_GAP_MS]
        return serving(command, port, LOAD_CORE, self.scratch / "upstream.log")

    def load(
        self, contender: Contender, server: Server, calls: int, when_open: Callable[[], None] = lambda: None
    ) -> LoadFigures:
        """Makes and verifies the calls. `when_open` runs once every connection has had content."""
        command = [self.build / "bench-load", server.port, self.workload.connections, calls]
        client = self.client(contender)
        command += [client.expected_file, *client.request_files]
        with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
            assert process.stdout
            try:
                if process.stdout.readline():
                    when_open()
                figures = process.stdout.read()
            except BaseException:
                process.kill()
                raise
        if process.returncode != 0:
            raise BenchError("the load generator failed")
        return LoadFigures(**json.loads(figures))
