"""Reading the numbers in a text, however they are written."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

# Decimal rounds longer numbers, and overflows on huge ones.
MAX_DIGITS = 28
SCALES = {
    **dict.fromkeys(("k", "thousand", "thousands"), 10**3),
    **dict.fromkeys(("lakh", "lakhs"), 10**5),
    **dict.fromkeys(("m", "mm", "mn", "mio", "million", "millions", "millionen"), 10**6),
    **dict.fromkeys(("crore", "crores"), 10**7),
    **dict.fromkeys(("b", "bn", "mrd", "billion", "billions", "milliarden"), 10**9),
    **dict.fromkeys(("tn", "trillion", "trillions"), 10**12),
    "万": 10**4,
    "億": 10**8,
    "亿": 10**8,
}
_SCALE_WORDS = "|".join(sorted((word for word in SCALES if len(word) > 1), key=len, reverse=True))
_NUMBER = re.compile(
    r"(?P<digits>\d{1,3}(?:[ \u00a0\u202f'’]\d{3}(?!\d))+(?:[.,]\d+)?"
    r"|\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)"
    rf"(?:\s?(?P<percent>%|percent\b|per cent\b)"
    rf"|(?P<scale>[kmb]\b|[万億亿]|\s?(?:{_SCALE_WORDS})\b))?",
    re.IGNORECASE,
)
_UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_MONTH_NAMES = """January February March April May June July August September October November
    December"""
MONTHS = {
    name: value
    for value, month in enumerate(_MONTH_NAMES.split(), 1)
    for name in (month, month[:3])
} | {"Sept": 9}
_WORD_VALUES = {
    **{word: value for value, word in enumerate(_UNITS.split())},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
}
_NUMBER_IN_WORDS = re.compile(
    rf"\b((?:{'|'.join(_TENS.split())})[- ](?:{'|'.join(_UNITS.split()[1:10])})"
    rf"|{'|'.join(_WORD_VALUES)})\b"
    rf"(?P<hundred> hundred)?(?: (?P<scale>{_SCALE_WORDS})\b)?",
    re.IGNORECASE,
)
_MONTH = re.compile(rf"\b(?:{'|'.join(MONTHS)})\b")


@dataclass(frozen=True)
class Number:
    #: As it is written, with its scale word or percent sign.
    text: str
    start: int
    #: What its digits may mean: 1.234 is one and a bit, or over a thousand. There are no signs.
    readings: tuple[Decimal, ...]
    scale: int = 1
    is_percent: bool = False


def numbers_in(text: str) -> Iterator[Number]:
    """Yield each number that is written in digits."""
    for found in _NUMBER.finditer(text):
        scale = SCALES.get((found["scale"] or "").strip().lower(), 1)
        yield Number(
            found[0], found.start(), readings(found["digits"]), scale, bool(found["percent"])
        )


def numbers_in_words(text: str) -> Iterator[Number]:
    """Yield English numbers below a thousand, with any scale word, and the numbers of months."""
    for found in _NUMBER_IN_WORDS.finditer(text):
        value = sum(_WORD_VALUES[word] for word in re.split("[- ]", found[1].lower()))
        scale = SCALES.get((found["scale"] or "").lower(), 1)
        yield Number(
            found[0], found.start(), (Decimal(value * (100 if found["hundred"] else 1)),), scale
        )
    for found in _MONTH.finditer(text):
        yield Number(found[0], found.start(), (Decimal(MONTHS[found[0]]),))


def half_of_last_place(value: Decimal) -> Decimal:
    return Decimal(10) ** int(value.as_tuple().exponent) / 2


def readings(digits: str) -> tuple[Decimal, ...]:
    """Return what digits and separators may mean. 1,2,3 is no one number, and gives none."""
    plain = "".join(str(unicodedata.digit(c, c)) for c in digits if c not in " \u00a0\u202f'’")
    if len(plain) > MAX_DIGITS:
        return ()
    values = []
    for point, grouping in (".,", ",."):
        whole = rf"\d*|[1-9]\d{{0,2}}(?:\{grouping}\d\d)*(?:\{grouping}\d{{3}})+"
        if re.fullmatch(rf"(?:{whole})(?:\{point}\d+)?", plain):
            with suppress(InvalidOperation):
                values.append(Decimal(plain.replace(grouping, "").replace(point, ".")))
    # 1,577 is nearly always over a thousand, and reading it as 1.577 too would back a bare "2".
    is_thousands = re.fullmatch(r"[1-9]\d{0,2},\d{3}", plain)
    return tuple(dict.fromkeys(values[:1] if is_thousands else values))
