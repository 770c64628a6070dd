"""A model behind an HTTP endpoint: retries, deadlines, and parts that a server refuses."""

import json
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, Protocol

import tenacity

from lockedroom.common.errors import ModelError
from lockedroom.common.jsonish import Json, dumps
from lockedroom.common.logs import log, timed
from lockedroom.common.settings import Api
from lockedroom.common.text import well_formed
from lockedroom.models import chat, ollama, prices, responses
from lockedroom.models import messages as messages_api
from lockedroom.models.apis import APIS
from lockedroom.models.base import (
    CHARS_PER_TOKEN,
    TOKENS_PER_PICTURE,
    CannotSee,
    CutOffTurn,
    Message,
    OutOfTime,
    ToolSpec,
    pictures_in,
)
from lockedroom.models.calls import CallReader
from lockedroom.models.clients import Client
from lockedroom.models.failures import (
    NotAccepted,
    Transient,
    marked_if_cut_off,
    may_refuse_pictures,
)
from lockedroom.models.providers import Endpoint, public_address
from lockedroom.models.rate_limit import RateLimiter, SharedRateLimiter
from lockedroom.models.signatures import without_signed_reasoning
from lockedroom.models.spending import estimate_usage
from lockedroom.models.tool_schemas import OfferedTools
from lockedroom.records.turns import Turn

MAX_ATTEMPTS = 7
# An address that has never answered is more likely wrong than busy.
MAX_FIRST_CONTACT_ATTEMPTS = 2
# Servers reject an output cap above the model's limit, so one is sent only for a budget this low.
LARGEST_CAP_SENT = 4096
SMALLEST_CAP_SENT = 16
# The limit that follows a reply which spent a lower one on thinking.
RAISED_OUTPUT_LIMIT = 32_000
# The refused parts that the user would miss.
LOSSES = {"cache": "prompt caching", "signatures": "the model's earlier reasoning"}

BACKOFF = tenacity.wait_exponential_jitter(max=60)


class Dialect(Protocol):
    """A module that writes one API's requests and reads its replies."""

    def request(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], endpoint: Endpoint
    ) -> Json: ...

    def optional(self, endpoint: Endpoint, cap: int | None) -> dict[str, Json]:
        """Return the parts of a request that are left out if the server refuses them, by name."""

    def turn(self, reply: Json, reader: CallReader) -> Turn: ...


DIALECTS: dict[Api, Dialect] = {
    "chat": chat,
    "responses": responses,
    "messages": messages_api,
    "ollama": ollama,
}


class RemoteModel:
    def __init__(self, endpoint: Endpoint, limiter: RateLimiter | None = None) -> None:
        self._limiter = limiter or SharedRateLimiter()
        self._endpoint = endpoint
        self._dialect = DIALECTS[endpoint.api]
        self._client = Client(endpoint)
        self._refused: set[str] = set()
        # How many messages, from the start, hold signatures that the server has refused.
        self._stale = 0
        self._output_limit = APIS[endpoint.api].output_limit

    def respond(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec],
        *,
        seconds: float,
        tokens: int | None,
    ) -> Turn:
        deadline = time.monotonic() + seconds
        cap = self._output_limit
        if tokens is not None and tokens <= (cap or LARGEST_CAP_SENT):
            cap = max(tokens, SMALLEST_CAP_SENT)
        body = self._encode(messages, tools, cap)
        while True:
            try:
                with timed("model_call", model=self._endpoint.model) as event:
                    turn, reply = self._request_with_retries(body, messages, deadline)
                    event["tokens"] = turn.usage.total_tokens
                return self._finished(self._offered(tools).as_meant(turn), reply, cap)
            except NotAccepted as error:
                self._refused.add(error.part)
                if error.part == "signatures":
                    self._stale = len(messages)
                refused, body = body, self._encode(messages, tools, cap)
                if body == refused:
                    raise
                if error.part in LOSSES:
                    log.warning(f"{error} Going on without {LOSSES[error.part]}.")

    def close(self) -> None:
        self._client.close()

    def _finished(self, turn: Turn, reply: Json, cap: int | None) -> Turn:
        turn = marked_if_cut_off(
            turn, reply, None if "cap" in self._refused else cap, self._endpoint
        )
        if isinstance(turn, CutOffTurn) and self._output_limit and not turn.is_context_full:
            self._output_limit = RAISED_OUTPUT_LIMIT
        return turn

    def _offered(self, tools: Sequence[ToolSpec]) -> OfferedTools:
        endpoint = self._endpoint
        # These models keep their rules behind any server.
        is_gemini = endpoint.quirks.needs_basic_schemas or endpoint.model_matches("gemini")
        return OfferedTools(
            tools,
            basic=is_gemini or "keywords" in self._refused,
            plain_names=APIS[endpoint.api].needs_plain_names or endpoint.model_matches("claude"),
        )

    def _encode(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], cap: int | None
    ) -> bytes:
        """Build a request, without whatever the server has refused so far."""
        endpoint, offered = self._endpoint, self._offered(tools)
        accepted = [offered.as_sent(self._accepted(each, n)) for n, each in enumerate(messages)]
        fields = {
            "model": endpoint.model,
            **self._dialect.request(accepted, offered.specs, endpoint),
        }
        for part, optional in self._dialect.optional(endpoint, cap).items():
            if part not in self._refused:
                fields |= optional
        return well_formed(json.dumps(fields, ensure_ascii=False, separators=(",", ":"))).encode()

    def _accepted(self, message: Message, index: int) -> Message:
        if not isinstance(message, Turn):
            return message
        if "reasoning" in self._refused:
            calls = [call.model_copy(update={"carry": {}}) for call in message.calls]
            return Turn(text=message.text, calls=calls)
        return without_signed_reasoning(message) if index < self._stale else message

    def _request_with_retries(
        self, body: bytes, messages: Sequence[Message], deadline: float
    ) -> tuple[Turn, Json]:
        def should_stop(state: tenacity.RetryCallState) -> bool:
            attempts = MAX_ATTEMPTS if self._client.has_answered else MAX_FIRST_CONTACT_ATTEMPTS
            too_late = time.monotonic() + state.upcoming_sleep >= deadline
            return state.attempt_number >= attempts or too_late

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Transient),
            wait=_wait,
            stop=should_stop,
            before_sleep=self._report_retry,
        )
        try:
            return retrying(self._attempt, body, messages, deadline)
        except tenacity.RetryError as error:
            last = error.last_attempt
            failure = last.exception()
            remedy = "Check that the server is up and the address is right."
            if isinstance(failure, Transient) and failure.rate_limit:
                remedy = f"Resume in {failure.wait:.0f} s." if failure.wait else "Resume later."
            raise ModelError(
                f"{failure} Gave up after attempt {last.attempt_number}. {remedy}"
            ) from None

    def _report_retry(self, state: tenacity.RetryCallState) -> None:
        if _failure(state).rate_limit:
            self._limiter.hold(state.upcoming_sleep)
        log.warning(f"{_failure(state)} Trying again in {state.upcoming_sleep:.0f} s.")

    def _attempt(
        self, body: bytes, messages: Sequence[Message], deadline: float
    ) -> tuple[Turn, Json]:
        address = public_address(self._endpoint.url)
        while delay := self._limiter.delay():
            if time.monotonic() + delay > deadline:
                raise ModelError(
                    f"The rate limit of {address} outlasts the deadline. Resume later."
                )
            time.sleep(min(delay, 1))
        pictures = pictures_in(*messages)
        try:
            reply = self._post(body, deadline)
        except ModelError as error:
            if pictures and may_refuse_pictures(error):
                raise CannotSee(str(error)) from None
            raise
        call_ids = {c.id for turn in messages if isinstance(turn, Turn) for c in turn.calls}
        try:
            turn = self._dialect.turn(reply, CallReader(call_ids))
        except (LookupError, TypeError, AttributeError, ValueError):
            raise Transient(f"{address} sent a reply with no message in it.") from None
        if turn.usage.estimated:
            written = turn.text + "".join(dumps(call.arguments) for call in turn.calls)
            text = len(body.decode()) - sum(len(picture.base64) for picture in pictures)
            read = text + len(pictures) * TOKENS_PER_PICTURE * CHARS_PER_TOKEN
            turn.usage = estimate_usage(read, len(written))
        turn.usage.cost = prices.cost_of(turn.usage, self._endpoint)
        self._limiter.charge(turn.usage)
        return turn, reply

    def _post(self, body: bytes, deadline: float) -> Any:
        """Send the request, and raise OutOfTime at the deadline.

        It runs on a thread because HTTP timeouts restart with every byte received, so a slow server
        could outlast them.
        """
        reply: Future[Any] = Future()

        def post() -> None:
            try:
                reply.set_result(self._client.post(body))
            except Exception as error:
                reply.set_exception(error)

        threading.Thread(target=post, daemon=True).start()
        try:
            return reply.result(max(0, deadline - time.monotonic()))
        except TimeoutError:
            raise OutOfTime from None


def _failure(state: tenacity.RetryCallState) -> Transient:
    failure = state.outcome and state.outcome.exception()
    assert isinstance(failure, Transient)
    return failure


def _wait(state: tenacity.RetryCallState) -> float:
    asked = _failure(state).wait
    return BACKOFF(state) if asked is None else asked
