"""Connecting a run's judge to its model and its trace."""

from collections.abc import Iterable, Sequence
from contextlib import closing

from lockedroom.common.errors import ModelError
from lockedroom.common.logs import log
from lockedroom.models.base import (
    CannotSee,
    ContextOverflow,
    ModelRefused,
    OutOfTime,
    Prompt,
    ToolSpec,
)
from lockedroom.models.providers import Endpoint
from lockedroom.models.rate_limit import RateLimiter
from lockedroom.records.environment import CaseIdentity
from lockedroom.records.events import JudgeEvent
from lockedroom.records.findings import Claim
from lockedroom.records.results import Part, Picture, TextPart
from lockedroom.records.trace import Trace
from lockedroom.records.turns import Turn
from lockedroom.verdicts.judge import Judge
from lockedroom.verdicts.judge_request import INSTRUCTIONS

_FAILED = "The judge failed, so nothing is accepted."


class RemoteJudge(Judge):
    """A judge that calls a model, and records each exchange."""

    def __init__(self, endpoint: Endpoint, limiter: RateLimiter | None, trace: Trace) -> None:
        self._endpoint, self._limiter, self._trace = endpoint, limiter, trace

    def earlier_claims(self) -> Iterable[Claim]:
        # A refused claim is not asked about again, or enough tries would get it through.
        return (each for each in self._trace.current.judged_claims if each.finding != "supported")

    def ask(
        self, request: str, pictures: Sequence[Picture], tool: ToolSpec, seconds: float
    ) -> Turn:
        from lockedroom.models.remote import RemoteModel

        attached: list[Part] = []
        for number, picture in enumerate(pictures, 1):
            attached += [TextPart(f"Picture {number}:"), picture]
        messages = [Prompt("system", INSTRUCTIONS), Prompt("user", request, tuple(attached))]
        try:
            with closing(RemoteModel(self._endpoint, self._limiter)) as model:
                turn = model.respond(messages, [tool], seconds=seconds, tokens=None)
        except (CannotSee, ContextOverflow) as refusal:
            if not pictures:
                raise ModelError(f"{_FAILED} {refusal}") from None
            log.warning(f"The judge goes on without pictures, which it refused. {refusal}")
            raise CannotSee from None
        except OutOfTime:
            raise ModelError(f"{_FAILED} It did not answer in time. Raise --deadline.") from None
        except ModelRefused as error:
            raise ModelRefused(f"{_FAILED} {error}") from None
        except ModelError as error:
            raise ModelError(f"{_FAILED} {error}") from None
        for picture in pictures:
            self._trace.add_picture(picture)
        name, ids = self._endpoint.model, [picture.id for picture in pictures]
        self._trace.add(
            JudgeEvent(step=self._trace.steps, model=name, request=request, pictures=ids, turn=turn)
        )
        return turn


def findings_that_hold(recording: Trace, case: CaseIdentity) -> list[Claim]:
    """Return the judged claims, without those that rest on a file which has changed since.

    A quote may read the same under a new heading, and an absence rests on every file.
    """
    old, new = recording.start.case.file_digests, case.file_digests
    # A large case has no digests of its files, so only the evidence itself can be compared.
    changed = {name for name, _ in old.items() ^ new.items()} if old and new else set()
    return [
        claim
        for claim in recording.judged_claims
        if not (changed and (claim.read_whole or claim.searches))
        and changed.isdisjoint(cited.file for cited in claim.citations)
    ]


def had_judge(recording: Trace) -> bool:
    """Whether a recorded run's verdicts were to be put before a judge."""
    judge = recording.settings["judge"]
    has_model = recording.settings.get("model") or recording.start.replayed
    return bool(has_model if judge is True else judge)
