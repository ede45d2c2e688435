"""Real providers' exchanges in every dialect: replayed as they are, and translated."""

import json
import re
from decimal import Decimal

import pytest
from support import spec
from support.clients import SDK_ERRORS, Clients, Heard
from support.dialects import CLIENTS, FOREIGN_PAIRS, Answer, question, speaking
from support.provider import PRICE
from support.weir import ROOT, events_of
from test_recordings import CUTS, billed_tokens

FILES = {
    "chat": "openai-chat",
    "responses": "openai-responses",
    "messages": "anthropic-messages",
    "gemini": "gemini",
    "embeddings": "openai-embeddings",
}
ROOMY = {"max_output_tokens": 200_000, "context_window": 2_000_000, "price": PRICE | {"per_search": 0.01}}
CATALOG = json.loads((ROOT / "data/catalog.json").read_text(), parse_float=Decimal)["models"]


def recorded(corpus, dialect):
    """A 429 comes last, since Weir then leaves the provider alone for as long as it asks."""
    text = (
        (corpus / f"recordings/{FILES[dialect]}.jsonl").read_text().replace("<MASSIVE_TEXT>", "a" * 1_000_000)
    )
    for recording in sorted(
        map(json.loads, text.splitlines()), key=lambda each: each["response"]["status"] == 429
    ):
        response = recording["response"]
        response["body"] = response["body"].encode()
        response["is_stream"] = (
            "event-stream" in response["headers"].get("content-type", "") and response["status"] == 200
        )
        yield recording["id"], recording["request"], response


def documents(response):
    found = events_of(response["body"]) if response["is_stream"] else json.loads(response["body"])
    return [each for each in (found if isinstance(found, list) else [found]) if each != "[DONE]"]


def serve(provider, response, cut="whole"):
    headers = {"content-type": response["headers"].get("content-type", "text/plain")}
    provider.streams(*CUTS[cut](response["body"]), status=response["status"], headers=headers)


# What follows is written apart from Weir's own reading. A bill is (input tokens, output tokens, dollars).


def priced(fresh, read, written, output, price=PRICE):
    rates = [Decimal(str(price[name])) for name in ("input", "cache_read", "cache_write", "output")]
    dollars = sum(count * rate for count, rate in zip((fresh, read, written, output), rates, strict=True))
    return fresh + read + written, output, dollars / 1_000_000


def total(*bills):
    return tuple(map(sum, zip(*bills, strict=True)))


def bill_of_messages(found):
    report = {}
    for each in found:
        report |= each.get("message", each).get("usage", {})
    names = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"]
    bills = [
        priced(
            *(part.get(name, 0) for name in names),
            CATALOG[f"anthropic/{part['model']}"]["price"]
            if part.get("type") == "advisor_message"
            else PRICE,
        )
        for part in report.get("iterations") or [report]
    ]
    return total(
        *bills, (0, 0, Decimal("0.01") * report.get("server_tool_use", {}).get("web_search_requests", 0))
    )


def bill_of_responses(found):
    response = found[-1].get("response", found[-1])
    if not (report := response.get("usage")):
        return None
    details = report.get("input_tokens_details") or {}
    read, written = details.get("cached_tokens", 0), details.get("cache_write_tokens", 0)
    searches = sum(
        item["type"] == "web_search_call" and item["action"]["type"] == "search"
        for item in response["output"]
    )
    fees = Decimal("0.01") * searches + Decimal("0.0025") * sum(
        item["type"] == "file_search_call" for item in response["output"]
    )
    return total(
        priced(
            report["input_tokens"] - read - written,
            read,
            written,
            report["total_tokens"] - report["input_tokens"],
        ),
        (0, 0, fees),
    )


def bill_of_gemini(found):
    report = found[-1]["usageMetadata"]
    prompt, read = (
        report["promptTokenCount"] + report.get("toolUsePromptTokenCount", 0),
        report.get("cachedContentTokenCount", 0),
    )
    queries = max(
        len(c.get("groundingMetadata", {}).get("webSearchQueries", []))
        for each in found
        for c in each["candidates"]
    )
    return total(
        priced(prompt - read, read, 0, report["totalTokenCount"] - prompt), (0, 0, Decimal("0.01") * queries)
    )


BILLS = {
    "messages": bill_of_messages,
    "responses": bill_of_responses,
    "gemini": bill_of_gemini,
    "embeddings": lambda found: priced(found[0]["usage"]["prompt_tokens"], 0, 0, 0),
}


def path_for(dialect, path):
    if dialect == "gemini":
        return "/v1beta/models/alpha:" + re.search(r":(\w+(\?alt=sse)?)", path)[1]
    return "/v1" + re.search(r"/(messages.*|embeddings|responses(/compact|/input_tokens)?)", path)[0]


def make_known(weir, provider, body):
    """The recordings leave out some of the calls that stored what a later one refers to."""
    if body.get("previous_response_id"):
        provider.script = Answer(id=body["previous_response_id"])
        assert weir.ask("responses", question("responses")).status == 200


@pytest.mark.parametrize("cut", ["whole", "random"])
@pytest.mark.parametrize(
    ("dialect", "count"), [("messages", 105), ("responses", 85), ("gemini", 65), ("embeddings", 16)]
)
def test_every_recording_replays_intact_with_its_usage_and_cost(start, provider, corpus, dialect, count, cut):
    weir = start(upstream=speaking(dialect) if dialect != "embeddings" else None, target=ROOMY)
    replayed = 0
    for name, request, response in recorded(corpus, dialect):
        # A poll of a background response is replayed as the reply to a call.
        body = request["body"] or question("responses", cap=100_000, stream=response["is_stream"])
        body = {key: value for key, value in body.items() if key != "background"} | (
            {"model": "alpha"} if dialect != "gemini" else {}
        )
        make_known(weir, provider, body)
        if response["status"] == 429:  # an earlier one may have begun a cooldown
            weir.restart()
        serve(provider, response, cut)
        reply = weir.request("POST", path_for(dialect, request["path"]), body)
        assert reply.status == response["status"] and not reply.dropped, (name, reply.body)

        edited = {"model", "max_output_tokens", "generationConfig", "generateContentRequest"}
        sent = provider.requests.pop().json
        assert {k: sent[k] for k in sent.keys() - edited} == {k: body[k] for k in body.keys() - edited}, name
        expected = response["body"].replace(b"data: [DONE]\n\n", b"")
        assert reply.events == events_of(expected) if response["is_stream"] else reply.body == expected, name
        replayed += 1

        if re.search("count_?tokens|input_tokens", request["path"], re.I):
            assert weir.request("GET", f"/v1/calls/{reply.id}").status == 404, name
            continue
        row, bill = (
            weir.call(reply.id),
            BILLS[dialect](documents(response)) if reply.status == 200 else (0, 0, 0),
        )
        assert row["estimated"] == (bill is None), name
        assert (
            (row["input_tokens"], row["output_tokens"], row["cost_usd"]) == bill
            if bill
            else row["cost_usd"] > 0
        ), name
        assert not row["passed_hold"], name
    assert replayed == count


def said_in_chat(found):
    text, calls, reason = "", {}, None
    for choice in (
        choice for each in found for choice in each.get("choices") or [] if not choice.get("index")
    ):
        said, reason = (
            choice.get("delta") or choice.get("message") or {},
            choice.get("finish_reason") or reason,
        )
        content = said.get("content") or ""
        text += content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        for place, call in enumerate(said.get("tool_calls") or []):
            name, arguments = calls.get(key := call["index"] if "delta" in choice else place, ("", ""))
            calls[key] = (
                name or call["function"].get("name"),
                arguments + (call["function"].get("arguments") or ""),
            )
    return (
        text,
        [(name, json.loads(arguments or "{}")) for name, arguments in calls.values()],
        reason == "length",
    )


def said_in_messages(found):
    blocks, fragments = found[0].get("content", []), {}
    blocks += [each["content_block"] for each in found if "content_block" in each]
    for each in (each for each in found if each.get("type") == "content_block_delta"):
        fragments[each["index"]] = fragments.get(each["index"], "") + each["delta"].get(
            "text", each["delta"].get("partial_json", "")
        )
    text = "".join(
        block["text"] + fragments.get(i, "") for i, block in enumerate(blocks) if block["type"] == "text"
    )
    calls = [
        (b["name"], json.loads(fragments[i]) if fragments.get(i) else b["input"])
        for i, b in enumerate(blocks)
        if b["type"] == "tool_use"
    ]
    return (
        text,
        calls,
        any(each.get("delta", each).get("stop_reason") in ("max_tokens", "pause_turn") for each in found),
    )


def said_in_responses(found):
    response = found[-1].get("response", found[-1])
    text = "".join(
        part["text"] for item in response["output"] if item["type"] == "message" for part in item["content"]
    )
    calls = [
        (item["name"], json.loads(item["arguments"]))
        for item in response["output"]
        if item["type"] == "function_call"
    ]
    return text, calls, response["status"] == "incomplete"


def said_in_gemini(found):
    parts = [part for each in found for part in each["candidates"][0].get("content", {}).get("parts", [])]
    text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
    calls = [
        (part["functionCall"]["name"], part["functionCall"].get("args", {}))
        for part in parts
        if "functionCall" in part
    ]
    return text, calls, found[-1]["candidates"][0].get("finishReason") == "MAX_TOKENS"


def meaning_of(dialect, response):
    found = documents(response)
    text, calls, at_cap = {
        "chat": said_in_chat,
        "messages": said_in_messages,
        "responses": said_in_responses,
        "gemini": said_in_gemini,
    }[dialect](found)
    is_filtered = dialect == "gemini" and found[-1]["candidates"][0].get("finishReason") == "SAFETY"
    tokens = billed_tokens(response) if dialect == "chat" else BILLS[dialect](found)[:2]
    return Heard(
        text, calls, "filtered" if is_filtered else "cap" if at_cap else "calls" if calls else "end", tokens
    )


def is_an_answer(request, response):
    return not re.search("count_?tokens|input_tokens|compact", request["path"], re.I) and not re.search(
        rb'"status": ?"(queued|in_progress)"', b"" if response["is_stream"] else response["body"]
    )


@pytest.mark.parametrize(("client", "upstream"), FOREIGN_PAIRS)
def test_every_recorded_reply_means_the_same_to_each_vendors_sdk(start, provider, corpus, client, upstream):
    weir = start(upstream=speaking(upstream), target=ROOMY)
    compared = 0
    with Clients(weir) as clients:
        for name, request, response in recorded(corpus, upstream):
            if not is_an_answer(request, response):
                continue
            serve(provider, response, "random")
            stream = response["is_stream"]
            if response["status"] != 200 or documents(response)[-1].get("error"):
                with pytest.raises(SDK_ERRORS) as raised:
                    clients.ask(client, question(client), stream)
                assert stream or raised.value.status_code == response["status"], name
                continue
            heard, meant = clients.ask(client, question(client), stream), meaning_of(upstream, response)
            meant.tokens = meant.tokens or heard.tokens  # where the provider gave none
            assert heard == meant and len(set(heard.ids)) == len(heard.ids), name
            compared += 1
    assert compared >= 45


@pytest.mark.parametrize(("client", "upstream"), [pair for pair in FOREIGN_PAIRS if pair[0] != "messages"])
def test_translated_replies_are_valid_by_openais_description(start, provider, corpus, client, upstream):
    weir = start(upstream=speaking(upstream), target=ROOMY)
    for _, request, response in recorded(corpus, upstream):
        if is_an_answer(request, response) and response["status"] == 200 and len(response["body"]) < 40_000:
            serve(provider, response)
            reply = weir.ask(client, question(client, stream=response["is_stream"]))
            if reply.status == 200 and not (client == "chat" and b'{"error"' in reply.body):
                spec.check_reply(corpus, client, reply, response["is_stream"])


@pytest.mark.parametrize(("client", "upstream"), FOREIGN_PAIRS)
def test_every_recorded_request_is_translated_or_refused_by_name(start, provider, corpus, client, upstream):
    weir = start(upstream=speaking(upstream), target=ROOMY)
    provider.script = Answer()
    statuses = []
    for name, request, response in recorded(corpus, client):
        if not request["body"] or re.search("count_tokens|input_tokens|compact", request["path"]):
            continue
        reply = weir.ask(client, request["body"] | {"model": "alpha"})
        statuses.append(reply.status)
        if reply.status != 200:
            assert reply.status == 400 and re.match(
                r'"[\w.\[\]=]+"|Weir does not run', reply.error["message"]
            ), (name, reply.body)
        elif upstream in CLIENTS[:2] and response["status"] == 200:
            spec.check_request(corpus, upstream, provider.requests.pop().json)
    assert statuses.count(200) > len(statuses) / 2
