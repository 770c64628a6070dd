"""Reading a PDF's pages as they are drawn, and finding those that need OCR."""

import hashlib
import math
import re
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from extractors import layout
from extractors.annotations import Annotations
from extractors.drawing import Box, Drawing
from extractors.glyphs import TICKED, UNTICKED, Glyphs, Run
from extractors.layout import Piece
from extractors.markup import STRUCK_NOTE
from extractors.result import ENCRYPTED, Result, Unreadable
from extractors.visibility import SAFE_CONTRAST, PageText

PAGE_NUMBER_LENGTH = 20
# In square points. A logo is smaller than a large picture, and an icon than a small one.
LARGE_PICTURE = 8 * 72 * 72
SMALL_PICTURE = 1500
# So many shapes of a letter's size are likely to be words.
MANY_OUTLINES = 30
# The share of a page that a few lines of text cover.
SOME_INK = 0.005
FIELD_SIZE = 10
MAX_BOXES = 500
_TICK = re.compile("[xX✓✔✕✖✗✘×●■]")


def read(path: Path, result: Result) -> None:
    document = open_pdf(path)
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
        result.gap("the form", "it is an XFA form, which only Adobe's programs show")
    if count := document.count_attachments():
        result.gap("embedded files", f"{count} are inside this PDF, and are not opened")
    logos: set[bytes] = set()
    for number in range(1, len(document) + 1):
        try:
            with closing(document[number - 1]) as handle:
                page = Page(handle)
                page.add_to(result, number)
                if page.needs_ocr(logos):
                    result.scanned_pages.append(number)
        except pdfium.PdfiumError:
            result.gap(f"page {number}", "the page is damaged")
    # Asides come last, so that a sentence goes straight on from one page to the next.
    result.parts.sort(key=lambda part: "aside" in part)


def open_pdf(path: Path) -> Any:
    try:
        document = pdfium.PdfDocument(path)
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        reason = ENCRYPTED if is_locked else "it is damaged, or is not what it seems"
        raise Unreadable(reason) from None
    document.init_forms()
    return document


class Page:
    def __init__(self, handle: Any) -> None:
        self.drawing = Drawing(handle)
        self.annotations = Annotations(handle)
        glyphs = Glyphs(self.drawing)
        self.text = PageText(self.drawing, glyphs, self.annotations)
        #: Words whose font does not say what they are. OCR reads them instead.
        self.garbled = _garbled(self.text.visible, glyphs)

    def add_to(self, result: Result, number: int) -> None:
        text, where = self.text, f"page {number}"
        garbled = {run.style.order for run in self.garbled}
        runs = [run for run in text.visible if run.style.order not in garbled]
        # What is left out keeps its place, so that its line is not taken for two columns.
        gaps = [_written_as(run, "") for run in text.struck]
        runs += [_written_as(run, "█") for run in text.blacked_out]
        runs += [_written_as(run, "\ufffd") for run in text.visible if run.style.order in garbled]
        if all(run.piece.text == "\ufffd" for run in runs):
            runs = []
        if text.scanned:
            result.add(where, *_texts(runs, result, self._fields()), page=number)
            result.add(where, *_texts(text.scanned + gaps, result), page=number, ocr=True)
        else:
            result.add(where, *_texts(runs + gaps, result, self._fields()), page=number)
        if text.struck:
            result.note(STRUCK_NOTE)
        hidden = "\n\n".join([_texts(text.hidden, result)[1], *self.annotations.hidden])
        asides = [("hidden text", hidden), ("watermark or slanted text", _slanted(text.watermark))]
        for index, (author, comment) in enumerate(self.annotations.comments, 1):
            asides.append((f"comment {index}" + (f", by {author}" if author else ""), comment))
        for name, words in asides:
            result.add(f"{where}, {name}", words, page=number, aside=True)

    def needs_ocr(self, logos: set[bytes]) -> bool:
        """Whether the page shows words that its text does not account for.

        A small picture is read only where it first appears, and is then added to `logos`.
        """
        if self.garbled or self._has_outlined_letters():
            return True
        is_new = False
        for box, handle in self._pictures_to_read():
            if box.width * box.height >= LARGE_PICTURE:
                return True
            digest = hashlib.sha256(pdfium.PdfObject(handle, self.drawing.page).get_data()).digest()
            is_new |= digest not in logos
            logos.add(digest)
        known = self.text.visible + self.text.scanned + self.text.struck
        length = sum(len(run.piece.text) for run in known)
        if is_new or length >= PAGE_NUMBER_LENGTH:
            return is_new
        ink = self._without_text(0.5)
        return bool(
            sum(ink.histogram()[:230]) > (SOME_INK * ink.width * ink.height if length else 0)
        )

    def has_only_small_pictures(self) -> bool:
        """Whether all that its text lacks is as small as a logo, which need hold no words."""
        sizes = [box.width * box.height for box, _ in self._pictures_to_read()]
        return bool(sizes) and max(sizes) < LARGE_PICTURE and not self._has_outlined_letters()

    def _pictures_to_read(self) -> list[tuple[Box, Any]]:
        """Return the pictures that are large enough for words, and have no scanner's text."""
        pictures = self.drawing.pictures
        # A scan may be stored as many strips.
        smallest = SMALL_PICTURE / 10 if len(pictures) > 50 else SMALL_PICTURE
        return [
            (box, handle)
            for box, handle in pictures
            if box.width * box.height >= smallest
            and not any(box.meets(run.box) for run in self.text.scanned)
        ]

    def unread_picture(self, longer_side: int) -> Any:
        """Draw the page for OCR."""
        return self._without_text(
            longer_side / max(self.drawing.box.width, self.drawing.box.height)
        )

    def _without_text(self, scale: float) -> Any:
        """Draw the page without the words that are known, as OCR could only get them wrong."""
        garbled = {run.style.order for run in self.garbled}
        known = [text[0] for text in self.drawing.texts.values() if text[1] not in garbled]
        picture = self.drawing.render(scale, known)
        boxes = [box for box, _ in self.annotations.fields]
        for box in boxes + [run.box for run in self.text.scanned + self.text.struck]:
            picture.paste(255, self.drawing.pixels(box, picture))
        return picture

    def _has_outlined_letters(self) -> bool:
        return sum(4 < box.height < 30 for box in self.drawing.outlines) >= MANY_OUTLINES

    def _fields(self) -> list[tuple[Box, str]]:
        """Return a form's fields, and the tick boxes that are only drawn."""
        fields = self.annotations.fields.copy()
        squares = [] if self._has_outlined_letters() else self.drawing.squares[:MAX_BOXES]
        for square in sorted(squares, key=lambda box: -box.width):
            inside = _grown(square, -square.width / 4, -square.width / 4)
            beside = _grown(square, 2 * square.width, -square.width / 4)
            near = [run for run in self.text.visible if run.box.meets(beside)]
            marks = [run for run in near if run.box.meets(inside)]
            if len(marks) == len(near) or any(inside.meets(box) for box, _ in fields):
                continue
            if any(not _TICK.fullmatch(run.piece.text) for run in marks):
                continue
            is_ticked = self._has_contrast(inside)
            # A square of one colour is a bullet or a chart's key.
            is_empty = self.text.shades(inside)[0] > 200 and self._has_contrast(square)
            if is_ticked or is_empty:
                fields.append((square, TICKED if is_ticked else UNTICKED))
                for run in marks:
                    run.piece.text = ""
        return fields

    def _has_contrast(self, box: Box) -> bool:
        darkest, lightest = self.text.shades(box)
        return lightest - darkest > SAFE_CONTRAST


def _grown(box: Box, across: float, up: float) -> Box:
    return Box(box.left - across, box.bottom - up, box.right + across, box.top + up)


def _garbled(runs: list[Run], glyphs: Glyphs) -> list[Run]:
    """Return the runs in any font that gives no characters for a third of its words."""
    by_font = defaultdict[str, list[Run]](list)
    for run in runs:
        by_font[run.style.font].append(run)
    garbled = []
    for same in by_font.values():
        sample = same[:: len(same) // 30 + 1]
        # Lone signs, such as bullets, are not worth OCR.
        has_words = len(same) > 20 or any(len(run.span) > 1 for run in same)
        if has_words and sum(map(glyphs.is_unmapped, sample)) * 3 > len(sample):
            garbled += same
    return garbled


def _written_as(run: Run, character: str) -> Run:
    return replace(run, piece=replace(run.piece, text=character * len(run.piece.text)))


def _texts(
    runs: list[Run], result: Result, fields: list[tuple[Box, str]] | None = None
) -> tuple[str, str]:
    """Return the layout and the reading order. Text that is turned another way comes after."""
    by_turn = defaultdict[int, list[Run]](list)
    for run in runs:
        by_turn[run.quarters].append(run)
    texts: list[tuple[str, str]] = []
    for quarters, same in sorted(by_turn.items(), key=lambda each: -len(each[1])) or [(0, [])]:
        pieces = [run.piece for run in same]
        # A scanner's text follows its page's skew.
        if skew := median([(run.style.angle + 45) % 90 - 45 for run in same] or [0]):
            slope = math.tan(math.radians(skew))
            pieces = [replace(p, baseline=p.baseline - slope * p.left) for p in pieces]
        if fields and not texts:
            pieces += [p for box, text in fields for p in _field(box.turned(quarters), text)]
        rows = layout.rows_of(pieces)
        if layout.remove_line_numbers(rows):
            result.note("The numbers of the lines, in the margin, are left out.")
        texts.append(layout.texts_of(rows))
    layouts, orders = zip(*texts, strict=True)
    return "\n\n".join(layouts), "\n\n".join(orders)


def _field(box: Box, text: str) -> list[Piece]:
    lines = text.splitlines()
    size = min(FIELD_SIZE, max(box.height / len(lines), 2))
    is_tall = box.height > 3 * size
    top = box.top - size if is_tall else (box.top + box.bottom + size * (len(lines) - 1.6)) / 2
    return [
        Piece(line, box.left, min(box.right, box.left + size * len(line)), top - n * size, size)
        for n, line in enumerate(lines)
    ]


def _slanted(runs: list[Run]) -> str:
    """Return text that follows no row, in the order in which it is drawn."""
    text, end = "", 0
    for run in sorted(runs, key=lambda run: run.span.start):
        text += run.piece.text if run.span.start == end else f" {run.piece.text}"
        end = run.span.stop
    return text.strip()
