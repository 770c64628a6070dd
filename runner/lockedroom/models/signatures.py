"""Removing signed reasoning from the fields that a turn carries back to its provider."""

from typing import Any

from lockedroom.common.jsonish import Json
from lockedroom.records.turns import Turn

# Gemini refuses a call with no signature, and documents this value for one that has lost its own.
PLACEHOLDER = "skip_thought_signature_validator"
GEMINI_PLACEHOLDER: Json = {"extra_content": {"google": {"thought_signature": PLACEHOLDER}}}
# The whole reply, from the Responses and Messages APIs. The ids in it refer to its reasoning, so
# all of it goes, and the turn is sent as its text and calls.
_WHOLE_REPLIES = ("output", "content")


def unsigned_turn(carry: Json) -> Json:
    """Return a turn's `carry` without signed or encrypted reasoning."""
    dropped = [*_WHOLE_REPLIES, "extra_content"]
    details = carry.get("reasoning_details")
    if not isinstance(details, list) or not any(map(_is_signed, details)):
        return {name: value for name, value in carry.items() if name not in dropped}
    # OpenRouter repeats the signed text in `reasoning`.
    dropped += ["reasoning", "reasoning_details"]
    kept = {name: value for name, value in carry.items() if name not in dropped}
    placeholders = [
        detail | {"data": PLACEHOLDER}
        for detail in filter(_is_signed, details)
        if detail.get("data") and str(detail.get("format")).startswith("google-gemini")
    ]
    return kept | {"reasoning_details": placeholders} if placeholders else kept


def unsigned_call(carry: Json) -> Json:
    """Return a call's `carry`, with Gemini's placeholder in place of its signature."""
    return unsigned_turn(carry) | (GEMINI_PLACEHOLDER if "extra_content" in carry else {})


def openrouter_placeholder(call_id: str) -> Json:
    """Return Gemini's placeholder for a call, as an item of OpenRouter's `reasoning_details`."""
    kind = {"type": "reasoning.encrypted", "format": "google-gemini-v1"}
    return {**kind, "id": call_id, "data": PLACEHOLDER}


def _is_signed(detail: Any) -> bool:
    return isinstance(detail, dict) and bool(detail.get("signature") or detail.get("data"))


def without_signed_reasoning(turn: Turn) -> Turn:
    """Return a copy with no signed or encrypted reasoning in it or in its calls.

    A signature holds only for the model that made it, and for the history as it then was.
    """
    calls = [call.model_copy(update={"carry": unsigned_call(call.carry)}) for call in turn.calls]
    return turn.model_copy(update={"calls": calls, "carry": unsigned_turn(turn.carry)})
