"""What gives a passage its meaning: how its source opens, what it stands under, and its neighbours.

All are the source's own lines, chosen by their look, in the same way for every format.
"""

import re
from functools import lru_cache

from lockedroom.common.text import shorten
from lockedroom.documents.views import BREAK, CELL, View
from lockedroom.verdicts.excerpts import Excerpt
from lockedroom.verdicts.windows import Window

# In characters.
OPENING = 300
HEADER_ROW = 1000
BEFORE = 200
AFTER = 150
LINE_ABOVE = 200
LOOK_BACK = 12_000

_YEAR = r"\b(?:19|20)\d\d\b"
# Each kind of line that governs what follows it.
_GOVERNING = [
    re.compile(pattern)
    for pattern in (
        # Headings: marked, numbered, and in capitals.
        r"^(?:#+ |(?i:article|section|item|note|schedule|exhibit) [\dIVXA-Z]+\b)",
        r"^\d{1,2}(?:\.\d{1,2})+\.? +[A-Z]|^\d{1,2}\. +[A-Z]",
        r"^(?=.*[A-Z]{4})[^a-z]{4,80}$",
        # A lead-in.
        r"(?::|:-|—)$",
        # A table's units, and its periods.
        r"(?i)\bin (?:thousands|millions|billions)\b|\b000s\b|'000",
        rf"{_YEAR}.*(?:  |\|).*{_YEAR}",
        r"(?i)\b(?:years?|months|weeks|quarters?) ended\b[^.]*$",
        # A mail's sender and date.
        r"^[> ]*From: ",
        r"^[> ]*(?:Date|Sent): ",
    )
]


def surroundings_of(window: Window, start: int, end: int, excerpt: Excerpt) -> dict[str, str]:
    """Return the texts to show with the excerpt of `window.text[start:end]`, by their names."""
    text, view = window.text, window.view
    first, last = _past(text, start, -1, excerpt[0]), _past(text, end, 1, excerpt[2])
    earlier = _lines(text[max(0, first - LOOK_BACK) : first])
    near, room = len(earlier), BEFORE
    while near and len(earlier[near - 1]) <= room:
        near, room = near - 1, room - len(earlier[near - 1])
    before = "\n".join(earlier[near:])
    if earlier and not before:
        before = f"…{earlier[-1][-BEFORE:]}"
    opening = _opening(view, text[:first]) if window.holds(0, 0) else _opening_of_long(view)
    if opening and opening in before:
        opening = ""
    above = [*_top_of_table(view, text, first), *_governing(earlier, near)]
    above = [line for line in dict.fromkeys(above) if line not in opening and line not in before]
    found = {
        "source_opens_with": opening,
        "lines_further_above": "\n".join(above),
        "before": before,
        "after": shorten("\n".join(_lines(text[last : last + 8 * AFTER])), AFTER),
    }
    return {name: each for name, each in found.items() if each}


def _past(text: str, position: int, step: int, shown: str) -> int:
    """Move past the part of an excerpt that starts at `position`, whose spacing may differ."""
    left = sum(map(str.isalnum, shown))
    while 0 <= (index := position - (step < 0)) < len(text):
        if not left and (text[index].isspace() or text[index].isalnum()):
            break
        left -= text[index].isalnum()
        position += step
    return position


def _lines(text: str) -> list[str]:
    lines = text.replace(CELL, " | ").replace(BREAK, "\n").splitlines()
    return [re.sub(r"\s{3,}", "  ", line.strip()) for line in lines if line.strip()]


def _opening(view: View, text: str) -> str:
    lines = _lines(text[: 4 * HEADER_ROW])
    # A wide table's header is shown whole.
    width = min(len(lines[0]) + 1, HEADER_ROW) if lines and view.shape == "rows" else 0
    return shorten("\n".join(lines), max(OPENING, width))


@lru_cache(maxsize=2)
def _opening_of_long(view: View) -> str:
    return _opening(view, next(iter(view.blocks())))


def _top_of_table(view: View, text: str, position: int) -> list[str]:
    """Return the first rows of the sheet, or of the table of cells, that `position` is in."""
    if view.shape == "rows":
        top = text.rfind(BREAK, 0, position) + 1
        rows = _lines(text[top : min(position, top + 3 * HEADER_ROW)])[:3] if top else []
    else:
        *lines, start_of_own = text[max(0, position - 10 * LOOK_BACK) : position].split("\n")
        own, top = (
            start_of_own + text[position : position + HEADER_ROW].partition("\n")[0],
            len(lines),
        )
        while top and all(CELL in row or "|" in row for row in (own, lines[top - 1])):
            top -= 1
        rows = _lines("\n".join(lines[top : top + 2]))
    return [shorten(row, HEADER_ROW) for row in rows]


def _governing(lines: list[str], shown_from: int) -> list[str]:
    """Return the nearest line of each kind, in order, but for those that are shown anyway."""
    chosen = set()
    for pattern in _GOVERNING:
        upwards = (n for n in reversed(range(len(lines))) if pattern.search(_ends(lines[n])))
        chosen.add(next(upwards, shown_from))
    return [_ends(lines[n]) for n in sorted(chosen) if n < shown_from]


def _ends(line: str) -> str:
    """Shorten a paragraph to its heading and its lead-in."""
    half = LINE_ABOVE // 2
    return line if len(line) <= LINE_ABOVE else f"{line[:half]}…{line[-half:]}"
