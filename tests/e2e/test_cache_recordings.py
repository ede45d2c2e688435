"""Real providers' answers, stored and then served in each form to the official SDKs."""

import json

import pytest
from support.clients import SDK_ERRORS, Clients
from support.dialects import CLIENTS, question, speaking
from test_dialect_recordings import ROOMY, recorded, serve


def without_blanks(value):
    """A stream and a plain reply differ in which empty fields they spell out."""
    if isinstance(value, dict):
        kept = {
            key: without_blanks(each)
            for key, each in value.items()
            if key not in ("index", "parsed_arguments")
        }
        return {key: each for key, each in kept.items() if each not in (None, "", [], {})}
    return list(map(without_blanks, value)) if isinstance(value, list) else value


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize(("dialect", "least"), zip(CLIENTS, [100, 50, 80], strict=True))
def test_a_hit_in_either_form_is_what_the_sdk_made_of_the_original(start, provider, corpus, dialect, least):
    weir, compared = start(upstream=speaking(dialect), target=ROOMY), 0
    with Clients(weir) as clients:
        for name, request, response in recorded(corpus, dialect):
            if response["status"] != 200 or any(word in request["path"] for word in ("tokens", "compact")):
                continue
            if dialect == "chat" and response["is_stream"] and b'"content":[' in response["body"]:
                continue  # The SDK loses some of Mistral's parts, and Weir doesn't.
            if name == "xai-9ba9af7773-00":
                continue  # Its items share an id, which the SDK allows only in a plain reply.
            serve(provider, response)
            choices = {"n": request["body"]["n"]} if (request["body"] or {}).get("n") else {}
            body = question(dialect, name, extra_headers={"x-weir-cache": "on"}, **choices)
            try:
                original = clients.ask(dialect, body, response["is_stream"])
            except (
                *SDK_ERRORS,
                AssertionError,
                AttributeError,
                LookupError,
                RuntimeError,
                json.JSONDecodeError,
            ):
                continue  # It is an error, or not even the original suits the SDK.
            provider.requests.clear()
            for stream in (False, True):
                hit = clients.ask(dialect, body, stream) if not provider.requests else original
                assert (hit, without_blanks(hit.turn)) == (original, without_blanks(original.turn)), name
            compared += not provider.requests
    assert compared >= least
