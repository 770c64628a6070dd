"""Diagnostics. Warnings are notes for the user; the rest is quiet unless asked for.

Everything goes to the standard logger `lockedroom`, so an application can route or silence it.
"""

import logging

from lockedroom.common.text import printable


class _Printable(logging.Filter):
    """Messages quote files, models and engines, none of which may drive the terminal."""

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = printable(record.getMessage()), None
        return True


log = logging.getLogger("lockedroom")
log.addFilter(_Printable())
