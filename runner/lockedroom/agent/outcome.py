"""How a run ended."""

from pathlib import Path

from lockedroom.common.errors import describe_error
from lockedroom.common.jsonish import Json
from lockedroom.records.events import AbstainEvent, EndEvent, Status
from lockedroom.records.findings import Findings, Ruling
from lockedroom.records.trace import Trace, read_trace
from lockedroom.records.turns import Usage
from lockedroom.verdicts.tasks.question import Task


class Outcome(Findings):
    """The result of `investigate` or `verify`, and what `--json` prints."""

    status: Status
    #: Why the status is not `accepted`.
    reason: str | None = None
    #: The last verdict that fitted the schema. Rely on it only if the status is `accepted`.
    verdict: Json | None = None
    #: The model said that the files do not settle it. `reason` is then the model's.
    abstained: bool = False
    #: Whether it matches the answer key. None if there is no key.
    correct: bool | None = None
    #: The model's turns came from a recording.
    replayed: bool = False
    #: Like `usage`, it counts this question alone, and none before it.
    steps: int = 0
    usage: Usage = Usage()
    trace: Path | None = None
    #: The files and pages that had no text, such as `lease.pdf, page 3`.
    unread: list[str] = []

    @classmethod
    def of(cls, trace: Trace) -> "Outcome":
        """Return the outcome of the trace's last question."""
        end = trace.end or ending(
            trace, None, "The run was killed, or is still going.", failed=True
        )
        fields = end.model_dump(exclude={"event", "time", "exit_code"})
        return cls(
            **fields,
            replayed=trace.start.replayed,
            trace=trace.path,
            unread=list(map(str, trace.unread)),
        )

    @classmethod
    def of_error(cls, error: BaseException) -> "Outcome":
        """Return the outcome of the run that raised `error`, from its trace if it began one."""
        if path := getattr(error, "trace", None):
            return cls.of(read_trace(path))
        return cls(status="error", reason=describe_error(error))


def status_of(ruling: Ruling | None) -> Status:
    if ruling is None or not ruling.well_formed:
        return "no_verdict"
    return "accepted" if ruling.accepted else "ungrounded"


def ending(
    trace: Trace, task: Task | None, reason: str | None, *, failed: bool = False
) -> EndEvent:
    abstention = None if failed else trace.abstention
    ruling = None if abstention else trace.best_ruling
    verdict = ruling.verdict if ruling else None
    found = trace.all(AbstainEvent)[-1] if abstention else ruling or Findings()
    if ruling and ruling.is_final and not reason:
        reason = " ".join(ruling.problems) or None
    return EndEvent(
        status="error" if failed else status_of(ruling),
        reason=abstention or reason,
        abstained=bool(abstention),
        verdict=verdict,
        **found.findings(),
        correct=task.is_correct(verdict) if task and not failed else None,
        steps=trace.current.steps,
        usage=trace.current.usage,
    )
