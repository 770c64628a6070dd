"""Copying a folder's files, and describing the copy."""

import hashlib
import os
import shutil
import stat
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lockedroom.cases.exclusions import Exclusions
from lockedroom.cases.scan import UNREADABLE, DirectoryScan
from lockedroom.cases.screening.kept import KeptFiles
from lockedroom.common.errors import InputError
from lockedroom.common.settings import show_size
from lockedroom.common.text import encoding_of_names, well_formed

# A case this small is identified by its contents, and a larger one by its sizes and times.
SMALL_FILES = 1000
SMALL_SIZE = 32 << 20
SPARE_DISK = 256 << 20
SETTLING_SECONDS = 2


@dataclass
class Contents:
    root: Path
    files: int = 0
    size: int = 0
    sample: str | None = None
    digest: str = ""
    file_digests: dict[str, str] = field(default_factory=dict)

    @property
    def is_small(self) -> bool:
        return self.files <= SMALL_FILES and self.size <= SMALL_SIZE


def describe_copy(root: Path) -> Contents:
    """Return the contents of a folder from which nothing needs to be left out."""
    contents = _measure(DirectoryScan(root, Exclusions((), include_secrets=True)))
    if contents.is_small:
        _digest_contents(contents)
    return contents


def require_disk(folder: Path, size: int) -> None:
    free = shutil.disk_usage(folder).free
    if size + SPARE_DISK > free:
        raise InputError(
            f"The case needs {show_size(size + SPARE_DISK)} of disk, and {show_size(free)} is free "
            f"in {folder}. Free some, or set XDG_CACHE_HOME to a larger disk."
        )


def make_folder(path: Path) -> None:
    """Create `path` and its parents so that the sandbox's user may enter, whatever the umask."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir()
        path.chmod(0o755)


def readable_mode(original: int) -> int:
    return 0o755 if original & stat.S_IXUSR else 0o644


def _measure(scan: DirectoryScan) -> Contents:
    files = size = fingerprint = 0
    sample = None
    for relative, status in scan.entries():
        if stat.S_ISREG(status.st_mode):
            files += 1
            size += status.st_size
            sample = sample or relative
            # A sum does not depend on the order in which the system lists names.
            name = zlib.crc32(relative.encode("utf-8", "surrogateescape"))
            fingerprint += hash((name, status.st_size, status.st_mtime_ns))
    return Contents(scan.root, files, size, sample, f"stat:{fingerprint % (1 << 64):016x}")


def _digest_contents(contents: Contents) -> None:
    whole = hashlib.sha256()
    entries = DirectoryScan(contents.root, Exclusions((), include_secrets=True)).entries()
    for relative in sorted(path for path, status in entries if stat.S_ISREG(status.st_mode)):
        digest = hashlib.sha256((contents.root / relative).read_bytes()).hexdigest()
        contents.file_digests[relative] = digest[:16]
        whole.update(os.fsencode(f"{relative}\0{digest}\0"))
    contents.digest = f"sha256:{whole.hexdigest()}"


class Copied(NamedTuple):
    name: str
    size: int
    #: Changes whenever the original does. None if that cannot be told.
    version: str | None


def copy_tree(
    scan: DirectoryScan, target: Path, kept: KeptFiles | None, *, link: bool, rename: bool
) -> Iterator[Copied]:
    """Copy what `scan` keeps, and yield each file once it is in `target`.

    `link` makes hard links, for files of our own. `rename` replaces names that are not UTF-8.
    """
    entries = list(scan.entries())
    if not link:
        new = (s for path, s in entries if not (kept and kept.has(_version(path, s))))
        require_disk(target.parent, sum(status.st_size for status in new))
    make_folder(target)
    new_names = cache(lambda: _readable_names(scan.root))

    def readable(path: str) -> str:
        if not rename or well_formed(path) == path:
            return path
        return "/".join(new_names().get(name, name) for name in path.split("/"))

    for relative, status in entries:
        name = readable(relative)
        source, copy = f"{scan.root}/{relative}", f"{target}/{name}"
        if stat.S_ISDIR(status.st_mode):
            make_folder(Path(copy))
        elif stat.S_ISLNK(status.st_mode):
            written = os.readlink(source)
            if not link_stays_inside(relative, written):
                written = scan.link_target(relative) or "."
            os.symlink(readable(written), copy)
        elif link:
            os.link(source, copy)
            yield Copied(name, status.st_size, None)
        elif kept and kept.link(version := _version(relative, status), status, copy):
            yield Copied(name, status.st_size, version)
        elif copied := copy_file(source, copy):
            # A file that has just changed can change again within one tick of its clock.
            is_settled = time.time() - copied.st_ctime > SETTLING_SECONDS
            version = _version(relative, copied)
            is_whole = version == _version(relative, status)
            yield Copied(name, copied.st_size, version if is_settled and is_whole else None)
        else:
            scan.left_out[UNREADABLE].append(relative)
    for relative, status in [("", scan.root.stat()), *entries]:
        if stat.S_ISDIR(status.st_mode):
            os.utime(target / readable(relative), ns=(status.st_mtime_ns, status.st_mtime_ns))
    for paths in scan.left_out.values():
        paths[:] = map(readable, paths)


def _version(path: str, status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {path}"


def link_stays_inside(name: str, target: str) -> bool:
    """Whether a link's target has `..` only at its start, and stays within the top folder.

    A `..` after a name is refused, since that name could be another link.
    """
    steps = [step for step in target.split("/") if step not in ("", ".")]
    climbs = steps.count("..")
    depth = len([step for step in name.split("/") if step not in ("", ".")]) - 1
    is_relative = target[:1] not in ("", "/")
    return is_relative and climbs <= depth and ".." not in steps[climbs:]


def _readable_names(root: Path) -> dict[str, str]:
    """Map each name under `root` that is not UTF-8 to a free one that a model can type."""
    names = {name for _, folders, files in os.walk(root) for name in folders + files}
    legacy = sorted(name for name in names if well_formed(name) != name)
    encoding = encoding_of_names(map(os.fsencode, legacy))
    new_names = {}
    for name in legacy:
        decoded = os.fsencode(name).decode(encoding, "replace")
        (stem, suffix), number = os.path.splitext(decoded), 1
        while decoded in names:
            number += 1
            decoded = f"{stem} ({number}){suffix}"
        names.add(decoded)
        new_names[name] = decoded
    return new_names


def copy_file(source: str | Path, copy: str | Path) -> os.stat_result | None:
    """Copy a file with its time. Return its status afterwards, or None if it cannot be read."""
    try:
        # It may have been swapped for a link or a pipe since the scan.
        fd = os.open(source, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        status = os.fstat(fd)
        if not stat.S_ISREG(status.st_mode):
            return None
        with open(copy, "xb") as writer:
            while block := os.read(fd, 64 << 10):
                writer.write(block)
            writer.flush()
            os.chmod(writer.fileno(), readable_mode(status.st_mode))
            os.utime(writer.fileno(), ns=(status.st_mtime_ns, status.st_mtime_ns))
        return os.fstat(fd)
    finally:
        os.close(fd)
