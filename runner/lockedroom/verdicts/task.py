"""The question asked about a case, and how its answer is scored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from lockedroom.cases import Case, Manifest
from lockedroom.common.errors import InputError
from lockedroom.common.jsonish import Json, dumps
from lockedroom.records.events import TaskKind
from lockedroom.verdicts.builtin import Answer, Answers, DetectiveVerdict
from lockedroom.verdicts.schema import PydanticSchema, SchemaSource, VerdictSchema, load_schema

_ANSWER_FIELDS: dict[TaskKind, str] = {
    "detective": "verdict.murderer",
    "question": "answer",
    "custom": "answer",
}


@dataclass(frozen=True)
class Task:
    kind: TaskKind
    briefing: str | None
    question: str | None
    schema: VerdictSchema
    # Holds the answer key. None unless the case has a key for this question.
    key: Manifest | None
    # A review's questions, by number. `question` then lists them.
    questions: Mapping[int, str] = field(default_factory=dict)

    def is_correct(self, verdict: Json | None) -> bool | None:
        if self.key is None:
            return None
        answer: Any = verdict
        for name in (self.key.answer_field or _ANSWER_FIELDS[self.kind]).split("."):
            answer = answer.get(name) if isinstance(answer, dict) else None
        return answer is not None and self.key.accepts(
            answer if isinstance(answer, str) else dumps(answer)
        )


def make_task(case: Case, question: str | None, source: SchemaSource | None) -> Task:
    """Build the task. `question` and the schema's `source` replace the case's own.

    Raises InputError.
    """
    if case.manifest is None and question is None and source is None:
        raise InputError(
            f"{case.identity.name} has no case.toml to say what to find out. "
            'Ask something, with --question "...".'
        )
    manifest = case.manifest or Manifest()
    is_own_question = question in (None, manifest.question)
    question = question or manifest.question
    if source is None and is_own_question:
        source = case.schema_path
    kind: TaskKind = "custom" if source is not None else "question" if question else "detective"
    schema = (
        load_schema(source)
        if source is not None
        else PydanticSchema(Answer if question else DetectiveVerdict)
    )
    answer_field = (manifest.answer_field or _ANSWER_FIELDS[kind]).partition(".")[0]
    has_key = manifest.answer is not None and answer_field in schema.offered.get("properties", {})
    return Task(
        kind, manifest.briefing, question, schema, manifest if has_key and is_own_question else None
    )


def make_review_task(questions: Mapping[int, str], _case: Case) -> Task:
    """Build the task of answering several numbered questions, each with its own evidence."""
    listed = "\n".join(f"{number}. {question}" for number, question in questions.items())
    return Task("review", None, listed, PydanticSchema(Answers), None, questions)
