"""Programs and file transfers. Any number may run at once, beside the shell."""

from __future__ import annotations

import fcntl
import mmap
import os
import select
import struct
import termios
import time

from supervisor import jobs, ownership, wire
from supervisor.calls import GRACE, Call
from supervisor.capture import PIPE_SIZE, Capture, Pipes, read_some, widen
from supervisor.loop import Loop
from supervisor.processes import Processes

TERMINAL_SIZE = struct.pack("HHHH", 24, 80, 0, 0)
END_OF_INPUT = b"\x04"


class Program:
    """A child process and its streams. Creating one starts it, or raises OSError."""

    def __init__(
        self, call: Call, loop: Loop, pipes: Pipes, processes: Processes, host: wire.Connection
    ) -> None:
        self.call = call
        self._pipes = pipes
        request = call.request
        is_terminal = request.get("pty", False)
        ours, theirs = _open_terminal() if is_terminal else _open_pipes()
        # Shared with the child, which writes here if it cannot execute the program.
        self._errno = mmap.mmap(-1, 1)

        def run() -> int:
            ownership.assign(0, call.id)
            if is_terminal:
                fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            return jobs.run(request, self._errno)

        try:
            self.child = processes.fork(run, theirs)
        except OSError:
            _close_all(ours)
            raise
        finally:
            _close_all(theirs)
        # The parent marks it too. An unmarked child would be killed along with any other call.
        ownership.assign(self.child.pid, call.id)
        for fd in ours:
            os.set_blocking(fd, False)
        self.stdin = Feeder(loop, host, call.id, ours[0], is_terminal)
        if not request["stdin"]:
            self.stdin.add(b"")
        self.stdout: Forwarder | None = None
        self._captures = []

        def capture(fd: int, kind: int) -> Capture:
            if request.get("relay"):
                return Relay(loop, host, call.id, fd, kind)
            return pipes.capture(fd, request["keep"])

        if request["window"]:
            self.stdout = Forwarder(loop, host, call.id, ours[1], request["window"])
        else:
            call.stdout = capture(ours[1], wire.STDOUT)
            self._captures.append(call.stdout)
        if not is_terminal:
            call.stderr = capture(ours[2], wire.STDERR)
            self._captures.append(call.stderr)

    def is_over(self) -> bool:
        call, now = self.call, time.monotonic()
        if self.child.status is not None:
            is_forwarded = self.stdout is None or self.stdout.ended
            if is_forwarded and all(capture.ended for capture in self._captures):
                return True
            call.deadline = min(call.deadline, now + GRACE)
        return call.cancelled or now >= call.deadline

    def close(self) -> None:
        """Collect the last of its output, and close its streams."""
        self.call.errno = self._errno[0]
        self.stdin.close()
        if self.stdout:
            self._pipes.discard(self.stdout.finish())
        for capture in self._captures:
            self._pipes.release(capture)
            # Its descriptor is no longer its own, so a paused relay must not resume.
            capture.ended = True


class Feeder:
    """Writes a program's input as fast as it is read, and tells the host to send that much more."""

    def __init__(
        self, loop: Loop, host: wire.Connection, call_id: int, fd: int, is_terminal: bool
    ) -> None:
        self._loop, self._host, self._call_id, self._fd = loop, host, call_id, fd
        self._is_terminal = is_terminal
        self._pending = bytearray()
        self._is_ending = self._is_closed = False

    def add(self, data: bytes | bytearray) -> None:
        """Queue input. Empty `data` marks the end of input."""
        if self._is_closed:
            return
        if len(data) >= PIPE_SIZE // 16:
            widen(self._fd)
        if data:
            self._pending += data
        elif self._is_terminal:
            self._pending += END_OF_INPUT
        self._is_ending = not data
        self._feed()

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._loop.forget(self._fd)
            os.close(self._fd)

    def _feed(self) -> None:
        try:
            count = os.write(self._fd, self._pending) if self._pending else 0
        except BlockingIOError:
            count = 0
        except OSError:
            # Nobody reads it any more.
            count = len(self._pending)
        del self._pending[:count]
        if count and not self._is_ending:
            self._host.send(self._call_id, wire.CREDIT, wire.COUNT.pack(count))
        if self._pending:
            self._loop.watch(self._fd, self._feed, select.POLLOUT)
        elif self._is_ending:
            self.close()
        else:
            self._loop.forget(self._fd)


class Relay(Capture):
    """Sends all of a stream to the host, and keeps none. It pauses while the host is behind."""

    def __init__(self, loop: Loop, host: wire.Connection, call_id: int, fd: int, kind: int) -> None:
        super().__init__(fd, 0)
        self._loop, self._host, self._call_id, self._kind = loop, host, call_id, kind
        self._resume()

    def add(self, chunk: memoryview) -> None:
        self.total += len(chunk)
        self._host.send(self._call_id, self._kind, chunk)

    def _resume(self) -> None:
        if not self.ended:
            self._loop.watch(self.fd, self._on_ready)

    def _on_ready(self) -> None:
        self.read()
        if self.ended or self._host.is_backed_up:
            self._loop.forget(self.fd)
            self._host.when_drained.append(self._resume)


class Forwarder:
    """Sends a program's output while the host has room for it. Otherwise the program waits."""

    def __init__(
        self, loop: Loop, host: wire.Connection, call_id: int, fd: int, window: int
    ) -> None:
        self._loop, self._host, self._call_id, self._fd = loop, host, call_id, fd
        self._credit = 0
        self.ended = False
        self.add_credit(window)

    def add_credit(self, count: int) -> None:
        self._credit += count
        if not self.ended:
            self._loop.watch(self._fd, self._forward)

    def finish(self) -> int:
        """Send what is still in the pipe, for which the host keeps room, and return the pipe."""
        self._credit = PIPE_SIZE
        while not self.ended and self._credit and self._forward():
            pass
        return self._fd

    def _forward(self) -> bool:
        chunk = read_some(self._fd, min(self._credit, PIPE_SIZE))
        if chunk is None:
            return False
        self.ended = not chunk
        self._credit -= len(chunk)
        self._host.send(self._call_id, wire.STDOUT, chunk)
        if self.ended or not self._credit:
            self._loop.forget(self._fd)
        return True


def _open_pipes() -> tuple[list[int], list[int]]:
    """Return our ends and the child's ends of its stdin, stdout and stderr."""
    (its_in, our_in), (our_out, its_out), (our_err, its_err) = os.pipe(), os.pipe(), os.pipe()
    return [our_in, our_out, our_err], [its_in, its_out, its_err]


def _open_terminal() -> tuple[list[int], list[int]]:
    ours, theirs = os.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, TERMINAL_SIZE)
    return [os.dup(ours), ours], [theirs] * 3


def _close_all(fds: list[int]) -> None:
    for fd in set(fds):
        os.close(fd)
