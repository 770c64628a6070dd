"""Noticing a model that keeps repeating its calls."""

import json
from collections import defaultdict

from lockedroom.records.events import ResultEvent, ResumeEvent
from lockedroom.records.trace import Trace

WARN_AT_REPEATS = 2
# After this many, the model gets one last step for its verdict.
MAX_REPEATS = 10
REPEATED_TOO_OFTEN = (
    f"The model repeated calls that gave the same results for {MAX_REPEATS} steps. "
    "Try a stronger model, or a narrower question."
)


class RepeatCounter:
    """Counts the latest steps in which every call had been made before, with the same result."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._events_read = 0
        self._count = 0

    def count(self, trace: Trace) -> int:
        """Read the new events, and return the count. Call it only between steps."""
        steps: dict[int, set[int]] = defaultdict(set)
        for event in trace.events[self._events_read :]:
            if isinstance(event, ResumeEvent):
                steps.clear()
            elif isinstance(event, ResultEvent):
                call = [event.tool, event.arguments, _without_handles(event.result.data)]
                steps[event.step].add(hash(json.dumps(call, sort_keys=True)))
        self._events_read = len(trace.events)
        for calls in steps.values():
            # On its last step a call is refused, which is a new result and no progress.
            is_repeat = calls <= self._seen or self._count >= MAX_REPEATS
            self._count = self._count + 1 if is_repeat else 0
            self._seen |= calls
        return self._count


def _without_handles(data: object) -> object:
    """Drop the object tools' handles, which are new each time."""
    if isinstance(data, dict):
        return {key: _without_handles(value) for key, value in data.items() if key != "handle"}
    return list(map(_without_handles, data)) if isinstance(data, list) else data
