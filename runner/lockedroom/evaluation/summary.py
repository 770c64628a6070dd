"""Summary statistics for an evaluation's results."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist, fmean

from pydantic import BaseModel

from lockedroom.evaluation.store import Result

Z = NormalDist().inv_cdf(0.975)
RECORDED = "recorded (a replay)"


class Line(BaseModel):
    """One row of the summary.

    Runs counted in `errors` or `did_not_fit` are left out of all the fields after those.
    """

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
    #: Both count against accuracy. A wrong run gave a verdict that misses the key.
    abstained: int
    wrong: int
    #: The mean of a run, as `tokens` is, and part of it.
    cached_tokens: float | None
    #: The mean in US dollars, over the runs whose whole cost is known.
    cost: float | None
    #: Of the accepted runs: those that no judge ruled on, and those that miss the key.
    unjudged: int
    accepted_wrong: int
    #: Runs that gave a right answer, and did not end with one accepted.
    refused_right: int
    #: Of those, the runs that went on to another answer or abstained.
    refused_right_changed: int
    #: Runs whose right answer was refused, and accepted at a later try.
    refused_right_recovered: int


@dataclass
class _Tally:
    cases: set[str] = field(default_factory=set)
    counts: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    scores: dict[str, list[bool]] = field(default_factory=lambda: defaultdict(list))
    measures: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def add(self, result: Result) -> None:
        self.cases.add(result.case)
        self.counts["runs"] += 1
        if result.status == "error" or result.did_not_fit:
            self.counts["did_not_fit" if result.did_not_fit else "errors"] += 1
            return
        self.counts["accepted"] += result.status == "accepted"
        self.counts["abstained"] += result.abstained
        self.counts["wrong"] += result.correct is False and result.verdict is not None
        self._add_errors_of_check(result)
        self.counts["tokens_estimated"] |= result.usage.estimated
        if result.correct is not None:
            self.scores[result.case].append(result.correct)
        self.measures["verified_citations"] += [c.status == "verified" for c in result.citations]
        self.measures["evidence_recall"] += [r for r in [result.evidence_recall] if r is not None]
        self.measures["steps"].append(result.steps)
        self.measures["tokens"].append(result.usage.total_tokens)
        self.measures["cached_tokens"].append(result.usage.cached_tokens)
        if result.usage.cost is not None and not result.usage.cost_is_partial:
            self.measures["cost"].append(result.usage.cost)
        self.measures["seconds"].append(result.seconds)

    def _add_errors_of_check(self, result: Result) -> None:
        if result.status == "accepted":
            self.counts["unjudged"] += not result.judged
            self.counts["accepted_wrong"] += result.correct is False
        if result.status == "accepted" and result.correct:
            self.counts["refused_right_recovered"] += result.right_refusals > 0
        elif result.correct or result.right_refusals:
            self.counts["refused_right"] += 1
            self.counts["refused_right_changed"] += not result.correct

    def figures(self) -> dict[str, object]:
        counted = (
            "runs",
            "errors",
            "did_not_fit",
            "accepted",
            "tokens_estimated",
            "abstained",
            "wrong",
            "unjudged",
            "accepted_wrong",
            "refused_right",
            "refused_right_changed",
            "refused_right_recovered",
        )
        averaged = (
            "verified_citations",
            "evidence_recall",
            "steps",
            "tokens",
            "cached_tokens",
            "cost",
            "seconds",
        )
        interval = accuracy(list(self.scores.values())) if self.scores else (None, None, None)
        return {
            "cases": len(self.cases),
            **{name: self.counts[name] for name in counted},
            **{
                name: fmean(self.measures[name]) if self.measures[name] else None
                for name in averaged
            },
            **dict(zip(("accuracy", "accuracy_low", "accuracy_high"), interval, strict=True)),
        }


def accuracy(scores_by_case: Sequence[Sequence[bool]]) -> tuple[float, float, float]:
    """Return the mean accuracy over cases, and the bounds of its 95% Wilson interval.

    The interval's n is the number of cases, since repeats of one case are not independent. A case's
    mean varies no more than a single run's score would, so this errs on the wide side.
    """
    share, count = fmean(map(fmean, scores_by_case)), len(scores_by_case)
    centre = share + Z**2 / (2 * count)
    spread = Z * math.sqrt(share * (1 - share) / count + Z**2 / (4 * count**2))
    scale = 1 + Z**2 / count
    return share, max(0, (centre - spread) / scale), min(1, (centre + spread) / scale)


def summarise(results: Iterable[Result]) -> list[Line]:
    """Summarise each model, shell and tool set: one line overall, then one for each case size."""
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
