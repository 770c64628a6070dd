"""The cache of documents' text.

An entry is a folder, which appears and disappears by one rename. A run hard-links an entry's files
into a folder of its own, so removing the entry takes nothing from that run.
"""

import hashlib
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from lockedroom.common import bundled
from lockedroom.common.directories import cache_folder
from lockedroom.documents.packages import PACKAGES
from lockedroom.documents.workers import NotRead, extractor_sources, open_regular

MAX_SIZE = 2 << 30
MAX_DIGESTS = 50_000
# A smaller file is hashed about as quickly as its digest is looked up.
LARGE_FILE = 64 << 10
# A file that changed this recently could change again within one tick of its file system's clock.
SETTLED_AFTER = 2
_DISK_BLOCK = 4096
# The host's modules that shape what is stored.
_HOST_SOURCES = ("document.py", "reader.py", "extraction.py", "cache.py")


@cache
def extractor_version() -> str:
    inputs = [
        *extractor_sources().values(),
        *(Path(__file__).with_name(name).read_bytes() for name in _HOST_SOURCES),
        (bundled.SANDBOX / "Dockerfile").read_bytes(),
        " ".join(PACKAGES).encode(),
    ]
    return hashlib.sha256(b"\0".join(inputs)).hexdigest()


def key_of(*facts: str) -> str:
    """Return the name of the entry for these facts about a file, and today's extractors."""
    return hashlib.sha256("\0".join([extractor_version(), *facts]).encode()).hexdigest()


class DocumentCache:
    """Any number of threads and processes may use the cache at once."""

    def __init__(self) -> None:
        self.path = cache_folder() / "documents"
        self.path.mkdir(mode=0o700, exist_ok=True)
        self._entries, self._digests, self._locks, self._removed = folders = [
            self.path / name for name in ("entries", "digests", "locks", "removed")
        ]
        for folder in folders:
            folder.mkdir(mode=0o700, exist_ok=True)

    def digest(self, path: Path) -> str:
        """Return a file's SHA-256. A large file's is remembered. Raises NotRead or OSError."""
        with open_regular(path) as file:
            status = os.fstat(file.fileno())
            if status.st_size < LARGE_FILE:
                return hashlib.sha256(file.read(LARGE_FILE)).hexdigest()
            # Store the digest as a symlink's target, which is atomic and takes no disk block.
            memo = f"{self._digests}/{_identity(status)}"
            with suppress(OSError):
                return os.readlink(memo)
            is_settled = time.time() - status.st_ctime > SETTLED_AFTER
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            if is_settled and _identity(os.fstat(file.fileno())) == _identity(status):
                with suppress(OSError):
                    os.symlink(digest, memo)
            return digest

    def fetch(self, key: str, prefix: str) -> bool:
        """Link each of an entry's files as `prefix` plus its name. Return whether there was one.

        An entry that is being removed may give only some of its files.
        """
        entry = f"{self._entries}/{key}"
        try:
            for name in os.listdir(entry):
                _link(f"{entry}/{name}", prefix + name)
            os.utime(entry)
        except FileNotFoundError:
            return False
        except OSError:
            # It is damaged, and would keep a new entry from taking its place.
            self.remove(key)
            return False
        return True

    def store(self, key: str, folder: Path) -> None:
        """Add the files of `folder` as an entry. If that fails, they are just not cached."""
        draft = folder.with_name(f"{folder.name}.draft")
        try:
            draft.mkdir(mode=0o700)
            for name in os.listdir(folder):
                _link(f"{folder}/{name}", f"{draft}/{name}")
            draft.rename(self._entries / key)
        except OSError:
            shutil.rmtree(draft, ignore_errors=True)

    def remove(self, key: str) -> None:
        removed = self._removed / uuid.uuid4().hex
        with suppress(OSError):
            (self._entries / key).rename(removed)
            if removed.is_dir():
                shutil.rmtree(removed)
            else:
                removed.unlink()

    @contextmanager
    def lock(self, group: str, key: str, is_stopped: Callable[[], bool]) -> Iterator[None]:
        """Wait until nobody else works on `key`. Keys share 4,096 locks in each group."""
        lock = FileLock(self._locks / f"{group}-{key[:3]}")
        while not is_stopped():
            try:
                held = lock.acquire(timeout=0.1)
            except Timeout:
                continue
            with held:
                yield
            return
        raise NotRead("the run was stopped")

    def usage(self) -> tuple[int, int]:
        """Return the number of entries and their size in bytes."""
        sizes = [size for _, size, _ in self._listing()]
        return len(sizes), sum(sizes)

    def trim(self) -> None:
        """Remove the entries that were used longest ago, until the rest fit in MAX_SIZE."""
        self._trim(MAX_SIZE, MAX_DIGESTS)

    def clear(self) -> None:
        self._trim(0, 0)

    def _trim(self, max_size: int, max_digests: int) -> None:
        total = 0
        for _, size, key in sorted(self._listing(), reverse=True):
            total += size
            if total > max_size:
                self.remove(key)
        # A run that was killed may have left these.
        for folder in self._removed.iterdir():
            shutil.rmtree(folder, ignore_errors=True)
        if len(memos := os.listdir(self._digests)) > max_digests:
            for name in memos:
                (self._digests / name).unlink(missing_ok=True)

    def _listing(self) -> Iterator[tuple[int, int, str]]:
        """Yield each entry's time of last use, size and key."""
        for entry in list(os.scandir(self._entries)):
            with suppress(OSError):
                size = sum(file.stat().st_size + _DISK_BLOCK for file in list(os.scandir(entry)))
                yield entry.stat().st_mtime_ns, size + _DISK_BLOCK, entry.name


def _identity(status: os.stat_result) -> str:
    facts = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return "-".join(map(str, facts))


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        # Some file systems have no hard links.
        shutil.copy(source, target)
