"""Handles on a program that runs in the background."""

from collections.abc import Callable

from lockedroom.common.errors import InputError
from lockedroom.runtime.base import RunningProgram
from lockedroom.runtime.cancellation import in_thread
from lockedroom.runtime.output import ExecResult


class Process:
    """A program from `Sandbox.start`. It runs until it exits, is killed, or the sandbox closes.

    A `timeout` is in seconds, and None waits for as long as it takes. When one passes, the method
    raises TimeoutError and the program goes on. A program whose output is not read waits, as it
    would on a pipe.
    """

    def __init__(self, program: RunningProgram, require_usable: Callable[[], None]) -> None:
        self._running = program
        # A method of the sandbox, which is thereby kept open for as long as this handle is.
        self._require_usable = require_usable

    def write(self, data: bytes, timeout: float | None = None) -> None:
        """Send bytes to the program's stdin. Raises BrokenPipeError if it has ended."""
        self._program.write(as_bytes(data), timeout)

    def close_stdin(self) -> None:
        """End the program's input. On a PTY this types Ctrl-D."""
        self._program.close_stdin()

    def read(self, timeout: float | None = None) -> bytes:
        """Return the next bytes of stdout, or no bytes once it has ended."""
        self._program.wait_for_output(timeout)
        return self._program.take_output()

    def wait(self, timeout: float | None = None) -> int:
        """Wait for the program to end, and return its exit status."""
        return self._program.wait(timeout).exit_code

    def result(self, timeout: float | None = None) -> ExecResult:
        """Wait for the program to end, and return its status, stderr and notes.

        Its stdout comes from `read` alone. So does its stderr if it has a PTY.
        """
        return self._program.wait(timeout).as_bytes()

    def kill(self) -> None:
        """End the program and all that it started. Its exit status is then 137."""
        self._program.kill()

    @property
    def _program(self) -> RunningProgram:
        self._require_usable()
        return self._running


class AsyncProcess:
    """`Process` for async code. Cancelling a call loses no output, and the program goes on."""

    def __init__(self, process: Process) -> None:
        self._process = process

    async def write(self, data: bytes, timeout: float | None = None) -> None:
        await in_thread(lambda: self._process.write(data, timeout))

    async def close_stdin(self) -> None:
        await in_thread(self._process.close_stdin)

    async def read(self, timeout: float | None = None) -> bytes:
        program = self._process._program
        await in_thread(lambda: program.wait_for_output(timeout))
        return program.take_output()

    async def wait(self, timeout: float | None = None) -> int:
        return await in_thread(lambda: self._process.wait(timeout))

    async def result(self, timeout: float | None = None) -> ExecResult:
        return await in_thread(lambda: self._process.result(timeout))

    async def kill(self) -> None:
        await in_thread(self._process.kill)


def as_bytes(data: object) -> bytes:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InputError(f"This takes bytes, not {type(data).__name__}. For text, use .encode().")
    return bytes(data)
