"""Turning documents into text, once each, in sandboxes that the agent never touches."""

import os
import shutil
import tempfile
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from lockedroom.cases.databases import write_ahead_log
from lockedroom.cases.opening import DIRECTORY_KIND
from lockedroom.common.directories import RunDirectory
from lockedroom.common.progress import showing
from lockedroom.common.settings import SandboxSettings, show_size
from lockedroom.documents.cache import DocumentCache, key_of
from lockedroom.documents.document import Document, Gap, lines_of
from lockedroom.documents.kinds import kind_by_name, kind_of_file, start_of
from lockedroom.documents.reader import MAX_TEXT, FileReader, Reading
from lockedroom.documents.workers import NotRead, Workers, core_count, open_regular

PROGRESS_LABEL = "Reading documents"
# The files of a cache entry. Attachments are named by their index.
_TEXT, _DOCUMENT, _SUMMARY = "text", "document", "summary"


@dataclass(frozen=True)
class Extraction:
    """What was read from one file. Its paths last as long as the folder given to `extract`."""

    #: A world-readable file that holds the text that the agent reads. None if nothing was read.
    text: Path | None
    gaps: list[Gap]
    #: Each one's untrusted name, which may repeat, and a file that holds its bytes.
    attachments: list[tuple[str, Path]]
    _document: Path | None = None

    def load(self) -> Document:
        """Read the document from disk. Each call reads it again."""
        if self._document is None:
            return Document(gaps=self.gaps)
        return Document.model_validate_json(self._document.read_bytes())


class _Summary(BaseModel):
    """What is needed of an entry without loading its document."""

    gaps: list[Gap]
    attachments: list[str]
    #: The CRC-32 of each other file, which shows whether the entry is intact.
    checksums: dict[str, int]


class _Job(NamedTuple):
    key: str
    path: Path
    digest: str
    kind: str
    #: How many of the last bytes at `path` are a database's write-ahead log.
    log_size: int


def extract(
    files: Sequence[tuple[Path, str]],
    folder: Path,
    settings: SandboxSettings,
    progress: Callable[[int, int], None],
) -> list[Extraction]:
    """Return the text of each (path, name), in order. A file that cannot be read gets a gap.

    `folder` is a private folder on the cache's file system. `progress(done, total)` counts the
    files that were not in the cache, and is called on this thread. Raises IsolationBroken.
    """
    if not files:
        return []
    cache = DocumentCache()
    folder = Path(tempfile.mkdtemp(prefix="documents-", dir=folder))
    planned = [_plan(cache, path, name, folder) for path, name in files]
    jobs = {job.key: job for job in planned if isinstance(job, _Job)}
    results = {key: found for key in jobs if (found := _fetch(cache, key, folder))}
    if missing := [job for key, job in jobs.items() if key not in results]:
        progress(0, len(missing))
        # Runs of the same case take turns, or each would start sandboxes for a few files.
        with cache.lock("case", key_of(*sorted(jobs)), lambda: False):
            for done, (key, result) in enumerate(_read_all(cache, missing, folder, settings), 1):
                results[key] = result
                progress(done, len(missing))
        cache.trim()
    return [results[job.key] if isinstance(job, _Job) else job for job in planned]


def extract_ahead(root: Path, names: Iterable[str], settings: SandboxSettings) -> None:
    """Put these files' documents in the cache, so that many runs need not each start a sandbox."""
    if settings.extract is False:
        return
    files = [(root / name, name) for name in names if kind_by_name(name)]
    with RunDirectory.create(DIRECTORY_KIND) as directory, showing(PROGRESS_LABEL) as report:
        extract(files, directory.path, settings, report)


def _plan(cache: DocumentCache, path: Path, name: str, folder: Path) -> _Job | Extraction:
    try:
        with open_regular(path):
            start = start_of(path)
        if not start:
            raise NotRead("it is empty")
        kind = kind_of_file(path, name, start)
        if kind is None:
            raise NotRead("it is not a kind of document that can be read")
        log_size = 0
        if kind == "SQLite" and (log := write_ahead_log(path)):
            path, log_size = _join(path, log, folder)
        digest = cache.digest(path)
    except (NotRead, OSError) as error:
        return _failure(error)
    return _Job(key_of(digest, kind, str(log_size)), path, digest, kind, log_size)


def _join(database: Path, log: Path, folder: Path) -> tuple[Path, int]:
    """Copy both into one file, as a sandbox takes only one. Return it and the log's size."""
    joined = folder / uuid.uuid4().hex
    with open_regular(database) as first, open_regular(log) as second, joined.open("xb") as target:
        shutil.copyfileobj(first, target)
        shutil.copyfileobj(second, target)
        return joined, second.tell()


def _read_all(
    cache: DocumentCache, jobs: list[_Job], folder: Path, settings: SandboxSettings
) -> Iterator[tuple[str, Extraction]]:
    # One more thread than sandboxes keeps them busy while a result is being stored.
    threads = ThreadPoolExecutor(core_count() + 1, "lockedroom-documents")
    try:
        with Workers(settings) as workers:
            keys = {threads.submit(_read, cache, workers, job, folder): job.key for job in jobs}
            for future in as_completed(keys):
                yield keys[future], future.result()
    finally:
        # After Ctrl-C the sandboxes are closed, but a thread may still be building an image.
        threads.shutdown(wait=False, cancel_futures=True)


def _read(cache: DocumentCache, workers: Workers, job: _Job, folder: Path) -> Extraction:
    try:
        with cache.lock("file", job.key, lambda: workers.closed):
            if found := _fetch(cache, job.key, folder):
                return found
            entry = folder / job.key
            entry.mkdir()
            reading = FileReader(workers, job.path, job.digest, entry).read(job.kind, job.log_size)
            summary = _write(reading, entry)
            if reading.is_final:
                cache.store(job.key, entry)
            return _extraction(summary, f"{entry}/")
    except (NotRead, OSError) as error:
        return _failure(error)


def _fetch(cache: DocumentCache, key: str, folder: Path) -> Extraction | None:
    prefix = f"{folder}/{uuid.uuid4().hex}-"
    if not cache.fetch(key, prefix):
        return None
    try:
        with open(prefix + _SUMMARY, "rb") as file:
            checksum, _, content = file.read().partition(b"\n")
        if checksum == b"%d" % zlib.crc32(content):
            summary = _Summary.model_validate_json(content)
            if all(_checksum(prefix + name) == crc for name, crc in summary.checksums.items()):
                return _extraction(summary, prefix)
    except (OSError, ValidationError):
        pass
    # A power cut or a failing disk can damage an entry.
    cache.remove(key)
    return None


def _checksum(path: str) -> int:
    checksum = 0
    with open(path, "rb", buffering=0) as file:
        while block := file.read(1 << 18):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _write(reading: Reading, entry: Path) -> _Summary:
    document = reading.document
    if document.parts or document.source_misleads:
        # Locations are repeated on each row, so the text can be far longer than the reply was.
        with (entry / _TEXT).open("wb") as file:
            size = 0
            for line in lines_of(document):
                size += file.write(line.shown.encode())
                if size > 2 * MAX_TEXT:
                    raise NotRead(f"it holds more than {show_size(MAX_TEXT)} of text")
    elif not document.gaps:
        document.gaps.append(Gap(reason="it holds no text"))
    (entry / _DOCUMENT).write_bytes(document.model_dump_json(exclude_defaults=True).encode())
    checksums = {}
    for written in list(os.scandir(entry)):
        os.chmod(written, 0o444)
        checksums[written.name] = _checksum(written.path)
    summary = _Summary(gaps=document.gaps, attachments=reading.attachments, checksums=checksums)
    content = summary.model_dump_json().encode()
    (entry / _SUMMARY).write_bytes(b"%d\n%s" % (zlib.crc32(content), content))
    return summary


def _extraction(summary: _Summary, prefix: str) -> Extraction:
    return Extraction(
        Path(prefix + _TEXT) if _TEXT in summary.checksums else None,
        summary.gaps,
        [(name, Path(f"{prefix}{index}")) for index, name in enumerate(summary.attachments)],
        Path(prefix + _DOCUMENT),
    )


def _failure(error: NotRead | OSError) -> Extraction:
    reason = f"it could not be read: {error.strerror}" if isinstance(error, OSError) else str(error)
    return Extraction(None, [Gap(reason=reason)], [])
