"""Where a quote may start and end: not inside a word or a number."""

import regex

from lockedroom.verdicts.folding import SOFT_HYPHEN, fold

# How much text on each side is looked at.
REACH = 60

_UNICODE_BOUNDARY = regex.compile(r"(?w)\b")
_LINE_END_HYPHEN = regex.compile(r"(?<!\s)-[ \t]*\n\s*")
_SOFT_HYPHEN = regex.compile(rf"{SOFT_HYPHEN}(?:[ \t]*\n\s*)?")
_WORD = r"[[\p{L}\p{N}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"
# Unicode's rules allow a break inside each of these, though a part says something else.
_WHOLES = [
    regex.compile(pattern, regex.VERSION1)
    for pattern in (
        # non-refundable, 2024-03-01
        rf"{_WORD}+(?:-{_WORD}+)+",
        # -500, -$4, -US$ 4
        r"(?<![\p{L}\p{N})\-—])[\-—](?:[A-Z]{0,3}\p{Sc} *)?\.?\d",
        # .5
        r"(?<![\p{L}\p{N}.)])\.\d",
        # 1½, 10⁻⁶, 10^6, 1e+5, 1/2, 10—20
        r"\p{N}+(?:(?:[/⁄⁻—]|(?:\^|[eE]|<su[pb]>)[+\-]?)\p{N}+)*",
        # 1 1/2, which is also how 1½ is folded
        r"(?<![\d/])\d+ \d/\d(?![\d/])",
        # 三百万, 500万
        r"[\d〇零一二两三四五六七八九十百千万萬亿億壹贰叁肆伍陆柒捌玖拾佰仟]+",
        # !=, <=
        r"[!<>=]=+",
        # 12 500
        r"(?<![\d.,:])\d{1,3}(?: \d{3})+(?!\d|,\d{3})",
        # Yes ☐, where a form puts each box after its label
        r"(?<![☐☒☑] *)\b(?i:yes|no) +☐",
        # 9:15
        r"(?<![\d:.])\d\d?:\d\d",
    )
]
# And these do part words: the T of a timestamp, the hyphen in 9:00-9:30, the colon in ERROR:root,
# and the space between a web log's status and size.
_SEPARATORS = regex.compile(
    r'(?<=-\d\d)T(?=\d\d:)|(?<=:\d\d)-(?=\d\d?:)|(?<=\p{L}):(?=\p{L})|(?<=HTTP/[\d.]+" \d{3}) '
)


def is_boundary(before: str, after: str) -> bool:
    """Whether text may be cut between `before` and `after`."""
    before, after = (
        _LINE_END_HYPHEN.sub("-", _SOFT_HYPHEN.sub("", fold(side))) for side in (before, after)
    )
    before, after = before[-REACH:], after[:REACH]
    if not before or not after:
        return True
    text, position = _SEPARATORS.sub("\t", before + after), len(before)
    if not (text[position - 1].isspace() or text[position].isspace()):
        boundaries = {found.start() for found in _UNICODE_BOUNDARY.finditer(text)}
        if position not in boundaries:
            return False
    wholes = (found for pattern in _WHOLES for found in pattern.finditer(text))
    return not any(whole.start() < position < whole.end() for whole in wholes)
