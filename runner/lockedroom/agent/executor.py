"""Executing tool calls and verifying verdicts, for our own agent or an MCP client."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from lockedroom.agent import prompts
from lockedroom.agent.history import cannot_see
from lockedroom.common.jsonish import Json, objects_in
from lockedroom.common.schemas import plain_schema, with_strings_parsed
from lockedroom.models.base import ToolSpec
from lockedroom.records.events import AbstainEvent, ResultEvent, RulingEvent
from lockedroom.records.findings import Ruling
from lockedroom.records.results import ToolResult
from lockedroom.records.trace import Trace
from lockedroom.records.turns import ToolCall
from lockedroom.tools.toolbox import Toolbox, unknown_tool
from lockedroom.tools.view_page import VIEW_PAGE
from lockedroom.verdicts.builtin import Abstention
from lockedroom.verdicts.schema import top_fields
from lockedroom.verdicts.verifier import Verifier

SUBMIT = "submit_verdict"
ABSTAIN = "abstain"
ABSTAIN_SPEC = ToolSpec(ABSTAIN, prompts.ABOUT_ABSTAIN, plain_schema(Abstention))
# A verdict that comes just before the deadline still gets this long to be checked.
MIN_TIME_TO_VERIFY = 1
MAX_PICTURES_IN_TRACE = 200

#: Return True to allow a call, new arguments to change it, and anything else to refuse it.
Approver = Callable[[ToolCall], bool | Mapping[str, Any] | None]


class ToolExecutor:
    def __init__(self, toolbox: Toolbox, verifier: Verifier, trace: Trace) -> None:
        self.toolbox = toolbox
        self.submit_spec = ToolSpec(SUBMIT, prompts.ABOUT_SUBMIT, verifier.task.schema.offered)
        self.specs = [*toolbox.specs, self.submit_spec]
        if verifier.task.may_abstain:
            self.specs.append(ABSTAIN_SPEC)
        self.verifier = verifier
        self._trace = trace

    def execute(
        self, step: int, call: ToolCall, seconds: float, changed: Json | None = None
    ) -> ToolResult:
        """Run a call, with `changed` in place of its arguments if given."""
        if call.fault:
            return self.reject(step, call, call.fault)
        if call.name not in (known := [spec.name for spec in self.specs]):
            return self.reject(step, call, unknown_tool(call.name, known))
        if call.name == SUBMIT:
            ruling = self.verify(step, call.arguments, call.id, seconds)
            return self._record(step, call, call.arguments, feedback(ruling), ran=False)
        if call.name == ABSTAIN:
            return self._abstain(step, call, seconds)
        if call.name == VIEW_PAGE and cannot_see(self._trace):
            return self.reject(step, call, prompts.NO_MORE_PICTURES)
        if call.name == VIEW_PAGE and len(self._trace.pictures) >= MAX_PICTURES_IN_TRACE:
            return self.reject(step, call, f"A run may view {MAX_PICTURES_IN_TRACE} pictures.")
        schema = self.specs[known.index(call.name)].parameters
        arguments = with_strings_parsed(call.arguments, schema) if changed is None else changed
        result = self.toolbox.call(call.name, arguments, seconds)
        self.verifier.seen.add(step, call.name, arguments, result)
        if changed is not None:
            result = result.with_changed_arguments(changed)
        return self._record(step, call, arguments, result, ran=True)

    def reject(self, step: int, call: ToolCall, reason: str) -> ToolResult:
        return self._record(step, call, call.arguments, ToolResult.error(reason), ran=False)

    def verify(self, step: int, verdict: Json, call_id: str | None, seconds: float) -> Ruling:
        verdict = with_strings_parsed(verdict, self.submit_spec.parameters)
        earlier = self._trace.best_ruling
        ruling = self.verifier.verify(verdict, max(seconds, MIN_TIME_TO_VERIFY), earlier=earlier)
        self._trace.add(RulingEvent(step=step, call_id=call_id, ruling=ruling))
        self.toolbox.forget_reads()
        return ruling

    def restore(self) -> None:
        """Bring a new sandbox to where the trace's calls had left the old one."""
        for event in self._trace.calls:
            # What timed out will again, and is not worth the whole wait.
            seconds = 1 if event.result.timed_out else math.inf
            if event.tool != VIEW_PAGE:
                self.toolbox.call(event.tool, event.arguments, seconds)
            self.verifier.seen.add(event.step, event.tool, event.arguments, event.result)

    def verdict_in(self, text: str) -> Json | None:
        """Return the last verdict written out as JSON, bare or as the arguments of a call."""
        fields = top_fields(self.submit_spec.parameters)
        for found in reversed(list(objects_in(text.rpartition("</think>")[2]))):
            if found.get("name") == SUBMIT and isinstance(found.get("arguments"), dict):
                return dict(found["arguments"])
            if 2 * len(found.keys() & fields) > min(len(fields), len(found)):
                return found
        return None

    def _abstain(self, step: int, call: ToolCall, seconds: float) -> ToolResult:
        arguments = with_strings_parsed(call.arguments, ABSTAIN_SPEC.parameters)
        reason = arguments.get("reason")
        if not isinstance(reason, str) or not reason.strip():
            return self.reject(step, call, "Give a reason: what you looked for, and where.")
        ruling = self.verifier.verify_abstention(arguments, max(seconds, MIN_TIME_TO_VERIFY))
        self.toolbox.forget_reads()
        if ruling.accepted:
            self._trace.add(AbstainEvent(step=step, reason=reason.strip(), **ruling.findings()))
            result = ToolResult.of({"abstained": True})
        else:
            self._trace.add(RulingEvent(step=step, call_id=call.id, ruling=ruling))
            result = feedback(ruling)
        return self._record(step, call, call.arguments, result, ran=False)

    def _record(
        self, step: int, call: ToolCall, arguments: Json, result: ToolResult, *, ran: bool
    ) -> ToolResult:
        if result.picture:
            self._trace.add_picture(result.picture)
        self._trace.add(
            ResultEvent(
                step=step,
                call_id=call.id,
                tool=call.name,
                arguments=arguments,
                ran=ran,
                result=result,
            )
        )
        return result


def feedback(ruling: Ruling) -> ToolResult:
    if ruling.accepted:
        return ToolResult.of({"accepted": True})
    return ToolResult.of({"accepted": False, "problems": ruling.problems}, failed=True)
