"""A question, answered in the built-in shape or in the user's own. Other tasks vary it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from lockedroom.cases.manifest import Manifest
from lockedroom.common.jsonish import Json, dumps
from lockedroom.common.settings import CASE_FILES
from lockedroom.common.text import shorten
from lockedroom.records.columns import Column
from lockedroom.records.events import TaskKind
from lockedroom.records.findings import Evidence, Ruling
from lockedroom.verdicts.claim_checker import CheckedClaim, ClaimChecker, findings_of
from lockedroom.verdicts.claims import Statement, split_into_claims
from lockedroom.verdicts.schema import (
    AnySchema,
    VerdictSchema,
    expects_citations,
    expects_computations,
    expects_searches,
)

_METHOD = """\
You answer from the files in {root}, and from nothing else.

Get an overview first, find what matters, and read it in context. Look for anything that
contradicts your answer. If the files do not settle it, {give_up}."""
_FIGURES = """\
Every figure in your answer or its explanation must be in a quote or in a computation's output, and
so must any words that you put in quotation marks."""


@dataclass(frozen=True)
class Task:
    """What the model is asked, the shape of its verdict, and how that is checked and scored."""

    kind: ClassVar[TaskKind] = "question"
    #: The field of the verdict that is compared with the answer key, unless the case names one.
    answer_field: ClassVar[str] = "answer"
    may_abstain: ClassVar[bool] = True
    #: Files with no text are then not worth a model's call.
    needs_text: ClassVar[bool] = False
    #: The last of the rules in the prompt.
    rule_on_figures: ClassVar[str | None] = _FIGURES

    schema: VerdictSchema
    question: str | None = None
    briefing: str | None = None
    #: Holds the answer key. None unless the case has a key for this question.
    key: Manifest | None = None
    #: A review's questions, by number. `question` then lists them.
    questions: Mapping[int, str] = field(default_factory=dict)
    #: Those of them that have a type, and what the user says about the whole table.
    columns: Mapping[int, Column] = field(default_factory=dict)
    instructions: str | None = None
    #: What a fact check checks.
    text: str | None = None

    def method(self, give_up: str) -> str:
        """Say how to go about it. `give_up` is how this agent ends without a verdict."""
        return _METHOD.format(root=CASE_FILES, give_up=give_up)

    def request(self) -> str | None:
        return self.question and f"Question: {self.question.strip()}"

    def statements(self, verdict: Json) -> list[Statement]:
        """Split a well-formed verdict into its claims."""
        return split_into_claims(verdict, self.schema.offered, self.question)

    def rule(self, verdict: Json, checker: ClaimChecker, earlier: Ruling | None) -> Ruling:
        """Check a verdict's shape, and then each claim. `earlier` is the best ruling so far."""
        faults = self._faults_of_shape(verdict, checker.evidence.seconds_left)
        found = checker.evidence.check(verdict)
        checked: list[CheckedClaim] = []
        if not (faults or found.is_too_much) and self._needs_evidence(found):
            statements = self.statements(verdict)
            if checker.version == 1 and len(statements) > 1:
                statements = [Statement(statements[0].text, verdict, verdict, self.question)]
            checked = list(map(checker.check, statements))
            if not (found.problems or any(each.problems for each in checked)):
                checker.ask_judge(checked)
        return Ruling(
            verdict=verdict,
            well_formed=not faults,
            problems=[*faults, *found.problems, *_problems_of(checked)],
            **findings_of(checked, found).findings(),
        )

    def _faults_of_shape(self, verdict: Json, seconds: float) -> list[str]:
        return self.schema.problems(verdict, seconds) + [
            f"{name}: that is the field's description. Give its value."
            for name, about in self.schema.offered.get("properties", {}).items()
            if isinstance(about, dict) and verdict.get(name, "") == about.get("description")
        ]

    def _needs_evidence(self, found: Evidence) -> bool:
        """If a verdict has no place for evidence, only its shape can be checked."""
        places = (expects_citations, expects_computations, expects_searches)
        return any(found.evidence().values()) or any(has(self.schema) for has in places)

    def is_correct(self, verdict: Json | None) -> bool | None:
        if self.key is None:
            return None
        answer: Any = verdict
        for name in (self.key.answer_field or self.answer_field).split("."):
            answer = answer.get(name) if isinstance(answer, dict) else None
        return answer is not None and self.key.accepts(
            answer if isinstance(answer, str) else dumps(answer)
        )


class CustomTask(Task):
    """A question whose verdict has the user's own schema."""

    kind = "custom"


#: Stands in where no verdict is asked for.
NO_TASK = CustomTask(AnySchema())


def _problems_of(checked: Sequence[CheckedClaim]) -> Iterator[str]:
    for number, each in enumerate(checked, 1):
        name = f"Claim {number} ({dumps(shorten(each.claim.text, 80))}): "
        yield from (name + problem if len(checked) > 1 else problem for problem in each.problems)
