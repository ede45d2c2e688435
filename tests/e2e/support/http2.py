"""Providers that speak HTTP/2: Hypercorn as it comes, and a server on h2 whose frames a test can script."""

import asyncio
import contextlib
import json
import socket
import ssl
import threading

import h2.config
import h2.connection
import h2.events
import h2.exceptions
import h2.settings
import hypercorn.asyncio
import hypercorn.config
from hyperframe.frame import GoAwayFrame

from support.provider import DONE, OPENING, STOP, Exchange, Provider, completion, delta, usage


class Stream(Exchange):
    """An Exchange on one stream. `reset` is the code with which Weir has reset it."""

    def __init__(self, peer, number, headers):
        super().__init__(headers[":path"], headers, bytearray(), None, None)
        self.peer, self.number, self.reset, self.sent = peer, number, None, 0

    @property
    def text(self):
        return self.json["messages"][0]["content"]

    @property
    def window(self):
        return self.peer.h2.local_flow_control_window(self.number)

    def fields(self, fields, end=False):
        self.peer.h2.send_headers(self.number, [(name, str(value)) for name, value in fields.items()], end)
        self.peer.flush()

    async def head(self, status=200, headers=None):
        self.fields({":status": status, "content-type": "text/event-stream"} | (headers or {}))

    async def write(self, data):
        while data:
            await self.peer.until(lambda: self.window > 0)
            size = min(len(data), self.window, self.peer.h2.max_outbound_frame_size)
            self.peer.h2.send_data(self.number, data[:size])
            self.peer.flush()
            data, self.sent = data[size:], self.sent + size

    async def pieces(self, *pieces):
        for piece in pieces:
            await self.write(piece)

    async def end(self):
        self.peer.h2.end_stream(self.number)
        self.peer.flush()

    async def reply(self, body, status=200, headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        usual = {"content-type": "application/json", "content-length": len(data)}
        await self.stream(data, status=status, headers=usual | (headers or {}))

    async def abort(self, code):
        self.peer.h2.reset_stream(self.number, code)
        self.peer.flush()

    def close(self):
        self.peer.writer.close()


class Peer:
    """One connection. While `is_deaf`, it drops all that comes, as a network that has forgotten it would."""

    def __init__(self, writer, settings):
        self.writer, self.streams, self.changed = writer, {}, asyncio.Event()
        self.is_deaf = self.is_closed = False
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(False, "utf-8"))
        self.h2.local_settings = h2.settings.Settings(False, settings)
        self.h2.initiate_connection()
        self.flush()

    def flush(self):
        self.writer.write(self.h2.data_to_send())

    def go_away(self, last):
        """Behind h2's back, since it would refuse to finish the other streams."""
        self.writer.write(GoAwayFrame(last_stream_id=last).serialize())

    async def until(self, condition):
        while not condition():
            self.changed.clear()
            await self.changed.wait()


class Http2Provider(Provider):
    """`script` runs once a request is whole, or at its head if `is_hasty`. A client may choose HTTP/1.1."""

    def __init__(self, authority):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1", "llm.test").configure_cert(context)
        context.set_alpn_protocols(["h2", "http/1.1"])
        self.context, self.settings, self.peers, self.scripts = context, {}, [], set()
        self.is_hasty = False
        super().__init__(context)
        self.url = self.url.replace("http:", "https:")

    async def run(self, stream):
        with contextlib.suppress(h2.exceptions.StreamClosedError):
            await self.script(stream)

    def take(self, peer, event):
        stream = peer.streams.get(getattr(event, "stream_id", 0))
        if isinstance(event, h2.events.RequestReceived):
            stream = peer.streams[event.stream_id] = Stream(peer, event.stream_id, dict(event.headers))
        elif isinstance(event, h2.events.DataReceived) and not self.is_hasty:
            stream.body += event.data
            peer.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, h2.events.StreamReset):
            stream.reset = event.error_code
        if isinstance(event, h2.events.RequestReceived if self.is_hasty else h2.events.StreamEnded):
            self.requests.append(stream)
            self.scripts.add(asyncio.create_task(self.run(stream)))

    async def serve(self, reader, writer):
        if writer.get_extra_info("ssl_object").selected_alpn_protocol() != "h2":
            return await super().serve(reader, writer)
        self.connections += 1
        self.peers.append(peer := Peer(writer, self.settings))
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            while data := await reader.read(65536):
                for event in [] if peer.is_deaf else peer.h2.receive_data(data):
                    self.take(peer, event)
                peer.flush()
                peer.changed.set()
        peer.is_closed = True


class Hypercorn:
    """Answers with the text that it was sent. `seen` has the ASGI scope of each request."""

    def __init__(self, authority, folder):
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"https://127.0.0.1:{listener.getsockname()[1]}/v1"
        self.config = hypercorn.config.Config()
        self.config.bind = [f"fd://{listener.detach()}"]
        self.config.certfile = self.config.keyfile = str(folder / "server.pem")
        self.config.graceful_timeout = 0
        self.seen, self.stopping = [], threading.Event()

    async def app(self, scope, receive, send):
        if scope["type"] != "http":
            return
        self.seen.append(scope)
        body, more = bytearray(), True
        while more:
            message = await receive()
            body, more = body + message["body"], message["more_body"]
        request = json.loads(body)
        text = request["messages"][0]["content"]
        pieces = [json.dumps(completion(text, usage=usage(1, 1))).encode()]
        if request.get("stream"):
            pieces = [OPENING, *map(delta, text), STOP, DONE]
        await send({"type": "http.response.start", "status": 200, "headers": [(b"x-request-id", b"theirs")]})
        for piece in pieces:
            await send({"type": "http.response.body", "body": piece, "more_body": True})
        await send({"type": "http.response.body"})

    def __enter__(self):
        serving = hypercorn.asyncio.serve(
            self.app, self.config, shutdown_trigger=lambda: asyncio.to_thread(self.stopping.wait)
        )
        self.thread = threading.Thread(target=asyncio.run, args=[serving])
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.thread.join()
