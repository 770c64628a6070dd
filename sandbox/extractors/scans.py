"""Reading scanned pages and pictures with Tesseract."""

import re
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import NamedTuple

from PIL import Image, ImageOps, ImageSequence

from extractors import layout, pdf
from extractors.programs import Word, run, words_in
from extractors.result import Result, Unreadable

# 300 dots an inch on a letter page.
PAGE_SIDE = 3300
MAX_SIDE = 5000
MARGIN = 40
# Tesseract finds "words" in photographs and handwriting too, but with less confidence.
MIN_CONFIDENCE = 60
# Below this, the words may be of another script, taken for the Latin letters that they look like.
SURE = 85
MIN_SCRIPT_CONFIDENCE = 1.0
# A header, a page number and a signing service's stamp come to fewer words than this.
STAMP_WORDS = 80
ILLEGIBLE = "it shows no text that OCR can read"
_PICTURE, _OUTPUT = Path("/tmp/scan.pgm"), Path("/tmp/scan")


class Recognised(NamedTuple):
    layout: str = ""
    reading_order: str = ""
    #: Why some or all of the picture was not read.
    problem: str = ""


def read(path: Path, result: Result) -> None:
    with Image.open(path) as image:
        pages = _page_count(image)
        if pages > 1:
            result.scanned_pages += range(1, pages + 1)
        else:
            _add(result, recognise(_flattened(image)), "", "")


def read_pages(path: Path, pages: list[int], result: Result) -> None:
    """Read pages of a PDF or of a TIFF."""
    with path.open("rb") as file:
        is_tiff = file.read(2) in (b"II", b"MM")
    for number in pages:
        location = f"page {number}"
        try:
            if is_tiff:
                with Image.open(path) as image:
                    picture = _flattened(ImageSequence.Iterator(image)[number - 1])
                _add(result, recognise(picture), location, location)
            else:
                _read_pdf_page(pdf.Page(pdf.open_pdf(path)[number - 1]), number, result)
        except (Unreadable, OSError):
            result.gap(location, "the page is damaged")


def _read_pdf_page(page: "pdf.Page", number: int, result: Result) -> None:
    location, known = f"page {number}", len(page.text.visible) + len(page.text.scanned)
    found = recognise(page.unread_picture(PAGE_SIDE))
    if page.garbled or not known:
        _add(result, found, location, location, page=number)
    elif known < STAMP_WORDS:
        _add(result, found, location, f"the picture on {location}", page=number)
    elif found.problem != ILLEGIBLE or not page.has_only_small_pictures():
        names = f"{location}, picture", f"the picture on {location}"
        _add(result, found, *names, page=number, aside=True)


def _add(result: Result, found: Recognised, location: str, if_unread: str, **more: object) -> None:
    result.add(location, found.layout, found.reading_order, ocr=True, **more)
    if found.problem:
        result.gap(if_unread or ("part of it" if found.layout else ""), found.problem)


def recognise(picture: Image.Image) -> Recognised:
    # Tesseract takes as long over blank paper as over a few lines.
    if not (inked := picture.point(lambda shade: shade < 250).getbbox()):
        return Recognised(problem=ILLEGIBLE)
    if inked[3] - inked[1] < picture.height / 3:
        picture = ImageOps.expand(picture.crop(inked), MARGIN, 255)
    picture.save(_PICTURE)
    lines = _lines(mode=3)
    if _confidence([word for line in lines for word in line]) < SURE:
        script, turn = _script_and_turn()
        if script not in ("Latin", "Fraktur", ""):
            # What is left is the Latin part of a page in two scripts.
            found = _texts([line for line in lines if _confidence(line) >= SURE + 5])
            return found._replace(problem=f"it is in {script} script, which OCR does not read")
        if turn:
            picture.rotate(-turn, expand=True).save(_PICTURE)
            lines = max(lines, _lines(mode=3), key=_legible_letters)
    if not _legible_letters(lines):
        # This mode finds a lone line.
        lines = _lines(mode=6)
    if not _legible_letters(lines):
        return Recognised(problem=ILLEGIBLE)
    words = [word for line in lines for word in line]
    has_accents = any(c.isalpha() and not c.isascii() for word in words for c in word.text)
    if not has_accents and any(w.confidence < SURE and re.search(r"\d", w.text) for w in words):
        # The English model drops accents, but is better at figures.
        second = _lines(mode=3, model="eng")
        if _confidence([word for line in second for word in line]) > _confidence(words) - 1:
            lines = second
    doubtful = [line for line in lines if _confidence(line) < MIN_CONFIDENCE and _letters(line) > 7]
    if not doubtful:
        return _texts(lines)
    # The mark keeps a quote from joining the lines on either side.
    marked = [
        [w._replace(text="\ufffd") for w in line] if line in doubtful else line for line in lines
    ]
    problem = f"OCR cannot read {len(doubtful)} of its lines: handwriting, or another script"
    return _texts(marked)._replace(problem=problem)


def _lines(mode: int, model: str = "Latin") -> list[list[Word]]:
    """Return the picture's lines in reading order. `Latin` reads any language in that script."""
    run("tesseract", _PICTURE, _OUTPUT, "-l", model, "--psm", mode, "--dpi", 300, "tsv")
    lines = defaultdict[tuple[int, ...], list[Word]](list)
    for word in words_in(_OUTPUT.with_suffix(".tsv").read_bytes()):
        lines[word.line].append(word)
    return list(lines.values())


def _script_and_turn() -> tuple[str, int]:
    """Return the picture's script, if that is clear, and how far clockwise to turn it upright."""
    options = ("--psm", 0, "--dpi", 300, "-c", "min_characters_to_try=10")
    try:
        report = run("tesseract", _PICTURE, "-", *options).decode()
    except Unreadable:
        # It has too few characters to tell.
        return "", 0
    fields = dict(re.findall(r"(.+): (.+)", report))
    is_clear = float(fields["Script confidence"]) >= MIN_SCRIPT_CONFIDENCE
    return fields["Script"] if is_clear else "", int(fields["Rotate"])


def _texts(lines: list[list[Word]]) -> Recognised:
    pieces, order, paragraph = [], "", None
    for line in lines:
        order += "\n" if line[0].line[:2] == paragraph else "\n\n"
        order += " ".join(word.text for word in line)
        paragraph = line[0].line[:2]
        size = 1.3 * median(word.height for word in line)
        baseline = -median(word.y + word.height for word in line)
        pieces += [layout.Piece(w.text, w.x, w.x + w.width, baseline, size) for w in line]
    laid_out = layout.texts_of(layout.rows_of(pieces))[0]
    # Laying the page out again must not split, join or move any word of a line.
    in_a_row = " ".join(laid_out.split())
    is_faithful = all(line in in_a_row for line in order.splitlines())
    return Recognised(laid_out if is_faithful else order, order)


def _letters(words: list[Word]) -> int:
    return sum(character.isalnum() for word in words for character in word.text)


def _confidence(words: list[Word]) -> float:
    return sum(_letters([word]) * word.confidence for word in words) / (_letters(words) or 1)


def _legible_letters(lines: list[list[Word]]) -> int:
    """Count the letters, unless they are too few or too doubtful to be text."""
    words = [word for line in lines for word in line]
    return _letters(words) if _letters(words) >= 3 and _confidence(words) >= MIN_CONFIDENCE else 0


def _page_count(image: Image.Image) -> int:
    # The frames of other formats are an animation.
    return getattr(image, "n_frames", 1) if image.format == "TIFF" else 1


def _flattened(image: Image.Image) -> Image.Image:
    """Return the picture upright, in grey on white, and at a size that suits Tesseract."""
    upright = ImageOps.exif_transpose(image).convert("RGBA")
    grey = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("L")
    if max(grey.size) < PAGE_SIDE / 2:
        return ImageOps.scale(grey, 2)
    if min(grey.size) > MAX_SIDE:
        return ImageOps.scale(grey, MAX_SIDE / min(grey.size))
    return grey
