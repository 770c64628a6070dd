"""A question, answered in the built-in shape or in the user's own. Other tasks vary it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from lockedroom.cases.manifest import Manifest
from lockedroom.common.jsonish import Json, dumps
from lockedroom.common.settings import CASE_FILES
from lockedroom.records.events import TaskKind
from lockedroom.records.findings import Ruling
from lockedroom.verdicts.evidence import EvidenceChecker
from lockedroom.verdicts.figures import answer_texts
from lockedroom.verdicts.schema import VerdictSchema, expects_citations, expects_computations

_METHOD = """\
You answer from the files in {root}, and from nothing else.

Get an overview first, find what matters, and read it in context. Look for anything that
contradicts your answer. If the files do not settle it, {give_up}."""
_FIGURES = "Every figure in your answer should be in a quote or in a computation's output."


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

    def method(self, give_up: str) -> str:
        """Say how to go about it. `give_up` is how this agent ends without a verdict."""
        return _METHOD.format(root=CASE_FILES, give_up=give_up)

    def request(self) -> str | None:
        return self.question and f"Question: {self.question.strip()}"

    def answer_texts(self, verdict: Json) -> Iterable[str]:
        """Return the parts of a verdict whose figures need evidence."""
        return answer_texts(verdict)

    def rule(self, verdict: Json, checker: EvidenceChecker, earlier: Ruling | None) -> Ruling:
        """Check a verdict's shape and its evidence. `earlier` is the best ruling so far."""
        problems = self.schema.problems(verdict, checker.seconds_left)
        problems += [
            f"{name}: that is the field's description. Give its value."
            for name, about in self.schema.offered.get("properties", {}).items()
            if isinstance(about, dict) and verdict.get(name, "") == about.get("description")
        ]
        well_formed = not problems
        found = checker.check(verdict, self.answer_texts(verdict), self.question)
        takes_computations = expects_computations(self.schema)
        needs_evidence = found.computations or expects_citations(self.schema) or takes_computations
        if well_formed and needs_evidence and found.is_empty:
            other_way = ", or a computation that reads the files" if takes_computations else ""
            problems.append(f"There is no evidence. Cite a source and a quote{other_way}.")
        return Ruling(
            verdict=verdict,
            well_formed=well_formed,
            problems=problems + found.problems,
            **found.findings(),
        )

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
