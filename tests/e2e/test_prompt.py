"""Counting a whole prompt, and bounding it for a hold."""

import base64
import json
import random
import re
import select
import statistics
import struct
from collections import defaultdict

import pytest
from support.provider import DONE, OPENING, STOP, completion, delta
from support.weir import KEY, ROOT, Reply, chat, run
from test_recordings import billed_tokens, recorded_chats

COUNTING_KEY = "weir-test-counting-key"
COUNTING = {"counting": {"keys": [COUNTING_KEY], "per_call": {"input_tokens": 1}}}
EXACT = {"tokenizer": "o200k_base"}


def count_in(reply):
    return int(re.match(r"This call's input is (?:about )?(\d+) tokens", reply.error["message"])[1])


def count(weir, body):
    """A guard that refuses everything says what it counted."""
    return count_in(weir.post(body, key=COUNTING_KEY))


def tokens(text, encoding="o200k_base"):
    return int(run("tokens", "--encoding", encoding, input=text).stdout)


def png(width, height):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height) + bytes(40)


def jpeg(width, height):
    metadata = b"\xff\xe1" + struct.pack(">H", 5002) + b"\xff" * 5000
    return b"\xff\xd8" + metadata + b"\xff\xc2\0\x11\x08" + struct.pack(">HH", height, width) + bytes(40)


def gif(width, height):
    return b"GIF89a" + struct.pack("<HH", width, height) + bytes(40)


def webp(kind, header):
    return b"RIFF\0\0\0\0WEBP" + kind + bytes(4) + header + bytes(40)


FORMATS = {
    "png": png,
    "jpeg": jpeg,
    "gif": gif,
    "lossy": lambda w, h: webp(b"VP8 ", b"\0\0\0\x9d\x01\x2a" + struct.pack("<HH", w, h)),
    "lossless": lambda w, h: webp(b"VP8L", b"\x2f" + struct.pack("<I", w - 1 | (h - 1) << 14)),
    "extended": lambda w, h: webp(
        b"VP8X", bytes(4) + (w - 1).to_bytes(3, "little") + (h - 1).to_bytes(3, "little")
    ),
}


def image(data, **fields):
    url = "data:image/png;base64," + base64.b64encode(data).decode()
    return {"type": "image_url", "image_url": {"url": url} | fields}


def tool(**schema):
    function = {
        "name": "weather",
        "description": "Gets the weather.",
        "parameters": {"type": "object"} | schema,
    }
    return {"type": "function", "function": function}


@pytest.fixture
def weir(start):
    return start(target=EXACT, projects=COUNTING)


@pytest.mark.parametrize(("encoding", "per_function"), [("o200k_base", 7), ("cl100k_base", 10)])
def test_openais_published_overheads(start, encoding, per_function):
    weir = start(target={"tokenizer": encoding}, projects=COUNTING)
    assert count(weir, chat("hello")) == count(weir, chat([{"type": "text", "text": "hello"}])) == 8
    assert count(weir, chat("Say this is a test")) == 12
    assert count(weir, chat(messages=[{"role": "user", "name": "bob", "content": "hello"}] * 2)) == 17

    unit = {"type": "string", "description": "The unit.", "enum": ["celsius", "fahrenheit"]}
    lines = ["weather:Gets the weather", "unit:string:The unit", "celsius", "fahrenheit"]
    expected = per_function + 3 + 3 - 3 + 2 * 3 + 12 + sum(tokens(line, encoding) for line in lines)
    tools = [tool(properties={"unit": unit}, required=["unit"], additionalProperties=False)]
    assert count(weir, chat("hello", tools=tools)) == 8 + expected


def test_a_special_token_is_ordinary_text(weir, provider):
    """TOK-1"""
    for text in ("<|endoftext|>", "<|fim_prefix|>"):
        assert count(weir, chat(text)) == 7 + tokens(text) > 9
        assert weir.post(chat(text)).status == 200
        assert provider.requests[-1].json["messages"] == chat(text)["messages"]


def test_text_counts_the_same_however_it_is_escaped(weir):
    text = '天气 "é" 😀\n/\\'
    raw = json.dumps(chat(text), ensure_ascii=False, indent=8).encode()
    assert (
        count(weir, chat(text)) == count(weir, raw) == count(weir, b"\xef\xbb\xbf" + raw) == 7 + tokens(text)
    )


def test_long_runs_are_counted(start):
    """TOK-2"""
    weir = start(target={"tokenizer": "cl100k_base"}, projects=COUNTING)
    assert count(weir, chat("a" * 100_000)) == 7 + 12_500
    assert count(weir, chat("a" * 1_000_000)) == 7 + 125_000


def test_a_stream_flows_while_a_long_prompt_is_counted(start, provider):
    """TOK-2. Each event is sent only when the last has arrived, so each takes a turn of the only loop.
    If the loop did the counting, only a few would pass before the refusal."""
    weir = start(target=EXACT, projects=COUNTING, threads=1)

    async def begin(exchange):
        await exchange.head()
        await exchange.pieces(OPENING, delta("first"))

    release = provider.gate(first=begin, then=lambda exchange: exchange.pieces(STOP, DONE))
    stream = weir.begin(chat(stream=True)).getresponse()
    line = "".join(random.Random(1).choices("abcdefghijklmnopqrstuvwxyz", k=100_000)) * 120
    counted = weir.begin(chat(line), key=COUNTING_KEY)
    piece, relayed = delta("next"), 0
    while relayed < 50 and not select.select([counted.sock], [], [], 0)[0]:
        provider.loop.call_soon_threadsafe(
            provider.requests[0].writer.write, b"%x\r\n%b\r\n" % (len(piece), piece)
        )
        while b"next" not in stream.readline():
            pass
        relayed += 1
    release()
    stream.close()
    assert relayed == 50 and count_in(Reply.read(counted.getresponse())) > 2_000_000


def test_a_client_may_hang_up_while_its_prompt_is_counted(weir, provider):
    for _ in range(8):
        weir.begin(chat("qzxj" * 100_000), key=COUNTING_KEY).close()
    assert count(weir, chat("hello")) == 8 and not provider.requests


def test_every_part_of_a_request_adds_to_its_count(weir):
    """TOK-3"""
    call = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    pdf = {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERi0="}}
    body = chat("hi")
    counts = [count(weir, body)]
    for field, addition in [
        ("messages", {"role": "system", "content": "Be brief."}),
        ("tools", tool()),
        ("messages", {"role": "assistant", "content": None, "tool_calls": [call]}),
        ("messages", {"role": "tool", "tool_call_id": "1", "content": "Rain"}),
        ("messages", {"role": "user", "content": [image(png(64, 64))]}),
        ("messages", {"role": "user", "content": [pdf]}),
        ("messages", {"role": "user", "content": [{"type": "hologram", "hologram": "x"}]}),
    ]:
        body.setdefault(field, []).append(addition)
        counts.append(count(weir, body))
        assert weir.post(body).status == 200
    assert counts == sorted(set(counts)) and counts[-1] - counts[-2] > 1000


def test_no_text_that_a_model_is_shown_escapes_the_count(weir):
    text = " word" * 1000
    described = {"type": "string", "description": text}
    call = {"function": {"name": "f", "arguments": {text: 1}}}
    for fields in [
        {"tools": [tool(description=text)]},
        {"tools": [tool(properties={"a": {"type": "array", "items": described}})]},
        {"tools": [tool(properties={"a": {"anyOf": [described]}})]},
        {"tools": [tool(properties={"a": {"type": "string", "default": text}})]},
        {"tools": [tool(properties={"a": {"enum": [[text]]}})]},
        {"tools": [tool(additionalProperties=described)]},
        {"tools": [tool(**{"$defs": {"a": described}})]},
        {"functions": [{"name": "f", "description": text}]},
        {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": described}}},
        {"messages": [{"role": "assistant", "tool_calls": [call]}]},
        {"messages": [text]},
        {"system": text},
        {"documents": [{"text": text}]},
    ]:
        assert 1000 < count(weir, chat(**fields)) < 1100, str(fields).replace(text, "...")


def test_a_link_to_a_file_is_not_taken_for_the_file(weir):
    def linked(url):
        return count(weir, chat([{"type": "document_url", "document_url": url}]))

    assert linked("https://example.com/data/a.pdf") == linked("https://example.com/a.pdf") > 30_000


def test_an_image_counts_by_its_dimensions(start):
    names = ["gpt-4o", "gpt-4o-mini", "gpt-4.1-mini", "o3"]
    models = {name: {"targets": [{"upstream": "main", "model": name}]} for name in names}
    weir = start(models=models, projects=COUNTING)

    def added(data, model="gpt-4o", **fields):
        return count(weir, chat([image(data, **fields)], model=model)) - 7

    for name, make in FORMATS.items():
        assert (added(make(512, 512)), added(make(2048, 4096))) == (85 + 170, 85 + 6 * 170), name
    assert added(png(1024, 1024)) == added(png(1024, 1024) + bytes(500_000)) == 85 + 4 * 170
    assert added(png(4096, 4096), detail="low") == 85
    assert added(png(1024, 1024), "gpt-4o-mini") == 2833 + 4 * 5667
    assert added(png(1024, 1024), "o3") == 75 + 4 * 150
    assert added(png(1024, 1024), "gpt-4.1-mini") == 1659
    escaped = json.dumps(chat([image(jpeg(512, 512))], model="gpt-4o")).replace("/", "\\/")
    assert count(weir, escaped.encode()) == 7 + 255


def test_an_image_is_held_by_its_dimensions_or_else_at_the_window(start):
    weir = start(target={"model": "gpt-4o"})

    def held(part):
        return weir.call(weir.post(chat([part], max_tokens=1)).id)["hold_tokens"] - 1

    assert 765 < held(image(png(1024, 1024))) == held(image(png(1024, 1024) + bytes(500_000))) < 2500
    linked = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    for part in (linked, image(b"not a picture" * 9), image(png(0, 0)), image(jpeg(9, 9)[:3000])):
        assert held(part) == 128_000


@pytest.mark.parametrize(("admission", "expected"), [(None, 1150), ({"estimate_margin": 1.5}, 1500)])
def test_another_vendors_tokens_are_estimated_with_a_margin(start, configure, provider, admission, expected):
    weir = start(admission=admission, projects=COUNTING)
    body = chat(" word" * 993)
    assert f"about {expected} tokens" in weir.post(body, key=COUNTING_KEY).error["message"]
    provider.replies(completion())
    short = chat(" word" * 50)  # All of it is sampled, so chance plays no part.
    charged = weir.call(weir.post(short).id)["input_tokens"]
    weir.restart(configure(target=EXACT))
    assert charged == -(-weir.call(weir.post(short).id)["input_tokens"] * expected // 1000)


@pytest.mark.parametrize(("target", "status"), [(EXACT, 200), ({}, 429)])
def test_a_prompt_whose_bytes_do_not_fit_is_counted_if_the_tokenizer_is_ours(start, target, status):
    weir = start(target=target, project={"budgets": [{"tokens": 7000, "per": "total"}]})
    reply = weir.post(chat(" information" * 5000, max_tokens=100))
    assert reply.status == status
    if status == 200:
        assert 5107 < weir.call(reply.id)["hold_tokens"] < 5107 + 1100
        assert weir.post(chat(" information" * 7000, max_tokens=100)).status == 429


def uses_providers_tools(request):
    kinds = {each.get("type", "function") for each in request.get("tools") or []}
    asks = any(
        request.get(field) is not None for field in ("web_search_options", "plugins", "search_settings")
    )
    return bool(asks or kinds - {"function"} or re.search("compound|sonar|-search|:online", request["model"]))


def target_for(recording, catalog):
    """The recorded model, with what the catalog knows of its tokenizer and its tools."""
    request = recording["request"]["body"]
    provider = "openai" if recording["provider"] == "azure" else recording["provider"]
    facts = catalog.get(f"{provider}/{request['model']}", {})
    return {
        "upstream": "main",
        "model": request["model"],
        "price": {"input": 2, "output": 10},
        "context_window": 2_000_000,
        "max_output_tokens": 1_000_000,
        "uncapped_reasoning_tokens": 128_000 if provider == "xai" else 0,
    } | {name: facts[name] for name in ("tokenizer", "runs_tools") if name in facts}


def disown_signatures(request):
    """Those that a recorded reply gave are the first project's, so another would be refused for them."""
    for message in request["messages"]:
        holders = [
            each.get("extra_content", {}).get("google", {})
            for each in [message, *(message.get("tool_calls") or [])]
        ]
        for holder in holders + (message.get("reasoning_details") or []):
            for name in holder.keys() & {"signature", "data", "thought_signature"}:
                holder[name] = holder[name] and holder[name][::-1]


def test_no_hold_is_below_a_recorded_bill(start, provider, corpus):
    """With -s, it prints how loose the holds are, and how near the estimates."""
    catalog = json.loads((ROOT / "data/catalog.json").read_text())["models"]
    recordings = [
        each
        for each in recorded_chats(corpus)
        if each["response"]["status"] == 200 and billed_tokens(each["response"])
    ]
    for each in recordings:
        each["request"]["body"].setdefault("model", "unnamed")
    targets = {each["id"]: target_for(each, catalog) for each in recordings}
    # This budget cannot pay for a target's maximum, so a call with no cap is counted before it is given one.
    tight = {"keys": ["weir-test-tight-key"], "budgets": [{"usd": 9.9, "per": "total"}]}
    weir = start(
        models={name: {"targets": [target]} for name, target in targets.items()},
        projects=COUNTING | {"tight": tight},
    )

    ratios = defaultdict(list)
    for recording in recordings:
        name, request, response = recording["id"], recording["request"]["body"], recording["response"]
        target, (billed, _) = targets[name], billed_tokens(response)
        provider.streams(response["body"], headers={"content-type": response["headers"]["content-type"]})
        row = weir.call(weir.post(request | {"model": name}).id)
        if uses_providers_tools(request):
            ratios["passed its hold, with a provider's tools"].append(row["passed_hold"])
            continue
        assert not row["passed_hold"] and row["cost_usd"] <= row["hold_usd"], name

        disown_signatures(request)
        uncapped = {k: v for k, v in request.items() if not re.fullmatch("max_.*tokens|stream.*", k)}
        body = json.dumps(uncapped | {"model": name}, ensure_ascii=False, separators=(",", ":")).encode()
        provider.replies(completion())
        rows = {}
        for way, key in [("bytes", KEY), ("counted", tight["keys"][0])]:
            rows[way] = row = weir.call(weir.post(body, key=key).id, key)
            output = provider.requests[-1].json["max_tokens"] + target["uncapped_reasoning_tokens"]
            predicted = (
                len(json.dumps(request["prediction"], separators=(",", ":")))
                if "prediction" in request
                else 0
            )
            row["bound"] = row["hold_tokens"] - (output + predicted) * (request.get("n") or 1)
            assert row["bound"] >= billed, name
        if rows["bytes"]["bound"] >= target["context_window"]:
            ratios["held at the window"].append(rows["bytes"]["bound"] / billed)
            continue
        ours = "ours" if "tokenizer" in target else "others"
        for size in ["all", "1,000 or more"][: 1 + (billed >= 1000)]:
            ratios[f"bound by bytes, {ours}, {size}"].append(rows["bytes"]["bound"] / billed)
            ratios[f"bound by count, {ours}, {size}"].append(rows["counted"]["bound"] / billed)
            ratios[f"estimate by sample, {ours}, {size}"].append(rows["bytes"]["input_tokens"] / billed)
            ratios[f"estimate by count, {ours}, {size}"].append(count(weir, body) / billed)

    for label, values in sorted(ratios.items()):
        values.sort()
        shown = [values[0], statistics.median(values), values[len(values) * 9 // 10], values[-1]]
        print(f"{label}: {len(values)} calls; least, median, p90, most:", *(f"{v:.2f}" for v in shown))
    assert statistics.median(ratios["estimate by count, ours, all"]) == pytest.approx(1, abs=0.05)
