"""A document's text, as the extractors give it and as the agent reads it."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from pydantic import BaseModel

#: A row's number, and each cell that is not empty: its column's letter or name, and its text.
SheetRow = tuple[int, list[tuple[str, str]]]


#: Ends the location of the part that holds a sheet's hidden cells.
HIDDEN_SHEET = " (hidden)"


class Part(BaseModel):
    """A page, a slide, a sheet, a comment or another stretch of a document with one location."""

    #: For people: `page 3`, `slide 4`, `comment 1, by Ada`, or a sheet's or a table's name.
    location: str = ""
    page: int | None = None
    ocr: bool = False
    #: It is on a page but outside its running text, as a comment or hidden text is.
    aside: bool = False
    #: The document's own words and nothing else. A tab separates the cells of a table's row.
    text: str = ""
    #: For a page: `text` keeps its layout, and this has its columns one after another.
    reading_order: str | None = None
    #: A spreadsheet's sheet or a database's table has `rows` in place of `text`.
    kind: Literal["text", "sheet", "table"] = "text"
    rows: list[SheetRow] = []
    #: By a cell's name, such as `C2`: its number, where its format shows that in another way.
    values: dict[str, str] = {}
    #: By a cell's name: its formula, and its value if the format rounds it.
    remarks: dict[str, str] = {}

    def plain_cells(self, row: SheetRow) -> list[tuple[str, str]]:
        """Return a row's cells with their numbers unformatted."""
        number, cells = row
        return [(column, self.values.get(f"{column}{number}", text)) for column, text in cells]

    def remarked_cells(self, row: SheetRow) -> list[tuple[str, str]]:
        """Return a row's cells, each with its remark in square brackets."""
        number, cells = row
        remarks = (self.remarks.get(f"{column}{number}") for column, _ in cells)
        return [
            (column, f"{text} [{remark}]" if remark else text)
            for (column, text), remark in zip(cells, remarks, strict=True)
        ]


class Gap(BaseModel):
    """Something that has no text. With no location, it is the whole file."""

    location: str = ""
    reason: str


class Document(BaseModel):
    parts: list[Part] = []
    #: What a reader should know, such as that tracked changes were applied.
    notes: list[str] = []
    gaps: list[Gap] = []
    #: True if its HTML has struck or hidden text, which would look current in the raw file.
    source_misleads: bool = False


class Line(NamedTuple):
    """A line of a document's file under /case-text."""

    #: None for a marker or a note that we added.
    part: Part | None
    text: str
    row: SheetRow | None = None

    @property
    def shown(self) -> str:
        return self.text.replace("\t", " | ") + "\n"


def lines_of(document: Document) -> Iterator[Line]:
    """Yield the text with its locations marked in square brackets."""
    for note in document.notes:
        yield Line(None, f"[note: {collapse_spaces(note)}]")
    for gap in document.gaps:
        where = collapse_spaces(gap.location or "the file")
        yield Line(None, f"[not read: {where}: {collapse_spaces(gap.reason)}]")
    for part in document.parts:
        if label := marker_of(part):
            yield Line(None, label)
        for row in part.rows:
            yield Line(part, _row_text(part, row), row)
        for text in part.text.rstrip().split("\n") if part.text.strip() else ():
            yield Line(part, text)


def marker_of(part: Part) -> str:
    kind = "" if part.kind == "text" else f"{part.kind} "
    label = kind + collapse_spaces(part.location)
    if part.ocr:
        label = f"{label}, OCR" if label else "OCR"
    return f"[{label}]" if label else ""


def collapse_spaces(text: str) -> str:
    return " ".join(text.split())


def _row_text(part: Part, row: SheetRow) -> str:
    number, cells = row
    name = collapse_spaces(part.location)
    if part.kind == "table":
        return f"[{name} row {number}] " + " | ".join(
            collapse_spaces(f"{c}: {text}") for c, text in cells
        )
    return " | ".join(
        f"[{'' if index else name + '!'}{column}{number}] {collapse_spaces(text)}"
        for index, (column, text) in enumerate(part.remarked_cells(row))
    )
