"""Marking each cited passage in the output of the call that showed it."""

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from lockedroom.common.settings import CASE_FILES
from lockedroom.records.events import ResultEvent
from lockedroom.records.findings import Citation
from lockedroom.reports.steps import describe_result
from lockedroom.runtime.reads import name_of
from lockedroom.verdicts.calls_shown import ShownCall, call_showing
from lockedroom.verdicts.folding import letters

Span = tuple[int, int]
# So many places with the same words in one output are told apart.
MAX_PLACES = 20


class Marks:
    def __init__(self, calls: Sequence[ResultEvent], citations: Iterable[Citation]) -> None:
        by_step = defaultdict(list)
        for call in calls:
            by_step[call.step].append(ShownCall(call.step, call.arguments, call.result))
        # Citations and results are models that cannot be hashed, so both go by their id().
        self._spans: dict[int, list[tuple[Span, str]]] = defaultdict(list)
        self._anchors: dict[int, str] = {}
        for number, citation in enumerate(citations, 1):
            if found := _locate(by_step[citation.step or 0], citation):
                self._anchors[id(citation)] = f"quote-{number}"
                self._spans[id(found[0].result)].append((found[1], f"quote-{number}"))

    def anchor_of(self, citation: Citation) -> str:
        return self._anchors.get(id(citation), f"step-{citation.step}")

    def pieces_of(self, call: ResultEvent) -> Iterator[tuple[str, bool, list[str]]]:
        """Yield the call's output in pieces: the text, whether it is marked, and its anchors."""
        text = describe_result(call.result.data) or "(no output)"
        spans = self._spans[id(call.result)]
        edges = sorted({0, len(text), *(edge for span, _ in spans for edge in span)})
        for start, end in itertools.pairwise(edges):
            is_marked = any(first <= start < last for (first, last), _ in spans)
            yield text[start:end], is_marked, [name for span, name in spans if span[0] == start]


def _locate(calls: list[ShownCall], citation: Citation) -> tuple[ShownCall, Span] | None:
    if not (citation.passage and citation.file):
        return None
    source = citation.source.strip()
    name = name_of(source if source.startswith("/") else f"{CASE_FILES}/{source}")
    if not name.startswith(f"{citation.file}/"):
        name = citation.file
    call = call_showing(calls, citation.passage[1], name, citation.file)
    if call is None:
        return None
    text = call.without_other_files(describe_result(call.result.data), name)
    # Objects are shown as JSON, where a line break is written with a letter.
    for form in (text, re.sub(r"\\[nrt]", "  ", text)):
        if spans := _spans_of(citation.passage[1], form):
            # Several files may be printed in turn, each after its name.
            files = call.result.files_read or [name]
            own = (span for span in spans[:MAX_PLACES] if _last_named(form, span[0], files) == name)
            return call, next(own, spans[0])
    return None


def _spans_of(passage: str, text: str) -> list[Span]:
    if spans := [found.span() for found in re.finditer(re.escape(passage), text)]:
        return spans
    counts = list(itertools.accumulate(len(letters(char)) for char in text))
    return [
        (bisect.bisect_right(counts, found.start()), bisect.bisect_left(counts, found.end()) + 1)
        for found in re.finditer(re.escape(letters(passage)), letters(text))
    ]


def _last_named(text: str, end: int, files: list[str]) -> str | None:
    """Return the file whose name comes last before `end`. Of `a` and `drafts/a`, the longer."""
    named = [
        (at + len(file), len(file), file) for file in files if (at := text.rfind(file, 0, end)) >= 0
    ]
    return max(named)[2] if named else None
