"""The persistent bash. It is restarted when a command leaves it unusable."""

from __future__ import annotations

import fcntl
import os
import resource
import signal
import sys
import termios
import time
from typing import Callable

from supervisor import control, ownership
from supervisor.calls import GRACE, Call
from supervisor.capture import Pipes
from supervisor.hardening import expose_to_memory_killer
from supervisor.loop import Loop
from supervisor.processes import Child, Processes, send_signal
from supervisor.script import CONTROL, EXIT_WITH_STATUS, LINE_END, PREAMBLE
from supervisor.turn import Turn

START_TIMEOUT = 10
TIDY_TIMEOUT = 2
SUBSTITUTION_GRACE = 2
CHECK_INTERVAL = 0.02
TIMED_OUT = 124
LIMITS = [
    getattr(resource, f"RLIMIT_{name}")
    for name in ("NOFILE", "NPROC", "AS", "DATA", "FSIZE", "STACK")
]


class Bash:
    def __init__(
        self,
        loop: Loop,
        pipes: Pipes,
        processes: Processes,
        end: Callable[[int], None],
        hello: Call,
    ) -> None:
        """Start bash. `end` kills the processes of a command that timed out or was cancelled."""
        self._loop, self._pipes, self._processes, self._end = loop, pipes, processes, end
        self._env: dict[str, str] = hello.request["env"]
        self._path = _find_bash(self._env["PATH"])
        cwd = hello.request["cwd"]
        self._first_command = f"cd {cwd}; unset OLDPWD; echo $BASH_VERSION\n".encode()
        self._limits = _limits_of(0)
        self._state = b""
        self._child: Child | None = None
        self._script: int | None = None
        self._previous: Turn | None = None
        self._next: Turn | None = None
        self._last_status = 0
        self._restart_reported = False
        self.version = self._start(hello.id).stdout.kept().decode().strip()

    @property
    def pid(self) -> int:
        return self._child.pid if self._child else 0

    def run(self, call: Call) -> None:
        """Run the call's command, and fill in its status and output."""
        command = call.request["command"]
        self._await_tidying(min(call.request["timeout"] / 2, TIDY_TIMEOUT))
        if call.cancelled:
            return
        if not self._is_usable():
            self._restart(call)
        self._restart_reported = False
        try:
            turn = self._take_turn(command)
        except OSError:
            self._restart(call)
            turn = self._take_turn(command)
        # Bash does not wait for `tee >(sort)`, whose output still belongs to this command.
        grace = SUBSTITUTION_GRACE if b">(" in command else GRACE
        self._execute(call, turn, grace)
        if self._died_before_starting(call):
            self._await_tidying(0)
            self._restart(call)
            self._execute(call, self._take_turn(command), grace)
        self._last_status = TIMED_OUT if call.status is None else call.status

    def report_restart(self) -> bool:
        """Return whether the next command will need a new shell. The caller tells the host."""
        self._restart_reported = not self._is_alive()
        return self._restart_reported

    def get_ready(self) -> None:
        """Prepare for the next command while the host handles the last result."""
        if self._next is None and self._script is not None and self._is_alive():
            # Sent while bash is still resetting itself, so that it need not wait for its next line.
            try:
                self._next = Turn(self._script, self._last_status)
            except OSError:
                self._await_tidying(TIDY_TIMEOUT)
                self._stop()
        if self._previous and self._is_alive():
            self._await_report_end(self._previous, 0.005)
            if not self._previous.has_state():
                return
        self._await_tidying(0)

    def _is_alive(self) -> bool:
        return self._child is not None and self._child.status is None and self._script is not None

    def _is_usable(self) -> bool:
        return self._is_alive() and control.is_intact()

    def _died_before_starting(self, call: Call) -> bool:
        """Whether bash was already dying when the command came, and so never read it."""
        is_killed = call.status is not None and not self._is_alive()
        return is_killed and self._unread_script() >= LINE_END.count(b"\n")

    def _restart(self, call: Call) -> None:
        if not self._restart_reported:
            call.notices.add("restarted")
        self._start(call.id)

    def _stop(self) -> None:
        # Killed first: at the end of its script, bash would run the half line that was sent ahead.
        if self._child and self._child.status is None:
            send_signal(self._child.pid, signal.SIGKILL)
        self._close_script()
        self._child = None

    def _start(self, owner: int) -> Call:
        """Start bash with the last known state or, if that fails, with none."""
        self._stop()
        control.rebuild()
        # The script's name is what bash calls itself in its messages.
        self._script = script = control.new_fifo("bash", os.O_RDWR)
        os.write(script, PREAMBLE)
        state = self._state

        def become_bash() -> int:
            ownership.assign(0, owner)
            expose_to_memory_killer()
            os.chdir(CONTROL)
            os.execve(self._path, ["bash", "bash"], {} if state else self._env)

        with open(os.devnull, "r+b") as null:
            self._child = self._processes.fork(become_bash, [null.fileno()] * 3)
        setup = Call(owner, {"timeout": START_TIMEOUT, "keep": 100})
        self._execute(setup, self._take_turn(self._first_command + state), GRACE)
        self._await_tidying(START_TIMEOUT)
        if self._is_usable():
            # Otherwise a command could reopen the script through /proc, and write lines of its own.
            os.fchmod(script, 0)
            return setup
        if not state:
            raise SystemExit(f"{self._path} does not start")
        self._state = b""
        return self._start(owner)

    def _take_turn(self, command: bytes) -> Turn:
        assert self._script is not None
        turn = self._next = self._next or Turn(self._script, self._last_status)
        turn.give(command)
        self._next = None
        return turn

    def _execute(self, call: Call, turn: Turn, grace: float) -> None:
        loop, shell = self._loop, self._child
        assert shell is not None and self._script is not None
        ownership.assign(shell.pid, call.id)
        os.write(self._script, LINE_END)
        send_signal(shell.pid, signal.SIGCONT)
        self._previous = turn
        stdout = call.stdout = self._pipes.capture(turn.stdout, call.request["keep"])
        stderr = call.stderr = self._pipes.capture(turn.stderr, call.request["keep"])

        def read_report() -> None:
            turn.read_report()
            if turn.report.ended:
                loop.forget(turn.report.fd)

        def is_finished() -> bool:
            return turn.status is not None or shell.status is not None or call.cancelled

        loop.watch(turn.report.fd, read_report)
        while not is_finished() and time.monotonic() < call.deadline:
            if not loop.run_until(
                is_finished, min(time.monotonic() + CHECK_INTERVAL, call.deadline)
            ):
                self._exit_if_unable_to_report(turn)
        loop.forget(turn.report.fd)
        turn.close_writers()
        if is_finished() and not call.cancelled:
            stdout.read()
            stderr.read()
            last_chance = min(time.monotonic() + grace, call.deadline)
            loop.run_until(lambda: stdout.ended and stderr.ended, last_chance)
            if turn.status is None:
                turn.read_report()
            call.status = shell.status if turn.status is None else turn.status
        else:
            call.status = None
            self._end(call.id)
            # In case the command gave the shell another owner.
            self._processes.kill({shell.pid} if shell.status is None else set())
        self._pipes.release(stdout)
        self._pipes.release(stderr)

    def _exit_if_unable_to_report(self, turn: Turn) -> None:
        is_idle = self._script is not None and not self._unread_script()
        turn.read_report()
        if is_idle and turn.status is None:
            self._close_script(EXIT_WITH_STATUS)

    def _await_tidying(self, timeout: float) -> None:
        """Save the state that bash reports after a status. If there is none, bash is unusable."""
        turn, self._previous = self._previous, None
        if turn is None:
            return
        self._await_report_end(turn, timeout if self._is_alive() else 0)
        self._state = turn.state() or self._state
        if not turn.has_state() or self._has_lower_limits():
            self._stop()
        os.close(turn.report.fd)

    def _await_report_end(self, turn: Turn, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        report = turn.report
        closed: list[bool] = []
        while not report.ended:
            # With no events requested, poll wakes us when the pipe closes and not for each line.
            self._loop.watch(report.fd, lambda: closed.append(True), 0)
            self._loop.run_until(lambda: closed, min(time.monotonic() + 0.002, deadline))
            self._loop.forget(report.fd)
            turn.read_report()
            report.ended |= bool(closed)
            if time.monotonic() >= deadline:
                return

    def _has_lower_limits(self) -> bool:
        """Whether `ulimit` was used. The shell may then be unable to start anything, for good."""
        try:
            now = _limits_of(self.pid)
        except OSError:
            return False
        return any(0 <= new < old or old < 0 <= new for new, old in zip(now, self._limits))

    def _unread_script(self) -> int:
        if self._script is None:
            return 0
        count = fcntl.ioctl(self._script, termios.FIONREAD, bytes(4))
        return int.from_bytes(count, sys.byteorder)

    def _close_script(self, last_line: bytes = b"") -> None:
        if self._next is not None:
            self._next.discard()
            self._next = None
        if self._script is not None:
            os.write(self._script, last_line)
            os.close(self._script)
            self._script = None


def _limits_of(pid: int) -> list[int]:
    soft_limits = [resource.prlimit(pid, kind)[0] for kind in LIMITS]
    return [*soft_limits, resource.prlimit(pid, ownership.MARK)[1]]


def _find_bash(path: str) -> str:
    for folder in [*path.split(":"), *os.get_exec_path()]:
        if os.access(os.path.join(folder, "bash"), os.X_OK):
            return os.path.join(folder, "bash")
    raise SystemExit("the image has no bash on its PATH")
