"""How much of a question's steps, tokens, money and time is left."""

import time

from lockedroom.agent import prompts
from lockedroom.common.settings import RunSettings, deadline_message, max_steps_message
from lockedroom.models.prices import show_dollars
from lockedroom.models.spending import Spending
from lockedroom.records.events import PromptEvent, ResumeEvent, RulingEvent, TurnEvent
from lockedroom.records.trace import Trace
from lockedroom.records.turns import Usage

MAX_REJECTIONS = 4
REJECTED_TOO_OFTEN = f"The verdict was rejected {MAX_REJECTIONS} times, which is the limit."
MAX_IDLE_TURNS = 5
WARN_AT_STEPS_LEFT = (10, 5, 3, 2)


def is_out_of_tries(trace: Trace) -> bool:
    rulings = trace.current.all(RulingEvent)
    return sum(not event.ruling.accepted for event in rulings) >= MAX_REJECTIONS


class Budget:
    def __init__(self, settings: RunSettings, trace: Trace) -> None:
        self._settings = settings
        self._whole_trace = trace
        self.deadline = time.monotonic() + settings.deadline
        self._step_began: float | None = None
        self._slowest_step = 0.0

    @property
    def _trace(self) -> Trace:
        """The current question's events. Earlier questions had budgets of their own."""
        return self._whole_trace.current

    @property
    def seconds(self) -> float:
        return max(0, self.deadline - time.monotonic())

    @property
    def tokens(self) -> int | None:
        return self._spending.tokens_left

    @property
    def _spending(self) -> Spending:
        return Spending(self._settings.max_tokens, self._settings.max_cost, self._trace.usage)

    @property
    def steps(self) -> int:
        return self._settings.max_steps - self._trace.steps

    def exhausted(self) -> str | None:
        """Return why no further step may be taken, or None if one may."""
        if is_out_of_tries(self._trace):
            return REJECTED_TOO_OFTEN
        if self._idle_turns() >= min(MAX_IDLE_TURNS, self._settings.max_steps):
            if not self._trace.all(TurnEvent)[-1].turn.text.strip():
                return "The model's replies were empty. Raise its server's limit on output."
            return "The model made no tool call. Check that it and its chat template support tools."
        if self.steps <= 0:
            return max_steps_message(self._settings)
        if self._spending.is_out_of_tokens:
            return f"All {self._settings.max_tokens:,} tokens were used. Raise --max-tokens."
        if self._spending.is_out_of_money:
            return f"{show_dollars(self._trace.usage.cost or 0)} was spent. Raise --max-cost."
        if not self.seconds:
            return deadline_message(self._settings)
        return None

    def news_on_resuming(self) -> str | None:
        """Return what to tell the model if its budget is no longer what it was told."""
        resumptions = self._trace.all(ResumeEvent)
        if not resumptions or self.exhausted():
            return None
        before = resumptions[-2] if len(resumptions) > 1 else self._trace.start
        last_told = self._trace.all(PromptEvent)[-1].text
        was_told_to_end = last_told == prompts.LAST_STEP and self.steps > 1
        if was_told_to_end or before.settings["max_steps"] != self._settings.max_steps:
            return prompts.resumed_with(self.steps)
        return None

    def begin_step(self) -> tuple[bool, str | None]:
        """Return whether this step is for the verdict alone, and any warning for the model."""
        began = self.seconds
        if self._step_began is not None:
            self._slowest_step = max(self._slowest_step, self._step_began - began)
        self._step_began = began
        turns = self._trace.all(TurnEvent)
        # Each step costs at least what the one before it did, as the history is sent again.
        last_usage = turns[-1].turn.usage if turns else Usage()
        if (
            self.steps == 1
            or not self._spending.can_afford(last_usage, times=2.5)
            or began < min(2.5 * self._slowest_step, self._settings.deadline / 2)
            or self._idle_turns() == MAX_IDLE_TURNS - 1
        ):
            return True, prompts.LAST_STEP
        should_warn = turns and self.steps in WARN_AT_STEPS_LEFT
        return False, prompts.steps_left(self.steps) if should_warn else None

    def _idle_turns(self) -> int:
        count = 0
        for event in reversed(self._trace.events):
            if isinstance(event, RulingEvent | ResumeEvent) or (
                isinstance(event, TurnEvent) and event.turn.calls
            ):
                break
            count += isinstance(event, TurnEvent)
        return count
