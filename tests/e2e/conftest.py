import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.fleet import Fleet
from support.provider import PRICE, Provider
from support.weir import ADMIN_KEY, KEY, Weir

PROVIDER_KEY = "sk-provider/secret-0123456789"


@pytest.fixture
def provider():
    with Provider() as running:
        yield running


@pytest.fixture
def configure(provider):
    """Makes a config with one upstream, one model and one project. Each can be amended, and None removes.
    It makes one attempt for each call, so that a test sees what that attempt met."""

    def amended(base, changes):
        return {name: value for name, value in (base | (changes or {})).items() if value is not None}

    def make(upstream=None, target=None, project=None, **top):
        usual_upstream = {"provider": "openai-compatible", "base_url": provider.url, "api_key": PROVIDER_KEY}
        usual_target = {
            "upstream": "main",
            "model": "their-alpha",
            "price": PRICE,
            "context_window": 128_000,
            "max_output_tokens": 8192,
        }
        config = {
            "admin_key": ADMIN_KEY,
            "watch": False,
            "retry": {"attempts": 1},
            "breaker": {"failures": 0},
            "upstreams": {"main": amended(usual_upstream, upstream)},
            "models": {"alpha": {"targets": [amended(usual_target, target)]}},
            "projects": {"demo": amended({"keys": [KEY]}, project)},
        }
        for section in ("upstreams", "models", "projects"):
            config[section] |= top.pop(section, {})
        return amended(config, top)

    return make


@pytest.fixture
def start(tmp_path, configure):
    with ExitStack() as running:
        yield lambda env=None, **changes: running.enter_context(Weir(tmp_path, configure(**changes), env))


@pytest.fixture
def weir(start):
    return start()


@pytest.fixture
def fleet(start, provider):
    return Fleet(start, provider)


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("WEIR_CORPUS"):
        pytest.skip("WEIR_CORPUS does not name a folder of recorded traffic")
    return Path(os.environ["WEIR_CORPUS"])
