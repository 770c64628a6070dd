"""A file or a folder of a case, shown as a case of its own."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from lockedroom.cases.case import Case
from lockedroom.cases.databases import main_file
from lockedroom.cases.exclusions import EXCLUDED, Exclusions
from lockedroom.cases.opening import DIRECTORY_KIND
from lockedroom.cases.scan import DirectoryScan
from lockedroom.cases.staging import copy_file, describe_copy, make_folder, require_disk
from lockedroom.common.directories import RunDirectory
from lockedroom.common.errors import InputError

LINK = "link to a file that is missing, or in another row"


@dataclass
class Part:
    #: This, and every path below, is from the case's root.
    path: str
    files: list[str] = field(default_factory=list)
    size: int = 0
    #: Why each file that belongs to it is not shown.
    left_out: dict[str, str] = field(default_factory=dict)
    #: If it is set, the files must still have it when they are opened.
    digest: str | None = None


def split(case: Case, part_of: Callable[[str], str | None]) -> list[Part]:
    """Group a case's files by `part_of`, which returns None for a path that is in no part."""
    parts: dict[str, Part] = {}

    def part_for(path: str) -> Part | None:
        name = part_of(main_file(case.root, path))
        return None if name is None else parts.setdefault(name, Part(name))

    scan = DirectoryScan(case.root, Exclusions((), include_secrets=True))
    for path, status in scan.entries():
        if stat.S_ISDIR(status.st_mode) or not (part := part_for(path)):
            continue
        if stat.S_ISREG(status.st_mode):
            part.files.append(path)
            part.size += status.st_size
        elif not Path(os.path.realpath(case.root / path)).is_relative_to(case.root / part.path):
            part.left_out[path] = LINK
    for reason, paths in case.left_out.items():
        for path in paths if reason != EXCLUDED else ():
            if part := part_for(path):
                part.left_out[path] = reason
    return list(parts.values())


def find_part(case: Case, path: str) -> Part:
    """Return the file or the folder at `path`. Raises InputError."""
    for part in split(case, lambda each: path if f"{each}/".startswith(f"{path}/") else None):
        return part
    raise InputError(f"{case.identity.name} no longer holds {path}. Restore it.")


def digest_of(root: Path, files: Iterable[str]) -> str:
    """Return a digest of these files' names and contents. Raises OSError."""
    whole = hashlib.sha256()
    for name in sorted(files):
        with (root / name).open("rb") as file:
            whole.update(os.fsencode(f"{name}\0") + hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{whole.hexdigest()}"


def open_part(case: Case, part: Part) -> Case:
    """Return a case with a copy of the part's files, at the same paths. Raises InputError."""
    directory = RunDirectory.create(DIRECTORY_KIND)
    try:
        root = directory.path / "files"
        require_disk(directory.path, part.size)
        for name in part.files:
            make_folder((root / name).parent)
            if not copy_file(case.root / name, root / name):
                raise InputError(f"Cannot read {name}. Check that it is still there.")
        if part.digest is not None and part.digest != digest_of(root, part.files):
            raise InputError(f"{part.path} was changed meanwhile. Run this again.")
        contents = describe_copy(root)
    except BaseException:
        directory.release()
        raise
    details = {
        name: getattr(contents, name) for name in ("files", "size", "digest", "file_digests")
    }
    identity = case.identity.model_copy(update=details | {"part": part.path, "left_out": {}})
    return Case(identity, root, contents.sample, None, None, False, directory)
