"""Notes for the user, and timed events for `--log-file`.

structlog hands both to standard loggers, so an application can route or silence them. Its global
configuration is neither read nor changed. Notes go to `lockedroom`, and may quote files. Events go
to `lockedroom.events` as JSON, and must hold no key, command, output or text from a file.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

from lockedroom.common.text import printable

if TYPE_CHECKING:
    from structlog.stdlib import BoundLogger

NOTES = logging.getLogger("lockedroom")
EVENTS = logging.getLogger("lockedroom.events")

#: The run that this thread is working on: its trace's file name, without the suffix.
run_id: ContextVar[str | None] = ContextVar("run_id", default=None)


class _Notes:
    """Warnings are shown to the user. The rest is quiet unless asked for."""

    def debug(self, note: str) -> None:
        _emit(NOTES, logging.DEBUG, note)

    def info(self, note: str) -> None:
        _emit(NOTES, logging.INFO, note)

    def warning(self, note: str) -> None:
        _emit(NOTES, logging.WARNING, note)


log = _Notes()


@contextmanager
def timed(event: str, **fields: object) -> Iterator[dict[str, object]]:
    """Log `event` with the block's duration. The block may add to the fields that it is given."""
    started = time.monotonic()
    try:
        yield fields
    except BaseException as error:
        # Only its class, as its message may quote a file or a server.
        fields["error"] = type(error).__name__
        raise
    finally:
        _emit(EVENTS, logging.DEBUG, event, **fields, seconds=round(time.monotonic() - started, 4))


def _emit(target: logging.Logger, level: int, text: str, **fields: object) -> None:
    if target.isEnabledFor(level):
        # Notes quote files, models and engines, none of which may drive the terminal.
        _wrap(target).bind(run=run_id.get()).log(level, printable(text), **fields)


@cache
def _wrap(target: logging.Logger) -> "BoundLogger":
    # structlog loads rich and asyncio, so a command that logs nothing does not import it.
    from structlog import processors, stdlib

    if target is NOTES:
        return stdlib.BoundLogger(target, [stdlib.render_to_log_kwargs], {})
    stamp = processors.TimeStamper("iso", key="time")
    return stdlib.BoundLogger(target, [stamp, processors.JSONRenderer()], {})
