"""One command's cost, against peers, taking turns on one engine."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from statistics import median
from typing import Any

from benchmarks.measuring import row
from lockedroom.common import bundled
from lockedroom.runtime.docker.image import default_tag
from tests.support import engines

FOLDER = bundled.CASES / "thornwood/files"
CAT = "cat /case-files/timeline.md"
FLOOD = "head -c 500M /dev/zero"
ROUNDS = 12
# The commands in a round, and the pause before each. A model always leaves a pause.
BACK_TO_BACK, PAUSED = (20, 0.0), (10, 0.02)
OURS = [
    "lockedroom",
    "bare_bash",
    "unsandboxed",
    "bubblewrap",
    "bashkit",
    "lockedroom_on_bashkit",
    "inspect_lockedroom",
]
# These are installed in .peers.
PEERS = ["exec_run", "mini_swe_agent", "llm_sandbox", "inspect_docker"]


@contextmanager
def docker_with_compose() -> Iterator[dict[str, str]]:
    """Inspect AI needs Compose and a newer engine than Debian 12 has, so everyone gets those."""
    with engines.running(engines.docker_26) as engine:
        plugins = engines.from_debian_13("docker-compose") / "usr/libexec/docker/cli-plugins"
        (engine.folder / "config.json").write_text(
            json.dumps({"cliPluginsExtraDirs": [str(plugins)]})
        )
        yield {**os.environ, "DOCKER_HOST": engine.address, "DOCKER_CONFIG": str(engine.folder)}


def ask(contender: subprocess.Popen[str], command: str, times: int, pause: float = 0) -> Any:
    print(json.dumps([command, times, pause]), file=contender.stdin, flush=True)
    assert contender.stdout
    return json.loads(contender.stdout.readline())


def compare_cats(contenders: dict[str, subprocess.Popen[str]]) -> float:
    """Print each contender's time, and return the worse of our two ratios to bare bash."""
    paces: dict[tuple[int, float], dict[str, list[float]]] = {
        pace: {name: [] for name in contenders} for pace in (BACK_TO_BACK, PAUSED)
    }
    for _ in range(ROUNDS):
        for pace, taken in paces.items():
            for name, contender in contenders.items():
                taken[name] += ask(contender, CAT, *pace)["seconds"]
    medians = [{name: median(times) for name, times in taken.items()} for taken in paces.values()]
    row("`cat`", "back to back", "times lockedroom's", "after a pause", "times lockedroom's")
    for name in sorted(contenders, key=medians[0].__getitem__):
        cells = [(f"{m[name] * 1000:.2f} ms", f"{m[name] / m['lockedroom']:.2f}") for m in medians]
        row(name, *cells[0], *cells[1])
    quick, paused = (m["lockedroom"] / m["bare_bash"] for m in medians)
    row("lockedroom, times bare_bash's", "", f"{quick:.2f}", "", f"{paused:.2f}")
    return max(quick, paused)


@contextmanager
def started(names: list[str], env: dict[str, str] | None) -> Iterator[dict[str, Any]]:
    with ExitStack() as stack:
        contenders = {}
        for name in names:
            python = sys.executable if name in OURS else ".peers/bin/python"
            argv = [python, "-m", "benchmarks.contender", name, default_tag(), str(FOLDER)]
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            contenders[name] = stack.enter_context(
                subprocess.Popen(argv, env=env, text=True, **pipes)
            )
            warm_up = ask(contenders[name], CAT, 3)
            assert warm_up["output"].strip() == (FOLDER / "timeline.md").read_text().strip(), name
        yield contenders


def main() -> None:
    names = OURS + PEERS
    if not shutil.which("bwrap"):
        print("bubblewrap is left out: there is no `bwrap`. Run: apt-get install bubblewrap")
        names.remove("bubblewrap")
    with docker_with_compose() as env, started(names, env) as contenders:
        compare_cats(contenders)

        row("500 MB of output", "time", "more host memory")
        for name in ("lockedroom", "inspect_docker"):
            flood = ask(contenders[name], FLOOD, 3)
            row(name, f"{median(flood['seconds']):.2f} s", f"{flood['growth']:.1f} MB")
