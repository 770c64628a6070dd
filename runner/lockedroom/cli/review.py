from pathlib import Path
from typing import Any

import click

from lockedroom.cli import flags
from lockedroom.cli.conventions import NOT_ACCEPTED, print_json, subcommand


@subcommand()
@flags.case_argument()
@click.option(
    "--questions",
    type=flags.FILE,
    required=True,
    help="A text file with one question per line, or a TOML file of typed columns.",
)
@flags.out_folder("review")
@click.option(
    "--each", metavar="GLOB", help="Make a row of each match, such as 'deals/*', not of each file."
)
@flags.setting("model")
@flags.endpoint
@flags.checks
@flags.setting("tools")
@flags.batch
@flags.as_json
@flags.setting("shell")
@flags.sandbox
def review(
    case: str,
    questions: Path,
    out: Path,
    each: str | None,
    jobs: int,
    total_tokens: int | None,
    max_cost: float | None,
    ray: str | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Ask every question of every file, and make a table.

    Each row has a sandbox that sees only its files, and each cell is checked separately. Run the
    same command again to resume, or to add new files and questions. Then check and sign off
    the answers with `lockedroom view`.
    """
    from lockedroom.batch.runner import Batch
    from lockedroom.reports.terminal import open_console
    from lockedroom.reviews.reports import show_review
    from lockedroom.reviews.reviewer import run_review

    batch = Batch(out, jobs, total_tokens, ray, max_cost)
    table, written = run_review(case, questions, each, batch, flags.given(options))
    if as_json:
        print_json(table.model_dump(mode="json"))
    show_review(open_console(stderr=as_json), table, written)
    batch.raise_failures()
    if batch.used_up:
        click.echo(f"{batch.used_up} was reached. Raise it to go on.", err=True)
    is_complete = all(cell.is_accepted for row in table.rows for cell in row.cells)
    return 0 if is_complete else NOT_ACCEPTED
