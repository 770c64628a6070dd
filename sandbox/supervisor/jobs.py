"""What a one-off child does. Each job returns the child's exit status.

Files are opened in a child too. In the supervisor, /proc/self would lead to the host's stream.
"""

from __future__ import annotations

import errno
import os
import stat

from supervisor.processes import CANNOT_EXECUTE
from supervisor.wire import write_all

NOT_FOUND = 127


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
