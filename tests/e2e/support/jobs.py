"""Queueing jobs, and reading their events."""

import json
import time
from contextlib import closing, contextmanager

from support.provider import OPENING, delta
from support.weir import KEY, PATIENCE, wait_for

ASYNC = {"prefer": "respond-async"}


async def half_spoken(exchange):
    await exchange.head()
    await exchange.pieces(OPENING, delta("Good "), delta("mor"))
    await exchange.until_hang_up()


def submit(weir, body, dialect="chat", headers=None, key=KEY):
    reply = weir.ask(dialect, body, headers=ASYNC | (headers or {}), key=key)
    assert reply.status == 202, reply.body
    return reply.json["id"]


def job_of(weir, job_id, key=KEY):
    return weir.get(f"/v1/jobs/{job_id}", key)


def ended(weir, job_id, key=KEY):
    return wait_for(lambda: (job := job_of(weir, job_id, key))["status"] not in ("queued", "running") and job)


def read_events(response):
    """Yields (id, name, data) for each whole event."""
    fields, deadline = {}, time.monotonic() + PATIENCE
    while (line := response.readline().decode()).endswith("\n"):
        assert time.monotonic() < deadline, "only heartbeats came"
        name, _, value = line[:-1].partition(": ")
        fields[name] = value
        if line == "\n" and "id" in fields:
            yield int(fields["id"]), fields["event"], json.loads(fields["data"])
            fields = {}


@contextmanager
def following(weir, job_id, after=None):
    headers = {} if after is None else {"last-event-id": str(after)}
    with closing(weir.send("GET", f"/v1/jobs/{job_id}/events", headers=headers)) as connection:
        response = connection.getresponse()
        assert response.status == 200, response.read()
        yield read_events(response)


def all_events(weir, job_id, after=None):
    with following(weir, job_id, after) as events:
        return list(events)


def spoken(events):
    """The text that a reader is left with."""
    text = ""
    for _, name, data in events:
        text = "" if name == "restart" else text + data.get("token", "")
    return text
