"""`weir jobs` and `weir batch`."""

import json
import os
import pty
import subprocess
from contextlib import contextmanager, suppress

import pytest
from support.dialects import Answer
from support.fleet import in_turn, refusing, stalling
from support.jobs import ended, submit
from support.provider import Provider, cost
from support.weir import ADMIN_KEY, BINARY, KEY, PATIENCE, chat, environment, peak_bytes, run, wait_for

OTHER_KEY = "weir-test-other-key"


def jobs(weir, *arguments):
    return run("jobs", *arguments, "--data-dir", weir.data)


def listed(result):
    assert result.returncode == 0, result.stderr
    return [row.split()[0] for row in result.stdout.splitlines()[1:]]


def test_jobs_are_listed_cancelled_retried_and_shown(start):
    weir = start(jobs={"max_running": 0})
    first, second = submit(weir, chat()), submit(weir, chat())
    assert listed(jobs(weir)) == [second, first]
    assert f"--after {second}" in jobs(weir, "--limit", 1).stderr
    assert listed(jobs(weir, "--after", second)) == [first]
    assert "cancelled" in jobs(weir, "cancel", first).stdout
    assert listed(jobs(weir, "list", "--status", "cancelled")) == [first]
    assert "queued" in jobs(weir, "retry", first).stdout
    ended(weir.restart(weir.config | {"jobs": {}}), first)
    assert json.loads(jobs(weir, "show", first, "--format", "json").stdout)["result"]["choices"]
    assert jobs(weir, "retry", first).returncode == 1


def test_a_projects_key_sees_only_its_own_jobs(start):
    weir = start(projects={"other": {"keys": [OTHER_KEY]}})
    ours, theirs = submit(weir, chat()), submit(weir, chat(), key=OTHER_KEY)
    ourselves = {"WEIR_KEY": KEY}
    admin = ourselves | {"WEIR_ADMIN_KEY": ADMIN_KEY}
    assert listed(run("jobs", "--url", weir.url, env=ourselves)) == [ours]
    assert listed(run("jobs", "--url", weir.url, env=admin)) == [theirs, ours]
    assert "no job" in run("jobs", "show", theirs, "--url", weir.url, env=ourselves).stderr
    assert "WEIR_KEY" in run("jobs", "--url", weir.url).stderr


@pytest.mark.embedded
def test_mistaken_job_commands_are_explained(weir):
    mistakes = {"shwo": '"show"', "cancel": "cancel ID", "list x": "jobs list", "--status odd": "status"}
    for words, said in mistakes.items():
        result = jobs(weir, *words.split())
        assert result.returncode == 2 and said in result.stderr
    weir.stop()
    assert "no server" in jobs(weir).stderr


def line(number, **changes):
    return json.dumps({"custom_id": f"n{number}", "url": "/v1/chat/completions", "body": chat()} | changes)


class Batch:
    def __init__(self, weir, lines):
        self.weir, self.input = weir, weir.folder / "in.jsonl"
        self.output, self.state = weir.folder / "in.results.jsonl", weir.folder / "in.results.jsonl.state"
        self.input.write_text("\n".join(lines))

    def run(self, *arguments, stdin=subprocess.DEVNULL):
        return run(
            "batch", self.input, "--url", self.weir.url, *arguments, env={"WEIR_KEY": KEY}, stdin=stdin
        )

    @contextmanager
    def running(self, *arguments, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE):
        command = [BINARY, "batch", self.input, "--url", self.weir.url, *arguments]
        with subprocess.Popen(
            command, env=environment(WEIR_KEY=KEY), stdin=stdin, stderr=stderr, text=True
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    @property
    def ids(self):
        return [json.loads(row)["custom_id"] for row in self.output.read_text().splitlines()]


def names(count):
    return [f"n{number}" for number in range(count)]


def test_a_batch_is_priced_run_and_not_bought_again(weir, provider):
    provider.script = Answer()
    batch = Batch(weir, map(line, range(30)))
    assert "30 lines will probably cost $" in batch.run("--estimate-only").stdout and not provider.requests
    result = batch.run()
    assert result.returncode == 0 and batch.ids == names(30)
    assert f"30/30 lines, 0 failed, ${(30 * cost(100, 20)).normalize()} spent" in result.stderr
    assert not batch.state.exists() and weir.get("/v1/files")["data"] == []
    (only,) = weir.get("/v1/batches")["data"]
    assert only["cost_usd"] == 30 * cost(100, 20) and listed(jobs(weir)) == [only["id"]]
    assert "exists" in batch.run().stderr and len(provider.requests) == 30


def test_an_estimate_says_why_lines_cannot_run(weir, provider):
    unknown = [line(n, body=chat(model="nothing")) for n in range(1, 4)]
    batch = Batch(weir, [line(0), "{oops", *unknown, line(0), line(0)])
    result = batch.run("--estimate-only")
    _, count, unreadable, model, repeated = result.stdout.splitlines()
    assert (result.returncode, count) == (1, "6 more cannot run:") and unreadable.startswith("  Line 2: ")
    assert model.startswith('  "n1" and 2 more: ') and '"nothing"' in model
    assert repeated == '  Line 6 and 1 more: An earlier line has the same "custom_id".'
    assert not provider.requests and repeated in batch.run().stderr
    varied = Batch(weir, [line(n, body=chat(model=f"m{n}")) for n in range(25)]).run("--estimate-only")
    assert varied.stdout.splitlines()[12:] == ["  And 15 for other causes."]


def test_errors_keep_their_places_and_the_first_good_line_gives_the_endpoint(weir, provider):
    provider.script = Answer()
    body = {"model": "alpha", "input": "Hello"}
    rows = [line(n, url="/v1/responses" if n % 3 else "/v1/nothing", body=body) for n in range(40)]
    batch = Batch(weir, ["{oops", *rows])
    result = batch.run()
    assert result.returncode == 1 and "15 of 41 lines failed" in result.stderr
    assert batch.ids == [None, *names(40)] and len(provider.requests) == 26


@pytest.mark.parametrize("lost_bytes", [23, 9, 0], ids=["before the id was saved", "meanwhile", "after"])
def test_an_interrupted_batch_resumes(weir, provider, lost_bytes):
    release = provider.gate()
    batch = Batch(weir, map(line, range(10)))
    with batch.running("--concurrency", "2"):
        wait_for(lambda: len(provider.requests) == 2 and batch.state.read_text().count("\n") == 3)
        assert "another" in batch.run().stderr
    os.truncate(batch.state, batch.state.stat().st_size - lost_bytes)
    batch.output.write_text("precious")
    assert "move it" in batch.run().stderr and batch.output.read_text() == "precious"
    batch.output.unlink()
    assert "other input" in Batch(weir, [line(0)]).run().stderr and not batch.output.exists()
    release()
    assert Batch(weir, map(line, range(10))).run().returncode == 0
    assert batch.ids == names(10) and len(provider.requests) == 10


def test_an_order_that_a_full_queue_refuses_is_kept_and_bought_once(start, provider):
    weir = start(jobs={"max_queued": 1})
    release = provider.gate()
    batch = Batch(weir, map(line, range(5)))
    ours, theirs = pty.openpty()
    with batch.running(stdin=theirs) as process:
        assert any("will probably cost" in said for said in process.stderr)
        blocker = submit(weir, chat())
        os.write(ours, b"y\n")
        assert process.wait(PATIENCE) == 1 and "unfinished jobs" in process.stderr.read()
    os.close(ours)
    os.close(theirs)
    order, again = batch.state.read_text(), batch.run()
    assert again.returncode == 1 and "unfinished jobs" in again.stderr and "same command" in again.stderr
    assert batch.state.read_text() == order and len(weir.get("/v1/files")["data"]) == 1
    release()
    ended(weir, blocker)
    assert batch.run().returncode == 0 and batch.ids == names(5) and len(provider.requests) == 1 + 5


def test_an_order_that_was_taken_is_not_forgotten_for_a_429(start, provider):
    weir = start(jobs={"max_queued": 1})
    release = provider.gate()
    batch = Batch(weir, map(line, range(5)))
    with batch.running():
        wait_for(lambda: provider.requests and batch.state.read_text().count("\n") == 3)
    digest, order, batch_id = batch.state.read_text().splitlines()
    batch.state.write_text(f"{digest}\n{order}\n")
    with Provider() as proxy:
        proxy.script = refusing(429, "Slow down")
        refused = run("batch", batch.input, "--url", proxy.url.removesuffix("/v1"), env={"WEIR_KEY": KEY})
        assert [each.target for each in proxy.requests] == ["/v1/batches"]
    assert refused.returncode == 1 and "Slow down" in refused.stderr
    with batch.running() as process:  # The queue is still full, but of this very batch.
        assert any(batch_id in said for said in process.stderr)
        release()
        assert process.wait(PATIENCE) == 0
    assert batch.ids == names(5) and len(provider.requests) == 5


def test_a_batch_outlasts_a_crash_of_the_server(weir, provider):
    provider.script = in_turn(*[Answer()] * 4, stalling, Answer())
    batch = Batch(weir, map(line, range(10)))
    with batch.running("--concurrency", "1") as process:
        wait_for(lambda: len(provider.requests) == 5)
        weir.kill()
        assert any("Trying again" in said for said in process.stderr)
        weir.restart(weir.config | {"listen": f"127.0.0.1:{weir.port}"})
        assert process.wait(PATIENCE) == 0
    assert batch.ids == names(10) and len(provider.requests) == 11


def test_a_waiting_batch_says_why_and_fails_if_it_is_cancelled(start):
    weir = start(project={"budgets": [{"usd": 0, "per": "total"}]})
    with Batch(weir, map(line, range(5))).running() as process:
        assert "budget" in next(said for said in process.stderr if said.startswith("Waiting"))
        jobs(weir, "cancel", listed(jobs(weir))[0])
        assert process.wait(PATIENCE) == 1 and "cancelled" in process.stderr.read()


def test_a_terminal_is_asked_first_and_shown_a_bar(weir, provider):
    batch = Batch(weir, [line(0)])
    ours, theirs = pty.openpty()
    os.write(ours, b"n\n")
    assert "nothing was run" in batch.run(stdin=theirs).stderr
    assert not provider.requests and not batch.state.exists()
    os.write(ours, b"y\n")
    assert batch.run("--output", weir.folder / "agreed.jsonl", stdin=theirs).returncode == 0
    with batch.running("--yes", stdin=theirs, stderr=theirs) as process:
        assert process.wait(PATIENCE) == 0
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
        while piece := terminal.read(4096):
            shown += piece
    assert b"\r[####################] 1/1 lines" in shown


def test_the_input_is_in_memory_only_once(weir, provider):
    def peak_for(padding_bytes):
        provider.script, provider.requests = stalling, []
        batch = Batch(weir, [line(0), *[" " * 999] * (padding_bytes // 1000)])
        with batch.running("--output", weir.folder / f"{padding_bytes}.jsonl") as process:
            wait_for(lambda: provider.requests)
            return peak_bytes(process)

    assert peak_for(40_000_000) - peak_for(0) < 1.5 * 40_000_000
    weir.kill()


def test_a_batch_that_cannot_start_costs_nothing(weir, provider):
    assert "0 lines" in Batch(weir, []).run().stderr
    batch = Batch(weir, [line(0)])
    assert "cannot write" in batch.run("--output", weir.folder / "absent/out.jsonl").stderr
    assert (
        "WEIR_KEY" in run("batch", batch.input, "--url", weir.url, env={"WEIR_ADMIN_KEY": ADMIN_KEY}).stderr
    )
    assert not provider.requests and not batch.state.exists()
