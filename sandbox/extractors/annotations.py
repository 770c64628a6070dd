"""What is added on top of a PDF's page: comments, strike-outs, and a form's fields."""

import ctypes
import math
from typing import Any

from pypdfium2 import raw

from extractors.drawing import Box, Shape, wide_string
from extractors.glyphs import TICKED, UNTICKED

_NOT_SHOWN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_BOXES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_TYPED = (raw.FPDF_FORMFIELD_TEXTFIELD, raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)


class Annotations:
    def __init__(self, page: Any) -> None:
        #: Each one's author and text.
        self.comments: list[tuple[str, str]] = []
        #: Each field's place, and what it shows.
        self.fields: list[tuple[Box, str]] = []
        self.hidden: list[str] = []
        #: Whatever may cover the page's text.
        self.areas: list[Shape] = []
        self.lines: list[Shape] = []
        self.struck: list[Shape] = []
        for index in range(raw.FPDFPage_GetAnnotCount(page)):
            if annotation := raw.FPDFPage_GetAnnot(page, index):
                self._add(annotation, page.formenv)
                raw.FPDFPage_CloseAnnot(annotation)

    def _add(self, annotation: Any, form: Any) -> None:
        kind, rect = raw.FPDFAnnot_GetSubtype(annotation), raw.FS_RECTF()
        if kind in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):
            return
        raw.FPDFAnnot_GetRect(annotation, rect)
        box = Box.around([(rect.left, rect.bottom), (rect.right, rect.top)])
        is_field = kind == raw.FPDF_ANNOT_WIDGET
        text = _value(annotation, form) if is_field else _string(annotation, b"Contents")
        if raw.FPDFAnnot_GetFlags(annotation) & _NOT_SHOWN:
            self.hidden += [text] if text.strip(UNTICKED) else []
            return
        if text.strip() and is_field:
            self.fields.append((box, text))
        elif text.strip():
            self.comments.append((_string(annotation, b"T"), text))
        if kind == raw.FPDF_ANNOT_STRIKEOUT:
            self.struck += [Shape(each, math.inf) for each in _quads(annotation) or [box]]
        elif kind in (raw.FPDF_ANNOT_LINE, raw.FPDF_ANNOT_INK) and box.width > 3 * box.height:
            self.lines.append(Shape(box, math.inf, 0))
        if kind not in (raw.FPDF_ANNOT_TEXT, raw.FPDF_ANNOT_STRIKEOUT):
            self.areas.append(Shape(box, math.inf))


def _string(annotation: Any, key: bytes) -> str:
    return wide_string(raw.FPDFAnnot_GetStringValue, annotation, key)


def _value(annotation: Any, form: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, annotation) if form else None
    state = _string(annotation, b"AS")
    if kind in _BOXES or (state and kind not in _TYPED):
        # The state is what is drawn, whatever the field's value says.
        is_ticked = state != "Off" if state else raw.FPDFAnnot_IsChecked(form, annotation)
        return TICKED if is_ticked else UNTICKED
    if kind not in _TYPED:
        return "" if kind == raw.FPDF_FORMFIELD_SIGNATURE else _string(annotation, b"V")
    # A list shows its choice's label, which may differ from its value.
    chosen = [
        wide_string(raw.FPDFAnnot_GetOptionLabel, form, annotation, index)
        for index in range(raw.FPDFAnnot_GetOptionCount(form, annotation))
        if raw.FPDFAnnot_IsOptionSelected(form, annotation, index)
    ]
    return ", ".join(chosen) or wide_string(raw.FPDFAnnot_GetFormFieldValue, form, annotation)


def _quads(annotation: Any) -> list[Box]:
    boxes, quad = [], raw.FS_QUADPOINTSF()
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, index, ctypes.byref(quad))
        xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
        boxes.append(Box(min(xs), min(ys), max(xs), max(ys)))
    return boxes
