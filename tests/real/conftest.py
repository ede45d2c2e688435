from contextlib import ExitStack

import pytest
from scripted import PROVIDER_KEY
from support.provider import PRICE, Provider
from support.weir import KEY, Weir


@pytest.fixture
def serve(tmp_path):
    """Starts Weir with a scripted model as the one target of `name`."""
    with ExitStack() as running:

        def start(model, name="smart"):
            provider = running.enter_context(Provider())
            provider.script = model
            upstream = {
                "provider": model.provider,
                "base_url": f"http://127.0.0.1:{provider.port}{model.version}",
                "api_key": PROVIDER_KEY,
            }
            target = {
                "upstream": "main",
                "model": model.model,
                "dialect": model.dialect,
                "price": PRICE,
                "context_window": 400_000,
                "max_output_tokens": 128_000,
            }
            config = {
                "upstreams": {"main": upstream},
                "models": {name: {"targets": [target]}},
                "projects": {"demo": {"keys": [KEY], "budgets": [{"usd": 20, "per": "total"}]}},
            }
            return running.enter_context(Weir(tmp_path, config))

        yield start
