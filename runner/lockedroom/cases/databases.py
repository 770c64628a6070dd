"""Keeping a SQLite database together with its side files."""

import os
from pathlib import Path

SIGNATURE = b"SQLite format 3\0"
SIDE_FILES = ("-wal", "-shm", "-journal")


def write_ahead_log(database: Path) -> Path | None:
    """Return the file that holds a database's latest changes, if there is one.

    Whatever copies or reads the database must take this too, or its values may be out of date.
    """
    log = Path(f"{database}-wal")
    return log if os.path.isfile(log) and log.stat().st_size else None


def main_file(root: Path, path: str) -> str:
    """Return the database that `path` is a side file of, or else `path` itself."""
    database = path.rpartition("-")[0]
    if not path.endswith(SIDE_FILES) or not os.path.isfile(root / database):
        return path
    with (root / database).open("rb") as file:
        return database if file.read(16) == SIGNATURE else path
