"""How each contender is configured, started and audited."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from string import Template

from processes import CONTENDER_CORE, PATIENCE_S, BenchError, Server, accepts, free_port, serving
from traffic import CLIENT_KEY

UPSTREAM_KEY = "sk-bench-Hd5sQ9wLx2Tn7VbKc4ZmR8yPf1GjU6eAo3NiM0Xq"


class ConfigTemplate(Template):
    delimiter = "@"  # all three formats have their own use for "$"


def get(port: int, path: str, key: str = CLIENT_KEY) -> tuple[int, bytes]:
    with closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)) as connection:
        connection.request("GET", path, headers={"Authorization": f"Bearer {key}"})
        reply = connection.getresponse()
        return reply.status, reply.read()


class Contender:
    name: str
    config_name: str
    translates = False

    def __init__(self, build: Path) -> None:
        program = self.name.lower()
        found = shutil.which(program, path=self.search_path(build))
        if not found:
            raise BenchError(f"{program} is not in {self.search_path(build)}")
        self.program = found

    def search_path(self, build: Path) -> str:
        return os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])

    def arguments(self, config: Path) -> list[object]:
        raise NotImplementedError

    def ready(self, port: int) -> bool:
        return accepts(port)

    def audit(self, server: Server, calls: int) -> None:
        """Fails unless the contender's own records, if it keeps any, show `calls` calls."""

    def version(self) -> str:
        banner = subprocess.check_output([self.program, "-v"], stderr=subprocess.STDOUT, text=True)
        return f"{self.name} {banner.split()[2].removeprefix('nginx/')}"

    def serving(
        self, scratch: Path, upstream: Server, cached: bool = False
    ) -> AbstractContextManager[Server]:
        return self.serving_with(
            scratch, self.config_name, upstream_port=upstream.port, cached=json.dumps(cached)
        )

    @contextmanager
    def serving_with(self, scratch: Path, config_name: str, **values: object) -> Iterator[Server]:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        port = free_port()
        template = ConfigTemplate((Path(__file__).parent / "configs" / config_name).read_text())
        config = folder / config_name
        config.write_text(
            template.substitute(
                values,
                folder=folder,
                port=port,
                client_key=CLIENT_KEY,
                upstream_key=UPSTREAM_KEY,
            )
        )
        command = [self.program, *self.arguments(config)]
        with serving(command, port, CONTENDER_CORE, folder / f"{self.name}.log", self.ready) as server:
            yield server


class Weir(Contender):
    name = "Weir"
    config_name = "weir.yaml"
    translates = True

    def search_path(self, build: Path) -> str:
        return str(build)

    def arguments(self, config: Path) -> list[object]:
        return ["serve", "--config", config]

    def ready(self, port: int) -> bool:
        return accepts(port) and get(port, "/readyz")[0] == 200

    def audit(self, server: Server, calls: int) -> None:
        status, body = get(server.port, "/v1/usage")
        if status != 200 or json.loads(body).get("calls") != calls:
            raise BenchError(f"after {calls} calls, /v1/usage answered {status} {body.decode()}")

    def version(self) -> str:
        return self.name


class Nginx(Contender):
    name = "nginx"
    config_name = "nginx.conf"

    def arguments(self, config: Path) -> list[object]:
        return ["-p", config.parent, "-c", config, "-e", "stderr"]


class HAProxy(Contender):
    name = "HAProxy"
    config_name = "haproxy.cfg"

    def arguments(self, config: Path) -> list[object]:
        return ["-db", "-f", config]


CONTENDERS = {kind.name.lower(): kind for kind in (Weir, Nginx, HAProxy)}
