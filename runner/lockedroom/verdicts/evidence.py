"""Checking the evidence for a claim: its citations, its computations and its figures."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from lockedroom.common.jsonish import Json, dumps, walk
from lockedroom.common.text import shorten
from lockedroom.records.findings import Citation, Computation, Findings
from lockedroom.verdicts.citations import CitationChecker
from lockedroom.verdicts.computations import MAX_COMPUTATIONS, Recompute, check_computations
from lockedroom.verdicts.figures import unbacked_figures
from lockedroom.verdicts.schema import VerdictSchema, expects_citations

MAX_CITATIONS = 200


class Checked(Findings):
    #: Worded for the model.
    problems: list[str] = []

    @property
    def is_empty(self) -> bool:
        """Whether the claim cites nothing from the files, whether valid or not."""
        return not self.citations and all(c.status == "calculated" for c in self.computations)


@dataclass(frozen=True)
class EvidenceChecker:
    """Checks the claims of one verdict: the whole of it, or each of a review's answers."""

    schema: VerdictSchema
    citations: CitationChecker
    #: Called only for a claim that has computations, since it may start a sandbox.
    recompute: Callable[[], Recompute]
    deadline: float
    strict: bool
    recorded: Sequence[Citation]

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def check(self, claim: Json, texts: Iterable[str], question: str | None) -> Checked:
        """Check the evidence that `claim` holds, and the figures in `texts`."""
        found = Checked()
        found.citations = self._citations(claim, found.problems)
        found.computations = self._computations(claim, found.problems)
        figures = unbacked_figures(texts, found.citations, found.computations, question)
        found.unbacked_figures = figures
        if figures and self.strict:
            found.problems.append(
                f"No evidence backs these figures: {shorten('; '.join(figures), 500)}"
                ". Quote them, compute them from quoted figures, or leave them out."
            )
        return found

    def _citations(self, claim: Json, problems: list[str]) -> list[Citation]:
        expected = expects_citations(self.schema)
        cited = [
            (_as_text(source), _as_text(quote))
            for source, quote in _quotes_in(claim, None)
            if source is not None or (expected and quote is not None)
        ]
        if len(cited) > MAX_CITATIONS:
            problems.append(f"There are {len(cited)} citations. Keep the best {MAX_CITATIONS}.")
        citations = [
            _or_as_recorded(self.citations.check(source, quote), self.recorded)
            for source, quote in cited[:MAX_CITATIONS]
        ]
        problems += [
            f"Citation {n} ({shorten(c.source, 120)}, {dumps(shorten(c.quote, 80))}): {c.reason}"
            for n, c in enumerate(citations, 1)
            if c.status == "unsupported"
        ]
        return citations

    def _computations(self, claim: Json, problems: list[str]) -> list[Computation]:
        given = list(_computations_in(claim))
        if not given:
            return []
        if len(given) > MAX_COMPUTATIONS:
            problems.append(
                f"There are {len(given)} computations. Keep the best {MAX_COMPUTATIONS}."
            )
        computations = check_computations(given, self.recompute(), self.seconds_left)
        problems += [
            f"Computation {n} ({dumps(shorten(c.command, 80))}): {c.reason}"
            for n, c in enumerate(computations, 1)
            if c.status == "unsupported"
        ]
        return computations


def _or_as_recorded(citation: Citation, recorded: Sequence[Citation]) -> Citation:
    for then in recorded if citation.unreadable else ():
        if (then.status, then.source, then.quote) == ("observed", citation.source, citation.quote):
            reason = f"As recorded, and not checked now. {citation.reason}"
            return citation.model_copy(update={"status": "observed", "reason": reason})
    return citation


def _quotes_in(node: object, source: object) -> Iterator[tuple[object, object]]:
    """Yield each quote at any depth, with the source beside it or, failing that, above it."""
    if isinstance(node, dict):
        fields = {name.lower(): value for name, value in node.items()}
        source = fields.get("source", source)
        quote = fields.get("quote")
        # A number of that name is a price. Anything else beside a source is a claim, if a bad one.
        is_beside_source = {"source", "quote"} <= fields.keys()
        if isinstance(quote, str | list) or (
            is_beside_source and not isinstance(quote, int | float)
        ):
            yield source, quote
        node = list(node.values())
    for inner in node if isinstance(node, list) else ():
        yield from _quotes_in(inner, source)


def _computations_in(verdict: Json) -> Iterator[tuple[str, str]]:
    """Yield the command and the output of each entry of any `computations` list."""
    for node in walk(verdict):
        for name, entries in node.items() if isinstance(node, dict) else ():
            for entry in walk(entries) if name.lower() == "computations" else ():
                fields = {k.lower(): v for k, v in entry.items()} if isinstance(entry, dict) else {}
                # An output with no command is a claim too, if a bad one.
                if fields.keys() & {"command", "output"}:
                    yield _as_text(fields.get("command")), _as_text(fields.get("output"))


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else dumps(value)
