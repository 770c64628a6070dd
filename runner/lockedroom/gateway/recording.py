"""Recording another agent's model calls as a trace's prompts, turns and results."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal

from lockedroom.common.jsonish import Json
from lockedroom.common.text import well_formed
from lockedroom.records.events import PromptEvent, ResultEvent, TurnEvent
from lockedroom.records.results import ToolResult
from lockedroom.records.trace import Trace
from lockedroom.records.turns import ToolCall, Turn

Role = Literal["system", "user"]
# How much of the agent's own text a trace takes. The host holds it in memory too.
MAX_RECORDED = 128 << 20
# What an entry counts for besides its text.
ENTRY_SIZE = 1000


class TraceFull(Exception):
    """A request's new content would exceed the trace's size limit."""


class Recorder:
    """Stores only what is new in each request, though every request holds the whole history."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._steps = 0
        self._recorded = 0
        self._prompts: Counter[bytes] = Counter()
        # The calls that have no result yet, by the provider's id, with their steps.
        self._open_calls: dict[str, tuple[int, ToolCall]] = {}
        self._used_ids: set[str] = set()

    def request(self, body: Json) -> None:
        """Record what is new in `body`. Raises TraceFull, and then records none of it."""
        prompts: Counter[bytes] = Counter()
        results: dict[str, str] = {}
        new_prompts = []
        for role, call_id, text in _entries(body):
            if role is None:
                results[call_id] = text
                continue
            digest = hashlib.sha256(f"{role} {text}".encode()).digest()
            prompts[digest] += 1
            if prompts[digest] > self._prompts[digest]:
                new_prompts.append(PromptEvent(role=role, text=text))
        results = {key: text for key, text in results.items() if key in self._open_calls}
        texts = [*results.values(), *(event.text for event in new_prompts)]
        self._recorded += sum(len(text) + ENTRY_SIZE for text in texts)
        if self._recorded > MAX_RECORDED:
            raise TraceFull
        self._prompts |= prompts
        for call_id, text in results.items():
            step, call = self._open_calls.pop(call_id)
            self._add_result(step, call, ToolResult(data={"content": text}, content=text))
        for event in new_prompts:
            self._trace.add(event)

    def turn(self, turn: Turn) -> None:
        self._steps += 1
        calls = []
        for call in turn.calls:
            # Some servers use one id again and again.
            own_id = f"{call.id}-{self._steps}" if call.id in self._used_ids else call.id
            self._used_ids.add(own_id)
            calls.append(call.model_copy(update={"id": own_id}))
            self._open_calls[call.id] = self._steps, calls[-1]
        self._trace.add(TurnEvent(step=self._steps, turn=turn.model_copy(update={"calls": calls})))

    def finish(self) -> None:
        """Record the calls whose results the agent never sent to its model."""
        for step, call in self._open_calls.values():
            note = {"note": "The agent did not send this call's result to the model."}
            self._add_result(step, call, ToolResult.of(note))
        self._open_calls.clear()

    def _add_result(self, step: int, call: ToolCall, result: ToolResult) -> None:
        self._trace.add(
            ResultEvent(
                step=step,
                call_id=call.id,
                tool=call.name,
                arguments=call.arguments,
                ran=True,
                result=result,
            )
        )


def _entries(body: Json) -> Iterator[tuple[Role | None, str, str]]:
    """Yield each prompt with its role, and each tool result with its call's id, in any API."""
    if system := _text(body.get("system") or body.get("instructions")):
        yield "system", "", system
    history = body.get("messages") or body.get("input")
    for item in history if isinstance(history, list) else [{"role": "user", "content": history}]:
        if not isinstance(item, dict):
            continue
        role, content = item.get("role"), item.get("content")
        if role == "tool":
            yield None, str(item.get("tool_call_id")), _text(content)
        elif str(item.get("type")).endswith("_call_output"):
            yield None, str(item.get("call_id")), _text(item.get("output"))
        elif role in ("system", "developer", "user"):
            for block in content if isinstance(content, list) else ():
                if isinstance(block, dict) and block.get("type") == "tool_result":
                    yield None, str(block.get("tool_use_id")), _text(block.get("content"))
            if text := _text(content):
                yield "user" if role == "user" else "system", "", text


def _text(content: Any) -> str:
    blocks = content if isinstance(content, list) else [content]
    texts = (block.get("text") if isinstance(block, dict) else block for block in blocks)
    return well_formed("\n".join(text for text in texts if isinstance(text, str)))
