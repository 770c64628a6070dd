"""Passing a sandboxed agent's requests to the one endpoint that the user named."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

import httpx2

from lockedroom.common.errors import LockedRoomError, ModelError
from lockedroom.common.jsonish import Json
from lockedroom.common.logs import log, run_id, timed
from lockedroom.common.settings import show_size
from lockedroom.common.text import shorten
from lockedroom.gateway import replies
from lockedroom.gateway.allowance import Allowance
from lockedroom.gateway.policy import GatewayApi, Refusal, check_request
from lockedroom.gateway.port import MAX_REQUEST, Port, Request
from lockedroom.gateway.recording import MAX_RECORDED, Recorder, TraceFull
from lockedroom.gateway.upstream import Upstream
from lockedroom.models.apis import APIS
from lockedroom.models.base import CHARS_PER_TOKEN
from lockedroom.models.providers import Endpoint
from lockedroom.models.spending import estimate_usage
from lockedroom.records.events import RefusalEvent
from lockedroom.records.trace import Trace
from lockedroom.records.turns import Turn, Usage
from lockedroom.runtime.session import SandboxSession

CALLS_AT_ONCE = 8
# How many more requests may wait for their turn. The rest are told to try again.
MAX_WAITING = 64
MAX_WAITING_SIZE = 128 << 20
MAX_REFUSALS = 200
# Parsed, a request of tiny values takes fifty times its size.
MAX_VALUES = 1_000_000
PLACEHOLDER_KEY = "lockedroom"
_APIS = {APIS[api].path.removeprefix("/v1"): api for api in get_args(GatewayApi)}
_JSON = {"Content-Type": "application/json"}


class Gateway:
    """Serves the sandbox's port from its own threads, until it is closed."""

    def __init__(
        self,
        box: SandboxSession,
        upstream: Upstream,
        allowance: Allowance,
        trace: Trace,
        *,
        allow_hosted: bool,
    ) -> None:
        self._port = Port(box)
        self._upstream, self._allowance, self._trace = upstream, allowance, trace
        self._allow_hosted = allow_hosted
        self._slots = threading.Semaphore(CALLS_AT_ONCE)
        # Guards the trace and all that follows.
        self._lock = threading.Condition()
        self._recorder = Recorder(trace)
        self._own_ids: set[str] = set()
        self._in_flight: list[Request] = []
        # The calls that the provider has been sent and that have no turn yet, with their sizes.
        self._unrecorded: dict[int, int] = {}
        self._refusals = 0
        self._is_closing = False
        self._is_closed = False
        #: What stopped the gateway itself, such as a full disk under the trace.
        self.failure: LockedRoomError | None = None
        threading.Thread(target=self._serve, daemon=True).start()

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point the usual SDKs at the gateway."""
        root = f"http://127.0.0.1:{self._port.number}"
        return {
            **dict.fromkeys(["OPENAI_BASE_URL", "OPENAI_API_BASE"], f"{root}/v1"),
            **dict.fromkeys(["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"], root),
            **dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"], PLACEHOLDER_KEY),
        }

    @property
    def exhausted(self) -> str | None:
        """The reason that the gateway has stopped passing calls on, if it has."""
        return self._allowance.exhausted

    def close(self) -> None:
        """Stop serving. Calls in flight get a moment to end, and are then counted by estimate."""
        self._is_closing = True
        self._port.close()
        with self._lock:
            self._lock.wait_for(lambda: not self._in_flight, 1)
            with suppress(LockedRoomError):
                for size in self._unrecorded.values():
                    self._record(Turn(usage=Usage(estimated=True)), size, 0)
                self._recorder.finish()
            self._is_closed = True

    def _serve(self) -> None:
        for request in self._port.requests():
            with self._lock:
                waiting = sum(len(each.body) for each in self._in_flight)
                has_room = len(self._in_flight) < MAX_WAITING and waiting < MAX_WAITING_SIZE
                if has_room:
                    self._in_flight.append(request)
            if has_room:
                threading.Thread(target=self._handle, args=(request,), daemon=True).start()
            else:
                self._refuse(request, Refusal("Too many calls at once. Try again.", 429))

    def _handle(self, request: Request) -> None:
        run_id.set(self._trace.path.stem)
        try:
            with self._slots:
                self._answer(request)
        except Refusal as refusal:
            self._refuse(request, refusal)
        except TraceFull:
            reason = f"The agent's prompts and results passed {show_size(MAX_RECORDED)}."
            self._refuse(request, self._allowance.stop(reason))
        except Exception as error:
            # The text of an unforeseen error might hold the key.
            unforeseen = ModelError(f"The gateway failed on a call ({type(error).__name__}).")
            failure = error if isinstance(error, LockedRoomError) else unforeseen
            if not self._is_closing:
                self.failure = self.failure or failure
            self._allowance.stop(str(failure))
            self._port.end(request.number, is_whole=False)
        finally:
            with self._lock:
                self._in_flight = [each for each in self._in_flight if each is not request]
                self._lock.notify_all()

    def _answer(self, request: Request) -> None:
        method, path = request.line.method, request.line.path.partition("?")[0].removeprefix("/v1")
        if method == "GET" and (path == "/models" or path.startswith("/models/")):
            self._reply(request, 200, _model_list(self._upstream.endpoint, one=path != "/models"))
            return
        if method != "POST" or path not in _APIS:
            asked = shorten(f"{method} {request.line.path}", 100)
            raise Refusal(f"The gateway passes only model calls, and not {asked}.", 404)
        api, body = _APIS[path], _parse(request)
        self._upstream.require(api)
        if body.get("n") not in (None, 1):
            raise Refusal("The gateway passes one completion for each call. Set n to 1.")
        # A provider may read "false" otherwise than we do, and only a stream can be cut off.
        if not isinstance(body.get("stream"), bool | None):
            raise Refusal("The field stream must be true or false.")
        if not self._allow_hosted:
            check_request(api, body, self._own_ids)
        with self._allowance.call(len(request.body)) as room:
            with self._lock:
                if self._is_closing:
                    return
                self._recorder.request(body)
                self._unrecorded[id(request)] = len(request.body)
            try:
                self._forward(request, api, body, room)
            finally:
                with self._lock:
                    self._unrecorded.pop(id(request), None)

    def _forward(self, request: Request, api: GatewayApi, body: Json, room: int | None) -> None:
        seconds = self._allowance.deadline - time.monotonic()
        call = timed("model_call", model=self._upstream.endpoint.model, gateway=True)
        with call as event, self._upstream.post(api, body, room, seconds) as reply:
            event["status"] = reply.status
            if reply.status != 200:
                self._allowance.refund_step()
                log.warning(f"The provider answered {reply.status}.")
                self._port.send_head(request.number, reply.status, reply.headers)
                self._port.send_body(request.number, reply.error_body())
                self._port.end(request.number)
                return
            self._port.send_head(request.number, 200, reply.headers)
            events: list[Json] = []
            passed = self._pass_stream if reply.is_stream else self._pass_whole
            size, is_whole = 0, False
            with suppress(httpx2.HTTPError, Refusal):
                for size in passed(request, body, reply.lines(), events):
                    self._require_room(size, room)
                is_whole = True
            turn = replies.turn_of(api, events if reply.is_stream or not events else events[0])
            with self._lock:
                self._record(turn, self._unrecorded.pop(id(request)), size)
            event["tokens"] = turn.usage.total_tokens
            self._port.end(request.number, is_whole=is_whole)

    def _pass_stream(
        self, request: Request, body: Json, lines: Iterator[bytes], events: list[Json]
    ) -> Iterator[int]:
        """Send each batch of lines on as it comes, and yield how much text has been generated."""
        options = body.get("stream_options")
        wants_usage = isinstance(options, dict) and options.get("include_usage")
        size = 0
        for batch in lines:
            kept = []
            for line in batch.splitlines(keepends=True):
                if (event := replies.event_in(line)) is not None:
                    events.append(event)
                    self._own_ids.update(replies.stored_ids(event))
                    size += replies.generated_size(event)
                    # The host asked for this chunk, and a client that did not may trip over it.
                    if event.get("choices") == [] and event.get("usage") and not wants_usage:
                        continue
                kept.append(line)
            self._port.send_body(request.number, b"".join(kept))
            yield size

    def _pass_whole(
        self, request: Request, _body: Json, lines: Iterator[bytes], events: list[Json]
    ) -> Iterator[int]:
        data = b"".join(lines)
        if (whole := replies.object_in(data)) is not None:
            events.append(whole)
            self._own_ids.update(replies.stored_ids(whole))
        self._port.send_body(request.number, data)
        yield 0

    def _require_room(self, size: int, room: int | None) -> None:
        if self._is_closed:
            raise Refusal("The run is over.")
        if room is not None and size // CHARS_PER_TOKEN > room:
            raise self._allowance.stop("A reply was cut off. Raise --max-tokens or --max-cost.")

    def _record(self, turn: Turn, request_size: int, reply_size: int) -> None:
        if turn.usage.estimated:
            turn.usage = estimate_usage(request_size, max(reply_size, len(turn.model_dump_json())))
        turn.usage = self._allowance.charge(turn.usage)
        with self._lock:
            if not self._is_closed:
                self._recorder.turn(turn)

    def _refuse(self, request: Request, refusal: Refusal) -> None:
        with self._lock, suppress(LockedRoomError):
            self._refusals += 1
            if self._refusals > MAX_REFUSALS:
                self._allowance.stop(
                    f"The gateway refused {MAX_REFUSALS} calls, which is the limit."
                )
            elif not self._is_closed:
                log.warning(f"Refused a call: {' '.join(str(refusal).split())}")
                self._trace.add(RefusalEvent(reason=str(refusal)))
        # One shape that both OpenAI's and Anthropic's SDKs read.
        error = {"type": "invalid_request_error", "message": str(refusal), "code": "lockedroom"}
        self._reply(request, refusal.status, {"type": "error", "error": error})

    def _reply(self, request: Request, status: int, body: Json) -> None:
        self._port.send_head(request.number, status, _JSON)
        self._port.send_body(request.number, json.dumps(body).encode())
        self._port.end(request.number)


def _parse(request: Request) -> Json:
    if request.line.too_large:
        raise Refusal(f"A request may have {show_size(MAX_REQUEST)}.", 413)
    if sum(map(request.body.count, b",[{")) > MAX_VALUES:
        raise Refusal(f"A request may have {MAX_VALUES:,} commas and opening brackets.", 413)
    if (body := replies.object_in(request.body)) is None:
        raise Refusal("The request is not an uncompressed JSON object.")
    return body


def _model_list(endpoint: Endpoint, *, one: bool) -> Json:
    name = endpoint.model
    model = {"id": name, "object": "model", "type": "model", "created": 0, "owned_by": "lockedroom"}
    model |= {"display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    return model if one else {"object": "list", "data": [model], "has_more": False}
