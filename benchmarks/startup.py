"""Whole processes, from start to exit, taking turns with `docker run --rm`."""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.measuring import row, seconds
from lockedroom.common import bundled
from lockedroom.runtime.docker.image import default_tag
from tests.support.scripted import ScriptedModel, answer

ROUNDS = 21
FILES = bundled.CASES / "thornwood/files"
LOCKEDROOM = str(Path(sys.executable).with_name("lockedroom"))
CAT = "cat timeline.md"
MOUNTED = ["--network=none", f"--volume={FILES}:/case-files:ro", "--workdir=/case-files"]
ONE_COMMAND = {
    "docker run --rm": ["docker", "run", "--rm", *MOUNTED, default_tag(), "bash", "-c", CAT],
    "lockedroom exec": [LOCKEDROOM, "exec", "thornwood", "-c", CAT],
}


def main() -> None:
    model = ScriptedModel()
    model.always = answer("Mr. Lisle", "timeline.md", "The pianist, Mr. Lisle")
    question = ["--question", "Who played?", *model.flags]
    others = {
        "lockedroom investigate, one step": [LOCKEDROOM, "investigate", "thornwood", *question],
        "import openai": [sys.executable, "-c", "import openai"],
    }
    compare(ONE_COMMAND | others)


def compare(commands: dict[str, list[str]]) -> float:
    """Print each process's time, and return how many times `docker run` our `exec` takes."""
    taken: dict[str, list[float]] = {name: [] for name in commands}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(ROUNDS):
            for name, argv in commands.items():
                taken[name].append(seconds(lambda argv=argv: run(argv, folder)))
    limit = median(taken["docker run --rm"])
    row("process", "median", "times docker run")
    for name, times in taken.items():
        row(name, f"{median(times):.2f} s", f"{median(times) / limit:.2f}")
    return median(taken["lockedroom exec"]) / limit


def run(argv: list[str], folder: str) -> None:
    subprocess.run(argv, cwd=folder, check=True, capture_output=True)
