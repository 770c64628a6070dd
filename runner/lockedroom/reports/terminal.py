"""Helpers for terminal output. All text goes through them, so that it is safe to print."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from lockedroom.common.text import printable

# When the output is not a terminal, rich would wrap at 80.
PIPE_WIDTH = 100


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Raise the error, where rich would exit with status 1, which means "not accepted"."""
        self.quiet = True
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")


def open_console(*, stderr: bool = False) -> Console:
    console = _Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, PIPE_WIDTH)
    return console


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Show a progress bar, and yield a function that updates it with `(done, total)`."""
    columns = TextColumn(label), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(
        *columns, console=open_console(stderr=True), redirect_stdout=False, transient=True
    ) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def plain(text: object, style: str = "") -> Text:
    return Text(printable(str(text)), style=style)


def one_line(text: object, style: str = "") -> Text:
    """Collapse text to one line, so that untrusted text cannot pass for a line of our output."""
    return plain(" ".join(str(text).split()), style)


def table(*headings: str) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        grid.add_column(heading, overflow="fold")
    return grid


def hanging(*rows: tuple[Text | str, Text]) -> Table:
    """Lay out labels beside texts, with a hanging indent where a text wraps."""
    grid = Table.grid(padding=(0, 1))
    grid.add_column(no_wrap=True, justify="right")
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid
