"""People's decisions about a review's cells, and the file that they are appended to."""

import datetime
import os
import uuid
from pathlib import Path
from typing import Literal

import filelock
from pydantic import BaseModel, ValidationError

from lockedroom.common.errors import InputError
from lockedroom.records.columns import Value
from lockedroom.records.findings import CellStatus

DECISIONS = "decisions.jsonl"

Action = Literal["confirm", "correct", "flag", "comment", "undo"]


class Seen(BaseModel):
    """What a cell was when a decision was made. The decision is stale once any of it differs."""

    #: The row's.
    digest: str
    status: CellStatus
    answer: str | None
    value: Value | None
    currency: str | None


class Decision(BaseModel):
    """A line of decisions.jsonl."""

    format: Literal[1] = 1
    id: str
    #: In UTC, and in ISO form.
    time: str
    by: str
    action: Action
    file: str
    question: str
    seen: Seen
    #: For `correct`. An answer of None says that the file has none.
    answer: str | None = None
    value: Value | None = None
    currency: str | None = None
    comment: str | None = None
    #: For `undo`: the id of the decision that it takes back.
    undoes: str | None = None


def new_id() -> str:
    return uuid.uuid4().hex[:16]


def now() -> str:
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class DecisionLog:
    """decisions.jsonl, which several processes may read and append to."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / DECISIONS
        #: Hold it from reading to appending.
        self.lock = filelock.FileLock(folder / f".{DECISIONS}.lock")
        self._parsed: dict[bytes, Decision] = {}

    def read(self) -> list[Decision]:
        """Return every decision but a last one that a crash cut off. Raises InputError."""
        *lines, last = self._content().split(b"\n")
        decisions = []
        for number, line in enumerate(lines, 1):
            if decision := self._parse(line):
                decisions.append(decision)
            elif line.strip():
                raise InputError(
                    f"Line {number} of {self.path} is damaged, or from a later lockedroom. "
                    "Repair it, or delete that line."
                )
        return [*decisions, unended] if (unended := self._parse(last)) else decisions

    def append(self, decision: Decision) -> None:
        """Return once the decision is on the disk. Raises InputError."""
        line = decision.model_dump_json().encode() + b"\n"
        try:
            with self.lock, self.path.open("ab") as file:
                last = self._content().rpartition(b"\n")[2]
                if self._parse(last):
                    line = b"\n" + line
                elif last:
                    # A crash cut it off, so nobody was told that it was saved.
                    file.truncate(file.tell() - len(last))
                file.write(line)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.path}: {error.strerror}. The decision was not saved."
            ) from None

    def _content(self) -> bytes:
        try:
            return self.path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        except (FileNotFoundError, NotADirectoryError):
            return b""

    def _parse(self, line: bytes) -> Decision | None:
        if line not in self._parsed:
            try:
                self._parsed[line] = Decision.model_validate_json(line)
            except ValidationError:
                return None
        return self._parsed[line]
