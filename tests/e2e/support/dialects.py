"""One answer, as a provider of each dialect would send it; and one question, as each client would ask it."""

import json
from dataclasses import dataclass, field

from support.provider import DONE, OPENING, chunk, completion, delta, event, usage

CLIENTS = ["chat", "responses", "messages"]
UPSTREAMS = [*CLIENTS, "gemini"]
PAIRS = [(client, upstream) for client in CLIENTS for upstream in UPSTREAMS]
FOREIGN_PAIRS = [(client, upstream) for client, upstream in PAIRS if client != upstream]
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
PROVIDERS = {"chat": "openai", "responses": "openai", "messages": "anthropic", "gemini": "gemini"}
CAPS = {"chat": "max_tokens", "responses": "max_output_tokens", "messages": "max_tokens"}


def speaking(dialect):
    """Changes to the usual upstream."""
    return {"provider": PROVIDERS[dialect], "dialects": [dialect]}


def question(client, text="Hello", cap=2000, **fields):
    turns = "input" if client == "responses" else "messages"
    return {"model": "alpha", turns: [{"role": "user", "content": text}], CAPS[client]: cap} | fields


def named(data):
    return b"event: %b\n" % data["type"].encode() + event(data)


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


@dataclass
class Answer:
    text: str = "Hi there"
    calls: list = field(default_factory=list)  # of (id, name, arguments)
    thinking: str = ""
    signature: str = ""
    at_cap: bool = False
    input_tokens: int = 100
    output_tokens: int = 20
    id: str = "resp_1"

    def chat(self):
        calls = [
            {"id": i, "type": "function", "function": {"name": n, "arguments": json.dumps(a)}}
            for i, n, a in self.calls
        ]
        reason, report = "length" if self.at_cap else "stop", usage(self.input_tokens, self.output_tokens)
        whole = completion(self.text, usage=report)
        whole["choices"][0]["finish_reason"] = reason
        whole["choices"][0]["message"] |= ({"tool_calls": calls} if calls else {}) | (
            {"reasoning_content": self.thinking} if self.thinking else {}
        )
        events = [
            OPENING,
            *([delta(reasoning_content=self.thinking)] if self.thinking else []),
            *map(delta, halves(self.text)),
        ]
        for index, call in enumerate(calls):
            first, second = halves(call["function"]["arguments"])
            events.append(
                delta(
                    tool_calls=[call | {"index": index, "function": call["function"] | {"arguments": first}}]
                )
            )
            events.append(delta(tool_calls=[{"index": index, "function": {"arguments": second}}]))
        return whole, [*events, delta(finish=reason), chunk([], usage=report), DONE]

    def messages(self):
        blocks = (
            [{"type": "thinking", "thinking": self.thinking, "signature": self.signature}]
            if self.signature
            else []
        )
        blocks += [{"type": "text", "text": self.text}]
        blocks += [{"type": "tool_use", "id": i, "name": n, "input": a} for i, n, a in self.calls]
        ending = {
            "stop_reason": "max_tokens" if self.at_cap else "tool_use" if self.calls else "end_turn",
            "stop_sequence": None,
        }
        report = {"input_tokens": self.input_tokens, "output_tokens": self.output_tokens}
        whole = {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": "m",
            "content": blocks,
            "usage": report,
        } | ending
        opening = whole | {"content": [], "stop_reason": None, "usage": report | {"output_tokens": 1}}
        events = [{"type": "message_start", "message": opening}, {"type": "ping"}]
        for index, block in enumerate(blocks):
            key, kind, name = {
                "thinking": ("thinking", "thinking", "thinking"),
                "text": ("text", "text", "text"),
            }.get(block["type"], ("input", "input_json", "partial_json"))
            empty = (
                block | {key: {} if key == "input" else ""} | ({"signature": ""} if key == "thinking" else {})
            )
            deltas = [
                {"type": f"{kind}_delta", name: half}
                for half in halves(json.dumps(block[key]) if key == "input" else block[key])
            ]
            deltas += [{"type": "signature_delta", "signature": self.signature}] * (key == "thinking")
            events.append({"type": "content_block_start", "index": index, "content_block": empty})
            events += [{"type": "content_block_delta", "index": index, "delta": each} for each in deltas]
            events.append({"type": "content_block_stop", "index": index})
        events += [
            {"type": "message_delta", "delta": ending, "usage": {"output_tokens": self.output_tokens}},
            {"type": "message_stop"},
        ]
        return whole, list(map(named, events))

    def responses(self):
        summary = [{"type": "summary_text", "text": self.thinking}]
        part = {"type": "output_text", "text": self.text, "annotations": []}
        items = (
            [{"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": self.signature}]
            if self.signature
            else []
        )
        items += [
            {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}
        ]
        items += [
            {"type": "function_call", "id": f"fc_{i}", "call_id": i, "name": n, "arguments": json.dumps(a)}
            for i, n, a in self.calls
        ]
        report = {
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
            "total_tokens": self.input_tokens + self.output_tokens,
        }
        whole = {
            "id": self.id,
            "object": "response",
            "model": "m",
            "status": "completed",
            "output": items,
            "usage": report,
        }
        whole |= (
            {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
            if self.at_cap
            else {}
        )
        events = [
            {
                "type": "response.created",
                "response": whole | {"status": "in_progress", "output": [], "usage": None},
            }
        ]
        for index, item in enumerate(items):
            place = {"output_index": index, "item_id": item["id"], "content_index": 0}
            empty = {"content": []} if "content" in item else {"arguments": ""} if "arguments" in item else {}
            events.append({"type": "response.output_item.added", "item": item | empty} | place)
            if "content" in item:
                events.append({"type": "response.content_part.added", "part": part | {"text": ""}} | place)
                events += [
                    {"type": "response.output_text.delta", "delta": half} | place
                    for half in halves(self.text)
                ]
            if "arguments" in item:
                events += [
                    {"type": "response.function_call_arguments.delta", "delta": half} | place
                    for half in halves(item["arguments"])
                ]
            events.append({"type": "response.output_item.done", "item": item} | place)
        events.append({"type": f"response.{whole['status']}", "response": whole})
        return whole, [named(each | {"sequence_number": number}) for number, each in enumerate(events)]

    def gemini(self):
        parts = [{"text": self.thinking, "thought": True}] * bool(self.thinking) + [
            {"text": half} for half in halves(self.text)
        ]
        calls = [{"functionCall": {"name": name, "args": arguments}} for _, name, arguments in self.calls]
        if calls and self.signature:
            calls[0]["thoughtSignature"] = self.signature
        report = {
            "usageMetadata": {
                "promptTokenCount": self.input_tokens,
                "candidatesTokenCount": self.output_tokens,
            }
        }
        ending = {"finishReason": "MAX_TOKENS" if self.at_cap else "STOP"}

        def reply(parts, **more):
            return {"candidates": [{"content": {"role": "model", "parts": parts}} | more]}

        events = [*(reply([part]) for part in parts + calls), reply([{"text": ""}], **ending) | report]
        return reply(parts + calls, **ending) | report, [
            event(each).replace(b"\n", b"\r\n") for each in events
        ]

    def events(self, dialect):
        return getattr(self, dialect)()[1]

    async def __call__(self, exchange):
        """A provider's script."""
        dialect = next((name for name, path in PATHS.items() if path[3:] in exchange.target), "gemini")
        whole, events = getattr(self, dialect)()
        if exchange.json.get("stream") or "alt=sse" in exchange.target:
            return await exchange.stream(*events)
        await exchange.reply(whole)
