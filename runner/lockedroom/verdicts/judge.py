"""The judge: a model with a fresh context, which rules whether each claim follows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence

from pydantic import BaseModel, Field, ValidationError

from lockedroom.common.errors import ModelError
from lockedroom.common.jsonish import dumps
from lockedroom.common.schemas import describe_errors, plain_schema, with_strings_parsed
from lockedroom.common.settings import LIFETIME
from lockedroom.common.text import counted
from lockedroom.models.base import MAX_PICTURES, CannotSee, CutOffTurn, ToolSpec
from lockedroom.records.findings import Citation, Claim, Finding
from lockedroom.records.results import Picture
from lockedroom.records.turns import Turn
from lockedroom.verdicts.folding import letters
from lockedroom.verdicts.judge_request import Argued, Background, pictures_of, write_request
from lockedroom.verdicts.pictures import NEEDS_SIGHT

SUBMIT_JUDGEMENT = "submit_judgement"
# Claims are sent together up to this size. One that is larger goes by itself.
MAX_REQUEST = 60_000
# A verdict that comes just before the deadline still gets this long to be judged.
MIN_SECONDS = 120
NOT_RECORDED = "The recorded judge did not see this claim with this evidence."


class _Judgement(BaseModel):
    claim: int
    reason: str = Field(description="Work the answer out here, before you rule.")
    finding: Finding


class _Judgements(BaseModel):
    findings: list[_Judgement]


class Judge(ABC):
    #: Until it refuses a picture.
    can_see = True

    @abstractmethod
    def earlier_claims(self) -> Iterable[Claim]:
        """Return the claims that keep their findings if they come again with the same evidence."""

    @abstractmethod
    def ask(
        self, request: str, pictures: Sequence[Picture], tool: ToolSpec, seconds: float
    ) -> Turn | None:
        """Return the reply, or None if there is no model. Raises CannotSee or ModelError."""

    def rule(
        self,
        claims: Sequence[Argued],
        background: Background,
        seconds: float,
        add_picture: Callable[[Citation], None] = lambda _: None,
    ) -> None:
        """Set each claim's finding. Raises ModelError, and then nothing may be accepted.

        `add_picture` is called for each citation that the model is to see.
        """
        earlier = {_identity(claim): claim for claim in self.earlier_claims()}
        new = []
        for claim, argument in claims:
            if then := earlier.get(_identity(claim)):
                claim.finding, claim.reason, claim.judged = then.finding, then.reason, True
            else:
                claim.finding, claim.reason = "insufficient", NOT_RECORDED
                new.append((claim, argument))
        for cited in (each for claim, _ in new for each in claim.citations if self.can_see):
            add_picture(cited)
        limit = min(max(seconds, MIN_SECONDS), LIFETIME)
        for batch in _batches(new, background):
            self._rule_on(batch, background, limit)

    def _rule_on(self, batch: Sequence[Argued], background: Background, seconds: float) -> None:
        if not self.can_see and not (batch := _refuse_pictured(batch)):
            return
        pictures = pictures_of(batch)[:MAX_PICTURES] if self.can_see else []
        request = write_request(batch, background, pictures)
        try:
            turn = self.ask(request, pictures, judgement_tool(len(batch)), seconds)
        except CannotSee:
            self.can_see = False
            self._rule_on(batch, background, seconds)
            return
        judgements = read_judgements(turn, len(batch)) if turn else []
        for (claim, _), said in zip(batch, judgements, strict=False):
            claim.finding, claim.reason, claim.judged = said.finding, said.reason.strip(), True


class RecordedJudge(Judge):
    """Gives a recorded run's findings again. A claim that it never saw is insufficient."""

    def __init__(self, claims: Sequence[Claim]) -> None:
        self._claims = claims

    def earlier_claims(self) -> Iterable[Claim]:
        return self._claims

    def ask(
        self, request: str, pictures: Sequence[Picture], tool: ToolSpec, seconds: float
    ) -> None:
        return None


def judgement_tool(count: int) -> ToolSpec:
    schema = plain_schema(_Judgements)
    schema["properties"]["findings"]["minItems"] = count
    return ToolSpec(SUBMIT_JUDGEMENT, "Hand in your finding on every claim.", schema)


def read_judgements(turn: Turn, count: int) -> list[_Judgement]:
    """Return one judgement for each claim, in order. Raises ModelError for any other reply."""
    if isinstance(turn, CutOffTurn):
        raise ModelError(f"The judge gave no findings, so nothing is accepted. {turn.reason}")
    if [call.name for call in turn.calls] != [SUBMIT_JUDGEMENT]:
        raise _out_of_form(f"It did not make one call of {SUBMIT_JUDGEMENT}.")
    if turn.calls[0].fault:
        raise _out_of_form("Its arguments were cut off, or are not JSON.")
    arguments = with_strings_parsed(turn.calls[0].arguments, judgement_tool(count).parameters)
    try:
        given = _Judgements.model_validate(arguments).findings
    except ValidationError as error:
        raise _out_of_form(describe_errors(error)[0]) from None
    if sorted(each.claim for each in given) != list(range(1, count + 1)):
        raise _out_of_form(f"It did not rule once on each of {counted(count, 'claim')}.")
    return sorted(given, key=lambda each: each.claim)


def _out_of_form(fault: str) -> ModelError:
    return ModelError(
        f"The judge answered out of form, so nothing is accepted. {fault} "
        "Try again, or name a stronger model with --judge."
    )


def _refuse_pictured(claims: Sequence[Argued]) -> list[Argued]:
    """Fail each claim that cites a page with no quote, and return the others."""
    others = []
    for claim, argument in claims:
        if pages := [each for each in claim.citations if each.picture_id]:
            claim.reason = NEEDS_SIGHT
            for cited in pages:
                cited.status, cited.reason = "unsupported", NEEDS_SIGHT
        else:
            others.append((claim, argument))
    return others


def _batches(claims: Sequence[Argued], background: Background) -> Iterator[list[Argued]]:
    batch: list[Argued] = []
    for claim in claims:
        if batch:
            size, with_it = (len(write_request(c, background)) for c in (batch, [*batch, claim]))
            # One that adds little, as when it shares a long text, is not worth a request.
            is_too_long = with_it > MAX_REQUEST and with_it > 1.05 * size
            if is_too_long or len(pictures_of([*batch, claim])) > MAX_PICTURES:
                yield batch
                batch = []
        batch.append(claim)
    if batch:
        yield batch


def _identity(claim: Claim) -> str:
    return dumps(
        [
            claim.text,
            claim.question,
            claim.read_whole,
            [
                (c.file, c.page, c.quote, letters(c.excerpt or ""), c.digest)
                for c in claim.citations
            ],
            [(c.command, c.output) for c in claim.computations],
            [(s.terms, s.within, s.hits) for s in claim.searches],
        ]
    )
