"""The host's CPU time for a long run, against a short one. The model is scripted.

Each run is `lockedroom investigate` in a process of its own, so the model's time is not counted.
"""

import itertools
import json
import subprocess
import sys
import tempfile
from collections import deque
from pathlib import Path
from statistics import median

from benchmarks.measuring import row
from tests.support.helpers import write_files
from tests.support.scripted import ScriptedModel, answer, bash

SHORT, LONG = 100, 1000
ROUNDS = 3
NOTE = "Ada kept the key.\n" + "The other guests were in the garden, and saw nothing.\n" * 18


def main() -> None:
    with tempfile.TemporaryDirectory() as top:
        case = write_files(Path(top, "case"), {"note.txt": NOTE})
        rounds = [(cpu_times(case, SHORT), cpu_times(case, LONG)) for _ in range(ROUNDS)]
    row("host CPU", f"{SHORT} steps", f"{LONG:,} steps", "ratio")
    for label, left_out in {"the whole process": [], "without start-up": ["start-up"]}.items():
        pairs = [[t["whole"] - sum(t[part] for part in left_out) for t in pair] for pair in rounds]
        short, long = map(median, zip(*pairs, strict=True))
        row(label, f"{short:.2f} s", f"{long:.2f} s", f"{median(b / a for a, b in pairs):.1f}")


def cpu_times(case: Path, steps: int) -> dict[str, float]:
    taken = itertools.count(1)
    model = ScriptedModel()
    model.requests = deque(maxlen=1)
    model.always = lambda _: bash(f"cat note.txt # {n}") if (n := next(taken)) < steps else answer()
    with tempfile.TemporaryDirectory() as folder:
        times = Path(folder, "times")
        command = [sys.executable, "-m", "benchmarks.timed_run", times, "investigate", case]
        flags = ["--question", "Who?", "--max-steps", steps, "--trace", Path(folder, "trace")]
        argv = list(map(str, [*command, *flags, *model.flags]))
        subprocess.run(argv, stdout=subprocess.DEVNULL, check=True)
        model.close()
        assert next(taken) == steps + 1
        return json.loads(times.read_text())
