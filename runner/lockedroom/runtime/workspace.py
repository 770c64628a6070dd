"""Filling /workspace from the user's folder, and getting the work back."""

import errno
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from lockedroom.cases.exclusions import Exclusions
from lockedroom.cases.members import Member
from lockedroom.cases.screened import ScreenedCopy, warn_of_left_out
from lockedroom.common.directories import free_name
from lockedroom.common.errors import InputError, LockedRoomError, SandboxError, describe_error
from lockedroom.common.logs import log
from lockedroom.common.settings import WORKSPACE, SandboxSettings, show_size
from lockedroom.runtime import transfer
from lockedroom.runtime.base import Backend
from lockedroom.runtime.project import Project, copy_workspace, exclude_from_git
from lockedroom.runtime.work import contents
from lockedroom.runtime.work.patch import make_patch
from lockedroom.runtime.work.refs import OriginalRefs
from lockedroom.runtime.work.saver import Saver
from lockedroom.runtime.work.store import Commits, SavedWork, work_folder
from lockedroom.runtime.work.tracker import Limits, Tracker

PAGE = 4096
# Memory that the files must leave for the programs. An emulator keeps its files in memory.
SPARE_MEMORY = 24 << 20
# Hard links and sparse files can make /workspace look larger than its space, by this much.
MAX_EXPANSION = 4
#: The settings that decide what is copied from the folder, which a resumed run keeps.
COPY_OPTIONS = ("exclude", "include_secrets", "include_ignored")
_GIT_LOCK = re.compile(r"\.git/.*\.lock")
_ONLY_EARLIER_WORK = "The last few seconds of work could not be saved."


@dataclass(frozen=True)
class WorkOutputs:
    """Where the work in /workspace goes when a run ends: `--patch` and `--save`."""

    patch: Path | None = None
    save: Path | None = None
    #: If a name is taken, use the next free one, as for a server that is started again.
    numbers_names: bool = False

    @classmethod
    def of(cls, patch: str | os.PathLike[str] | None, save: str | os.PathLike[str] | None) -> Self:
        paths = [None if path is None else Path(path).expanduser() for path in (patch, save)]
        return cls(paths[0], paths[1])

    def check(self) -> None:
        """Check the destinations before the run, so that a mistake shows at once."""
        try:
            self.available()._check()
        except OSError as error:
            raise InputError(
                f"Cannot write {error.filename}: {error.strerror}. Choose another path."
            ) from None

    def available(self) -> "WorkOutputs":
        if not self.numbers_names:
            return self
        return WorkOutputs(self.patch and free_name(self.patch), self.save and free_name(self.save))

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

    def __init__(
        self,
        folder: Path,
        settings: SandboxSettings,
        resumed: SavedWork | None = None,
        project: Project | None = None,
    ) -> None:
        """Copy `settings.workspace` into the run's own `folder`, unless `project` has a copy.

        Raises InputError.
        """
        #: The work as `finish` left it.
        self.finished: SavedWork | None = None
        self._folder = folder
        self._settings = settings
        self._resumed = resumed
        self._saver: Saver | None = None
        self._is_kept = False
        self._project = project or Project(copy_workspace(settings, folder / "original"))
        self._screened = self._project.original
        self._original = self._screened.root
        self._members = transfer.local_members(self._original, Exclusions((), include_secrets=True))
        if settings.workspace:
            self._require_room(self._members)

    def fill(self, backend: Backend) -> None:
        """Copy the files in, with any resumed work, and note their state as the baseline."""
        self._backend = backend
        kept_out = [*self._project.kept_out, *self._project.add_installed(backend)]
        self._tracker = Tracker(backend, WORKSPACE, self._screened, self._limits, kept_out)
        if not (self._settings.workspace or self._resumed):
            return
        members = self._project.patched(self._members)
        if work := self._resumed:
            members = contents.overlaid(members, work, work.record.changes)
            # git would wait in vain for the process that held these.
            for name in [name for name in work.record.changes if _GIT_LOCK.fullmatch(name)]:
                del work.record.changes[name]
            members = [member for member in members if not _GIT_LOCK.fullmatch(member.name)]
        self._put(WORKSPACE, members)
        exclude_from_git(backend, kept_out)
        self._tracker.begin()

    def start_saving(self, *, home: str | None = None) -> None:
        """Save the work in the user's state folder from now on, and the folder `home` with it."""
        if self._is_kept:
            return
        saver = self._open_saver(work_folder())
        self._is_kept = True
        others = [folder for folder in self._settings.scratch_folders if folder != WORKSPACE]
        if home and any(map(PurePosixPath(home).is_relative_to, others)):
            self._put(home, contents.overlaid([], saver.work, saver.work.record.home))
            empty = ScreenedCopy(self._folder / "empty")
            saver.home = Tracker(self._backend, home, empty, self._limits)
            saver.home.begin()
        saver.start()

    def diff(self) -> bytes:
        saver = self._saver or self._open_saver(self._folder)
        with saver.lock:
            try:
                saver.save(thorough=True)
            except (SandboxError, OSError) as error:
                if not self._is_kept or self._backend.has_lost_files:
                    raise SandboxError(describe_error(error)) from None
                log.warning(f"{_ONLY_EARLIER_WORK} {describe_error(error)}")
            for remark in contents.remarks(saver.work):
                log.warning(remark)
            return b"".join(make_patch(saver.work, contents.patched(saver.work)))

    def finish(self, outputs: WorkOutputs, *, is_interrupted: bool = False) -> None:
        """Save once more, write `outputs` from the saved work, and say how to apply it."""
        saver = self._saver
        if saver is None or not self._is_kept:
            return
        saver.stop()
        self._is_kept = False
        work, failures = saver.work, list[LockedRoomError]()
        try:
            with saver.lock:
                try:
                    saver.save(thorough=True)
                    work.record.state = "interrupted" if is_interrupted else "finished"
                    work.write_record()
                except (SandboxError, OSError) as error:
                    failures.append(SandboxError(f"{_ONLY_EARLIER_WORK} {describe_error(error)}"))
                for remark in contents.remarks(work):
                    log.warning(remark)
                failures += self._write(work, outputs.available())
            if not (work.record.changes or work.record.home or failures or self._resumed):
                work.remove()
        finally:
            work.unlock()
            self._saver, self.finished = None, work
            if work.path.exists():
                log.warning(_how_to_go_on(work))
        if failures:
            raise type(failures[0])(" ".join(map(str, failures)))

    def close(self) -> None:
        try:
            self.finish(WorkOutputs())
        except LockedRoomError as error:
            log.warning(str(error))

    @property
    def _limits(self) -> Limits:
        settings = self._settings
        is_given = "max_archive_size" in settings.model_fields_set
        size = settings.max_archive_size if is_given else MAX_EXPANSION * settings.scratch
        return Limits(size, settings.max_archive_files)

    def _open_saver(self, parent: Path) -> Saver:
        settings, refs = self._settings, OriginalRefs(self._original)
        work = self._resumed
        if work is None:
            folder = os.path.realpath(settings.workspace) if settings.workspace else None
            work = SavedWork.create(parent, folder)
            work.record.commits = Commits(base=refs.head, head=refs.head)
            work.record.options = settings.model_dump(mode="json", include=set(COPY_OPTIONS))
        elif refs.head != work.record.commits.base:
            log.warning(f"{settings.workspace} is at another commit than when this work began.")
        work.record.state = "running"
        work.write_record()
        self._saver = Saver(work, self._tracker, refs)
        return self._saver

    def _put(self, path: str, members: list[Member]) -> None:
        try:
            self._backend.put(path, members)
        except OSError as error:
            raise InputError(
                f"Cannot copy {error.filename} into the sandbox: {error.strerror}. "
                "Raise --scratch, or --exclude it."
            ) from None

    def _write(self, work: SavedWork, outputs: WorkOutputs) -> Iterator[InputError]:
        """Write each output, whatever becomes of the other, and yield the failures."""
        for path, write in ((outputs.patch, _write_patch), (outputs.save, self._write_copy)):
            try:
                if path:
                    write(work, path)
            except OSError as error:
                yield InputError(
                    f"Cannot write {path}: {error.strerror}. "
                    f"The work is saved. See it with: lockedroom work diff {work.id}"
                )

    def _write_copy(self, work: SavedWork, target: Path) -> None:
        members = contents.overlaid(self._members, work, work.record.changes)
        target.mkdir(parents=True, exist_ok=True)
        if any(target.iterdir()):
            raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY))
        with tempfile.TemporaryDirectory(prefix=".lockedroom-", dir=target) as draft:
            warn_of_left_out(contents.write_copy(members, Path(draft)))
            for path in list(Path(draft).iterdir()):
                path.rename(target / path.name)
        log.warning(f"Saved {WORKSPACE} to {target}.")
        if any(".git" in member.name.split("/") for member in members):
            log.warning(
                "Its .git was writable in the sandbox. Read its config and hooks before using git."
            )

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


def _write_patch(work: SavedWork, path: Path) -> None:
    """Write the whole patch or nothing, and never over another file."""
    changes = contents.patched(work)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".lockedroom-", dir=path.parent) as folder:
        draft = Path(folder, "patch")
        with draft.open("wb") as file:
            file.writelines(make_patch(work, changes))
        path.touch(exist_ok=False)
        draft.replace(path)
    if changes:
        log.warning(f"Wrote the patch to {path}.")
    else:
        log.warning(f"The files are as they were, so {path} is empty.")


def _how_to_go_on(work: SavedWork) -> str:
    saved = f"The work is saved as {work.id} ({show_size(work.size)})."
    if work.record.folder is None:
        return f"{saved} To see it: lockedroom work diff {work.id}"
    if contents.has_commits(work):
        return f"{saved} To apply it: lockedroom work apply {work.id} --branch work-{work.id}"
    if contents.patched(work):
        return f"{saved} To apply it: lockedroom work apply {work.id}"
    return f"{saved} It has nothing to apply. To delete it: lockedroom work remove {work.id}"
