"""Verifying a whole verdict: its shape and its evidence."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from typing import Protocol

from lockedroom.common.jsonish import Json
from lockedroom.common.logs import timed
from lockedroom.common.settings import CHECKS_VERSION, SandboxSettings
from lockedroom.documents.catalog import Sources
from lockedroom.documents.pages import PageDrawer
from lockedroom.objects import ObjectStore
from lockedroom.records.findings import Citation, Computation, Ruling
from lockedroom.verdicts.citations import CitationChecker
from lockedroom.verdicts.claim_checker import ClaimChecker, findings_of
from lockedroom.verdicts.claims import Statement
from lockedroom.verdicts.computations import Recompute
from lockedroom.verdicts.evidence import EvidenceChecker
from lockedroom.verdicts.judge import Judge
from lockedroom.verdicts.pictures import PagePictures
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
    seen: ResultsSeen = field(default_factory=ResultsSeen)
    judge: Judge | None = None
    #: An unbacked figure rejects the verdict.
    strict: bool = True
    version: int = CHECKS_VERSION
    #: For the sandboxes that draw pages.
    settings: SandboxSettings = field(default_factory=SandboxSettings)

    def verify(
        self,
        verdict: Json,
        seconds: float = math.inf,
        recorded: Sequence[Citation] = (),
        earlier: Ruling | None = None,
    ) -> Ruling:
        """Check a verdict. What the host cannot check within `seconds` is unsupported.

        An `observed` citation in `recorded` stands in for one whose source cannot now be read. A
        review's verdict need only correct the `earlier` one. Raises ModelError if the judge fails.
        """
        with timed("ruling") as event, self._checker(seconds, recorded) as checker:
            ruling = self.task.rule(verdict, checker, earlier)
            event["accepted"] = ruling.accepted
            return ruling

    def verify_abstention(self, abstention: Json, seconds: float) -> Ruling:
        """Check that the files do not settle the question. It is never a well-formed verdict."""
        text = f"No answer was found in the files. {abstention['reason']}"
        statement = Statement(text, abstention, question=self.task.question, is_not_found=True)
        with timed("ruling") as event, self._checker(seconds, ()) as checker:
            checked = checker.check(statement)
            checker.ask_judge([checked])
            problems = [*checked.evidence_problems, *checked.problems]
            event["accepted"] = not problems
        found = findings_of([checked], checked.claim)
        return Ruling(verdict=abstention, well_formed=False, problems=problems, **found.findings())

    @contextmanager
    def _checker(self, seconds: float, recorded: Sequence[Citation]) -> Iterator[ClaimChecker]:
        deadline, schema = time.monotonic() + seconds, self.task.schema
        with ExitStack() as stack:
            pictures = PagePictures(
                self.sources, lambda: stack.enter_context(PageDrawer(self.settings))
            )
            evidence = EvidenceChecker(
                schema,
                self.sources,
                CitationChecker(
                    self.sources, self.seen, self.store, deadline, pictures if self.judge else None
                ),
                cache(lambda: stack.enter_context((self.recomputer or _no_recomputer)())),
                deadline,
                recorded,
            )
            yield ClaimChecker(
                schema, self.sources, self.seen, evidence, self.judge, self.strict, self.version
            )
