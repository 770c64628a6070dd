"""How a run of a program ended."""

from pydantic import BaseModel, Field

from lockedroom.agent.outcome import Outcome
from lockedroom.records.events import TaskKind


class CheckResult(BaseModel):
    """How the `check` command ended, on the returned patch."""

    command: str
    exit_code: int
    #: It was ended at the deadline, and `exit_code` is 124.
    timed_out: bool
    #: Its stdout and stderr together, with the middle dropped if they are over `max_output`.
    output: str

    def summary(self) -> str:
        if self.timed_out:
            return "The check did not end in time. Raise --deadline."
        if self.exit_code:
            return f"The check failed with status {self.exit_code}."
        return "The check passed."


class ProgramOutcome(Outcome):
    """The result of `run`, and what its `--json` prints."""

    #: The program exited with 0, any check passed, and any verdict that was asked for is accepted.
    succeeded: bool = False
    #: The program's exit status. None if it never ran.
    exit_code: int | None = None
    check: CheckResult | None = None
    #: The paths in the patch.
    changed: list[str] = []
    #: The id of the saved work, if there is any.
    work: str | None = None
    #: What the program printed, unless it was shown as it came.
    output: str = ""
    #: The kind of verdict that was asked for, if any.
    asked_for: TaskKind | None = Field(default=None, exclude=True)
