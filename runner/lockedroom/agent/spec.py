"""What defines a run, and how that is written in its trace."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from lockedroom.cases import Case
from lockedroom.common.errors import InputError
from lockedroom.common.jsonish import Json
from lockedroom.common.settings import RunSettings
from lockedroom.models import prices, providers
from lockedroom.models.providers import Endpoint
from lockedroom.models.rate_limit import RateLimiter
from lockedroom.models.secrets import real_keys
from lockedroom.records.events import (
    FOLLOW_UP_FORMAT,
    ResumeEvent,
    StartEvent,
)
from lockedroom.records.trace import Trace
from lockedroom.records.writer import Listener
from lockedroom.runtime.workspace import WorkOutputs
from lockedroom.verdicts.tasks.question import Task

installed_version = functools.cache(version)
_OF_EACH_QUESTION = {
    "lockedroom",
    "settings",
    "kind",
    "question",
    "questions",
    "columns",
    "instructions",
    "text",
    "verdict_schema",
    "replayed",
    "given_as_code",
}


@dataclass(frozen=True)
class RunSpec:
    """Everything that defines one run, apart from its model."""

    case: Case
    task: Task
    settings: RunSettings
    trace_path: Path | None = None
    listener: Listener | None = None
    replayed: bool = False
    given_as_code: Sequence[str] = ()
    # The trace of the run that this one continues.
    earlier: Trace | None = None
    outputs: WorkOutputs = field(default_factory=WorkOutputs)
    # False for the runs of a batch, of which only the verdicts are wanted.
    saves_work: bool = True
    # The agent, if it is not ours.
    program: Sequence[str] = ()
    secrets: Sequence[str] = field(default_factory=real_keys, repr=False)
    # `task` is a new question, which comes after those in `earlier`.
    is_follow_up: bool = False
    # The model that judges the claims or, for a replay, the run whose findings are used again.
    judge: Endpoint | Trace | None = None
    # Shared by the runs of a batch.
    limiter: RateLimiter | None = None

    def __post_init__(self) -> None:
        self.outputs.check()
        needs_sandbox = self.settings.workspace or self.outputs != WorkOutputs()
        if needs_sandbox and self.settings.tools in ("objects", "none"):
            raise InputError(
                f"--tools {self.settings.tools} has no /workspace. "
                "Use --tools shell, or leave out --workspace, --patch and --save."
            )

    def judged_by(self, judge: Endpoint | None) -> "RunSpec":
        """Return this run with that judge, if there is one. Raises InputError."""
        if judge is None:
            return self
        if self.settings.max_cost:
            prices.require_price(judge)
        return replace(self, judge=judge, secrets=[*self.secrets, *real_keys(judge)])

    def first_event(self) -> StartEvent | ResumeEvent:
        if self.earlier is None:
            return self._start_event()
        if not self.is_follow_up:
            return ResumeEvent(settings=public_settings(self.settings))
        # What describes the case stays as the first question recorded it.
        new = self._start_event().model_dump(include=_OF_EACH_QUESTION)
        return self.earlier.start.model_copy(update=new | {"format": FOLLOW_UP_FORMAT})

    def _start_event(self) -> StartEvent:
        return StartEvent(
            lockedroom=installed_version("lockedroom"),
            settings=public_settings(self.settings),
            case=self.case.identity,
            kind=self.task.kind,
            question=self.task.question,
            verdict_schema=self.task.schema.original,
            replayed=self.replayed,
            given_as_code=list(self.given_as_code),
            program=list(self.program),
            questions=dict(self.task.questions),
            columns=dict(self.task.columns),
            instructions=self.task.instructions,
            text=self.task.text,
        )


def public_settings(settings: RunSettings) -> Json:
    address = settings.base_url and providers.public_address(settings.base_url)
    return {**settings.model_dump(mode="json"), "base_url": address}
