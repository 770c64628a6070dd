"""Passing a sandboxed agent's requests to the one endpoint that the user named."""

import json
import re
import threading
import time
from contextlib import suppress

from lockedroom.common.errors import LockedRoomError, ModelError
from lockedroom.common.jsonish import Json
from lockedroom.common.logs import log, run_id, timed
from lockedroom.common.settings import show_size
from lockedroom.gateway import policy
from lockedroom.gateway.allowance import Allowance
from lockedroom.gateway.calls import ModelCall, estimate_tokens, parse_call
from lockedroom.gateway.exchange import Exchange, Failure
from lockedroom.gateway.policy import Refusal
from lockedroom.gateway.port import Port, Request
from lockedroom.gateway.recording import MAX_RECORDED, Recorder, TraceFull
from lockedroom.gateway.upstream import Unanswered, Upstream
from lockedroom.models.providers import Endpoint
from lockedroom.records.events import RefusalEvent
from lockedroom.records.trace import Trace
from lockedroom.runtime.session import SandboxSession

CALLS_AT_ONCE = 8
# How many more requests may wait for their turn. The rest are told to try again.
MAX_WAITING = 64
MAX_WAITING_SIZE = 128 << 20
MAX_REFUSALS = 200
# How long a reply may go on once its client has hung up. Its usage comes at its very end.
GRACE = 1
# Under a budget, the limit on output for a call that sets none. Models refuse one above their own,
# so it is halved until they take it.
ADDED_LIMIT, LOWEST_ADDED_LIMIT = 32_000, 4000
PLACEHOLDER_KEY = "lockedroom"
_ABOUT_LIMIT = re.compile(rb"max.?(completion.?|output.?)?tokens|in the completion", re.IGNORECASE)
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
        # The ids in this run's replies, each with the tokens of the conversation up to there.
        self._own_ids: dict[str, int] = {}
        self._in_flight: list[Request] = []
        # The calls that the provider has been sent and that have no turn yet.
        self._unrecorded: dict[Request, Exchange] = {}
        self._added_limit = ADDED_LIMIT
        self._removed_tools: set[str] = set()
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
                for request, exchange in list(self._unrecorded.items()):
                    exchange.connection.cut()
                    self._record(request)
                self._recorder.finish()
            self._is_closed = True

    def _serve(self) -> None:
        for request in self._port.requests():
            if isinstance(request, int):
                self._abandon(request)
                continue
            with self._lock:
                waiting = sum(len(each.body) for each in self._in_flight)
                has_room = len(self._in_flight) < MAX_WAITING and waiting < MAX_WAITING_SIZE
                if has_room:
                    self._in_flight.append(request)
            if has_room:
                threading.Thread(target=self._handle, args=(request,), daemon=True).start()
            else:
                self._refuse(request, Refusal("Too many calls at once. Try again.", 429))

    def _abandon(self, number: int) -> None:
        """Drop a call whose client has hung up: at once if it is waiting, and soon if it is out."""
        with self._lock:
            for request in self._in_flight:
                if request.number == number and not request.abandoned.is_set():
                    request.abandoned.set()
                    if request in self._unrecorded:
                        timer = threading.Timer(GRACE, self._cut, [request])
                        timer.daemon = True
                        timer.start()
        self._allowance.wake()

    def _cut(self, request: Request) -> None:
        with self._lock:
            if exchange := self._unrecorded.get(request):
                exchange.connection.cut()

    def _handle(self, request: Request) -> None:
        run_id.set(self._trace.path.stem)
        try:
            with self._slots:
                if not request.abandoned.is_set():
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
                self._in_flight.remove(request)
                self._lock.notify_all()

    def _answer(self, request: Request) -> None:
        method, path = request.line.method, request.line.route
        if method == "GET" and (path == "/models" or path.startswith("/models/")):
            self._reply(request, 200, _model_list(self._upstream.endpoint, one=path != "/models"))
            return
        if method == "HEAD":
            # Agents check the connection so.
            self._port.send_head(request.number, 200, _JSON)
            self._port.end(request.number)
            return
        call = parse_call(request, allow_hosted=self._allow_hosted)
        self._upstream.require(call.api)
        if not self._allow_hosted:
            self._note_removed(policy.remove_hosted_tools(call.body))
            policy.check_request(call.api, call.body, self._own_ids)
        if call.only_counts:
            self._count_tokens(request, call)
        else:
            while self._call_model(request, call):
                pass

    def _note_removed(self, kinds: list[str]) -> None:
        for kind in kinds:
            if kind not in self._removed_tools and len(self._removed_tools) < MAX_REFUSALS:
                self._removed_tools.add(kind)
                log.warning(f"The hosted tool {kind} is left out. --allow-hosted would pass it.")

    def _count_tokens(self, request: Request, call: ModelCall) -> None:
        """Pass on a request to count tokens, which costs nothing and is no step."""
        self._allowance.require_open()
        seconds = min(self._allowance.deadline - time.monotonic(), 60)
        with (
            self._upstream.connection() as connection,
            self._upstream.post(connection, call, seconds) as reply,
        ):
            body = reply.short_body()
        self._send(request, reply.status, reply.headers, body)

    def _call_model(self, request: Request, call: ModelCall) -> bool:
        """Pass on a call within the budget. Return whether to try again, with a lower limit."""
        history = self._own_ids.get(str(call.body.get("previous_response_id")), 0)
        input_tokens = estimate_tokens(request.body) + history
        wanted = call.limit or self._added_limit
        with (
            self._allowance.reserve(call, input_tokens, wanted, request.abandoned) as limit,
            self._upstream.connection() as connection,
        ):
            if limit is not None:
                sent = call.limited_to(limit, self._upstream.endpoint.quirks.cap_field)
            else:
                sent = call
            exchange = Exchange(sent, connection, input_tokens, self._own_ids)
            with self._lock:
                if self._is_closing or request.abandoned.is_set():
                    self._allowance.refund_step()
                    return False
                self._recorder.request(call.body)
                self._unrecorded[request] = exchange
            failure = self._forward(request, exchange, limit)
        if failure is None:
            self._port.end(request.number, is_whole=exchange.is_whole)
            return False
        is_our_limit = limit is not None and call.limit is None and limit > LOWEST_ADDED_LIMIT
        if is_our_limit and failure.status == 400 and _ABOUT_LIMIT.search(failure.body):
            self._added_limit = max(wanted // 2, LOWEST_ADDED_LIMIT)
            return True
        log.warning(f"The provider answered {failure.status}.")
        self._send(request, *failure)
        return False

    def _forward(self, request: Request, exchange: Exchange, limit: int | None) -> Failure | None:
        """Send a call and relay its reply, and count it if it may have been billed."""
        seconds = self._allowance.deadline - time.monotonic()
        with timed("model_call", model=self._upstream.endpoint.model, gateway=True) as event:
            try:
                with self._upstream.post(exchange.connection, exchange.call, seconds) as reply:
                    event["status"] = reply.status
                    failure = exchange.relay(reply, self._port, request.number, limit)
            except Unanswered as error:
                exchange.may_be_billed = error.was_sent
                if not exchange.connection.is_cut:
                    raise
                failure = None
            finally:
                event["tokens"] = self._record(request)
        if exchange.passed_limit:
            self._allowance.stop("A reply was cut off. Raise --max-tokens or --max-cost.")
        return failure

    def _record(self, request: Request) -> int:
        """Count a call that has ended, unless that is done, and return its tokens."""
        with self._lock:
            if (exchange := self._unrecorded.pop(request, None)) is None:
                return 0
            if not exchange.may_be_billed:
                self._allowance.refund_step()
                return 0
            turn = exchange.turn()
            turn.usage = self._allowance.charge(turn.usage, exchange.call)
            self._own_ids.update(dict.fromkeys(exchange.ids, turn.usage.total_tokens))
            self._recorder.turn(turn)
            return turn.usage.total_tokens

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
        self._send(request, status, _JSON, json.dumps(body).encode())

    def _send(self, request: Request, status: int, headers: dict[str, str], body: bytes) -> None:
        self._port.send_head(request.number, status, headers)
        self._port.send_body(request.number, body)
        self._port.end(request.number)


def _model_list(endpoint: Endpoint, *, one: bool) -> Json:
    name = endpoint.model
    model = {"id": name, "object": "model", "type": "model", "created": 0, "owned_by": "lockedroom"}
    model |= {"display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    return model if one else {"object": "list", "data": [model], "has_more": False}
