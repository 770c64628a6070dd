import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from lockedroom.cli import flags
from lockedroom.cli.conventions import print_json, subcommand
from lockedroom.common.errors import InputError
from lockedroom.common.settings import MAX_OUTPUT, SandboxSettings
from lockedroom.common.text import as_text, printable

if TYPE_CHECKING:
    from lockedroom.runtime.session import SandboxSession


@subcommand("exec")
@flags.case_argument(required=False)
@click.option("-c", "--command", "commands", multiple=True, help="A command to run. Repeatable.")
@flags.as_json
@flags.workspace
@flags.work_outputs
@flags.setting("shell")
@flags.sandbox
def exec_(
    case: str | None,
    commands: tuple[str, ...],
    as_json: bool,
    patch: Path | None,
    save: Path | None,
    **options: Any,
) -> None:
    """Run commands by hand in one sandbox.

    With no -c, commands come from a prompt, or from stdin, one per line. A command's own status is
    shown on stderr, and does not become this program's. Output to a pipe or a file is exact, up to
    --max-output, whose default for a file is 16,000,000.
    """
    from lockedroom.documents.session import open_session
    from lockedroom.runtime.workspace import WorkOutputs

    outputs = WorkOutputs(patch, save)
    outputs.check()
    given = flags.given(options)
    if not as_json and _is_file(sys.stdout):
        given.setdefault("max_output", MAX_OUTPUT)
    with open_session(case, SandboxSettings.of(given)) as box, box.saving_work(outputs):
        if not commands and not as_json and sys.stdin.isatty():
            _converse(box)
        elif as_json:
            print_json(
                [{"command": c, **asdict(box.run(c))} for c in commands or _piped_commands()]
            )
        else:
            for command in commands or _piped_commands():
                _run_and_show(box, command)


def _is_file(stream: TextIO) -> bool:
    try:
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except OSError:
        return False


def _piped_commands() -> Iterator[str]:
    text = as_text(io.BytesIO(sys.stdin.buffer.read()))
    if text is None:
        raise InputError("stdin is not text. Give one command per line, or use -c.")
    return (line.rstrip("\n") for line in text if line.strip())


def _converse(box: "SandboxSession") -> None:
    # Importing it gives input() editing and a history.
    with suppress(ImportError):
        import readline  # noqa: F401

    click.echo("End a line with \\ to continue it. Ctrl-D exits.", err=True)
    while True:
        try:
            command = input("lockedroom$ ")
            while command.endswith("\\"):
                command += "\n" + input("> ")
        except EOFError:
            click.echo()
            return
        except KeyboardInterrupt:
            click.echo()
            continue
        if command.strip() == "exit":
            return
        try:
            _run_and_show(box, command)
        except KeyboardInterrupt:
            click.echo()


def _run_and_show(box: "SandboxSession", command: str) -> None:
    limit = box.settings.max_output
    result = box.run_raw(command)
    stdout, is_cut = result.stdout.limited(limit)
    is_terminal = sys.stdout.isatty()
    click.echo(printable(stdout.decode(errors="replace")) if is_terminal else stdout, nl=False)
    click.echo(printable(result.as_text(limit).stderr), nl=False, err=True)
    for remark in [*result.notes, *([f"status {result.exit_code}"] if result.exit_code else [])]:
        click.secho(f"[{remark}]", dim=True, err=True)
    if is_cut and not is_terminal:
        click.secho(
            f"WARNING: the output was cut. The command wrote "
            f"{result.stdout.total:,} bytes, and --max-output is {limit:,}. Raise that, or write "
            "to /workspace and use --save.",
            fg="red",
            bold=True,
            err=True,
        )
