"""Filling /workspace from the user's folder, and getting the work back."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from lockedroom.cases.exclusions import Exclusions
from lockedroom.cases.members import Member
from lockedroom.cases.unpacking import Unpacker
from lockedroom.common.errors import InputError, SandboxError
from lockedroom.common.logs import log
from lockedroom.common.settings import WORKSPACE, SandboxSettings, show_size
from lockedroom.runtime import transfer
from lockedroom.runtime.base import Backend
from lockedroom.runtime.patch import make_patch

PAGE = 4096
# Memory that the files must leave for the programs. An emulator keeps its files in memory.
SPARE_MEMORY = 24 << 20
# Hard links and sparse files can make /workspace look larger than its space, by this much.
MAX_EXPANSION = 4


@dataclass(frozen=True)
class WorkOutputs:
    """Where the work in /workspace goes when a run ends: `--patch` and `--save`."""

    patch: Path | None = None
    save: Path | None = None

    @classmethod
    def of(cls, patch: str | os.PathLike[str] | None, save: str | os.PathLike[str] | None) -> Self:
        return cls(*(None if path is None else Path(path).expanduser() for path in (patch, save)))

    def check(self) -> None:
        """Check the destinations before the run, since a failure at its end would lose the work."""
        try:
            self._check()
        except OSError as error:
            raise InputError(
                f"Cannot write {error.filename}: {error.strerror}. Choose another path."
            ) from None

    def _check(self) -> None:
        if self.patch and os.path.lexists(self.patch):
            raise InputError(f"{self.patch} already exists. Delete it, or choose another --patch.")
        save = self.save
        if save and os.path.lexists(save) and (not save.is_dir() or any(save.iterdir())):
            raise InputError(f"{save} is not an empty folder. Choose another --save.")
        if self.patch and save and self.patch.resolve().is_relative_to(save.resolve()):
            raise InputError(
                "--patch is inside --save, where it could clash with the work. Move it."
            )
        if self.patch and save and save.resolve().is_relative_to(self.patch.resolve()):
            raise InputError("--save is inside --patch, which will be a file. Move it.")
        for path in filter(None, [self.patch, save]):
            folder = next(each for each in [path, *path.absolute().parents] if _exists(each))
            if not (folder.is_dir() and os.access(folder, os.W_OK)):
                raise InputError(
                    f"Cannot write {path}: {folder} is not a folder that you may write."
                )


class Workspace:
    """Keeps a private copy of the user's folder, which is what a patch is made against."""

    def __init__(self, folder: Path, settings: SandboxSettings) -> None:
        """Copy `settings.workspace` into the run's own `folder`. Raises InputError."""
        self._folder = folder
        self._settings = settings
        self._original = folder / "original"
        self._original.mkdir()
        if settings.workspace:
            if not os.path.isdir(settings.workspace):
                raise InputError(
                    f"--workspace {settings.workspace} is not a folder. Check the path."
                )
            exclusions = Exclusions(settings.exclude, settings.include_secrets)
            members = transfer.local_members(Path(settings.workspace), exclusions)
            self._require_room(members)
            Unpacker(settings.workspace, self._original, settings).write_all(members)

    def fill(self, backend: Backend) -> None:
        everything = Exclusions((), include_secrets=True)
        try:
            backend.put(WORKSPACE, transfer.local_members(self._original, everything))
        except OSError as error:
            raise InputError(
                f"Cannot copy {error.filename} into the sandbox: {error.strerror}. "
                "Raise --scratch, or --exclude it."
            ) from None

    def diff(self, backend: Backend) -> bytes:
        with self._snapshot(backend) as now:
            return make_patch(self._original, now)

    def write(self, backend: Backend, outputs: WorkOutputs) -> None:
        """Write the patch and the copy, both from one reading of the files."""
        if not (outputs.patch or outputs.save):
            return
        with self._snapshot(backend) as now:
            try:
                if outputs.patch:
                    _write_patch(outputs.patch, make_patch(self._original, now))
                if outputs.save:
                    _save(now, outputs.save)
            except OSError as error:
                raise InputError(f"Cannot write {error.filename}: {error.strerror}.") from None

    @contextmanager
    def _snapshot(self, backend: Backend) -> Iterator[Path]:
        if backend.has_lost_files:
            raise SandboxError(
                f"The emulator was restarted, and so lost {WORKSPACE}. Use --shell docker."
            )
        settings = self._settings
        if "max_archive_size" not in settings.model_fields_set:
            limit = MAX_EXPANSION * (settings.workspace_disk or settings.scratch)
            settings = settings.model_copy(update={"max_archive_size": limit})
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            try:
                copy = transfer.fetch(backend, WORKSPACE, Path(folder), settings)
            except OSError as error:
                raise SandboxError(f"Cannot copy {error.filename} out: {error.strerror}.") from None
            yield copy

    def _require_room(self, members: list[Member]) -> None:
        settings = self._settings
        needed = sum(-(-member.size // PAGE) * PAGE for member in members)
        advice = "or leave files out with --exclude"
        if disk := settings.workspace_disk:
            if needed > disk:
                raise InputError(
                    f"{settings.workspace} needs {show_size(needed)}, and its limit is "
                    f"{show_size(disk)}. Raise --disk, {advice}."
                )
        elif needed > settings.scratch:
            raise InputError(
                f"{settings.workspace} needs {show_size(needed)}, and --scratch is "
                f"{show_size(settings.scratch)}. Raise it, {advice}."
            )
        elif needed + SPARE_MEMORY > settings.memory:
            raise InputError(
                f"{settings.workspace} needs {show_size(needed)}, which is kept in memory, and "
                f"--memory is {show_size(settings.memory)}. Raise it, {advice}."
            )


def _exists(path: Path) -> bool:
    """Return whether a name is taken, even by a broken link. Raises OSError if it is unusable."""
    try:
        path.lstat()
    except FileNotFoundError:
        return False
    return True


def _write_patch(path: Path, patch: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(patch)
    log.warning(f"Wrote the patch to {path}." if patch else f"Nothing changed, so {path} is empty.")


def _save(copy: Path, target: Path) -> None:
    has_repository = next(copy.rglob(".git"), None) is not None
    target.mkdir(parents=True, exist_ok=True)
    for source, destination in list(transfer.moves(copy, target)):
        shutil.move(source, destination)
    log.warning(f"Saved {WORKSPACE} to {target}.")
    if has_repository:
        log.warning(
            "Its .git was writable in the sandbox. Read its config and hooks before using git."
        )
