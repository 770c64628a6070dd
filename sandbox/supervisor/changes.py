"""Listing a folder and sending chosen files, so that the host can save what has changed.

The files are in use meanwhile, so trouble with one is reported, and never stops the rest.
"""

from __future__ import annotations

import errno
import json
import os
import stat
import struct
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

BLOCK = 1 << 18
# A block's length. Zero or less ends a file, and is its errno, negated.
LENGTH = struct.Struct(">i")
# File times come from a coarse clock, so a second write within this time may leave no trace.
CLOCK_TICK_NS = 20_000_000
LARGEST_SPARSE_FILE = 64 << 20


def scan(root: str, unlock: bool, out: IO[bytes]) -> None:
    """Send a line for each folder: its name, a tab, and its entries or why it cannot be read."""
    settled = time.time_ns() - CLOCK_TICK_NS
    pending = [""]
    with ExitStack() as unlocked:
        while pending:
            folder = pending.pop()
            path = os.path.join(root, folder)
            listing: list[tuple[Any, ...]] | str
            try:
                if unlock and not os.access(path, os.R_OK | os.X_OK):
                    unlocked.enter_context(_unlocked(path, 0o500))
                listing = sorted(_entries(path, settled))
                pending += [os.path.join(folder, e[0]) for e in listing if e[1] == "040000"]
            except OSError as error:
                listing = os.strerror(error.errno or errno.EIO)
            out.write(f"{json.dumps(folder)}\t{json.dumps(listing)}\n".encode())


def pick(root: str, files: list[list[str]], unlock: bool, out: IO[bytes]) -> None:
    """Send each file in blocks. One that no longer fits its stamp is sent, and ends with EBUSY."""
    for name, stamp in files:
        number = 0
        try:
            with ExitStack() as unlocked:
                if unlock:
                    _unlock_folders(root, name, unlocked)
                path = os.path.join(root, name)
                before = os.lstat(path)
                if unlock and not os.access(path, os.R_OK):
                    unlocked.enter_context(_unlocked(path, 0o400))
                if not _send(path, before, out) or stamp not in ("", _stamp(before)):
                    number = errno.EBUSY
        except OSError as error:
            number = error.errno or errno.EIO
        out.write(LENGTH.pack(-number))


def _entries(path: str, settled: int) -> Iterator[tuple[Any, ...]]:
    """Yield each entry's name, mode as git writes it, size, stamp and link target."""
    with os.scandir(path) as entries:
        for entry in entries:
            try:
                status = entry.stat(follow_symlinks=False)
                target = os.readlink(entry) if entry.is_symlink() else ""
            except FileNotFoundError:
                continue
            if stat.S_ISDIR(status.st_mode):
                yield entry.name, "040000", 0, "folder", ""
            else:
                stamp = _stamp(status) if status.st_ctime_ns < settled else ""
                yield entry.name, _mode(status), status.st_size, stamp, target


def _mode(status: os.stat_result) -> str:
    if not stat.S_ISREG(status.st_mode):
        return "120000" if stat.S_ISLNK(status.st_mode) else "special"
    if status.st_size > LARGEST_SPARSE_FILE and status.st_size > 4 * 512 * status.st_blocks:
        return "sparse"
    return "100755" if status.st_mode & stat.S_IXUSR else "100644"


def _stamp(status: os.stat_result) -> str:
    # Unlike the modification time, this time cannot be set back.
    return f"{status.st_ino}:{status.st_ctime_ns}:{status.st_size}"


def _send(path: str, before: os.stat_result, out: IO[bytes]) -> bool:
    """Return whether the file stayed the same while it was read."""
    if not stat.S_ISREG(before.st_mode):
        raise OSError(errno.EINVAL, "not a file")
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", 0) as file:
        left = before.st_size
        while left and (block := file.read(min(left, BLOCK))):
            out.write(LENGTH.pack(len(block)) + block)
            left -= len(block)
        after = os.fstat(file.fileno())
    return (before.st_size, before.st_mtime_ns) == (after.st_size, after.st_mtime_ns)


def _unlock_folders(root: str, name: str, unlocked: ExitStack) -> None:
    path = root
    for part in name.split("/"):
        if not os.access(path, os.X_OK):
            unlocked.enter_context(_unlocked(path, 0o500))
        path = os.path.join(path, part)


@contextmanager
def _unlocked(path: str, needed: int) -> Iterator[None]:
    """Make our own file readable for a while, so that `chmod 0` hides nothing."""
    mode = stat.S_IMODE(os.stat(path).st_mode)
    os.chmod(path, mode | needed)
    try:
        yield
    finally:
        os.chmod(path, mode)
