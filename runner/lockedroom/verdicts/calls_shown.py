"""Finding the call that showed a passage of one source, when other files may have its words."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from lockedroom.common.jsonish import Json, dumps, strings
from lockedroom.common.settings import CASE_FILES, CASE_TEXT
from lockedroom.records.results import ToolResult
from lockedroom.verdicts.folding import letters

# A line as grep prints it, after its file's path.
_LINE_WITH_PATH = re.compile(rf"^(?:{CASE_FILES}/|{CASE_TEXT}/|\./)?([^:\n]+):.*", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class ShownCall:
    step: int
    arguments: Json
    result: ToolResult

    @cached_property
    def letters(self) -> str:
        return letters(shown_in(self.result.data))

    def without_other_files(self, text: str, name: str) -> str:
        """Blank the lines that start with the path of another file that the call opened."""
        # A path may be relative to any folder.
        others = {end for file in self.result.files_read or () for end in _ends_of(file)}
        others -= _ends_of(name)

        def blank(line: re.Match[str]) -> str:
            return (
                " " * len(line[0]) if others & {line[1], line[1].removesuffix(".txt")} else line[0]
            )

        return _LINE_WITH_PATH.sub(blank, text) if others else text

    def files_behind(self, name: str, file: str) -> float | None:
        """Return how many files the output may have come from, or None if `name` is not one.

        `file` is the case's own file that holds `name`.
        """
        opened = self.result.files_read or []
        if name in opened:
            return len(opened)
        if opened and file not in opened and not self.result.read_more:
            return None
        # The shell cannot tell, or it read an archive or a copy. Only the name is left to go by.
        inner = name.removeprefix(f"{file}/")
        if _mentions("\n".join(strings(self.arguments)), inner):
            return 1
        return math.inf if _mentions(shown_in(self.result.data), inner) else None


def call_showing(
    calls: Iterable[ShownCall], passage: str, name: str, file: str
) -> ShownCall | None:
    """Return the call that read `name` and showed the passage: the first with the fewest files."""
    wanted, found = letters(passage), {}
    for call in calls:
        count = wanted in call.letters and call.files_behind(name, file)
        if count and wanted in letters(call.without_other_files(shown_in(call.result.data), name)):
            found[call] = count
    return min(found, key=found.__getitem__, default=None)


def shown_in(data: Json) -> str:
    """Return the text in a tool's result, without errors, which repeat what the model wrote."""
    shown = {name: value for name, value in data.items() if name not in ("stderr", "error")}
    # Objects are quoted as they were shown, with their fields' names.
    as_json = [dumps(data)] if shown.keys() & {"fields", "objects"} else []
    return "\n".join([*strings(shown), *as_json])


def _ends_of(path: str) -> set[str]:
    parts = path.split("/")
    return {"/".join(parts[start:]) for start in range(len(parts))}


def _mentions(text: str, path: str) -> bool:
    """Whether the text has each part of the path, as in `cd signed; cat a.txt`."""
    return all(
        re.search(rf"(?<![\w.-]){re.escape(part)}(?![\w-])", text) for part in path.split("/")
    )
