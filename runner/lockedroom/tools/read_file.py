"""Reading a file through the sandbox, a page at a time."""

import codecs
import posixpath
import unicodedata

from pydantic import Field

from lockedroom.common.jsonish import Json
from lockedroom.common.settings import CASE_FILES, CASE_TEXT
from lockedroom.common.text import SAMPLE_SIZE, encoding_of
from lockedroom.records.results import ToolResult
from lockedroom.runtime import Backend
from lockedroom.runtime.session import SandboxSession
from lockedroom.tools.toolbox import Arguments, Tool

PATH_HELP = "Absolute, or relative to the folder that you start in."
# Room for a whole character and a whole line ending, so that every page moves forward.
SMALLEST_PAGE = 8


class ReadArguments(Arguments):
    path: str = Field(description=PATH_HELP)
    offset: int = Field(default=0, ge=0, le=(1 << 53) - 1, description="A nextOffset, to read on.")


def read_tool(name: str, box: SandboxSession, page_size: int) -> Tool[ReadArguments]:
    def read(arguments: ReadArguments, _seconds: float) -> ToolResult:
        path = _text_of_document(box, arguments.path) or as_stored(box, arguments.path)
        try:
            return _read_page(box.backend, path, arguments.offset, page_size)
        except OSError as error:
            error.filename = arguments.path
            raise

    also = ", or a document's text" if box.case.text_root else ""
    description = f"Read a text file in any common encoding{also}. A long one comes in pages."
    return Tool(name, description, ReadArguments, read)


def _text_of_document(box: SandboxSession, path: str) -> str | None:
    case, name = box.case, posixpath.relpath(box.locate(path), CASE_FILES)
    text = case.text_of(name)
    return f"{CASE_TEXT}/{text.relative_to(case.text_root)}" if text and case.text_root else None


def as_stored(box: SandboxSession, path: str) -> str:
    """Return the absolute path, in the Unicode form in which the file's name is stored.

    macOS stores an accent apart from its letter, and a model writes the two as one.
    """
    path = box.locate(path)
    if path.isascii():
        return path
    for form in (path, unicodedata.normalize("NFD", path), unicodedata.normalize("NFC", path)):
        try:
            box.backend.read(form, 0, 0)
        except FileNotFoundError:
            continue
        except IsADirectoryError:
            return form
        return form
    return path


def _read_page(backend: Backend, path: str, offset: int, page_size: int) -> ToolResult:
    page_size = max(page_size, SMALLEST_PAGE)
    start, size = backend.read(path, 0, SAMPLE_SIZE)
    encoding = encoding_of(start)
    if encoding is None:
        is_zip = start.startswith(b"PK")
        kind = "a zip archive: unpack it first" if is_zip else "not text: it needs another tool"
        return ToolResult.error(f"{path} is a binary file of {size:,} bytes, {kind}.")
    unit = len("\n\n".encode(encoding)) - len("\n".encode(encoding))
    offset -= offset % unit
    is_whole = len(start) < SAMPLE_SIZE
    page = (
        start[offset:][: page_size * unit]
        if is_whole
        else backend.read(path, offset, page_size * unit)[0]
    )

    if start.isascii() and unit == 1 and not is_whole and not page.isascii():
        # The start fits any encoding, so the text from here on decides.
        ahead = backend.read(path, offset, SAMPLE_SIZE + 3)[0]
        # An offset may fall inside a character of UTF-8.
        encoding = encoding_of(b" \n" + ahead.lstrip(bytes(range(0x80, 0xC0)))) or encoding
    is_last = not page or offset + len(page) >= max(size, len(start))
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    if offset:
        # Only the start of the file has the mark that gives the byte order.
        decoder.decode(start[:4])
        decoder.setstate((b"", decoder.getstate()[1]))
    text = decoder.decode(page, final=is_last)
    end = offset + len(page) - len(decoder.getstate()[0])
    if not is_last and text.endswith("\r"):
        text, end = text[:-1], end - unit
    fields: Json = {"content": text.replace("\r\n", "\n").replace("\r", "\n")}
    if not is_last:
        fields.update(truncated=True, nextOffset=end, size=size)
    return ToolResult.of(fields, truncated=not is_last)
