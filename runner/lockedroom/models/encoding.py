"""Encoding requests. Each holds the whole conversation, and only its end is encoded afresh."""

import json
from collections.abc import Sequence
from typing import Protocol

from lockedroom.common.jsonish import Json
from lockedroom.common.text import well_formed
from lockedroom.models.base import Message, ToolSpec
from lockedroom.models.calls import CallReader
from lockedroom.models.providers import Endpoint
from lockedroom.models.signatures import without_signed_reasoning
from lockedroom.records.turns import Turn


class Dialect(Protocol):
    """A module that writes one API's requests and reads its replies."""

    PATH: str
    #: The field of a request that holds `history`.
    HISTORY_FIELD: str

    def history(self, messages: Sequence[Message], endpoint: Endpoint) -> list[Json]:
        """Return the messages in the API's form. They may come a few whole steps at a time."""

    def request(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], endpoint: Endpoint
    ) -> Json:
        """Return the other fields that every request has."""

    def optional(self, endpoint: Endpoint, cap: int | None) -> dict[str, Json]:
        """Return the parts of a request that are left out if the server refuses them, by name."""

    def turn(self, reply: Json, reader: CallReader) -> Turn: ...


class RequestEncoder:
    """Writes one conversation's requests, without whatever the server has refused so far."""

    def __init__(self, dialect: Dialect, endpoint: Endpoint) -> None:
        self._dialect = dialect
        self._endpoint = endpoint
        self._refused: set[str] = set()
        # How many messages, from the start, hold signatures that the server has refused.
        self._stale = 0
        self._forget()

    def _forget(self) -> None:
        #: The ids of the calls in the last request.
        self.call_ids: set[str] = set()
        # The last request's messages, and the first `_kept` of them as JSON.
        self._last: list[Message] = []
        self._kept = 0
        self._encoded = bytearray()

    def encode(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], cap: int | None
    ) -> bytes:
        if messages[: len(self._last)] != self._last:
            self._forget()
        self.call_ids.update(
            call.id
            for message in messages[len(self._last) :]
            if isinstance(message, Turn)
            for call in message.calls
        )
        self._last = list(messages)
        # The last step is not kept, since an API may merge the next message into it.
        last_step = _start_of_last_step(messages)
        self._encoded += self._history(messages, self._kept, last_step)
        self._kept = last_step
        ending = self._history(messages, last_step, len(messages))

        endpoint = self._endpoint
        fields = {"model": endpoint.model, **self._dialect.request(messages, tools, endpoint)}
        for part, optional in self._dialect.optional(endpoint, cap).items():
            if part not in self._refused:
                fields |= optional
        opening = _as_json(fields | {self._dialect.HISTORY_FIELD: []}).removesuffix(b"]}")
        kept = self._encoded if ending else self._encoded[:-1]
        return b"".join([opening, kept, ending[:-1], b"]}"])

    def leave_out(self, part: str, messages: Sequence[Message]) -> None:
        """Stop sending a part that the server refused in a request with these messages."""
        self._refused.add(part)
        if part == "signatures":
            self._stale = len(messages)
        self._forget()

    def _history(self, messages: Sequence[Message], start: int, end: int) -> bytes:
        """Encode some of the messages, with a comma after each item."""
        accepted = [self._accepted(messages[index], index) for index in range(start, end)]
        items = self._dialect.history(accepted, self._endpoint)
        return b"".join(_as_json(item) + b"," for item in items)

    def _accepted(self, message: Message, index: int) -> Message:
        if not isinstance(message, Turn):
            return message
        if "reasoning" in self._refused:
            calls = [call.model_copy(update={"carry": {}}) for call in message.calls]
            return Turn(text=message.text, calls=calls)
        return without_signed_reasoning(message) if index < self._stale else message


def _start_of_last_step(messages: Sequence[Message]) -> int:
    """Return the index of the last turn that follows a prompt or a result, or else 0."""
    for index in range(len(messages) - 1, 0, -1):
        if isinstance(messages[index], Turn) and not isinstance(messages[index - 1], Turn):
            return index
    return 0


def _as_json(value: Json) -> bytes:
    return well_formed(json.dumps(value, ensure_ascii=False, separators=(",", ":"))).encode()
