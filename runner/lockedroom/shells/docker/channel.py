"""Requests to the supervisor, and its replies, validated."""

import functools
import threading
import time
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from lockedroom import bundled
from lockedroom.errors import SandboxError
from lockedroom.settings import LimitName
from lockedroom.shells.docker.stream import Stream, StreamBroken, encode_frame

# In the order in which they import each other.
SUPERVISOR_MODULES = (
    "wire capture hardening processes gauges facts script control turn bash programs main"
)
# The supervisor keeps a command's time limit. This is how much longer the host waits for it.
REPLY_PATIENCE = 10


class Reply(BaseModel):
    model_config = ConfigDict(strict=True)

    id: int


class Finished(Reply):
    # None: timed out.
    status: int | None = Field(ge=0, le=255)
    stdout_kept: int = Field(ge=0)
    stdout_total: int = Field(ge=0, lt=1 << 63)
    stderr_total: int = Field(ge=0, lt=1 << 63)
    limits_met: list[LimitName] = Field(max_length=4)
    restarted: bool
    cancelled: bool


R = TypeVar("R", bound=Reply)


@functools.cache
def bootstrap() -> str:
    return (bundled.SANDBOX / "bootstrap.py").read_text(encoding="utf-8")


@functools.cache
def supervisor_source() -> bytes:
    """What `bootstrap` expects first."""
    source = b"\0".join(
        f"supervisor.{name}\n".encode() + (bundled.SANDBOX / f"supervisor/{name}.py").read_bytes()
        for name in SUPERVISOR_MODULES.split()
    )
    return b"%08d" % len(source) + source


class Channel:
    """One request at a time. After any fault it stays broken, so no reply is ever misplaced."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._lock = threading.Lock()
        self._sending = threading.Lock()
        self._preface = supervisor_source()
        self._last_id = 0
        self._largest_payload = 0
        self._fault: str | None = None

    def ask(
        self, request: dict[str, Any], payload: bytes, reply_type: type[R], max_payload: int
    ) -> tuple[R, bytes]:
        """Raises SandboxError. `request` holds a `timeout`."""
        with self._lock:
            if self._fault:
                raise SandboxError(self._fault)
            try:
                return self._exchange(request, payload, reply_type, max_payload)
            except (StreamBroken, ValidationError) as error:
                cause = error if isinstance(error, StreamBroken) else "it sent a malformed reply"
                self._fault = self._fault or f"The sandbox failed: {cause}."
                self._stream.hang_up()
                raise SandboxError(self._fault) from error

    def interrupt(self) -> None:
        """Anything that arrives while a command runs ends it. This frame does nothing else."""
        with self._sending, suppress(StreamBroken):
            self._stream.send(encode_frame({"op": "cancel"}), time.monotonic() + REPLY_PATIENCE)

    def close(self) -> None:
        self._fault = self._fault or "The sandbox is closed. Open a new one."
        self._stream.hang_up()
        # Not while a thread may still wait on the descriptor, whose number would be reused.
        with self._lock:
            self._stream.close()

    def _exchange(
        self, request: dict[str, Any], payload: bytes, reply_type: type[R], max_payload: int
    ) -> tuple[R, bytes]:
        self._last_id += 1
        # The reply to a cancelled request may still be on its way.
        self._largest_payload = max(self._largest_payload, max_payload)
        deadline = time.monotonic() + request["timeout"] + REPLY_PATIENCE
        preface, self._preface = self._preface, b""
        with self._sending:
            self._stream.send(
                preface + encode_frame({**request, "id": self._last_id}, payload), deadline
            )
        try:
            while True:
                header, body = self._stream.receive(self._largest_payload, deadline)
                reply = reply_type.model_validate_json(header)
                if reply.id == self._last_id:
                    self._largest_payload = 0
                    return reply, body
                if reply.id > self._last_id:
                    raise StreamBroken("it answered a request that was never made")
        except KeyboardInterrupt:
            self.interrupt()
            raise
