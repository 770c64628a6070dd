"""Writing a spreadsheet's value as text."""

import datetime
import re
from decimal import ROUND_HALF_UP, Context, Decimal

# Quoted text, escaped characters, padding and colours in a number format.
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)


def cell_text(value: object, number_format: str = "") -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, _LITERALS.sub("", number_format).split(";")[0])
    if isinstance(value, datetime.datetime):
        # Round to the second, except where that could overflow.
        if value.year < datetime.MAXYEAR:
            value += datetime.timedelta(microseconds=500_000)
        return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        sign = "-" if value.days < 0 else ""
        return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def _number(value: float, pattern: str) -> str:
    # Spreadsheets keep 15 digits. Any more are an artefact of binary fractions.
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    if "%" in pattern and number.is_finite():
        places = len(re.findall("[0#?]", pattern.partition(".")[2]))
        return f"{_ROUNDING.quantize(number * 100, Decimal(1).scaleb(-places)):f}%"
    text = f"{number:f}" if abs(number.adjusted()) < 20 else str(number)
    # Postcodes and account numbers are padded with zeros.
    return text.zfill(len(pattern)) if re.fullmatch("0+", pattern) and text.isdigit() else text
