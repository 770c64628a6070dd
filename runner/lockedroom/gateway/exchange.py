"""One call in flight: relaying its reply to the agent, and working out what it used."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import httpx2

from lockedroom.common.jsonish import Json, dumps
from lockedroom.gateway import replies
from lockedroom.gateway.calls import ModelCall
from lockedroom.gateway.policy import Refusal
from lockedroom.gateway.port import Port
from lockedroom.gateway.upstream import Connection, Reply
from lockedroom.models.base import CHARS_PER_TOKEN
from lockedroom.models.failures import may_be_billed
from lockedroom.records.turns import Turn, Usage

# A call that breaks off may have reasoned unseen. It is taken to have done so at this rate, up to
# its limit or, if it has none, to MOST_UNSEEN.
TOKENS_PER_SECOND = 100
MOST_UNSEEN = 32_000
# Text can take far fewer tokens than its length suggests, as a run of spaces does.
LIMIT_MARGIN = 2


class Failure(NamedTuple):
    """The provider's error, as the agent is to get it."""

    status: int
    headers: dict[str, str]
    body: bytes


class Exchange:
    def __init__(
        self, call: ModelCall, connection: Connection, input_tokens: int, own_ids: dict[str, int]
    ) -> None:
        self.call, self.connection = call, connection
        self._input_tokens, self._own_ids = input_tokens, own_ids
        self._began = time.monotonic()
        self._turn = Turn(usage=Usage(estimated=True))
        # How many characters the model has been seen to write.
        self._generated = 0
        self.ids: set[str] = set()
        self.may_be_billed = True
        self.is_whole = False
        #: The provider did not keep to the limit, and its stream was cut off.
        self.passed_limit = False

    def relay(self, reply: Reply, port: Port, number: int, limit: int | None) -> Failure | None:
        """Pass a reply on as it comes, all but its end. An error is returned instead."""
        if reply.status != 200:
            self.may_be_billed = may_be_billed(reply.provider_status)
            return Failure(reply.status, reply.headers, reply.short_body())
        port.send_head(number, 200, reply.headers)
        if reply.is_stream:
            # Each event is dropped once it is read, so a long stream takes little memory.
            events = self._pass_stream(reply, port, number, limit)
            self._turn = replies.turn_of(self.call.api, events)
            deque(events, maxlen=0)
            return None
        with suppress(httpx2.HTTPError, Refusal):
            data = b"".join(reply.lines())
            whole = replies.object_in(data) or {}
            self._note_ids(whole)
            port.send_body(number, data)
            self._turn, self.is_whole = replies.turn_of(self.call.api, whole), True
        return None

    def turn(self) -> Turn:
        """Return the reply so far. What the provider has not reported of its usage is estimated."""
        turn, usage = self._turn, self._turn.usage
        if not usage.estimated:
            return turn
        size = len(turn.text) + sum(len(dumps(call.arguments)) for call in turn.calls)
        written = max(size, self._generated) // CHARS_PER_TOKEN
        if not self.is_whole:
            unseen = int((time.monotonic() - self._began) * TOKENS_PER_SECOND)
            written = max(written, min(unseen, self.call.limit or MOST_UNSEEN))
        read = usage.input_tokens or self._input_tokens
        counts = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        return turn.model_copy(update={"usage": usage.model_copy(update=counts)})

    def _pass_stream(
        self, reply: Reply, port: Port, number: int, limit: int | None
    ) -> Iterator[Json]:
        options = self.call.body.get("stream_options")
        wants_usage = isinstance(options, dict) and options.get("include_usage")
        with suppress(httpx2.HTTPError, Refusal):
            for batch in reply.lines():
                kept, events = [], []
                for line in batch.splitlines(keepends=True):
                    if (event := replies.event_in(line)) is not None:
                        events.append(event)
                        self._note_ids(event)
                        self._generated += replies.generated_size(event)
                        # The host asked for this chunk, and a client that did not may trip over it.
                        if event.get("choices") == [] and event.get("usage") and not wants_usage:
                            continue
                    kept.append(line)
                port.send_body(number, b"".join(kept))
                yield from events
                if limit is not None and self._generated > limit * CHARS_PER_TOKEN * LIMIT_MARGIN:
                    self.passed_limit = True
                    return
            self.is_whole = not self.connection.is_cut

    def _note_ids(self, reply: Json) -> None:
        for stored_id in replies.stored_ids(reply):
            if len(self.ids) < replies.MAX_PARTS:
                self.ids.add(stored_id)
                self._own_ids.setdefault(stored_id, self._input_tokens)
