"""Reading a document with anydoc, which knows the older formats."""

import re
from itertools import groupby
from pathlib import Path
from typing import Any

import anydoc

from extractors import markup
from extractors.numbering import numeral
from extractors.result import Result, Unreadable

_RAISED_NUMBER = re.compile(rb"(?<!\\)\\super(?![a-z])(?:\\[a-z]++(?:-?\d++)?+|\s)*+(?=[-\d])")
# anydoc reports italics but not hidden text, so in RTF the one is made to stand for the other.
_ITALIC, _HIDDEN = (re.compile(rb"(?<!\\)\\%s(?![a-z])" % word) for word in (b"i", b"v"))
# anydoc gives deleted text as current in these formats. The bytes for .doc are the property that
# marks a deletion, and then the one that names its author.
_DELETIONS = {
    "rtf": rb"\\deleted(?![a-z0])",
    "doc": rb"(?s)\x00\x08[\x01\x81].{0,96}[\x63\x04]\x48.\x00",
}
_FORMS = {
    "lower_alpha": "lowerLetter",
    "upper_alpha": "upperLetter",
    "lower_roman": "i",
    "upper_roman": "I",
}


def read(path: Path, form: str, result: Result) -> None:
    """Read a .doc, .ppt or .rtf file."""
    data = path.read_bytes()
    if form in _DELETIONS and re.search(_DELETIONS[form], data):
        raise Unreadable("it has tracked deletions, which would pass as current. Save it as .docx")
    if form == "rtf":
        data = _RAISED_NUMBER.sub(rb"\g<0>^", data)
        data = _HIDDEN.sub(rb"\\i", _ITALIC.sub(rb"\\ul", data))
    else:
        result.note("In this older format, a superscript is joined to what it follows.")
    document = anydoc.to_document(data, form)
    result.note("In this older format, comments, headers and text boxes may be missing.")
    if form == "doc":
        result.note("No tracked deletions were found, but in this format that is not certain.")
    reader = _Reader(result, hides_italics=form == "rtf")
    if form == "ppt":
        # anydoc does not say where a slide ends, but it gives speaker notes as quotations.
        for is_notes, run in groupby(document.blocks, lambda block: block.kind == "block_quote"):
            result.add("speaker notes" if is_notes else "slides", reader.text_of(list(run)))
    else:
        result.add("", reader.text_of(document.blocks))
    for kind in ("footnote", "endnote"):
        for number, note in enumerate((each for each in document.notes if each.kind == kind), 1):
            result.add(f"{kind} {number}", reader.text_of(note.blocks))
    result.add_hidden("", map(markup.tidy, reader.hidden))
    if document.assets:
        result.note(markup.PICTURES_NOTE)


class _Reader:
    """Turns anydoc's blocks into text, and collects the hidden passages."""

    def __init__(self, result: Result, *, hides_italics: bool) -> None:
        self._result, self._hides_italics = result, hides_italics
        self.hidden: list[str] = []

    def text_of(self, blocks: list[Any]) -> str:
        return markup.tidy(self._blocks(blocks))

    def _blocks(self, blocks: list[Any]) -> str:
        return "\n\n".join(self._block(block) for block in blocks)

    def _block(self, block: Any) -> str:
        if block.kind == "table":
            rows = (
                [self._blocks(slot.cell.blocks) if slot.cell else "" for slot in row]
                for row in block.table.grid
            )
            return "".join(map(markup.row_text, rows))
        if block.kind == "list":
            items = block.list
            return "\n\n".join(
                f"{_label(items.marker, number, item.marker_label)} {self._blocks(item.blocks)}"
                for number, item in enumerate(items.items, items.start)
            )
        if block.blocks:
            return self._blocks(block.blocks)
        return block.text or self._inlines(block.content or [])

    def _inlines(self, inlines: list[Any]) -> str:
        pieces = []
        for inline in inlines:
            if inline.kind == "text" and inline.style and inline.style.strike:
                self._result.note(markup.STRUCK_NOTE)
                pieces.append(" " if " " in inline.text else "")
            elif (
                inline.kind == "text"
                and self._hides_italics
                and inline.style
                and inline.style.italic
            ):
                self.hidden.append(inline.text)
                pieces.append(markup.APART)
            elif inline.kind == "text":
                pieces.append(inline.text)
            elif inline.kind == "link":
                pieces.append(self._inlines(inline.content))
            elif inline.kind == "math":
                pieces.append(f" {inline.text} ")
            elif inline.kind == "checkbox":
                pieces.append("☒ " if inline.checked else "☐ ")
            elif inline.kind == "line_break":
                pieces.append("\n")
            elif inline.kind in ("image", "note_ref"):
                pieces.append(markup.APART)
        return "".join(pieces)


def _label(marker: str, number: int, given: str | None) -> str:
    if marker == "bullet":
        return ""
    return given or f"{numeral(number, _FORMS.get(marker, '1'))}."
