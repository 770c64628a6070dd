"""A conversation, in no provider's own terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from pydantic import BaseModel

from lockedroom.errors import ModelError
from lockedroom.jsonish import Json


class ModelRefused(ModelError):
    """A wrong key, an unknown model or no credit: every further request would fail too."""


class ContextOverflow(ModelError):
    """The conversation is longer than the model can take."""


class OutOfTime(Exception):
    """The run's deadline passed while the model was working."""


class OutOfTurns(Exception):
    """A recording has nothing more to say."""


class Usage(BaseModel):
    input_tokens: int = 0
    output_tokens: int = 0
    #: Part of `input_tokens`.
    cached_tokens: int = 0
    total_tokens: int = 0
    #: The server reported none, so four characters were taken for a token.
    estimated: bool = False

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            total_tokens=self.total_tokens + other.total_tokens,
            estimated=self.estimated or other.estimated,
        )


class ToolCall(BaseModel):
    """A model's request to use a tool."""

    id: str
    name: str
    arguments: Json
    #: Why it must not be run, such as arguments that are not JSON.
    fault: str | None = None
    #: What the provider wants sent back with it.
    carry: Json = {}


class Turn(BaseModel):
    text: str = ""
    calls: list[ToolCall] = []
    usage: Usage = Usage()
    #: What the provider wants sent back with it.
    carry: Json = {}


@dataclass(frozen=True)
class Prompt:
    role: Literal["system", "user"]
    text: str


@dataclass(frozen=True)
class ToolOutput:
    call_id: str
    content: str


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
        """The next turn, within what is left of the budget. Raises ModelError or OutOfTime."""

    def close(self) -> None: ...
