"""Giving types to a column of text. The whole column decides, and not each cell."""

import datetime
import re
from collections.abc import Callable, Collection
from contextlib import suppress

from lockedroom.objects.values import Mark, Value

Typed = dict[str, Value]

# Longer runs of digits are codes, and would not survive as floats.
MAX_DIGITS = 15
_WHOLE = r"[-−]?(0|[1-9]\d*|[1-9]\d{{0,2}}([{grouping}]\d{{3}})+)"
_GAPS = " \u00a0\u202f'’"
_NUMBERS = {
    mark: re.compile(
        _WHOLE.format(grouping=other + _GAPS) + rf"([{mark}]\d+)?([eE][-+]\d\d?)?", re.ASCII
    )
    for mark, other in (".,", ",.")
}
_LOCAL_DATE = re.compile(
    r"(\d{1,2})([./-])(\d{1,2})\2(\d{4})(?: (\d{1,2}:\d\d(?::\d\d)?)( ?[AP]M)?)?", re.ASCII
)
# Network addresses and telephone numbers, which look like numbers with their thousands marked.
_CODE = re.compile(r"\d{1,3}(\.\d{1,3}){3}|\d{3}( \d{3}){2,}")
_ACCOUNTANTS_MINUS = re.compile(r"^\(([\d.,]+)\)$|^([\d.,]+)-$")
_SPELLED_DATES = ("%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")
_BOOLEANS: Typed = {"true": Mark.TRUE, "false": Mark.FALSE}


class Ambiguous(Exception):
    def __init__(self, cell: str, readings: str) -> None:
        super().__init__(f"'{cell}' may be {readings}")


def typed(cells: Collection[str], decimal_mark: str | None) -> Typed:
    """The value of each distinct, non-empty cell, or nothing if they are text. Raises Ambiguous."""
    if all(cell.lower() in _BOOLEANS for cell in cells):
        return {cell: _BOOLEANS[cell.lower()] for cell in cells}
    if marks := decimal_marks(cells):
        first = _numbers(cells, decimal_mark if decimal_mark in marks else marks[0])
        if len(marks) == 2 and decimal_mark is None and not all(map(str.isdigit, cells)):
            second = _numbers(cells, marks[1])
            for cell in sorted(cell for cell in first if first[cell] != second.get(cell)):
                raise Ambiguous(cell, f"{first[cell]} or {second[cell]}")
        for cell in sorted(c for c in cells if "." in c and c + "0" in cells and first):
            raise Ambiguous(f"{cell}0", f"the number {cell}, or a label apart from '{cell}'")
        return first
    if all(re.fullmatch(r"\d{1,2}:\d\d(:\d\d)?", cell) for cell in cells):
        return {cell: cell if cell[2] == ":" else f"0{cell}" for cell in cells}
    if all(re.fullmatch(r"\d{1,2}([./])\d{1,2}\1\d\d", cell) for cell in cells):
        raise Ambiguous(min(cells), "a date in any of three orders")
    if all(map(_LOCAL_DATE.fullmatch, cells)):
        return _dates(cells)
    for form in _SPELLED_DATES:
        with suppress(ValueError):
            return {
                cell: datetime.datetime.strptime(cell, form).date().isoformat() for cell in cells
            }
    if all(_ACCOUNTANTS_MINUS.fullmatch(cell) or cell[-1].isdigit() for cell in cells):
        signed = {cell: _ACCOUNTANTS_MINUS.sub(r"-\1\2", cell) for cell in cells}
        if decimal_marks(set(signed.values())):
            values = typed(set(signed.values()), decimal_mark)
            return {cell: values[plain] for cell, plain in signed.items() if values}
    return {}


def stray_text(cells: Collection[str]) -> str | None:
    """A cell that keeps a column of what look like numbers from being one."""
    words = [cell for cell in cells if not re.fullmatch(r"[-+]?[\d.,]+", cell)]
    are_amounts = all(
        re.fullmatch(r"-?[$€£¥] ?-?[\d.,]+|-?[\d.,]+ ?[$€£%]", word) for word in words
    )
    return min(words) if words and (are_amounts or len(words) * 2 < len(cells)) else None


def decimal_marks(cells: Collection[str]) -> list[str]:
    """The marks with which every cell is a number."""
    if all(map(str.isdigit, cells)):
        return list(_NUMBERS) if all(map(_NUMBERS["."].fullmatch, cells)) else []
    if all(map(_CODE.fullmatch, cells)):
        return []
    return [mark for mark, number in _NUMBERS.items() if all(map(number.fullmatch, cells))]


def _numbers(cells: Collection[str], mark: str) -> Typed:
    plain = str.maketrans({**dict.fromkeys(".," + _GAPS), mark: ".", "−": "-"})
    values: Typed = {}
    for cell in cells:
        digits = cell if cell.isdigit() else cell.translate(plain)
        is_whole = digits.lstrip("-").isdigit()
        if is_whole and len(digits) > MAX_DIGITS:
            return {}
        values[cell] = int(digits) if is_whole else float(digits)
    return values


def _dates(cells: Collection[str]) -> Typed:
    """As ISO text, which sorts and compares rightly."""
    readings = []
    orders: tuple[Callable[[int, int], tuple[int, int]], ...] = (
        lambda a, b: (b, a),
        lambda a, b: (a, b),
    )
    for month_and_day in orders:
        try:
            readings.append({cell: _iso(cell, month_and_day) for cell in cells})
        except ValueError:
            continue
    # Nobody writes the month first with dots.
    if len(readings) == 2 and not all("." in cell for cell in cells):
        for cell in sorted(cell for cell in cells if readings[0][cell] != readings[1][cell]):
            raise Ambiguous(cell, f"{readings[0][cell]} or {readings[1][cell]}")
    return dict(readings[0]) if readings else {}


def _iso(cell: str, month_and_day: Callable[[int, int], tuple[int, int]]) -> str:
    found = _LOCAL_DATE.fullmatch(cell)
    assert found
    first, _, second, year, clock, half = found.groups()
    date = datetime.date(int(year), *month_and_day(int(first), int(second))).isoformat()
    if clock is None:
        return date
    hour, _, rest = clock.partition(":")
    hours = int(hour) % 12 + 12 * ("P" in half) if half else int(hour)
    return f"{date} {hours:02}:{rest}"
