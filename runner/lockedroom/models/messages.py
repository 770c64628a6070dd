"""Anthropic's Messages API."""

import hashlib
import re
from collections.abc import Sequence
from itertools import filterfalse, takewhile

from lockedroom.common.jsonish import Json, storable
from lockedroom.common.text import well_formed
from lockedroom.models.base import Message, Prompt, ToolOutput, ToolSpec
from lockedroom.models.calls import NO_REPLY, CallReader
from lockedroom.models.providers import Endpoint
from lockedroom.records.results import Part, Picture
from lockedroom.records.turns import Turn, Usage

# The API requires a limit. This is for a model that refuses the usual one.
LOW_OUTPUT_LIMIT = 4096
_CUT_OFF = ("max_tokens", "model_context_window_exceeded")


def _history(messages: Sequence[Message]) -> list[Json]:
    encoded: list[Json] = []
    for message in filterfalse(_is_system, messages):
        role = "assistant" if isinstance(message, Turn) else "user"
        if encoded and encoded[-1]["role"] == role:
            # The results of one turn's calls must share a message.
            encoded[-1]["content"] += _blocks(message)
        else:
            encoded.append({"role": role, "content": _blocks(message)})
    return encoded


def request(messages: Sequence[Message], tools: Sequence[ToolSpec], endpoint: Endpoint) -> Json:
    return {
        "max_tokens": LOW_OUTPUT_LIMIT,
        "system": [block for each in takewhile(_is_system, messages) for block in _blocks(each)],
        "tools": [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in tools
        ],
        "messages": _history(messages),
    }


def optional(endpoint: Endpoint, cap: int | None) -> dict[str, Json]:
    return {
        "cap": {"max_tokens": cap},
        # At the top level it marks the last block, so each step reads the one before from cache.
        "cache": {"cache_control": {"type": "ephemeral"}},
        "thinking": {"thinking": {"type": "adaptive"}},
    }


def turn(reply: Json, reader: CallReader) -> Turn:
    content = reply["content"]
    calls, texts, blocks = [], [], []
    for block in content:
        kept = {key: value for key, value in block.items() if value is not None}
        if block["type"] == "tool_use":
            call = reader.read(
                block.get("id"),
                block.get("name"),
                block.get("input"),
                cut_off=reply.get("stop_reason") in _CUT_OFF and block is content[-1],
                carry={},
            )
            calls.append(call)
            kept.update(id=_accepted_id(call.id), name=call.name, input=call.arguments)
        elif block["type"] == "text":
            # The API sends blank text, and refuses to take it back.
            if not block["text"].strip():
                continue
            texts.append(block["text"])
        blocks.append(kept)
    return Turn(
        text=well_formed("".join(texts)),
        calls=calls,
        usage=_usage(reply.get("usage") or {}),
        # A message of thinking alone cannot be sent back.
        carry={"content": storable(blocks)} if calls or texts else {},
    )


def _usage(reported: Json) -> Usage:
    # The totals leave out what a compaction used.
    steps = reported.get("iterations") or []
    parts = [reported, *(step for step in steps if step.get("type") == "compaction")]

    def total(name: str) -> int:
        return sum(part.get(name) or 0 for part in parts)

    cached, stored = total("cache_read_input_tokens"), total("cache_creation_input_tokens")
    # Here `input_tokens` leaves out both.
    read, written = total("input_tokens") + cached + stored, total("output_tokens")
    by_lifetime = [part.get("cache_creation") or {} for part in parts]
    return Usage(
        input_tokens=read,
        output_tokens=written,
        cached_tokens=cached,
        cache_write_tokens=stored,
        hour_cache_write_tokens=sum(c.get("ephemeral_1h_input_tokens") or 0 for c in by_lifetime),
        total_tokens=read + written,
        estimated=not read,
    )


def _is_system(message: Message) -> bool:
    return isinstance(message, Prompt) and message.role == "system"


def _part(part: Part) -> Json:
    if isinstance(part, Picture):
        source = {"type": "base64", "media_type": part.media_type, "data": part.base64}
        return {"type": "image", "source": source}
    return {"type": "text", "text": part.text}


def _blocks(message: Message) -> list[Json]:
    if isinstance(message, Prompt):
        return list(map(_part, message.parts))
    if isinstance(message, ToolOutput):
        call_id = _accepted_id(message.call_id)
        parts = list(map(_part, message.parts))
        return [{"type": "tool_result", "tool_use_id": call_id, "content": parts}]
    if "content" in message.carry:
        return list(message.carry["content"])
    calls: list[Json] = [
        {"type": "tool_use", "id": _accepted_id(c.id), "name": c.name, "input": c.arguments}
        for c in message.calls
    ]
    if message.text.strip():
        return [{"type": "text", "text": message.text}, *calls]
    return calls or [{"type": "text", "text": NO_REPLY}]


def _accepted_id(call_id: str) -> str:
    """Return an id that the API takes. Another model's may be like `functions.bash:0`."""
    if re.fullmatch(r"[A-Za-z0-9_-]+", call_id):
        return call_id
    return hashlib.sha256(call_id.encode()).hexdigest()[:24]
