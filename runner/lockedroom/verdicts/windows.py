"""Reading a view of any size in overlapping windows, each ready to be searched."""

import bisect
import itertools
from collections.abc import Iterable, Iterator
from functools import cached_property

from lockedroom.documents.views import CELL, Place, View
from lockedroom.verdicts.folding import letters

SIZE = 1 << 20
# Longer than any passage, with the text that is shown around it.
OVERLAP = 64 << 10
# A passage this near to an edge that is not the text's own is left to the neighbouring window.
MARGIN = 4 << 10
# Counts of letters and of lines are kept for every so many characters.
SEGMENT = 256
LINE_SEGMENT = 16 << 10
# Views are kept between quotes, up to this many characters in all.
MAX_CACHED = 8 << 20


class Window:
    def __init__(
        self, view: View, text: str, lines_before: int, is_first: bool, is_last: bool
    ) -> None:
        self.view = view
        self.text = text
        self.letters = letters(text)
        self._lines_before = lines_before
        self._span = (0 if is_first else MARGIN, len(text) - (0 if is_last else MARGIN))

    def holds(self, start: int, end: int) -> bool:
        return self._span[0] <= start and end <= self._span[1]

    def position_of(self, letter: int) -> int:
        """Return the index in `text` of the character that gave `letters[letter]`."""
        segment = bisect.bisect_right(self._letters_before, letter) - 1
        position, count = segment * SEGMENT, self._letters_before[segment]
        sizes = range(1, SEGMENT + 1)
        return position + bisect.bisect_right(
            sizes,
            letter - count,
            key=lambda size: len(letters(self.text[position : position + size])),
        )

    def letters_before(self, position: int) -> int:
        segment, offset = divmod(position, SEGMENT)
        return self._letters_before[segment] + len(letters(self.text[position - offset : position]))

    def place_of(self, position: int) -> Place:
        segment, offset = divmod(position, LINE_SEGMENT)
        line = self._lines_at[segment] + self.text.count("\n", position - offset, position) + 1
        cell = self.text.count(CELL, self.text.rfind("\n", 0, position) + 1, position)
        return self.view.place(line, cell)

    @cached_property
    def _lines_at(self) -> list[int]:
        starts = range(0, len(self.text), LINE_SEGMENT)
        counts = (self.text.count("\n", start, start + LINE_SEGMENT) for start in starts)
        return list(itertools.accumulate(counts, initial=self._lines_before))

    @cached_property
    def _letters_before(self) -> list[int]:
        starts = range(0, len(self.text), SEGMENT)
        sizes = (len(letters(self.text[start : start + SEGMENT])) for start in starts)
        return list(itertools.accumulate(sizes, initial=0))


class WindowCache:
    """Gives a view's windows, and keeps those of small views for the next quote."""

    def __init__(self) -> None:
        self._kept: dict[View, list[Window]] = {}

    def windows(self, view: View) -> Iterable[Window]:
        if view not in self._kept:
            rest, start, size = _windows(view), [], 0
            for window in rest:
                start.append(window)
                size += len(window.text)
                if size > MAX_CACHED // 2:
                    return _draining(start, rest)
            kept_size = sum(len(each.text) for windows in self._kept.values() for each in windows)
            if kept_size + size > MAX_CACHED:
                self._kept.clear()
            self._kept[view] = start
        return self._kept[view]


def _draining(start: list[Window], rest: Iterator[Window]) -> Iterator[Window]:
    while start:
        yield start.pop(0)
    yield from rest


def _windows(view: View) -> Iterator[Window]:
    pieces = (
        block[start : start + 2 * SIZE]
        for block in view.blocks()
        for start in range(0, len(block), 2 * SIZE)
    )
    text, lines_before, is_first = "", 0, True
    for piece in pieces:
        if len(text) >= SIZE:
            yield Window(view, text, lines_before, is_first, is_last=False)
            lines_before += text.count("\n", 0, len(text) - OVERLAP)
            text, is_first = text[-OVERLAP:], False
        text += piece
    yield Window(view, text, lines_before, is_first, is_last=True)
