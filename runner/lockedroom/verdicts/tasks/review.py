"""A row of a review: several questions, whose answers are checked one by one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from textwrap import indent
from typing import Any

from pydantic import ValidationError

from lockedroom.cases.case import Case
from lockedroom.common.jsonish import Json, dumps
from lockedroom.common.schemas import describe_errors
from lockedroom.common.text import shorten
from lockedroom.records.columns import Column, describe_value
from lockedroom.records.findings import Cell, CellStatus, Findings, Ruling
from lockedroom.verdicts.builtin import Answers, TypedAnswer, TypedAnswers
from lockedroom.verdicts.claim_checker import CheckedClaim, ClaimChecker, findings_of
from lockedroom.verdicts.claims import Statement
from lockedroom.verdicts.schema import PydanticSchema
from lockedroom.verdicts.tasks.question import Task

_REQUEST = """\
Answer each numbered question by itself, with its own evidence, and hand all the answers in
together. They go into a table. A null answer is shown as "not found", so give it only when you have
looked and the files do not say. It needs `searches`, unless you have read every file whole."""
_VALUES = """\
Where a question asks for a `value`, the table is sorted by it, and it is checked with the answer.
Still write the answer in words, with any condition. If the answer has no single value, as when it
is unlimited, a formula or redacted, give a `value` of null."""
WITHDRAWN = "The model first gave an answer that failed its check."
ON_PICTURE = "It rests on the picture of a page, which no text backs."
NOT_FOUND = "No answer was found in the files."


class ReviewTask(Task):
    kind = "review"
    may_abstain = False
    needs_text = True

    def method(self, give_up: str) -> str:
        return super().method("answer null")

    def request(self) -> str:
        parts = [_REQUEST]
        if self.columns:
            parts.append(_VALUES)
        if self.instructions:
            parts.append(f"Instructions for every question:\n{indent(self.instructions, '  ')}")
        return "\n\n".join([*parts, f"Questions:\n{self.question}"])

    def rule(self, verdict: Json, checker: ClaimChecker, earlier: Ruling | None) -> Ruling:
        """Check each answer by itself. The verdict need only correct the `earlier` one."""
        row = _check_row(verdict, self, checker, earlier)
        cells = dict(sorted(row.cells.items()))
        return Ruling(
            verdict={"answers": [row.answers[number] for number in cells]},
            well_formed=bool(cells),
            problems=row.problems,
            cells=cells,
            **Findings.of_all(cells.values()).findings(),
        )


def make_review_task(
    questions: Mapping[int, str],
    _case: Case,
    columns: Mapping[int, Column] | None = None,
    instructions: str | None = None,
) -> Task:
    """`columns` has those of the questions that have a type, by the same numbers."""
    columns, lines = columns or {}, []
    for number, question in questions.items():
        lines.append(f"{number}. {question}")
        if column := columns.get(number):
            currency = ", with its `currency`" if column.type == "amount" else ""
            lines.append(f"   `value`: {column.expected}{currency}")
    return ReviewTask(
        PydanticSchema(TypedAnswers if columns else Answers),
        "\n".join(lines),
        questions=questions,
        columns=columns,
        instructions=instructions,
    )


@dataclass
class _CheckedRow:
    #: The latest answer to each question, as the model wrote it, by the question's number.
    answers: dict[int, Json] = field(default_factory=dict)
    cells: dict[int, Cell] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def _check_row(
    verdict: Json, task: Task, checker: ClaimChecker, earlier: Ruling | None
) -> _CheckedRow:
    questions = task.questions
    given, fault = _by_number(verdict.get("answers"), questions)
    row = _CheckedRow(problems=[fault] if fault else [])
    if earlier:
        row.cells = dict(earlier.cells)
        row.answers = dict(zip(earlier.cells, earlier.verdict["answers"], strict=True))
    checked: dict[int, CheckedClaim | Cell] = {}
    for number, answers in given.items():
        before = row.cells.get(number)
        if not (before and before.is_accepted and answers == [row.answers[number]]):
            column = task.columns.get(number) or Column(question=questions[number])
            checked[number] = _check_answer(column, task.instructions, answers, checker)
    # An answer that the host has passed is judged now, whatever became of the others.
    claims = (each for _, each in sorted(checked.items()) if isinstance(each, CheckedClaim))
    checker.ask_judge(list(claims))
    for number, each in checked.items():
        cell = each if isinstance(each, Cell) else _cell_of(questions[number], each)
        if (before := row.cells.get(number)) and cell.is_accepted:
            cell.reason = _warning_of_change(before, cell) or cell.reason
        row.answers[number], row.cells[number] = given[number][-1], cell
    for number in questions:
        if number not in row.cells:
            row.problems.append(f"Question {number} has no answer.")
        elif not row.cells[number].is_accepted:
            row.problems.append(f"Question {number}: {row.cells[number].reason}")
    if row.problems and any(cell.is_accepted for cell in row.cells.values()):
        row.problems.append("The other answers are kept. Send only these again.")
    return row


def _warning_of_change(before: Cell, now: Cell) -> str | None:
    if not before.is_accepted:
        return WITHDRAWN if now.status == "not_found" else None
    if (before.answer, before.value, before.currency) == (now.answer, now.value, now.currency):
        return before.reason
    # It may be a second thought, or a null for "as before", or a correction with the wrong number.
    first = "not found" if before.answer is None else dumps(shorten(before.answer, 200))
    return f"While correcting other answers, the model changed this one from {first}."


def _by_number(
    answers: Any, questions: Mapping[int, str]
) -> tuple[dict[int, list[Json]], str | None]:
    """Group the answers by question. If their numbers cannot be trusted, return none, and why."""
    if not isinstance(answers, list):
        return {}, "answers: give a list, with an object for each question."
    given: dict[int, list[Json]] = defaultdict(list)
    strays = []
    for answer in answers:
        number = answer.get("question") if isinstance(answer, dict) else None
        if found := next((each for each in questions if str(each) == str(number)), None):
            if answer not in given[found]:
                given[found].append(answer)
        else:
            strays.append(number)
    # A model that counts from 0 would put every answer under the wrong question.
    if strays and len(given) < len(questions):
        known = ", ".join(map(str, questions))
        return {}, f"There is no question {shorten(dumps(strays[0]), 60)}. Use the numbers {known}."
    return given, None


def _check_answer(
    column: Column, instructions: str | None, answers: Sequence[Json], checker: ClaimChecker
) -> CheckedClaim | Cell:
    """Apply the host's rules. An answer of the wrong shape makes no claim, and is a failed cell."""
    try:
        if len(answers) > 1:
            raise ValueError("It has several answers. Give one.")
        answer = _parse_answer(column, answers[0])
    except ValueError as error:
        reason = " ".join(describe_errors(error)) if isinstance(error, ValidationError) else error
        claimed = answers[-1].get("answer")
        text = claimed if isinstance(claimed, str | None) else dumps(claimed)
        return Cell(question=column.question, status="unsupported", answer=text, reason=str(reason))
    lines = [answer.answer or NOT_FOUND, _claim_of_value(column, answer), answer.explanation]
    setting = [column.question]
    if column.choices:
        setting.append(f"The value must be {column.expected}.")
    if instructions:
        setting.append(f"The asker's instructions: {instructions}")
    text, fields = "\n".join(filter(None, lines)), answer.model_dump()
    return checker.check(
        Statement(text, fields, fields, "\n".join(setting), is_not_found=answer.answer is None)
    )


def _parse_answer(column: Column, given: Json) -> TypedAnswer:
    """Raises ValueError."""
    unasked = {} if column.is_typed else {"value": None, "currency": None}
    answer = TypedAnswer.model_validate(given | unasked)
    if column.is_typed and answer.answer is not None and "value" not in given:
        raise ValueError(f"Add `value`: {column.expected}. Give null if it has no single value.")
    if answer.answer is None and answer.value is not None:
        raise ValueError("It has a value and no answer. Give the answer in words too, or neither.")
    if column.type == "amount" and answer.value is not None and "currency" not in given:
        raise ValueError("Add `currency`, such as USD. Give null if the files do not say which.")
    answer.value, answer.currency = column.checked(answer.value, answer.currency)
    return answer


def _claim_of_value(column: Column, answer: TypedAnswer) -> str | None:
    if not column.is_typed or answer.answer is None:
        return None
    if answer.value is None:
        return "No single value can stand for this answer in a table."
    return f"As a single value in a table: {describe_value(answer.value, answer.currency)}"


def _cell_of(question: str, checked: CheckedClaim) -> Cell:
    claim, answer = checked.claim, TypedAnswer.model_construct(**checked.statement.support)
    problems = [*checked.evidence_problems, *checked.problems]
    status: CellStatus
    if problems:
        status = "unsupported"
    elif answer.answer is None:
        status = "not_found"
    else:
        status = "verified" if claim.citations else "reproduced"
    return Cell(
        question=question,
        status=status,
        answer=answer.answer,
        value=answer.value,
        currency=answer.currency,
        reason=" ".join(problems) or (ON_PICTURE if claim.cites_picture else None),
        explanation=answer.explanation or None,
        **findings_of([checked], claim).findings(),
    )
