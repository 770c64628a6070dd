"""Runs lockedroom's command line, and writes its CPU times to the file that is named first."""

import json
import sys
import time
from pathlib import Path

from lockedroom.cli import main
from lockedroom.records.events import EndEvent, TurnEvent
from lockedroom.records.writer import TraceWriter

out = Path(sys.argv.pop(1))
turns: list[float] = []
add = TraceWriter.add


def timed_add(trace: TraceWriter, event: object) -> None:
    if isinstance(event, TurnEvent):
        turns.append(time.process_time())
    add(trace, event)
    if isinstance(event, EndEvent):
        whole = time.process_time()
        # All that is done once: before the model's first reply, and after its last.
        once = whole - (turns[-1] - turns[0])
        out.write_text(json.dumps({"whole": whole, "start-up": once}))


TraceWriter.add = timed_add
main()
