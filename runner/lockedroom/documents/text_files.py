"""The views of a text file: as it is written, and without its format's markup."""

import io
import posixpath
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from lockedroom.common.text import as_text
from lockedroom.documents import markup
from lockedroom.documents.csv_format import guess_format, read_sample
from lockedroom.documents.views import BREAK, View

BLOCK = 1 << 20

Blocks = Callable[..., Iterator[str]]


def views_of_text(path: Path, name: str) -> tuple[View, ...]:
    """Return the views that suit `name`'s suffix, or none if the file is binary."""
    with path.open("rb") as file:
        if as_text(file) is None:
            return ()
    suffix = posixpath.splitext(name)[1].lower()
    blocks = partial(_blocks, path)
    if suffix in (".csv", ".tsv", ".psv"):
        return _table(blocks, name)
    return _FORMATS.get(suffix, _plain)(blocks)


def view_of_headers(path: Path) -> View:
    """Return a mail's own headers, as they are written."""
    return View(lambda: [next(_blocks(path), "").partition("\n\n")[0]])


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


def _table(blocks: Blocks, name: str) -> tuple[View, ...]:
    csv_format = guess_format(name, read_sample(io.StringIO(next(blocks(), ""))))
    return tuple(
        View(
            partial(blocks, partial(csv_format.mark_cells, unquote=unquote)),
            shape="rows",
            separators=(csv_format.delimiter, f"{csv_format.delimiter} "),
            marks_all_cells=True,
        )
        for unquote in (False, True)
    )


_FORMATS: dict[str, Callable[[Blocks], tuple[View, ...]]] = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), _markdown),
    **dict.fromkeys((".html", ".htm", ".xhtml"), _html),
    **dict.fromkeys((".json", ".jsonl", ".ndjson", ".ipynb", ".geojson"), _json),
    **dict.fromkeys((".eml", ".mbox"), _mail),
    ".log": _log,
}
