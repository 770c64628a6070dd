"""Loading SQLite databases.

The file is untrusted, so only its stored tables are read, and none of its SQL is run.
"""

import itertools
import shutil
import sqlite3
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path, PurePosixPath

from lockedroom.cases.databases import write_ahead_log
from lockedroom.common.text import decode
from lockedroom.objects.loaders import strings
from lockedroom.objects.loaders.table import CannotLoad, Table, require_room
from lockedroom.objects.values import Value, to_value

READ_TIMEOUT = 120
MAX_CELL = 64 << 20
_VIRTUAL_COLUMN = 2


def load(file: str, path: Path) -> list[Table]:
    with ExitStack() as stack:
        # Immutable: SQLite takes no lock and creates no file beside the user's.
        address = f"{path.as_uri()}?mode=ro&immutable=1"
        if log := write_ahead_log(path):
            # Immutable mode ignores the write-ahead log, so open a copy of both files instead.
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            shutil.copyfile(log, f"{folder}/copy-wal")
            address = Path(shutil.copyfile(path, f"{folder}/copy")).as_uri()
        try:
            database = stack.enter_context(closing(sqlite3.connect(address, uri=True)))
            _harden(database)
            return _tables(file, database)
        except sqlite3.Error as error:
            raise CannotLoad(f"SQLite cannot read it ({error}). Restore it from a backup") from None


def _harden(database: sqlite3.Connection) -> None:
    """Limit the connection's time, cell size and features, since the file is untrusted."""
    deadline = time.monotonic() + READ_TIMEOUT
    database.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_CELL)
    database.text_factory = decode
    for setting in (
        "query_only = ON",
        "trusted_schema = OFF",
        "cell_size_check = ON",
        "mmap_size = 0",
    ):
        database.execute(f"PRAGMA {setting}")


def _tables(file: str, database: sqlite3.Connection) -> list[Table]:
    listed = database.execute(
        "SELECT name, rootpage > 0 FROM sqlite_master WHERE type IN ('table', 'view') "
        r"AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name"
    ).fetchall()
    tables: list[Table] = []
    for name, is_stored in listed:
        if is_stored:
            tables.append(_table(file, database, name))
            require_room(sum(len(table.places) for table in tables), 1)
    if not tables:
        raise CannotLoad("it has no stored tables")
    if skipped := [name for name, is_stored in listed if not is_stored]:
        tables[0].notes.append(f"views and virtual tables are not run: {', '.join(skipped)}")
    return tables


def _table(file: str, database: sqlite3.Connection, name: str) -> Table:
    described = database.execute(
        "SELECT name, pk, hidden FROM pragma_table_xinfo(?)", [name]
    ).fetchall()
    stored = [field for field, _, hidden in described if hidden != _VIRTUAL_COLUMN]
    columns: list[list[Value]] = [[] for _ in stored]
    cursor = database.execute(
        f"SELECT {', '.join(map(_quoted, stored))} FROM {_quoted(name)} NOT INDEXED"
    )
    while rows := cursor.fetchmany(500):
        for column, part in zip(columns, zip(*rows, strict=True), strict=True):
            column += map(_value, part) if {bytes, float} & set(map(type, part)) else part
        require_room(len(columns[0]), len(columns))

    names = [name, f"{PurePosixPath(file).stem}.{name}", f"{file}.{name}"]
    table = Table(
        names, file, dict(zip(stored, columns, strict=True)), range(1, len(columns[0]) + 1), "row"
    )
    table.key_fields = [field for field, rank, _ in sorted(described, key=lambda c: c[1]) if rank]
    references = database.execute(
        'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq', [name]
    )
    for (_, target), parts in itertools.groupby(references, key=lambda part: part[:2]):
        table.foreign_keys.append((target, {own: other for _, _, own, other in parts}))
    if len(stored) < len(described):
        table.notes.append(f"the computed columns of {name} are not run")
    strings.add_types(table)
    return table


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _value(cell: object) -> Value:
    return f"<{len(cell)} bytes of binary data>" if isinstance(cell, bytes) else to_value(cell)
