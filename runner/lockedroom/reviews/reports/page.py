"""A review as a page: the offline one, and the one that `lockedroom view` serves."""

from pathlib import Path
from typing import Any

from lockedroom.common.jsonish import Json
from lockedroom.common.text import printable
from lockedroom.reports.html.page import render
from lockedroom.reviews.decisions import now
from lockedroom.reviews.reports import notes, wording
from lockedroom.reviews.reports.evidence import evidence_of
from lockedroom.reviews.reports.labels import LEGEND
from lockedroom.reviews.signoff import Recorded, ReviewedCell, SignOff
from lockedroom.reviews.table import Row


def write_page(table: SignOff, path: Path) -> None:
    path.write_text(render_page(table), "utf-8")


def render_page(table: SignOff, session: Json | None = None) -> str:
    """With a `session`, the page takes decisions, and asks its server for each cell's details."""
    scripts = ["grid.js", "panel.js", *(["document.js", "signoff.js"] if session else [])]
    return render(
        "review.html",
        package="lockedroom.reviews.reports",
        css=("page.css", "grid.css", "panel.css"),
        js=(*scripts, "start.js"),
        is_served=session is not None,
        session=session,
        table=table,
        review=table.review,
        legend=LEGEND,
        words=wording,
        notes=notes,
        details=row_details,
        written=notes.describe_time(now()),
    )


def row_details(table: SignOff, row: Row) -> Json:
    """Return what the script shows when one of the row's cells is opened."""
    details = {
        "unread": row.unread,
        "sha256": list(row.sha256.items()),
        "date": row.date and notes.describe_time(row.date),
        "hasChanged": row.file in table.changed_files,
        "cells": list(map(_cell_details, table.cells_of(row))),
    }
    return {name: _spelled_out(value) for name, value in details.items()}


def _cell_details(reviewed: ReviewedCell) -> Json:
    words = wording.wording_of(reviewed)
    return {
        "labels": words.labels,
        "tags": words.tags,
        "tone": words.tone,
        "answer": words.answer,
        "lead": words.lead,
        "sortKey": words.sort_key,
        "currency": words.currency or reviewed.cell.currency,
        "remark": words.remark,
        "draft": (reviewed.correction or reviewed.cell).answer or "",
        "canConfirm": reviewed.has_answer,
        "notes": [each for each in notes.notes_of(reviewed, words) if each[1] != words.remark],
        "history": list(map(_decision_details, reviewed.history)),
        "evidence": [
            {
                "check": item.check,
                "tone": item.tone,
                "place": item.place,
                "passage": item.flowed,
                "remark": item.remark,
                "isComputation": item.is_computation,
                "isInFile": item.is_in_file,
            }
            for item in evidence_of(reviewed.cell)
        ],
    }


def _decision_details(recorded: Recorded) -> Json:
    decision = recorded.decision
    return {
        "id": decision.id,
        "action": notes.ACTIONS[decision.action],
        "by": decision.by,
        "time": decision.time,
        "answer": notes.corrected_answer(decision),
        "comment": decision.comment,
        "standing": notes.standing_of(recorded),
        "isUndone": recorded.undone_by is not None,
    }


def _spelled_out(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _spelled_out(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_spelled_out, value))
    return printable(value) if isinstance(value, str) else value
