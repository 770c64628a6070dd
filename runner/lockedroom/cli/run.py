from pathlib import Path
from typing import Any

import click

from lockedroom.cli import flags
from lockedroom.cli.conventions import NOT_ACCEPTED, Command, print_json
from lockedroom.common.errors import InputError, LockedRoomError


class CommandWithProgram(Command):
    """Takes all that follows `--` as the program, since CASE before it is optional."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["program"] = args[end + 1 :]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "-- PROGRAM [ARG]..."]


@click.command(cls=CommandWithProgram)
@flags.case_argument(required=False)
@flags.setting("model")
@flags.endpoint
@flags.task
@flags.budget
@flags.option(
    "Model",
    "--allow-hosted",
    is_flag=True,
    help="Pass on hosted tools, URLs and stored ids, through which the agent can reach the web.",
)
@flags.as_json
@flags.trace
@flags.workspace
@flags.option(
    "Output",
    "--resume",
    metavar="ID",
    help="Go on from saved work, with its files and home folder.",
)
@flags.work_outputs
@flags.sandbox
def run(
    case: str | None,
    program: list[str],
    schema: Path | None,
    allow_hosted: bool,
    trace: Path | None,
    as_json: bool,
    patch: Path | None,
    save: Path | None,
    resume: str | None,
    **options: Any,
) -> int:
    """Run your own agent program in the sandbox.

    It has no network and no key. Its model calls go through a gateway on the host, to --model.
    With --question or --schema, the verdict that it writes is checked.
    """
    from lockedroom.cli.console import LiveConsole
    from lockedroom.gateway.program import ProgramOutcome, run_program
    from lockedroom.reports.terminal import open_console
    from lockedroom.reports.verdict import show_outcome, show_spending
    from lockedroom.runtime.workspace import WorkOutputs

    if not program:
        raise InputError("Name the program after --, as in: lockedroom run -- python agent.py")
    try:
        outcome = run_program(
            case,
            program,
            flags.given(options),
            LiveConsole(stdout_is_reserved=as_json),
            schema=schema,
            trace=trace,
            outputs=WorkOutputs(patch, save),
            allow_hosted=allow_hosted,
            resume=resume,
        )
    except (LockedRoomError, KeyboardInterrupt) as error:
        if as_json:
            print_json(ProgramOutcome.of_error(error).model_dump(mode="json"))
        raise
    if as_json:
        print_json(outcome.model_dump(mode="json"))
    console = open_console(stderr=True)
    if outcome.asked_for:
        show_outcome(console, outcome, outcome.asked_for)
    else:
        show_spending(console, outcome)
    lacks_verdict = outcome.asked_for is not None and outcome.status != "accepted"
    if outcome.reason and not lacks_verdict:
        click.echo(outcome.reason, err=True)
    return 0 if outcome.exit_code == 0 and not lacks_verdict else NOT_ACCEPTED
