"""Deciding whether a quote says exactly what a passage says."""

import re
import unicodedata
from collections.abc import Sequence

import regex

from lockedroom.documents.views import BREAK, CELL
from lockedroom.verdicts.folding import DASH, SOFT_HYPHEN, fold

_LETTER = re.compile(r"([^\W_])")
_MARKS = regex.compile(r"\p{M}*")
_CURRENCY = regex.compile(r"\p{Sc}\s*$")
_HYPHEN_AT_LINE_END = re.compile(rf"[-{SOFT_HYPHEN}][ \t]*\n\s*")
_UNSPACED_SCRIPT = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"
)


def split(text: str) -> list[str]:
    """Return the folded text's letters and digits, with the gaps before, between and after them."""
    return _LETTER.split(unicodedata.normalize("NFD", fold(text)))


def symbols(gap: str) -> str:
    return "".join(gap.replace(SOFT_HYPHEN, "").replace(CELL, "|").split())


def is_same(quote: Sequence[str], passage: Sequence[str], separators: Sequence[str]) -> bool:
    """Compare two results of `split`. `separators` are the ways to write a cell's edge."""
    if len(quote) != len(passage) or quote[3::2] != passage[3::2]:
        return False
    if quote[1].casefold() != passage[1].casefold():
        return False
    for index in range(0, len(quote), 2):
        wanted, found = quote[index], passage[index]
        if BREAK in found:
            return False
        if wanted != found:
            left, right = (
                "".join(passage[index - 1 : index]),
                "".join(passage[index + 1 : index + 2]),
            )
            forms = {found.replace(CELL, separator) for separator in separators}
            if not any(_is_same_gap(wanted, form, left, right) for form in forms):
                return False
    return True


def _is_same_gap(wanted: str, found: str, left: str, right: str) -> bool:
    # Accents and vowel signs belong to the letter on the left.
    marks = _MARKS.match(found)
    accents = marks[0] if marks else ""
    if not wanted.startswith(accents):
        return False
    wanted, found = wanted[len(accents) :].replace(SOFT_HYPHEN, ""), found[len(accents) :]
    if _HYPHEN_AT_LINE_END.fullmatch(found):
        is_hyphen = symbols(wanted) == "-" and not (right.isdigit() and wanted[0].isspace())
        return is_hyphen or (not wanted and left.isalpha() and right.isalpha())
    found = found.replace(SOFT_HYPHEN, "")
    if not _with_plain_dashes(wanted) & _with_plain_dashes(found):
        return False
    if not symbols(found):
        # "the rapist" is not "therapist", and 12 500 is not 12500.
        return bool(wanted) == bool(found) or bool(_UNSPACED_SCRIPT.search(left + right))
    return not right.isdigit() or _role(wanted, left) == _role(found, left)


def _role(gap: str, left: str) -> str | None:
    """Say what a gap does to the number after it, which its spaces decide."""
    gap = _CURRENCY.sub("", gap).replace(DASH, "-").replace("--", "-")
    if left and gap in ("-", ".", ",", ":", "/"):
        return "joins" if left.isdigit() or gap == "." else None
    return "starts" if gap.endswith(("-", ".")) else None


def _with_plain_dashes(gap: str) -> set[str]:
    return {symbols(gap).replace(DASH, hyphens) for hyphens in ("-", "--")}
