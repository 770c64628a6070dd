"""The source's whole sentence or row around a quote.

No rule can stop "left the room" being cut from "never left the room", so the reader is always shown
the rest. Where it is unclear whether a sentence has ended, more is shown.
"""

import re
import textwrap

from lockedroom.documents.views import BREAK, CELL, View

# The most that is shown on each side.
REACH = 1200
# A line at least this long that stops without punctuation was wrapped, and goes on.
WRAPPED_LINE = 40

Excerpt = tuple[str, str, str]

# What may end a sentence or a row.
_POSSIBLE_EDGE = re.compile(
    rf"""(?P<stop>[.!?][)\]"'”’*_]*)(?=\s+[(\["'“‘*_>]*(?P<next>\w))"""
    rf"""|(?P<wide_stop>[。！？।][”」』）]*)|(?P<line_break>[\n\u2029]\s*)|{BREAK}"""
)
# Struck-out text, a comment, and a quoted cell of several lines: a part would not show what it is.
_SHOWN_WHOLE = re.compile(
    r"<(del|s|strike)\b[^<>]*>.*?(?:</\1>|\Z)|<!--.*?(?:-->|\Z)|(?<!~)~~[^~\s][^~]*~~"
    rf'|(?<![^{CELL}\n])"(?:[^"{CELL}]|"")*+"(?={CELL})|(?<={CELL})"(?:[^"{CELL}]|"")*+"',
    re.DOTALL | re.IGNORECASE,
)
_ABBREVIATIONS = {
    *("approx", "art", "capt", "co", "corp", "dept", "dr", "etc", "excl", "fig", "inc", "incl"),
    *("insp", "jr", "ltd", "mr", "mrs", "ms", "no", "nos", "para", "prof", "rev", "sec", "sgt"),
    *("sr", "st", "vs", "assn", "ave", "bros", "cf", "col", "det", "gen", "gov", "hon", "lt"),
    *("maj", "messrs", "mt", "sen", "supt", "univ"),
}
# A list's item, a heading, a row, a setting or a log's entry.
_OWN_LINE = re.compile(
    r"\s*(?:[-*•|#]+\s|\(?(?:\d{1,3}|[a-z])[.)]\s|[\w.-]+ ?=|\*\*[^*]+:\*\*|[A-Z][\w-]*: "
    r"|\[?\d{4}-\d\d-\d\d[ T]\d\d:|[A-Z][a-z]{2} +\d+ \d\d:\d\d:|\d+\.\d+\.\d+\.\d+ )"
)
_FIGURE_IN_COLUMN = re.compile(r"\S {2,}[$€£(-]* *\d(?:[\d,.]*\d)?[%)]*(?: {2}|$)", re.MULTILINE)
_COLUMN_GAP = re.compile(r"\S {3,}\S")


def excerpt_of(view: View, text: str, start: int, end: int) -> Excerpt:
    """Return the text before `start`, the text up to `end`, and the text after it."""
    low, high = max(0, start - REACH), min(len(text), end + REACH)
    nearby = text[low:high]
    wholes = [range(*whole.span()) for whole in _SHOWN_WHOLE.finditer(nearby)]
    edges = [
        edge
        for edge in _POSSIBLE_EDGE.finditer(nearby)
        if edge[0] == BREAK or not any(edge.start() in whole for whole in wholes)
    ]
    earlier = (edge for edge in reversed(edges) if edge.end() <= start - low)
    later = (edge for edge in edges if _end_of_text(edge) >= end - low)
    first = next((low + edge.end() for edge in earlier if _is_edge(view, edge)), low)
    last = next((low + _end_of_text(edge) for edge in later if _is_edge(view, edge)), high)
    is_printed = view.shape == "layout" and _COLUMN_GAP.search(text, first, last)
    if is_printed:
        first = max(low, text.rfind("\n", 0, first) + 1)
        last = min(high, len(text) if (found := text.find("\n", last)) < 0 else found)
    before, quoted, after = text[first:start], text[start:end], text[end:last].rstrip()
    if view.shape == "layout":
        before, quoted, after = _dedented(before if is_printed else before.lstrip(), quoted, after)
    else:
        before = before.lstrip()
    if first == low > 0:
        before = f"…{before}"
    if last == high < len(text):
        after += "…"
    return _shown(view, before), _shown(view, quoted), _shown(view, after)


def may_join_columns(view: View, excerpt: Excerpt) -> bool:
    """Whether an excerpt has several columns of a printed page, and is not a row of figures."""
    text = "".join(excerpt)
    is_printed = view.shape == "layout" and _COLUMN_GAP.search(text)
    return bool(is_printed and not _FIGURE_IN_COLUMN.search(text))


def _end_of_text(edge: re.Match[str]) -> int:
    return edge.end() if edge["stop"] or edge["wide_stop"] else edge.start()


def _is_edge(view: View, edge: re.Match[str]) -> bool:
    text = edge.string
    before = text[text.rfind("\n", 0, edge.start()) + 1 : edge.start()].rstrip(" ")
    after = text[edge.end() :].partition("\n")[0]
    if edge["line_break"]:
        return view.shape == "rows" or _ends_at_line_break(before, edge[0], after)
    if edge[0] == BREAK:
        return True
    if view.shape == "rows" or _is_row(before + edge[0] + after):
        return False
    if edge["wide_stop"]:
        return True
    word = re.split(r"[\W_]", before[-10:])[-1].lower()
    is_abbreviation = len(word) == 1 or word in _ABBREVIATIONS or before.endswith("..")
    return not (is_abbreviation or edge["next"].islower() or edge["next"].isdigit())


def _ends_at_line_break(before: str, space: str, after: str) -> bool:
    # A printed row's label may have wrapped, and so may a sentence that only looks like a row.
    if _FIGURE_IN_COLUMN.search(after) and after[:1].islower() and not _is_row(before):
        return False
    # Wrapped prose, though it is in a comment or its first line has a tab after a clause's number.
    rest = after.lstrip("#* ")
    is_wrapped = space.count("\n") == 1 and re.search(r"[a-z,]$", before) and rest[:1].islower()
    if is_wrapped and not (_is_row(after) or _OWN_LINE.match(rest)):
        return False
    if _is_row(before) or _is_row(after) or before.lstrip().startswith("#"):
        return True
    if space.count("\n") > 1 or "\u2029" in space:
        was_wrapped = len(before.strip()) >= WRAPPED_LINE and re.search(r"[a-z,]$", before)
        goes_on = after[:1].islower() and not before.endswith((".", "!", "?"))
        return not (goes_on or (was_wrapped and not _OWN_LINE.match(after)))
    is_introduced = before.endswith(":")
    return not is_introduced and bool(_OWN_LINE.match(after) or before.endswith(("{", "}")))


def _is_row(line: str) -> bool:
    has_cells = CELL in line or "\t" in line.strip() or line.lstrip().startswith("|")
    return has_cells or bool(_FIGURE_IN_COLUMN.search(line))


def _dedented(before: str, quoted: str, after: str) -> Excerpt:
    before, quoted, after = textwrap.dedent(BREAK.join((before, quoted, after))).split(BREAK, 2)
    return before, quoted, after


def _shown(view: View, text: str) -> str:
    text = text.replace(CELL, view.separators[0]).replace(BREAK, "").replace("\u2029", "\n")
    return re.sub(r"\n\s*\n", "\n\n", text)
