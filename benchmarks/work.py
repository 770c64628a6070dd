"""A run with its work saved, against the same run with nothing saved, and a patch's memory."""

import os
import tempfile
from pathlib import Path
from statistics import median
from unittest.mock import patch

from benchmarks.measuring import row, seconds, seconds_and_growth
from lockedroom.common.settings import SandboxSettings
from lockedroom.runtime.session import SandboxSession
from lockedroom.runtime.work.tracker import Tracker
from lockedroom.runtime.workspace import WorkOutputs

SIZES = [int(size) for size in os.environ.get("FILES", "10000 100000").split()]
ROUNDS = int(os.environ.get("ROUNDS", "3"))
# Like an agent, it edits, searches, and waits for a model.
STEP = "date >>0/0; grep -rq absent 1; sleep 1"
STEPS = 20


def run(settings: SandboxSettings, *, saves: bool) -> float:
    """Return the time of all that saving adds to: the first scan, the steps and the last save."""
    with patch.object(Tracker, "begin"):
        box = SandboxSession(None, settings)

    def steps() -> None:
        for _ in range(STEPS):
            box.run(STEP)

    def saved_steps() -> None:
        box.workspace._tracker.begin()
        with box.saving_work(WorkOutputs()):
            steps()

    with box:
        return seconds(saved_steps if saves else steps)


def patch_growth(top: Path, megabytes: int) -> float:
    with SandboxSession(None, SandboxSettings.of({})) as box:
        box.run(f"yes 'a line of some text' | head -c {megabytes}M >new")
        box.workspace.start_saving()
        outputs = WorkOutputs(patch=top / f"{megabytes}.diff")
        return seconds_and_growth(lambda: box.workspace.finish(outputs))[1]


def main() -> None:
    with tempfile.TemporaryDirectory() as top, patch.dict(os.environ, XDG_STATE_HOME=top):
        row("files", "saved", "not saved", "ratio")
        for size in SIZES:
            folder = Path(top, str(size))
            for number in range(size):
                path = folder / str(number // 50) / str(number)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(f"line {number}\n" * 50)
            settings = SandboxSettings.of({"workspace": folder, "scratch": "1g", "memory": "2g"})
            pairs = [(run(settings, saves=True), run(settings, saves=False)) for _ in range(ROUNDS)]
            ours, bare = (median(times) for times in zip(*pairs, strict=True))
            row(f"{size:,}", f"{ours:.2f} s", f"{bare:.2f} s", f"{ours / bare:.3f}")
        row("new text file", "more host memory")
        for megabytes in (19, 190):
            row(f"{megabytes} MB", f"{patch_growth(Path(top), megabytes):.0f} MB")
