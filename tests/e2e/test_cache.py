"""The exact cache: what is the same request, what is stored, and for how long."""

import json
import sqlite3
from contextlib import closing

import pytest
from support.clients import Clients
from support.dialects import PAIRS, Answer, question, speaking
from support.jobs import all_events, ended, spoken, submit
from support.provider import DONE, OPENING, chunk, completion, cost, delta, usage
from support.weir import ADMIN_KEY, KEY, chat, peak_bytes, run, text_of, wait_for

ON = {"x-weir-cache": "on"}
ONE_CALL = cost(100, 20)
OTHER = {"other": {"keys": ["other-key"]}}


@pytest.fixture
def caching(start, configure):
    def start_caching(settings=None, model=None, target=None, upstream=None, models=None, **changes):
        alpha = configure(target=target)["models"]["alpha"] | {"cache": {"exact": True} | (settings or {})}
        return start(upstream=upstream, models={"alpha": alpha | (model or {})} | (models or {}), **changes)

    return start_caching


def source(weir, body, **options):
    reply = weir.post(body, **options)
    assert reply.status == 200, reply.body
    return reply.headers["x-weir-cache"]


def stored_bytes(weir):
    return b"".join(path.read_bytes() for path in weir.data.glob("cache.db*"))


def test_it_is_off_until_a_model_or_a_header_asks(weir, provider):
    assert [source(weir, chat()) for _ in range(2)] == [None, None]
    assert not (weir.data / "cache.db").exists()
    assert [source(weir, chat(), headers=ON) for _ in range(2)] == ["miss", "hit"]
    assert source(weir, chat()) is None and len(provider.requests) == 4
    assert not any(name.startswith("x-weir") for name in provider.requests[2].headers)


@pytest.mark.contract
def test_a_long_request_that_is_known_by_its_bytes_is_still_told_from_others(caching):
    weir = caching(threads=1, projects=OTHER)
    text = "a line of text\n" * 2000
    assert [source(weir, chat(text)) for _ in range(3)] == ["miss", "hit", "hit"]
    assert source(weir, json.dumps(chat(text), indent=1).encode()) == "hit"
    assert source(weir, chat(text), key="other-key") == "miss"
    assert source(weir, chat(text), headers={"x-weir-cache-context": "v2"}) == "miss"
    for at in (0, len(text) // 2, len(text) - 2):
        assert source(weir, chat(text[:at] + "X" + text[at + 1 :])) == "miss"
    assert source(weir.restart(), chat(text)) == "hit"


def test_a_header_can_switch_it_off_and_a_bound_of_nothing_overrules_one(caching, provider):
    weir = caching()
    source(weir, chat())
    assert source(weir, chat(), headers={"x-weir-cache": "OFF"}) is None
    weir.restart(weir.config | {"cache": {"max_bytes": 0}})
    assert [source(weir, chat(), headers=ON) for _ in range(2)] == [None, None]
    assert len(provider.requests) == 4


@pytest.mark.parametrize("header", [{"x-weir-cache": "maybe"}, {"cache-control": "max-age=soon"}])
def test_a_bad_header_is_named(caching, header):
    reply = caching().post(chat(), headers=header)
    assert reply.status == 400 and next(iter(header)) in reply.error["message"].lower()


@pytest.mark.contract
def test_a_hit_costs_nothing_and_is_in_the_ledger_with_what_it_saved(caching, provider):
    weir = caching()
    miss, hit = weir.post(chat()), weir.post(chat(user="ann"), headers={"x-weir-tag": "t"})
    assert hit.body == miss.body and len(provider.requests) == 1
    names = ["cache", "cost-usd", "saved-usd", "attempts", "target"]
    assert [hit.headers[f"x-weir-{name}"] for name in names] == [
        "hit",
        "0",
        "0.0004",
        "0",
        "main/their-alpha",
    ]
    assert int(hit.headers["age"]) < 60
    call = weir.call(hit.id)
    assert (call["cache"], call["cost_usd"], call["saved_usd"], call["saved_tokens"]) == (
        "hit",
        0,
        ONE_CALL,
        120,
    )
    assert (call["tag"], call["user"], call["hold_usd"]) == ("t", "ann", 0)
    for _ in range(2):
        totals = weir.usage()
        assert (totals["calls"], totals["cache_hits"], totals["in_flight"]) == (2, 1, 0)
        assert totals["spent_usd"] == totals["saved_usd"] == ONE_CALL and totals["input_tokens"] == 100
        weir.restart()
    rows = weir.admin("GET", "/spend?by=user").json["data"]
    assert [(row["user"], row["cache_hits"], row["saved_usd"]) for row in rows] == [
        (None, 0, 0),
        ("ann", 1, ONE_CALL),
    ]


@pytest.mark.contract
def test_a_hit_needs_no_budget_or_slot_but_counts_as_a_request(caching, provider):
    limits = {"requests_per_minute": 3, "parallel": 1}
    weir = caching(
        project={"limits": limits, "budgets": [{"usd": 0.01, "per": "total"}]}, admission={"max_wait": "0s"}
    )
    provider.script = lambda exchange: exchange.answer(100, 2000)
    body = chat(max_tokens=100)
    assert [source(weir, body) for _ in range(2)] == ["miss", "hit"]
    assert weir.post(chat("new", max_tokens=100)).error["code"] == "budget_exceeded"
    assert source(weir, body) == "hit"
    refused = weir.post(body)
    assert refused.status == 429 and refused.headers["x-ratelimit-remaining-requests"] == "0"
    assert weir.usage()["cache_hits"] == 2


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"reasoning_effort": "low"}, {"reasoning_effort": "high"}),
        ({"seed": 1}, {"seed": 2}),
        ({}, {"tools": [{"type": "function", "function": {"name": "f"}}]}),
        ({"max_tokens": 50}, {"max_tokens": 51}),
        ({"vendor": {"top_k": [1, 2]}}, {"vendor": {"top_k": [12]}}),
        ({"vendor": {"a": "1"}}, {"vendor": {"a": 1}}),
        ({"vendor": [[1], 2]}, {"vendor": [[1, 2]]}),
        ({"vendor": {"user": "a"}}, {"vendor": {"user": "b"}}),
        ({"stop": "\\n"}, {"stop": "\n"}),
        ({"stop": "a b"}, {"stop": "a  b"}),
    ],
)
def test_cch_1_every_field_is_in_the_key(caching, provider, first, second):
    weir = caching()
    assert [source(weir, chat(**fields)) for fields in [first, second] * 2] == ["miss", "miss", "hit", "hit"]
    assert len(provider.requests) == 2


def test_order_spacing_escapes_and_labels_are_not_in_the_key(caching):
    weir = caching()
    body = chat("café a/b\n", vendor={f"k{number}": [number] for number in range(40)})
    source(weir, body)
    backwards = json.loads(json.dumps(body), object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    for spelling in [
        json.dumps(backwards, indent=2, ensure_ascii=False),
        "\ufeff"
        + json.dumps(body, indent=1).replace("\n", "\r\n").replace("/", "\\/").replace("\\n", "\\u000A"),
        json.dumps(body | {"user": "u", "safety_identifier": "s", "prompt_cache_key": "k", "stream": False}),
    ]:
        assert source(weir, spelling.encode()) == "hit"


@pytest.mark.contract
def test_cch_2_a_project_has_only_its_own_answers(caching):
    weir = caching(projects=OTHER, project={"keys": [KEY, "second"]})
    assert [source(weir, chat(), key=key) for key in [KEY, "other-key", KEY, "second"]] == [
        "miss",
        "miss",
        "hit",
        "hit",
    ]


@pytest.mark.contract
def test_a_later_project_of_the_same_name_starts_with_nothing(caching):
    weir = caching()
    for _ in range(2):
        assert weir.admin("POST", "/projects", {"name": "brief"}).status == 201
        key = weir.admin("POST", "/projects/brief/keys", {}).json["key"]
        assert [source(weir, chat(), key=key) for _ in range(2)] == ["miss", "hit"]
        assert weir.admin("DELETE", "/projects/brief").status == 200


def test_a_context_tag_and_a_providers_headers_are_in_the_key(caching, provider):
    weir = caching(upstream=speaking("messages"))
    provider.script = Answer()
    variants = [{}, {"x-weir-cache-context": "v2"}, {"anthropic-beta": "x"}]
    replies = [weir.ask("messages", question("messages"), headers=headers) for headers in variants * 2]
    assert [reply.headers["x-weir-cache"] for reply in replies] == ["miss"] * 3 + ["hit"] * 3


def test_a_change_of_targets_misses_and_one_of_price_does_not(caching):
    weir = caching()
    source(weir, chat())
    for change, expected in [({"price": {"input": 1, "output": 1}}, "hit"), ({"model": "newer"}, "miss")]:
        weir.config["models"]["alpha"]["targets"][0] |= change
        weir.configure(weir.config)
        assert weir.admin("POST", "/reload").status == 200 and source(weir, chat()) == expected


def test_cache_control(caching, provider):
    weir = caching()

    def ask(directive, answer):
        provider.script = Answer(answer)
        reply = weir.post(chat(), headers={"cache-control": directive})
        return reply.headers["x-weir-cache"], reply.json["choices"][0]["message"]["content"]

    assert [ask("no-store", "a"), ask("", "b"), ask("no-store", "c")] == [
        ("miss", "a"),
        ("miss", "b"),
        ("hit", "b"),
    ]
    assert [ask("No-Cache", "d"), ask('private, max-age="600"', "e")] == [("miss", "d"), ("hit", "d")]
    assert [ask("no-cache, no-store", "f"), ask("", "g")] == [("miss", "f"), ("hit", "d")]
    assert ask("max-age=0", "h") == ("miss", "h")
    wait_for(lambda: int(weir.post(chat()).headers["age"]) >= 1)
    assert [ask("max-age=600", "i"), ask("max-age=1", "j")] == [("hit", "h"), ("miss", "j")]


@pytest.mark.parametrize("first_streams", [False, True])
@pytest.mark.parametrize(("client", "upstream"), PAIRS)
def test_a_hit_has_everything_in_either_form(caching, provider, client, upstream, first_streams):
    weir = caching(upstream=speaking(upstream))
    calls = [("c1", "f", {"city": "北京"}), ("c2", "g", {})]
    provider.script = Answer('A "line"\nand another', calls, thinking="Hmm", signature="c2lnbmVk")
    with Clients(weir) as clients:
        heard = [clients.ask(client, question(client), stream) for stream in (first_streams, False, True)]
    assert heard[0] == heard[1] == heard[2] and heard[0].turn == heard[1].turn == heard[2].turn
    assert len(heard[0].calls) == 2 and len(provider.requests) == 1


@pytest.mark.parametrize("first", [0, 1])
def test_geminis_own_dialect_in_either_form(caching, provider, first):
    weir = caching(upstream=speaking("gemini"))
    provider.script = Answer(calls=[("", "f", {"a": 1})], thinking="Hmm", signature="c2ln")
    body, methods = (
        {"contents": [{"parts": [{"text": "Hi"}]}]},
        ["generateContent", "streamGenerateContent?alt=sse"],
    )
    _, plain, stream = (
        weir.request("POST", f"/v1beta/models/alpha:{methods[i]}", body) for i in (first, 0, 1)
    )
    expected = provider.script.gemini()[0]
    assert stream.events == [plain.json] and len(provider.requests) == 1
    plain = plain.json
    parts = plain["candidates"][0]["content"]["parts"]
    parts[:] = [part for part in parts if part != {"text": ""}]
    assert plain == expected


def test_a_stream_has_usage_only_if_it_asks(caching):
    weir = caching()
    weir.post(chat(stream=True))
    assert not any("usage" in event for event in weir.post(chat(stream=True)).events[:-1])
    events = weir.post(chat(stream=True, stream_options={"include_usage": True})).events
    assert (text_of(events), events[-2]["usage"]["total_tokens"], events[-1]) == ("Hi", 120, "[DONE]")
    assert weir.post(chat()).json["usage"]["prompt_tokens"] == 100


def test_choices_and_logprobs_survive_a_change_of_form(caching, provider):
    weir, whole = caching(), completion(usage=usage(9, 9))
    logprobs = {
        "content": [{"token": "Hi", "logprob": -0.5, "bytes": None, "top_logprobs": []}],
        "refusal": None,
    }
    whole["choices"] = [whole["choices"][0] | {"index": index, "logprobs": logprobs} for index in (0, 1)]
    provider.replies(json.dumps(whole, indent=2).encode())
    weir.post(chat(n=2))
    with Clients(weir) as clients, clients.openai.chat.completions.stream(**chat(n=2)) as events:
        choices = events.get_final_completion().choices
    assert [(choice.message.content, choice.logprobs.model_dump()) for choice in choices] == [
        ("Hi", logprobs)
    ] * 2


def test_a_hit_still_says_what_translation_dropped(caching, provider):
    weir = caching(upstream=speaking("messages"))
    provider.script = Answer()
    miss, hit = (weir.post(chat(seed=1)) for _ in range(2))
    assert hit.headers["x-weir-cache"] == "hit" and hit.dropped == miss.dropped == {"seed"}


SPOILT = {
    "an error": lambda x: x.reply({"error": {"message": "no"}}, status=500),
    "an error with status 200": lambda x: x.reply({"error": {"message": "no"}}),
    "a cut stream": lambda x: x.stream(OPENING, delta("Hi")),
    "a stream with no finish reason": lambda x: x.stream(OPENING, delta("Hi"), DONE),
    "an error event": lambda x: x.stream(OPENING, delta("Hi"), b'data: {"error":{"message":"no"}}\n\n'),
    "an unreadable event": lambda x: x.stream(delta("Hi"), b"data: {oops\n\n", delta(finish="stop"), DONE),
    "a stream that the provider gave up": lambda x: x.stream(
        delta("Hi", finish="insufficient_system_resource"), DONE
    ),
    "a filtered stream": lambda x: x.stream(delta("Hi", finish="content_filter"), DONE),
    "a reply with no choices": lambda x: x.reply({"usage": usage(1, 1)}),
}


@pytest.mark.parametrize("kind", SPOILT)
def test_only_a_whole_answer_is_stored(caching, provider, kind):
    weir = caching()
    provider.script = SPOILT[kind]
    weir.post(chat(stream="stream" in kind or "event" in kind))
    provider.script = Answer()
    assert source(weir, chat()) == "miss"


@pytest.mark.parametrize("kind", ["cap", "fallback", "downgrade"])
def test_a_lesser_answer_is_not_stored(caching, configure, provider, kind):
    cheap = configure(target={"model": "cheap", "price": {"input": 0.1, "output": 0.1}})["models"]["alpha"]
    project = {
        "cap": {"per_call": {"output_tokens": 50}},
        "downgrade": {
            "budgets": [{"usd": 100, "per": "total"}],
            "downgrade": {"model": "cheap", "at": 0.000001},
        },
    }.get(kind)
    weir = caching(model={"fallbacks": ["cheap"]}, models={"cheap": cheap}, project=project)
    weir.post(chat("spends"))
    if kind == "fallback":
        provider.script = lambda x: x.answer() if x.json["model"] == "cheap" else x.reply({}, status=500)
    header = {"cap": "output-cap", "fallback": "fallback", "downgrade": "downgraded-from"}[kind]
    for stream in (False, True, False):
        reply = weir.post(chat(stream=stream))
        assert reply.headers[f"x-weir-{header}"] and reply.headers["x-weir-cache"] == "miss"


def test_a_target_with_no_known_limit_is_cached_unless_weirs_own_cap_cut_the_answer(caching, provider):
    weir = caching(target={"max_output_tokens": None, "context_window": None})
    cap = int(weir.post(chat()).headers["x-weir-output-cap"])
    provider.script = Answer(output_tokens=cap, at_cap=True)
    assert [source(weir, chat(text)) for text in ("Hello", "long", "long")] == ["hit", "miss", "miss"]


def test_content_that_turns_from_text_to_parts_and_back_is_kept_whole(caching, provider):
    weir = caching()
    thinking, text = {"type": "thinking", "thinking": "Hmm"}, lambda text: {"type": "text", "text": text}
    provider.streams(
        delta("a"), delta([thinking, text("b")]), delta("c"), delta(""), delta(finish="stop"), DONE
    )
    weir.post(chat(stream=True))
    content = weir.post(chat()).json["choices"][0]["message"]["content"]
    assert content == [text("a"), thinking, text("b"), text("c")]


@pytest.mark.parametrize(
    "fields",
    [
        {"tools": [{"type": "web_search"}]},
        {
            "input": [
                {"role": "user", "content": [{"type": "input_image", "image_url": "https://a.test/b.png"}]}
            ]
        },
        {"conversation": "conv_1"},
    ],
)
def test_a_request_that_depends_on_the_world_is_not_cached(caching, provider, fields):
    weir = caching(upstream=speaking("responses"))
    provider.script = Answer()
    replies = [weir.ask("responses", question("responses") | fields) for _ in range(2)]
    assert [(reply.status, reply.headers["x-weir-cache"]) for reply in replies] == [(200, None)] * 2


@pytest.mark.embedded
def test_no_prompt_is_stored_even_if_the_reply_repeats_it(caching, provider):
    weir = caching(upstream=speaking("responses"))
    echoed = {"instructions": "SECRET-RULES", "tools": [{"type": "function", "name": "SECRET-TOOL"}]}
    provider.replies(Answer("kept answer").responses()[0] | echoed)
    body = question("responses", "SECRET-TURN", **echoed)
    miss = weir.ask("responses", body)
    weir.restart()
    assert b"kept answer" in stored_bytes(weir) and b"SECRET" not in stored_bytes(weir)
    assert (weir.data / "cache.db").stat().st_mode & 0o777 == 0o600
    assert weir.ask("responses", body).json == miss.json
    assert weir.ask("responses", body | {"stream": True}).events[-1]["response"] == miss.json
    assert len(provider.requests) == 1


@pytest.mark.embedded
def test_entries_outlast_a_crash_and_go_with_their_ttl(caching):
    weir = caching()

    def rows():
        with closing(sqlite3.connect(weir.data / "cache.db")) as database:
            return database.execute("SELECT count(*) FROM memos").fetchone()[0]

    source(weir, chat())
    wait_for(lambda: b'"content": "Hi"' in stored_bytes(weir) and rows() == 1)
    weir.kill()
    assert source(weir.start(), chat()) == "hit"
    weir.config["models"]["alpha"]["cache"]["ttl"] = "1ms"
    assert source(weir.restart(), chat()) == "miss"
    wait_for(lambda: rows() == 0)


def test_the_least_recently_used_go_first_and_a_large_answer_never_comes(caching, provider):
    weir = caching(cache={"max_bytes": 35_000, "max_entry_bytes": 20_000})
    provider.script = Answer("x" * 10_000)
    assert [source(weir, chat(text)) for text in "abcad"] == ["miss"] * 3 + ["hit", "miss"]
    weir.restart()
    assert weir.admin("GET", "/cache").json["entries"] == 3
    assert [source(weir, chat(text)) for text in "acdb"] == ["hit"] * 3 + ["miss"]
    provider.script = Answer("x" * 20_000)
    assert [source(weir, chat("large")) for _ in range(2)] == ["miss"] * 2


@pytest.mark.embedded
def test_a_damaged_file_costs_only_its_entries(caching):
    weir = caching()
    source(weir, chat())
    weir.stop()
    (weir.data / "cache.db").write_bytes(b"nonsense" * 1000)
    assert [source(weir.start() if first else weir, chat()) for first in (True, False)] == ["miss", "hit"]
    assert "If it is damaged, remove it" in weir.log and weir.admin("DELETE", "/cache").status == 503


@pytest.mark.contract
def test_purging_by_project_or_model(caching, configure, provider):
    weir = caching(projects=OTHER, models={"beta": configure()["models"]["alpha"]})
    places = [(key, model) for key in (KEY, "other-key") for model in ("alpha", "beta")]
    provider.script = Answer("to be forgotten")

    def hits():
        return [source(weir, chat(model=model), key=key, headers=ON) == "hit" for key, model in places]

    def command(*arguments):
        return run("cache", *arguments, "--config", weir.config_path)

    hits()
    assert weir.admin("DELETE", "/cache?model=beta").json["entries"] == 2
    assert hits() == [True, False, True, False]
    assert weir.request("DELETE", "/v1/cache?project=other").status == 403
    assert weir.request("DELETE", "/v1/cache").json["entries"] == 2
    weir.kill()
    weir.start()
    assert hits() == [False, False, True, True]
    assert command("purge", "--project=other", "--model=alpha").stdout.split()[3] == "1"
    assert hits() == [True, True, False, True]
    assert weir.admin("DELETE", "/cache", {"project": "demo"}).status == 400
    assert weir.request("DELETE", "/admin/cache").status == 403 and command("purge").returncode == 2
    assert weir.request("DELETE", "/v1/cache", key=ADMIN_KEY).status == 403
    weir.stop()
    assert json.loads(command("--format=json").stdout)["entries"] == 4
    assert command("purge", "--all").returncode == 0 and b"forgotten" not in stored_bytes(weir)
    weir.start()
    assert hits() == [False] * 4


@pytest.mark.contract
def test_a_call_that_began_before_a_purge_is_neither_joined_nor_stored(caching, provider):
    weir = caching()
    release = provider.gate(Answer("old"))
    with closing(weir.begin(chat())) as earlier:
        wait_for(lambda: provider.requests)
        weir.admin("DELETE", "/cache?project=demo")
        provider.script = Answer("new")
        assert source(weir, chat()) == "miss"
        release()
        assert b"old" in earlier.getresponse().read()
    assert b"new" in weir.post(chat()).body


def test_a_project_that_the_file_once_had_starts_with_nothing(caching):
    weir = caching(projects=OTHER)
    source(weir, chat(), key="other-key")
    del weir.config["projects"]["other"]
    assert weir.restart().admin("POST", "/projects", {"name": "other"}).status == 201
    assert source(weir, chat(), key=weir.admin("POST", "/projects/other/keys", {}).json["key"]) == "miss"


def test_tool_calls_that_share_an_index_stay_apart(caching, provider):
    weir = caching()
    calls = [{"index": 0, "id": name, "function": {"name": name, "arguments": "{"}} for name in "fg"]
    ending = {"index": 0, "function": {"arguments": "}"}}
    deltas = [delta(tool_calls=[each]) for call in calls for each in (call, ending)]
    provider.streams(*deltas, delta(finish="tool_calls"), DONE)
    weir.post(chat(stream=True))
    stored = weir.post(chat()).json["choices"][0]["message"]["tool_calls"]
    assert [call["function"] for call in stored] == [{"name": name, "arguments": "{}"} for name in "fg"]


def test_a_stream_with_logprobs_takes_memory_in_proportion(caching, provider):
    weir = caching(cache={"max_entry_bytes": "16MiB"})
    token = {"token": "a", "logprob": -1.5, "bytes": [97]}
    logprobs = {"content": [token | {"top_logprobs": [token] * 20}]}
    event = chunk([{"index": 0, "delta": {"content": "a"}, "logprobs": logprobs}])
    provider.streams(*[event] * 4000, delta(finish="stop"), DONE)
    before = peak_bytes(weir.process)
    weir.post(chat(stream=True))
    assert peak_bytes(weir.process) - before < 200_000_000
    assert weir.post(chat()).json["choices"][0]["logprobs"]["content"] == logprobs["content"] * 4000


@pytest.mark.contract
def test_a_job_uses_the_cache_and_keeps_its_headers(weir, provider):
    weir.post(chat(), headers=ON)
    job_id = submit(weir, chat(stream=True), headers=ON)
    job = ended(weir, job_id)
    assert (job["cache"], job["cost_usd"], spoken(all_events(weir, job_id))) == ("hit", 0, "Hi")
    fresh = ended(weir, submit(weir, chat(), headers=ON | {"cache-control": "no-cache"}))
    assert fresh["cache"] == "miss" and len(provider.requests) == 2
