"""Calls that outlive their connections."""

import base64
import json
import sqlite3
from contextlib import closing
from itertools import islice

import openai
import pytest
from support.dialects import PAIRS, Answer, question, speaking
from support.fleet import in_turn, model, refusing, stalling
from support.jobs import ASYNC, all_events, ended, following, half_spoken, job_of, spoken, submit
from support.provider import DONE, OPENING, STOP, Exchange, Provider, chunk, cost, delta
from support.weir import ADMIN_KEY, KEY, chat, wait_for

pytestmark = pytest.mark.contract

OTHER_KEY = "weir-test-other-key"
OTHER = {"other": {"keys": [OTHER_KEY]}}
HASTY = {"backoff": "1ms"}
PAUSED = {"max_running": 0}


def change(weir, **settings):
    weir.configure(weir.config | settings)
    assert weir.admin("POST", "/reload").status == 200


def prompts(provider):
    return [each.json["messages"][0]["content"] for each in provider.requests]


def test_a_job_is_accepted_run_and_charged(weir):
    reply = weir.post(chat(), headers=ASYNC | {"x-weir-tag": "nightly"})
    assert (reply.status, reply.json["status"]) == (202, "queued")
    assert reply.headers["location"] == f"/v1/jobs/{reply.json['id']}"
    job = ended(weir, reply.json["id"])
    assert (job["status"], job["progress"], job["error"], job["cost_usd"]) == ("done", 1, None, cost(100, 20))
    assert job["result"] == weir.post(chat()).json and weir.call(job["call_id"])["tag"] == "nightly"
    assert [(number, name) for number, name, _ in all_events(weir, job["id"])] == [(1, "token"), (2, "done")]
    assert weir.usage()["calls"] == 2
    assert {path.stat().st_mode & 0o777 for path in weir.data.iterdir() if path.is_file()} == {0o600}


@pytest.mark.parametrize(("client", "upstream"), PAIRS)
def test_a_streamed_jobs_result_is_what_a_plain_call_gets(start, provider, client, upstream):
    weir = start(upstream=speaking(upstream))
    provider.script = Answer('Two\n\n"lines" é', [("call_1", "look", {"at": [1, "x"]})], "Hmm", "c2lnbg")
    plain, streamed = (
        ended(weir, submit(weir, question(client, stream=each), client)) for each in (False, True)
    )

    def essence(result):
        if client == "chat":
            choice = result["choices"][0]
            calls = [each["function"] for each in choice["message"]["tool_calls"]]
            return result["object"], choice["message"]["content"], calls, choice["finish_reason"]
        parts = result.get("content") or result["output"]
        return [{k: v for k, v in part.items() if "id" not in k} for part in parts], result["usage"]

    assert essence(streamed["result"]) == essence(plain["result"])
    assert (
        spoken(all_events(weir, plain["id"]))
        == spoken(all_events(weir, streamed["id"]))
        == 'Two\n\n"lines" é'
    )


def test_an_embeddings_job_keeps_its_vectors_and_costs_only_its_input(weir, provider):
    vectors = [{"index": n, "embedding": [0.1, -2.5e-7, n]} for n in range(2)]
    provider.replies({"data": vectors, "usage": {"prompt_tokens": 7, "total_tokens": 7}})
    body = {"model": "alpha", "input": ["a", "b"]}
    job = ended(weir, submit(weir, body, "embeddings"))
    assert (job["status"], job["cost_usd"], provider.requests[0].target) == (
        "done",
        cost(7, 0),
        "/v1/embeddings",
    )
    assert job["result"] == weir.ask("embeddings", body).json
    assert [(name, data["result"]["data"]) for _, name, data in all_events(weir, job["id"])] == [
        ("done", vectors)
    ]


@pytest.mark.parametrize("verb", ["generateContent", "streamGenerateContent?alt=sse"])
def test_a_job_in_geminis_own_dialect_survives_a_restart(start, provider, verb):
    weir = start(upstream=speaking("gemini"), jobs=PAUSED)
    provider.script = Answer("Good morning", thinking="Hmm")
    path, body = (
        f"/v1beta/models/alpha:{verb}",
        {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]},
    )
    reply = weir.request("POST", path, body, key=None, headers=ASYNC | {"x-goog-api-key": KEY})
    assert reply.status == 202
    job = ended(weir.restart(weir.config | {"jobs": {}}), reply.json["id"])
    assert (job["status"], job["cost_usd"]) == ("done", cost(100, 20))
    assert spoken(all_events(weir, job["id"])) == "Good morning"
    direct = weir.request("POST", path, body)
    assert job["result"] == (direct.events if "sse" in verb else direct.json)
    assert len({(each.target, each.body) for each in provider.requests}) == 1


@pytest.mark.parametrize(
    ("body", "options", "status", "code"),
    [
        (chat(), {"key": "weir-wrong"}, 401, "invalid_api_key"),
        (b"{", {}, 400, "invalid_json"),
        (chat(model="nothing"), {}, 404, "model_not_found"),
        (chat("word " * 500), {}, 400, "per_call_limit_exceeded"),
        (chat(max_tokens=8000), {}, 429, "budget_exceeded"),
        (chat(), {"headers": {"x-weir-priority": "10"}}, 400, "invalid_request"),
        (chat(), {"headers": {"x-weir-webhook": "http://127.0.0.1:1/"}}, 400, "invalid_request"),
    ],
)
def test_what_could_never_run_is_refused_at_the_door(start, body, options, status, code):
    weir = start(project={"budgets": [{"usd": 0.05, "per": "total"}], "per_call": {"input_tokens": 100}})
    reply = weir.post(body, **options | {"headers": ASYNC | options.get("headers", {})})
    assert (reply.status, reply.error["code"], weir.get("/v1/jobs")["data"]) == (status, code, [])


def test_wait_answers_in_place_or_else_with_a_job(weir, provider):
    reply = weir.post(chat(), headers={"prefer": "respond-async, wait=20"})
    assert (reply.status, reply.json["object"], reply.headers["x-weir-target"]) == (
        200,
        "chat.completion",
        "main/their-alpha",
    )
    provider.script = refusing(400, "Bad")
    assert weir.post(chat(), headers={"prefer": "wait=20, respond-async"}).error["message"] == "Bad"
    release = provider.gate()
    job_id = submit(weir, chat(), headers={"prefer": "respond-async, wait=1"})
    release()
    assert ended(weir, job_id)["status"] == "done"


def test_an_idempotency_key_gives_one_job_even_once_the_budget_is_spent(start, provider):
    weir = start(project={"budgets": [{"usd": 0.05, "per": "total"}]}, projects=OTHER)
    provider.script = Answer(output_tokens=4900)
    body, once = chat(max_tokens=4500), {"idempotency-key": "once"}
    job_id = ended(weir, submit(weir, body, headers=once))["id"]
    assert submit(weir.restart(), body, headers=once) == job_id and len(provider.requests) == 1
    assert weir.post(body, headers=ASYNC).status == 429
    assert weir.post(chat("Else"), headers=ASYNC | once).status == 409
    assert submit(weir, body, headers=once, key=OTHER_KEY) != job_id


def test_a_job_is_its_own_projects_alone(start):
    weir = start(projects=OTHER)
    ids = [submit(weir, chat()) for _ in range(3)]
    for method, path in [
        ("GET", ""),
        ("GET", "/events"),
        ("POST", "/cancel"),
        ("POST", "/retry"),
        ("POST", "/token"),
    ]:
        assert weir.request(method, f"/v1/jobs/{ids[0]}{path}", key=OTHER_KEY).status == 404
        assert weir.request(method, f"/v1/jobs/job_0000000000000001{path}").status == 404
        assert weir.request(method, f"/v1/jobs/{ids[0]}{path}", key=None).status == 401
    assert weir.get("/v1/jobs", OTHER_KEY)["data"] == [] and len(weir.get("/v1/jobs", ADMIN_KEY)["data"]) == 3
    page = weir.get("/v1/jobs?limit=2")
    rest = weir.get(f"/v1/jobs?after={page['last_id']}")
    assert (
        [job["id"] for job in page["data"] + rest["data"]] == ids[::-1]
        and page["has_more"]
        and not rest["has_more"]
    )


def test_a_cancelled_job_stops_its_stream_is_charged_and_can_be_retried(weir, provider):
    provider.script = in_turn(half_spoken, Answer("Good morning"))
    job_id = submit(weir, chat(stream=True))
    with following(weir, job_id) as events:
        seen = list(islice(events, 3))
        assert weir.request("POST", f"/v1/jobs/{job_id}/retry").status == 409
        assert weir.request("POST", f"/v1/jobs/{job_id}/cancel").json["status"] == "cancelled"
        seen += events
    assert seen[-1][1] == "error" and wait_for(lambda: provider.requests[0].hung_up)
    assert wait_for(lambda: job_of(weir, job_id)["cost_usd"]) == weir.settled_usage()["spent_usd"]
    assert weir.request("POST", f"/v1/jobs/{job_id}/retry").status == 200
    later = all_events(weir, job_id)
    assert later[: len(seen)] == seen and spoken(later) == "Good morning"
    assert ended(weir, job_id)["cost_usd"] == weir.settled_usage()["spent_usd"]


def test_a_job_that_keeps_failing_is_a_dead_letter_and_a_hopeless_one_fails_at_once(start, provider):
    weir = start(jobs=HASTY | {"deliveries": 3})
    provider.script = refusing(500, "It broke")
    dead = ended(weir, submit(weir, chat()))
    assert (dead["status"], dead["deliveries"], dead["error"]["message"]) == ("failed", 3, "It broke")
    provider.script = refusing(400)
    assert ended(weir, submit(weir, chat()))["deliveries"] == 1 and len(provider.requests) == 4
    assert [job["id"] for job in weir.get("/v1/jobs?status=dead_letter")["data"]] == [dead["id"]]


def test_que_2_a_killed_job_runs_again_and_its_reader_resumes(weir, provider):
    provider.script = in_turn(half_spoken, Answer("Good morning"))
    job_id = submit(weir, chat(stream=True))
    with following(weir, job_id) as events:
        seen = list(islice(events, 3))
    assert spoken(seen) == "Good mor"
    weir.kill()
    seen += all_events(weir.start(), job_id, after=3)
    assert [number for number, _, _ in seen] == list(range(1, len(seen) + 1)) and seen[3][1] == "restart"
    assert spoken(seen) == seen[-1][2]["result"]["choices"][0]["message"]["content"] == "Good morning"
    assert all(all_events(weir, job_id, after) == seen[after:] for after in range(len(seen)))
    assert weir.request("GET", f"/v1/jobs/{job_id}/events?after={len(seen)}").status == 204
    assert weir.request("GET", f"/v1/jobs/{job_id}/events?after=99").status == 400
    assert job_of(weir, job_id)["deliveries"] == 2 and weir.usage()["unsettled_usd"] > 0


def test_a_stop_puts_a_running_job_back_without_using_a_delivery(start, provider):
    weir = start(server={"drain_timeout": "50ms"}, jobs={"deliveries": 1})
    provider.script = in_turn(half_spoken, Answer())
    job_id = submit(weir, chat(stream=True))
    with following(weir, job_id) as events:
        next(events)
        weir.restart()
    assert ended(weir, job_id)["status"] == "done" and weir.usage()["unsettled_usd"] == 0


def test_a_silent_jobs_readers_get_heartbeats(start, provider):
    weir = start(server={"heartbeat_interval": "10ms"})
    release = provider.gate()
    job_id = submit(weir, chat())
    with closing(weir.send("GET", f"/v1/jobs/{job_id}/events")) as connection:
        response = connection.getresponse()
        assert response.headers["x-accel-buffering"] == "no"
        assert [response.readline() for _ in range(40)] == [b": keep-alive\n", b"\n"] * 20
        release()
        assert b"event: done" in response.read()
    assert len(provider.requests) == weir.usage()["calls"] == 1


@pytest.mark.embedded
def test_que_3_a_full_queue_refuses_at_the_door_and_a_job_with_no_input_is_failed(start):
    weir = start(jobs=PAUSED | {"max_queued": 10}, projects=OTHER)
    replies = [weir.post(chat(), headers=ASYNC) for _ in range(25)]
    assert [each.status for each in replies] == [202] * 10 + [429] * 15 and replies[-1].error[
        "code"
    ] == "queue_full"
    submit(weir, chat(), key=OTHER_KEY)
    weir.stop()
    with closing(sqlite3.connect(weir.data / "jobs.db")) as database, database:
        database.execute("DELETE FROM forms WHERE job = (SELECT min(job) FROM forms)")
    weir.restart(weir.config | {"jobs": {}})
    assert [ended(weir, each.json["id"])["status"] for each in replies[:10]] == ["failed"] + ["done"] * 9


def test_projects_take_turns_and_priority_comes_first(start, provider):
    weir = start(jobs=PAUSED, projects=OTHER)
    ids = [submit(weir, chat(f"a{n}"), headers={"x-weir-priority": "9" if n == 3 else "5"}) for n in range(4)]
    for n in range(2):
        submit(weir, chat(f"b{n}"), key=OTHER_KEY)
    change(weir, jobs={"max_running": 1})
    ended(weir, ids[2])
    assert prompts(provider) in (["a3", "b0", "a0", "b1", "a1", "a2"], ["b0", "a3", "b1", "a0", "a1", "a2"])


def test_a_backlog_leaves_room_for_calls(start, provider):
    weir = start(project={"limits": {"parallel": 4}})
    release = provider.gate()
    ids = [submit(weir, chat()) for _ in range(30)]
    wait_for(lambda: len(provider.requests) == 3)
    provider.script = Exchange.answer
    assert weir.post(chat("Now")).status == 200 and len(provider.requests) == 4
    release()
    assert {ended(weir, each)["deliveries"] for each in ids} == {1}


def test_a_job_that_no_longer_fits_its_budget_waits_and_says_why(start, provider):
    weir = start(jobs=PAUSED, project={"budgets": [{"usd": 0.05, "per": "total"}]})
    provider.script = Answer(output_tokens=4000)
    first, second = (submit(weir, chat(max_tokens=4000)) for _ in range(2))
    change(weir, jobs={"deliveries": 1, "max_running": 1})
    ended(weir, first)
    job = wait_for(lambda: (job := job_of(weir, second))["reason"] and job)
    assert (job["status"], job["reason"]["code"], job["deliveries"]) == ("queued", "budget_exceeded", 0)
    change(weir, projects={"demo": {"keys": [KEY], "budgets": [{"usd": 1, "per": "total"}]}})
    assert ended(weir, second)["status"] == "done"


def test_a_revoked_keys_jobs_do_not_run_and_another_can_retry_them(start, provider):
    weir = start(jobs=PAUSED)
    made = weir.admin("POST", "/projects/demo/keys", {"name": "made"}).json["key"]
    job_id = submit(weir, chat(), key=made)
    weir.admin("POST", "/projects/demo/keys/made/revoke")
    change(weir, jobs={})
    assert ended(weir, job_id)["error"]["code"] == "invalid_api_key" and not provider.requests
    weir.request("POST", f"/v1/jobs/{job_id}/retry")
    assert ended(weir, job_id)["status"] == "done"


def test_a_job_is_routed_by_the_headers_that_it_came_with(start, configure):
    beta = configure(target={"model": "their-beta"})["models"]["alpha"]
    weir = start(models={"beta": beta}, routes=[{"match": {"headers": {"x-tier": "low"}}, "model": "beta"}])
    assert ended(weir, submit(weir, chat(), headers={"X-Tier": "low"}))["target"] == "main/their-beta"


def test_a_token_opens_one_jobs_events_for_a_while(weir):
    first, second = (submit(weir, chat()) for _ in range(2))
    url = weir.request("POST", f"/v1/jobs/{first}/token").json["url"]
    reply = weir.restart().request("GET", url, key=None)
    assert b"event: done" in reply.body and reply.headers["access-control-allow-origin"] == "*"
    wrong = [
        url.replace(first, second),
        url.replace("/events", ""),
        url.replace("token=", "token=9"),
        url[:-1],
        url.split("=")[0] + "=",
    ]
    assert {weir.request("GET", each, key=None).status for each in wrong} <= {400, 401}
    change(weir, jobs={"token_lifetime": "1ms"})
    url = weir.request("POST", f"/v1/jobs/{first}/token").json["url"]
    assert wait_for(lambda: weir.request("GET", url, key=None).status == 401)


def test_retention_removes_a_job_and_frees_the_disk(weir, provider):
    provider.script = Answer("x" * 3_000_000)
    job_id = ended(weir, submit(weir, chat()))["id"]
    weir.restart(weir.config | {"jobs": {"retention": "1s"}})
    wait_for(lambda: weir.request("GET", f"/v1/jobs/{job_id}").status == 404)
    weir.stop()
    assert sum(each.stat().st_size for each in weir.data.glob("jobs.db*")) < 200_000


def test_a_webhook_is_signed_and_tried_until_it_is_taken_across_a_crash(start):
    secret = "whsec_" + base64.b64encode(b"0123456789abcdef0123").decode()
    with Provider() as receiver, openai.OpenAI(api_key=KEY, webhook_secret=secret) as sdk:
        receiver.script = in_turn(refusing(500), stalling, lambda exchange: exchange.reply({}))
        weir = start(
            jobs=HASTY | {"webhooks": {"ops": {"url": f"{receiver.url}/hook/?a=1", "secret": secret}}}
        )
        job_id = submit(weir, chat(), headers={"x-weir-webhook": "ops"})
        wait_for(lambda: len(receiver.requests) == 2)
        weir.kill()
        weir.start()
        wait_for(lambda: len(receiver.requests) == 3)
        for each in receiver.requests:
            sdk.webhooks.verify_signature(each.body, each.headers)
        assert len({each.headers["webhook-id"] for each in receiver.requests}) == 1
        told = json.loads(receiver.requests[-1].body)
        assert (told["type"], told["data"]["id"], receiver.requests[-1].target) == (
            "job.done",
            job_id,
            "/v1/hook/?a=1",
        )


def test_a_throttled_provider_does_not_hold_up_a_keys_other_jobs(fleet):
    weir = fleet.start(model("a"), {"a": {"requests_per_minute": 1}}, {"beta": model("b")})
    slow = [submit(weir, chat()) for _ in range(60)]
    assert ended(weir, submit(weir, chat(model="beta")))["status"] == "done"
    assert wait_for(lambda: job_of(weir, slow[-1])["reason"])["code"] == "upstream_rate_limited"


def test_what_is_kept_counts_against_the_project_until_it_goes(start):
    weir = start(jobs=PAUSED | {"max_stored_bytes": 25_000})
    for _ in range(2):
        weir.request("POST", f"/v1/jobs/{submit(weir, chat('x' * 10_000))}/cancel")
    assert weir.restart().post(chat("x" * 10_000), headers=ASYNC).error["code"] == "queue_full"
    change(weir, jobs=PAUSED | {"max_stored_bytes": 25_000, "retention": "1s"})
    assert wait_for(lambda: weir.post(chat("x" * 10_000), headers=ASYNC).status == 202)


def test_events_count_against_the_project_from_the_first_until_they_go(start, provider):
    def is_full():
        return weir.post(chat(), headers=ASYNC).status == 429

    async def chatter(exchange):
        await exchange.head()
        await exchange.pieces(OPENING, *[delta("x")] * 1000)

    async def finish(exchange):
        await exchange.pieces(STOP, DONE)
        await exchange.end()

    weir = start(jobs={"max_stored_bytes": 25_000})
    release = provider.gate(finish, first=chatter)
    job_id = submit(weir, chat(stream=True))
    with following(weir, job_id) as events:
        assert spoken(islice(events, 1001)) == "x" * 1000 and is_full()
    release()
    assert ended(weir, job_id)["status"] == "done" and is_full()
    weir.restart()
    assert is_full()
    change(weir, jobs={"max_stored_bytes": 25_000, "retention": "1s"})
    wait_for(lambda: not is_full())


def test_a_cancelled_job_keeps_its_place_while_its_provider_works_on(start, provider):
    weir = start(jobs={"max_running": 1})
    release = provider.gate()
    first, second = (submit(weir, chat()) for _ in range(2))
    wait_for(lambda: provider.requests)
    weir.request("POST", f"/v1/jobs/{first}/cancel")
    assert job_of(weir, second)["status"] == "queued"
    release()
    assert ended(weir, second)["cost_usd"] == job_of(weir, first)["cost_usd"] == cost(100, 20)


def test_a_streamed_result_has_its_choices_in_order_and_no_list_twice(weir, provider):
    choices = [{"index": n, "delta": {"content": str(n)}, "finish_reason": "stop"} for n in (1, 0)]
    provider.streams(*(chunk([each], citations=["a", "b"]) for each in choices), DONE)
    result = ended(weir, submit(weir, chat(stream=True, n=2)))["result"]
    assert ([each["message"]["content"] for each in result["choices"]], result["citations"]) == (
        ["0", "1"],
        ["a", "b"],
    )
