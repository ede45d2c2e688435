"""Any client to any provider."""

import base64
import json
import re
import time

import pytest
from support import spec
from support.clients import Clients, Heard, continued
from support.dialects import CLIENTS, FOREIGN_PAIRS, PAIRS, UPSTREAMS, Answer, named, question, speaking
from support.provider import DONE, STOP, cost, delta, usage_chunk
from support.weir import ROOT, run

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = {
    "chat": [{"type": "function", "function": {"name": "weather", "description": "d", "parameters": SCHEMA}}],
    "responses": [
        {"type": "function", "name": "weather", "description": "d", "parameters": SCHEMA, "strict": False}
    ],
    "messages": [{"name": "weather", "description": "d", "input_schema": SCHEMA}],
}
CALLS = [("call_a", "weather", {"city": 'Pa"r\\is €'}), ("call_b", "weather", {"city": "北京\n"})]
PNG = base64.b64encode(
    b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x10\0\0\0\x10\x08\x02\0\0\0" + b"\xff" * 30
).decode()
either_way = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


@pytest.fixture
def relay(start, provider):
    """Sends a body to a provider of some dialect. Returns the reply, and what the provider got."""
    running = {}

    def send(client, upstream, body, **target):
        key = (upstream, json.dumps(target))
        if key not in running:
            for weir in running.values():
                weir.stop()
            running.clear()
            running[key] = start(upstream=speaking(upstream), target=target)
        provider.script, before = Answer(), len(provider.requests)
        reply = running[key].ask(client, body)
        return reply, provider.requests[-1].json if len(provider.requests) > before else None

    return send


def calls_and_results(upstream, sent):
    """[(id, name, arguments)] and [(id, text)], in a request of each dialect."""
    if upstream == "chat":
        calls = [call for message in sent["messages"] for call in message.get("tool_calls", [])]
        results = [(m["tool_call_id"], m["content"]) for m in sent["messages"] if m["role"] == "tool"]
        return [
            (c["id"], c["function"]["name"], json.loads(c["function"]["arguments"])) for c in calls
        ], results
    if upstream == "responses":
        calls = [
            (i["call_id"], i["name"], json.loads(i["arguments"])) for i in sent["input"] if "arguments" in i
        ]
        return calls, [(item["call_id"], item["output"]) for item in sent["input"] if "output" in item]
    if upstream == "messages":
        blocks = [
            block
            for message in sent["messages"]
            if isinstance(message["content"], list)
            for block in message["content"]
        ]
        results = [
            (b["tool_use_id"], b["content"] if isinstance(b["content"], str) else b["content"][0]["text"])
            for b in blocks
            if "tool_use_id" in b
        ]
        return [(b["id"], b["name"], b["input"]) for b in blocks if b["type"] == "tool_use"], results
    parts = [part for content in sent["contents"] for part in content["parts"]]
    results = [(r["id"], r["response"]["output"]) for part in parts if (r := part.get("functionResponse"))]
    return [(c["id"], c["name"], c["args"]) for part in parts if (c := part.get("functionCall"))], results


@either_way
@pytest.mark.parametrize(("client", "upstream"), PAIRS)
def test_a_tool_loop_runs_between_every_pair(start, provider, client, upstream, stream):
    """TRN-1, TRN-7"""
    weir = start(upstream=speaking(upstream))
    body = question(client, tools=[] if stream and client != "messages" else TOOLS[client])
    with Clients(weir) as clients:
        provider.script = Answer("Let me see €", CALLS)
        heard = clients.ask(client, body, stream)
        stop = "end" if client == upstream == "chat" else "calls"  # the provider's own word passes unchanged
        assert heard == Heard("Let me see €", [call[1:] for call in CALLS], stop, (100, 20))
        provider.script = Answer("Sunny", at_cap=True)
        assert clients.ask(client, continued(client, body, heard), stream) == Heard(
            "Sunny", [], "cap", (100, 20)
        )

    calls, results = calls_and_results(upstream, provider.requests[-1].json)
    assert [call[1:] for call in calls] == [call[1:] for call in CALLS]
    assert results == [(call[0], "sunny") for call in calls] and len(dict(results)) == 2
    assert weir.usage()["spent_usd"] == 2 * cost(100, 20)


def fragment(index, arguments, **more):
    function = {"arguments": arguments} | ({"name": more.pop("name")} if "name" in more else {})
    return delta(tool_calls=[({"index": index} if index is not None else {}) | more | {"function": function}])


ODD_CALLS = {
    "both numbered 0": [
        fragment(0, '{"a":1}', id="x", name="f"),
        fragment(0, '{"a":', id="y", name="f"),
        fragment(0, "2}"),
    ],
    "with no ids or numbers": [fragment(None, '{"a":1}', name="f"), fragment(None, '{"a":2}', name="f")],
    "with one id": [fragment(0, '{"a":1}', id="x", name="f"), fragment(1, '{"a":2}', id="x", name="f")],
    "in turn": [
        fragment(0, "", id="x", name="f"),
        fragment(1, '{"a"', id="y", name="f"),
        fragment(0, '{"a":1}'),
        fragment(1, ":2}"),
    ],
    "repeating their names": [
        fragment(0, '{"a":', id="x", name="f"),
        fragment(0, "1}", id="x", name="f"),
        fragment(1, '{"a":2}', id="y", name="f"),
    ],
    "repeating their names with no ids, to an empty end": [
        fragment(0, "", id="x", name="f"),
        fragment(0, '{"a":1}', name="f"),
        fragment(0, "", name="f"),
        fragment(1, '{"a":2}', id="y", name="f"),
        fragment(1, "", name="f"),
    ],
    "with no ids or numbers, and names apart": [
        fragment(None, "", name="f"),
        fragment(None, '{"a":1}'),
        fragment(None, "", name="f"),
        fragment(None, '{"a":2}'),
    ],
    "named late": [
        fragment(0, "", id="x"),
        fragment(0, '{"a":1}', name="f"),
        fragment(5, '{"a":2}', id="y", name="f"),
    ],
}


@pytest.mark.parametrize("client", ["responses", "messages"])
def test_parallel_calls_stay_apart_however_a_server_numbers_them(weir, provider, client):
    """TRN-1"""
    with Clients(weir) as clients:
        for name, fragments in ODD_CALLS.items():
            provider.streams(*fragments, STOP, usage_chunk(1, 1), DONE)
            heard = clients.ask(client, question(client), True)
            assert (heard.calls, heard.stop, len(set(heard.ids))) == (
                [("f", {"a": 1}), ("f", {"a": 2})],
                "calls",
                2,
            ), name


def test_a_call_that_the_cap_cut_short_does_not_look_whole(weir, provider):
    provider.streams(fragment(0, '{"a":', id="x", name="f"), delta(finish="length"), usage_chunk(1, 1), DONE)
    events = weir.ask("responses", question("responses", stream=True)).events
    assert [event["item"]["status"] for event in events if event["type"] == "response.output_item.done"] == [
        "incomplete"
    ]
    assert events[-1]["type"] == "response.incomplete"


def history(ids):
    calls = [{"id": each, "type": "function", "function": {"name": "f", "arguments": "{}"}} for each in ids]
    results = [{"role": "tool", "tool_call_id": each, "content": "r"} for each in ids]
    return {
        "model": "alpha",
        "messages": [{"role": "user", "content": "q"}, {"role": "assistant", "tool_calls": calls}, *results],
    }


@pytest.mark.parametrize(
    ("upstream", "ids"),
    [*((each, ["x" * 59 + "a", "x" * 59 + "b"]) for each in UPSTREAMS), ("messages", ["f.g:0", "f:g.0"])],
)
def test_call_ids_are_made_acceptable_and_stay_distinct_and_steady(relay, upstream, ids):
    """TRN-2"""
    calls, results = calls_and_results(upstream, relay("chat", upstream, history(ids))[1])
    sent = [call[0] for call in calls]
    assert all(re.fullmatch(r"[\w-]{1,40}", each) for each in sent) and len(set(sent)) == 2
    assert [result[0] for result in results] == sent
    assert calls_and_results(upstream, relay("chat", upstream, history(ids))[1])[0] == calls


def test_mistral_gets_ids_of_nine_letters_and_no_user(start, provider):
    weir = start(upstream={"provider": "mistral"})
    provider.script = Answer()
    body = question("messages", metadata={"user_id": "u"})
    reply = weir.ask(
        "messages",
        continued(
            "messages",
            body,
            Heard(
                "",
                [],
                "",
                (),
                ["toolu_1"],
                [
                    {
                        "role": "assistant",
                        "content": [{"type": "tool_use", "id": "toolu_1", "name": "f", "input": {}}],
                    }
                ],
            ),
        ),
    )
    calls, results = calls_and_results("chat", provider.requests[-1].json)
    assert (
        re.fullmatch("[a-z0-9]{9}", calls[0][0])
        and results[0][0] == calls[0][0]
        and reply.dropped == {"metadata.user_id"}
    )


def test_a_schema_is_put_into_the_keywords_that_gemini_takes(relay):
    """TRN-5"""
    properties = {
        "kind": {"const": "a"},
        "count": {"type": "integer", "exclusiveMinimum": 0, "exclusiveMaximum": 10, "maximum": 5},
        "ratio": {"type": "number", "exclusiveMinimum": 0.5},
        "const": {"type": "object", "propertyNames": {"pattern": "^a"}},
        "node": {"$ref": "#/definitions/node"},
    }
    node = {"type": "array", "items": {"$ref": "#/definitions/node"}}
    schema = {"$schema": "x", "type": "object", "properties": properties, "definitions": {"node": node}}
    reply, sent = relay(
        "messages", "gemini", question("messages", tools=[{"name": "f", "input_schema": schema}])
    )
    assert sent["tools"][0]["functionDeclarations"][0]["parametersJsonSchema"] == {
        "type": "object",
        "properties": {
            "kind": {"type": "string", "enum": ["a"]},
            "count": {"type": "integer", "minimum": 1, "maximum": 5},
            "ratio": {"type": "number", "minimum": 0.5},
            "const": {"type": "object"},
            "node": {"$ref": "#/$defs/node"},
        },
        "$defs": {"node": {"type": "array", "items": {"$ref": "#/$defs/node"}}},
    }
    assert reply.dropped == {"schema.exclusiveMinimum", "schema.propertyNames"}


def screenshot():
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
    calls = [{"type": "tool_use", "id": each, "name": "f", "input": {}} for each in "ab"]
    results = [
        {"type": "tool_result", "tool_use_id": "a", "content": [image]},
        {"type": "tool_result", "tool_use_id": "b", "content": "text"},
    ]
    body = question("messages")
    body["messages"] += [{"role": "assistant", "content": calls}, {"role": "user", "content": results}]
    return body


def test_an_image_in_a_tools_result_arrives_as_an_image(relay):
    """TRN-6"""
    url = f"data:image/png;base64,{PNG}"
    messages = relay("messages", "chat", screenshot())[1]["messages"]
    assert [message["role"] for message in messages] == ["user", "assistant", "tool", "tool", "user"]
    assert (
        messages[-1]["content"] == [{"type": "image_url", "image_url": {"url": url}}]
        and PNG not in messages[2]["content"]
    )
    assert relay("messages", "responses", screenshot())[1]["input"][-2]["output"] == [
        {"type": "input_image", "image_url": url, "detail": "auto"}
    ]
    parts = relay("messages", "gemini", screenshot())[1]["contents"][-1]["parts"]
    assert [next(iter(part)) for part in parts] == ["functionResponse", "functionResponse", "inlineData"]
    assert parts[-1]["inlineData"] == {"mimeType": "image/png", "data": PNG}
    reply, sent = relay("messages", "gemini", screenshot(), vision=False)
    assert (reply.status, sent) == (400, None) and "cannot see images" in reply.error["message"]


def test_a_field_passes_in_its_own_dialect_and_is_mapped_or_listed_in_another(relay):
    """TRN-8"""
    marked = [{"type": "text", "text": "t", "cache_control": {"type": "ephemeral", "ttl": "1h"}}]
    body = question("chat", marked, vendor_switch=False, temperature=0) | {"a\r\nb: é": 1}
    reply, sent = relay("chat", "chat", body)
    assert (sent["vendor_switch"], sent["temperature"], sent["messages"], reply.dropped) == (
        False,
        0,
        body["messages"],
        set(),
    )
    reply, sent = relay("chat", "messages", body)
    assert (sent["temperature"], sent["messages"][0]["content"]) == (
        0,
        marked,
    ) and "vendor_switch" not in sent
    assert reply.dropped == {"vendor_switch", "a??b:???"}
    reply, sent = relay("chat", "gemini", body)
    assert (
        sent["generationConfig"]["temperature"] == 0 and "messages[].content[].cache_control" in reply.dropped
    )


@pytest.mark.parametrize(("client", "upstream"), PAIRS)
def test_the_cap_goes_once_under_the_upstreams_name_and_is_what_is_held(start, provider, client, upstream):
    """TRN-9"""
    weir = start(upstream=speaking(upstream), target={"price": {"input": 0, "output": 10}})
    provider.script = Answer(output_tokens=8)
    reply = weir.ask(client, question(client, cap=8))
    name = {
        "chat": "max_completion_tokens",
        "responses": "max_output_tokens",
        "messages": "max_tokens",
        "gemini": "maxOutputTokens",
    }[upstream]
    cap = 16 if upstream == "responses" != client else 8  # Responses takes no less
    assert re.findall(r'"(max\w+)": ?(\d+)', provider.requests[0].body.decode()) == [(name, str(cap))]
    assert weir.call(reply.id)["hold_usd"] == cost(0, cap) and bool(reply.dropped) == (cap != 8)


def rich_chat():
    pdf = {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERg=="}}
    notes = {
        "type": "file",
        "file": {"file_data": "data:text/plain;base64," + base64.b64encode('a "é"\n'.encode()).decode()},
    }
    link = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    return question(
        "chat",
        messages=[
            {"role": "system", "content": "S"},
            {"role": "developer", "content": "D"},
            {"role": "user", "content": [pdf, notes, link]},
        ],
        tools=TOOLS["chat"],
        tool_choice={"type": "function", "function": {"name": "weather"}},
        parallel_tool_calls=False,
        response_format={
            "type": "json_schema",
            "json_schema": {"name": "n", "schema": SCHEMA, "strict": True},
        },
        top_p=0.5,
        user="u",
    )


def test_a_rich_chat_request_in_anthropics_words(relay):
    reply, sent = relay("chat", "messages", rich_chat() | {"stop": "END"})
    assert not reply.dropped and sent == {
        "model": "their-alpha",
        "max_tokens": 2000,
        "system": [{"type": "text", "text": "S"}, {"type": "text", "text": "D"}],
        "messages": [
            {
                "role": "user",
                "content": [
                    {
                        "type": "document",
                        "title": "a.pdf",
                        "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERg=="},
                    },
                    {"type": "text", "text": 'a "é"\n'},
                    {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}},
                ],
            }
        ],
        "tools": TOOLS["messages"],
        "tool_choice": {"type": "tool", "name": "weather", "disable_parallel_tool_use": True},
        "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
        "top_p": 0.5,
        "stop_sequences": ["END"],
        "metadata": {"user_id": "u"},
    }


def test_a_rich_chat_request_in_geminis_words(relay, provider):
    reply, sent = relay("chat", "gemini", rich_chat() | {"stop": ["END"], "seed": 7, "stream": True})
    assert provider.requests[-1].target == "/v1/models/their-alpha:streamGenerateContent?alt=sse"
    assert reply.dropped == {"user", "parallel_tool_calls", "messages[].content[].file.filename"}
    assert sent == {
        "systemInstruction": {"parts": [{"text": "S"}, {"text": "D"}]},
        "contents": [
            {
                "role": "user",
                "parts": [
                    {"inlineData": {"mimeType": "application/pdf", "data": "JVBERg=="}},
                    {"text": 'a "é"\n'},
                    {"fileData": {"mimeType": "image/png", "fileUri": "https://example.com/a.png"}},
                ],
            }
        ],
        "tools": [
            {
                "functionDeclarations": [
                    {"name": "weather", "description": "d", "parametersJsonSchema": SCHEMA}
                ]
            }
        ],
        "toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["weather"]}},
        "generationConfig": {
            "maxOutputTokens": 2000,
            "topP": 0.5,
            "seed": 7,
            "stopSequences": ["END"],
            "responseMimeType": "application/json",
            "responseJsonSchema": SCHEMA,
        },
    }


def test_a_rich_chat_request_goes_to_responses_and_back_unchanged(relay, corpus):
    reply, there = relay("chat", "responses", rich_chat())
    spec.check_request(corpus, "responses", there)
    again, back = relay("responses", "chat", there | {"model": "alpha"})
    expected = rich_chat() | {"model": "their-alpha", "max_completion_tokens": 2000}
    del expected["max_tokens"]
    expected["messages"][:2] = [{"role": "system", "content": "S\n\nD"}]
    expected["messages"][1]["content"][1] = {"type": "text", "text": 'a "é"\n'}
    assert (back, reply.dropped, again.dropped) == (expected, set(), set())


@pytest.mark.parametrize(
    ("client", "upstream", "fields", "name"),
    [
        ("chat", "messages", {"n": 2}, "n"),
        ("chat", "messages", {"response_format": {"type": "json_object"}}, "json_object"),
        ("chat", "gemini", {"logprobs": True}, "logprobs"),
        ("chat", "gemini", {"web_search_options": {}}, "web_search_options"),
        ("chat", "responses", {"stop": "x"}, "stop"),
        (
            "chat",
            "messages",
            {
                "messages": [
                    {
                        "role": "user",
                        "content": [
                            {"type": "input_audio", "input_audio": {"data": "AA==", "format": "wav"}}
                        ],
                    }
                ]
            },
            "input_audio",
        ),
        (
            "chat",
            "messages",
            {"messages": [{"role": "user", "content": [{"type": "file", "file": {"file_id": "f"}}]}]},
            "file_id",
        ),
        (
            "chat",
            "gemini",
            {"messages": [{"role": "tool", "tool_call_id": "x", "content": "r"}]},
            "earlier tool call",
        ),
        (
            "chat",
            "messages",
            history(["a__weir_" + base64.urlsafe_b64encode(b'weir~a~~S\n"}\n').decode()]),
            "as Weir gave it",
        ),
        ("responses", "chat", {"tools": [{"type": "web_search"}]}, "web_search"),
        ("responses", "messages", {"tools": [{"type": "file_search"}]}, "file_search"),
        ("responses", "messages", {"conversation": "c"}, "conversation"),
        ("responses", "messages", {"previous_response_id": "resp_1"}, "previous_response_id"),
        ("messages", "chat", {"mcp_servers": [{"url": "u"}]}, "mcp_servers"),
        ("messages", "gemini", {"tools": [{"type": "bash_20250124", "name": "bash"}]}, "bash_20250124"),
        ("messages", "chat", {"messages": [{"role": "user", "content": [{"type": "hologram"}]}]}, "hologram"),
    ],
)
def test_what_would_change_the_meaning_is_refused_by_name(relay, client, upstream, fields, name):
    reply, sent = relay(client, upstream, question(client, **fields))
    assert (reply.status, sent) == (400, None) and name in reply.error["message"]


@pytest.mark.parametrize(
    ("upstream", "target", "expected"),
    [
        (
            "messages",
            {"model": "claude-haiku-4-5-20251001"},
            {"thinking": {"type": "enabled", "budget_tokens": 6000}},
        ),
        (
            "messages",
            {"model": "claude-opus-4-7"},
            {"thinking": {"type": "adaptive", "display": "summarized"}, "output_config": {"effort": "high"}},
        ),
        (
            "gemini",
            {"model": "gemini-2.5-pro"},
            {"thinkingConfig": {"thinkingBudget": 16384, "includeThoughts": True}},
        ),
        (
            "gemini",
            {"model": "gemini-3.5-flash"},
            {"thinkingConfig": {"thinkingLevel": "HIGH", "includeThoughts": True}},
        ),
        ("responses", {}, {"reasoning": {"effort": "high"}}),
        ("responses", {"model": "gpt-4.1"}, {"reasoning": None, "include": None}),
    ],
)
def test_an_effort_is_put_as_each_model_takes_it(relay, upstream, target, expected):
    reply, sent = relay("chat", upstream, question("chat", cap=8000, reasoning_effort="high"), **target)
    assert {name: sent.get("generationConfig", sent).get(name) for name in expected} == expected
    assert reply.dropped == ({"reasoning_effort"} if None in expected.values() else set())


def test_a_client_that_thinks_reaches_openai_through_responses(start, provider):
    weir = start(upstream={"provider": "openai"})
    provider.script = Answer()
    weir.ask("messages", question("messages"))
    weir.ask("messages", question("messages", thinking={"type": "enabled", "budget_tokens": 1500}))
    assert [request.target for request in provider.requests] == ["/v1/chat/completions", "/v1/responses"]
    assert provider.requests[1].json["reasoning"] == {"effort": "low", "summary": "auto"}


@either_way
@pytest.mark.parametrize("upstream", ["chat", "messages", "gemini"])
def test_custom_namespaced_and_search_tools_go_as_functions_and_come_back_as_themselves(
    start, provider, corpus, upstream, stream
):
    weir = start(upstream=speaking(upstream))
    patch, long_name = '*** Begin\n+"é" \\n\n', "t" * 70
    tools = [
        {
            "type": "custom",
            "name": "apply_patch",
            "format": {"type": "grammar", "syntax": "lark", "definition": "start: x"},
        },
        {
            "type": "namespace",
            "name": "mcp",
            "tools": [{"type": "function", "name": long_name, "parameters": SCHEMA}],
        },
        {"type": "tool_search", "execution": "client", "parameters": SCHEMA},
        {"type": "web_search"},
    ]
    provider.script = Answer()
    assert weir.ask("responses", question("responses", tools=tools)).dropped == {
        "tools[].format",
        "tools[].web_search",
    }
    names = re.findall(r'"name":"(\w+)"', provider.requests[0].body.decode())
    assert len(names) == 3 and max(map(len, names)) <= 64 and b"start: x" in provider.requests[0].body

    calls = [
        ("a", names[0], {"input": patch}),
        ("b", names[1], {"city": "x"}),
        ("c", names[2], {"city": "y"}),
    ]
    provider.script = Answer(calls=calls)
    reply = weir.ask("responses", question("responses", tools=tools, stream=stream))
    spec.check_reply(corpus, "responses", reply, stream)
    output = (reply.events[-1]["response"] if stream else reply.json)["output"]
    assert [item["type"] for item in output] == [
        "message",
        "custom_tool_call",
        "function_call",
        "tool_search_call",
    ]
    assert (output[1]["input"], output[2]["namespace"], output[2]["name"], output[3]["arguments"]) == (
        patch,
        "mcp",
        long_name,
        {"city": "y"},
    )

    answers = [
        {"type": "custom_tool_call_output", "call_id": output[1]["call_id"], "output": "done"},
        {"type": "function_call_output", "call_id": output[2]["call_id"], "output": "done"},
        {
            "type": "tool_search_output",
            "call_id": output[3]["call_id"],
            "tools": [{"type": "function", "name": "found"}],
        },
    ]
    weir.ask(
        "responses",
        question("responses", tools=tools, input=[{"role": "user", "content": "q"}, *output, *answers]),
    )
    sent, results = calls_and_results(upstream, provider.requests[-1].json)
    assert [call[1:] for call in sent] == [call[1:] for call in calls] and len(results) == 3
    assert b'"name":"found"' in provider.requests[-1].body


def test_a_cache_key_turns_on_anthropics_cache(relay):
    assert relay("responses", "messages", question("responses", prompt_cache_key="k"))[1][
        "cache_control"
    ] == {"type": "ephemeral"}


@pytest.mark.parametrize("client", CLIENTS[:2])
def test_redacted_and_interleaved_thinking_returns_in_its_first_order(start, provider, client):
    """TRN-3"""
    weir = start(upstream=speaking("messages"))
    whole, _ = Answer(calls=CALLS, thinking='a "b"\n', signature="S1+/=").messages()
    whole["content"].insert(1, {"type": "redacted_thinking", "data": "R"})
    whole["content"].insert(4, {"type": "thinking", "thinking": "", "signature": "S2"})
    opening = {"type": "message_start", "message": whole | {"content": []}}
    starts = [
        {"type": "content_block_start", "index": i, "content_block": block}
        for i, block in enumerate(whole["content"])
    ]
    ending = [
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": whole["usage"]},
        {"type": "message_stop"},
    ]
    with Clients(weir) as clients:
        for stream in (False, True):
            provider.streams(*map(named, [opening, *starts, *ending])) if stream else provider.replies(whole)
            heard = clients.ask(client, question(client), stream)
            provider.script = Answer()
            clients.ask(client, continued(client, question(client), heard), stream)
            assert provider.requests[-1].json["messages"][1]["content"] == whole["content"]


@either_way
@pytest.mark.parametrize(("client", "upstream"), FOREIGN_PAIRS)
def test_reasoning_comes_back_to_its_maker_through_another_gateway(
    start, provider, tmp_path, client, upstream, stream
):
    """TRN-3"""
    signature = "Eq+/" * 300 + "=="
    provider.script = Answer(calls=CALLS, thinking="Hm, €", signature=signature)
    changes = speaking(upstream) if upstream != "chat" else {"provider": "deepseek"}
    with Clients(first := start(upstream=changes)) as clients:
        heard = clients.ask(client, question(client), stream)
    first.stop()
    with Clients(start(upstream=changes, data_dir=str(tmp_path / "other"))) as clients:
        clients.ask(client, continued(client, question(client), heard), stream)

    sent = provider.requests[-1].json
    assert b"weir" not in provider.requests[-1].body
    if upstream == "chat":
        assert sent["messages"][1]["reasoning_content"] == "Hm, €"
    elif upstream == "responses":
        assert sent["input"][1] == provider.script.responses()[0]["output"][0]
    elif upstream == "messages":
        assert sent["messages"][1]["content"] == provider.script.messages()[0]["content"]
    else:
        assert [
            part.get("thoughtSignature") for part in sent["contents"][1]["parts"] if "functionCall" in part
        ] == [signature, None]


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("maker", UPSTREAMS)
def test_no_other_upstream_is_sent_a_signature_or_unsigned_reasoning(
    start, provider, configure, client, maker
):
    """TRN-4, as far as it needs no fallback"""
    upstreams = {name: configure(upstream=speaking(name))["upstreams"]["main"] for name in UPSTREAMS}
    models = {name: configure(target={"upstream": name})["models"]["alpha"] for name in UPSTREAMS}
    weir = start(upstream=speaking(maker), upstreams=upstreams, models=models)
    provider.script = Answer(calls=CALLS, thinking="Musing", signature="SIGNED")
    with Clients(weir) as clients:
        body = continued(client, question(client), clients.ask(client, question(client), False))
    provider.script = Answer()
    for other in UPSTREAMS:
        reply, sent = weir.ask(client, body | {"model": other}), provider.requests[-1]
        assert reply.status == 200 and not re.search(b"SIGNED|Musing|weir", sent.body), other
        assert bool(reply.dropped) == (client != "chat" or maker != "chat")
        calls, results = calls_and_results(other, sent.json)
        assert [call[0] for call in calls] == [result[0] for result in results]
        assert (b"skip_thought_signature_validator" in sent.body) == (other == "gemini")
    weir.ask(client, body)
    assert (b"SIGNED" in provider.requests[-1].body) == (maker != "chat")


def test_the_table_of_fields_is_current():
    assert run("check", "--translations").stdout == (ROOT / "docs/fields.md").read_text()


@pytest.mark.parametrize("client", ["responses", "messages"])
def test_a_stream_that_ends_within_a_call_is_an_error(weir, provider, client):
    for arguments, status in [('{"a":', "failed"), ("", "failed"), ('{"a":1}', "complete")]:
        provider.streams(fragment(0, arguments, id="x", name="f"), DONE)
        reply = weir.ask(client, question(client, stream=True))
        ended = reply.events[-1]["type"] in ("message_stop", "response.completed")
        closed = bool(re.search(b"content_block_stop|output_item.done", reply.body))
        assert (weir.call(reply.id)["status"], ended, closed) == (status, *[status == "complete"] * 2)


def test_system_text_does_not_part_calls_from_their_results(relay):
    def item(word):
        if word[0] == "c":
            return {"type": "function_call", "call_id": word[1], "name": "f", "arguments": "{}"}
        if word[0] == "r":
            return {"type": "function_call_output", "call_id": word[1], "output": word}
        return {"role": {"d": "developer", "u": "user", "a": "assistant"}[word[0]], "content": word}

    for given, expected in [
        ("u1 c1 d1 r1", ["u1", 1, "r1", "d1"]),
        ("c1 d1 c2 r1 d2 r2 u1 d3", [2, "r1", "r2", "d1\n\nd2", "u1", "d3"]),
        ("c1 d1 u1 a1 d2 u2", [1, "u1", "d1", "a1", "d2", "u2"]),
        ("c1 d1", [1, "d1"]),
    ]:
        _, sent = relay("responses", "chat", question("responses", input=list(map(item, given.split()))))
        assert [each["content"] or len(each["tool_calls"]) for each in sent["messages"]] == expected


def namespace(name, *tools):
    return {
        "type": "namespace",
        "name": name,
        "tools": [{"type": "function", "name": each} for each in tools],
    }


def test_names_that_would_be_repeated_are_bounded(relay):
    for tool, status in [
        (namespace("n" * 256, "f" * 256), 200),
        (namespace("n" * 257, "f"), 400),
        (namespace("n", "f" * 257), 400),
    ]:
        assert relay("responses", "chat", question("responses", tools=[tool]))[0].status == status


@pytest.mark.parametrize(
    ("member", "expected"),
    [
        ('"const":1', {"enum": [1], "type": "number"}),
        ('"definitions":{}', {"$defs": {}}),
        ('"allOf":[{}]', {"anyOf": [{}]}),
    ],
)
def test_a_repeated_keyword_costs_no_more_than_its_bytes(start, provider, member, expected):
    weir = start(upstream=speaking("gemini"))
    provider.script = Answer()
    body = json.dumps(question("chat", tools=[{"function": {"name": "f", "parameters": "X"}}]))
    began = time.monotonic()
    weir.ask("chat", body.replace('"X"', "{" + ",".join([member] * 60_000) + "}").encode())
    assert time.monotonic() - began < 5 and len(provider.requests[0].body) < 1000
    assert (
        provider.requests[0].json["tools"][0]["functionDeclarations"][0]["parametersJsonSchema"] == expected
    )


def test_what_one_of_a_targets_dialects_refuses_goes_in_another(start, provider):
    weir = start(upstream={"provider": "openai"}, target={"reasons": True})
    provider.script = Answer()
    body = question("messages", thinking={"type": "enabled", "budget_tokens": 1024})
    link = [{"type": "document", "source": {"type": "url", "url": "https://example.com/a.pdf"}}]
    for each in (body, body | {"stop_sequences": ["END"]}, question("messages", link)):
        assert weir.ask("messages", each).status == 200
    assert [each.target for each in provider.requests] == [
        "/v1/responses",
        "/v1/chat/completions",
        "/v1/responses",
    ]
    assert (provider.requests[1].json["stop"], provider.requests[1].json["reasoning_effort"]) == (
        ["END"],
        "low",
    )
    neither = body | question("messages", link, stop_sequences=["END"])
    assert weir.ask("messages", neither).error["message"].startswith('"stop_sequences"')


def test_two_tools_cannot_have_one_name(relay):
    tool = {"type": "function", "name": "a__b"}
    changed = tool | {"description": "d"}
    for other, status in [
        (namespace("a", "b"), 400),
        (changed, 400),
        (tool | {"type": "custom"}, 400),
        (tool, 200),
    ]:
        assert relay("responses", "chat", question("responses", tools=[tool, other]))[0].status == status
    found = [{"type": "additional_tools", "tools": [changed]}, {"role": "user", "content": "q"}]
    reply, sent = relay("responses", "chat", question("responses", tools=[tool], input=found))
    assert (reply.dropped, len(sent["tools"])) == ({"input[].tools"}, 1)


def test_a_prefill_is_neither_made_nor_lost_in_silence(relay):
    turns = [{"role": "user", "content": "q"}, {"role": "assistant", "content": "a"}]
    for upstream, blank in [("messages", " "), ("gemini", ""), ("responses", [])]:
        reply, _ = relay(
            "chat", upstream, question("chat", messages=[*turns, {"role": "user", "content": blank}])
        )
        assert "a blank last turn" in reply.error["message"]
    assert relay("messages", "chat", question("messages", messages=turns))[0].dropped == {
        "messages[-1].role=assistant"
    }


def test_members_of_nested_objects_do_not_vanish(relay):
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}", "x": 1}}
    body = question(
        "chat",
        [image],
        tools=TOOLS["chat"],
        tool_choice={"type": "function", "function": {"name": "weather", "x": 1}, "x": 1},
        response_format={
            "type": "json_schema",
            "json_schema": {"name": "n", "schema": SCHEMA, "x": 1},
            "x": 1,
        },
    )
    assert relay("chat", "responses", body)[0].dropped == {
        "messages[].content[].image_url.x",
        "tool_choice.x",
        "tool_choice.function.x",
        "response_format.x",
        "response_format.json_schema.x",
    }
    body = question(
        "messages",
        tools=TOOLS["messages"],
        tool_choice={"type": "auto", "x": 1},
        thinking={"type": "enabled", "budget_tokens": 1024, "x": 1},
    )
    assert relay("messages", "gemini", body)[0].dropped == {"tool_choice.x", "thinking.x"}
    for client in CLIENTS:
        assert (
            relay(client, "gemini", question(client, tools="x"))[0].error["message"]
            == '"tools" must be an array.'
        )
