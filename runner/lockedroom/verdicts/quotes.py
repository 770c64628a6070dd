"""Finding a quote in a text of any size, allowing for how text gets copied."""

import bisect
import re
import unicodedata
from dataclasses import dataclass
from typing import TextIO

from lockedroom.verdicts.words import is_inside_word

MIN_LETTERS = 8
BLOCK = 1 << 20
MIN_OVERLAP = 16 << 10
CONTEXT = 400

_PLAIN_FORMS = {
    **dict.fromkeys("‘’‚‛′ʼ‹›", "'"),
    **dict.fromkeys("“”„‟«»", '"'),
    **dict.fromkeys("‐‒−", "-"),
    "―": "—",
    **dict.fromkeys("\u00ad\u200b\u2060\ufeff", ""),
}
_TYPOGRAPHY = re.compile(f"[{''.join(_PLAIN_FORMS)}]")
# A quotation that wraps in Markdown or in a mail has > at the start of each line.
_QUOTE_MARKERS = re.compile(r"^[ \t]*(?:>+(?:[ \t]+|$))+", re.MULTILINE)
_ALL_BUT_SUPERSCRIPTS = re.compile("[^²³¹⁰⁴-⁹]+")
_COLOUR_CODE = re.compile(r"\x1b(?:\[[\d;]*(?:m|\Z)|\Z)")
# A line may wrap after a hyphen, and anywhere in Chinese or Japanese.
_WRAP_AT_HYPHEN = re.compile(r"-(?<=[^\W\d]-)[ \t]*\n\s*(?=[a-z])")
_SPACE_AFTER_DASH = re.compile(r"[-–—] (?<=[^\W\d]..)(?=\w)")
_UNSPACED = "[\u3001-\u30ff\u3400-\u9fff]"
_WRAP_IN_UNSPACED = re.compile(rf" (?<={_UNSPACED} )(?={_UNSPACED})")
_EMPHASIS = re.compile(r"[*_`]+")


@dataclass(frozen=True)
class Location:
    line: int
    # The lines that the quote is on, in three parts: before it, the quote as written, after it.
    passage: tuple[str, str, str]


def normalise(text: str) -> str:
    return _without_dashes(_with_dashes(text))


def is_trivial(quote: str) -> bool:
    """A Chinese or Japanese character says about as much as two letters."""
    letters = [char for char in normalise(quote) if char.isalnum()]
    wide = sum(unicodedata.east_asian_width(char) == "W" for char in letters)
    return len(letters) + wide < MIN_LETTERS


def find_quote(quote: str, text: TextIO, *, whole_words: bool = True) -> Location | None:
    """Where `quote` first is. Memory depends on the quote's length, and not on the text's."""
    wanted = normalise(quote)
    # Normalising is slow, and a block that lacks this word need not be.
    landmark = max(re.findall(r"[A-Za-z0-9]+", wanted), key=len, default="")
    overlap = max(MIN_OVERLAP, 8 * len(quote))
    window, lines_before = "", 0
    while block := text.read(BLOCK):
        lines_before += window.count("\n", 0, max(0, len(window) - overlap))
        window = window[-overlap:] + block + text.readline(MIN_OVERLAP)
        dashed = _with_dashes(window) if landmark in _fold(window) else ""
        plain, start = _without_dashes(dashed), -1
        while wanted and (start := plain.find(wanted, start + 1)) >= 0:
            end = start + len(wanted)
            if not (whole_words and (is_inside_word(dashed, start) or is_inside_word(dashed, end))):
                return _locate(window, start, end, lines_before)
    return None


def _with_dashes(text: str) -> str:
    """Normalised, but for its dashes, which part words where a hyphen would join them."""
    text = _fold(text)
    if ">" in text:
        text = _QUOTE_MARKERS.sub(_drop_quote_markers, text)
    text = " ".join(_WRAP_AT_HYPHEN.sub("-", _EMPHASIS.sub(_drop_emphasis, text)).split())
    return _WRAP_IN_UNSPACED.sub("", _SPACE_AFTER_DASH.sub("—", text))


def _without_dashes(text: str) -> str:
    return text.replace("–", "-").replace("—", "-")


def _fold(text: str) -> str:
    text = _COLOUR_CODE.sub("", text)
    if text.isascii():
        return text
    composed = _ALL_BUT_SUPERSCRIPTS.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
    return _TYPOGRAPHY.sub(lambda mark: _PLAIN_FORMS[mark[0]], composed)


def _is_spaced_letter(char: str) -> bool:
    """Of a script that puts spaces between its words."""
    return char.isalnum() and unicodedata.east_asian_width(char) != "W" and not "ก" <= char <= "៿"


def _drop_emphasis(marks: re.Match[str]) -> str:
    """The marks in `2*3`, `user_id` and `a * b` are not emphasis."""
    before = marks.string[marks.start() - 1 : marks.start()] if marks.start() else ""
    after = marks.string[marks.end() : marks.end() + 1]
    joins_letters = _is_spaced_letter(before) and _is_spaced_letter(after)
    stands_alone = marks[0] == "*" and not before.strip() and not after.strip()
    return marks[0] if joins_letters or stands_alone else ""


def _drop_quote_markers(marks: re.Match[str]) -> str:
    """Before a number, and after a line that was going on, > is a comparison that wrapped."""
    text, start = marks.string, marks.start()
    if not start or not text[marks.end() : marks.end() + 1].isdigit():
        return ""
    line_before = text[text.rfind("\n", 0, start - 1) + 1 : start].strip()
    is_going_on = line_before and line_before[0] != ">" and line_before[-1] not in ".:"
    return marks[0] if is_going_on else ""


def _locate(window: str, start: int, end: int, lines_before: int) -> Location:
    """Map a span of the normalised window back to the window as it was written."""

    def shortest_prefix(length: int) -> int:
        sizes = range(len(window) + 1)
        return bisect.bisect_left(sizes, length, key=lambda size: len(normalise(window[:size])))

    first, last = shortest_prefix(start + 1) - 1, shortest_prefix(end)
    before = window[max(0, first - CONTEXT) : first].split("\n")[-3:]
    after = window[last : last + CONTEXT].split("\n")[:3]
    passage = "\n".join(before), window[first:last], "\n".join(after)
    return Location(lines_before + window.count("\n", 0, first) + 1, passage)
