"""Checking a verdict's claims: first by the host's own rules, and then by the judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from lockedroom.common.jsonish import dumps
from lockedroom.common.text import shorten
from lockedroom.documents.catalog import Sources
from lockedroom.models.base import MAX_PICTURES
from lockedroom.records.findings import Claim, Evidence, Findings, Search
from lockedroom.verdicts.claims import Statement
from lockedroom.verdicts.evidence import EvidenceChecker
from lockedroom.verdicts.figures import answer_texts, unbacked_figures
from lockedroom.verdicts.judge import Judge
from lockedroom.verdicts.judge_request import Background
from lockedroom.verdicts.quotations import unbacked_quotations
from lockedroom.verdicts.results_seen import ResultsSeen
from lockedroom.verdicts.schema import VerdictSchema, expects_computations, expects_searches

_NO_EVIDENCE = "There is no evidence. Cite a source and a quote{}."
_NEEDS_SEARCHES = (
    "Nothing shows that the files do not say. Add `searches`, with the words that an answer "
    "would use and their synonyms."
)


@dataclass
class CheckedClaim:
    statement: Statement
    claim: Claim
    unbacked_figures: list[str]
    #: Why it fails, apart from any piece of evidence that does. Worded for the model.
    problems: list[str]
    #: Why each such piece does.
    evidence_problems: list[str]


@dataclass(frozen=True)
class ClaimChecker:
    schema: VerdictSchema
    sources: Sources
    seen: ResultsSeen
    evidence: EvidenceChecker
    judge: Judge | None
    #: An unbacked figure fails its claim.
    strict: bool
    #: 1 for a run that began before claims: a verdict is then one claim, and fewer rules apply.
    version: int

    def check(self, statement: Statement) -> CheckedClaim:
        """Apply the host's own rules to one claim."""
        found = self.evidence.check(statement.support, statement.source)
        claim = Claim(text=statement.text, question=statement.question, **found.evidence())
        claim.read_whole = statement.is_not_found and not claim.searches and self._was_read_whole
        problems = [lack] if (lack := self._lack_of_evidence(statement, claim)) else []
        texts = list(answer_texts(statement.wording, with_reasoning=self.version > 1))
        if claim.cites_picture:
            # Its figures and quotations may be in the picture, where only the judge can find them.
            texts = []
        if len({each.picture_id for each in claim.citations} - {None}) > MAX_PICTURES:
            problems.append(f"A claim may cite {MAX_PICTURES} pages as pictures. Keep the best.")
        figures = unbacked_figures(
            texts, claim.citations, claim.computations, claim.question, claim.searches
        )
        if figures and self.strict:
            problems.append(
                f"No evidence backs these figures: {shorten('; '.join(figures), 500)}"
                ". Quote them, compute them from quoted figures, or leave them out."
            )
        if self.version > 1 and (quotations := unbacked_quotations(texts, claim)):
            problems.append(
                f"These quotations are not in the evidence: {shorten(dumps(quotations), 500)}. "
                "Cite them, or drop the quotation marks."
            )
        if found.problems or problems:
            claim.finding, claim.reason = "insufficient", " ".join([*found.problems, *problems])
        return CheckedClaim(statement, claim, figures, problems, found.problems)

    def ask_judge(self, checked: Sequence[CheckedClaim]) -> None:
        """Have any judge rule on those that the host has passed. Raises ModelError."""
        passed = [each for each in checked if each.claim.finding is None]
        if not (self.judge and passed):
            return
        is_whole = any(each.claim.read_whole for each in passed)
        background = Background(
            never_opened=self.seen.never_opened(self.sources),
            unread=self.sources.unread,
            whole_text=(self._whole_text or {}) if is_whole else {},
        )
        pairs = [(each.claim, each.statement.argument) for each in passed]
        self.judge.rule(
            pairs, background, self.evidence.seconds_left, self.evidence.citations.add_picture
        )
        for each in passed:
            if each.claim.finding != "supported":
                each.problems.append(
                    f"The judge found it {each.claim.finding}. {each.claim.reason}"
                )

    @cached_property
    def _whole_text(self) -> dict[str, str] | None:
        try:
            return self.seen.whole_text(self.sources)
        except OSError:
            # A file that cannot be opened was not read.
            return None

    @property
    def _was_read_whole(self) -> bool:
        return self.version > 1 and self._whole_text is not None

    def _lack_of_evidence(self, statement: Statement, claim: Claim) -> str | None:
        if statement.is_not_found:
            if self.version == 1 or claim.read_whole:
                return None
            return self._fault_in_searches(claim.searches) if claim.searches else _NEEDS_SEARCHES
        if claim.citations or any(each.status != "calculated" for each in claim.computations):
            return None
        if not claim.searches:
            other_ways = ""
            if expects_computations(self.schema):
                other_ways += ", or a computation that reads the files"
            if expects_searches(self.schema):
                other_ways += ", or searches that show an absence"
            return _NO_EVIDENCE.format(other_ways)
        unread = [name for search in claim.searches for name in search.unread]
        if unread and not self.judge:
            return (
                f"A search shows no absence while some files have no text, such as {unread[0]}. "
                "Limit it with `within`, and say so in the answer."
            )
        return self._fault_in_searches(claim.searches)

    def _fault_in_searches(self, searches: Sequence[Search]) -> str | None:
        """Only a judge can tell whether a hit matters."""
        hits = [hit for search in searches for hit in search.passages]
        if self.judge or not any(search.hits for search in searches):
            return None
        place = ", ".join(filter(None, [hits[0].source, hits[0].location]))
        return (
            f"A search shows an absence only if it has no hit, and {dumps(hits[0].term)} is in "
            f"{place}: {dumps(shorten(hits[0].excerpt, 400))}"
        )


def findings_of(checked: Sequence[CheckedClaim], evidence: Evidence) -> Findings:
    figures = (figure for each in checked for figure in each.unbacked_figures)
    return Findings(
        **evidence.evidence(),
        unbacked_figures=list(dict.fromkeys(figures)),
        claims=[each.claim for each in checked],
        judged=bool(checked) and all(each.claim.judged for each in checked),
    )
