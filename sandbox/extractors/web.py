"""Reading HTML, and EPUB books, which are made of it."""

import posixpath
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

import chardet
import css_inline
import lxml.html
from lxml import etree

from extractors import markup
from extractors.markup import Element, Tags
from extractors.numbering import UNKNOWN, numeral
from extractors.result import Result, Unreadable

_BLOCKS = """address article aside blockquote body button caption center dd details dialog div dl dt
    fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main menu nav ol
    option p pre section summary table text textarea title ul"""
_LIST_STYLES = {
    "decimal": "1",
    "decimal-leading-zero": "decimalZero",
    **dict.fromkeys(("lower-alpha", "lower-latin"), "a"),
    **dict.fromkeys(("upper-alpha", "upper-latin"), "A"),
    "lower-roman": "i",
    "upper-roman": "I",
    **dict.fromkeys(("none", "disc", "circle", "square"), ""),
}
_WHITE = re.compile(r"white|#fff(fff)?|rgb\(255, ?255, ?255\)")
_ZERO = re.compile(r"0(\.0+)?[a-z%]*")
_LINK = re.compile(r"<link\b(?=[^<>]*stylesheet)[^<>]*?href=[\"']?([^\"'\s<>]+)[^<>]*>", re.I)
_PRINT_STYLE = re.compile(r"<style\b[^<>]*media=[\"']?print[\"'\s>].*?(</style>|$)", re.I | re.S)
# css-inline skips all @media rules, but these hold on every screen.
_SCREEN_RULES = re.compile(
    r"@media\s+(?:only\s+)?(?:screen|all)\s*\{((?:[^{}]*+\{[^{}]*+\})*+)\s*\}"
)
_MAX_SPAN = 1000


def _spacing(element: Element, text: str) -> str:
    is_kept = "\n" in text and (
        element.tag == "pre" or any(1 for _ in element.iterancestors("pre"))
    )
    return text if is_kept else re.sub(r"[ \t\r\n]+", " ", text)


_TAGS = Tags(
    paragraphs=set(_BLOCKS.split()),
    rows={"tr"},
    # The parts of a formula are kept apart as cells are.
    cells={"td", "th", "mn", "mi", "rt", "label"},
    characters={"br": "\n", "img": " ", "input": " "},
    skipped={"script", "style", "template"},
    spacing=_spacing,
)


def read(path: Path, result: Result) -> None:
    text, asides = text_of(decode(path.read_bytes(), result), result)
    for location, each in [("", text), *asides]:
        result.add(location, each)


def read_book(path: Path, result: Result) -> None:
    with zipfile.ZipFile(path) as book:
        container = markup.parse(book, "META-INF/container.xml")
        index = markup.find(container, "rootfile")[0].get("full-path")
        package = markup.parse(book, index)
        files = {item.get("id"): item.get("href") for item in markup.find(package, "item")}
        encrypted = set()
        if "META-INF/encryption.xml" in book.namelist():
            references = markup.find(
                markup.parse(book, "META-INF/encryption.xml"), "CipherReference"
            )
            encrypted = {unquote(each.get("URI")) for each in references}
        for number, item in enumerate(markup.find(package, "itemref"), 1):
            relative = unquote(files.get(item.get("idref"), ""))
            name = posixpath.normpath(posixpath.join(posixpath.dirname(index), relative))
            if name in encrypted:
                raise Unreadable("it is encrypted")
            if name in book.namelist():
                # To an HTML parser, <title/> would hold the rest of the chapter.
                html = re.sub(
                    r"<(title|script|style)\b[^<>]*/>", "", decode(book.read(name), result)
                )
                text, asides = text_of(_LINK.sub(_embedder(book, name), html), result)
                result.add(f"section {number}", text)
                for location, each in asides:
                    result.add(f"section {number}, {location}", each)
            else:
                result.gap(f"section {number}", "it is missing from the book")


def _embedder(book: zipfile.ZipFile, chapter: str) -> Callable[[re.Match[str]], str]:
    """Return a function that replaces a link to one of the book's style sheets by its rules."""

    def embed(link: re.Match[str]) -> str:
        name = posixpath.normpath(posixpath.join(posixpath.dirname(chapter), unquote(link[1])))
        if name not in book.namelist():
            return ""
        return f"<style>{book.read(name).decode('utf-8-sig', 'replace')}</style>"

    return embed


def decode(data: bytes, result: Result) -> str:
    found = chardet.detect(data, max_bytes=len(data) or 1, prefer_superset=True)
    if found["encoding"] is None:
        raise Unreadable("it is not text in any known encoding")
    if found["confidence"] < 0.2 and not data.isascii():
        result.note(f"Its encoding is not certain. {found['encoding']} was assumed.")
    return data.decode(found["encoding"], errors="replace")


def text_of(html: str, result: Result) -> tuple[str, list[tuple[str, str]]]:
    """Return the text that a browser shows, and the location and text of each that it does not."""
    html = _with_styles_inline(html, result)
    parser = lxml.html.HTMLParser(encoding="utf-8", huge_tree=True)
    # A browser shows what follows these tags, and lxml would drop it.
    html = re.sub(r"</(body|html)\s*>", "", html, flags=re.IGNORECASE)
    root = etree.fromstring(re.sub("[\0-\x08\x0b-\x1f]", " ", html).encode() or b" ", parser)
    if any(error.level_name == "FATAL" for error in parser.error_log) and root is not None:
        result.gap("the end of the HTML", "it is malformed or nested too deeply")
    if root is None:
        return "", []
    hidden = []
    styles = {each: _style(each) for each in root.iter(etree.Element)}
    for element, style in styles.items():
        lines = style.get("text-decoration", "") + style.get("text-decoration-line", "")
        alignment = style.get("vertical-align")
        # Filings raise a footnote's number by position, and not with <sup>.
        is_moved_up = style.get("position") == "relative" and style.get("top", "").startswith("-")
        if _is_hidden(element, styles):
            hidden.append(element)
        if element.tag in ("del", "s", "strike") or "line-through" in lines:
            markup.strike(element, result)
        elif element.tag == "sup" or alignment == "super" or is_moved_up:
            markup.shift(element, markup.RAISED)
        elif element.tag == "sub" or alignment == "sub":
            markup.shift(element, markup.LOWERED)
    comments = [each.text or "" for each in root.xpath("//comment()")]
    _write_controls(root)
    for element in hidden:
        markup.remove(element, " ")
    for items in root.iter("ol"):
        _number(items, styles, result)
    for table in list(root.iter("table")):
        _fill_merged_cells(table)
    asides = [("hidden text", text) for each in hidden if (text := markup.text_of(each, _TAGS))]
    result.has_hidden_markup |= bool(asides)
    # Others are markup for old browsers.
    prose = [text.strip() for text in comments if text.strip() and not re.search(r"<|\[|^\?", text)]
    asides += [(f"hidden comment {number}", text) for number, text in enumerate(prose, 1)]
    return ("" if root in hidden else markup.text_of(root, _TAGS)), asides


def _with_styles_inline(html: str, result: Result) -> str:
    if _LINK.search(html):
        result.gap("its style sheet", "it is in another file, and may hide or strike text")
    if not re.search("<style", html, re.IGNORECASE):
        return html
    try:
        on_screen = _SCREEN_RULES.sub(r"\1", _PRINT_STYLE.sub("", html))
        return str(css_inline.inline(on_screen, load_remote_stylesheets=False))
    except ValueError:
        result.gap("its style sheet", "it is malformed, and may hide or strike text")
        return html


def _style(element: Element) -> dict[str, str]:
    pairs = (each.partition(":") for each in element.get("style", "").lower().split(";"))
    return {name.strip(): value.partition("!")[0].strip() for name, _, value in pairs if value}


def _is_hidden(element: Element, styles: dict[Element, dict[str, str]]) -> bool:
    style = styles[element]
    if (
        style.get("display", "none" if element.get("hidden") is not None else "") == "none"
        or style.get("visibility") in ("hidden", "collapse")
        or _ZERO.fullmatch(style.get("opacity", ""))
        or (style.get("overflow") == "hidden" and _ZERO.fullmatch(style.get("max-height", "")))
        or re.match(r"-\d{4,}px", style.get("left") or style.get("text-indent", ""))
    ):
        return True
    colour = style.get("color") or element.get("color", "").lower()
    is_tiny, is_white = _ZERO.fullmatch(style.get("font-size", "")), _WHITE.fullmatch(colour)
    if not (is_tiny or is_white or colour == "transparent") or not (element.text or "").strip():
        return False
    # An element inside it may have a size or a colour of its own.
    if any(styles.get(each) for each in element.iterdescendants()):
        return False
    around = (element, *element.iterancestors())
    backgrounds = [
        each.get(name, "").lower() for each in around for name in ("bgcolor", "background")
    ]
    backgrounds += [v for each in around for k, v in styles[each].items() if "background" in k]
    return not is_white or all(_WHITE.fullmatch(each) for each in backgrounds if each)


def _write_controls(root: Element) -> None:
    """Show which boxes are ticked, and only the chosen option of a menu."""
    for box in root.iter("input"):
        if box.get("type", "").lower() in ("checkbox", "radio"):
            box.text = "☐ " if box.get("checked") is None else "☒ "
    for menu in root.iter("select"):
        options = list(menu.iter("option"))
        chosen = [each for each in options if each.get("selected") is not None] or options[:1]
        for option in set(options).difference(chosen):
            markup.remove(option)


def _integer(element: Element, name: str, default: int) -> int:
    found = re.match(r"\s*-?\d{1,9}", element.get(name, ""))
    return int(found[0]) if found else default


def _number(ordered: Element, styles: dict[Element, dict[str, str]], result: Result) -> None:
    items = [x for x in ordered.iter("li") if next(x.iterancestors("ol", "ul")) is ordered]
    step = 1 if ordered.get("reversed") is None else -1
    number = _integer(ordered, "start", 1 if step == 1 else len(items))
    for item in items:
        number, form = _integer(item, "value", number), "1"
        for each in (ordered, item):
            words = styles[each].get("list-style-type") or styles[each].get("list-style", "")
            named = [word for word in words.split() if word not in ("inside", "outside")]
            form = _LIST_STYLES.get(named[0], UNKNOWN) if named else each.get("type", form)
        if any("counter" in name for name in styles[item]) or form == UNKNOWN:
            result.gap("some numbers of its lists", "a style sheet draws them")
        elif form:
            # The number goes on the first line of the item's first paragraph.
            while not (item.text or "").strip() and len(item) and item[0].tag in ("p", "div"):
                item = item[0]
            item.text = f"{numeral(number, form)}. {item.text or ''}"
        number += step


def _fill_merged_cells(table: Element) -> None:
    """Give each column a cell in every row. A cell that spans rows is repeated in each."""
    for group in (table, *table.xpath("thead|tbody|tfoot")):
        # For each column, how many more rows are covered, and by what.
        above: dict[int, tuple[int, Element]] = {}
        for row in group.findall("tr"):
            own, filled = row.xpath("td|th")[::-1], list[Element]()
            while own or any(n >= len(filled) and rows for n, (rows, _) in above.items()):
                rows, cell = above.get(len(filled), (0, None))
                if rows or not own:
                    above[len(filled)] = max(rows - 1, 0), cell
                    filled.append(etree.Element("td"))
                    if rows and cell is not None and len(text := markup.text_of(cell, _TAGS)) < 200:
                        filled[-1].text = text
                    continue
                cell = own.pop()
                rows = (max(_integer(cell, "rowspan", 1), 0) or _MAX_SPAN) - 1
                for n in range(min(max(_integer(cell, "colspan", 1), 1), _MAX_SPAN)):
                    if rows:
                        above[len(filled)] = rows, None if n else cell
                    filled.append(etree.Element("td") if n else cell)
            if len(filled) > len(row.xpath("td|th")):
                row.extend(filled)
