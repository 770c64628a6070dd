"""The state of one request from the host, until its result is sent."""

from __future__ import annotations

import time
from typing import Any

from supervisor import wire
from supervisor.capture import Capture

# How long a finished call's background processes may go on writing.
GRACE = 0.04


class Call:
    def __init__(self, call_id: int, request: dict[str, Any]) -> None:
        self.id = call_id
        self.request = request
        self.deadline: float = time.monotonic() + request["timeout"]
        self.cancelled = False
        #: None if it timed out or was cancelled.
        self.status: int | None = None
        #: Why a program could not be started.
        self.errno = 0
        self.stdout = self.stderr = Capture(-1, 0)
        #: What the host has to tell the caller. runtime/docker/results.py words each.
        self.notices: set[str] = set()

    def send_result(self, host: wire.Connection, all_reads_listed: bool) -> None:
        host.queue(self.id, wire.STDOUT, self.stdout.kept())
        host.queue(self.id, wire.STDERR, self.stderr.kept())
        status = -1 if self.status is None else self.status
        fields = wire.FINISHED.pack(
            status, self.errno, self.stdout.total, self.stderr.total, all_reads_listed
        )
        host.send(self.id, wire.RESULT, fields + " ".join(self.notices).encode())
