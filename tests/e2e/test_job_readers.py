"""A job's events as they reach real readers: through nginx, and in an EventSource."""

import json
import os
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import pytest
from support.dialects import Answer
from support.fleet import in_turn
from support.jobs import all_events, following, half_spoken, spoken, submit
from support.provider import DONE, OPENING, STOP, delta, usage_chunk
from support.weir import PATIENCE, Server, chat, environment, wait_for

# All but proxy_pass is only so that it runs as a child, and keeps to its folder.
NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp;
    fastcgi_temp_path temp; scgi_temp_path temp; uwsgi_temp_path temp;
    server {
        listen 127.0.0.1:%d;
        location / { proxy_pass %s; }
    }
}
"""


@contextmanager
def child(*command, **options):
    """It is killed if it outlasts a test's patience, which ends any read of its output."""
    with subprocess.Popen(command, env=environment(), stdin=subprocess.DEVNULL, **options) as process:
        watchdog = threading.Timer(2 * PATIENCE, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


@pytest.fixture
def nginx(weir, tmp_path):
    program = shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin")
    assert program, "this test needs nginx"
    front = Server(tmp_path, ["nginx"])
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        front.port = reserved.getsockname()[1]
        (tmp_path / "nginx.conf").write_text(NGINX_CONFIG % (front.port, weir.url))
        with child(program, "-p", tmp_path, "-c", "nginx.conf") as process:
            wait_for(lambda: (tmp_path / "nginx.pid").exists() or process.poll() is not None)
            yield front


def test_stock_nginx_passes_events_as_they_come(weir, nginx, provider):
    async def begin(exchange):
        await exchange.head()
        await exchange.pieces(OPENING, delta("Good "), delta("mor"))

    async def go_on(exchange):
        await exchange.pieces(delta("ning"), STOP, usage_chunk(100, 20), DONE)
        await exchange.end()

    release = provider.gate(go_on, first=begin)
    job_id = submit(nginx, chat(stream=True))
    with following(nginx, job_id) as events, following(nginx, job_id) as others:
        seen = list(islice(events, 3))
        assert spoken(seen) == "Good mor" and list(islice(others, 3)) == seen
        with following(nginx, job_id, after=2) as resumed:
            assert next(resumed) == seen[2]
        release()
        seen += events
    assert seen == all_events(weir, job_id) and (spoken(seen), seen[-1][1]) == ("Good morning", "done")


def test_an_event_source_resumes_across_a_crash_and_stops_after_the_last_event(weir, provider):
    provider.script = in_turn(half_spoken, Answer("Good morning"))
    job_id = submit(weir, chat(stream=True))
    url = weir.url + weir.request("POST", f"/v1/jobs/{job_id}/token").json["url"]
    with child("node", Path(__file__).parent / "node/follow.js", url, stdout=subprocess.PIPE) as page:
        printed = map(json.loads, page.stdout)
        seen = list(islice(printed, 3))
        assert spoken(seen) == "Good mor"
        weir.kill()
        weir.restart(weir.config | {"listen": f"127.0.0.1:{weir.port}"})
        *seen, status = [*seen, *printed]
        assert (status, page.wait(PATIENCE)) == (204, 0)
    assert list(map(tuple, seen)) == all_events(weir, job_id) and spoken(seen) == "Good morning"
