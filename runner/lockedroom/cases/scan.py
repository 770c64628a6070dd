"""Walking a folder to find the files that may go into a case."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from lockedroom.cases.exclusions import EXCLUDED, Exclusions
from lockedroom.common.errors import InputError

SPECIAL = "socket, pipe or device"
OUTSIDE_LINK = "link that leads outside the case"
MOUNT = "mount point"
UNREADABLE = "unreadable"
MAX_DEPTH = 256


class DirectoryScan:
    """A single walk of a folder, which visits each folder before its contents.

    Memory use grows only with the paths that are left out.
    """

    def __init__(self, root: Path, exclusions: Exclusions, skip: Path | None = None) -> None:
        """`skip` is a folder of our own, which is excluded if it is inside `root`."""
        self._skip = str(skip)
        self.root = root
        self.exclusions = exclusions
        self.left_out: dict[str, list[str]] = defaultdict(list)
        self._mounts = _mount_points()

    def entries(self) -> Iterator[tuple[str, os.stat_result]]:
        """Yield the relative path and status of each folder, regular file and link kept."""
        top = self.root.stat()
        pending = [""]
        while pending:
            folder = pending.pop()
            if folder.count("/") > MAX_DEPTH:
                raise InputError(f"{self.root} nests folders more than {MAX_DEPTH} deep.")
            for name, status in self._list(folder, top.st_dev):
                if stat.S_ISDIR(status.st_mode):
                    pending.append(f"{folder}{name}/")
                yield folder + name, status

    def link_target(self, relative: str) -> str | None:
        """Return a link's target relative to its folder, or None if it is outside the case."""
        path = self.root / relative
        target = Path(os.path.realpath(path))
        return os.path.relpath(target, path.parent) if target.is_relative_to(self.root) else None

    def _list(self, folder: str, device: int) -> Iterator[tuple[str, os.stat_result]]:
        base = f"{self.root}/{folder}"
        try:
            # With a descriptor, each stat looks up one name instead of a whole path.
            fd = os.open(base, os.O_RDONLY | os.O_DIRECTORY)
        except OSError:
            self.left_out[UNREADABLE].append(folder or ".")
            return
        try:
            for entry in os.scandir(fd):
                try:
                    status = entry.stat(follow_symlinks=False)
                except OSError:
                    self.left_out[UNREADABLE].append(folder + entry.name)
                    continue
                reason = self._reason_to_exclude(
                    folder, entry.name, base + entry.name, status, device
                )
                if reason:
                    self.left_out[reason].append(folder + entry.name)
                else:
                    yield entry.name, status
        finally:
            os.close(fd)

    def _reason_to_exclude(
        self, folder: str, name: str, path: str, status: os.stat_result, device: int
    ) -> str | None:
        mode = status.st_mode
        if path in self._mounts:
            return MOUNT
        if stat.S_ISREG(mode):
            return self.exclusions.reason(folder, name, False)
        if stat.S_ISDIR(mode):
            if path == self._skip:
                return EXCLUDED
            # Where the system lists no mounts, detect them by a change of device.
            if not self._mounts and status.st_dev != device:
                return MOUNT
            return self.exclusions.reason(folder, name, True)
        if not stat.S_ISLNK(mode):
            return SPECIAL
        if self.link_target(folder + name) is None:
            return OUTSIDE_LINK
        return self.exclusions.reason(folder, name, False)


def _mount_points() -> set[str]:
    try:
        table = os.fsdecode(Path("/proc/self/mounts").read_bytes())
    except OSError:
        return set()
    points = (line.split(" ")[1] for line in table.split("\n") if line)
    return {re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), point) for point in points}
