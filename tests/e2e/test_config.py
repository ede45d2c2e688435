"""The config file, the command line and the first minute."""

import hashlib
import json
import os
import pty
import re
import subprocess

import pytest
from support.weir import BINARY, ROOT, Server, chat, environment, run

GOOD = """\
upstreams:
  main:
    provider: openai-compatible
    base_url: http://127.0.0.1:9/v1
models:
  smart:
    targets:
      - upstream: main
        model: x
        price: {input: 2, output: 10}
projects:
  demo:
    keys: ["${DEMO_KEY}"]
    budgets:
      - {usd: 10, per: day}
"""


def check(tmp_path, text):
    (tmp_path / "w.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return run("check", "--config", "w.yaml", cwd=tmp_path, env={"DEMO_KEY": "top-secret"})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("projects:", "project:", '11:1: project: there is no such setting; did you mean "projects"?'),
        (
            "base_url",
            "baseurl",
            '4:5: upstreams.main.baseurl: there is no such setting; did you mean "base_url"?',
        ),
        (
            "openai-compatible",
            "openai-compat",
            '3:5: upstreams.main.provider: "openai-compat" is not a provider; '
            'did you mean "openai-compatible"?',
        ),
        (
            "upstream: main",
            "upstream: mian",
            '8:9: models.smart.targets[0].upstream: there is no upstream "mian"; did you mean "main"?',
        ),
        (
            "per: day",
            "per: daily",
            '15:19: projects.demo.budgets[0].per: "daily" is not one of hour, day, week, month, total; '
            'did you mean "day"?',
        ),
        ("usd: 10", "usd: -1", '15:10: projects.demo.budgets[0].usd: "-1" is not a number of dollars'),
        ("usd: 10", "usd: ", "15:10: projects.demo.budgets[0].usd: this has no value"),
        ("usd: 10", "usd: 10, tokens: 5", "15:9: projects.demo.budgets[0]: give either usd or tokens"),
        ("usd: 10", "usd: 10, usd: 99", "15:19: projects.demo.budgets[0].usd: this is given twice"),
        (", per: day", "", "15:9: projects.demo.budgets[0]: give either per"),
        (
            "per: day",
            "per: day, timezone: Asia/Shangai",
            '15:29: projects.demo.budgets[0].timezone: the system has no zone "Asia/Shangai"',
        ),
        (
            "input: 2",
            "input: 0.0000001",
            '10:17: models.smart.targets[0].price.input: "0.0000001" is not dollars per million',
        ),
        ("        model: x\n", "", "8:9: models.smart.targets[0].model: this is required"),
        (
            "DEMO_KEY",
            "NO_SUCH",
            "13:12: projects.demo.keys[0].key: the environment variable NO_SUCH is not set",
        ),
        (
            '"${DEMO_KEY}"',
            '"${DEMO_KEY}", top-secret',
            "13:27: projects.demo.keys[1].key: the same key is given twice",
        ),
        ('"${DEMO_KEY}"', "${DEMO_KEY}", 'put "${NAME}" in quotes'),
        ("${DEMO_KEY}", "$DEMO_KEY", "13:12: projects.demo.keys[0].key: to read the environment, write"),
        ('"${DEMO_KEY}"', "{name: a, key:top-secret}", "keys[0].key: put a space after the colon"),
        ("http://", "", "4:5: upstreams.main.base_url: it must start with http:// or https://"),
        (
            "    provider",
            "\tprovider",
            "3:1: found character that cannot start any token (YAML is indented with spaces",
        ),
        (
            "projects:",
            "server: {idle_timeout: 30}\nprojects:",
            '11:10: server.idle_timeout: "30" is not a length of time with its unit',
        ),
        ("projects:", "threads: 0\nprojects:", "11:1: threads: this must be at least 1"),
        ("projects:", "listen: 4000\nprojects:", "11:1: listen: write this as host:port"),
        ("projects:", "---\nprojects:", "12:1: a second document starts here"),
        ("  demo:", "  demo: {}\n  demo:", "13:3: projects.demo: this name is given twice"),
        ("model: x", "model: " + "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_names_its_place_and_the_way_out(tmp_path, old, new, message):
    result = check(tmp_path, GOOD.replace(old, new))
    assert result.returncode == 1
    assert result.stderr.startswith("weir: w.yaml:") and message in result.stderr
    assert "top-secret" not in result.stderr


@pytest.mark.parametrize(
    "saved",
    [
        GOOD,
        "\ufeff" + GOOD.replace("\n", "\r\n"),
        GOOD.encode("utf-16"),
        "---\n\n# note\n" + GOOD.replace("\n", "  \n\n").rstrip(),
        GOOD.replace("per: day", "Per: DAY").replace("openai-", "OpenAI-"),
        GOOD.replace("{input: 2, output: 10}", "{<<: &usual {input: 2, output: 10}, cache_read: 1}"),
    ],
    ids=["clean", "windows", "utf-16", "spaced", "capitals", "merged"],
)
def test_a_file_is_the_same_however_it_was_saved(tmp_path, saved):
    result = check(tmp_path, saved)
    assert (result.returncode, result.stdout) == (
        0,
        "w.yaml is valid. Upstreams: 1, models: 1, projects: 1.\n",
    )
    assert os.listdir(tmp_path) == ["w.yaml"]


def test_a_key_may_be_given_as_its_digest(start):
    weir = start(project={"keys": ["sha256:" + hashlib.sha256(b"unwritten").hexdigest()]})
    assert weir.post(chat(), key="unwritten").status == 200


def test_the_examples_and_the_docs_configs_are_valid(tmp_path):
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    blocks = [block for page in pages for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)]
    configs = [path.read_text() for path in ROOT.glob("examples/*.yaml")] + [
        b for b in blocks if "upstreams:" in b
    ]
    assert len(configs) >= 2
    for config in configs:
        (tmp_path / "w.yaml").write_text(config)
        result = run(
            "check",
            tmp_path / "w.yaml",
            env={name: f"{name}-value" for name in re.findall(r"\$\{(\w+)", config)},
        )
        assert result.returncode == 0, result.stderr


def test_the_reference_page_is_current():
    assert run("check", "--reference").stdout == (ROOT / "docs/settings.md").read_text()


def test_the_command_line_explains_itself():
    for arguments, message in [
        (["serv"], 'did you mean "serve"'),
        (["serve", "--confg", "x"], 'did you mean "--config"'),
        (["serve", "--threads=many"], "not a whole number"),
        (["serve", "--config"], "has no value"),
        (["serve", "weir.yaml"], "not expected here"),
        (["check"], "name one file"),
    ]:
        result = run(*arguments)
        assert result.returncode == 2 and message in result.stderr


def try_printed_command(output):
    command = re.search(r"^  (curl .*?)\r?$", output, re.M)[1]
    reply = subprocess.check_output(["sh", "-c", f"{command} --silent"], env=environment())
    assert "simulated" in json.loads(reply)["choices"][0]["message"]["content"]


def test_with_no_config_and_no_terminal_the_keys_go_to_a_private_file(tmp_path):
    folder = tmp_path / "it's here"
    folder.mkdir()
    keys_path = folder / "weir-data/keys.env"
    for calls in (1, 2):
        with Server(folder, ["serve", "--listen", "127.0.0.1:0"]) as weir:
            weir.get("/readyz")
            try_printed_command(weir.log.rpartition("listening")[2])
            keys = dict(line.split("=") for line in keys_path.read_text().split())
            totals = weir.get("/v1/usage", keys["WEIR_KEY"])
            assert (totals["project"], totals["calls"]) == ("demo", calls)
            assert (totals["budgets"][0]["usd"], totals["budgets"][0]["per"]) == (100, "day")
            assert weir.get("/v1/usage?project=demo", keys["WEIR_ADMIN_KEY"])["calls"] == calls
    assert str(keys_path) in weir.log and not any(key in weir.log for key in keys.values())
    assert {path.stat().st_mode & 0o077 for path in (folder / "weir-data").rglob("*")} == {0}


def test_with_no_config_a_terminal_is_shown_the_keys_and_no_file_has_them(tmp_path):
    ours, theirs = pty.openpty()
    command = [BINARY, "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(
        command, stdout=theirs, stderr=subprocess.DEVNULL, cwd=tmp_path, env=environment()
    ) as process:
        try:
            shown = ""
            while "Hello" not in shown:
                shown += os.read(ours, 4096).decode()
            try_printed_command(shown)
        finally:
            process.terminate()
    os.close(ours)
    os.close(theirs)
    keys = re.findall(r"export WEIR_\w+=(\S+)", shown)
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert process.returncode == 0 and len(keys) == 2 and not any(key.encode() in stored for key in keys)
