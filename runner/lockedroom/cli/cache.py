from contextlib import closing

import click

from lockedroom.cli.conventions import subcommand
from lockedroom.common.errors import SandboxError
from lockedroom.common.settings import show_size
from lockedroom.common.text import counted, printable, shorten


@subcommand()
@click.option("--clear", is_flag=True, help="Delete the text and the copies. Runs keep theirs.")
@click.option("--clear-images", is_flag=True, help="Remove the images that are not in use.")
def cache(clear: bool, clear_images: bool) -> None:
    """Show or clear the text of documents, the copies of folders, and the built images."""
    from lockedroom.cases.screening import kept
    from lockedroom.documents.cache import MAX_SIZE, DocumentCache

    documents = DocumentCache()
    if clear:
        documents.clear()
        kept.trim(0)
    count, size = documents.usage()
    click.echo(
        f"{counted(count, 'document')}, {show_size(size)} of at most "
        f"{show_size(MAX_SIZE)}, in {documents.path}"
    )
    count, size = kept.usage()
    click.echo(
        f"Copies of {counted(count, 'folder')}, {show_size(size)} of at most "
        f"{show_size(kept.MAX_SIZE)}, in {kept.kept_folder()}"
    )
    try:
        _show_images(clear=clear_images)
    except SandboxError as error:
        if clear_images:
            raise
        click.echo(printable(f"The images cannot be listed. {error}"), err=True)


def _show_images(*, clear: bool) -> None:
    from lockedroom.runtime.docker.engine import connect
    from lockedroom.runtime.docker.image import built_images, remove_images

    with closing(connect()) as engine:
        if clear:
            remove_images(engine, built_images(engine))
        images = built_images(engine)
    total = f"{counted(len(images), 'image')}, {show_size(sum(each.size for each in images))}"
    click.echo(f"{total}, still in use" if clear and images else total)
    for image in images:
        line = f"  {image.name:32} {show_size(image.size):>9}  {shorten(image.adds, 60)}"
        click.echo(printable(line.rstrip()))
