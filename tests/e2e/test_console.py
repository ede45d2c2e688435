"""The console, in Chromium."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from playwright.sync_api import expect, sync_playwright
from support.dialects import Answer
from support.fleet import model, refusing
from support.jobs import ended, half_spoken, submit
from support.provider import DONE, OPENING, STOP, Provider, delta, usage_chunk
from support.reviews import diff_of, edit, finding, prompt_of, saying
from support.weir import ADMIN_KEY, KEY, PATIENCE, chat, environment

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
PAGES = ["Overview", "Targets", "Calls", "Projects", "Jobs", "Review", "Playground"]

expect.set_options(timeout=PATIENCE * 1000)


# Not for the session: while Playwright is open, this thread can run no other event loop.
@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "these tests need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"], env=environment())


@pytest.fixture
def provider():
    """Opening and closing one runs its loop, and so must be done on another thread."""
    with ThreadPoolExecutor(1) as elsewhere:
        running = elsewhere.submit(Provider).result()
        yield running
        elsewhere.submit(running.__exit__).result()


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, the policy is broken, a key is in a URL or anything is stored."""
    context = browser.new_context(timezone_id="Asia/Kathmandu")
    tab, errors, urls = context.new_page(), [], []
    tab.on("pageerror", lambda error: errors.append(error.message))
    tab.on("console", lambda message: message.type == "error" and errors.append(message.text))
    tab.on("request", lambda request: urls.append(request.url))
    yield tab
    assert not [error for error in errors if not error.startswith("Failed to load resource")]
    assert all(url.startswith(urls[0].split("#")[0]) for url in urls)
    assert not [url for url in [*urls, tab.url] if KEY in url or ADMIN_KEY in url]
    assert tab.evaluate("[localStorage.length, sessionStorage.length, document.cookie]") == [0, 0, ""]
    assert tab.locator("main img[src=x], main b").count() == 0
    context.close()


def enter(page, label, text):
    field = page.get_by_label(label, exact=True).locator("visible=true")
    field.fill(text)
    field.press("Enter")


def press(within, name):
    """By keyboard, which also spares the wait for a pointer's target to hold still."""
    within.get_by_role("button", name=name, exact=True).press("Enter")


def sign_in(page, weir, place=""):
    page.goto(f"{weir.url}/#/{place}")
    enter(page, "Admin key", ADMIN_KEY)
    expect(page.get_by_role("navigation", name="Console")).to_be_visible()


def visit(page, title):
    page.get_by_role("navigation", name="Console").get_by_role("link", name=title).press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(title)


def rows(page, table):
    return page.get_by_role("table", name=table, exact=True).locator("tbody tr")


def test_signing_in_and_out_and_what_is_said_when_there_is_nothing_to_show(page, weir):
    page.goto(weir.url)
    expect(page.get_by_label("Admin key")).to_be_focused()
    for key, words in ("wrong", "key"), (KEY, "needs the admin key"), ("ключ", "characters"):
        enter(page, "Admin key", key)
        expect(page.get_by_role("alert")).to_contain_text(words)
    enter(page, "Admin key", ADMIN_KEY)
    main = page.get_by_role("main")
    expect(main).to_contain_text(f"Point a client at {weir.url}/v1")
    for title, words in ("Calls", "No calls yet"), ("Jobs", "No jobs yet"):
        visit(page, title)
        expect(main).to_contain_text(words)
        expect(main).to_be_focused()
    press(page, "Sign out")
    enter(page, "Admin key", ADMIN_KEY)
    expect(main).to_contain_text("No jobs yet")

    weir.stop()
    visit(page, "Calls")
    expect(page.get_by_role("alert")).to_contain_text("Weir cannot be reached")
    weir.restart(weir.config | {"listen": f"127.0.0.1:{weir.port}", "admin_key": "another-admin-key"})
    press(page, "Try again")
    expect(page.get_by_role("alert")).to_contain_text("no longer takes the key")


def test_the_overview_targets_and_calls_show_what_happened(page, fleet):
    weir = fleet.start(
        model("a", fallbacks=["beta"]),
        models={"beta": model("b", cache={"exact": True})},
        project={"budgets": [{"usd": 10, "per": "total"}]},
        breaker={"failures": 1},
        retry={"attempts": 2, "backoff": "1ms"},
    )
    fleet.scripts["a"] = refusing(500)
    retried = weir.post(chat(user=MARKUP))
    for _ in range(51):
        weir.post(chat(model="beta"))
    usage = weir.settled_usage()

    sign_in(page, weir)
    expect(page.get_by_role("group", name="Total Calls")).to_contain_text("52")
    expect(page.get_by_role("group", name="Total Spent")).to_contain_text(f"${usage['spent_usd']}")
    expect(page.get_by_role("progressbar", name="demo")).to_have_accessible_name(
        re.compile("of .10.00 in all")
    )
    for title, unit, count in ("24 hours", "hour", 24), ("7 days", "day", 7):
        press(page, title)
        expect(page.get_by_role("img", name=f"by {unit}").locator("canvas")).to_have_count(4)
        page.get_by_text("The charts as a table").press("Enter")
        steps = rows(page, "The charts' figures")
        expect(steps).to_have_count(count)
        assert sum(map(int, steps.locator("[data-title=Calls]").all_text_contents())) == 52

    visit(page, "Targets")
    expect(rows(page, "Targets")).to_contain_text(["ejected", "healthy"])

    visit(page, "Calls")
    expect(rows(page, "Calls")).to_have_count(50)
    press(page, "Older")
    expect(rows(page, "Calls")).to_have_count(2)
    enter(page, "Search calls", "nobody")
    expect(page.get_by_role("main")).to_contain_text("No calls match")
    enter(page, "Search calls", "onerror")
    expect(rows(page, "Calls")).to_contain_text([MARKUP])
    opener = rows(page, "Calls").get_by_role("button")
    opener.press("Enter")
    expect(page.get_by_role("dialog")).to_have_accessible_name(f"Call {retried.id}")
    expect(rows(page, "Attempts")).to_contain_text(
        ["rejected, 500", f"${retried.headers['x-weir-cost-usd']}"]
    )
    page.keyboard.press("Escape")
    expect(opener).to_be_focused()
    enter(page, "Search calls", weir.post(chat(model="beta")).id)
    expect(rows(page, "Calls")).to_contain_text(["cached"])

    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    for title in PAGES:
        visit(page, title)
        expect(page.get_by_text("Loading…")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, title
    expect(page.locator("body")).to_have_css("background-color", "rgb(13, 20, 23)")


def test_projects_keys_and_budgets_are_edited(page, weir):
    sign_in(page, weir, "projects")
    dialog = page.get_by_role("dialog")
    press(page, "New project")
    dialog.get_by_label("Name").fill("R&D #1")
    press(dialog, "Add a budget")
    dialog.get_by_label("Calls a minute").fill("600")
    enter(dialog, "Amount", "lots")
    expect(dialog.get_by_role("alert")).to_contain_text("budgets[0].usd")
    enter(dialog, "Amount", "12.000001")
    expect(page.get_by_role("region", name="R&D #1")).to_contain_text("of $12.00 a month")
    expect(page.get_by_role("button", name="Edit: demo")).to_have_count(0)

    path = "/projects/R%26D%20%231"
    press(page, "Edit: R&D #1")
    weir.admin("PATCH", path, {"limits": {"parallel": 3}})
    dialog.get_by_label("Calls a minute").fill("")
    dialog.get_by_label("Period").select_option("rolling")
    enter(dialog, "Window", "6h")
    expect(dialog).to_have_count(0)
    rules = weir.admin("GET", path).json
    assert rules["budgets"] == [{"usd": Decimal("12.000001"), "rolling": "6h"}]
    assert rules["limits"] == {"parallel": 3}

    press(page, "New key: R&D #1")
    enter(dialog, "Name", "ci")
    first = dialog.get_by_role("textbox", name="Secret").input_value()
    press(dialog, "Close")
    assert weir.post(chat(), key=first).status == 200
    press(page, "Rotate: R&D #1/ci")
    press(dialog, "Rotate")
    second = dialog.get_by_role("textbox", name="Secret").input_value()
    press(dialog, "Close")
    assert [weir.post(chat(), key=key).status for key in (first, second)] == [401, 200]
    press(page, "Revoke: R&D #1/ci")
    press(dialog, "Revoke")
    expect(rows(page, "Keys of R&D #1")).to_contain_text(["revoked"])
    assert weir.post(chat(), key=second).status == 401 and second not in page.content()
    press(page, "Remove: R&D #1")
    press(dialog, "Remove")
    expect(page.get_by_role("region", name="R&D #1")).to_have_count(0)


def test_a_dead_letter_is_retried_and_a_job_cancelled(page, start, provider):
    weir = start(jobs={"deliveries": 1})
    provider.script = refusing(500, MARKUP)
    dead = ended(weir, submit(weir, chat()))["id"]
    sign_in(page, weir, "jobs?status=dead_letter")
    expect(rows(page, "Jobs")).to_contain_text([MARKUP])
    provider.script = Answer("Second time lucky")
    press(page, f"Retry {dead}")
    expect(page.get_by_role("main")).to_contain_text("No dead letters")
    assert ended(weir, dead)["status"] == "done"

    provider.script = half_spoken
    stalled = submit(weir, chat(stream=True))
    press(page, "All")
    press(page, f"Cancel {stalled}")
    expect(rows(page, "Jobs")).to_contain_text(["cancelled", "done"])
    rows(page, "Jobs").last.get_by_role("button").press("Enter")
    expect(page.get_by_role("region", name="Result")).to_contain_text("Second time lucky")


def test_findings_appear_under_their_lines_as_they_come_and_through_a_crash(page, start, provider):
    weir = start(review={"model": "alpha", "part_tokens": 1000})
    padding = [f"padding_{number} = {number} * {number}" for number in range(150)]
    diff = edit("first.py", 7, f"x = '{MARKUP}'") + diff_of("last.sql", ["-- gone", "end"], [*padding, "end"])
    early = saying(finding("first.py", 7, MARKUP))
    late = saying(finding("last.sql", 1, "This was needed.", side="old"), finding("last.sql", 900, "Adrift."))
    release = provider.gate(then=lambda x: (late if "-- gone" in prompt_of(x) else saying())(x))
    held = provider.script
    provider.script = lambda x: (early if "first.py" in prompt_of(x) else held)(x)

    sign_in(page, weir, "review")
    enter(page, "Project key", ADMIN_KEY)
    expect(page.get_by_role("alert")).to_contain_text("That is the admin key")
    enter(page, "Project key", KEY)
    page.get_by_label("Diff or code").fill(diff)
    press(page, "Start the review")
    line_above = page.locator(".line:has(+ .finding) code")
    expect(line_above).to_have_text([f"x = '{MARKUP}'"])
    expect(page.get_by_role("article")).to_contain_text([MARKUP])
    expect(page.get_by_role("status")).to_contain_text("running")

    visit(page, "Jobs")
    weir.kill()
    release()
    weir.restart(weir.config | {"listen": f"127.0.0.1:{weir.port}"})
    visit(page, "Review")
    expect(page.get_by_role("status")).to_contain_text("3 findingscost $0.0")
    expect(line_above).to_have_text([f"x = '{MARKUP}'", "-- gone"])
    expect(page.get_by_role("region", name="last.sql")).to_contain_text("Adrift.")
    press(page.get_by_role("article").first, "Useful")
    expect(page.get_by_role("button", name="Useful", pressed=True)).to_have_count(1)
    assert weir.get("/reviews/quality")["precision"] == 1


def test_the_playground_shows_each_answers_cost_and_never_a_cut_one_as_whole(page, weir, provider):
    sign_in(page, weir, "playground")
    enter(page, "Project key", KEY)
    expect(page.get_by_label("Model", exact=True)).to_have_value("alpha")
    answers = page.get_by_role("article")

    provider.streams(OPENING, delta(MARKUP), STOP, usage_chunk(100, 20), DONE)
    enter(page, "Message", "Hello")
    expect(answers).to_contain_text([f"{MARKUP}$0.0004100 → 20 tokens"])

    provider.script = half_spoken
    enter(page, "Message", "Go on")
    expect(answers.last).to_contain_text("Good mor")
    assert [each["content"] for each in provider.requests[-1].json["messages"]] == ["Hello", MARKUP, "Go on"]
    press(page, "Stop")
    expect(answers.last).to_contain_text(re.compile(r"You stopped it\.\$0\.\d+estimated"))

    provider.streams(OPENING, delta("Half an"))
    enter(page, "Message", "Again")
    expect(answers.nth(2).get_by_role("alert")).to_be_visible()
    spent = weir.settled_usage()["spent_usd"]
    expect(page.get_by_role("complementary")).to_contain_text(f"This conversation${spent}")
