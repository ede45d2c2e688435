"""A provider whose every byte a test can script, and which keeps its own bill."""

import asyncio
import contextlib
import json
import threading
from dataclasses import dataclass
from decimal import Decimal

DONE = b"data: [DONE]\n\n"
PRICE = {"input": 2, "output": 10, "cache_read": 0.2, "cache_write": 2.5, "cache_write_1h": 4}


def cost(input_tokens, output_tokens):
    return Decimal(input_tokens * PRICE["input"] + output_tokens * PRICE["output"]) / 1_000_000


def usage(input_tokens, output_tokens, **more):
    total = input_tokens + output_tokens
    return {"prompt_tokens": input_tokens, "completion_tokens": output_tokens, "total_tokens": total} | more


def completion(text="Hi", **fields):
    message = {"role": "assistant", "content": text, "refusal": None}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}
    return {"id": "c", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]} | fields


def event(data):
    return b"data: %b\n\n" % json.dumps(data, ensure_ascii=False).encode()


def chunk(choices, **fields):
    return event(
        {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices}
        | fields
    )


def delta(text=None, finish=None, index=0, **fields):
    change = ({} if text is None else {"content": text}) | fields
    return chunk([{"index": index, "delta": change, "finish_reason": finish}])


OPENING = delta("", role="assistant")
STOP = delta(finish="stop")


def usage_chunk(input_tokens, output_tokens):
    return chunk([], usage=usage(input_tokens, output_tokens))


@dataclass
class Exchange:
    """One request, and the means to answer it."""

    target: str
    headers: dict
    body: bytes
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    hung_up: bool = False

    @property
    def json(self):
        return json.loads(self.body)

    async def write(self, data):
        self.writer.write(data)
        await self.writer.drain()

    async def head(self, status=200, headers=None):
        """Each later piece is a chunk, which reaches Weir's parsers apart from its neighbours."""
        headers = {"content-type": "text/event-stream", "transfer-encoding": "chunked"} | (headers or {})
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        await self.write(f"HTTP/1.1 {status} X\r\n{lines}\r\n".encode())

    async def pieces(self, *pieces):
        await self.write(b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces if piece))

    async def end(self):
        await self.write(b"0\r\n\r\n")

    async def stream(self, *pieces, status=200, headers=None):
        await self.head(status, headers)
        await self.pieces(*pieces)
        await self.end()

    async def reply(self, body, status=200, headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"content-type": "application/json", "content-length": len(data)} | (headers or {})
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        await self.write(f"HTTP/1.1 {status} X\r\n{lines}\r\n".encode() + data)

    async def answer(self, input_tokens=100, output_tokens=20):
        """As OpenAI would: a stream has usage only if it was asked for."""
        request = self.json
        if not request.get("stream"):
            return await self.reply(completion(usage=usage(input_tokens, output_tokens)))
        asked = (request.get("stream_options") or {}).get("include_usage")
        report = usage_chunk(input_tokens, output_tokens) if asked else b""
        await self.stream(OPENING, delta("H"), delta("i"), STOP, report, DONE)

    async def until_hang_up(self):
        with contextlib.suppress(ConnectionError):
            await self.reader.read()
        self.hung_up = True

    def close(self):
        self.writer.close()


class Provider:
    """Set `script` to an async function of an Exchange."""

    def __init__(self, tls=None, host="127.0.0.1"):
        self.script = Exchange.answer
        self.requests = []
        self.connections = 0
        self.loop = asyncio.new_event_loop()
        start = asyncio.start_server(self.serve, host, 0, ssl=tls, backlog=4096)
        self.server = self.loop.run_until_complete(start)
        self.port = self.server.sockets[0].getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self.thread = threading.Thread(target=self.loop.run_forever)
        self.thread.start()

    async def serve(self, reader, writer):
        self.connections += 1
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
            while not writer.is_closing():
                start, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
                body = await reader.readexactly(int(headers.get("content-length", 0)))
                self.requests.append(Exchange(start.split()[1], headers, body, reader, writer))
                await self.script(self.requests[-1])

    def streams(self, *pieces, **options):
        self.script = lambda exchange: exchange.stream(*pieces, **options)

    def replies(self, body, **options):
        self.script = lambda exchange: exchange.reply(body, **options)

    def gate(self, then=Exchange.answer, first=None):
        """Holds every answer, after running `first`, until the function that it returns is called."""
        opened = asyncio.Event()

        async def script(exchange):
            if first:
                await first(exchange)
            await opened.wait()
            await then(exchange)

        self.script = script
        return lambda: self.loop.call_soon_threadsafe(opened.set)

    async def shut_down(self):
        self.server.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self.shut_down(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()
