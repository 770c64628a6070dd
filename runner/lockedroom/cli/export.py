import json
from pathlib import Path

import click

from lockedroom.cli import flags
from lockedroom.cli.conventions import print_json, subcommand, write_file


@subcommand()
@click.argument("trace", type=flags.FILE)
@click.option(
    "--format",
    type=click.Choice(["atif"]),
    default="atif",
    expose_value=False,
    help="The Agent Trajectory Interchange Format.",
)
@click.option("-o", "--out", type=flags.FILE, help="The file to write.  [default: stdout]")
def export(trace: Path, out: Path | None) -> None:
    """Write TRACE in a format that other tools read."""
    from lockedroom.records.trace import read_trace
    from lockedroom.reports.atif import trajectory

    exported = trajectory(read_trace(trace))
    if out:
        write_file(out, json.dumps(exported, indent=2) + "\n", inputs=[trace])
    else:
        print_json(exported)
