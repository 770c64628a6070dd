"""What a program's child process does: execute a program, or move files.

Files are opened in a child, since in the supervisor /proc/self would lead to the host's stream.
These children never become dumpable, so commands cannot trace them or write to their pipes.
"""

from __future__ import annotations

import errno
import mmap
import os
import stat
import struct
import sys
from collections import deque
from typing import IO, Any

from supervisor.changes import pick, scan
from supervisor.hardening import expose_to_memory_killer
from supervisor.processes import CANNOT_EXECUTE
from supervisor.wire import write_all

NOT_FOUND = 127
BLOCK = 1 << 20
# One file, folder or link of a transfer: its kind, mode, time and size, and the lengths of its
# relative path and its link's target. Those two follow, and then a file's content.
ENTRY = struct.Struct(">BHqQHH")
FILE, FOLDER, LINK, SPECIAL = range(4)


def run(request: dict[str, Any], start_error: mmap.mmap) -> int:
    """Do the job and return the exit status, which for a transfer is an errno."""
    if request["op"] == "exec":
        return _execute(request["argv"], request["cwd"], request["env"], start_error)
    path = request["path"]
    try:
        with open(0, "rb", BLOCK) as stdin, open(1, "wb") as stdout:
            if request["op"] == "read":
                _read(path, request["offset"], request["size"], stdout)
            elif request["op"] == "get":
                _get(path, request["contents"], stdout)
            elif request["op"] == "scan":
                scan(path, request["unlock"], stdout)
            elif request["op"] == "pick":
                pick(path, request["files"], request["unlock"], stdout)
            else:
                _put(path, stdin)
    except OSError as error:
        os.write(2, os.fsencode(error.filename if isinstance(error.filename, str) else path))
        return error.errno or errno.EIO
    return 0


def _execute(argv: list[str], cwd: str, env: dict[str, str], start_error: mmap.mmap) -> int:
    expose_to_memory_killer()
    try:
        os.chdir(cwd)
        if not argv[0]:
            # Python raises ValueError for this, where the C library gives ENOENT.
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        culprit = cwd if error.filename == cwd else argv[0]
        start_error[0] = error.errno or errno.EIO
        os.write(2, os.fsencode(f"{culprit}: {error.strerror}\n"))
        return NOT_FOUND if error.errno == errno.ENOENT else CANNOT_EXECUTE


def _read(path: str, offset: int, size: int, out: IO[bytes]) -> None:
    """Send part of a file to stdout, and the file's whole size to stderr."""
    with open(_open_regular(path, os.O_RDONLY), "rb", 0) as file:
        if offset:
            file.seek(offset)
        _copy(file, out, size)
        os.write(2, b"%d" % os.fstat(file.fileno()).st_size)


def _get(root: str, with_contents: bool, out: IO[bytes]) -> None:
    """Send `root` and everything below it, each folder before what it holds."""
    pending = deque([""])
    locked: list[tuple[str, int]] = []
    try:
        while pending:
            relative = pending.popleft()
            path = os.path.join(root, relative) if relative else root
            try:
                status = os.lstat(path) if relative else os.stat(path)
                if with_contents and _unlock(path, status):
                    locked.append((path, stat.S_IMODE(status.st_mode)))
                _send_entry(path, relative, status, with_contents, out)
                if stat.S_ISDIR(status.st_mode):
                    pending += [os.path.join(relative, name) for name in sorted(os.listdir(path))]
            except (FileNotFoundError, PermissionError) as error:
                # A copy that lacked an unreadable file would pass for a whole one.
                if not relative or (with_contents and isinstance(error, PermissionError)):
                    raise
    finally:
        for path, mode in reversed(locked):
            os.chmod(path, mode)


def _unlock(path: str, status: os.stat_result) -> bool:
    """Make our own file readable, so that `chmod 0` hides nothing. Return whether it was not."""
    needed = {stat.S_IFDIR: 0o500, stat.S_IFREG: 0o400}.get(stat.S_IFMT(status.st_mode), 0)
    if status.st_uid != os.getuid() or status.st_mode & needed == needed:
        return False
    os.chmod(path, stat.S_IMODE(status.st_mode) | needed)
    return True


def _send_entry(
    path: str, relative: str, status: os.stat_result, with_contents: bool, out: IO[bytes]
) -> None:
    kinds = {stat.S_IFREG: FILE, stat.S_IFDIR: FOLDER, stat.S_IFLNK: LINK}
    kind = kinds.get(stat.S_IFMT(status.st_mode), SPECIAL)
    name, target = os.fsencode(relative), os.fsencode(os.readlink(path)) if kind == LINK else b""
    size = 0 if kind == FOLDER else status.st_size
    modified = min(int(status.st_mtime), sys.maxsize)
    header = ENTRY.pack(kind, status.st_mode & 0o777, modified, size, len(name), len(target))
    if kind != FILE or not with_contents:
        out.write(header + name + target)
        return
    with open(_open_regular(path, os.O_RDONLY), "rb", 0) as file:
        out.write(header + name)
        if _copy(file, out, size) < size:
            raise OSError(errno.EBUSY, "it shrank while it was read", path)


def _put(root: str, source: IO[bytes]) -> None:
    """Write the entries that arrive. A mode or a time of 0 is left as it comes."""
    os.makedirs(os.path.dirname(root), exist_ok=True)
    while header := source.read(ENTRY.size):
        kind, mode, modified, size, name_size, target_size = ENTRY.unpack(header)
        relative, target = (os.fsdecode(source.read(each)) for each in (name_size, target_size))
        path = os.path.join(root, relative) if relative else root
        if kind == FOLDER:
            os.makedirs(path, exist_ok=True)
        elif kind == LINK:
            if os.path.lexists(path):
                os.unlink(path)
            os.symlink(target, path)
        else:
            if not os.path.isdir(os.path.dirname(path)):
                os.makedirs(os.path.dirname(path))
            fd = _open_regular(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
            try:
                while size and (block := source.read(min(size, BLOCK))):
                    write_all(fd, block)
                    size -= len(block)
                if mode:
                    os.fchmod(fd, mode)
                if modified:
                    os.utime(fd, (modified, modified))
            finally:
                os.close(fd)


def _copy(source: IO[bytes], target: IO[bytes], size: int) -> int:
    left = size
    while left and (block := source.read(min(left, BLOCK))):
        target.write(block)
        left -= len(block)
    return size - left


def _open_regular(path: str, flags: int) -> int:
    # Without O_NONBLOCK, opening a FIFO would wait for its other end.
    fd = os.open(path, flags | os.O_NONBLOCK, 0o666)
    mode = os.fstat(fd).st_mode
    if not stat.S_ISREG(mode):
        raise OSError(errno.EISDIR if stat.S_ISDIR(mode) else errno.EINVAL, "not a file", path)
    return fd
