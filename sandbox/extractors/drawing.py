"""What a PDF's page draws, from PDFium. Lengths are in points, and y grows upwards."""

import ctypes
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import pypdfium2 as pdfium
from PIL import Image
from pypdfium2 import raw

# Anything thinner is a line, and hides nothing.
THIN = 3.0
_BAND = 16
_MAX_SIDE = 14_400
_MAX_SEGMENTS = 2000
_WATERMARK = "Watermark".encode("utf-16-le")


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.top - self.bottom

    @classmethod
    def around(cls, points: Iterable[tuple[float, float]]) -> "Box":
        xs, ys = zip(*points, strict=True)
        return cls(min(xs), min(ys), max(xs), max(ys))

    def meets(self, other: "Box") -> bool:
        left, bottom, right, top = other
        return self[0] < right and left < self[2] and self[1] < top and bottom < self[3]

    def turned(self, quarters: int) -> "Box":
        """Return the box as it stands once text at that many right angles is level."""
        box = self
        for _ in range(quarters):
            box = Box(box.bottom, -box.right, box.top, -box.left)
        return box


class Shape(NamedTuple):
    box: Box
    #: Later things are drawn over earlier ones.
    order: float
    #: From 0 for black to 255. None for a picture, or anything else of many colours.
    grey: float | None = None


class Style(NamedTuple):
    """What the characters of one text object share."""

    handle: Any
    order: int
    size: float
    #: Anticlockwise, in degrees.
    angle: float
    #: As it shows on white.
    grey: float
    is_painted: bool
    #: The part of the page in which it can show, or None if that is no rectangle.
    clip: Box | None
    #: It is in a layer or a form, either of which may be turned off as a whole.
    is_conditional: bool
    is_watermark: bool
    font: str


class _Form(NamedTuple):
    """A group of objects. The page itself is the outermost."""

    matrix: Any
    clip: Box | None
    is_watermark: bool


class Shapes:
    """Shapes, indexed by height, as a table has hundreds."""

    def __init__(self, shapes: Iterable[Shape]) -> None:
        self._bands = defaultdict[int, list[Shape]](list)
        for shape in shapes:
            bottom, top = max(shape.box.bottom, -_MAX_SIDE), min(shape.box.top, _MAX_SIDE)
            for band in range(int(bottom // _BAND), int(top // _BAND) + 1):
                self._bands[band].append(shape)

    def across(self, left: float, right: float, y: float) -> list[Shape]:
        return [
            shape
            for shape in self._bands.get(int(y // _BAND), ())
            if (box := shape.box)[0] < right and left < box[2] and box[1] <= y <= box[3]
        ]


class Drawing:
    def __init__(self, page: Any) -> None:
        self.page = page
        self.box = Box(*page.get_bbox())
        #: Filled shapes and pictures.
        self.areas: list[Shape] = []
        self.lines: list[Shape] = []
        #: Shapes of a tick box's size.
        self.squares: list[Box] = []
        self.pictures: list[tuple[Box, Any]] = []
        #: Filled shapes with many corners, which may be letters.
        self.outlines: list[Box] = []
        #: Each text object's handle, order and form, by its address.
        self.texts: dict[int, tuple[Any, int, _Form]] = {}
        self._order = 0
        self._clips: dict[int, Box | None] = {}
        self._rotation = page.get_rotation() // 90
        count = raw.FPDFPage_CountObjects(page)
        objects = (raw.FPDFPage_GetObject(page.raw, n) for n in range(count))
        self._top = _Form(pdfium.PdfMatrix(), self.box, is_watermark=False)
        self._walk(objects, self._top)

    def style(self, address: int, text_page: Any, index: int) -> Style:
        """Describe the text object at `address`, which draws the character at `index`."""
        handle, order, form = self.texts[address]
        matrix = raw.FS_MATRIX()
        raw.FPDFText_GetMatrix(text_page, index, matrix)
        size = raw.FPDFText_GetFontSize(text_page, index)
        along = math.hypot(matrix.a, matrix.b) or 1
        height = abs(size * (matrix.a * matrix.d - matrix.b * matrix.c)) / along
        mode = raw.FPDFTextObj_GetTextRenderMode(handle)
        is_outline = mode == raw.FPDF_TEXTRENDERMODE_STROKE
        in_layer, is_watermark = _marks(handle)
        name = ctypes.create_string_buffer(128)
        raw.FPDFFont_GetBaseFontName(raw.FPDFTextObj_GetFont(handle), name, len(name))
        return Style(
            handle,
            order,
            height,
            math.degrees(math.atan2(matrix.b * size, matrix.a * size)) % 360,
            _grey(handle, is_outline=is_outline),
            mode not in (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP),
            self._clip(handle, form),
            in_layer or form is not self._top,
            form.is_watermark or is_watermark,
            name.value.decode("latin-1"),
        )

    def render(self, scale: float, without: Iterable[Any] = ()) -> Image.Image:
        """Draw the page in grey, leaving out the objects with those handles."""
        with _left_out(list(without)):
            return self.page.render(scale, grayscale=True).to_pil().convert("L")

    def pixels(self, box: Box, picture: Image.Image) -> tuple[int, int, int, int]:
        """Return where a box is in a picture that `render` gave. It is never empty."""
        box, page = box.turned(self._rotation), self.box.turned(self._rotation)
        width, height = picture.size
        scale = width / page.width
        left = min(max(int((box.left - page.left) * scale), 0), width - 1)
        top = min(max(int((page.top - box.top) * scale), 0), height - 1)
        right = min(int((box.right - page.left) * scale), width)
        bottom = min(int((page.top - box.bottom) * scale), height)
        return left, top, max(right, left + 1), max(bottom, top + 1)

    def _clip(self, handle: Any, form: _Form) -> Box | None:
        """Return the rectangle that an object is clipped to, or None if it is another shape."""
        clip, box = raw.FPDFPageObj_GetClipPath(handle), form.clip
        for path in range(raw.FPDFClipPath_CountPaths(clip)):
            count = raw.FPDFClipPath_CountPathSegments(clip, path)
            if box is None or count not in (4, 5):
                return None
            key = ctypes.addressof(raw.FPDFClipPath_GetPathSegment(clip, path, 0).contents)
            if key not in self._clips:
                points = [_point(raw.FPDFClipPath_GetPathSegment(clip, path, n)) for n in range(4)]
                points = [form.matrix.on_point(*point) for point in points]
                is_upright = all(len(set(axis)) <= 2 for axis in zip(*points, strict=True))
                self._clips[key] = Box.around(points) if is_upright else None
            if not (part := self._clips[key]):
                return None
            box = Box(*map(max, box[:2], part[:2]), *map(min, box[2:], part[2:]))
        return box

    def _walk(self, objects: Iterable[Any], form: _Form) -> None:
        matrix, in_form = form.matrix, form is not self._top
        sides = [ctypes.c_float() for _ in range(4)]
        for handle in objects:
            self._order += 1
            kind = raw.FPDFPageObj_GetType(handle)
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                address = ctypes.addressof(handle.contents)
                self.texts[address] = handle, self._order, form
            elif kind == raw.FPDF_PAGEOBJ_FORM:
                count = raw.FPDFFormObj_CountObjects(handle)
                inner = (raw.FPDFFormObj_GetObject(handle, n) for n in range(count))
                is_watermark = form.is_watermark or _marks(handle)[1]
                placed = _matrix(handle).multiply(matrix)
                self._walk(inner, _Form(placed, self._clip(handle, form), is_watermark))
            elif raw.FPDFPageObj_GetBounds(handle, *sides):
                bounds = [side.value for side in sides]
                box = Box(*(matrix.on_rect(*bounds) if in_form else bounds))
                if kind == raw.FPDF_PAGEOBJ_PATH:
                    self._add_path(handle, box, matrix)
                elif min(box.width, box.height) < THIN:
                    self.lines.append(Shape(box, self._order, 0))
                else:
                    self.areas.append(Shape(box, self._order))
                    if kind == raw.FPDF_PAGEOBJ_IMAGE and box.meets(self.box):
                        self.pictures.append((box, handle))

    def _add_path(self, handle: Any, box: Box, matrix: Any) -> None:
        fill, stroke = ctypes.c_int(), ctypes.c_int()
        raw.FPDFPath_GetDrawMode(handle, fill, stroke)
        grey = _grey(handle, is_outline=bool(stroke))
        if min(box.width, box.height) < THIN:
            self.lines.append(Shape(box, self._order, grey))
            return
        count = raw.FPDFPath_CountSegments(handle)
        if 4 <= count <= 400 and 6 < box.width < 20 and abs(box.width - box.height) < 1:
            self.squares.append(box)
        if fill:
            is_plain = count <= 5
            colour = _grey(handle, is_outline=False) if is_plain else None
            self.areas.append(Shape(box, self._order, colour))
            if count > 10:
                self.outlines.append(box)
            if is_plain and not stroke:
                return
        if count <= _MAX_SEGMENTS:
            # One path may hold many lines.
            for points in _subpaths(handle, count, _matrix(handle).multiply(matrix)):
                part = Box.around(points)
                if min(part.width, part.height) < (2 * THIN if len(points) == 2 else THIN):
                    self.lines.append(Shape(part, self._order, grey))
                    if not fill:
                        # A broad stroke covers what it runs over.
                        self.areas.append(Shape(box, self._order))


def wide_string(get: Callable[..., int], *arguments: object) -> str:
    """Call one of PDFium's functions that fill a buffer with UTF-16."""
    size = get(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2 + 1))()
    get(*arguments, buffer, size)
    return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0")


@contextmanager
def _left_out(handles: list[Any]) -> Iterator[None]:
    for handle in handles:
        raw.FPDFPageObj_SetIsActive(handle, False)
    try:
        yield
    finally:
        for handle in handles:
            raw.FPDFPageObj_SetIsActive(handle, True)


def _point(segment: Any) -> tuple[float, float]:
    x, y = ctypes.c_float(), ctypes.c_float()
    raw.FPDFPathSegment_GetPoint(segment, x, y)
    return x.value, y.value


def _matrix(handle: Any) -> Any:
    matrix = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(handle, matrix)
    return pdfium.PdfMatrix.from_raw(matrix)


def _grey(handle: Any, *, is_outline: bool) -> float:
    red, green, blue, alpha = colour = [ctypes.c_uint() for _ in range(4)]
    get = raw.FPDFPageObj_GetStrokeColor if is_outline else raw.FPDFPageObj_GetFillColor
    if not get(handle, *colour):
        return 0
    darkness = 255 - (0.3 * red.value + 0.59 * green.value + 0.11 * blue.value)
    return 255 - darkness * alpha.value / 255


def _marks(handle: Any) -> tuple[bool, bool]:
    """Return whether an object is in a layer, and whether it is labelled as a watermark."""
    in_layer = is_watermark = False
    for index in range(raw.FPDFPageObj_CountMarks(handle)):
        mark, size = raw.FPDFPageObj_GetMark(handle, index), ctypes.c_ulong()
        name, subtype = (ctypes.c_ushort * 16)(), (ctypes.c_ushort * 16)()
        raw.FPDFPageObjMark_GetName(mark, name, ctypes.sizeof(name), size)
        raw.FPDFPageObjMark_GetParamStringValue(
            mark, b"Subtype", subtype, ctypes.sizeof(subtype), size
        )
        in_layer |= bytes(name).startswith(b"O\0C\0\0")
        is_watermark |= bytes(subtype).startswith(_WATERMARK)
    return in_layer, is_watermark


def _subpaths(handle: Any, count: int, matrix: Any) -> list[list[tuple[float, float]]]:
    subpaths: list[list[tuple[float, float]]] = []
    for index in range(count):
        segment = raw.FPDFPath_GetPathSegment(handle, index)
        if not subpaths or raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_MOVETO:
            subpaths.append([])
        subpaths[-1].append(matrix.on_point(*_point(segment)))
    return subpaths
