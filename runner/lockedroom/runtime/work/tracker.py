"""Finding what has changed in one folder of a sandbox, and storing it."""

import errno
import json
import os
import posixpath
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from lockedroom.cases.screened import ScreenedCopy
from lockedroom.common.errors import SandboxError
from lockedroom.runtime.base import Backend
from lockedroom.runtime.work.ignores import IgnoreRules
from lockedroom.runtime.work.store import (
    EXECUTABLE,
    FILE,
    FOLDER,
    LINK,
    Change,
    SavedWork,
    Version,
    checked_name,
    real_path,
)

FILES_PER_CALL = 200
LONGEST_PATH = 2048
# A little over CLOCK_TICK_NS in sandbox/supervisor/changes.py.
SETTLING_TIME = 0.025
BEING_WRITTEN = "it was being written, so it may be incomplete"
SPECIAL = "not a file, folder or link"
_UNSAVED_KINDS = {"special": SPECIAL, "sparse": "a large sparse file"}


class Entry(NamedTuple):
    mode: str
    size: int
    #: Changes whenever the file does. Empty if the file is too new to tell.
    stamp: str
    target: str


class Limits(NamedTuple):
    size: int
    files: int


class Tracker:
    """Keeps `changes` equal to how `root` in the sandbox differs from `original` on the host."""

    def __init__(
        self,
        backend: Backend,
        root: str,
        original: ScreenedCopy,
        limits: Limits,
        kept_out: Sequence[str] = (),
    ) -> None:
        self.root = root
        #: Each path whose last state could not be saved, and why.
        self.missed: dict[str, str] = {}
        self._backend, self._original, self._limits = backend, original, limits
        # Each folder's line of the last scan. Only a line that differs is parsed.
        self._lines: dict[bytes, bytes] = {}
        # What has still to be saved. None stands for a deletion.
        self._pending: dict[str, Entry | None] = {}
        self._sizes: dict[str, int] = {}
        self._used = 0
        self._ignore_rules = IgnoreRules(original.root, kept_out)

    def begin(self) -> None:
        """Take what is in the sandbox now as already saved."""
        # A file that is too new to stamp would count as work if it is not the user's, as when
        # the set-up has just installed it.
        time.sleep(SETTLING_TIME)
        for line in self._backend.scan(self.root, unlock=False):
            self._lines[line.partition(b"\t")[0]] = line
            if b', "", ' in line:
                self._pending |= {n: e for n, e in _parse(line).items() if not e.stamp}

    def save(self, work: SavedWork, changes: dict[str, Change], *, thorough: bool) -> bool:
        """Store what has changed since the last call, and return whether anything was looked at.

        With `thorough`, locked files are unlocked, and git's files are taken even if in flux.
        """
        self._scan(thorough)
        due = list(self._pending.items())
        files: list[tuple[str, Entry]] = []
        # If a limit is reached, it is the largest files that are left out.
        for name, entry in sorted(due, key=lambda pair: pair[1].size if pair[1] else -1):
            if entry is None:
                self._record(work, changes, name, None)
            elif reason := self._refusal(name, entry, len(changes) + len(files), name in changes):
                self.missed[name] = reason
            elif entry.mode == FOLDER:
                self._record(work, changes, name, Version(mode=FOLDER))
            elif entry.mode == LINK:
                self._record(work, changes, name, work.add(LINK, [os.fsencode(entry.target)]))
            else:
                self._reserve(name, entry.size)
                files.append((name, entry))
        for start in range(0, len(files), FILES_PER_CALL):
            self._fetch(work, changes, files[start : start + FILES_PER_CALL], thorough)
        return bool(due)

    def _scan(self, unlock: bool) -> None:
        lines: dict[bytes, bytes] = {}
        missed = {}
        for line in self._backend.scan(self.root, unlock=unlock):
            key, _, listing = line.partition(b"\t")
            if listing.startswith(b'"'):
                folder = json.loads(key)
                missed[folder or "."] = json.loads(listing)
                # What is known of a folder that cannot be read still stands.
                inside = key[:-1] + b"/" if folder else b""
                lines |= {k: v for k, v in self._lines.items() if k == key or k.startswith(inside)}
            else:
                lines[key] = line
        if self._backend.has_lost_files:
            raise SandboxError(
                f"The emulator was restarted, and so lost {self.root}. Use --shell docker."
            )
        for key in lines.keys() | self._lines.keys():
            if lines.get(key) != self._lines.get(key):
                old, new = _parse(self._lines.get(key)), _parse(lines.get(key))
                self._pending |= dict.fromkeys(old.keys() - new.keys())
                self._pending |= {name: e for name, e in new.items() if e != old.get(name)}
        self._lines, self.missed = lines, missed

    def _refusal(self, name: str, entry: Entry, count: int, is_known: bool) -> str | None:
        if entry.mode not in (FILE, EXECUTABLE, LINK, FOLDER):
            return _UNSAVED_KINDS.get(entry.mode, "of an unknown kind")
        if len(os.fsencode(name)) > LONGEST_PATH:
            return "its path is too long"
        if count >= self._limits.files and not is_known:
            return "over --max-archive-files"
        if self._used - self._sizes.get(name, 0) + entry.size > self._limits.size:
            return "over --max-archive-size"
        return None

    def _reserve(self, name: str, size: int) -> None:
        self._used += size - self._sizes.get(name, 0)
        self._sizes[name] = size

    def _fetch(
        self,
        work: SavedWork,
        changes: dict[str, Change],
        files: list[tuple[str, Entry]],
        thorough: bool,
    ) -> None:
        wanted = [(name, entry.stamp) for name, entry in files]
        with closing(self._backend.pick(self.root, wanted, unlock=thorough)) as stream:
            for name, entry in files:
                # A file may have grown since the scan, but not past the limit.
                content = _Content(stream, self._limits.size - self._used + entry.size)
                try:
                    version = work.add(entry.mode, content)
                except OSError as error:
                    content.skip()
                    content.error = error.errno or errno.EIO
                if content.error not in (0, errno.EBUSY):
                    self.missed[name] = os.strerror(content.error)
                    continue
                self._reserve(name, content.size)
                is_settled = entry.stamp and not content.error
                # A ref that is newer than the scan may name objects that the scan did not see.
                if is_settled or thorough or not name.startswith(".git/"):
                    self._record(work, changes, name, version)
                if not is_settled:
                    self._pending[name] = entry
                if content.error:
                    self.missed[name] = BEING_WRITTEN

    def _record(
        self, work: SavedWork, changes: dict[str, Change], name: str, after: Version | None
    ) -> None:
        if name in changes:
            before = changes[name].before
        else:
            path = real_path(self._original.root, name)
            before = work.add_path(path) if path and os.path.lexists(path) else None
        if after is None or before == after:
            self._reserve(name, 0)
        if before == after:
            changes.pop(name, None)
        else:
            ignored = before is None and self._ignore_rules.cover(name)
            content = work.blob(after) if after and after.mode in (FILE, EXECUTABLE) else None
            withheld = self._original.would_lose_secrets(name, content)
            changes[name] = Change(before=before, after=after, ignored=ignored, withheld=withheld)
        entry = self._pending[name]
        if entry is None or entry.stamp:
            del self._pending[name]


class _Content:
    """The next file of a stream from `Backend.pick`. Once it is read, `error` is its errno."""

    def __init__(self, stream: Iterator[bytes | int], limit: int) -> None:
        self.size = self.error = 0
        self._blocks = self._read(stream)
        self._limit = limit

    def __iter__(self) -> Iterator[bytes]:
        for block in self._blocks:
            self.size += len(block)
            if self.size > self._limit:
                raise OSError(errno.EFBIG, os.strerror(errno.EFBIG))
            yield block

    def skip(self) -> None:
        for _ in self._blocks:
            continue

    def _read(self, stream: Iterator[bytes | int]) -> Iterator[bytes]:
        while isinstance(part := next(stream, errno.EIO), bytes):
            yield part
        self.error = part


def _parse(line: bytes | None) -> dict[str, Entry]:
    if line is None:
        return {}
    try:
        folder, listing = map(json.loads, line.split(b"\t"))
        return {
            checked_name(posixpath.join(folder, name)): Entry(
                str(mode), max(int(size), 0), str(stamp), str(target)
            )
            for name, mode, size, stamp, target in ([] if isinstance(listing, str) else listing)
        }
    except (ValueError, TypeError):
        raise SandboxError("The sandbox sent a malformed list of files. Start again.") from None
