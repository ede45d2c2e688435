"""Alerts go once, to a signed webhook or a Slack-style URL."""

import base64
import json
import time

import openai
import pytest
from support.dialects import Answer
from support.fleet import in_turn, refusing
from support.jobs import ended, submit
from support.provider import Provider
from support.redis import Redis
from support.weir import KEY, Weir, chat, wait_for

SECRET = "whsec_" + base64.b64encode(b"0123456789abcdef0123").decode()
POOR_KEY = "weir-test-poor-key"
POOR = {"poor": {"keys": [POOR_KEY], "budgets": [{"usd": 0, "per": "total"}]}}


class Receiver(Provider):
    def settings(self, **more):
        return {"webhooks": {"ops": {"url": self.url, "secret": SECRET}}, "check_every": "10ms"} | more

    def alerts(self, kind):
        return [alert for each in list(self.requests) if (alert := json.loads(each.body))["type"] == kind]

    def await_one(self, kind):
        return wait_for(lambda: self.alerts(kind))[0]


@pytest.fixture
def receiver():
    with Receiver() as running:
        running.replies({})
        yield running


def spend(weir, provider, tokens):
    provider.script = Answer(input_tokens=tokens - 1, output_tokens=1)
    assert weir.post(chat("x" * tokens, max_tokens=1)).status == 200


def thresholds(receiver):
    return sorted(
        (each["data"]["budget"]["per"], each["data"]["threshold"])
        for each in receiver.alerts("budget.threshold")
    )


def test_each_threshold_is_told_once_even_across_a_restart(start, provider, receiver):
    budgets = [{"tokens": 50_000, "per": "day"}, {"tokens": 57_000, "per": "week"}]
    weir = start(alerts=receiver.settings(), project={"budgets": budgets}, projects=POOR)
    spend(weir, provider, 41_000)
    alert = receiver.await_one("budget.threshold")
    assert alert["message"] == "The project demo has passed 80% of its budget (day): 41000 of 50000 tokens."
    assert (alert["data"]["project"], alert["data"]["key"], alert["data"]["used"]) == ("demo", None, 41_000)
    spend(weir.restart(), provider, 10)
    spend(weir, provider, 7000)
    wait_for(lambda: len(thresholds(receiver)) >= 3)
    assert {weir.post(chat(), key=POOR_KEY).status for _ in range(5)} == {429}
    assert receiver.await_one("budget.refusing")["data"] == {"project": "poor"}
    weir.stop()
    assert (
        thresholds(receiver) == [("day", 0.8), ("day", 0.95), ("week", 0.8)] and len(receiver.requests) == 4
    )
    with openai.OpenAI(api_key=KEY, webhook_secret=SECRET) as sdk:
        for each in receiver.requests:
            sdk.webhooks.verify_signature(each.body, each.headers)


def test_two_nodes_tell_it_once(tmp_path, configure, provider, receiver):
    for name in ("redis", "a", "b"):
        (tmp_path / name).mkdir()
    with Redis(tmp_path / "redis") as redis:
        config = configure(
            redis=redis.url,
            alerts=receiver.settings(),
            project={"budgets": [{"tokens": 50_000, "per": "total"}]},
        )
        with Weir(tmp_path / "a", config) as a, Weir(tmp_path / "b", config) as b:
            spend(a, provider, 41_000)
            wait_for(lambda: all((node.data / "alerts.sent").exists() for node in (a, b)))
    assert thresholds(receiver) == [("total", 0.8)]


def test_an_alert_is_tried_again_under_the_same_id(start, receiver):
    receiver.script = in_turn(refusing(500), lambda exchange: exchange.reply({}))
    start(alerts=receiver.settings(), projects=POOR).post(chat(), key=POOR_KEY)
    first, second = wait_for(lambda: len(receiver.requests) == 2 and receiver.requests)
    assert (first.headers["webhook-id"], first.body) == (second.headers["webhook-id"], second.body)


def test_slack_gets_text_that_stays_text(start, receiver):
    weir = start(
        alerts={"slack": {"ops": f"{receiver.url}/T0/hidden"}, "check_every": "10ms"},
        projects={"<!channel>&": POOR["poor"]},
    )
    weir.post(chat(), key=POOR_KEY)
    (request,) = wait_for(lambda: receiver.requests)
    assert request.json["text"] == "Weir: A budget is refusing calls of the project &lt;!channel&gt;&amp;."
    assert request.target == "/v1/T0/hidden" and "hidden" not in weir.log


def test_an_open_breaker_and_dead_letters_are_told(start, provider, receiver):
    weir = start(alerts=receiver.settings(), breaker={"failures": 1}, jobs={"deliveries": 1})
    provider.script = refusing(500)
    assert ended(weir, submit(weir, chat()))["status"] == "failed"
    assert receiver.await_one("breaker.open")["data"] == {"upstream": "main", "target_model": "their-alpha"}
    assert receiver.await_one("jobs.dead")["data"] == {"project": "demo"}
    weir.stop()
    assert len(receiver.requests) == 2


def test_only_sustained_429s_are_told(start, provider, receiver):
    weir = start(alerts=receiver.settings(throttled_for="1s"), projects=POOR)
    provider.script = refusing(429)
    assert weir.post(chat()).status == weir.post(chat(), key=POOR_KEY).status == 429
    receiver.await_one("budget.refusing")
    assert len(receiver.requests) == 1
    alerts = wait_for(lambda: weir.post(chat()) and receiver.alerts("target.throttled"))
    assert alerts[0]["data"] == {"upstream": "main", "target_model": "their-alpha"}


def test_a_spike_and_an_overrun_are_told(start, provider, receiver):
    weir = start(alerts=receiver.settings(spike_window="20ms", spike_usd=0.01))
    provider.script = Answer(output_tokens=5000)

    def spike():
        time.sleep(0.3)  # The quiet that makes it one.
        return receiver.alerts("cost.spike") or not weir.post(chat(max_tokens=10))

    assert wait_for(spike)[0]["data"]["project"] == "demo"
    assert receiver.await_one("cost.overrun")["data"] == {"project": "demo"}


def test_what_happens_just_before_a_stop_is_told(start, receiver):
    weir = start(alerts=receiver.settings(check_every="1h"), projects=POOR)
    weir.post(chat(), key=POOR_KEY)
    weir.stop()
    assert len(receiver.alerts("budget.refusing")) == 1
