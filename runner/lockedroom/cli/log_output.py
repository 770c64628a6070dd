"""Where a command's notes and events go: stderr, and `--log-file`."""

import logging
import sys
from collections.abc import Iterable
from pathlib import Path

from lockedroom.common.errors import InputError
from lockedroom.common.logs import EVENTS, NOTES, log


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress bar replaces it, to keep notes above itself.
        print(record.getMessage(), file=sys.stderr, flush=True)


class _ToFile(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """Say so once and stop logging, as a full disk should not end a run."""
        EVENTS.removeHandler(self)
        log.warning(f"Cannot write {self.baseFilename}, so the log ends here. {sys.exception()}")


def start_logging(verbose: bool, log_file: Path | None, arguments: Iterable[object]) -> None:
    """Raises InputError if `log_file` cannot be opened, or is one of the command's `arguments`."""
    stderr = _ToStderr(logging.DEBUG if verbose else logging.WARNING)
    NOTES.setLevel(stderr.level)
    NOTES.handlers, NOTES.propagate = [stderr], False
    if log_file is None:
        return
    if any(isinstance(each, Path) and each.resolve() == log_file.resolve() for each in arguments):
        raise InputError(f"This command already uses {log_file}. Choose another --log-file.")
    try:
        log_file.parent.mkdir(parents=True, exist_ok=True)
        EVENTS.handlers = [_ToFile(log_file, encoding="utf-8")]
    except OSError as error:
        raise InputError(
            f"Cannot write {log_file}: {error.strerror}. Choose another --log-file."
        ) from None
    EVENTS.setLevel(logging.DEBUG)
