from pathlib import Path
from typing import Any

import click

from lockedroom.cli import flags
from lockedroom.cli.conventions import NOT_ACCEPTED, print_json, subcommand


@subcommand()
@click.argument("trace", type=flags.FILE)
@flags.moved_case
@flags.as_json
@flags.setting("shell")
@flags.workspace
@flags.sandbox
def replay(trace: Path, moved_to: str | None, as_json: bool, **options: Any) -> int:
    """Run TRACE's tool calls again, and recheck its verdicts.

    No model is called. Exits with 1 unless the verdict is still accepted.
    """
    from lockedroom.agent import replay as experiment
    from lockedroom.records.trace import read_trace
    from lockedroom.reports.replay import show_replay
    from lockedroom.reports.terminal import open_console

    replayed = experiment.replay(read_trace(trace), flags.given(options), moved_to)
    if as_json:
        print_json(replayed.model_dump(mode="json"))
    else:
        show_replay(open_console(), replayed)
    return 0 if replayed.holds else NOT_ACCEPTED
