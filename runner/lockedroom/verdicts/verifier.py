"""Verifying a whole verdict: its shape and its evidence."""

import math
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field
from functools import cache
from typing import Protocol

from lockedroom.common.jsonish import Json
from lockedroom.common.logs import timed
from lockedroom.documents.catalog import Sources
from lockedroom.objects import ObjectStore
from lockedroom.records.findings import Citation, Computation, Ruling
from lockedroom.verdicts.citations import CitationChecker
from lockedroom.verdicts.computations import Recompute
from lockedroom.verdicts.evidence import EvidenceChecker
from lockedroom.verdicts.results_seen import ResultsSeen
from lockedroom.verdicts.tasks.question import Task


class Recomputer(Protocol):
    def __call__(self) -> AbstractContextManager[Recompute]:
        """Get ready to check one verdict's computations."""


def _no_recomputer() -> AbstractContextManager[Recompute]:
    reason = "This run has no tool that could run it again. Cite quotes instead."
    return nullcontext(
        lambda command, output, _: Computation(command=command, output=output, reason=reason)
    )


@dataclass(frozen=True)
class Verifier:
    sources: Sources
    task: Task
    store: ObjectStore | None = None
    recomputer: Recomputer | None = None
    #: An unbacked figure rejects the verdict.
    strict: bool = False
    seen: ResultsSeen = field(default_factory=ResultsSeen)

    def verify(
        self,
        verdict: Json,
        seconds: float = math.inf,
        recorded: Sequence[Citation] = (),
        earlier: Ruling | None = None,
    ) -> Ruling:
        """Check a verdict. What cannot be checked within `seconds` is unsupported.

        An `observed` citation in `recorded` stands in for one whose source cannot now be read. A
        review's verdict need only correct the `earlier` one.
        """
        deadline = time.monotonic() + seconds
        with timed("ruling") as event, ExitStack() as stack:
            checker = EvidenceChecker(
                self.task.schema,
                CitationChecker(self.sources, self.seen, self.store, deadline),
                cache(lambda: stack.enter_context((self.recomputer or _no_recomputer)())),
                deadline,
                self.strict,
                recorded,
            )
            ruling = self.task.rule(verdict, checker, earlier)
            event["accepted"] = ruling.accepted
            return ruling
