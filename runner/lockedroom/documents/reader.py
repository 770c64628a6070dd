"""Reading one file in the sandboxes, and checking all that comes back."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated

from pydantic import BaseModel, Field, ValidationError

from lockedroom.common.settings import show_size
from lockedroom.documents.document import Document, Gap
from lockedroom.documents.workers import NotRead, Workers, core_count

MAX_TEXT = 64 << 20
MAX_ATTACHMENTS = 10_000
MAX_PAGES = 100_000
MAX_LABEL = 300
MAX_NOTES = 100
OCR_TIMEOUT = 3600.0
PAGES_PER_JOB = 4
# The default image reads these, unless they turn out to hold HTML.
_WITHOUT_LIBRARIES = ("SQLite", "mail")
_MALFORMED = "its reader gave a malformed answer"

_Page = Annotated[int, Field(ge=1, le=MAX_PAGES)]
_Size = Annotated[int, Field(ge=0)]


class _Answer(BaseModel):
    """The first line of a reply. The attachments' bytes follow it."""

    document: Document
    attachments: list[tuple[str, _Size]] = Field(max_length=MAX_ATTACHMENTS)
    scanned_pages: list[_Page] = Field(max_length=MAX_PAGES)
    needs_libraries: bool


@dataclass
class Reading:
    document: Document
    #: Their names. Each one's bytes are in a file that is named by its index.
    attachments: list[str]
    #: False if another try might read more.
    is_final: bool = True


class FileReader:
    """Reads the file at `path`, whose SHA-256 is `digest`. Attachments go into `folder`."""

    def __init__(self, workers: Workers, path: Path, digest: str, folder: Path) -> None:
        self._workers, self._path, self._digest, self._folder = workers, path, digest, folder
        self._text_size = 0

    def read(self, kind: str, log_size: int) -> Reading:
        """The last `log_size` bytes are a write-ahead log. Raises NotRead or OSError."""
        request = {"job": "read", "kind": kind, "log_size": log_size}
        answer = self._ask(request, libraries=kind not in _WITHOUT_LIBRARIES)
        if answer.needs_libraries:
            answer = self._ask(request, libraries=True)
        if answer.needs_libraries:
            raise NotRead("the libraries that read it are missing from their image")
        names = [name[-MAX_LABEL:] for name, _ in answer.attachments]
        reading = Reading(answer.document, names)
        if answer.scanned_pages:
            self._add_scanned_pages(reading, sorted(set(answer.scanned_pages)))
        _shorten_labels(reading.document)
        return reading

    def _add_scanned_pages(self, reading: Reading, pages: list[int]) -> None:
        """Read a few pages in each job, so that one long scan uses every core."""
        deadline = time.monotonic() + OCR_TIMEOUT

        def recognise(batch: list[int]) -> Document | str:
            if time.monotonic() > deadline:
                return f"not reached in the {OCR_TIMEOUT / 60:g} minutes that OCR has for a file"
            try:
                answer = self._ask({"job": "ocr", "pages": batch}, libraries=True)
            except NotRead as error:
                return f"scanned, and {error}"
            return _MALFORMED if answer.needs_libraries else answer.document

        batches = [pages[n : n + PAGES_PER_JOB] for n in range(0, len(pages), PAGES_PER_JOB)]
        document, missed = reading.document, defaultdict[str, list[int]](list)
        with ThreadPoolExecutor(core_count()) as threads:
            for batch, result in zip(batches, threads.map(recognise, batches), strict=True):
                if isinstance(result, str):
                    missed[result] += batch
                else:
                    document.parts += result.parts
                    document.gaps += result.gaps
        document.parts.sort(key=lambda part: (part.aside, part.page or 0))
        for reason, numbers in missed.items():
            document.gaps += [Gap(location=each, reason=reason) for each in _page_ranges(numbers)]
            reading.is_final = False

    def _ask(self, request: Mapping[str, object], *, libraries: bool) -> _Answer:
        too_long = f"it holds more than {show_size(MAX_TEXT)} of text"
        if self._text_size > MAX_TEXT:
            raise NotRead(too_long)
        with SpooledTemporaryFile(4 << 20, dir=str(self._folder)) as reply:
            if self._workers.run(request, self._path, reply, libraries=libraries) != self._digest:
                raise NotRead("it changed while it was being read")
            reply.seek(0)
            line = reply.readline(MAX_TEXT + 1)
            self._text_size += len(line)
            if self._text_size > MAX_TEXT:
                raise NotRead(too_long)
            try:
                answer = _Answer.model_validate_json(line)
            except ValidationError:
                raise NotRead(_MALFORMED) from None
            if request["job"] == "read" and not answer.needs_libraries:
                for index, (_, size) in enumerate(answer.attachments):
                    _copy(reply, size, self._folder / str(index))
            return answer


def _copy(source: IO[bytes], size: int, path: Path) -> None:
    with path.open("wb") as target:
        while size:
            block = source.read(min(size, 1 << 20))
            if not block:
                raise NotRead(_MALFORMED)
            size -= target.write(block)


def _shorten_labels(document: Document) -> None:
    document.notes = [note[: 2 * MAX_LABEL] for note in document.notes[:MAX_NOTES]]
    for gap in document.gaps:
        gap.location, gap.reason = gap.location[:MAX_LABEL], gap.reason[:MAX_LABEL]
    for part in document.parts:
        part.location = part.location[:MAX_LABEL]
        if part.page is not None and not 1 <= part.page <= MAX_PAGES:
            raise NotRead(_MALFORMED)


def _page_ranges(pages: list[int]) -> Iterable[str]:
    for _, run in groupby(enumerate(pages), lambda pair: pair[1] - pair[0]):
        first, *rest = (page for _, page in run)
        yield f"pages {first}-{rest[-1]}" if rest else f"page {first}"
