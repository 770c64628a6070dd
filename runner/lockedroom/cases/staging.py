"""Choosing between the user's folder itself and a clean copy of it, and making the copy."""

import hashlib
import os
import shutil
import stat
import zlib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from lockedroom.cases.exclusions import Exclusions
from lockedroom.cases.scan import UNREADABLE, DirectoryScan
from lockedroom.common.errors import InputError
from lockedroom.common.settings import show_size
from lockedroom.common.text import encoding_of_names, well_formed

# A case this small is always copied, so files added to the folder later cannot reach the agent.
SMALL_FILES = 1000
SMALL_SIZE = 32 << 20
SPARE_DISK = 256 << 20


@dataclass
class Contents:
    root: Path
    files: int = 0
    size: int = 0
    sample: str | None = None
    digest: str = ""
    file_digests: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)

    @property
    def is_small(self) -> bool:
        return self.files <= SMALL_FILES and self.size <= SMALL_SIZE


def stage(folder: Path, exclusions: Exclusions, spare: Path, *, is_ours: bool) -> Contents:
    """Return the contents of `folder`, or of a clean copy that is made at `spare`.

    It is copied if it is small, has files to leave out, or cannot be used as it is.
    """
    scan = DirectoryScan(folder, exclusions)
    contents = _measure(scan)
    if contents.is_small or scan.left_out or not scan.usable:
        if not is_ours:
            require_disk(spare.parent, contents.size)
        scan = DirectoryScan(folder, exclusions)
        _copy(scan, spare, link=is_ours)
        contents = describe_copy(spare)
    contents.left_out = {reason: sorted(paths) for reason, paths in scan.left_out.items()}
    return contents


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


def _copy(scan: DirectoryScan, target: Path, *, link: bool) -> None:
    make_folder(target)
    folder_times = {target: scan.root.stat().st_mtime_ns}
    new_names = cache(lambda: _readable_names(scan.root))

    def readable(path: str) -> str:
        if well_formed(path) == path:
            return path
        return "/".join(new_names().get(name, name) for name in path.split("/"))

    for relative, status in scan.entries():
        source, copy = scan.root / relative, target / readable(relative)
        if stat.S_ISDIR(status.st_mode):
            make_folder(copy)
            folder_times[copy] = status.st_mtime_ns
        elif stat.S_ISLNK(status.st_mode):
            copy.symlink_to(readable(scan.link_target(relative) or "."))
        elif link:
            copy.hardlink_to(source)
        elif not copy_file(source, copy):
            scan.left_out[UNREADABLE].append(relative)
    for folder, modified in folder_times.items():
        os.utime(folder, ns=(modified, modified))
    for paths in scan.left_out.values():
        paths[:] = map(readable, paths)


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


def copy_file(source: Path, copy: Path) -> bool:
    """Copy a file with its time. Return False if `source` is not a readable regular file."""
    try:
        # It may have been swapped for a link or a pipe since the scan.
        fd = os.open(source, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return False
    with open(fd, "rb") as reader:
        status = os.fstat(fd)
        if not stat.S_ISREG(status.st_mode):
            return False
        with copy.open("xb") as writer:
            shutil.copyfileobj(reader, writer)
    copy.chmod(readable_mode(status.st_mode))
    os.utime(copy, ns=(status.st_mtime_ns, status.st_mtime_ns))
    return True
