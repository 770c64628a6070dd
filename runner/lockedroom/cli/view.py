import getpass
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from lockedroom.cli import flags
from lockedroom.cli.conventions import subcommand


@subcommand()
@click.argument("folder", metavar="DIR", type=flags.FOLDER)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="The port. By default, any free one."
)
@click.option("--name", help="The name to record with decisions. By default, your login.")
@click.option("--case", "moved_to", metavar="PATH", help="The reviewed files, if they have moved.")
@flags.sandbox
def view(folder: Path, port: int, name: str | None, moved_to: str | None, **options: Any) -> None:
    """Check, correct and sign off a review, in your browser.

    DIR is the --out of `lockedroom review`. This prints an address on this machine, and serves the
    review there until Ctrl-C. Decisions are saved at once, in DIR/decisions.jsonl.
    """
    from lockedroom.common.settings import SandboxSettings
    from lockedroom.common.text import well_formed
    from lockedroom.reviews.view.live import LiveReview
    from lockedroom.reviews.view.server import serve

    settings = SandboxSettings.of(flags.given(options))
    person = well_formed((name or "").strip() or getpass.getuser())
    live = LiveReview(folder, person, moved_to and str(Path(moved_to).expanduser().resolve()))

    def announce(address: str) -> None:
        click.echo(address)
        click.echo("Open that address, and keep it to yourself. Ctrl-C stops.", err=True)

    with suppress(KeyboardInterrupt):
        serve(live, settings, port, announce)
