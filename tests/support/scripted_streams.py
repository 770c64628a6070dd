"""Streamed replies in each API: some text, and at most one tool call."""

import json

from tests.support.scripted import Stream


def chat_chunk(**delta):
    return {"id": "c", "object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta}]}


def chat(text, name=None, arguments=None):
    events = [chat_chunk(content=part) for part in _halves(text)]
    if name:
        first, second = _halves(json.dumps(arguments))
        opening = {"index": 0, "id": "call_1", "function": {"name": name, "arguments": first}}
        events.append(chat_chunk(tool_calls=[opening]))
        events.append(chat_chunk(tool_calls=[{"index": 0, "function": {"arguments": second}}]))
    usage = {"prompt_tokens": 90, "completion_tokens": 10, "total_tokens": 100}
    return Stream([*events, {"choices": [], "usage": usage}, b"data: [DONE]\n\n"])


def responses(text, name=None, arguments=None):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    items = [{"type": "message", "id": "msg_1", "role": "assistant", "content": content}]
    if name:
        call = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": name}
        items.append(call | {"arguments": json.dumps(arguments), "status": "completed"})
    usage = {"input_tokens": 90, "output_tokens": 10, "total_tokens": 100}
    return Stream(
        [
            {
                "type": "response.created",
                "response": {"id": "resp_1", "created_at": 0, "model": "m"},
            },
            *(
                {"type": f"response.output_item.{stage}", "output_index": index, "item": item}
                for index, item in enumerate(items)
                for stage in ("added", "done")
            ),
            {"type": "response.completed", "response": {"id": "resp_1", "usage": usage}},
        ]
    )


def messages(text, name=None, arguments=None):
    start = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": []}
    start["usage"] = {"input_tokens": 90, "output_tokens": 1}
    events = [{"type": "message_start", "message": start}]
    events += _block(0, {"type": "text", "text": ""}, "text_delta", "text", text)
    if name:
        call = {"type": "tool_use", "id": "call_1", "name": name, "input": {}}
        events += _block(1, call, "input_json_delta", "partial_json", json.dumps(arguments))
    stop = {"stop_reason": "tool_use" if name else "end_turn"}
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}})
    return Stream([*events, {"type": "message_stop"}])


def _block(index, block, kind, field, value):
    deltas = [{"type": kind, field: part} for part in _halves(value)]
    return [
        {"type": "content_block_start", "index": index, "content_block": block},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]
