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


def count_repeats(trace: Trace) -> int:
    """Count the latest steps in which every call had been made before, with the same result."""
    steps: dict[int, set[str]] = defaultdict(set)
    for event in trace.events:
        if isinstance(event, ResumeEvent):
            steps.clear()
        elif isinstance(event, ResultEvent):
            call = [event.tool, event.arguments, _without_handles(event.result.data)]
            steps[event.step].add(json.dumps(call, sort_keys=True))
    seen: set[str] = set()
    count = 0
    for calls in steps.values():
        # On its last step a call is refused, which is a new result and no progress.
        count = count + 1 if calls <= seen or count >= MAX_REPEATS else 0
        seen |= calls
    return count


def _without_handles(data: object) -> object:
    """Drop the object tools' handles, which are new each time."""
    if isinstance(data, dict):
        return {key: _without_handles(value) for key, value in data.items() if key != "handle"}
    return list(map(_without_handles, data)) if isinstance(data, list) else data
