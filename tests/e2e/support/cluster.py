"""Several nodes on one Redis, and a link to it that a test can break."""

import asyncio
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

from .redis import Redis, Sentinels
from .weir import KEY, Weir, chat, run, wait_for

ADMIT = "weir:{admit}:"
HASTY = {"lease": "1s", "timeout": "500ms"}
PATIENT = {"lease": "1s"}  # For tests in which Redis stays, so that a slow disk refuses no call.


class Cluster(ExitStack):
    """Each node has a folder of its own. They start with `settings`, which is their `redis`."""

    def __init__(self, folder, configure):
        super().__init__()
        self.folder, self.configure, self.count = folder, configure, 0
        self.redis = self.settings = None
        self.servers = self.enter_context(ExitStack())  # So that they outlast every node.

    def serve(self, **settings):
        self.redis = self.servers.enter_context(Redis(self.folder / "redis", **settings))
        self.settings = PATIENT | {"url": self.redis.url}
        return self.redis

    def serve_from_memory(self):
        self.serve(appendonly="no")
        self.settings["accept"] = "appendonly"
        return self

    def serve_with_sentinel(self, replicas=1):
        watched = Sentinels(self.folder, self.servers, replicas)
        self.settings = HASTY | watched.settings
        return watched

    def link(self, port=None):
        return self.servers.enter_context(Link(port or self.redis.port))

    def prepare(self, redis=None, jobs=None, **changes):
        """A node that has yet to start."""
        self.count += 1
        folder = self.folder / f"node-{self.count}"
        folder.mkdir()
        config = self.configure(**changes)
        config |= {"redis": self.settings | (redis or {}), "jobs": {"lease": "2s"} | (jobs or {})}
        node = Weir(folder, config)
        self.push(node)
        return node

    def node(self, **changes):
        return self.prepare(**changes).start()

    def nodes(self, count=3, **changes):
        return [self.node(**changes) for _ in range(count)]

    def refusal(self, **changes):
        """What a node that won't start says."""
        result = run("serve", "--config", self.prepare(**changes).config_path)
        assert result.returncode != 0
        return result.stdout + result.stderr

    def streams(self):
        return self.redis.keys("*:queue:*")


class Link:
    """Passes TCP on to a port of loopback."""

    def __init__(self, port):
        self.far_port, self.writers = port, set()
        self.is_down = False
        self.mute_after = None  # Bytes. The next request that has them arrives, and its reply is lost.
        self.stop_at = None  # Likewise, but it is the request that is lost, and the link then stays down.
        self.losses = 0
        self.loop = asyncio.new_event_loop()
        self.server = self.loop.run_until_complete(asyncio.start_server(self.serve, "127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self.server.sockets[0].getsockname()[1]}"
        self.thread = threading.Thread(target=self.loop.run_forever)

    async def serve(self, near_reader, near):
        is_muted = False

        async def ask(far):
            nonlocal is_muted
            with closing(far), suppress(OSError):
                while data := await near_reader.read(1 << 20):
                    if self.stop_at and self.stop_at in data:
                        self.stop_at, self.is_down, self.losses = None, True, self.losses + 1
                        return
                    if self.mute_after and self.mute_after in data:
                        self.mute_after, is_muted = None, True
                    far.write(data)

        async def answer(far_reader):
            with closing(near), suppress(OSError):
                while data := await far_reader.read(1 << 20):
                    if is_muted:
                        self.losses += 1
                        return
                    near.write(data)

        with closing(near), suppress(OSError, asyncio.CancelledError):
            if not self.is_down:
                self.writers.add(near)
                far_reader, far = await asyncio.open_connection("127.0.0.1", self.far_port)
                await asyncio.gather(ask(far), answer(far_reader))
        self.writers.discard(near)

    def cut(self):
        self.is_down = True
        self.loop.call_soon_threadsafe(lambda: [each.transport.abort() for each in self.writers])

    def mend(self):
        self.is_down = False

    async def shut_down(self):
        self.server.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self.shut_down(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()


def at_once(action, items):
    items = list(items)
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(action, items))


def spread(nodes, count, body=None, **options):
    """Makes calls in turn, going round the nodes, and counts their statuses."""
    return Counter(nodes[n % len(nodes)].post(body or chat(), **options).status for n in range(count))


def is_ready(node):
    return node.request("GET", "/readyz", key=None).status == 200


def agreed_usage(nodes, key=KEY):
    """Once no call is in flight, and every node says the same."""

    def agreed():
        replies = [node.request("GET", "/v1/usage", key=key) for node in nodes]
        first, *others = usages = [reply.json for reply in replies]
        for budget in (budget for usage in usages for budget in usage.get("budgets", [])):
            budget.pop("refills_at", None)
        is_still = replies[0].status == 200 and not (
            first["in_flight"] or first["waiting"] or first["held_usd"]
        )
        return is_still and all(other == first for other in others) and first

    return wait_for(agreed)


def stray_keys(redis, prefix="weir"):
    return [
        key for key in redis.keys("*") if not re.match(prefix + r":\{(admit|[0-9a-f]{16})\}:[^{}]+$", key)
    ]
