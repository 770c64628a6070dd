"""The conversation, derived from the trace. That is why a run can resume from its trace alone."""

from lockedroom.agent.prompts import SHORTENED
from lockedroom.models import Message, Prompt, ToolOutput
from lockedroom.traces.events import Answered, Responded, Shortened, Told
from lockedroom.traces.trace import Trace

KEPT_WHEN_SHORTENED = 200


def conversation(trace: Trace) -> list[Message]:
    """Each call extends the last one's result, so providers' caches work, until a shortening."""
    shortened = _already_shortened(trace)
    messages: list[Message] = []
    for event in trace.events:
        if isinstance(event, Told):
            messages.append(Prompt(event.role, event.text))
        elif isinstance(event, Responded):
            messages.append(event.turn)
        elif isinstance(event, Answered):
            content = event.result.content
            if event.call_id in shortened:
                content = content[:KEPT_WHEN_SHORTENED] + SHORTENED
            messages.append(ToolOutput(event.call_id, content))
    return messages


def oldest_half(trace: Trace) -> list[str]:
    """The oldest results that make up half of all that could still be shortened."""
    shortened = _already_shortened(trace)
    sizes = {
        event.call_id: len(event.result.content)
        for event in trace.all(Answered)
        if event.call_id not in shortened
        and len(event.result.content) > KEPT_WHEN_SHORTENED + len(SHORTENED)
    }
    chosen, to_free = [], sum(sizes.values()) / 2
    for call_id, size in sizes.items():
        if to_free > 0:
            chosen.append(call_id)
            to_free -= size
    return chosen


def _already_shortened(trace: Trace) -> set[str]:
    return {call_id for event in trace.all(Shortened) for call_id in event.call_ids}
