"""The event loop: it waits on descriptors, and calls the handler of each that is ready."""

from __future__ import annotations

import select
import time
from typing import Callable

NEVER = float("inf")
LONGEST_SLEEP = 60


class Loop:
    def __init__(self) -> None:
        self._handlers: dict[int, Callable[[], object]] = {}
        self._poller = select.poll()
        self._wake_at = NEVER
        #: Called after each round of handlers. Returns the latest time to be called again.
        self.after_poll: Callable[[], float] = lambda: NEVER

    def watch(self, fd: int, handler: Callable[[], object], event: int = select.POLLIN) -> None:
        self._handlers[fd] = handler
        self._poller.register(fd, event)

    def forget(self, fd: int) -> None:
        if self._handlers.pop(fd, None):
            self._poller.unregister(fd)

    def run_until(self, condition: Callable[[], object], deadline: float) -> bool:
        """Handle events until `condition` holds. Return False if the deadline came first."""
        while not condition():
            now = time.monotonic()
            if now >= deadline:
                return False
            self._poll_once(min(deadline, self._wake_at) - now)
        return True

    def _poll_once(self, timeout: float) -> None:
        ready = self._poller.poll(min(max(timeout, 0), LONGEST_SLEEP) * 1000)
        # One handler may close another's descriptor, and its number may be used again at once.
        for fd, handler in [(fd, self._handlers[fd]) for fd, _ in ready]:
            if self._handlers.get(fd) is handler:
                handler()
        self._wake_at = self.after_poll()
