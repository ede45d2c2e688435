"""Runs `weir review` on a real repository's history, with a scripted model.

It checks files and line counts against `git diff --numstat`, and measures what reuse saves when a series of
five commits is reviewed again after each of them. The model finds nothing. Tokens are Weir's count of each
prompt, from a dry run just before the review, and the bytes that reach the model are reported beside them.
"""

import argparse
import asyncio
import json
import os
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

import scripting
from contenders import Weir
from processes import BenchError

LENGTH = 5
Counts = Counter[tuple[str, int, int]]


def git(repository: Path, *arguments: str) -> str:
    plain = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    output = subprocess.check_output(["git", "-C", str(repository), *arguments], env=plain)
    return output.decode(errors="replace")


def numstat(repository: Path, revisions: str) -> Counts:
    fields = iter(git(repository, "diff", "--numstat", "-z", revisions, "--").split("\0")[:-1])
    counts: Counts = Counter()
    for record in fields:
        added, removed, path = record.split("\t", 2)
        if not path:  # A rename: the old path and the new one follow.
            next(fields)
            path = next(fields)
        counts[path, int(added.replace("-", "0")), int(removed.replace("-", "0"))] += 1
    return counts


def choose_series(repository: Path, count: int, rule: str) -> list[list[str]]:
    """Each is a base and the five commits after it. Newer ones come first."""
    if rule == "consecutive":
        line = git(repository, "rev-list", "--first-parent", f"-{count * LENGTH + 1}", "HEAD").split()
        return [line[at : at + LENGTH + 1][::-1] for at in range(0, len(line) - LENGTH, LENGTH)]
    series: list[list[str]] = []
    for merge in git(repository, "rev-list", "--merges", "HEAD").split():
        branch = git(repository, "rev-list", "--reverse", "--parents", f"{merge}^1..{merge}^2").splitlines()
        commits = [each.split() for each in branch]
        if len(commits) >= LENGTH and all(len(each) == 2 for each in commits):
            chosen = [commits[0][1], *(each[0] for each in commits[:LENGTH])]
            series += [chosen] if chosen not in series else []
        if len(series) == count:
            break
    return series


async def measure(options: Any, _: Weir, scratch: Path) -> dict[str, bool]:
    sent: Counter[str] = Counter()

    async def find_nothing(body: bytes, connection: scripting.Connection) -> None:
        sent["bytes"] += len(body)
        choice = {"index": 0, "delta": {"content": '{"findings": []}'}, "finish_reason": "stop"}
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": 5}
        event = json.dumps({"choices": [choice], "usage": usage})
        stream = f"data: {event}\n\ndata: [DONE]\n\n".encode()
        connection[1].write(scripting.reply(200, {"Content-Type": "text/event-stream"}, stream))

    async def review(state: str, *arguments: str) -> Any:
        process = await asyncio.create_subprocess_exec(
            *(options.build.resolve() / "weir", "review", "--config", config, "--format=json", *arguments),
            cwd=options.repository,
            env=os.environ | {"XDG_STATE_HOME": str(scratch / state)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        output, errors = await process.communicate()
        if process.returncode:
            raise BenchError(f"weir review {' '.join(arguments)}: {errors.decode()}")
        return json.loads(output)

    async with scripting.providing(find_nothing) as port:
        target = {"upstream": "main", "model": "m", "price": {"input": 1, "output": 1}}
        facts = {"tokenizer": "o200k_base", "context_window": 400_000, "max_output_tokens": 8192}
        model = {"targets": [target | facts]}
        upstream = {"provider": "openai-compatible", "base_url": f"http://127.0.0.1:{port}/v1"}
        semantic = {"cache": {"semantic": {"embedder": "embed"}}}
        models = {"default": model, "embed": model, "semantic": model | semantic}
        config = scratch / "weir.yaml"
        config.write_text(json.dumps({"upstreams": {"main": upstream}, "models": models}))

        series = choose_series(options.repository, options.series, options.rule)
        tokens = {way: [0] * LENGTH for way in ("afresh", "default", "semantic")}
        sizes: Counter[str] = Counter()
        for number, (base, *commits) in enumerate(series):
            for way, steps in tokens.items():
                choice = ["--model=default", "--fresh"] if way == "afresh" else [f"--model={way}"]
                for step, commit in enumerate(commits):
                    state, arguments = f"{way}-{number}", [f"{base}..{commit}", *choice]
                    steps[step] += (await review(state, *arguments, "--dry-run")).get("prompt_tokens", 0)
                    await review(state, *arguments)
                    sizes[way] += sent.pop("bytes", 0)
        print(f"{len(series)} series ({options.rule})")
        targets = {}
        for way, steps in tokens.items() if series else ():
            saved = 1 - sum(steps) / sum(tokens["afresh"])
            later = 1 - sum(steps[1:]) / sum(tokens["afresh"][1:])
            print(
                f"{way:9}{sum(steps):11,} prompt tokens, {saved:.1%} fewer ({later:.1%} after the first"
                f" commit); {1 - sizes[way] / sizes['afresh']:.1%} fewer bytes",
                flush=True,
            )
            if way != "afresh":
                targets[f"at least 50% fewer prompt tokens, {way}"] = saved >= 0.5

        listing = ["rev-list", "--no-merges", "--min-parents=1", f"-{options.commits}", "HEAD"]
        commits = git(options.repository, *listing).split()
        equal = files = 0
        for commit in commits:
            plan = await review("counts", f"{commit}^..{commit}", "--model=default", "--dry-run")
            ours = Counter((each["path"], each["added"], each["removed"]) for each in plan["files"])
            theirs = numstat(options.repository, f"{commit}^..{commit}")
            equal, files = equal + (ours == theirs), files + theirs.total()
            if ours != theirs:
                print(f"{commit}: Weir has {list(ours - theirs)}, git has {list(theirs - ours)}")
        print(f"{equal} of {len(commits)} commits ({files} files) equal git diff --numstat")
    return targets | ({"files and line counts equal git's": equal == len(commits)} if commits else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--commits", type=int, default=500, help="the newest that are not merges")
    parser.add_argument("--series", type=int, default=20)
    parser.add_argument(
        "--rule",
        choices=["merged", "consecutive"],
        default="merged",
        help="the first five commits of the newest merged branches that have five and no merge of their own;"
        " or, for a history with no merges, its newest commits in fives",
    )
    scripting.judge(parser, measure)


if __name__ == "__main__":
    main()
