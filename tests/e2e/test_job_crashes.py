"""Jobs and their readers under repeated `kill -9`. WEIR_KILLS=100 is the full proof."""

import asyncio
import os
import random
import threading
import time
from collections import Counter
from http.client import HTTPException

import pytest
from support.jobs import all_events, ended, following, spoken, submit
from support.provider import DONE, OPENING, STOP, cost, delta, usage_chunk
from support.weir import chat

pytestmark = pytest.mark.contract

KILLS = int(os.environ.get("WEIR_KILLS", "5"))
CLIENTS = 8


def despite_crashes(action):
    for _ in range(3000):
        try:
            return action()
        except (OSError, HTTPException):
            time.sleep(0.01)
    raise AssertionError("Weir never came back")


def test_no_job_is_lost_or_doubled_and_every_reader_has_its_result(start, provider):
    weir = start(jobs={"deliveries": 1000})
    heard, finished, is_over = {}, [], threading.Event()

    async def speak(exchange):
        """No two runs say the same."""
        run = len(provider.requests)
        await exchange.head()
        await exchange.pieces(OPENING)
        for word in range(8):
            await exchange.pieces(delta(f"{run}.{word} "))
            await asyncio.sleep(0.01)
        finished.append(run)
        await exchange.pieces(STOP, usage_chunk(100, 20), DONE)
        await exchange.end()

    def read_on(job_id, seen):
        with following(weir, job_id, len(seen)) as events:
            for event in events:
                seen.append(event)
                if event[1] in ("done", "error"):
                    return
        raise ConnectionResetError

    def use(name):
        job_id = despite_crashes(
            lambda: submit(weir, chat(name, stream=True), headers={"idempotency-key": name})
        )
        seen = heard[job_id] = []
        despite_crashes(lambda: read_on(job_id, seen))

    def client(number):
        for turn in range(10**6):
            use(f"{number}-{turn}")
            if is_over.is_set():
                return

    provider.script = speak
    weir.configure(weir.config | {"listen": f"127.0.0.1:{weir.port}"})
    clients = [threading.Thread(target=client, args=(number,)) for number in range(CLIENTS)]
    for each in clients:
        each.start()
    dice = random.Random(6)
    try:
        for _ in range(KILLS):
            time.sleep(dice.uniform(0, 0.3))
            weir.kill()
            weir.start()
    finally:
        is_over.set()
        for each in clients:
            each.join()

    assert {job["id"] for job in weir.get("/v1/jobs?limit=10000")["data"]} == set(heard)
    jobs = [ended(weir, job_id) for job_id in heard]
    for job in jobs:
        seen = heard[job["id"]]
        assert seen == all_events(weir, job["id"]) and [event[0] for event in seen] == list(
            range(1, len(seen) + 1)
        )
        assert spoken(seen) == job["result"]["choices"][0]["message"]["content"]
        assert (
            job["cost_usd"] == cost(100, 20)
            and Counter(event[1] for event in seen)["restart"] == job["deliveries"] - 1
        )
    usage = weir.settled_usage()
    orphans = weir.admin("POST", "/unsettled/void").json["holds"]
    assert len(jobs) <= usage["calls"] <= len(finished) and usage["spent_usd"] == usage["calls"] * cost(
        100, 20
    )
    assert len(provider.requests) <= usage["calls"] + orphans <= sum(job["deliveries"] for job in jobs)
    print(f"{KILLS} kills, {len(jobs)} jobs, {usage['calls']} settled and {orphans} unsettled attempts")
