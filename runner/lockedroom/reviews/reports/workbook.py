"""A review as an Excel workbook: the table, people's decisions, the evidence and a legend."""

import datetime
from collections import Counter
from pathlib import Path

from xlsxwriter.exceptions import FileCreateError

from lockedroom.records.columns import Column
from lockedroom.reviews.decisions import now
from lockedroom.reviews.reports import notes, wording
from lockedroom.reviews.reports.evidence import Evidence, evidence_of
from lockedroom.reviews.reports.labels import LEGEND
from lockedroom.reviews.reports.sheets import Book, Entry, Figure, Sheet
from lockedroom.reviews.signoff import Recorded, ReviewedCell, SignOff

# Excel's limit for a sheet's length.
MAX_LINES = 1_048_576
# Spreadsheets disagree about earlier days, so those stay text.
FIRST_DATE = "1900-03-01"

_EVIDENCE_COLUMNS = [
    ("File", 20),
    ("Question", 20),
    ("Answer", 22),
    ("Status", 12),
    ("Source", 20),
    ("Page", 7),
    ("Location", 11),
    ("Excerpt (the quote is in bold)", 48),
    ("Check", 12),
    ("Notes", 28),
]
_DECISION_COLUMNS = [
    ("File", 20),
    ("Question", 20),
    ("Decision", 12),
    ("Standing", 22),
    ("By", 16),
    ("When (UTC)", 17),
    ("Corrected to", 28),
    ("Comment", 32),
    ("The answer at the time", 32),
]


def write_workbook(table: SignOff, path: Path) -> None:
    """Write the workbook, with its temporary files beside `path`. Raises OSError."""
    book, review = Book(path), table.review
    has_unread = any(row.unread for row in review.rows)
    headings = [("File", 28), *(each for column in review.columns for each in _headings(column))]
    if has_unread:
        headings.append(("Unread parts", 28))
    if review.decisions:
        headings.append(("Sign-off", 28))
    answers = Sheet(book, "Review", [*headings, ("Evidence", 12)])
    if review.decisions:
        _write_decisions(table, Sheet(book, "Decisions", _DECISION_COLUMNS))
    _write_legend(table, Sheet(book, "Legend", [("Label", 18), ("Cells", 9), ("Meaning", 80)]))
    _write_files(table, Sheet(book, "Files", [("File", 50), ("SHA-256", 74), ("Read (UTC)", 17)]))
    evidence = [Sheet(book, "Evidence", _EVIDENCE_COLUMNS)]
    for row in review.rows:
        entries: list[Entry] = [(wording.name_of(row), "name")]
        cells, lines = table.cells_of(row), []
        for reviewed in cells:
            words = wording.wording_of(reviewed)
            entries += _answer_entries(reviewed.column, words)
            lines += _evidence_lines(reviewed, words)
        if has_unread:
            entries.append((wording.describe_unread(row), "warn" if row.unread else "plain"))
        if review.decisions:
            entries.append(_sign_off_of(cells))
        if evidence[-1].length + len(lines) > MAX_LINES:
            evidence.append(Sheet(book, f"Evidence {len(evidence) + 1}", _EVIDENCE_COLUMNS))
        # The link has its own cell, because LibreOffice does not wrap the text of a link.
        answers.add([*entries, ("Sources", "link")], link=evidence[-1].link_to_next_line())
        for line in lines:
            evidence[-1].add(line)
    for sheet in (answers, *evidence):
        sheet.add_filter()
    try:
        book.workbook.close()
    except FileCreateError as error:
        raise error.args[0] from None


def _headings(column: Column) -> list[tuple[str, int]]:
    if not column.is_typed:
        return [(column.heading, 28)]
    width = {"date": 14, "yes_no": 14, "amount": 24}.get(column.type, 20)
    return [(column.heading, width), (f"{column.heading} (in words)", 34)]


def _answer_entries(column: Column, words: wording.Wording) -> list[Entry]:
    """A typed column has its value, and beside it the answer with any warning or condition."""
    if not column.is_typed:
        return [(words.text, words.tone)]
    value: str | Figure = words.shown_value
    if column.type == "date" and words.shown_value >= FIRST_DATE:
        value = Figure(datetime.date.fromisoformat(words.shown_value), "yyyy-mm-dd")
    elif isinstance(words.value, int | float) and not isinstance(words.value, bool):
        decimals = "0" * len(words.shown_value.partition(".")[2])
        unit = f'"{words.currency}" ' if words.currency else ""
        value = Figure(words.value, f"{unit}#,##0.{decimals}".rstrip("."))
    elif not value:
        value = "Not found" if words.answer == "Not found" else "No single value"
        if words.needs_attention:
            value = " ".join(f"[{tag}]" for tag in words.tags)
    return [(value, words.tone), (words.text, words.tone)]


def _sign_off_of(cells: list[ReviewedCell]) -> Entry:
    states = Counter(each.state for each in cells)
    signed = [each.latest for each in cells if each.state in ("confirmed", "corrected")]
    names = ", ".join(dict.fromkeys(each.decision.by for each in signed if each))
    parts = [f"{len(signed)} of {len(cells)} signed off" + (f" by {names}" if names else "")]
    doubts = [f"{states[state]} {state}" for state in ("flagged", "stale") if states[state]]
    style = "warn" if doubts else "signed" if len(signed) == len(cells) else "plain"
    return "; ".join(parts + doubts), style


def _write_decisions(table: SignOff, sheet: Sheet) -> None:
    for row in table.review.rows:
        for reviewed in table.cells_of(row):
            for recorded in reviewed.history:
                counts = recorded is reviewed.latest or recorded.decision is reviewed.correction
                is_current = counts or recorded.decision.action == "comment"
                sheet.add(_decision_line(recorded, reviewed.column.heading, is_current))
    for recorded in table.orphans():
        sheet.add(_decision_line(recorded, recorded.decision.question, False))
    sheet.add_filter()


def _decision_line(recorded: Recorded, heading: str, is_current: bool) -> list[Entry]:
    decision, seen = recorded.decision, recorded.decision.seen
    standing: Entry = ("current", "signed") if is_current else ("superseded", "quiet")
    if lapsed := notes.standing_of(recorded):
        standing = (lapsed, "quiet" if recorded.undone_by else "warn")
    return [
        (decision.file, "plain"),
        (heading, "plain"),
        (notes.ACTIONS[decision.action], "plain"),
        standing,
        (decision.by, "plain"),
        (_moment(decision.time), "plain"),
        (notes.corrected_answer(decision), "plain"),
        (decision.comment or "", "plain"),
        (notes.describe_answer(seen.answer, seen.value, seen.currency), "plain"),
    ]


def _write_files(table: SignOff, sheet: Sheet) -> None:
    for row in table.review.rows:
        for name, digest in row.sha256.items() or [(row.file, "")]:
            sheet.add([(name, "plain"), (digest, "plain"), (_moment(row.date or ""), "plain")])


def _moment(time: str) -> Figure | str:
    try:
        moment = datetime.datetime.fromisoformat(time).astimezone(datetime.UTC)
    except ValueError:
        return time
    return Figure(moment.replace(tzinfo=None), "yyyy-mm-dd hh:mm")


def _evidence_lines(reviewed: ReviewedCell, words: wording.Wording) -> list[list[Entry]]:
    """Return a line for each citation and computation, or one line if the cell has neither."""
    start: list[Entry] = [
        (wording.name_of(reviewed.row), "plain"),
        (reviewed.column.heading, "plain"),
        (words.text, words.tone),
        (words.status, words.tone),
    ]

    def line(item: Evidence, remarks: str) -> list[Entry]:
        return [
            *start,
            (item.source, "plain"),
            (item.page or "", "plain"),
            (item.location, "plain"),
            (item.flowed, "plain"),
            (item.check, item.tone),
            (f"{item.remark}\n{remarks}".strip(), "plain"),
        ]

    remarks, evidence = notes.notes_text(reviewed, words), evidence_of(reviewed.cell)
    lines = [line(item, "" if n else remarks) for n, item in enumerate(evidence)]
    return lines or [[*start, *[("", "plain")] * 5, (remarks, "plain")]]


def _write_legend(table: SignOff, sheet: Sheet) -> None:
    review, counts = table.review, wording.count_labels(table)
    for label, (tone, meaning) in LEGEND.items():
        sheet.add([(label, tone), (counts.get(label, 0), "plain"), (meaning, "plain")])
    sheet.add([])
    about = [
        ("Case", f"{review.case}: {wording.describe_size(review)}"),
        ("Model", review.model),
        ("Exported", notes.describe_time(now())),
        ("What is checked", wording.caveat_of(review)),
        (
            "Evidence",
            "The Evidence sheet has the sources, pages and excerpts of the model's answers. The "
            "link that ends each row of the Review sheet leads there, unless that sheet is sorted.",
        ),
        ("Instructions", review.instructions),
        *((column.label, column.question) for column in review.columns),
    ]
    for name, text in about:
        if name and text:
            sheet.add([(name, "name"), ("", "plain"), (text, "plain")])
