"""Spending survives crashes, and a store in trouble stops calls rather than losing them."""

import asyncio
import contextlib
import itertools
import random
import resource
import shutil
import sqlite3
import threading
from collections import Counter
from decimal import Decimal

import pytest
from support.crowd import crowd
from support.provider import cost
from support.weir import Reply, chat, run, wait_for

EACH = Decimal("0.0004")


def ledger(weir):
    return contextlib.closing(sqlite3.connect(weir.data / "ledger.db", isolation_level=None, timeout=30))


@contextlib.contextmanager
def locked_ledger(weir):
    with ledger(weir) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


def crash_with_a_journal(weir, calls):
    """Returns the journal's one file, none of which is in the ledger."""
    with locked_ledger(weir):
        for _ in range(calls):
            assert weir.post(chat()).status == 200
        weir.kill()
    (path,) = (weir.data / "journal").iterdir()
    return path


def refusal_to_start(weir):
    result = run("serve", "--config", weir.config_path)
    assert result.returncode == 1
    return result.stderr


def test_after_kill_9_spent_and_unsettled_cover_the_providers_bill(start, provider):
    chance, bills = random.Random(2), []

    async def script(exchange):
        bills.append(cost(100, 20))
        await asyncio.sleep(chance.random() / 100)
        await exchange.answer()

    provider.script = script
    weir = start(threads=3)
    for _ in range(12):
        goal, bodies = (
            len(bills) + chance.randint(1, 400),
            [chat(max_tokens=20), chat(max_tokens=20, stream=True)],
        )
        load = threading.Thread(target=crowd, args=(weir, itertools.cycle(bodies), 24))
        load.start()
        wait_for(lambda goal=goal: len(bills) >= goal)
        weir.kill()
        load.join()
        totals = weir.start().usage()
        assert totals["spent_usd"] <= sum(bills) <= totals["spent_usd"] + totals["unsettled_usd"]
        assert totals["held_usd"] == 0
    assert totals["unsettled_usd"] > 0


def test_an_orphaned_hold_counts_against_the_budget_for_good(start, provider):
    weir = start(
        target={"price": {"input": 0, "output": 100}}, project={"budgets": [{"usd": 1, "per": "total"}]}
    )
    provider.gate()
    connection = weir.begin(chat(max_tokens=6000))
    wait_for(lambda: provider.requests)
    weir.kill()
    connection.close()
    for _ in range(2):
        totals = weir.restart().usage()
        assert (totals["spent_usd"], totals["unsettled_usd"]) == (0, Decimal("0.6"))
        assert "has $0.4 left" in weir.post(chat(max_tokens=6000)).error["message"]
    assert "$0.6 is unsettled" in weir.log


def test_a_call_whose_reply_has_ended_is_settled_on_disk(weir):
    reply = weir.post(chat(stream=True))
    weir.kill()
    assert weir.start().call(reply.id)["cost_usd"] == EACH
    assert weir.usage()["unsettled_usd"] == 0


def test_reading_a_journal_twice_charges_once(start, tmp_path):
    """LIM-3"""
    weir = start(threads=1)
    path = crash_with_a_journal(weir, 10)
    shutil.copy(path, tmp_path / "copy")
    for _ in range(3):
        totals = weir.start().usage()
        assert (totals["spent_usd"], totals["calls"], totals["unsettled_usd"]) == (10 * EACH, 10, 0)
        weir.stop()
        shutil.copy(tmp_path / "copy", path)


@pytest.mark.parametrize("tail", [b"", b"\0" * 4096])
def test_a_torn_last_write_leaves_its_hold_standing(start, tail):
    weir = start(threads=1)
    path = crash_with_a_journal(weir, 10)
    path.write_bytes(path.read_bytes()[:-5] + tail)
    totals = weir.start().usage()
    assert totals["spent_usd"] == 9 * EACH and totals["unsettled_usd"] > EACH


def test_damage_inside_a_journal_is_never_passed_over_in_silence(start):
    weir = start(threads=1)
    path = crash_with_a_journal(weir, 10)
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2 + 20] ^= 1
    path.write_bytes(damaged)
    assert f"{path} is damaged" in refusal_to_start(weir)
    path.unlink()
    assert weir.start().usage()["calls"] >= 9


def test_a_newer_format_is_refused_and_left_alone(start):
    weir = start(threads=1)
    path = crash_with_a_journal(weir, 1)
    path.write_bytes(path.read_bytes().replace(b"journal 1\n", b"journal 2\n"))
    assert "newer Weir" in refusal_to_start(weir) and path.exists()
    with ledger(weir) as database:
        database.execute("PRAGMA user_version = 99")
    assert "ledger.db was written by a newer Weir" in refusal_to_start(weir)


def test_a_second_process_on_the_data_directory_is_refused(weir):
    assert f"another Weir is using the data directory {weir.data}" in refusal_to_start(weir)
    assert weir.post(chat()).status == 200


def test_a_full_disk_refuses_new_calls_and_loses_none(start, provider):
    weir = start(threads=1)
    release = provider.gate()
    in_flight = [weir.begin(chat()) for _ in range(5)]
    wait_for(lambda: len(provider.requests) == 5)

    unlimited = resource.prlimit(weir.process.pid, resource.RLIMIT_FSIZE)
    (journal,) = (weir.data / "journal").iterdir()
    resource.prlimit(weir.process.pid, resource.RLIMIT_FSIZE, (journal.stat().st_size + 30, unlimited[1]))
    release()
    assert [Reply.read(connection.getresponse()).status for connection in in_flight] == [200] * 5
    refused = weir.post(chat())
    assert (refused.status, refused.error["code"], len(provider.requests)) == (503, "store_unavailable", 5)
    assert weir.request("GET", "/readyz").status == 503

    resource.prlimit(weir.process.pid, resource.RLIMIT_FSIZE, unlimited)
    wait_for(lambda: weir.request("GET", "/readyz").status == 200)
    assert weir.post(chat()).status == 200
    weir.kill()
    totals = weir.start().usage()
    assert (totals["calls"], totals["spent_usd"], totals["unsettled_usd"]) == (6, 6 * EACH, 0)


def resident_kib(weir):
    with open(f"/proc/{weir.process.pid}/status") as status:
        return int(status.read().partition("VmRSS:")[2].split()[0])


def test_spending_goes_to_disk_not_memory_while_the_ledger_is_down(start, provider):
    """OPS-1"""
    weir = start(env={"ASAN_OPTIONS": "quarantine_size_mb=1"})
    bodies = [chat("word " * 1640)] * 5000
    with locked_ledger(weir):
        statuses = Counter(status for status, _ in crowd(weir, bodies, 16))
        warm_kib = resident_kib(weir)
        statuses.update(status for status, _ in crowd(weir, bodies * 3, 16))
        assert resident_kib(weir) - warm_kib < 8 * 1024
        assert weir.usage()["calls"] == statuses[200] == 20_000
    with ledger(weir) as database:
        wait_for(lambda: database.execute("SELECT count(*) FROM attempts").fetchone() == (20_000,))


def test_calls_are_refused_once_the_ledger_is_too_far_behind(start, provider):
    """OPS-1"""
    weir = start(ledger={"max_backlog_bytes": "64KiB"})
    with locked_ledger(weir):
        crowd(weir, [chat()] * 600, 8)
        wait_for(lambda: weir.post(chat()).status == 503)
        assert weir.request("GET", "/readyz").status == 503
    wait_for(lambda: weir.post(chat()).status == 200)
    weir.stop()
    with ledger(weir) as database:
        assert database.execute("SELECT count(*) FROM attempts").fetchone() == (len(provider.requests),)
    assert list((weir.data / "journal").iterdir()) == []


def test_a_lost_ledger_does_not_reset_budgets_in_silence(weir):
    weir.stop()
    (weir.data / "ledger.db").write_bytes(b"")
    assert "ledger.db is missing or empty" in refusal_to_start(weir)
