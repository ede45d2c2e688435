"""Prices, and the catalog that supplies them."""

import json
import subprocess
import sys
from decimal import Decimal

import pytest
from support.provider import DONE, OPENING, PRICE, STOP, chunk, completion, delta, usage
from support.weir import ROOT, chat, run

CATALOG = json.loads((ROOT / "data/catalog.json").read_text(), parse_float=Decimal)["models"]
FROM_CATALOG = {"price": None, "context_window": None, "max_output_tokens": None}
LONG = {"above": 200_000, "input": 4, "cache_read": 0.4, "output": 15}
SERVICES = [{"service": "flex", "input": 1, "output": 5}, {"service": "priority", "input": 4, "output": 20}]
PROVIDERS = ["openai", "anthropic", "gemini", "deepseek", "mistral", "xai", "groq", "openrouter"]


def cached(input_tokens, output_tokens, **details):
    return usage(input_tokens, output_tokens, prompt_tokens_details=details)


@pytest.fixture
def bill(provider):
    """The record of a call whose reply has this usage. A stream must cost the same."""

    def settle(weir, report, reply=None, **fields):
        provider.replies(completion(usage=report, **reply or {}))
        plain = weir.post(chat(**fields))
        provider.streams(OPENING, delta("Hi"), STOP, chunk([], usage=report, **reply or {}), DONE)
        row = weir.call(weir.post(chat(stream=True, **fields)).id)
        assert Decimal(plain.headers["x-weir-cost-usd"]) == row["cost_usd"]
        return row | {"usd": str(row["cost_usd"])}

    return settle


def test_cached_tokens_are_charged_once(weir, bill):
    """USE-2"""
    for report in (cached(3100, 50, cached_tokens=2000), usage(3100, 50, prompt_cache_hit_tokens=2000)):
        assert bill(weir, report)["usd"] == "0.0031"
    row = bill(weir, cached(3100, 50, cached_tokens=2000, cache_write_tokens=1000))
    assert (row["usd"], row["input_tokens"], row["cache_write_tokens"]) == ("0.0036", 3100, 1000)


def test_reasoning_is_charged_once_by_any_convention(weir, bill):
    """USE-3"""
    details = {"completion_tokens_details": {"reasoning_tokens": 200}}
    total = {"total_tokens": 250}
    for report in (usage(10, 240) | details, usage(10, 40) | details | total, usage(10, 40) | total):
        row = bill(weir, report)
        assert (row["usd"], row["output_tokens"], row["reasoning_tokens"]) == ("0.00242", 240, 200)


def test_cache_writes_are_charged_by_their_lifetime(weir, bill):
    """USE-4"""
    written = usage(10_000, 1, cache_creation_input_tokens=10_000)
    split = {"cache_creation": {"ephemeral_5m_input_tokens": 6000, "ephemeral_1h_input_tokens": 4000}}
    hour = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    assert bill(weir, written | split, **hour)["usd"] == "0.03101"
    assert bill(weir, written)["usd"] == "0.02501"
    assert bill(weir, written, **hour)["usd"] == "0.04001"


def test_the_whole_prompt_picks_the_tier_for_every_bucket(start, bill):
    """USE-5"""
    weir = start(target={"price": PRICE | {"tiers": [LONG]}, "context_window": 1_000_000})
    row = bill(weir, cached(205_000, 1000, cached_tokens=195_000), text="x" * 205_000, max_tokens=1000)
    assert (row["usd"], row["passed_hold"]) == ("0.133", False)
    assert row["hold_usd"] * 1_000_000 == (row["hold_tokens"] - 1000) * 5 + 1000 * 15
    assert bill(weir, usage(200_000, 1000))["usd"] == "0.41"
    assert bill(weir, usage(200_001, 1000))["usd"] == "0.815004"


def test_sound_and_reasoning_may_have_their_own_rates(start, bill):
    weir = start(target={"price": PRICE | {"audio_input": 40, "audio_output": 80, "reasoning": 20}})
    report = cached(100, 60, audio_tokens=30)
    report["completion_tokens_details"] = {"audio_tokens": 10, "reasoning_tokens": 20}
    row = bill(weir, report, modalities=["text", "audio"], max_tokens=60)
    assert row["cost_usd"] * 1_000_000 == 70 * 2 + 30 * 40 + 30 * 10 + 10 * 80 + 20 * 20
    assert row["hold_usd"] * 1_000_000 == (row["hold_tokens"] - 60) * 40 + 60 * 80


def test_the_reply_names_the_service_tier_that_is_charged(start, bill):
    weir = start(target={"price": PRICE | {"tiers": [*SERVICES, LONG]}})
    for asked, served, usd in [
        ("flex", "flex", "0.0015"),
        ("flex", "default", "0.003"),
        ("flex", None, "0.003"),
        ("priority", "default", "0.003"),
        ("priority", None, "0.006"),
        ("fast", "priority", "0.006"),
        ("auto", "priority", "0.006"),
        (None, "priority", "0.006"),
        (None, None, "0.003"),
    ]:
        row = bill(weir, usage(1000, 100), {"service_tier": served}, service_tier=asked, max_tokens=100)
        assert (row["usd"], row["passed_hold"], row["estimated"]) == (usd, False, False), (asked, served)
    assert bill(weir, cached(1000, 1, cached_tokens=1000), {"service_tier": "flex"})["usd"] == "0.000105"
    assert bill(weir, usage(300_000, 1000), {"service_tier": "priority"})["usd"] == "2.43"


def test_fees_are_charged_for_each_call_and_each_search(start, provider, bill):
    weir = start(target={"price": PRICE | {"per_call": 0.005, "per_search": 0.01}})
    for report, fields, usd, estimated in [
        ({}, {}, "0.008", False),
        ({"num_search_queries": 3}, {"web_search_options": {}}, "0.038", False),
        ({"server_tool_use": {"web_search_requests": 2}}, {"plugins": [{"id": "web"}]}, "0.028", False),
        ({"server_tool_use": {"web_search_requests": 0}}, {"web_search_options": {}}, "0.008", False),
        ({}, {"web_search_options": {}}, "0.018", True),
    ]:
        row = bill(weir, usage(1000, 100) | report, max_tokens=100, **fields)
        assert (row["usd"], row["estimated"], row["passed_hold"]) == (usd, estimated, False), report
    provider.replies({"error": {"message": "no"}}, status=400)
    assert weir.post(chat(web_search_options={})).headers["x-weir-cost-usd"] == "0"


def test_the_catalog_supplies_what_a_target_leaves_out(start, provider, bill):
    known = CATALOG["openai/gpt-4.1"]
    weir = start(target=FROM_CATALOG | {"model": "gpt-4.1"}, project={"per_call": {"input_tokens": 8}})
    row = bill(weir, cached(3_000_000, 1_000_000, cached_tokens=2_000_000), text="hello")
    assert (
        row["cost_usd"]
        == known["price"]["input"] + 2 * known["price"]["cache_read"] + known["price"]["output"]
    )
    assert provider.requests[0].json["max_tokens"] == known["max_output_tokens"]
    row = bill(weir, usage(1, 1), text="hello", max_tokens=1, n=1, service_tier="default")
    assert row["hold_tokens"] < 1200
    assert "input is 9 tokens" in weir.post(chat("hello there")).error["message"]


def test_the_config_overrides_the_catalog_and_a_price_is_replaced_whole(start, provider, bill):
    target = FROM_CATALOG | {"model": "gpt-4.1", "price": {"input": 1, "output": 3}, "max_output_tokens": 99}
    weir = start(target=target)
    row = bill(weir, cached(1000, 10, cached_tokens=500), web_search_options={})
    assert (row["usd"], row["hold_tokens"]) == ("0.00103", CATALOG["openai/gpt-4.1"]["context_window"] + 99)


@pytest.mark.parametrize(
    ("upstream", "model", "words"),
    [
        ("openai", "gpt-4.1-mimi", 'nearest is "gpt-4.1-mini"'),
        ("openai", "claude-haiku-4-5", "not in the catalog"),
        ("openai-compatible", "mistral-small", "not in the catalog"),
    ],
)
def test_a_price_is_never_borrowed_from_another_model(configure, tmp_path, upstream, model, words):
    config = configure(upstream={"provider": upstream}, target=FROM_CATALOG | {"model": model})
    (tmp_path / "weir.yaml").write_text(json.dumps(config))
    result = run("check", tmp_path / "weir.yaml")
    assert result.returncode == 1 and words in result.stderr


def write_catalog(folder, models):
    (folder / "catalog.json").write_text(json.dumps({"format": 1, "models": models}))
    return str(folder / "catalog.json")


def test_a_catalog_file_overrides_and_adds_to_the_built_in_one(start, tmp_path, bill):
    price = {"price": {"input": 7, "output": 9}}
    models = {"openai/gpt-4.1": price, "openai/gpt-next": price, "openai/o3": price | {"api": "embedding"}}
    weir = start(
        catalog_file=write_catalog(tmp_path, models),
        upstream={"provider": "openai", "all_models": True},
        target=FROM_CATALOG | {"model": "gpt-4.1"},
    )
    for model in ("alpha", "gpt-4.1", "gpt-next"):
        assert bill(weir, usage(1000, 100), model=model)["usd"] == "0.0079"
    assert bill(weir, usage(1_000_000, 0), model="gpt-4o")["input_tokens"] == 1_000_000
    assert "makes only embeddings" in weir.post(chat(model="o3")).error["message"]


@pytest.mark.parametrize(
    ("models", "words"),
    [
        (None, "cannot read"),
        ({"openai/a": {"context_window": 5}}, "price: this is required"),
        ({"openai/a": {"price": {"input": 1}}}, "both input and output"),
        ({"openai/a": {"price": {"input": -1, "output": 1}}}, "price.input"),
        ({"a": {"price": PRICE}}, "provider/model"),
        ({"openai/": {"price": PRICE}}, "provider/model"),
        ({"OpenAI/gpt-4.1": {"price": PRICE}}, 'did you mean "openai"'),
    ],
)
def test_a_bad_catalog_file_is_refused(configure, tmp_path, models, words):
    path = write_catalog(tmp_path, models) if models else str(tmp_path / "missing.json")
    (tmp_path / "weir.yaml").write_text(json.dumps(configure(catalog_file=path)))
    result = run("check", tmp_path / "weir.yaml")
    assert result.returncode == 1 and words in result.stderr and path in result.stderr


def test_the_script_makes_a_catalog_that_weir_loads(start, tmp_path, bill):
    entry = {
        "litellm_provider": "openai",
        "mode": "chat",
        "input_cost_per_token": 2.8e-08,
        "output_cost_per_token": 1e-05,
        "input_cost_per_token_above_200k_tokens": 4e-06,
        "input_cost_per_token_priority": 5e-06,
    }
    table = tmp_path / "table.json"
    table.write_text(json.dumps({"new": entry, "unpriced": entry | {"input_cost_per_token": 0}}))
    made = subprocess.run([sys.executable, ROOT / "tools/catalog.py", table], capture_output=True, check=True)
    assert list(json.loads(made.stdout)["models"]) == ["openai/new"]
    (tmp_path / "made.json").write_bytes(made.stdout)
    weir = start(catalog_file=str(tmp_path / "made.json"), target=FROM_CATALOG | {"model": "new"})
    assert bill(weir, usage(1000, 100))["usd"] == "0.001028"
    assert bill(weir, usage(300_000, 100))["usd"] == "1.201"
    assert bill(weir, usage(1000, 100), {"service_tier": "priority"})["usd"] == "0.006"


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_key_in_the_environment_brings_its_providers_models(start, name):
    """These upstreams are the real ones, so no model of theirs is called."""
    weir = start(env={f"{name.upper()}_API_KEY": "dummy"}, providers_from_environment=True)
    own = {key.removeprefix(f"{name}/") for key in CATALOG if key.startswith(f"{name}/")}
    assert own and sorted(model["id"] for model in weir.get("/v1/models")["data"]) == sorted(own | {"alpha"})


def test_an_unknown_name_gets_the_nearest_ones(start):
    weir = start(env={"OPENAI_API_KEY": "dummy", "XAI_API_KEY": " "}, providers_from_environment=True)
    reply = weir.request("GET", "/v1/models/gpt4.1-mini")
    assert (reply.status, reply.error["code"]) == (404, "model_not_found")
    assert 'Did you mean "gpt-4.1-mini"' in reply.error["message"]
    assert weir.request("GET", "/v1/models/grok-4.3").status == 404


def test_keys_in_the_environment_are_ignored_unless_asked_for(start):
    weir = start(env={"OPENAI_API_KEY": "dummy"})
    assert [model["id"] for model in weir.get("/v1/models")["data"]] == ["alpha"]
