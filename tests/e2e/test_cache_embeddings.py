"""Embeddings, which are cached an input at a time."""

import base64
import json
import struct
import zlib

import pytest
from support.clients import Clients
from support.provider import cost


def vector(value):
    return [zlib.crc32(json.dumps(value).encode()) % 1024 / 1024, 0.5]


async def embed(exchange):
    """It answers backwards, as the indexes allow."""
    asked = exchange.json["input"]
    inputs = [asked] if isinstance(asked, str) or isinstance(asked[0], int) else asked
    vectors = list(map(vector, inputs))
    if exchange.json.get("encoding_format") == "base64":
        vectors = [base64.b64encode(struct.pack("<2f", *each)).decode() for each in vectors]
    data = [{"object": "embedding", "index": index, "embedding": each} for index, each in enumerate(vectors)]
    usage = dict.fromkeys(["prompt_tokens", "total_tokens"], 10 * len(inputs))
    await exchange.reply({"object": "list", "data": data[::-1], "model": "e", "usage": usage})


@pytest.fixture
def embedding(start, configure, provider):
    provider.script = embed
    spare = configure(target={"model": "spare"})["models"]["alpha"]
    alpha = configure()["models"]["alpha"] | {"cache": {"exact": True}, "fallbacks": ["spare"]}
    return start(models={"alpha": alpha, "spare": spare})


def ask(weir, inputs, **fields):
    return weir.ask("embeddings", {"model": "alpha", "input": inputs} | fields)


def test_a_batch_pays_only_for_its_new_texts(embedding, provider):
    ask(embedding, ["a", "b"])
    inputs = ["c", "b", "é", "c", "a"]
    mixed = ask(embedding.restart(), inputs)
    assert provider.requests[-1].json["input"] == ["c", "é"]
    assert [(item["index"], item["embedding"]) for item in mixed.json["data"]] == list(
        enumerate(map(vector, inputs))
    )
    assert (mixed.headers["x-weir-cache"], mixed.headers["x-weir-cost-usd"]) == ("miss", "0.00004")
    hit = ask(embedding, inputs)
    assert (hit.headers["x-weir-cache"], hit.json, len(provider.requests)) == ("hit", mixed.json, 2)
    assert hit.json["model"] == "e"
    call, totals = embedding.call(mixed.id), embedding.usage()
    saved = call["attempts"][1]["saved_usd"]
    assert call["cost_usd"] == cost(20, 0) and cost(24, 0) < saved < cost(31, 0)
    assert (totals["calls"], totals["cache_hits"], totals["spent_usd"]) == (3, 1, cost(40, 0))
    assert totals["saved_usd"] == 2 * saved + cost(20, 0)


def test_every_form_of_input_through_the_sdk(embedding, provider):
    with Clients(embedding) as clients:
        for inputs, each in [("a", ["a"]), (["a", "b"],) * 2, ([1, 2], [[1, 2]]), ([[1, 2], [3]],) * 2]:
            reply = clients.openai.embeddings.create(model="alpha", input=inputs)
            assert [item.embedding for item in reply.data] == list(map(vector, each))
    assert [request.json["input"] for request in provider.requests] == ["a", ["b"], [1, 2], [[3]]]


def test_dimensions_and_format_are_in_the_key(embedding):
    variants = [{}, {"dimensions": 2}, {"encoding_format": "base64"}]
    assert [ask(embedding, "a", **each).headers["x-weir-cache"] for each in variants * 2] == ["miss"] * 3 + [
        "hit"
    ] * 3


def test_one_reply_never_mixes_two_models_vectors(embedding, provider):
    ask(embedding, "a")
    provider.script = lambda x: embed(x) if x.json["model"] == "spare" else x.reply({}, status=500)
    assert ask(embedding, ["a", "b"]).status == 500
    assert [ask(embedding, ["b"]).headers["x-weir-fallback"] for _ in range(2)] == ["spare"] * 2


@pytest.mark.parametrize("indexes", [[0], [0, 0], [0, 2], [0, 1, 2]])
def test_a_reply_that_lacks_an_input_is_neither_stored_nor_merged(embedding, provider, indexes):
    ask(embedding, "a")
    provider.replies({"data": [{"index": index, "embedding": [1]} for index in indexes]})
    assert "one embedding for each input" in ask(embedding, ["a", "b", "c"]).error["message"]
    assert ask(embedding, ["b", "c"]).status == 200 and embedding.admin("GET", "/cache").json["entries"] == 1


def test_repeats_cannot_swell_a_reply_past_its_limit(embedding):
    embedding.config["upstreams"]["main"]["max_reply_bytes"] = 10_000
    embedding.restart()
    assert [ask(embedding, ["a"] * count).status for count in (2000, 2000, 20)] == [413, 413, 200]


@pytest.mark.parametrize("why", ["an unusual field", "two models"])
def test_inputs_that_may_not_go_with_others_are_cached_only_together(embedding, provider, why):
    fields = {"late_chunking": True} if "field" in why else {}
    targets = embedding.config["models"]["alpha"]["targets"]
    targets += [targets[0] | {"model": "another"}] * ("two" in why)
    embedding.restart()
    replies = [ask(embedding, inputs, **fields) for inputs in (["a", "b"], ["a", "c"], ["a", "b"])]
    assert [reply.headers["x-weir-cache"] for reply in replies] == ["miss", "miss", "hit"]
    assert provider.requests[1].json["input"] == ["a", "c"]


def test_a_new_model_behind_the_same_name_is_not_mixed_with_the_old(embedding, provider):
    ask(embedding, "a")
    provider.replies({"data": [{"index": 0, "embedding": [1]}], "model": "newer"})
    assert "changed its model" in ask(embedding, ["a", "b"]).error["message"]
    assert [item["embedding"] for item in ask(embedding, ["a", "b"]).json["data"]] == [[1], [1]]
