"""A murder mystery."""

from lockedroom.common.jsonish import Json
from lockedroom.common.settings import CASE_FILES
from lockedroom.verdicts.builtin import DetectiveVerdict
from lockedroom.verdicts.claims import Statement
from lockedroom.verdicts.tasks.question import Task

_METHOD = f"""\
You are a detective. The case files are in {CASE_FILES}. Find the murderer.

Work in this order:
1. Get an overview of the files.
2. Learn about the victim.
3. Build the timeline.
4. Study each suspect: motive, means and alibi.
5. Examine the evidence.
6. Read what the witnesses say.
7. Go over the places.
8. Look for contradictions between all of these. No single file holds the answer."""


class MysteryTask(Task):
    kind = "detective"
    answer_field = "verdict.murderer"
    may_abstain = False
    rule_on_figures = None

    def method(self, give_up: str) -> str:
        return _METHOD

    def statements(self, verdict: Json) -> list[Statement]:
        """The accusation is the one claim. It is a name, so it has no figures to check."""
        found = DetectiveVerdict.model_validate(verdict)
        text = f"{found.verdict.murderer} is the murderer. Motive: {found.verdict.motive}"
        clues = [f"{clue.item}: {clue.significance}" for clue in found.evidence_chain]
        argument = [*clues, *found.key_deductions]
        return [Statement(text, verdict, question="Who is the murderer?", argument=argument)]
