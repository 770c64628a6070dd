"""Saved work, as a patch for `git apply`.

It is made on the host from the files themselves. git is not used: in the sandbox the agent could
steer it with a config, an attribute or an ignore file, and the host may not have it.
"""

import base64
import difflib
import hashlib
import itertools
import os
import re
import string
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from lockedroom.runtime.work.store import BLOCK, LINK, Change, SavedWork, Version, blocks_of

CONTEXT_LINES = 3
SEEDS_TRIED = 8
# A larger file is never held in memory. It gets one hunk, from its first change to its last.
LARGEST_COMPARED = 2 << 20
_BINARY_LINE = 52
_LINE_SIZES = (string.ascii_uppercase + string.ascii_lowercase).encode()
_NO_NEWLINE = b"\n\\ No newline at end of file\n"
_EMPTY = Path(os.devnull)


def make_patch(work: SavedWork, changes: Mapping[str, Change]) -> Iterator[bytes]:
    for name, change in changes.items():
        old, new = change.before, change.after
        if old and new and (old.mode == LINK) != (new.mode == LINK):
            yield from _file_patch(work, os.fsencode(name), old, None)
            old = None
        yield from _file_patch(work, os.fsencode(name), old, new)


def _file_patch(
    work: SavedWork, name: bytes, old: Version | None, new: Version | None
) -> Iterator[bytes]:
    left, right = _quoted(b"a/" + name), _quoted(b"b/" + name)
    yield b"diff --git %s %s\n" % (left, right)
    if new and not old:
        yield f"new file mode {new.mode}\n".encode()
    elif old and not new:
        yield f"deleted file mode {old.mode}\n".encode()
    elif old and new and old.mode != new.mode:
        yield f"old mode {old.mode}\nnew mode {new.mode}\n".encode()
    if old and new and old.blob == new.blob:
        return
    before, after = (work.blob(version) if version else _EMPTY for version in (old, new))
    kept_mode = f" {old.mode}" if old and new and old.mode == new.mode else ""
    yield f"index {_object_id(before)}..{_object_id(after)}{kept_mode}\n".encode()
    if any(b"\0" in block for path in (before, after) for block in blocks_of(path)):
        yield b"GIT binary patch\n"
        yield from _literal(after)
        yield from _literal(before)
    elif largest := max(_size(before), _size(after)):
        yield b"--- %s\n+++ %s\n" % (left if old else b"/dev/null", right if new else b"/dev/null")
        if old and new and largest <= LARGEST_COMPARED:
            yield from _hunks(_lines(before.read_bytes()), _lines(after.read_bytes()))
        else:
            yield from _one_hunk(before, after)


def _quoted(name: bytes) -> bytes:
    if re.fullmatch(rb"[\w./+@=,-]+", name):
        return name
    return b'"%s"' % re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\%03o" % byte[0][0], name)


def _size(path: Path) -> int:
    return path.stat().st_size


def _object_id(path: Path) -> str:
    if path == _EMPTY:
        return "0" * 40
    digest = hashlib.sha1(b"blob %d\0" % _size(path), usedforsecurity=False)
    for block in blocks_of(path):
        digest.update(block)
    return digest.hexdigest()


def _literal(path: Path) -> Iterator[bytes]:
    def encoded(data: bytes) -> Iterator[bytes]:
        for start in range(0, len(data), _BINARY_LINE):
            part = data[start : start + _BINARY_LINE]
            yield b"%c%s\n" % (_LINE_SIZES[len(part) - 1], base64.b85encode(part, pad=True))

    yield b"literal %d\n" % _size(path)
    packer, packed = zlib.compressobj(), b""
    for block in blocks_of(path):
        packed += packer.compress(block)
        whole = len(packed) - len(packed) % _BINARY_LINE
        yield b"".join(encoded(packed[:whole]))
        packed = packed[whole:]
    yield b"".join(encoded(packed + packer.flush())) + b"\n"


def _one_hunk(before: Path, after: Path) -> Iterator[bytes]:
    """Replace all between the lines that both files start with and those that both end with."""
    sizes = _size(before), _size(after)
    same_start = _shared(blocks_of(before), blocks_of(after))
    same_end = min(_shared(_backwards(before), _backwards(after)), min(sizes) - same_start)
    # Where lines are too long to find enough of them nearby, the hunk runs to the file's end.
    nearby = max(same_start - BLOCK, 0)
    starts = _line_starts(before, nearby, same_start)[-CONTEXT_LINES - 1 :]
    lead, start = (starts[0], starts[-1]) if len(starts) > CONTEXT_LINES else (0, 0)
    nearby = sizes[0] - same_end
    ends = _line_starts(before, nearby, min(nearby + BLOCK, sizes[0]))[: CONTEXT_LINES + 1]
    end, trail = (ends[0], ends[-1]) if len(ends) > CONTEXT_LINES else (sizes[0], sizes[0])
    growth = sizes[1] - sizes[0]
    first = _count_lines(before, 0, lead)
    old_span = _span(first, first + _count_lines(before, lead, trail))
    new_span = _span(first, first + _count_lines(after, lead, trail + growth))
    yield b"@@ -%s +%s @@\n" % (old_span, new_span)
    yield from _marked(b" ", blocks_of(before, lead, start))
    yield from _marked(b"-", blocks_of(before, start, end))
    yield from _marked(b"+", blocks_of(after, start, end + growth))
    yield from _marked(b" ", blocks_of(before, end, trail))


def _shared(ours: Iterable[bytes], theirs: Iterable[bytes]) -> int:
    """Return how many bytes two series of blocks share at their start."""
    count = 0
    for one, other in zip(ours, theirs, strict=False):
        if one != other:
            pairs = zip(one, other, strict=False)
            return count + sum(1 for _ in itertools.takewhile(lambda p: p[0] == p[1], pairs))
        count += len(one)
    return count


def _backwards(path: Path) -> Iterator[bytes]:
    for end in range(_size(path), 0, -BLOCK):
        yield b"".join(blocks_of(path, max(end - BLOCK, 0), end))[::-1]


def _line_starts(path: Path, start: int, end: int) -> list[int]:
    text = b"".join(blocks_of(path, start, end))
    return [start + newline.end() for newline in re.finditer(b"\n", text)]


def _count_lines(path: Path, start: int, end: int) -> int:
    count, block = 0, b"\n"
    for block in blocks_of(path, start, end):
        count += block.count(b"\n")
    return count if block.endswith(b"\n") else count + 1


def _marked(mark: bytes, blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Put `mark` before each line of a text that comes in blocks."""
    is_at_line_start = True
    for block in blocks:
        lead = mark if is_at_line_start else b""
        yield lead + block[:-1].replace(b"\n", b"\n" + mark) + block[-1:]
        is_at_line_start = block.endswith(b"\n")
    if not is_at_line_start:
        yield _NO_NEWLINE


def _span(start: int, end: int) -> bytes:
    return b"%d,%d" % (start + (end > start), end - start)


def _lines(content: bytes) -> list[bytes]:
    # Not splitlines, which also ends a line at a lone CR.
    return re.findall(rb"[^\n]*\n|[^\n]+", content)


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    for group in _QuickMatcher(old, new).get_grouped_opcodes(CONTEXT_LINES):
        first, last = group[0], group[-1]
        yield b"@@ -%s +%s @@\n" % (_span(first[1], last[2]), _span(first[3], last[4]))
        for tag, old_start, old_end, new_start, new_end in group:
            if tag == "equal":
                yield from _marked(b" ", old[old_start:old_end])
            else:
                yield from _marked(b"-", old[old_start:old_end])
                yield from _marked(b"+", new[new_start:new_end])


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
