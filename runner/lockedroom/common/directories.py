"""The cache folder, and the temporary folders in it that belong to one run.

A run holds a lock on its folder. The kernel drops the lock however the process ends, so a folder
whose lock is free belongs to a dead run, and whatever that run left may be removed.
"""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

import platformdirs
from filelock import BaseFileLock, FileLock

from lockedroom.common.errors import SandboxError


def cache_folder() -> Path:
    """Return the user's private cache folder, creating it if need be.

    The home folder is preferred: it survives a reboot, and Docker's virtual machines share it.
    """
    fallback = Path(tempfile.gettempdir(), f"lockedroom-{os.getuid()}")
    for folder in (platformdirs.user_cache_path("lockedroom"), fallback):
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if folder.lstat().st_uid == os.getuid() and os.access(folder, os.W_OK):
                return folder.resolve()
    raise SandboxError("There is no folder to work in. Set XDG_CACHE_HOME to one that you own.")


def job_lock(job: str) -> BaseFileLock:
    """Return a lock on `job`, shared by all of this user's threads and processes."""
    return FileLock(cache_folder() / f"{job}.lock")


class RunDirectory:
    """A private temporary folder, locked until it is released."""

    def __init__(self, path: Path, lock: BaseFileLock) -> None:
        self.id = path.name
        self.path = path
        self._lock = lock
        self._owner: int | None = os.getpid()

    @classmethod
    def create(cls, kind: str) -> Self:
        """Make a new folder. `abandoned` later finds folders by their `kind`."""
        path = cache_folder() / "runs" / kind / uuid.uuid4().hex[:16]
        # Locked before it gets its name, so that no other run can mistake it for abandoned.
        draft = path.with_name(f".{path.name}")
        try:
            draft.mkdir(mode=0o700, parents=True)
            lock = _lock(draft)
            draft.rename(path)
        except OSError as error:
            raise SandboxError(
                f"Cannot create {path}: {error.strerror}. Set XDG_CACHE_HOME to a folder with room."
            ) from error
        return cls(path, lock)

    @classmethod
    def abandoned(cls, kind: str) -> Iterator[Self]:
        """Lock and yield each folder of this kind whose run has died."""
        for path in (cache_folder() / "runs" / kind).glob("[!.]*"):
            try:
                lock = _lock(path)
            except OSError:
                continue
            yield cls(path, lock)

    def release(self) -> None:
        """Delete the folder. In a forked child this does nothing, as it is the parent's."""
        if self._owner == os.getpid():
            shutil.rmtree(self.path, ignore_errors=True)
        self.abandon()

    def abandon(self) -> None:
        """Unlock the folder, and leave it for a later run to delete."""
        if self._owner == os.getpid():
            self._owner = None
            self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def _lock(folder: Path) -> BaseFileLock:
    lock = FileLock(folder / "lock", thread_local=False)
    lock.acquire(blocking=False)
    return lock


def free_name(path: Path) -> Path:
    """Return `path` if it is new or an empty folder, or else the first such of NAME-2, NAME-3..."""
    candidate, number = path, 1
    while os.path.lexists(candidate) and not (candidate.is_dir() and not os.listdir(candidate)):
        number += 1
        candidate = path.with_stem(f"{path.stem}-{number}")
    return candidate
