"""Reading text however it was saved, and making untrusted text safe to show or store."""

import codecs
import io
import logging
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO, TextIO

from lockedroom.common.errors import InputError

# How much of a file decides its encoding.
SAMPLE_SIZE = 1 << 17
MAX_SETTINGS_FILE = 16 << 20
# chardet's confidence. Below the first the user is told, and below the second it has no evidence:
# a table of figures and £ signs would be read as Polish.
_SURE, _NO_EVIDENCE = 0.2, 0.03

# With all of its encodings to choose from, chardet takes a line of French for DOS Hebrew.
_UNICODE = ("utf-8", "utf-8-sig", *(f"utf-{n}{end}" for n in (16, 32) for end in ("", "le", "be")))
_EAST_ASIAN = ("cp932", "cp949", "gb18030", "big5hkscs")
_OF_FILES = (*(f"cp{n}" for n in range(1250, 1259)), *_EAST_ASIAN, "euc_jis_2004", "koi8-r")
# Windows names a zip's members in the DOS code page of its language.
_OF_ZIP_NAMES = (*(f"cp{n}" for n in (437, 737, 850, 852, 857, 862, 866, 874)), *_EAST_ASIAN)
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SURROGATES = re.compile("[\ud800-\udfff]")


def encoding_of(sample: bytes, name: str = "") -> str | None:
    """The encoding of a file, from a sample of it. None if it is binary.

    If the file is named and its encoding is not certain, a warning says what was assumed.
    """
    if sample.startswith(b"%PDF-"):
        return None
    # chardet calls some UTF-8 binary: a coloured log, or a table that begins with "BMW".
    # UTF-16 and binary formats can be valid UTF-8 too, but have a NUL in their first line.
    before, nul, _ = sample.partition(b"\0")
    if not nul or b"\n" in before[:-1]:
        with suppress(UnicodeDecodeError):
            codecs.utf_8_decode(sample, "strict", len(sample) < SAMPLE_SIZE)
            return "utf-8-sig"
    if not nul:
        # Lines of ASCII would drown the few that tell one code page from another.
        # The first two lines stay, as they may hold a binary format's signature.
        lines = sample.replace(b"\x1b[", b" [").splitlines(keepends=True)
        sample = b"".join(line for n, line in enumerate(lines) if n < 2 or not line.isascii())
    encoding = _detect(sample, (*_UNICODE, *_OF_FILES, "ascii"), name)
    return "utf-8" if encoding == "ascii" else encoding


def encoding_of_names(names: Iterable[bytes], *, in_zip: bool = False) -> str:
    """The encoding that file names share. One name is often too short to tell by."""
    # A line break comes first, so that no name is taken for a binary format's signature.
    sample = b"".join(b"\n" + name + b"\n" for name in names if not name.isascii())
    if not sample:
        return "utf-8"
    return _detect(sample, ("utf-8", *(_OF_ZIP_NAMES if in_zip else _OF_FILES))) or "cp437"


def _detect(sample: bytes, encodings: tuple[str, ...], name: str = "") -> str | None:
    # It takes a quarter of a second to load, and most cases are all UTF-8.
    import chardet

    found = chardet.detect(
        sample,
        max_bytes=len(sample) + 1,
        include_encodings=encodings,
        no_match_encoding=encodings[0],
        compat_names=False,
    )
    encoding: str | None = found["encoding"]
    confidence = found["confidence"]
    if confidence < _NO_EVIDENCE and str(encoding).startswith("cp125"):
        encoding = "cp1252"
    if name and encoding and confidence < _SURE:
        _warn_once(f"The encoding of {name} is not certain, and {encoding} was assumed.")
    return encoding


@lru_cache(1000)
def _warn_once(doubt: str) -> None:
    # The module `logs` imports this one.
    logging.getLogger("lockedroom").warning(
        f"{printable(doubt)} If its letters look wrong, save it as UTF-8."
    )


def decode(data: bytes) -> str:
    """The text of a short value that is known to be text, such as a database's cell."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode(_detect(data, _OF_FILES) or "utf-8", "replace")


def as_text(file: BinaryIO, name: str = "") -> TextIO | None:
    """Wrap `file` to yield text whose lines end in LF. None if it is binary."""
    sample = file.read(SAMPLE_SIZE)
    if sample.isascii() and b"\0" not in sample:
        # ASCII fits any encoding, so go by the first text that is not ASCII.
        blocks = iter(partial(file.read, SAMPLE_SIZE), b"")
        if late := next((block for block in blocks if not block.isascii()), b""):
            sample = b"\n" + (late + file.read(SAMPLE_SIZE)).replace(b"\0", b" ")
    encoding = encoding_of(sample, name or Path(str(getattr(file, "name", ""))).name)
    if encoding is None:
        return None
    file.seek(0)
    return io.TextIOWrapper(file, encoding, errors="replace")


def read_text(path: Path) -> str:
    """The text of a small file that the user wrote. Raises InputError."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SETTINGS_FILE + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    text = as_text(io.BytesIO(data), path.name)
    if text is None or len(data) > MAX_SETTINGS_FILE:
        raise InputError(f"{path} is not a text file of at most 16 MB. Check the path.")
    return text.read()


def printable(text: str) -> str:
    """Spell out every character that could drive a terminal or reorder what it shows."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def well_formed(text: str) -> str:
    """Replace lone surrogates, which UTF-8 cannot hold."""
    return text if text.isascii() else _SURROGATES.sub("\ufffd", text)


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def redact(text: str, hidden: Sequence[str]) -> str:
    # One key may be part of another.
    for secret in sorted(hidden, key=len, reverse=True):
        text = text.replace(secret, "[redacted]")
    return text
