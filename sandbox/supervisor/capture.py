"""Reading pipes, and capping output where it is produced."""

from __future__ import annotations

import errno
import fcntl
import os
from contextlib import suppress

from supervisor.loop import Loop

PIPE_SIZE = 1 << 20
DEFAULT_PIPE_SIZE = 1 << 16
F_SETPIPE_SZ = 1031
MAX_DISCARDED_PIPES = 512

_buffer = memoryview(bytearray(PIPE_SIZE))


def read_some(fd: int, most: int = PIPE_SIZE) -> memoryview | None:
    """Read into a shared buffer. Returns None if nothing is ready, and no bytes at the end."""
    try:
        count = os.readv(fd, [_buffer[:most]])
    except BlockingIOError:
        return None
    except OSError as error:
        # A PTY reports its end as an error.
        if error.errno != errno.EIO:
            raise
        count = 0
    if count == DEFAULT_PIPE_SIZE:
        widen(fd)
    return _buffer[:count]


def widen(fd: int) -> None:
    """Enlarge a pipe if that is allowed, so that it carries bulk with fewer context switches."""
    with suppress(OSError):
        fcntl.fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE)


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
        chunk = read_some(self.fd)
        if chunk is None:
            return 0
        self.ended = not chunk
        self.add(chunk)
        return len(chunk)

    def add(self, chunk: memoryview) -> None:
        self.total += len(chunk)
        room = self.keep - len(self.head)
        self.head += chunk[:room]
        self.tail += chunk[max(room, len(chunk) - self.keep) :]
        del self.tail[: max(0, len(self.tail) - self.keep)]

    def kept(self) -> bytes:
        return b"".join((self.head, self.tail))


class Pipes:
    """Reads the output pipes of calls, and goes on draining those that outlive their call."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._discarded: dict[int, None] = {}

    def capture(self, fd: int, keep: int) -> Capture:
        capture = Capture(fd, keep)

        def read() -> None:
            capture.read()
            if capture.ended:
                self._loop.forget(fd)

        self._loop.watch(fd, read)
        return capture

    def release(self, capture: Capture) -> None:
        """Take what is left in the pipe, and stop capturing."""
        if not capture.ended:
            capture.read()
        if capture.ended:
            self._close(capture.fd)
        else:
            self.discard(capture.fd)

    def discard(self, fd: int) -> None:
        """Throw away what background processes write from now on, so that they do not block."""

        def read() -> None:
            chunk = read_some(fd)
            if chunk is not None and not chunk:
                self._close(fd)

        self._loop.watch(fd, read)
        self._discarded[fd] = None
        if len(self._discarded) > MAX_DISCARDED_PIPES:
            self._close(next(iter(self._discarded)))

    def _close(self, fd: int) -> None:
        self._loop.forget(fd)
        self._discarded.pop(fd, None)
        os.close(fd)
