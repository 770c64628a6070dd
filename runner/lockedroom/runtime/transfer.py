"""Copying files and folders between this machine and a sandbox."""

import dataclasses
import errno
import io
import os
import posixpath
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import IO

from lockedroom.cases.exclusions import Exclusions
from lockedroom.cases.members import Kind, Member
from lockedroom.cases.scan import OUTSIDE_LINK, DirectoryScan
from lockedroom.cases.screened import warn_of_left_out
from lockedroom.cases.staging import link_stays_inside, readable_mode
from lockedroom.cases.unpacking import Unpacker
from lockedroom.common.errors import InputError
from lockedroom.common.settings import SandboxSettings
from lockedroom.runtime.base import Backend

_KINDS: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}


def bytes_member(content: bytes) -> Member:
    """Describe a file's new content. A file that exists keeps its mode."""
    return Member("", "file", len(content), 0, 0, "", partial(io.BytesIO, content))


def local_members(path: Path, exclusions: Exclusions) -> list[Member]:
    """List a file, or a folder without what a case would leave out. Raises InputError."""
    try:
        status = path.stat()
        if stat.S_ISREG(status.st_mode):
            return [_local_member(path.resolve(), "", status)]
        if not stat.S_ISDIR(status.st_mode):
            raise InputError(f"{path} is not a folder or a regular file.")
        scan = DirectoryScan(path.resolve(), exclusions)
        members = [_local_member(scan.root, "", status)]
        for name, its_status in scan.entries():
            member = _local_member(scan.root / name, name, its_status)
            if member.kind == "link" and not link_stays_inside(member.name, member.target):
                member = dataclasses.replace(member, target=scan.link_target(name) or ".")
            members.append(member)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    warn_of_left_out(scan.left_out)
    return members


def download(backend: Backend, path: str, host_path: Path, settings: SandboxSettings) -> None:
    """Copy a file or a folder out, replacing nothing. After a failure, nothing has been written."""
    try:
        folder = host_path if host_path.is_dir() else host_path.parent
        folder.mkdir(parents=True, exist_ok=True)
        staging = tempfile.TemporaryDirectory(prefix=".lockedroom-", dir=folder)
    except OSError as error:
        raise InputError(f"Cannot write {host_path}: {error.strerror}. Choose another.") from None
    with staging:
        copy = fetch(backend, path, Path(staging.name), settings)
        if copy.is_file() and host_path.is_dir():
            host_path /= posixpath.basename(path)
        for source, target in list(moves(copy, host_path)):
            source.rename(target)


def fetch(backend: Backend, path: str, folder: Path, settings: SandboxSettings) -> Path:
    """Copy a file or a folder into the empty `folder`, and return the copy."""
    unpacker = Unpacker(path, folder, settings)
    copy = folder / "copy"

    def safe(members: Iterable[Member]) -> Iterator[Member]:
        for member in members:
            if member.kind == "special" and not member.name:
                raise OSError(errno.EINVAL, "Not a regular file or a folder", path)
            if member.kind == "link" and not link_stays_inside(member.name, member.target):
                unpacker.left_out[OUTSIDE_LINK].append(member.name)
            else:
                yield dataclasses.replace(member, name=f"{copy.name}/{member.name}")

    with closing(backend.get(path, contents=True)) as members:
        unpacker.write_all(safe(members))
    warn_of_left_out(
        {
            reason: [name.removeprefix(f"{copy.name}/") for name in names]
            for reason, names in unpacker.left_out.items()
        }
    )
    return copy


def moves(source: Path, target: Path, *, is_top: bool = True) -> Iterator[tuple[Path, Path]]:
    """Yield the renames that merge `source` into `target`, following no link below the top."""
    if not os.path.lexists(target):
        yield source, target
    elif _is_real_folder(source) and (target.is_dir() if is_top else _is_real_folder(target)):
        for inner in source.iterdir():
            yield from moves(inner, target / inner.name, is_top=False)
    else:
        raise InputError(f"{target} already exists. Delete it, or choose another destination.")


def _is_real_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _local_member(path: Path, name: str, status: os.stat_result) -> Member:
    kind = _KINDS[stat.S_IFMT(status.st_mode)]
    size = status.st_size if kind == "file" else 0
    target = os.readlink(path) if kind == "link" else ""
    mode = readable_mode(status.st_mode)
    return Member(name, kind, size, mode, status.st_mtime, target, partial(_open_file, path))


def _open_file(path: Path) -> IO[bytes]:
    try:
        # It may have been swapped for a link or a pipe since it was listed.
        return open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Fix that, or --exclude it."
        ) from None
