"""A model that replays recorded turns."""

from collections.abc import Sequence

from lockedroom.models.base import Message, OutOfTurns, ToolSpec
from lockedroom.records.turns import Turn, Usage


class RecordedModel:
    def __init__(self, turns: Sequence[Turn]) -> None:
        self._turns = turns

    def respond(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec],
        *,
        seconds: float,
        tokens: int | None,
    ) -> Turn:
        taken = sum(isinstance(message, Turn) for message in messages)
        if taken >= len(self._turns):
            raise OutOfTurns
        recorded = self._turns[taken]
        return Turn(text=recorded.text, calls=recorded.calls, usage=Usage())

    def close(self) -> None:
        pass
