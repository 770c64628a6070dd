"""Output capped where it is produced."""

from __future__ import annotations

import fcntl
import os

PIPE_SIZE = 1 << 20
DEFAULT_PIPE_SIZE = 1 << 16
F_SETPIPE_SZ = 1031

_buffer = memoryview(bytearray(PIPE_SIZE))


class Capture:
    """The first and the last `keep` bytes of a non-blocking pipe, and a count of them all."""

    def __init__(self, fd: int, keep: int) -> None:
        self.fd = fd
        self.keep = keep
        self.head = bytearray()
        self.tail = bytearray()
        self.total = 0
        self.ended = False

    def read(self) -> int:
        try:
            count = os.readv(self.fd, [_buffer])
        except BlockingIOError:
            return 0
        self.ended = count == 0
        if count == DEFAULT_PIPE_SIZE:
            self._widen()
        if count:
            self.add(_buffer[:count])
        return count

    def add(self, chunk: memoryview) -> None:
        self.total += len(chunk)
        room = self.keep - len(self.head)
        self.head += chunk[:room]
        self.tail += chunk[max(room, len(chunk) - self.keep) :]
        del self.tail[: max(0, len(self.tail) - self.keep)]

    def kept(self) -> bytes:
        return bytes(self.head + self.tail)

    def _widen(self) -> None:
        """A full pipe means a flood, which a wider pipe carries with fewer context switches."""
        try:
            fcntl.fcntl(self.fd, F_SETPIPE_SZ, PIPE_SIZE)
        except OSError:
            return
