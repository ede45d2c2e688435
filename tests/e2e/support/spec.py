"""OpenAI's own description of its API."""

import functools
import json

import jsonschema


def with_nulls(node):
    """It mixes OpenAPI 3.0's `nullable` into JSON Schema, and has a `oneOf` whose choices overlap."""
    if isinstance(node, list):
        return list(map(with_nulls, node))
    if not isinstance(node, dict):
        return node
    plain = {("anyOf" if key == "oneOf" else key): with_nulls(value) for key, value in node.items()}
    return {"anyOf": [plain, {"type": "null"}]} if node.get("nullable") is True else plain


@functools.cache
def schemas(corpus):
    return with_nulls(json.loads((corpus / "specs/openai-openapi.json").read_text())["components"])


@functools.cache
def validator(corpus, name):
    return jsonschema.Draft202012Validator(
        {"$ref": f"#/components/schemas/{name}", "components": schemas(corpus)}
    )


@functools.cache
def event_names(corpus):
    names = [
        choice["$ref"].rsplit("/", 1)[1]
        for choice in schemas(corpus)["schemas"]["ResponseStreamEvent"]["anyOf"]
    ]
    return {
        schemas(corpus)["schemas"][name].get("properties", {}).get("type", {}).get("enum", [None])[0]: name
        for name in names
    }


def check_request(corpus, dialect, body):
    validator(
        corpus, {"chat": "CreateChatCompletionRequest", "responses": "CreateResponse"}[dialect]
    ).validate(body)


def check_reply(corpus, dialect, reply, stream):
    if not stream:
        validator(
            corpus, {"chat": "CreateChatCompletionResponse", "responses": "Response"}[dialect]
        ).validate(json.loads(reply.body))
    for event in reply.events if stream else []:
        if event != "[DONE]":
            validator(
                corpus,
                "CreateChatCompletionStreamResponse"
                if dialect == "chat"
                else event_names(corpus)[event["type"]],
            ).validate(event)
