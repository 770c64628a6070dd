"""Showing the pages of a row's files: as pictures where they can be drawn, and else as text."""

import itertools
import re
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from lockedroom.cases import Case
from lockedroom.cases.opening import open_case
from lockedroom.cases.parts import Part, digest_of, find_part, open_part
from lockedroom.common.errors import InputError
from lockedroom.common.jsonish import Json
from lockedroom.common.settings import SandboxSettings
from lockedroom.common.text import as_text, printable, well_formed
from lockedroom.documents.catalog import Item, Sources, Unreadable, kind_of
from lockedroom.documents.collecting import open_sources
from lockedroom.documents.pages import KINDS_WITH_PAGES, NotDrawn, PageDrawer, page_of
from lockedroom.records.findings import Citation
from lockedroom.reviews.reports.evidence import source_name
from lockedroom.reviews.rows import hashes_of
from lockedroom.reviews.table import Row
from lockedroom.reviews.view.live import CHANGED
from lockedroom.verdicts.citations import CitationChecker, Unsupported

#: The characters on a page of text.
PAGE_SIZE = 6000
MAX_TEXT = 16 << 20
MAX_SOURCES = 500


class Documents:
    """Keeps the case, the last row that was shown and the drawing sandboxes open."""

    def __init__(self, settings: SandboxSettings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._stack = ExitStack()
        self._case_stack = self._stack.enter_context(ExitStack())
        self._row_stack = self._stack.enter_context(ExitStack())
        self._drawer = self._stack.enter_context(PageDrawer(settings))
        self._case: Case | None = None
        self._open: tuple[str, Sources] | None = None

    def page(
        self, source: str, row: Row, citation: Citation | None, name: str | None, page: int | None
    ) -> Json:
        """Return a page of the file `name`. By default it is the cited one, or else the first.

        `source` is the case. Raises LockedRoomError.
        """
        with self._lock:
            sources = self._sources_of(source, row)
            names = list(itertools.islice(_names_in(sources), MAX_SOURCES))
            cited = citation and _cited_item(sources, citation)
            item = sources.find(name) if name else cited or next(map(sources.find, names), None)
            if item is None:
                raise InputError("This row has no file that can be shown.")
            citation = citation if item == cited else None
            if kind_of(item) in KINDS_WITH_PAGES:
                shown = self._picture(item, citation, page)
            else:
                shown = _text(sources.case.text_of(item.name) or item.path, citation, page)
        listed = [(each, printable(each)) for each in dict.fromkeys([*names, item.name])]
        return shown | {"name": item.name, "names": listed}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._stack.close()

    def _picture(self, item: Item, citation: Citation | None, page: int | None) -> Json:
        cited_page = page_of(citation) if citation else None
        # On another page, a few of the quote's words would be marked wherever they stand.
        passage = citation.passage if citation and page in (None, cited_page) else None
        try:
            drawn = self._drawer.draw(item, page or cited_page, passage)
        except NotDrawn as reason:
            raise InputError(str(reason)) from None
        picture = drawn.picture
        return {
            "page": drawn.number,
            "pages": drawn.pages,
            "picture": {"url": picture.url, "width": picture.width, "height": picture.height},
            "marks": [(word.x, word.y, word.width, word.height) for word in drawn.marked],
        }

    def _sources_of(self, source: str, row: Row) -> Sources:
        if self._open and self._open[0] == row.digest:
            return self._open[1]
        self._open = None
        self._row_stack.close()
        # The open case is a copy, which a later run of the review may have outdated.
        whole = self._case
        part = whole and _part_for(whole, row)
        if not (whole and part and digest_of(whole.root, part.files) == row.digest):
            whole = self._open_case(source)
            if not ((part := _part_for(whole, row)) and _is_unchanged(whole, part, row)):
                raise InputError(CHANGED)
        case = self._row_stack.enter_context(open_part(whole, part))
        sources = Sources(case)
        if _needs_reading(sources, row):
            sources = self._row_stack.enter_context(open_sources(case, self._settings))
        self._open = row.digest, sources
        return sources

    def _open_case(self, source: str) -> Case:
        self._case = None
        self._case_stack.close()
        remedy = "If the files have moved, start `lockedroom view` with --case."
        if not source:
            raise InputError(f"This review does not say where its files are. {remedy}")
        try:
            self._case = self._case_stack.enter_context(open_case(source, self._settings))
        except InputError as error:
            raise InputError(f"{error} {remedy}") from None
        return self._case


def _part_for(case: Case, row: Row) -> Part | None:
    """Return the row's files, without any that the review was told to leave out."""
    try:
        part = find_part(case, row.file)
    except InputError:
        return None
    part.files = [name for name in part.files if well_formed(name) in row.sha256 or not row.sha256]
    return part


def _is_unchanged(case: Case, part: Part, row: Row) -> bool:
    # The digest is of what was shown, which depends on what the flags had masked.
    return hashes_of(case, part) == row.sha256 or digest_of(case.root, part.files) == row.digest


def _needs_reading(sources: Sources, row: Row) -> bool:
    """Whether anything must be unpacked or shown as text. Drawing alone is much quicker."""
    items = filter(None, map(sources.find, sources.names()))
    cited = (each for cell in row.cells for each in cell.citations if each.file)
    has_text = any(kind_of(item) not in KINDS_WITH_PAGES for item in items)
    return has_text or any(source_name(each) != each.file for each in cited)


def _names_in(sources: Sources) -> list[str]:
    drawable = (name for name, item in sources.items.items() if kind_of(item) in KINDS_WITH_PAGES)
    return sorted({*sources.text_files(), *drawable})


def _cited_item(sources: Sources, citation: Citation) -> Item | None:
    try:
        return CitationChecker(sources).item_named(citation.source)
    except (Unsupported, Unreadable):
        # An object's id names no file.
        return sources.find(citation.file) if citation.file else None


def _text(path: Path, citation: Citation | None, page: int | None) -> Json:
    with path.open("rb") as file:
        if not (stream := as_text(file)):
            raise InputError("This file has no text to show.")
        text = stream.read(MAX_TEXT)
        if stream.read(1):
            text += "\n[The rest of this file is too long to show here.]"
    start, end = _place_of(citation, text) if citation else (0, 0)
    # A page ends with a line, unless the line is longer than a page.
    spans = [
        m.span() for m in re.finditer(rf"(?s).{{1,{PAGE_SIZE}}}(?:\n|\Z)|.{{{PAGE_SIZE}}}", text)
    ]
    spans = spans or [(0, 0)]
    page = page or next((n for n, span in enumerate(spans, 1) if start < span[1]), 1)
    first, last = spans[min(page, len(spans)) - 1]
    cuts = [first, *(max(first, min(last, at)) for at in (start, end)), last]
    parts = [printable(text[a:b]) for a, b in itertools.pairwise(cuts)]
    return {"page": min(page, len(spans)), "pages": len(spans), "text": parts}


def _place_of(citation: Citation, text: str) -> tuple[int, int]:
    """Return where the quote is, on or after its line. It is empty there if the words are not."""
    line = sum(len(each) + 1 for each in text.split("\n")[: (citation.line or 1) - 1])
    words = re.compile(r"\s+".join(map(re.escape, (citation.passage or ("", ""))[1].split())))
    found = words.search(text, line) or words.search(text)
    return found.span() if found else (line, line)
