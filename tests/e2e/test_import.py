"""`weir import litellm`."""

import json
import re
from pathlib import Path

import pytest
import yaml
from support.provider import cost
from support.weir import KEY, Weir, chat, run

SAMPLE = Path(__file__).parent / "samples/litellm.yaml"


def deployment(name="alpha", model="openai/gpt-4.1", info=None, **params):
    return {"model_name": name, "litellm_params": {"model": model} | params, "model_info": info}


@pytest.fixture
def convert(tmp_path):
    """Returns the config, which `weir check` has passed, and each note's kind by its path."""

    def converted(source, *options):
        result = run("import", "litellm", "-", *options, input=source)
        assert result.returncode == 0, result.stderr
        (tmp_path / "converted.yaml").write_text(result.stdout)
        names = re.findall(r"(?<!\$)\$\{(\w+)\}", result.stdout)
        env = {name: "http://127.0.0.1" if re.search("BASE|URL", name) else "5" for name in names}
        check = run("check", tmp_path / "converted.yaml", env=env)
        assert check.returncode == 0, check.stderr
        notes = re.findall(r"^-:\d+: (left out|changed): ([^ ]+?):? ", result.stderr, re.M)
        return yaml.safe_load(result.stdout), {path: kind for kind, path in notes}

    return converted


def litellm(*deployments, **sections):
    return json.dumps({"model_list": deployments or [deployment()]} | sections, ensure_ascii=False)


def test_a_whole_config(convert):
    config, notes = convert(SAMPLE.read_text())
    assert config["upstreams"]["azure"] == {
        "provider": "azure",
        "base_url": "https://europe.openai.azure.com/openai/v1",
        "api_key": "${AZURE_API_KEY}",
        "requests_per_minute": 200,
    }
    assert config["upstreams"]["anthropic"] == {"provider": "anthropic", "api_key": "${ANTHROPIC_API_KEY}"}
    assert config["upstreams"]["ollama"]["base_url"] == "http://127.0.0.1:11434/v1"
    models = config["models"]
    first, second = models["smart"].pop("targets")
    assert first == {"upstream": "openai", "model": "gpt-4.1", "weight": 3}
    assert (second["model"], second["weight"], second["price"]["input"]) == ("café-prod", 1, 0.15)
    assert models["smart"] == {
        "timeouts": {"per_try": "90500ms"},
        "balance": "least_requests",
        "fallbacks": ["claude"],
        "cache": {"exact": True},
    }
    assert models["claude"]["fallbacks"] == ["local"]
    assert models["vectors"]["targets"][0]["price"] == {"input": 0.02, "output": 0}
    assert {key: value for key, value in config.items() if key not in ("upstreams", "models")} == {
        "routes": [{"match": {"model": "gpt-4"}, "model": "smart"}],
        "breaker": {"failures": 4, "open_for": "30s"},
        "retry": {"attempts": 3},
        "timeouts": {"per_try": "600s"},
        "cache": {"ttl": "600s"},
        "budgets": [{"usd": 250.5, "per": "month"}],
        "limits": {"parallel": 100},
        "projects": {"default": {"keys": ["${LITELLM_MASTER_KEY}"]}},
    }
    assert [path for path, kind in notes.items() if kind == "left out"] == [
        "model_list[0].model_info.id",
        "model_list[2].litellm_params.temperature",
        "model_list[5]",
        "credential_list[0].credential_values.api_version",
        "router_settings.fallbacks[0].smart[1]",
        "router_settings.redis_password",
        "litellm_settings.success_callback",
        "litellm_settings.cache_params.type",
        "general_settings.database_url",
    ]


def test_the_result_serves_litellms_clients(convert, provider, tmp_path):
    prices = {"input_cost_per_token": 2e-6, "output_cost_per_token": 1e-5}
    own = deployment("real", "openai/theirs", api_base=provider.url, api_key="os.environ/THEIRS", **prices)
    sections = {
        "general_settings": {"master_key": KEY},
        "router_settings": {"model_group_alias": {"alpha": {"model": "real"}}},
    }
    with Weir(tmp_path, convert(litellm(own, **sections))[0], {"THEIRS": "sk-theirs"}) as weir:
        assert weir.post(chat()).status == 200 and weir.usage()["spent_usd"] == cost(100, 20)
    [request] = provider.requests
    assert (request.json["model"], request.headers["authorization"]) == ("theirs", "Bearer sk-theirs")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_gives_the_same(encoding):
    def imported(data):
        result = run("import", "litellm", "-", input=data, text=False)
        return result.returncode, result.stdout, result.stderr

    windows = SAMPLE.read_text().replace("\n", "\r\n").encode(encoding)
    assert imported(windows) == imported(SAMPLE.read_bytes())


def test_text_stays_text(convert):
    names = [
        "null",
        "No",
        "1.10",
        "0x1F",
        "~",
        "a: b",
        "a #b",
        "[a]",
        "&a",
        "!a",
        "'\"\\",
        "<a",
        "模型🙂",
        "${X}",
    ]
    fallbacks = {"fallbacks": [{names[0]: names[-3:]}]}
    source = litellm(*(deployment(name, f"ollama/{name}") for name in names), router_settings=fallbacks)
    models = convert(source)[0]["models"]
    spelt = [name.replace("${", "$${") for name in names]
    assert list(models) == [model["targets"][0]["model"] for model in models.values()] == spelt
    assert models["null"]["fallbacks"] == spelt[-3:]


def test_a_deployment_that_cannot_work_is_left_out_whole(convert):
    hopeless = [
        "text",
        {"model_name": "no-params"},
        deployment(name="a\nb"),
        deployment(name="<<"),
        deployment(model="os.environ/MODEL"),
        deployment(model="nobody-knows"),
        deployment(model="openai/unpriced"),
        deployment(model="openai/unpriced", input_cost_per_token=1e-6),
        deployment(model="bedrock/*"),
        deployment(input_cost_per_token=-1),
        deployment(api_base="ftp://127.0.0.1"),
        deployment(api_base="http://user:password@127.0.0.1"),
        deployment(api_key="two words"),
        deployment(api_key=["key"]),
        deployment(litellm_credential_name="absent"),
        deployment(info={"mode": "image_generation"}),
    ]
    config, notes = convert(litellm(*hopeless, deployment("good")))
    assert notes == {f"model_list[{index}]": "left out" for index in range(len(hopeless))}
    assert (list(config["models"]), list(config["upstreams"])) == (["good"], ["openai"])


def test_a_value_that_weir_would_refuse_is_left_out_alone(convert):
    router = {"num_retries": 99, "timeout": "soon", "routing_strategy": "x", "fallbacks": "x", "novel": 1}
    source = litellm(
        deployment(timeout=5, rpm=0, info="x"), deployment(timeout=6, weight="x"), router_settings=router
    )
    config, notes = convert(source)
    assert set(config) == {"upstreams", "models", "projects"}
    assert set(notes) == {f"router_settings.{key}" for key in router} | {
        "model_list[0].litellm_params.rpm",
        "model_list[0].model_info",
        "model_list[1].litellm_params.timeout",
        "model_list[1].litellm_params.weight",
    }


def test_numbers_may_read_the_environment_and_weights_may_be_fractions(convert):
    first = deployment(rpm="os.environ/RPM", timeout="os.environ/WAIT", weight=0.75)
    config, notes = convert(litellm(first, deployment(weight=0.5), deployment()))
    assert config["upstreams"]["openai"]["requests_per_minute"] == "${RPM}" and not notes
    assert config["models"]["alpha"]["timeouts"] == {"per_try": "${WAIT}s"}
    targets = [(target["upstream"], target["weight"]) for target in config["models"]["alpha"]["targets"]]
    assert targets == [("openai", 3), ("openai-2", 2), ("openai-2", 4)]


def test_each_use_of_an_anchor_and_a_repeated_key_are_accounted_for(convert):
    config, notes = convert("""
        model_list:
          - {model_name: a, litellm_params: &usual {model: gpt-4.1, timeout: 1, timeout: 2}}
          - {model_name: b, litellm_params: {model: gpt-4.1, timeout: 3}}
          - {model_name: b, litellm_params: {<<: {model: gpt-4.1}, timeout: 4}}
          - {model_name: c, litellm_params: *usual}
    """)
    assert [model["timeouts"]["per_try"] for model in config["models"].values()] == ["2s", "3s", "2s"]
    assert list(notes) == [f"model_list[{index}].litellm_params.timeout" for index in (0, 2, 3)]


def test_a_chain_of_fallbacks_is_cut_where_weir_would_refuse_it(convert):
    chain = [{f"m{index}": [f"m{index + 1}"]} for index in range(8)]
    models = [deployment(f"m{index}") for index in range(9)]
    notes = convert(litellm(*models, router_settings={"fallbacks": chain}))[1]
    assert notes == {"router_settings.fallbacks[7].m7[0]": "left out"}


def test_wildcards_and_a_price_for_the_unknown(convert):
    config, notes = convert(
        litellm(deployment("groq/*", "groq/*"), deployment(model="xai/x")), "--price", "3,15"
    )
    assert config["upstreams"]["groq"]["all_models"] and set(notes.values()) == {"changed"}
    assert config["models"]["alpha"]["targets"][0]["price"] == {"input": 3, "output": 15}


def test_the_output_is_private_and_replaces_nothing(tmp_path):
    output = tmp_path / "weir.yaml"
    result = run("import", "litellm", SAMPLE, "--output", output, "--strict")
    assert (result.returncode, result.stdout, output.stat().st_mode & 0o777) == (3, "", 0o600)
    written = output.read_text()
    assert "not-to-be-shown" not in result.stderr + written
    again = run("import", "litellm", SAMPLE, "--output", output)
    assert again.returncode == 1 and "exists" in again.stderr and output.read_text() == written


@pytest.mark.parametrize(
    ("source", "words"),
    [("", "no model_list"), ("model_list: [", "-:2:1"), (litellm(deployment(model="x/y")), "none of the")],
)
def test_a_file_with_nothing_to_carry_fails(source, words):
    result = run("import", "litellm", "-", input=source)
    assert (result.returncode, result.stdout) == (1, "") and words in result.stderr
