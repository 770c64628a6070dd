from pathlib import Path

import click

from lockedroom.cli.conventions import subcommand
from lockedroom.common.text import printable


@subcommand()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--seed", type=int, default=0, show_default=True, metavar="N", help="The random seed."
)
@click.option(
    "--files",
    type=int,
    default=17,
    show_default=True,
    metavar="N",
    help="How many files to write: 17 to 100,000.",
)
@click.option(
    "--hops",
    type=int,
    default=3,
    show_default=True,
    metavar="N",
    help="How many facts lead from the clue to the culprit: 1 to 8.",
)
def generate(folder: Path, seed: int, files: int, hops: int) -> None:
    """Write a new mystery, with a known answer, into DIR."""
    from lockedroom.evaluation.generate import writing

    writing.generate(folder, seed, files, hops)
    click.echo(printable(f"Wrote {files:,} files and their case.toml to {folder}"))
