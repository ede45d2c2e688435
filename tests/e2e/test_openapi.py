"""docs/openapi.yaml, held to the route table and to what the routes answer."""

import json
import re

import jsonschema
import pytest
import yaml
from support.jobs import ended, submit
from support.telemetry import METRICS_KEY
from support.weir import ADMIN_KEY, KEY, ROOT, chat

DOCUMENT = yaml.safe_load((ROOT / "docs/openapi.yaml").read_text())
OPERATIONS = {
    (method.upper(), path): operation
    for path, item in DOCUMENT["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
}
NOT_ITS_OWN = re.compile(r"/v1(beta)?/(chat|responses|messages|embeddings|models|files|batches)|/console/|/$")
KEYS = {"project": KEY, "admin": ADMIN_KEY, "metrics": METRICS_KEY}
LEAK = "t = 'ghp_" + "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1eF3hJ5'"


@pytest.fixture
def weir(start):
    return start(
        metrics_key=METRICS_KEY,
        project={"budgets": [{"usd": 5, "per": "day"}]},
        review={"model": "plain"},
        upstreams={"own": {"provider": "simulated"}},
        models={
            "plain": {
                "targets": [
                    {
                        "upstream": "own",
                        "model": "m",
                        "price": {"input": 1, "output": 1},
                        "context_window": 99_000,
                        "max_output_tokens": 4096,
                    }
                ]
            }
        },
    )


def test_it_has_every_row_of_the_route_table_and_no_other():
    source = (ROOT / "src/api/route.c").read_text()
    table = source[source.index("routes[] = {") :].split("};")[0]
    prefixes = {"{": "", "ADMIN(": "/admin", "KEPT(": "/v1"}
    rows = re.findall(r'(\{|ADMIN\(|KEPT\()HTTP_(\w+),\s*(?:STR_INIT\()?"([^"]+)"', table)
    assert len(rows) == table.count("HTTP_")
    routes = {(method, prefixes[kind] + path) for kind, method, path in rows}
    assert {route for route in routes if not NOT_ITS_OWN.match(route[1])} == {
        (method, re.sub(r"\{\w+\}", "*", path)) for method, path in OPERATIONS
    }


def test_each_route_takes_just_the_keys_that_it_names(weir):
    for (method, path), operation in OPERATIONS.items():
        named = {name for choice in operation["security"] for name in choice}
        for name, key in (KEYS | {"none": None}).items():
            status = weir.request(method, re.sub(r"\{\w+\}", "absent", path), key=key).status
            assert (status not in (401, 403)) == (name in named or not named), (method, path, name)


def test_every_answer_fits_its_schema(weir):
    seen = set()

    def ask(method, path, body=None, query="", key=ADMIN_KEY, headers=None, values=None, **names):
        reply = weir.request(method, path.format(**values or names) + query, body, key=key, headers=headers)
        responses = OPERATIONS[method, path]["responses"]
        assert str(reply.status) in responses, (path, reply.body)
        kind = reply.headers.get_content_type()
        schema = responses[str(reply.status)]["content"][kind]["schema"]
        value = json.loads(reply.body) if kind == "application/json" else reply.body.decode()
        jsonschema.validate(value, schema | {"components": DOCUMENT["components"]})
        seen.add((method, path))
        return value

    ask("GET", "/v1/calls/{id}", id=weir.post(chat()).id)
    job = ended(weir, submit(weir, chat()))["id"]
    for method, end in (("GET", ""), ("GET", "/events"), ("POST", "/token"), ("POST", "/cancel")):
        ask(method, "/v1/jobs/{id}" + end, id=job)
    review = ask("POST", "/reviews", {"code": LEAK, "path": "a.py"}, key=KEY, headers={"prefer": "wait=20"})[
        "job_id"
    ]
    assert ask("GET", "/reviews/{id}", id=review)["findings"]
    ask("GET", "/reviews/stream/{id}", id=review)
    ask("GET", "/reviews/stream", query=f"?job_id={review}")
    ask("POST", "/reviews/{id}/findings/{number}", {"verdict": "useful"}, id=review, number=1)
    assert 'weir_review_verdicts_total{model="",category="security",verdict="useful"} 1' in ask(
        "GET", "/metrics"
    )
    ask("GET", "/admin/latency", query="?from=" + ask("GET", "/v1/jobs")["data"][0]["created_at"][:10])
    ask("DELETE", "/v1/cache", key=KEY)

    rules = {"budgets": [{"tokens": 9, "rolling": "1h"}], "limits": {"parallel": 1}, "models": ["alpha"]}
    project, key, names = (
        "/admin/projects/{project}",
        "/admin/projects/{project}/keys/{key}",
        {"project": "p"},
    )
    ask("POST", "/admin/projects", {"name": "p"})
    ask("POST", project + "/keys", {"name": "k"}, **names)
    ask("GET", project + "/keys", **names)
    ask("PATCH", "/admin/gateway", {"limits": {"parallel": 9}})
    for method, path, body in (
        ("PATCH", project, rules),
        ("GET", project, None),
        ("PATCH", key, rules),
        ("GET", key, None),
        ("POST", key + "/rotate", {"grace": "1h"}),
        ("POST", key + "/revoke", None),
        ("DELETE", key, None),
        ("DELETE", project, None),
    ):
        ask(method, path, body, values={"project": "p", "key": "k"})
    for method, path in sorted(OPERATIONS.keys() - seen):
        if "{" not in path:
            ask(method, path)
    assert OPERATIONS.keys() - seen == {("POST", "/v1/jobs/{id}/retry"), ("POST", "/forges/{name}")}
