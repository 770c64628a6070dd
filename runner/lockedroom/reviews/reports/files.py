"""Writing a review's files into its folder."""

import os
import tempfile
from pathlib import Path

from lockedroom.common.errors import InputError
from lockedroom.reviews.reports.csv_file import write_csv
from lockedroom.reviews.reports.page import write_page
from lockedroom.reviews.reports.workbook import write_workbook
from lockedroom.reviews.table import Review

WRITERS = {"review.html": write_page, "review.xlsx": write_workbook, "review.csv": write_csv}


def write_outputs(review: Review, folder: Path) -> None:
    """Write the page, the workbook and the CSV, replacing each atomically. Raises InputError."""
    target = folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as drafts:
            # All are written before any is replaced, so a full disk leaves three that agree.
            for name, write in WRITERS.items():
                target = folder / name
                write(review, Path(drafts, name))
            for name in WRITERS:
                target = folder / name
                os.replace(Path(drafts, name), target)
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror or error}. Check that you may write there "
            "and that the disk has room, then run the same command again."
        ) from error
