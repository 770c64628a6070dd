"""What an evaluation's results add up to."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist, fmean

from pydantic import BaseModel

from lockedroom.experiments.evaluation.store import Result

Z = NormalDist().inv_cdf(0.975)
RECORDED = "recorded (a replay)"


class Line(BaseModel):
    """Runs that failed on infrastructure, or did not fit, are in none of the figures after them."""

    model: str
    shell: str
    tools: str
    # None for the line over every size.
    files: int | None
    cases: int
    runs: int
    errors: int
    did_not_fit: int
    accepted: int
    accuracy: float | None
    accuracy_low: float | None
    accuracy_high: float | None
    verified_citations: float | None
    evidence_recall: float | None
    steps: float | None
    tokens: float | None
    tokens_estimated: bool
    seconds: float | None


@dataclass
class _Tally:
    cases: set[str] = field(default_factory=set)
    counts: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    marks: dict[str, list[bool]] = field(default_factory=lambda: defaultdict(list))
    measures: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def add(self, result: Result) -> None:
        self.cases.add(result.case)
        self.counts["runs"] += 1
        if result.status == "error" or result.did_not_fit:
            self.counts["did_not_fit" if result.did_not_fit else "errors"] += 1
            return
        self.counts["accepted"] += result.status == "accepted"
        self.counts["tokens_estimated"] |= result.usage.estimated
        if result.correct is not None:
            self.marks[result.case].append(result.correct)
        self.measures["verified_citations"] += [c.status == "verified" for c in result.citations]
        self.measures["evidence_recall"] += [r for r in [result.evidence_recall] if r is not None]
        self.measures["steps"].append(result.steps)
        self.measures["tokens"].append(result.usage.total_tokens)
        self.measures["seconds"].append(result.seconds)

    def figures(self) -> dict[str, object]:
        counted = ("runs", "errors", "did_not_fit", "accepted", "tokens_estimated")
        averaged = ("verified_citations", "evidence_recall", "steps", "tokens", "seconds")
        interval = accuracy(list(self.marks.values())) if self.marks else (None, None, None)
        return {
            "cases": len(self.cases),
            **{name: self.counts[name] for name in counted},
            **{
                name: fmean(self.measures[name]) if self.measures[name] else None
                for name in averaged
            },
            **dict(zip(("accuracy", "accuracy_low", "accuracy_high"), interval, strict=True)),
        }


def accuracy(marks_by_case: Sequence[Sequence[bool]]) -> tuple[float, float, float]:
    """The mean over cases, with a 95% Wilson interval whose n is the number of cases.

    Repeats of one case are not independent. A case's mean varies no more than a single run's mark
    would, so counting each case once errs on the wide side.
    """
    share, count = fmean(map(fmean, marks_by_case)), len(marks_by_case)
    centre = share + Z**2 / (2 * count)
    spread = Z * math.sqrt(share * (1 - share) / count + Z**2 / (4 * count**2))
    scale = 1 + Z**2 / count
    return share, max(0, (centre - spread) / scale), min(1, (centre + spread) / scale)


def summarise(results: Iterable[Result]) -> list[Line]:
    """For each model, shell and tool set: a line over all its runs, then one for each size."""
    tallies: dict[tuple[str, str, str, int], _Tally] = defaultdict(_Tally)
    for result in results:
        for files in (0, result.files):
            tallies[result.model or RECORDED, result.shell, result.tools, files].add(result)
    return [
        Line.model_validate(
            {"model": model, "shell": shell, "tools": tools, "files": files or None}
            | tally.figures()
        )
        for (model, shell, tools, files), tally in sorted(tallies.items())
    ]
