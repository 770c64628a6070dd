"""The pictures that the judge sees: cited pages, and the pages of quotes that text may belie."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from lockedroom.documents.catalog import Item, Sources
from lockedroom.documents.document import Part
from lockedroom.documents.pages import DrawnPage, NotDrawn, PageDrawer, page_of
from lockedroom.records.findings import Citation
from lockedroom.verdicts.charts import has_axis

# For one verdict.
MAX_PAGES = 40
NO_TEXT = "No text backs this. It rests on the picture of the page alone."
NEEDS_SIGHT = "Only a judge that takes pictures can check a page with no quote. Quote its text."


class PagePictures:
    """Draws the pages of one verdict, each once. `open_drawer` is called only if there are any."""

    def __init__(self, sources: Sources, open_drawer: Callable[[], PageDrawer]) -> None:
        self._sources = sources
        self._open_drawer = cache(open_drawer)
        self._pages_with_axes = cache(self._find_axes)
        self._drawn: dict[tuple[Item, int], DrawnPage] = {}

    def cite(self, citation: Citation, item: Item, page: int) -> None:
        """Make `citation` one of a whole page. Raises NotDrawn or OSError."""
        picture = self._draw(item, page).picture
        with item.path.open("rb") as file:
            citation.digest = hashlib.file_digest(file, "sha256").hexdigest()
        citation.status, citation.reason = "pictured", NO_TEXT
        citation.page, citation.location = page, self._location(item, page)
        citation.picture, citation.picture_id = picture, picture.id

    def add_to_quote(self, citation: Citation, item: Item) -> None:
        """Add the page of a quote that was read by OCR or stands by a chart, if it can be drawn."""
        citation.near_chart = bool(citation.page) and citation.page in self._pages_with_axes(item)
        if citation.ocr or citation.near_chart:
            with suppress(NotDrawn):
                drawn = self._draw(item, page_of(citation) or 1)
                # With no number, the quote could be from any page.
                if page_of(citation) or drawn.pages == 1:
                    citation.picture = drawn.picture

    def _draw(self, item: Item, page: int) -> DrawnPage:
        if (item, page) not in self._drawn:
            if len(self._drawn) >= MAX_PAGES:
                raise NotDrawn(f"A verdict may cite {MAX_PAGES} pages as pictures. Keep the best.")
            self._drawn[item, page] = self._open_drawer().draw(item, page)
        return self._drawn[item, page]

    def _location(self, item: Item, page: int) -> str:
        """Use a slide's own location, which says if the slide is hidden."""
        names = (part.location for part in self._parts(item))
        return next(
            (n for n in names if re.fullmatch(rf"slide {page}\W+hidden\W*|slide {page}", n)),
            f"page {page}",
        )

    def _find_axes(self, item: Item) -> set[int]:
        return {
            part.page
            for part in self._parts(item)
            if part.page and (has_axis(part.text) or has_axis(part.reading_order or ""))
        }

    def _parts(self, item: Item) -> list[Part]:
        extraction = self._sources.extractions.get(item.name)
        return extraction.load().parts if extraction else []
