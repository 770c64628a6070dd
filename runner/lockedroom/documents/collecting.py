"""Finding a case's documents and archive members, and turning them into text."""

import dataclasses
import os
import posixpath
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lockedroom.cases import Case, archives
from lockedroom.cases.opening import DIRECTORY_KIND
from lockedroom.cases.screening.files import UNSCREENED
from lockedroom.cases.staging import make_folder
from lockedroom.common import progress
from lockedroom.common.directories import RunDirectory
from lockedroom.common.errors import InputError
from lockedroom.common.logs import log
from lockedroom.common.settings import SandboxSettings
from lockedroom.common.text import SAMPLE_SIZE, as_text, counted, encoding_of, shorten
from lockedroom.documents.catalog import (
    NOT_TEXT,
    Item,
    Sources,
    is_document_source,
    kind_of,
)
from lockedroom.documents.extraction import PROGRESS_LABEL, Extraction, extract
from lockedroom.documents.kinds import has_suffix, kind_by_name, kind_of_file, start_of
from lockedroom.documents.masking import DocumentScreen
from lockedroom.documents.unpacked import ArchiveOpener, is_compressed
from lockedroom.records.environment import Unread

# Archives and attachments inside each other.
MAX_DEPTH = 5
NOT_EXTRACTED = "Documents and archives are not opened with --no-extract."
_OTHER_ARCHIVES = (".7z", ".rar", ".zst", ".tzst")
# The suffix of each kind of archive, by how it begins.
_PACKINGS = {
    ".zip": re.compile(rb"PK\x03\x04"),
    ".gz": re.compile(rb"\x1f\x8b\x08"),
    ".bz2": re.compile(rb"BZh\d1AY&SY"),
    ".xz": re.compile(rb"\xfd7zXZ\0"),
    ".tar": re.compile(rb"(?s).{257}ustar(\0|  \0)"),
}


@contextmanager
def open_sources(case: Case, settings: SandboxSettings) -> Iterator[Sources]:
    """Extract the case's documents, unless `settings.extract` is false."""
    with RunDirectory.create(DIRECTORY_KIND) as directory:
        sources = Sources(case)
        _Collector(sources, directory.path, settings).collect()
        _warn_of(sources.unread)
        yield sources


class _Collector:
    """Fills a `Sources`, and the folder that becomes /case-text."""

    def __init__(self, sources: Sources, folder: Path, settings: SandboxSettings) -> None:
        self._sources = sources
        self._folder = folder
        self._text_root = folder / "text"
        self._settings = settings
        self._opener = ArchiveOpener(folder / "unpacked", settings)
        self._screen = DocumentScreen(folder)
        self._with_secrets: list[Item] = []

    def collect(self) -> None:
        self._name_withheld()
        pending = list(self._own_files())
        if self._settings.extract is False:
            pending, skipped = [], pending
            for item in skipped:
                self._give_up(item, NOT_EXTRACTED)
        for _ in range(MAX_DEPTH):
            documents: list[Item] = []
            pending = [inner for item in pending for inner in self._open(item, documents)]
            pending += self._extract(documents)
        for item in pending:
            self._give_up(item, f"It is inside more than {MAX_DEPTH} other files.")
        if self._text_root.exists():
            case = self._sources.case
            self._sources.case = dataclasses.replace(case, text_root=self._text_root)
        if self._with_secrets:
            self._withhold_originals()

    def _masked(self, item: Item, extraction: Extraction) -> Extraction:
        if self._settings.include_secrets or self._sources.case.bundled:
            return extraction
        # A database's own bytes hold its text, and have been screened already.
        if kind_by_name(item.format_name) == "SQLite":
            return extraction
        if masked := self._screen.masked(extraction):
            self._with_secrets.append(item)
        return masked or extraction

    def _withhold_originals(self) -> None:
        """An agent could decode these files itself, or view their pages."""
        sources, files = self._sources, sorted({item.file for item in self._with_secrets})
        root = self._screen.without(sources.case.root, files)
        sources.case = dataclasses.replace(sources.case, root=root)
        for item in self._with_secrets:
            sources.items[item.name] = item._replace(path=root / item.file)
        log.warning(
            f"Masked likely secrets in the text of {counted(len(files), 'file')}, and withheld the "
            f"rest of it: {shorten(', '.join(files), 200)}. "
            "To show them to the model, pass --include-secrets."
        )

    def _name_withheld(self) -> None:
        """List as unread the archives and members that screening kept out of the case."""
        case = self._sources.case
        for reason, names in case.left_out.items():
            for name in names:
                is_member = any(os.path.isfile(case.root / up) for up in Path(name).parents)
                if is_member or reason == UNSCREENED:
                    self._give_up(Item(name, name, case.root / name, name), f"Left out: {reason}.")

    def _own_files(self) -> Iterator[Item]:
        """Count the case's files by kind, and yield those that are not plain text."""
        case, kinds = self._sources.case, self._sources.kinds
        for name in case.paths():
            if "/.git/" in f"/{name}":
                kinds["git"] += 1
                continue
            kind = "archive" if _is_packed(name) else _kind_inside(case.root / name, name)
            kinds[kind or _suffix_of(name)] += 1
            if kind:
                yield Item(name, name, case.root / name, name)

    def _open(self, item: Item, documents: list[Item]) -> list[Item]:
        """Return what an archive holds, add a document to `documents`, or copy a text file."""
        self._sources.items[item.name] = item
        try:
            if not has_suffix(item.format_name) and not kind_of(item):
                item = item._replace(format_name=item.format_name + _packing(start_of(item.path)))
            if archives.has_archive_name(item.format_name):
                members, left_out = self._opener.members(item.path, item.name)
                for reason, names in left_out.items():
                    for name in names:
                        self._give_up(_inside(item, name, item.path), f"Left out: {reason}.")
                return [_inside(item, name, path) for name, path in members]
            if is_compressed(item.format_name):
                path = self._opener.decompress(item.path, item.format_name)
                return [item._replace(path=path, format_name=item.format_name.rpartition(".")[0])]
            if item.format_name.lower().endswith(_OTHER_ARCHIVES):
                self._give_up(item, "This kind of archive cannot be opened. Unpack it first.")
            elif kind_of(item):
                documents.append(item)
            else:
                self._copy_text(item)
        except InputError as error:
            self._give_up(item, str(error))
        except OSError as error:
            self._give_up(item, f"{error.strerror}.")
        return []

    def _extract(self, documents: list[Item]) -> list[Item]:
        """Extract these documents, and return their attachments."""
        if not documents:
            return []
        for item in documents:
            if kind_of(item) == "SQLite":
                self._attach_log(item)
        files = [(item.path, item.format_name) for item in documents]
        folder = self._folder / f"extracted-{len(self._sources.extractions)}"
        folder.mkdir()
        with progress.showing(PROGRESS_LABEL) as report:
            extractions = extract(files, folder, self._settings, report)
        attachments: list[Item] = []
        for item, whole in zip(documents, extractions, strict=True):
            extraction = self._masked(item, whole)
            self._sources.extractions[item.name] = extraction
            try:
                if extraction.text:
                    os.link(extraction.text, self._text_path(item))
                elif _is_misnamed_text(item):
                    self._copy_text(item)
                    continue
            except OSError as error:
                self._give_up(item, f"Its text has no file: {error.strerror}.")
            for gap in extraction.gaps:
                self._give_up(item, gap.reason, gap.location)
            attachments += _named_attachments(item, extraction)
        return attachments

    def _attach_log(self, database: Item) -> None:
        """Put the write-ahead log beside a database that was attached or compressed."""
        name, packing = database.name, ""
        if is_compressed(name):
            name, packing = posixpath.splitext(name)
        log_name = f"{name}-wal{packing}"
        if log_file := self._sources.items.get(log_name):
            beside = Path(f"{database.path}-wal")
            if database.path.is_relative_to(self._folder) and not beside.exists():
                shutil.copyfile(log_file.path, beside)
        # The log is read with the database, and the -shm file is only an index of the log.
        side_files = (log_name, f"{name}-shm{packing}")
        unread = self._sources.unread
        unread[:] = [
            each for each in unread if each.source not in side_files or each.reason != NOT_TEXT
        ]

    def _copy_text(self, item: Item) -> None:
        with item.path.open("rb") as file:
            text = as_text(file, item.name)
            if text is None:
                self._give_up(item, NOT_TEXT)
                return
            path = self._text_path(item)
            with path.open("x", encoding="utf-8", errors="replace") as copy:
                shutil.copyfileobj(text, copy)
        path.chmod(0o644)

    def _text_path(self, item: Item) -> Path:
        path = self._text_root / f"{item.name}.txt"
        make_folder(path.parent)
        return path

    def _give_up(self, item: Item, reason: str, location: str = "") -> None:
        self._sources.unread.append(Unread(source=item.name, location=location, reason=reason))


def _inside(outer: Item, name: str, path: Path) -> Item:
    return Item(f"{outer.name}/{name}", outer.file, path, name)


def _named_attachments(mail: Item, extraction: Extraction) -> Iterator[Item]:
    taken: set[str] = set()
    for given, path in extraction.attachments:
        name = re.sub(r"[/\\\x00-\x1f]", "_", given).strip(". ")[-60:] or "attachment"
        (stem, suffix), number = posixpath.splitext(name), 1
        while name.casefold() in taken:
            number += 1
            name = f"{stem} ({number}){suffix}"
        taken.add(name.casefold())
        yield _inside(mail, name, path)


def _is_packed(name: str) -> bool:
    is_other = name.lower().endswith(_OTHER_ARCHIVES)
    return is_other or archives.has_archive_name(name) or is_compressed(name)


def _packing(start: bytes) -> str:
    return next((suffix for suffix, pattern in _PACKINGS.items() if pattern.match(start)), "")


def _kind_inside(path: Path, name: str) -> str | None:
    """Return a document's kind, "binary" for another file that is not text, or else None."""
    start = start_of(path)
    if kind := kind_of_file(path, name, start):
        return kind
    if not has_suffix(name) and _packing(start):
        return "archive"
    if start.isascii() and b"\0" not in start:
        return None
    with path.open("rb") as file:
        return None if encoding_of(file.read(SAMPLE_SIZE), name) else "binary"


def _is_misnamed_text(item: Item) -> bool:
    """Whether it only has a document's suffix, as a DNS zone in a .db file does."""
    if kind_by_name(item.format_name) == "mail" or is_document_source(item.path):
        return False
    with item.path.open("rb") as file:
        return as_text(file) is not None


def _suffix_of(name: str) -> str:
    suffix = name.rpartition(".")[2]
    is_plain = "." in name and len(suffix) <= 8 and suffix.isascii() and suffix.isalnum()
    return f".{suffix.lower()}" if is_plain else "other"


def _warn_of(unread: list[Unread]) -> None:
    if unread:
        listed = [f"  {shorten(str(each), 200)}: {each.reason}" for each in unread[:5]]
        if len(unread) > 5:
            listed.append(f"  and {len(unread) - 5:,} more")
        heading = f"No text could be read from {counted(len(unread), 'file')} or part:"
        log.warning("\n".join([heading, *listed]))
