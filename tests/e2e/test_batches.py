"""OpenAI's Files and Batches, through the official SDK."""

import openai
import pytest
from support.batches import begin, finished, line, lines, rows
from support.clients import Clients
from support.dialects import UPSTREAMS, Answer, speaking
from support.fleet import in_turn, stalling
from support.jobs import all_events
from support.provider import cost
from support.weir import KEY, Server, chat, peak_bytes, wait_for

pytestmark = pytest.mark.contract


@pytest.fixture
def sdk(weir):
    with Clients(weir) as clients:
        yield clients.openai


@pytest.mark.parametrize("upstream", UPSTREAMS)
def test_a_batch_runs_on_every_provider_and_its_output_is_in_order(start, provider, upstream):
    weir = start(upstream=speaking(upstream))
    provider.script = Answer()
    with Clients(weir) as clients:
        batch = finished(clients.openai, begin(clients.openai, lines(200), metadata={"for": "me"}))
        output = rows(clients.openai, batch.output_file_id)
        assert [each.id for each in clients.openai.batches.list()] == [batch.id]
    assert (batch.status, batch.request_counts.completed, batch.error_file_id, batch.metadata) == (
        "completed",
        200,
        None,
        {"for": "me"},
    )
    assert [each["custom_id"] for each in output] == [f"n{number}" for number in range(200)]
    assert {each["response"]["body"]["choices"][0]["message"]["content"] for each in output} == {"Hi there"}
    assert weir.get(f"/v1/jobs/{batch.id}")["cost_usd"] == weir.usage()["spent_usd"] == 200 * cost(100, 20)
    assert [data.get("progress") for _, _, data in all_events(weir, batch.id)][-3:] == [0.99, 1, None]


def test_a_batch_of_the_greatest_size_is_whole_in_order_and_charged_once(start, tmp_path):
    count = 50_000
    with Server(tmp_path, ["mock", "--listen", "127.0.0.1:0"]) as mock:
        weir = start(upstream={"base_url": f"{mock.url}/v1"})
        with Clients(weir) as clients:
            batch = begin(clients.openai, lines(count), concurrency=256)
            for goal in range(0, count, 1000):  # Patience is for a stall, not for the whole.
                wait_for(
                    lambda goal=goal: (
                        clients.openai.batches.retrieve(batch.id).request_counts.completed > goal
                    )
                )
            batch = finished(clients.openai, batch)
            output = rows(clients.openai, batch.output_file_id)
    assert (batch.status, batch.error_file_id) == ("completed", None)
    assert [each["custom_id"] for each in output] == [f"n{number}" for number in range(count)]
    reports, usage = [each["response"]["body"]["usage"] for each in output], weir.settled_usage()
    bill = sum(cost(each["prompt_tokens"], each["completion_tokens"]) for each in reports)
    assert (usage["calls"], usage["spent_usd"], weir.get(f"/v1/jobs/{batch.id}")["cost_usd"]) == (
        count,
        bill,
        bill,
    )


def test_each_bad_line_has_its_error_and_the_others_run(start):
    weir = start(server={"max_body_bytes": 20_000})
    bad = {
        "{oops": "Line 3",
        "[1]": "custom_id",
        line(0): "same",
        line(1, url="/v1/embeddings"): "endpoint",
        line(2, body=chat(stream=True)): "stream",
        line(3, body=chat(model="nothing")): "nothing",
        line(4, body=chat("x" * 100_000)): "larger than",
    }
    with Clients(weir) as clients:
        batch = finished(
            clients.openai, begin(clients.openai, "\ufeff" + "\r\n".join([line(0), " ", *bad, "", line(9)]))
        )
        assert [each["custom_id"] for each in rows(clients.openai, batch.output_file_id)] == ["n0", "n9"]
        errors = rows(clients.openai, batch.error_file_id)
    assert all(said in each["error"]["message"] for said, each in zip(bad.values(), errors, strict=True))
    assert (batch.status, batch.request_counts.total, batch.request_counts.failed) == ("completed", 9, 7)


def test_after_a_crash_no_finished_line_is_paid_for_again(weir, sdk, provider):
    provider.script = in_turn(*[Answer()] * 20, *[stalling] * 3, Answer())
    batch = begin(sdk, lines(50), concurrency=3)
    wait_for(
        lambda: len(provider.requests) == 23 and sdk.batches.retrieve(batch.id).request_counts.completed == 20
    )
    with pytest.raises(openai.ConflictError):
        sdk.files.delete(batch.input_file_id)
    weir.kill()
    with Clients(weir.start()) as clients:
        assert len(rows(clients.openai, finished(clients.openai, batch).output_file_id)) == 50
    assert len(provider.requests) == 53 and weir.usage()["spent_usd"] == 50 * cost(100, 20)


def test_cancelling_lets_running_lines_end_and_starts_no_more(sdk, provider):
    release = provider.gate()
    batch = begin(sdk, lines(50), concurrency=2)
    wait_for(lambda: len(provider.requests) == 2)
    assert sdk.batches.cancel(batch.id).status == "cancelling"
    release()
    batch = finished(sdk, batch)
    assert (batch.status, len(rows(sdk, batch.output_file_id)), len(provider.requests)) == ("cancelled", 2, 2)


def test_a_batch_waits_for_its_budget(start):
    weir = start(project={"budgets": [{"usd": 0, "per": "total"}]})
    with Clients(weir) as clients:
        batch = begin(clients.openai, lines(5))
        assert wait_for(lambda: clients.openai.batches.retrieve(batch.id).reason)["code"] == "budget_exceeded"
        weir.configure(weir.config | {"projects": {"demo": {"keys": [KEY]}}})
        weir.admin("POST", "/reload")
        assert finished(clients.openai, batch).request_counts.completed == 5


def test_an_estimate_prices_every_line_and_sends_none(weir, sdk, provider):
    text = "\n".join(line(number, body=chat(max_tokens=1000)) for number in range(10))
    batch = finished(sdk, begin(sdk, text, estimate=True))
    assert 0 < batch.likely_usd <= batch.most_usd and 0.1 < batch.most_usd < 0.13
    assert not provider.requests and weir.usage()["calls"] == 0


def test_files_are_kept_whole_for_their_own_project(start):
    weir = start(projects={"other": {"keys": ["weir-test-other-key"]}})
    content = lines(5000).encode()
    with Clients(weir) as clients, Clients(weir, "weir-test-other-key") as others:
        file = clients.openai.files.create(file=("a;b.jsonl", content), purpose="batch")
        assert (file.filename, file.bytes, clients.openai.files.content(file.id).content) == (
            "a;b.jsonl",
            len(content),
            content,
        )
        assert [each.id for each in clients.openai.files.list()] == [file.id] and not list(
            others.openai.files.list()
        )
        for use in (others.openai.files.content, others.openai.files.delete):
            with pytest.raises(openai.NotFoundError):
                use(file.id)
        assert clients.openai.files.delete(file.id).deleted and not list(weir.data.glob("*/file-*"))


@pytest.mark.parametrize(
    ("content", "purpose", "said"),
    [
        (b"{}", "fine-tune", "purpose"),
        (b" \n", "batch", "0 lines"),
        (b"{}\n" * 50_001, "batch", "50001"),
        ("{}".encode("utf-16"), "batch", "UTF-16"),
    ],
    ids=["purpose", "empty", "long", "utf-16"],
)
def test_a_file_that_no_batch_could_use_is_refused(weir, sdk, content, purpose, said):
    with pytest.raises(openai.BadRequestError, match=said):
        sdk.files.create(file=("in.jsonl", content), purpose=purpose)
    assert not list(weir.data.glob("*/file-*"))


def test_a_large_upload_does_not_pass_through_memory(weir, sdk):
    weir.env = {"ASAN_OPTIONS": "quarantine_size_mb=1"}  # Or it keeps what is freed.
    sdk = sdk.with_options(base_url=f"{weir.restart().url}/v1")
    before = peak_bytes(weir.process)
    assert (
        sdk.files.create(file=("in.jsonl", (b"x" * 4095 + b"\n") * 25_000), purpose="batch").bytes
        == 102_400_000
    )
    assert peak_bytes(weir.process) - before < 20_000_000
    assert weir.request("POST", "/v1/files", headers={"content-length": "300000000"}).status == 413


def test_a_line_that_is_more_than_the_whole_budget_fails_and_the_rest_run(start):
    weir = start(project={"budgets": [{"usd": 0.02, "per": "day"}]})
    text = "\n".join(line(n, body=chat(max_tokens=8000 if n < 2 else 50)) for n in range(6))
    with Clients(weir) as clients:
        counts = finished(clients.openai, begin(clients.openai, text, concurrency=2)).request_counts
    assert (counts.completed, counts.failed) == (4, 2)


def test_a_batch_keeps_to_its_projects_limits_on_the_queue(start):
    weir = start(jobs={"max_stored_bytes": 200_000, "max_queued": 5})
    with Clients(weir) as clients:
        assert (
            finished(clients.openai, begin(clients.openai, "\n" * 9999 + lines(20))).request_counts.completed
            == 20
        )
        batch = begin(clients.openai, "{\n" * 5000)
        assert wait_for(lambda: clients.openai.batches.retrieve(batch.id).reason)["code"] == "queue_full"
        clients.openai.batches.cancel(batch.id)
        assert finished(clients.openai, batch).request_counts.failed < 400
