"""LangChain and the vendors' SDKs, set up as docs/clients.md says. Start with `tests/real/run clients`."""

import base64
import hashlib
import os
import re
import shutil
import struct
from decimal import Decimal

import anthropic
import openai
import pytest
import tiktoken
from google import genai
from langchain_anthropic import ChatAnthropic
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from scripted import (
    ANSWER,
    MODELS,
    Call,
    Chat,
    DeepSeek,
    Gemini,
    Model,
    OpenRouter,
    assert_ledger_matches,
    pieces,
)
from support.provider import PRICE
from support.weir import KEY, ROOT

every_dialect = pytest.mark.parametrize("kind", MODELS, ids=lambda kind: kind.__name__.lower())

CHATS = {
    "openai": lambda url: ChatOpenAI(model="smart", base_url=f"{url}/v1", api_key=KEY, stream_usage=True),
    "responses": lambda url: ChatOpenAI(
        model="smart",
        base_url=f"{url}/v1",
        api_key=KEY,
        use_responses_api=True,
        include=["reasoning.encrypted_content"],
    ),
    "anthropic": lambda url: ChatAnthropic(model="smart", base_url=url, api_key=KEY),
}


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    for name in list(os.environ):
        if re.search("proxy|^(LANGSMITH|LANGCHAIN|OPENAI|ANTHROPIC|GOOGLE|GEMINI)_", name, re.I):
            monkeypatch.delenv(name)


@tool
def read_gauge(river: str) -> str:
    """The level of a river."""
    return f"{river}: 42 cm"


class Listener(BaseCallbackHandler):
    raise_error = True

    def __init__(self):
        self.texts, self.messages = [], []

    def on_llm_new_token(self, token, *, chunk, **_):
        self.texts += [chunk.message.text] if chunk.message.text else []

    def on_llm_end(self, response, **_):
        self.messages.append(response.generations[0][0].message)


def converse(client, weir):
    chat, listener = CHATS[client](weir.url).bind_tools([read_gauge]), Listener()
    messages = [HumanMessage("Read the gauge.")]
    for _ in range(2):
        list(chat.stream(messages, {"callbacks": [listener]}))
        reply = listener.messages[-1]
        messages += [reply, *map(read_gauge.invoke, reply.tool_calls)]
    return listener


@every_dialect
@pytest.mark.parametrize("client", CHATS)
def test_langchain_streams_a_turn_with_a_tool_to_its_callbacks(serve, kind, client):
    model = kind([Call("read_gauge", {"river": 'the "Große" Ohe'})])
    weir = serve(model)
    if client == "openai" and kind in (DeepSeek, OpenRouter):
        # Nothing is translated here, and ChatOpenAI discards the fields that OpenAI doesn't have.
        with pytest.raises(openai.BadRequestError, match="altered reasoning"):
            converse(client, weir)
        return
    listener = converse(client, weir)

    assert model.refusals == []
    assert model.results == ['the "Große" Ohe: 42 cm']
    assert listener.texts == pieces(model.turns[0].text) + pieces(ANSWER)
    for message, turn in zip(listener.messages, model.turns, strict=True):
        usage = message.usage_metadata
        assert (usage["input_tokens"], usage["output_tokens"]) == (turn.input, turn.output)
        assert usage["input_token_details"]["cache_read"] == turn.cached
    assert_ledger_matches(weir, model)


class Embedder(Model):
    provider, dialect, model = "openai", "embeddings", "embedding-scripted"
    vectors = ([0.5, -0.5, 0.5, 0.5], [0.0, 1.0, 0.0, 0.0])

    async def __call__(self, exchange):
        self.path, self.request = exchange.target, exchange.json
        vectors = self.vectors
        if self.request.get("encoding_format") == "base64":
            vectors = [base64.b64encode(struct.pack("<4f", *vector)).decode() for vector in vectors]
        data = [{"object": "embedding", "index": at, "embedding": each} for at, each in enumerate(vectors)]
        usage = {"prompt_tokens": 7, "total_tokens": 7}
        await exchange.reply({"object": "list", "data": data, "model": self.model, "usage": usage})


@pytest.fixture
def encoding(tmp_path, monkeypatch):
    """Our copy of the vocabulary, under the name that tiktoken caches it by, so that it fetches none."""
    url = "https://openaipublic.blob.core.windows.net/encodings/cl100k_base.tiktoken"
    cached = tmp_path / hashlib.sha1(url.encode()).hexdigest()
    shutil.copy(ROOT / "data/tokenizers/cl100k_base.tiktoken", cached)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("tiktoken.load.read_file", lambda url: pytest.fail(f"ours is not the same as {url}"))
    return tiktoken.get_encoding("cl100k_base")


@pytest.mark.parametrize("options", [{}, {"check_embedding_ctx_length": False}], ids=["tokens", "text"])
def test_langchain_embeds(serve, encoding, options):
    model, texts = Embedder(), ["The river rises.", "水位"]
    weir = serve(model, "embed")
    embeddings = OpenAIEmbeddings(model="embed", base_url=f"{weir.url}/v1", api_key=KEY, **options)

    assert embeddings.embed_documents(texts) == list(model.vectors)
    assert (model.path, model.request["model"]) == ("/v1/embeddings", model.model)
    assert model.request["input"] == (texts if options else encoding.encode_batch(texts))
    totals = weir.settled_usage()
    assert (totals["input_tokens"], totals["spent_usd"]) == (7, Decimal(7 * PRICE["input"]) / 1_000_000)


def ask_chat(url):
    with openai.OpenAI(base_url=f"{url}/v1", api_key=KEY) as client:
        messages = [{"role": "user", "content": "Hello"}]
        with client.chat.completions.stream(model="smart", messages=messages) as stream:
            return stream.get_final_completion().choices[0].message.content


def ask_responses(url):
    with (
        openai.OpenAI(base_url=f"{url}/v1", api_key=KEY) as client,
        client.responses.stream(model="smart", input="Hello") as stream,
    ):
        return stream.get_final_response().output_text


def ask_messages(url):
    with anthropic.Anthropic(base_url=url, api_key=KEY) as client:
        messages = [{"role": "user", "content": "Hello"}]
        with client.messages.stream(model="smart", max_tokens=1024, messages=messages) as stream:
            return stream.get_final_text()


def ask_gemini(url, **options):
    with genai.Client(api_key=KEY, http_options={"base_url": url} | options) as client:
        stream = client.models.generate_content_stream(model="smart", contents="Hello")
        return "".join(chunk.text or "" for chunk in stream)


@every_dialect
@pytest.mark.parametrize("ask", [ask_chat, ask_responses, ask_messages])
def test_an_sdk_reaches_any_upstream(serve, kind, ask):
    model = kind()
    weir = serve(model)
    assert ask(weir.url) == ANSWER
    assert_ledger_matches(weir, model)


@pytest.mark.parametrize("options", [{}, {"api_version": "v1beta"}], ids=["default", "v1beta"])
def test_googles_sdk_reaches_gemini(serve, options):
    model = Gemini()
    weir = serve(model)
    assert ask_gemini(weir.url, **options) == ANSWER
    assert_ledger_matches(weir, model)


def test_googles_sdk_is_refused_another_upstream(serve):
    model = Chat()
    with pytest.raises(genai.errors.ClientError) as refusal:
        ask_gemini(serve(model).url)
    assert refusal.value.code == 400
    assert model.turns == model.refusals == []
