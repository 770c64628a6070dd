"""Connecting a program in the sandbox to this process's own stdin, stdout and stderr."""

import os
import select
import sys
import termios
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from lockedroom.cli.escapes import EscapeFilter
from lockedroom.common.errors import SandboxError
from lockedroom.common.settings import CONTROL_FOLDER
from lockedroom.runtime.process import Process
from lockedroom.runtime.session import SandboxSession

# A `Process` streams only its stdout, so stderr goes through this pipe to a second one.
STDERR_PIPE = "/tmp/.lockedroom-stderr"
# A link to the program's PTY, through which its size is changed.
TERMINAL = f"{CONTROL_FOLDER}/terminal"
DRAIN_TIMEOUT = 5


class LiveConsole:
    """On a terminal the program gets a PTY. Whatever reaches a terminal is filtered."""

    def __init__(self, *, stdout_is_reserved: bool, passes_piped_input: bool = True) -> None:
        """With `stdout_is_reserved`, as for --json, all of the program's output goes to stderr."""
        self._stdout = (sys.stderr if stdout_is_reserved else sys.stdout).fileno()
        self._passes_piped_input = passes_piped_input
        self._cleanup = ExitStack()
        self._closed = threading.Event()
        self._failure: OSError | None = None

    @property
    def has_terminal(self) -> bool:
        return os.isatty(0) and os.isatty(self._stdout)

    def start(
        self, box: SandboxSession, argv: Sequence[str], cwd: str | None, env: dict[str, str]
    ) -> Process:
        has_terminal = self.has_terminal
        if has_terminal:
            size = self._size()
            setup = f'ln -s "$(tty)" {TERMINAL}; stty {" ".join(size)}; exec "$@"'
            threading.Thread(target=self._follow_size, args=(box, size), daemon=True).start()
            env = {"TERM": "xterm-256color", **env}
            self._pass_keys_through()
        else:
            setup = f'exec "$@" 2>{STDERR_PIPE}'
            box.exec(["mkfifo", STDERR_PIPE])
            self._show(box.start(["cat", STDERR_PIPE]), sys.stderr.fileno())
        process = box.start(
            ["bash", "-c", setup, "lockedroom", *argv], cwd=cwd, env=env, pty=has_terminal
        )
        self._show(process, self._stdout, reads_keys=has_terminal)
        if not has_terminal and (os.isatty(0) or not self._passes_piped_input):
            process.close_stdin()
        else:
            threading.Thread(target=self._feed, args=(process,), daemon=True).start()
        return process

    def close(self) -> None:
        self._closed.set()
        self._cleanup.close()
        if self._failure:
            raise self._failure

    def _size(self) -> list[str]:
        size = os.get_terminal_size(self._stdout)
        return ["rows", str(size.lines or 24), "cols", str(size.columns or 80)]

    def _follow_size(self, box: SandboxSession, size: list[str]) -> None:
        """Resize the PTY with the window. The kernel then tells the program."""
        with suppress(OSError, SandboxError):
            while not self._closed.wait(0.1):
                now = self._size()
                if now != size and box.exec(["stty", "-F", TERMINAL, *now]).exit_code == 0:
                    size = now

    def _pass_keys_through(self) -> None:
        """Leave echo and line editing to the program's PTY. Ctrl-C stays ours, and ends the run."""
        original, modes = termios.tcgetattr(0), termios.tcgetattr(0)
        # Flushing discards any answer of the terminal's that the program left unread.
        self._cleanup.callback(termios.tcsetattr, 0, termios.TCSAFLUSH, original)
        modes[0] &= ~termios.ICRNL
        modes[3] &= ~(termios.ECHO | termios.ICANON)
        modes[6][termios.VMIN], modes[6][termios.VTIME] = 1, 0
        # Quitting or suspending this process would leave the terminal without its echo.
        modes[6][termios.VQUIT] = modes[6][termios.VSUSP] = os.fpathconf(0, "PC_VDISABLE")
        termios.tcsetattr(0, termios.TCSANOW, modes)

    def _show(self, process: Process, fd: int, *, reads_keys: bool = False) -> None:
        escapes = EscapeFilter(reads_keys=reads_keys) if os.isatty(fd) else None

        def copy() -> None:
            try:
                with suppress(SandboxError):
                    while data := process.read():
                        _write(fd, escapes.feed(data) if escapes else data)
            except OSError as error:
                self._failure = error
                with suppress(SandboxError):
                    process.kill()
            finally:
                with suppress(OSError):
                    _write(fd, escapes.reset() if escapes else b"")

        thread = threading.Thread(target=copy, daemon=True)
        thread.start()
        # The program's own output always ends. Its stderr may be held open by another process.
        self._cleanup.callback(thread.join, None if fd == self._stdout != 2 else DRAIN_TIMEOUT)

    def _feed(self, process: Process) -> None:
        with suppress(OSError, SandboxError):
            while not self._closed.is_set():
                if select.select([0], [], [], 0.1)[0] and not self._closed.is_set():
                    if not (data := os.read(0, 1 << 16)):
                        break
                    process.write(data)
        with suppress(SandboxError):
            process.close_stdin()


def _write(fd: int, data: bytes) -> None:
    while data:
        data = data[os.write(fd, data) :]
