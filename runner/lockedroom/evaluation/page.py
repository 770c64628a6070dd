"""The page for an evaluation."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from lockedroom.common.errors import InputError
from lockedroom.evaluation import tables as evaluation
from lockedroom.evaluation.store import Result, read_results
from lockedroom.evaluation.summary import RECORDED, Line, summarise
from lockedroom.reports.html.page import render
from lockedroom.reports.verdict import status_label

LEFT, RIGHT, TOP, BOTTOM = 64, 400, 14, 200


@dataclass(frozen=True)
class Plot:
    """A chart of one measure against the number of files, on a logarithmic axis."""

    title: str
    sizes: list[int]
    ticks: dict[float, str]
    # For each series, each point's size, value, and interval if it has one.
    series: list[list[tuple[int, float, float | None, float | None]]]

    def x(self, size: int, series: int | None = None) -> float:
        span = math.log(self.sizes[-1] / self.sizes[0])
        share = math.log(size / self.sizes[0]) / span if span else 0.5
        # Offset each series, so that equal points do not hide each other.
        nudge = (
            0
            if series is None
            else (series - (len(self.series) - 1) / 2) * min(6, 40 / len(self.series))
        )
        return round(LEFT + 24 + share * (RIGHT - LEFT - 48) + nudge, 1)

    def y(self, value: float) -> float:
        return round(BOTTOM - value / max(self.ticks) * (BOTTOM - TOP), 1)


def evaluation_page(folder: Path, destination: Path) -> str:
    results = list(read_results(folder))
    if not results:
        raise InputError(f"{folder} has no results. `lockedroom eval --out {folder}` makes them.")
    groups = evaluation.by_label(summarise(results))

    def link(result: Result) -> str:
        return "./" + quote(
            os.fsencode(os.path.relpath(folder / (result.trace or ""), destination.parent))
        )

    return render(
        "evaluation.html",
        package="lockedroom.evaluation",
        name=folder.resolve().name,
        groups=groups,
        plots=_plots(list(groups.values())),
        results=sorted(results, key=lambda result: result.run),
        link=link,
        words=evaluation,
        status_label=status_label,
        recorded=RECORDED,
        frame=(LEFT, RIGHT, BOTTOM),
    )


def _plots(groups: list[list[Line]]) -> list[Plot]:
    sizes = sorted({line.files for lines in groups for line in lines if line.files})
    most = max((line.tokens or 0 for lines in groups for line in lines), default=0) or 4
    magnitude = 10 ** math.floor(math.log10(most / 4))
    step = math.ceil(most / 4 / magnitude) * magnitude
    accuracy = [
        [
            (n.files, n.accuracy, n.accuracy_low, n.accuracy_high)
            for n in lines
            if n.files and n.accuracy is not None
        ]
        for lines in groups
    ]
    return [
        Plot("Accuracy", sizes, {n / 4: f"{n * 25}%" for n in range(5)}, accuracy),
        Plot(
            "Tokens for a run",
            sizes,
            {n * step: f"{n * step:,.0f}" for n in range(5)},
            [
                [(n.files, n.tokens, None, None) for n in lines if n.files and n.tokens is not None]
                for lines in groups
            ],
        ),
    ]
