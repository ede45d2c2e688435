"""Real providers' exchanges, replayed."""

import json
import random
import re

import pytest
from support.weir import events_of


def recorded_chats(corpus):
    for line in (corpus / "recordings/openai-chat.jsonl").read_text().splitlines():
        recording = json.loads(line.replace("<MASSIVE_TEXT>", "a" * 1_000_000))
        response = recording["response"]
        response["body"] = response["body"].encode()
        response["is_stream"] = "event-stream" in response["headers"].get("content-type", "")
        yield recording


def billed_tokens(response):
    """The prompt and the output, by the last report, or None. Written apart from Weir's own reading."""
    documents = events_of(response["body"]) if response["is_stream"] else [json.loads(response["body"])]
    reports = [d.get("usage") or d.get("x_groq", {}).get("usage") for d in documents if d != "[DONE]"]
    report = next((report for report in reversed(reports) if report and report["total_tokens"]), None)
    if not report:
        return None
    audio = (report.get("prompt_tokens_details") or {}).get("audio_tokens") or 0
    audio_is_apart = report["prompt_tokens"] + report["completion_tokens"] + audio == report["total_tokens"]
    prompt = report["prompt_tokens"] + audio * audio_is_apart
    return prompt, report["total_tokens"] - prompt


def expected_events(recording):
    asked = (recording["request"]["body"].get("stream_options") or {}).get("include_usage")
    events = [event for event in events_of(recording["response"]["body"]) if event != "[DONE]"]
    events = [event for event in events if asked or event.get("choices") or not event.get("usage")]
    return events if "error" in events[-1] else [*events, "[DONE]"]


def cut_at_random(body):
    chance = random.Random(len(body))
    cuts = sorted(chance.randint(0, len(body)) for _ in range(len(body) // 100 + 3))
    return [body[start:end] for start, end in zip([0, *cuts], [*cuts, len(body)], strict=True)]


CUTS = {
    "whole": lambda body: [body],
    "bytes": lambda body: [body[i : i + 1] for i in range(len(body))],
    "line ends": lambda body: re.split(rb"(?<=[\r\n])", body),
    "random": cut_at_random,
}


@pytest.mark.parametrize("cut", CUTS)
def test_every_recorded_chat_replays_intact_with_its_usage(start, provider, corpus, cut):
    weir = start(target={"max_output_tokens": 100_000, "context_window": 2_000_000})
    replayed = 0
    for recording in recorded_chats(corpus):
        request, response, name = recording["request"]["body"], recording["response"], recording["id"]
        headers = {"content-type": response["headers"].get("content-type", "text/plain")}
        provider.streams(*CUTS[cut](response["body"]), status=response["status"], headers=headers)
        reply = weir.post(request | {"model": "alpha"})

        edited = {"model", "max_tokens", "max_completion_tokens", "stream_options"}
        sent = provider.requests.pop().json
        assert {k: sent[k] for k in sent.keys() - edited} == {
            k: request[k] for k in request.keys() - edited
        }, name
        assert reply.status == response["status"], name
        if response["is_stream"] and response["status"] == 200:
            assert reply.events == expected_events(recording), name
        else:
            assert reply.body == response["body"], name

        row = weir.call(reply.id)
        billed = (0, 0) if response["status"] >= 400 else billed_tokens(response)
        assert row["estimated"] == (billed is None), name
        assert (row["input_tokens"], row["output_tokens"]) == billed if billed else row["cost_usd"] > 0, name
        replayed += 1
    assert replayed == 165
