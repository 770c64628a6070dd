"""A project that is prepared once, for the agent's sandbox and then for the check's."""

import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from lockedroom.cases.members import Member
from lockedroom.cases.opening import DIRECTORY_KIND
from lockedroom.cases.screened import ScreenedCopy, screened_workspace
from lockedroom.common.directories import RunDirectory
from lockedroom.common.errors import InputError
from lockedroom.common.settings import WORKSPACE, SandboxSettings
from lockedroom.runtime.base import Backend, Program
from lockedroom.runtime.work import contents
from lockedroom.runtime.work.store import FOLDER, Change, SavedWork, Version

COPY_TIMEOUT = 900
# sandbox/set_up_project.py makes the folder and the list.
_COPY_INSTALLED = "cp -RP --preserve=mode,timestamps $0/. . && cat $0.json"
_INSTALLED = "/opt/lockedroom/installed"
_EXCLUDE_FROM_GIT = "if [ -d .git ]; then mkdir -p .git/info && cat >>.git/info/exclude; fi"
_LONGEST_LIST = 16 << 20


@dataclass(frozen=True)
class Project:
    original: ScreenedCopy
    #: The image holds what a set-up added to the project's folder.
    is_set_up: bool = False
    #: Patterns, as in .gitignore, for new files to keep out of the patch.
    kept_out: Sequence[str] = ()
    #: Work of which only the patch is laid over the original.
    patch: SavedWork | None = None

    def add_installed(self, backend: Backend) -> list[str]:
        """Copy what the set-up added into /workspace, and return a pattern for each path."""
        if not self.is_set_up:
            return []
        names = json.loads(_run(backend, _COPY_INSTALLED, _INSTALLED))
        return [
            "/" + re.sub(r"([\\*?\[ ])", r"\\\1", name).replace("\n", "?")
            for name in names
            # The user may have added it since.
            if not os.path.lexists(self.original.root / name)
        ]

    def patched(self, members: list[Member]) -> list[Member]:
        """Return the original's `members` as applying the patch would leave them."""
        if self.patch is None:
            return members
        # The saved changes, since the patch's own have the masked values put back.
        in_patch = contents.patched(self.patch)
        changes = {
            name: change
            for name, change in self.patch.record.changes.items()
            if name in in_patch or _removes_folder(name, change)
        }
        # Build tools go by a file's time.
        now = time.time()
        return [
            replace(member, modified=now) if member.name in changes else member
            for member in contents.overlaid(members, self.patch, changes)
        ]


@contextmanager
def screened_folder(settings: SandboxSettings) -> Iterator[ScreenedCopy]:
    """Yield a screened copy of `settings.workspace`, or an empty one. Raises InputError."""
    with RunDirectory.create(DIRECTORY_KIND) as directory:
        yield copy_workspace(settings, directory.path / "original")


def copy_workspace(settings: SandboxSettings, target: Path) -> ScreenedCopy:
    target.mkdir()
    if not settings.workspace:
        return ScreenedCopy(target)
    if not os.path.isdir(settings.workspace):
        raise InputError(f"--workspace {settings.workspace} is not a folder. Check the path.")
    return screened_workspace(Path(settings.workspace), target, settings)


def exclude_from_git(backend: Backend, patterns: Sequence[str]) -> None:
    """Keep these out of the agent's commits too."""
    if patterns:
        _run(backend, _EXCLUDE_FROM_GIT, stdin=os.fsencode("\n".join(["", *patterns, ""])))


def _removes_folder(name: str, change: Change) -> bool:
    """A patch names no folders, but applying it removes those that it empties."""
    is_gone = change == Change(before=Version(mode=FOLDER))
    return is_gone and ".git" not in name.lower().split("/")


def _run(backend: Backend, script: str, *arguments: str, stdin: bytes = b"") -> bytes:
    program = Program(["bash", "-c", script, *arguments], WORKSPACE, {})
    result = backend.exec(program, stdin, COPY_TIMEOUT, _LONGEST_LIST).as_bytes()
    if result.exit_code:
        said = " ".join([result.stderr.decode(errors="replace")[:300].strip(), *result.notes])
        raise InputError(f"Cannot fill {WORKSPACE}: {said} If it is full, raise --disk.")
    return result.stdout
