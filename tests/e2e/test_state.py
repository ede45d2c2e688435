"""Whatever a provider keeps or seals belongs to the project that it was made for."""

import base64
import json

import pytest
from support.clients import Clients, continued
from support.dialects import PAIRS, Answer, named, question, speaking

pytestmark = pytest.mark.contract

TOOL_CALL = [("call_a", "f", {})]
USER = {"role": "user", "content": "q"}


@pytest.fixture
def twins(start, configure):
    """A model with two targets of one dialect, and two projects."""

    def make(dialect):
        usual = configure(upstream=speaking(dialect))
        targets = [usual["models"]["alpha"]["targets"][0] | {"upstream": name} for name in ("main", "twin")]
        return start(
            upstream=speaking(dialect),
            upstreams={"twin": usual["upstreams"]["main"]},
            models={"alpha": {"targets": targets}},
            projects={"other": {"keys": ["other"]}},
        )

    return make


@pytest.mark.parametrize("stream", [False, True])
def test_a_stored_response_goes_home_and_is_its_projects_alone_even_after_a_crash(twins, provider, stream):
    weir, homes = twins("responses"), {}
    for number in range(8):
        provider.script = Answer(id=f"resp_{number}")
        homes[f"resp_{number}"] = weir.ask("responses", question("responses", stream=stream)).headers[
            "x-weir-target"
        ]
    provider.script = Answer(id="later")
    for _ in range(2):
        before = len(provider.requests)
        for previous, home in homes.items():
            body = question("responses", previous_response_id=previous)
            assert weir.ask("responses", body).headers["x-weir-target"] == home
            assert weir.ask("responses", body, key="other").error["param"] == "previous_response_id"
        assert weir.ask("responses", question("responses", previous_response_id="unheard")).status == 400
        assert (
            weir.ask(
                "responses",
                question("responses", input=[{"type": "item_reference", "id": "msg_1"}]),
                key="other",
            ).status
            == 400
        )
        assert len(provider.requests) == before + 8
        weir.kill()
        weir.start()


@pytest.mark.parametrize(("client", "upstream"), [pair for pair in PAIRS if pair[1] != "chat"])
def test_signed_reasoning_goes_home_and_is_its_projects_alone(twins, provider, client, upstream):
    weir = twins(upstream)
    with Clients(weir) as clients:
        for number in range(6):
            provider.script = Answer(calls=TOOL_CALL, thinking="t", signature=f"signed/{number}")
            body = continued(client, question(client), clients.ask(client, question(client), number % 2))
            provider.script = Answer()
            assert (
                weir.ask(client, body).status == 200
                and f"signed/{number}".encode() in provider.requests[-1].body
            )
            escaped = json.dumps(body).replace("signed/", "signed\\/").encode()
            assert weir.ask(client, escaped, key="other").status == 403


def check_kept(weir, provider, client, first, body, status):
    """`body` goes where `first` was answered, and another project's is refused."""
    provider.script = Answer(id="later")
    for _ in range(6):
        reply = weir.ask(client, body)
        assert (reply.status, reply.headers["x-weir-target"]) == (200, first.headers["x-weir-target"])
    before = len(provider.requests)
    assert weir.ask(client, body, key="other").status == status and len(provider.requests) == before


def serve_message(provider, stream, block=None, delta=None, **ending):
    whole = Answer().messages()[0] | {"id": "msg_own"}
    if not stream:
        return provider.replies(whole | ending | ({"content": [block | (delta or {})]} if block else {}))
    events = [{"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}]
    events += [{"type": "content_block_start", "index": 0, "content_block": block}] * bool(block)
    events += [{"type": "content_block_delta", "index": 0, "delta": delta}] * bool(delta)
    events += [
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"} | ending},
        {"type": "message_stop"},
    ]
    return provider.streams(*map(named, events))


@pytest.mark.parametrize("stream", [False, True])
def test_threads_and_resumption_tokens(twins, provider, stream):
    weir = twins("messages")
    thread = question("messages", thread={"type": "continue", "previous_message_id": "msg_own"})
    serve_message(provider, stream)
    weir.ask("messages", question("messages", stream=stream))
    assert weir.ask("messages", thread).error["message"].startswith('"thread.previous_message_id"')
    first = weir.ask("messages", question("messages", stream=stream, thread={"type": "create"}))
    check_kept(weir, provider, "messages", first, thread, 400)

    serve_message(provider, stream, stop_details={"resumption": {"type": "available", "token": "T"}})
    first = weir.ask("messages", question("messages", stream=stream, resumption={"type": "enabled"}))
    check_kept(
        weir,
        provider,
        "messages",
        first,
        question("messages", resumption={"type": "enabled", "token": "T"}),
        400,
    )


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("block", "delta"),
    [
        ({"type": "compaction"}, {"encrypted_content": "sealed"}),
        ({"type": "compaction", "signature": "sealed"}, None),
        ({"type": "advisor_tool_result", "content": {"encrypted_content": "sealed"}}, None),
    ],
)
def test_sealed_blocks(twins, provider, block, delta, stream):
    weir = twins("messages")
    serve_message(provider, stream, block, delta)
    first = weir.ask("messages", question("messages", stream=stream))
    turns = [{"role": "assistant", "content": [block | (delta or {})]}, USER]
    check_kept(weir, provider, "messages", first, question("messages", messages=turns), 403)


def test_a_shells_container(twins, provider):
    weir = twins("responses")
    environment = {"type": "container_reference", "container_id": "cntr_own"}
    provider.replies(
        Answer().responses()[0] | {"output": [{"type": "shell_call", "environment": environment}]}
    )
    first = weir.ask("responses", question("responses"))
    for fields in [
        {"tools": [{"type": "shell", "environment": environment}]},
        {"tools": [{"type": "code_interpreter", "container": "cntr_own"}]},
        {"input": [{"type": "shell_call", "environment": environment}]},
        {"input": [{"type": "code_interpreter_call", "container_id": "cntr_own"}]},
    ]:
        check_kept(weir, provider, "responses", first, question("responses", **fields), 403)


def test_no_other_member_hides_an_items_id(twins, provider):
    weir = twins("responses")
    provider.script = Answer()
    weir.ask("responses", question("responses"))
    for more, status in [
        ({"type": "item_reference", "encrypted_content": "x"}, 400),
        ({"encrypted_content": "x"}, 400),
        ({"role": None}, 400),
        ({"role": "user"}, 400),
        ({"type": "web_search_call", "encrypted_content": "x"}, 403),
    ]:
        body = question("responses", input=[{"id": "msg_1"} | more])
        assert [weir.ask("responses", body, key="other").status, weir.ask("responses", body).status] == [
            status,
            200,
        ]


def call_with(call_id="c", **more):
    call = {"id": call_id, "type": "function", "function": {"name": "f", "arguments": "{}"}} | more
    return question("chat", messages=[USER, {"role": "assistant", "tool_calls": [call]}])


def blocks(*content):
    return question("messages", messages=[USER, {"role": "assistant", "content": list(content)}, USER])


@pytest.mark.parametrize("client", ["chat", "responses", "messages"])
def test_a_signature_is_its_projects_in_any_wrapping(twins, provider, client):
    weir = twins("messages")
    provider.script = Answer(calls=[("c", "f", {})], thinking="t", signature="own")
    assert weir.ask(client, question(client)).status == 200
    provider.script = Answer()
    cargo = base64.urlsafe_b64encode(b"weir~a~~decoy\n\nweir~a~label~own\nt\n").decode().rstrip("=")
    for dialect, body in [
        ("messages", blocks({"type": "thinking", "thinking": "t", "signature": "own"})),
        ("messages", blocks({"type": "redacted_thinking", "signature": "decoy", "data": "own"})),
        (
            "responses",
            question("responses", input=[{"type": "reasoning", "encrypted_content": "weir~x~~own"}, USER]),
        ),
        ("chat", call_with(f"c__weir_{cargo}")),
    ]:
        assert [weir.ask(dialect, body, key="other").status, weir.ask(dialect, body).status] == [403, 200]


@pytest.mark.parametrize("client", ["chat", "responses", "messages"])
@pytest.mark.parametrize("is_on_call", [False, True])
def test_signatures_from_a_chat_upstream_come_back_and_are_owned(twins, provider, client, is_on_call):
    weir = twins("chat")
    whole, extra = Answer(calls=[("c", "f", {})]).chat()[0], {"google": {"thought_signature": "own"}}
    message, details = whole["choices"][0]["message"], [{"type": "reasoning.encrypted", "data": "detail"}]
    (message["tool_calls"][0] if is_on_call else message)["extra_content"] = extra
    message["reasoning_details"] = details
    provider.replies(whole)
    with Clients(weir) as clients:
        body = continued(client, question(client), clients.ask(client, question(client), False))
    provider.script = Answer()
    assert weir.ask(client, body).status == 200
    if client != "chat":
        assert provider.requests[-1].json["messages"][1]["tool_calls"][0]["extra_content"] == extra
    bare = question("chat", messages=[{"role": "assistant", "reasoning_details": details}])
    for each in (bare, call_with(extra_content=extra)):
        assert [weir.ask("chat", each, key="other").status, weir.ask("chat", each).status] == [403, 200]


def test_a_turn_goes_with_the_last_of_its_blocks(start, provider):
    weir = start(upstream=speaking("messages"))
    provider.script = Answer()
    foreign, own = ({"type": "thinking", "thinking": "t", "signature": each} for each in ("weir~r~~x", "y"))
    for content, left in [
        ([foreign], []),
        ([foreign] * 3, []),
        ([foreign, own], [own]),
        ([own, foreign], [own]),
    ]:
        assert weir.ask("messages", blocks(*content)).dropped == {"thinking"}
        kept = [{"role": "assistant", "content": left}] * bool(left)
        assert provider.requests[-1].json["messages"] == [USER, *kept, USER]


def test_the_signatures_in_a_request_are_bounded(start):
    weir = start(upstream=speaking("messages"))
    cargo = base64.urlsafe_b64encode(b"weir~a~~s\n\n" * 65_537).decode().rstrip("=")
    assert "at most 65536" in weir.ask("chat", call_with(f"c__weir_{cargo}")).error["message"]
