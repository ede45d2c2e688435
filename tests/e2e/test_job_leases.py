"""A job stays with a thread for as long as that renews its lease, and no longer."""

import asyncio
import json
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from support.batches import begin, finished, lines, rows
from support.clients import Clients
from support.dialects import Answer
from support.fleet import in_turn, stalling
from support.jobs import all_events, ended, job_of, spoken, submit
from support.provider import DONE, OPENING, STOP, Provider, cost, delta, usage_chunk
from support.stall import paused, second_loop_stalled
from support.weir import BINARY, chat, environment, run, wait_for


def names_of(events):
    return [name for _, name, _ in events]


def listed(weir):
    """By the admin's socket, oldest first."""
    result = run("jobs", "list", "--format", "json", "--data-dir", weir.data)
    return json.loads(result.stdout)["data"][::-1]


def assert_ran_once(weir, provider, ids):
    for job_id in ids:
        job = ended(weir, job_id)
        assert (job["status"], job["deliveries"], job["cost_usd"]) == ("done", 1, cost(100, 20))
        assert names_of(all_events(weir, job_id)) == ["token", "done"]
    usage = weir.settled_usage()
    assert len(provider.requests) == usage["calls"] == len(ids)
    assert usage["spent_usd"] == len(ids) * cost(100, 20) and "lease" not in weir.log.replace(
        str(weir.folder), ""
    )


def test_que_1_a_job_that_lasts_over_three_leases_runs_once(start, provider):
    weir = start(jobs={"lease": "2s"})
    provider.gate(first=lambda _: asyncio.sleep(7))()
    assert_ran_once(weir, provider, [submit(weir, chat())])


def test_a_pause_of_the_whole_process_lapses_nothing(start, provider):
    weir = start(jobs={"lease": "1s"})
    release = provider.gate()
    ids = [submit(weir, chat()) for _ in range(4)]
    wait_for(lambda: len(provider.requests) == 4)
    for _ in range(2):
        with paused(weir):
            time.sleep(2)
        assert {job_of(weir, each)["status"] for each in ids} == {"running"}
    release()
    assert_ran_once(weir, provider, ids)


def test_que_2_a_dead_process_holds_no_lease_and_a_job_that_always_dies_fails(start, provider):
    weir = start(jobs={"lease": "1d", "deliveries": 3})
    provider.script = stalling
    job_id = submit(weir, chat())
    for delivery in (1, 2, 3):
        wait_for(lambda delivery=delivery: len(provider.requests) == delivery)
        weir.kill()
        weir.start()
    job = job_of(weir, job_id)
    assert (job["status"], job["dead_letter"], job["error"]["code"]) == ("failed", True, "crashed")
    assert (
        names_of(all_events(weir, job_id)) == ["restart", "restart", "error"] and len(provider.requests) == 3
    )


def has_queue_open(process):
    assert process.poll() is None
    with suppress(FileNotFoundError):
        return any(each.readlink().name == "jobs.db" for each in Path(f"/proc/{process.pid}/fd").iterdir())


def test_que_2_kills_while_jobs_are_taken_back_leave_none_pending(start, provider):
    weir = start(jobs={"lease": "1d"})
    provider.script = stalling
    ids = [submit(weir, chat()) for _ in range(200)]
    wait_for(lambda: len(provider.requests) == len(ids))
    weir.kill()
    weir.configure(weir.config | {"jobs": {"max_running": 0}})
    for delay_ms in range(8):  # The queue is opened just before the sweep.
        command = [BINARY, *weir.arguments]
        with subprocess.Popen(command, env=environment(), stdout=subprocess.DEVNULL) as process:
            try:
                while not has_queue_open(process):
                    continue
                time.sleep(delay_ms / 1000)
            finally:
                process.kill()
    provider.script = Answer()
    weir.restart(weir.config | {"jobs": {"lease": "1d"}})
    assert {(job["status"], job["deliveries"]) for job in (ended(weir, each) for each in ids)} == {
        ("done", 2)
    }
    assert all(names_of(all_events(weir, each)) == ["restart", "token", "done"] for each in ids)


class Speaker:
    """No two runs say the same. Each stops half way, until it is let go."""

    def __init__(self, provider):
        self.provider, self.held = provider, {0, 1}
        provider.script = self.speak

    async def speak(self, exchange):
        number = len(self.provider.requests) - 1
        await exchange.head()
        await exchange.pieces(OPENING, delta(f"{number} begins"))
        while number in self.held:
            exchange.hung_up = exchange.reader.at_eof()
            await asyncio.sleep(0.01)
        await exchange.pieces(delta(f" and {number} ends"), STOP, usage_chunk(100, 20), DONE)
        await exchange.end()

    def number_of(self, prompt):
        return [each.json["messages"][0]["content"] for each in self.provider.requests].index(prompt)


@pytest.mark.parametrize("is_answered", [True, False], ids=["it wakes to an answer", "it wakes mid-stream"])
def test_a_stalled_loop_loses_its_job_to_the_other_and_cannot_write(start, provider, is_answered):
    weir = start(jobs={"lease": "1s", "max_running": 2})
    speaker = Speaker(provider)
    ids = [submit(weir, chat(str(number), stream=True)) for number in range(6)]
    wait_for(lambda: len(provider.requests) == 2)
    with second_loop_stalled(weir):
        wait_for(lambda: len(provider.requests) >= 3)
        lost = int(provider.requests[2].json["messages"][0]["content"])
        stale = speaker.number_of(str(lost))
        speaker.held = set() if is_answered else {stale}
        wait_for(lambda: {job["status"] for job in listed(weir)} == {"done"})
    assert [job["deliveries"] for job in listed(weir)] == [1 + (number == lost) for number in range(6)]
    assert is_answered or wait_for(lambda: provider.requests[stale].hung_up)

    wait_for(lambda: job_of(weir, ids[lost])["cost_usd"] > cost(100, 20))
    job, events, usage = job_of(weir, ids[lost]), all_events(weir, ids[lost]), weir.settled_usage()
    assert spoken(events) == job["result"]["choices"][0]["message"]["content"] == "2 begins and 2 ends"
    assert names_of(events).count("restart") == 1 and f"{stale} ends" not in str(events)
    assert len(provider.requests) == usage["calls"] == 7 and usage["unsettled_usd"] == 0
    assert sum(job_of(weir, each)["cost_usd"] for each in ids) == usage["spent_usd"]


def test_a_lapse_uses_a_delivery_and_a_loop_that_renews_takes_jobs_again(start, provider):
    weir = start(jobs={"lease": "1s", "deliveries": 1})
    for lapses in (1, 2):
        release = provider.gate()
        ids = [submit(weir, chat()) for _ in range(2)]
        wait_for(lambda lapses=lapses: len(provider.requests) == 2 * lapses)
        with second_loop_stalled(weir):
            wait_for(lambda: any(job["dead_letter"] for job in listed(weir)[-2:]))
            release()
        wait_for(lambda lapses=lapses: weir.log.count("takes jobs again") == lapses)
        wait_for(lambda ids=ids: all(job_of(weir, each)["cost_usd"] == cost(100, 20) for each in ids))
        done, dead = sorted((ended(weir, each) for each in ids), key=lambda job: job["status"])
        assert (done["status"], dead["error"]["code"], dead["result"]) == ("done", "lease_lapsed", None)
        assert names_of(all_events(weir, dead["id"])) == ["error"]


def test_a_batch_is_charged_for_a_line_that_ran_twice(start, provider):
    weir = start(jobs={"lease": "1s"})
    release = provider.gate()
    with Clients(weir) as clients:
        batch = begin(clients.openai, lines(2))
    wait_for(lambda: len(provider.requests) == 2)
    with second_loop_stalled(weir):
        release()
        wait_for(lambda: listed(weir)[0]["status"] == "done")
    wait_for(lambda: job_of(weir, batch.id)["cost_usd"] == 3 * cost(100, 20))
    with Clients(weir) as clients:
        output = rows(clients.openai, finished(clients.openai, batch).output_file_id)
    assert [each["custom_id"] for each in output] == ["n0", "n1"]
    assert weir.settled_usage()["spent_usd"] == 3 * cost(100, 20)


def test_a_webhook_that_loses_its_lease_is_sent_again_and_its_first_try_is_dropped(start):
    with Provider() as receiver:
        receiver.script = in_turn(stalling, lambda exchange: exchange.reply({}))
        hook = {"url": receiver.url, "secret": "whsec_" + "A" * 32}
        weir = start(jobs={"lease": "1s", "webhooks": {"ops": hook}})
        submit(
            weir, chat(), headers={"x-weir-webhook": "ops"}
        )  # Loops take turns, so the second has the webhook.
        wait_for(lambda: receiver.requests)
        with second_loop_stalled(weir):
            wait_for(lambda: len(receiver.requests) == 2)
        first, second = receiver.requests
        wait_for(lambda: first.hung_up)
    assert first.headers["webhook-id"] == second.headers["webhook-id"] and 'The webhook "ops"' not in weir.log
