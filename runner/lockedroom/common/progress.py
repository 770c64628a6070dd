"""Reporting the progress of long work. It is shown only where the command line has asked."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar

#: Takes how many are done, and of how many.
Report = Callable[[int, int], None]

#: Opens a progress bar with a label. Worker threads do not inherit it, and so show none.
open_bar: ContextVar[Callable[[str], AbstractContextManager[Report]] | None] = ContextVar(
    "open_bar", default=None
)


@contextmanager
def showing(label: str) -> Iterator[Report]:
    """Yield a function to report to. The bar appears at its first call."""
    opener = open_bar.get()
    bars: list[Report] = []
    with ExitStack() as stack:

        def report(done: int, total: int) -> None:
            if opener and not bars:
                bars.append(stack.enter_context(opener(label)))
            for bar in bars:
                bar(done, total)

        yield report
