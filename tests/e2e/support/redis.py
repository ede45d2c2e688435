"""Real Redis servers on loopback, which the tests start themselves, and just enough of a client."""

import os
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from .weir import PATIENCE, wait_for

SERVER = os.environ.get("WEIR_REDIS_SERVER", "redis-server")
SAFE = {"appendonly": "yes", "appendfsync": "always", "save": '""'}


class RedisError(Exception):
    pass


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def read_reply(stream):
    line = stream.readline()
    if not line:
        raise ConnectionError("Redis hung up")
    kind, rest = line[:1], line[1:-2]
    if kind == b"-":
        raise RedisError(rest.decode())
    if kind == b"*":
        return [read_reply(stream) for _ in range(int(rest))]
    if kind == b"$":
        return None if rest == b"-1" else stream.read(int(rest) + 2)[:-2]
    return int(rest) if kind == b":" else rest


class Redis:
    """Settings are as in redis.conf, with _ for -. `lines` are added as they stand."""

    def __init__(self, folder, *arguments, lines=(), **settings):
        self.folder, self.arguments, self.port = Path(folder), arguments, free_port()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.password = settings.get("requirepass")
        usual = {"bind": "127.0.0.1", "port": self.port, "dir": self.folder} | ({} if arguments else SAFE)
        written = [f"{name.replace('_', '-')} {value}" for name, value in (usual | settings).items()]
        (self.folder / "redis.conf").write_text("\n".join([*written, *lines, ""]))
        self.url = f"redis://127.0.0.1:{self.port}"
        self.process = None

    def start(self):
        with (self.folder / "redis.log").open("ab") as log:
            command = [SERVER, self.folder / "redis.conf", *self.arguments]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

        def answers():
            assert self.process.poll() is None, (self.folder / "redis.log").read_text()
            with suppress(OSError, RedisError):
                return self("PING")

        wait_for(answers)
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process = None

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def __call__(self, *words):
        commands = [("AUTH", self.password), words] if self.password else [words]
        with (
            socket.create_connection(("127.0.0.1", self.port), PATIENCE) as link,
            link.makefile("rb") as stream,
        ):
            for command in commands:
                encoded = [word if isinstance(word, bytes) else str(word).encode() for word in command]
                link.sendall(
                    b"*%d\r\n" % len(encoded) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in encoded)
                )
                reply = read_reply(stream)
        return reply

    def keys(self, pattern="*"):
        return sorted(key.decode() for key in self("KEYS", pattern))

    def info(self):
        return dict(line.split(":", 1) for line in self("INFO").decode().splitlines() if ":" in line)


class Sentinels:
    """A master, its replicas, and one sentinel that watches them."""

    NAME = "weir"

    def __init__(self, folder, running, replicas=1):
        quick = {"repl_diskless_sync": "no", "appendfsync": "everysec"}
        self.servers = [running.enter_context(Redis(folder / "redis-0", **quick))]
        following = f"127.0.0.1 {self.servers[0].port}"
        for number in range(replicas):
            server = Redis(folder / f"redis-{number + 1}", replicaof=following, **quick)
            self.servers.append(running.enter_context(server))
        wait_for(lambda: self.servers[0]("INFO", "replication").count(b"state=online") == replicas)
        lines = [
            f"sentinel monitor {self.NAME} {following} 1",
            f"sentinel down-after-milliseconds {self.NAME} 800",
            f"sentinel failover-timeout {self.NAME} 2000",
        ]
        self.sentinel = running.enter_context(Redis(folder / "sentinel", "--sentinel", lines=lines))
        # At its usual pace it reconnects too late for so short a patience, and fails over again and again.
        self.sentinel("SENTINEL", "DEBUG", "PING-PERIOD", 250, "INFO-PERIOD", 200, "PUBLISH-PERIOD", 100)
        wait_for(lambda: str(self.sentinel("SENTINEL", "REPLICAS", self.NAME)).count("'ok'") == replicas)
        self.settings = {"url": f"redis://{self.NAME}", "sentinels": [f"127.0.0.1:{self.sentinel.port}"]}

    @property
    def master(self):
        port = int(self.sentinel("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self.NAME)[1])
        return next(server for server in self.servers if server.port == port)

    def mend(self):
        """Starts the servers that were killed, and waits until the sentinel has them all follow one."""
        for server in self.servers:
            if not server.process:
                server.start()

        def is_whole():
            with suppress(OSError, RedisError):
                return self.master("INFO", "replication").count(b"state=online") == len(self.servers) - 1

        wait_for(is_whole)
