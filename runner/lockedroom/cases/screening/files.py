"""Screening one file of a private copy."""

import itertools
import mmap
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

from lockedroom.cases.exclusions import SECRET, TRACE, TRACE_START, has_secret_name
from lockedroom.cases.screening import containers, known
from lockedroom.cases.screening.rules import PLACEHOLDER, Span, find_secrets

UNSCREENED = "cannot be searched for secrets"

BLOCK = 4 << 20
# Longer than any secret, so that one at the edge of a block is seen whole.
OVERLAP = 16 << 10
MAX_NESTING = 16
# An archive may unpack to the larger of these, before it is taken for a bomb.
MIN_ROOM, MAX_EXPANSION = 256 << 20, 200

_KEY_FILE = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:-----BEGIN |Bag Attributes)")
_GIT_OBJECT = re.compile(r"(^|/)objects/[0-9a-f]{2}/[0-9a-f]{38,}$")


@dataclass(frozen=True)
class Finding:
    #: Why the whole file must be withheld. If None, it has been rewritten without its secrets.
    reason: str | None = None
    #: For a text file, the value that each placeholder stands for.
    masks: dict[bytes, bytes] = field(default_factory=dict, repr=False)
    #: For an archive, why each member that it has lost was withheld.
    dropped: dict[str, str] = field(default_factory=dict)


class _Unsearchable(Exception):
    """An archive is too large or too deep, or holds what cannot be opened here."""


class FileScreen:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._keys = known.own_keys()
        self._room = 0

    def screen(self, path: str | Path, name: str) -> Finding | None:
        """Replace the secrets in the file at `path`. Return None if it has none."""
        try:
            return self._screen(path, name, 0)
        except _Unsearchable:
            return Finding(UNSCREENED)

    def _screen(self, path: str | Path, name: str, depth: int) -> Finding | None:
        with open(path, "rb") as file:
            head = file.read(BLOCK)
            if containers.OPAQUE.match(head) or _GIT_OBJECT.search(name) or depth > MAX_NESTING:
                raise _Unsearchable
            if repack := containers.repacker(head):
                del head
                try:
                    return self._screen_inside(Path(path), name, depth, repack)
                except containers.DAMAGE:
                    # It is damaged, or no archive after all. Search the bytes as they are.
                    file.seek(0)
                    head = file.read(BLOCK)
            if TRACE_START.match(head[:1024].replace(b"\0", b"")):
                return Finding(TRACE)
            is_text = b"\0" not in head
            spans = self._spans(file, head, name, is_text)
        if not spans:
            return None
        if not is_text or _KEY_FILE.match(head):
            return Finding(SECRET)
        return Finding(masks=self._mask(Path(path), spans))

    def _spans(self, file: IO[bytes], block: bytes, name: str, is_text: bool) -> list[Span]:
        """Return where the secrets are. Unless it is text, that only shows that there are some."""
        is_wide = block.startswith((b"\xff\xfe", b"\xfe\xff"))
        find = partial(find_secrets, name=name, guess=is_text or is_wide, values=self._keys)
        spans: list[Span] = []
        offset = 0
        while True:
            spans += ((offset + start, offset + end) for start, end in find(block))
            if not is_text:
                # Without its NULs, UTF-16 reads like any other text.
                spans += find(block.replace(b"\0", b""))
            if not (more := file.read(BLOCK) if len(block) >= BLOCK else b""):
                return spans
            offset += len(block) - OVERLAP
            block = block[-OVERLAP:] + more

    def _mask(self, path: Path, spans: list[Span]) -> dict[bytes, bytes]:
        placeholders: dict[bytes, bytes] = {}
        masked = self._scratch / "masked"
        with (
            path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
            masked.open("wb") as writer,
        ):
            prefix = PLACEHOLDER
            while data.find(prefix, 0) >= 0:
                prefix += b"X"
            done = 0
            for start, end in _merged(spans):
                new = b"%s%d_" % (prefix, len(placeholders) + 1)
                writer.write(data[done:start] + placeholders.setdefault(data[start:end], new))
                done = end
            file.seek(done)
            shutil.copyfileobj(file, writer)
        _replace(path, masked)
        return {placeholder: value for value, placeholder in placeholders.items()}

    def _screen_inside(
        self, path: Path, name: str, depth: int, repack: containers.Repack
    ) -> Finding | None:
        if depth == 0:
            self._room = max(MIN_ROOM, MAX_EXPANSION * path.stat().st_size)
        numbers = itertools.count()
        found = False
        dropped: dict[str, str] = {}

        def screen_member(member: str, open_member: Callable[[], IO[bytes]]) -> Path | bool:
            nonlocal found
            copy = Path(folder, str(next(numbers)))
            finding: Finding | None = Finding(SECRET)
            if not any(map(has_secret_name, re.split(r"[/\\]", member))):
                self._extract(open_member, copy)
                finding = self._screen(copy, member, depth + 1)
            if not finding:
                copy.unlink()
                return True
            found = True
            prefix = "" if repack is containers.compressed else f"{member}/"
            dropped.update({prefix + inner: why for inner, why in finding.dropped.items()})
            if finding.reason:
                dropped[member] = finding.reason
            return False if finding.reason else copy

        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            repacked = Path(folder, "repacked")
            try:
                if not repack(path, name, repacked, screen_member):
                    return None
            except containers.DAMAGE:
                if found:
                    return Finding(SECRET)
                raise
            _replace(path, repacked)
        return Finding(dropped=dropped)

    def _extract(self, open_member: Callable[[], IO[bytes]], copy: Path) -> None:
        """Write as much of a member as can be read, which is as much as an agent could read."""
        with copy.open("wb") as writer:
            for block in containers.readable_blocks(open_member):
                self._room -= len(block)
                if self._room < 0:
                    raise _Unsearchable
                try:
                    writer.write(block)
                    writer.flush()
                except OSError:
                    raise _Unsearchable from None


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _replace(path: Path, new: Path) -> None:
    """Put `new` in the place of `path`, with its mode and time. Other links to it are untouched."""
    shutil.copystat(path, new)
    os.replace(new, path)
