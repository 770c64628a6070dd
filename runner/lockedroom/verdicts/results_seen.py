"""What the model's tools returned. It never counts as evidence."""

import posixpath

from lockedroom.common.jsonish import Json, dumps, strings
from lockedroom.common.settings import CASE_FILES
from lockedroom.records.results import ToolResult
from lockedroom.verdicts.folding import letters


class ResultsSeen:
    """Tells the reader which step showed a quote, and where an unpacked file came from."""

    def __init__(self) -> None:
        self._shown: list[tuple[int, str]] = []
        # Each folder that `unzip_file` filled, and the archive that it came from.
        self._unpacked: dict[str, str] = {}

    def add(self, step: int, tool: str, arguments: Json, result: ToolResult) -> None:
        self._shown.append((step, letters(shown_in(result.data))))
        if tool == "unzip_file" and "path" in result.data:
            archive = posixpath.join(CASE_FILES, arguments["zip_path"])
            self._unpacked[str(result.data["path"])] = self.origin(posixpath.normpath(archive))

    def origin(self, path: str) -> str:
        """Return the path of a file that `unzip_file` wrote as a member of its archive."""
        for folder in sorted(self._unpacked, key=len, reverse=True):
            if path.startswith(folder + "/"):
                return self._unpacked[folder] + path.removeprefix(folder)
        return path

    def first_step_showing(self, quote: str) -> int | None:
        wanted = letters(quote)
        return next((step for step, shown in self._shown if wanted in shown), None)


def shown_in(data: Json) -> str:
    """Return the text in a tool's result, without errors, which repeat what the model wrote."""
    shown = {name: value for name, value in data.items() if name not in ("stderr", "error")}
    # Objects are quoted as they were shown, with their fields' names.
    as_json = [dumps(data)] if shown.keys() & {"fields", "objects"} else []
    return "\n".join([*strings(shown), *as_json])
