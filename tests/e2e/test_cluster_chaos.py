"""Three nodes under load while things break. WEIR_CHAOS_ROUNDS=10 is the full proof; WEIR_SEED varies it."""

import asyncio
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException

from support.cluster import Cluster, agreed_usage, is_ready, stray_keys
from support.jobs import ASYNC, all_events, ended, read_events, spoken
from support.provider import DONE, OPENING, STOP, cost, delta, usage_chunk
from support.stall import paused
from support.weir import PATIENCE, chat, wait_for

ROUNDS = int(os.environ.get("WEIR_CHAOS_ROUNDS", "1"))
SEED = int(os.environ.get("WEIR_SEED", "9"))
CALL_COST, JOB_COST = cost(100, 1000), cost(100, 20)
ALLOWANCE = 5  # Dollars, for each round. It runs out during the faults.
CALLERS, READERS = 4, 6


class Load:
    """Callers spend against a budget, and readers follow one job after another. All pick nodes at random."""

    def __init__(self, nodes, provider):
        self.nodes, self.provider = nodes, provider
        self.counts, self.heard, self.is_over = Counter(), {}, threading.Event()
        self.bills, self.payer = Counter(), None
        provider.script = self.answer

    async def answer(self, exchange):
        """It bills for all that reaches it. No two runs of a job say the same."""
        if not exchange.json.get("stream"):
            self.bills[exchange.json["user"]] += CALL_COST
            await asyncio.sleep(0.03)
            return await exchange.answer(100, 1000)
        run = len(self.provider.requests)
        await exchange.head()
        await exchange.pieces(OPENING)
        for word in range(8):
            await exchange.pieces(delta(f"{run}.{word} "))
            await asyncio.sleep(0.02)
        await exchange.pieces(STOP, usage_chunk(100, 20), DONE)
        await exchange.end()

    def persist(self, dice, action):
        deadline = time.monotonic() + 2 * PATIENCE
        while time.monotonic() < deadline:
            try:
                if result := action(dice.choice(self.nodes)):
                    return result
            except (OSError, HTTPException):
                pass
            time.sleep(0.02)
        raise AssertionError("the cluster never came back")

    def call(self, node):
        payer = self.payer
        status = node.post(chat(max_tokens=1000, user=payer), key=f"key-of-{payer}").status
        assert status in (200, 429, 503)
        self.counts[f"calls with {status}"] += 1
        time.sleep(0.05 * (status == 429))
        return status != 503

    def submit(self, node, name):
        reply = node.post(chat(name, stream=True, max_tokens=20), headers=ASYNC | {"idempotency-key": name})
        assert reply.status in (202, 503), reply.body
        return reply.json.get("id")

    def read_on(self, node, job_id, ports):
        seen = self.heard[job_id]
        connection = node.send("GET", f"/v1/jobs/{job_id}/events", headers={"last-event-id": str(len(seen))})
        try:
            response = connection.getresponse()
            assert response.status in (200, 503), response.read()
            for event in read_events(response):
                seen.append(event)
                ports.add(node.port)
                if event[1] in ("done", "error"):
                    return True
        finally:
            connection.close()

    def use_job(self, dice, name):
        job_id, ports = self.persist(dice, lambda node: self.submit(node, name)), set()
        assert self.heard.setdefault(job_id, []) == []
        self.persist(dice, lambda node: self.read_on(node, job_id, ports))
        self.counts["readers that resumed on another node"] += len(ports) > 1

    def client(self, number):
        dice = random.Random(SEED * 100 + number)
        while not self.is_over.is_set():
            if number < CALLERS:
                self.persist(dice, self.call)
            else:
                self.use_job(dice, f"{number}-{dice.random()}")


class Faults:
    def __init__(self, nodes, watched, link):
        self.nodes, self.watched, self.link, self.dice = nodes, watched, link, random.Random(SEED)

    def linger(self):
        """For about a lease, so that some lapse and some don't."""
        time.sleep(self.dice.uniform(0.5, 1.8))

    def kill_node(self):
        node = self.dice.choice(self.nodes)
        node.kill()
        time.sleep(self.dice.uniform(0, 0.3))
        node.start()

    def pause_node(self):
        with paused(self.dice.choice(self.nodes)):
            self.linger()

    def cut_connections(self):
        for kind in ("normal", "pubsub"):
            self.watched.master("CLIENT", "KILL", "TYPE", kind)

    def cut_node_off(self):
        """It finds the master only through its link to the sentinel."""
        self.link.cut()
        self.cut_connections()
        self.linger()
        self.link.mend()

    def restart_redis(self):
        master = self.watched.master
        master.kill()
        master.start()
        self.watched.mend()

    def fail_over(self):
        old = self.watched.master
        old.kill()
        wait_for(lambda: self.watched.master is not old)
        self.watched.mend()

    def round(self):
        faults = [self.kill_node] * 3 + [self.pause_node, self.cut_connections, self.cut_node_off]
        faults += [self.restart_redis, self.fail_over]
        return self.dice.sample(faults, len(faults))


def test_the_promises_hold_whatever_breaks(tmp_path, configure, provider):
    payers = [f"payer-{number}" for number in range(ROUNDS)]
    projects = {
        name: {"keys": [f"key-of-{name}"], "budgets": [{"usd": ALLOWANCE, "per": "total"}]} for name in payers
    }
    settings = {"projects": projects, "jobs": {"lease": "1s", "deliveries": 1000, "backoff": "10ms"}}
    with Cluster(tmp_path, configure) as cluster:
        watched = cluster.serve_with_sentinel()
        link = cluster.link(watched.sentinel.port)
        nodes = cluster.nodes(2, **settings)
        nodes.append(cluster.node(redis={"sentinels": [link.url.removeprefix("redis://")]}, **settings))
        load, faults, began = Load(nodes, provider), Faults(nodes, watched, link), time.monotonic()
        load.payer = payers[0]
        with ThreadPoolExecutor(CALLERS + READERS) as pool:
            clients = [pool.submit(load.client, number) for number in range(CALLERS + READERS)]
            try:
                for load.payer in payers:
                    for fault in faults.round():
                        goal = len(load.heard) + 3 * READERS
                        wait_for(lambda goal=goal: len(load.heard) >= goal or any(c.done() for c in clients))
                        wait_for(lambda: all(map(is_ready, nodes)))
                        fault()
                        load.counts[fault.__name__] += 1
                    wait_for(lambda: load.bills[load.payer] > ALLOWANCE / 2)
            finally:
                load.is_over.set()
                for each in clients:
                    each.result()
        wait_for(lambda: all(map(is_ready, nodes)))

        assert {job["id"] for job in nodes[0].get("/v1/jobs?limit=10000")["data"]} == set(load.heard)
        for number, (job_id, seen) in enumerate(load.heard.items()):
            job, names = ended(nodes[number % 3], job_id), Counter(name for _, name, _ in seen)
            assert (
                job["status"] == "done"
                and names["done"] == 1
                and seen == all_events(nodes[number % 3], job_id)
            )
            assert [event[0] for event in seen] == list(range(1, len(seen) + 1))
            assert spoken(seen) == job["result"]["choices"][0]["message"]["content"]
            assert job["cost_usd"] >= JOB_COST
            load.counts["jobs that ran again"] += job["deliveries"] > 1
        for payer in payers:
            usage = agreed_usage(nodes, f"key-of-{payer}")
            used = usage["spent_usd"] + usage["unsettled_usd"]
            assert usage["spent_usd"] <= load.bills[payer] <= used <= ALLOWANCE
            assert usage["budgets"][0]["available_usd"] == ALLOWANCE - used
            load.counts["dollars unsettled"] += usage["unsettled_usd"]
        agreed_usage(nodes)
        assert stray_keys(watched.master) == watched.master.keys("*:queue:*") == []
        shares = [bill / ALLOWANCE for bill in load.bills.values()]
        print(f"\n{time.monotonic() - began:.0f} s, {len(load.heard)} jobs, {dict(load.counts)}")
        print(f"bills were from {min(shares):.1%} to {max(shares):.1%} of their budgets")
