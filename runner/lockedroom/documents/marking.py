"""Finding a quote's words among those of a drawn page."""

import difflib
import re
import unicodedata
from typing import Annotated, NamedTuple

from pydantic import Field

MAX_SIDE = 2000

Pixels = Annotated[int, Field(ge=0, le=MAX_SIDE)]
#: The text before a quote, the quote, and the text after it.
Passage = tuple[str, str, str]


class Word(NamedTuple):
    """A word and its box, in pixels from the picture's top left corner."""

    text: str
    x: Pixels
    y: Pixels
    width: Pixels
    height: Pixels


def words_of_passage(words: list[Word], passage: Passage) -> list[Word]:
    """Find the quoted words on the page, as prose or else as a table's row.

    The words around the quote are matched too, to tell it from the same words elsewhere.
    """
    before, quoted, after = ([w for w in map(_letters, part.split()) if w] for part in passage)
    span = range(len(before), len(before) + len(quoted))

    def matching(ordered: list[Word]) -> tuple[int, list[Word]]:
        texts = [_letters(word.text) for word in ordered]
        matcher = difflib.SequenceMatcher(None, before + quoted + after, texts, autojunk=False)
        blocks = matcher.get_matching_blocks()
        found = [ordered[b + n] for a, b, size in blocks for n in range(size) if a + n in span]
        return sum(block.size**2 for block in blocks), found

    readable = [word for word in words if _letters(word.text)]
    return max(map(matching, (readable, _row_by_row(readable))), key=lambda each: each[0])[1]


def _row_by_row(words: list[Word]) -> list[Word]:
    rows: list[list[Word]] = []
    for word in sorted(words, key=lambda word: word.y):
        if not rows or word.y - rows[-1][0].y > rows[-1][0].height / 2:
            rows.append([])
        rows[-1].append(word)
    return [word for row in rows for word in sorted(row, key=lambda word: word.x)]


def _letters(text: str) -> str:
    return re.sub(r"\W", "", unicodedata.normalize("NFKC", text).casefold())
