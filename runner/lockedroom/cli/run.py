import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lockedroom.cli import flags
from lockedroom.cli.conventions import NOT_ACCEPTED, Command, print_json
from lockedroom.common.errors import InputError, LockedRoomError
from lockedroom.common.settings import CODING_DEFAULTS
from lockedroom.common.text import counted, printable

if TYPE_CHECKING:
    from lockedroom.programs.outcome import ProgramOutcome

CHANGES_SHOWN = 200


class CommandWithProgram(Command):
    """Takes all that follows `--` as the program, since CASE before it is optional."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for option in self.params:
            if isinstance(option, click.Option) and option.name in CODING_DEFAULTS:
                default = f"[default: {CODING_DEFAULTS[option.name]}]"
                option.help = re.sub(r"\[default: .*\]", default, option.help or "")

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["program"] = args[end + 1 :]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- PROGRAM [ARG]...]"]


@click.command(cls=CommandWithProgram)
@flags.case_argument(required=False)
@click.option(
    "--agent", metavar="NAME", help="claude, codex, opencode, aider, mini, or a TOML file."
)
@click.option("--task", metavar="TEXT", help="What --agent should do. Without it, it asks you.")
@click.option(
    "--setup",
    metavar="COMMAND",
    help="Install the project's dependencies first. This command has the network.",
)
@click.option("--check", metavar="COMMAND", help="Run this on the patch, in a clean sandbox.")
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
    agent: str | None,
    task: str | None,
    setup: str | None,
    check: str | None,
    schema: Path | None,
    allow_hosted: bool,
    trace: Path | None,
    as_json: bool,
    patch: Path | None,
    save: Path | None,
    resume: str | None,
    **options: Any,
) -> int:
    """Run a coding agent, or your own program, in the sandbox.

    It has no network and no key. Its model calls go through a gateway on the host, to --model.
    With --question or --schema, the verdict that it writes is checked.
    """
    from lockedroom.cli.console import LiveConsole
    from lockedroom.programs.job import Job
    from lockedroom.programs.outcome import ProgramOutcome
    from lockedroom.programs.recipe import Recipe
    from lockedroom.programs.running import run_program
    from lockedroom.runtime.workspace import WorkOutputs

    # Given a task, some agents would still wait for the end of a pipe that nobody closes.
    console = LiveConsole(stdout_is_reserved=as_json, passes_piped_input=task is None)
    try:
        job = Job(
            case=case,
            program=program,
            agent=None if agent is None else Recipe.load(agent),
            task=task,
            setup=setup,
            check=check,
            schema=schema,
            trace=trace,
            outputs=WorkOutputs(patch, save),
            allow_hosted=allow_hosted,
        )
        if job.agent and task is None and not console.has_terminal:
            raise InputError("With no terminal, --agent needs a --task.")
        outcome = run_program(job, flags.given(options), console, resume)
    except (LockedRoomError, KeyboardInterrupt) as error:
        if as_json:
            print_json(ProgramOutcome.of_error(error).model_dump(mode="json"))
        raise
    if as_json:
        print_json(outcome.model_dump(mode="json"))
    _summarise(outcome)
    return 0 if outcome.succeeded else NOT_ACCEPTED


def _summarise(outcome: "ProgramOutcome") -> None:
    from lockedroom.reports.terminal import one_line, open_console
    from lockedroom.reports.verdict import show_outcome, show_spending

    console, check = open_console(stderr=True), outcome.check
    if check and check.output:
        click.echo(printable(check.output.rstrip()), err=True)
    if outcome.changed:
        console.print(f"Changed {counted(len(outcome.changed), 'file')}:", style="bold")
        for name in outcome.changed[:CHANGES_SHOWN]:
            console.print("", one_line(name), sep="  ", soft_wrap=True)
        if len(outcome.changed) > CHANGES_SHOWN:
            console.print(f"  and more. To see all: lockedroom work diff {outcome.work}")
    if outcome.asked_for:
        show_outcome(console, outcome, outcome.asked_for)
    else:
        show_spending(console, outcome)
    if check and not check.exit_code:
        console.print(check.summary(), style="bold green")
    # Without an accepted verdict, the reason has been shown along with the status.
    if outcome.reason and (not outcome.asked_for or outcome.status == "accepted"):
        console.print(one_line(outcome.reason, "bold red"), soft_wrap=True)
