"""Choosing the reader for a request, and turning its failure into a gap."""

import errno
import importlib
import sys
from pathlib import Path
from typing import IO, Any

from extractors import database, picture
from extractors.result import Full, Result, Unreadable

# The module that reads each kind. The names come from runner/lockedroom/documents/kinds.py.
READERS = {
    "PDF": "extractors.pdf",
    "mail": "extractors.mail",
    "HTML": "extractors.web",
    "image": "extractors.scans",
}
# Files of the other kinds are often misnamed, so one module tells them apart by content.
OFFICE = "extractors.office"
# These say nothing about the file, so they must not be cached as its fault.
SHORTAGES = (errno.ENOSPC, errno.ENOMEM, errno.EAGAIN, errno.EMFILE)


def import_readers() -> None:
    """Import what this image has the libraries for, so that no file's process has to."""
    for name in (*READERS.values(), OFFICE, "extractors.outlook"):
        try:
            importlib.import_module(name)
        except ModuleNotFoundError:
            # A later import then fails in the same way, and does not look in scratch space.
            sys.modules[name] = None  # type: ignore[assignment]


def run(request: dict[str, Any], path: Path, reply: IO[bytes]) -> None:
    if request["job"] == "picture":
        picture.answer(request, path, reply)
        return
    result = Result()
    try:
        if request["job"] == "ocr":
            importlib.import_module(READERS["image"]).read_pages(path, request["pages"], result)
        elif request["kind"] == "SQLite":
            database.read(path, result, request["log_size"])
        else:
            importlib.import_module(READERS.get(request["kind"], OFFICE)).read(path, result)
    except Full:
        pass
    except ModuleNotFoundError:
        result = Result()
        result.needs_libraries = True
    except MemoryError:
        raise
    except Exception as error:
        if request["job"] == "ocr" or getattr(error, "errno", None) in SHORTAGES:
            raise
        # What was read before the failure may be wrong too.
        result = Result()
        result.gap("", _reason(error, request["kind"]))
    result.write(reply)


def _reason(error: Exception, kind: str) -> str:
    if isinstance(error, Unreadable):
        return str(error)
    return f"it is damaged, or is a form of {kind} file that is not read ({type(error).__name__})"
