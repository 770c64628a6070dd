"""Drawing a page, a slide or an image file, in the sandboxes that read documents."""

import io
import re
import threading
import uuid
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel, ValidationError

from lockedroom.cases.opening import DIRECTORY_KIND
from lockedroom.common.directories import RunDirectory
from lockedroom.common.settings import SandboxSettings
from lockedroom.common.text import shorten
from lockedroom.documents.cache import DocumentCache, key_of
from lockedroom.documents.catalog import Item, Sources, kind_of
from lockedroom.documents.marking import Passage, Pixels, Word, words_of_passage
from lockedroom.documents.workers import NotRead, Workers
from lockedroom.records.findings import Citation
from lockedroom.records.results import Picture

MAX_PICTURE = 1 << 20
MAX_WORDS = 3 << 20
MAX_PRINTED = 256 << 20
#: In an image of its own, which is built when the first such page is drawn. The fonts have the
#: widths of Microsoft's, so that lines and pages break where they do in Word.
OFFICE_PACKAGES = (
    "apt:fonts-crosextra-caladea",
    "apt:fonts-crosextra-carlito",
    "apt:fonts-liberation2",
    "apt:libreoffice-calc-nogui",
    "apt:libreoffice-impress-nogui",
    "apt:libreoffice-writer-nogui",
)
_OFFICE_NOTICE = (
    "Pictures of Word, Excel and PowerPoint pages need LibreOffice, so an image with it is built "
    "now. It takes about 340 MB of disk. `lockedroom report --no-pictures` does without it."
)
_PRINTED_KINDS = ("Word", "RTF", "PowerPoint", "OpenDocument", "Excel")
KINDS_WITH_PAGES = ("PDF", "image", *_PRINTED_KINDS)
_MALFORMED = "its reader gave a malformed answer"


class NotDrawn(Exception):
    """A page cannot be drawn. The message is a sentence that says why."""


class DrawnPage(NamedTuple):
    picture: Picture
    #: From 1.
    number: int
    #: How many pages the source has.
    pages: int
    #: Where the quote's words are on the picture.
    marked: list[Word]


class _Request(NamedTuple):
    path: Path
    kind: str
    page: int | None
    #: With no `page`, the one that shows this is drawn.
    passage: Passage | None
    with_words: bool
    ocr: bool = False


class _Answer(BaseModel):
    """The first line of a reply. The bytes of the picture or the PDF follow it."""

    failure: str | None = None
    page: int = 0
    pages: int = 0
    width: Pixels = 0
    height: Pixels = 0
    words: list[Word] = []


class _Reply(io.BytesIO):
    def __init__(self, limit: int) -> None:
        self._limit = limit

    def write(self, data: object) -> int:
        if not isinstance(data, bytes) or self.tell() + len(data) > self._limit:
            raise NotRead("it is too large")
        return super().write(data)


def draw_page(
    item: Item, page: int | None, settings: SandboxSettings, passage: Passage | None = None
) -> DrawnPage:
    """Draw a page of any source, and find the words of `passage` on it.

    With no `page`, it is the one that shows the passage, or else the first. Raises NotDrawn or
    IsolationBroken.
    """
    with PageDrawer(settings) as drawer:
        return drawer.draw(item, page, passage)


def has_pages(sources: Sources) -> bool:
    """Whether anything in the case can be drawn."""
    return any(kind_of(sources.items[name]) in KINDS_WITH_PAGES for name in sources.extractions)


def page_of(citation: Citation) -> int | None:
    """Return the number of the cited page or slide. A quote from Word has none."""
    numbered = re.match(r"(?:page|slide) (\d+)", citation.location or "")
    return citation.page or (int(numbered[1]) if numbered else None)


class PageDrawer:
    """Draws many pages with the same sandboxes, from any number of threads."""

    def __init__(self, settings: SandboxSettings) -> None:
        self._may_open = settings.extract is not False
        self._stack = ExitStack()
        self._folder = self._stack.enter_context(RunDirectory.create(DIRECTORY_KIND)).path
        self._readers = self._stack.enter_context(Workers(settings))
        self._office = self._stack.enter_context(Workers(settings, OFFICE_PACKAGES, _OFFICE_NOTICE))
        self._rendered = lru_cache(64)(self._render)
        self._locks: dict[_Request, threading.Lock] = {}

    def draw(self, item: Item, page: int | None, passage: Passage | None = None) -> DrawnPage:
        """See `draw_page`."""
        try:
            return self._draw(item, 1 if page is None and passage is None else page, passage)
        except (NotRead, OSError) as error:
            reason = error.strerror if isinstance(error, OSError) else shorten(str(error), 300)
            raise NotDrawn(f"{shorten(item.name, 300)} cannot be drawn: {reason}.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _draw(self, item: Item, page: int | None, passage: Passage | None) -> DrawnPage:
        kind = kind_of(item)
        if kind is None or kind not in KINDS_WITH_PAGES:
            raise NotRead("only PDFs, images and office documents have pages")
        if not self._may_open:
            raise NotRead("documents are not opened with --no-extract")
        request = _Request(item.path, kind, page, None if page else passage, bool(passage))
        drawn = self._marked(request, passage)
        is_missed = passage and 2 * len(drawn.marked) < len(re.findall(r"\S*\w\S*", passage[1]))
        if is_missed and kind not in _PRINTED_KINDS:
            with suppress(NotRead):
                scanned = self._marked(request._replace(ocr=True), passage)
                return max(drawn, scanned, key=lambda each: len(each.marked))
        return drawn

    def _marked(self, request: _Request, passage: Passage | None) -> DrawnPage:
        # Quotes often share a page, and its OCR takes seconds.
        with self._locks.setdefault(request, threading.Lock()):
            answer, picture = self._rendered(request)
        marked = words_of_passage(answer.words, passage) if passage else []
        return DrawnPage(picture, answer.page, answer.pages, marked)

    def _render(self, request: _Request) -> tuple[_Answer, Picture]:
        path = self._printed(request.path) if request.kind in _PRINTED_KINDS else request.path
        fields = request._asdict()
        del fields["path"]
        libraries = request.ocr or request.kind == "image"
        answer, image = _ask(self._readers, fields, path, MAX_PICTURE + MAX_WORDS, libraries)
        if not image.startswith(b"\xff\xd8\xff") or len(image) > MAX_PICTURE:
            raise NotRead(_MALFORMED)
        return answer, Picture.of(image, answer.width, answer.height)

    def _printed(self, path: Path) -> Path:
        """Return an office document as a PDF, which is kept in the cache."""
        cache = DocumentCache()
        key = key_of(cache.digest(path), *OFFICE_PACKAGES)
        entry = self._folder / uuid.uuid4().hex
        entry.mkdir()
        printed = entry / "printed"
        with cache.lock("print", key, lambda: self._office.closed):
            if cache.fetch(key, f"{entry}/") and _is_whole_pdf(printed):
                return printed
            cache.remove(key)
            printed.unlink(missing_ok=True)
            printed.write_bytes(_ask(self._office, {"print": True}, path, MAX_PRINTED, True)[1])
            cache.store(key, entry)
        cache.trim()
        return printed


def _ask(
    workers: Workers, request: Mapping[str, object], path: Path, limit: int, libraries: bool
) -> tuple[_Answer, bytes]:
    reply = _Reply(limit)
    workers.run({"job": "picture", **request}, path, reply, libraries=libraries)
    line, _, content = reply.getvalue().partition(b"\n")
    try:
        answer = _Answer.model_validate_json(line)
    except ValidationError:
        raise NotRead(_MALFORMED) from None
    if answer.failure:
        raise NotRead(answer.failure)
    return answer, content


def _is_whole_pdf(path: Path) -> bool:
    return path.exists() and path.read_bytes().rstrip().endswith(b"%%EOF")
