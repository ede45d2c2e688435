"""The real reviewdog reads what `weir review` writes. Start with `tests/real/run reviewdog`."""

import os
import subprocess

import pytest
from support.provider import PRICE, Provider
from support.review_command import Checkout, make_every_kind
from support.weir import environment


@pytest.mark.parametrize("form", ["rdjson", "sarif"])
def test_everything_passes_its_filter_for_added_lines(tmp_path, form):
    with Provider() as provider:
        target = {"upstream": "main", "model": "m", "price": PRICE}
        target |= {"context_window": 128_000, "max_output_tokens": 8192}
        config = {
            "upstreams": {"main": {"provider": "openai-compatible", "base_url": provider.url}},
            "models": {"alpha": {"targets": [target]}},
            "retry": {"attempts": 1},
            "review": {"part_tokens": 300},
        }
        checkout = Checkout(tmp_path, config)
        words = make_every_kind(checkout, provider)
        output, _ = checkout.run(f"--format={form}", status=1)
    command = [
        os.environ["REVIEWDOG"],
        f"-f={form}",
        "-diff=git diff",
        "-reporter=rdjsonl",
        "-fail-level=error",
    ]
    result = subprocess.run(
        command,
        input=output,
        text=True,
        capture_output=True,
        cwd=checkout.path,
        env=environment(**checkout.env),
    )
    assert [word for word in words if word not in result.stdout] == [], result.stderr
    assert result.returncode == 1
