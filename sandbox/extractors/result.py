"""What a reader has found. runner/lockedroom/documents/document.py explains the fields."""

import json
import re
from collections.abc import Iterable
from typing import IO, Any

# These keep a reply inside the host's limits, so that a long file is read in part.
MAX_TEXT = 48 << 20
MAX_CELLS = 1_000_000
MAX_ATTACHMENTS = 10_000
ENCRYPTED = "it is encrypted, and needs a password"

_LINE_ENDS = ("\r\n", *"\r\v\f\x85\u2028\u2029")
_CONTROLS = re.compile("[\0-\x08\x0e-\x1f\x7f\ud800-\udfff]")

SheetRow = tuple[int, list[tuple[str, str]]]


class Unreadable(Exception):
    """The file cannot be read. The message is the reason, for people."""


class Full(Exception):
    """No more fits in the result, which already has a gap that says so."""


class Result:
    def __init__(self) -> None:
        self.parts: list[dict[str, Any]] = []
        self.scanned_pages: list[int] = []
        self.needs_libraries = False
        self.struck_passages = 0
        self.has_hidden_markup = False
        self._notes: list[str] = []
        self._gaps: list[dict[str, str]] = []
        self._attachments: list[tuple[str, bytes]] = []
        self._size = self._cells = 0

    def add(self, location: str, text: str, reading_order: str | None = None, **more: Any) -> None:
        """Add a part, unless it is blank. Raises Full."""
        if not text.strip():
            return
        part = {"location": clean(location), "text": clean(text).rstrip().lstrip("\n"), **more}
        if reading_order is not None:
            part["reading_order"] = clean(reading_order).strip()
        self._size += len(_encode(part))
        if self._size > MAX_TEXT:
            self._stop(location)
        self.parts.append(part)

    def add_hidden(self, location: str, passages: Iterable[str]) -> None:
        """Add text that a reader would not see at `location`. Raises Full."""
        for text in passages:
            self.add(f"{location}, hidden text" if location else "hidden text", text)

    def add_rows(self, location: str, kind: str, rows: Iterable[SheetRow], **more: Any) -> None:
        """Add a sheet or a table, without its empty cells. Raises Full."""
        kept: list[SheetRow] = []
        for number, given in rows:
            cells = [(clean(column), clean(text).strip()) for column, text in given if text.strip()]
            if not cells:
                continue
            self._cells += len(cells)
            self._size += len(_encode(cells)) + len(location) + 16
            if self._cells > MAX_CELLS or self._size > MAX_TEXT:
                self._stop(f"{location} row {number}")
            if not kept:
                self.parts.append({"location": clean(location), "kind": kind, "rows": kept, **more})
            kept.append((number, cells))

    def count_text(self, text: str) -> str:
        """Return `text` cleaned, and count it towards the limit."""
        self._size += len(text.encode(errors="replace")) + 16
        return clean(text)

    def note(self, text: str) -> None:
        if clean(text) not in self._notes:
            self._notes.append(clean(text))

    def gap(self, location: str, reason: str) -> None:
        gap = {"location": clean(location), "reason": clean(reason)}
        if gap not in self._gaps[-10:]:
            self._gaps.append(gap)

    def attach(self, name: str, content: bytes) -> None:
        if len(self._attachments) == MAX_ATTACHMENTS:
            self._stop(f"the attachment {name}")
        self._attachments.append((clean(name), content))

    def write(self, reply: IO[bytes]) -> None:
        answer = {
            "document": {
                "parts": self.parts,
                "notes": self._notes,
                "gaps": self._gaps,
                "source_misleads": self.has_hidden_markup or self.struck_passages > 0,
            },
            "attachments": [(name, len(content)) for name, content in self._attachments],
            "scanned_pages": self.scanned_pages,
            "needs_libraries": self.needs_libraries,
        }
        reply.write(_encode(answer) + b"\n")
        reply.writelines(content for _, content in self._attachments)

    def _stop(self, location: str) -> None:
        self.gap(location and f"{location} and all after it", "the file holds too much to read")
        raise Full


def clean(text: str) -> str:
    """Use one line ending, and replace control characters, which could hide between two words."""
    for ending in _LINE_ENDS:
        text = text.replace(ending, "\n")
    return _CONTROLS.sub("\ufffd", text)


def some(names: list[str]) -> str:
    """List the first few names, and count the rest."""
    return ", ".join(names[:20]) + (f" and {len(names) - 20} more" if names[20:] else "")


def _encode(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()
