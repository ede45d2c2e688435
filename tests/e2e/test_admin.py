"""Projects, keys and budgets, changed while serving."""

import fcntl
import json
import re
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal

import pytest
from support.provider import cost
from support.weir import ADMIN_KEY, KEY, ROOT, Server, chat, run, wait_for

pytestmark = pytest.mark.contract

ONE_CALL = cost(100, 20)
CALL = chat(max_tokens=20)


def keys(weir, *arguments, status=0):
    result = run("keys", *arguments, "--config", weir.config_path)
    assert result.returncode == status, result.stderr
    return (result.stderr if status else result.stdout).strip()


def refusal(weir, key):
    reply = weir.post(CALL, key=key)
    return reply.status, reply.error["message"]


@pytest.fixture
def secret(weir):
    keys(weir, "create-project", "team")
    return keys(weir, "create", "team/ci")


def test_a_new_key_works_at_once_and_after_a_crash_and_is_stored_only_as_a_digest(weir, secret, store):
    assert [weir.post(CALL, key=secret).status for _ in range(4)] == [200] * 4
    if store:  # Redis hears of a settlement after the reply has left.
        weir.settled_usage(secret)
    weir.kill()
    assert not any(secret.encode() in path.read_bytes() for path in weir.folder.rglob("*") if path.is_file())
    weir.start()
    assert weir.call(weir.post(CALL, key=secret).id, secret)["key"] == "ci"
    listed = weir.admin("GET", "/projects/team/keys/ci").json
    assert (listed["status"], listed["source"], listed["usage"]["spent_usd"]) == (
        "active",
        "api",
        5 * ONE_CALL,
    )
    assert "key" not in listed


def test_a_rotated_key_keeps_its_spending_and_its_old_secret_lasts_for_the_grace(weir, secret):
    weir.post(CALL, key=secret)
    second = keys(weir, "rotate", "team/ci", "--grace", "1h")
    assert (weir.post(CALL, key=secret).status, weir.post(CALL, key=second).status) == (200, 200)
    third = keys(weir, "rotate", "team/ci", "--grace", "1ms")
    wait_for(lambda: weir.request("GET", "/v1/models", key=second).status == 401)
    fourth = keys(weir, "rotate", "team/ci")
    for _ in range(2):
        assert [refusal(weir, old)[0] for old in (secret, second, third)] == [401] * 3
        assert weir.usage(fourth)["spent_usd"] == 3 * ONE_CALL
        weir.restart()


def test_expiry_can_be_undone_and_revocation_cannot(weir, secret):
    keys(weir, "expire", "team/ci", "--expires", "2020-01-01")
    assert refusal(weir, secret) == (401, "The API key expired at 2020-01-01T00:00:00.000Z.")
    keys(weir, "set", "team/ci", "--expires", "30d")
    assert weir.post(CALL, key=secret).status == 200
    assert "expired" in keys(weir, "expire", "team/ci") and refusal(weir, secret)[0] == 401
    keys(weir, "revoke", "team/ci")
    assert "revoked" in keys(weir, "set", "team/ci", "--expires", "never")
    assert refusal(weir.restart(), secret) == (401, "The API key has been revoked.")


def test_a_key_in_the_file_expires(start):
    weir = start(project={"keys": [{"key": KEY, "expires_at": "2020-01-01"}]})
    assert refusal(weir, KEY)[0] == 401


def test_a_key_is_restricted_to_models(start, configure):
    weir = start(models={"beta": configure()["models"]["alpha"]})
    secret = keys(weir, "create", "demo", "--models", "bet*")
    assert [model["id"] for model in weir.get("/v1/models", secret)["data"]] == ["beta"]
    assert (refusal(weir, secret)[0], weir.post(chat(model="beta"), key=secret).status) == (403, 200)
    assert 'did you mean "alpha"' in keys(weir, "create", "demo", "--models", "alpa", status=2)


@pytest.mark.parametrize("owner", ["team", "team/ci", "--gateway"])
@pytest.mark.parametrize("span", ["total", "month@Asia/Kolkata", "24h"])
def test_a_new_budget_counts_what_was_spent_before_it(weir, secret, owner, span):
    for _ in range(10):
        weir.post(CALL, key=secret)
    assert "$0.004 of $0.005/" in keys(weir, "set", owner, "--budget", f"0.005/{span}")
    assert weir.post(CALL, key=secret).error["code"] == "budget_exceeded"
    assert weir.restart().post(CALL, key=secret).error["code"] == "budget_exceeded"
    keys(weir, "set", owner, "--budget", "none")
    assert weir.post(CALL, key=secret).status == 200


def test_a_change_keeps_the_rules_that_it_does_not_name(weir):
    rules = {
        "budgets": [
            {"usd": 1.25, "per": "week", "timezone": "Europe/Paris"},
            {"tokens": 9000, "rolling": "90m"},
        ],
        "limits": {"requests_per_minute": 60, "tokens_per_minute": 9, "tokens_burst": 5, "max_wait": "2s"},
        "per_call": {"usd": 0.5, "input_tokens": 1, "output_tokens": 2},
        "models": ["alpha"],
        "downgrade": {"model": "alpha", "at": 0.75},
    }
    assert weir.admin("POST", "/projects", {"name": "a b"} | rules).status == 201
    keys(weir, "set", "a b", "--set", "limits.parallel=3", "--set", "per_call.usd=none", "--models", "all")
    shown = json.loads(weir.restart().admin("GET", "/projects/a%20b").body)
    rules["limits"]["parallel"] = 3
    del rules["per_call"]["usd"], rules["models"]
    assert {name: shown[name] for name in rules} == rules and "models" not in shown


def test_the_file_owns_what_it_declares_but_a_revocation_outlasts_it(start):
    weir = start(project={"keys": [{"key": KEY, "name": "first"}]}, budgets=[{"usd": 9, "per": "day"}])
    for method, path in [
        ("PATCH", "/gateway"),
        ("PATCH", "/projects/demo"),
        ("DELETE", "/projects/demo"),
        ("PATCH", "/projects/demo/keys/first"),
        ("POST", "/projects/demo/keys/first/rotate"),
    ]:
        reply = weir.admin(method, path, {"budgets": "nonsense"})
        assert reply.status == 409 and "config file" in reply.error["message"]
    keys(weir, "revoke", "demo/first")
    weir.config["projects"] = {
        "other": {"keys": [KEY]},
        "demo": {"keys": [{"key": "fresh", "name": "first"}]},
    }
    assert refusal(weir.restart(), KEY) == (401, "The API key has been revoked.")
    assert weir.post(CALL, key="fresh").status == 200


def test_the_file_overrides_a_project_of_the_same_name_and_its_keys_go_when_it_does(weir, secret):
    keys(weir, "set", "team", "--budget", "0/day")
    in_demo = keys(weir, "create", "demo/extra")
    weir.config["projects"] = {"team": {"keys": []}}
    weir.restart()
    assert (weir.post(CALL, key=secret).status, refusal(weir, in_demo)[0]) == (200, 401)
    weir.config["projects"] = {"demo": {"keys": []}}
    weir.restart()
    assert (refusal(weir, secret)[0], weir.post(CALL, key=in_demo).status) == (429, 200)


def test_a_removed_project_loses_its_keys_for_good_and_keeps_its_spending(weir, secret):
    weir.post(CALL, key=secret)
    keys(weir, "remove", "team")
    assert "team" not in keys(weir) and refusal(weir, secret)[0] == 401
    keys(weir, "create-project", "team")
    fresh = keys(weir, "create", "team/ci")
    assert refusal(weir.restart(), secret)[0] == 401 and weir.usage(fresh)["spent_usd"] == ONE_CALL


def test_every_admin_route_needs_the_admin_key(weir):
    routes = re.findall(r'ADMIN\(HTTP_(\w+), "([^"]+)"', (ROOT / "src/api/route.c").read_text())
    assert len(routes) >= 20
    for method, path in routes:
        statuses = [
            weir.request(method, "/admin" + path.replace("*", "demo"), key=k).status for k in (None, "x", KEY)
        ]
        assert statuses == [401, 401, 403], path
    assert stat.S_IMODE((weir.data / "admin.sock").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "words"),
    [
        ("POST", "/projects", {}, 400, "name: this is required"),
        ("POST", "/projects", [], 400, "not a JSON object"),
        ("POST", "/projects", b"{", 400, "JSON"),
        ("POST", "/projects", {"name": "demo"}, 409, "already a project"),
        ("POST", "/projects", {"name": "a/b"}, 400, "may not hold"),
        ("POST", "/projects", {"name": "a\nb"}, 400, "control character"),
        ("POST", "/projects", {"name": "a", "budget": []}, 400, 'did you mean "budgets"'),
        ("POST", "/projects", {"name": "a", "budgets": [{"usd": -1, "per": "day"}]}, 400, "budgets[0].usd"),
        ("POST", "/projects", {"name": "a", "models": ["${HOME}"]}, 400, '"${HOME}"'),
        ("PATCH", "/gateway", {"limit": None}, 400, 'did you mean "limits"'),
        ("POST", "/projects/demp/keys", {}, 404, 'nearest is "demo"'),
        ("PUT", "/projects/demo", {}, 405, "GET, PATCH, DELETE"),
    ],
)
def test_a_bad_change_says_why_and_changes_nothing(weir, method, path, body, status, words):
    before = keys(weir)
    reply = weir.admin(method, path, body)
    assert (reply.status, keys(weir)) == (status, before) and words in reply.error["message"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("revok demo/x", 'did you mean "revoke"'),
        ("revoke demo", "weir keys revoke PROJECT/KEY"),
        ("remove demo/", "weir keys remove PROJECT[/KEY]"),
        ("set demo", "say what to set"),
        ("create demo --budget 10", "10/day"),
        ("create demo --budget 10/dya", 'did you mean "day"'),
        ("create demo --set parallel=1", "limits.parallel=8"),
        ("create demo --budget 5/24h@Asia/Tokyo", "timezone: a rolling window"),
        ("create demo --expires 1970-01-01", "at least 1970-01-01T00:00:00.001Z"),
        ("create demo --set limits=none --set limits.parallel=1", "removes all of limits"),
        ("rotate demo/x --budget 1/day", "changes no rules"),
    ],
)
def test_a_mistyped_command_says_why(weir, arguments, words):
    assert words in keys(weir, *arguments.split(), status=2)


def test_the_command_works_with_no_server_and_by_url(weir):
    weir.stop()
    secret = keys(weir, "create", "demo/early", "--budget", "$2/day", "--budget", "5000tokens/total")
    assert weir.start().usage(secret)["budgets"][0]["available_usd"] == Decimal(2)
    by_url = run(
        "keys", "list", "demo", "--format=json", "--url", weir.url, env={"WEIR_ADMIN_KEY": ADMIN_KEY}
    )
    assert "early" in [key["name"] for key in json.loads(by_url.stdout)["keys"]]
    assert "needs the admin key" in run("keys", "--url", weir.url, env={"WEIR_ADMIN_KEY": KEY}).stderr


def test_with_no_config_the_commands_need_no_options(tmp_path):
    assert "not a data directory" in run("spend", cwd=tmp_path).stderr and not any(tmp_path.iterdir())
    with Server(tmp_path, ["serve", "--listen", "127.0.0.1:0"]) as weir:
        secret = run("keys", "create", "demo", cwd=tmp_path).stdout.strip()
        assert weir.post(chat(model="simulated"), key=secret).status == 200
    assert re.search(r"demo +1 ", run("spend", cwd=tmp_path).stdout)
    assert "active" in run("keys", cwd=tmp_path).stdout


def test_keys_of_a_project_that_left_the_file_are_dormant_and_a_new_project_revokes_them(weir):
    secrets = [keys(weir, "create", f"demo/{name}") for name in "abc"]
    weir.config["projects"] = {"other": {"keys": []}}
    weir.restart()

    def statuses():
        return {key["name"]: key["status"] for key in weir.admin("GET", "/keys").json["data"]}

    assert statuses() == dict.fromkeys("abc", "dormant") and keys(weir, "list", "demo").count("dormant") == 4
    for change in ["rotate demo/a", "create demo/d", "set demo --budget 1/day"]:
        assert "left the config file" in keys(weir, *change.split(), status=1)
    keys(weir, "revoke", "demo/a")
    keys(weir, "remove", "demo/b")
    assert statuses() == {"a": "revoked", "c": "dormant"}
    keys(weir, "create-project", "demo")
    for _ in range(2):
        assert statuses() == {"a": "revoked", "c": "revoked"}
        assert {refusal(weir, each) for each in secrets} == {(401, "The API key has been revoked.")}
        weir.restart()


def test_the_file_overrides_the_gateways_rules_part_by_part_and_says_so(weir, secret):
    keys(weir, "set", "--gateway", "--budget", "0/day", "--set", "limits.parallel=1")
    keys(weir, "set", "team", "--set", "limits.parallel=2")
    weir.config["limits"] = {"requests_per_minute": 600}
    weir.config["projects"]["team"] = {"keys": []}
    assert weir.restart().post(CALL).error["code"] == "budget_exceeded"
    assert re.findall(r"overrides the gateway's (\w+)", weir.log) == ["limits"]
    assert "overrides the rules that the admin API set for the project team" in weir.log
    assert weir.admin("PATCH", "/gateway", {"limits": None}).status == 409
    shown = weir.admin("PATCH", "/gateway", {"budgets": [{"usd": 5, "per": "day"}]}).json
    assert (shown["source"], shown["limits"]) == ("both", {"requests_per_minute": 600})
    del weir.config["limits"]
    shown = weir.restart().admin("GET", "/gateway").json
    assert (shown["source"], shown["limits"], shown["budgets"][0]["usd"]) == ("api", {"parallel": 1}, 5)


@pytest.mark.parametrize(("action", "status"), [("revoke", "revoked"), ("expire", "expired")])
def test_a_stopped_key_cannot_be_rotated(weir, secret, action, status):
    keys(weir, action, "team/ci")
    reply = weir.admin("POST", "/projects/team/keys/ci/rotate")
    assert reply.status == 409 and status in reply.error["message"]
    assert weir.admin("GET", "/projects/team/keys/ci").json["status"] == status


def test_a_burst_that_was_given_stays_and_sections_can_be_removed_together(weir, secret):
    limits = {"requests_per_minute": 60, "requests_burst": 60, "tokens_per_minute": 9}
    weir.admin("PATCH", "/projects/team", {"limits": limits, "per_call": {"usd": 1}})
    faster = {"requests_per_minute": 600, "tokens_per_minute": 90}
    assert weir.admin("PATCH", "/projects/team", {"limits": faster}).json["limits"] == limits | faster
    keys(weir, "set", "team", "--set", "limits=none", "--set", "per_call=none")
    assert not {"limits", "per_call"} & weir.admin("GET", "/projects/team").json.keys()


@pytest.mark.embedded
def test_a_change_that_keeps_the_windows_does_not_read_history(weir, secret):
    keys(weir, "set", "team", "--budget", "1/24h")
    weir.call(weir.post(CALL, key=secret).id, secret)
    with closing(sqlite3.connect(weir.data / "ledger.db")) as ledger, ledger:
        ledger.execute("UPDATE attempts SET pico_usd = 0")  # Reading it again would show.
    assert "$0.0004 of $2/" in keys(weir, "set", "team", "--budget", "2/24h", "--set", "limits.parallel=1")
    assert "$0 of $2/" in keys(weir, "set", "team", "--budget", "2/25h")


def test_a_change_that_changes_nothing_writes_nothing(weir, secret):
    keys(weir, "set", "team", "--budget", "1/day")
    with closing(sqlite3.connect(weir.data / "directory.db")) as directory:
        directory.execute("BEGIN IMMEDIATE")
        keys(weir, "set", "team", "--budget", "1/day")


def test_a_model_that_left_the_file_blocks_no_other_change(start, configure):
    weir = start(models={"beta": configure()["models"]["alpha"]})
    keys(weir, "create-project", "team", "--models", "bet*", "--set", "downgrade.model=beta")
    del weir.config["models"]["beta"]
    keys(weir.restart(), "set", "team", "--budget", "1/day", "--set", "downgrade.at=50%")
    for change in ["--models=bet*", "--set=downgrade.model=beta"]:
        assert "there is no model" in keys(weir, "set", "team", change, status=2)


@pytest.mark.embedded
def test_commands_and_a_server_wait_for_a_command_that_has_the_directory(weir):
    weir.stop()
    with ThreadPoolExecutor(9) as pool, (weir.data / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        made = [pool.submit(keys, weir, "create", f"demo/k{i}") for i in range(8)]
        started = pool.submit(weir.start)
        wait_for(lambda: "waiting up to" in weir.log)
        fcntl.flock(lock, fcntl.LOCK_UN)
        started.result()
        assert [weir.post(CALL, key=each.result()).status for each in made] == [200] * 8
