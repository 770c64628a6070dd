"""Ollama's own chat API. Unlike its OpenAI-compatible one, it lets a request set the context."""

from collections.abc import Sequence

from lockedroom.common.jsonish import Json, storable
from lockedroom.common.text import well_formed
from lockedroom.models.base import (
    Message,
    Prompt,
    ToolOutput,
    ToolSpec,
    pictures_in,
    with_pictures_from_user,
)
from lockedroom.models.calls import NO_REPLY, CallReader, read_usage
from lockedroom.models.providers import Endpoint
from lockedroom.records.turns import Turn, Usage


def request(messages: Sequence[Message], tools: Sequence[ToolSpec], endpoint: Endpoint) -> Json:
    names = {c.id: c.name for turn in messages if isinstance(turn, Turn) for c in turn.calls}
    return {
        "messages": [_encode(message, names) for message in with_pictures_from_user(messages)],
        "tools": [{"type": "function", "function": tool.as_function()} for tool in tools],
        "stream": False,
        "options": {"num_ctx": endpoint.context},
        # Otherwise a full context loses its oldest messages, with no error.
        "truncate": False,
        "shift": False,
    }


def optional(endpoint: Endpoint, cap: int | None) -> dict[str, Json]:
    return {"cap": {"options": {"num_ctx": endpoint.context, "num_predict": cap}}} if cap else {}


def turn(reply: Json, reader: CallReader) -> Turn:
    message = reply["message"]
    # Ollama sends a call only once it has parsed all of it, so none is cut off.
    calls = [
        reader.read(
            call.get("id"),
            call["function"].get("name"),
            call["function"].get("arguments"),
            cut_off=False,
            carry={},
        )
        for call in message.get("tool_calls") or []
    ]
    usage = read_usage(reply, "prompt_eval_count", "eval_count") or Usage(estimated=True)
    usage.cached_tokens = reply.get("prompt_eval_cached_count") or 0
    return Turn(
        text=well_formed(message.get("content") or ""),
        calls=calls,
        usage=usage,
        carry=storable({"reasoning": message["thinking"]} if message.get("thinking") else {}),
    )


def _encode(message: Message, tool_names: dict[str, str]) -> Json:
    if isinstance(message, Prompt):
        encoded: Json = {"role": message.role, "content": message.text}
        if pictures := pictures_in(message):
            encoded["images"] = [picture.base64 for picture in pictures]
        return encoded
    if isinstance(message, ToolOutput):
        return {
            "role": "tool",
            "tool_call_id": message.call_id,
            "tool_name": tool_names.get(message.call_id, ""),
            "content": message.text,
        }
    return {
        "role": "assistant",
        "content": message.text or ("" if message.calls else NO_REPLY),
        "thinking": message.carry.get("reasoning", ""),
        "tool_calls": [
            {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.calls
        ],
    }
