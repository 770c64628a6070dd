from pathlib import Path

import click

from lockedroom.cli import flags
from lockedroom.cli.conventions import subcommand, write_file
from lockedroom.common.text import printable


@subcommand()
@click.argument("path", type=click.Path(path_type=Path))
@click.option("-o", "--out", type=flags.FILE, required=True, help="The HTML file to write.")
@click.option(
    "--no-pictures", is_flag=True, help="Do not draw the pages of quotes. No engine is then needed."
)
def report(path: Path, out: Path, no_pictures: bool) -> None:
    """Make an HTML page of a trace, a comparison or an evaluation.

    PATH is a trace, a file from `compare --out`, or a folder from `eval --out`. The page is one
    file, and works offline.
    """
    from lockedroom.cli.pages import page_for

    page = page_for(path, out, draw_pages=not no_pictures)
    write_file(out, page, inputs=[path, *path.glob("*.json*"), *path.glob("traces/*")])
    click.echo(printable(f"Wrote {out}"))
