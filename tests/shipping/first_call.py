"""Weir's main job, as a new operator would try it on a config that is shipped."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager

from support.weir import PATIENCE, Server, chat, environment


class Operator:
    """Runs programs in a folder of its own, and never as root."""

    def __init__(self, home, **env):
        self.home = home
        self.options = {"cwd": home, "env": environment(HOME=str(home), **env), "text": True}
        if os.geteuid() == 0:
            self.options |= {"user": "nobody", "group": "nogroup", "extra_groups": []}
            subprocess.run(["chown", "-R", "nobody:nogroup", home], check=True)

    def run(self, *command):
        result = subprocess.run(command, capture_output=True, **self.options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    @contextmanager
    def serving(self, *command):
        """Yields a client. The command's whole group is stopped, as a service's is."""
        command = [*command, "--listen", "127.0.0.1:0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, process_group=0, **self.options) as process:
            try:
                client = Server(self.home, ["serve"])
                client.port = int(re.search(r":(\d+)$", process.stdout.readline())[1])
                yield client
            finally:
                os.killpg(process.pid, signal.SIGTERM)
                assert process.wait(PATIENCE) == 0

    def spend_a_budget(self, weir, config, wrapper=()):
        """Returns the options that name the data directory."""
        place = ["--config", config, "--data-dir", self.home / "data"]
        with self.serving(*wrapper, weir, "serve", *place) as client:
            self.run(weir, "keys", "create-project", "demo", "--budget", "0.01/day@Europe/Paris", *place)
            key = self.run(weir, "keys", "create", "demo/first", *place).strip()
            question = chat(model="simulated", max_tokens=2000)
            calls = 0
            while (reply := client.post(question, key=key)).status == 200:
                calls += 1
                assert calls < 1000
            assert calls and reply.error["code"] == "budget_exceeded"
            assert 0 < client.get("/v1/usage", key)["spent_usd"] <= 0.01
        return place
