"""Reading a text that is to be checked: plain text, Markdown or a document."""

from pathlib import Path

from lockedroom.cases import open_case
from lockedroom.common.errors import InputError
from lockedroom.common.settings import SandboxSettings
from lockedroom.common.text import read_text
from lockedroom.documents.catalog import is_document_source
from lockedroom.documents.collecting import open_sources
from lockedroom.documents.document import Part
from lockedroom.documents.kinds import kind_of_file, start_of


def read_prose(path: Path, settings: SandboxSettings) -> str | None:
    """Return the file's text, or None if it is meant as JSON. Raises InputError."""
    # A pipe can be read only once, and the reader of JSON explains a missing file.
    if path.suffix.lower() == ".json" or not path.is_file():
        return None
    try:
        is_document = kind_of_file(path, path.name, start_of(path)) or is_document_source(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if is_document:
        return _read_document(path, settings)
    text = read_text(path)
    return None if text.lstrip().startswith("{") else text


def _read_document(path: Path, settings: SandboxSettings) -> str:
    """Extract it in the clean sandbox, as a case of its own."""
    own = settings.model_copy(update={"exclude": (), "workspace": None})
    with open_case(path, own) as case, open_sources(case, own) as sources:
        # A part that was not read would pass unchecked.
        for unread in sources.unread:
            raise InputError(f"Cannot read {unread}. {unread.reason} Save it as text.")
        documents = [extraction.load() for extraction in sources.extractions.values()]
    return "".join(_text_of(part) for each in documents for part in each.parts).strip()


def _text_of(part: Part) -> str:
    if part.page:
        # A sentence runs on from line to line, and from page to page.
        return (part.reading_order or part.text).strip() + "\n"
    rows = (" | ".join(text for _, text in cells) for _, cells in part.rows)
    return "".join(f"{line}\n\n" for line in [*part.text.splitlines(), *rows] if line.strip())
