"""Splitting a file of commands, or a log, into lines of bash and JSON values."""

import importlib
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lockedroom.common.errors import InputError
from lockedroom.common.text import as_text

MAX_SIZE = 512 << 20
_ZSTANDARD = 93
# No bash starts like this, so it is JSON even if it turns out to be broken.
_SURELY_JSON = re.compile(
    r'[\[\s]*\{\s*"[^"\n]*"\s*:|(\[\s*)+"(\\.|[^"\\\n])*"\s*,|\[[ \t]*(\n|\Z)|\["|\[\{'
)
# Both valid JSON and valid bash.
_ALSO_BASH = re.compile(r'true|false|\[ +("[^"]*"|\w+) +\]|\[\[ +("[^"]*"|\w+) +\]\]')
# Left around commands that were pasted from Markdown. It is never a whole command of bash.
_FENCE = re.compile(r"\s*```[\w-]*\s*")
_AFTER_JSON = re.compile(r'[ \t]*(\n|\Z|\{")')


@dataclass(frozen=True)
class Entry:
    """A JSON value, or the text of a line of bash."""

    line: int
    value: object
    is_json: bool


def read_entries(path: Path) -> Iterator[Entry]:
    try:
        with path.open("rb") as file:
            if file.read(4) == b"PK\x03\x04":
                return _inspect_samples(path)
            file.seek(0)
            stream = as_text(file)
            text = stream.read(MAX_SIZE + 1) if stream else None
    except OSError as error:
        reason = error.strerror or "it is a pipe, not a file"
        raise InputError(f"Cannot read {path}: {reason}. Check the path.") from error
    if text is None or len(text) > MAX_SIZE:
        raise InputError(f"{path} is not a text file of at most 512 MB. Check the path.")
    return _entries_in(text, path)


def _entries_in(text: str, path: Path) -> Iterator[Entry]:
    position, number, decoder = 0, 1, json.JSONDecoder()
    while position < len(text):
        end = text.find("\n", position) + 1 or len(text)
        line = text[position:end].removesuffix("\n")
        if not line.strip() or line.lstrip().startswith("#") or _FENCE.fullmatch(line):
            pass
        elif _SURELY_JSON.match(text, start := position + len(line) - len(line.lstrip())):
            try:
                value, end = decoder.raw_decode(text, start)
                if not _AFTER_JSON.match(text, end):
                    raise json.JSONDecodeError("Extra data", text, end)
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"Line {number} of {path} is not valid JSON: {error}. Correct it there."
                ) from None
            yield Entry(number, value, is_json=True)
        else:
            yield _entry_of_line(number, line)
        number += text.count("\n", position, end)
        position = end


def _entry_of_line(number: int, line: str) -> Entry:
    if not _ALSO_BASH.fullmatch(line.strip()):
        with suppress(ValueError, RecursionError):
            return Entry(number, json.loads(line), is_json=True)
    return Entry(number, line, is_json=False)


def _inspect_samples(path: Path) -> Iterator[Entry]:
    """Yield the samples of an Inspect .eval file, which is a zip of JSON files."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {member.filename: member for member in archive.infolist()}
            if not members.keys() & {"header.json", "_journal/start.json"}:
                raise InputError(f"{path} is a zip, but no Inspect log. Give the log inside it.")
            samples = [m for name, m in members.items() if re.fullmatch(r"samples/.+\.json", name)]
            if not samples:
                raise InputError(f"{path} is an Inspect log with no samples. Give another.")
            if any(sample.compress_type == _ZSTANDARD for sample in samples):
                # Inspect installs this, for a Python whose zipfile cannot read Zstandard.
                with suppress(ImportError):
                    importlib.import_module("zipfile_zstd")
            for sample in samples:
                if sample.file_size > MAX_SIZE:
                    raise InputError(f"{path} has a sample of over 512 MB. Give a smaller log.")
                with archive.open(sample) as file:
                    yield Entry(1, json.loads(file.read(MAX_SIZE)), is_json=True)
    except InputError:
        raise
    except NotImplementedError:
        raise InputError(
            f"This Python cannot unpack {path}. Install lockedroom[inspect], "
            "or convert the log with `inspect log convert --to json`."
        ) from None
    # Each kind of compression has errors of its own.
    except Exception as error:
        raise InputError(f"{path} is damaged: {error}. Give a whole copy of the log.") from error
