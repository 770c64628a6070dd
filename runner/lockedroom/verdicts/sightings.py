"""What the model wrote and was shown, for sources that the host cannot read itself."""

import json
import posixpath
import re
from dataclasses import dataclass

from lockedroom.jsonish import Json, strings
from lockedroom.settings import CASE_FILES
from lockedroom.verdicts.quotes import normalise


@dataclass(frozen=True)
class Sighting:
    step: int
    written: str
    shown: str

    def names(self, path: str) -> bool:
        """Whether the call holds the file's name, whole, however it was quoted for the shell."""
        name = re.escape(_unquoted(posixpath.basename(path)))
        return re.search(rf"(?<![\w.-]){name}(?![\w-]|\.\w)", _unquoted(self.written)) is not None


class Sightings:
    def __init__(self) -> None:
        self._all: list[Sighting] = []
        # Each folder that `unzip_file` filled, and the archive that it came from.
        self._unpacked: dict[str, str] = {}

    def add(self, step: int, tool: str, arguments: Json, content: str) -> None:
        result = json.loads(content)
        # Error messages repeat what the model wrote, so they show nothing.
        shown = {key: value for key, value in result.items() if key not in ("stderr", "error")}
        self._all.append(Sighting(step, "\n".join(strings(arguments)), "\n".join(strings(shown))))
        if tool == "unzip_file" and "path" in result:
            archive = posixpath.join(CASE_FILES, arguments["zip_path"])
            self._unpacked[str(result["path"])] = self.origin(posixpath.normpath(archive))

    def origin(self, path: str) -> str:
        """For a file that `unzip_file` wrote, its path as a member of the archive."""
        for folder in sorted(self._unpacked, key=len, reverse=True):
            if path.startswith(folder + "/"):
                return self._unpacked[folder] + path.removeprefix(folder)
        return path

    def showing(self, quote: str) -> list[Sighting]:
        wanted = normalise(quote)
        return [sighting for sighting in self._all if wanted in normalise(sighting.shown)]

    def was_written(self, quote: str) -> bool:
        wanted = normalise(_unquoted(quote))
        return any(wanted in normalise(_unquoted(sighting.written)) for sighting in self._all)

    def was_named(self, path: str) -> bool:
        return any(sighting.names(path) for sighting in self._all)


def _unquoted(text: str) -> str:
    return re.sub(r"""['"\\]""", "", text.replace("\\n", "\n").replace("\\t", "\t"))
