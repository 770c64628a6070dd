"""Checking one quote against the source that it names."""

import itertools
import posixpath
import re
from contextlib import suppress

from lockedroom.cases.exclusions import is_trace
from lockedroom.common.jsonish import dumps
from lockedroom.common.settings import CASE_FILES, CASE_TEXT
from lockedroom.common.text import shorten
from lockedroom.documents.catalog import Item, Sources, Unreadable
from lockedroom.documents.pages import NotDrawn
from lockedroom.documents.views import Source
from lockedroom.objects.sources import source_of_record
from lockedroom.objects.store import Collection, ObjectStore
from lockedroom.records.findings import Citation
from lockedroom.verdicts.folding import letters
from lockedroom.verdicts.pictures import NEEDS_SIGHT, PagePictures
from lockedroom.verdicts.quotes import MIN_LETTERS, Match, Miss, QuoteFinder, SearchTimedOut
from lockedroom.verdicts.results_seen import NEARBY_LINES, ResultsSeen

MAX_QUOTE = 5000
MAX_SOURCE = 1000
# Looking for what the model may have meant is slow, so it is done for this many quotes,
MAX_HINTS = 10
# in this many other files and bytes.
MAX_FILES_SEARCHED = 2000
MAX_BYTES_SEARCHED = 32 << 20

_PLACE_SUFFIX = re.compile(r"(:\d+(-\d+)?|#L\d+(-L?\d+)?|#page=\d+|,? \(?(page|p\.) ?\d+\)?)$")
_REASONS = {
    Miss.TOO_SHORT: (
        f"The quote is too short: give {MIN_LETTERS} or more letters or digits, "
        "or a whole line or cell."
    ),
    Miss.CUTS_A_WORD: "The quote starts or ends inside a word or number. Extend it.",
    Miss.TOO_COMMON: "Too many passages are nearly the same. Quote more, exactly as written.",
}


class Unsupported(Exception):
    """A quote failed its check. Holds the reason, worded for the model."""


class CitationChecker:
    """Checks the citations of one verdict, reading each source once where it can."""

    def __init__(
        self,
        sources: Sources,
        seen: ResultsSeen | None = None,
        store: ObjectStore | None = None,
        deadline: float = float("inf"),
        pictures: PagePictures | None = None,
    ) -> None:
        """Without `pictures` there is no judge to see a page, so each citation needs a quote."""
        self._pictures = pictures
        self._sources = sources
        self._seen = seen or ResultsSeen()
        self._store = store
        self._finder = QuoteFinder(deadline)
        self._opened: dict[str, Source] = {}
        self._hints_left = MAX_HINTS

    def check(self, source: str, quote: str, page: int | None = None) -> Citation:
        if page is not None and not quote.strip():
            return self._check_page(source, page)
        citation = Citation(source=source, quote=quote, status="unsupported")
        try:
            name, match = self._find(citation, page)
        except Unsupported as reason:
            citation.reason = str(reason)
        except SearchTimedOut:
            citation.reason = "The deadline passed before this quote could be checked."
        except OSError as error:
            citation.reason = f"The source cannot be read: {error.strerror}."
        else:
            citation.status, citation.passage = "verified", match.excerpt
            citation.excerpt, citation.context = "".join(match.excerpt), match.context
            citation.surroundings = match.surroundings
            citation.line, citation.page = match.place.line, match.place.page
            citation.location, citation.ocr = match.place.location, match.place.ocr
            citation.left_out = list(match.left_out)
            citation.step = self._seen.step_showing(match.excerpt[1], name, citation.file or name)
        return citation

    def add_picture(self, citation: Citation) -> None:
        """Give a verified quote its page's picture, if the judge should see that too."""
        if self._pictures and citation.status == "verified" and (citation.page or citation.ocr):
            # An object's id may name no file.
            with suppress(Unsupported):
                self._pictures.add_to_quote(citation, self.item_named(citation.source))

    def item_named(self, source: str) -> Item:
        """Return the file or member that a citation's `source` names. Raises Unsupported."""
        path = self._seen.origin(posixpath.normpath(posixpath.join(CASE_FILES, source.strip())))
        root, _, name = path[1:].partition("/")
        if f"/{root}" not in (CASE_FILES, CASE_TEXT) or len(source) > MAX_SOURCE:
            raise Unsupported(
                f"The source is not a file under {CASE_FILES}. "
                "For a file inside an archive, write archive.zip/path/to/file."
            )
        for written in (name, _PLACE_SUFFIX.sub("", name)):
            document = written.removesuffix(".txt")
            if f"/{root}" == CASE_FILES:
                for form in (written, re.sub(r"!/?|::?", "/", written, count=1)):
                    if item := self._sources.find(form):
                        return item
            if (item := self._sources.find(document)) and item.name in self._sources.items:
                return item
        for unread in self._sources.unread:
            if f"{name}/".startswith(f"{unread.source}/") and not unread.location:
                raise Unreadable(unread.reason)
        raise Unsupported(f"There is no such file or object. Give a whole path from {CASE_FILES}.")

    def _check_page(self, source: str, page: int) -> Citation:
        citation = Citation(source=source, quote="", status="unsupported", page=page)
        try:
            item = self.item_named(source)
            citation.file, citation.location = item.file, f"page {page}"
            if self._pictures is None:
                raise Unsupported(NEEDS_SIGHT)
            self._pictures.cite(citation, item, page)
        except (Unsupported, Unreadable, NotDrawn) as reason:
            citation.reason = str(reason)
        except OSError as error:
            citation.reason = f"The source cannot be read: {error.strerror}."
        return citation

    def _find(self, citation: Citation, page: int | None) -> tuple[str, Match]:
        """Return the name of the file or member that has the quote, and where it is."""
        quote = citation.quote
        if not letters(quote):
            raise Unsupported(_REASONS[Miss.TOO_SHORT])
        if len(quote) > MAX_QUOTE:
            raise Unsupported(f"The quote is longer than {MAX_QUOTE:,} characters.")
        if self._store and (record := self._store.find(citation.source.strip())):
            return self._find_in_record(citation, *record, page)
        try:
            source = self._open_file(citation)
            return source.name, self._find_in(source, quote, page)
        except Unreadable as reason:
            citation.unreadable = True
            hint = self._other_source(quote, "") if citation.file else ""
            raise Unsupported(f"The source has no text to check. {reason}{hint}") from None

    def _open_file(self, citation: Citation) -> Source:
        item = self.item_named(citation.source)
        if item.path.stat().st_mtime > self._sources.case.opened_at and is_trace(str(item.path)):
            raise Unsupported("The source is this run's own trace.")
        citation.file = item.file
        return self._open(item)

    def _open(self, item: Item) -> Source:
        if item.name not in self._opened:
            if len(self._opened) >= 16:
                del self._opened[next(iter(self._opened))]
            self._opened[item.name] = self._sources.open(item)
        return self._opened[item.name]

    def _find_in_record(
        self, citation: Citation, collection: Collection, row: int, page: int | None
    ) -> tuple[str, Match]:
        if collection.file is None:
            # A document is its file, which gives the line or the page too.
            found: Match | Miss = Miss.ABSENT
            with suppress(Unsupported, Unreadable):
                document = self._open_file(citation)
                found = self._finder.find(citation.quote, document)
            if isinstance(found, Match):
                return document.name, self._best_place(found, document, citation.quote, page)
        source = source_of_record(collection, row)
        citation.file = source.file
        names = re.findall(r"\w+", " ".join(collection.columns))
        if set(re.findall(r"\w+", citation.quote)) <= set(names):
            raise Unsupported("The quote holds only the names of fields. Quote their values.")
        return source.file, self._find_in(source, citation.quote)

    def _best_place(self, first: Match, source: Source, quote: str, page: int | None) -> Match:
        """Choose among the places with a quote's words: the page given, or else what was read."""
        if page is not None and first.place.page is not None:
            return self._on_page(source, quote, page)
        best, most = first, self._seen.lines_shown(first.context)

        def note_if_better(match: Match) -> bool:
            nonlocal best, most
            is_elsewhere = match.place.location != best.place.location
            if is_elsewhere and (shown := self._seen.lines_shown(match.context)) > most:
                best, most = match, shown
            return most == NEARBY_LINES

        if most < NEARBY_LINES and self._seen.was_shown(first.excerpt[1]):
            self._finder.find(quote, source, note_if_better)
        return best

    def _on_page(self, source: Source, quote: str, page: int) -> Match:
        pages = set()

        def is_on_page(match: Match) -> bool:
            pages.add(match.place.page or 0)
            return match.place.page == page

        if isinstance(found := self._finder.find(quote, source, is_on_page), Match):
            return found
        listed = ", ".join(map(str, sorted(pages - {0})[:20]))
        raise Unsupported(
            f"The quote does not start on page {page}, but on page {listed}. "
            "Count pages from the file's first, whatever number is printed on them."
        )

    def _find_in(self, source: Source, quote: str, page: int | None = None) -> Match:
        found = self._finder.find(quote, source)
        if isinstance(found, Match):
            return self._best_place(found, source, quote, page)
        if "\ufffd" in quote:
            raise Unsupported(
                f"The quote is garbled: {source.name} is not UTF-8. Use the file-reading tool."
            )
        absent = f"The quote is not in {source.name}. Copy one unbroken passage exactly."
        reason = _REASONS.get(found, absent)
        if self._hints_left > 0:
            reason += self._other_source(quote, source.name) if found is Miss.ABSENT else ""
            self._hints_left -= found is not Miss.ABSENT
            if nearest := self._finder.nearest(quote, source):
                passage = dumps(shorten(" ".join("".join(nearest.excerpt).split()), 600))
                place = f" ({nearest.place.location})" if nearest.place.location else ""
                reason += f" The nearest passage{place} is: {passage}"
        raise Unsupported(reason)

    def _other_source(self, quote: str, cited: str) -> str:
        """Return a sentence that names another source which has the quote, if one is found."""
        self._hints_left -= 1
        room = MAX_BYTES_SEARCHED if self._hints_left >= 0 else 0
        for name in itertools.islice(self._sources.names(), MAX_FILES_SEARCHED if room else 0):
            with suppress(Unreadable, OSError):
                item = self._sources.find(name)
                size = self._sources.size_of_text(item) if item else 0
                if item and name != cited and size <= room:
                    room -= size
                    if isinstance(self._finder.find(quote, self._open(item)), Match):
                        return f" It is in {name}."
        return ""
