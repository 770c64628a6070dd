"""What every subcommand does alike: errors, signals, diagnostics and JSON."""

import json
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from types import FrameType
from typing import Any

import click

from lockedroom.cli.help import CommandWithHeadings, OptionWithHeading
from lockedroom.cli.log_output import start_logging
from lockedroom.common import progress
from lockedroom.common.errors import InputError, LockedRoomError, describe_error
from lockedroom.common.text import printable

NOT_ACCEPTED = 1
INTERRUPTED = 130
# As a shell reports a program that SIGPIPE ended.
OUTPUT_CLOSED = 141


class Command(CommandWithHeadings):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += [
            OptionWithHeading(
                ["-v", "--verbose"],
                heading="Other",
                is_flag=True,
                help="Log diagnostics to stderr.",
            ),
            OptionWithHeading(
                ["--log-file"],
                heading="Other",
                type=click.Path(dir_okay=False, path_type=Path),
                help="Append timed events to this file, as JSON Lines.",
            ),
        ]

    def invoke(self, ctx: click.Context) -> None:
        verbose, log_file = ctx.params.pop("verbose"), ctx.params.pop("log_file")
        progress.open_bar.set(_progress_bar)
        for ending in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(ending) != signal.SIG_IGN:
                signal.signal(ending, _as_ctrl_c)
        for stream in (sys.stdout, sys.stderr):
            if hasattr(stream, "reconfigure"):
                stream.reconfigure(errors="replace")
        try:
            start_logging(verbose, log_file, ctx.params.values())
            status = super().invoke(ctx)
            sys.stdout.flush()
            ctx.exit(status or 0)
        except OSError as error:
            _complain(f"Error: {describe_error(error)}", error)
            ctx.exit(
                OUTPUT_CLOSED if isinstance(error, BrokenPipeError) else InputError.exit_status
            )
        except LockedRoomError as error:
            _complain(f"Error: {error}", error)
            ctx.exit(error.exit_status)
        except (KeyboardInterrupt, click.Abort) as error:
            _complain("Interrupted.", error)
            ctx.exit(INTERRUPTED)


def _progress_bar(label: str) -> AbstractContextManager[progress.Report]:
    from lockedroom.reports.terminal import progress_bar

    return progress_bar(label)


def _as_ctrl_c(number: int, frame: FrameType | None) -> None:
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(number, frame)


def _complain(message: str, error: BaseException) -> None:
    with suppress(OSError):
        click.echo(printable("\n".join([message, *getattr(error, "__notes__", ())])), err=True)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            # Python would try again as it exits, and then change the status.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def subcommand(name: str | None = None) -> Callable[[Callable[..., int | None]], click.Command]:
    """The function returns the exit status, or None for 0."""
    return click.command(name, cls=Command)


def write_file(path: Path, text: str, *, inputs: Sequence[Path | None]) -> None:
    if any(source and source.resolve() == path.resolve() for source in inputs):
        raise InputError(f"{path} is this command's input. Choose another --out.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from None


def print_json(value: object) -> None:
    # ASCII only, so that no control character reaches a terminal raw.
    click.echo(json.dumps(value, indent=2).replace("\x7f", "\\u007f"))
