"""Reading a .pptx file."""

import re
import zipfile
from pathlib import Path
from typing import Any

from lxml import etree
from pptx.package import Package

from extractors import charts, equations, markup, symbols
from extractors.markup import Element, Tags, find, name_of
from extractors.numbering import UNKNOWN, numeral
from extractors.result import Result

_SCHEME = re.compile(r"(arabic|alphaLc|alphaUc|romanLc|romanUc)(Period|ParenR|ParenBoth|Plain)")
_FORMS = {
    "arabic": "1",
    "alphaLc": "lowerLetter",
    "alphaUc": "upperLetter",
    "romanLc": "i",
    "romanUc": "I",
}
_PUNCTUATION = {"Period": "{}.", "ParenR": "{})", "ParenBoth": "({})", "Plain": "{}"}
_TAGS = Tags(
    paragraphs={"p", "tbl"},
    rows={"tr"},
    cells={"tc"},
    characters={"br": "\n"},
    skipped={"Fallback"},
    texts={"t", "text"},
)


def read(path: Path, result: Result) -> None:
    with zipfile.ZipFile(path) as package:
        deck = Package.open(markup.repacked(package)).main_document_part.presentation
    for number, slide in enumerate(deck.slides, 1):
        location, root = f"slide {number}", _tree(slide.part)
        if root.get("show") in ("0", "false"):
            location += ", hidden"
        shapes = find(root, "sp", "grpSp", "graphicFrame")
        hidden = [shape for shape in shapes if _is_hidden(shape, deck)]
        for shape in hidden:
            markup.remove(shape)
        diagrams = [_text(each, result) for each in _related(slide, "diagramData")]
        result.add(location, "\n\n".join([_text(root, result), *diagrams]))
        result.add_hidden(location, (_text(shape, result) for shape in hidden))
        drawn = [
            (chart, each is not root) for each in (root, *hidden) for chart in find(each, "chart")
        ]
        for count, (chart, is_hidden) in enumerate(drawn, 1):
            part = slide.part.related_part(markup.attribute(chart, "id"))
            name = f"{location}, {'hidden ' if is_hidden else ''}chart {count}"
            charts.add(name, _tree(part), result)
        if slide.has_notes_slide and (frame := slide.notes_slide.notes_placeholder) is not None:
            notes = etree.fromstring(etree.tostring(frame.element))
            result.add(f"{location}, speaker notes", _text(notes, result))
        for comments in _related(slide, "comments"):
            for count, comment in enumerate(find(comments, "cm"), 1):
                result.add(f"{location}, comment {count}", _text(comment, result))
        links = {link.reltype.rpartition("/")[2] for link in slide.part.rels.values()}
        if links & {"image", "oleObject", "package"}:
            result.note(markup.PICTURES_NOTE)
            if (
                not any(text.text for text in find(slide.element, "t"))
                and not diagrams
                and not drawn
            ):
                result.gap(location, "it has only pictures")


def _is_hidden(shape: Element, deck: Any) -> bool:
    """Whether a shape is switched off, or lies wholly beside the slide."""
    if any(each.get("hidden") in ("1", "true") for each in shape.iterfind("*/{*}cNvPr")):
        return True
    # A shape in a group is placed by the group's own scale.
    corner, size = shape.find("*/{*}xfrm/{*}off"), shape.find("*/{*}xfrm/{*}ext")
    if corner is None or size is None or name_of(shape.getparent()) != "spTree":
        return False
    limits = {"x": deck.slide_width, "y": deck.slide_height}
    return any(
        limit and not -int(size.get(f"c{axis}")) <= int(corner.get(axis)) <= limit
        for axis, limit in limits.items()
    )


def _tree(part: Any) -> Element:
    return etree.fromstring(part.blob, etree.XMLParser(resolve_entities=False))


def _related(slide: Any, kind: str) -> list[Element]:
    links = slide.part.rels.values()
    return [_tree(link.target_part) for link in links if link.reltype.endswith(f"/{kind}")]


def _text(root: Element, result: Result) -> str:
    for style in find(root, "rPr"):
        baseline = float(style.get("baseline", "0").rstrip("%"))
        for text in (each for each in style.itersiblings() if name_of(each) == "t"):
            _write_symbols(text, style, result)
            if style.get("strike", "noStrike") != "noStrike":
                markup.strike(text, result)
            elif baseline:
                markup.shift(text, markup.RAISED if baseline > 0 else markup.LOWERED)
    equations.flatten(root)
    for body in find(root, "txBody"):
        _number(body, result)
    return markup.text_of(root, _TAGS)


def _write_symbols(text: Element, style: Element, result: Result) -> None:
    fonts = {name_of(each): each.get("typeface", "") for each in style}
    if symbols.is_symbol_font(fonts.get("latin", "")):
        text.text = symbols.drawn(text.text or "", fonts["latin"], result)
    elif "sym" in fonts:
        # This font draws only the codes from F000 up.
        text.text = re.sub(
            "[\uf000-\uf0ff]+",
            lambda codes: symbols.drawn(codes[0], fonts["sym"], result),
            text.text or "",
        )


def _number(body: Element, result: Result) -> None:
    """Put each numbered paragraph's number at its start."""
    counts: dict[int, tuple[tuple[str, str], int]] = {}
    for paragraph in (each for each in body.iterfind("{*}p") if find(each, "t")):
        own = paragraph.find("{*}pPr")
        depth = 0 if own is None else int(own.get("lvl", "0"))
        levels = [
            *paragraph.findall("{*}pPr"),
            *body.findall(f"{{*}}lstStyle/{{*}}lvl{depth + 1}pPr"),
        ]
        bullets = [x for level in levels for x in find(level, "buAutoNum", "buNone", "buChar")]
        last = counts.get(depth)
        counts = {level: count for level, count in counts.items() if level < depth}
        if not bullets or name_of(bullets[0]) != "buAutoNum":
            continue
        kind = bullets[0].get("type", ""), bullets[0].get("startAt", "1")
        number = last[1] + 1 if last and last[0] == kind else int(kind[1])
        counts[depth] = kind, number
        if scheme := _SCHEME.fullmatch(kind[0]):
            label = _PUNCTUATION[scheme[2]].format(numeral(number, _FORMS[scheme[1]]))
        else:
            label = UNKNOWN
            result.gap(
                "some numbers of its lists", f"their form is not known, and reads as {label}"
            )
        paragraph.insert(0, text := etree.Element("t"))
        text.text = f"{label} "
