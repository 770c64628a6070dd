import pytest

from lockedroom.models.signatures import PLACEHOLDER, without_signed_reasoning
from lockedroom.records.turns import ToolCall, Turn

GEMINI = {"type": "reasoning.encrypted", "id": "a", "format": "google-gemini-v1"}
PLAIN = {"reasoning_content": "Hm.", "reasoning": "Hm.", "reasoning_details": [{"text": "Hm."}]}


def signed(signature):
    return {"extra_content": {"google": {"thought_signature": signature}}}


@pytest.mark.parametrize(
    ("carry", "left"),
    [
        ({"output": [{"type": "reasoning", "encrypted_content": "s"}]}, {}),
        ({"content": [{"type": "thinking", "thinking": "", "signature": "s"}]}, {}),
        ({"reasoning": "Hm.", "reasoning_details": [{"text": "Hm.", "signature": "s"}]}, {}),
        ({"reasoning_details": [{"type": "reasoning.encrypted", "data": "s"}]}, {}),
        (
            {"reasoning_details": [GEMINI | {"data": "s"}]},
            {"reasoning_details": [GEMINI | {"data": PLACEHOLDER}]},
        ),
        (signed("s"), {}),
        (PLAIN, PLAIN),
    ],
)
def test_only_signed_reasoning_is_removed(carry, left):
    turn = Turn(text="Look.", carry=carry)
    assert without_signed_reasoning(turn) == Turn(text="Look.", carry=left)
    assert turn.carry == carry


def test_call_keeps_a_placeholder_for_gemini():
    first = ToolCall(id="a", name="bash", arguments={}, carry=signed("s"))
    turn = Turn(calls=[first, ToolCall(id="b", name="bash", arguments={})])
    calls = without_signed_reasoning(turn).calls
    assert [call.carry for call in calls] == [signed(PLACEHOLDER), {}]
    assert first.carry == signed("s")
