"""The agent loop."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from lockedroom.agent import history, prompts
from lockedroom.agent.budget import Budget, is_out_of_tries
from lockedroom.agent.executor import ABSTAIN, SUBMIT, Approver, ToolExecutor, feedback
from lockedroom.agent.repeats import MAX_REPEATS, REPEATED_TOO_OFTEN, WARN_AT_REPEATS, count_repeats
from lockedroom.common.jsonish import storable
from lockedroom.common.logs import log
from lockedroom.common.text import counted
from lockedroom.models.base import (
    CannotSee,
    ContextOverflow,
    CutOffTurn,
    Model,
    OutOfTime,
    OutOfTurns,
)
from lockedroom.records.events import PromptEvent, ResultEvent, RulingEvent, TurnEvent
from lockedroom.records.trace import Trace
from lockedroom.records.turns import ToolCall, Turn


@dataclass
class Agent:
    model: Model
    executor: ToolExecutor
    budget: Budget
    trace: Trace
    approve: Approver | None = None

    def run(self) -> str | None:
        """Go on from wherever the trace ends. Returns why no verdict was accepted, or None."""
        self._finish_interrupted_step()
        if news := self.budget.news_on_resuming():
            self._tell(news)
        was_cut_off = False
        while not self._is_settled():
            if reason := self.budget.exhausted():
                return reason
            if (repeats := count_repeats(self.trace.current)) > MAX_REPEATS:
                return REPEATED_TOO_OFTEN
            is_last, warning = self.budget.begin_step()
            if repeats == MAX_REPEATS:
                is_last, warning = True, f"{prompts.REPEATING} {prompts.LAST_STEP}"
            elif repeats >= WARN_AT_REPEATS:
                warning = f"{prompts.REPEATING} {warning or ''}".strip()
            if warning and not self._has_just_told(warning):
                self._tell(warning, is_last)
            try:
                turn = self._ask()
            except OutOfTime:
                continue
            except OutOfTurns:
                return "The recording ended without an accepted verdict."
            self.trace.add(TurnEvent(step=self.trace.steps + 1, turn=turn))
            for call in turn.calls:
                self._answer(call, is_last)
            if isinstance(turn, CutOffTurn) and self.executor.verdict_in(turn.text) is None:
                can_go_on = self._shorten() if turn.is_context_full else not was_cut_off
                if not can_go_on:
                    return turn.reason
                self._tell(prompts.CUT_OFF)
            elif not turn.calls:
                self._answer_prose(turn.text)
            was_cut_off = isinstance(turn, CutOffTurn)
        return None

    def _ask(self) -> Turn:
        # The same at every step, as a change would void providers' caches and signatures.
        tools = self.executor.specs
        if excess := history.excess_pictures(self.trace):
            self.trace.add(excess)
        while True:
            messages = history.messages_of(self.trace)
            try:
                return self.model.respond(
                    messages, tools, seconds=self.budget.seconds, tokens=self.budget.tokens
                )
            except CannotSee as refusal:
                log.warning(f"Going on without pictures, which the model refused. {refusal}")
                self.trace.add(history.end_of_pictures(self.trace))
                self._tell(prompts.CANNOT_SEE, self.trace.was_hurried)
            except ContextOverflow:
                if not self._shorten():
                    raise

    def _shorten(self) -> bool:
        """Make room in a full context. Return False if nothing is left to shorten."""
        shortening = history.next_shortening(self.trace)
        if shortening is None:
            return False
        cut = counted(len(shortening.kept or shortening.without_pictures), "result")
        log.warning(f"The context is full. Shortened {cut}; a lower --max-output avoids it.")
        self.trace.add(shortening)
        return True

    def _answer(self, call: ToolCall, is_last: bool) -> None:
        step, executor = self.trace.steps, self.executor
        if self._is_settled() or is_out_of_tries(self.trace) or not self.budget.seconds:
            executor.reject(step, call, "The run is over.")
        elif is_last and call.name not in (SUBMIT, ABSTAIN):
            executor.reject(step, call, prompts.ONLY_SUBMIT)
        elif self.approve is None or call.fault or call.name in (SUBMIT, ABSTAIN):
            executor.execute(step, call, self.budget.seconds)
        else:
            asked_at = time.monotonic()
            shown = call.model_copy(deep=True)
            decision = self.approve(shown)
            self.budget.deadline += time.monotonic() - asked_at
            if decision is True and shown.arguments != call.arguments:
                decision = shown.arguments
            if decision is True:
                executor.execute(step, call, self.budget.seconds)
            elif isinstance(decision, Mapping):
                executor.execute(step, call, self.budget.seconds, storable(dict(decision)))
            else:
                executor.reject(step, call, prompts.REFUSED)

    def _answer_prose(self, text: str) -> None:
        verdict = self.executor.verdict_in(text)
        if verdict is None:
            self._tell(prompts.USE_A_TOOL)
        elif not (
            ruling := self.executor.verify(self.trace.steps, verdict, None, self.budget.seconds)
        ).accepted:
            self._tell(f"{feedback(ruling).content}\n{prompts.USE_A_TOOL}")

    def _finish_interrupted_step(self) -> None:
        """Answer the last turn if the run stopped first, so that it is not paid for twice."""
        for event in self.trace.current.all(TurnEvent)[-1:]:
            answered = {answer.call_id for answer in self.trace.all(ResultEvent)}
            for call in event.turn.calls:
                if call.id not in answered:
                    self._answer(call, is_last=False)
            later = self.trace.events[self.trace.events.index(event) :]
            if not event.turn.calls and not any(
                isinstance(each, PromptEvent | RulingEvent) for each in later
            ):
                self._answer_prose(event.turn.text)

    def _has_just_told(self, text: str) -> bool:
        events = reversed(self.trace.events)
        spoken = next(event for event in events if isinstance(event, PromptEvent | TurnEvent))
        return isinstance(spoken, PromptEvent) and spoken.text == text

    def _is_settled(self) -> bool:
        trace = self.trace
        return trace.is_accepted or trace.has_final_ruling or trace.abstention is not None

    def _tell(self, text: str, is_last_step: bool = False) -> None:
        self.trace.add(PromptEvent(role="user", text=text, last_step=is_last_step))
