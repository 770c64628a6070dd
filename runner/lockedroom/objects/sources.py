"""Making objects quotable, and giving documents' text to the object loader."""

import csv
import io
from functools import partial

from lockedroom.common.jsonish import dumps
from lockedroom.documents.catalog import Sources
from lockedroom.documents.document import HIDDEN_SHEET, SheetRow, collapse_spaces
from lockedroom.documents.extraction import Extraction
from lockedroom.documents.markup import without_json_escapes
from lockedroom.documents.views import CELL, Place, Source, View
from lockedroom.objects.loading import Extracted
from lockedroom.objects.store import Collection


def source_of_record(collection: Collection, row: int) -> Source:
    """Offer an object's fields by name, its values alone, and the JSON that `get` shows."""
    fields, origin = collection.fields_of(row), collection.source_of(row)
    values = [value if isinstance(value, str) else dumps(value) for value in fields.values()]
    named = CELL.join(f"{name}: {value}" for name, value in zip(fields, values, strict=True))
    location = f"{collection.place_name} {collection.places[row]}" if collection.file else None
    if collection.sheet:
        location = f"{collection.sheet} {location}"
    place = Place(line=origin.get("line"), location=location)

    def view(text: str) -> View:
        return View(
            lambda: [text],
            lambda _line, _cell: place,
            "rows" if collection.file else "prose",
            without_markup=without_json_escapes,
        )

    views = view(named), view(CELL.join(values)), view(dumps(fields))
    return Source(collection.id_of(row), origin["file"], views)


def documents_for_objects(sources: Sources) -> dict[str, Extracted]:
    archives = {item.file for item in sources.items.values() if item.name != item.file}
    extracted = dict.fromkeys(sorted(archives), Extracted(None))
    for name in sources.items:
        if text := sources.case.text_of(name):
            extraction = sources.extractions.get(name)
            extracted[name] = Extracted(text, partial(_sheets, extraction))
    return extracted


def _sheets(extraction: Extraction | None) -> dict[str, str]:
    parts = extraction.load().parts if extraction and extraction.text else []
    sheets = {part.location: part for part in parts if part.kind == "sheet" and part.rows}
    tables = {}
    for name, sheet in sheets.items():
        # Hidden cells need their headings, so they come with the rest of their sheet.
        shown = sheets.get(name.removesuffix(HIDDEN_SHEET), sheet)
        rows: dict[int, list[tuple[str, str]]] = {}
        for part in (sheet,) if shown is sheet else (shown, sheet):
            for row in part.rows:
                rows.setdefault(row[0], []).extend(part.plain_cells(row))
        tables[name] = _as_csv(sorted(rows.items()))
    return tables


def _as_csv(rows: list[SheetRow]) -> str:
    used = {column for _, cells in rows for column, _ in cells}
    columns = sorted(used, key=lambda letters: (len(letters), letters))
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
    last_row = 0
    for number, cells in rows:
        text.write("\n" * min(number - last_row - 1, 1 << 20))
        values = dict(cells)
        writer.writerow(collapse_spaces(values.get(column, "")) for column in columns)
        last_row = number
    return text.getvalue()
