"""Letting a batch's runs go in order, while the next few get their sandboxes ready."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from lockedroom.documents.workers import core_count

# How many runs may wait with a sandbox already open.
MAX_AHEAD = 8


class Turns:
    """Run number n, from 0, may begin once fewer than `jobs` of the earlier ones are unfinished."""

    def __init__(self, jobs: int) -> None:
        self.threads = jobs + min(jobs, MAX_AHEAD)
        #: Hold it while opening a sandbox. If all opened at once, even the first would be late.
        self.opening = threading.Semaphore(2 * core_count())
        self._allowed: float = jobs
        self._changed = threading.Condition()

    @contextmanager
    def turn(self, number: int) -> Iterator[None]:
        """Wait for a run's turn, and end it with the block. Every number must take its turn."""
        with self._changed:
            self._changed.wait_for(lambda: number < self._allowed)
        try:
            yield
        finally:
            self._allow(1)

    def release_all(self) -> None:
        """Let every waiting run go on, so that it sees that the batch has stopped."""
        self._allow(math.inf)

    def _allow(self, more: float) -> None:
        with self._changed:
            self._allowed += more
            self._changed.notify_all()
