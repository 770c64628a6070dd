"""Looking up what can be quoted in a case: its files, documents and archive members."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from lockedroom.cases import Case, archives
from lockedroom.documents.document_views import views_of_document
from lockedroom.documents.extraction import Extraction
from lockedroom.documents.kinds import kind_by_content, kind_of_file, start_of
from lockedroom.documents.text_files import view_of_headers, views_of_text
from lockedroom.documents.views import Source, View
from lockedroom.records.environment import Unread

NOT_TEXT = "It is not text, nor a kind of document that can be read."
# Only these kinds can also be quoted raw. Other raw files may hold deleted or hidden words.
_TEXT_KINDS = ("HTML", "mail")
_STRIKES_OR_HIDES = re.compile(rb"(?i)line-through|<(s|del|strike)[\s>]|display\s*:\s*none")
_DOCUMENT_SOURCE_STARTS = (b"%PDF", b"{\\rtf")


class Unreadable(Exception):
    """The source exists, but its text cannot be read. The message says why."""


class Item(NamedTuple):
    #: As a citation writes it.
    name: str
    #: The case's own file that holds it.
    file: str
    path: Path
    #: The name that tells its format: for `app.log.gz`, once it is unpacked, `app.log`.
    format_name: str


class Sources:
    """Everything in a case that can be quoted."""

    def __init__(self, case: Case) -> None:
        #: The case, with the text of its documents once there is any.
        self.case = case
        #: How many of the case's own files are of each kind.
        self.kinds: Counter[str] = Counter()
        self.unread: list[Unread] = []
        #: The documents, and whatever was found inside another file, by name.
        self.items: dict[str, Item] = {}
        self.extractions: dict[str, Extraction] = {}

    def find(self, name: str) -> Item | None:
        """Look up an untrusted name, which may differ by its Unicode form or no-break spaces."""
        if item := self._find_exactly(name):
            return item
        matches = self._by_loose_name.get(_loose(name), [])
        return self._find_exactly(matches[0]) if len(matches) == 1 else None

    def names(self) -> Iterator[str]:
        yield from self.items
        yield from (path for path in self.case.paths() if path not in self.items)

    def text_files(self) -> dict[str, Path]:
        """Return the file in which the agent reads each source. A plain file may be binary."""
        case = self.case
        paths = {name: case.root / name for name in case.paths() if name not in self.items}
        return paths | {name: path for name in self.items if (path := case.text_of(name))}

    def members(self) -> list[str]:
        """Return the names of the files inside archives and mail that have text."""
        inner = (name for name, item in self.items.items() if name != item.file)
        return sorted(filter(self.case.text_of, inner))

    def count_read(self) -> int:
        """Count the documents and members whose text is under /case-text."""
        return sum(len(names) for _, _, names in os.walk(self.case.text_root or os.devnull))

    def has_text(self) -> bool:
        """Whether anything in the case could be quoted."""
        plain = (self.case.root / name for name in self.case.paths() if name not in self.items)
        return self.count_read() > 0 or any(path.stat().st_size for path in plain)

    def size_of_text(self, item: Item) -> int:
        extraction = self.extractions.get(item.name)
        return ((extraction and extraction.text) or item.path).stat().st_size

    def open(self, item: Item) -> Source:
        """Raises Unreadable or OSError."""
        views: tuple[View, ...] = ()
        extraction, kind = self.extractions.get(item.name), kind_of(item)
        if extraction and extraction.text:
            document = extraction.load()
            views = views_of_document(document, is_mail=kind == "mail")
            if document.source_misleads:
                headers = (view_of_headers(item.path),) if kind == "mail" else ()
                return Source(item.name, item.file, views + headers)
        if kind in _TEXT_KINDS or not (views or is_document_source(item.path)):
            raw = views_of_text(item.path, item.format_name)
            if views or kind not in _TEXT_KINDS or not _may_strike_or_hide(item.path):
                views += raw
        if not views:
            reasons = (each.reason for each in self.unread if each.source == item.name)
            is_archive = archives.has_archive_name(item.format_name)
            default = f"Name a member, as in {item.name}/path/to/file." if is_archive else NOT_TEXT
            raise Unreadable(next(reasons, default))
        return Source(item.name, item.file, views)

    def _find_exactly(self, name: str) -> Item | None:
        if path := None if name in self.items else self.case.find(name):
            name = path.relative_to(self.case.root).as_posix()
            return self.items.get(name) or Item(name, name, path, name)
        return self.items.get(name)

    @cached_property
    def _by_loose_name(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for name in self.names():
            index.setdefault(_loose(name), []).append(name)
        return index


def kind_of(item: Item) -> str | None:
    return kind_of_file(item.path, item.format_name, start_of(item.path))


def is_document_source(path: Path) -> bool:
    start = start_of(path)
    return kind_by_content(start) is not None or start.startswith(_DOCUMENT_SOURCE_STARTS)


def _may_strike_or_hide(path: Path) -> bool:
    """Whether HTML that was not extracted is unsafe to quote as it is written."""
    with path.open("rb") as file:
        return any(map(_STRIKES_OR_HIDES.search, file))


def _loose(name: str) -> str:
    return re.sub(r"\s", " ", unicodedata.normalize("NFC", name))
