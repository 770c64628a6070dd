"""What the model's tools returned. It never counts as evidence."""

import posixpath
from collections.abc import Container

from lockedroom.common.jsonish import Json
from lockedroom.common.settings import CASE_FILES
from lockedroom.common.text import as_text
from lockedroom.documents.catalog import Sources
from lockedroom.documents.kinds import kind_by_name
from lockedroom.records.results import ToolResult
from lockedroom.verdicts.calls_shown import ShownCall, call_showing
from lockedroom.verdicts.folding import letters

# The judge is given all of a text that was read whole. Past this length, it needs searches.
MAX_WHOLE_TEXT = 100_000
# So many lines, up to a quote, tell which of several places with its words was read.
NEARBY_LINES = 6


class ResultsSeen:
    """Tells which step showed a quote, what was read, and where an unpacked file came from."""

    def __init__(self, *, has_all_text: bool = False) -> None:
        """With `has_all_text`, every file was in the prompt."""
        self._has_all_text = has_all_text
        # None until a step reports what it opened.
        self._opened: set[str] | None = None
        self._shown: list[ShownCall] = []
        # Each folder that `unzip_file` filled, and the archive that it came from.
        self._unpacked: dict[str, str] = {}

    def add(self, step: int, tool: str, arguments: Json, result: ToolResult) -> None:
        self._shown.append(ShownCall(step, arguments, result))
        if result.files_read is not None:
            self._opened = {*(self._opened or ()), *result.files_read}
        if tool == "unzip_file" and "path" in result.data:
            archive = posixpath.join(CASE_FILES, arguments["zip_path"])
            self._unpacked[str(result.data["path"])] = self.origin(posixpath.normpath(archive))

    def origin(self, path: str) -> str:
        """Return the path of a file that `unzip_file` wrote as a member of its archive."""
        for folder in sorted(self._unpacked, key=len, reverse=True):
            if path.startswith(folder + "/"):
                return self._unpacked[folder] + path.removeprefix(folder)
        return path

    def never_opened(self, sources: Sources) -> list[str]:
        """Return the sources that no step opened, as far as that is known."""
        if self._opened is None:
            return []
        opened = self._opened
        return [
            name
            for name in sources.text_files()
            if name not in opened and not may_be_unpacked(name, opened)
        ]

    def whole_text(self, sources: Sources) -> dict[str, str] | None:
        """Return the text of each source, if it is short and the agent was shown every line."""
        texts, room = {}, MAX_WHOLE_TEXT
        shown = "".join(call.letters for call in self._shown)
        for name, path in sources.text_files().items():
            with path.open("rb") as file:
                if reader := as_text(file):
                    texts[name] = reader.read(room + 1)
                    room -= len(texts[name])
            lines = () if self._has_all_text else texts.get(name, "").splitlines()
            if room < 0 or not all(letters(line) in shown for line in lines):
                return None
        return texts

    def lines_shown(self, text: str) -> int:
        """Count how many of a text's last few lines the agent was shown."""
        lines = [line for line in map(letters, text[-2000:].splitlines()) if line][-NEARBY_LINES:]
        return sum(any(line in call.letters for call in self._shown) for line in lines)

    def was_shown(self, passage: str) -> bool:
        """Whether any step showed these words, from whichever file."""
        wanted = letters(passage)
        return any(wanted in call.letters for call in self._shown)

    def step_showing(self, passage: str, name: str, file: str) -> int | None:
        call = call_showing(self._shown, passage, name, file)
        return call.step if call else None


def may_be_unpacked(name: str, opened: Container[str]) -> bool:
    """Whether an archive that holds `name` was opened, so that a copy may have been read.

    A mail does not count, as its text does not hold its attachments.
    """
    holders = (name[:end] for end, char in enumerate(name) if char == "/")
    return any(each in opened and kind_by_name(each) != "mail" for each in holders)
