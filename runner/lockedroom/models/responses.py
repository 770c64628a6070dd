"""The Responses API, with nothing stored on the provider's side."""

from collections.abc import Sequence

from lockedroom.common.jsonish import Json, dumps, storable
from lockedroom.common.text import well_formed
from lockedroom.models.base import Message, Prompt, ToolOutput, ToolSpec, pictures_in
from lockedroom.models.calls import CallReader, read_usage
from lockedroom.models.providers import Endpoint
from lockedroom.records.results import Picture
from lockedroom.records.turns import Turn, Usage


def request(messages: Sequence[Message], tools: Sequence[ToolSpec], endpoint: Endpoint) -> Json:
    return {
        # Strict mode is this API's default, and forbids optional arguments.
        "tools": [{"type": "function", "strict": False, **tool.as_function()} for tool in tools],
        "store": False,
        "input": [item for message in messages for item in _encode(message)],
    }


def optional(endpoint: Endpoint, cap: int | None) -> dict[str, Json]:
    # Asks for reasoning in a form that can be sent back. Non-reasoning models reject this option.
    parts: dict[str, Json] = {"include": {"include": ["reasoning.encrypted_content"]}}
    return parts | {"cap": {"max_output_tokens": cap}} if cap else parts


def turn(reply: Json, reader: CallReader) -> Turn:
    output = reply["output"]
    calls, texts, items = [], [], []
    for item in output:
        kept = {key: value for key, value in item.items() if value is not None and key != "status"}
        if item["type"] == "function_call":
            is_last_of_partial = reply.get("status") == "incomplete" and item is output[-1]
            call = reader.read(
                item.get("call_id"),
                item.get("name"),
                item.get("arguments"),
                cut_off=is_last_of_partial or item.get("status") == "incomplete",
                carry={},
            )
            calls.append(call)
            kept.update(call_id=call.id, name=call.name, arguments=dumps(call.arguments))
        elif item["type"] == "message":
            kept["status"] = item.get("status") or "completed"
            texts += [part.get("text") or "" for part in item["content"]]
        items.append(kept)
    # The API rejects a reasoning item that is sent back without the item that follows it.
    while items and items[-1]["type"] == "reasoning":
        items.pop()
    return Turn(
        text=well_formed("".join(texts)),
        calls=calls,
        usage=read_usage(reply.get("usage"), "input_tokens", "output_tokens")
        or Usage(estimated=True),
        carry={"output": storable(items)},
    )


def _content(message: Prompt | ToolOutput) -> str | list[Json]:
    if not pictures_in(message):
        return message.text
    return [
        {"type": "input_image", "image_url": part.url, "detail": "auto"}
        if isinstance(part, Picture)
        else {"type": "input_text", "text": part.text}
        for part in message.parts
    ]


def _encode(message: Message) -> list[Json]:
    if isinstance(message, Prompt):
        return [{"role": message.role, "content": _content(message)}]
    if isinstance(message, ToolOutput):
        return [
            {
                "type": "function_call_output",
                "call_id": message.call_id,
                "output": _content(message),
            }
        ]
    if "output" in message.carry:
        return list(message.carry["output"])
    # A turn that came through another API, or whose reasoning was removed.
    said: list[Json] = [{"role": "assistant", "content": message.text}] if message.text else []
    return said + [
        {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": dumps(c.arguments)}
        for c in message.calls
    ]
