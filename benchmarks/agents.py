"""How soon an agent's process starts on a large project, beside copying it with `docker run`."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from benchmarks.measuring import row
from lockedroom.runtime.docker.engine import connect
from lockedroom.runtime.docker.image import built_images, ensure_image, remove_images

FILES = 10_000
ROUNDS = int(os.environ.get("ROUNDS", "5"))
AGENT = 'command = ["echo"]\napi.chat = {}\n'
SETUP = "mkdir node_modules; cd node_modules; for n in {1..5000}; do echo $n >$n; done"


def seconds_to_first_line(command: list[object], folder: Path) -> float:
    env = os.environ | {"XDG_STATE_HOME": str(folder)}
    began = time.perf_counter()
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), cwd=folder, env=env, **streams) as process:
        assert process.stdout.readline() == b"started\n"
        taken = time.perf_counter() - began
    assert process.returncode == 0
    return taken


def make_project(folder: Path) -> None:
    for number in range(FILES):
        path = folder / str(number // 50) / f"{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 50)
    commit = "git init -q && git add . && git -c user.name=A -c user.email=a@b -c gc.auto=0 commit"
    subprocess.run(f"{commit} -qm First && git gc -q", shell=True, cwd=folder, check=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name, closing(connect()) as engine:
        top, image = Path(name), ensure_image(engine).name
        make_project(project := top / "project")
        (top / "agent.toml").write_text(AGENT)
        ours = [sys.executable, "-m", "lockedroom", "run", "--agent", "agent.toml"]
        ours += ["--task", "started", "--workspace", project, "--image", image]
        ours += ["--model", "unused", "--base-url", "http://127.0.0.1:1"]
        peer = ["docker", "run", "--rm", "--network=none", f"--volume={project}:/project:ro", image]
        commands = {
            "`docker run`, with `cp -R`": [*peer, "sh", "-c", "cp -R /project /tmp; echo started"],
            "`run --agent`": ours,
            "The same, with a set-up of 5,000 files": [*ours, "--setup", SETUP],
        }
        # The first round screens the files and runs the set-up.
        _, *rounds = (
            [seconds_to_first_line(command, top) for command in commands.values()]
            for _ in range(ROUNDS + 1)
        )
        medians = [median(times) for times in zip(*rounds, strict=True)]
        row("", "median", "times `docker run`")
        for label, taken in zip(commands, medians, strict=True):
            row(label, f"{taken:.2f} s", f"{taken / medians[0]:.1f}")
        remove_images(engine, [each for each in built_images(engine) if top.name in each.adds])
