"""`weir review`, with real git."""

import asyncio
import gzip
import json
import os
import pty
import re
import signal
import ssl
import subprocess
import threading
from pathlib import Path

import jsonschema
import pytest
import trustme
from support.dialects import Answer
from support.provider import DONE, OPENING, STOP, Provider, delta
from support.review_command import Checkout, finish, make_every_kind
from support.reviews import AWS_KEY, anchors, bug_finder, edit, finding, numbered, saying, statuses
from support.weir import BINARY, KEY, PATIENCE, ROOT, Server, chat, environment, run, wait_for
from test_upstream import tunnel_to

SCHEMA = ROOT / "tests/e2e/node/node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"
PATCH = edit("é.py", 5, "BUG 😀")


@pytest.fixture
def checkout(tmp_path, configure, provider):
    provider.script = bug_finder
    return Checkout(tmp_path, configure(review={"part_tokens": 300}))


@pytest.fixture
def changed(checkout):
    checkout.write("src/a.py", *numbered(9))
    checkout.commit()
    checkout.write("src/a.py", *numbered(9), "BUG")
    return checkout


def test_each_source_of_a_change(checkout):
    checkout.write("a.py", "BUG")
    assert "without --untracked: a.py" in checkout.run()[1]
    assert anchors(checkout.review("--untracked")) == [("a.py", 1)] and not checkout.git("ls-files")
    checkout.git("add", "a.py")
    checkout.write("a.py", "BUG", "BUG 2")
    assert (len(anchors(checkout.review("--staged"))), len(anchors(checkout.review()))) == (1, 2)
    checkout.commit()
    checkout.write("d/b.py", "BUG")
    checkout.commit()
    checkout.write("HEAD~1", PATCH)
    for revisions in ("HEAD~1", "HEAD~1..HEAD", "HEAD~1...HEAD", "HEAD^!"):
        assert anchors(checkout.review(revisions)) == [("d/b.py", 1)]
    assert statuses(checkout.review("HEAD~1^!", folder="d")) == {"a.py": "cached"}
    assert "no change" in checkout.run("--staged")[0]


def test_one_commit_is_compared_with_its_first_parent(changed):
    changed.git("checkout", "--quiet", "-b", "topic")
    changed.commit()
    changed.git("checkout", "--quiet", "main")
    changed.write("other.py", "BUG")
    changed.commit()
    changed.git("merge", "--quiet", "--no-edit", "topic")
    assert anchors(changed.review("HEAD^!")) == [("src/a.py", 10)]
    changed.git("clone", "--quiet", "--depth=1", changed.path.as_uri(), "shallow")
    assert "--deepen" in changed.run("HEAD^!", folder="shallow", status=2)[1]


def test_changes_that_git_hides_are_named(checkout):
    names = ["assumed.py", "skipped.py", "absent.py", "in ner/a.py"]
    for name in names:
        checkout.write(name, "fine")
    for command in ("init --quiet", "add --all", "commit --quiet --message=Inner"):
        checkout.git("-C", "in ner", *command.split())
    checkout.commit()
    assert not checkout.run(stdin=subprocess.DEVNULL)[1]
    checkout.git("update-index", "--assume-unchanged", "assumed.py")
    checkout.git("update-index", "--skip-worktree", "skipped.py", "absent.py")
    for name in names:
        checkout.write(name, "BUG")
    (checkout.path / "absent.py").unlink()
    for options in ([], ["--untracked"]):
        errors = checkout.run(*options)[1]
        assert "inside it: in ner\n" in errors and "not reviewed: assumed.py, skipped.py\n" in errors


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_patch_in_any_encoding(checkout, encoding):
    data = (("\ufeff" if encoding == "utf-16-be" else "") + PATCH.replace("\n", "\r\n")).encode(encoding)
    (checkout.path / "x.patch").write_bytes(data)
    for result in (checkout.review("x.patch"), checkout.review("-", data=data)):
        assert (anchors(result), result["findings"][0]["code"]) == ([("é.py", 5)], "BUG 😀")


def test_gits_config_and_odd_files_change_nothing(changed):
    (changed.path / "z.gz").write_bytes(gzip.compress(b"text"))
    (changed.path / "ü.txt").write_bytes(b"caf\xe9\nBUG\n")
    changed.git("add", "--all")
    assert anchors(first := changed.review()) == [("src/a.py", 10), ("ü.txt", 2)]
    changed.write(".git/info/attributes", "*.py diff=x")
    settings = "color.ui=always diff.external=false diff.x.textconv=false diff.noprefix=true diff.context=0"
    for setting in f"{settings} diff.relative=true diff.orderFile=none core.quotePath=false".split():
        changed.git("config", *setting.split("="))
    changed.env["GIT_DIFF_OPTS"] = "-u1"
    second = changed.review(folder="src")
    assert second["cache_hit"] and anchors(second) == anchors(first) and statuses(second)["z.gz"] == "skipped"


def test_exit_statuses(changed):
    assert "src/a.py:10: warning" in (text := changed.run("--fail-on=error")[0]) and "10 | BUG" in text
    changed.run("--fail-on=warning", status=3)
    for mistake in (["nowhere"], ["--", "--output=x"], ["--context=none"], ["--dry-run", "--format=sarif"]):
        assert not changed.run(*mistake, status=2)[0]
    assert not (changed.path / "x").exists()
    for limit in ("--per-review-token-limit=9", "--per-project-daily-limit=9"):
        assert "incomplete" in changed.run("--fresh", limit, "--format=rdjson", status=1)[0]


def test_options_reuse_and_spending(changed, provider):
    assert changed.review("--dry-run")["est_cost_usd"] > 0 and not provider.requests
    first = changed.review()
    assert changed.review()["cache_hit"] and len(provider.requests) == 1
    spending = run("spend", "--data-dir", changed.state / "weir/review", "--format=json").stdout
    assert first["est_cost_usd"] in map(float, re.findall(r"\d+\.\d+", spending))
    changed.write("notes", "Consulted")
    assert not changed.review("--dependencies=notes")["cache_hit"]
    assert not changed.review("--fresh")["cache_hit"]
    changed.run("--context=notes", "--rules=Ruled", "--language=Welsh", "--max-output-tokens=77")
    assert all(word in provider.requests[-1].body for word in (b"Consulted", b"Ruled", b"Welsh", b":77"))
    assert statuses(changed.review("--ignore=*.py", "--model=alpha")) == {"src/a.py": "skipped"}


def test_the_environment_decides_the_model(changed, provider):
    changed.options = []
    changed.write("src/a.py", f"key = '{AWS_KEY}'")
    output, errors = changed.run("--fail-on=error", status=3)
    assert "only looks for secrets" in errors and "No model reviewed" in output and AWS_KEY not in output
    changed.env |= {"OPENAI_API_KEY": "sk-made-up", "HTTPS_PROXY": f"http://127.0.0.1:{provider.port}"}
    plan = changed.review("--dry-run")
    assert plan["model"].startswith("gpt-") and plan["est_cost_usd"] > 0 and not provider.connections


@pytest.mark.parametrize("option", ["--dry-run", "--format=json"])
def test_an_unknown_model_is_answered_with_those_that_there_are(changed, option):
    changed.options = []
    said = "".join(changed.run("--model=nothing", option, status=1))
    assert "--model takes simulated." in said and "OPENAI_API_KEY" in said and "GET /v1" not in said


KEYS_AND_CALLS = {
    "OPENAI": "api.openai.com/v1/chat/completions",
    "ANTHROPIC": "api.anthropic.com/v1/messages",
    "GEMINI": "generativelanguage.googleapis.com/v1beta/models/",
    "DEEPSEEK": "api.deepseek.com/chat/completions",
    "MISTRAL": "api.mistral.ai/v1/chat/completions",
    "XAI": "api.x.ai/v1/chat/completions",
    "GROQ": "api.groq.com/openai/v1/chat/completions",
    "OPENROUTER": "openrouter.ai/api/v1/chat/completions",
}


def review_with_only(checkout, provider, **variables):
    """Returns the one request that the provider gets."""
    checkout.options, provider.script = [], saying(finding("src/a.py", 10))
    checkout.env |= variables
    first, second = checkout.review(), checkout.review()
    assert anchors(first) == anchors(second) == [("src/a.py", 10)]
    assert first["est_cost_usd"] > 0 and second["cache_hit"]
    (request,) = provider.requests
    assert "made-up" in str(request.headers)
    return request


@pytest.mark.parametrize("name", KEYS_AND_CALLS)
def test_a_providers_key_is_enough(changed, provider, tmp_path, name):
    """The proxy leads only to a stand-in, which has the provider's name from an authority of the test's."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(KEYS_AND_CALLS[name].split("/")[0]).configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    changed.env |= {"HTTPS_PROXY": f"127.0.0.1:{provider.port}", "SSL_CERT_FILE": str(tmp_path / "ca.pem")}
    with Provider(context) as secure:
        provider.script = tunnel_to(secure.port)
        request = review_with_only(changed, secure, **{f"{name}_API_KEY": "made-up"})
    assert (request.headers["host"] + request.target).startswith(KEYS_AND_CALLS[name])


@pytest.mark.parametrize(
    ("name", "variable", "path", "target"),
    [
        ("OPENAI", "OPENAI_BASE_URL", "/v1/", "/v1/chat/completions"),
        ("ANTHROPIC", "ANTHROPIC_BASE_URL", "/", "/v1/messages"),
        ("ANTHROPIC", "ANTHROPIC_BASE_URL", "/a/?b=1", "/a/v1/messages?b=1"),
        ("GEMINI", "GOOGLE_GEMINI_BASE_URL", "/a", "/a/v1beta/models/"),
        ("GROQ", "GROQ_BASE_URL", "", "/openai/v1/chat/completions"),
    ],
)
def test_a_key_goes_where_its_sdk_would_send_it(changed, provider, name, variable, path, target):
    proxy = f"http://127.0.0.1:{provider.port}"
    variables = {f"{name}_API_KEY": "made-up", variable: proxy + path, "HTTPS_PROXY": proxy}
    assert review_with_only(changed, provider, **variables).target.startswith(target)
    changed.env[variable] = "no URL"
    assert f"{variable} is not usable" in changed.run(status=1)[1]


def test_a_server_ignores_the_base_url_which_may_be_its_own(tmp_path, provider):
    provider.replies(b"", status=407)
    env = {"OPENAI_API_KEY": "made-up", "OPENAI_BASE_URL": provider.url}
    env["HTTPS_PROXY"] = f"127.0.0.1:{provider.port}"
    with Server(tmp_path, ["serve", "--listen", "127.0.0.1:0"], env) as weir:
        key = (tmp_path / "weir-data/keys.env").read_text().split("WEIR_KEY=")[1].strip()
        weir.request("POST", "/v1/chat/completions", chat() | {"model": "gpt-5.4"}, key=key)
    assert {request.target for request in provider.requests} == {"api.openai.com:443"}


@pytest.mark.parametrize("form", ["text", "markdown", "json", "sarif", "rdjson"])
def test_no_format_loses_anything_or_acts_on_a_terminal(checkout, provider, form):
    words = make_every_kind(checkout, provider)
    output, errors = checkout.run(f"--format={form}", "--fail-on=info", status=1)
    assert [word for word in words if word not in output] == [] and "Cost: " in output + errors
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", output + errors)
    assert ('"claimed_line":900' if form == "json" else "near line 900") in output
    assert form == "markdown" or "Misquoted" in output
    if form == "sarif":
        jsonschema.validate(log := json.loads(output), json.loads(SCHEMA.read_text()))
        assert not log["runs"][0]["invocations"][0]["executionSuccessful"] and "a%20b.py" in output
        assert all(each["locations"] for each in log["runs"][0]["results"])


@pytest.mark.parametrize("pipeline", ["GitHub", "GitLab", "GitLab, merged results"])
def test_the_ci_examples_review_only_the_pull_request(changed, weir, pipeline):
    base = changed.git("rev-parse", "HEAD").decode().strip()
    changed.git("checkout", "--quiet", "--detach")
    changed.commit()
    source = changed.git("rev-parse", "HEAD").decode().strip()
    changed.git("checkout", "--quiet", "main")
    changed.write("other.py", "BUG")
    changed.commit()
    changed.git("update-ref", "refs/remotes/origin/main", "main")
    changed.git("checkout", "--quiet", "--detach", source if pipeline == "GitLab" else "main")
    changed.git("merge", "--quiet", "--no-edit", source)
    variables = {
        "PATH": f"{Path(BINARY).parent}:{os.environ['PATH']}",
        "WEIR_URL": weir.url,
        "WEIR_KEY": KEY,
        "GITHUB_BASE_REF": "main",
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": base,
        "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": source if "merged" in pipeline else "",
    }
    github, gitlab = re.findall(
        r"- (?:run: )?(weir review .*)", (ROOT / "docs/review-command.md").read_text()
    )
    script = f"{github} && cat review.sarif" if pipeline == "GitHub" else gitlab
    env = environment(**changed.env | variables)
    output = subprocess.check_output(["bash", "-ec", script], cwd=changed.path, env=env, timeout=PATIENCE)
    assert b"src/a.py" in output and b"other.py" not in output


def test_progress_is_drawn_on_a_terminal(changed):
    ours, theirs = pty.openpty()
    changed.run(stderr=theirs)
    assert re.search(rb"\r\[#+\] 1/1 files, 1 finding", os.read(ours, 9999))
    os.close(ours), os.close(theirs)


def test_a_second_command_waits_and_neither_has_a_port(changed, provider):
    release = provider.gate(bug_finder)
    first = changed.start()
    wait_for(lambda: provider.requests)
    child = Path("/proc", Path(f"/proc/{first.pid}/task/{first.pid}/children").read_text().strip())
    rows = [row.split() for table in child.glob("net/tcp*") for row in table.read_text().splitlines()]
    listening = {f"socket:[{row[9]}]" for row in rows if row[3] == "0A"}
    assert not listening & {Path(os.path.realpath(fd)).name for fd in child.glob("fd/*")}
    second = changed.start("HEAD")
    assert b"another" in second.stderr.readline()
    release()
    assert "1 reviewed" in finish(first)[0] and "1 cached" in finish(second)[0] and not child.exists()


def leftovers(checkout):
    return [
        path
        for path in checkout.state.glob("weir/review/*")
        if path.name.startswith(("jobs.db", "admin.sock"))
    ]


def test_a_gateway_that_dies_fails_the_review_and_leaves_no_socket(changed, provider):
    provider.script = lambda exchange: exchange.until_hang_up()
    process = changed.start()
    wait_for(lambda: provider.requests)
    os.kill(int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()), signal.SIGKILL)
    assert "incomplete" in finish(process, 1)[0] and not leftovers(changed)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_command_leaves_nothing_to_run(changed, provider, number):
    provider.script = lambda exchange: exchange.until_hang_up()
    process = changed.start()
    wait_for(lambda: provider.requests)
    process.send_signal(number)
    assert ("incomplete" in finish(process, -number)[0]) == (number == signal.SIGINT)
    wait_for(lambda: provider.requests[0].hung_up)
    wait_for(lambda: not leftovers(changed))
    provider.script = bug_finder
    changed.run("-", data=PATCH.encode())
    assert len(provider.requests) == 2


def test_ctrl_c_cancels_on_a_server(changed, provider, weir):
    changed.options, changed.env["WEIR_KEY"] = ["--url", weir.url], KEY
    provider.script = lambda exchange: exchange.until_hang_up()
    process = changed.start("--format=json")
    wait_for(lambda: provider.requests)
    process.send_signal(signal.SIGINT)
    result = json.loads(finish(process, -signal.SIGINT)[0])
    assert weir.get(f"/reviews/{result['job_id']}")["status"] == "cancelled"


def await_words(process, words):
    """Reads its errors up to a line that has them."""
    watchdog = threading.Timer(PATIENCE, process.kill)
    watchdog.start()
    has_said = any(words in line for line in process.stderr)
    watchdog.cancel()
    assert has_said


def write_parts(checkout):
    for name in "abc":
        checkout.write(f"{name}.py", "BUG", "y " * 150)  # Too long to share a part of 300 tokens.
    checkout.git("add", "--all")


@pytest.mark.parametrize("per", ["month", "total"])
def test_a_budget_that_runs_out_midway_ends_the_command(tmp_path, configure, provider, per):
    review = {"part_tokens": 300, "parallel": 1}
    checkout = Checkout(tmp_path, configure(review=review, project={"budgets": [{"usd": 0.1, "per": per}]}))
    write_parts(checkout)
    provider.script = Answer(json.dumps({"findings": [finding("a.py", 1)]}), input_tokens=24_000)
    result = checkout.review("--max-output-tokens=100", "--fail-on=info", status=1)
    assert ("a.py", 1) in anchors(result) and not result["summary"]["complete"]
    assert not {"waiting", "waiting_code"} & set(result)
    assert "The budget" in result["error"]["message"] and len(provider.requests) == 2
    checkout.config.write_text(json.dumps(configure(review=review)))
    assert statuses(checkout.review("--max-output-tokens=100"))["a.py"] == "cached"


def test_a_rate_limit_is_named_and_waited_for(tmp_path, configure, provider):
    project = {"limits": {"requests_per_minute": 10, "requests_burst": 2}}
    checkout = Checkout(tmp_path, configure(review={"part_tokens": 300, "parallel": 1}, project=project))
    write_parts(checkout)
    provider.script = bug_finder
    output, errors = checkout.run()
    assert "Waiting: Rate limit" in errors and "3 reviewed" in output


@pytest.mark.parametrize(("running", "words"), [(0, b"server's queue"), (1, b"yet to answer")])
def test_a_wait_for_the_queue_or_the_model_is_named(changed, provider, start, running, words):
    changed.options, changed.env["WEIR_KEY"] = ["--url", start(jobs={"max_running": running}).url], KEY
    provider.script = lambda exchange: exchange.until_hang_up()
    process = changed.start()
    await_words(process, words)
    process.terminate()
    assert "incomplete" in finish(process, -signal.SIGTERM)[0]


def test_a_frozen_server_is_named_and_waited_for(changed, provider, weir):
    changed.options, changed.env["WEIR_KEY"] = ["--url", weir.url], KEY
    release = provider.gate(bug_finder)
    process = changed.start()
    await_words(process, b"Waiting: ")
    weir.process.send_signal(signal.SIGSTOP)
    try:
        await_words(process, b"Trying again")
    finally:
        weir.process.send_signal(signal.SIGCONT)
    release()
    assert "1 reviewed" in finish(process)[0]


def test_a_signal_that_comes_twice_still_cancels(changed, provider, weir):
    changed.options, changed.env["WEIR_KEY"] = ["--url", weir.url], KEY
    provider.script = lambda exchange: exchange.until_hang_up()
    process = changed.start()
    wait_for(lambda: provider.requests)
    process.terminate()
    wait_for(lambda: re.search(r"ShdPnd:\s0+\n", Path(f"/proc/{process.pid}/status").read_text()))
    process.terminate()
    assert "incomplete" in finish(process, -signal.SIGTERM)[0]
    wait_for(lambda: provider.requests[0].hung_up)


def test_a_dropped_stream_is_resumed(changed, provider, weir):
    resumed = threading.Event()

    async def relay(exchange):
        reader, writer = await asyncio.open_connection("127.0.0.1", weir.port)
        head = "".join(f"{name}: {value}\r\n" for name, value in exchange.headers.items())
        method = "POST" if exchange.body else "GET"
        writer.write(f"{method} {exchange.target} HTTP/1.1\r\n{head}connection: close\r\n\r\n".encode())
        writer.write(exchange.body)
        if exchange.target.endswith("after=1"):
            resumed.set()
        is_cut = exchange.target.endswith("after=0")
        await exchange.write(await (reader.readuntil(b"}\n\n") if is_cut else reader.read()))
        writer.close()
        exchange.close()

    async def answer_once_resumed(exchange):
        await exchange.head()
        await exchange.pieces(OPENING, delta('{"findings": ['))
        await asyncio.to_thread(resumed.wait, PATIENCE)
        await exchange.pieces(delta(json.dumps(finding("src/a.py", 10)) + "]}"), STOP, DONE)
        await exchange.end()

    with Provider() as proxy:
        proxy.script, provider.script = relay, answer_once_resumed
        changed.options, changed.env["WEIR_KEY"] = ["--url", f"http://127.0.0.1:{proxy.port}"], KEY
        assert anchors(changed.review()) == [("src/a.py", 10)] and resumed.is_set()
