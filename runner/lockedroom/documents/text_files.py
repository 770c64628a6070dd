"""The views of a text file: as it is written, and without its format's markup."""

import posixpath
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from lockedroom.common.text import as_text
from lockedroom.documents import markup
from lockedroom.documents.views import BREAK, View

BLOCK = 1 << 20

Blocks = Callable[..., Iterator[str]]


def views_of_text(path: Path, name: str) -> tuple[View, ...]:
    """Return the views that suit `name`'s suffix, or none if the file is binary."""
    with path.open("rb") as file:
        if as_text(file) is None:
            return ()
    suffix = posixpath.splitext(name)[1].lower()
    return _FORMATS.get(suffix, _plain)(partial(_blocks, path))


def _blocks(path: Path, transform: Callable[[str], str] = str) -> Iterator[str]:
    with path.open("rb") as file:
        text = as_text(file)
        while text and (block := text.read(BLOCK)):
            yield transform((block + text.readline(BLOCK)).replace(BREAK, " "))


def _plain(blocks: Blocks) -> tuple[View, ...]:
    return View(blocks), View(partial(blocks, markup.without_colour_codes))


def _log(blocks: Blocks) -> tuple[View, ...]:
    strip = markup.without_colour_codes
    return View(blocks, shape="rows"), View(partial(blocks, strip), shape="rows")


def _markdown(blocks: Blocks) -> tuple[View, ...]:
    def strip(text: str) -> str:
        return markup.without_markdown(markup.without_colour_codes(text))

    return (
        View(blocks, without_markup=markup.without_markdown_marks),
        View(partial(blocks, strip), clean_quote=markup.without_emphasis),
    )


def _html(blocks: Blocks) -> tuple[View, ...]:
    strip = markup.without_html
    return View(partial(blocks, strip)), View(blocks, without_markup=strip)


def _json(blocks: Blocks) -> tuple[View, ...]:
    strip = markup.without_json_escapes
    return View(partial(blocks, strip), shape="rows"), View(
        blocks, shape="rows", without_markup=strip
    )


def _mail(blocks: Blocks) -> tuple[View, ...]:
    strip = markup.without_soft_line_breaks
    return (
        View(blocks, without_markup=strip),
        View(partial(blocks, markup.without_quote_markers), without_markup=strip),
    )


def _table(blocks: Blocks) -> tuple[View, ...]:
    delimiter = markup.delimiter_of(next(blocks(), "")[: 64 << 10])
    return tuple(
        View(
            partial(blocks, partial(markup.with_cells, delimiter=delimiter, unquoted=unquoted)),
            shape="rows",
            separators=(delimiter, f"{delimiter} "),
        )
        for unquoted in (False, True)
    )


_FORMATS: dict[str, Callable[[Blocks], tuple[View, ...]]] = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), _markdown),
    **dict.fromkeys((".html", ".htm", ".xhtml"), _html),
    **dict.fromkeys((".json", ".jsonl", ".ndjson", ".ipynb", ".geojson"), _json),
    **dict.fromkeys((".csv", ".tsv", ".psv"), _table),
    **dict.fromkeys((".eml", ".mbox"), _mail),
    ".log": _log,
}
