"""Reading the dates in a text, however they are written."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lockedroom.verdicts.numbers import MONTHS

#: Year, month and day, with None for a part that is not given.
Day = tuple[int | None, int | None, int | None]

_MONTH = rf"(?P<m>{'|'.join(MONTHS)}|{'|'.join(MONTHS).upper()})\b\.?"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th|ST|ND|RD|TH)?\b"
_YEAR = r"(?P<y>[12]\d{3})(?!\d)"
_START = r"(?<!\d)(?<!\d[.,:])"
_NO_AMOUNT = r"(?![.,:]\d|%)"
# The first that fits a piece of text takes it.
_FORMATS = [
    re.compile(pattern)
    for pattern in (
        rf"(?<!\d){_YEAR}[-/.年](?P<m>\d\d?)[-/.月](?P<d>\d\d?)(?!\d)",
        rf"(?<![\d.])(?P<d>\d\d?)(?P<either>[-/.])(?P<m>\d\d?)(?P=either){_YEAR}",
        r"(?<![\d/])(?P<d>\d\d?)(?P<either>/)(?P<m>\d\d?)/(?P<y>\d\d)(?![\d/])",
        rf"{_START}{_DAY}[-/]{_MONTH}[-/](?P<y>\d{{4}}|\d\d)(?!\d)",
        rf"\b{_MONTH}\s+{_DAY}(?:\s*,\s*|\s+){_YEAR}",
        rf"{_START}{_DAY}\.?\s+(?:(?:day\s+)?of\s+)?{_MONTH},?\s+{_YEAR}",
        rf"\b{_MONTH}\s+{_DAY}{_NO_AMOUNT}",
        rf"{_START}{_DAY}\s+(?:(?:day\s+)?of\s+)?{_MONTH}",
        rf"\b{_MONTH},?\s+(?:of\s+)?{_YEAR}",
    )
]
_OTHER_LANGUAGE = re.compile(rf"{_START}{_DAY}\.? (?:de )?[^\W\d]{{3,}}\.? (?:de )?{_YEAR}")


@dataclass(frozen=True)
class Date:
    text: str
    #: 03/04/2024 has two.
    readings: tuple[Day, ...]


def take_dates(text: str) -> tuple[list[Date], str]:
    """Return a text's dates, and the text with spaces in their place."""
    dates = []

    def take(found: re.Match[str]) -> str:
        if not (readings := tuple(_readings(found.groupdict()))):
            return found[0]
        dates.append(Date(found[0].rstrip("."), readings))
        return " " * len(found[0])

    for pattern in _FORMATS:
        text = pattern.sub(take, text)
    return dates, text


def _readings(parts: dict[str, str]) -> Iterator[Day]:
    month = MONTHS.get(parts["m"].title()) or int(parts["m"])
    day = int(parts["d"]) if "d" in parts else None
    year = int(parts["y"]) if "y" in parts else None
    if year is not None and year < 100:
        year += 2000 if year < 69 else 1900
    if 1 <= month <= 12 and (day is None or 1 <= day <= 31):
        yield year, month, day
    if "either" in parts and day and day <= 12 and 1 <= month <= 31:
        yield year, day, month


class KnownDates:
    """The dates that some texts give."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._days: set[Day] = set()
        # A table says "June 30," once, and gives each column a year.
        self._lone_years: set[int] = set()
        for text in texts:
            dates, rest = take_dates(text)
            for year, month, day in (each for date in dates for each in date.readings):
                self._days |= {(year, month, day), (None, month, day), (year, month, None)}
            self._lone_years |= set(map(int, re.findall(r"(?<!\d)[12]\d{3}(?!\d)", rest)))
            self._days |= {(int(m["y"]), None, int(m["d"])) for m in _OTHER_LANGUAGE.finditer(rest)}

    def backs(self, date: Date) -> bool:
        return any(
            (year, month, day) in self._days
            or (year, None, day) in self._days
            or (year in self._lone_years and self._has_in_any_year(month, day))
            for year, month, day in date.readings
        )

    def _has_in_any_year(self, month: int | None, day: int | None) -> bool:
        return (None, month, day) in self._days
