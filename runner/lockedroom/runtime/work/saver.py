"""Saving a sandbox's work every few seconds, and once more at the end."""

import threading
import time
from contextlib import suppress

from lockedroom.common.errors import LockedRoomError
from lockedroom.runtime.work.refs import OriginalRefs
from lockedroom.runtime.work.store import SavedWork
from lockedroom.runtime.work.tracker import SPECIAL, Tracker

SHORTEST_PAUSE, LONGEST_PAUSE = 2, 7
# Between those, the pause is this many times as long as the last save took.
PAUSE_FACTOR = 30


class Saver:
    def __init__(self, work: SavedWork, files: Tracker, refs: OriginalRefs) -> None:
        self.work = work
        self.home: Tracker | None = None
        #: Hold it to read `work` while saving goes on.
        self.lock = threading.RLock()
        self._files, self._refs = files, refs
        self._stopping = threading.Event()
        self._has_unwritten_changes = False

    def start(self) -> None:
        threading.Thread(target=self._keep_saving, name="lockedroom-saver", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def save(self, *, thorough: bool) -> None:
        """Raises SandboxError or OSError, and then the record on disk is the last whole one."""
        with self.lock:
            work, record = self.work, self.work.record
            was_behind, self._has_unwritten_changes = self._has_unwritten_changes, True
            is_behind = self._files.save(work, record.changes, thorough=thorough) or was_behind
            if is_behind:
                record.commits = self._refs.commits_in(work)
            missed = dict(self._files.missed)
            if self.home:
                is_behind |= self.home.save(work, record.home, thorough=thorough)
                # Sockets and pipes in the home folder are nobody's work.
                missed |= {f"~/{n}": why for n, why in self.home.missed.items() if why != SPECIAL}
            if is_behind or record.missed != missed:
                record.missed = missed
                work.write_record()
            self._has_unwritten_changes = False

    def _keep_saving(self) -> None:
        pause: float = SHORTEST_PAUSE
        while not self._stopping.wait(pause):
            began = time.monotonic()
            # The next save tries again, and the last one reports a fault that has lasted.
            with self.lock, suppress(LockedRoomError, OSError):
                if not self._stopping.is_set():
                    self.save(thorough=False)
            taken = time.monotonic() - began
            pause = min(max(SHORTEST_PAUSE, PAUSE_FACTOR * taken), LONGEST_PAUSE)
