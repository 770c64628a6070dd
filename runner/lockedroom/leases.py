"""Temporary folders that prove, by a lock, whether the run that owns them is still alive.

The kernel drops the lock however a process ends, so a folder whose lock can be taken belongs to a
dead run, and whatever that run left may be removed.
"""

import fcntl
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lockedroom.errors import SandboxError


def cache_folder() -> Path:
    """Under the home folder where possible: it survives a reboot, and Docker's VMs share it."""
    home_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    fallback = Path(tempfile.gettempdir(), f"lockedroom-{os.getuid()}")
    for folder in (Path(home_cache, "lockedroom"), fallback):
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if folder.lstat().st_uid == os.getuid() and os.access(folder, os.W_OK):
                return folder.resolve()
    raise SandboxError("There is no folder to work in. Set XDG_CACHE_HOME to one that you own.")


@contextmanager
def exclusively(job: str) -> Iterator[None]:
    """Wait until no other thread or process of this user is doing `job`."""
    with (cache_folder() / f"{job}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


class Lease:
    """A private folder, locked until `release`. Leases of one `kind` are swept together."""

    def __init__(self, path: Path, lock: int) -> None:
        self.id = path.name
        self.path = path
        self._lock: int | None = lock

    @classmethod
    def take(cls, kind: str) -> "Lease":
        path = cache_folder() / "runs" / kind / uuid.uuid4().hex[:16]
        # Locked before it gets its name, so that no sweep can mistake it for dead.
        draft = path.with_name(f".{path.name}")
        try:
            draft.mkdir(mode=0o700, parents=True)
            lock = os.open(draft / "lock", os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.flock(lock, fcntl.LOCK_EX)
            draft.rename(path)
        except OSError as error:
            raise SandboxError(
                f"Cannot create {path}: {error.strerror}. Set XDG_CACHE_HOME to a folder with room."
            ) from error
        return cls(path, lock)

    @classmethod
    def abandoned(cls, kind: str) -> Iterator["Lease"]:
        for path in (cache_folder() / "runs" / kind).glob("[!.]*"):
            try:
                lock = os.open(path / "lock", os.O_RDWR | os.O_CREAT, 0o600)
            except OSError:
                continue
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                os.close(lock)
                continue
            yield cls(path, lock)

    def release(self) -> None:
        if self._lock is not None:
            shutil.rmtree(self.path, ignore_errors=True)
        self.abandon()

    def abandon(self) -> None:
        """Leave the folder for a later run to sweep."""
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None
