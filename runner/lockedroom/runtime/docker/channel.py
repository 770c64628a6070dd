"""Any number of calls to the supervisor, sharing one stream.

Every frame has a call's id and a kind, and either side may send at any time:

| Kind           | From       | Payload                                               |
| -------------- | ---------- | ----------------------------------------------------- |
| REQUEST        | host       | JSON. It opens the call                               |
| RUN            | host       | `COMMAND` and a shell command. It opens the call      |
| STDIN          | host       | Bytes, or none for the end of input                   |
| STDOUT, STDERR | supervisor | Bytes                                                 |
| CREDIT         | either     | How many more bytes the other side may send this call |
| CANCEL         | host       | None                                                  |
| OPENED         | supervisor | The case's paths opened since the last result         |
| RESULT         | supervisor | `Finished`, or JSON for the hello. It closes the call |

A side sends only as much as the other has made room for, or will drop. So a call whose reader has
stopped holds up no other, and the host's memory is bounded whatever the supervisor does.
"""

import functools
import json
import os
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self, TypeVar

from pydantic import BaseModel

from lockedroom.common import bundled
from lockedroom.common.errors import SandboxError
from lockedroom.common.jsonish import Json
from lockedroom.runtime import cancellation
from lockedroom.runtime.base import CLOSED
from lockedroom.runtime.docker.results import Finished
from lockedroom.runtime.docker.stream import (
    TOO_SLOW,
    Frame,
    Kind,
    Stream,
    StreamBroken,
    StreamEnded,
)
from lockedroom.runtime.reads import Reads

# In the order in which they import each other.
SUPERVISOR_MODULES = """
    loop capture wire hardening processes ownership limits disk facts calls script control turn bash
    changes jobs programs reads main
"""
# The supervisor keeps a call's time limit. This is how much longer the host waits for it.
REPLY_TIMEOUT = 10
# How much of one call's input, or of its streamed output, may be on its way.
WINDOW = 1 << 20
# When a program ends, what is left in its pipe is sent without waiting for credit.
PIPE_SIZE = 1 << 20
MAX_OPENED = 1 << 20
INPUT_CHUNK = 256 << 10
# How long a wait for frames may hold back Ctrl-C.
INTERRUPT_DELAY = 0.1
COUNT = struct.Struct(">I")
# The time limit, and how many bytes of each end to keep.
COMMAND = struct.Struct(">dQ")

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")


@functools.cache
def bootstrap() -> str:
    """Return the container's command, which reads `supervisor_source` from stdin and runs it."""
    return (bundled.SANDBOX / "bootstrap.py").read_text(encoding="utf-8")


@functools.cache
def supervisor_source() -> bytes:
    source = b"\0".join(
        f"supervisor.{name}\n".encode() + (bundled.SANDBOX / f"supervisor/{name}.py").read_bytes()
        for name in SUPERVISOR_MODULES.split()
    )
    return b"%08d" % len(source) + source


class Channel:
    """Routes frames to their calls. After any fault it stays broken.

    One of the waiting threads reads for them all, since a reader thread would add a thread switch
    to every command. Ctrl-C is held back while frames are sent or received, since it could
    otherwise lose bytes, or send them twice.
    """

    def __init__(self, stream: Stream, cause_of_end: Callable[[], str | None]) -> None:
        """`cause_of_end` is asked why, if the container goes without a word."""
        self._stream = stream
        self._cause_of_end = cause_of_end
        #: Guards the fields of the channel and of its calls.
        self.changed = threading.Condition()
        self._calls: dict[int, SupervisorCall] = {}
        self._last_id = 0
        #: The files that calls have opened since the last `take_reads`.
        self.reads = Reads()
        self._has_reader = False
        self._fault: str | None = None
        self.send(supervisor_source())

    def open(self, request: Json, *, streamed: bool = False) -> "SupervisorCall":
        """Send a request, which holds its `timeout` and how many bytes to `keep` of each end.

        A `streamed` call's stdout arrives as it is written, and none of it is dropped. With `relay`
        in the request, all output comes too, and its middle is dropped here. The container then
        needs no memory for it.
        """
        encoded = json.dumps({**request, "window": WINDOW if streamed else 0}).encode()
        return self._open(Kind.REQUEST, encoded, request, streamed)

    def run(self, command: str, timeout: float, keep: int) -> "SupervisorCall":
        """Send a command to the shell, in a binary frame, which is faster than JSON."""
        encoded = COMMAND.pack(timeout, keep) + command.encode()
        return self._open(Kind.RUN, encoded, {"timeout": timeout, "keep": keep}, False)

    def _open(self, kind: Kind, payload: bytes, request: Json, streamed: bool) -> "SupervisorCall":
        cancellation.checkpoint()
        call = None
        try:
            with cancellation.DeferredInterrupt():
                with self.changed:
                    self._last_id += 1
                    call = SupervisorCall(self, self._last_id, request, streamed)
                    self._calls[call.id] = call
                self._send(Frame(call.id, kind, payload).encode())
        except BaseException:
            if call:
                call.cancel()
            raise
        return call

    def send(self, data: bytes) -> None:
        with cancellation.DeferredInterrupt():
            self._send(data)

    def _send(self, data: bytes) -> None:
        self._require_working()
        try:
            self._stream.send(data, time.monotonic() + REPLY_TIMEOUT + len(data) / (100 << 10))
        except StreamBroken as error:
            raise self._fail_on(error) from error

    def wait(self, condition: Callable[[], object], deadline: float) -> bool:
        """Receive frames until `condition` holds. Return False if the deadline came first."""
        while True:
            with cancellation.DeferredInterrupt():
                pause = min(deadline, time.monotonic() + INTERRUPT_DELAY)
                with self.changed:
                    if condition():
                        return True
                    self._require_working()
                    is_reader = not self._has_reader
                    if is_reader:
                        self._has_reader = True
                    else:
                        self.changed.wait(pause - time.monotonic())
                if is_reader:
                    self._receive(pause)
                with self.changed:
                    if condition():
                        return True
            if time.monotonic() >= deadline:
                return False

    def fail(self, cause: str) -> SandboxError:
        """Break the channel, and return the error for its first fault."""
        return SandboxError(self._break(f"The sandbox failed: {cause}."))

    def close(self) -> None:
        self._break(CLOSED)

    def _receive(self, deadline: float) -> None:
        try:
            frames = self._stream.receive(deadline)
            with self.changed:
                for frame in frames:
                    self._route(frame)
        except StreamBroken as error:
            raise self._fail_on(error) from error
        finally:
            with self.changed:
                self._has_reader = False
                self.changed.notify_all()

    def _fail_on(self, error: StreamBroken) -> SandboxError:
        is_news = isinstance(error, StreamEnded) and not self._fault
        return self.fail((is_news and self._cause_of_end()) or str(error))

    def _route(self, frame: Frame) -> None:
        call = self._calls.get(frame.call_id)
        if call is None:
            raise StreamBroken("it answered a request that is not open")
        call.accept(frame)
        if call.has_ended:
            del self._calls[call.id]

    def _require_working(self) -> None:
        if self._fault:
            raise SandboxError(self._fault)

    def _break(self, fault: str) -> str:
        with self.changed:
            self._fault = self._fault or fault
            self._stream.close()
            self.changed.notify_all()
            return self._fault


class SupervisorCall:
    """One request and the frames that belong to it. Leaving its `with` block cancels it.

    A `timeout` here is the caller's own, and raises TimeoutError. A supervisor that misses the
    request's time limit breaks the channel.
    """

    def __init__(self, channel: Channel, call_id: int, request: Json, streamed: bool) -> None:
        self.id = call_id
        self.stdout, self.stderr, self.opened = bytearray(), bytearray(), bytearray()
        self._channel = channel
        self._deadline = time.monotonic() + request["timeout"] + REPLY_TIMEOUT
        self._keep: int = request["keep"]
        self._is_relayed = request.get("relay", False)
        self._result: bytes | None = None
        self._input_credit = WINDOW
        self._buffers: dict[int, bytearray] = {
            Kind.STDOUT: self.stdout,
            Kind.STDERR: self.stderr,
            Kind.OPENED: self.opened,
        }
        kept = 2 * self._keep
        self._room: dict[int, int] = {
            Kind.STDOUT: WINDOW + PIPE_SIZE if streamed else kept,
            Kind.STDERR: kept,
            Kind.OPENED: MAX_OPENED,
        }

    @property
    def has_ended(self) -> bool:
        return self._result is not None

    def accept(self, frame: Frame) -> None:
        """Take a frame from the supervisor. Raises StreamBroken if it should not have been sent."""
        if frame.kind == Kind.RESULT:
            self._result = frame.payload
            self._drop_middles(2 * self._keep)
        elif frame.kind == Kind.CREDIT and len(frame.payload) == COUNT.size:
            self._input_credit += COUNT.unpack(frame.payload)[0]
        elif self._is_relayed and frame.kind in (Kind.STDOUT, Kind.STDERR):
            self._buffers[frame.kind] += frame.payload
            # Not at every frame, since it moves the whole tail.
            self._drop_middles(3 * self._keep)
        elif frame.kind in self._room:
            kind = frame.kind
            self._room[kind] -= len(frame.payload)
            if self._room[kind] < 0:
                raise StreamBroken("it sent more than there was room for")
            self._buffers[kind] += frame.payload
        else:
            raise StreamBroken("it sent a malformed frame")

    def write(self, data: bytes, timeout: float | None = None) -> bool:
        """Send input as the supervisor makes room. Return False if the call ended first."""
        limit, sent = _deadline_after(timeout), 0
        while sent < len(data):
            self._await(lambda: self._input_credit > 0 or self.has_ended, limit)
            with self._channel.changed:
                if self.has_ended:
                    return False
                size = min(len(data) - sent, self._input_credit, INPUT_CHUNK)
                self._input_credit -= size
            if size > 0:
                self._send(Kind.STDIN, data[sent : sent + size])
                sent += size
        return True

    def end_input(self) -> None:
        self._send(Kind.STDIN)

    def wait_for_output(self, timeout: float | None = None) -> None:
        self._await(lambda: self.stdout or self.has_ended, _deadline_after(timeout))

    def take_output(self) -> bytes:
        """Return the streamed stdout that has come, and make room for as much again."""
        with self._channel.changed:
            data = bytes(self.stdout)
            self.stdout.clear()
            self._room[Kind.STDOUT] += len(data)
        if data and not self.has_ended:
            self._send(Kind.CREDIT, COUNT.pack(len(data)))
        return data

    def read(self) -> bytes:
        self.wait_for_output()
        return self.take_output()

    def result(self, shape: type[M]) -> M:
        return self._parse_result(shape.model_validate_json, None)

    def finished(self, timeout: float | None = None) -> Finished:
        """Return how a command, a program or a transfer ended, and note the files it opened."""
        finished = self._parse_result(Finished.parse, timeout)
        if self.opened or not finished.all_reads_listed:
            with self._channel.changed:
                self._channel.reads.add(
                    os.fsdecode(bytes(self.opened)).split("\0")[:-1], finished.all_reads_listed
                )
                self.opened.clear()
        return finished

    def cancel(self) -> None:
        """End what the call started, and wait until that is done."""
        if self.has_ended:
            return
        # A broken sandbox runs nothing, and its next call reports the fault.
        with suppress(SandboxError):
            self._send(Kind.CANCEL)
            if not self._channel.wait(lambda: self.has_ended, time.monotonic() + REPLY_TIMEOUT):
                self._channel.fail(TOO_SLOW)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()

    def _drop_middles(self, past: int) -> None:
        for output in (self.stdout, self.stderr) if self._is_relayed else ():
            if len(output) > past:
                del output[self._keep : len(output) - self._keep]

    def _parse_result(self, parse: Callable[[bytes], T], timeout: float | None) -> T:
        self._await(lambda: self.has_ended, _deadline_after(timeout))
        try:
            return parse(self._result or b"")
        except (ValueError, struct.error) as error:
            raise self._channel.fail("it sent a malformed result") from error

    def _send(self, kind: Kind, payload: bytes = b"") -> None:
        self._channel.send(Frame(self.id, kind, payload).encode())

    def _await(self, condition: Callable[[], object], limit: float) -> None:
        while True:
            next_checkpoint = time.monotonic() + cancellation.checkpoint()
            if self._channel.wait(condition, min(self._deadline, limit, next_checkpoint)):
                return
            if time.monotonic() >= self._deadline:
                raise self._channel.fail(TOO_SLOW)
            if time.monotonic() >= limit:
                raise TimeoutError("The program is still running.")


def _deadline_after(timeout: float | None) -> float:
    return float("inf") if timeout is None else time.monotonic() + timeout
