"""Claude Code and Codex themselves, through Weir, to a scripted model in each dialect.

Start with `tests/real/run clients`. The model refuses a request unless its earlier text, calls and signed
reasoning are in it unchanged, so a turn that ends without a refusal has shown that too.
"""

import os
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest
from scripted import ANSWER, MODELS, Call, Responses, assert_ledger_matches
from support.provider import PRICE, Provider
from support.weir import KEY, ROOT

PROGRAMS = ROOT / "build/real/agents/node_modules/.bin"
PROMPT = "Read the gauge."
COMMAND = "cat gauge.txt"
NOTE = 'level = "high" \\ 水'
PATCH = f"*** Begin Patch\n*** Add File: note.txt\n+{NOTE}\n*** End Patch\n"

CODEX_CONFIG = """
model = "{model}"
model_provider = "weir"
{search}
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false

[model_providers.weir]
name = "Weir"
base_url = "{url}/v1"
env_key = "WEIR_KEY"
"""

every_dialect = pytest.mark.parametrize("kind", MODELS, ids=lambda kind: kind.__name__.lower())


class Desk:
    """An empty home, and a folder with a file whose text only a tool that really ran can know."""

    def __init__(self, folder):
        self.home, self.work = folder / "home", folder / "work"
        self.home.mkdir()
        self.work.mkdir()
        self.reading = f"gauge-{secrets.token_hex(8)}"
        (self.work / "gauge.txt").write_text(self.reading + "\n")

    def run(self, model, program, *arguments, **env):
        if not (PROGRAMS / program).exists():
            pytest.fail("Run `tests/real/run clients`, which installs the programs.", pytrace=False)
        with Provider() as proxy:  # Whatever is not for loopback comes here, and gets no further.
            proxy.replies(b"", status=403)
            env |= dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY"], f"http://127.0.0.1:{proxy.port}")
            env |= {
                "NO_PROXY": "127.0.0.1",
                "HOME": str(self.home),
                "PATH": os.pathsep.join([str(Path(shutil.which("node")).parent), os.defpath]),
                "LANG": "C.UTF-8",
            }
            result = subprocess.run(
                [PROGRAMS / program, *arguments],
                cwd=self.work,
                env=env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                timeout=90,
            )
        assert model.refusals == []
        assert result.returncode == 0, result.stdout + result.stderr
        assert result.stdout.strip() == ANSWER, result.stderr
        assert len(model.results) == len(model.calls)
        assert [request.target for request in proxy.requests] == []

    def codex(self, model, weir, name, search=""):
        (self.home / ".codex").mkdir()
        config = CODEX_CONFIG.format(model=name, url=weir.url, search=search)
        (self.home / ".codex/config.toml").write_text(config)
        options = ["--strict-config", "--skip-git-repo-check", "--sandbox", "workspace-write"]
        self.run(model, "codex", "exec", *options, PROMPT, WEIR_KEY=KEY)


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@every_dialect
@pytest.mark.parametrize(
    "name", ["smart", "claude-opus-5-6"]
)  # It uses more betas with a name that it knows.
def test_claude_code(serve, desk, kind, name):
    note = desk.work / "note.txt"
    model = kind(
        [Call("Bash", {"command": COMMAND}), Call("Write", {"file_path": str(note), "content": NOTE})]
    )
    weir = serve(model, name)
    desk.run(
        model,
        "claude",
        *["--print", PROMPT, "--permission-mode", "acceptEdits", "--allowedTools", f"Bash({COMMAND})"],
        ANTHROPIC_BASE_URL=weir.url,
        ANTHROPIC_AUTH_TOKEN=KEY,
        ANTHROPIC_MODEL=name,
        ANTHROPIC_DEFAULT_HAIKU_MODEL=name,
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
        DISABLE_TELEMETRY="1",
        DISABLE_ERROR_REPORTING="1",
        DISABLE_AUTOUPDATER="1",
    )
    assert desk.reading in model.results[0]
    assert note.read_text() == NOTE
    assert_ledger_matches(weir, model)


@every_dialect
def test_codex_with_a_function_and_a_custom_tool(serve, desk, kind):
    model = kind([Call("exec_command", {"cmd": COMMAND}), Call("apply_patch", PATCH)])
    weir = serve(model, "gpt-5.5")
    desk.codex(model, weir, "gpt-5.5")
    assert desk.reading in model.results[0]
    assert "A note.txt" in model.results[1]
    assert (desk.work / "note.txt").read_text() == NOTE + "\n"
    assert_ledger_matches(weir, model)


@every_dialect
def test_codex_with_a_tool_in_a_namespace(serve, desk, kind):
    model = kind([Call("exec_command", {"cmd": COMMAND}), Call("get_goal", {}, namespace="goals")])
    weir = serve(model)
    desk.codex(model, weir, "smart", 'web_search = "disabled"')
    assert desk.reading in model.results[0]
    assert '"goal":null' in model.results[1]
    assert_ledger_matches(weir, model)


@every_dialect
def test_codex_with_additional_tools(serve, desk, kind):
    model = kind([Call("exec", f'const ran = await tools.exec_command({{cmd: "{COMMAND}"}});\ntext(ran);')])
    weir = serve(model, "gpt-6.3-astra")
    desk.codex(model, weir, "gpt-6.3-astra")
    assert desk.reading in model.results[0]
    assert_ledger_matches(weir, model)


@every_dialect
def test_codex_waits_for_a_script_that_it_left_running(serve, desk, kind):
    script = f'yield_control();\ntext(await tools.exec_command({{cmd: "sleep 0.5; {COMMAND}"}}));'
    model = kind([Call("exec", script), Call("wait", {"cell_id": "1"})])
    weir = serve(model, "gpt-6.3-astra")
    desk.codex(model, weir, "gpt-6.3-astra")
    assert desk.reading in model.results[1], model.results
    assert_ledger_matches(weir, model)


@pytest.mark.parametrize("setting", ["", 'web_search = "disabled"'], ids=["default", "disabled"])
def test_codexs_web_search_holds_the_context_window(serve, desk, setting):
    class Watched(Responses):
        def read(self, body, headers):
            self.searches = any(tool["type"] == "web_search" for tool in body["tools"])
            self.held = weir.usage()["held_usd"]
            return super().read(body, headers)

    model = Watched()
    weir = serve(model)
    desk.codex(model, weir, "smart", setting)
    target = weir.config["models"]["smart"]["targets"][0]
    most = target["context_window"] * PRICE["input"] + target["max_output_tokens"] * PRICE["output"]
    assert model.searches == (model.held * 1_000_000 >= most) == (not setting)
