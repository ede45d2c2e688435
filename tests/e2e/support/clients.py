"""The official SDKs, and what each makes of a reply."""

import json
from dataclasses import dataclass, field

import anthropic
import openai

from support.weir import KEY

SDK_ERRORS = (openai.APIError, anthropic.APIError)


@dataclass
class Heard:
    text: str
    calls: list  # of (name, arguments)
    stop: str  # end, calls, cap or filtered
    tokens: tuple
    ids: list = field(default=None, compare=False)
    turn: list = field(default=None, compare=False)  # what a program would add to the conversation


class Clients:
    def __init__(self, weir, key=KEY):
        self.openai = openai.OpenAI(base_url=f"{weir.url}/v1", api_key=key, max_retries=0)
        self.anthropic = anthropic.Anthropic(base_url=weir.url, api_key=key, max_retries=0, timeout=30)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.openai.close()
        self.anthropic.close()

    def ask(self, client, body, stream):
        return getattr(self, f"ask_{client}")(body, stream)

    def ask_chat(self, body, stream):
        if stream:
            with self.openai.chat.completions.stream(
                **body, stream_options={"include_usage": True}
            ) as events:
                try:
                    whole = events.get_final_completion()
                except (openai.LengthFinishReasonError, openai.ContentFilterFinishReasonError):
                    whole = events.current_completion_snapshot
        else:
            whole = self.openai.chat.completions.create(**body)
        message, calls = whole.choices[0].message, whole.choices[0].message.tool_calls or []
        stop = {"stop": "end", "tool_calls": "calls", "length": "cap", "content_filter": "filtered"}[
            whole.choices[0].finish_reason
        ]
        bare_calls = [
            {
                "id": c.id,
                "type": "function",
                "function": {"name": c.function.name, "arguments": c.function.arguments},
            }
            for c in calls
        ]
        return Heard(
            message.content or "",
            [(call.function.name, json.loads(call.function.arguments)) for call in calls],
            stop,
            (whole.usage.prompt_tokens, whole.usage.completion_tokens),
            [call.id for call in calls],
            [{"role": "assistant", "content": message.content, "tool_calls": bare_calls}],
        )

    def ask_responses(self, body, stream):
        if stream:
            with self.openai.responses.stream(**body) as stream:
                events = list(stream)
            whole = events[-1].response
            assert [event.sequence_number for event in events] == list(range(len(events)))
            assert (
                "".join(e.delta for e in events if e.type == "response.output_text.delta")
                == whole.output_text
            )
            done = [event.item.id for event in events if event.type == "response.output_item.done"]
            assert done == [item.id for item in whole.output]
        else:
            whole = self.openai.responses.create(**body)
        calls = [item for item in whole.output if item.type == "function_call"]
        why = (
            whole.incomplete_details
            and {"max_output_tokens": "cap", "content_filter": "filtered"}[whole.incomplete_details.reason]
        )
        return Heard(
            whole.output_text,
            [(call.name, json.loads(call.arguments)) for call in calls],
            why or ("calls" if calls else "end"),
            (whole.usage.input_tokens, whole.usage.output_tokens),
            [call.call_id for call in calls],
            [item.model_dump(exclude_none=True, warnings=False) for item in whole.output],
        )

    def ask_messages(self, body, stream):
        if stream:
            with self.anthropic.messages.stream(**body) as stream:
                indices = [event.index for event in stream if event.type == "content_block_start"]
                whole = stream.get_final_message()
            assert indices == list(range(len(whole.content)))
        else:
            whole = self.anthropic.messages.create(**body)
        calls, usage = [block for block in whole.content if block.type == "tool_use"], whole.usage
        cached = (usage.cache_read_input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
        return Heard(
            "".join(block.text for block in whole.content if block.type == "text"),
            [(call.name, call.input) for call in calls],
            {"end_turn": "end", "tool_use": "calls", "max_tokens": "cap", "refusal": "filtered"}[
                whole.stop_reason
            ],
            (usage.input_tokens + cached, usage.output_tokens),
            [call.id for call in calls],
            [
                {
                    "role": "assistant",
                    "content": [
                        block.model_dump(exclude_none=True, warnings=False) for block in whole.content
                    ],
                }
            ],
        )


def results(client, ids, text="sunny"):
    if client == "chat":
        return [{"role": "tool", "tool_call_id": each, "content": text} for each in ids]
    if client == "responses":
        return [{"type": "function_call_output", "call_id": each, "output": text} for each in ids]
    return [
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": each, "content": text} for each in ids],
        }
    ]


def continued(client, body, heard):
    turns = "input" if client == "responses" else "messages"
    return body | {turns: [*body[turns], *heard.turn, *results(client, heard.ids)]}
