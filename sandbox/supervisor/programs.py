"""One-off programs, and file reads and writes.

Files are opened in a child too. In the supervisor, /proc/self would lead to the host's stream.
"""

from __future__ import annotations

import errno
import os
import select
import stat
import time

from supervisor.processes import CANNOT_EXECUTE, Outcome, Processes
from supervisor.wire import write_all

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

NOT_FOUND = 127


def run(
    processes: Processes, job: Callable[[], int], stdin: bytearray, timeout: float, keep: int
) -> Outcome:
    deadline = time.monotonic() + timeout
    (its_in, our_in), (our_out, its_out), (our_err, its_err) = os.pipe(), os.pipe(), os.pipe()
    for fd in (our_in, our_out, our_err):
        os.set_blocking(fd, False)
    outputs = [processes.capture(fd, keep) for fd in (our_out, our_err)]
    feeder = Feeder(processes, our_in, stdin)
    try:
        try:
            child = processes.fork(job, [its_in, its_out, its_err])
        finally:
            for fd in (its_in, its_out, its_err):
                os.close(fd)
        if processes.wait(lambda: child.status is not None, deadline):
            processes.wait_for_stragglers(outputs)
            return Outcome(child.status, *outputs)
        processes.kill_all()
        return Outcome(None, *outputs)
    finally:
        feeder.stop()
        for output in outputs:
            processes.release(output)


class Feeder:
    """Writes a program's input as fast as the program reads it."""

    def __init__(self, processes: Processes, fd: int, data: bytearray) -> None:
        self._processes = processes
        self._fd: int | None = fd
        self._rest = memoryview(data)
        processes.watch(fd, lambda: self._feed(fd), select.POLLOUT)

    def stop(self) -> None:
        if self._fd is not None:
            self._processes.close(self._fd)
            self._fd = None

    def _feed(self, fd: int) -> None:
        try:
            self._rest = self._rest[os.write(fd, self._rest) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._rest = self._rest[:0]
        if not self._rest:
            self.stop()


def execute(argv: list[str], cwd: str, env: dict[str, str]) -> int:
    try:
        os.chdir(cwd)
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        culprit = cwd if error.filename == cwd else argv[0]
        os.write(2, os.fsencode(f"{culprit}: {error.strerror}\n"))
        return NOT_FOUND if error.errno == errno.ENOENT else CANNOT_EXECUTE


def read_file(path: str, offset: int, size: int) -> int:
    """Send the bytes to stdout and the file's size to stderr. The status is an errno."""
    try:
        fd = _open_regular(path, os.O_RDONLY)
        write_all(1, os.pread(fd, size, offset))
        os.write(2, b"%d" % os.fstat(fd).st_size)
    except OSError as error:
        return error.errno or errno.EIO
    return 0


def write_file(path: str, content: bytearray, append: bool) -> int:
    """The status is an errno."""
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        flags = os.O_WRONLY | os.O_CREAT | (os.O_APPEND if append else os.O_TRUNC)
        write_all(_open_regular(path, flags), content)
    except OSError as error:
        return error.errno or errno.EIO
    return 0


def _open_regular(path: str, flags: int) -> int:
    # Without O_NONBLOCK, opening a FIFO would wait for its other end.
    fd = os.open(path, flags | os.O_NONBLOCK, 0o666)
    mode = os.fstat(fd).st_mode
    if not stat.S_ISREG(mode):
        raise OSError(errno.EISDIR if stat.S_ISDIR(mode) else errno.EINVAL, "not a regular file")
    return fd
