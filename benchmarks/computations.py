"""Checking a verdict's five computations, against a cold sandbox for each of them."""

import tempfile
from pathlib import Path
from statistics import median

from benchmarks.measuring import row, seconds
from lockedroom import Sandbox, verify
from tests.support.helpers import write_files

ROUNDS = 7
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


def require_reproduced(outcome: object) -> None:
    assert [each.status for each in outcome.computations] == ["reproduced"] * len(OUTPUTS)
