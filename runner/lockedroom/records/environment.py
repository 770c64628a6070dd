"""What a trace records about a run's case and its sandbox."""

from typing import Literal

from pydantic import BaseModel


class CaseIdentity(BaseModel):
    """Enough to find a case again, and to tell whether its files have changed."""

    name: str
    # A bundled case's name, or an absolute path.
    source: str
    files: int
    size: int
    # Of names and contents for a small case; of names, sizes and times for a large one.
    digest: str
    # Each file's own digest. Empty for a large case.
    file_digests: dict[str, str] = {}
    left_out: dict[str, list[str]] = {}
    # The file or folder of `source` that is shown, if it is not all.
    part: str | None = None


class Unread(BaseModel):
    """A file, or a part of one, that has no text."""

    source: str
    location: str = ""
    reason: str

    def __str__(self) -> str:
        return f"{self.source}, {self.location}" if self.location else self.source


class Check(BaseModel):
    """One isolation promise, and what was seen."""

    name: str
    status: Literal["held", "broken", "waived"]
    seen: str
    remedy: str = ""


class ShellIdentity(BaseModel):
    name: str
    versions: dict[str, str]
    image: str | None = None
    delivery: str | None = None
    checks: list[Check] = []
    #: Whose openings of files the kernel reports: the sandbox's own, or other programs' too.
    #: None if it reports none.
    reads: Literal["own", "shared"] | None = None
