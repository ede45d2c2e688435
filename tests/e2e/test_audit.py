"""The audit logs of changes and of calls."""

import signal

import pytest
from support.jobs import submit
from support.provider import completion, delta, usage_chunk
from support.telemetry import records
from support.weir import ADMIN_KEY, KEY, chat, run, wait_for

TOKEN = "ghp_" + "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1eF3hJ5"


def test_every_way_of_changing_things_is_audited(start):
    weir = start(jobs={"max_running": 0})
    path = weir.data / "audit.jsonl"
    assert weir.admin("POST", "/projects", {"name": "new"}).status == 201
    secret = weir.admin("POST", "/projects/new/keys", {"name": "ci"}).json["key"]
    assert weir.admin("DELETE", "/projects/absent").status == 404 and weir.admin("GET", "/keys").status == 200
    first, second = submit(weir, chat()), submit(weir, chat())
    assert weir.request("POST", f"/v1/jobs/{first}/cancel", key=ADMIN_KEY).status == 200
    assert weir.request("POST", f"/v1/jobs/{second}/cancel", key=KEY).status == 200
    assert run("keys", "rotate", "new/ci", "--data-dir", weir.data).returncode == 0
    weir.process.send_signal(signal.SIGHUP)
    wait_for(lambda: len(records(path)) == 5)
    weir.stop()
    assert run("keys", "revoke", "new/ci", "--config", weir.config_path).returncode == 0
    assert [(each["actor"], each["action"]) for each in records(path)] == [
        ("admin_key", "POST /admin/projects"),
        ("admin_key", "POST /admin/projects/new/keys"),
        ("admin_key", f"POST /v1/jobs/{first}/cancel"),
        ("command", "POST /admin/projects/new/keys/ci/rotate"),
        ("config_file", "reload"),
        ("command", "POST /admin/projects/new/keys/ci/revoke"),
    ]
    assert records(path)[0]["body"] == {"name": "new"}
    assert secret not in path.read_text() and path.stat().st_mode & 0o077 == 0


def test_a_change_that_cannot_be_audited_goes_to_the_log(weir):
    (weir.data / "audit.jsonl").mkdir()
    assert weir.admin("POST", "/projects", {"name": "new"}).status == 201
    assert '"action":"POST /admin/projects"' in weir.log


def test_prompts_are_written_nowhere_by_default(start):
    weir = start(log_level="debug")
    assert weir.post(chat("A private prompt")).status == 200
    weir.stop()
    assert not [
        path
        for path in [weir.log_path, *weir.data.rglob("*")]
        if path.is_file() and b"private" in path.read_bytes()
    ]


@pytest.fixture
def audited(start, tmp_path):
    path = tmp_path / "calls.jsonl"
    weir = start(audit={"calls_file": str(path), "max_body_bytes": "64KiB"})

    def post(body, **options):
        count = len(records(path))
        reply = weir.post(body, **options)
        record = wait_for(lambda: records(path)[count:])[0]
        assert record["request_id"] == reply.id
        return record

    return post


MASKED = {
    f"Use\n{TOKEN}\nnow": "Use\n[masked]\nnow",
    "Write to ann.o'neil+x@mail.example.co.uk.": "Write to [email].",
    "Call +44 20 7946 0958, (415) 555-2671 or 415.555.2671": "Call [phone], [phone] or [phone]",
    "Pay 4111 1111 1111 1111 12/29 or 378282246310005": "Pay [card] 12/29 or [card]",
    "To DE89 3704 0044 0532 0130 00 EUR": "To [iban] EUR",
    r'{"a": "x\n4111 1111 1111 1111\t078 05 1120\u53f7203.0.113.9"}': r'{"a": "x\n[card]\t[ssn]\u53f7[ip]"}',
    "给josé@münchen.de或bob%40example.com": "给[email]或[email]",
    "SSN 078-05-1120 from 203.0.113.9.": "SSN [ssn] from [ip].",
}
KEPT = 'On 2027-01-04 order 4111111111111112 cost 0.4111111111111111 in v1.2.3 at a@b, 1.2.3.4.5, é\u2028"\\'


def test_secrets_and_personal_data_are_masked(audited, provider):
    reply = completion("Mail bob@example.com")
    reply["choices"][0]["logprobs"] = {
        "content": [{"token": "bob"}, {"token": "@example"}, {"token": ".com"}]
    }
    provider.replies(reply)
    messages = [{"role": "user", "content": text} for text in (*MASKED, KEPT)]
    extra = {
        "password": "tr0ub4dor&3xkcd",
        "api_key": TOKEN[4:] * 9,
        "card": 4111111111111111,
        "ann@example.com": 1.5,
    }
    record = audited(chat(messages=messages, metadata=extra), headers={"x-weir-user": "ann@example.com"})
    assert [each["content"] for each in record["request"]["messages"]] == [*MASKED.values(), KEPT]
    assert record["request"]["metadata"] == {
        "password": "[masked]",
        "api_key": "[masked]",
        "card": "[masked]",
        "[email]": 1.5,
    }
    assert record["reply"]["choices"][0]["message"]["content"] == "Mail [email]" and "bob" not in str(record)
    assert (record["project"], record["result"], record["user"]) == ("demo", "ok", "[email]")


def test_a_secret_that_is_split_between_events_is_masked(audited, provider):
    provider.streams(
        delta("It is " + TOKEN[:9]),
        delta(TOKEN[9:] + " for ann@exa"),
        delta("mple.com", "stop"),
        usage_chunk(1, 9),
    )
    assert (
        audited(chat(stream=True))["reply"]["choices"][0]["message"]["content"]
        == "It is [masked] for [email]"
    )


def test_a_body_past_the_limit_is_left_out(audited):
    record = audited(chat("word " * 20_000))
    assert (
        record["too_large"] and record["request"] is None and record["reply"]["object"] == "chat.completion"
    )


def test_a_file_that_cannot_be_written_is_refused(weir, tmp_path):
    weir.configure(weir.config | {"audit": {"calls_file": str(tmp_path / "absent/calls.jsonl")}})
    assert "audit.calls_file" in weir.admin("POST", "/reload").error["message"]
    weir.stop()
    assert "audit.calls_file" in run("serve", "--config", weir.config_path).stderr
