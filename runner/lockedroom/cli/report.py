from pathlib import Path

import click

from lockedroom.cli import flags
from lockedroom.cli.conventions import subcommand, write_file
from lockedroom.common.text import printable


@subcommand()
@click.argument("path", type=click.Path(path_type=Path))
@click.option("-o", "--out", type=flags.FILE, required=True, help="The HTML file to write.")
def report(path: Path, out: Path) -> None:
    """Make an HTML page of a trace, a comparison or an evaluation.

    PATH is a trace, a file from `compare --out`, or a folder from `eval --out`. The page is one
    file, and works offline.
    """
    from lockedroom.cli.pages import page_for

    write_file(
        out, page_for(path, out), inputs=[path, *path.glob("*.json*"), *path.glob("traces/*")]
    )
    click.echo(printable(f"Wrote {out}"))
