"""Help, the man page and the completions, for every command that the overview lists."""

import functools
import re
import shlex
import shutil
import subprocess

import pytest
from support.weir import BINARY, PATIENCE, run


@functools.cache
def helps():
    names = re.findall(r"^  ([a-z]+) +[A-Z]", run("--help").stdout, re.M)
    assert {"serve", "bench", "import", "help"} <= set(names)
    return {name: run(name, "--help") for name in names}


def options_of(name):
    return re.findall(r"^  (--[a-z-]+)", helps()[name].stdout, re.M)


def tool(name, *arguments, **options):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    result = subprocess.run([name, *arguments], capture_output=True, text=True, timeout=PATIENCE, **options)
    assert result.returncode == 0 and not result.stderr, result.stdout + result.stderr
    return result.stdout


def test_every_command_has_help_with_examples_and_exit_codes():
    for name, result in helps().items():
        assert (result.returncode, result.stderr) == (0, "")
        assert result.stdout.startswith(f"Usage: weir {name} ") and "(null)" not in result.stdout
        examples, statuses = result.stdout.split("\nExamples:\n")[1].split("\nExit status:\n")
        assert re.findall(r"^  (\d)  ", statuses, re.M)[:3] == ["0", "1", "2"]
        own = re.findall(rf"weir {name}\b([^|>\n]*)", examples)
        used = {word for line in own for word in shlex.split(line) if word.startswith("--")}
        assert own and used <= set(options_of(name))


def test_every_command_exits_with_2_for_a_mistaken_option():
    for name in helps():
        result = run(name, "--no-such-option")
        assert (result.returncode, result.stdout) == (2, "") and f"weir {name} --help" in result.stderr


def test_the_help_command():
    assert run("help", "keys").stdout == helps()["keys"].stdout
    assert run("help").stdout == run("-h").stdout == run().stderr
    assert 'did you mean "bench"' in run("help", "bensh").stderr
    for mistake in [(), ("bensh",), ("help", "--completions", "csh"), ("help", "keys", "--man")]:
        assert run(*mistake).returncode == 2


@pytest.mark.parametrize("arguments", [("help", "--man"), ("serve", "--help")])
def test_help_that_cannot_be_written_fails(arguments):
    with open("/dev/full", "w") as full:
        result = subprocess.run([BINARY, *arguments], stdout=full, stderr=subprocess.PIPE, timeout=PATIENCE)
    assert result.returncode == 1 and b"cannot write" in result.stderr


def test_the_man_page_is_clean_and_complete():
    page = run("help", "--man").stdout
    assert tool("mandoc", "-T", "lint", "-W", "warning", input=page) == ""
    text = " ".join(re.sub(".\b", "", tool("mandoc", "-T", "utf8", "-O", "width=400", input=page)).split())
    for name, result in helps().items():
        for line in result.stdout.removeprefix("Usage:").split("\nExit status:")[0].splitlines():
            assert line == "Options:" or " ".join(line.split()) in text, name


def complete_in_bash(script, lines):
    ask = 'COMP_WORDS=({}); COMP_CWORD={}; COMPREPLY=(); _weir; echo "${{COMPREPLY[*]}}"'
    asks = [ask.format(shlex.join(line.split(" ")), line.count(" ")) for line in lines]
    return tool("bash", "--norc", "-c", "\n".join([f"source {script}", *asks]), cwd=script.parent)


def complete_in_fish(script, lines):
    asks = [f"echo (complete -C '{line}' | string split -f1 \\t)" for line in lines]
    return tool("fish", "--no-config", "-c", "\n".join([f"source {script}", *asks]), cwd=script.parent)


def complete_in_zsh(script, lines):
    """zsh completes only at a terminal. Here each line is typed at one, and what it would offer is noted."""
    (script.parent / ".setup").write_text("""
        fpath=($PWD $fpath); autoload compinit; compinit -u -D
        compadd() {
            local -a found
            [[ ${@[1,(i)(-|--)]} == *-(O|A|D)\\ * ]] || builtin compadd -O found "$@"
            offers+=($found); builtin compadd "$@"
        }
        note() { offers=(); _main_complete; print -r -- $offers >>.offers; compstate[insert]=; }
        zle -C note complete-word note; bindkey '^I' note; unsetopt autolist
    """)
    keys = "".join(f"{line}\t\x15" for line in lines)
    driver = """
        zmodload zsh/zpty; zpty shell zsh -f -i
        zpty -w shell 'source ./.setup; PS1=RE""ADY'; zpty -r shell seen '*READY*'
        zpty -w shell "$1"exit; zpty -r shell >/dev/null; cat .offers
    """
    return tool("zsh", "-f", "-c", driver, "zsh", keys, cwd=script.parent)


@pytest.mark.parametrize(
    ("shell", "complete"), [("bash", complete_in_bash), ("zsh", complete_in_zsh), ("fish", complete_in_fish)]
)
def test_completions_work_in_their_shell(tmp_path, shell, complete):
    script = tmp_path / "_weir"
    script.write_text(run("help", "--completions", shell).stdout)
    (tmp_path / "weir.yaml").touch()
    expected = {f"weir {name} --": {"--help", *options_of(name)} for name in helps()} | {
        "weir be": {"bench"},
        "weir help be": {"bench"},
        "weir cache ": {"show", "shadow", "purge"},
        "weir cache --project demo sh": {"show", "shadow"},
        "weir cache show sh": set(),
        "weir bench --format ": {"table", "json", "csv"},
        "weir bench --calls we": set(),
        "weir serve --config we": {"weir.yaml"},
        "weir check we": {"weir.yaml"},
        "weir import ": {"litellm"},
        "weir import litellm we": {"weir.yaml"},
    }
    offers = [set(line.split()) for line in complete(script, expected).splitlines()]
    assert dict(zip(expected, offers, strict=True)) == expected
