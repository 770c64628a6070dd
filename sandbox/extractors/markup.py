"""Taking the words from a tree that lxml has parsed, with breaks where its format has them."""

import io
import re
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from lxml import etree

from extractors.result import Result

Element: TypeAlias = Any

STRUCK_NOTE = "Text that is struck through is left out."
PICTURES_NOTE = "Its pictures and embedded objects were not read."
# A superscript and a subscript stand between these, until `tidy` sees what is beside them.
RAISED, LOWERED, LEVEL = "\ufdd0", "\ufdd1", "\ufdd2"
#: Stands where a picture or a note was, and becomes a space if it is between two words.
APART = "\ufdd3"
_PLAIN = f"[^{RAISED}{LOWERED}{LEVEL}]*"
# One superscript may be split over several elements.
_SHIFTED = re.compile(rf"([{RAISED}{LOWERED}])({_PLAIN}(?:{LEVEL}\1{_PLAIN})*){LEVEL}")
_STRICT_NAMESPACE = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")
_ORDINALS = ("st", "nd", "rd", "th", "er", "re", "e", "ème", "o", "a")


@dataclass(frozen=True)
class Tags:
    """What a format's tags mean, by their names without a namespace."""

    paragraphs: Collection[str]
    rows: Collection[str]
    cells: Collection[str]
    #: Tags that stand for a character.
    characters: Mapping[str, str]
    skipped: Collection[str] = ()
    #: If there are any, only these tags hold text.
    texts: Collection[str] = ()
    #: Gives an element's own text as it should be read.
    spacing: Callable[[Element, str], str] = field(default=lambda _, text: text)


def parse(package: zipfile.ZipFile, name: str) -> Element:
    parser = etree.XMLParser(resolve_entities=False, huge_tree=True, remove_comments=True)
    with package.open(name) as file:
        return etree.parse(file, parser).getroot()


def repacked(
    package: zipfile.ZipFile, edit: Callable[[str, bytes], bytes] = lambda _, content: content
) -> io.BytesIO:
    """Copy an Office file's XML, with Strict OOXML's namespaces made the usual ones."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
        for name in dict.fromkeys(package.namelist()):
            content = edit(name, package.read(name)) if name.endswith((".xml", ".rels")) else b""
            usual = rb"http://schemas.openxmlformats.org/\1/2006/"
            copy.writestr(name, _STRICT_NAMESPACE.sub(usual, content))
    return packed


def name_of(element: Element) -> str:
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def attribute(element: Element, name: str, default: str = "") -> str:
    """Return an attribute's value, whatever its namespace."""
    found = (value for key, value in element.items() if key.rpartition("}")[2] == name)
    return next(found, default)


def find(root: Element, *names: str) -> list[Element]:
    return list(root.iter(*(f"{{*}}{name}" for name in names)))


def remove(element: Element, replacement: str = "") -> None:
    """Take an element out of its tree, and keep the text that follows it."""
    parent, before = element.getparent(), element.getprevious()
    if parent is None:
        return
    if tail := replacement + (element.tail or ""):
        if before is None:
            parent.text = (parent.text or "") + tail
        else:
            before.tail = (before.tail or "") + tail
    element.tail = None
    parent.remove(element)


def strike(element: Element, result: Result) -> None:
    """Leave out struck text. Its spaces stay, so that its neighbours are not joined."""
    text = "".join(element.itertext())
    if text.strip():
        result.note(STRUCK_NOTE)
        result.struck_passages += 1
    for inner in element.iter():
        inner.text = " " if " " in (inner.text or "") else ""
        if inner is not element:
            inner.tail = " " if " " in (inner.tail or "") else ""


def shift(element: Element, mark: str) -> None:
    """Mark an element's text as RAISED or LOWERED."""
    element.text = mark + (element.text or "")
    if len(element):
        element[-1].tail = (element[-1].tail or "") + LEVEL
    else:
        element.text += LEVEL


def text_of(root: Element, tags: Tags) -> str:
    return tidy("".join(_pieces(root, tags)))


def row_text(cells: list[str]) -> str:
    """Join a row's cells. A table that only lays out a page has other tables in its cells."""
    if len(cells) == 1 or any("\t" in cell.strip() and "\n" in cell.strip() for cell in cells):
        return "\n\n".join(["", *cells, ""])
    return "\t".join(" ".join(cell.split()) for cell in cells) + "\n"


def tidy(text: str) -> str:
    """Write out superscripts and subscripts, and leave at most one blank line in a row."""
    text = re.sub(rf"(?<=[\w.,]){APART}+(?=\w)", " ", text).replace(APART, "")
    text = _SHIFTED.sub(_write_shifted, text)
    # Any mark that is left was nested in another.
    text = text.translate({ord(RAISED): "^", ord(LOWERED): "_", ord(LEVEL): " "})
    lines = "\n".join(line.rstrip().lstrip(" ") for line in re.sub("  +", " ", text).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", lines).strip("\n")


def _write_shifted(match: re.Match[str]) -> str:
    mark, text = match[1], match[2].replace(LEVEL + match[1], "")
    before = match.string[max(match.start() - 1, 0) : match.start()].strip()
    after = match.string[match.end() : match.end() + 1]
    if mark == LOWERED:
        sign = "_" if before.isdigit() and text[:1].isdigit() else ""
        space = " " if text[-1:].isdigit() and after.isdigit() else ""
        return sign + text + space
    if before.isdigit() and text.strip() in _ORDINALS:
        return text
    sign = "^" if before and re.match(r"[-+−]?\w", text) else ""
    space = " " if text[-1:].isalnum() and after.isalnum() else ""
    return sign + text + space


def _pieces(element: Element, tags: Tags) -> Iterator[str]:
    name = name_of(element)
    if not name or name in tags.skipped:
        return
    if name in tags.rows and all(name_of(cell) not in tags.rows for cell in element):
        cells = [(name_of(cell), "".join(_pieces(cell, tags))) for cell in element]
        loose = [element.text, *(cell.tail for cell in element)]
        yield row_text([text for kind, text in cells if kind in tags.cells or text.strip()])
        yield from (f"{text}\n" for text in loose if text and text.strip())
        return
    edge = " " if name in tags.cells else ""
    if name in tags.paragraphs:
        edge = "\n\n"
    has_text = not tags.texts or name in tags.texts
    yield edge + tags.characters.get(name, "")
    if has_text and element.text:
        yield tags.spacing(element, element.text)
    for child in element:
        yield from _pieces(child, tags)
        if has_text and child.tail:
            yield tags.spacing(element, child.tail)
    yield edge
