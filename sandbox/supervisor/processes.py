"""Starting, reaping and killing the container's other processes."""

from __future__ import annotations

import os
import select
import signal
import time
from contextlib import suppress
from typing import Callable, Sequence

from supervisor.capture import read_some
from supervisor.hardening import demote_child
from supervisor.loop import Loop

CANNOT_EXECUTE = 126
KILL_TIMEOUT = 5


class Child:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.status: int | None = None


class Processes:
    def __init__(self, loop: Loop) -> None:
        self._children: dict[int, Child] = {}
        self._child_ended, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        loop.watch(self._child_ended, self._on_child_ended)

    def fork(self, job: Callable[[], int], streams: Sequence[int]) -> Child:
        """Run `job` in a child whose only descriptors are `streams`, as 0, 1 and 2."""
        pid = os.fork()
        if pid == 0:
            status = CANNOT_EXECUTE
            try:
                signal.set_wakeup_fd(-1)
                for number, fd in enumerate(streams):
                    os.dup2(fd, number)
                os.closerange(3, max(map(int, os.listdir("/proc/self/fd"))) + 1)
                demote_child()
                status = job()
            finally:
                os._exit(status)
        child = self._children[pid] = Child(pid)
        return child

    def kill(self, pids: set[int]) -> None:
        """Kill these processes, and wait until they are gone."""
        for pid in pids:
            send_signal(pid, signal.SIGKILL)
        deadline = time.monotonic() + KILL_TIMEOUT
        # A dead process stays listed until its parent reaps it, which a spared one may never do.
        while any(map(_is_alive, pids)) and time.monotonic() < deadline:
            select.select([self._child_ended], [], [], 0.005)
            self._on_child_ended()
        self._on_child_ended()

    def _on_child_ended(self) -> None:
        """Reap every dead child, orphans included."""
        read_some(self._child_ended)
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if pid == 0:
                return
            child = self._children.pop(pid, None)
            if child:
                signalled = os.WIFSIGNALED(status)
                child.status = 128 + os.WTERMSIG(status) if signalled else os.WEXITSTATUS(status)


def other_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit() and name != "1"]


def thread_count(pid: int) -> int:
    try:
        return len(os.listdir(f"/proc/{pid}/task"))
    except OSError:
        return 0


def send_signal(pid: int, number: int) -> None:
    with suppress(OSError):
        os.kill(pid, number)


def _is_alive(pid: int) -> bool:
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            state = stat.read().rpartition(b")")[2].split()[:1]
    except OSError:
        return False
    return state not in ([], [b"Z"]) or thread_count(pid) > 1
