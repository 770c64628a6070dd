"""Connecting a run's judge to its model and its trace."""

from collections.abc import Iterable
from contextlib import closing

from lockedroom.common.errors import ModelError
from lockedroom.models.base import ModelRefused, OutOfTime, Prompt, ToolSpec
from lockedroom.models.providers import Endpoint
from lockedroom.models.rate_limit import RateLimiter
from lockedroom.records.environment import CaseIdentity
from lockedroom.records.events import JudgeEvent
from lockedroom.records.findings import Claim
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

    def ask(self, request: str, tool: ToolSpec, seconds: float) -> Turn:
        from lockedroom.models.remote import RemoteModel

        messages = [Prompt("system", INSTRUCTIONS), Prompt("user", request)]
        try:
            with closing(RemoteModel(self._endpoint, self._limiter)) as model:
                turn = model.respond(messages, [tool], seconds=seconds, tokens=None)
        except OutOfTime:
            raise ModelError(f"{_FAILED} It did not answer in time. Raise --deadline.") from None
        except ModelRefused as error:
            raise ModelRefused(f"{_FAILED} {error}") from None
        except ModelError as error:
            raise ModelError(f"{_FAILED} {error}") from None
        name = self._endpoint.model
        self._trace.add(JudgeEvent(step=self._trace.steps, model=name, request=request, turn=turn))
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
