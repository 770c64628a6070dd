"""Checking a verdict's five computations, against a cold sandbox for each of them."""

import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.measuring import row, seconds
from lockedroom import Sandbox, investigate, verify
from lockedroom.records.events import RulingEvent, TurnEvent
from lockedroom.records.trace import read_trace
from tests.support.helpers import write_files
from tests.support.scripted import ScriptedModel, call

ROUNDS = 7
THINKING = 3
FILES = {
    "sales.csv": "who,amount\n" + "Ada,12\nBo,5\n" * 500,
    "logs/a.log": "ERROR disk full\nok\n" * 40,
    "logs/b.log": "ok\n" * 70,
}
# A total, two counts, an absence and a maximum.
OUTPUTS = {
    "awk -F, 'NR>1 {s+=$2} END {print s}' sales.csv": "8500",
    "grep -c Ada sales.csv": "500",
    "cat logs/*.log | wc -l": "150",
    "grep -r Acme . | wc -l": "0",
    "cut -d, -f2 sales.csv | sort -n | tail -1": "12",
}
VERDICT = {
    "answer": "8500",
    "confidence": 90,
    "computations": [{"command": command, "output": out} for command, out in OUTPUTS.items()],
}


def main() -> None:
    with tempfile.TemporaryDirectory() as top:
        case = write_files(Path(top, "case"), FILES)
        contenders = {
            "five cold sandboxes": lambda: seconds(lambda: cold_sandboxes(case)),
            "`verify`, cold": lambda: seconds(lambda: require_reproduced(verify(case, VERDICT))),
            "the wait in `investigate`": lambda: wait_for_ruling(case),
        }
        rounds = [[measure() for measure in contenders.values()] for _ in range(ROUNDS)]
    row("", "median", "ratio")
    for n, label in enumerate(contenders):
        ratio = median(times[n] / times[0] for times in rounds)
        row(label, f"{median(times[n] for times in rounds):.2f} s", f"{ratio:.2f}")


def cold_sandboxes(case: Path) -> None:
    for command, output in OUTPUTS.items():
        with Sandbox(case) as box:
            assert box.run(command).stdout.strip() == output


def wait_for_ruling(case: Path) -> float:
    """Return the time from the model's verdict to the host's ruling on it."""

    def think(_: dict) -> dict:
        time.sleep(THINKING)
        return call("submit_verdict", **VERDICT)

    model = ScriptedModel().will(think)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace")
        require_reproduced(investigate(case, question="The total?", trace=path, **model.options))
        trace = read_trace(path)
    model.close()
    return trace.all(RulingEvent)[0].time - trace.all(TurnEvent)[0].time


def require_reproduced(outcome: object) -> None:
    assert [each.status for each in outcome.computations] == ["reproduced"] * len(OUTPUTS)
