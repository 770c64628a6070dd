from pathlib import Path
from typing import Any

import click

from lockedroom.cli import flags
from lockedroom.cli.conventions import NOT_ACCEPTED, print_json, subcommand, write_file


@subcommand()
@flags.case_argument()
@click.argument("verdict", metavar="VERDICT.json", type=flags.FILE)
@flags.task
@flags.setting("model", "The model that judges each claim. With none, no claim is judged.")
@flags.endpoint
@flags.option("Output", "-o", "--out", type=flags.FILE, help="Also write an HTML report here.")
@flags.setting("deadline", "Time limit for the check.")
@flags.setting("tools")
@flags.as_json
@flags.setting("shell")
@flags.sandbox
def verify(
    case: str, verdict: Path, schema: Path | None, out: Path | None, as_json: bool, **options: Any
) -> int:
    """Check anyone's verdict against CASE, with no model.

    Its quotes are looked up, its computations are run in a sandbox, and its figures are looked for
    in that evidence. Exits with 1 unless it is accepted.
    """
    from lockedroom.agent.verification import check_verdict, outcome_of
    from lockedroom.reports.html.trace import trace_page
    from lockedroom.reports.terminal import open_console
    from lockedroom.reports.verdict import show_outcome

    trace = check_verdict(case, verdict, schema, flags.given(options))
    outcome = outcome_of(trace)
    if out:
        write_file(out, trace_page(trace), inputs=[verdict, schema, Path(case)])
    if as_json:
        print_json(outcome.model_dump(mode="json"))
    show_outcome(open_console(stderr=as_json), outcome, trace.start.kind)
    return 0 if outcome.status == "accepted" else NOT_ACCEPTED
