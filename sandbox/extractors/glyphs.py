"""A PDF page's characters, each run of them with its place and style."""

import ctypes
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from pypdfium2 import raw

from extractors.direction import RIGHT_TO_LEFT
from extractors.drawing import Box, Drawing, Style
from extractors.layout import Piece

TICKED, UNTICKED = "☒", "☐"
# PDFium writes a hyphen at a line's end as one of these, with no space after it.
_HYPHENS = "\x02\ufffe"
_WORD = re.compile(rf"[^\s{_HYPHENS}]+[{_HYPHENS}]?|[{_HYPHENS}]")
# These fonts draw signs, under the codes of letters or of private characters.
_SIGNS = {
    "Dingbats": dict(zip("345678lnopqr", "✓✔✕✖✗✘●■☐☐☐☐", strict=True)),
    "Wingdings2": dict(zip("OPQRST£", "✗✓☒☑☒☒☐", strict=True)),
    "Wingdings": dict(zip("lnopqrx§¨Øûüýþ", "●■☐☐☐☐☒▪☐➢✗✓☒☑", strict=True)),
    "Symbol": {"·": "•"},
}
_SIGN_FONT = re.compile("Dingbats|Wingdings ?2|Wingdings(?! ?3)|Symbol")


@dataclass(slots=True)
class Run:
    """Characters with no space between them, drawn by one text object on one line."""

    #: Its characters' indexes in the page's text.
    span: range
    box: Box
    style: Style
    #: How many right angles it is turned by.
    quarters: int
    piece: Piece


class Glyphs:
    def __init__(self, drawing: Drawing) -> None:
        self._drawing = drawing
        self._owner = drawing.page.get_textpage()
        self._page = self._owner.raw
        self._styles: dict[int, Style] = {}
        self._rect, self._x, self._y = raw.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
        count = self._owner.count_chars()
        self._text: str = self._owner.get_text_range(errors="replace") if count else ""
        if len(self._text) != count:
            # PDFium left some characters out, or made one of two.
            codes = (raw.FPDFText_GetUnicode(self._page, index) for index in range(count))
            self._text = "".join(chr(code) if 0 < code < 0x110000 else "\ufffd" for code in codes)
        self._plain = re.sub(f"[{_HYPHENS}]", "-", self._text)
        self._has_right_to_left = bool(RIGHT_TO_LEFT.search(self._text))

    def runs(self) -> Iterator[Run]:
        for word in _WORD.finditer(self._text):
            span = range(*word.span())
            # PDFium reorders such lines in ways of its own, so only the places are trusted.
            run = None if self._has_right_to_left else self._run(span)
            if run:
                yield run
            else:
                yield from self.characters(span)

    def characters(self, span: range) -> list[Run]:
        return [run for index in span if (run := self._run(range(index, index + 1)))]

    def is_unmapped(self, run: Run) -> bool:
        """Whether the font does not say which character it draws."""
        text = run.piece.text
        if not text.isascii() and any(unicodedata.category(char) == "Co" for char in text):
            return True
        is_guess = raw.FPDFText_HasUnicodeMapError(self._page, run.span[0]) == 1
        # With no map, PDFium gives the code. That is the character only in a font with no name.
        return "\ufffd" in text or (is_guess and not (text.isprintable() and not run.style.font))

    def _run(self, span: range) -> Run | None:
        """Return None unless the characters are one run."""
        first, last = span[0], span[-1]
        address = self._address(first)
        if address not in self._drawing.texts or (last > first and self._address(last) != address):
            return None
        if not (style := self._styles.get(address)):
            style = self._styles[address] = self._drawing.style(address, self._page, first)
        rect, size = self._rect, style.size
        raw.FPDFText_GetLooseCharBox(self._page, first, rect)
        left, bottom, right, top = rect.left, rect.bottom, rect.right, rect.top
        if last > first:
            raw.FPDFText_GetLooseCharBox(self._page, last, rect)
            left, bottom = min(left, rect.left), min(bottom, rect.bottom)
            right, top = max(right, rect.right), max(top, rect.top)
        raw.FPDFText_GetCharOrigin(self._page, first, self._x, self._y)
        quarters = round(style.angle / 90) % 4
        box = Box(left, bottom, right, top)
        level = box.turned(quarters) if quarters else box
        x, y = self._x.value, self._y.value
        text = self._plain[first : last + 1]
        if signs := _signs_of(style.font):
            text = _as_signs(text, signs)
        is_spaced = not self._has_right_to_left and self._is_space(first - 1)
        piece = Piece(text, level[0], level[2], (y, -x, -y, x)[quarters], size, is_spaced)
        return Run(span, box, style, quarters, piece)

    def _address(self, index: int) -> int:
        handle: Any = raw.FPDFText_GetTextObject(self._page, index)
        return ctypes.addressof(handle.contents) if handle else 0

    def _is_space(self, index: int) -> bool:
        """Whether the file has a space here. PDFium adds its own, which are guesses."""
        is_space = index >= 0 and self._text[index].isspace()
        return is_space and not raw.FPDFText_IsGenerated(self._page, index)


@cache
def _signs_of(font: str) -> dict[str, str]:
    found = _SIGN_FONT.search(font)
    return _SIGNS[found[0].replace(" ", "")] if found else {}


def _as_signs(text: str, signs: dict[str, str]) -> str:
    return "".join(
        signs.get(chr(ord(char) - 0xF000) if "\uf000" <= char <= "\uf0ff" else char, char)
        for char in text
    )
