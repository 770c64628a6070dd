"""Finding the sentences and the quotations in a text that someone wrote."""

import re
from collections.abc import Iterator

from lockedroom.verdicts.folding import letters

# A blank line, the start of a list's item or a table's row, or either end of a heading.
_BLOCK_END = re.compile(
    r"\n[ \t>]*\n|\n(?=[ \t]*(?:[-*+•] |\d{1,3}[.)] |\|))|\n(?=#{1,6} )|^#{1,6} .*$",
    re.MULTILINE,
)
_SENTENCE_END = re.compile(r"""[.!?]["'”’»)\]*_]{0,4}(?=\s+(?P<next>\S))|[。！？][」』”]?""")
# A full stop after one of these ends no sentence. Two sentences taken as one are both checked.
_ABBREVIATION = re.compile(
    r"(?:\b(?:[^\W\d]|Mrs?|Ms|Dr|Prof|St|Nos?|Inc|Ltd|Corp|Co|vs|cf|pp|Art|Sec|para|Fig|approx"
    r"|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)|^[\s#]*\d+)\Z"
)
_CODE = re.compile(r"^```.*?^```|\]\([^()\n]*\)", re.MULTILINE | re.DOTALL)
_BLOCK_QUOTE = re.compile(r"(?:^ {0,3}>.*\n?)+", re.MULTILINE)
_ATTRIBUTION = re.compile(r"\n\s*(?:—|--) ?[^\n]{0,120}\Z")
_TO_PARAGRAPH_END = r"((?:(?!\n[ \t]*\n).)+)"
_QUOTATION = re.compile(
    "|".join(
        [
            r"„([^„“”]+)[“”]|«([^«»]+)»|「([^「」]+)」",
            # Each paragraph of a long quotation opens it again, and only the last closes it.
            rf'“(?:([^“”"]+)”|([^“”]+)”|([^“”"]+)"|{_TO_PARAGRAPH_END})',
            r'(?<![^\W_])"(?=\S)([^"“”]+)(?<!\s)["”]',
            # After a figure, a straight mark means inches.
            rf'(?<![^\W_])"(?:([^"]+)"(?!\w)|(?=\w){_TO_PARAGRAPH_END})',
            r"(?<![^\s(\[*_—])[‘'](?!\d\ds)((?:[^‘’'\n]|\n(?!\n)|(?<=\w)[’'](?=\w))+)[’'](?!\w)",
        ]
    ),
    re.DOTALL,
)

Span = tuple[int, int]


def sentences_in(text: str) -> list[Span]:
    """Return where each sentence starts and ends. Every letter and digit is in one of them."""
    spans = []
    for start, end in _blocks(text):
        for stop in _SENTENCE_END.finditer(text, start, end):
            before = text[max(start, stop.start() - 12) : stop.start()]
            is_abbreviation = stop[0] == "." and _ABBREVIATION.search(before)
            if not (is_abbreviation or (stop["next"] or "").islower()):
                spans.append(_stripped(text, start, stop.end()))
                start = stop.end()
        spans.append(_stripped(text, start, end))
    return [(start, end) for start, end in spans if letters(text[start:end])]


def quotations_in(text: str) -> list[str]:
    """Return the words in quotation marks and in block quotes, in order, and each only once."""
    text = _CODE.sub(_blanked, text)
    found = [
        (block.start(), quotation)
        for block in _BLOCK_QUOTE.finditer(text)
        for quotation in _paragraphs_of(block[0])
    ]
    marked = _QUOTATION.finditer(_BLOCK_QUOTE.sub(_blanked, text))
    found += [(each.start(), each[each.lastindex or 0]) for each in marked]
    found.sort(key=lambda each: each[0])
    # A writer's own comma or full stop often stands inside the marks.
    cleaned = (re.sub(r"(?<!\.)[,;:.]\Z", "", " ".join(words.split())) for _, words in found)
    return list(dict.fromkeys(filter(letters, cleaned)))


def _blocks(text: str) -> Iterator[Span]:
    start = 0
    for end in _BLOCK_END.finditer(text):
        yield start, end.end()
        start = end.end()
    yield start, len(text)


def _stripped(text: str, start: int, end: int) -> Span:
    part = text[start:end]
    return end - len(part.lstrip()), start + len(part.rstrip())


def _blanked(found: re.Match[str]) -> str:
    return "\n" * len(found[0])


def _paragraphs_of(block: str) -> list[str]:
    words = re.sub(r"^[ >]+", "", block, flags=re.MULTILINE).strip()
    paragraphs = []
    for paragraph in re.split(r"\n\s*\n", _ATTRIBUTION.sub("", words)):
        whole = _QUOTATION.fullmatch(paragraph.strip())
        paragraphs.append(whole[whole.lastindex or 0] if whole else paragraph)
    return paragraphs
