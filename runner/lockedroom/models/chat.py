"""The Chat Completions API."""

from collections.abc import Sequence

from lockedroom.common.jsonish import Json, dumps, storable
from lockedroom.common.text import well_formed
from lockedroom.models.base import Message, Prompt, ToolOutput, ToolSpec, with_pictures_from_user
from lockedroom.models.calls import NO_REPLY, CallReader, read_usage
from lockedroom.models.providers import Endpoint
from lockedroom.models.signatures import GEMINI_PLACEHOLDER, openrouter_placeholder
from lockedroom.records.results import Part, Picture
from lockedroom.records.turns import Turn, Usage

# Gemini, DeepSeek, OpenRouter, Ollama and vLLM need these back. Nothing else is sent back, since
# Gemini also refuses explicit nulls.
CARRIED = ("extra_content", "reasoning", "reasoning_content", "reasoning_details")


def request(messages: Sequence[Message], tools: Sequence[ToolSpec], endpoint: Endpoint) -> Json:
    encoded = [_encode(message) for message in with_pictures_from_user(messages)]
    # Another model's calls have no signature, and Gemini wants one on each turn's first.
    for message in (each for each in encoded if "tool_calls" in each):
        calls = message["tool_calls"]
        if endpoint.model_matches(endpoint.quirks.signs_calls):
            calls[0] = GEMINI_PLACEHOLDER | calls[0]
        elif endpoint.model_matches(endpoint.quirks.signs_reasoning_details):
            message.setdefault("reasoning_details", [openrouter_placeholder(calls[0]["id"])])
    functions = [{"type": "function", "function": tool.as_function()} for tool in tools]
    return {"tools": functions, "messages": encoded}


def optional(endpoint: Endpoint, cap: int | None) -> dict[str, Json]:
    parts: dict[str, Json] = {}
    if cap:
        parts["cap"] = {endpoint.quirks.cap_field: cap}
    if endpoint.model_matches(endpoint.quirks.caches_on_request):
        parts["cache"] = {"cache_control": {"type": "ephemeral"}}
    return parts


def turn(reply: Json, reader: CallReader) -> Turn:
    choice = reply["choices"][0]
    message = choice["message"]
    sent = message.get("tool_calls") or []
    calls = [
        reader.read(
            call.get("id"),
            call["function"].get("name"),
            call["function"].get("arguments"),
            cut_off=choice.get("finish_reason") == "length" and call is sent[-1],
            carry=_carried(call),
        )
        for call in sent
    ]
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part.get("text") or "" for part in content)
    usage = read_usage(reply.get("usage"), "prompt_tokens", "completion_tokens")
    return Turn(
        text=well_formed(content),
        calls=calls,
        usage=usage or Usage(estimated=True),
        carry=storable(_carried(message)),
    )


def _carried(source: Json) -> Json:
    return {name: source[name] for name in CARRIED if source.get(name) is not None}


def _part(part: Part) -> Json:
    if isinstance(part, Picture):
        return {"type": "image_url", "image_url": {"url": part.url}}
    return {"type": "text", "text": part.text}


def _encode(message: Message) -> Json:
    if isinstance(message, Prompt):
        content = list(map(_part, message.parts)) if message.attached else message.text
        return {"role": message.role, "content": content}
    if isinstance(message, ToolOutput):
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    encoded: Json = {"role": "assistant", **_carried(message.carry)}
    if message.text or not message.calls:
        encoded["content"] = message.text or NO_REPLY
    if message.calls:
        encoded["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": dumps(call.arguments)},
                **call.carry,
            }
            for call in message.calls
        ]
    return encoded
