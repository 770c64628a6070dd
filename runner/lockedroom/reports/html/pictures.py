"""Pictures of the PDF pages that a run cites, with each passage marked."""

import base64
import difflib
import itertools
from dataclasses import dataclass

from lockedroom.agent import resume
from lockedroom.common.errors import LockedRoomError
from lockedroom.common.logs import log
from lockedroom.documents.collecting import open_sources
from lockedroom.documents.pages import PagePicture, Word, page_pictures
from lockedroom.records.findings import Citation
from lockedroom.records.trace import Trace
from lockedroom.verdicts.citations import CitationChecker
from lockedroom.verdicts.folding import letters

MAX_PICTURES = 40


@dataclass(frozen=True)
class Figure:
    page: int
    address: str
    width: int
    height: int
    marked: list[Word]


def figures_for(trace: Trace, citations: list[Citation]) -> dict[int, Figure]:
    """Return a figure for each citation of a page, by index. They need the case and an engine."""
    cited = {n: each for n, each in enumerate(citations) if each.page and each.status == "verified"}
    try:
        return _figures(trace, dict(itertools.islice(cited.items(), MAX_PICTURES))) if cited else {}
    except LockedRoomError as error:
        log.warning(f"The report has no pictures of pages. {error}")
        return {}


def _figures(trace: Trace, cited: dict[int, Citation]) -> dict[int, Figure]:
    settings = resume.cautious_settings_of(trace, {}, warn=False)
    with resume.case_of(trace, settings, None) as case, open_sources(case, settings) as sources:
        checker, pages = CitationChecker(sources), {}
        for index, then in cited.items():
            # The trace may be anyone's, and the file may have changed since.
            now = checker.check(then.source, then.quote)
            if now.page and (now.page, now.excerpt) == (then.page, then.excerpt):
                pages[index] = checker.item_named(then.source).path, now.page
            else:
                log.warning(f"{then.source} has changed, so the report has no picture of it.")
        requests = list(dict.fromkeys(pages.values()))
        pictures = dict(zip(requests, page_pictures(requests, settings), strict=True))
    return {
        index: _figure(picture, request[1], cited[index])
        for index, request in pages.items()
        if (picture := pictures[request])
    }


def _figure(picture: PagePicture, page: int, citation: Citation) -> Figure:
    address = f"data:{picture.media_type};base64,{base64.b64encode(picture.image).decode()}"
    marked = words_of_passage(picture.words, citation.passage or ("", "", ""))
    return Figure(page, address, picture.width, picture.height, marked)


def words_of_passage(words: list[Word], passage: tuple[str, str, str]) -> list[Word]:
    """Find the quoted words on the page, as prose or else as a table's row.

    The words around the quote are matched too, to tell it from the same words elsewhere.
    """
    before, quoted, after = ([w for w in map(letters, part.split()) if w] for part in passage)
    span = range(len(before), len(before) + len(quoted))

    def matching(ordered: list[Word]) -> tuple[int, list[Word]]:
        texts = [letters(word.text) for word in ordered]
        matcher = difflib.SequenceMatcher(None, before + quoted + after, texts, autojunk=False)
        blocks = matcher.get_matching_blocks()
        found = [ordered[b + n] for a, b, size in blocks for n in range(size) if a + n in span]
        return sum(block.size**2 for block in blocks), found

    readable = [word for word in words if letters(word.text)]
    return max(map(matching, (readable, _row_by_row(readable))), key=lambda each: each[0])[1]


def _row_by_row(words: list[Word]) -> list[Word]:
    rows: list[list[Word]] = []
    for word in sorted(words, key=lambda word: word.y):
        if not rows or word.y - rows[-1][0].y > rows[-1][0].height / 2:
            rows.append([])
        rows[-1].append(word)
    return [word for row in rows for word in sorted(row, key=lambda word: word.x)]
