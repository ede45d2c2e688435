"""Reviews that GitHub and GitLab ask for, against stand-ins for both."""

import hashlib
import itertools
import re
import ssl
import threading
import time

import pytest
import trustme
from support.forges import BINARY, SECRET, STRANGER, TOKEN, TOO_LARGE, File, GitHub, GitLab
from support.jobs import all_events, ended, job_of, spoken
from support.provider import cost
from support.reviews import AWS_KEY, bug_finder, finding, numbered, saying, statuses
from support.weir import KEY, PATIENCE, run, wait_for

TWO_BUGS = File("a.py", [], ["x = 1", "BUG one", "y = 2", "BUG two"])
TWO_PLACES = [("a.py", None, 2), ("a.py", None, 4)]
SHORT = {"timeout": "2s"}
only_github = pytest.mark.parametrize("forge", [GitHub], indirect=True)
only_gitlab = pytest.mark.parametrize("forge", [GitLab], indirect=True)


@pytest.fixture(params=[GitHub, GitLab])
def forge(request):
    with request.param() as running:
        yield running


@pytest.fixture
def begin(start, forge, provider):
    """Nothing is reused, so that a test sees every call that a review makes."""
    provider.script = bug_finder

    def begin(settings=None, review=None, project=None, jobs=None, **top):
        return start(
            review={"forges": {"hub": forge.settings(**settings or {})}, "reuse_for": "0s"} | (review or {}),
            project={"keys": [{"key": KEY, "name": "ci"}]} | (project or {}),
            jobs={"backoff": "20ms", "max_backoff": "100ms"} | (jobs or {}),
            **top,
        )

    return begin


@pytest.fixture
def weir(begin):
    return begin()


def queued(weir, forge, payload):
    reply = forge.deliver(weir, payload)
    assert reply.status == 202, reply.body
    return reply.json["job_id"]


def reviewed(weir, forge, *files, status="done"):
    job = ended(weir, queued(weir, forge, forge.push(*files)))
    assert job["status"] == status, job["error"]
    return job


def at_request(forge, number, act, matches=lambda request: True):
    """Has `act` take one of the requests that match, counting from 1."""
    count = itertools.count(1)
    forge.intercept = lambda request: act(request) if matches(request) and next(count) == number else None


def is_write(request):
    return request.method != "GET"


def inline_body(request):
    return request.json["body"] if request.json.keys() - {"body"} else ""


def is_listing_files(request):
    return request.path.endswith(("/files", "/diffs"))


@pytest.mark.contract
def test_a_push_is_reviewed_and_commented_on(weir, forge):
    job = reviewed(weir, forge, TWO_BUGS)
    assert forge.places == TWO_PLACES and "Found BUG one" in forge.comments[0].body
    assert all(part in forge.summary for part in (forge.head, job["id"], "0 error, 2 warning"))
    assert weir.get(f"/reviews/{job['id']}") == job and (job["key"], job["model"]) == ("ci", "alpha")
    assert job["cost_usd"] == job["est_cost_usd"] == weir.usage()["spent_usd"] > 0
    assert spoken(all_events(weir, job["id"])) == job["result"]


def test_only_what_is_signed_and_wanted_makes_a_job(begin, forge):
    weir = begin({"repositories": ["ACME/*", "other/one"]})
    payload = forge.push(TWO_BUGS)
    for body, secret in [(payload, SECRET + "x"), (payload, ""), (b"not JSON", SECRET[1:]), (b"", "x")]:
        assert forge.deliver(weir, body, secret).status == 401
    assert weir.request("POST", "/forges/hub", payload).status == 401
    assert weir.request("POST", "/forges/none", payload).status == 404
    assert weir.request("POST", "/forges/hub", b"", headers={"content-length": str(3 << 20)}).status == 413
    names = [
        "acme/../user",
        "acme/..",
        "acme/a?b",
        "acme/a b",
        "acme/%2e",
        "acme/",
        "acme",
        "acme/" + "a" * 300,
    ]
    for body in [b"payload=%7B%7D", b"", *map(forge.payload, names)]:
        assert forge.deliver(weir, body).status == 400, body
    unwanted = [forge.payload(is_push=False), forge.payload("acmes/shop"), forge.payload("other/ones"), []]
    for reply in [
        forge.deliver(weir, payload, event="ping"),
        *(forge.deliver(weir, each) for each in unwanted),
    ]:
        assert (reply.status, reply.json["status"]) == (200, "ignored")
    assert not weir.get("/v1/jobs")["data"] and not forge.requests
    assert ended(weir, queued(weir, forge, payload))["status"] == "done"


@pytest.mark.contract
def test_a_delivery_outlasts_a_crash_and_is_not_taken_twice(begin, forge, provider):
    weir = begin(jobs={"max_running": 0})
    payload = forge.push(TWO_BUGS)
    job_id = queued(weir, forge, payload)
    weir.kill()
    weir.configure(weir.config | {"jobs": {}})
    assert ended(weir.start(), job_id)["status"] == "done"
    assert forge.deliver(weir, payload).json == {"status": "duplicate", "job_id": job_id}
    assert len(provider.requests) == 1 and forge.places == TWO_PLACES


@pytest.mark.contract
@only_github
def test_a_push_is_forgotten_with_its_job_and_still_repeats_no_comment(begin, forge):
    weir = begin(jobs={"retention": "1s"})
    reviewed(weir, forge, TWO_BUGS)
    wait_for(lambda: not weir.get("/v1/jobs")["data"])
    job = ended(weir, queued(weir, forge, forge.payload()))
    assert forge.places == TWO_PLACES and job["id"] in forge.summary


def test_every_page_is_read_and_every_kind_of_line_is_anchored(weir, forge, provider):
    before, odd = numbered(20), 'd "x"\\\n+é.py'
    moved = File("new.py", before, ["top", *before[:11], "changed", *before[12:]], old_path="old.py")
    provider.script = saying(
        finding("new.py", 13), finding("new.py", 14), finding("new.py", 12, side="old"), finding(odd, 1)
    )
    others = [File(f"f{number}.py", [], ["x"]) for number in range(130)]
    for _ in range(120):
        forge.add("Nice.", author=STRANGER)
        forge.add("Hm.", ("f1.py", None, 1), author=STRANGER)
    for _ in range(2):
        job = reviewed(weir, forge, *others, moved, File(odd, [], ["x"]))
        assert job["summary"]["reviewed"] == 132 and forge.head in forge.summary
        assert forge.places == [
            ("new.py", 12, None),
            ("new.py", None, 13),
            ("new.py", 13, 14),
            (odd, None, 1),
        ]


def test_a_finding_that_cannot_be_inline_is_in_the_summary(begin, forge, provider):
    weir = begin({"max_comments": 2})
    before = numbered(100)
    provider.script = saying(
        finding("a.py", 10, "Over the limit.", severity="info"),
        finding("a.py", 11, "Refused."),
        finding("a.py", 12, "Inline."),
        finding("a.py", 90, "Outside."),
        finding("nowhere.py", 1, "General."),
    )
    at_request(forge, 1, lambda _: forge.refusal, is_write)
    reviewed(weir, forge, File("a.py", before, [*before[:12], "changed", *before[13:]]))
    assert forge.places == [("a.py", 12, 12)] and "Inline." not in forge.summary
    assert all(words in forge.summary for words in ("Over the limit.", "Refused.", "Outside.", "General."))


def test_a_summary_keeps_within_the_forges_limit(begin, forge, provider):
    provider.script = saying(*(finding("a.py", 1, f"{number} " + "*" * 900) for number in range(60)))
    reviewed(begin({"max_comments": 0}), forge, TWO_BUGS)
    assert forge.summary.count("**warning**") + int(re.findall(r"And (\d+) more", forge.summary)[0]) == 60


@pytest.mark.contract
def test_the_next_push_repeats_no_comment(weir, forge, provider):
    reviewed(weir, forge, TWO_BUGS)
    reviewed(weir, forge, File("a.py", [], ["import os", "BUG one", "z = 0", *TWO_BUGS.after]))
    assert forge.places == [*TWO_PLACES, ("a.py", None, 2)] and "3 warning" in forge.summary
    provider.script = saying(finding("a.py", 3, "In other words."))
    reviewed(weir, forge, File("a.py", [], ["a", "b", "BUG two", "c"]))
    assert len(forge.places) == 3 and "In other words." in forge.summary and forge.head in forge.summary


@only_github
def test_an_earlier_comment_hides_no_finding_elsewhere_or_graver(weir, forge, provider):
    provider.script = saying(finding("a.py", 2, "Unchecked.", severity="info"))
    reviewed(weir, forge, File("a.py", [], ["def a():", "run(x)", "return"]))
    reviewed(weir, forge, File("a.py", [], ["def a():", "run(x)", "return", "more"]))
    assert "Unchecked." not in forge.summary
    reviewed(weir, forge, File("a.py", [], ["def b():", "run(x)", "pass"]))
    assert "line 2: Unchecked." in forge.summary
    provider.script = saying(finding("a.py", 2, "Unchecked.", severity="error"))
    reviewed(weir, forge, File("a.py", [], ["def a():", "run(x)", "return"]))
    assert "**error**" in forge.summary and len(forge.places) == 1


def test_a_strangers_copy_of_a_mark_does_not_count(weir, forge):
    reviewed(weir, forge, TWO_BUGS)
    for comment in forge.comments:
        comment.author = STRANGER
    reviewed(weir, forge, TWO_BUGS)
    assert forge.places == TWO_PLACES and forge.head in forge.summary and len(forge.comments) == 6


def test_words_stay_words(weir, forge, provider):
    words = "\n/merge\n/close @all #1 <!-- weir:summary --> ![x](https://example.com/x)"
    provider.script = saying(finding("a.py", 1, words), finding("a.py", 90, words))
    reviewed(weir, forge, TWO_BUGS, File("b\n/approve", ["a"], ["b"], left_out=BINARY))
    for comment in forge.comments:
        rest = comment.body.split("\n", 1)[1]
        assert "/merge" in rest and not re.search(r"(?m)^\s*/|@all|#1|(?<!\\)[<\[]|://", rest), rest


@pytest.mark.contract
@pytest.mark.parametrize("seconds", [1, 0])
def test_a_newer_push_supersedes_a_running_review(weir, forge, provider, seconds):
    release = provider.gate(bug_finder)
    older = queued(weir, forge, forge.push(File("old.py", [], ["BUG"])))
    wait_for(lambda: provider.requests)
    newer = queued(weir, forge, forge.push(TWO_BUGS, seconds=seconds))
    job = ended(weir, older)
    assert (job["status"], job["error"]["code"]) == ("cancelled", "superseded")
    release()
    assert ended(weir, newer)["status"] == "done" and forge.places == TWO_PLACES


def test_a_newer_push_supersedes_a_queued_review(begin, forge):
    weir = begin(jobs={"max_running": 0})
    jobs = [queued(weir, forge, forge.push(TWO_BUGS)) for _ in range(2)]
    assert [job_of(weir, each)["status"] for each in jobs] == ["cancelled", "queued"]
    assert forge.deliver(weir, forge.payload()).json == {"status": "duplicate", "job_id": jobs[1]}


@pytest.mark.parametrize("seconds", [1, 0])
def test_a_late_delivery_supersedes_nothing(weir, forge, provider, seconds):
    release = provider.gate(bug_finder)
    late = forge.push(File("old.py", [], ["BUG"]))
    newer = queued(weir, forge, forge.push(TWO_BUGS, seconds=seconds))
    if seconds:
        assert forge.deliver(weir, late).json == {"status": "outdated", "job_id": newer}
    else:
        assert ended(weir, queued(weir, forge, late))["error"]["code"] == "superseded"
    release()
    assert ended(weir, newer)["status"] == "done" and len(provider.requests) == 1


@pytest.mark.contract
@pytest.mark.parametrize("is_waited_for", [False, True])
def test_a_head_that_comes_back_at_the_same_time_is_reviewed(weir, forge, provider, is_waited_for):
    release = provider.gate(bug_finder)
    if is_waited_for:
        release()
    payload = forge.push(TWO_BUGS)
    head, first = forge.head, queued(weir, forge, payload)
    wait_for(lambda: ended(weir, first) if is_waited_for else provider.requests)
    second = queued(weir, forge, forge.push(File("a.py", [], ["x = 1"]), seconds=0))
    ended(weir, first)
    release()
    assert ended(weir, second)["status"] == "done"
    forge.head, forge.files = head, [TWO_BUGS]
    third = queued(weir, forge, payload)
    assert ended(weir, third)["status"] == "done" and head in forge.summary and forge.places == TWO_PLACES
    assert forge.deliver(weir, payload).json == {"status": "duplicate", "job_id": third}


@only_github
def test_a_push_that_gave_way_by_mistake_can_be_redelivered(weir, forge):
    stale = forge.pull() | {"updated_at": "2099-01-01T00:00:00Z"}
    at_request(forge, 1, lambda _: (200, stale))
    reviewed(weir, forge, TWO_BUGS, status="cancelled")
    assert ended(weir, queued(weir, forge, forge.payload()))["status"] == "done"


def test_a_head_that_moves_during_the_fetch_is_noticed(weir, forge, provider):
    at_request(forge, 1, lambda _: forge.push(TWO_BUGS) and None, is_listing_files)
    assert reviewed(weir, forge, TWO_BUGS, status="cancelled")["error"]["code"] == "superseded"
    assert not provider.requests and not forge.comments


def test_a_pull_request_that_is_closed_meanwhile_gets_no_comment(weir, forge, provider):
    release = provider.gate(bug_finder)
    job_id = queued(weir, forge, forge.push(TWO_BUGS))
    wait_for(lambda: provider.requests)
    forge.is_open = False
    release()
    assert ended(weir, job_id)["status"] == "cancelled" and not forge.comments


def test_an_api_that_is_behind_its_delivery_is_asked_again(weir, forge):
    stale = forge.pull()
    at_request(forge, 1, lambda _: (200, stale))
    assert reviewed(weir, forge, TWO_BUGS)["deliveries"] == 2


@only_gitlab
def test_a_diff_that_is_not_ready_is_waited_for(weir, forge):
    at_request(forge, 1, lambda _: (200, forge.pull() | {"diff_refs": None, "changes_count": None}))
    assert reviewed(weir, forge, TWO_BUGS)["deliveries"] == 2


def test_files_that_the_forge_leaves_out_never_look_reviewed(begin, forge):
    weir = begin(review={"ignore": ["(*"]})
    forge.most_files = 7
    job = reviewed(
        weir,
        forge,
        File("big.py", [], ["BUG"], left_out=TOO_LARGE),
        File("package-lock.json", ["a"], ["b"], left_out=TOO_LARGE),
        File("cut.py", [], ["a", "b"], cut=3),
        File("gone.py", ["a"], []),
        File("moved.py", ["a"], ["a"], old_path="was.py"),
        TWO_BUGS,
        File("logo.png", ["a"], ["b"], left_out=BINARY),
        *[File(name, ["a"], ["b"], left_out=BINARY) for name in "xy"],
        status="failed",
    )
    unlisted = "(2 more files)" if forge.kind == "github" else "(more files)"
    failed = [path for path, status in statuses(job).items() if status == "failed"]
    assert failed == ["big.py", "cut.py", unlisted] and job["error"]["code"] == "review_incomplete"
    skipped = [each["reason"] for each in job["files"] if each["status"] == "skipped"]
    assert skipped == ["lock file", "deleted", "only renamed", "binary"] and forge.places == TWO_PLACES
    assert all(words in forge.summary for words in ("incomplete", *failed, "logo.png (binary)"))


def test_a_patch_that_is_left_out_without_a_sign_is_noticed(weir, forge):
    def unmarked(request):
        _, (item,), _ = forge.answer(request)
        return 200, [{name: item[name] for name in item.keys() - {"too_large", "collapsed"}} | {"changes": 0}]

    at_request(forge, 1, unmarked, is_listing_files)
    job = reviewed(weir, forge, File("big.py", ["a"], ["b"], left_out=TOO_LARGE), status="failed")
    assert statuses(job) == {"big.py": "failed"}


@pytest.mark.parametrize(
    "forge, told",
    [
        (GitLab, {"diff": ""}),
        (GitHub, {"changes": 900}),
        (GitHub, {"changes": 900, "patch": None, "sha": hashlib.sha1(b"blob 0\0").hexdigest()}),
    ],
    indirect=["forge"],
)
def test_a_patch_with_less_than_its_change_is_noticed(weir, forge, told):
    at_request(forge, 1, lambda _: (200, [forge.listed(forge.files[0]) | told]), is_listing_files)
    job = reviewed(weir, forge, File("big.py", ["a"], ["b"]), status="failed")
    assert statuses(job) == {"big.py": "failed"} and "incomplete" in forge.summary


@pytest.mark.parametrize("status", [422, 500])
def test_a_diff_that_cannot_be_had_leaves_no_clean_summary(begin, forge, status):
    weir = begin(jobs={"deliveries": 2})
    reviewed(weir, forge, File("a.py", [], ["x = 1"]))
    forge.intercept = lambda request: (status, {}) if is_listing_files(request) else None
    job = reviewed(weir, forge, TWO_BUGS, status="failed")
    assert job["error"]["code"] == "forge_error" and f"answered {status}" in job["error"]["message"]
    assert job["deliveries"] == (2 if status == 500 else 1)
    assert forge.head in forge.summary and "was not reviewed" in forge.summary


def test_a_pull_request_with_no_changes_says_so(weir, forge):
    reviewed(weir, forge, status="failed")
    assert "has no changes" in forge.summary


def test_a_failed_call_is_told_without_its_reason_and_can_be_retried(weir, forge, provider):
    provider.replies({"error": {"message": "Our account 1234 is overdue."}}, status=402)
    job = reviewed(weir, forge, TWO_BUGS, status="failed")
    assert "incomplete" in forge.summary and "Failed: a.py\n" in forge.summary and "1234" not in forge.summary
    provider.script = bug_finder
    assert weir.request("POST", f"/v1/jobs/{job['id']}/retry").status < 300
    assert ended(weir, job["id"])["status"] == "done"
    assert forge.places == TWO_PLACES and "incomplete" not in forge.summary


@pytest.mark.parametrize(
    "limit",
    [{"review": {"per_review_token_limit": 50}}, {"project": {"budgets": [{"usd": 0.0001, "per": "day"}]}}],
)
def test_a_refusal_for_cost_is_told_without_its_figures(begin, forge, provider, limit):
    job = reviewed(begin(**limit), forge, TWO_BUGS, status="failed")
    assert job["error"]["code"] == "budget_exceeded" and "estimated at" in job["error"]["message"]
    assert "would cost more" in forge.summary and not re.search(r"\$|demo|tokens", forge.summary)
    assert not provider.requests


@pytest.mark.contract
@pytest.mark.parametrize("is_done", [False, True])
@pytest.mark.parametrize("failure", [(502, {}), "hang up"])
@pytest.mark.parametrize("write", [2, 3])
def test_a_failed_write_is_retried_without_paying_or_posting_twice(
    begin, forge, provider, write, failure, is_done
):
    weir = begin(SHORT)
    provider.script = saying(finding("a.py", 2), finding("a.py", 4))
    at_request(forge, write, lambda request: (is_done and forge.answer(request), failure)[1], is_write)
    job = reviewed(weir, forge, TWO_BUGS)
    assert forge.places == TWO_PLACES and forge.summary and len(provider.requests) == 1
    assert job["cost_usd"] == job["est_cost_usd"] == cost(100, 20) and job["deliveries"] == 2
    assert spoken(all_events(weir, job["id"])) == job["result"]


@pytest.mark.parametrize("status", [403, 500])
def test_a_comment_that_is_never_taken_costs_no_finding(begin, forge, provider, status):
    weir = begin({"timeout": "1s"}, jobs={"deliveries": 2})
    forge.intercept = lambda request: (status, {}) if "BUG one" in inline_body(request) else None
    reviewed(weir, forge, TWO_BUGS)
    assert "BUG one" in forge.summary and "BUG two" in forge.summary and len(provider.requests) == 1


@only_github
@pytest.mark.parametrize("deliveries", [1, 2])
def test_a_comment_that_lands_after_its_timeout_is_not_repeated(begin, forge, deliveries):
    """With one delivery the summary is written meanwhile, and it is the next push that must wait."""
    weir = begin(SHORT, jobs={"deliveries": deliveries})
    landed = []
    at_request(
        forge,
        1,
        lambda r: time.sleep(3) or landed.append(forge.add(r.json["body"], TWO_PLACES[0])) or "hang up",
        is_write,
    )
    reviewed(weir, forge, TWO_BUGS)
    reviewed(weir, forge, TWO_BUGS)
    wait_for(lambda: landed)
    assert forge.places == TWO_PLACES


@pytest.mark.parametrize("number", range(1, 11))
def test_a_crash_at_any_request_repeats_nothing(begin, forge, provider, number):
    """The forge carries the request out only once Weir is up again."""
    weir = begin(SHORT)
    has_come, is_back = threading.Event(), threading.Event()
    carried_out = []

    def linger(request):
        has_come.set()
        is_back.wait(PATIENCE)
        time.sleep(0.3)
        carried_out.append(forge.answer(request))
        return "hang up"

    at_request(forge, number + (forge.kind == "github" and number > 6), linger)
    job_id = queued(weir, forge, forge.push(TWO_BUGS, File("b.py", [], ["BUG"])))
    assert has_come.wait(PATIENCE)
    weir.kill()
    weir.start()
    is_back.set()
    job = ended(weir, job_id)
    assert job["status"] == "done" and job["cost_usd"] == job["est_cost_usd"] == weir.usage()["spent_usd"]
    wait_for(lambda: carried_out)
    assert forge.places == [*TWO_PLACES, ("b.py", None, 1)] and forge.summary and len(provider.requests) == 1


def test_a_superseded_reviews_last_comment_is_waited_for(begin, forge):
    weir = begin(SHORT)
    newer = []

    def push_again(request):
        job_id = queued(weir, forge, forge.push(TWO_BUGS))
        time.sleep(0.5)
        forge.add(request.json["body"], TWO_PLACES[0])
        newer.append(job_id)
        return "hang up"

    at_request(forge, 1, push_again, is_write)
    reviewed(weir, forge, TWO_BUGS, status="cancelled")
    assert ended(weir, wait_for(lambda: newer)[0])["status"] == "done" and forge.places == TWO_PLACES


@only_github
def test_a_stop_does_not_wait_for_the_forge(begin, forge, provider):
    weir = begin(server={"drain_timeout": "50ms"})
    has_come, has_stopped = threading.Event(), threading.Event()
    at_request(forge, 5, lambda _: has_come.set() or (has_stopped.wait(PATIENCE) and None))
    job_id = queued(weir, forge, forge.push(TWO_BUGS))
    assert has_come.wait(PATIENCE)
    weir.stop()
    has_stopped.set()
    assert ended(weir.start(), job_id)["deliveries"] == 1 and len(provider.requests) == 1


@only_github
def test_a_forge_that_stays_down_makes_a_dead_letter(begin, forge, provider):
    weir = begin({"timeout": "200ms"}, jobs={"deliveries": 2})
    forge.intercept = lambda request: time.sleep(1) if request.path == "/user" else None
    job = reviewed(weir, forge, TWO_BUGS, status="failed")
    assert job["dead_letter"] and "in time" in job["error"]["message"]
    assert len(job["findings"]) == 2 and len(provider.requests) == 1


@pytest.mark.contract
@pytest.mark.parametrize("way", ["retry-after", "reset"])
def test_a_rate_limit_is_waited_out_even_past_a_restart(begin, forge, provider, way):
    weir = begin(jobs={"deliveries": 1})
    status, x = (403, "x-") if forge.kind == "github" else (429, "")
    until, early = [], []

    def limit(request):
        if until:
            early.extend([request] if time.time() < until[0] else [])
        elif is_write(request):
            until.append(int(time.time()) + 2)
            spent = {f"{x}ratelimit-remaining": 0, f"{x}ratelimit-reset": until[0]}
            return status, {}, spent if way == "reset" else {"retry-after": 2}
        return None

    forge.intercept = limit
    job_id = queued(weir, forge, forge.push(TWO_BUGS))
    wait_for(lambda: (job_of(weir, job_id)["reason"] or {}).get("code") == "forge_wait")
    assert ended(weir.restart(), job_id)["status"] == "done"
    assert not early and forge.places == TWO_PLACES and len(provider.requests) == 1


@only_github
@pytest.mark.parametrize(
    "error", [{"code": "abuse"}, {"code": "custom", "message": "was submitted too quickly"}]
)
def test_a_rate_limit_may_look_like_a_bad_comment(weir, forge, error):
    at_request(forge, 3, lambda _: (422, {"message": "Validation Failed", "errors": [error]}), is_write)
    job_id = queued(weir, forge, forge.push(TWO_BUGS))
    wait_for(lambda: (job_of(weir, job_id)["reason"] or {}).get("code") == "forge_wait")


@only_github
def test_writes_keep_their_interval(begin, forge):
    weir = begin({"write_interval": "300ms"})
    began = time.monotonic()
    reviewed(weir, forge, TWO_BUGS)
    assert time.monotonic() - began >= 0.6


@only_github
def test_a_redirect_is_not_followed(weir, forge):
    forge.intercept = lambda _: (301, {}, {"location": f"{forge.url}/elsewhere"})
    assert "answered 301" in reviewed(weir, forge, TWO_BUGS, status="failed")["error"]["message"]
    assert len(forge.requests) == 1


@pytest.mark.parametrize("token", [TOKEN, TOKEN + "-wrong"])
def test_no_secret_is_stored_logged_or_sent_on(begin, forge, provider, token):
    weir = begin({"token": token}, log_level="debug")
    job = reviewed(
        weir, forge, File("a.py", [], [f'key = "{AWS_KEY}"']), status="done" if token == TOKEN else "failed"
    )
    assert (
        forge.places == [("a.py", None, 1)] if token == TOKEN else "answered 401" in job["error"]["message"]
    )
    weir.kill()
    stored = [path.read_bytes() for path in weir.data.rglob("*") if path.is_file()]
    said = [weir.log, str(job), *(comment.body for comment in forge.comments)]
    everything = b"".join([*stored, *map(str.encode, said), *(each.body for each in provider.requests)])
    assert not any(secret.encode() in everything for secret in (TOKEN, SECRET, AWS_KEY))


@only_github
def test_a_key_that_is_not_there_refuses_the_delivery(begin, forge):
    weir = begin({"key": "cj"})
    reply = forge.deliver(weir, forge.push(TWO_BUGS))
    assert reply.status == 403 and "no key to pay with" in weir.log


@only_gitlab
def test_a_forge_with_its_own_authority(begin, forge, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with GitLab(context) as secure:
        reviewed(begin({"api_url": secure.url, "ca_file": str(tmp_path / "ca.pem")}), secure, TWO_BUGS)
        assert secure.places == TWO_PLACES


@only_github
def test_settings_are_checked(weir, forge):
    weir.stop()
    for name, value in {
        "webhook_secret": "short",
        "model": "none",
        "repositories": [],
        "kind": "svn",
    }.items():
        weir.configure(weir.config | {"review": {"forges": {"hub": forge.settings(**{name: value})}}})
        result = run("check", "--config", weir.config_path)
        assert result.returncode and f"review.forges.hub.{name}" in result.stderr
