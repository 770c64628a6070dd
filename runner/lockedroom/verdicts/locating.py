"""Looking for quotations that name no source, in every source of a case."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from lockedroom.cases.exclusions import is_trace
from lockedroom.common.jsonish import dumps
from lockedroom.common.text import shorten
from lockedroom.documents.catalog import Sources, Unreadable
from lockedroom.documents.views import Source
from lockedroom.records.findings import Citation
from lockedroom.verdicts.citations import MAX_HINTS, CitationChecker
from lockedroom.verdicts.quotes import Match, Miss, QuoteFinder, SearchTimedOut

#: The source of a quotation that was not found.
ANYWHERE = "any file"
_ABSENT = "It is not in the case."
_TIMED_OUT = "The deadline passed before it was found. Raise --deadline."
_SHORT = "These words are there, but are too few to point to one passage."


def locate(quotations: Sequence[str], sources: Sources, seconds: float) -> list[Citation]:
    """Return a citation for each quotation, from the first source that has it."""
    deadline = time.monotonic() + seconds
    finder, checker = QuoteFinder(deadline), CitationChecker(sources, deadline=deadline)
    found: dict[str, Citation] = {}
    reason = f"{_ABSENT} Some files have no text to search." if sources.unread else _ABSENT
    try:
        for source in _readable(sources):
            for quote in quotations:
                if quote in found and found[quote].passage:
                    continue
                match = finder.find(quote, source)
                if isinstance(match, Match):
                    found[quote] = checker.check(source.name, quote)
                elif match is Miss.TOO_SHORT and quote not in found:
                    found[quote] = _short(quote, source)
            if len(found) == len(quotations):
                break
    except SearchTimedOut:
        reason = _TIMED_OUT
    missing = [
        Citation(source=ANYWHERE, quote=quote, status="unsupported", reason=reason)
        for quote in quotations
        if quote not in found
    ]
    with suppress(SearchTimedOut):
        _add_hints(missing[:MAX_HINTS], sources, finder)
    found |= {each.quote: each for each in missing}
    return [found[quote] for quote in quotations]


def problems_of(quotations: Sequence[Citation]) -> list[str]:
    return [
        f"Quotation not found: {dumps(shorten(each.quote, 120))}."
        for each in quotations
        if each.status != "verified"
    ]


def _short(quote: str, source: Source) -> Citation:
    return Citation(
        source=source.name, file=source.file, quote=quote, status="verified", reason=_SHORT
    )


def _add_hints(missing: list[Citation], sources: Sources, finder: QuoteFinder) -> None:
    for source in _readable(sources):
        if not missing:
            return
        for citation in list(missing):
            if nearest := finder.nearest(citation.quote, source):
                place = ", ".join(filter(None, [source.name, nearest.place.location]))
                passage = dumps(shorten(" ".join("".join(nearest.excerpt).split()), 600))
                citation.reason = f"{citation.reason} A similar passage is in {place}: {passage}"
                missing.remove(citation)


def _readable(sources: Sources) -> Iterator[Source]:
    for name in sources.names():
        with suppress(Unreadable, OSError):
            # This run's own trace holds the text, and may be written inside the case.
            if (item := sources.find(name)) and not is_trace(str(item.path)):
                yield sources.open(item)
