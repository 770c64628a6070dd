"""The order in which a page is read: down each column, and then the next."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from extractors.direction import runs_leftwards

MIN_GUTTER = 4.0
MAX_DEPTH = 50

_Span = tuple[float, float]


class Cell(NamedTuple):
    """The words of a row between two wide gaps."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    #: A clause's number or a bullet, which is read with what follows it.
    is_label: bool


_Lines = list[list[Cell]]


def in_reading_order(lines: _Lines) -> str:
    """Return the text of these rows, with a blank line after each paragraph and column."""
    blocks = _blocks([_with_labels_joined(line) for line in lines], MAX_DEPTH)
    return "\n\n".join(map(_text, blocks))


def _with_labels_joined(line: list[Cell]) -> list[Cell]:
    joined = line[:1]
    for cell in line[1:]:
        last = joined[-1]
        if last.is_label and cell.text[0].isalpha() and cell.left - last.right < 4 * cell.size:
            joined[-1] = cell._replace(text=f"{last.text} {cell.text}", left=last.left)
        else:
            joined.append(cell)
    return joined


def _blocks(lines: _Lines, depth: int) -> Iterator[_Lines]:
    """Cut the rows into bands that share a gutter, and each band into its columns."""
    plain: _Lines = []
    index = 0
    while index < len(lines):
        spans = _merged([], lines[index])
        if len(spans) == 1 or not depth:
            plain.append(lines[index])
            index += 1
            continue
        band = [lines[index]]
        index += 1
        while index < len(lines) and (wider := _extended(spans, band[-1], lines[index])):
            spans = wider
            band.append(lines[index])
            index += 1
        if len(band) == 1 and all(b.left - a.right < 3 * a.size for a, b in pairwise(band[0])):
            # The wide spaces of one justified line.
            plain += band
            continue
        # One column may start higher than the others, as a wrapped header does.
        while plain and (wider := _extended(spans, band[0], plain[-1])):
            spans = wider
            band.insert(0, plain.pop())
        if plain:
            yield plain
        plain = []
        for column in _columns(band, spans):
            yield from _blocks(column, depth - 1)
    if plain:
        yield plain


def _extended(spans: list[_Span], edge: list[Cell], line: list[Cell]) -> list[_Span] | None:
    """Return a band's spans with one more row, unless that row is far off or closes its gutters."""
    if abs(edge[0].baseline - line[0].baseline) > 4 * max(edge[0].size, line[0].size):
        return None
    wider = _merged(spans, line)
    gutters = [(left[1], right[0]) for left, right in pairwise(wider)]
    return wider if any(spans[0][0] < a and b < spans[-1][1] for a, b in gutters) else None


def _merged(spans: list[_Span], line: list[Cell]) -> list[_Span]:
    merged: list[_Span] = []
    for left, right in sorted([*spans, *((cell.left, cell.right) for cell in line)]):
        if merged and left - merged[-1][1] < MIN_GUTTER:
            merged[-1] = merged[-1][0], max(right, merged[-1][1])
        else:
            merged.append((left, right))
    return merged


def _columns(band: _Lines, spans: list[_Span]) -> list[_Lines]:
    columns = [
        [cells for line in band if (cells := [c for c in line if left <= c.left <= right])]
        for left, right in spans
    ]
    is_leftwards = runs_leftwards("".join(cell.text for line in band for cell in line))
    return columns[::-1] if is_leftwards else columns


def _text(lines: _Lines) -> str:
    output, above = [], lines[0][0].baseline
    for line in lines:
        if above - line[0].baseline > 1.7 * line[0].size:
            output.append("")
        output.append(" ".join(cell.text for cell in line))
        above = line[0].baseline
    return "\n".join(output)
