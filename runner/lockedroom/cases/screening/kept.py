"""Keeping the copies of a large folder's clean files, so that the next run need not copy them.

A kept file is a hard link to a run's copy, never to the user's own file. It is named for one
version of the original, and nothing writes to it again: a changed original gets a new copy.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lockedroom.common.directories import cache_folder

MAX_SIZE = 4 << 30
# A smaller folder is copied quickly enough.
MIN_SIZE = 4 << 20
_DISK_BLOCK = 4096


class KeptFiles:
    """One folder's kept files. Any number of runs may use them, and any may vanish meanwhile."""

    def __init__(self, folder: Path, *, skip_ignored: bool) -> None:
        self._entry = kept_folder() / _name_of(f"{skip_ignored} {folder}")
        self._files = f"{self._entry}/files"
        self._before: set[str] = set()
        self._now: set[str] = set()
        self._size = 0
        with suppress(OSError):
            kept_folder().mkdir(mode=0o700, exist_ok=True)
            os.makedirs(self._files, exist_ok=True)
            self._before = set(os.listdir(self._files))

    def has(self, version: str) -> bool:
        return _name_of(version) in self._before

    def link(self, version: str, original: os.stat_result, copy: str) -> bool:
        """Make `copy` a link to the kept file, and return whether there was a sound one."""
        if (name := _name_of(version)) not in self._before:
            return False
        path = f"{self._files}/{name}"
        try:
            status = os.lstat(path)
            # A power cut can leave a file short.
            if (status.st_size, status.st_mtime_ns) == (original.st_size, original.st_mtime_ns):
                os.link(path, copy)
                return True
            os.unlink(path)
        except OSError:
            pass
        self._before.remove(name)
        return False

    def add(self, version: str, size: int, copy: str) -> None:
        """Keep `copy`, which is clean and as it was copied, if there is room."""
        if self._size + size + _DISK_BLOCK > MAX_SIZE:
            return
        if (name := _name_of(version)) not in self._before:
            try:
                with suppress(FileExistsError):
                    os.link(copy, f"{self._files}/{name}")
            except OSError:
                return
        self._now.add(name)
        self._size += size + _DISK_BLOCK

    def save(self) -> None:
        """Delete what this run did not add, and then the folders that were used longest ago."""
        if self._size < MIN_SIZE:
            shutil.rmtree(self._entry, ignore_errors=True)
            return
        with suppress(OSError):
            # On some file systems, overwriting a file waits for the disk.
            (self._entry / "size").unlink(missing_ok=True)
            (self._entry / "size").write_text(str(self._size))
            for name in self._before - self._now:
                Path(self._files, name).unlink(missing_ok=True)
        trim(MAX_SIZE)


def kept_folder() -> Path:
    return cache_folder() / "copies"


def usage() -> tuple[int, int]:
    """Return the number of folders that have kept files, and their size in bytes."""
    sizes = [size for _, size, _ in _listing()]
    return len(sizes), sum(sizes)


def trim(max_size: int) -> None:
    total = 0
    for _, size, entry in sorted(_listing(), reverse=True):
        total += size
        if total > max_size:
            shutil.rmtree(entry, ignore_errors=True)


def _listing() -> Iterator[tuple[int, int, Path]]:
    """Yield each entry's time of last use, size and path."""
    for entry in kept_folder().glob("*"):
        with suppress(OSError):
            try:
                size = int((entry / "size").read_text())
            except (OSError, ValueError):
                # Its run is still copying, or was killed.
                files = list((entry / "files").glob("*"))
                size = _DISK_BLOCK + sum(file.stat().st_size + _DISK_BLOCK for file in files)
            yield entry.stat().st_mtime_ns, size, entry


def _name_of(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogateescape"), digest_size=16).hexdigest()
