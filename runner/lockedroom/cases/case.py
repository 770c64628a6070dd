"""An opened case."""

import os
import time
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Self

from lockedroom.cases.manifest import Manifest
from lockedroom.common.directories import RunDirectory
from lockedroom.common.settings import CASE_FILES, CASE_TEXT
from lockedroom.records.environment import CaseIdentity


@dataclass(frozen=True)
class Case:
    identity: CaseIdentity
    # Holds only what the agent may see: readable files, folders, and links that stay inside.
    root: Path
    # One of the files, by which a sandbox shows that it really sees them.
    sample: str | None
    manifest: Manifest | None
    schema_path: Path | None
    bundled: bool
    directory: RunDirectory
    opened_at: float = field(default_factory=time.time)
    # The text of its documents, once they have been extracted.
    text_root: Path | None = None
    # Sandboxes ask the kernel which of its files they open.
    watch_reads: bool = False
    # True for a copy that several runs use: others may open its files.
    has_other_readers: bool = False
    # Every path that was left out, by reason. The identity lists only the first few.
    left_out: dict[str, list[str]] = field(default_factory=dict)

    @property
    def mounts(self) -> dict[str, Path]:
        """The read-only folders that a sandbox shows, by their paths inside it."""
        return {CASE_FILES: self.root} | ({CASE_TEXT: self.text_root} if self.text_root else {})

    def find(self, relative: str) -> Path | None:
        """Return the regular file that an untrusted path names, unless that is outside the case."""
        return _file_below(self.root, relative)

    def text_of(self, document: str) -> Path | None:
        """Return the file that holds the text of a document or an archive's member, if any."""
        return _file_below(self.text_root, f"{document}.txt") if self.text_root else None

    def paths(self) -> Iterator[str]:
        """Yield every regular file, relative to the root, in the same order everywhere."""
        pending = [""]
        while pending:
            folder = pending.pop()
            with suppress(OSError):
                entries = sorted(os.scandir(f"{self.root}/{folder}"), key=attrgetter("name"))
                yield from (folder + e.name for e in entries if e.is_file(follow_symlinks=False))
                inner = (e for e in reversed(entries) if e.is_dir(follow_symlinks=False))
                pending += (f"{folder}{entry.name}/" for entry in inner)

    def close(self) -> None:
        self.directory.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _file_below(root: Path, relative: str) -> Path | None:
    for form in (relative, *(unicodedata.normalize(f, relative) for f in ("NFC", "NFD"))):
        try:
            path = (root / form).resolve(strict=True)
        except (OSError, ValueError, RuntimeError):
            continue
        if path.is_relative_to(root) and path.is_file():
            return path
    return None
