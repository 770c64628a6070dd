"""Checking one quote against its source."""

import posixpath
import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from lockedroom.cases import Case
from lockedroom.cases.exclusions import is_trace
from lockedroom.settings import CASE_FILES
from lockedroom.text import as_text
from lockedroom.verdicts.quotes import MIN_LETTERS, find_quote, is_trivial
from lockedroom.verdicts.sightings import Sightings

MAX_QUOTE = 5000
MAX_SOURCE = 1000
_LINE_SUFFIX = re.compile(r"(:\d+(-\d+)?|#L\d+(-L?\d+)?)$")
_MEMBER_SEPARATOR = re.compile(r"!/?|::?|/")


class Citation(BaseModel):
    """A quote from a verdict, and what the host found."""

    source: str
    quote: str
    #: verified: the host found it in the source. observed: the host cannot read that kind of
    #: source, and saw it in a command's output. unsupported: neither.
    status: Literal["verified", "observed", "unsupported"]
    #: Why it is unsupported.
    reason: str | None = None
    #: The source's file, relative to the case.
    file: str | None = None
    line: int | None = None
    #: The text before the quote, the quote as the source has it, and the text after.
    passage: tuple[str, str, str] | None = None
    #: The first step whose result showed it.
    step: int | None = None


class Unsupported(Exception):
    """Holds the reason, worded for the model."""


def check_citation(source: str, quote: str, case: Case, sightings: Sightings) -> Citation:
    citation = Citation(source=source, quote=quote, status="unsupported")
    try:
        if is_trivial(quote):
            raise Unsupported(
                f"The quote is too short: give {MIN_LETTERS} or more letters or digits."
            )
        if len(quote) > MAX_QUOTE:
            raise Unsupported(f"The quote is longer than {MAX_QUOTE:,} characters.")
        path, member = _resolve(source, case, sightings)
        if path.stat().st_mtime > case.opened_at and is_trace(str(path)):
            raise Unsupported("The source is this run's own trace.")
        citation.file = path.relative_to(case.root).as_posix()
        with path.open("rb") as file:
            text = as_text(file)
            if text is None:
                citation.step = _observe(citation.file, member, quote, sightings)
                citation.status = "observed"
                return citation
            found = None if member else find_quote(quote, text)
        if found is None:
            with path.open("rb") as file:
                if (
                    not member
                    and (text := as_text(file))
                    and find_quote(quote, text, whole_words=False)
                ):
                    raise Unsupported(
                        "The quote starts or ends inside a word or number. Extend it."
                    )
            raise Unsupported(_why_absent(citation.file, member, quote))
    except Unsupported as reason:
        citation.reason = str(reason)
    except OSError as error:
        citation.reason = f"The source cannot be read: {error.strerror}."
    else:
        citation.status, citation.line, citation.passage = "verified", found.line, found.passage
        citation.step = next((sighting.step for sighting in sightings.showing(quote)), None)
    return citation


def _resolve(source: str, case: Case, sightings: Sightings) -> tuple[Path, str]:
    """The case's file that `source` names, and the member of it that the rest of `source` does."""
    absolute = sightings.origin(posixpath.normpath(posixpath.join(CASE_FILES, source.strip())))
    if not absolute.startswith(CASE_FILES + "/") or len(source) > MAX_SOURCE:
        raise Unsupported(
            f"The source is not a file under {CASE_FILES}. "
            "For a file inside an archive, write archive.zip/path/to/file."
        )
    relative = absolute.removeprefix(CASE_FILES + "/")
    if path := case.find(relative) or case.find(_LINE_SUFFIX.sub("", relative)):
        return path, ""
    for separator in _MEMBER_SEPARATOR.finditer(relative):
        if path := case.find(relative[: separator.start()]):
            return path, relative[separator.end() :]
    raise Unsupported(f"There is no such file. Give its whole path from {CASE_FILES}.")


def _observe(file: str, member: str, quote: str, sightings: Sightings) -> int:
    if sightings.was_written(quote):
        raise Unsupported(
            "You wrote this text in a call yourself. Quote a longer passage, as printed."
        )
    if member and not sightings.mentions(member):
        raise Unsupported(f"No call or result named {member}. List the archive, and give its path.")
    was_opened = sightings.was_named(file)
    for sighting in sightings.showing(quote):
        if sighting.names(file) or (member and was_opened and sighting.names(member)):
            return sighting.step
    raise Unsupported(f"The quote is not in the output of any call that named {member or file}.")


def _why_absent(file: str, member: str, quote: str) -> str:
    if member:
        return f"{file} is a text file. Give its path alone as the source."
    if "\ufffd" in quote:
        return f"The quote is garbled: {file} is not UTF-8. Read it with the file-reading tool."
    return f"The quote is not in {file}. Copy one unbroken passage exactly, with no '...'."
