"""weir backup and weir restore."""

import csv
import hashlib
import os
import resource
import sqlite3
import stat
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from support import batches
from support.clients import Clients
from support.jobs import ended, submit
from support.provider import cost
from support.weir import Server, Weir, chat, run, wait_for

pytestmark = pytest.mark.embedded
CALL_COST = cost(100, 20)


def back_up(weir, name="backup"):
    result = run("backup", weir.folder / name, "--config", weir.config_path)
    assert (result.returncode, result.stderr) == (0, "")
    return weir.folder / name


def restored(weir, backup, **changes):
    """Another server, with the same config, on a directory that is made from the backup."""
    folder = backup.with_suffix(".restored")
    folder.mkdir()
    twin = Weir(folder, weir.config | {"data_dir": str(folder / "data")} | changes)
    result = run("restore", backup, "--config", twin.config_path)
    assert result.returncode == 0 and "work again" in result.stdout, result.stderr
    return twin


def refusal(*arguments, **options):
    result = run(*arguments, **options)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


def column(database, query):
    with closing(sqlite3.connect(database)) as connection:
        return [row[0] for row in connection.execute(query)]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def upload(sdk, text=None):
    return sdk.files.create(file=("in.jsonl", (text or batches.lines(3)).encode()), purpose="batch").id


def new_key(weir, name):
    return weir.admin("POST", "/projects/demo/keys", {"name": name}).json["key"]


def test_everything_comes_back(start, configure):
    weir = start(models={"alpha": configure()["models"]["alpha"] | {"cache": {"exact": True}}})
    kept, revoked = new_key(weir, "kept"), new_key(weir, "revoked")
    weir.admin("POST", "/projects/demo/keys/revoked/revoke")
    call = weir.post(chat("Cached"), key=kept)
    job = ended(weir, submit(weir, chat("A job")))
    with Clients(weir) as clients:
        file_id = upload(clients.openai)
    usage = weir.settled_usage()
    weir.restart()  # The cache is now on disk.

    with restored(weir, back_up(weir)) as twin, Clients(twin) as clients:
        assert (twin.data / "audit.jsonl").read_text() == (weir.data / "audit.jsonl").read_text()
        assert twin.usage() == usage
        assert twin.call(call.id, kept) == weir.call(call.id, kept)
        assert ended(twin, job["id"]) == job
        assert clients.openai.files.content(file_id).text == batches.lines(3)
        assert twin.post(chat("Cached"), key=kept).headers["x-weir-cache"] == "hit"
        assert twin.post(chat(), key=revoked).status == 401


def test_what_came_after_the_backup_is_forgotten(start):
    weir = start()
    key = new_key(weir, "leaked")
    weir.post(chat())
    backup = back_up(weir)
    weir.post(chat())
    weir.admin("POST", "/projects/demo/keys/leaked/revoke")
    twin = restored(weir, backup)
    with twin:
        assert twin.usage()["spent_usd"] == CALL_COST
        assert twin.usage(key)
    assert run("keys", "revoke", "demo/leaked", "--config", twin.config_path).returncode == 0
    with twin:
        assert twin.post(chat(), key=key).status == 401


def test_work_in_flight_is_unsettled_and_jobs_run_again(weir, provider):
    release = provider.gate()
    job_id = submit(weir, chat())
    with closing(weir.begin(chat())) as waiting:
        wait_for(lambda: len(provider.requests) == 2)
        held, backup = weir.usage()["held_usd"], back_up(weir)
        release()
        assert waiting.getresponse().status == 200
    with restored(weir, backup) as twin:
        assert ended(twin, job_id)["status"] == "done"
        usage = twin.settled_usage()
        assert (usage["unsettled_usd"], usage["spent_usd"]) == (held, CALL_COST)


@contextmanager
def repeating(*actions):
    """Yields a list for each action, which grows by what it returns."""
    results, stopping = [[] for _ in actions], threading.Event()

    def repeat(action, done):
        while not stopping.is_set():
            done.append(action())

    with ThreadPoolExecutor(len(actions)) as pool:
        workers = [pool.submit(repeat, *pair) for pair in zip(actions, results, strict=True)]
        try:
            yield results
        finally:
            stopping.set()
            for worker in workers:
                worker.result()


def test_backups_under_load_have_all_that_was_acknowledged(weir):
    def call():
        reply = weir.post(chat(), headers={"x-weir-user": os.urandom(100).hex()})
        assert reply.status == 200
        return reply.id

    def job():
        return ended(weir, submit(weir, chat()))["id"]

    def batch():
        begun = batches.begin(sdk, batches.lines(4))
        batches.finished(sdk, begun)
        sdk.files.delete(begun.input_file_id)
        return begun.id

    taken = []
    with Clients(weir) as clients:
        sdk = clients.openai
        with repeating(call, job, batch, call, lambda: sdk.files.delete(upload(sdk))) as done:
            for number in range(int(os.environ.get("WEIR_BACKUPS", "3"))):
                wait_for(lambda count=number: all(len(each) > count for each in done))
                taken.append(([list(each) for each in done[:3]], back_up(weir, f"backup{number}")))

    for (calls, jobs, batch_ids), backup in taken:
        twin = restored(weir, backup)
        sizes = sorted(path.stat().st_size for path in (twin.data / "files").iterdir())
        assert sizes == column(twin.data / "jobs.db", "SELECT bytes FROM files ORDER BY bytes")
        with twin, Clients(twin) as clients:
            assert all(twin.call(each)["cost_usd"] == CALL_COST for each in calls[-50:])
            assert all(ended(twin, each)["status"] == "done" for each in jobs[-20:])
            listed = {each.id: each for each in clients.openai.batches.list(limit=100)}
            assert set(batch_ids) <= set(listed)
            for each in list(listed.values())[:3]:
                assert batches.finished(clients.openai, each).request_counts.completed == 4
        rows = column(twin.data / "ledger.db", "SELECT pico_usd FROM attempts")
        assert len(rows) >= len(calls) + len(jobs) + 4 * len(batch_ids)
        assert set(rows) == {CALL_COST * 10**12}
        report = run("spend", "--config", twin.config_path, "--format", "csv").stdout
        assert sum(int(row["calls"]) for row in csv.DictReader(report.splitlines())) == len(rows)


def test_uploads_that_are_deleted_during_a_backup_are_not_missed(weir):
    with Clients(weir) as clients, ThreadPoolExecutor() as pool:
        first, second = sorted(upload(clients.openai) for _ in range(2))
        stall = weir.data / "files" / first  # The backup waits here, with both already listed.
        stall.unlink()
        os.mkfifo(stall)
        taking = pool.submit(back_up, weir)
        with stall.open("w"):
            clients.openai.files.delete(first)
            clients.openai.files.delete(second)
            third = upload(clients.openai)
        backup = taking.result()
    assert [path.name for path in (backup / "files").iterdir()] == [third]
    with restored(weir, backup) as twin, Clients(twin) as clients:
        assert [file.id for file in clients.openai.files.list()] == [third]


def test_a_journal_that_has_not_reached_the_ledger_is_copied(weir):
    with closing(sqlite3.connect(weir.data / "ledger.db")) as blocker:
        blocker.execute("BEGIN IMMEDIATE")
        assert [weir.post(chat()).status for _ in range(5)] == [200] * 5
        backup = back_up(weir)
    twin = restored(weir, backup)
    assert column(twin.data / "ledger.db", "SELECT count(*) FROM attempts") == [0]
    with twin:
        assert twin.usage()["spent_usd"] == 5 * CALL_COST


@pytest.mark.parametrize("end", [Weir.stop, Weir.kill])
def test_no_server_is_needed(weir, end):
    weir.post(chat())
    end(weir)
    with restored(weir, back_up(weir)) as twin:
        assert twin.usage()["spent_usd"] == CALL_COST
    assert weir.start().usage()["spent_usd"] == CALL_COST


def test_the_starter_config_keeps_its_keys(tmp_path):
    def serving(data):
        return Server(tmp_path, ["serve", "--listen", "127.0.0.1:0", "--threads", "1", "--data-dir", data])

    with serving("weir-data"):
        assert run("backup", "backup", cwd=tmp_path).returncode == 0
    assert run("restore", "backup", "--data-dir", "again", cwd=tmp_path).returncode == 0
    key = (tmp_path / "again/keys.env").read_text().split("WEIR_KEY=")[1].strip()
    with serving("again") as server:
        assert server.post(chat(model="simulated"), key=key).status == 200


def test_all_is_private_and_sha256sum_reads_the_manifest(weir):
    weir.post(chat())
    with Clients(weir) as clients:
        upload(clients.openai)
    backup, data = weir.folder / "backup", weir.folder / "again"
    for folder in (backup, data):
        folder.mkdir(0o755)
    assert run("backup", backup, "--data-dir", weir.data, umask=0).returncode == 0
    assert run("restore", backup, "--data-dir", data, umask=0).returncode == 0
    for path in (backup, data, *backup.rglob("*"), *data.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path
    checked = subprocess.run(["sha256sum", "-c", "--strict", "MANIFEST"], cwd=backup, capture_output=True)
    assert checked.returncode == 0 and checked.stdout.count(b": OK") == len(contents(backup)) - 1


def test_nothing_is_overwritten(weir):
    backup = back_up(weir)
    before = contents(backup)
    for command in ("backup", "restore"):
        assert "is not empty" in refusal(command, backup, "--data-dir", weir.data)
    assert "is not empty" in refusal("restore", backup, "--data-dir", backup)
    assert "is not empty" in refusal("backup", weir.data, "--data-dir", weir.data)
    assert contents(backup) == before and weir.post(chat()).status == 200


def test_a_backup_that_is_not_whole_is_refused(weir):
    backup, data = back_up(weir), weir.folder / "again"
    good = contents(backup)
    manifest = (backup / "MANIFEST").read_bytes()
    opening, lines = manifest.split(b"\n", 1)
    outside = f"\n{hashlib.sha256().hexdigest()}  files/file-1/../../../outside\n".encode()
    for name, content, complaint in [
        ("ledger.db", b"", "ledger.db has changed since the backup"),
        ("jobs.db", None, "jobs.db: No such file"),
        ("MANIFEST", None, "is not a backup, or not a finished one"),
        ("MANIFEST", b"", "is damaged"),
        ("MANIFEST", b"".join(manifest.splitlines(True)[:-1]), "is damaged"),
        ("MANIFEST", opening + outside + lines, "is damaged"),
        ("MANIFEST", manifest.replace(b"backup 1", b"backup 2"), "a newer Weir"),
    ]:
        path = backup / name
        path.unlink() if content is None else path.write_bytes(content)
        assert complaint in refusal("restore", backup, "--data-dir", data)
        assert {each.name for each in data.glob("*")} <= {"lock"}
        path.write_bytes(good[path.relative_to(backup)])
    assert run("restore", backup, "--data-dir", data).returncode == 0


def test_a_restore_that_was_cut_short_cannot_be_served(weir):
    twin = restored(weir, back_up(weir))
    (twin.data / "ledger.db").rename(twin.data / "ledger.db.restoring")
    assert "ledger.db is missing" in refusal("serve", "--config", twin.config_path)


def test_a_full_disk_leaves_no_backup(weir):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    backup = weir.folder / "backup"
    assert "cannot copy" in refusal("backup", backup, "--data-dir", weir.data, preexec_fn=limit_files)
    assert not list(backup.iterdir())


def test_a_damaged_database_is_not_backed_up(weir):
    weir.stop()
    with (weir.data / "ledger.db").open("r+b") as ledger:
        ledger.seek(4096)
        ledger.write(b"\xff" * 4096)
    assert "fails SQLite's check" in refusal("backup", weir.folder / "backup", "--data-dir", weir.data)
    assert not list((weir.folder / "backup").iterdir())


def test_what_is_left_out_is_named(weir):
    with Clients(weir) as clients:
        lost, kept = upload(clients.openai), upload(clients.openai)
    (weir.data / "files" / lost).unlink()
    (weir.data / "notes.txt").touch()
    result = run("backup", weir.folder / "backup", "--data-dir", weir.data)
    assert result.returncode == 0 and f"{lost} is lost" in result.stderr and "notes.txt" in result.stderr
    assert [path.name for path in (weir.folder / "backup/files").iterdir()] == [kept]


def test_a_cluster_is_pointed_to_redis(tmp_path):
    config = tmp_path / "weir.yaml"
    config.write_text("redis: ${UNSET_URL}\n")
    for command in ("backup", "restore"):
        assert "Redis's own backups" in refusal(command, tmp_path / "backup", "--config", config)
    (tmp_path / "moved-to-redis").touch()
    assert "Redis's own backups" in refusal("backup", tmp_path / "backup", "--data-dir", tmp_path)


def test_mistaken_arguments(tmp_path):
    assert run("backup").returncode == run("restore").returncode == 2
    assert "not a data directory" in refusal("backup", "backup", cwd=tmp_path)
    assert not list(tmp_path.iterdir())
