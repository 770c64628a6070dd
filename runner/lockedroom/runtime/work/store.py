"""One run's saved work on disk: `work.json`, and the contents that it names in `blobs/`.

Contents are written before the record that names them, and the record is replaced whole, so the
folder is complete at whatever moment the process dies.
"""

import hashlib
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, Self

import platformdirs
from filelock import FileLock, Timeout
from pydantic import AfterValidator, BaseModel, Field

from lockedroom.common.errors import InputError

FILE, EXECUTABLE, LINK, FOLDER = "100644", "100755", "120000", "040000"
BLOCK = 1 << 18


def checked_name(name: str) -> str:
    if "\0" in name or not {"", ".", ".."}.isdisjoint(name.split("/")):
        raise ValueError(f"{name!r} is not a relative path")
    return name


Name = Annotated[str, AfterValidator(checked_name)]
CommitId = Annotated[str, Field(pattern="^[0-9a-f]{40}([0-9a-f]{24})?$")]


class Version(BaseModel, frozen=True):
    """A mode as git writes it, and the SHA-256 of a file's content or of a link's target."""

    mode: str = Field(pattern=f"^({FILE}|{EXECUTABLE}|{LINK}|{FOLDER})$")
    blob: str = Field(default="", pattern="^([0-9a-f]{64})?$")


class Change(BaseModel, frozen=True):
    before: Version | None = None
    after: Version | None = None
    #: The file is new, and the original's ignore rules cover it.
    ignored: bool = False
    #: The change would overwrite or delete something that the agent was not shown.
    withheld: bool = False


class Commits(BaseModel):
    #: What was checked out when the work began, and what is now.
    base: CommitId | None = None
    head: CommitId | None = None
    #: The branches that were made or moved, and what each added worktree has checked out.
    branches: dict[str, CommitId] = {}
    worktrees: dict[str, CommitId] = {}


class Record(BaseModel):
    format: Literal[1] = 1
    #: The user's folder. None if the sandbox began empty.
    folder: str | None
    started: str
    state: Literal["running", "finished", "interrupted", "applied"] = "running"
    #: The settings that decide what is copied from the folder.
    options: dict[str, bool | list[str]] = {}
    commits: Commits = Commits()
    changes: dict[Name, Change] = {}
    home: dict[Name, Change] = {}
    #: Each path whose last state could not be saved, and why.
    missed: dict[str, str] = {}


def work_folder() -> Path:
    return platformdirs.user_state_path("lockedroom") / "work"


class SavedWork:
    def __init__(self, path: Path, record: Record) -> None:
        self.id, self.path, self.record = path.name, path, record
        self._lock = FileLock(path / "lock", thread_local=False)

    @classmethod
    def create(cls, parent: Path, folder: str | None) -> Self:
        """Make an empty, locked store in `parent`. Raises InputError."""
        started = datetime.now(UTC).isoformat(timespec="milliseconds")
        work = cls(parent / secrets.token_hex(4), Record(folder=folder, started=started))
        try:
            parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            work.path.mkdir(mode=0o700)
            (work.path / "blobs").mkdir()
            work.lock()
            work.write_record()
        except OSError as error:
            raise InputError(
                f"Cannot save work in {parent}: {error.strerror}. "
                "Set XDG_STATE_HOME to a folder of yours with room."
            ) from None
        return work

    @classmethod
    def open(cls, work_id: str) -> Self:
        path = work_folder() / work_id
        if not (re.fullmatch("[0-9a-f]+", work_id) and path.is_dir()):
            raise InputError(f"There is no saved work {work_id!r}. See: lockedroom work list")
        try:
            return cls(path, Record.model_validate(json.loads((path / "work.json").read_bytes())))
        except (OSError, ValueError):
            raise InputError(
                f"{path} is damaged, or from a later lockedroom. Upgrade, or delete that folder."
            ) from None

    @property
    def state(self) -> str:
        """The record's state, except that a run which died is "interrupted"."""
        if self.record.state != "running" or self._lock.is_locked:
            return self.record.state
        try:
            with self._lock.acquire(blocking=False):
                return "interrupted"
        except Timeout:
            return "running"

    @property
    def size(self) -> int:
        return sum(entry.stat().st_size for entry in self._stored())

    def lock(self) -> None:
        try:
            self._lock.acquire(timeout=0.2)
        except Timeout:
            raise InputError(f"Work {self.id} is in use. Wait for its run to end.") from None

    def unlock(self) -> None:
        self._lock.release()

    def blob(self, version: Version) -> Path:
        return self.path / "blobs" / version.blob

    def target(self, link: Version) -> str:
        return os.fsdecode(self.blob(link).read_bytes())

    def add(self, mode: str, blocks: Iterable[bytes]) -> Version:
        draft, digest = self.path / f"blob-{os.getpid()}.part", hashlib.sha256()
        try:
            with draft.open("wb") as file:
                for block in blocks:
                    digest.update(block)
                    file.write(block)
            version = Version(mode=mode, blob=digest.hexdigest())
            draft.replace(self.blob(version))
        finally:
            draft.unlink(missing_ok=True)
        return version

    def add_path(self, path: Path) -> Version | None:
        """Store what is at `path` on this machine, if anything is."""
        if path.is_symlink():
            return self.add(LINK, [os.readlink(bytes(path))])
        if path.is_file():
            return self.add(EXECUTABLE if path.stat().st_mode & 0o100 else FILE, blocks_of(path))
        return Version(mode=FOLDER) if path.is_dir() else None

    def write_record(self) -> None:
        """Replace the record, and then delete the contents that it no longer names."""
        # pydantic's own JSON cannot hold a name that is not UTF-8.
        fields = {"format": self.record.format} | self.record.model_dump(exclude_defaults=True)
        draft = self.path / "work.json.part"
        draft.write_text(json.dumps(fields))
        draft.replace(self.path / "work.json")
        changes = [*self.record.changes.values(), *self.record.home.values()]
        named = {each.blob for change in changes for each in (change.before, change.after) if each}
        for entry in self._stored():
            if entry.name not in named:
                os.unlink(entry)

    def remove(self) -> None:
        shutil.rmtree(self.path)

    def _stored(self) -> list[os.DirEntry[str]]:
        return list(os.scandir(self.path / "blobs"))


def blocks_of(path: Path, start: int = 0, end: int | None = None) -> Iterator[bytes]:
    with path.open("rb") as file:
        left = (os.fstat(file.fileno()).st_size if end is None else end) - start
        file.seek(start)
        while left and (block := file.read(min(left, BLOCK))):
            left -= len(block)
            yield block


def real_path(root: Path, name: str) -> Path | None:
    """Return where `name` is below `root`, or None if no real folders lead there."""
    *folders, last = name.split("/")
    for folder in folders:
        root /= folder
        if os.path.islink(root) or not os.path.isdir(root):
            return None
    return root / last
