import io
import shlex
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lockedroom.cli import flags
from lockedroom.cli.conventions import NOT_ACCEPTED, print_json, subcommand
from lockedroom.common.errors import InputError, LockedRoomError
from lockedroom.common.text import printable

if TYPE_CHECKING:
    from lockedroom.records.turns import ToolCall

PROMPT = "> "


@subcommand()
@flags.case_argument(required=False)
@flags.setting("model")
@flags.endpoint
@flags.task
@flags.setting("tools")
@flags.budget
@flags.option("Model", "--approve", is_flag=True, help="Ask before each tool call.")
@flags.option(
    "Question",
    "--resume",
    type=flags.FILE,
    metavar="TRACE",
    help="Continue an unfinished run. With --question, ask a follow-up to a finished one.",
)
@flags.option(
    "Question",
    "--interactive",
    is_flag=True,
    help="After each answer, prompt for another question.",
)
@flags.as_json
@flags.trace
@flags.workspace
@flags.work_outputs
@flags.setting("shell")
@flags.sandbox
def investigate(
    case: str | None,
    schema: Path | None,
    approve: bool,
    resume: Path | None,
    interactive: bool,
    trace: Path | None,
    as_json: bool,
    patch: Path | None,
    save: Path | None,
    **options: Any,
) -> int:
    """Have a model answer a question about CASE, and check it.

    With no --model, a bundled case's recorded run is replayed against a live shell.
    """
    from lockedroom.agent.investigation import Investigation
    from lockedroom.agent.outcome import Outcome
    from lockedroom.records.trace import read_trace
    from lockedroom.reports.live import LiveView
    from lockedroom.reports.terminal import open_console
    from lockedroom.reports.verdict import show_outcome
    from lockedroom.runtime.workspace import WorkOutputs

    console = open_console(stderr=as_json)
    view = LiveView(console, read_trace(resume).start if resume else None)
    outcome, is_showing = None, False
    try:
        if interactive:
            _require_terminal()
        investigation = Investigation(
            case,
            flags.given(options),
            trace=trace,
            resume_from=resume,
            approve=_approve if approve else None,
            outputs=WorkOutputs.of(patch, save),
            listener=view,
        )
        with closing(investigation):
            if interactive:
                investigation.require_model()
            while interactive or outcome is None:
                question = None
                if interactive and investigation.needs_question:
                    question = _next_question(may_use_stdout=not as_json)
                    if not question:
                        break
                outcome = investigation.ask(question, schema, is_last=not interactive)
                schema, is_showing = None, True
                if as_json:
                    print_json(outcome.model_dump(mode="json"))
                show_outcome(console, outcome, view.kind)
                is_showing = False
    except (LockedRoomError, KeyboardInterrupt, OSError) as error:
        failed = Outcome.of_error(error)
        if as_json and not is_showing:
            print_json(failed.model_dump(mode="json"))
        if failed.trace and read_trace(failed.trace).steps:
            again = ["--resume", str(failed.trace)]
            if approve:
                again.append("--approve")
            if interactive:
                again.append("--interactive")
            error.add_note(f"To go on from here: lockedroom investigate {shlex.join(again)}")
        raise
    return 0 if outcome and outcome.status == "accepted" else NOT_ACCEPTED


def _require_terminal() -> None:
    if not (isinstance(sys.stdin, io.TextIOWrapper) and sys.stdin.isatty()):
        raise InputError(
            "--interactive needs a terminal to read questions from. In a script, ask each "
            'follow-up with --resume TRACE --question "...".'
        )
    sys.stdin.reconfigure(errors="replace")


def _next_question(may_use_stdout: bool) -> str:
    """Prompt for a question. An empty line or the end of input gives an empty one."""
    click.echo("\nAsk a question, or press Enter to end.", err=True)
    try:
        if may_use_stdout and sys.stdout.isatty():
            # Importing it gives `input` line editing and history.
            with suppress(ImportError):
                import readline  # noqa: F401
            return input(PROMPT).strip()
        click.echo(PROMPT, nl=False, err=True)
        return input().strip()
    except EOFError:
        click.echo(err=True)
        return ""


def _approve(call: "ToolCall") -> bool:
    """Show the whole call, however long, and ask. The end of input refuses."""
    from lockedroom.reports.steps import describe_call

    shown = printable(describe_call(call.name, call.arguments)).replace("\n", "\n  │ ")
    click.echo(f"  │ {shown}\nRun this? [y/N] ", nl=False, err=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
