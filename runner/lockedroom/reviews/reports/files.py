"""Writing a review's files into its folder, and never over a file that is not as we left it."""

import itertools
import os
import tempfile
from collections.abc import Collection
from pathlib import Path

import filelock

from lockedroom.common.errors import InputError
from lockedroom.common.logs import log
from lockedroom.reviews.reports.csv_file import write_csv
from lockedroom.reviews.reports.page import write_page
from lockedroom.reviews.reports.workbook import write_workbook
from lockedroom.reviews.rows import sha256_of
from lockedroom.reviews.signoff import SignOff

WRITERS = {"html": write_page, "xlsx": write_workbook, "csv": write_csv}
#: A line with the SHA-256 and the name of each file that we wrote.
WRITTEN = ".written"


def write_outputs(table: SignOff, folder: Path) -> list[Path]:
    """Write the page, the workbook and the CSV, and return their paths. Raises InputError."""
    target = folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (
            filelock.FileLock(folder / f"{WRITTEN}.lock"),
            tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as temporary,
        ):
            drafts = [Path(temporary, f"review.{kind}") for kind in WRITERS]
            # All are written before any is replaced, so a full disk leaves three that agree.
            for draft, write in zip(drafts, WRITERS.values(), strict=True):
                target = folder / draft.name
                write(table, draft)
            ours = _read_written(folder)
            places = {draft: _place_for(folder / draft.name, ours) for draft in drafts}
            # The files that they replace stay listed, in case we are killed before that is done.
            lines = [f"{sha256_of(draft)}  {place.name}" for draft, place in places.items()]
            lines += [_line_for(place) for place in places.values() if place.exists()]
            listing = Path(temporary, WRITTEN)
            listing.write_text("".join(f"{line}\n" for line in lines))
            listing.replace(folder / WRITTEN)
            for draft, target in places.items():
                draft.replace(target)
            return list(places.values())
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror or error}. Check that you may write there "
            "and that the disk has room, then run the same command again."
        ) from error


def _place_for(wanted: Path, ours: Collection[str]) -> Path:
    """Return review.xlsx, or else review-2.xlsx and so on: the first that is free or ours."""
    numbered = (wanted.with_stem(f"{wanted.stem}-{number}") for number in itertools.count(2))
    place = next(
        each
        for each in itertools.chain([wanted], numbered)
        if not os.path.lexists(each) or _line_for(each) in ours
    )
    if place != wanted:
        log.warning(
            f"{wanted} was edited, or lockedroom has no record of writing it, so it is left as it "
            f"is. The current table is {place.name}."
        )
    return place


def _line_for(path: Path) -> str:
    is_plain = path.is_file() and not path.is_symlink() and os.access(path, os.R_OK)
    return f"{sha256_of(path) if is_plain else None}  {path.name}"


def _read_written(folder: Path) -> list[str]:
    path = folder / WRITTEN
    return path.read_text(errors="replace").splitlines() if path.exists() else []
