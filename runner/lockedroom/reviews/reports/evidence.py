"""A cell's citations, computations and searches in one shape, which every output shares."""

import re
from dataclasses import dataclass

from lockedroom.common.settings import CASE_FILES, CASE_TEXT
from lockedroom.documents.kinds import kind_by_name
from lockedroom.records.findings import Cell, Citation, Computation, Search
from lockedroom.reports.claims import (
    describe_computation,
    describe_search,
    describe_terms,
    narrowed,
    search_status,
)
from lockedroom.reviews.reports.labels import Tone

_TONES: dict[str, Tone] = {"verified": "good", "reproduced": "good", "unsupported": "bad"}


@dataclass(frozen=True, slots=True)
class Evidence:
    """One citation, computation or search."""

    #: Its own status, which may differ from its cell's.
    check: str
    tone: Tone
    source: str
    #: The source with its location.
    place: str
    #: What comes before the part to mark, that part, and what comes after.
    passage: tuple[str, str, str]
    remark: str
    page: int | None = None
    location: str = ""
    #: It keeps its line breaks, as a search's hits do too.
    is_computation: bool = False
    #: It is a passage or a page that the host found, so its file can be opened there.
    is_in_file: bool = False

    @property
    def flowed(self) -> list[str]:
        """The passage without the source's line breaks, for a cell that wraps its own lines."""
        if self.is_computation:
            return list(self.passage)
        return [re.sub(r"\s+", _flow, part) for part in self.passage]


def evidence_of(cell: Cell) -> list[Evidence]:
    return [
        *map(_from_citation, cell.citations),
        *map(_from_computation, cell.computations),
        *map(_from_search, cell.searches),
    ]


def source_name(citation: Citation) -> str:
    """Return the file as a person knows it, whatever path in the sandbox the model gave."""
    name = citation.source.strip().removeprefix("./")
    for root in (CASE_FILES, CASE_TEXT):
        name = name.removeprefix(f"{root}/").removeprefix(f"..{root}/")
    document = name.removesuffix(".txt")
    is_text_of = CASE_TEXT in citation.source or document == citation.file or kind_by_name(document)
    return document if is_text_of and name != citation.file else name


def _from_citation(citation: Citation) -> Evidence:
    if citation.status == "verified":
        before, quoted, after = citation.passage or (citation.excerpt or citation.quote, "", "")
    elif not citation.quote:
        before, quoted, after = "[PICTURE] The page is cited with no quote.", "", ""
    else:
        before, quoted, after = f"[UNSUPPORTED] The model's quote: “{citation.quote}”", "", ""
    source = source_name(citation)
    location = citation.location or ""
    remarks = [f"The quote leaves out “{words}”." for words in citation.left_out]
    if citation.ocr:
        remarks.append("Read by OCR, so compare it with the page itself.")
    if citation.status == "unsupported":
        remarks.append("It could not be confirmed in the file.")
    return Evidence(
        check=f"{citation.status}, OCR" if citation.ocr else citation.status,
        tone="warn" if citation.ocr else _TONES.get(citation.status, "warn"),
        source=source,
        place=f"{source}, {location}" if location else source,
        passage=(narrowed(before), narrowed(quoted), narrowed(after)),
        remark=" ".join(remarks),
        page=citation.page,
        location=location,
        is_in_file=citation.status in ("verified", "pictured"),
    )


def _from_computation(computation: Computation) -> Evidence:
    command, output = f"$ {computation.command}\n", computation.output.strip() or "(no output)"
    is_refused = computation.status == "unsupported"
    claim = f"[UNSUPPORTED] {command}The model's claimed output: {output}"
    return Evidence(
        check=computation.status,
        tone=_TONES.get(computation.status, "warn"),
        source="computation",
        place="computation",
        passage=(claim, "", "") if is_refused else (command, output, ""),
        remark="It could not be reproduced." if is_refused else describe_computation(computation),
        is_computation=True,
    )


def _from_search(search: Search) -> Evidence:
    check, tone = search_status(search)
    hits = (
        f"\n{', '.join(filter(None, [hit.source, hit.location]))}: {' '.join(hit.excerpt.split())}"
        for hit in search.passages
    )
    return Evidence(
        check=check,
        tone=tone,
        source="search",
        place="search",
        passage=(describe_terms(search) + "".join(hits), "", ""),
        remark="It could not be run." if search.reason else describe_search(search),
        is_computation=True,
    )


def _flow(gap: re.Match[str]) -> str:
    return " " if "\n" in gap[0] else gap[0]
