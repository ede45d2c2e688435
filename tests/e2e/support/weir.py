"""The real binary, as a child process, and a plain HTTP client for it."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import time
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BINARY = os.environ.get("WEIR_BINARY", str(ROOT / "build/weir"))
KEY = "weir-test-project-key"
ADMIN_KEY = "weir-test-admin-key"
PATIENCE = 30  # Seconds before a test gives up. No test measures time.


def environment(**extra):
    """Without the machine's proxy and provider keys, so that nothing can leave loopback."""
    kept = {
        k: v for k, v in os.environ.items() if not re.search("proxy|_API_KEY$|_BASE_URL$|^WEIR_", k, re.I)
    }
    return kept | extra


def run(*arguments, env=None, **options):
    """Runs a command that ends by itself."""
    command = [BINARY, *map(str, arguments)]
    options = {"text": True, "timeout": PATIENCE} | options
    result = subprocess.run(command, capture_output=True, env=environment(**(env or {})), **options)
    assert "Sanitizer" not in str(result.stderr) and result.returncode in (0, 1, 2, 3), result.stderr
    return result


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result


def peak_bytes(process):
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0])


def chat(text="Hello", **fields):
    return {"model": "alpha", "messages": [{"role": "user", "content": text}]} | fields


def events_of(body):
    """The data of each event: parsed, except for [DONE]."""
    blocks = re.sub(r"\r\n?", "\n", body.decode()).split("\n\n")
    lines = [
        [ln[5:].removeprefix(" ") for ln in block.split("\n") if ln.startswith("data:")] for block in blocks
    ]
    return [data if data == "[DONE]" else json.loads(data) for data in map("\n".join, lines) if data]


def text_of(events):
    choices = [choice for event in events if isinstance(event, dict) for choice in event.get("choices", [])]
    return "".join(choice["delta"].get("content") or "" for choice in choices)


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @classmethod
    def read(cls, response):
        return cls(response.status, response.headers, response.read())

    @property
    def json(self):
        return json.loads(self.body, parse_float=Decimal)

    @property
    def error(self):
        return self.json["error"]

    @property
    def events(self):
        return events_of(self.body)

    @property
    def dropped(self):
        return set(filter(None, self.headers.get("x-weir-dropped", "").split(", ")))

    @property
    def id(self):
        return self.headers["x-request-id"]


class Server:
    """A command that serves until it is stopped. It must then exit cleanly, which shows leaks under ASan."""

    def __init__(self, folder, arguments, env=None):
        self.folder, self.arguments, self.env = Path(folder), arguments, env or {}
        self.log_path = self.folder / f"{arguments[0]}.log"
        self.process = None

    def start(self):
        offset = len(self.log) if self.log_path.exists() else 0
        with self.log_path.open("ab") as log:
            command = [BINARY, *map(str, self.arguments)]
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment(**self.env),
                cwd=self.folder,
            )

        def announced():
            assert self.process.poll() is None, self.log
            return re.search(r"(?:listening on|URL is) (https?://127\.0\.0\.1:(\d+))", self.log[offset:])

        found = wait_for(announced)
        self.url, self.port = found[1], int(found[2])
        return self

    def stop(self):
        process, self.process = self.process, None
        if process:
            process.terminate()
            try:
                assert process.wait(PATIENCE) == 0, self.log
            finally:
                process.kill()

    def kill(self):
        self.process.kill()
        assert self.process.wait() == -signal.SIGKILL, self.log
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)

    def send(self, method, path, body=None, key=KEY, headers=None):
        """Returns the connection, for a test that reads the reply in its own way or not at all."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        authorization = {"authorization": f"Bearer {key}"} if key else {}
        connection.request(method, path, data, authorization | (headers or {}))
        return connection

    def request(self, method, path, body=None, **options):
        connection = self.send(method, path, body, **options)
        try:
            return Reply.read(connection.getresponse())
        finally:
            connection.close()

    def begin(self, body, **options):
        return self.send("POST", "/v1/chat/completions", body, **options)

    def post(self, body, **options):
        return self.request("POST", "/v1/chat/completions", body, **options)

    def ask(self, dialect, body, **options):
        path = {"chat": "chat/completions"}.get(dialect, dialect)
        return self.request("POST", f"/v1/{path}", body, **options)

    def get(self, path, key=KEY):
        reply = self.request("GET", path, key=key)
        assert reply.status == 200, reply.body
        return reply.json


class Weir(Server):
    def __init__(self, folder, config, env=None):
        self.data = Path(folder) / "data"
        self.config_path = Path(folder) / "weir.yaml"
        super().__init__(folder, ["serve", "--config", self.config_path], env)
        self.configure(config)

    def configure(self, config):
        self.config = {"listen": "127.0.0.1:0", "data_dir": str(self.data), "threads": 2} | config
        self.config_path.write_text(json.dumps(self.config, indent=2, ensure_ascii=False))

    def restart(self, config=None):
        self.stop()
        self.configure(config or self.config)
        return self.start()

    def admin(self, method, path, body=None):
        return self.request(method, "/admin" + path, body, key=ADMIN_KEY)

    def usage(self, key=KEY):
        return self.get("/v1/usage", key)

    def settled_usage(self, key=KEY):
        return wait_for(lambda: (usage := self.usage(key))["in_flight"] + usage["waiting"] == 0 and usage)

    def call(self, request_id, key=KEY):
        """The call's record, once it has ended."""
        return wait_for(
            lambda: (row := self.get(f"/v1/calls/{request_id}", key))["status"] != "running" and row
        )
