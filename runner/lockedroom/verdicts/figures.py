"""Finding the figures in an answer that its evidence does not back."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from lockedroom.records.findings import Citation, Computation, Search
from lockedroom.verdicts.dates import KnownDates, take_dates
from lockedroom.verdicts.derived import Backing, Derived
from lockedroom.verdicts.numbers import (
    SCALES,
    Number,
    half_of_last_place,
    numbers_in,
    numbers_in_words,
    readings,
)

MAX_FIGURES = 200
# How many characters above a row its header is looked for.
MAX_TABLE = 6000
ANY_SCALE = (10**3, 10**6, 10**9)
# Counts of months, days, hours and so on, which arithmetic may use without a source.
CONSTANTS = {*range(13), 24, 30, 52, 60, 360, 365, 1024, 3600, *(10**n for n in range(13))}

# Fields that hold evidence or a model's own rating, and not the answer.
_NOT_THE_ANSWER = re.compile(
    r"(?<![a-z])(confiden|score|(un)?certaint|probabilit|likelihood|rating|rank)"
    r"|^(evidence|citations?|computations|searches|source|quote|page|line|question)$"
)
_REASONING = re.compile(r"(?<![a-z])(explanation|reasoning|rationale)|^(notes?|caveats?)$")
# A commit, an invoice's number or the like. Shorter ones are mostly labels, such as Q4 and FY22.
_IDENTIFIER = re.compile(r"\b(?=\w*\d)(?=\w*[A-Za-z])[A-Za-z0-9][A-Za-z0-9_]{6,}\b")
_NUMBER_WITH_UNIT = re.compile(r"(?:[A-Z]{3})?\d+[A-Za-z]*")
_PLACE = r"\d+(?:\.\d+)*[A-Za-z]?(?:\(\w{1,4}\))*(?!\w|[,.]\d|\s?%)"
# "Sections 8.2 and 8.3" are both places. In "section 8.2, 30 days", only the first is.
_PART = (
    r"page|clause|(?:sub)?section|article|paragraph|para|line|row|slide|note|item|schedule|exhibit"
    r"|table|figure|step|part|chapter|annex|appendix|column|footnote|recital"
)
_REFERENCE = re.compile(
    rf"(?:\b(?:(?:{_PART})s|pp\.)|§§)\s*{_PLACE}"
    rf"(?:(?:,? (?:and|or|to|through) |, |[-\u2013]){_PLACE})*"
    rf"|(?:\b(?:{_PART}|(?:p|no|sec|art|cl|para)\.)|§)\s*{_PLACE}(?:[-\u2013]{_PLACE})?"
    r"|\b\d+(?:\.\d+)+(?:\([a-z]{1,4}\))+|\b(?:10-[KQ]|[68]-K|20-F)\b",
    re.IGNORECASE,
)
_LABEL = re.compile(r"\b[A-Za-z]{1,2}(?:\d\d?|(?:19|20)\d\d)\b(?![.,]\d)")
_LIST_NUMBER = re.compile(r"(?m)^[ \t]*(\d\d?)[.)](?=\s)|\((\d)\)(?=\s+[^\W\d])")
_LIST = re.compile(r"[\d.]+(?:,[\d.]+)+")
_YEAR = re.compile(r"(?<![\d$])(?<!\d[.,])(?:19|20)\d\d(?![.,]?\d)")
_PERIODS = re.compile(r"(?:\w+ (?:weeks|months) ended ?)+", re.IGNORECASE)
_TO_PERCENT = re.compile(r"(?<=[\s\d)])[x\u00d7*] ?100\b(?![.,]\d)")
_HEDGE = re.compile(
    r"(?:about|around|approx\w*|roughly|nearly|almost|some|~|≈)\W*(?:[A-Z]{3} ?)?$",
    re.IGNORECASE,
)
_DECLARED_SCALE = re.compile(
    r"(?:\bin |\(|\b[A-Z]{3} |[$€£])(thousands?|millions?|billions?|lakhs?|crores?|m|bn|k)\b"
    r"|['’](000)\b"
)
_CURRENCY = re.compile(r"(?:[$€£¥]|\b[A-Z]{3}) ?$")


class _Index:
    """Every value that some backings may stand for, sorted for look-up."""

    def __init__(self, backings: set[Backing]) -> None:
        self._values: dict[bool, list[Decimal]] = {}
        for is_percent, conversion in ((True, Decimal(100)), (False, Decimal("0.01"))):
            self._values[is_percent] = sorted(
                each.value * factor
                for each in backings
                for factor in (1, *each.scales, 1 if each.is_percent == is_percent else conversion)
            )

    def backs(self, number: Number, *, is_rough: bool = False) -> bool:
        """Whether some value rounds to this number. `is_rough` lets final zeros round."""
        values = self._values[number.is_percent]
        for value in number.readings:
            margin = half_of_last_place(value)
            if is_rough:
                margin = max(margin, min(half_of_last_place(value.normalize()), value / 10))
            at = bisect_left(values, (value - margin) * number.scale)
            if at < len(values) and values[at] <= (value + margin) * number.scale:
                return True
        return False


def answer_texts(node: object, *, with_reasoning: bool = True) -> Iterator[str]:
    """Yield the parts of a verdict that make up its answer."""
    if isinstance(node, dict):
        for name, value in node.items():
            words = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()
            is_left_out = not with_reasoning and _REASONING.search(words)
            if not (is_left_out or _NOT_THE_ANSWER.search(words)):
                yield from answer_texts(value, with_reasoning=with_reasoning)
    elif isinstance(node, list):
        for item in node:
            yield from answer_texts(item, with_reasoning=with_reasoning)
    elif isinstance(node, str):
        yield node
    elif isinstance(node, int | float) and not isinstance(node, bool):
        yield format(Decimal(str(node)), "f")


def unbacked_figures(
    texts: Iterable[str],
    citations: Sequence[Citation],
    computations: Sequence[Computation],
    question: str | None,
    searches: Sequence[Search] = (),
) -> list[str]:
    """Return each figure in `texts` that neither the evidence nor the question backs."""
    evidence = [each.excerpt or "" for each in citations if each.status == "verified"]
    backings = {backing for each in citations for backing in _in_citation(each)}
    setting = [question or "", *_headings(citations), *_searched(searches)]
    backings |= {backing for text in setting for backing in _in_text(text)}
    names = [each.source for each in citations if each.status == "verified"]
    backings |= {Backing(Decimal(n)) for name in names for n in re.findall(r"\d{1,9}", name)}
    for computation in sorted(computations, key=lambda each: each.status != "reproduced"):
        is_calculated = computation.status == "calculated"
        if computation.status == "reproduced" or (
            is_calculated and _has_backed_inputs(computation.command, backings)
        ):
            evidence.append(computation.output)
            backings |= set(_in_output(computation, ANY_SCALE if is_calculated else ()))
    given = [*evidence, *setting, *names]
    known, dates, index = " ".join(given).lower(), KnownDates(given), _Index(backings)
    asked = list(_in_text(_without_dates(question or "")))
    # The quoted words have fewer figures than their rows, so a rounder result counts.
    derived = [Derived([*_operands(citations, part), *asked]) for part in ("quote", "excerpt")]
    found = (each for text in texts for each in _unbacked_in(text, index, derived, dates, known))
    return list(dict.fromkeys(found))[:MAX_FIGURES]


def _headings(citations: Sequence[Citation]) -> Iterator[str]:
    """Yield each quote's heading and table header, and the dates in the rest of its setting."""
    for citation in citations:
        yield from filter(_names_periods, citation.context[-MAX_TABLE:].splitlines())
        for name, text in citation.surroundings.items():
            if name == "lines_further_above":
                yield text
            else:
                dates, rest = take_dates(text)
                yield "; ".join([*(each.text for each in dates), *_YEAR.findall(rest)])


def _names_periods(line: str) -> bool:
    """Whether a line is a table's header of dates, or such as "52 Weeks Ended"."""
    dates, rest = take_dates(line)
    return bool(_PERIODS.fullmatch(" ".join(rest.split())) or (dates and not rest.strip(" ,")))


def _searched(searches: Sequence[Search]) -> Iterator[str]:
    for search in searches:
        yield from (*search.terms, str(search.files), str(search.hits), search.within or "")
        yield from (text for hit in search.passages for text in (hit.excerpt, hit.source))


def _operands(citations: Sequence[Citation], part: str) -> Iterator[Backing]:
    for each in citations:
        text = each.passage[1] if part == "quote" and each.passage else each.excerpt
        yield from _in_citation(each.model_copy(update={"excerpt": _without_dates(text)}))


def _without_dates(text: str | None) -> str:
    return _YEAR.sub(" ", take_dates(text or "")[1])


def _in_text(text: str) -> Iterator[Backing]:
    for number in (*numbers_in(text), *numbers_in_words(text)):
        yield from _backings(number, (), may_be_list=False)


def _unbacked_in(
    text: str, index: _Index, derived: list[Derived], dates: KnownDates, known: str
) -> Iterator[str]:
    def blank(found: re.Match[str]) -> str:
        return " " * len(found[0])

    written, text = take_dates(_REFERENCE.sub(blank, text))
    yield from (each.text for each in written if not dates.backs(each))
    identifiers = {i for i in _IDENTIFIER.findall(text) if not _NUMBER_WITH_UNIT.fullmatch(i)}
    yield from sorted(each for each in identifiers if each.lower() not in known)
    text = _IDENTIFIER.sub(
        lambda found: blank(found) if found[0] in identifiers else found[0], text
    )
    # A list counts up from 1, and "42. That is the total" does not.
    listed = {0} | {int(a or b) for a, b in _LIST_NUMBER.findall(text)}
    text = _LIST_NUMBER.sub(
        lambda found: blank(found) if int(found[1] or found[2]) - 1 in listed else found[0], text
    )
    text = _LABEL.sub(blank, _TO_PERCENT.sub(blank, text))
    for number in numbers_in(text):
        before = text[max(0, number.start - 30) : number.start]
        if number.readings:
            is_backed = index.backs(number, is_rough=bool(_HEDGE.search(before)))
            is_backed = is_backed or any(each.backs(number) for each in derived)
        elif _LIST.fullmatch(number.text):
            is_backed = all(index.backs(part) for part in _parts(number))
        else:
            # A version or an address, which must be there whole.
            is_backed = bool(re.search(rf"(?<!\d){re.escape(number.text.lower())}(?!\d)", known))
        if not is_backed:
            yield number.text


def _in_citation(citation: Citation) -> Iterator[Backing]:
    if citation.status != "verified" or not citation.excerpt:
        return
    text = citation.excerpt
    declared = tuple(
        {SCALES.get(word, 1000) for word, _ in _DECLARED_SCALE.findall(citation.context)}
    )
    is_delimited = citation.source.lower().endswith((".csv", ".csv.gz"))
    for number in numbers_in(text):
        is_amount = _CURRENCY.search(text[max(0, number.start - 5) : number.start])
        # "USD 150,000" means just that, unless its table says otherwise.
        scales = declared or (() if is_amount else ANY_SCALE)
        yield from _backings(number, scales, is_delimited)
    for number in numbers_in_words(text):
        yield from _backings(number, (), may_be_list=False)


def _in_output(computation: Computation, scales: tuple[int, ...]) -> Iterator[Backing]:
    for number in (*numbers_in(computation.output), *numbers_in_words(computation.output)):
        if not any(
            re.match(rf"{re.escape(each)}(?![\d.,]*\d)", number.text)
            for each in computation.spelled_out
        ):
            # Commas part cells, unless they group the thousands of a number that stands alone.
            is_in_row = computation.output[: number.start].endswith(",")
            is_grouped = re.match(r"\d{1,3}(?:,\d{3})+(?![\d,])", number.text)
            yield from _backings(
                number, scales, may_be_list="," in number.text and (is_in_row or not is_grouped)
            )
    for written in re.findall(r"\d(?:\.\d+)?[eE][-+]?\d{1,2}\b", computation.output):
        yield Backing(Decimal(written))


def _backings(number: Number, scales: tuple[int, ...], may_be_list: bool) -> Iterator[Backing]:
    is_bare = number.scale == 1 and not number.is_percent
    for value in number.readings:
        yield Backing(value * number.scale, scales if is_bare else (), number.is_percent)
        if number.text[-1] in "mb" and number.scale > 1:
            # 5m may be five metres.
            yield Backing(value)
    if may_be_list or not number.readings or " " in number.text:
        for part in _parts(number):
            yield from (Backing(value, scales) for value in part.readings)


def _parts(number: Number) -> list[Number]:
    """Read what may be several cells, or a date with dots, as several numbers."""
    cells = re.findall(r"\d+(?:\.\d+)*", number.text) if number.scale == 1 else []
    parts = [
        part for cell in cells for part in (cell.split(".") if cell.count(".") > 1 else [cell])
    ]
    return [Number(part, number.start, readings(part)[:1]) for part in parts]


def _has_backed_inputs(command: str, backings: set[Backing]) -> bool:
    """Whether arithmetic starts from backed figures. Otherwise it could back any number at all."""
    inputs = {Decimal(each) for each in re.findall(r"(?<![\w.])\d+(?:\.\d+)?", command)}
    exact = {Backing(each.value / scale) for each in backings for scale in ANY_SCALE}
    percents = {
        Backing(1 + sign * each.value / 100)
        for each in backings
        if each.is_percent
        for sign in (1, -1)
    }
    index = _Index(backings | exact | percents)
    backed = {each for each in inputs if index.backs(Number("", 0, (each,)))}
    # Constants alone can make any number, and 0 is what every small figure rounds to.
    return bool(backed - {0}) and inputs <= backed | CONSTANTS
