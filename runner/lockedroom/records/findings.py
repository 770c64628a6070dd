"""What the host found when it checked a verdict."""

from collections.abc import Collection
from typing import Any, Literal

from pydantic import BaseModel, Field

from lockedroom.common.jsonish import Json
from lockedroom.records.columns import Value
from lockedroom.records.results import Picture


class Citation(BaseModel):
    """A quote or a page that a verdict cites, and what the host found."""

    source: str
    quote: str
    #: verified: the host found it in the source. observed: only in old traces, for a quote that
    #: was seen in a command's output and not checked against its source. pictured: a page with
    #: no quote, which only the judge can check.
    status: Literal["verified", "pictured", "observed", "unsupported"]
    #: Why it is not verified.
    reason: str | None = None
    #: The case's file that holds the source.
    file: str | None = None
    #: In the file or, for a document, in its text under /case-text. Show people `location`.
    line: int | None = None
    #: The excerpt in three parts: before the quote, the quote as the source has it, and after.
    passage: tuple[str, str, str] | None = None
    #: What the quote leaves out at each ellipsis. It is part of the middle of `passage`.
    left_out: list[str] = []
    #: The step that read the source and showed the quote, if one is known to have.
    step: int | None = None
    #: The source's whole sentence or row.
    excerpt: str | None = None
    #: From 1.
    page: int | None = None
    #: For people: `page 3`, `Fees!C2`, `slide 4`, `line 12`.
    location: str | None = None
    #: The source's text was recognised from a picture, and may be misread.
    ocr: bool = False
    #: For a page with no quote: its picture in the trace, and the SHA-256 of its source.
    picture_id: str | None = None
    digest: str | None = None
    #: What the judge is shown of the page.
    picture: Picture | None = Field(default=None, exclude=True, repr=False)
    #: The page seems to hold a chart, so the quote may be no more than its labels.
    near_chart: bool = Field(default=False, exclude=True)
    #: The source exists and could not be read, so the quote may yet be true.
    unreadable: bool = Field(default=False, exclude=True)
    #: The text that leads up to the quote, where a table may say that it is in millions.
    context: str = Field(default="", exclude=True, repr=False)
    #: What the judge is shown with the excerpt, by name: its heading, its table's header and so on.
    surroundings: dict[str, str] = Field(default={}, exclude=True, repr=False)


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


class Hit(BaseModel):
    """A place where a search found one of its terms."""

    term: str
    source: str
    location: str | None = None
    page: int | None = None
    #: The text around the term.
    excerpt: str


class Search(BaseModel):
    """A search from a verdict, which the host ran over the text of every source."""

    terms: list[str]
    #: The file, folder or pattern that it was limited to.
    within: str | None = None
    #: How many sources were searched.
    files: int = 0
    #: How often any of the terms occurs.
    hits: int = 0
    #: Some of the hits, or all if they are few.
    passages: list[Hit] = []
    #: The files and pages that it could not search, as they have no text.
    unread: list[str] = []
    #: Why it could not be run. It then supports nothing.
    reason: str | None = None


class Evidence(BaseModel):
    """Quotes, computations and searches, each with the result of the host's check."""

    citations: list[Citation] = []
    computations: list[Computation] = []
    searches: list[Search] = []

    @property
    def cites_picture(self) -> bool:
        return any(each.status == "pictured" for each in self.citations)

    def evidence(self) -> dict[str, Any]:
        """Return these fields alone, as keyword arguments for another model that has them."""
        return {name: getattr(self, name) for name in Evidence.model_fields}


Finding = Literal["supported", "contradicted", "insufficient"]


class Claim(Evidence):
    """One thing that a verdict says, with all the evidence that it rests on."""

    text: str
    #: What it answers.
    question: str | None = None
    #: None if its evidence is real, and no judge has said whether it follows.
    finding: Finding | None = None
    reason: str | None = None
    #: The finding is the judge's. Otherwise it is `insufficient`, from the host's own checks.
    judged: bool = False
    #: It says that the files have no answer, and the agent was shown all of their text.
    read_whole: bool = False


class Findings(Evidence):
    """What was found about a verdict, a review's cell or an abstention."""

    #: Figures in the answer that no evidence backs, as they are written there.
    unbacked_figures: list[str] = []
    claims: list[Claim] = []
    #: A judge ruled on every claim. If not, nobody has checked that the answer follows.
    judged: bool = False

    @staticmethod
    def of_all(parts: Collection["Findings"]) -> "Findings":
        """Return the findings of several cells together."""
        lists = Findings.model_fields.keys() - {"judged"}
        joined = {name: [each for part in parts for each in getattr(part, name)] for name in lists}
        return Findings(**joined, judged=bool(parts) and all(part.judged for part in parts))

    def findings(self) -> dict[str, Any]:
        """Return these fields alone, as keyword arguments for another model that has them."""
        return {name: getattr(self, name) for name in Findings.model_fields}


CellStatus = Literal[
    "verified", "reproduced", "not_found", "unsupported", "unread", "failed", "pending", "edited"
]


class Cell(Findings):
    """What the model answered to one question about one row, and what the host found."""

    question: str
    #: verified: every quote is in the row's files. reproduced: it rests on computations alone, and
    #: they print the same again. not_found: the files have no answer, by the host's searches or a
    #: whole reading. unsupported: its evidence is missing or failed, or the judge refused it.
    #: unread: no answer was found, but some or all of the row has no text. failed: the run ended
    #: without an answer. pending: it has not been asked yet. edited: a person changed it in
    #: results.jsonl, so no check applies to it.
    status: CellStatus
    #: Rely on it only if the status is `verified` or `reproduced`.
    answer: str | None = None
    #: In a typed column, unless the answer has no single value, as "Unlimited" has none.
    value: Value | None = None
    #: An amount's ISO code.
    currency: str | None = None
    #: Why the status is `unsupported`, `unread`, `failed` or `pending`, or else a warning.
    reason: str | None = None
    #: The model's own remarks, which are checked with the answer.
    explanation: str | None = None
    #: Stands for the column's type and the table's instructions, when it was asked with any.
    variant: str | None = None
    #: Tells whether a person has changed it since it was written.
    checksum: str | None = None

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
    #: Its problems are the result, as a false sentence is in a fact check, so the run ends.
    is_final: bool = False

    @property
    def accepted(self) -> bool:
        return not self.problems
