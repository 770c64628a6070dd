"""What the host found when it checked a verdict."""

from collections.abc import Collection
from typing import Any, Literal

from pydantic import BaseModel, Field

from lockedroom.common.jsonish import Json


class Citation(BaseModel):
    """A quote from a verdict, and what the host found."""

    source: str
    quote: str
    #: verified: the host found it in the source. observed: only in old traces, for a quote that
    #: was seen in a command's output and not checked against its source.
    status: Literal["verified", "observed", "unsupported"]
    #: Why it is not verified.
    reason: str | None = None
    #: The case's file that holds the source.
    file: str | None = None
    #: In the file or, for a document, in its text under /case-text.
    line: int | None = None
    #: The excerpt in three parts: before the quote, the quote as the source has it, and after.
    passage: tuple[str, str, str] | None = None
    #: The first step whose result showed it.
    step: int | None = None
    #: The source's whole sentence or row.
    excerpt: str | None = None
    #: From 1.
    page: int | None = None
    #: For people: `page 3`, `Fees!C2`, `slide 4`, `line 12`.
    location: str | None = None
    #: The source's text was recognised from a picture, and may be misread.
    ocr: bool = False
    #: The source exists and could not be read, so the quote may yet be true.
    unreadable: bool = Field(default=False, exclude=True)
    #: The text that leads up to the quote, where a table may say that it is in millions.
    context: str = Field(default="", exclude=True, repr=False)


class Computation(BaseModel):
    """A command from a verdict, and what the host found when it ran it again."""

    command: str
    output: str
    #: reproduced: it prints that, from the case's files. calculated: it prints that, and reads no
    #: file. unsupported: neither.
    status: Literal["reproduced", "calculated", "unsupported"] = "unsupported"
    #: Why it is unsupported, or else what the reader should know.
    reason: str | None = None
    #: The files that it opened or, if it opened none, the folders that it listed.
    files_read: list[str] = []
    #: Words and numbers of the output that the command itself supplied, such as labels.
    spelled_out: list[str] = []


class Findings(BaseModel):
    """The evidence of a verdict or of a review's cell, with the result of checking each piece."""

    citations: list[Citation] = []
    computations: list[Computation] = []
    #: Figures in the answer that no evidence backs, as they are written there.
    unbacked_figures: list[str] = []

    @staticmethod
    def of_all(parts: Collection["Findings"]) -> "Findings":
        """Return the findings of several claims together."""
        names = Findings.model_fields
        return Findings(**{n: [each for part in parts for each in getattr(part, n)] for n in names})

    def findings(self) -> dict[str, Any]:
        """Return these fields alone, as keyword arguments for another model that has them."""
        return {name: getattr(self, name) for name in Findings.model_fields}


CellStatus = Literal[
    "verified", "reproduced", "not_found", "unsupported", "unread", "failed", "pending"
]


class Cell(Findings):
    """What the model answered to one question about one row, and what the host found."""

    question: str
    #: verified: every quote is in the row's files. reproduced: it rests on computations alone, and
    #: they print the same again. not_found: the model says that the files have no answer, which
    #: cannot be checked. unsupported: its evidence is missing or failed. unread: no answer was
    #: found, but some or all of the row has no text. failed: the run ended without an answer.
    #: pending: it has not been asked yet.
    status: CellStatus
    #: Rely on it only if the status is `verified` or `reproduced`.
    answer: str | None = None
    #: Why the status is `unsupported`, `unread`, `failed` or `pending`, or else a warning.
    reason: str | None = None
    #: The model's own remarks, which are not checked.
    explanation: str | None = None

    @property
    def is_accepted(self) -> bool:
        return self.status in ("verified", "reproduced", "not_found")


class Ruling(Findings):
    """The result of checking one verdict."""

    verdict: Json
    #: It fits the schema, whatever its evidence is worth.
    well_formed: bool
    problems: list[str] = []
    #: For a review: each answer, checked by itself, by its question's number.
    cells: dict[int, Cell] = {}

    @property
    def accepted(self) -> bool:
        return not self.problems
