"""The host's end of the gateway's port. sandbox/gateway_port.py is the other, and is untrusted."""

import json
import struct
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import BaseModel, ValidationError

from lockedroom.common import bundled
from lockedroom.common.errors import SandboxError
from lockedroom.runtime.session import SandboxSession

HEADER = struct.Struct(">IBI")
READY, REQUEST, HEAD, BODY, END, ABORT = range(6)
MAX_REQUEST = 32 << 20
START_TIMEOUT = 60
# A port that takes no bytes for this long has been stopped, and its replies are dropped.
WRITE_TIMEOUT = 30


class RequestLine(BaseModel):
    method: str
    path: str
    too_large: bool
    #: The anthropic-beta header.
    betas: str = ""

    @property
    def route(self) -> str:
        return self.path.partition("?")[0].removeprefix("/v1")


@dataclass(frozen=True, eq=False)
class Request:
    number: int
    line: RequestLine
    body: bytes
    #: Set once nobody is waiting for the reply.
    abandoned: threading.Event = field(default_factory=threading.Event)


class Port:
    def __init__(self, box: SandboxSession) -> None:
        source = (bundled.SANDBOX / "gateway_port.py").read_text(encoding="utf-8")
        self._process = box.start(["python3", "-I", "-S", "-c", source, str(MAX_REQUEST)])
        self._received = bytearray()
        self._sending = threading.Lock()
        try:
            self.number = int(self._receive(START_TIMEOUT)[2][:5])
        except (EOFError, TimeoutError, ValueError):
            raise SandboxError("The gateway's port did not start in the sandbox.") from None

    def requests(self) -> Iterator[Request | int]:
        """Yield requests, and the numbers of those whose clients have hung up.

        It stops when the port ends, or sends anything else.
        """
        with suppress(EOFError, ValidationError, SandboxError):
            while True:
                number, kind, payload = self._receive(None)
                if kind == ABORT:
                    yield number
                    continue
                line, _, body = payload.partition(b"\n")
                yield Request(number, RequestLine.model_validate_json(line[:20_000]), body)

    def send_head(self, number: int, status: int, headers: dict[str, str]) -> None:
        self._send(number, HEAD, json.dumps({"status": status, "headers": headers}).encode())

    def send_body(self, number: int, data: bytes) -> None:
        if data:
            self._send(number, BODY, data)

    def end(self, number: int, *, is_whole: bool = True) -> None:
        self._send(number, END if is_whole else ABORT, b"")

    def close(self) -> None:
        with suppress(SandboxError):
            self._process.kill()

    def _send(self, number: int, kind: int, payload: bytes) -> None:
        # A reply that nobody takes is still read, so that its cost is counted.
        with self._sending, suppress(BrokenPipeError, SandboxError):
            try:
                self._process.write(
                    HEADER.pack(number, kind, len(payload)) + payload, WRITE_TIMEOUT
                )
            except TimeoutError:
                self._process.kill()

    def _receive(self, timeout: float | None) -> tuple[int, int, bytes]:
        number, kind, size = HEADER.unpack(self._read(HEADER.size, timeout))
        if size > MAX_REQUEST + 20_000:
            raise EOFError
        return number, kind, self._read(size, timeout)

    def _read(self, size: int, timeout: float | None) -> bytes:
        while len(self._received) < size:
            if not (data := self._process.read(timeout)):
                raise EOFError
            self._received += data
        data = bytes(self._received[:size])
        del self._received[:size]
        return data
