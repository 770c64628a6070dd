"""A review's table."""

from typing import Literal

from pydantic import BaseModel

from lockedroom.records.columns import Column
from lockedroom.records.findings import Cell
from lockedroom.records.turns import Usage
from lockedroom.reviews.decisions import Decision


class Row(BaseModel):
    """A file or a folder, with a cell for each question. It is a line of results.jsonl."""

    format: Literal[1] = 1
    #: Its path in the case.
    file: str
    #: Of its files' names and contents.
    digest: str
    cells: list[Cell]
    #: The files and pages that had no text, such as `lease.pdf, page 3`.
    unread: list[str] = []
    #: What each of its runs used, by the path of the run's trace from the review's folder.
    runs: dict[str, Usage] = {}
    #: Of each of its files, by its path, as `sha256sum` prints it.
    sha256: dict[str, str] = {}
    #: When the model last answered for it, in UTC and in ISO form.
    date: str | None = None


class Review(BaseModel):
    """The result of `review`, and what `--json` prints."""

    #: The case's name.
    case: str
    model: str | None
    questions: list[str]
    rows: list[Row]
    #: Over the runs that made up these rows.
    usage: Usage = Usage()
    #: Each question's label and type.
    columns: list[Column]
    instructions: str | None = None
    #: Every line of decisions.jsonl. The cells stay as the model gave them.
    decisions: list[Decision] = []
