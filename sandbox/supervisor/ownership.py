"""Knowing which call started each process, so that ending one call spares the others.

A call's id is stored in its processes' limit on resident memory. Linux does not enforce that limit,
and it outlasts fork, exec, setsid and the death of a parent. A process that changes it is known by
its session or else has no owner, and is then ended along with any call. Taking on another call's id
gains a process no more than running in the background does.
"""

from __future__ import annotations

import os
import resource
import signal
from contextlib import suppress
from typing import Container

from supervisor.processes import Processes, other_pids, send_signal, thread_count

MARK = resource.RLIMIT_RSS
# Added to the id. It is far above any real memory, since programs such as sort read the limit.
MARK_BASE = 1 << 60
NOBODY = 0
_HARD_LIMIT = resource.getrlimit(MARK)[1]


def assign(pid: int, call_id: int) -> None:
    """Make a process, and all that it starts from now on, belong to a call. 0 is this process."""
    with suppress(OSError, ValueError):
        resource.prlimit(pid, MARK, (MARK_BASE + call_id, _HARD_LIMIT))


class Owners:
    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        #: The call that each running program's session belongs to.
        self.sessions: dict[int, int] = {}

    def count_threads(self) -> dict[int, int]:
        """Count each owner's threads, which is what the process limit counts."""
        counts: dict[int, int] = {}
        for pid in other_pids():
            owner = self._owner_of(pid)
            if owner is not None:
                counts[owner] = counts.get(owner, 0) + thread_count(pid)
        return counts

    def end(self, call_ids: Container[int], *, spare: int = 0) -> bool:
        """Kill these calls' processes and those with no owner. Return whether any had none.

        All are stopped first. A stopped process cannot fork and still counts toward the process
        limit, so even a fork bomb runs out of new ones.
        """
        stopped: dict[int, int] = {}
        while True:
            known = len(stopped)
            for pid in set(other_pids()) - stopped.keys() - {spare}:
                owner = self._owner_of(pid)
                if owner is not None and (owner == NOBODY or owner in call_ids):
                    send_signal(pid, signal.SIGSTOP)
                    stopped[pid] = owner
            if len(stopped) == known:
                self._processes.kill(set(stopped))
                return NOBODY in stopped.values()

    def _owner_of(self, pid: int) -> int | None:
        """Return the id of the call that a process belongs to, or None if it is gone."""
        try:
            call_id = resource.prlimit(pid, MARK)[0] - MARK_BASE
            return call_id if 0 < call_id < 1 << 32 else self.sessions.get(os.getsid(pid), NOBODY)
        except OSError:
            return None
