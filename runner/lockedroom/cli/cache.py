import click

from lockedroom.cli.conventions import subcommand
from lockedroom.common.text import counted


@subcommand()
@click.option("--clear", is_flag=True, help="Empty it. Runs that are under way keep their text.")
def cache(clear: bool) -> None:
    """Show or clear the cache of text extracted from documents."""
    from lockedroom.common.settings import show_size
    from lockedroom.documents.cache import MAX_SIZE, DocumentCache

    documents = DocumentCache()
    if clear:
        documents.clear()
    count, size = documents.usage()
    click.echo(
        f"{counted(count, 'document')}, {show_size(size)} of at most "
        f"{show_size(MAX_SIZE)}, in {documents.path}"
    )
