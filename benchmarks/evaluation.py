"""A batch's overhead and memory, and prompt sizes. Every model here is scripted."""

import json
import math
import re
import tempfile
import time
from collections import deque
from pathlib import Path

from benchmarks.measuring import row, seconds_and_peak
from lockedroom import investigate
from lockedroom.evaluation.generate.writing import generate
from tests.support.helpers import LOCKEDROOM, results, write_files
from tests.support.scripted import ScriptedModel, answer, bash, tool_result
from tests.support.solver import CODE, WITHDRAWN

JOBS = 32


def main() -> None:
    with tempfile.TemporaryDirectory() as top:
        prompts(Path(top))
        case = write_files(Path(top, "case"), {"note.txt": "Ada kept the key.\n"})
        taken, _ = batch(case, runs=200, steps=20, wait=0.5)
        # Each run waits 10 s for its model, and JOBS of them go at a time.
        ideal = math.ceil(200 / JOBS) * 10
        row("200 runs of 20 steps", f"{taken:.1f} s", f"{taken / ideal:.2f} times {ideal} s")
        for runs in (200, 2000):
            row(f"{runs:,} runs of 2 steps", f"peak {batch(case, runs, steps=2, wait=0)[1]:.0f} MB")


def batch(case: Path, runs: int, steps: int, wait: float) -> tuple[float, float]:
    def reply(request: dict) -> dict:
        time.sleep(wait)
        taken = sum(message["role"] == "assistant" for message in request["messages"])
        return bash(f"cat note.txt # step {taken}") if taken < steps - 1 else answer()

    model = ScriptedModel()
    model.always, model.requests = reply, deque(maxlen=1)
    out = case.with_name(f"out-{runs}-{steps}")
    flags = ["--question", "Who?", "--out", out, "--repeats", runs, "--jobs", JOBS, *model.flags]
    taken, peak = seconds_and_peak([*LOCKEDROOM, "eval", case, *flags])
    assert [result["steps"] for result in results(out) if result["status"] == "accepted"] == [
        steps
    ] * runs
    return taken, peak


def prompts(top: Path) -> None:
    row("files", "pasting", "exploring: largest request", "exploring: all requests")
    for files in (17, 170, 1700):
        generate(top / str(files), seed=1, files=files, hops=3)
        sizes = {}
        for tools in ("none", "shell"):
            model = ScriptedModel()
            model.always = explore
            outcome = investigate(
                top / str(files),
                tools=tools,
                question="Who?",
                trace=top / f"{files}{tools}",
                max_steps=1 if tools == "none" else 50,
                **model.options,
            )
            assert tools == "none" or outcome.status == "accepted"
            sizes[tools] = [
                len(json.dumps(request, ensure_ascii=False)) for request in model.requests
            ]
        row(
            f"{files:,}",
            f"{sizes['none'][0]:,}",
            f"{max(sizes['shell']):,}",
            f"{sum(sizes['shell']):,}",
        )


def explore(request: dict) -> dict:
    """Reads the summary and the weapon, then follows each sound code with one grep."""
    outputs = [tool_result(m)["stdout"] for m in request["messages"] if m["role"] == "tool"]
    if not outputs:
        return bash("ls; cat case-summary.md evidence/weapon.md")
    lines = [line for line in outputs[-1].splitlines() if not WITHDRAWN.search(line)]
    for line in lines:
        if line.startswith("suspects/"):
            return answer(line.split(":")[0], *line.split(":", 1))
    asked = json.dumps([message.get("tool_calls") for message in request["messages"]])
    return bash(f"grep -r {next(c for c in re.findall(CODE, ' '.join(lines)) if c not in asked)}")
