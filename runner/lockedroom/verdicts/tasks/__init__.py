"""The kinds of task. Each owns its part of the prompt, its schema and its checks."""

from dataclasses import replace

from lockedroom.cases.case import Case
from lockedroom.cases.manifest import Manifest
from lockedroom.common.errors import InputError
from lockedroom.common.jsonish import Json
from lockedroom.records.events import StartEvent
from lockedroom.verdicts.builtin import Answer, DetectiveVerdict
from lockedroom.verdicts.schema import AnySchema, PydanticSchema, SchemaSource, load_schema
from lockedroom.verdicts.tasks.fact_check import make_fact_check_task
from lockedroom.verdicts.tasks.mystery import MysteryTask
from lockedroom.verdicts.tasks.question import CustomTask, Task
from lockedroom.verdicts.tasks.review import make_review_task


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
    if source is not None:
        task: Task = CustomTask(load_schema(source), question, manifest.briefing)
    elif question:
        task = Task(PydanticSchema(Answer), question, manifest.briefing)
    else:
        task = MysteryTask(PydanticSchema(DetectiveVerdict), None, manifest.briefing)
    answer_field = (manifest.answer_field or task.answer_field).partition(".")[0]
    has_field = answer_field in task.schema.offered.get("properties", {})
    has_key = manifest.answer is not None and has_field and is_own_question
    return replace(task, key=manifest) if has_key else task


def task_recorded_in(start: StartEvent, case: Case) -> Task:
    if start.kind == "fact_check":
        return make_fact_check_task(start.text or "")
    if start.kind == "review":
        return make_review_task(start.questions, case, start.columns, start.instructions)
    return make_task(case, start.question, start.verdict_schema if start.kind == "custom" else None)


def task_for_verdict(
    case: Case, verdict: Json, question: str | None, schema: SchemaSource | None
) -> Task:
    """Use the given schema or the case's own. Otherwise go by the verdict's shape."""
    is_accusation, key = "evidenceChain" in verdict, None
    if case.manifest or schema is not None:
        own = make_task(case, question, schema)
        if isinstance(own, CustomTask) or (isinstance(own, MysteryTask) and is_accusation):
            return own
        question, key = own.question, None if isinstance(own, MysteryTask) else own.key
    if is_accusation:
        return MysteryTask(PydanticSchema(DetectiveVerdict), question)
    is_builtin = not PydanticSchema(Answer).problems(verdict, 0)
    return (Task if is_builtin else CustomTask)(AnySchema(), question, key=key)
