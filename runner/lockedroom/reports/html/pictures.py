"""Pictures of the pages that a run cites, with each passage marked."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from lockedroom.agent import resume
from lockedroom.common.errors import LockedRoomError
from lockedroom.common.logs import log
from lockedroom.documents.catalog import Item
from lockedroom.documents.collecting import open_sources
from lockedroom.documents.kinds import kind_by_name
from lockedroom.documents.marking import Word
from lockedroom.documents.pages import NotDrawn, PageDrawer, page_of
from lockedroom.documents.workers import core_count
from lockedroom.records.findings import Citation
from lockedroom.records.results import Picture
from lockedroom.records.trace import Trace
from lockedroom.verdicts.citations import CitationChecker

MAX_PICTURES = 40


@dataclass(frozen=True)
class Figure:
    page: int | None
    picture: Picture
    marked: list[Word]


def figures_for(trace: Trace, citations: list[Citation], draw_pages: bool) -> dict[int, Figure]:
    """Return a figure for each citation on a page, by index. Quotes need the case and an engine."""
    figures = {
        index: Figure(each.page, trace.pictures[each.picture_id], [])
        for index, each in enumerate(citations)
        if each.picture_id and each.picture_id in trace.pictures
    }
    quoted = ((index, each) for index, each in enumerate(citations) if _is_on_page(each))
    try:
        if draw_pages and (to_draw := dict(itertools.islice(quoted, MAX_PICTURES))):
            figures |= _draw(trace, to_draw)
    except LockedRoomError as error:
        log.warning(f"The report has no pictures of pages. {error}")
    return figures


def _is_on_page(citation: Citation) -> bool:
    is_laid_out = page_of(citation) or kind_by_name(citation.source) in ("Word", "RTF", "image")
    return citation.status == "verified" and bool(is_laid_out)


def _draw(trace: Trace, quoted: dict[int, Citation]) -> dict[int, Figure]:
    settings = resume.cautious_settings_of(trace, {}, warn=False)
    with resume.case_of(trace, settings, None) as case, open_sources(case, settings) as sources:
        checker, items = CitationChecker(sources), {}
        # A later release may read an unchanged file's sentence a little differently.
        unchanged = dict(trace.start.case.file_digests.items() & case.identity.file_digests.items())
        for index, then in quoted.items():
            # The trace may be anyone's, and the file may have changed since.
            now = checker.check(then.source, then.quote, then.page)
            is_same = now.file in unchanged or now.excerpt == then.excerpt
            if now.status == "verified" and now.page == then.page and is_same:
                items[index] = checker.item_named(then.source)
            else:
                log.warning(f"{then.source} no longer reads as it did, so it has no picture.")
        with ThreadPoolExecutor(core_count()) as threads, PageDrawer(settings) as drawer:
            drawn = threads.map(lambda n: _figure(drawer, items[n], quoted[n]), items)
            return {index: figure for index, figure in zip(items, drawn, strict=True) if figure}


def _figure(drawer: PageDrawer, item: Item, citation: Citation) -> Figure | None:
    try:
        drawn = drawer.draw(item, page_of(citation), citation.passage)
    except NotDrawn as reason:
        log.warning(f"The report lacks a picture. {reason}")
        return None
    return Figure(drawn.number, drawn.picture, drawn.marked)
