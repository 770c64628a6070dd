"""Unpacking an untrusted archive."""

import lzma
import os
import posixpath
import re
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from lockedroom.cases.members import Member, open_tar, tar_members, zip_members
from lockedroom.cases.staging import make_folder
from lockedroom.cases.unpacking import Unpacker
from lockedroom.common.errors import InputError
from lockedroom.common.logs import log
from lockedroom.common.settings import SandboxSettings
from lockedroom.common.text import counted, shorten

_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tar.bz2", ".tar.xz", ".tgz", ".tbz", ".tbz2", ".txz")
_UNSUPPORTED_NAME = re.compile(r"\.(7z|rar|tar\.zst|tzst)$", re.IGNORECASE)
_MAC_METADATA = re.compile(r"^(\./)*__MACOSX(/|$)|(^|/)\._[^/]*$")
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, ValueError)


def has_archive_name(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def is_archive(path: Path) -> bool:
    """Go by the suffix, since a .docx is a zip too. With no suffix, go by the content."""
    if _UNSUPPORTED_NAME.search(path.name):
        raise InputError(f"{path} is not a zip or a tar that can be read. Unpack it first.")
    if has_archive_name(path.name):
        return True
    return not path.suffix and (zipfile.is_zipfile(path) or tarfile.is_tarfile(path))


def unpack(path: Path, target: Path, settings: SandboxSettings, name: str) -> dict[str, list[str]]:
    """Unpack into the new folder `target`, and return what was left out.

    Raises InputError, which calls the archive `name`.
    """
    with _explaining_damage(name):
        with path.open("rb") as file:
            is_zip = file.read(2) == b"PK" and zipfile.is_zipfile(path)
        make_folder(target)
        if is_zip or (name.lower().endswith(".zip") and not tarfile.is_tarfile(path)):
            left_out = _unzip(path, name, target, settings, None)
        else:
            unpacker = Unpacker(name, target, settings)
            with open_tar(path) as tarred:
                members = _portable(tar_members(tarred), name)
                unpacker.write_all(_kept_apart(members, name, target))
            left_out = unpacker.left_out
    # So that `ls -l` prints the same in every run.
    modified = path.stat().st_mtime
    for folder, _, _ in os.walk(target):
        os.utime(folder, (modified, modified))
    return left_out


def unpack_zip(path: Path, name: str, target: Path, settings: SandboxSettings, room: int) -> None:
    """Unpack a zip that errors call `name`, if it fits in `room` bytes. Raises InputError."""
    if not zipfile.is_zipfile(path):
        raise InputError(f"{name} is not a zip that can be read.")
    make_folder(target)
    with _explaining_damage(name):
        _unzip(path, name, target, settings, room)


def _unzip(
    path: Path, name: str, target: Path, settings: SandboxSettings, room: int | None
) -> dict[str, list[str]]:
    with zipfile.ZipFile(path) as zipped:
        zipped.filename = name
        # A zip lists its members up front, so it can be refused before any is written.
        size = Unpacker(name, target, settings).check_all(_portable(zip_members(zipped), name))
        if room is not None and size > room:
            raise InputError(f"It unpacks to {size} bytes, and the scratch space has {room}.")
        unpacker = Unpacker(name, target, settings)
        unpacker.write_all(_kept_apart(_portable(zip_members(zipped), name), name, target))
    return unpacker.left_out


def _portable(members: Iterable[Member], archive: str) -> Iterator[Member]:
    """Drop the metadata that macOS adds, and refuse an absolute Windows path."""
    for member in members:
        if re.match(r"[A-Za-z]:/", member.name):
            raise InputError(
                f"{archive} has a member that would land outside it: "
                f"{shorten(member.name, 200)!r}. Pack it again without that member."
            )
        if not _MAC_METADATA.search(member.name):
            yield member


def _kept_apart(members: Iterable[Member], archive: str, target: Path) -> Iterator[Member]:
    """Number each file that would replace one already written to `target`: `a (2).txt`.

    The disk is asked, since only it knows whether it tells `A` from `a`.
    """
    repeats: Counter[str] = Counter()
    new_names: dict[str, str] = {}
    for member in members:
        name = posixpath.normpath(member.name)
        if member.kind == "hard link":
            original = posixpath.normpath(member.target)
            # tar stores a file that it was given twice as a hard link to itself.
            if original == name:
                continue
            member = replace(member, target=new_names.get(original, member.target))
        if member.kind == "file" and name in (".", "/"):
            raise InputError(f"{archive} has a file with no name. Pack it again without that file.")
        if member.kind in ("file", "hard link"):
            stem, suffix = posixpath.splitext(member.name.rstrip("/"))
            while os.path.isfile(f"{target}/{posixpath.normpath(member.name)}"):
                repeats[name] += 1
                new_names[name] = f"{stem} ({repeats[name] + 1}){suffix}"
                member = replace(member, name=new_names[name])
        yield member
    if new_names:
        example = shorten(next(iter(new_names.values())), 200)
        log.warning(
            f"{archive} repeats {counted(len(new_names), 'name')}. "
            f"The later files are numbered, as in {example!r}."
        )


@contextmanager
def _explaining_damage(name: str) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise InputError(f"Cannot unpack {name}: {error}. Unpack it and name the folder.") from None
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot unpack {name}: {error.strerror}.") from None
        reason = str(error).splitlines()[0].rstrip(":") if str(error) else "it ends too soon"
        raise InputError(f"{name} is corrupt ({reason}). Fetch or pack it again.") from None
