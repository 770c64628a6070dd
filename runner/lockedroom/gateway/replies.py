"""Reading a provider's reply, streamed or not, as one turn."""

import io
import json
from collections.abc import Iterable, Sized
from contextlib import suppress
from dataclasses import dataclass, field

from lockedroom.common.jsonish import Json, storable
from lockedroom.gateway.policy import GatewayApi
from lockedroom.models import chat, messages, responses
from lockedroom.models.calls import CallReader
from lockedroom.records.turns import Turn, Usage

# More than any one call can use.
MAX_TOKENS = 1 << 30
# Parsed, JSON of tiny values takes fifty times its size.
MAX_VALUES = 1_000_000
# The calls or blocks of one stream that are kept. A stream with more is recorded as an empty turn.
MAX_PARTS = 1000
_NOT_GENERATED = ("type", "role", "id", "signature", "extra_content", "reasoning_details")


def has_too_many_values(data: bytes) -> bool:
    return len(data) > MAX_VALUES and sum(map(data.count, b",[{")) > MAX_VALUES


def object_in(data: bytes) -> Json | None:
    """Return `data` as a JSON object that is safe to walk and to store, if it is one."""
    if has_too_many_values(data):
        return None
    with suppress(ValueError, RecursionError):
        value = storable(json.loads(data))
        return value if isinstance(value, dict) else None
    return None


def event_in(line: bytes) -> Json | None:
    """Return the JSON object on a line of a server-sent event stream, if it has one."""
    return object_in(line[5:]) if line.startswith(b"data:") else None


def turn_of(api: GatewayApi, reply: Json | Iterable[Json]) -> Turn:
    """Parse a whole reply, or a stream's events. One that is malformed gives an empty turn."""
    try:
        assemble, read_turn = _READERS[api]
        whole = reply if isinstance(reply, dict) else assemble(reply)
        turn = read_turn(whole, CallReader())
    except (LookupError, TypeError, AttributeError, ValueError):
        return Turn(usage=Usage(estimated=True))
    # The agent sends the provider's own fields back itself, so they are not recorded.
    calls = [call.model_copy(update={"carry": {}}) for call in turn.calls]
    counts = [value for name, value in turn.usage if name.endswith("_tokens")]
    is_credible = all(0 <= count < MAX_TOKENS for count in counts)
    usage = turn.usage if is_credible else Usage(estimated=True)
    usage.estimated |= whole.get("is_cut_off") is True
    return Turn(text=turn.text, calls=calls, usage=usage)


def generated_size(event: Json) -> int:
    """Return how many characters of text, reasoning or arguments a stream's event adds."""
    choices = event.get("choices")
    holders = [event, *(choices if isinstance(choices, list) else ())]
    return sum(_size(each.get("delta")) for each in holders if isinstance(each, dict))


def _size(value: object) -> int:
    if isinstance(value, dict):
        return sum(_size(inner) for name, inner in value.items() if name not in _NOT_GENERATED)
    if isinstance(value, list):
        return sum(map(_size, value))
    return len(value) if isinstance(value, str) else 0


def stored_ids(reply: Json) -> list[str]:
    """Return the ids, in a reply or an event, that a later request may refer to."""
    response = reply.get("response") or reply.get("message") or reply
    output = response.get("output") if isinstance(response, dict) else None
    items = [response, reply.get("item"), *(output if isinstance(output, list) else ())]
    return [i["id"] for i in items if isinstance(i, dict) and isinstance(i.get("id"), str)]


def _responses_turn(reply: Json, reader: CallReader) -> Turn:
    """Read a Responses reply, whose calls may be of kinds that our own loop never offers."""
    return responses.turn({**reply, "output": [*map(_as_function_call, reply["output"])]}, reader)


def _as_function_call(item: Json) -> Json:
    if item["type"] == "custom_tool_call":
        return {**item, "type": "function_call", "arguments": {"input": item.get("input")}}
    if item["type"] == "local_shell_call":
        return {**item, "type": "function_call", "name": "local_shell", "arguments": item["action"]}
    if item["type"] == "shell_call":
        return {**item, "type": "function_call", "name": "shell", "arguments": item["action"]}
    if item["type"] == "apply_patch_call":
        call = {"name": "apply_patch", "arguments": item["operation"]}
        return {**item, "type": "function_call", **call}
    return item


@dataclass
class _Part:
    """A call or a block of a stream: the fields that opened it, and its text so far."""

    opening: Json
    text: io.StringIO = field(default_factory=io.StringIO)


def _require_few(parts: Sized) -> None:
    if len(parts) > MAX_PARTS:
        raise ValueError("the stream has too many parts")


def _chat(events: Iterable[Json]) -> Json:
    text = io.StringIO()
    calls: list[_Part] = []
    latest: dict[object, _Part] = {}
    usage = None
    for event in events:
        usage = event.get("usage") or usage
        for choice in event.get("choices") or ():
            delta = choice.get("delta") or {}
            text.write(delta.get("content") or "")
            for part in delta.get("tool_calls") or ():
                index, function = part.get("index"), part.get("function") or {}
                if index not in latest or _starts_another(part, latest[index]):
                    latest[index] = _Part({"id": part.get("id")})
                    calls.append(latest[index])
                    _require_few(calls)
                if function.get("name"):
                    latest[index].opening["name"] = function["name"]
                latest[index].text.write(function.get("arguments") or "")
    tool_calls = [
        {"id": call.opening["id"], "function": call.opening | {"arguments": call.text.getvalue()}}
        for call in calls
    ]
    message = {"content": text.getvalue(), "tool_calls": tool_calls}
    return {"choices": [{"message": message}], "usage": usage}


def _starts_another(part: Json, call: _Part) -> bool:
    """Gemini streams parallel calls under one index, or none, and their ids may be empty."""
    function = part.get("function") or {}
    if not (function.get("name") and call.opening.get("name")):
        return False
    if part.get("id") and part["id"] != call.opening["id"]:
        return True
    opens_object = (function.get("arguments") or "").lstrip().startswith("{")
    return opens_object and object_in(call.text.getvalue().encode()) is not None


def _responses(events: Iterable[Json]) -> Json:
    response: Json = {}
    items = []
    for event in events:
        response = event.get("response") or response
        if event.get("type") == "response.output_item.done":
            items.append(event["item"])
            _require_few(items)
    return {**response, "output": response.get("output") or items}


def _messages(events: Iterable[Json]) -> Json:
    blocks: dict[object, _Part] = {}
    usage: Json = {}
    is_whole = False
    for event in events:
        reported = (event.get("message") or event).get("usage") or {}
        usage |= {name: count for name, count in reported.items() if count is not None}
        is_whole |= event.get("type") == "message_delta"
        if event.get("type") == "content_block_start":
            blocks[event["index"]] = _Part(dict(event["content_block"]))
            _require_few(blocks)
        elif event.get("type") == "content_block_delta":
            delta = event["delta"]
            blocks[event["index"]].text.write(delta.get("text") or delta.get("partial_json") or "")
    for block in blocks.values():
        if text := block.text.getvalue():
            block.opening["input" if block.opening["type"] == "tool_use" else "text"] = text
    # The count of output tokens comes last, so a stream that was cut off has only that of input.
    content = [block.opening for block in blocks.values()]
    return {"content": content, "usage": usage, "is_cut_off": not is_whole}


# For each API: how a stream's events make a reply, and how a reply makes a turn.
_READERS = {
    "chat": (_chat, chat.turn),
    "responses": (_responses, _responses_turn),
    "messages": (_messages, messages.turn),
}
