"""An evaluation's summary, as a table and as CSV."""

import csv
import io
from collections import Counter

from rich.console import Console

from lockedroom.evaluation.summary import Line
from lockedroom.models.prices import show_dollars
from lockedroom.reports.claims import UNJUDGED
from lockedroom.reports.spreadsheet import csv_safe
from lockedroom.reports.terminal import one_line, table

HEADINGS = (
    "Files",
    "Runs",
    "Accuracy (95%)",
    "Wrong",
    "Abstained",
    "Verified",
    "Recall",
    "Steps",
    "Tokens",
    "Cached",
    "Cost",
    "Time",
    "Unfit",
    "Errors",
)
LEGEND = (
    "Verified: the share of citations that passed the check. "
    "Recall: the share of the answer key's evidence that was cited. "
    "Unfit: runs that overflowed the model's context. Errors: runs whose engine or endpoint "
    "failed. Neither counts in any other figure. Tokens marked ~ are estimated. "
    "Cost: a run's mean, at list prices."
)


def label(line: Line) -> str:
    return f"{line.model} · {line.shell} · {line.tools}"


def cells(line: Line) -> list[str]:
    def show(value: float | None, template: str) -> str:
        return "" if value is None else template.format(value)

    interval = (
        "" if line.accuracy is None else f" ({line.accuracy_low:.0%}-{line.accuracy_high:.0%})"
    )
    return [
        show(line.files, "{:,}") or "all",
        str(line.runs),
        show(line.accuracy, "{:.0%}") + interval,
        str(line.wrong),
        str(line.abstained),
        show(line.verified_citations, "{:.0%}"),
        show(line.evidence_recall, "{:.0%}"),
        show(line.steps, "{:.1f}"),
        show(line.tokens, "~{:,.0f}" if line.tokens_estimated else "{:,.0f}"),
        f"{line.cached_tokens / line.tokens:.0%}" if line.cached_tokens and line.tokens else "",
        "" if line.cost is None else show_dollars(line.cost),
        show(line.seconds, "{:.1f} s"),
        str(line.did_not_fit),
        str(line.errors),
    ]


def describe_check(line: Line) -> str:
    """Say how often the check let a wrong answer pass, and how often it refused a right one."""
    passed = "Passed" if line.unjudged or not line.accepted else "Accepted"
    parts = [f"{passed}: {line.accepted:,}."]
    if line.accuracy is not None:
        parts = [
            f"{passed}: {line.accepted:,}, of which {line.accepted_wrong:,} wrong.",
            f"Right answers refused: {line.refused_right:,}, of which "
            f"{line.refused_right_changed:,} then changed or withdrawn.",
        ]
    if line.refused_right_recovered:
        parts.append(f"Right answers that passed at a later try: {line.refused_right_recovered:,}.")
    if line.unjudged:
        parts.append(f"Not judged: {line.unjudged:,}. {UNJUDGED}")
    return " ".join(parts)


def by_label(lines: list[Line]) -> dict[str, list[Line]]:
    """Group the lines by label. A group with one case size omits its identical overall line."""
    counts = Counter(map(label, lines))
    return {
        name: [line for line in lines if label(line) == name and (line.files or count > 2)]
        for name, count in counts.items()
    }


def show_summary(console: Console, lines: list[Line]) -> None:
    for name, own in by_label(lines).items():
        console.print(one_line(name, "bold"))
        # Without its empty columns, the table fits more terminals.
        columns = [c for c in zip(HEADINGS, *map(cells, own), strict=True) if any(c[1:])]
        headings, *rows = zip(*columns, strict=True)
        grid = table(*headings)
        for row in rows:
            grid.add_row(*row)
        console.print(grid)
        console.print(describe_check(own[0]), "\n")
    console.print(LEGEND, style="dim")


def as_csv(lines: list[Line]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(Line.model_fields)
    writer.writerows([_csv_value(value) for _, value in line] for line in lines)
    return text.getvalue()


def _csv_value(value: object) -> object:
    if isinstance(value, str):
        return csv_safe(value)
    return round(value, 6 if abs(value) < 0.01 else 4) if isinstance(value, float) else value
