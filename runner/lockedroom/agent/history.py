"""The conversation, derived from the trace. That is why a run can resume from its trace alone."""

from lockedroom.agent.prompts import END_OF_ANSWER, PICTURE_REMOVED, SHORTENED
from lockedroom.common.declarations import Trait
from lockedroom.common.settings import settings_with
from lockedroom.models.base import MAX_PICTURES, Message, Prompt, ToolOutput
from lockedroom.models.signatures import without_signed_reasoning
from lockedroom.records.events import (
    PromptEvent,
    ResultEvent,
    ResumeEvent,
    ShortenedEvent,
    StartEvent,
    TurnEvent,
)
from lockedroom.records.results import Part, TextPart
from lockedroom.records.trace import Trace
from lockedroom.records.turns import Turn

SHORTEST = 200


def messages_of(trace: Trace) -> list[Message]:
    """Return the messages for the next request.

    Until the history is shortened, each request extends the last, so providers' caches work.
    """
    messages: list[Message] = []
    kept, signed_from = _kept(trace), _last_change(trace)
    pictured = {event.call_id for event in _with_pictures(trace)}
    for index, event in enumerate(trace.events):
        last = messages[-1] if messages else None
        if isinstance(event, TurnEvent):
            messages.append(
                event.turn if index > signed_from else without_signed_reasoning(event.turn)
            )
        elif isinstance(event, ResultEvent):
            parts: tuple[Part, ...] = (TextPart(event.result.content),)
            if event.call_id in kept:
                parts = (TextPart(event.result.content[: kept[event.call_id]] + SHORTENED),)
            if picture := trace.pictures.get(event.result.picture_id or ""):
                parts += (picture if event.call_id in pictured else TextPart(PICTURE_REMOVED),)
            messages.append(ToolOutput(event.call_id, parts))
        elif isinstance(event, StartEvent) and isinstance(last, ToolOutput | Prompt):
            # With a turn before it, a follow-up is a message of the user's own on every API.
            messages.append(Turn(text=END_OF_ANSWER))
        elif not isinstance(event, PromptEvent):
            continue
        # Mistral refuses a user message after a tool's, and some templates refuse two in a row.
        elif isinstance(last, ToolOutput):
            notice = TextPart(f"Notice: {event.text}")
            messages[-1] = ToolOutput(last.call_id, (*last.parts, notice))
        elif isinstance(last, Prompt) and last.role == event.role:
            messages[-1] = Prompt(event.role, f"{last.text}\n\n{event.text}")
        else:
            messages.append(Prompt(event.role, event.text))
    return messages


def _last_change(trace: Trace) -> int:
    """Return the index of the last event that made earlier signed reasoning invalid."""
    start = trace.all(StartEvent)[0]
    last, settings = 0, start.settings
    for index, event in enumerate(trace.events[1:], 1):
        if isinstance(event, ShortenedEvent):
            last = index
        if isinstance(event, StartEvent):
            # The verdict's schema is part of the tools.
            if (event.kind, event.verdict_schema) != (start.kind, start.verdict_schema):
                last = index
            start = event
        if isinstance(event, StartEvent | ResumeEvent):
            if any(
                settings.get(name, ...) != event.settings.get(name)
                for name in settings_with(Trait.SIGNED)
            ):
                last = index
            settings = event.settings
    return last


def next_shortening(trace: Trace) -> ShortenedEvent | None:
    """Truncate old tool results. If none remain, halve the newest. Pictures go before text."""
    if older := _with_pictures(trace)[:-1]:
        return _without_pictures(older)
    kept = _kept(trace)
    read: dict[str, int] = {}
    unread: dict[str, int] = {}
    for event in trace.all(ResultEvent):
        size = kept.get(event.call_id, len(event.result.content))
        if size > SHORTEST + len(SHORTENED):
            (read if event.step < trace.steps else unread)[event.call_id] = size
    cuts, to_free = {}, sum(read.values()) / 2
    for call_id, size in read.items():
        if to_free > 0:
            cuts[call_id] = SHORTEST
            to_free -= size
    cuts = cuts or {call_id: size // 2 for call_id, size in unread.items()}
    if cuts:
        return ShortenedEvent(kept=cuts)
    return _without_pictures(last) if (last := _with_pictures(trace)) else None


def excess_pictures(trace: Trace) -> ShortenedEvent | None:
    """Past the limit, keep half as many, so that providers' caches are seldom voided."""
    shown = _with_pictures(trace)
    if len(shown) <= MAX_PICTURES:
        return None
    new = sum(event.step == trace.steps for event in shown)
    return _without_pictures(shown[: -min(max(new, MAX_PICTURES // 2), MAX_PICTURES)])


def end_of_pictures(trace: Trace) -> ShortenedEvent:
    """Return the event that takes every picture from a model which has refused them."""
    return _without_pictures(_with_pictures(trace), cannot_see=True)


def cannot_see(trace: Trace) -> bool:
    """Whether the model has refused pictures. A run that is resumed may have another model."""
    for event in reversed(trace.events):
        if isinstance(event, ResumeEvent):
            break
        if isinstance(event, ShortenedEvent) and event.cannot_see:
            return True
    return False


def _with_pictures(trace: Trace) -> list[ResultEvent]:
    """Return the results whose pictures the model still sees."""
    if not trace.pictures:
        return []
    gone = {call_id for event in trace.all(ShortenedEvent) for call_id in event.without_pictures}
    return [e for e in trace.all(ResultEvent) if e.result.picture_id and e.call_id not in gone]


def _without_pictures(results: list[ResultEvent], *, cannot_see: bool = False) -> ShortenedEvent:
    return ShortenedEvent(without_pictures=[e.call_id for e in results], cannot_see=cannot_see)


def _kept(trace: Trace) -> dict[str, int]:
    return {
        call_id: size for event in trace.all(ShortenedEvent) for call_id, size in event.kept.items()
    }
