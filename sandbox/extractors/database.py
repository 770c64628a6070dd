"""Reading the rows of a SQLite database."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from extractors.result import Result, SheetRow, some


def read(path: Path, result: Result, log_size: int) -> None:
    """The file's last `log_size` bytes are the database's write-ahead log."""
    if log_size:
        with path.open("r+b") as joined, open(f"{path}-wal", "xb") as log:
            database_size = joined.seek(-log_size, os.SEEK_END)
            shutil.copyfileobj(joined, log)
            joined.truncate(database_size)
    database = sqlite3.connect(f"file:{path}?mode=ro", uri=True)
    database.text_factory = lambda data: data.decode(errors="replace")
    database.execute("PRAGMA trusted_schema = OFF")
    tables = database.execute(
        "SELECT name, type FROM pragma_table_list WHERE name NOT GLOB 'sqlite_*' ORDER BY name"
    ).fetchall()
    for name, kind in tables:
        if kind in ("table", "virtual"):
            try:
                result.add_rows(name, "table", _rows(database, name, result))
            except sqlite3.Error as error:
                result.gap(f"table {name}", f"it cannot be read to its end: {error}")
    # A view may never end, and holds nothing that its tables do not.
    if views := [name for name, kind in tables if kind == "view"]:
        result.note(f"Views were not run: {some(views)}.")


def _rows(database: sqlite3.Connection, table: str, result: Result) -> Iterator[SheetRow]:
    quoted = table.replace('"', '""')
    cursor = database.execute(f'SELECT * FROM "{quoted}" NOT INDEXED')
    columns = [column[0] for column in cursor.description]
    for number, values in enumerate(cursor, 1):
        cells = []
        for column, value in zip(columns, values, strict=True):
            if isinstance(value, bytes):
                result.note("Binary values are left out.")
            elif value is not None:
                cells.append((column, str(value)))
        yield number, cells
