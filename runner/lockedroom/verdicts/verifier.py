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
from lockedroom.verdicts.schema import expects_citations, expects_computations
from lockedroom.verdicts.table import CheckedRow, check_row
from lockedroom.verdicts.task import Task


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
                self.task,
                CitationChecker(self.sources, self.seen, self.store, deadline),
                cache(lambda: stack.enter_context((self.recomputer or _no_recomputer)())),
                deadline,
                self.strict,
                recorded,
            )
            if self.task.kind == "review":
                ruling = self._verify_cells(verdict, checker, earlier)
            else:
                ruling = self._verify_whole(verdict, checker, seconds)
            event["accepted"] = ruling.accepted
            return ruling

    def _verify_whole(self, verdict: Json, checker: EvidenceChecker, seconds: float) -> Ruling:
        schema = self.task.schema
        problems = schema.problems(verdict, seconds)
        problems += [
            f"{name}: that is the field's description. Give its value."
            for name, about in schema.offered.get("properties", {}).items()
            if isinstance(about, dict) and verdict.get(name, "") == about.get("description")
        ]
        well_formed = not problems
        found = checker.check(verdict, self.task.question)
        takes_computations = expects_computations(schema)
        needs_evidence = found.computations or expects_citations(schema) or takes_computations
        if well_formed and needs_evidence and found.is_empty:
            other_way = ", or a computation that reads the files" * takes_computations
            problems.append(f"There is no evidence. Cite a source and a quote{other_way}.")
        return Ruling(
            verdict=verdict,
            well_formed=well_formed,
            **found.findings(),
            problems=problems + found.problems,
        )

    def _verify_cells(
        self, verdict: Json, checker: EvidenceChecker, earlier: Ruling | None
    ) -> Ruling:
        before = CheckedRow()
        if earlier:
            answers = dict(zip(earlier.cells, earlier.verdict["answers"], strict=True))
            before = CheckedRow(answers, earlier.cells)
        row = check_row(verdict, self.task.questions, checker.check, before)
        cells = dict(sorted(row.cells.items()))
        return Ruling(
            verdict={"answers": [row.answers[number] for number in cells]},
            well_formed=bool(cells),
            citations=[each for cell in cells.values() for each in cell.citations],
            computations=[each for cell in cells.values() for each in cell.computations],
            unbacked_figures=[each for cell in cells.values() for each in cell.unbacked_figures],
            problems=row.problems,
            cells=cells,
        )
