"""Making batches with the official SDK, and reading their files."""

import json

from support.weir import chat, wait_for

ENDPOINT = "/v1/chat/completions"


def line(number, **changes):
    return json.dumps(
        {"custom_id": f"n{number}", "method": "POST", "url": ENDPOINT, "body": chat(f"Q{number}")} | changes
    )


def lines(count):
    return "".join(line(number) + "\n" for number in range(count))


def begin(sdk, text, **extra):
    file = sdk.files.create(file=("in.jsonl", text.encode()), purpose="batch")
    return sdk.batches.create(
        input_file_id=file.id, endpoint=ENDPOINT, completion_window="24h", extra_body=extra
    )


def finished(sdk, batch):
    return wait_for(
        lambda: (now := sdk.batches.retrieve(batch.id)).status not in ("in_progress", "cancelling") and now
    )


def rows(sdk, file_id):
    content = sdk.files.content(file_id).content
    assert sdk.files.retrieve(file_id).bytes == len(content)
    return list(map(json.loads, content.splitlines()))
