"""Changing the config of a running gateway, and stopping it."""

import signal
import threading
from contextlib import closing

import pytest
from support.crowd import crowd
from support.fleet import model, refusing
from support.provider import DONE, OPENING, STOP, cost, delta, usage_chunk
from support.weir import KEY, chat, events_of, text_of, wait_for

NEW_KEY = "weir-test-newer-key"


def half_a_stream(weir, provider):
    """Returns the function that lets it end, and gives its text."""

    async def first(exchange):
        await exchange.head()
        await exchange.pieces(OPENING, delta("Good "))

    async def rest(exchange):
        await exchange.pieces(delta("morning"), STOP, usage_chunk(100, 20), DONE)
        await exchange.end()

    usual = provider.script
    release = provider.gate(rest, first)
    connection = weir.begin(chat(stream=True))
    response = connection.getresponse()
    provider.script = usual

    def finish():
        release()
        with closing(connection):
            events = events_of(response.read())
        assert events[-1] == "[DONE]"
        return text_of(events)

    return finish


WAYS = {
    "signal": lambda weir: weir.process.send_signal(signal.SIGHUP),
    "admin": lambda weir: weir.admin("POST", "/reload"),
    "file": lambda weir: None,
}


@pytest.mark.contract
@pytest.mark.parametrize("way", WAYS)
def test_ops_3_a_reload_changes_routes_keys_prices_and_limits_and_cuts_nothing(
    start, provider, configure, way
):
    weir = start(project={"budgets": [{"usd": 1, "per": "total"}]}, watch=way == "file")
    weir.post(chat())
    finish = half_a_stream(weir, provider)
    changed = configure(
        target={"upstream": "other", "price": {"input": 4, "output": 20}},
        project={
            "keys": [NEW_KEY],
            "budgets": [{"usd": 2, "per": "total"}],
            "limits": {"requests_per_minute": 1},
        },
    )
    weir.configure(changed | {"upstreams": {"other": changed["upstreams"]["main"]}})
    WAYS[way](weir)
    wait_for(lambda: "reloaded" in weir.log)
    assert weir.post(chat()).status == 401
    assert weir.post(chat(), key=NEW_KEY).headers["x-weir-target"] == "other/their-alpha"
    assert weir.post(chat(), key=NEW_KEY).status == 429
    assert finish() == "Good morning"
    usage = weir.settled_usage(NEW_KEY)
    assert (usage["calls"], usage["spent_usd"]) == (3, 4 * cost(100, 20))
    assert usage["budgets"][0]["available_usd"] == 2 - 4 * cost(100, 20)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("text", "said"), [("modles: {}", "modles"), ("models: [", "weir.yaml"), ("", "weir.yaml")]
)
def test_ops_3_a_bad_file_leaves_the_old_config_running(start, way, text, said):
    weir = start(watch=way == "file")
    weir.config_path.write_text(text)
    reply = WAYS[way](weir)
    assert not reply or (reply.status == 400 and said in reply.error["message"])
    assert said in wait_for(lambda: weir.log.partition("the old config stays in force")[2])
    assert weir.post(chat()).status == 200


def test_a_reload_names_what_needs_a_restart_and_only_the_admin_may_ask(weir):
    assert weir.request("POST", "/admin/reload").status == weir.request("GET", "/admin/targets").status == 403
    assert weir.admin("POST", "/reload").json == {"status": "reloaded", "needs_restart": None}
    weir.configure(weir.config | {"threads": 3, "listen": "127.0.0.1:1"})
    assert weir.admin("POST", "/reload").json["needs_restart"] == "listen, threads"


def test_a_reload_keeps_breakers_rate_buckets_and_keys_made_through_the_api(fleet):
    weir = fleet.start(model("a"), breaker={"failures": 1}, project={"limits": {"requests_per_minute": 1}})
    made = weir.admin("POST", "/projects/demo/keys", {"name": "made"}).json["key"]
    fleet.scripts["a"] = refusing(500)
    assert weir.post(chat()).status == 500
    assert weir.admin("POST", "/reload").status == 200
    assert fleet.state("a")["breaker"] == "open" and weir.post(chat(), key=made).status == 429


def test_reloads_under_load_lose_no_call_and_no_cent(weir):
    replies = []
    load = threading.Thread(target=lambda: replies.extend(crowd(weir, [chat(stream=True), chat()] * 500, 16)))
    load.start()
    while load.is_alive():
        assert weir.admin("POST", "/reload").status == 200
    assert [status for status, _ in replies] == [200] * 1000
    assert weir.settled_usage()["spent_usd"] == 1000 * cost(100, 20)


def test_ops_3_sigterm_fails_readiness_and_then_drains_and_flushes(start, provider):
    weir = start(server={"drain_delay": "10m"})
    weir.process.terminate()
    wait_for(lambda: weir.request("GET", "/readyz").status == 503)
    assert weir.get("/healthz") and weir.post(chat()).status == 200

    weir.restart(weir.config | {"server": {}})
    finish = half_a_stream(weir, provider)
    weir.process.terminate()
    wait_for(lambda: weir.log.count("stopping on SIGTERM") == 2)
    assert finish() == "Good morning" and weir.process.wait() == 0
    usage = weir.restart().usage(KEY)
    assert (usage["calls"], usage["spent_usd"], usage["unsettled_usd"]) == (2, 2 * cost(100, 20), 0)
