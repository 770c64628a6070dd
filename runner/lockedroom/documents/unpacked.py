"""Opening the archives and compressed files that lie inside a case."""

import bz2
import gzip
import lzma
import posixpath
import stat
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lockedroom.cases import archives
from lockedroom.cases.exclusions import Exclusions
from lockedroom.cases.scan import DirectoryScan
from lockedroom.cases.staging import require_disk
from lockedroom.common.errors import InputError
from lockedroom.common.settings import SandboxSettings, show_size

# For all of a case's inner archives together, unless the archive limits were set.
MAX_SIZE = 1 << 30
MAX_FILES = 50_000
_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


def is_compressed(name: str) -> bool:
    return posixpath.splitext(name)[1].lower() in _DECOMPRESSORS


class ArchiveOpener:
    """Unpacks into `folder`, within one budget. Each method raises InputError."""

    def __init__(self, folder: Path, settings: SandboxSettings) -> None:
        given = settings.model_fields_set
        self._folder = folder
        self._settings = settings
        self._size_left = settings.max_archive_size if "max_archive_size" in given else MAX_SIZE
        self._files_left = settings.max_archive_files if "max_archive_files" in given else MAX_FILES
        self._count = 0

    def members(self, path: Path, name: str) -> tuple[list[tuple[str, Path]], dict[str, list[str]]]:
        """Return each member's name and file, and the names that were left out, by reason."""
        limits = {"max_archive_size": self._size_left, "max_archive_files": self._files_left}
        target = self._new_path()
        try:
            left_out = archives.unpack(path, target, self._settings.model_copy(update=limits), name)
        except InputError:
            self._charge_for_failure(target)
            raise
        scan = DirectoryScan(target, Exclusions((), self._settings.include_secrets))
        files = sorted((n, s.st_size) for n, s in scan.entries() if stat.S_ISREG(s.st_mode))
        self._files_left -= len(files)
        self._size_left -= sum(size for _, size in files)
        for reason, names in scan.left_out.items():
            left_out.setdefault(reason, []).extend(names)
        return [(member, target / member) for member, _ in files], left_out

    def decompress(self, path: Path, name: str) -> Path:
        target, limit, size = self._new_path(), self._size_left, 0
        opener = _DECOMPRESSORS[posixpath.splitext(name)[1].lower()]
        try:
            with opener(path) as source, target.open("xb") as copy:
                while block := source.read(1 << 20):
                    require_disk(self._folder, len(block))
                    size += copy.write(block)
                    if size > limit:
                        raise InputError(
                            f"It unpacks to more than {show_size(limit)}. "
                            "If you trust it, raise --max-archive-size."
                        )
        except (OSError, EOFError, zlib.error, lzma.LZMAError, InputError) as error:
            self._charge_for_failure(target)
            message = str(error) if isinstance(error, InputError) else f"It is corrupt ({error})."
            raise InputError(message) from None
        self._size_left -= size
        return target

    def _new_path(self) -> Path:
        self._count += 1
        self._folder.mkdir(exist_ok=True)
        return self._folder / str(self._count)

    def _charge_for_failure(self, target: Path) -> None:
        """Delete what was written, and count half of it against the budget.

        One archive bomb then leaves room for the other archives, while many soon use it up.
        """
        files = [each for each in (target, *target.rglob("*")) if each.is_file()]
        self._size_left -= sum(file.lstat().st_size for file in files) // 2
        for file in files:
            file.unlink()
