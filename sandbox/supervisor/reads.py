"""Learning from the kernel, through inotify, which of the case's files are opened."""

from __future__ import annotations

import ctypes
import os
import struct

from supervisor.capture import read_some

IN_OPEN, IN_Q_OVERFLOW, IN_ONLYDIR, IN_ISDIR = 0x20, 0x4000, 0x1000000, 0x40000000
EVENT = struct.Struct("iIII")
# Watches are limited for each user, and so are shared with every other sandbox.
MAX_FOLDERS = 5000
# Beyond either limit, events are dropped unread, so that a large search is not slowed.
MAX_PATHS = 1200
MAX_EVENTS = 20_000
MAX_SIZE = 1 << 19

_libc = ctypes.CDLL(None, use_errno=True)


class ReadWatcher:
    def __init__(self, roots: list[str]) -> None:
        self._folders: dict[int, bytes] = {}
        self._paths: set[bytes] = set()
        self._events = 0
        self._has_missed = False
        self._fd: int = _libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if roots else -1
        if self._fd >= 0 and not self._watch(roots):
            os.close(self._fd)
            self._fd = -1

    @property
    def is_working(self) -> bool:
        return self._fd >= 0

    def collect(self) -> None:
        """Empty the kernel's queue. Call it now and then, as the queue is short.

        Once there are too many to list, the queue is left full, and the kernel drops the rest.
        """
        while self._fd >= 0 and not self._has_missed and (data := read_some(self._fd)):
            self._has_missed = not self._add(bytes(data))

    def take(self) -> tuple[bytes, bool]:
        """Return the paths opened since the last call, joined by NULs, and whether that is all.

        A folder's path ends in a slash.
        """
        self.collect()
        while self._has_missed and read_some(self._fd):
            continue
        joined = b"\0".join(self._paths)
        is_whole = not self._has_missed and len(joined) <= MAX_SIZE
        self._paths, self._events, self._has_missed = set(), 0, False
        return joined if len(joined) <= MAX_SIZE else b"", is_whole

    def _add(self, events: bytes) -> bool:
        """Note the paths that these events name. Return False if any were missed."""
        paths, folders, unpack, header = self._paths, self._folders, EVENT.unpack_from, EVENT.size
        end, total = 0, len(events)
        while end < total:
            watch, mask, _, size = unpack(events, end)
            if mask & IN_Q_OVERFLOW or len(paths) >= MAX_PATHS or self._events >= MAX_EVENTS:
                return False
            self._events += 1
            end += header + size
            # An opened folder is reported to its parent too.
            if mask & IN_OPEN and not (size and mask & IN_ISDIR):
                paths.add(folders[watch] + events[end - size : end].rstrip(b"\0"))
        return True

    def _watch(self, roots: list[str]) -> bool:
        # All are listed before any is watched, since listing opens them.
        folders = [os.fsencode(root) + b"/" for root in roots]
        for folder in folders:
            try:
                folders += [
                    e.path + b"/" for e in os.scandir(folder) if e.is_dir(follow_symlinks=False)
                ]
            except OSError:
                return False
            if len(folders) > MAX_FOLDERS:
                return False
        for folder in folders:
            watch = _libc.inotify_add_watch(self._fd, folder, IN_OPEN | IN_ONLYDIR)
            if watch < 0:
                return False
            self._folders[watch] = folder
        return True
