from pathlib import Path
from typing import Any

import click

from lockedroom.cli import flags
from lockedroom.cli.conventions import NOT_ACCEPTED, print_json, subcommand, write_file
from lockedroom.common.settings import RunSettings
from lockedroom.common.text import counted


@subcommand("eval")
@flags.case_argument("cases", metavar="CASE...", nargs=-1, required=True)
@flags.out_folder("evaluation")
@flags.setting("model", multiple=True)
@flags.endpoint
@flags.setting("shell", multiple=True)
@flags.setting("tools", multiple=True)
@click.option(
    "--repeats", type=flags.POSITIVE, default=1, metavar="N", help="Runs of each combination."
)
@flags.batch
@flags.task
@flags.as_json
@flags.workspace
@flags.sandbox
def eval_(
    cases: tuple[str, ...],
    out: Path,
    repeats: int,
    jobs: int,
    total_tokens: int | None,
    max_cost: float | None,
    ray: str | None,
    schema: Path | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Score every combination of case, model, shell and tool set.

    --model, --shell and --tools may each be given several times. To resume, run the same command
    again.
    """
    from lockedroom.batch.runner import Batch
    from lockedroom.evaluation.evaluate import evaluate
    from lockedroom.evaluation.plan import Plan
    from lockedroom.evaluation.store import read_results
    from lockedroom.evaluation.summary import summarise
    from lockedroom.evaluation.tables import as_csv, show_summary
    from lockedroom.reports.terminal import open_console, progress_bar

    models, shells, tool_sets = (options.pop(axis) for axis in ("model", "shell", "tools"))
    settings = RunSettings.of(flags.given(options))
    plan = Plan(
        settings,
        models or [None],
        shells or [settings.shell],
        tool_sets or [settings.tools],
        repeats,
    )
    batch = Batch(out, jobs, total_tokens, ray, max_cost)
    with progress_bar("Runs") as progress:
        left = evaluate(plan, cases, schema, batch, progress)

    lines = summarise(read_results(out))
    write_file(out / "summary.csv", as_csv(lines), inputs=[])
    if as_json:
        print_json([line.model_dump() for line in lines])
    else:
        show_summary(open_console(), lines)
    batch.raise_failures()
    if left:
        click.echo(
            f"{batch.used_up} left {counted(left, 'run')} undone. Raise it to go on.", err=True
        )
    return NOT_ACCEPTED if left else 0
