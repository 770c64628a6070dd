"""Bounding a workspace that is on disk. Engines offer no quota for a volume, so it is watched."""

from __future__ import annotations

import os
import stat
from contextlib import ExitStack, suppress
from typing import Iterator

from supervisor.processes import other_pids

ROOT = "/workspace"
# Counted for each entry at least, so that empty files are not free.
SMALLEST = 512
# What must stay free on the engine's disk, whoever is filling it.
RESERVE = 128 << 20


class Disk:
    """Watches the disk's free space, and measures the files only when enough of it is gone."""

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self._used = 0
        self._free = _free_space() if limit else 0
        # How far the free space has fallen since the last measurement, whoever took it.
        self._taken = 0

    def grew_past_limit(self) -> bool:
        """Raises SystemExit at twice the limit, since ending the writers has not stopped them."""
        if self._limit is None:
            return False
        before, self._free = self._free, _free_space()
        self._taken += max(0, before - self._free)
        if self._taken <= max(self._limit - self._used, self._limit // 64):
            return self._free < min(before, RESERVE)
        was = self._used
        try:
            self._used = _size_of_files() + _size_of_deleted_files()
        except OSError:
            # What cannot be measured may hold all that has gone.
            self._used += self._taken
        self._taken = 0
        if self._used > 2 * self._limit + RESERVE:
            raise SystemExit(f"{ROOT} grew far past its limit. Raise --disk")
        return self._used > max(self._limit, was)


def _free_space() -> int:
    usage = os.statvfs(ROOT)
    return usage.f_bavail * usage.f_frsize


def _size_of_files() -> int:
    total, linked, pending = 0, set(), [ROOT]
    with ExitStack() as modes:
        while pending:
            for path, status in _list(pending.pop(), modes):
                if status.st_ino not in linked:
                    total += max(status.st_blocks * 512, SMALLEST)
                if stat.S_ISDIR(status.st_mode):
                    pending.append(path)
                elif status.st_nlink > 1:
                    linked.add(status.st_ino)
    return total


def _list(folder: str, modes: ExitStack) -> Iterator[tuple[str, os.stat_result]]:
    """Yield a folder's entries. One that its owner has closed is open until `modes` closes."""
    with suppress(FileNotFoundError, NotADirectoryError):
        if not os.access(folder, os.R_OK | os.X_OK):
            modes.callback(os.chmod, folder, stat.S_IMODE(os.lstat(folder).st_mode))
            os.chmod(folder, 0o700)
        for entry in os.scandir(folder):
            with suppress(FileNotFoundError):
                yield entry.path, entry.stat(follow_symlinks=False)


def _size_of_deleted_files() -> int:
    """A deleted file keeps its space for as long as a process has it open."""
    device, sizes = os.stat(ROOT).st_dev, {}
    for pid in other_pids():
        with suppress(OSError):
            for fd in os.listdir(f"/proc/{pid}/fd"):
                with suppress(OSError):
                    status = os.stat(f"/proc/{pid}/fd/{fd}")
                    if status.st_dev == device and status.st_nlink == 0:
                        sizes[status.st_ino] = status.st_blocks * 512
    return sum(sizes.values())
