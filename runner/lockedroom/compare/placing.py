"""Putting the case at the path that a log's agent used, and guessing that path."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from lockedroom.cases import Case
from lockedroom.cases.opening import DIRECTORY_KIND
from lockedroom.common.directories import RunDirectory
from lockedroom.common.errors import InputError
from lockedroom.common.settings import CASE_FILES, SandboxSettings, on_shell
from lockedroom.compare.shell_calls import Command
from lockedroom.runtime.session import SandboxSession

_ABSOLUTE_PATH = re.compile(r"""(?:^|(?<=[\s"'=<>(]))(?:/[\w.@+-]+)+""")
MAX_GUESSES = 20


@dataclass(frozen=True)
class Placement:
    """A copy of the case's files on the host, and the folder that it goes to in each sandbox."""

    files: Path
    folder: str

    def allowed_in(self, settings: SandboxSettings) -> SandboxSettings:
        if any(map(PurePosixPath(self.folder).is_relative_to, settings.scratch_folders)):
            return settings
        return settings.model_copy(update={"writable": (*settings.writable, self.folder)})

    def fill(self, box: SandboxSession) -> None:
        """Copy the files in, and move the shell to them."""
        try:
            box.upload(self.files, self.folder)
        except OSError as error:
            raise InputError(
                f"Cannot copy the case to {self.folder} on {box.settings.shell}: "
                f"{error.strerror}. Raise --scratch and --memory, or --exclude some files."
            ) from None
        box.run(f"cd {shlex.quote(self.folder)}")


@contextmanager
def placement_at(
    at: str | None, case: Case, settings: SandboxSettings
) -> Iterator[Placement | None]:
    """Prepare the copy that `--at` asks for. Yields None if none is needed."""
    if at is None or at.rstrip("/") == CASE_FILES:
        yield None
        return
    try:
        [folder] = SandboxSettings.of({"writable": [at]}).writable
    except InputError as error:
        reason = str(error).removeprefix(f"--writable cannot be {[at]!r}: ")
        raise InputError(f"--at cannot be {at!r}: {reason}") from None
    with RunDirectory.create(DIRECTORY_KIND) as directory:
        # Taken from a sandbox, so that whatever is hidden from /case-files is not in the copy.
        with SandboxSession(case, on_shell(settings, "docker")) as box:
            box.download(CASE_FILES, directory.path / "case")
        yield Placement(directory.path / "case", folder)


def absent_folder(commands: Sequence[Command], box: SandboxSession) -> str | None:
    """Return the folder that most of `commands` name and the sandbox lacks, if several do."""
    names = set(box.exec(["ls", "-A", CASE_FILES]).stdout.decode(errors="replace").split("\n"))
    counts = Counter(folder for command in commands for folder in _folders_named(command, names))
    ranked = sorted(counts, key=lambda folder: (-counts[folder], -folder.count("/"), folder))
    for folder in ranked[:MAX_GUESSES]:
        if counts[folder] >= min(2, len(commands)) and box.exec(["test", "-e", folder]).exit_code:
            return folder
    return None


def _folders_named(command: Command, names_in_case: set[str]) -> set[str]:
    """Return the folders in a command's paths that could be the top of the case."""
    folders = set()
    for path in _ABSOLUTE_PATH.findall(f"{command.workdir or ''} {command.text}"):
        parts = path.split("/")
        if "." in parts[-1]:
            parts.pop()
        for depth in range(1, len(parts)):
            if depth > 1 and parts[depth] in names_in_case:
                break
            folders.add("/".join(parts[: depth + 1]))
    return folders
