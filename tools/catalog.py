"""Prints Weir's catalog, made from LiteLLM's table of prices.

python3 tools/catalog.py > data/catalog.json     from the newest litellm package, which pip downloads
python3 tools/catalog.py FILE > catalog.json     from a model_prices_and_context_window.json
"""

import datetime
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from collections import defaultdict
from decimal import ROUND_CEILING, Decimal
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PROVIDERS = ["openai", "anthropic", "gemini", "deepseek", "mistral", "xai", "groq", "openrouter"]
MODES = ["chat", "responses", "embedding"]
RATES = {
    "input_cost_per_token": "input",
    "output_cost_per_token": "output",
    "cache_read_input_token_cost": "cache_read",
    "cache_creation_input_token_cost": "cache_write",
    "cache_creation_input_token_cost_above_1hr": "cache_write_1h",
    "cache_creation_input_token_cost_above_12hr": "cache_write_1h",
    "output_cost_per_reasoning_token": "reasoning",
    "input_cost_per_audio_token": "audio_input",
    "output_cost_per_audio_token": "audio_output",
}
RATE_FIELD = re.compile(rf"({'|'.join(RATES)})(?:_above_(\d+)k_tokens)?(?:_(flex|priority|ultrafast))?")
# A model that makes these is billed in ways that token counts don't show.
UNMETERED = ["output_cost_per_image", "output_cost_per_video_token", "output_cost_per_character"]
# xAI's cap bounds only visible output. It states no bound on reasoning, so this is its default cap again.
UNCAPPED_REASONING_TOKENS = 128_000
# By the start of the name, as tiktoken has them. The first that matches counts.
TOKENIZERS = {
    r"gpt-4o|gpt-4\.|gpt-5|gpt-audio|o[134]\b|openai/gpt-oss": "o200k_base",
    r"gpt-4|gpt-3\.5|text-embedding": "cl100k_base",
}


def read_source() -> tuple[str, str]:
    """The table's text, and where it came from."""
    if len(sys.argv) > 1:
        return Path(sys.argv[1]).read_text(), "LiteLLM"
    with tempfile.TemporaryDirectory() as scratch:
        download = ["pip", "download", "--quiet", "--no-deps", "--only-binary=:all:", "--dest", scratch]
        subprocess.run([sys.executable, "-m", *download, "litellm"], check=True, stdout=sys.stderr)
        (wheel,) = Path(scratch).iterdir()
        table = zipfile.Path(wheel, "litellm/model_prices_and_context_window_backup.json")
        return table.read_text(), f"LiteLLM {wheel.name.split('-')[1]}"


def per_million(per_token: Decimal) -> float:
    """Rounded up, once the noise of binary fractions is gone."""
    return float(round(Decimal(per_token) * 10**6, 9).quantize(Decimal("0.000001"), ROUND_CEILING))


def price_of(entry: Json) -> Json:
    tiers: dict[tuple[str, int], Json] = defaultdict(dict)
    for field, value in sorted(entry.items()):
        if value and (found := RATE_FIELD.fullmatch(field)):  # there, 0 often stands for unknown
            tiers[found[3] or "default", int(found[2] or 0) * 1000][RATES[found[1]]] = per_million(value)
    price = tiers.pop(("default", 0), {})
    if entry["mode"] == "embedding":
        price.setdefault("output", 0)
    if searches := entry.get("search_context_cost_per_query"):
        price["per_search"] = float(max(searches.values()))
    if tiers:
        price["tiers"] = [
            ({"service": service} if service != "default" else {})
            | ({"above": above} if above else {})
            | rates
            for (service, above), rates in sorted(tiers.items())
        ]
    return price


def convert(name: str, entry: Json) -> Json | None:
    price = price_of(entry)
    if not {"input", "output"} <= set(price) or name.startswith("ft:") or any(map(entry.get, UNMETERED)):
        return None
    tokenizer = next((each for start, each in TOKENIZERS.items() if re.match(start, name)), None)
    reasons_past_cap = entry["litellm_provider"] == "xai" and "non-reasoning" not in name
    facts = {
        "api": entry["mode"],
        "price": price,
        "context_window": entry.get("max_input_tokens"),
        "max_output_tokens": entry.get("max_output_tokens"),
        "tokenizer": tokenizer,
        "runs_tools": bool(re.search("-search|deep-research|compound|multi-agent", name)),
        "uncapped_reasoning_tokens": reasons_past_cap and UNCAPPED_REASONING_TOKENS,
    }
    abilities = {"vision": "supports_vision", "reasons": "supports_reasoning"}
    lacks = {ours: False for ours, theirs in abilities.items() if not entry.get(theirs)}
    return {field: value for field, value in facts.items() if value} | lacks


def main() -> None:
    text, origin = read_source()
    table = json.loads(text, parse_float=Decimal)
    lines = {}
    for provider in PROVIDERS:
        for key, entry in sorted(table.items()):
            name = key.removeprefix(f"{provider}/")
            is_wanted = entry.get("litellm_provider") == provider and entry.get("mode") in MODES
            if is_wanted and (facts := convert(name, entry)):
                lines[f"{provider}/{name}"] = json.dumps(facts, separators=(",", ":"))
    source = f"{origin}, model_prices_and_context_window.json. Copyright (c) 2023 Berri AI, MIT licence."
    print(
        f'{{"format": 1,\n"date": "{datetime.date.today()}",\n"source": {json.dumps(source)},\n"models": {{'
    )
    print(",\n".join(f"{json.dumps(name)}: {line}" for name, line in lines.items()))
    print("}}")


if __name__ == "__main__":
    main()
