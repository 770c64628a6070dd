"""Converting dates and times to ISO text, which sorts and compares correctly."""

import datetime
import re
from collections.abc import Collection
from contextlib import suppress

from lockedroom.objects.loaders.table import Ambiguous

_CLOCK = r"(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[AP]M)?"
_DATE_AND_TIME = re.compile(rf"(?P<day>.*?)(?:(?:^|,? ){_CLOCK})?", re.ASCII | re.IGNORECASE)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?!.*[APap][Mm])[\d:.,+Z -]*)?", re.ASCII)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DATE_OR_TIME = re.compile(
    r"(\d{1,4}([./-])\d\d?\2\d{2,4}|\d{4}([/-])\d\d?\3\d|\d\d?:\d\d"
    rf"|\d\d?[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})([ ,T:][\d ,:.+APMZ-]*|[AP]M)?",
    re.ASCII | re.IGNORECASE,
)
_SHORT_YEAR = re.compile(r"\d\d?([./-])(\d\d?|[A-Za-z]{3})\1\d\d")
# Where two of these fit, the cells are ambiguous. Nobody writes the month first with dots.
_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"),
    *("%b %d %Y", "%B %d %Y"),
)


def looks_like_one(cell: str) -> bool:
    return _DATE_OR_TIME.fullmatch(cell) is not None


def is_iso(cell: str) -> bool:
    return _ISO.fullmatch(cell) is not None


def as_iso(cells: Collection[str]) -> dict[str, str]:
    """Map each cell to its ISO form, or return `{}` unless every cell is a date or a time.

    Raises Ambiguous if a date can be read in two ways.
    """
    if all(map(_ISO.fullmatch, cells)):
        return {cell: cell for cell in cells}
    if not all(map(looks_like_one, cells)):
        return {}
    parts = {cell: _split_date_time(cell) for cell in cells}
    days = _iso_days({day for day, _ in parts.values()} - {""})
    if any(day and day not in days for day, _ in parts.values()):
        return {}
    return {cell: f"{days.get(day, '')} {clock}".strip() for cell, (day, clock) in parts.items()}


def stray(cells: Collection[str]) -> str | None:
    """Return a cell that is not a date, if most of the cells are dates."""
    days = {_split_date_time(cell)[0]: cell for cell in filter(looks_like_one, cells)}
    others = [cell for cell in cells if not looks_like_one(cell)] if days.keys() - {""} else cells
    if len(others) * 2 >= len(cells):
        return None
    return min(others or [days[day] for day in days if not _is_day(day)] or cells)


def _is_day(day: str) -> bool:
    try:
        return bool(_iso_days({day}))
    except Ambiguous:
        return True


def _split_date_time(cell: str) -> tuple[str, str]:
    found = _DATE_AND_TIME.fullmatch(cell)
    assert found
    if not found["hour"]:
        return cell, ""
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].upper() == "PM" else 0)
    return found["day"], f"{hour:02}{found['rest']}"


def _iso_days(days: set[str]) -> dict[str, str]:
    if days and all(map(_SHORT_YEAR.fullmatch, days)):
        raise Ambiguous(min(days), "a date in several orders and centuries")
    readings = []
    for date_format in _FORMATS:
        with suppress(ValueError):
            readings.append(
                {day: str(datetime.datetime.strptime(day, date_format).date()) for day in days}
            )
    if not readings:
        return {}
    first, last = readings[0], readings[-1]
    if day := min((day for day in days if first[day] != last[day]), default=None):
        raise Ambiguous(day, f"{first[day]} or {last[day]}")
    return first
