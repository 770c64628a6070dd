"""The Chat Completions API."""

from collections.abc import Sequence

from lockedroom.jsonish import Json, dumps, storable
from lockedroom.models.base import Message, Prompt, ToolOutput, ToolSpec, Turn, Usage
from lockedroom.models.calls import CallReader, read_usage
from lockedroom.text import well_formed

PATH = "/chat/completions"
OPTIONAL: Json = {}
# Gemini, DeepSeek and OpenRouter refuse a history without these. Nothing else is sent back, since
# Gemini also refuses explicit nulls.
CARRIED = ("extra_content", "reasoning_content", "reasoning_details")


def output_limit_field(provider: str | None) -> str:
    return "max_completion_tokens" if provider == "openai" else "max_tokens"


def request(messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Json:
    return {
        "messages": [_encode(message) for message in messages],
        "tools": [{"type": "function", "function": tool.as_function()} for tool in tools],
    }


def turn(reply: Json, history: Sequence[Message]) -> Turn:
    choice = reply["choices"][0]
    message = choice["message"]
    sent = message.get("tool_calls") or []
    reader = CallReader(history)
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
    content = message.get("content") or message.get("refusal") or ""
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


def _encode(message: Message) -> Json:
    if isinstance(message, Prompt):
        return {"role": message.role, "content": message.text}
    if isinstance(message, ToolOutput):
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.content}
    encoded: Json = {"role": "assistant", **_carried(message.carry)}
    if message.text or not message.calls:
        encoded["content"] = message.text or "(no reply)"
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
