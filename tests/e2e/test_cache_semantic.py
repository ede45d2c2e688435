"""The semantic cache. Its embedder here finds all texts alike unless told, so only the guards part them."""

import json
import math

import pytest
from support.dialects import CLIENTS, Answer, question, speaking
from support.provider import Provider, completion, cost, usage
from support.weir import KEY, chat, run, text_of, wait_for

ASKED, REWORDED = "What is the capital of France?", "Please tell me the capital of France"


@pytest.fixture
def helper():
    """The embedder and the judge. `cosines` are to the texts that it doesn't name."""

    async def script(exchange):
        if "embeddings" not in exchange.target:
            return await exchange.reply(completion(running.verdict, usage=usage(30, 1)))
        cosines = [running.cosines.get(text, 1) for text in exchange.json["input"]]
        data = [{"index": i, "embedding": [x, math.sqrt(1 - x * x), 0]} for i, x in enumerate(cosines)]
        await exchange.reply({"data": data, "model": running.name, "usage": {"prompt_tokens": 10}})

    with Provider() as running:
        running.script, running.cosines, running.name, running.verdict = script, {}, "e1", "Yes."
        yield running


@pytest.fixture
def semantic(start, configure, helper):
    def start_semantic(settings=None, window=256, upstream=None, **changes):
        def aide(name, **facts):
            return configure(target={"upstream": "aide", "model": name} | facts)["models"]["alpha"]

        cache = {"semantic": {"embedder": "embed", "timeout": "20s"} | (settings or {})}
        models = {
            "alpha": configure()["models"]["alpha"] | {"cache": cache},
            "embed": aide("e", context_window=window),
            "judge": aide("j"),
        }
        upstreams = {"aide": {"provider": "openai-compatible", "base_url": helper.url}}
        return start(upstream=upstream, models=models, upstreams=upstreams, **changes)

    return start_semantic


def sources(weir, *bodies, **options):
    replies = [weir.post(chat(body) if isinstance(body, str) else body, **options) for body in bodies]
    assert {reply.status for reply in replies} == {200}
    return [reply.headers["x-weir-cache"] for reply in replies]


@pytest.mark.contract
def test_a_paraphrase_is_served_and_its_embedding_is_charged(semantic, provider, helper):
    weir = semantic(project={"keys": [{"key": KEY, "models": ["alpha"]}]})
    helper.cosines = {REWORDED: 0.95}
    assert sources(weir, ASKED, ASKED) == ["miss", "hit"] and len(helper.requests) == 1
    reply = weir.restart().post(chat(REWORDED, stream=True))
    assert (reply.headers["x-weir-cache"], text_of(reply.events)) == ("semantic", "Hi")
    assert abs(float(reply.headers["x-weir-similarity"]) - 0.95) < 0.005 and len(provider.requests) == 1
    assert (weir.call(reply.id)["cache"], weir.call(reply.id)["saved_usd"]) == ("semantic", cost(100, 20))
    rows = weir.admin("GET", "/spend?by=project,model").json["data"]
    assert [(row["project"], row["model"], row["spent_usd"]) for row in rows] == [
        ("demo", "alpha", cost(100, 20)),
        ("demo", "embed", cost(20, 0)),
    ]


@pytest.mark.parametrize("client", CLIENTS)
def test_in_every_dialect_with_text_in_parts(semantic, provider, client):
    weir = semantic(upstream=speaking(client))
    provider.script = Answer()
    kind = "input_text" if client == "responses" else "text"
    replies = [
        weir.ask(client, question(client, [{"type": kind, "text": text}])) for text in (ASKED, REWORDED)
    ]
    assert [reply.headers["x-weir-cache"] for reply in replies] == ["miss", "semantic"]


def test_similarity_must_reach_the_threshold(semantic, helper):
    helper.cosines = {REWORDED: 0.93}
    assert sources(semantic({"threshold": 0.95}), ASKED, REWORDED) == ["miss", "miss"]


def test_cch_2_no_project_is_searched_for_another(semantic):
    weir = semantic(projects={"other": {"keys": ["other-key"]}})
    found = [*sources(weir, ASKED), *sources(weir, REWORDED, key="other-key"), *sources(weir, REWORDED)]
    assert found == ["miss", "miss", "semantic"]


def test_cch_3_numbers_and_history_must_match(semantic):
    def conversation(*turns):
        roles = ["system", "user", "assistant", "user"]
        return chat() | {"messages": [{"role": r, "content": t} for r, t in zip(roles, turns, strict=False)]}

    rules = "You are a careful tutor. " * 200
    bodies = [conversation(rules, f"What is 17 times {number}?") for number in (3, 8)]
    bodies += [conversation(rules, topic, "Well...", "go on") for topic in ("Explain tides", "Explain tax")]
    assert sources(semantic(), *bodies) == ["miss"] * 4


def test_parameters_tools_and_the_context_tag_must_match(semantic):
    weir = semantic()
    tools = [{"type": "function", "function": {"name": "f"}}]
    assert sources(weir, ASKED, chat(REWORDED, temperature=0), chat(REWORDED, tools=tools)) == ["miss"] * 3
    assert sources(weir, REWORDED, headers={"x-weir-cache-context": "docs-v2"}) == ["miss"]
    assert sources(weir, REWORDED) == ["semantic"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("What is the weather in Paris?", "What is the weather in London?"),
        ("What does get_user do?", "What does get_users do?"),
        ("Is `a < b` right here?", "Is `a <= b` right here?"),
        ("Which foods are safe for dogs?", "Which foods are not safe for dogs?"),
        ("Convert dollars to euros", "Convert euros to dollars"),
        ("Review:\n```\nfor i in range(n):\n    f(i)\n```", "Review:\n```\nfor i in range(n):\nf(i)\n```"),
    ],
)
def test_no_judge_can_overrule_a_guard(semantic, helper, first, second):
    assert sources(semantic({"judge": "judge"}), first, second) == ["miss", "miss"]
    assert all("embeddings" in request.target for request in helper.requests)


@pytest.mark.parametrize(
    ("verdict", "expected"), [("Yes.", "semantic"), ("no", "miss"), ("Yes, but no", "miss")]
)
def test_a_judge_has_the_last_word(semantic, helper, verdict, expected):
    helper.verdict = verdict
    assert sources(semantic({"judge": "judge"}), ASKED, REWORDED) == ["miss", expected]
    assert json.loads(helper.requests[-1].json["messages"][-1]["content"]) == {"a": ASKED, "b": REWORDED}


def test_only_a_judge_can_pass_what_the_guards_doubt(semantic, helper):
    first, second = "How do I fix a dripping tap?", "How do I sort out a weeping spigot?"
    helper.cosines = {second: 0.9}
    weir = semantic()
    assert sources(weir, first, second, headers={"x-weir-cache-context": "1"}) == ["miss", "miss"]
    weir.config["models"]["alpha"]["cache"]["semantic"]["judge"] = "judge"
    assert sources(weir.restart(), first, second) == ["miss", "semantic"]


def test_text_past_the_embedders_window_is_matched_only_exactly(semantic, helper):
    weir, opening = semantic(window=100), "Read this with great care. " * 4
    assert sources(weir, opening + ASKED, opening + REWORDED, opening + ASKED) == ["miss", "miss", "hit"]
    assert not helper.requests


@pytest.mark.contract
@pytest.mark.parametrize("change", ["configured", "behind the same name"])
def test_another_embedders_vectors_never_match(semantic, helper, change):
    weir = semantic()
    sources(weir, ASKED)
    if change == "configured":
        weir.config["models"]["embed"]["targets"][0]["model"] = "e2"
    else:
        helper.name = "e2"
    assert sources(weir.restart(), REWORDED, ASKED) == ["miss", "hit"]


@pytest.mark.parametrize(
    "reply",
    [
        {"error": {"message": "no"}},
        {"data": []},
        *({"data": [{"embedding": x}]} for x in ([0, 0], ["a"], "!", [1e99])),
    ],
)
def test_an_embedder_that_fails_is_a_miss(semantic, helper, reply):
    weir = semantic()
    sources(weir, ASKED)
    helper.replies(reply)
    assert sources(weir, REWORDED, REWORDED) == ["miss", "hit"]


def test_a_slow_embedder_is_a_miss_and_its_vector_still_counts(semantic, helper):
    weir = semantic({"timeout": "50ms"})
    release = helper.gate(helper.script)
    assert sources(weir, ASKED) == ["miss"]
    release()
    wait_for(lambda: weir.admin("GET", "/cache").json["vectors"] == 1)


def test_headers_restrict_it(semantic, helper):
    weir = semantic()
    assert sources(weir, ASKED, headers={"cache-control": "no-store"}) == ["miss"]
    assert weir.admin("GET", "/cache").json["entries"] == 0
    assert sources(weir, ASKED, headers={"cache-control": "no-cache"}) == ["miss"]
    wait_for(lambda: weir.admin("GET", "/cache").json["vectors"] == 1)
    assert sources(weir, REWORDED, headers={"x-weir-cache": "exact", "cache-control": "no-store"}) == ["miss"]
    assert sources(weir, REWORDED) == ["semantic"]
    weir.admin("DELETE", "/cache?project=demo")
    assert all(b"France" not in path.read_bytes() for path in weir.data.glob("cache.db*"))
    assert sources(weir, REWORDED) == ["miss"]


@pytest.mark.parametrize("judge", [{}, {"judge": "judge"}])
def test_shadow_mode_serves_nothing_and_shows_what_each_threshold_would_do(semantic, provider, helper, judge):
    weir = semantic({"shadow": True} | judge)
    usual, other = helper.script, "Tell me the capital of France."
    helper.cosines = {REWORDED: 0.97, other: 0.6, "Lyon": 0.1}

    def script(exchange):
        return exchange.reply(completion("no")) if b"candidate" in exchange.body else usual(exchange)

    def shadow():
        return (weir.admin("GET", "/cache").json["shadow"] or [{}])[0]

    helper.script = script
    for count, (text, answer) in enumerate(
        [(ASKED, "Paris"), (ASKED, "Paris"), (other, "Lyon"), (REWORDED, "Paris")]
    ):
        provider.script = Answer(answer)
        assert sources(weir, text) == ["miss"]
        wait_for(lambda count=count: shadow().get("lookups") == count + 1)
    weir.restart()
    by_threshold = {float(row["threshold"]): (row["hits"], row["wrong"]) for row in shadow()["thresholds"]}
    assert [by_threshold[each] for each in (0.5, 0.9, 0.99)] == [(3, 1), (2, 0), (1, 0)]
    assert [(row["asked"], row["matched"]) for row in shadow()["wrong_matches"]] == [(other, ASKED)]
    lines = run("cache", "shadow", "--config", weir.config_path).stdout.splitlines()
    assert lines[1].split() == ["alpha", "4", "0.5", "3", "1", "0", "0.0012"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"embedder": "alpah"}, 'did you mean "alpha"'),
        ({"threshold": 0.9}, "name the model that makes its vectors"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, configure, settings, message):
    config = configure()
    config["models"]["alpha"]["cache"] = {"semantic": settings}
    (tmp_path / "weir.yaml").write_text(json.dumps(config))
    result = run("check", "--config", tmp_path / "weir.yaml")
    assert result.returncode and message in result.stderr and "cache.semantic.embedder" in result.stderr


def test_the_embedder_takes_nothing_from_the_calls_limits(semantic, helper):
    limits = {"parallel": 1, "requests_per_minute": 2}
    weir = semantic({"timeout": "50ms"}, project={"limits": limits})
    release = helper.gate(helper.script)
    assert sources(weir, ASKED, "Another question") == ["miss", "miss"]
    wait_for(lambda: len(helper.requests) == 2)
    assert weir.post(chat("A third")).status == 429 and len(helper.requests) == 2
    release()
