"""The same traffic as a client of Anthropic's Messages sends it, and must get it back."""

import json
from typing import Any

import traffic
from traffic import CLIENT_KEY, compact

HEADERS = {
    "User-Agent": "Anthropic/Python 0.71.0",
    "X-Api-Key": CLIENT_KEY,
    "anthropic-version": "2023-06-01",
}
OPENING = {"id": "msg_ID", "type": "message", "role": "assistant", "model": "bench"}
ENDING = {"stop_reason": "end_turn", "stop_sequence": None}


def with_any_id(reply: bytes) -> bytes:
    """The id is all that varies, and bench-load takes a byte 1 for any hexadecimal digit."""
    return reply.replace(b"msg_ID", b"msg_" + b"\x01" * 16)


def tool_use(call: dict[str, Any]) -> dict[str, object]:
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    return {"type": "tool_use", "id": call["id"], "name": name, "input": json.loads(arguments)}


def body(chat_body: bytes) -> bytes:
    chat = json.loads(chat_body)
    system, *rest = chat["messages"]
    turns: list[dict[str, Any]] = []
    for message in rest:
        if "tool_calls" in message:
            blocks = [{"type": "text", "text": message["content"]}, *map(tool_use, message["tool_calls"])]
            turns += [{"role": "assistant", "content": blocks}, {"role": "user", "content": []}]
        elif message["role"] == "tool":
            result = {"tool_use_id": message["tool_call_id"], "content": message["content"]}
            turns[-1]["content"].append({"type": "tool_result", **result})
        else:
            turns.append(message)
    for tool in chat.get("tools", []):
        del tool["type"]
        tool |= tool.pop("function")
        tool["input_schema"] = tool.pop("parameters")
    return compact({"max_tokens": 4096, **chat, "messages": turns, "system": system["content"]})


def request(own_body: bytes) -> bytes:
    return traffic.request(own_body, "/v1/messages", HEADERS)


def usage(chat_usage: dict[str, int]) -> dict[str, int]:
    return {
        "input_tokens": chat_usage["prompt_tokens"],
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": 0,
        "output_tokens": chat_usage["completion_tokens"],
    }


def plain_reply(chat_reply: bytes) -> bytes:
    chat = json.loads(chat_reply)
    content = [{"type": "text", "text": chat["choices"][0]["message"]["content"]}]
    return with_any_id(compact({**OPENING, "content": content, **ENDING, "usage": usage(chat["usage"])}))


def stream(chat_events: list[bytes]) -> bytes:
    def event(kind: str, **fields: object) -> bytes:
        return b"event: %b\ndata: %b\n\n" % (kind.encode(), compact({"type": kind, **fields}))

    _, *chunks, _, last = (json.loads(each.removeprefix(b"data: ")) for each in chat_events[:-1])
    deltas = [{"type": "text_delta", "text": chunk["choices"][0]["delta"]["content"]} for chunk in chunks]
    nothing = {"input_tokens": 0, "output_tokens": 0}
    message: dict[str, object] = {**OPENING, "content": [], **dict.fromkeys(ENDING), "usage": nothing}
    events = [
        event("message_start", message=message),
        event("content_block_start", index=0, content_block={"type": "text", "text": ""}),
        *(event("content_block_delta", index=0, delta=delta) for delta in deltas),
        event("content_block_stop", index=0),
        event("message_delta", delta=ENDING, usage=usage(last["usage"])),
        event("message_stop"),
    ]
    return with_any_id(b"".join(events))
