"""Two texts side by side."""

import difflib
import itertools

from pydantic import BaseModel
from rich.console import Console

from lockedroom.common.text import shorten
from lockedroom.reports.terminal import plain

CONTEXT_LINES = 2
MAX_DIFFED_LINES = 400
MAX_DIFF_ROWS = 60
MAX_LINE = 300
MAX_LINES_SHOWN = 4


class DiffRow(BaseModel):
    """A line of a side-by-side diff. None where a side has no line."""

    left: str | None
    right: str | None
    differs: bool


def side_by_side(left: str, right: str) -> list[DiffRow]:
    """Return a diff of limited length that starts at the first difference, however late it is."""
    ones, others = left.splitlines(keepends=True), right.splitlines(keepends=True)
    lines = enumerate(itertools.zip_longest(ones, others))
    shared = next((n for n, (one, other) in lines if one != other), len(ones))
    start = max(0, shared - CONTEXT_LINES)
    ones, others = ones[start:][:MAX_DIFFED_LINES], others[start:][:MAX_DIFFED_LINES]
    rows = []
    for group in difflib.SequenceMatcher(None, ones, others).get_grouped_opcodes(CONTEXT_LINES):
        rows.append(_gap())
        for tag, a, b, c, d in group:
            pairs = itertools.zip_longest(ones[a:b], others[c:d])
            rows += [_row(one, other, tag != "equal") for one, other in pairs]
    rows = rows[start == 0 :]
    return rows if len(rows) <= MAX_DIFF_ROWS else [*rows[:MAX_DIFF_ROWS], _gap()]


def _gap() -> DiffRow:
    return DiffRow(left="⋮", right="⋮", differs=False)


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
    changed = [row for row in rows if row.differs]
    width = max(len(left), len(right))
    for label, style, lines in (
        (left, "green", [row.left for row in changed if row.left is not None]),
        (right, "red", [row.right for row in changed if row.right is not None]),
    ):
        shown = lines[:MAX_LINES_SHOWN]
        if len(lines) > MAX_LINES_SHOWN:
            shown.append("⋮")
        for line in shown:
            console.print(
                plain(f"  {label:>{width}} │ {line}", style), no_wrap=True, overflow="ellipsis"
            )
