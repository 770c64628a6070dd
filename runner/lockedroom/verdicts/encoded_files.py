"""Which files a command read as bytes in which no word can be found."""

import re
from collections.abc import Iterator

from lockedroom.cases import Case
from lockedroom.common.settings import CASE_FILES, CASE_TEXT
from lockedroom.common.text import SAMPLE_SIZE, encoding_of
from lockedroom.documents.catalog import is_document_source
from lockedroom.runtime.reads import Reads


def _runs(programs: str) -> str:
    return rf"(?:^|[|;&(\n]|\b(?:do|then|xargs|exec) )\s*(?:{programs})\s"


# How a file starts, and what a command that decodes such a file holds.
_DECODERS = {
    (b"\x1f\x8b",): _runs(r"z[ef]?grep|zcat|gunzip|gzip -\w*d\w*") + r"|gzip\.open",
    (b"BZh",): _runs("bzgrep|bzcat|bunzip2") + r"|bz2\.open",
    (b"\xfd7zXZ",): _runs("xzgrep|xzcat|unxz") + r"|lzma\.open",
    (b"PK",): _runs("unzip|zipgrep") + r"|ZipFile\(",
    (b"%PDF",): _runs("pdftotext"),
    (b"SQLite",): _runs("sqlite3") + r"|sqlite3\.connect",
}
_RECODES = _runs("iconv") + r"|encoding ?=|\.decode\("
_MAY_READ_ANY = re.compile(r"[*?]|\s-\w*[rR]|--recursive|\b(?:find|rg|walk)\b")


def not_read_as_text(case: Case, command: str, reads: Reads | None) -> Iterator[str]:
    """Yield the files that `command` opened, or may have, without decoding them."""
    opened = reads.paths if reads else set()
    names = [p.removeprefix(f"{CASE_FILES}/") for p in sorted(opened) if p.startswith(CASE_FILES)]
    if reads is None or not reads.is_whole:
        reads_any = _MAY_READ_ANY.search(command) and (names or CASE_TEXT not in command)
        own = re.sub(rf"{CASE_TEXT}/\S*", "", command)
        names = [name for name in case.paths() if reads_any or name in own]
    for name in names:
        if "/.git/" in f"/{name}" or f"{CASE_TEXT}/{name}.txt" in opened:
            continue
        if path := case.find(name):
            with path.open("rb") as file:
                start = file.read(SAMPLE_SIZE)
            encoding = None if is_document_source(path) else encoding_of(start)
            if not _is_decoded(start, encoding, command):
                yield name


def _is_decoded(start: bytes, encoding: str | None, command: str) -> bool:
    decoders = (pattern for starts, pattern in _DECODERS.items() if start.startswith(starts))
    if any(re.search(pattern, command) for pattern in decoders):
        return True
    if encoding is None:
        return False
    is_plain = encoding.startswith("utf-8") or (b"\0" not in start and command.isascii())
    return is_plain or bool(re.search(_RECODES, command))
