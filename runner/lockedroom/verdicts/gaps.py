"""The marks with which a quote shows that it leaves words out, or changes a letter's case."""

import re

from lockedroom.documents.views import BREAK

ELLIPSIS = r"(?:\[?(?:\.\.\.|\. \. \.|…)\]?)"
# The most characters that one gap may leave out, and the most gaps.
MAX_GAP = 400
MAX_GAPS = 5

_CHANGED_CASE = re.compile(r"(?<!\w)\[([^\W\d])\](?=\w)")
_NEGATION = re.compile(r"\b(?:not|no|never|neither|nor|none|cannot)\b|n['’]t\b", re.IGNORECASE)
_END_OF_PASSAGE = re.compile(rf"\n\s*\n|[\u2029{BREAK}]")


def pieces_of(quote: str, *, swap_case: bool = False) -> list[str]:
    """Split a quote at its ellipses, and write "[t]his" as "this", or else as "This"."""
    plain = _CHANGED_CASE.sub(lambda found: found[1].swapcase() if swap_case else found[1], quote)
    return [piece.strip() for piece in re.split(rf"{ELLIPSIS}\.?", plain) if piece.strip()]


def may_leave_out(text: str) -> bool:
    return len(text) <= MAX_GAP and not (_END_OF_PASSAGE.search(text) or _NEGATION.search(text))
