"""What the model's tools returned. It never counts as evidence."""

import posixpath

from lockedroom.common.jsonish import Json, dumps, strings
from lockedroom.common.settings import CASE_FILES
from lockedroom.common.text import as_text
from lockedroom.documents.catalog import Sources
from lockedroom.records.results import ToolResult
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
        self._shown: list[tuple[int, str]] = []
        # Each folder that `unzip_file` filled, and the archive that it came from.
        self._unpacked: dict[str, str] = {}

    def add(self, step: int, tool: str, arguments: Json, result: ToolResult) -> None:
        self._shown.append((step, letters(shown_in(result.data))))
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
        # Once an archive is opened, its members may be read from a copy.
        holders = {name: item.file for name, item in sources.items.items()}
        opened = self._opened
        return [name for name in sources.text_files() if not opened & {name, holders.get(name)}]

    def whole_text(self, sources: Sources) -> dict[str, str] | None:
        """Return the text of each source, if it is short and the agent was shown every line."""
        texts, room = {}, MAX_WHOLE_TEXT
        shown = "".join(text for _, text in self._shown)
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
        return sum(any(line in shown for _, shown in self._shown) for line in lines)

    def first_step_showing(self, quote: str) -> int | None:
        wanted = letters(quote)
        return next((step for step, shown in self._shown if wanted in shown), None)


def shown_in(data: Json) -> str:
    """Return the text in a tool's result, without errors, which repeat what the model wrote."""
    shown = {name: value for name, value in data.items() if name not in ("stderr", "error")}
    # Objects are quoted as they were shown, with their fields' names.
    as_json = [dumps(data)] if shown.keys() & {"fields", "objects"} else []
    return "\n".join([*strings(shown), *as_json])
