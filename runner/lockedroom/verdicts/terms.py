"""Finding a search's term in text, however either is cased, accented, spaced or wrapped."""

import bisect
import re
import string
import unicodedata
from functools import cache, cached_property

# These have no decomposition in Unicode.
_SPELLINGS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "ʼ": "'", "\u00ad": "-"}
)
_ASCII = bytes(range(128))
_NOT_LETTERS = _ASCII.translate(None, (string.ascii_letters + string.digits).encode())
_LOWER_CASE = bytes(range(256)).lower()
_ANY_GAP = r"[\W_]*+"
# What may stand inside a word: marks such as hyphens, and spaces only around a line's end.
_GAP_IN_WORD = r"(?:[^\w\s]|_)*+(?:[ \t]*+\n[\W_]*+|(?<=-)\s++)?+"
# Replacing each character in its own pass is quicker only if there are few.
_FEW_CHARACTERS = 40


@cache
def _simple_character(char: str) -> str:
    parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", char).casefold())
    kept = (c for c in parts.translate(_SPELLINGS) if unicodedata.category(c)[0] != "M")
    return "".join(c for c in kept if unicodedata.category(c) != "Cf")


def _beyond_ascii(data: bytes) -> set[str]:
    return set() if data.isascii() else set(data.translate(None, _ASCII).decode(errors="ignore"))


def _replaced(text: str, changes: dict[str, str]) -> str:
    changes = {old: new for old, new in changes.items() if old != new}
    if len(changes) > _FEW_CHARACTERS:
        return text.translate(str.maketrans(changes))
    for old, new in changes.items():
        text = text.replace(old, new)
    return text


def simplified(text: str) -> str:
    """Drop case, accents, ligatures and invisible marks, character by character."""
    data = text.encode(errors="replace").lower()
    return _replaced(data.decode(), {c: _simple_character(c) for c in _beyond_ascii(data)})


def position_before_simplifying(text: str, position: int) -> int:
    """Return the index in `text` of what gave `simplified(text)[position]`."""
    start, step = 0, 4096
    while start < len(text) and (size := len(simplified(text[start : start + step]))) <= position:
        start, position = start + step, position - size
    ends = range(start + 1, min(start + step, len(text)) + 1)
    return start + bisect.bisect_right(ends, position, key=lambda n: len(simplified(text[start:n])))


class Sieve:
    """A UTF-8 text's letters and digits alone, which rule most terms out quickly."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._may_have_hyphens = b"-" in data or not data.isascii()
        self._letters = data.translate(_LOWER_CASE, _NOT_LETTERS)
        if others := _beyond_ascii(self._letters):
            changes = {c: "".join(filter(str.isalnum, _simple_character(c))) for c in others}
            self._letters = _replaced(self._letters.decode(errors="ignore"), changes).encode()

    def may_hold(self, term: "Term") -> bool:
        """Whether each word is there. Another column, or a footer, may stand between them."""
        return all(word in self._letters or self._is_hyphenated(word) for word in term.words)

    def _is_hyphenated(self, word: bytes) -> bool:
        return self._may_have_hyphens and any(
            word[:cut] in self._first_halves and word[cut:] in self._letters
            for cut in range(1, len(word))
        )

    @cached_property
    def _first_halves(self) -> set[bytes]:
        """Every ending of the letters before a hyphen that may end a line."""
        data = self._data
        for hyphen in ("\u00ad", "\u2010", "\u2011") if not data.isascii() else ():
            data = data.replace(hyphen.encode(), b"-")
        ends = [found.start() for found in re.finditer(rb"-\s", data)]
        halves = {Sieve(data[max(0, end - 40) : end].rpartition(b" ")[2])._letters for end in ends}
        return {half[cut:] for half in halves for cut in range(len(half))}


class Term:
    def __init__(self, text: str) -> None:
        self.text = text
        simple = simplified(text)
        words = re.findall(r"[^\W_]+", simple)
        self.words = [word.encode() for word in words]
        #: For simplified text.
        self.pattern = re.compile(_pattern(words) if words else re.escape(simple.strip()))


def _pattern(words: list[str]) -> str:
    """From a word's start, any gaps are passed over. Otherwise `NDA` would be in `and a`."""
    first, *rest = list("".join(words))
    from_word_start = "".join(_ANY_GAP + letter for letter in rest)
    inside_word = _ANY_GAP.join(_GAP_IN_WORD.join(word) for word in words)[1:]
    return f"{first}(?:(?<![a-z0-9].){from_word_start}|{inside_word})"
