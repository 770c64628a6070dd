"""Provider-independent types for a conversation with a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, Protocol

from lockedroom.common.errors import ModelError
from lockedroom.common.jsonish import Json
from lockedroom.records.results import Part, Picture, TextPart
from lockedroom.records.turns import Turn


class ModelRefused(ModelError):
    """Every further request would fail too, as with a wrong key, an unknown model or no credit."""


class ContextOverflow(ModelError):
    """The conversation is longer than the model can take."""


class CannotSee(ModelError):
    """The model refused a request for its pictures."""


class OutOfTime(Exception):
    """The run's deadline passed while the model was working."""


class OutOfTurns(Exception):
    """A recorded model has no turns left to replay."""


# For estimates, where a server reports no usage or has not answered yet.
CHARS_PER_TOKEN = 4
TOKENS_PER_PICTURE = 1700
# In one request. Mistral takes no more.
MAX_PICTURES = 8


class CutOffTurn(Turn):
    """A reply that reached a limit before it made any call. A trace stores it as a plain turn."""

    #: Which limit it was, and what the user can do.
    reason: str
    is_context_full: bool


@dataclass(frozen=True)
class Prompt:
    role: Literal["system", "user"]
    text: str
    #: Pictures that follow the text, each after its caption.
    attached: tuple[Part, ...] = ()

    @property
    def parts(self) -> tuple[Part, ...]:
        return (TextPart(self.text), *self.attached)


@dataclass(frozen=True)
class ToolOutput:
    call_id: str
    parts: tuple[Part, ...]

    @property
    def text(self) -> str:
        """The text parts as one string, which is all that many servers take."""
        return "\n\n".join(part.text for part in self.parts if isinstance(part, TextPart))


Message = Prompt | Turn | ToolOutput


def pictures_in(*messages: Message) -> list[Picture]:
    parts = (part for each in messages if not isinstance(each, Turn) for part in each.parts)
    return [part for part in parts if isinstance(part, Picture)]


def with_pictures_from_user(messages: Sequence[Message]) -> Iterator[Message]:
    """Follow each turn's results with their pictures, for APIs that take none from a tool."""
    for _, group in groupby(messages, type):
        attached: list[Part] = []
        for message in group:
            yield message
            if isinstance(message, ToolOutput) and (pictures := pictures_in(message)):
                attached += [message.parts[0], *pictures]
        if attached:
            # Mistral refuses a user's message straight after a tool's.
            yield Turn(text="Show me the pictures.")
            yield Prompt("user", "Here are those calls' pictures, in order.", tuple(attached))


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
