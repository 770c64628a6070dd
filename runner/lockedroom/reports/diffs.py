"""Two texts side by side."""

import difflib
import itertools
import re
import unicodedata
from collections.abc import Sequence

from pydantic import BaseModel
from rich.console import Console

from lockedroom.common.text import shorten
from lockedroom.reports.terminal import plain

CONTEXT_LINES = 2
MAX_DIFFED_LINES = 400
MAX_DIFF_ROWS = 60
MAX_LINE = 300
MAX_LINES_SHOWN = 4
CUT_SHORT = "⋮ The rest is not shown, and may differ too."


class DiffRow(BaseModel):
    """A line of a side-by-side diff. None where a side has no line."""

    left: str | None
    right: str | None
    differs: bool

    def shown(self) -> tuple[str | None, str | None]:
        """Return both sides. If they only look the same, what differs is spelled out."""
        left, right = self.left, self.right
        if left is None or right is None or left == right or _looks(left) != _looks(right):
            return left, right
        start = _shared_start(left, right)
        after = _shared_start(left[start:][::-1], right[start:][::-1])

        def spelled(line: str) -> str:
            end = len(line) - after
            return line[:start] + re.sub("[^!-~]", _name_of, line[start:end]) + line[end:]

        return spelled(left), spelled(right)


def _shared_start(left: Sequence[str], right: Sequence[str]) -> int:
    """Count the characters or lines before the first that differs."""
    pairs = enumerate(itertools.zip_longest(left, right))
    return next((n for n, (one, other) in pairs if one != other), len(left))


def _looks(line: str) -> str:
    plain_forms = unicodedata.normalize("NFKC", line)
    return "".join(c for c in plain_forms if not c.isspace() and unicodedata.category(c) != "Cf")


def _name_of(found: re.Match[str]) -> str:
    return {" ": "␣", "\t": "⇥"}.get(found[0]) or f"⟨U+{ord(found[0]):04X}⟩"


def side_by_side(left: str, right: str) -> list[DiffRow]:
    """Return a diff of limited length that starts at the first difference, however late it is."""
    ones, others = left.splitlines(keepends=True), right.splitlines(keepends=True)
    start = max(0, _shared_start(ones, others) - CONTEXT_LINES)
    is_cut = max(len(ones), len(others)) > start + MAX_DIFFED_LINES
    ones, others = ones[start:][:MAX_DIFFED_LINES], others[start:][:MAX_DIFFED_LINES]
    rows = []
    for group in difflib.SequenceMatcher(None, ones, others).get_grouped_opcodes(CONTEXT_LINES):
        rows.append(_gap())
        for tag, a, b, c, d in group:
            pairs = itertools.zip_longest(ones[a:b], others[c:d])
            rows += [_row(one, other, tag != "equal") for one, other in pairs]
    rows = rows[start == 0 :]
    if rows and (is_cut or len(rows) > MAX_DIFF_ROWS):
        return [*rows[:MAX_DIFF_ROWS], _gap(CUT_SHORT)]
    return rows


def _gap(text: str = "⋮") -> DiffRow:
    return DiffRow(left=text, right=text, differs=False)


def _row(left: str | None, right: str | None, differs: bool) -> DiffRow:
    pairs = zip(left or "", right or "", strict=False)
    skipped = next((n for n, (a, b) in enumerate(pairs) if a != b), 0) - MAX_LINE // 2

    def show(line: str | None) -> str | None:
        if line is None:
            return None
        text = shorten(f"…{line[skipped:]}" if skipped > 0 else line, MAX_LINE)
        return text.removesuffix("\n") if line.endswith("\n") else f"{text} (no final newline)"

    return DiffRow(left=show(left), right=show(right), differs=differs)


def show_diff(console: Console, rows: list[DiffRow], left: str, right: str) -> None:
    changed = [row.shown() for row in rows if row.differs]
    width = max(len(left), len(right))
    for label, style, lines in (
        (left, "green", [line for line, _ in changed if line is not None]),
        (right, "red", [line for _, line in changed if line is not None]),
    ):
        shown = lines[:MAX_LINES_SHOWN]
        if len(lines) > MAX_LINES_SHOWN:
            shown.append("⋮")
        for line in shown:
            console.print(
                plain(f"  {label:>{width}} │ {line}", style), no_wrap=True, overflow="ellipsis"
            )
