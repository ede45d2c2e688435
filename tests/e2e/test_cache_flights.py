"""Identical calls in flight, which share one attempt."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support.crowd import crowd
from support.dialects import Answer
from support.fleet import in_turn, refusing
from support.provider import DONE, OPENING, STOP, cost, delta, usage_chunk
from support.weir import KEY, Reply, chat, events_of, text_of, wait_for

STREAM = chat(stream=True)


@pytest.fixture
def sharing(start, configure):
    """A stream that waits gets its headers at once, which shows that it has joined."""
    alpha = configure()["models"]["alpha"] | {"cache": {"exact": True}}
    return lambda **changes: start(models={"alpha": alpha}, server={"heartbeat_interval": "20ms"}, **changes)


async def begin(exchange):
    await exchange.head()
    await exchange.pieces(OPENING, delta("Good "))


async def finish(exchange):
    await exchange.pieces(delta("morning"), STOP, usage_chunk(100, 20), DONE)
    await exchange.end()


def join(weir, body=STREAM, **options):
    connection = weir.begin(body, **options)
    response = connection.getresponse()
    assert response.headers["x-weir-cache"] == "joined"
    return connection, response


def read_until(response, wanted):
    heard = b""
    while wanted not in heard:
        heard += (line := response.readline())
        assert line
    return heard


@pytest.mark.parametrize("forms", [[False], [True], [False, True]])
def test_a_thousand_identical_calls_reach_the_provider_once(sharing, provider, forms):
    weir = sharing(project={"limits": {"parallel": 8}}, threads=3)

    async def slowly(exchange):
        await asyncio.sleep(0.5)
        await Answer("Good morning")(exchange)

    provider.script = slowly
    replies = crowd(weir, [chat(stream=forms[number % len(forms)]) for number in range(1000)])
    assert [status == 200 and b"orning" in body for status, body in replies] == [True] * 1000
    totals = weir.settled_usage()
    assert (len(provider.requests), totals["calls"], totals["cache_hits"]) == (1, 1000, 999)
    assert (totals["spent_usd"], totals["saved_usd"]) == (cost(100, 20), 999 * cost(100, 20))


@pytest.mark.parametrize("first", ["stays", "hangs up", "times out"])
def test_a_stream_is_shared_live_whatever_its_first_caller_does(sharing, provider, first):
    weir = sharing()
    release = provider.gate(finish, begin)
    pilot = weir.begin(STREAM, headers={"x-weir-timeout": "1s"} if first == "times out" else {})
    led = pilot.getresponse()
    read_until(led, b"Good ")
    live, heard_live = join(weir)
    later, heard_later = join(weir, STREAM | {"stream_options": {"include_usage": True}})
    beginning = read_until(heard_live, b"Good ")
    if first == "times out":
        assert events_of(led.read())[-1]["error"]["code"] == "upstream_timeout"
    if first != "stays":
        pilot.close()
        weir.usage()
    release()
    events = events_of(beginning + heard_live.read())
    assert (text_of(events), events[-1]) == ("Good morning", "[DONE]")
    events = events_of(heard_later.read())
    assert (text_of(events), events[-2]["usage"]["total_tokens"]) == ("Good morning", 120)
    call = weir.call(heard_live.headers["x-request-id"])
    assert (call["cache"], call["saved_usd"], weir.usage()["spent_usd"]) == ("joined", *[cost(100, 20)] * 2)
    assert weir.post(chat()).headers["x-weir-cache"] == "hit" and len(provider.requests) == 1
    for connection in (pilot, live, later):
        connection.close()


def test_the_provider_is_stopped_once_everyone_has_left(sharing, provider):
    weir = sharing()

    async def script(exchange):
        await begin(exchange)
        await exchange.until_hang_up()

    provider.script = script
    with closing(weir.begin(STREAM)) as pilot:
        read_until(pilot.getresponse(), b"Good ")
        passenger, response = join(weir)
        read_until(response, b"Good ")
    passenger.close()
    wait_for(lambda: provider.requests[0].hung_up)
    assert weir.call(response.headers["x-request-id"])["status"] == "cancelled"
    assert weir.admin("GET", "/cache").json["entries"] == 0


def passengers_when_it_ends(weir, provider, ending):
    """The last events of one that follows the stream live, and all of one that waits for the whole."""

    async def end_and_recover(exchange):
        provider.script = Answer()
        await ending(exchange)

    release = provider.gate(end_and_recover, begin)
    with closing(weir.begin(STREAM)) as pilot:
        read_until(pilot.getresponse(), b"Good ")
        live, heard_live = join(weir)
        later, heard_later = join(weir, STREAM | {"stream_options": {"include_usage": True}})
        with closing(live), closing(later):
            read_until(heard_live, b"Good ")
            release()
            return events_of(heard_live.read()), events_of(heard_later.read())


def test_a_cut_is_an_error_to_those_who_had_some_and_a_new_try_for_the_rest(sharing, provider):
    async def cut(exchange):
        exchange.close()

    live, later = passengers_when_it_ends(sharing(), provider, cut)
    assert live[-1]["error"]["code"] == "upstream_cut"
    assert text_of(later) == "Hi there" and len(provider.requests) == 2


def test_when_the_first_fails_one_of_the_rest_takes_over(sharing, provider):
    weir = sharing()
    release = provider.gate(in_turn(refusing(500), Answer()))
    with closing(weir.begin(chat())) as pilot:
        wait_for(lambda: provider.requests)
        waiting = [join(weir) for _ in range(10)]
        release()
        assert pilot.getresponse().status == 500
    for connection, response in waiting:
        assert text_of(events_of(response.read())) == "Hi there"
        connection.close()
    assert len(provider.requests) == 2 and weir.usage()["cache_hits"] == 9


def test_an_answer_under_one_keys_cap_is_not_shared(sharing, provider):
    weir = sharing(project={"keys": [KEY, {"key": "capped", "per_call": {"output_tokens": 5}}]})
    release = provider.gate()
    with closing(weir.begin(chat(), key="capped")):
        wait_for(lambda: provider.requests)
        with closing(weir.begin(chat())) as other:
            wait_for(lambda: len(provider.requests) == 2)
            release()
            assert Reply.read(other.getresponse()).headers["x-weir-cache"] == "miss"


def test_a_first_caller_that_reads_nothing_holds_nobody_up(sharing, provider):
    weir = sharing()

    async def at_length(exchange):
        for _ in range(160):
            await exchange.pieces(delta("x" * 100_000))
        await finish(exchange)

    release = provider.gate(at_length, begin)
    with closing(weir.begin(STREAM)):
        wait_for(lambda: provider.requests)
        passenger, response = join(weir)
        release()
        assert len(text_of(events_of(response.read()))) == 16_000_012
        passenger.close()


def test_stopping_ends_every_passenger(sharing, provider):
    weir = sharing()
    weir.restart(weir.config | {"server": weir.config["server"] | {"drain_timeout": "50ms"}})
    provider.gate(finish, begin)
    with closing(weir.begin(STREAM)):
        wait_for(lambda: provider.requests)
        waiting = [join(weir) for _ in range(4)]
        weir.stop()
    for connection, response in waiting:
        assert "error" in events_of(response.read())[-1]
        connection.close()


def test_seeded_comings_and_goings_never_give_a_wrong_or_short_answer(sharing, provider):
    weir, chance = sharing(threads=3, cache={"ttl": "30ms"}), random.Random(7)

    async def fitfully(exchange):
        events = Answer(exchange.json["messages"][0]["content"] * 3).events("chat")
        await asyncio.sleep(chance.random() / 50)
        if chance.random() < 0.15:
            return await exchange.reply({"error": {"message": "no"}}, status=500)
        if not exchange.json["stream"]:
            return await Answer(exchange.json["messages"][0]["content"] * 3)(exchange)
        await exchange.head()
        for event in events:
            await asyncio.sleep(0.003)
            if chance.random() < 0.03:
                return exchange.close()
            await exchange.pieces(event)
        await exchange.end()

    def visit(seed):
        own = random.Random(seed)
        text, stream = own.choice("ab"), own.random() < 0.7
        with closing(weir.begin(chat(text, stream=stream))) as connection:
            if own.random() < 0.3:
                return None
            reply = Reply.read(connection.getresponse())
        if reply.status != 200 or (stream and reply.events[-1] != "[DONE]"):
            assert "error" in (reply.events[-1] if reply.status == 200 else reply.json)
            return None
        assert (
            text_of(reply.events) if stream else reply.json["choices"][0]["message"]["content"]
        ) == text * 3
        return reply.headers["x-weir-cache"]

    provider.script = fitfully
    with ThreadPoolExecutor(12) as pool:
        assert {"miss", "joined"} <= set(pool.map(visit, range(600)))
    assert weir.settled_usage()["held_usd"] == 0


def test_a_stuck_attempt_does_not_swallow_its_callers_retry(sharing, provider):
    weir = sharing()
    provider.script = in_turn(lambda exchange: exchange.until_hang_up(), Answer())
    assert weir.post(chat(), headers={"x-weir-timeout": "100ms"}).status == 504
    assert weir.post(chat()).status == 200
    provider.loop.call_soon_threadsafe(provider.requests[0].close)


def test_an_answer_that_cannot_be_stored_is_only_for_those_who_followed_it(sharing, provider):
    async def end_with_no_reason(exchange):
        await exchange.pieces(DONE)
        await exchange.end()

    live, later = passengers_when_it_ends(sharing(), provider, end_with_no_reason)
    assert (live, text_of(later)) == (["[DONE]"], "Hi there")
