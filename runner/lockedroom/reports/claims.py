"""A verdict's claims and their evidence, arranged and worded for any kind of report."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from lockedroom.common.jsonish import dumps
from lockedroom.common.text import counted
from lockedroom.records.findings import Citation, Claim, Computation, Evidence, Findings, Search

Piece = Citation | Computation | Search
Tone = Literal["good", "warn", "bad"]

UNJUDGED = "The evidence is real, and nobody has checked that the answer follows."
#: By a claim's finding.
TONES: dict[str | None, Tone] = {
    "supported": "good",
    "contradicted": "bad",
    "insufficient": "bad",
    None: "warn",
}


@dataclass
class ShownClaim:
    #: None for evidence that belongs to no claim, as in an old trace.
    claim: Claim | None
    #: The evidence to show here, by number. Citations are numbered first, from 1.
    pieces: dict[int, Piece] = field(default_factory=dict)
    #: The numbers of the rest of its evidence, which is shown with other claims.
    elsewhere: list[int] = field(default_factory=list)


def arrange(found: Findings) -> list[ShownClaim]:
    """Put each piece of evidence under the most specific claim that rests on it."""
    shown, unclaimed = [ShownClaim(claim) for claim in found.claims], ShownClaim(None)
    # The first claim is the whole answer, so it loses a tie.
    ranked = sorted(shown[1:] + shown[:1], key=lambda each: len(_pieces_of(each.claim)))
    users: dict[object, list[ShownClaim]] = {}
    for each in ranked:
        for key in set(map(_identity, _pieces_of(each.claim))):
            users.setdefault(key, []).append(each)
    placed = set()
    for number, piece in enumerate(_pieces_of(found), 1):
        key = _identity(piece)
        # A mystery is one claim, whose clues may draw different things from one quote.
        if key in placed and len(shown) > 1:
            continue
        placed.add(key)
        owner, *others = users.get(key, [unclaimed])
        owner.pieces[number] = piece
        for other in others:
            other.elsewhere.append(number)
    return [*shown, unclaimed] if unclaimed.pieces else shown


def finding_of(claim: Claim, *, is_recorded: bool = False) -> str:
    if claim.finding is None:
        return "not judged"
    return f"{claim.finding} (recorded)" if is_recorded and claim.judged else claim.finding


def place_of(citation: Citation) -> str:
    return f"{citation.source}, {citation.location}" if citation.location else citation.source


def narrowed(text: str) -> str:
    """Shorten wide gaps, so that a page's columns stay apart in less room."""
    return re.sub(" {5,}", "    ", text)


def remark_on(citation: Citation) -> str | None:
    remarks = [f"the quote leaves out “{words}”" for words in citation.left_out]
    if citation.ocr:
        remarks.append("read by OCR, so compare it with the picture")
    if remarks:
        return "; ".join(remarks)
    is_observed = citation.status == "observed"
    return citation.reason or ("seen in a command's output only" if is_observed else None)


def describe_computation(computation: Computation) -> str:
    is_calculated, supplied = computation.status == "calculated", ", ".join(computation.spelled_out)
    remarks = [
        f"Read {_first_few(computation.files_read)}." if computation.files_read else "",
        "It reads no file, so it is only as good as its inputs." if is_calculated else "",
        f"The command itself supplies {supplied}." if supplied else "",
        computation.reason or "",
    ]
    return " ".join(filter(None, remarks))


def describe_terms(search: Search) -> str:
    within = f" in {search.within}" if search.within else ""
    return f"Search for {', '.join(map(dumps, search.terms))}{within}"


def search_status(search: Search) -> tuple[str, Tone]:
    if search.reason:
        return "unsupported", "bad"
    label = counted(search.hits, "hit") if search.hits else "no hits"
    return label, "warn" if search.hits or search.unread else "good"


def describe_search(search: Search) -> str:
    if search.reason:
        return search.reason
    shown = len(search.passages)
    remarks = [
        f"Searched {counted(search.files, 'file')}.",
        f"Showing {counted(shown, 'passage')}." if shown < search.hits else "",
        f"Could not search {_first_few(search.unread)}." if search.unread else "",
    ]
    return " ".join(filter(None, remarks))


def describe_evidence(found: Evidence) -> str:
    tallies = {
        "Citations": tally(each.status for each in found.citations),
        "Computations": tally(each.status for each in found.computations),
        "Searches": tally(
            "unsupported" if each.reason else "with hits" if each.hits else "with no hit"
            for each in found.searches
        ),
    }
    return " ".join(f"{name}: {counts}." for name, counts in tallies.items() if counts)


def tally(labels: Iterable[str]) -> str:
    return ", ".join(f"{count} {label}" for label, count in Counter(labels).most_common())


def _first_few(names: Sequence[str]) -> str:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return ", ".join(names[:5]) + more


def _pieces_of(found: Evidence | None) -> list[Piece]:
    return [*found.citations, *found.computations, *found.searches] if found else []


def _identity(piece: Piece) -> object:
    match piece:
        case Citation():
            return "citation", piece.source, piece.quote, piece.page, piece.status
        case Computation():
            return "computation", piece.command, piece.output
        case Search():
            return "search", tuple(piece.terms), piece.within
