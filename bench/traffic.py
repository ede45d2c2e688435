"""What OpenAI's Python SDK sends and what OpenAI answers, generated from fixed seeds."""

import json
import string
from collections.abc import Mapping
from random import Random

CLIENT_KEY = "wk-bench-Vq3n8ZrT5xLm0cHs7YdKp2WfJ9uBg4EaN6oXi1Rt"
OPENAI_HEADERS = {"User-Agent": "OpenAI/Python 2.6.1", "Authorization": f"Bearer {CLIENT_KEY}"}

WORDS = """
    the the the of of to to and and a a in is that it for on with as this when not but or from each after
    request buffer function returns value error connection thread memory timeout review change test should
    because before client server handler queue retry length parser config without between already otherwise
"""
NON_ASCII = ["café", "naïve", "Größe", "—", "→", "“quoted”", "请求超时", "接続", "ошибка", "🙂"]
CODE_LINES = [
    "def {0}_{1}(self, {2}: str) -> int:",
    '    if not self.{0}.get("{1}"):',
    '        raise ValueError(f"{0} {1}: {{{2}!r}}")',
    "    for {0} in sorted({1}, key=lambda item: item.{2}):",
    '    {0} = re.compile(r"^\\s*{1}=(\\d+)$")',
    '\tfprintf(stderr, "{0} {1}: %s\\n", {2}->name);',
    "    return {0}[{1}] + len({2})",
]
COMPLETION = {"id": "chatcmpl-C8kQ2vXn7Lr4TzWb9HsYd3FmPa6Ju", "created": 1760000000}
MODEL = {"model": "gpt-4.1-2025-04-14", "service_tier": "default", "system_fingerprint": "fp_51e1070cf2"}


def words(random: Random, count: int) -> list[str]:
    return random.choices(WORDS.split(), k=count)


def sentence(random: Random) -> str:
    parts = words(random, random.randint(6, 16))
    if random.random() < 0.2:
        parts.insert(random.randrange(len(parts)), random.choice(NON_ASCII))
    return " ".join(parts).capitalize() + "."


def prose(random: Random) -> str:
    return " ".join(sentence(random) for _ in range(random.randint(1, 4)))


def code(random: Random) -> str:
    lines = random.choices(CODE_LINES, k=random.randint(3, 8))
    return "\n".join(["```", *(line.format(*words(random, 3)) for line in lines), "```"])


def text(random: Random, length: int) -> str:
    result = ""
    while len(result) < length:
        result += f"{prose(random)}\n\n{code(random)}\n\n"
    return result[:length]


def compact(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def head(start_line: str, headers: Mapping[str, object]) -> bytes:
    lines = [start_line, *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode()


def request_body(seed: int, size: int, stream: bool) -> bytes:
    """A conversation whose JSON is `size` bytes long, give or take a character."""
    random = Random(seed)
    turns = 3 if size < 10_000 else 21
    roles = ["system", *(("user", "assistant")[turn % 2] for turn in range(turns))]
    messages = [{"role": role, "content": text(random, size // len(roles))} for role in roles]
    request = {"messages": messages, "model": "bench", "temperature": 0.2}
    if stream:
        request["stream"] = True
    while (excess := len(compact(request)) - size) > 0:
        message = random.choice(messages)
        message["content"] = message["content"][: -1 - excess // (2 * len(messages))]
    return compact(request)


def agent_body(seed: int, size: int) -> bytes:
    """About `size` bytes of tool calls and results. The tools and the system prompt are a fixed share of it,
    so that a longer conversation has more of the same, and not cheaper bytes."""
    random = Random(seed)
    properties = {name: {"type": "string", "description": sentence(random)} for name in ("path", "command")}
    schema = {"type": "object", "properties": properties, "required": ["path"]}
    names = [f"tool_{number}" for number in range(size // 10_000)]
    functions = [{"name": name, "description": prose(random), "parameters": schema} for name in names]
    messages: list[object] = [
        {"role": "system", "content": text(random, size // 20)},
        {"role": "user", "content": prose(random)},
    ]
    tools = [{"type": "function", "function": function} for function in functions]
    request = {"messages": messages, "model": "bench", "tools": tools}
    length = len(compact(request))
    while length < size:
        calls, results = [], []
        for _ in range(random.choice([1, 1, 2, 3])):
            call_id = "call_" + "".join(random.choices(string.ascii_letters, k=24))
            arguments = compact({"path": "/".join(words(random, 3)), "command": code(random)}).decode()
            function = {"name": random.choice(names), "arguments": arguments}
            calls.append({"id": call_id, "type": "function", "function": function})
            output = text(random, random.randint(50, 1_500))
            results.append({"role": "tool", "tool_call_id": call_id, "content": output})
        turn = [{"role": "assistant", "content": sentence(random), "tool_calls": calls}, *results]
        messages += turn
        length += len(compact(turn)) - 1
    return compact(request)


def request(
    body: bytes, path: str = "/v1/chat/completions", own: Mapping[str, str] = OPENAI_HEADERS
) -> bytes:
    headers = {
        "Host": "127.0.0.1",
        "Accept-Encoding": "gzip, deflate",
        "Connection": "keep-alive",
        "Accept": "application/json",
        "Content-Type": "application/json",
        **own,
        "X-Stainless-Lang": "python",
        "X-Stainless-Package-Version": "2.6.1",
        "X-Stainless-OS": "Linux",
        "X-Stainless-Arch": "x64",
        "X-Stainless-Runtime": "CPython",
        "X-Stainless-Runtime-Version": "3.11.7",
        "X-Stainless-Async": "false",
        "x-stainless-retry-count": 0,
        "x-stainless-read-timeout": 600,
        "Content-Length": len(body),
    }
    return head(f"POST {path} HTTP/1.1", headers) + body


def reply_head(body_headers: Mapping[str, object]) -> bytes:
    headers = {
        "Date": "Thu, 09 Oct 2025 08:53:20 GMT",
        **body_headers,
        "Connection": "keep-alive",
        "openai-organization": "bench",
        "openai-processing-ms": 412,
        "openai-version": "2020-10-01",
        "x-ratelimit-limit-requests": 10_000,
        "x-ratelimit-limit-tokens": 30_000_000,
        "x-ratelimit-remaining-requests": 9_999,
        "x-ratelimit-remaining-tokens": 29_974_000,
        "x-ratelimit-reset-requests": "6ms",
        "x-ratelimit-reset-tokens": "52ms",
        "x-request-id": "req_5f1c9a7e3b2d48c6a0e4d8b7c1f39a62",
        "Strict-Transport-Security": "max-age=31536000; includeSubDomains; preload",
        "X-Content-Type-Options": "nosniff",
        "Server": "cloudflare",
    }
    return head("HTTP/1.1 200 OK", headers)


def usage(prompt_bytes: int, output_tokens: int) -> dict[str, object]:
    input_tokens = prompt_bytes // 4
    return {
        "prompt_tokens": input_tokens,
        "completion_tokens": output_tokens,
        "total_tokens": input_tokens + output_tokens,
        "prompt_tokens_details": {"cached_tokens": 0, "audio_tokens": 0},
        "completion_tokens_details": {
            "reasoning_tokens": 0,
            "audio_tokens": 0,
            "accepted_prediction_tokens": 0,
            "rejected_prediction_tokens": 0,
        },
    }


def plain_reply(prompt_bytes: int, tokens: int = 25) -> bytes:
    message: dict[str, object] = {
        "role": "assistant",
        "content": text(Random(0), 100),
        "refusal": None,
        "annotations": [],
    }
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}
    fields = {"choices": [choice], "usage": usage(prompt_bytes, tokens)}
    return compact({**COMPLETION, "object": "chat.completion", **MODEL, **fields})


def stream_events(prompt_bytes: int, tokens: int) -> list[bytes]:
    """The role, an event for each token, the finish reason, the usage and [DONE]."""
    random = Random(0)

    def event(choices: list[object], counts: object = None) -> bytes:
        padding = "".join(random.choices(string.ascii_letters, k=random.randint(1, 15)))
        fields = {"choices": choices, "usage": counts, "obfuscation": padding}
        return b"data: %b\n\n" % compact({**COMPLETION, "object": "chat.completion.chunk", **MODEL, **fields})

    def delta(change: dict[str, object], finish_reason: str | None = None) -> bytes:
        return event([{"index": 0, "delta": change, "logprobs": None, "finish_reason": finish_reason}])

    pieces = [f" {word}" for word in WORDS.split()] + [",", ".", ".\n\n", ' "', "`", " —", "请求"]
    return [
        delta({"role": "assistant", "content": "", "refusal": None}),
        *(delta({"content": piece}) for piece in random.choices(pieces, k=tokens)),
        delta({}, "stop"),
        event([], usage(prompt_bytes, tokens)),
        b"data: [DONE]\n\n",
    ]
