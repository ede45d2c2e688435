"""Diffs, a model that reviews them, and asking for reviews."""

import difflib
import json
import re

from support.dialects import Answer
from support.weir import KEY

WAIT = {"prefer": "wait=25"}
AWS_KEY = "AKIA" + "Q7ZT4MXK2BVN6RJD"  # In pieces, so that no scanner takes it for a real one.


def numbered(count, name="line"):
    return [f"{name}_{number} = {number}" for number in range(1, count + 1)]


def diff_of(path, before, after):
    """`before` and `after` are lists of lines."""
    lines = difflib.unified_diff(
        before, after, f"a/{path}" if before else "/dev/null", f"b/{path}", lineterm=""
    )
    mode = "" if before else "new file mode 100644\n"
    return f"diff --git a/{path} b/{path}\n{mode}" + "".join(f"{line}\n" for line in lines)


def edit(path, line, text, count=20):
    before = numbered(count)
    return diff_of(path, before, [*before[: line - 1], text, *before[line:]])


def finding(path, line, message="It is wrong.", **fields):
    usual = {"path": path, "line": line, "severity": "warning", "category": "correctness", "message": message}
    return usual | fields


def prompt_of(exchange):
    return exchange.json["messages"][-1]["content"]


def shown_lines(exchange):
    """(path, number, mark, text) for each line of code in a request."""
    path = None
    for line in prompt_of(exchange).split("\n"):
        if heading := re.fullmatch(r'FILE (".*") \(\w+\)', line):
            path = json.loads(heading[1])
        elif code := re.fullmatch(r"(\d+) ([-+|]) (.*)", line):
            yield path, int(code[1]), code[2], code[3]


def saying(*findings):
    return Answer(json.dumps({"findings": findings}, ensure_ascii=False))


async def bug_finder(exchange):
    """A model that finds each added line that says BUG, and bills four bytes as a token."""
    bugs = [
        finding(path, number, f"Found {text}", quote=text)
        for path, number, mark, text in shown_lines(exchange)
        if mark == "+" and "BUG" in text
    ]
    answer = saying(*bugs)
    answer.input_tokens = len(exchange.body) // 4
    await answer(exchange)


def ask_review(weir, key=KEY, headers=None, **fields):
    return weir.request("POST", "/reviews", fields, key=key, headers=headers)


def review(weir, key=KEY, **fields):
    """One that has ended."""
    reply = ask_review(weir, key, WAIT, **fields)
    assert reply.status == 200, reply.body
    return reply.json


def anchors(result):
    return [(each["path"], each["line"]) for each in result["findings"]]


def statuses(result):
    return {each["path"]: each["status"] for each in result["files"]}
