"""Streams, usage, errors and state in each dialect."""

import base64
import json
import re
import struct
from decimal import Decimal

import pytest
from conftest import PROVIDER_KEY
from google import genai
from support import spec
from support.clients import SDK_ERRORS, Clients
from support.dialects import (
    CLIENTS,
    FOREIGN_PAIRS,
    PAIRS,
    PATHS,
    UPSTREAMS,
    Answer,
    named,
    question,
    speaking,
)
from support.provider import PRICE, cost
from support.weir import KEY, events_of, wait_for

ENDINGS = {"chat": b"[DONE]", "responses": b"response.completed", "messages": b"message_stop"}
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}


def up_to_text(upstream, answer=None):
    """The events of a stream, as far as the end of its text."""
    events = (answer or Answer()).events(upstream)
    return events[: next(i for i, each in enumerate(events) if b'here"' in each) + 1]


@pytest.mark.parametrize(("client", "upstream"), PAIRS)
def test_framing_and_cuts_change_nothing(start, provider, client, upstream):
    """SSE-1, SSE-2, SSE-3"""
    weir = start(upstream=speaking(upstream))
    body = b"".join(Answer("€€", input_tokens=12, output_tokens=5).events(upstream)).replace(b"\r\n", b"\n")
    noisy = body.replace(b"\n\n", b"\n\n: waiting\n\nretry: 500\n\n")
    variants = [
        body,
        body.replace(b"\n", b"\r\n"),
        body.replace(b"\n", b"\r"),
        body.replace(b"data: ", b"data:"),
        noisy,
        body[:-2],
    ]
    with Clients(weir) as clients:
        for variant in variants:
            provider.streams(*(variant[i : i + 1] for i in range(len(variant))))
            heard = clients.ask(client, question(client), True)
            assert (heard.text, heard.tokens) == ("€€", (12, 5))
    assert weir.usage()["spent_usd"] == len(variants) * cost(12, 5)


@pytest.mark.parametrize(("client", "upstream"), PAIRS)
def test_a_stream_that_dies_ends_in_an_error(start, provider, corpus, client, upstream):
    """SSE-4"""
    weir = start(upstream=speaking(upstream))
    provider.streams(*up_to_text(upstream))
    reply = weir.ask(client, question(client, stream=True))
    assert (
        b"here" in reply.body
        and ENDINGS[client] not in reply.body
        and not re.search(rb'_reason":"', reply.body)
    )
    row = weir.call(reply.id)
    assert (row["status"], row["estimated"]) == ("failed", True) and row["cost_usd"] > 0
    if client == "responses":
        assert [event["type"] for event in reply.events[-2:]] == ["error", "response.failed"]
    if client == "responses" != upstream:
        spec.check_reply(corpus, client, reply, True)
    with Clients(weir) as clients, pytest.raises(SDK_ERRORS, match="before the answer was complete"):
        clients.ask(client, question(client), True)


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("upstream", ["chat", "messages", "gemini"])
@pytest.mark.parametrize("lingers", [False, True])
def test_a_finished_stream_without_its_terminator_gets_one(start, provider, client, upstream, lingers):
    """SSE-5"""
    weir = start(upstream=speaking(upstream) | {"finish_timeout": "20ms"})

    async def script(exchange):
        await exchange.head()
        await exchange.pieces(*Answer().events(upstream)[: None if upstream == "gemini" else -1])
        await (exchange.until_hang_up() if lingers else exchange.end())

    provider.script = script
    reply = weir.ask(client, question(client, stream=True))
    assert sum(ENDINGS[client].decode() in json.dumps(event) for event in reply.events) == 1
    assert (weir.call(reply.id)["status"], weir.call(reply.id)["cost_usd"]) == ("complete", cost(100, 20))


@pytest.mark.parametrize("client", CLIENTS)
def test_an_error_within_a_stream_keeps_its_type_and_message(start, provider, client):
    """SSE-6"""
    weir = start(upstream=speaking("messages"))
    provider.streams(*up_to_text("messages"), named(OVERLOADED))
    reply = weir.ask(client, question(client, stream=True))
    errors = [event["error"] for event in reply.events if event.get("error")]
    assert b"here" in reply.body and [(e["type"], e["message"]) for e in errors] == [
        ("overloaded_error", "Overloaded")
    ]
    assert len(provider.requests) == 1
    provider.streams(Answer().events("messages")[0], named(OVERLOADED))
    reply = weir.ask(client, question(client, stream=True))
    assert (reply.status, reply.error["type"]) == (529, "overloaded_error")


def test_a_failed_response_passes_as_it_is_and_is_charged(start, provider):
    weir = start(upstream=speaking("responses"))
    response = Answer().responses()[0] | {
        "status": "failed",
        "error": {"code": "server_error", "message": "No"},
    }
    failed = {"type": "response.failed", "response": response, "sequence_number": 9}
    provider.streams(*up_to_text("responses"), named(failed))
    reply = weir.ask("responses", question("responses", stream=True))
    assert reply.events[-1] == failed and weir.call(reply.id)["cost_usd"] == cost(100, 20)


@pytest.mark.parametrize(("client", "upstream"), PAIRS)
def test_a_providers_error_is_worded_for_the_client_and_hides_the_key(start, provider, client, upstream):
    """OPS-2"""
    weir = start(upstream=speaking(upstream), log_level="debug")
    error = {
        "error": {
            "message": f"maximum context length; key {PROVIDER_KEY}",
            "type": "invalid_request_error",
            "extra": 1,
        }
    }
    provider.replies(error, status=400, headers={"retry-after": "7"})
    reply = weir.ask(client, question(client))
    assert (reply.status, reply.headers["retry-after"]) == (400, "7") and "key [masked]" in reply.error[
        "message"
    ]
    if client == upstream:
        assert reply.error["extra"] == 1
    elif client == "messages":
        assert reply.json["type"] == "error" and reply.error["message"].startswith("prompt is too long")
    else:
        assert reply.error["code"] == "context_length_exceeded"
    assert PROVIDER_KEY not in weir.log + provider.requests[0].target and weir.usage()["spent_usd"] == 0


def test_weirs_own_errors_are_in_the_clients_dialect(start):
    weir = start(project={"budgets": [{"usd": 0, "per": "day"}]})
    reply = weir.ask("messages", question("messages"))
    assert (reply.status, reply.json["type"], reply.error["type"], reply.headers["x-should-retry"]) == (
        429,
        "error",
        "billing_error",
        "false",
    )
    assert weir.ask("messages", question("messages"), key="wrong").error["type"] == "authentication_error"
    assert weir.ask("messages", question("messages", model="alpa")).error["type"] == "not_found_error"
    assert weir.ask("responses", question("responses")).error["code"] == "budget_exceeded"


@pytest.mark.parametrize(
    ("changes", "dialect", "target", "headers"),
    [
        (
            {"provider": "anthropic"},
            "messages",
            "/v1/messages",
            {"x-api-key": PROVIDER_KEY, "anthropic-version": "2023-06-01"},
        ),
        (
            {"provider": "gemini"},
            "gemini",
            "/v1/models/their-alpha:generateContent",
            {"x-goog-api-key": PROVIDER_KEY},
        ),
        ({"provider": "azure"}, "chat", "/v1/chat/completions", {"api-key": PROVIDER_KEY}),
        *(
            ({"provider": name}, "chat", "/v1/chat/completions", {"authorization": f"Bearer {PROVIDER_KEY}"})
            for name in [
                "openai",
                "deepseek",
                "openrouter",
                "groq",
                "mistral",
                "xai",
                "ollama",
                "vllm",
                "llama.cpp",
            ]
        ),
    ],
)
def test_each_provider_is_called_in_its_own_way(start, provider, changes, dialect, target, headers):
    weir = start(upstream=changes | {"base_url": f"{provider.url}?api-version=3"})
    provider.script = Answer()
    assert weir.post(question("chat")).json["choices"][0]["message"]["content"] == "Hi there"
    plumbing = {"host", "content-type", "content-length", "accept-encoding", "user-agent"}
    assert {k: v for k, v in provider.requests[0].headers.items() if k not in plumbing} == headers
    assert provider.requests[0].target == f"{target}?api-version=3"


def test_anthropics_headers_pings_and_bytes_pass(start, provider):
    weir = start(upstream=speaking("messages"))
    provider.script = Answer()
    body = b'{ "max_tokens":9,"stream" :true, "new":[1.0], "model": "alpha","messages":[]}'
    headers = {
        "Anthropic-Beta": "a,b",
        "anthropic-version": "2030-01-01",
        "anthropic-workspace-id": "w",
        "x-other": "1",
    }
    reply = weir.request("POST", "/v1/messages?beta=true", body, headers=headers)
    sent = provider.requests[0]
    assert (sent.target, sent.body) == ("/v1/messages?beta=true", body.replace(b"alpha", b"their-alpha"))
    assert {k: v for k, v in sent.headers.items() if k.startswith(("anthropic", "x-other"))} == {
        "anthropic-beta": "a,b",
        "anthropic-version": "2030-01-01",
    }
    assert reply.body == b"".join(Answer().events("messages"))


@pytest.mark.parametrize(("client", "upstream"), PAIRS)
def test_a_silent_model_is_covered_by_keep_alives_that_the_client_counts(start, provider, client, upstream):
    weir = start(upstream=speaking(upstream), server={"heartbeat_interval": "10ms"})
    events = Answer().events(upstream)
    opening = events[: upstream != "gemini"]

    async def first(exchange):
        await exchange.head()
        await exchange.pieces(*opening)

    async def rest(exchange):
        await exchange.pieces(*events[len(opening) :])
        await exchange.end()

    release = provider.gate(rest, first)
    connection = weir.send("POST", PATHS[client], question(client, stream=True))
    response, seen = connection.getresponse(), b""
    while (
        seen.count(
            {
                "chat": b": keep-alive",
                "responses": b"event: response.in_progress",
                "messages": b"event: ping",
            }[client]
        )
        < 4
    ):
        seen += response.readline()
    release()
    seen += response.read()
    connection.close()
    assert len(re.findall(rb"event: (message_start|response.created)", seen)) == (client != "chat")
    assert ENDINGS[client].decode() in json.dumps(events_of(seen)[-1])


def with_usage(dialect, report):
    return getattr(Answer(), dialect)()[0] | {"usageMetadata" if dialect == "gemini" else "usage": report}


LONG = {"tiers": [{"above": 200_000, "input": 4, "cache_read": 0.4, "output": 15}], "per_search": 0.01}
SPLIT = {"ephemeral_5m_input_tokens": 6000, "ephemeral_1h_input_tokens": 4000}
ITERATIONS = [
    {"type": "compaction", "input_tokens": 1000, "output_tokens": 100},
    {"type": "message", "input_tokens": 10, "output_tokens": 1},
]


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize(
    ("upstream", "report", "tokens", "usd"),
    [
        (
            "messages",
            {
                "input_tokens": 100,
                "cache_creation_input_tokens": 1000,
                "cache_read_input_tokens": 2000,
                "output_tokens": 50,
            },
            (3100, 50),
            "0.0036",
        ),
        (
            "responses",
            {"input_tokens": 3100, "input_tokens_details": {"cached_tokens": 2000}, "output_tokens": 50},
            (3100, 50),
            "0.0031",
        ),
        (
            "gemini",
            {"promptTokenCount": 10, "candidatesTokenCount": 40, "thoughtsTokenCount": 200},
            (10, 240),
            "0.00242",
        ),
        (
            "responses",
            {"input_tokens": 10, "output_tokens": 240, "output_tokens_details": {"reasoning_tokens": 200}},
            (10, 240),
            "0.00242",
        ),
        (
            "messages",
            {
                "input_tokens": 0,
                "cache_creation_input_tokens": 10_000,
                "cache_creation": SPLIT,
                "output_tokens": 1,
            },
            (10_000, 1),
            "0.03101",
        ),
        (
            "messages",
            {"input_tokens": 10_000, "cache_read_input_tokens": 195_000, "output_tokens": 1000},
            (205_000, 1000),
            "0.133",
        ),
        (
            "gemini",
            {"promptTokenCount": 205_000, "cachedContentTokenCount": 195_000, "candidatesTokenCount": 1000},
            (205_000, 1000),
            "0.133",
        ),
        ("messages", {"input_tokens": 100, "output_tokens": 20, "inference_geo": "us"}, (100, 20), "0.00044"),
        (
            "messages",
            {"input_tokens": 100, "output_tokens": 20, "server_tool_use": {"web_search_requests": 2}},
            (100, 20),
            "0.0204",
        ),
        (
            "messages",
            {"input_tokens": 10, "output_tokens": 1, "iterations": ITERATIONS},
            (1010, 101),
            "0.00303",
        ),
    ],
)
def test_usage_is_charged_and_shown_by_each_sides_convention(
    start, provider, client, upstream, report, tokens, usd
):
    """USE-2 to USE-5, USE-8"""
    weir = start(upstream=speaking(upstream), target={"price": PRICE | LONG})
    provider.replies(with_usage(upstream, report))
    with Clients(weir) as clients:
        assert clients.ask(client, question(client), False).tokens == tokens or (
            client == upstream and "iterations" in report
        )
    assert weir.usage()["spent_usd"] == Decimal(usd)


def test_a_streams_last_report_overwrites_its_first_and_keeps_the_split(start, provider):
    """USE-4"""
    weir = start(upstream=speaking("messages"))
    first = {
        "input_tokens": 899,
        "cache_creation_input_tokens": 10_000,
        "cache_creation": SPLIT,
        "output_tokens": 7,
    }
    last = {"input_tokens": 1000, "cache_creation_input_tokens": 10_000, "output_tokens": 100}
    provider.streams(
        named({"type": "message_start", "message": {"usage": first}}),
        named({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": last}),
    )
    assert weir.call(weir.ask("messages", question("messages", stream=True)).id)["cost_usd"] == Decimal(
        "0.034"
    )


@pytest.mark.parametrize(("client", "upstream"), PAIRS)
def test_a_hang_up_cancels_the_provider_and_is_charged_for_what_was_seen(start, provider, client, upstream):
    """USE-6"""
    weir = start(upstream=speaking(upstream), target={"tokenizer": "o200k_base"})

    async def script(exchange):
        await exchange.head()
        await exchange.pieces(*up_to_text(upstream, Answer(" the" * 49 + " here", input_tokens=1000)))
        await exchange.until_hang_up()

    provider.script = script
    connection = weir.send("POST", PATHS[client], question(client, " the" * 1000, stream=True))
    response = connection.getresponse()
    while b"here" not in response.readline():
        pass
    response.close(), connection.close()
    row = weir.call(response.headers["x-request-id"])
    wait_for(lambda: provider.requests[0].hung_up)
    assert (row["status"], row["estimated"]) == ("cancelled", True) and 0.002 < row["cost_usd"] < 0.003


@pytest.mark.parametrize(("client", "upstream"), FOREIGN_PAIRS)
def test_a_reply_without_usage_is_estimated_and_one_without_an_answer_is_an_error(
    start, provider, client, upstream
):
    """USE-1"""
    weir = start(upstream=speaking(upstream))
    provider.replies(with_usage(upstream, None))
    with Clients(weir) as clients:
        assert min(clients.ask(client, question(client), False).tokens) > 0 and weir.usage()["spent_usd"] > 0
    provider.replies({"something": "else"})
    assert weir.ask(client, question(client)).status == 502


def test_googles_sdk_reaches_gemini_under_a_budget(start, provider):
    weir = start(upstream=speaking("gemini"), project={"per_call": {"output_tokens": 50}})
    provider.script = Answer()
    with genai.Client(api_key=KEY, http_options={"base_url": weir.url}) as client:
        assert client.models.generate_content(model="alpha", contents="Hi").text == "Hi there"
        assert (
            "".join(each.text for each in client.models.generate_content_stream(model="alpha", contents="Hi"))
            == "Hi there"
        )
    assert [request.json["generationConfig"] for request in provider.requests] == [
        {"maxOutputTokens": 50}
    ] * 2
    twice = {"contents": [], "generationConfig": {"maxOutputTokens": 1, "max_output_tokens": 9000}}
    assert (
        weir.request("POST", "/v1beta/models/alpha:generateContent", twice).error["status"]
        == "INVALID_ARGUMENT"
    )


def test_both_vendors_sdks_list_the_models(weir):
    with Clients(weir) as clients:
        assert [model.id for model in clients.openai.models.list()] == ["alpha"]
        assert [(model.display_name, model.created_at.year) for model in clients.anthropic.models.list()] == [
            ("alpha", 1970)
        ]


@pytest.mark.parametrize("text", ["a", ["a", "b"], [1, 2], [[1], [2, 3]]])
@pytest.mark.parametrize("encoding", [{}, {"encoding_format": "float"}])
def test_embeddings_pass_in_every_form_and_cost_only_their_input(weir, provider, text, encoding):
    def script(exchange):
        packed = base64.b64encode(struct.pack("<2f", 0.5, -1)).decode()
        vector = packed if exchange.json["encoding_format"] == "base64" else [0.5, -1]
        return exchange.reply(
            {"data": [{"index": 0, "embedding": vector}], "usage": {"prompt_tokens": 7, "total_tokens": 7}}
        )

    provider.script = script
    with Clients(weir) as clients:
        assert clients.openai.embeddings.create(model="alpha", input=text, **encoding).data[0].embedding == [
            0.5,
            -1,
        ]
    assert (
        provider.requests[0].json.keys() == {"model", "input", "encoding_format"}
        and provider.requests[0].json["input"] == text
    )
    assert (weir.usage()["spent_usd"], weir.usage()["output_tokens"]) == (cost(7, 0), 0)


def test_a_batch_of_embeddings_is_held_for_all_its_inputs(start, provider):
    weir = start(target={"context_window": 100}, project={"budgets": [{"tokens": 5000, "per": "day"}]})
    provider.replies({"data": []})
    assert (
        weir.ask("embeddings", {"model": "alpha", "input": ["a b " * 40] * 100}).error["code"]
        == "budget_exceeded"
    )
    row = weir.call(weir.ask("embeddings", {"model": "alpha", "input": ["a b " * 40] * 10}).id)
    assert (row["hold_tokens"], row["estimated"], row["output_tokens"]) == (1000, True, 0)


def test_a_provider_without_embeddings_says_so(start):
    assert (
        "makes no embeddings"
        in start(upstream=speaking("messages"))
        .ask("embeddings", {"model": "alpha", "input": "a"})
        .error["message"]
    )


@pytest.mark.parametrize("upstream", UPSTREAMS)
def test_counting_is_free_and_sees_every_part_of_a_prompt(start, provider, upstream):
    """TOK-3"""
    weir = start(upstream=speaking(upstream), project={"budgets": [{"usd": 0, "per": "day"}]})
    provider.script = lambda exchange: exchange.reply({"input_tokens": len(exchange.body)})
    body, counts = (
        {"model": "alpha", "messages": [{"role": "user", "content": [{"type": "text", "text": "hi"}]}]},
        [],
    )
    additions = [
        lambda: None,
        lambda: body.update(system="Be brief."),
        lambda: body.update(tools=[{"name": "f", "input_schema": {"type": "object"}}]),
        lambda: body["messages"].extend(
            [
                {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "r"}]},
            ]
        ),
        lambda: body["messages"][0]["content"].append(
            {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
        ),
        lambda: body["messages"][0]["content"].append(
            {
                "type": "document",
                "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERg=="},
            }
        ),
    ]
    with Clients(weir) as clients:
        for add in additions:
            add()
            counts.append(clients.anthropic.messages.count_tokens(**body).input_tokens)
    assert counts == sorted(set(counts)) and counts[0] > 0 and weir.usage()["calls"] == 0
    assert {request.target for request in provider.requests} == (
        {"/v1/messages/count_tokens"} if upstream == "messages" else set()
    )


@pytest.mark.parametrize("price", [PRICE, {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}])
def test_an_agent_spends_nine_tenths_of_its_budget_and_never_more_than_all(start, provider, price):
    weir = start(
        upstream=speaking("messages"),
        target={"price": price, "context_window": 1_000_000, "max_output_tokens": 64_000},
        project={"budgets": [{"usd": 20, "per": "total"}]},
    )
    counts = {
        "input_tokens": 10,
        "cache_read_input_tokens": 122_000,
        "cache_creation_input_tokens": 3000,
        "output_tokens": 8000,
    }
    rates = [price[name] for name in ("input", "cache_read", "cache_write", "output")]
    turn_usd = (
        sum(count * Decimal(str(rate)) for count, rate in zip(counts.values(), rates, strict=True))
        / 1_000_000
    )

    def script(exchange):
        exchange.body = exchange.body[-100:]
        return exchange.reply(
            {"input_tokens": 125_010} if "count" in exchange.target else with_usage("messages", counts)
        )

    provider.script = script
    marked = [{"type": "text", "text": "some text " * 50_000, "cache_control": {"type": "ephemeral"}}]
    body, turns = json.dumps(question("messages", marked, cap=64_000)).encode(), 0
    while (reply := weir.ask("messages", body)).status == 200:
        turns += 1
    assert (
        reply.error["type"] == "billing_error" and 18 <= turns * turn_usd == weir.usage()["spent_usd"] <= 20
    )
    print(f"{turns} turns spent {turns * turn_usd / 20:.1%}")


@pytest.mark.parametrize(
    ("upstream", "path", "name"),
    [
        ("messages", "/count_tokens", "input_tokens"),
        ("responses", "/input_tokens", "input_tokens"),
        ("gemini", ":countTokens", "totalTokens"),
    ],
)
def test_the_provider_counts_a_prompt_before_it_is_refused_unless_its_input_could_change(
    start, provider, upstream, path, name
):
    weir = start(upstream=speaking(upstream), project={"budgets": [{"usd": 0.05, "per": "total"}]})
    count = {name: 3000}
    provider.script = lambda exchange: (
        exchange.reply(count) if exchange.target.endswith(path) else Answer()(exchange)
    )
    pdf = {"type": "input_file", "file_data": "data:application/pdf;base64,JVBERg=="}
    reply = weir.ask("responses", question("responses", [pdf], cap=100, stream=True))
    assert weir.call(reply.id)["hold_tokens"] == 3060 + 1024 + 100
    assert b"JVBERg==" in provider.requests[0].body and not re.search(
        b'"stream"|"max_', provider.requests[0].body
    )
    assert (
        weir.ask(
            "responses",
            question("responses", [{"type": "input_file", "file_url": "https://example.com/a"}], cap=100),
        ).status
        == 429
    )
    assert (
        weir.ask("responses", question("responses", [pdf], cap=8000)).status == 429
        and len(provider.requests) == 2
    )
    count.clear()
    assert weir.ask("responses", question("responses", [pdf], cap=100)).status == 429


def test_a_client_may_leave_while_its_prompt_is_being_counted(start, provider):
    weir = start(upstream=speaking("messages"), project={"budgets": [{"usd": 0.05, "per": "total"}]})
    provider.script = lambda exchange: exchange.until_hang_up()
    connection = weir.send("POST", "/v1/messages", question("messages", "a" * 100_000))
    wait_for(lambda: provider.requests)
    connection.close()
    wait_for(lambda: provider.requests[0].hung_up)
    assert weir.settled_usage()["calls"] == 0


def test_a_hosted_shell_pays_for_its_container_and_a_local_one_is_held_for_its_text(start, provider):
    weir = start(upstream=speaking("responses"))
    hosted, local = {"type": "container_reference", "container_id": "k"}, {"type": "local"}
    result = {"stdout": "ok", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}
    for environment, fee in [(hosted, Decimal("0.03")), (local, 0)]:
        call = {"type": "shell_call", "call_id": "c", "environment": environment}
        provider.replies(Answer().responses()[0] | {"output": [call]})
        turns = [call, {"type": "shell_call_output", "call_id": "c", "output": [result]}]
        body = question("responses", input=turns, tools=[{"type": "shell", "environment": environment}])
        row = weir.call(weir.ask("responses", body).id)
        assert row["cost_usd"] == cost(100, 20) + fee
        assert row["hold_tokens"] == 130_000 if fee else row["hold_tokens"] < 8000


def test_output_that_has_no_price_is_refused(start, provider):
    weir = start(upstream={"provider": "gemini", "dialects": ["gemini", "chat"]})
    provider.script = Answer()
    for kinds, status in [(["TEXT", "IMAGE"], 400), ("IMAGE", 400), ([2], 400), (["Text", "AUDIO"], 200)]:
        body = {"contents": [], "generationConfig": {"response_modalities": kinds}}
        assert weir.request("POST", "/v1beta/models/alpha:generateContent", body).status == status
    assert weir.post(question("chat", modalities=["image"])).error["param"] == "modalities"


def test_a_call_may_only_warm_the_cache(start, provider):
    weir = start(upstream=speaking("chat"))
    assert weir.ask("messages", question("messages", cap=0)).error["message"].startswith('"max_tokens" (0)')
    weir.stop()
    weir = start(upstream=speaking("messages"), project={"per_call": {"output_tokens": 50}})
    provider.script = Answer("", output_tokens=0)
    row = weir.call(weir.ask("messages", question("messages", cap=0)).id)
    assert provider.requests[0].json["max_tokens"] == 0
    assert (row["cost_usd"], row["estimated"]) == (cost(100, 0), False) and row["hold_tokens"] < 1200


def test_an_advisor_is_held_at_its_own_price(start, provider):
    weir = start(upstream=speaking("messages"), project={"budgets": [{"usd": 2, "per": "total"}]})
    provider.script = Answer()
    advisor = {"type": "advisor_20260301", "name": "advisor", "model": "claude-opus-4-6"}
    assert weir.ask("messages", question("messages", tools=[advisor])).status == 429
    added = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": advisor}}
    assert weir.ask("messages", question("messages", [added])).status == 429
    assert weir.ask("messages", question("messages", [added], tools=[advisor | {"model": "b"}])).status == 400
    plain, advised = (
        weir.call(weir.ask("messages", question("messages", tools=[tool])).id)["hold_usd"]
        for tool in ({"type": "web_search_20250305"}, advisor | {"max_tokens": 2000})
    )
    assert advised - plain == (128_000 * Decimal("6.25") + 2000 * 25) / 1_000_000
