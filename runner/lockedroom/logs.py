"""Diagnostics. Warnings are notes for the user; the rest is quiet unless asked for.

Everything goes to the standard logger `lockedroom`, so an application can route or silence it.
"""

import logging

import structlog
from structlog.typing import EventDict

from lockedroom.text import printable

LOGGER_NAME = "lockedroom"


def _render(_logger: object, _level: str, fields: EventDict) -> str:
    message = fields.pop("event")
    return printable(" ".join([message, *(f"{key}={value!r}" for key, value in fields.items())]))


log: structlog.stdlib.BoundLogger = structlog.wrap_logger(
    logging.getLogger(LOGGER_NAME),
    processors=[structlog.stdlib.filter_by_level, _render],
    wrapper_class=structlog.stdlib.BoundLogger,
)
