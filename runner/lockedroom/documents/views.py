"""The interface through which the verifier reads the text of any source."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

# In a view's text, this stands between two cells of a row.
CELL = "\x1f"
# And this stands between two passages that no quote may join, such as a body and a comment.
BREAK = "\x1e"


@dataclass(frozen=True)
class Place:
    line: int | None = None
    page: int | None = None
    location: str | None = None
    ocr: bool = False


def _at_line(line: int, _cell: int) -> Place:
    return Place(line=line, location=f"line {line}")


@dataclass(frozen=True, eq=False)
class View:
    """One way to read a source, such as with its markup or without. A quote may match any."""

    #: Yields the text, in pieces of any size.
    blocks: Callable[[], Iterable[str]]
    #: Takes a line's number, from 1, and a cell's number in that line, from 0.
    place: Callable[[int, int], Place] = _at_line
    #: prose: sentences run over lines. rows: each line stands alone. layout: a page as it is
    #: printed, where a line may hold several columns.
    shape: Literal["prose", "rows", "layout"] = "prose"
    #: The ways in which a quote may write `CELL`. Excerpts use the first.
    separators: tuple[str, ...] = (" | ", " ")
    #: Removes the markup from the text on one side of a quote, to see if the quote cuts a word.
    without_markup: Callable[[str], str] = str
    #: Removes from a quote what the model may have copied, and this view leaves out.
    clean_quote: Callable[[str], str] = str
    #: True if `CELL` marks every cell, so that a bar, a tab or a wide gap is only text.
    marks_all_cells: bool = False


@dataclass(frozen=True)
class Source:
    #: As a citation writes it, such as `box.zip/a/b.docx`.
    name: str
    #: The case's own file that holds it, such as `box.zip`.
    file: str
    views: tuple[View, ...]
