import shlex
from pathlib import Path
from typing import Any

import click

from lockedroom.cli import flags
from lockedroom.cli.conventions import NOT_ACCEPTED, print_json, subcommand, write_file
from lockedroom.common.errors import LockedRoomError


@subcommand()
@flags.case_argument()
@click.argument("file", type=flags.FILE)
@flags.task
@flags.setting("model", "The model that checks each claim. With none, no claim is judged.")
@flags.endpoint
@flags.option("Output", "-o", "--out", type=flags.FILE, help="Also write an HTML report here.")
@flags.budget
@flags.setting("tools")
@flags.as_json
@flags.trace
@flags.setting("shell")
@flags.sandbox
def verify(
    case: str,
    file: Path,
    schema: Path | None,
    out: Path | None,
    trace: Path | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Check anyone's verdict or text against CASE.

    FILE is a verdict in JSON, whose evidence is checked, or a text (plain, Markdown, Word or PDF),
    whose quotations are looked up. With --model, each claim is judged too. Exits with 1 unless
    every check passes.
    """
    from lockedroom.agent.outcome import Outcome
    from lockedroom.agent.verification import check_verdict, outcome_of
    from lockedroom.reports.html.trace import trace_page
    from lockedroom.reports.live import LiveView
    from lockedroom.reports.terminal import open_console
    from lockedroom.reports.verdict import show_outcome

    console = open_console(stderr=as_json)
    try:
        checked = check_verdict(case, file, schema, flags.given(options), trace, LiveView(console))
    except (LockedRoomError, KeyboardInterrupt) as error:
        failed = Outcome.of_error(error)
        if failed.trace and failed.steps:
            again = shlex.quote(str(failed.trace))
            error.add_note(f"To go on from here: lockedroom investigate --resume {again}")
        raise
    outcome = outcome_of(checked)
    if out:
        write_file(out, trace_page(checked), inputs=[file, schema, Path(case), outcome.trace])
    if as_json:
        print_json(outcome.model_dump(mode="json"))
    show_outcome(console, outcome, checked.start.kind)
    return 0 if outcome.status == "accepted" else NOT_ACCEPTED
