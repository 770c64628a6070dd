"""Dividing a case into a review's rows."""

import hashlib
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from lockedroom.cases import Case
from lockedroom.cases.exclusions import compile_globs, nfc
from lockedroom.cases.parts import Part, digest_of, split
from lockedroom.cases.scan import UNREADABLE
from lockedroom.common.errors import InputError
from lockedroom.common.logs import log
from lockedroom.common.text import counted, well_formed

MAX_ROWS = 5000

# Hidden files, and what Office, Windows and macOS leave beside documents.
_CLUTTER = re.compile(r"(?i)(?:^|/)(?:\.|~\$|__MACOSX(?:/|$)|(?:thumbs\.db|desktop\.ini)$)")


def find_rows(case: Case, each: str | None, questions_file: Path | None) -> list[Part]:
    """Return a part for each file, or each match of `each`, in order. Raises InputError."""
    row_of = _matcher(each) if each is not None else lambda path: path
    own_file = questions_file and os.path.relpath(questions_file.resolve(), case.identity.source)
    names: set[str] = set()
    unmatched: list[str] = []

    def part_of(path: str) -> str | None:
        name = row_of(path)
        if path == own_file or _CLUTTER.search(name or path):
            return None
        if name is None:
            unmatched.append(path)
            return None
        names.add(name)
        if len(names) > MAX_ROWS:
            raise InputError(
                f"{case.identity.name} makes more than {MAX_ROWS:,} rows, which is the limit. "
                "Name a smaller folder, or use --each or --exclude."
            )
        return name

    parts = sorted(split(case, part_of), key=lambda part: _natural_order(part.path))
    if not parts and each is not None:
        example = f", as {min(unmatched)} does" if unmatched else ""
        raise InputError(f"--each {each} matches nothing. Paths start inside the case{example}.")
    if not parts:
        raise InputError(f"{case.identity.name} has no file to review, apart from hidden ones.")
    if unmatched:
        listed = ", ".join(sorted(unmatched)[:5]) + (", ..." if len(unmatched) > 5 else "")
        log.warning(f"--each leaves {counted(len(unmatched), 'file')} in no row: {listed}")
    for part in parts:
        _finish(case, part)
    return parts


def hashes_of(case: Case, part: Part) -> dict[str, str]:
    """Return the SHA-256 of each file: of the user's own, since the case's copy may be masked."""
    return {
        well_formed(name): sha256_of(original_of(case.identity.source, name) or case.root / name)
        for name in part.files
    }


def original_of(source: str, name: str) -> Path | None:
    """Return the user's own file of this name, unless it is gone or is inside an archive."""
    top = Path(source)
    is_nested = os.path.exists(top / "case.toml") and os.path.isdir(top / "files")
    places = [top / "files" / name if is_nested else top / name]
    if top.name == name:
        places.append(top)
    return next((each for each in places if each.is_absolute() and os.path.isfile(each)), None)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _matcher(pattern: str) -> Callable[[str], str | None]:
    """Return a function from a file to its row: the outermost part of its path that matches."""
    spec = compile_globs([pattern], "--each")
    is_row = cache(lambda folder: spec.match_file(nfc(folder)))

    def row_of(path: str) -> str | None:
        folders = (path[: slash.start()] for slash in re.finditer("/", path))
        outermost = next((folder for folder in folders if is_row(f"{folder}/")), None)
        return outermost or (path if spec.match_file(nfc(path)) else None)

    return row_of


def _finish(case: Case, part: Part) -> None:
    """Note the files that cannot be read, and take the digest of the rest."""
    for name in part.files:
        if not os.access(case.root / name, os.R_OK):
            part.left_out[name] = UNREADABLE
    part.files = [name for name in part.files if name not in part.left_out]
    part.left_out = {
        name: reason for name, reason in sorted(part.left_out.items()) if not _CLUTTER.search(name)
    }
    try:
        part.digest = digest_of(case.root, part.files)
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename}: {error.strerror}. Run this again."
        ) from None


def _natural_order(path: str) -> tuple[list[str], str]:
    """Sort lease-2 before lease-10, whatever the case of their letters."""
    padded = re.sub(r"\d+", lambda number: number[0].zfill(20), path.casefold())
    return padded.split("/"), path
