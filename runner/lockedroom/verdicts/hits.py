"""Counting a term's hits in one source, and choosing the passages that the judge is shown."""

import itertools
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from lockedroom.common.text import shorten, well_formed
from lockedroom.documents.views import BREAK, CELL, View
from lockedroom.records.findings import Hit
from lockedroom.verdicts.quotes import SearchTimedOut
from lockedroom.verdicts.terms import Sieve, Term, position_before_simplifying, simplified

MAX_PASSAGES = 12
PASSAGE_LENGTH = 300
# A hit this near to a block's end is left to the next block, which starts with twice as much.
MARGIN = 4096

_SENTENCE_END = re.compile(r"(?<=\w\w[.!?]) (?=[A-Z(])")


@dataclass
class Tally:
    """One term's hits, and the first few of their passages."""

    hits: int = 0
    passages: list[Hit] = field(default_factory=list)


def tally(
    name: str, view: View, wanted: dict[Term, int], deadline: float
) -> Iterator[tuple[Term, Tally]]:
    """Search one view. `wanted` says how many passages to keep for each term."""
    tallies = {term: Tally() for term in wanted}
    for text, lines_before, own in _blocks(view):
        check_time(deadline)
        sieve = Sieve(text.encode(errors="replace"))
        terms = [term for term in wanted if sieve.may_hold(term)]
        if not terms:
            continue
        simple = simplified(text)
        low, high = (
            len(simplified(text[: own.start])),
            len(simple) - len(simplified(text[own.stop :])),
        )
        for term in terms:
            check_time(deadline)
            found, shown_to = tallies[term], 0
            for match in term.pattern.finditer(simple, low):
                if match.start() >= high:
                    break
                found.hits += 1
                if len(found.passages) < wanted[term] and match.start() >= shown_to:
                    start = position_before_simplifying(text, match.start())
                    line = lines_before + text.count("\n", 0, start) + 1
                    cell = text.count(CELL, text.rfind("\n", 0, start) + 1, start)
                    place, shown_to = view.place(line, cell), match.start() + PASSAGE_LENGTH // 3
                    hit = Hit(
                        term=term.text,
                        source=well_formed(name),
                        location=place.location,
                        page=place.page,
                        excerpt=_passage(text, start, len(term.text)),
                    )
                    found.passages.append(hit)
    yield from tallies.items()


def choose_passages(tallies: Sequence[Tally]) -> list[Hit]:
    """Take from the terms in turn, the rarest first, and for each term from its files in turn."""
    by_term = []
    for each in sorted(tallies, key=lambda each: each.hits):
        by_file = itertools.groupby(each.passages, key=lambda hit: hit.source)
        by_term.append(_in_turn([list(hits) for _, hits in by_file]))
    chosen: list[Hit] = []
    for hit in _in_turn(by_term):
        if len(chosen) < MAX_PASSAGES and not _is_shown(hit, chosen):
            chosen.append(hit)
    return chosen


def check_time(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise SearchTimedOut


def _in_turn(lists: list[list[Hit]]) -> list[Hit]:
    return [hit for row in itertools.zip_longest(*lists) for hit in row if hit]


def _is_shown(hit: Hit, shown: list[Hit]) -> bool:
    """Whether another passage of its source has most of its text."""
    text = hit.excerpt.strip("…")
    middle = text[len(text) // 6 : len(text) - len(text) // 6] if text != hit.excerpt else text
    return any(
        middle in other.excerpt and Term(hit.term).pattern.search(simplified(other.excerpt))
        for other in shown
        if other.source == hit.source
    )


def _blocks(view: View) -> Iterator[tuple[str, int, range]]:
    """Yield overlapping texts, each with the lines before it and the part where its hits start."""
    text, lines_before, start = "", 0, 0
    for block in view.blocks():
        if len(text) > 2 * MARGIN:
            yield text, lines_before, range(start, len(text) - MARGIN)
            lines_before += text.count("\n", 0, len(text) - 2 * MARGIN)
            text, start = text[-2 * MARGIN :], MARGIN
        text += block
    yield text, lines_before, range(start, len(text))


def _passage(text: str, start: int, length: int) -> str:
    """Return the text around `start`, from its sentence's beginning if that is near."""
    reach = 4 * PASSAGE_LENGTH
    before = _on_one_line(text[max(0, start - reach) : start].rpartition(BREAK)[2]).lstrip()
    after = _on_one_line(text[start : start + reach]).rstrip()
    room = max(PASSAGE_LENGTH // 2 - length // 2, PASSAGE_LENGTH - len(after))
    if len(before) > room:
        sentences = _SENTENCE_END.split(before[-room:], maxsplit=1)
        before = sentences[1] if len(sentences) > 1 else f"…{before[1 - room :]}"
    return well_formed(before + shorten(after, PASSAGE_LENGTH - len(before)))


def _on_one_line(text: str) -> str:
    return re.sub(r"\s+", " ", text.replace(CELL, " | "))
