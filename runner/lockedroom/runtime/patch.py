"""The difference between two folders, as a patch for `git apply`.

It is made on the host from the files themselves. git is not used: in the sandbox the agent could
steer it with a config, an attribute or an ignore file, and the host may not have it.
"""

import base64
import difflib
import hashlib
import itertools
import os
import re
import stat
import string
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

CONTEXT_LINES = 3
SEEDS_TRIED = 8
FILE, EXECUTABLE, LINK = b"100644", b"100755", b"120000"
_BINARY_LINE = 52
_LINE_SIZES = (string.ascii_uppercase + string.ascii_lowercase).encode()


class Version(NamedTuple):
    mode: bytes
    content: bytes


def make_patch(before: Path, after: Path) -> bytes:
    old_names, new_names = _names(before), _names(after)
    parts: list[bytes] = []
    for name in sorted(old_names | new_names):
        old = _read(before, name) if name in old_names else None
        new = _read(after, name) if name in new_names else None
        if old and new and (old.mode == LINK) != (new.mode == LINK):
            parts += [*_file_patch(name, old, None), *_file_patch(name, None, new)]
        elif old != new:
            parts += _file_patch(name, old, new)
    return b"".join(parts)


def _names(root: Path) -> set[bytes]:
    """Return the path of each file and link, apart from git's own, which no patch may touch."""
    names, pending = set(), [b""]
    while pending:
        folder = pending.pop()
        for entry in os.scandir(os.path.join(bytes(root), folder)):
            if entry.name.lower() == b".git":
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.append(folder + entry.name + b"/")
            else:
                names.add(folder + entry.name)
    return names


def _read(root: Path, name: bytes) -> Version:
    path = root / os.fsdecode(name)
    if path.is_symlink():
        return Version(LINK, os.readlink(bytes(path)))
    return Version(EXECUTABLE if path.stat().st_mode & stat.S_IXUSR else FILE, path.read_bytes())


def _file_patch(name: bytes, old: Version | None, new: Version | None) -> Iterator[bytes]:
    left, right = _quoted(b"a/" + name), _quoted(b"b/" + name)
    yield b"diff --git %s %s\n" % (left, right)
    if new and not old:
        yield b"new file mode %s\n" % new.mode
    elif old and not new:
        yield b"deleted file mode %s\n" % old.mode
    elif old and new and old.mode != new.mode:
        yield b"old mode %s\nnew mode %s\n" % (old.mode, new.mode)
    before, after = old.content if old else b"", new.content if new else b""
    if old and new and before == after:
        return
    kept_mode = b" " + old.mode if old and new and old.mode == new.mode else b""
    yield b"index %s..%s%s\n" % (_object_id(old), _object_id(new), kept_mode)
    if b"\0" in before or b"\0" in after:
        yield from (b"GIT binary patch\n", *_literal(after), *_literal(before))
    elif before != after:
        yield b"--- %s\n+++ %s\n" % (left if old else b"/dev/null", right if new else b"/dev/null")
        yield from _hunks(_lines(before), _lines(after))


def _quoted(name: bytes) -> bytes:
    if re.fullmatch(rb"[\w./+@=,-]+", name):
        return name
    return b'"%s"' % re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\%03o" % byte[0][0], name)


def _object_id(version: Version | None) -> bytes:
    if version is None:
        return b"0" * 40
    blob = b"blob %d\0%s" % (len(version.content), version.content)
    return hashlib.sha1(blob, usedforsecurity=False).hexdigest().encode()


def _literal(content: bytes) -> Iterator[bytes]:
    yield b"literal %d\n" % len(content)
    packed = zlib.compress(content)
    for start in range(0, len(packed), _BINARY_LINE):
        part = packed[start : start + _BINARY_LINE]
        yield b"%c%s\n" % (_LINE_SIZES[len(part) - 1], base64.b85encode(part, pad=True))
    yield b"\n"


def _lines(content: bytes) -> list[bytes]:
    # Not splitlines, which also ends a line at a lone CR.
    return re.findall(rb"[^\n]*\n|[^\n]+", content)


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    def marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
        for line in lines:
            yield mark + line
            if not line.endswith(b"\n"):
                yield b"\n\\ No newline at end of file\n"

    def span(start: int, end: int) -> bytes:
        return b"%d,%d" % (start + (end > start), end - start)

    for group in _QuickMatcher(old, new).get_grouped_opcodes(CONTEXT_LINES):
        first, last = group[0], group[-1]
        yield b"@@ -%s +%s @@\n" % (span(first[1], last[2]), span(first[3], last[4]))
        for tag, old_start, old_end, new_start, new_end in group:
            if tag == "equal":
                yield from marked(b" ", old[old_start:old_end])
            else:
                yield from marked(b"-", old[old_start:old_end])
                yield from marked(b"+", new[new_start:new_end])


class _QuickMatcher(difflib.SequenceMatcher[bytes]):
    """Takes about linear time, where difflib can take cubic. A hunk may be larger than need be.

    Each match grows from a range's ends, or from a line near its middle that occurs once.
    """

    def __init__(self, old: list[bytes], new: list[bytes]) -> None:
        super().__init__(None, old, new, autojunk=False)
        self._old, self._new = old, new
        counts = Counter(new)
        self._unique = {line: index for index, line in enumerate(new) if counts[line] == 1}

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> difflib.Match:
        old, new, ahi, bhi = self._old, self._new, ahi or 0, bhi or 0

        def grown(a: int, b: int) -> difflib.Match:
            size = 0
            while a > alo and b > blo and old[a - 1] == new[b - 1]:
                a, b, size = a - 1, b - 1, size + 1
            while a + size < ahi and b + size < bhi and old[a + size] == new[b + size]:
                size += 1
            return difflib.Match(a, b, size)

        middle = (alo + ahi) // 2
        outwards = sorted(range(alo, ahi), key=lambda a: abs(a - middle))
        pairs = ((a, self._unique.get(old[a], -1)) for a in outwards)
        seeds = itertools.islice(((a, b) for a, b in pairs if blo <= b < bhi), SEEDS_TRIED)
        matches = itertools.starmap(grown, [(alo, blo), (ahi, bhi), *seeds])
        return max(matches, key=lambda match: match.size)
