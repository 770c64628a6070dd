"""Drawing a page of a PDF or an image file, and printing an office document to PDF."""

import ctypes
import io
import json
import os
import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from extractors.programs import Word, run, words_in
from extractors.result import Unreadable, clean

LONGER_SIDE = 1300
TARGET_SIZE = 160_000
QUALITIES = (80, 60, 35, 20)
OCR_SIDE = 3300
# A passage is looked for in pieces of this many letters, since a page may break it anywhere.
PIECE = 12
# Without its hidden slides, a deck's pages would not have their slides' numbers.
_TO_PDF = 'pdf:writer_pdf_Export:{"ExportHiddenSlides":{"type":"boolean","value":"true"}}'
PR_SET_CHILD_SUBREAPER = 36
_SCAN, _PRINTED = Path("/tmp/scan.jpg"), Path("/tmp/printed")


def answer(request: dict[str, Any], path: Path, reply: IO[bytes]) -> None:
    """Write a line of JSON, and then the picture or the PDF."""
    try:
        fields, content = ({}, _printed(path)) if request.get("print") else _drawn(request, path)
    except Unreadable as reason:
        fields, content = {"failure": str(reason)}, b""
    reply.write(json.dumps(fields).encode() + b"\n" + content)


def _printed(path: Path) -> bytes:
    # LibreOffice orphans some of its helpers, and a job must leave no process behind.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    profile = "-env:UserInstallation=file:///tmp/profile"
    run("soffice", profile, "--headless", "--convert-to", _TO_PDF, "--outdir", _PRINTED, path)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    for printed in _PRINTED.glob("*.pdf"):
        return printed.read_bytes()
    raise Unreadable("it is damaged, or needs a password")


def _drawn(request: dict[str, Any], path: Path) -> tuple[dict[str, Any], bytes]:
    source = _ImageFile(path) if request["kind"] == "image" else _Pdf(path)
    page = request["page"]
    if page is None:
        page = _page_with(request["passage"], source.texts()) if source.count > 1 else 1
    if not 1 <= page <= source.count:
        raise Unreadable(f"it has no page {page}. Its pages are 1 to {source.count}")
    for quality in QUALITIES:
        image = source.jpeg(page, LONGER_SIDE, quality)
        if len(image) <= TARGET_SIZE:
            break
    width, height = _size_of(image)
    words = source.words(page, max(width, height)) if request["with_words"] else []
    if request["ocr"]:
        _SCAN.write_bytes(large := source.jpeg(page, OCR_SIDE, 95))
        found = words_in(run("tesseract", _SCAN, "stdout", "--psm", 1, "--dpi", 300, "tsv"))
        words = [word.scaled(width / _size_of(large)[0]) for word in found]
    fields = {"page": page, "pages": source.count, "width": width, "height": height}
    return {**fields, "words": [_inside(word, width, height) for word in words]}, image


class _Pdf:
    def __init__(self, path: Path) -> None:
        self._path = path
        # The last match, since a title may hold such a line.
        self.count = int(re.findall(rb"^Pages: +(\d+)$", run("pdfinfo", path), re.MULTILINE)[-1])

    def jpeg(self, page: int, side: int, quality: int) -> bytes:
        options = ("-scale-to", side, "-jpeg", "-jpegopt", f"quality={quality},optimize=y")
        return run("pdftoppm", "-cropbox", "-f", page, "-l", page, *options, self._path)

    def words(self, page: int, side: int) -> list[Word]:
        table = run("pdftotext", "-cropbox", "-tsv", "-f", page, "-l", page, self._path, "-")
        size = table.split(b"\n", 2)[1].split(b"\t")[8:10]
        return [word.scaled(side / max(map(float, size))) for word in words_in(table)]

    def texts(self) -> list[str]:
        return run("pdftotext", "-raw", self._path, "-").decode(errors="replace").split("\f")


class _ImageFile:
    def __init__(self, path: Path) -> None:
        from PIL import Image

        try:
            self._image = Image.open(path)
        except (OSError, Image.DecompressionBombError):
            raise Unreadable("it is damaged or too large, or is not an image") from None
        # The frames of other formats are an animation.
        self.count = getattr(self._image, "n_frames", 1) if self._image.format == "TIFF" else 1

    def jpeg(self, page: int, side: int, quality: int) -> bytes:
        from PIL import Image, ImageOps

        try:
            self._image.seek(page - 1)
            upright = ImageOps.exif_transpose(self._image)
            if upright.mode.startswith("I;16"):
                # Pillow would clip these to white.
                upright = upright.convert("I").point(lambda value: value / 257)
            upright = upright.convert("RGBA")
        except OSError:
            raise Unreadable("it is damaged") from None
        upright.thumbnail((side, side))
        flat = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
        flat.convert("RGB").save(output := io.BytesIO(), "JPEG", quality=quality, optimize=True)
        return output.getvalue()

    def words(self, page: int, side: int) -> list[Word]:
        return []

    def texts(self) -> list[str]:
        return []


def _page_with(passage: list[str], pages: list[str]) -> int:
    """Return the page with most of a quote. The words around it decide between equals."""
    quoted, whole = _pieces(passage[1]), _pieces("".join(passage))
    scores = [
        (sum(piece in text for piece in quoted), sum(piece in text for piece in whole))
        for text in map(_letters, pages)
    ]
    best = max(scores, default=(0, 0))
    if 3 * best[0] <= len(quoted):
        raise Unreadable("none of its pages shows the quote")
    return scores.index(best) + 1


def _pieces(text: str) -> list[str]:
    letters = _letters(text)
    return [letters[start : start + PIECE] for start in range(0, len(letters), PIECE)]


def _letters(text: str) -> str:
    return re.sub(r"\W", "", unicodedata.normalize("NFKC", text).casefold())


def _size_of(jpeg: bytes) -> tuple[int, int]:
    """Read a sequential JPEG's width and height. The default image has no library for it."""
    at = 2
    while jpeg[at + 1] not in (0xC0, 0xC1):
        at += 2 + int.from_bytes(jpeg[at + 2 : at + 4], "big")
    height, width = (int.from_bytes(jpeg[n : n + 2], "big") for n in (at + 5, at + 7))
    return width, height


def _inside(word: Word, width: int, height: int) -> tuple[str, int, int, int, int]:
    left, right = sorted(round(min(max(x, 0), width)) for x in (word.x, word.x + word.width))
    top, bottom = sorted(round(min(max(y, 0), height)) for y in (word.y, word.y + word.height))
    return clean(word.text), left, top, right - left, bottom - top
