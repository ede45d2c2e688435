"""Reports, anomalies, unsettled holds and retention."""

import csv
import io
import json
import random
import re
import shlex
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from support.provider import Exchange, cost
from support.weir import ADMIN_KEY, KEY, Reply, chat, run, wait_for

pytestmark = pytest.mark.contract

ONE_CALL = cost(100, 20)
SPAN_MS = 32 * 86_400_000  # The longest that the ledger sums by.


def spend(weir, *arguments):
    result = run("spend", "--config", weir.config_path, *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def report(weir, *arguments):
    return json.loads(spend(weir, "--format", "json", *arguments), parse_float=Decimal)


def age(weir, spans):
    """Moves all spending into the past."""
    weir.stop()
    with closing(sqlite3.connect(weir.data / "ledger.db")) as ledger, ledger:
        ms = spans * SPAN_MS
        ledger.execute("UPDATE attempts SET at_ms = at_ms - ?, id = id - ?", [ms, ms * 1000 << 11])
        ledger.execute("UPDATE sums SET start_ms = start_ms - ?", [ms])
    weir.start()


def test_every_grouping_and_filter_adds_up_to_the_calls_that_were_made(start, provider, configure):
    weir = start(
        models={"beta": configure()["models"]["alpha"]},
        projects={"other": {"keys": [{"key": "one", "name": "k1"}, {"key": "two", "name": "k2"}]}},
    )
    chance, calls = random.Random(1), []
    provider.script = lambda exchange: exchange.answer(chance.randint(1, 99), chance.randint(1, 99))
    for _ in range(80):
        key, tag = chance.choice([KEY, "one", "two"]), chance.choice(["", "a b", "c+d"])
        body = chat(model=chance.choice(["alpha", "beta"]), user=chance.choice([None, "ann", "李"]))
        call = weir.call(weir.post(body, key=key, headers={"x-weir-tag": tag}).id, key)
        local = datetime.fromisoformat(call["started_at"]).astimezone(ZoneInfo("Asia/Kathmandu"))
        calls.append(call | {"day": f"{local:%Y-%m-%d}"})

    for by in ["project", "key", "model", "day", "tag", "user", "day,tag", "day,project,tag,user"]:
        for only in [{}, {"project": "other"}, {"tag": "c+d"}, {"user": "李", "model": "beta"}]:
            answer = report(
                weir, "--by", by, "--timezone=Asia/Kathmandu", *(f"--{k}={v}" for k, v in only.items())
            )
            expected = Counter()
            for call in calls:
                if only.items() <= call.items():
                    expected[tuple(call[name] for name in answer["by"])] += call["cost_usd"]
            assert {
                tuple(row[name] for name in answer["by"]): row["spent_usd"] for row in answer["data"]
            } == expected
            assert answer["total"]["spent_usd"] == expected.total() > 0


@pytest.mark.embedded
def test_a_range_of_dates_includes_both_ends(weir):
    weir.post(chat())
    age(weir, 2)
    weir.post(chat())
    first, last = (row["day"] for row in report(weir, "--by", "day")["data"])
    ranges = [["--from", first, "--to", last], ["--to", first], ["--from", last], ["--to", "2020-01-01"]]
    assert [report(weir, *bounds)["total"]["calls"] for bounds in ranges] == [2, 1, 1, 0]
    for bad, words in [
        ("--from=2027-01-01T10:10:00Z", "quarter hour"),
        ("--by=days", "week"),
        ("--to=soon", "not a date"),
    ]:
        assert words in run("spend", "--config", weir.config_path, bad).stderr


def test_callers_words_stay_text_in_tables_and_spreadsheets(weir):
    for user in ["=1+1", 'a,"b"', "\x1b[2J\n@x", "-2"]:
        weir.post(chat(user=user))
    rows = list(csv.DictReader(io.StringIO(spend(weir, "--by", "user", "--format", "csv"))))
    assert {row["user"] for row in rows} == {"'=1+1", 'a,"b"', "\\u001b[2J\\u000a@x", "'-2"}
    assert {Decimal(row["spent_usd"]) for row in rows} == {ONE_CALL}
    lines = spend(weir, "--by", "user").splitlines()
    assert len(lines) == 6 and len({len(line) for line in lines}) == 1 and "\x1b" not in "".join(lines)
    assert lines[-1].split() == ["total", "4", "400", "80", "0.0016"]


@pytest.mark.embedded
@pytest.mark.parametrize("running", [True, False])
@pytest.mark.parametrize("how", ["void", "estimate"])
def test_the_command_in_the_log_resolves_a_crashs_holds(start, provider, how, running):
    weir = start(project={"budgets": [{"usd": 1, "rolling": "1h"}]}, projects={"other": {"keys": ["other"]}})
    provider.gate()
    clients = [weir.begin(chat(), key=key) for key in (KEY, KEY, KEY, "other")]
    wait_for(lambda: len(provider.requests) == 4)
    weir.kill()
    for client in clients:
        client.close()
    held = weir.start().usage()["unsettled_usd"]
    assert report(weir, "--project", "demo")["total"]["unsettled_usd"] == held > 0
    holds = report(weir, "--unsettled", "--project", "demo")["data"]
    first = weir.admin("GET", "/unsettled?project=demo&limit=2").json
    rest = weir.admin("GET", f"/unsettled?project=demo&limit=1&after={first['data'][-1]['id']}").json
    assert (first["data"] + rest["data"], first["has_more"], rest["has_more"]) == (holds, True, False)
    command = shlex.split(re.search(r"weir (spend .* --resolve) estimate", weir.log)[1])
    if not running:
        weir.stop()
    outcome = json.loads(run(*command, how, "--project=demo", "--format=json").stdout, parse_float=Decimal)
    assert (outcome["holds"], outcome["held_usd"], len(holds)) == (3, held, 3)
    assert 0 < outcome["charged_usd"] < held if how == "estimate" else outcome["charged_usd"] == 0

    for _ in range(2):
        usage = (weir if weir.process else weir.start()).usage()
        assert usage["unsettled_usd"] == 0 and weir.usage("other")["unsettled_usd"] > 0
        assert usage["spent_usd"] == usage["budgets"][0]["used_usd"] == outcome["charged_usd"]
        assert weir.call(holds[0]["id"])["cause"] == "crashed"
        assert report(weir, "--resolve", how, "--project=demo")["holds"] == 0
        weir.kill()


def test_resolving_leaves_a_live_hold_alone(weir, provider):
    release = provider.gate()
    client = weir.begin(chat())
    wait_for(lambda: provider.requests)
    assert report(weir, "--resolve", "void")["holds"] == 0
    release()
    assert client.getresponse().status == 200 and weir.usage()["spent_usd"] == ONE_CALL
    client.close()


@pytest.mark.embedded
def test_old_rows_go_and_totals_budgets_and_anomalies_stay(start, provider):
    weir = start(ledger={"retention": "30d"}, project={"budgets": [{"usd": 100, "rolling": "90d"}]})
    provider.script = lambda exchange: exchange.answer(50_000, 20)
    weir.post(chat(max_tokens=20))
    provider.script = Exchange.answer
    for user in "abc":
        weir.post(chat(user=user))
    age(weir, 1)
    recent = weir.post(chat())

    def figures():
        return (
            weir.usage()["budgets"][0]["used_usd"],
            weir.usage()["spent_usd"],
            report(weir, "--by=day,user"),
        )

    def rows():
        with closing(sqlite3.connect(weir.data / "ledger.db")) as ledger:
            return ledger.execute("SELECT count(*) FROM attempts").fetchone()[0]

    before = figures()
    assert before[:2] == (cost(50_000, 20) + 4 * ONE_CALL,) * 2
    wait_for(lambda: rows() == 2)
    weir.restart()
    assert figures() == before and weir.call(recent.id)["cost_usd"] == ONE_CALL
    assert [(row["passed_hold"], row["input_tokens"]) for row in report(weir, "--anomalies")["data"]] == [
        (True, 50_000)
    ]


def query(weir, script):
    with closing(sqlite3.connect(weir.data / "ledger.db")) as ledger, ledger:
        return [ledger.execute(statement).fetchall() for statement in script.split(";")][-1]


@pytest.mark.embedded
def test_users_quarter_hours_go_with_retention_and_reports_that_need_them_say_so(start):
    weir = start(ledger={"retention": "30d"})
    for user in "abc":
        weir.post(chat(user=user), headers={"x-weir-tag": "t"})
    age(weir, 1)
    wait_for(lambda: query(weir, "SELECT count(*) FROM sums WHERE detail = 2 AND span_ms = 900000") == [(0,)])
    for by in ["by=hour,user", "by=day&user=a&timezone=Asia/Shanghai"]:
        reply = weir.admin("GET", f"/spend?{by}")
        assert reply.status == 400 and "past retention" in reply.error["message"]
    assert [row["calls"] for row in report(weir, "--by=user", "--timezone=Asia/Tokyo")["data"]] == [1, 1, 1]
    assert {row["tag"] for row in report(weir, "--by=hour,tag")["data"]} == {"t"}
    weir.post(chat(user="d"))
    recent = report(weir, "--by=hour,user", "--from", report(weir, "--by=day")["data"][-1]["day"])
    assert [row["user"] for row in recent["data"]] == ["d"]


@pytest.mark.embedded
def test_users_sums_of_the_first_format_are_packed_and_no_report_changes(weir, provider):
    chance = random.Random(2)
    provider.script = lambda exchange: exchange.answer(chance.randint(1, 99999), chance.randint(1, 999))

    def call_as_many_users():
        for _ in range(300):
            weir.post(chat(user=f"u{chance.randrange(200)}"), headers={"x-weir-tag": chance.choice("ab")})

    def reports():
        wanted = ["--by=user", "--by=tag,user --timezone=Asia/Kathmandu", "--by=hour,user", "--user=u7"]
        rows = [report(weir, *arguments.split())["data"] for arguments in wanted]
        return [[row | {"hour": row.get("hour", "")[-5:]} for row in each] for each in rows]

    call_as_many_users()
    before = reports()
    weir.stop()
    for column in ["cache_hits", "saved_micro_usd", "saved_pico_usd", "pack"]:
        query(weir, f"ALTER TABLE sums DROP COLUMN {column}")
    query(weir, "DROP TABLE packed; PRAGMA user_version = 1")
    weir.start()
    assert reports() == before
    age(weir, 2)
    wait_for(lambda: query(weir, "SELECT count(*) FROM sums WHERE label > 0") == [(0,)])
    assert query(weir, "SELECT count(*) FROM sums WHERE pack IS NOT NULL")[0][0] > 3
    assert reports() == before

    call_as_many_users()  # These come too late for their packs.
    report(weir)
    query(weir, f"UPDATE sums SET start_ms = start_ms - {2 * SPAN_MS} WHERE label > 0")
    by_user = report(weir, "--by=user")
    assert by_user["total"] == report(weir)["total"] and all(row["user"] for row in by_user["data"])


@pytest.mark.embedded
def test_a_report_with_too_many_rows_is_refused(weir):
    weir.call(weir.post(chat()).id)
    query(
        weir,
        """WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i <= 250000)
        INSERT INTO labels SELECT i, 'demo', 'many', i || '', '', '', '', '' FROM n;
        INSERT INTO sums SELECT 0, span_ms, start_ms, id, 0, 0, 1, 0, 0, 0, 0, 0, NULL FROM labels,
        (SELECT * FROM sums ORDER BY span_ms DESC LIMIT 1) WHERE id > 1""",
    )
    reply = weir.admin("GET", "/spend?by=model")
    assert reply.status == 400 and "more than 250000 rows. Narrow it" in reply.error["message"]
    assert weir.admin("GET", "/spend?by=model&key=many").body.count(b'"model":') == 250_000


@pytest.mark.embedded
def test_an_endless_report_delays_nothing_and_ends_with_its_client_or_the_server(start):
    weir = start(project={"keys": [{"key": KEY, "name": "k"}]})
    endless = """ALTER TABLE pruned RENAME TO kept; CREATE VIEW pruned AS
        WITH RECURSIVE n(before_ms) AS (SELECT * FROM kept UNION ALL SELECT 0 FROM n) SELECT * FROM n"""
    query(weir, endless)
    with closing(weir.send("GET", "/admin/spend", key=ADMIN_KEY)):
        assert weir.call(weir.post(chat()).id)["cost_usd"] == weir.usage()["spent_usd"] == ONE_CALL
        assert weir.admin("POST", "/projects/demo/keys/k/revoke").json["status"] == "revoked"
        query(weir, "DROP VIEW pruned; ALTER TABLE kept RENAME TO pruned")
    assert report(weir)["total"]["calls"] == 1

    query(weir, endless)
    with closing(weir.send("GET", "/admin/spend", key=ADMIN_KEY)) as client:
        for _ in range(4):  # By now every loop has read what was sent before.
            weir.usage(ADMIN_KEY)
        weir.stop()
        reply = Reply.read(client.getresponse())
    assert reply.status == 503 and "stopping" in reply.error["message"]


def test_a_project_must_exist_and_a_key_may_name_its_own(start):
    projects = {name: {"keys": [{"key": name, "name": "k"}]} for name in ("one", "two", "idle")}
    weir = start(projects=projects)
    for key in ("one", "two"):
        weir.post(chat(), key=key)
    for _ in range(2):
        for mode in ["--by=day", "--unsettled", "--anomalies", "--resolve=void"]:
            result = run("spend", "--config", weir.config_path, mode, "--project=nope")
            assert result.returncode == 1 and 'There is no project "nope"' in result.stderr
        filters = ["--key=k", "--key=one/k", "--project=idle"]
        assert [report(weir, only)["total"]["calls"] for only in filters] == [2, 1, 0]
        weir.stop()
