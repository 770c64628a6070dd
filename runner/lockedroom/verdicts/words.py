"""Where a quote may not start or end, since the part would say something else than the whole."""

import re

REACH = 40
# Of the scripts that put spaces between their words.
_LETTER = "A-Za-zÀ-ÖØ-öø-ӿ"
_WHOLES = [
    re.compile(pattern)
    for pattern in (
        # illegal, 150, 15M, non-refundable, DISABLE_AUTH, 10_000
        rf"[{_LETTER}\d]+(?:[-_][{_LETTER}\d]+)*",
        # can't
        rf"[{_LETTER}]+'t\b",
        # -500, -$4
        rf"(?<![{_LETTER}\d)-])[-–][$€£¥]?\.?\d",
        # 1.5, .5
        rf"\d(?:\.\d+)+|(?<![{_LETTER}\d.)])\.\d",
        # 1,500 and 2,5, unless what is around them makes them cells of a row
        r"(?<![\d,:])(?<!-\d\d-)\d{1,3}(?:,\d\d)*(?:,\d{3})+(?!\d|,\w|-\d{4})",
        r"(?<![\d,:./])(?<!\d-)\d+,\d\d?(?![\d:/]|[,.]\w|-\d)",
        # 9:15
        r"(?<![\d:])\d\d?:\d\d",
    )
]
# These part words: an escape such as \n in a JSON string, the T in a timestamp, and 9:00-9:30.
_SEPARATORS = re.compile(r"(?<=\\)[nrt]|(?<=-\d\d)T(?=\d\d:)|(?<=:\d\d)-(?=\d\d?:)")


def is_inside_word(text: str, position: int) -> bool:
    start = max(0, position - REACH)
    nearby = _SEPARATORS.sub(" ", text[start : position + REACH])
    return any(
        whole.start() < position - start < whole.end()
        for pattern in _WHOLES
        for whole in pattern.finditer(nearby)
    )
