"""A review as CSV."""

import csv
from pathlib import Path

from lockedroom.records.columns import Column
from lockedroom.reports.spreadsheet import csv_safe
from lockedroom.reviews.reports.evidence import evidence_of
from lockedroom.reviews.reports.notes import notes_text
from lockedroom.reviews.reports.wording import describe_unread, wording_of
from lockedroom.reviews.signoff import ReviewedCell, SignOff
from lockedroom.reviews.table import Row

_BESIDE = ("status", "source", "excerpt", "notes")
_LAST = ("unread parts", "sha256", "model", "date")


def write_csv(table: SignOff, path: Path) -> None:
    review = table.review
    # Without the BOM, Excel reads the file in the system's code page.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(_headings(review.columns))
        for row in review.rows:
            fields = [field for cell in table.cells_of(row) for field in _fields(cell)]
            unread = f"[UNREAD] {describe_unread(row)}" if row.unread else ""
            last = [unread, _hashes(row), review.model or "", row.date or ""]
            writer.writerow([csv_safe(row.file), *fields, *map(csv_safe, last)])


def _hashes(row: Row) -> str:
    listed = (f"{digest}  {name}" for name, digest in row.sha256.items())
    return row.sha256.get(row.file) or "\n".join(listed)


def _headings(columns: list[Column]) -> list[str]:
    taken: set[str] = set()

    def unique(wanted: str) -> str:
        heading, number = csv_safe(wanted), 1
        while heading in taken:
            number += 1
            heading = f"{csv_safe(wanted)} ({number})"
        taken.add(heading)
        return heading

    # The questions choose before the columns beside them, so that they keep their exact text.
    first, *own = map(unique, ["file", *(column.heading for column in columns)])
    headings = [first]
    for number, (heading, column) in enumerate(zip(own, columns, strict=True), 1):
        beside = (*_typed_fields(column), *_BESIDE)
        headings += [heading, *(unique(f"Q{number} {name}") for name in beside)]
    return [*headings, *map(unique, _LAST)]


def _typed_fields(column: Column) -> tuple[str, ...]:
    return {"text": (), "amount": ("value", "currency")}.get(column.type, ("value",))


def _fields(reviewed: ReviewedCell) -> list[str]:
    wording, evidence = wording_of(reviewed), evidence_of(reviewed.cell)
    sources, excerpts, notes = [], [], [notes_text(reviewed, wording)]
    for index, item in enumerate(evidence, 1):
        number = f"({index}) " if len(evidence) > 1 else ""
        check = "" if item.check == "verified" else f" [{item.check}]"
        sources.append(f"{number}{item.place}{check}")
        excerpts.append(number + "".join(item.flowed))
        notes.append(item.remark and f"Source {index}: {item.remark}")
    lists = ("\n".join(filter(None, lines)) for lines in (sources, excerpts, notes))
    # A negative number is no formula.
    value = csv_safe(wording.value) if isinstance(wording.value, str) else wording.sort_key
    typed = {"value": value, "currency": csv_safe(wording.currency or "")}
    return [
        csv_safe(wording.text),
        *(typed[name] for name in _typed_fields(reviewed.column)),
        *map(csv_safe, [wording.status, *lists]),
    ]
