"""Writing untrusted members into a folder on this machine.

These are the only rules for it, whether the members come from an archive or from a sandbox: nothing
lands outside the folder, no device or setuid bit survives, and size and count are limited.
"""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lockedroom.cases.members import Member
from lockedroom.cases.scan import SPECIAL
from lockedroom.cases.staging import make_folder, readable_mode, require_disk
from lockedroom.common.errors import InputError
from lockedroom.common.settings import SandboxSettings, show_size
from lockedroom.common.text import shorten

BLOCK = 1 << 20


class Unpacker:
    """Fills the new folder `target`. `source` names the members' origin in error messages."""

    def __init__(self, source: str, target: Path, settings: SandboxSettings) -> None:
        self.left_out: dict[str, list[str]] = defaultdict(list)
        self._source = source
        self._target = target
        self._settings = settings
        self._members = self._size = 0
        self._folders: set[tuple[str, ...]] = set()

    def check_all(self, members: Iterable[Member]) -> int:
        """Apply the limits without writing anything, and return the total size."""
        for member in members:
            self._count(member)
        require_disk(self._target, self._size)
        return self._size

    def write_all(self, members: Iterable[Member]) -> None:
        # Links come last, so that no member can be written through one.
        links: list[tuple[Path, Member]] = []
        for member in members:
            parts = self._count(member)
            path = self._target.joinpath(*parts)
            if not parts:
                continue
            if member.kind == "special":
                self.left_out[SPECIAL].append("/".join(parts))
                continue
            try:
                make_folder(path if member.kind == "folder" else path.parent)
                if member.kind == "link":
                    links.append((path, member))
                elif member.kind != "folder":
                    self._write(path, member)
            except (FileExistsError, IsADirectoryError, NotADirectoryError):
                raise self._refusal(f"holds {member.name!r} both as a file and a folder") from None
        for path, member in links:
            if os.path.lexists(path):
                raise self._refusal(f"holds {member.name!r} both as a link and as something else")
            path.symlink_to(member.target)

    def _count(self, member: Member) -> tuple[str, ...]:
        """Count `member` against the limits, and return its path's parts."""
        parts = self._parts(member.name)
        limits = self._settings
        if len(parts) > limits.max_archive_depth:
            raise self._over(f"nests more than {limits.max_archive_depth} deep", "depth")
        is_folder = member.kind == "folder"
        known = len(self._folders)
        self._folders.update(parts[:depth] for depth in range(1, len(parts) + is_folder))
        self._members += max(1, len(self._folders) - known + (not is_folder))
        self._size += member.size
        if self._members > limits.max_archive_files:
            raise self._over(f"has more than {limits.max_archive_files:,} members", "files")
        if self._size > limits.max_archive_size:
            raise self._over(f"unpacks to more than {show_size(limits.max_archive_size)}", "size")
        return parts

    def _parts(self, name: str) -> tuple[str, ...]:
        parts = tuple(part for part in name.split("/") if part not in ("", "."))
        if ".." in parts or (parts and name.startswith("/")):
            raise self._refusal(f"has a member that would land outside it: {shorten(name, 200)!r}")
        return parts

    def _write(self, path: Path, member: Member) -> None:
        require_disk(self._target, member.size)
        original = self._target.joinpath(*self._parts(member.target))
        # tar stores a file that it was given twice as a hard link to itself.
        if original == path:
            return
        path.unlink(missing_ok=True)
        if member.kind == "hard link":
            if original.is_file():
                path.hardlink_to(original)
            else:
                self.left_out["hard link to no file"].append(member.name)
            return
        reader = member.open()
        assert reader is not None
        # Every reader stops at the size that the member declared, which has been counted.
        with reader, path.open("xb") as writer:
            shutil.copyfileobj(reader, writer, BLOCK)
        path.chmod(readable_mode(member.mode))
        with suppress(OverflowError, ValueError, OSError):
            os.utime(path, (member.modified, member.modified))

    def _refusal(self, fault: str) -> InputError:
        return InputError(f"{self._source} {fault}. Pack it again without that member.")

    def _over(self, excess: str, flag: str) -> InputError:
        return InputError(f"{self._source} {excess}. If you trust it, raise --max-archive-{flag}.")
