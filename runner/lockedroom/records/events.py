"""The events of a trace. Readers ignore fields and events that they do not know."""

from typing import Literal

from pydantic import BaseModel

from lockedroom.common.jsonish import Json
from lockedroom.records.columns import Column
from lockedroom.records.environment import CaseIdentity, ShellIdentity, Unread
from lockedroom.records.findings import Findings, Ruling
from lockedroom.records.results import Picture, ToolResult
from lockedroom.records.turns import Turn, Usage

FORMAT = 1
# Marks the start of a follow-up. A reader of format 1 stops there, where it would otherwise take
# one question's verdict for another's.
FOLLOW_UP_FORMAT = 2

TaskKind = Literal["detective", "question", "custom", "review", "fact_check"]
Status = Literal["accepted", "ungrounded", "no_verdict", "error"]


class Event(BaseModel):
    event: str
    #: Seconds since the Unix epoch, set when it is written.
    time: float = 0


class StartEvent(Event):
    """Begins the trace, and each follow-up question in it."""

    event: Literal["start"] = "start"
    format: int = FORMAT
    lockedroom: str
    settings: Json
    case: CaseIdentity
    kind: TaskKind
    question: str | None
    verdict_schema: Json
    #: The model's turns came from a recording.
    replayed: bool = False
    #: Arguments that were Python objects, which a trace cannot store: `approve`, `schema`.
    given_as_code: list[str] = []
    #: The agent of `lockedroom run`. Its tools' results are only what it told its model.
    program: list[str] = []
    #: For a row of a review: its questions, by number.
    questions: dict[int, str] = {}
    #: Those of them that have a type, and what the user says about the whole table.
    columns: dict[int, Column] = {}
    instructions: str | None = None
    #: For a fact check: the text that is checked.
    text: str | None = None


class ResumeEvent(Event):
    event: Literal["resume"] = "resume"
    settings: Json


class ShellEvent(Event):
    event: Literal["shell"] = "shell"
    shell: ShellIdentity


class DocumentsEvent(Event):
    """Written if the case has anything but plain text."""

    event: Literal["documents"] = "documents"
    #: How many documents and archive members were turned into text.
    read: int
    unread: list[Unread]
    #: The files with text inside archives and mail. None if there are too many, or in an old trace.
    members: list[str] | None = None


class PromptEvent(Event):
    event: Literal["prompt"] = "prompt"
    role: Literal["system", "user"]
    text: str
    #: It tells the model to give its verdict now.
    last_step: bool = False


class TurnEvent(Event):
    event: Literal["turn"] = "turn"
    step: int
    turn: Turn


class PictureEvent(Event):
    """A picture that a model was shown. Later events name it by its id."""

    event: Literal["picture"] = "picture"
    picture: Picture


class ResultEvent(Event):
    event: Literal["result"] = "result"
    step: int
    call_id: str
    tool: str
    #: The arguments that were actually used. An approver may have changed the model's.
    arguments: Json
    #: False for a verdict, and for a call that was malformed or refused.
    ran: bool
    result: ToolResult


class RulingEvent(Event):
    event: Literal["ruling"] = "ruling"
    step: int
    #: None for a verdict that was written as text.
    call_id: str | None
    ruling: Ruling


class JudgeEvent(Event):
    """A request to the judge, and its reply."""

    event: Literal["judge"] = "judge"
    step: int
    model: str
    #: The claims and the evidence, as the judge was given them.
    request: str
    #: The ids of the pictures that came with the request, in order.
    pictures: list[str] = []
    turn: Turn


class AbstainEvent(Findings, Event):
    """The model said that the files do not settle the question."""

    event: Literal["abstain"] = "abstain"
    step: int
    reason: str


class RefusalEvent(Event):
    """The gateway did not pass a program's call on."""

    event: Literal["refusal"] = "refusal"
    reason: str


class ShortenedEvent(Event):
    """From here on the model saw only the start of some results, or not their pictures."""

    event: Literal["shortened"] = "shortened"
    #: Characters kept, by call id.
    kept: dict[str, int] = {}
    #: The ids of the calls whose pictures it no longer saw.
    without_pictures: list[str] = []
    #: The model takes no pictures at all.
    cannot_see: bool = False


class EndEvent(Findings, Event):
    event: Literal["end"] = "end"
    status: Status
    #: Why there is no accepted verdict.
    reason: str | None = None
    verdict: Json | None = None
    abstained: bool = False
    correct: bool | None = None
    steps: int = 0
    usage: Usage = Usage()
    #: The exit status of `program`.
    exit_code: int | None = None


EVENT_TYPES: dict[str, type[Event]] = {
    kind.model_fields["event"].default: kind for kind in Event.__subclasses__()
}
