"""Loading a review's questions."""

import os
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeGuard

from pydantic import BaseModel, ConfigDict, ValidationError

from lockedroom.common.errors import InputError
from lockedroom.common.schemas import describe_errors
from lockedroom.common.text import read_text, shorten, well_formed
from lockedroom.documents.kinds import kind_by_content, kind_by_name
from lockedroom.records.columns import Column

MAX_QUESTIONS = 50
MAX_LENGTH = 2000
MAX_INSTRUCTIONS = 20_000

#: The path of a TOML file or of a file with a question on each line, or the questions themselves.
QuestionSource = str | os.PathLike[str] | Sequence[str]

_LIST_MARKER = re.compile(r"^(?:[-*•]|\d+[.)]) ")
# What a spreadsheet adds to a column: quotes around some cells, and the commas of empty columns.
_CELL = re.compile(r'(?:"((?:[^"]|"")*)"|(.*?))[,; ]*')
_TOML_TABLE = re.compile(r"(?m)^[ \t]*\[\[ *columns? *\]\]")


@dataclass(frozen=True)
class Questions:
    columns: list[Column]
    instructions: str | None = None


class _WrittenColumn(Column):
    model_config = ConfigDict(extra="forbid")


class _TomlFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    instructions: str = ""
    column: list[_WrittenColumn] = []


def is_path(source: QuestionSource) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(source, str | os.PathLike)


def load_questions(source: QuestionSource) -> Questions:
    """Raises InputError."""
    if is_path(source):
        name, questions = os.fspath(source), _read(Path(source).expanduser())
    elif isinstance(source, Sequence) and all(isinstance(each, str) for each in source):
        name, questions = "questions=", _untyped(filter(None, map(_tidy, source)))
    else:
        raise InputError("questions= takes a list of strings, or the path of a file of them.")
    columns = questions.columns
    if not columns:
        raise InputError(f"{name} holds no question. Give one on each line, or in each [[column]].")
    if len(columns) > MAX_QUESTIONS:
        raise InputError(
            f"{name} has {len(columns):,} questions, and the limit is {MAX_QUESTIONS}. "
            "Split them between several reviews."
        )
    for number, column in enumerate(columns, 1):
        if fault := _fault_in(column, columns[: number - 1]):
            raise InputError(f"Question {number} of {name} ({shorten(column.heading, 60)}) {fault}")
    return questions


def _fault_in(column: Column, earlier: list[Column]) -> str | None:
    if not column.question:
        return "is empty. Give its `question`."
    if len(column.question) > MAX_LENGTH:
        return f"has more than {MAX_LENGTH:,} characters. Shorten it."
    for number, other in enumerate(earlier, 1):
        if other.question == column.question:
            return f"is the same as question {number}. Remove one of them."
        if other.heading == column.heading:
            return f"has the same label as question {number}. Change one of them."
    if column.heading == "file":
        return "is the heading of the table's first column. Reword it."
    if column.type != "choice":
        return 'has `choices`. Add type = "choice", or remove them.' if column.choices else None
    distinct = {choice.casefold() for choice in column.choices if choice}
    if len(distinct) < max(2, len(column.choices)):
        return 'needs two or more different choices, as in choices = ["Buyer", "Seller"].'
    return None


def _untyped(questions: Iterable[str]) -> Questions:
    return Questions([Column(question=question) for question in questions])


def _read(path: Path) -> Questions:
    kind = kind_by_name(path.name)
    text = "" if kind else read_text(path)
    if kind := kind or kind_by_content(text[:16].encode()):
        raise InputError(
            f"{path} is not plain text ({kind}). Save it as .txt, with a question on each line."
        )
    if path.suffix.lower() == ".toml" or _TOML_TABLE.search(text):
        return _read_toml(path, text)
    return _untyped(_read_lines(path, text))


def _read_toml(path: Path, text: str) -> Questions:
    try:
        written = _TomlFile.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'{path} is not valid TOML: {error}. Put each text in straight quotes: label = "Cap".'
        ) from None
    except ValidationError as error:
        raise InputError(
            f"{path}: {' '.join(describe_errors(error))} It takes `instructions`, and for each "
            "[[column]] a `question`, `label`, `type` and `choices`."
        ) from None
    if len(written.instructions) > MAX_INSTRUCTIONS:
        raise InputError(
            f"The instructions in {path} have over {MAX_INSTRUCTIONS:,} characters. Shorten them."
        )
    columns = [
        Column(
            question=_tidy(each.question),
            label=_tidy(each.label or "") or None,
            type=each.type,
            choices=list(map(_tidy, each.choices)),
        )
        for each in written.column
    ]
    lines = filter(None, map(_tidy, written.instructions.splitlines()))
    return Questions(columns, "\n".join(lines) or None)


def _read_lines(path: Path, text: str) -> list[str]:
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
