"""A comparison, laid out for a terminal."""

from rich.console import Console

from lockedroom.common.text import counted, shorten
from lockedroom.compare.results import DIFFERENCE_KINDS, Comparison
from lockedroom.reports.diffs import show_diff
from lockedroom.reports.terminal import one_line, plain, table

KIND_STYLES = {"silent": "bold red", "loud": "yellow", "unstable": "magenta", "cosmetic": "cyan"}
MAX_ERRORS_SHOWN = 4


def show_comparison(console: Console, comparison: Comparison) -> None:
    summary = comparison.summary
    console.print(one_line(f"{counted(summary.total, 'command')} on {comparison.case}", "bold"))
    grid = table("Shell", "Version", "Time", *DIFFERENCE_KINDS)
    for name, shell in summary.shells.items():
        counts = (str(shell.kinds.get(kind, "")) for kind in DIFFERENCE_KINDS)
        grid.add_row(name, one_line(shell.version), f"{shell.seconds:.2f} s", *counts)
    console.print(grid)
    for caveat in comparison.caveats():
        console.print(one_line(caveat, "bold red" if summary.nothing_compared else "yellow"))
    errors = {c.command: f.stderr for c, _, f in comparison.findings() if f.failed_on_both}
    for command, error in list(errors.items())[:MAX_ERRORS_SHOWN]:
        console.print(one_line(f"Failed on both: {shorten(command, 100)}", "bold"))
        if error:
            console.print(one_line(shorten(error, 200)))
    if comparison.unseen_citations == []:
        console.print(
            "\nEvery cited quote that the real shell showed was shown on the emulator too."
        )
    for unseen in comparison.unseen_citations or ():
        quoted = f"“{unseen.quote}” ({unseen.source})"
        console.print(
            one_line(f"On {unseen.emulator} the model would not have seen {quoted}.", "red")
        )
    for entry, name, finding in comparison.findings():
        if finding.kind == "same":
            continue
        console.print(
            f"\n{finding.kind} on {name}: {finding.detail}", style=KIND_STYLES[finding.kind]
        )
        console.print(plain(f"$ {shorten(entry.command, 400)}", "bold"))
        if finding.first_divergence:
            console.print(one_line(f"First to diverge: {finding.first_divergence}"))
        if finding.kind == "loud":
            console.print(one_line(shorten(finding.stderr, 200), "yellow"))
        elif finding.kind != "cosmetic":
            show_diff(
                console, finding.diff, "real", "again" if finding.kind == "unstable" else name
            )
