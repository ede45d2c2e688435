"""A model in each dialect that calls the tools it is told to, one a turn, and then answers.

Each refuses with a 400 what its provider is known to refuse, and wants its own earlier turns back unchanged.
"""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from decimal import Decimal

from support.provider import DONE, PRICE, chunk, delta, event

PROVIDER_KEY = "sk-scripted-provider-0123456789"
ANSWER = 'The weir holds: "水位" is 42 cm.'
NAME = r"[a-zA-Z0-9_-]{1,64}"


class Refusal(Exception):
    pass


def need(condition, complaint):
    if not condition:
        raise Refusal(complaint)


def only(value, names):
    unknown = set(value) - set(names.split())
    need(not unknown, f"unknown fields {sorted(unknown)} beside {sorted(set(value) - unknown)}")


def pieces(text):
    """Short enough to part a JSON escape from its backslash."""
    return [text[at : at + 7] for at in range(0, len(text), 7)]


def named(kind, **fields):
    return b"event: %b\n%b" % (kind.encode(), event({"type": kind} | fields))


def text_in(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


@dataclass(frozen=True)
class Call:
    name: str
    input: dict | str  # A string is for a custom tool.
    namespace: str | None = None

    @property
    def arguments(self):
        return {"input": self.input} if isinstance(self.input, str) else self.input


@dataclass
class Turn:
    """One reply. Its counts are unlike any other's, so that none can stand in for another in the ledger."""

    number: int
    call: Call | None
    tool: str | None = None  # The name that the request gave the call's tool.
    written: int = 0  # To the cache.
    sent: list = field(default_factory=list)

    def __post_init__(self):
        self.fresh, self.cached = 1201 + 13 * self.number, 2048 * (self.number + 1)
        self.visible, self.reasoning = 37 + self.number, 64 + 3 * self.number
        self.text = f"Step {self.number}: one moment." if self.call else ANSWER
        self.thought = f'Thought {self.number}:\n\t"naïve" \\ 思考'
        self.signature = base64.b64encode(hashlib.shake_128(self.thought.encode()).digest(901)).decode()

    @property
    def input(self):
        return self.fresh + self.cached + self.written

    @property
    def output(self):
        return self.visible + self.reasoning

    @property
    def usd(self):
        counts = {
            "input": self.fresh,
            "cache_read": self.cached,
            "cache_write": self.written,
            "output": self.output,
        }
        return sum(Decimal(str(PRICE[kind])) * count for kind, count in counts.items()) / 1_000_000


class Model:
    """An instance is a script for a Provider."""

    provider: str
    dialect: str
    model: str
    path: str
    version = "/v1"
    credential = ("authorization", f"Bearer {PROVIDER_KEY}")

    def __init__(self, calls=()):
        self.calls = calls
        self.turns = []
        self.results = []  # Of the calls, as the last request gave them.
        self.refusals = []

    def read(self, body, headers):
        """Checks a request, and returns its tools' names and its calls' results."""
        raise NotImplementedError

    def write(self, turn, body):
        """Yields the events of a reply, and keeps in `turn.sent` what must come back."""
        raise NotImplementedError

    def error(self, message):
        return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": None}}

    async def __call__(self, exchange):
        try:
            events = self.answer(exchange)
        except (Refusal, AttributeError, LookupError, TypeError, ValueError) as refusal:
            self.refusals.append(repr(refusal))
            await exchange.reply(self.error(repr(refusal)), 400)
        else:
            await exchange.stream(*events)

    def answer(self, exchange):
        need(exchange.target.removesuffix("?beta=true") == self.version + self.path, exchange.target)
        need(exchange.headers.get(self.credential[0]) == self.credential[1], "wrong key")
        number = len(self.turns)
        need(number <= len(self.calls), "a request after the answer")
        tools, self.results = self.read(exchange.json, exchange.headers)
        need(len(self.results) == number, f"{len(self.results)} results of {number} calls")
        need(len(set(tools)) == len(tools), f"tools with one name in {tools}")
        need(all(re.fullmatch(NAME, name) for name in tools), f"a bad name in {tools}")

        turn = Turn(number, self.calls[number] if number < len(self.calls) else None)
        if turn.call:  # As a model would, it finds a namespace's tool under whatever name it was given.
            pattern = rf"({turn.call.namespace}_+)?{turn.call.name}"
            turn.tool = next((name for name in tools if re.fullmatch(pattern, name)), None)
            need(turn.tool, f"{turn.call.name} is not among {tools}")
        self.turns.append(turn)
        return list(self.write(turn, exchange.json))


class Chat(Model):
    """OpenAI's, which keeps its reasoning to itself."""

    provider, dialect, model, path = "openai", "chat", "gpt-scripted", "/chat/completions"
    fields = "max_completion_tokens prompt_cache_key verbosity service_tier store"

    def reasoning(self, turn):
        """The deltas, and the fields that they add up to."""
        return [], {}

    def read(self, body, headers):
        common = "model messages stream stream_options tools tool_choice parallel_tool_calls temperature user"
        only(body, f"{common} reasoning_effort {self.fields}")
        need(body["model"] == self.model and body["stream"], "not a stream from this model")
        need(body.get("tools") or not {"tools", "tool_choice", "parallel_tool_calls"} & set(body), "no tools")
        need(len(body.get("user", "")) <= 64, "user is too long")
        for tool in body.get("tools", []):
            need(tool["type"] == "function", "not a function")
            only(tool["function"], "name description parameters strict")
            need(tool["function"]["parameters"]["type"] == "object", "parameters must be an object")

        results, awaited, turns = [], None, iter(self.turns)
        for message in body["messages"]:
            need(message.get("tool_call_id") == awaited, "a call must be followed by its result")
            awaited = None
            if message["role"] == "assistant":
                turn = next(turns, None)
                need(turn, "a turn that the model did not make")
                reasoning = self.reasoning(turn)[1]
                only(message, " ".join(["role content tool_calls", *reasoning]))
                need({name: message.get(name) for name in reasoning} == reasoning, "altered reasoning")
                need(text_in(message["content"]) == turn.text, "altered text")
                (call,) = message["tool_calls"]
                awaited, function = call["id"], call["function"]
                need([awaited, function["name"], json.loads(function["arguments"])] == turn.sent, call)
            elif message["role"] == "tool":
                only(message, "role content tool_call_id")
                results.append(text_in(message["content"]))
            else:
                only(message, "role content")
                need(message["role"] in ("system", "developer", "user") and message["content"], message)
                for part in message["content"] if isinstance(message["content"], list) else []:
                    only(part, "type text cache_control" if self.provider == "openrouter" else "type text")
        return [tool["function"]["name"] for tool in body.get("tools", [])], results

    def write(self, turn, body):
        yield delta("", role="assistant")
        yield from (delta(**change) for change in self.reasoning(turn)[0])
        yield from map(delta, pieces(turn.text))
        if turn.call:
            turn.sent = [f"call_Zx81Qm{turn.number}", turn.tool, turn.call.arguments]
            function = {"name": turn.tool, "arguments": ""}
            yield delta(
                tool_calls=[{"index": 0, "id": turn.sent[0], "type": "function", "function": function}]
            )
            for piece in pieces(json.dumps(turn.call.arguments)):
                yield delta(tool_calls=[{"index": 0, "function": {"arguments": piece}}])
        yield delta(finish="tool_calls" if turn.call else "stop")
        if body.get("stream_options", {}).get("include_usage"):
            usage = {
                "prompt_tokens": turn.input,
                "completion_tokens": turn.output,
                "total_tokens": turn.input + turn.output,
                "prompt_tokens_details": {"cached_tokens": turn.cached},
                "completion_tokens_details": {"reasoning_tokens": turn.reasoning},
            }
            yield chunk([], usage=usage)
        yield DONE


class DeepSeek(Chat):
    """Its reasoning is plain text, which it wants back beside a tool call."""

    provider, model, fields = "deepseek", "deepseek-scripted", "max_tokens"

    def reasoning(self, turn):
        deltas = [{"reasoning_content": piece} for piece in pieces(turn.thought)]
        return deltas, {"reasoning_content": turn.thought}


class OpenRouter(Chat):
    """Its reasoning is signed."""

    provider, model, fields = "openrouter", "anthropic/scripted", "max_tokens cache_control"

    def reasoning(self, turn):
        detail = {"type": "reasoning.text", "format": "anthropic-claude-v1"}
        deltas = [
            {"reasoning": piece, "reasoning_details": [detail | {"text": piece, "index": 0}]}
            for piece in pieces(turn.thought)
        ]
        deltas.append({"reasoning_details": [detail | {"signature": turn.signature, "index": 0}]})
        return deltas, {"reasoning_details": [detail | {"text": turn.thought, "signature": turn.signature}]}


class Responses(Model):
    provider, dialect, model, path = "openai", "responses", "gpt-scripted", "/responses"

    def offered(self, tools, namespace=None):
        for tool in tools:
            if tool["type"] == "namespace":
                yield from self.offered(tool["tools"], tool["name"])
            elif tool["type"] in ("function", "custom"):
                need(tool["type"] == "custom" or tool["parameters"]["type"] == "object", "bad parameters")
                yield tool["name"], (tool["type"], namespace)
            else:
                need(tool["type"] in ("web_search", "tool_search"), f"unknown tool {tool['type']}")

    def read(self, body, headers):
        only(
            body,
            "model input instructions stream tools tool_choice parallel_tool_calls reasoning store include "
            "prompt_cache_key text client_metadata max_output_tokens temperature user",
        )
        need(body["model"] == self.model and body["stream"], "not a stream from this model")
        need(body.get("max_output_tokens", 16) >= 16, "max_output_tokens is too low")
        need(len(body.get("user", "")) <= 64, "user is too long")
        tools, results, returned, awaited = list(body.get("tools", [])), [], [], None
        given = body["input"]
        for item in [{"role": "user", "content": given}] if isinstance(given, str) else given:
            kind = item.get("type", "message")
            if kind == "additional_tools":
                tools += item["tools"]
            elif kind.endswith("_output"):
                need((kind, item["call_id"]) == awaited, "an output of no call")
                results.append(text_in(item["output"]))
                awaited = None
            elif kind != "message" or item["role"] == "assistant":
                returned.append(self.essence(item))
                awaited = (f"{kind}_output", item["call_id"]) if "call_id" in item else awaited
            else:
                need(item["role"] in ("system", "developer", "user"), "unknown role")
                for part in item["content"] if isinstance(item["content"], list) else []:
                    only(part, "type text")
                    need(part["type"] == "input_text", "not input_text")
        sent = [self.essence(item) for turn in self.turns for item in turn.sent]
        need(returned == sent, f"sent {sent}, and got back {returned}")
        offered = list(self.offered(tools))
        self.tools = dict(offered)
        return [name for name, _ in offered], results

    def essence(self, item):
        kind = item.get("type", "message")
        if kind == "message":
            return text_in(item["content"])
        if kind == "reasoning":
            return item["id"], item["summary"], item.get("encrypted_content")
        given = json.loads(item["arguments"]) if kind == "function_call" else item["input"]
        return kind, item["call_id"], item.get("namespace"), item["name"], given

    def items(self, turn, body):
        """Each item, its state before any delta, and the events between."""
        number = turn.number
        item = {"id": f"rs_68a{number}", "type": "reasoning"}
        if "reasoning.encrypted_content" in body.get("include", []):
            item["encrypted_content"] = turn.signature
        part, at = {"type": "summary_text", "text": turn.thought}, {"summary_index": 0}
        events = [("reasoning_summary_part.added", at | {"part": part | {"text": ""}})]
        events += [("reasoning_summary_text.delta", at | {"delta": each}) for each in pieces(turn.thought)]
        events += [("reasoning_summary_text.done", at | {"text": turn.thought})]
        events += [("reasoning_summary_part.done", at | {"part": part})]
        yield item | {"summary": [part]}, {"summary": [], "encrypted_content": None}, events

        item = {"id": f"msg_68a{number}", "type": "message", "role": "assistant", "status": "completed"}
        part, at = {"type": "output_text", "text": turn.text, "annotations": []}, {"content_index": 0}
        events = [("content_part.added", at | {"part": part | {"text": ""}})]
        events += [("output_text.delta", at | {"delta": each}) for each in pieces(turn.text)]
        events += [("output_text.done", at | {"text": turn.text}), ("content_part.done", at | {"part": part})]
        yield item | {"content": [part]}, {"content": [], "status": "in_progress"}, events

        if not turn.call:
            return
        kind, namespace = self.tools[turn.tool]
        if kind == "custom":
            item, key, text = {"id": f"ctc_68a{number}", "type": "custom_tool_call"}, "input", turn.call.input
        else:
            item, key = {"id": f"fc_68a{number}", "type": "function_call"}, "arguments"
            text = json.dumps(turn.call.arguments)
        item |= {"call_id": f"call_Rq72Lw{number}", "name": turn.tool, key: text, "status": "completed"}
        item |= {"namespace": namespace} if namespace else {}
        events = [(f"{item['type']}_{key}.delta", {"delta": each}) for each in pieces(text)]
        yield item, {key: "", "status": "in_progress"}, [*events, (f"{item['type']}_{key}.done", {key: text})]

    def write(self, turn, body):
        response = {
            "id": f"resp_68a{turn.number}",
            "object": "response",
            "created_at": 1,
            "model": self.model,
        }
        events = [("created", {"response": response | {"status": "in_progress", "output": []}})]
        for index, (item, at_first, between) in enumerate(self.items(turn, body)):
            at = {"output_index": index}
            events.append(("output_item.added", at | {"item": item | at_first}))
            events += [(kind, at | {"item_id": item["id"]} | fields) for kind, fields in between]
            events.append(("output_item.done", at | {"item": item}))
            turn.sent.append(item)
        usage = {
            "input_tokens": turn.input,
            "input_tokens_details": {"cached_tokens": turn.cached},
            "output_tokens": turn.output,
            "output_tokens_details": {"reasoning_tokens": turn.reasoning},
            "total_tokens": turn.input + turn.output,
        }
        response |= {"status": "completed", "output": turn.sent, "usage": usage}
        for number, (kind, fields) in enumerate([*events, ("completed", {"response": response})]):
            yield named(f"response.{kind}", sequence_number=number, **fields)


class Messages(Model):
    provider, dialect, model, path = "anthropic", "messages", "claude-scripted", "/messages"
    credential = ("x-api-key", PROVIDER_KEY)

    def error(self, message):
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}

    def read(self, body, headers):
        betas = headers.get("anthropic-beta", "")
        only(
            body,
            "model messages system max_tokens stream tools tool_choice thinking output_config metadata "
            "temperature cache_control" + " context_management" * ("context-management" in betas),
        )
        need(headers["anthropic-version"] in ("2023-06-01", "2026-10-21"), "unknown version")
        need(body["model"] == self.model and body["stream"], "not a stream from this model")
        budget = body.get("thinking", {}).get("budget_tokens")
        need(budget is None or 1024 <= budget < body["max_tokens"], "bad thinking budget")
        need(body["max_tokens"] > 0 and json.dumps(body).count('"cache_control":') <= 4, "too many markers")
        for tool in body.get("tools", []):
            only(tool, "name description input_schema strict cache_control defer_loading")
            need(tool["input_schema"]["type"] == "object", "input_schema must be an object")
            need(not {"oneOf", "anyOf", "allOf"} & set(tool["input_schema"]), "a union at a schema's top")

        roles = [message["role"] for message in body["messages"]]
        need(roles[0] == "user" and roles[-1] != "assistant", f"roles in the order {roles}")
        results, returned, awaited = [], [], None
        for message in body["messages"]:
            blocks = message["content"]
            blocks = [{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks
            blocks = [{k: v for k, v in block.items() if k != "cache_control"} for block in blocks]
            need(all(block["text"].strip() for block in blocks if block["type"] == "text"), "empty text")
            need(blocks[0].get("tool_use_id") == awaited, "a call's result must come first after it")
            if awaited:
                only(blocks[0], "type tool_use_id content is_error")
                need(blocks[0]["type"] == "tool_result" and message["role"] == "user", "not a result")
                results.append(text_in(blocks[0]["content"]))
            awaited = blocks[-1].get("id")
            if message["role"] == "assistant":
                returned.append(blocks)
            else:
                need(message["role"] == "user" or "mid-conversation" in betas, "unknown role")
        sent = [turn.sent for turn in self.turns]
        need(returned == sent, f"sent {sent}, and got back {returned}")
        return [tool["name"] for tool in body.get("tools", [])], results

    def blocks(self, turn):
        """Each block, its state before any delta, and its deltas."""
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(turn.thought)]
        deltas.append({"type": "signature_delta", "signature": turn.signature})
        block = {"type": "thinking", "thinking": turn.thought, "signature": turn.signature}
        yield block, {"thinking": "", "signature": ""}, deltas
        yield {"type": "redacted_thinking", "data": turn.signature[:400].swapcase()}, {}, []
        deltas = [{"type": "text_delta", "text": piece} for piece in pieces(turn.text)]
        yield {"type": "text", "text": turn.text}, {"text": ""}, deltas
        if turn.call:
            given = turn.call.arguments
            deltas = [
                {"type": "input_json_delta", "partial_json": each} for each in pieces(json.dumps(given))
            ]
            block = {"type": "tool_use", "id": f"toolu_01Hk5{turn.number}", "name": turn.tool, "input": given}
            yield block, {"input": {}}, deltas

    def write(self, turn, body):
        turn.written = 300 if '"cache_control":' in json.dumps(body) else 0
        usage = {
            "input_tokens": turn.fresh,
            "cache_read_input_tokens": turn.cached,
            "cache_creation_input_tokens": turn.written,
            "output_tokens": 1,
        }
        message = {"id": f"msg_01Hk5{turn.number}", "type": "message", "role": "assistant", "content": []}
        message |= {"model": self.model, "stop_reason": None, "stop_sequence": None, "usage": usage}
        yield named("message_start", message=message)
        yield named("ping")
        for index, (block, at_first, deltas) in enumerate(self.blocks(turn)):
            yield named("content_block_start", index=index, content_block=block | at_first)
            yield from (named("content_block_delta", index=index, delta=each) for each in deltas)
            yield named("content_block_stop", index=index)
            turn.sent.append(block)
        ending = {"stop_reason": "tool_use" if turn.call else "end_turn", "stop_sequence": None}
        yield named("message_delta", delta=ending, usage=usage | {"output_tokens": turn.output})
        yield named("message_stop")


class Gemini(Model):
    provider, dialect, model, version = "gemini", "gemini", "gemini-3-scripted", "/v1beta"
    path = f"/models/{model}:streamGenerateContent?alt=sse"
    credential = ("x-goog-api-key", PROVIDER_KEY)

    def error(self, message):
        return {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}

    def check_schema(self, schema):
        if isinstance(schema, dict):
            only(
                schema,
                "$id $defs $ref $anchor type format title description enum items prefixItems minItems "
                "maxItems minimum maximum anyOf oneOf properties additionalProperties required "
                "propertyOrdering minLength maxLength pattern default nullable",
            )
            inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", [])]
            for each in [*inner, schema.get("items"), schema.get("additionalProperties")]:
                self.check_schema(each)

    def read(self, body, headers):
        only(body, "contents systemInstruction tools toolConfig generationConfig")
        config = body.get("generationConfig", {})
        only(config, "maxOutputTokens temperature thinkingConfig")
        need(not {"thinkingBudget", "thinkingLevel"} <= set(config.get("thinkingConfig", {})), "two efforts")
        functions = [each for tool in body.get("tools", []) for each in tool["functionDeclarations"]]
        for function in functions:
            only(function, "name description parametersJsonSchema")
            self.check_schema(function["parametersJsonSchema"])

        roles = [content["role"] for content in body["contents"]]
        need(roles == ["user", "model"] * len(self.turns) + ["user"], f"roles in the order {roles}")
        for part in (part for content in body["contents"] for part in content["parts"]):
            only(part, "text thought thoughtSignature functionCall functionResponse")
            need(part.get("text") != "", "empty text")
        results = []
        for turn, own, next_ in zip(self.turns, body["contents"][1::2], body["contents"][2::2], strict=True):
            *said, part = own["parts"]
            call, result = part["functionCall"], next_["parts"][0]["functionResponse"]
            need(text_in(each for each in said if not each.get("thought")) == turn.text, "altered text")
            need(part.get("thoughtSignature") == turn.signature, "a missing or altered thoughtSignature")
            need((call["name"], call["args"]) == (turn.tool, turn.call.arguments), call)
            need((result["name"], result.get("id")) == (call["name"], call.get("id")), "a result of no call")
            results.append(result["response"]["output"])
        return [function["name"] for function in functions], results

    def write(self, turn, body):
        shows = body.get("generationConfig", {}).get("thinkingConfig", {}).get("includeThoughts")
        parts = [{"text": turn.thought, "thought": True}] if shows else []
        parts += [{"text": piece} for piece in pieces(turn.text)]
        if turn.call:
            call = {"name": turn.tool, "args": turn.call.arguments}
            parts.append({"functionCall": call, "thoughtSignature": turn.signature})
        usage = {
            "promptTokenCount": turn.input,
            "cachedContentTokenCount": turn.cached,
            "candidatesTokenCount": turn.visible,
            "thoughtsTokenCount": turn.reasoning,
            "totalTokenCount": turn.input + turn.output,
        }
        steps = [(part, {}, {"promptTokenCount": 9}) for part in parts]
        for part, ending, counts in [*steps, ({"text": ""}, {"finishReason": "STOP"}, usage)]:
            candidate = {"content": {"role": "model", "parts": [part]}, "index": 0} | ending
            message = {"candidates": [candidate], "usageMetadata": counts, "modelVersion": self.model}
            yield b"data: %b\r\n\r\n" % json.dumps(message).encode()


MODELS = [Chat, DeepSeek, OpenRouter, Responses, Messages, Gemini]


def assert_ledger_matches(weir, model):
    totals = weir.settled_usage()
    assert totals["calls"] == len(model.turns)
    assert totals["input_tokens"] == sum(turn.input for turn in model.turns)
    assert totals["output_tokens"] == sum(turn.output for turn in model.turns)
    assert totals["spent_usd"] == sum(turn.usd for turn in model.turns)
    assert (totals["held_usd"], totals["unsettled_usd"]) == (0, 0)
