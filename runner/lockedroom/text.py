"""Reading text however it was saved, and making untrusted text safe to show or store."""

import codecs
import io
import re
from pathlib import Path
from typing import BinaryIO, TextIO

from lockedroom.errors import InputError

SNIFF_SIZE = 8192
# Pass as `errors`: bytes that are not UTF-8 are read as Windows-1252.
WINDOWS_FALLBACK = "lockedroom-windows-1252"
MAX_SETTINGS_FILE = 16 << 20

# UTF-32 comes first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_BINARY_SIGNATURES = (b"%PDF-", b"PK\x03\x04", b"\x1f\x8b", b"BZh9", b"\xff\xd8\xff", b"\x89PNG")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SURROGATES = re.compile("[\ud800-\udfff]")


def _read_as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    if error.encoding != "utf-8":
        return "\ufffd", error.end
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(WINDOWS_FALLBACK, _read_as_windows)


def sniff(start: bytes) -> tuple[str, int] | None:
    """The encoding of a file that begins with `start` and its mark's length. None if binary."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding, len(mark)
    if start.startswith(_BINARY_SIGNATURES):
        return None
    if b"\0" not in start:
        # Some pairs of Windows-1252 characters are valid UTF-8 by chance, so the majority decides.
        decoded = codecs.utf_8_decode(start, "replace", False)[0]
        invalid = decoded.count("\ufffd") - start.count("\ufffd".encode())
        beyond_ascii = len(decoded) - len(decoded.encode("ascii", "ignore"))
        return "cp1252" if invalid * 2 > beyond_ascii else "utf-8", 0
    for encoding, high_bytes in (("utf-16-le", start[1::2]), ("utf-16-be", start[::2])):
        if high_bytes.count(0) * 2 > len(high_bytes):
            decoded = start[: len(start) // 2 * 2].decode(encoding, "replace")
            if not _CONTROLS.search(decoded.replace("\r", "")):
                return encoding, 0
    return None


def as_text(file: BinaryIO) -> TextIO | None:
    """Wrap `file` to yield text whose lines end in LF. None if it is binary."""
    sniffed = sniff(file.read(SNIFF_SIZE))
    if sniffed is None:
        return None
    encoding, mark_size = sniffed
    file.seek(mark_size)
    return io.TextIOWrapper(file, encoding, errors=WINDOWS_FALLBACK)


def read_text(path: Path) -> str:
    """The text of a small file that the user wrote. Raises InputError."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SETTINGS_FILE + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    text = as_text(io.BytesIO(data))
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
