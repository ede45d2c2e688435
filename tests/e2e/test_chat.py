"""What goes to the provider, and what comes back."""

import json
from decimal import Decimal

import pytest
from conftest import PROVIDER_KEY
from support.provider import PRICE, completion, delta, usage
from support.weir import ADMIN_KEY, KEY, chat


def test_only_the_model_and_the_cap_are_edited(weir, provider):
    body = (
        b'{ "vendor_switch":false, "temperature":0, "seed":123456789012345678901234567890, "top_p":1.50,\n'
        b'"model" : "alph\\u0061", "messages":[{"role":"user","content":"\\ud83d \\u00e9 \xe2\x82\xac",'
        b'"cache_control":{"type":"ephemeral"}}], "max_tokens": 8 }'
    )
    sent = json.dumps(completion(usage=usage(100, 20), vendor={"x": [1.10, None]}), indent=3).encode()
    provider.replies(sent, headers={"set-cookie": "a=b", "x-request-id": "theirs"})
    reply = weir.post(body, headers={"cookie": "secret", "openai-organization": "other"})

    request = provider.requests[0]
    assert request.body == body.replace(b"alph\\u0061", b"their-alpha").replace(b'": 8', b'":8')
    assert request.headers["authorization"] == f"Bearer {PROVIDER_KEY}"
    assert KEY not in str(request.headers) and not {"cookie", "openai-organization"} & set(request.headers)
    assert (reply.status, reply.body, reply.headers["set-cookie"]) == (200, sent, None)
    assert reply.headers["x-weir-target"] == "main/their-alpha"
    assert reply.headers["x-weir-attempts"] == "1"
    assert reply.headers["x-weir-cost-usd"] == "0.0004"
    assert reply.headers["x-weir-upstream-request-id"] == "theirs"


@pytest.mark.parametrize(
    ("kind", "field"), [("openai", "max_completion_tokens"), ("openai-compatible", "max_tokens")]
)
def test_exactly_one_cap_is_sent_under_the_upstreams_name(start, provider, kind, field):
    weir = start(upstream={"provider": kind})
    for given, cap, imposed in [
        ({"max_tokens": 8}, 8, None),
        ({"max_completion_tokens": 8}, 8, None),
        ({"max_tokens": 99, "max_completion_tokens": 8}, 8, None),
        ({"max_completion_tokens": 8, "max_tokens": 99}, 8, None),
        ({"max_completion_tokens": None, "max_tokens": 8}, 8, None),
        ({}, 8192, None),
        ({"max_tokens": 100_000}, 8192, "8192"),
    ]:
        reply = weir.post(given | chat())
        assert provider.requests[-1].json == chat(model="their-alpha") | {field: cap}
        assert reply.headers["x-weir-output-cap"] == imposed


def test_a_target_with_no_known_maximum_is_capped_and_says_so(start, provider):
    weir = start(target={"context_window": None, "max_output_tokens": None})
    assert weir.post(chat()).headers["x-weir-output-cap"] == "4096"
    assert provider.requests[0].json["max_tokens"] == 4096


def test_no_cap_is_added_that_might_not_fit_beside_the_prompt(start, provider):
    weir = start(target={"context_window": 8192})
    reply = weir.post(chat())
    assert "max_tokens" not in provider.requests[0].json
    assert weir.call(reply.id)["hold_tokens"] > 8192


@pytest.mark.parametrize(
    ("members", "param"),
    [
        ('"model":"cheap"', "model"),
        ('"mod\\u0065l":"cheap"', "model"),
        ('"Model":"cheap"', "model"),
        ('"max_tokens":1,"max_tokens":9999', "max_tokens"),
        ('"max_tokens":1,"MAX_TOKENS":9999', "max_tokens"),
        ('"max_to\u212aen\u017f":9999', "max_tokens"),
        ('"n":1,"n":100', "n"),
        ('"stream":true,"stream":false', "stream"),
        ('"messages":[]', "messages"),
        ('"stream":true,"stream_options":{"include_usage":true,"include_usage":false}', "include_usage"),
        ('"max_tokens":"8"', "max_tokens"),
        ('"max_tokens":-1', "max_tokens"),
        ('"max_tokens":0', "max_tokens"),
        ('"max_completion_tokens":1.5', "max_completion_tokens"),
        ('"n":129', "n"),
        ('"stream":"yes"', "stream"),
        ('"stream_options":[]', "stream_options"),
        ('"n_predict":9999', "n_predict"),
    ],
)
def test_a_body_that_could_be_read_two_ways_is_refused(weir, provider, members, param):
    reply = weir.post(f'{{"model":"alpha","messages":[],{members}}}'.encode())
    assert (reply.status, reply.error["param"], provider.requests) == (400, param, [])


def test_bad_json_is_refused_with_its_cause(weir, provider):
    start = b'{"model":"alpha","messages":[],"x":'
    for body, cause in [
        (b"", "empty"),
        (b"[]", "not a JSON object"),
        (b"model=alpha", "not a JSON object"),
        (b'{"messages":[]}', '"model" is required'),
        (b'{"model":"alpha"}', '"messages" is required'),
        (start + b'"\xff"}', "not UTF-8"),
        (start + b'"\\q"}', "unknown escape"),
        (start + b'"a\nb"}', "control character"),
        (start + b'"a}', "not closed"),
        (start + b"tru}", "misspelt"),
        (start + b"01}", "misspelt"),
        (start + b"NaN}", "misspelt"),
        (start + b"[1,]}", "not valid JSON"),
        (start + b"[1 2]}", "not valid JSON"),
        (start + b"[1}", "not valid JSON"),
        (start + b"1}{}", "more after the end"),
        (start + b"[" * 100_000 + b"]" * 100_000 + b"}", "nested more than 128 deep"),
    ]:
        reply = weir.post(body)
        assert reply.status == 400 and cause in reply.error["message"], body[:80]
        assert set(reply.error) == {"message", "type", "param", "code"}
    assert provider.requests == []


def test_a_body_saved_on_windows_is_the_same_request(weir, provider):
    assert (
        weir.post(
            b"\xef\xbb\xbf" + json.dumps(chat(), indent=1).replace("\n", "\r\n").encode() + b"\r\n"
        ).status
        == 200
    )
    assert provider.requests[0].body.startswith(b"{")
    assert provider.requests[0].json == chat(model="their-alpha", max_tokens=8192)


def test_an_unknown_model_names_the_nearest(weir):
    reply = weir.post(chat(model="alpah"))
    assert (reply.status, reply.error["code"]) == (404, "model_not_found")
    assert 'Did you mean "alpha"' in reply.error["message"]


def test_targets_share_calls_by_weight(start, provider):
    targets = [
        {"upstream": "main", "model": m, "weight": w, "price": PRICE}
        for m, w in [("a", 80), ("off", 0), ("b", 20)]
    ]
    weir = start(models={"alpha": {"targets": targets}})
    for _ in range(400):
        weir.post(chat())
    models = [request.json["model"] for request in provider.requests]
    assert "off" not in models and 260 < models.count("a") < 380


@pytest.mark.parametrize(
    "path", ["/v1/models", "/v1/models/alpha", "/v1/usage", "/v1/calls/x", "/v1/chat/completions"]
)
def test_every_api_route_needs_a_key(weir, path):
    method = "POST" if "chat" in path else "GET"
    for key in (None, "wrong", KEY[:-1], KEY + "x"):
        reply = weir.request(method, path, key=key)
        assert (reply.status, reply.error["code"]) == (401, "invalid_api_key")
        assert not key or key not in reply.body.decode()


def test_a_key_may_come_in_either_header(weir):
    for headers in [
        {"x-api-key": KEY},
        {"authorization": f"bearer  {KEY}"},
        {"authorization": "Bearer x", "x-api-key": KEY},
    ]:
        assert weir.post(chat(), key=None, headers=headers).status == 200


def test_health_needs_no_key(weir):
    assert weir.get("/healthz", None) == weir.get("/readyz", None) == {"status": "ok"}


def test_projects_see_only_their_own_spending(start):
    weir = start(projects={"other": {"keys": ["other-key"]}})
    reply = weir.post(chat())
    assert weir.usage("other-key")["calls"] == 0
    assert weir.request("GET", f"/v1/calls/{reply.id}", key="other-key").status == 404
    assert weir.request("GET", "/v1/usage?project=demo", key="other-key").status == 403
    assert weir.call(reply.id, ADMIN_KEY)["project"] == "demo"
    assert weir.get("/v1/usage?project=demo", ADMIN_KEY)["spent_usd"] == Decimal("0.0004")
    assert weir.post(chat(), key=ADMIN_KEY).status == 403


def test_a_providers_error_passes_unchanged_and_costs_nothing(weir, provider):
    error = b'{"error": {"message": "slow down", "code": 429}}'
    provider.replies(error, status=429, headers={"retry-after": "7"})
    for stream in (False, True):
        reply = weir.post(chat(stream=stream))
        assert (reply.status, reply.body, reply.headers["retry-after"]) == (429, error, "7")
        row = weir.call(reply.id)
        assert (row["status"], row["cause"], row["cost_usd"]) == ("failed", "rejected", 0)


def test_a_providers_page_is_served_as_text(weir, provider):
    provider.replies(b"<script>1</script>", status=502, headers={"content-type": "text/html"})
    assert weir.post(chat()).headers["content-type"].startswith("text/plain")


@pytest.mark.parametrize(
    ("stream", "body", "options", "cause"),
    [
        (False, b"<html>", {}, "not a JSON object"),
        (False, b"", {"status": 302, "headers": {"location": "http://127.0.0.1:9/"}}, "redirect"),
        (False, b"{}", {"headers": {"content-encoding": "gzip"}}, "compressed"),
        (False, b" " * 5000, {}, "max_reply_bytes"),
        (True, completion(), {}, "plain reply where a stream"),
    ],
)
def test_a_reply_that_cannot_be_relayed_is_a_502(start, provider, stream, body, options, cause):
    weir = start(upstream={"max_reply_bytes": 4096})
    provider.replies(body, **options)
    reply = weir.post(chat(stream=stream))
    assert reply.status == 502 and cause in reply.error["message"]


def test_the_providers_key_appears_nowhere(start, provider):
    """OPS-2"""
    weir = start(log_level="debug", upstream={"idle_timeout": "200ms"})
    echo = json.dumps({"error": {"message": f"Bad key {PROVIDER_KEY}"}}).encode()
    replies = []
    for script in [
        lambda x: x.reply(echo, status=404, headers={"x-request-id": PROVIDER_KEY}),
        lambda x: x.reply(echo.replace(b"/", b"\\/"), status=401),
        lambda x: x.stream(echo[:40], echo[40:], status=500),
        lambda x: x.stream(delta(PROVIDER_KEY), b"data: %b\n\n" % echo),
        lambda x: x.until_hang_up(),
    ]:
        provider.script = script
        replies += [weir.post(chat()), weir.post(chat(stream=True))]
    assert [reply.status for reply in replies] == [404, 404, 401, 401, 500, 500, 502, 200, 504, 504]
    assert replies[0].error["message"] == "Bad key [masked]"

    weir.stop()
    stored = b"".join(path.read_bytes() for path in weir.data.rglob("*") if path.is_file())
    everything = f"{[(str(reply.headers), reply.body) for reply in replies]} {weir.log} {stored}"
    assert "secret-0123456789" not in everything and KEY not in everything
    assert all("secret" not in request.target for request in provider.requests)


@pytest.mark.parametrize(
    ("base", "target"),
    [
        ("/team/v1", "/team/v1/chat/completions"),
        ("/team/v1/", "/team/v1/chat/completions"),
        ("/team/v1?api-version=3", "/team/v1/chat/completions?api-version=3"),
        ("", "/chat/completions"),
    ],
)
def test_the_base_url_is_joined_without_guessing(start, provider, base, target):
    """RTE-4"""
    start(upstream={"base_url": f"http://127.0.0.1:{provider.port}{base}"}).post(chat())
    assert provider.requests[0].target == target
