"""Frames to and from the host. runtime/docker/channel.py describes the protocol."""

from __future__ import annotations

import os
import select
import struct
from typing import Callable

from supervisor.capture import read_some, widen
from supervisor.loop import Loop

# The call's id, the frame's kind and the payload's size.
HEADER = struct.Struct(">IBI")
COUNT = struct.Struct(">I")
# A command's time limit, and how many bytes of each end to keep. The command follows.
COMMAND = struct.Struct(">dQ")
# The status or -1, errno, the sizes of stdout and stderr, and whether all reads are listed.
FINISHED = struct.Struct(">hBQQ?")
REQUEST, STDIN, STDOUT, STDERR, CREDIT, CANCEL, RESULT, OPENED, RUN = range(9)
MAX_PAYLOAD = 64 << 10
MAX_BACKLOG = 1 << 20


class Connection:
    """The stream to the host. It never blocks, so a host that is not reading delays nothing."""

    def __init__(
        self, loop: Loop, reader: int, writer: int, on_frame: Callable[[int, int, bytearray], None]
    ) -> None:
        self._loop = loop
        self._reader, self._writer = reader, writer
        self._on_frame = on_frame
        self._received = bytearray()
        self._unsent = bytearray()
        #: Each is called once, when all has been sent.
        self.when_drained: list[Callable[[], None]] = []
        for fd in (reader, writer):
            os.set_blocking(fd, False)
            widen(fd)
        loop.watch(reader, self._receive)

    @property
    def is_backed_up(self) -> bool:
        return len(self._unsent) > MAX_BACKLOG

    def queue(self, call_id: int, kind: int, payload: bytes | memoryview) -> None:
        """Add frames for the next `flush`. An empty payload adds none."""
        for start in range(0, len(payload), MAX_PAYLOAD):
            part = payload[start : start + MAX_PAYLOAD]
            self._unsent += HEADER.pack(call_id, kind, len(part))
            self._unsent += part

    def send(self, call_id: int, kind: int, payload: bytes | memoryview) -> None:
        self.queue(call_id, kind, payload)
        self.flush()

    def flush(self) -> None:
        try:
            count = os.write(self._writer, self._unsent)
        except BlockingIOError:
            count = 0
        del self._unsent[:count]
        if self._unsent:
            self._loop.watch(self._writer, self.flush, select.POLLOUT)
        else:
            self._loop.forget(self._writer)
            while self.when_drained:
                self.when_drained.pop()()

    def _receive(self) -> None:
        data, received = read_some(self._reader), self._received
        if data is None:
            return
        if not data:
            raise EOFError
        received += data
        while len(received) >= HEADER.size:
            call_id, kind, size = HEADER.unpack_from(received)
            end = HEADER.size + size
            if len(received) < end:
                return
            payload = received[HEADER.size : end]
            del received[:end]
            self._on_frame(call_id, kind, payload)


def write_all(fd: int, data: bytes | bytearray) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]
