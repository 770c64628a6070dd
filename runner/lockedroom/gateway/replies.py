"""Reading a provider's reply, streamed or not, as one turn."""

import json
from collections.abc import Iterable
from contextlib import suppress

from lockedroom.common.jsonish import Json, storable
from lockedroom.gateway.policy import GatewayApi
from lockedroom.models import chat, messages, responses
from lockedroom.models.calls import CallReader
from lockedroom.records.turns import Turn, Usage

# More than any one call can use.
MAX_TOKENS = 1 << 30
_NOT_GENERATED = ("type", "role", "id", "signature", "extra_content", "reasoning_details")


def object_in(data: bytes) -> Json | None:
    """Return `data` as a JSON object that is safe to walk and to store, if it is one."""
    with suppress(ValueError, RecursionError):
        value = storable(json.loads(data))
        return value if isinstance(value, dict) else None
    return None


def event_in(line: bytes) -> Json | None:
    """Return the JSON object on a line of a server-sent event stream, if it has one."""
    return object_in(line[5:]) if line.startswith(b"data:") else None


def turn_of(api: GatewayApi, reply: Json | list[Json]) -> Turn:
    """Parse a whole reply, or a stream's events. One that is malformed gives an empty turn."""
    try:
        assemble, read_turn = _READERS[api]
        turn = read_turn(assemble(reply) if isinstance(reply, list) else reply, CallReader())
    except (LookupError, TypeError, AttributeError, ValueError):
        return Turn(usage=Usage(estimated=True))
    # The agent sends the provider's own fields back itself, so they are not recorded.
    calls = [call.model_copy(update={"carry": {}}) for call in turn.calls]
    counts = [value for name, value in turn.usage if name.endswith("_tokens")]
    is_credible = all(0 <= count < MAX_TOKENS for count in counts)
    usage = turn.usage if is_credible else Usage(estimated=True)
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
    """Return the ids, in a Responses reply or event, that a later request may refer to."""
    response = reply.get("response", reply)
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
    return item


def _chat(events: Iterable[Json]) -> Json:
    texts: list[str] = []
    calls: dict[object, Json] = {}
    usage = None
    for event in events:
        usage = event.get("usage") or usage
        for choice in event.get("choices") or ():
            delta = choice.get("delta") or {}
            texts.append(delta.get("content") or "")
            for part in delta.get("tool_calls") or ():
                key, function = part.get("index", part.get("id")), part.get("function") or {}
                call = calls.setdefault(key, {"id": part.get("id"), "name": "", "parts": []})
                call["name"] = function.get("name") or call["name"]
                call["parts"].append(function.get("arguments") or "")
    tool_calls = [
        {"id": c["id"], "function": {"name": c["name"], "arguments": "".join(c["parts"])}}
        for c in calls.values()
    ]
    message = {"content": "".join(texts), "tool_calls": tool_calls}
    return {"choices": [{"message": message}], "usage": usage}


def _responses(events: Iterable[Json]) -> Json:
    response: Json = {}
    items = []
    for event in events:
        response = event.get("response") or response
        if event.get("type") == "response.output_item.done":
            items.append(event["item"])
    return {**response, "output": response.get("output") or items}


def _messages(events: Iterable[Json]) -> Json:
    blocks: dict[object, Json] = {}
    parts: dict[object, list[str]] = {}
    usage: Json = {}
    is_whole = False
    for event in events:
        reported = (event.get("message") or event).get("usage") or {}
        usage |= {name: count for name, count in reported.items() if count is not None}
        is_whole |= event.get("type") == "message_delta"
        if event.get("type") == "content_block_start":
            blocks[event["index"]], parts[event["index"]] = dict(event["content_block"]), []
        elif event.get("type") == "content_block_delta":
            delta = event["delta"]
            parts[event["index"]].append(delta.get("text") or delta.get("partial_json") or "")
    for index, block in blocks.items():
        if joined := "".join(parts[index]):
            block["input" if block["type"] == "tool_use" else "text"] = joined
    # The count of output tokens comes last, so a stream that was cut off has no true usage.
    return {"content": list(blocks.values()), "usage": usage if is_whole else None}


# For each API: how a stream's events make a reply, and how a reply makes a turn.
_READERS = {
    "chat": (_chat, chat.turn),
    "responses": (_responses, _responses_turn),
    "messages": (_messages, messages.turn),
}
