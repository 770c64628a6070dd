"""Which of a case's files a sandbox opened, as the kernel saw it."""

from dataclasses import dataclass, field

from lockedroom.common.settings import CASE_FILES, CASE_TEXT
from lockedroom.common.text import well_formed

MAX_PATHS = 2400


@dataclass
class Reads:
    #: Absolute paths inside the sandbox. A folder's ends in a slash.
    paths: set[str] = field(default_factory=set)
    #: False if there were too many to list them all.
    is_whole: bool = True

    def add(self, paths: list[str], is_whole: bool) -> None:
        """Add what the supervisor reported, which is not trusted."""
        roots = (CASE_FILES + "/", CASE_TEXT + "/")
        room = MAX_PATHS - len(self.paths)
        self.paths.update(p for p in paths[:room] if p.startswith(roots) and "/../" not in p)
        self.is_whole &= is_whole and len(paths) <= room

    @property
    def file_paths(self) -> list[str]:
        return sorted(path for path in self.paths if not path.endswith("/"))

    def files(self) -> list[str]:
        """Return the files' names, as citations write them. A document's text counts as it."""
        return sorted({name_of(path) for path in self.file_paths})

    def folders(self) -> list[str]:
        return sorted({name_of(path) or "./" for path in self.paths if path.endswith("/")})


def name_of(path: str) -> str:
    """Return the name of the source that a path in the sandbox holds."""
    if path.startswith(CASE_TEXT + "/"):
        return well_formed(path.removeprefix(CASE_TEXT + "/").removesuffix(".txt"))
    return well_formed(path.removeprefix(CASE_FILES + "/"))
