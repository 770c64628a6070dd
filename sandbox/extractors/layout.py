"""Putting a page's words into rows, and then into a layout and a reading order."""

import re
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import attrgetter
from statistics import median

from extractors.columns import Cell, in_reading_order
from extractors.direction import in_logical_order, runs_leftwards

# Gaps, as shares of the font's size.
WORD_GAP = 0.14
COLUMN_GAP = 0.9
MAX_LETTER_GAP = 0.7
MIN_NUMBERED_LINES = 4

_NOT_A_POWER = re.compile(r"[$€£¥₹][\d.,]*\d$|(?<![\d.])\d{3,}$")
# An ordinal's ending, a trade mark, a sign or "(1)" says the same when it is level.
_RAISED = re.compile(r"(?!st|nd|rd|th|TM|SM)[-−+]?\w")
_LABEL = re.compile(r"\(\w{1,4}\)|\w{1,3}[.)]|\d+(\.\d+)+\.?|[^\w\s]")
_BY_X = attrgetter("left")


@dataclass(slots=True)
class Piece:
    """A word or part of one, on a page that is turned so that it is level."""

    #: Empty for text that was left out, which still keeps its line in one piece.
    text: str
    left: float
    right: float
    baseline: float
    size: float
    #: A space is known to come before it.
    is_spaced: bool = True


@dataclass(slots=True)
class Row:
    baseline: float
    size: float
    pieces: list[Piece]


def texts_of(rows: list[Row]) -> tuple[str, str]:
    """Return the page as it is laid out, and with its columns one after another."""
    lines = [cells for row in rows if (cells := _cells(row))]
    return (_laid_out(lines), in_reading_order(lines)) if lines else ("", "")


def rows_of(pieces: Iterable[Piece]) -> list[Row]:
    """Return rows from the top down. Raised and lowered text joins the row that it belongs to."""
    strands = defaultdict[tuple[float, float], list[Piece]](list)
    for piece in pieces:
        strands[round(piece.size * 2) / 2, round(piece.baseline * 2) / 2].append(piece)
    rows: dict[float, Row] = {}
    baselines: list[float] = []
    for (size, baseline), strand in sorted(strands.items(), key=lambda s: (-s[0][0], -len(s[1]))):
        index = bisect_left(baselines, baseline)
        nearby = sorted(baselines[max(0, index - 1) : index + 1], key=lambda y: abs(y - baseline))
        if row := next((rows[y] for y in nearby if _belongs(strand, rows[y], baseline)), None):
            row.pieces += strand
        else:
            rows[baseline] = Row(baseline, max(size, 1), strand)
            insort(baselines, baseline)
    for row in rows.values():
        row.pieces.sort(key=_BY_X)
    return [rows[baseline] for baseline in reversed(baselines)]


def _belongs(strand: list[Piece], row: Row, baseline: float) -> bool:
    distance, size = abs(row.baseline - baseline), strand[0].size
    if distance <= 0.2 * size:
        return True
    return distance <= 0.55 * min(row.size, 1.8 * size) and not any(
        min(one.right, other.right) - max(one.left, other.left) > 0.3 * size
        for one in strand
        for other in row.pieces
        if other.text.strip("_")
    )


def remove_line_numbers(rows: list[Row]) -> bool:
    """Remove a margin's numbers, if they count the lines of running text. Say if there were any."""
    words = [_first_number(row) for row in rows]
    numbered = [(row, digits) for row, digits in zip(rows, words, strict=True) if digits]
    if len(numbered) < MIN_NUMBERED_LINES:
        return False
    edge = median(digits[-1].right for _, digits in numbered)
    numbered = [(row, digits) for row, digits in numbered if digits[0].left < edge]
    numbers = [int("".join(piece.text for piece in digits)) for _, digits in numbered]
    steps = {after - before for before, after in pairwise(numbers)}
    if len(numbers) < MIN_NUMBERED_LINES or steps not in ({1}, {5}):
        return False
    # The rows of a table and the items of a list start with capitals or figures.
    starts = [row.pieces[len(digits) :][:1] for row, digits in numbered]
    is_running = sum(not start or start[0].text[:1].islower() for start in starts)
    # A transcript's lines start with capitals too, but its numbers are evenly spaced from 1.
    pitches = [above.baseline - below.baseline for (above, _), (below, _) in pairwise(numbered)]
    is_ruled = numbers[0] == 1 and len(numbers) >= 20 and max(pitches) - min(pitches) < 2
    if is_running < len(numbers) * (0.1 if is_ruled else 0.3):
        return False
    is_table = sum(len(_cells(row)) > 2 for row, _ in numbered) > len(numbers) / 2
    if is_table or all(start and start[0].left - edge < 0.4 * start[0].size for start in starts):
        return False
    for row, digits in numbered:
        del row.pieces[: len(digits)]
    return True


def _first_number(row: Row) -> list[Piece]:
    """Return the pieces of a row's first word, if that is a whole number."""
    word = row.pieces[:1]
    for piece in row.pieces[1:5]:
        if piece.left - word[-1].right > WORD_GAP * piece.size:
            break
        word.append(piece)
    return word if re.fullmatch("[0-9]{1,4}", "".join(piece.text for piece in word)) else []


def _cells(row: Row) -> list[Cell]:
    """Divide a row at its wide gaps."""
    groups: list[list[Piece]] = []
    right = float("-inf")
    for piece in row.pieces:
        gap = piece.left - right
        # A currency sign stands at its cell's left edge, close to the figure before it.
        is_sign = piece.text in ("$", "€", "£") and gap > COLUMN_GAP / 2 * piece.size
        if is_sign or gap > COLUMN_GAP * piece.size:
            groups.append([])
        elif _repeats(groups[-1][-1], piece):
            continue
        groups[-1].append(piece)
        right = max(right, piece.right)
    cells = []
    for group in groups:
        if text := in_logical_order(_joined(group)):
            is_label = bool(_LABEL.fullmatch(text))
            cells.append(
                Cell(text, group[0].left, group[-1].right, row.baseline, row.size, is_label)
            )
    return cells


def _repeats(last: Piece, piece: Piece) -> bool:
    """Whether the same text is drawn again, for a shadow or to look bold."""
    return last.text == piece.text and piece.left - last.left < 0.1 * piece.size


def _joined(pieces: list[Piece]) -> str:
    inside_words = _letter_spacing(pieces)
    text, base, shift = pieces[0].text, pieces[0], 0
    for index, (last, piece) in enumerate(pairwise(pieces), 1):
        gap = (piece.left - last.right) / (max(piece.size, last.size) or 1)
        is_apart = (piece.is_spaced or gap > WORD_GAP) and index not in inside_words
        if not shift and piece.baseline == base.baseline:
            text, base = text + (" " if is_apart else "") + piece.text, piece
            continue
        rise, was_shifted = (piece.baseline - base.baseline) / (base.size or 1), shift
        is_small = piece.size < 0.9 * base.size
        shift = 0
        if abs(rise) > (0.1 if is_small else 0.25) and piece.size < 1.1 * base.size:
            shift = 1 if rise > 0 else -1
        if not shift or (is_apart and not is_small):
            base, shift = piece, 0
        if shift and shift != was_shifted:
            text += " " if is_apart else ""
            text += _shift_mark(text, pieces[index : index + 2], shift)
        elif is_apart or _ends_a_mark(last, piece, was_shifted != shift):
            text += " "
        text += piece.text
    return " ".join(text.split())


def _shift_mark(before: str, shifted: Sequence[Piece], shift: int) -> str:
    """Return what goes before raised or lowered text, so that 10^6 is not read as 106."""
    text = shifted[0].text
    if shift < 0:
        return "_" if before[-1:].isdigit() and text[:1].isdigit() else ""
    if not _RAISED.match("".join(piece.text for piece in shifted)):
        return ""
    # After a price or a year it is a footnote's mark, and no part of the figure.
    return " ^" if _NOT_A_POWER.search(before) else "^"


def _ends_a_mark(last: Piece, piece: Piece, is_level_again: bool) -> bool:
    """Whether a footnote's mark, or other small text, would run into what follows it."""
    is_raised = last.baseline - piece.baseline > 0.15 * piece.size
    is_number = is_level_again and last.text[-1:].isdigit() and piece.text[:1].isdigit()
    return is_number or (is_raised and last.size < piece.size and piece.text[:1].isalnum())


def _letter_spacing(pieces: list[Piece]) -> set[int]:
    """Return the indexes of letters that only letter spacing parts from the one before."""
    found: set[int] = set()
    for is_single, group in groupby(enumerate(pieces), lambda pair: len(pair[1].text) == 1):
        run = list(group) if is_single else []
        if len(run) < 3 or sum(piece.text.isalpha() for _, piece in run) * 2 <= len(run):
            continue
        gaps = {n: (b.left - a.right) / (b.size or 1) for (_, a), (n, b) in pairwise(run)}
        usual = sorted(gaps.values())[len(gaps) // 3]
        narrow = {index for index, gap in gaps.items() if gap < usual + WORD_GAP}
        # With typed spaces that are all alike, as in "A B C D", nothing shows that it is a word.
        is_typed = all(pieces[index].is_spaced for index in narrow)
        if WORD_GAP / 2 < usual < MAX_LETTER_GAP and not (is_typed and len(narrow) == len(gaps)):
            found |= narrow
    return found


def _laid_out(lines: list[list[Cell]]) -> str:
    cells = [cell for line in lines for cell in line]
    margin = min(cell.left for cell in cells)
    width = sum(cell.right - cell.left for cell in cells) / sum(len(cell.text) for cell in cells)
    output, above = [], lines[0][0].baseline
    for line in lines:
        if above - line[0].baseline > 1.7 * line[0].size:
            output.append("")
        above, text = line[0].baseline, ""
        if runs_leftwards("".join(cell.text for cell in line)):
            output.append("   ".join(cell.text for cell in reversed(line)))
            continue
        for last, cell in zip([None, *line], line, strict=False):
            column = min(round((cell.left - margin) / max(width, 2)), 500)
            if last and last.is_label and cell.left - last.right < 1.5 * cell.size:
                text += " "
            else:
                text = (text + "   " if last else "").ljust(column)
            text += cell.text
        output.append(text)
    return "\n".join(output)
