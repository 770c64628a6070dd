"""Provider-independent types for a conversation with a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from lockedroom.common.errors import ModelError
from lockedroom.common.jsonish import Json
from lockedroom.records.results import Part
from lockedroom.records.turns import Turn


class ModelRefused(ModelError):
    """Every further request would fail too, as with a wrong key, an unknown model or no credit."""


class ContextOverflow(ModelError):
    """The conversation is longer than the model can take."""


class OutOfTime(Exception):
    """The run's deadline passed while the model was working."""


class OutOfTurns(Exception):
    """A recorded model has no turns left to replay."""


# For estimates, where a server reports no usage or has not answered yet.
CHARS_PER_TOKEN = 4


@dataclass(frozen=True)
class Prompt:
    role: Literal["system", "user"]
    text: str


@dataclass(frozen=True)
class ToolOutput:
    call_id: str
    parts: tuple[Part, ...]

    @property
    def text(self) -> str:
        """The parts as one string, which is all that many servers take."""
        return "\n\n".join(part.text for part in self.parts)


Message = Prompt | Turn | ToolOutput


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Json

    def as_function(self) -> Json:
        return {"name": self.name, "description": self.description, "parameters": self.parameters}


class Model(Protocol):
    def respond(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec],
        *,
        seconds: float,
        tokens: int | None,
    ) -> Turn:
        """Return the model's next turn, within the remaining `seconds` and `tokens`.

        Raises ModelError or OutOfTime.
        """

    def close(self) -> None: ...
