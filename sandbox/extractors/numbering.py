"""The numbers of lists and clauses, as they are shown."""

import re
from collections import defaultdict

from extractors.markup import Element, attribute, find

_ROMAN = (
    *((1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l")),
    *((40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")),
)
_CARDINALS = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty"""
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
    thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
_WORDS = {"cardinalText": _CARDINALS.split(), "ordinalText": _ORDINALS.split()}
#: Stands for a number whose form is not known.
UNKNOWN = "\ufffd"


def numeral(number: int, form: str) -> str:
    """Write a number in a form that has Word's name, or HTML's: 1, a, A, i or I."""
    form = {"lowerRoman": "i", "upperRoman": "I"}.get(form, form)
    if form in ("1", "decimal", "decimalHalfWidth", "decimalFullWidth") or not 0 < number < 4000:
        return str(number)
    if form == "decimalZero":
        return f"{number:02}"
    if form == "ordinal":
        last = 0 if number % 100 in (11, 12, 13) else number % 10
        return f"{number}{ {1: 'st', 2: 'nd', 3: 'rd'}.get(last, 'th') }"
    if number <= len(_WORDS.get(form, ())):
        return _WORDS[form][number - 1].capitalize()
    text = ""
    if form in ("i", "I"):
        for value, letters in _ROMAN:
            count, number = divmod(number, value)
            text += letters * count
    elif form in ("a", "A"):
        while number:
            number, letter = divmod(number - 1, 26)
            text = chr(ord("a") + letter) + text
    elif form in ("lowerLetter", "upperLetter"):
        # After z, Word has aa, bb and so on.
        rounds, letter = divmod(number - 1, 26)
        text = chr(ord("a") + letter) * (rounds + 1)
    return (text.upper() if form in ("A", "I", "upperLetter") else text) or UNKNOWN


def value_of(element: Element, path: str, default: str = "") -> str:
    """Return the `val` of the child at `path`, which has no namespaces."""
    child = None if element is None else element.find("{*}" + path.replace("/", "/{*}"))
    return default if child is None else attribute(child, "val")


class WordLists:
    """Counts a Word document's numbered paragraphs, which must be given in order."""

    def __init__(self, numbering: Element) -> None:
        self._lists = {attribute(each, "numId"): each for each in find(numbering, "num")}
        definitions = find(numbering, "abstractNum")
        by_style = {value_of(each, "styleLink"): each for each in definitions}
        self._definitions = {
            attribute(each, "abstractNumId"): by_style.get(
                value_of(each, "numStyleLink", "?"), each
            )
            for each in definitions
        }
        # Lists that share a definition share their counts.
        self._counts: defaultdict[Element, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[str, int]] = set()

    def label(self, list_id: str, given_depth: str, style: str) -> str:
        """Count a paragraph, and return its number. A bullet has none."""
        instance = self._lists.get(list_id)
        definition = self._definitions.get(value_of(instance, "abstractNumId"))
        if instance is None or definition is None:
            return ""
        found = [*find(definition, "lvl"), *find(instance, "lvl")]
        levels = {int(attribute(each, "ilvl", "0")): each for each in found}
        linked = (n for n, level in levels.items() if value_of(level, "pStyle", "?") == style)
        depth = int(given_depth or next(linked, 0))
        if depth not in levels:
            return ""
        counts = self._count(list_id, depth, levels, self._counts[definition])
        if value_of(levels[depth], "numFmt") == "bullet":
            return ""
        is_legal = value_of(levels[depth], "isLgl", "0") not in ("0", "false", "off")

        def write(match: re.Match[str]) -> str:
            index = int(match[1]) - 1
            formats = find(levels[index], "numFmt") if index in levels else []
            form = attribute(formats[0], "val") if formats else "decimal"
            if form == "none":
                return ""
            if is_legal and form != "decimalZero":
                form = "decimal"
            return numeral(counts.get(index, 0), form)

        return re.sub(r"%([1-9])", write, value_of(levels[depth], "lvlText"))

    def _count(
        self, list_id: str, depth: int, levels: dict[int, Element], counts: dict[int, int]
    ) -> dict[int, int]:
        starts = {n: int(value_of(level, "start") or 0) for n, level in levels.items()}
        for override in find(self._lists[list_id], "lvlOverride"):
            index = int(attribute(override, "ilvl", "0"))
            if start := value_of(override, "startOverride"):
                starts[index] = int(start)
                if index == depth and (list_id, depth) not in self._begun:
                    counts.pop(depth, None)
        self._begun.add((list_id, depth))
        counts[depth] = counts[depth] + 1 if depth in counts else starts[depth]
        for index, level in levels.items():
            if index < depth:
                counts.setdefault(index, starts[index])
            elif index > depth and depth < int(value_of(level, "lvlRestart") or index):
                counts.pop(index, None)
        return counts
