"""A review as one offline page."""

from pathlib import Path

from lockedroom.common.text import printable
from lockedroom.records.findings import Cell
from lockedroom.reports.html.page import render
from lockedroom.reviews.reports import wording
from lockedroom.reviews.reports.evidence import evidence_of
from lockedroom.reviews.table import Review


def write_page(review: Review, path: Path) -> None:
    page = render(
        "review.html",
        package="lockedroom.reviews.reports",
        css=("page.css", "review.css"),
        js=("review-order.js", "review.js"),
        review=review,
        words=wording,
        details=_details,
        printable=printable,
    )
    path.write_text(page, "utf-8")


def _details(cell: Cell) -> dict[str, object]:
    """Return what the script shows when the cell is opened."""
    return {
        "notes": [(name, printable(text)) for name, text in wording.wording_of(cell).notes],
        "evidence": [
            {
                "check": item.check,
                "tone": item.tone,
                "place": printable(item.place),
                "passage": [printable(part) for part in item.passage],
                "remark": printable(item.remark),
                "isComputation": item.is_computation,
            }
            for item in evidence_of(cell)
        ],
    }
