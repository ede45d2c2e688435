"""The official SDKs, through Weir, to `weir mock`."""

import json
import subprocess
from pathlib import Path

import jsonschema
import openai
import pytest
from support.weir import KEY, PATIENCE, Server, chat, environment

ANSWER = "This is a simulated answer from Weir. No model was called."
HELLO = chat()


@pytest.fixture
def behind(start, tmp_path):
    """Starts Weir in front of a mock with the given options."""
    mock = Server(tmp_path, ["mock", "--listen", "127.0.0.1:0"])

    def start_both(*options, upstream=None, **changes):
        mock.arguments += options
        return start(upstream={"base_url": f"{mock.start().url}/v1"} | (upstream or {}), **changes)

    yield start_both
    mock.stop()


def sdk(weir, key=KEY):
    client = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=f"{weir.url}/v1", api_key=key, max_retries=0, http_client=client)


def test_python_plain_and_streamed(behind):
    weir = behind()
    client = sdk(weir)
    assert [model.id for model in client.models.list()] == [client.models.retrieve("alpha").id] == ["alpha"]

    plain = client.chat.completions.create(**HELLO)
    assert plain.choices[0].message.content == ANSWER
    with client.chat.completions.stream(**HELLO, n=2, stream_options={"include_usage": True}) as stream:
        streamed = stream.get_final_completion()
    assert [choice.message.content for choice in streamed.choices] == [ANSWER] * 2

    totals = weir.usage()
    assert totals["input_tokens"] == plain.usage.prompt_tokens + streamed.usage.prompt_tokens
    assert totals["output_tokens"] == 3 * 13
    assert weir.call(plain._request_id)["status"] == "complete"


def test_python_raises_the_right_errors_and_does_not_retry_a_budget(behind):
    weir = behind(project={"budgets": [{"usd": 0, "per": "day"}]})
    with pytest.raises(openai.AuthenticationError):
        sdk(weir, "wrong").models.list()
    with pytest.raises(openai.NotFoundError):
        sdk(weir).chat.completions.create(**chat(model="none"))
    with pytest.raises(openai.RateLimitError) as raised:
        sdk(weir).with_options(max_retries=2).chat.completions.create(**HELLO)
    assert raised.value.code == "budget_exceeded"
    assert raised.value.request.headers["x-stainless-retry-count"] == "0"


@pytest.mark.parametrize(
    ("option", "code"), [("--cut-percent", "upstream_cut"), ("--stall-percent", "upstream_timeout")]
)
def test_python_raises_when_a_stream_breaks(behind, option, code):
    weir = behind(option, "100", upstream={"idle_timeout": "500ms"})
    pieces = []
    with pytest.raises(openai.APIError) as raised:
        for chunk in sdk(weir).chat.completions.create(**HELLO, stream=True):
            pieces.append(chunk.choices[0].delta.content)
    assert ("".join(pieces), raised.value.code) == ("This is a simulated answer from Weir", code)


def test_the_mock_has_settable_length_and_failures(behind):
    weir = behind(
        "--tokens", "40", "--tokens-per-second", "4000", "--error-percent", "50", "--error-status", "429"
    )
    replies = [weir.post(chat()) for _ in range(60)]
    assert {reply.status for reply in replies} == {200, 429}
    assert {reply.json["usage"]["completion_tokens"] for reply in replies if reply.status == 200} == {40}


def test_node_plain_and_streamed(behind):
    weir = behind(projects={"poor": {"keys": ["poor-key"], "budgets": [{"usd": 0, "per": "day"}]}})
    command = ["node", Path(__file__).parent / "node/client.js", f"{weir.url}/v1", KEY, "poor-key"]
    seen = json.loads(subprocess.check_output(command, env=environment(), timeout=PATIENCE))
    assert seen == {
        "models": ["alpha"],
        "plain": ANSWER,
        "streamed": ANSWER,
        "tokens": 13,
        "refusal": [429, "budget_exceeded"],
    }
    assert weir.usage()["calls"] == 2


def test_what_weir_writes_itself_fits_openais_schemas(behind, corpus):
    components = json.loads((corpus / "specs/openai-openapi.json").read_text())["components"]

    def validate(name, value):
        jsonschema.validate(value, {"$ref": f"#/components/schemas/{name}", "components": components})

    weir = behind()
    validate("ListModelsResponse", weir.get("/v1/models"))
    validate("CreateChatCompletionResponse", weir.post(HELLO).json)
    validate("ErrorResponse", weir.post(chat(model="none")).json)
    validate("ErrorResponse", weir.post(b"{").json)
