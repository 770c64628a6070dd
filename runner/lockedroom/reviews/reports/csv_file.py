"""A review as CSV."""

import csv
from pathlib import Path

from lockedroom.records.findings import Cell
from lockedroom.reports.spreadsheet import csv_safe
from lockedroom.reviews.reports.evidence import evidence_of
from lockedroom.reviews.reports.wording import describe_unread, wording_of
from lockedroom.reviews.table import Review

_BESIDE = ("status", "source", "excerpt", "notes")


def write_csv(review: Review, path: Path) -> None:
    # Without the BOM, Excel reads the file in the system's code page.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(_headings(review.questions))
        for row in review.rows:
            fields = [field for cell in row.cells for field in _fields(cell)]
            unread = f"[UNREAD] {describe_unread(row)}" if row.unread else ""
            writer.writerow(map(csv_safe, [row.file, *fields, unread]))


def _headings(questions: list[str]) -> list[str]:
    taken: set[str] = set()

    def unique(wanted: str) -> str:
        heading, number = csv_safe(wanted), 1
        while heading in taken:
            number += 1
            heading = f"{csv_safe(wanted)} ({number})"
        taken.add(heading)
        return heading

    # The questions choose before the columns beside them, so that they keep their exact text.
    first, *own = map(unique, ["file", *questions])
    headings = [first]
    for number, question in enumerate(own, 1):
        headings += [question, *(unique(f"Q{number} {name}") for name in _BESIDE)]
    return [*headings, unique("unread parts")]


def _fields(cell: Cell) -> list[str]:
    wording, evidence = wording_of(cell), evidence_of(cell)
    sources, excerpts, notes = [], [], [wording.notes_text]
    for index, item in enumerate(evidence, 1):
        number = f"({index}) " if len(evidence) > 1 else ""
        check = "" if item.check == "verified" else f" [{item.check}]"
        sources.append(f"{number}{item.place}{check}")
        excerpts.append(number + "".join(item.flowed))
        notes.append(item.remark and f"Source {index}: {item.remark}")
    lists = ("\n".join(filter(None, lines)) for lines in (sources, excerpts, notes))
    return [wording.text, wording.status, *lists]
