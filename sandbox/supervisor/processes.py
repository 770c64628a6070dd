"""Starting, watching, reaping and killing the container's other processes."""

from __future__ import annotations

import os
import select
import signal
import time

from supervisor.capture import Capture
from supervisor.hardening import demote_child

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable, Sequence

HOST = 0
TICK = 0.02
# How long a finished command's background jobs may go on writing.
GRACE = 0.04
MAX_DISCARDED_PIPES = 512
CANNOT_EXECUTE = 126


class Interrupted(Exception):
    """The host spoke, or went away, while a command ran."""


class Child:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.status: int | None = None


class Processes:
    def __init__(self) -> None:
        self._children: dict[int, Child] = {}
        self._handlers: dict[int, Callable[[], object]] = {}
        self._discarded: dict[int, None] = {}
        self._poller = select.poll()
        self._poller.register(HOST, select.POLLIN)
        self._child_ended, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        self.watch(self._child_ended, self._on_child_ended)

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

    def watch(self, fd: int, handler: Callable[[], object], event: int = select.POLLIN) -> None:
        self._handlers[fd] = handler
        self._poller.register(fd, event)

    def forget(self, fd: int) -> None:
        if self._handlers.pop(fd, None):
            self._poller.unregister(fd)

    def close(self, fd: int) -> None:
        self.forget(fd)
        self._discarded.pop(fd, None)
        os.close(fd)

    def capture(self, fd: int, keep: int) -> Capture:
        capture = Capture(fd, keep)

        def read() -> None:
            capture.read()
            if capture.ended:
                self.forget(fd)

        self.watch(fd, read)
        return capture

    def release(self, capture: Capture) -> None:
        """Stop capturing. What a background job writes from now on is read and thrown away."""
        if not capture.ended:
            capture.read()
        if capture.ended:
            self.close(capture.fd)
            return
        sink = Capture(capture.fd, 0)

        def discard() -> None:
            sink.read()
            if sink.ended:
                self.close(sink.fd)

        self.watch(sink.fd, discard)
        self._discarded[sink.fd] = None
        if len(self._discarded) > MAX_DISCARDED_PIPES:
            self.close(next(iter(self._discarded)))

    def wait(
        self,
        finished: Callable[[], bool],
        deadline: float,
        each_tick: Callable[[], None] = lambda: None,
    ) -> bool:
        """Serve pipes and children until `finished`. False at the deadline."""
        next_tick = time.monotonic() + TICK
        while not finished():
            now = time.monotonic()
            if now >= deadline:
                return False
            if now >= next_tick:
                each_tick()
                next_tick = now + TICK
            elif self.serve(min(deadline, next_tick) - now):
                raise Interrupted
        return True

    def kill_all(self) -> None:
        """End every process but this one. Needs no fork, and nothing can hide from it."""
        patience = time.monotonic() + 5
        while self._reap() and time.monotonic() < patience:
            try:
                os.kill(-1, signal.SIGKILL)
            except ProcessLookupError:
                continue
            self.await_deaths()

    def await_deaths(self) -> None:
        select.select([self._child_ended], [], [], 0.005)
        self._on_child_ended()

    def serve(self, timeout: float) -> bool:
        """Handle what is ready, and say whether the host is."""
        ready = [fd for fd, _ in self._poller.poll(max(timeout, 0) * 1000)]
        for fd in ready:
            if fd in self._handlers:
                self._handlers[fd]()
        return HOST in ready

    def _on_child_ended(self) -> None:
        Capture(self._child_ended, 0).read()
        self._reap()

    def _reap(self) -> bool:
        """Collect the dead, orphans included. Say whether any process is left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            child = self._children.pop(pid, None)
            if child:
                signalled = os.WIFSIGNALED(status)
                child.status = 128 + os.WTERMSIG(status) if signalled else os.WEXITSTATUS(status)


class Outcome:
    """How a command or a program ended. The status is None when it timed out."""

    def __init__(self, status: int | None, stdout: Capture, stderr: Capture) -> None:
        self.status = status
        self.stdout = stdout
        self.stderr = stderr
        self.restarted = False
