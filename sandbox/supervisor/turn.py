"""One command's own pipes, and what bash reports about it."""

from __future__ import annotations

import os

from supervisor import control
from supervisor.capture import Capture
from supervisor.script import line_start
from supervisor.wire import write_all

MAX_STATE = 1 << 20


class Turn:
    def __init__(self, script: int, last_status: int) -> None:
        """Send the start of a line, and make its pipes. If that fails, bash must be killed."""
        # The status follows this, and the command never sees it.
        self._token = os.urandom(6).hex() + ":"
        # Sent first, so that bash reads it while the pipes are made.
        os.write(script, line_start(self._token, last_status))
        fds: list[int] = []
        try:
            for name in ("out", "err", "done"):
                fds.append(control.new_fifo(name, os.O_RDONLY))
            fds.append(control.new_file("cmd"))
            # Kept open until the status comes, so that a pipe's closing does not wake us first.
            for name in ("out", "err"):
                fds.append(control.open_writer(name))
        except OSError:
            for fd in fds:
                os.close(fd)
            raise
        self.stdout, self.stderr, report, self._command, *self._writers = fds
        self.report = Capture(report, MAX_STATE)
        self.status: int | None = None

    def give(self, command: bytes) -> None:
        write_all(self._command, command)
        os.close(self._command)

    def close_writers(self) -> None:
        while self._writers:
            os.close(self._writers.pop())

    def read_report(self) -> None:
        if self.report.read() and self.status is None:
            _, found, rest = self.report.kept().rpartition(self._token.encode())
            digits, complete, _ = rest.partition(b"\n")
            if found and complete and digits.isdigit():
                self.status = int(digits) & 0xFF

    def has_state(self) -> bool:
        return self.report.kept().endswith(b"\0")

    def state(self) -> bytes:
        """Return the shell's saved state, or nothing if its report was incomplete."""
        parts = self.report.kept().rsplit(b"\0", 2)
        return parts[1] if self.report.total <= 2 * MAX_STATE and len(parts) == 3 else b""

    def discard(self) -> None:
        self.close_writers()
        for fd in (self.stdout, self.stderr, self.report.fd, self._command):
            os.close(fd)
