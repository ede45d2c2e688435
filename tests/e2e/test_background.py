"""OpenAI's background mode, through the official SDK."""

from itertools import islice

import openai
import pytest
from support.clients import Clients
from support.dialects import UPSTREAMS, Answer, speaking
from support.fleet import in_turn, refusing
from support.weir import wait_for

pytestmark = pytest.mark.contract

ASKED = {"model": "alpha", "input": "Hello", "background": True}


def finished(sdk, response):
    return wait_for(
        lambda: (now := sdk.responses.retrieve(response.id)).status not in ("queued", "in_progress") and now
    )


def stopping_after(count):
    async def script(exchange):
        await exchange.head()
        await exchange.pieces(*Answer("Good mor").events("chat")[:count])
        await exchange.until_hang_up()

    return script


@pytest.mark.parametrize("upstream", UPSTREAMS)
def test_a_background_response_is_polled_streamed_and_resumed(start, provider, upstream):
    weir = start(upstream=speaking(upstream))
    provider.script = Answer()
    with Clients(weir) as clients:
        sdk = clients.openai
        queued = sdk.responses.create(**ASKED)
        done = finished(sdk, queued)
        assert (queued.status, done.status, done.id, done.output_text) == (
            "queued",
            "completed",
            queued.id,
            "Hi there",
        )
        assert done.usage.output_tokens == 20 and "background" not in provider.requests[0].json

        events = list(sdk.responses.create(**ASKED, stream=True))
        response_id = events[0].response.id
        assert [each.sequence_number for each in events] == list(range(len(events)))
        assert (events[0].type, events[-1].type, events[-1].response.id) == (
            "response.created",
            "response.completed",
            response_id,
        )
        for after in range(len(events)):
            assert (
                list(sdk.responses.retrieve(response_id, stream=True, starting_after=after))
                == events[after + 1 :]
            )
        with sdk.responses.stream(response_id=response_id) as stream:
            assert stream.get_final_response().output_text == "Hi there"


def test_a_background_response_survives_a_crash(weir, provider):
    provider.script = in_turn(stopping_after(3), Answer("Good morning"))
    with Clients(weir) as clients, clients.openai.responses.create(**ASKED, stream=True) as stream:
        seen = list(islice(stream, 4))
    weir.kill()
    with Clients(weir.start()) as clients:
        seen += clients.openai.responses.retrieve(seen[0].response.id, stream=True, starting_after=3)
    assert [each.sequence_number for each in seen] == list(range(len(seen)))
    assert "restart" in [each.type for each in seen] and seen[-1].response.output_text == "Good morning"


def test_cancelling_stops_the_provider_and_a_failure_has_its_cause(weir, provider):
    provider.script = in_turn(stopping_after(2), refusing(400, "Bad"))
    with Clients(weir) as clients:
        sdk = clients.openai
        response = sdk.responses.create(**ASKED)
        wait_for(lambda: provider.requests)
        assert [sdk.responses.cancel(response.id).status for _ in range(2)] == ["cancelled"] * 2
        assert wait_for(lambda: provider.requests[0].hung_up)
        failed = finished(sdk, sdk.responses.create(**ASKED))
        assert (failed.status, failed.error.message) == ("failed", "Bad")


def test_a_background_response_can_be_continued_by_its_own_project(start, provider):
    weir = start(upstream=speaking("responses"), projects={"other": {"keys": ["weir-test-other-key"]}})
    provider.script = Answer(id="resp_theirs")
    with Clients(weir) as clients, Clients(weir, "weir-test-other-key") as others:
        first = finished(clients.openai, clients.openai.responses.create(**ASKED))
        more = ASKED | {"previous_response_id": first.id}
        assert clients.openai.responses.create(**more | {"background": False}).output_text == "Hi there"
        finished(clients.openai, clients.openai.responses.create(**more))
        assert [each.json.get("previous_response_id") for each in provider.requests] == [
            None,
            "resp_theirs",
            "resp_theirs",
        ]
        with pytest.raises(openai.NotFoundError):
            others.openai.responses.create(**more)
