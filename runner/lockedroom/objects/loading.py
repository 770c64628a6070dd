"""Reading each of a case's files with the loader for its format."""

import io
import posixpath
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from lockedroom.cases import Case
from lockedroom.cases.databases import SIGNATURE, main_file
from lockedroom.common.settings import show_size
from lockedroom.common.text import SAMPLE_SIZE, as_text, encoding_of, shorten
from lockedroom.objects.loaders import database, delimited, documents, json_files
from lockedroom.objects.loaders.table import CannotLoad, Table, TooLarge, require_room
from lockedroom.objects.store import ObjectStore, Problem

MAX_BYTES = 1 << 30
TOP_FOLDER = "documents"
_LOADERS = {
    ".csv": delimited.load,
    ".tsv": delimited.load,
    ".json": json_files.load,
    ".jsonl": json_files.load_lines,
    ".ndjson": json_files.load_lines,
}


class Extracted(NamedTuple):
    """What was read from a document, or from a member of an archive."""

    #: None for an archive, whose members have entries of their own.
    text: Path | None
    #: Returns each of its sheets as CSV, by name, with every row on the line of its number.
    sheets: Callable[[], dict[str, str]] = dict


def read_tables(case: Case, store: ObjectStore, extracted: Mapping[str, Extracted]) -> list[Table]:
    """Load the case's files as tables. Raises TooLarge if the case exceeds a size limit.

    Problems, and the files that cannot be loaded, are recorded in `store`.
    """
    files = list(_loadable(case, store, extracted))
    if sum(path.stat().st_size for _, path, _ in files) > MAX_BYTES:
        raise TooLarge(f"more than {show_size(MAX_BYTES)} of text and tables")
    tables: list[Table] = []
    folders: dict[str, Table] = {}
    objects = cells = 0
    for file, path, is_database in files:
        try:
            if is_database:
                loaded = database.load(file, path)
            elif file in extracted and (sheets := extracted[file].sheets()):
                loaded = _sheets(file, sheets, store.problems)
            else:
                loaded = _read(path, file, folders, store.problems)
        except (CannotLoad, OSError, RecursionError) as error:
            reason = "it is nested too deeply" if isinstance(error, RecursionError) else error
            store.unloaded.append(file)
            store.problems.append(Problem(file, f"Not loaded: {reason}."))
            continue
        tables += loaded
        store.problems += [
            Problem(file, f"{note[0].upper()}{note[1:]}{'' if note.endswith('?') else '.'}", "note")
            for t in loaded
            for note in t.notes
        ]
        store.problems += [
            Problem(
                file,
                f"{t.names[0]}.{name} is of mixed type, so text: '{shorten(cell, 40)}'.",
            )
            for t in loaded
            for name, cell in t.mixed.items()
        ]
        objects += sum(len(table.places) for table in loaded)
        cells += sum(len(table.places) * len(table.columns) for table in loaded)
        require_room(objects, cells / max(objects, 1))
    return tables + [table.pad() for table in folders.values()]


def _loadable(
    case: Case, store: ObjectStore, extracted: Mapping[str, Extracted]
) -> Iterator[tuple[str, Path, bool]]:
    """Yield each name that can be loaded, the file to read, and whether that is a database."""
    databases = set()
    for file in case.paths():
        with (case.root / file).open("rb") as reader:
            start = reader.read(SAMPLE_SIZE)
        if start.startswith(SIGNATURE):
            databases.add(file)
            yield file, case.root / file, True
        elif main_file(case.root, file) in databases or file in extracted:
            continue
        elif encoding_of(start):
            yield file, case.root / file, False
        else:
            store.unloaded.append(file)
            store.problems.append(
                Problem(file, "Not loaded: it is binary. --tools shell can read it.", "note")
            )
    for name, (text, _) in extracted.items():
        if text and name not in databases:
            yield name, text, False


def _sheets(file: str, sheets: dict[str, str], problems: list[Problem]) -> list[Table]:
    tables = []
    for name, text in sheets.items():
        try:
            (table,) = delimited.load(file, io.StringIO(text))
        except CannotLoad as fault:
            problems.append(Problem(file, f"The sheet {name} was not loaded, since {fault}."))
            continue
        table.names, table.place_name, table.sheet = [name, f"{file}/{name}"], "row", name
        tables.append(table)
    return tables


def _read(path: Path, file: str, folders: dict[str, Table], problems: list[Problem]) -> list[Table]:
    with path.open("rb") as reader:
        text = as_text(reader)
        if text is None:
            raise CannotLoad("it changed while it was read")
        if loader := _LOADERS.get(posixpath.splitext(file)[1].lower()):
            return loader(file, text)
        content = text.read()
    try:
        record = documents.load(file, content)
    except CannotLoad as fault:
        problems.append(Problem(file, f"Loaded with its front matter in its body, since {fault}."))
        record = documents.load(file, content, has_front_matter=False)
    folder = posixpath.dirname(file)
    if folder not in folders:
        folders[folder] = Table.of_records([folder or TOP_FOLDER, f"{folder or '.'}/"], None, "")
        folders[folder].key_fields = ["path"]
    folders[folder].add(1, record)
    return []
