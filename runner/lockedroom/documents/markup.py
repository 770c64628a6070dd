"""Text without its format's markup or escapes. Each function keeps the number of lines."""

import functools
import html
import json
import re
from typing import TYPE_CHECKING

from lockedroom.documents.views import CELL

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# Markdown's parser is slow on a huge paragraph, and no deadline can stop it.
_LONGEST_PARSED = 20_000
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[mK]")
_JSON_ESCAPES = re.compile(r'(?:\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt]))+')
_TAG = re.compile(
    r"<!--(?:(?!<!--).){0,9999}?-->|</?([A-Za-z][\w:-]{0,99}+)[^<>]{0,9999}+>", re.DOTALL
)
# `html.unescape` raises on thousands of digits.
_ENTITY = re.compile(r"&#?\w{1,32};?")
_INLINE_TAGS = {
    *("a", "abbr", "b", "bdi", "big", "cite", "code", "em", "font", "i", "ins", "kbd", "mark"),
    *("nobr", "small", "span", "strong", "time", "tt", "u", "var", "wbr"),
}
# Without these, deleted text would pass as current, and 10<sup>6</sup> as 106.
_MEANINGFUL_TAGS = {"del", "s", "strike", "sub", "sup"}
_RUNNING_TAGS = {"br", "img"}
_FENCE = re.compile(r"(^ {0,3}(?:```|~~~).*?(?:^ {0,3}(?:```|~~~)|\Z))", re.MULTILINE | re.DOTALL)
_QUOTE_MARKERS = re.compile(r"^[ \t]*(?:>+(?:[ \t]+|$))+", re.MULTILINE)
_LINK_TARGET = re.compile(r"\]\([^()\s]*\)")
_EMPHASIS_AT_WORD_EDGE = re.compile(
    r"(?<![\w*])(?:\*{1,3}|`)(?=[^\s*])|(?<=[^\s*])(?:\*{1,3}|`)(?![\w*])"
)


def without_colour_codes(text: str) -> str:
    return _COLOUR_CODE.sub("", text)


def without_json_escapes(text: str) -> str:
    def replace(run: re.Match[str]) -> str:
        # Half of a surrogate pair could not be written to a trace.
        return re.sub(r"[\ud800-\udfff]", "\ufffd", re.sub(r"\s", " ", json.loads(f'"{run[0]}"')))

    return _JSON_ESCAPES.sub(replace, text)


def without_soft_line_breaks(text: str) -> str:
    """Undo quoted-printable's wrapping, which can fall inside a word. This joins lines."""
    return text.replace("=\n", "")


def without_html(text: str) -> str:
    def replace(tag: re.Match[str]) -> str:
        name, is_end = (tag[1] or "span").lower(), tag[0].startswith("</")
        if name in _MEANINGFUL_TAGS:
            return tag[0]
        if name in _INLINE_TAGS:
            stand_in = ""
        elif name in ("td", "th"):
            stand_in = CELL if is_end else ""
        else:
            stand_in = " " if name in _RUNNING_TAGS else "\u2029"
        return stand_in + "\n" * tag[0].count("\n")

    text = _TAG.sub(replace, text)
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]).replace("\n", " "), text)


def without_markdown(text: str) -> str:
    """Drop emphasis, links' targets and the marks of block quotes. Fenced code stays as it is."""
    parts = _FENCE.split(text)
    parts[::2] = (
        "".join(map(_inline_text, re.split(r"(\n\s*\n)", without_quote_markers(prose))))
        for prose in parts[::2]
    )
    return "".join(parts)


def without_markdown_marks(fragment: str) -> str:
    """Drop all that could be inline markup. A fragment is too short to tell what really is."""
    text = without_html(_QUOTE_MARKERS.sub("", fragment))
    return re.sub(r"[*_`\[\]]", "", _LINK_TARGET.sub("", text))


def without_emphasis(quote: str) -> str:
    return _EMPHASIS_AT_WORD_EDGE.sub("", quote)


def without_quote_markers(text: str) -> str:
    """Drop the > that starts each line of a quotation, unless it may mean "greater than"."""

    def replace(marks: re.Match[str]) -> str:
        start = marks.start()
        line_before = text[text.rfind("\n", 0, max(start - 1, 0)) + 1 : start].lstrip()
        precedes_number = re.match(r"[-$€£]?\d", text[marks.end() : marks.end() + 2])
        return marks[0] if precedes_number and not line_before.startswith(">") else ""

    return _QUOTE_MARKERS.sub(replace, text)


def _inline_text(paragraph: str) -> str:
    if not re.search(r"[*_`\[\\&]", paragraph):
        return paragraph
    if len(paragraph) > _LONGEST_PARSED:
        lines = paragraph.split("\n")
        return "\n".join(map(_inline_text, lines)) if len(lines) > 1 else paragraph
    tokens = _markdown().parseInline(paragraph)[0].children or []
    pieces = []
    for index, token in enumerate(tokens):
        if token.type.startswith(("em_", "strong_")):
            before = "".join(each.content for each in tokens[max(index - 1, 0) : index])[-1:]
            after = "".join(each.content for each in tokens[index + 1 : index + 2])[:1]
            # Markdown would show a*b*c as abc, and 2**3**4 as 234.
            joins = str.isalnum if token.markup == "*" else str.isdigit
            is_operator = joins(before) and joins(after) and (before + after).isascii()
            if is_operator:
                pieces.append(token.markup)
        elif token.type == "code_inline" and token.content not in paragraph:
            # The parser joins a span's lines, which would renumber those after it.
            written = re.search(re.escape(token.content).replace("\\ ", "[ \n]"), paragraph)
            pieces.append(written[0] if written else token.content)
        else:
            pieces.append("\n" if token.type.endswith("break") else token.content)
    text = "".join(pieces)
    return text + "\n" * (paragraph.count("\n") - text.count("\n"))


@functools.cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt()
