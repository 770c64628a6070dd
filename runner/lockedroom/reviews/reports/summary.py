"""A review's summary, laid out for a terminal."""

import heapq
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

from lockedroom.common.text import shorten
from lockedroom.reports.terminal import hanging, one_line, plain, table
from lockedroom.reports.verdict import describe_usage
from lockedroom.reviews.reports import wording
from lockedroom.reviews.reports.labels import LEGEND
from lockedroom.reviews.reports.notes import reason_of
from lockedroom.reviews.signoff import SignOff
from lockedroom.reviews.table import Review, Row

MAX_ROWS = 20
MAX_PROBLEMS = 10
MIN_COLUMN_WIDTH = 18

_STYLES = {"good": "green", "quiet": "dim", "warn": "yellow", "bad": "red", "signed": "blue"}
_WORST_FIRST = (
    "failed",
    "unsupported",
    "unbacked figure",
    "stale",
    "flagged",
    "edited by hand",
    "unread",
    "see note",
    "pending",
    "OCR",
)


def show_review(console: Console, review: Review, written: Sequence[Path]) -> None:
    """Print the table if it is small, the counts, what needs attention and where the files are."""
    signed = SignOff(review)
    console.print()
    width = (len(review.questions) + 1) * MIN_COLUMN_WIDTH
    if 0 < len(review.rows) <= MAX_ROWS and width <= console.width:
        _show_table(console, signed)
    console.print(one_line(f"{review.case}: {wording.describe_size(review)}", "bold"))
    counts = []
    for label, count in wording.count_labels(signed).items():
        tone, meaning = LEGEND[label]
        counts.append(
            (f"{count:>7,}", Text.assemble((label, _STYLES[tone]), (f": {meaning}", "dim")))
        )
    console.print(hanging(*counts))
    console.print(wording.caveat_of(review))
    _show_problems(console, signed)
    console.print()
    console.print(one_line(f"Used {describe_usage(review.usage)}.", "dim"))
    for path in written:
        console.print(plain(path), soft_wrap=True)
    command = shlex.join(["lockedroom", "view", str(written[0].parent)])
    console.print(plain(f"To check and sign off the answers: {command}"), soft_wrap=True)


def _show_table(console: Console, signed: SignOff) -> None:
    review = signed.review
    grid = table("File", *[""] * len(review.questions))
    grid.show_lines = True
    for number, column in enumerate(review.columns, 1):
        grid.columns[number].header = one_line(f"Q{number}. {shorten(column.heading, 100)}")
    for row in review.rows:
        name = one_line(wording.name_of(row), "bold yellow" if row.unread else "bold")
        answers = [
            one_line(shorten(words.text, 160), "" if words.tone == "good" else _STYLES[words.tone])
            for words in map(wording.wording_of, signed.cells_of(row))
        ]
        grid.add_row(name, *answers)
    console.print(grid)


def _show_problems(console: Console, signed: SignOff) -> None:
    problems = [problem for row in signed.review.rows for problem in _problems_of(signed, row)]
    if not problems:
        return
    console.print(f"\nNeeds attention ({len(problems):,})", style="bold")
    for label, place, text in heapq.nsmallest(
        MAX_PROBLEMS, problems, key=lambda problem: _WORST_FIRST.index(problem[0])
    ):
        style = _STYLES[LEGEND[label][0]]
        line = Text.assemble(one_line(place, "bold"), ": ", one_line(text, style))
        console.print(hanging(("  •", line)))
    if len(problems) > MAX_PROBLEMS:
        console.print(f"  and {len(problems) - MAX_PROBLEMS:,} more, which the files below show")


def _problems_of(signed: SignOff, row: Row) -> Iterator[tuple[str, str, str]]:
    """Yield each problem's worst label, its place and its text, merging identical cells."""
    alike: dict[tuple[str, str], list[str]] = {}
    for number, cell in enumerate(signed.cells_of(row), 1):
        words = wording.wording_of(cell)
        if words.needs_attention:
            label = next(label for label in _WORST_FIRST if label in words.labels)
            why = None if cell.correction else reason_of(cell.cell)
            reason = f" ({shorten(why, 160)})" if why else ""
            alike.setdefault((label, shorten(words.text, 160) + reason), []).append(f"Q{number}")
    for (label, text), numbers in alike.items():
        is_whole = len(numbers) == len(row.cells)
        yield label, row.file if is_whole else f"{row.file}, {', '.join(numbers)}", text
    if row.unread:
        yield "unread", row.file, f"[UNREAD PARTS] {shorten(wording.describe_unread(row, 3), 300)}"
