"""Two normalised forms of text, in which a quote is compared with its source.

Both replace each character by itself, whatever is around it. So a position in either maps back to
one in the text.
"""

import unicodedata
from collections.abc import Callable

from lockedroom.documents.views import BREAK, CELL

SOFT_HYPHEN = "\u00ad"
# Every dash that parts words. A hyphen, which joins them, stays "-".
DASH = "—"

_PLAIN_FORMS = {
    **{char: char for char in ("\n", "\t", CELL, BREAK, SOFT_HYPHEN)},
    **dict.fromkeys("‘’‚‛′ʼ‹›´", "'"),
    **dict.fromkeys("“”„‟«»″", '"'),
    **dict.fromkeys("‐‑−", "-"),
    **dict.fromkeys("‒–—―", DASH),
    **dict.fromkeys("\u2028\u2029", "\n"),
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    "±": "+/-",
    "→": "->",
    "\u00d7": "x",
    "\u2044": "/",
    "©": "(c)",
    "®": "(R)",
    "™": "(TM)",
    # The space keeps 1½ apart from 11/2.
    "½": " 1/2",
    "¼": " 1/4",
    "¾": " 3/4",
    "⅓": " 1/3",
    "⅔": " 2/3",
    "⅛": " 1/8",
}
# These decompositions change the meaning: 10⁶ is not 106, and 1½ is not 11/2.
_MEANINGFUL = ("<super>", "<sub>", "<fraction>", "<circle>", "<square>")


class _Table(dict[int, str | None]):
    """A table for `str.translate` that is filled as characters are met."""

    def __init__(self, convert: Callable[[str], str]) -> None:
        self._convert = convert

    def __missing__(self, code: int) -> str | None:
        # None, and not "", keeps `translate` on its fast path.
        converted = self[code] = self._convert(chr(code)) or None
        return converted


def _fold_character(char: str) -> str:
    if char in _PLAIN_FORMS:
        return _PLAIN_FORMS[char]
    category = unicodedata.category(char)
    if char.isspace() or category == "Cc":
        return " "
    if category == "Cf" or "VARIATION SELECTOR" in unicodedata.name(char, ""):
        return ""
    is_meaningful = unicodedata.decomposition(char).startswith(_MEANINGFUL)
    parts = unicodedata.normalize("NFD" if is_meaningful else "NFKD", char)
    return "".join(_PLAIN_FORMS.get(part, part) for part in parts)


_FOLDED = _Table(_fold_character)
_LETTERS = _Table(lambda char: "".join(filter(str.isalnum, _fold_character(char).casefold())))


def fold(text: str) -> str:
    """Replace typographic forms with plain ones, and drop invisible marks."""
    return text.translate(_FOLDED)


def letters(text: str) -> str:
    """Keep only the letters and digits, in lower case. A quote is first searched for in this."""
    return text.translate(_LETTERS)
