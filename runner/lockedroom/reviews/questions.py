"""Loading a review's questions."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import TypeGuard

from lockedroom.common.errors import InputError
from lockedroom.common.text import read_text, shorten, well_formed
from lockedroom.documents.kinds import kind_by_content, kind_by_name

MAX_QUESTIONS = 50
MAX_LENGTH = 2000

#: The path of a file with a question on each line, or the questions themselves.
QuestionSource = str | os.PathLike[str] | Sequence[str]

_LIST_MARKER = re.compile(r"^(?:[-*•]|\d+[.)]) ")
# What a spreadsheet adds to a column: quotes around some cells, and the commas of empty columns.
_CELL = re.compile(r'(?:"((?:[^"]|"")*)"|(.*?))[,; ]*')


def is_path(source: QuestionSource) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(source, str | os.PathLike)


def load_questions(source: QuestionSource) -> list[str]:
    """Return the questions, in order. Raises InputError."""
    if is_path(source):
        name, questions = os.fspath(source), _read(Path(source).expanduser())
    elif isinstance(source, Sequence) and all(isinstance(each, str) for each in source):
        name, questions = "questions=", list(filter(None, map(_tidy, source)))
    else:
        raise InputError("questions= takes a list of strings, or the path of a file of them.")
    if not questions:
        raise InputError(f"{name} holds no question. Give one on each line.")
    if len(questions) > MAX_QUESTIONS:
        raise InputError(
            f"{name} has {len(questions):,} questions, and the limit is {MAX_QUESTIONS}. "
            "Split them between several reviews."
        )
    for number, question in enumerate(questions, 1):
        which = f"Question {number} of {name} ({shorten(question, 60)})"
        if len(question) > MAX_LENGTH:
            raise InputError(f"{which} has more than {MAX_LENGTH:,} characters. Shorten it.")
        if (first := questions.index(question) + 1) < number:
            raise InputError(f"{which} is the same as question {first}. Remove one of them.")
        if question == "file":
            raise InputError(f"{which} is the heading of the table's first column. Reword it.")
    return questions


def _read(path: Path) -> list[str]:
    kind = kind_by_name(path.name)
    text = "" if kind else read_text(path)
    if kind := kind or kind_by_content(text[:16].encode()):
        raise InputError(
            f"{path} is not plain text ({kind}). Save it as .txt, with a question on each line."
        )
    lines = (_tidy(line) for line in text.splitlines())
    # The length is refused later, and the pattern is slow on a long line.
    cells = (line if len(line) > 2 * MAX_LENGTH else _unquoted(line) for line in lines)
    questions = list(filter(None, cells))
    for question in questions if path.suffix.lower() == ".csv" else ():
        if question.startswith('"'):
            raise InputError(
                f"{path} has several columns, or a line break in a cell: {shorten(question, 60)} "
                "Keep one column, with each question on one line."
            )
    # Renumbering a list must not make its questions new ones.
    if all(map(_LIST_MARKER.match, questions)):
        return [_LIST_MARKER.sub("", question) for question in questions]
    return questions


def _unquoted(line: str) -> str:
    match = _CELL.fullmatch(line)
    assert match
    return (match[2] if match[1] is None else match[1].replace('""', '"')).strip()


def _tidy(text: str) -> str:
    # A BOM is left in the middle of files that were joined.
    text = unicodedata.normalize("NFC", well_formed(text)).replace("\ufeff", "")
    return " ".join(text.replace("\0", " ").split())
