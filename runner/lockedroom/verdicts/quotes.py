"""Finding a quote in a source, allowing only for how text gets copied.

A quote's letters and digits are searched for first, which is quick. Each place that has them is
then compared exactly, and must start and end at a word's boundary.
"""

import dataclasses
import re
import time
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum

from lockedroom.common.settings import CASE_FILES, CASE_TEXT
from lockedroom.documents.markup import without_colour_codes
from lockedroom.documents.views import BREAK, CELL, Place, Source, View
from lockedroom.verdicts import comparing
from lockedroom.verdicts.excerpts import Excerpt, excerpt_of, may_join_columns
from lockedroom.verdicts.folding import fold, letters
from lockedroom.verdicts.gaps import ELLIPSIS, MAX_GAP, MAX_GAPS, may_leave_out, pieces_of
from lockedroom.verdicts.surroundings import surroundings_of
from lockedroom.verdicts.windows import Window, WindowCache
from lockedroom.verdicts.words import REACH, is_boundary

MIN_LETTERS = 8
# Places with the quote's letters that are compared, before the quote is given up as too common.
MAX_CANDIDATES = 5000
# The nearest passage is the one that shares most runs of this many letters with the quote.
RUN = 6
LEAD_UP = 12_000
# So much text on each side is searched for the rest of a word, past markup and indentation.
CONTEXT = 1000

_WRAPPERS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r"""["'“‘„«「『`](.*)["'”’“»」』`]""",
        rf"{ELLIPSIS}(.*)",
        rf"(.*?){ELLIPSIS}",
        r"(.*)[.。]",
        r"\|(.*)\|",
    )
]
_CELL_START = re.compile(rf"""(?:\A|[\n\t|{CELL}{BREAK}]|  ) *["']?\Z""")
_CELL_END = re.compile(rf"""["']?[.,;]? *(?:\Z|[\n\t|{CELL}{BREAK}])|  """)
_MARKED_CELL_START = re.compile(rf"""(?:\A|[\n{CELL}])\s*["']?\Z""")
_MARKED_CELL_END = re.compile(rf"""["']?[.,;]?\s*(?:\Z|[\n{CELL}])""")


class Miss(IntEnum):
    """Why a quote was not accepted. A higher value is a more specific reason."""

    ABSENT, TOO_COMMON, CUTS_A_WORD, TOO_SHORT = range(4)


class SearchTimedOut(Exception):
    """The deadline passed during a search."""


@dataclass(frozen=True)
class Match:
    place: Place
    excerpt: Excerpt
    #: About a page of text, up to the quote's end.
    context: str
    #: What the judge is shown with the excerpt.
    surroundings: dict[str, str]
    #: What the source has at each of the quote's gaps.
    left_out: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Form:
    """A quote with some wrapping removed, such as quotation marks or grep's prefix."""

    text: str
    #: The line number that grep's prefix gave.
    line: int | None = None
    #: With no path before it, a number is grep's only if what follows it starts that line.
    starts_line: bool = False
    #: The pieces that follow `text`, each after a gap.
    rest: tuple[str, ...] = ()


def is_short(quote: str) -> bool:
    """Whether it is too short to be evidence. A Chinese or Japanese character counts as two."""
    # In many scripts, vowels are marks.
    composed = unicodedata.normalize("NFC", quote)
    found = [char for char in composed if unicodedata.category(char)[0] in "LMN"]
    wide = sum(unicodedata.east_asian_width(char) == "W" for char in found)
    return len(found) + wide < MIN_LETTERS


class QuoteFinder:
    """Searches sources, in memory that does not depend on their size. Raises SearchTimedOut."""

    def __init__(self, deadline: float = float("inf")) -> None:
        self._deadline = deadline
        self._cache = WindowCache()

    def find(
        self, quote: str, source: Source, accept: Callable[[Match], bool] = lambda _: True
    ) -> Match | Miss:
        """Return the first place that has the quote, of those that `accept` allows."""
        found = self._find(source, lambda view: _forms(quote, source.name, view), accept)
        if isinstance(found, Match) or not re.search(rf"{ELLIPSIS}|\[\w\]", quote):
            return found
        gapped = self._find(
            source, lambda view: _with_gaps(_forms(quote, source.name, view)), accept
        )
        return gapped if isinstance(gapped, Match) else found

    def _find(
        self, source: Source, forms: Callable[[View], list[_Form]], accept: Callable[[Match], bool]
    ) -> Match | Miss:
        miss, in_columns = Miss.ABSENT, None
        for view in source.views:
            found = self._find_in_view(view, forms(view), accept)
            if isinstance(found, Miss):
                # On the printed page, another column can hide the other half of a word.
                in_columns = None if found is Miss.CUTS_A_WORD else in_columns
                miss = max(miss, found)
            elif view.shape == "layout" and miss is Miss.CUTS_A_WORD:
                continue
            elif not may_join_columns(view, found.excerpt):
                return found
            else:
                in_columns = in_columns or found
        return in_columns or miss

    def nearest(self, quote: str, source: Source) -> Match | None:
        """Return the passage that is most like the quote, if any is much like it."""
        wanted = letters(quote)
        offsets = range(0, len(wanted) - RUN + 1, max(1, len(wanted) // 24))
        best, most = None, max(2, len(offsets) // 4)
        for view in source.views[:2]:
            for window in self._windows(view):
                votes, hits = Counter[int](), dict[int, list[int]]()
                for offset in offsets:
                    found = _occurrences(window.letters, wanted[offset : offset + RUN])
                    for _, index in zip(range(200), found, strict=False):
                        # Two buckets, so that a passage on the edge of one is whole in the other.
                        for bucket in ((index - offset) // 32, (index - offset) // 32 + 1):
                            votes[bucket] += 1
                            hits.setdefault(bucket, []).append(index)
                for bucket, count in votes.most_common(1):
                    if count > most:
                        start = window.position_of(min(hits[bucket]))
                        end = window.position_of(max(hits[bucket]) + RUN - 1) + 1
                        best, most = _match(window, start, end), count
        return best

    def _find_in_view(
        self, view: View, forms: list[_Form], accept: Callable[[Match], bool]
    ) -> Match | Miss:
        miss, candidates = Miss.ABSENT, 0
        for window in self._windows(view):
            for form in forms:
                wanted, parts = letters(form.text), comparing.split(form.text)
                for index in _occurrences(window.letters, wanted) if wanted else ():
                    candidates += 1
                    if candidates > MAX_CANDIDATES * len(forms):
                        return max(miss, Miss.TOO_COMMON)
                    first, last = (window.position_of(index + n) for n in (0, len(wanted) - 1))
                    found = _compare(window, first, last + 1, form, parts)
                    if isinstance(found, Miss):
                        miss = max(miss, found)
                    elif accept(found):
                        return found
        return miss

    def _windows(self, view: View) -> Iterator[Window]:
        for window in self._cache.windows(view):
            if time.monotonic() > self._deadline:
                raise SearchTimedOut
            yield window


def _forms(quote: str, source: str, view: View) -> list[_Form]:
    """Return the quote as it is, and then with more and more of its wrapping removed."""
    forms = [_Form(quote.strip()), *_without_grep_prefixes(quote.strip(), source)]
    forms += [dataclasses.replace(form, text=view.clean_quote(form.text).strip()) for form in forms]
    for form in dict.fromkeys(forms):
        text = form.text
        for _ in range(4):
            unwrapped = (found[1] for each in _WRAPPERS if (found := each.fullmatch(text)))
            text = next(unwrapped, text).strip()
            forms.append(dataclasses.replace(form, text=text))
    return list(dict.fromkeys(forms))


def _with_gaps(forms: list[_Form]) -> list[_Form]:
    gapped = (
        dataclasses.replace(form, text=pieces[0], rest=tuple(pieces[1:]))
        for form in forms
        for swap_case in (False, True)
        if 0 < len(pieces := pieces_of(form.text, swap_case=swap_case)) <= MAX_GAPS + 1
    )
    return list(dict.fromkeys(gapped))


def _without_grep_prefixes(quote: str, source: str) -> Iterator[_Form]:
    """Remove `path:`, and then `12:`, from each line. Both must turn out to be true."""
    path = rf"^ *(?:{CASE_FILES}/|{CASE_TEXT}/|\./)?{re.escape(source)}(?:\.txt)?[:-]"
    text, paths = re.subn(path, "", quote, flags=re.MULTILINE)
    yield _Form(text)
    # Alone, the 2 of "2-year term" is no line's number.
    marks = ":\t-" if paths or "\n" in text else ":\t"
    prefix = re.compile(rf"^ *(\d{{1,9}})[{marks}]", re.MULTILINE)
    numbers = [int(number) for number in prefix.findall(text)]
    if numbers and numbers == [numbers[0] + n for n in range(text.count("\n") + 1)]:
        yield _Form(prefix.sub("", text), numbers[0], starts_line=not paths)


def _occurrences(text: str, part: str) -> Iterator[int]:
    index = -1
    while (index := text.find(part, index + 1)) >= 0:
        yield index


def _compare(window: Window, start: int, end: int, form: _Form, parts: list[str]) -> Match | Miss:
    """Judge the passage whose first piece has its letters and digits from `start` to `end`."""
    text, span = window.text, _span(window, start, end, parts)
    if isinstance(span, Miss):
        return span
    start, end = span
    before = text[max(0, start - CONTEXT) : start]
    if form.line is not None and window.place_of(start).line != form.line:
        return Miss.ABSENT
    if form.starts_line and before.rpartition("\n")[2].strip():
        return Miss.ABSENT
    quoted, left_out = text[start:end], []
    for piece in form.rest:
        if not (following := _after_gap(window, end, piece)):
            return Miss.ABSENT
        left_out.append(" ".join(text[end : following[0]].replace(CELL, " ").split()))
        end = following[1]
        quoted += text[following[0] : end]
    after = text[end : end + CONTEXT]
    if is_short(quoted) and not _is_whole_cell(window.view, before[-REACH:], after):
        return Miss.TOO_SHORT
    return dataclasses.replace(_match(window, start, end), left_out=tuple(filter(None, left_out)))


def _after_gap(window: Window, gap: int, piece: str) -> tuple[int, int] | None:
    """Return where a piece stands, after a gap that starts at `gap`."""
    wanted, parts, offset = letters(piece), comparing.split(piece), window.letters_before(gap)
    nearby = window.letters[offset : offset + MAX_GAP + len(wanted)]
    for index in _occurrences(nearby, wanted) if wanted else ():
        first, last = (window.position_of(offset + index + n) for n in (0, len(wanted) - 1))
        span = _span(window, first, last + 1, parts)
        if isinstance(span, tuple) and gap <= span[0] and may_leave_out(window.text[gap : span[0]]):
            return span
    return None


def _span(window: Window, start: int, end: int, parts: list[str]) -> tuple[int, int] | Miss:
    """Widen a run of letters and digits over its symbols, if it says exactly what `parts` do."""
    text, view = window.text, window.view
    # A character such as © brings symbols of its own.
    opening = comparing.symbols(comparing.split(text[start])[0])
    closing = comparing.symbols(comparing.split(text[end - 1])[-1])
    start = _over_symbols(text, start, -1, len(comparing.symbols(parts[0])) - len(opening))
    end = _over_symbols(text, end, 1, len(comparing.symbols(parts[-1])) - len(closing))
    if not window.holds(start, end):
        return Miss.ABSENT
    if not comparing.is_same(parts, comparing.split(text[start:end]), view.separators):
        return Miss.ABSENT
    written = [text[max(0, start - CONTEXT) : start], text[start:end], text[end : end + CONTEXT]]
    stripped = [view.without_markup(without_colour_codes(each)) for each in written]
    for left, middle, right in [written] if stripped == written else [written, stripped]:
        if not (is_boundary(left, middle + right) and is_boundary(left + middle, right)):
            return Miss.CUTS_A_WORD
    return start, end


def _is_whole_cell(view: View, before: str, after: str) -> bool:
    """Return whether the text between `before` and `after` fills a cell or a line."""
    if view.marks_all_cells:
        return bool(_MARKED_CELL_END.match(after) and _MARKED_CELL_START.search(before))
    return bool(_CELL_END.match(fold(after)) and _CELL_START.search(fold(before)))


def _over_symbols(text: str, position: int, step: int, count: int) -> int:
    """Move past `count` symbols, forwards or backwards."""
    while count > 0 and 0 <= (index := position - (step < 0)) < len(text):
        if letters(text[index]):
            break
        count -= len(comparing.symbols(fold(text[index])))
        position += step
    return position


def _match(window: Window, start: int, end: int) -> Match:
    place = window.place_of(start)
    if window.place_of(end - 1).ocr:
        place = dataclasses.replace(place, ocr=True)
    excerpt = excerpt_of(window.view, window.text, start, end)
    return Match(
        place,
        excerpt,
        window.text[max(0, start - LEAD_UP) : end],
        surroundings_of(window, start, end, excerpt),
    )
