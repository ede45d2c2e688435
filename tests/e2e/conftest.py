import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.fleet import Fleet
from support.provider import PRICE, Provider
from support.redis import Redis
from support.weir import ADMIN_KEY, KEY, Weir

PROVIDER_KEY = "sk-provider/secret-0123456789"


@pytest.fixture
def provider():
    with Provider() as running:
        yield running


def pytest_generate_tests(metafunc):
    """A test that is marked `contract` runs on both stores. WEIR_STORE=redis runs every test on that one."""
    marks = {mark.name for mark in metafunc.definition.iter_markers()}
    if "store" not in metafunc.fixturenames or "embedded" in marks:
        return
    if os.environ.get("WEIR_STORE"):
        metafunc.parametrize("store", [os.environ["WEIR_STORE"]], indirect=True)
    elif "contract" in marks:
        metafunc.parametrize("store", ["sqlite", "redis"], indirect=True)


@pytest.fixture(scope="session")
def common_redis(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis"), appendonly="no") as running:
        yield running


@pytest.fixture
def store(request):
    """The settings that choose it."""
    if getattr(request, "param", "sqlite") == "sqlite":
        return {}
    redis = request.getfixturevalue("common_redis")
    redis("FLUSHALL")
    return {"redis": {"url": redis.url, "accept": "appendonly", "lease": "1s"}, "jobs": {"lease": "2s"}}


@pytest.fixture
def configure(provider, store):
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
        if store:
            top["jobs"] = store["jobs"] | (top.get("jobs") or {})
        return amended(config | store, top)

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
