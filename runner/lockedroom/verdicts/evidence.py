"""Checking the evidence in a verdict: its citations, its computations and its searches."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TypeVar

from lockedroom.common.jsonish import Json, dumps, walk
from lockedroom.common.text import shorten
from lockedroom.documents.catalog import Sources
from lockedroom.records.findings import Citation, Computation, Evidence, Search
from lockedroom.verdicts.citations import CitationChecker
from lockedroom.verdicts.computations import MAX_COMPUTATIONS, Recompute, check_computations
from lockedroom.verdicts.schema import VerdictSchema, expects_citations
from lockedroom.verdicts.searches import MAX_SEARCHES, run_searches

MAX_CITATIONS = 200


class CheckedEvidence(Evidence):
    #: Worded for the model.
    problems: list[str] = []
    #: There was more than the limits allow, and the rest was not checked.
    is_too_much: bool = False


class EvidenceChecker:
    """Checks the evidence of one verdict. A piece that several claims share is checked once."""

    def __init__(
        self,
        schema: VerdictSchema,
        sources: Sources,
        citations: CitationChecker,
        recompute: Callable[[], Recompute],
        deadline: float,
        recorded: Sequence[Citation],
    ) -> None:
        """`recompute` is called only if there are computations, since it may start a sandbox."""
        self._expects_citations = expects_citations(schema)
        self._sources = sources
        self.citations = citations
        self._check_quote = cache(citations.check)
        self._recompute = recompute
        self._deadline = deadline
        self._recorded = recorded
        self._computed: dict[tuple[str, str], Computation] = {}
        self._searched: dict[str, Search] = {}

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def check(self, node: Json, source: object = None) -> CheckedEvidence:
        """Check all the evidence in `node`. `source` is that of any quote which names none."""
        found = CheckedEvidence()
        quotes = [
            (_as_text(name), _as_text(quote), page)
            for name, quote, page in _quotes_in(node, source, self._expects_citations)
            if name is not None or (self._expects_citations and quote is not None)
        ]
        found.citations = [
            _or_as_recorded(self._check_quote(*each), self._recorded)
            for each in _at_most(MAX_CITATIONS, "citations", quotes, found)
        ]
        commands = _at_most(MAX_COMPUTATIONS, "computations", list(_computations_in(node)), found)
        found.computations = self._computations(commands)
        searches = _at_most(MAX_SEARCHES, "searches", list(_searches_in(node)), found)
        found.searches = self._searches(searches)
        found.problems += _describe_failures(found)
        return found

    def _computations(self, given: list[tuple[str, str]]) -> list[Computation]:
        if new := [each for each in dict.fromkeys(given) if each not in self._computed]:
            checked = check_computations(new, self._recompute(), self.seconds_left)
            self._computed.update(zip(new, checked, strict=True))
        return [self._computed[each] for each in given]

    def _searches(self, given: list[Search]) -> list[Search]:
        wanted = [(each.model_dump_json(), each) for each in given]
        if new := {key: each for key, each in wanted if key not in self._searched}:
            results = run_searches(self._sources, list(new.values()), self._deadline)
            self._searched.update(zip(new, results, strict=True))
        return [self._searched[key] for key, _ in wanted]


T = TypeVar("T")


def _at_most(limit: int, noun: str, given: list[T], found: CheckedEvidence) -> list[T]:
    if len(given) > limit:
        found.problems.append(f"There are {len(given)} {noun}. Keep the best {limit}.")
        found.is_too_much = True
    return given[:limit]


def _describe_failures(found: Evidence) -> Iterator[str]:
    for n, cited in enumerate(found.citations, 1):
        if cited.status == "unsupported":
            is_page = cited.page is not None and not cited.quote
            quote = f"page {cited.page}" if is_page else dumps(shorten(cited.quote, 80))
            yield f"Citation {n} ({shorten(cited.source, 120)}, {quote}): {cited.reason}"
    for n, computed in enumerate(found.computations, 1):
        if computed.status == "unsupported":
            yield f"Computation {n} ({dumps(shorten(computed.command, 80))}): {computed.reason}"
    for n, search in enumerate(found.searches, 1):
        if search.reason:
            yield f"Search {n} ({shorten(dumps(search.terms), 80)}): {search.reason}"


def _or_as_recorded(citation: Citation, recorded: Sequence[Citation]) -> Citation:
    for then in recorded if citation.unreadable else ():
        if (then.status, then.source, then.quote) == ("observed", citation.source, citation.quote):
            reason = f"As recorded, and not checked now. {citation.reason}"
            return citation.model_copy(update={"status": "observed", "reason": reason})
    return citation


def _quotes_in(
    node: object, source: object, with_pages: bool
) -> Iterator[tuple[object, object, int | None]]:
    """Yield each quote at any depth, with its page, and the source beside it or above it.

    `with_pages` takes a source and a page with no quote in or under them as a citation too.
    """
    if isinstance(node, dict):
        fields = {name.lower(): value for name, value in node.items()}
        source = fields.get("source", source)
        quote = fields.get("quote")
        # A number of that name is a price. Anything else beside a source is a claim, if a bad one.
        is_beside_source = {"source", "quote"} <= fields.keys()
        is_page = with_pages and "source" in fields and fields.get("page") is not None
        if (
            isinstance(quote, str | list)
            or (is_page and not _holds_quote(node))
            or (is_beside_source and not isinstance(quote, int | float))
        ):
            page = re.fullmatch(r"[0-9]{1,9}", str(fields.get("page")))
            yield source, quote, int(page[0]) if page else None
        node = list(node.values())
    for inner in node if isinstance(node, list) else ():
        yield from _quotes_in(inner, source, with_pages)


def _holds_quote(node: Json) -> bool:
    return any(n.lower() == "quote" for each in walk(node) if isinstance(each, dict) for n in each)


def _computations_in(verdict: Json) -> Iterator[tuple[str, str]]:
    # An output with no command is a claim too, if a bad one.
    for fields in _entries(verdict, "computations", {"command", "output"}):
        yield _as_text(fields.get("command")), _as_text(fields.get("output"))


def _searches_in(verdict: Json) -> Iterator[Search]:
    for fields in _entries(verdict, "searches", {"terms", "within"}):
        terms = fields.get("terms")
        yield Search(
            terms=list(map(_as_text, terms if isinstance(terms, list) else [terms])),
            within=_as_text(fields.get("within")).strip() or None,
        )


def _entries(verdict: Json, list_name: str, known: set[str]) -> Iterator[Json]:
    """Yield each object that has a `known` field, in any list of that name."""
    for node in walk(verdict):
        for name, entries in node.items() if isinstance(node, dict) else ():
            for entry in walk(entries) if name.lower() == list_name else ():
                fields = {k.lower(): v for k, v in entry.items()} if isinstance(entry, dict) else {}
                if fields.keys() & known:
                    yield fields


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else dumps(value)
