"""A review's columns, and the values that a typed column may hold."""

import datetime
import hashlib
import re
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel

from lockedroom.common.jsonish import dumps

ColumnType = Literal["text", "amount", "number", "date", "yes_no", "choice"]
#: A date is in ISO form.
Value = bool | int | float | str

# Spreadsheets and browsers keep 15 digits.
_LARGEST = 10**15
_NUMBER = re.compile(r"-?(\d{1,20}|[1-9]\d{0,2}(,\d{3}){1,6})(\.\d{1,20})?", re.ASCII)
_MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_EXPECTED: dict[ColumnType, str] = {
    "text": "empty",
    "amount": "a number of whole currency units, such as 1250000.50",
    "number": "a number, such as 1250.5",
    "date": "a date, as YYYY-MM-DD",
    "yes_no": "true for yes, or false for no",
}


class Column(BaseModel):
    question: str
    #: A short heading.
    label: str | None = None
    type: ColumnType = "text"
    choices: list[str] = []

    @property
    def heading(self) -> str:
        return self.label or self.question

    @property
    def is_typed(self) -> bool:
        return self.type != "text"

    @property
    def expected(self) -> str:
        """What a value must be, in words."""
        return _EXPECTED.get(self.type) or f"one of {', '.join(map(dumps, self.choices))}"

    def variant(self, instructions: str | None) -> str | None:
        """Return a digest of all that shapes an answer besides the question, if anything does."""
        if not (self.is_typed or instructions):
            return None
        asked = dumps([self.type, sorted(self.choices), instructions])
        return hashlib.sha256(asked.encode()).hexdigest()[:12]

    def checked(self, value: Value | None, currency: str | None) -> tuple[Value | None, str | None]:
        """Return a value and its currency as they are stored. Raises ValueError."""
        if value is None or not self.is_typed:
            return None, None
        if (stored := self._stored(value)) is None:
            raise ValueError(f"The value must be {self.expected}.")
        if self.type != "amount" or not currency:
            return stored, None
        if not re.fullmatch("[A-Za-z]{3}", currency):
            raise ValueError("The currency must be a code of three letters, such as USD.")
        return stored, currency.upper()

    def _stored(self, value: Value) -> Value | None:
        if self.type == "yes_no":
            return {"true": True, "yes": True, "false": False, "no": False}.get(str(value).lower())
        if self.type == "choice":
            return {each.casefold(): each for each in self.choices}.get(str(value).casefold())
        if self.type == "date":
            return _as_date(value)
        if self.type == "amount" and isinstance(value, str) and _MAY_BE_THOUSANDS.fullmatch(value):
            raise ValueError(f"{value} can be read in two ways. Write thousands with no point.")
        return _as_number(value)


def describe_value(value: Value, currency: str | None = None) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, str):
        return value
    number = Decimal(str(value))
    if currency and number.as_tuple().exponent == -1:
        return f"{currency} {number:,.2f}"
    return f"{currency or ''} {number:,f}".strip()


def _as_date(value: Value) -> str | None:
    try:
        return value if datetime.date.fromisoformat(str(value)).isoformat() == value else None
    except ValueError:
        return None


def _as_number(value: Value) -> int | float | None:
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        value = float(value.replace(",", ""))
    if isinstance(value, bool | str) or not abs(value) < _LARGEST:
        return None
    return int(value) if value == int(value) else value
