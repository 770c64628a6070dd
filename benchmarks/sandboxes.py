"""Opening, closing, timing out, lasting and crowding."""

import dataclasses
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import docker

from benchmarks.commands import CAT, FOLDER
from benchmarks.measuring import megabytes, row, seconds
from lockedroom import Sandbox
from lockedroom.cases import open_case
from lockedroom.common.settings import SandboxSettings
from lockedroom.runtime.docker.image import default_tag
from lockedroom.runtime.docker.policy import LABEL

STUBBORN = [
    "trap '' TERM; while :; do :; done",
    "setsid sleep 99 & sleep 99",
    "yes",
    "f() { f | f & }; f; while :; do :; done",
]


def main() -> None:
    client = docker.from_env()
    opening(client)
    timing_out()
    killed_host(client)
    lasting(client)
    crowding(client)


def opening(client: docker.DockerClient) -> None:
    bare, ours, closes = [], [], []
    for _ in range(21):
        began = time.perf_counter()
        volumes = [f"{FOLDER}:/case-files:ro"]
        container = client.containers.create(
            default_tag(), "sleep 1h", network_mode="none", volumes=volumes
        )
        container.start()
        container.exec_run(["bash", "-c", CAT])
        bare.append(time.perf_counter() - began)
        container.remove(force=True)

        began = time.perf_counter()
        box = Sandbox("thornwood")
        box.run(CAT)
        ours.append(time.perf_counter() - began)
        closes.append(seconds(box.close))
    ratio = median(ours) / median(bare)
    row(
        "open to first result",
        f"{median(ours):.3f} s",
        f"bare {median(bare):.3f} s",
        f"{ratio:.2f}",
    )
    row("close", f"{median(closes):.3f} s", f"slowest {max(closes):.3f} s")


def timing_out() -> None:
    with Sandbox("thornwood", timeout=1) as box:
        late = [seconds(lambda command=command: box.run(command)) - 1 for command in STUBBORN * 3]
    row("latest return after a timeout", f"{max(late):.3f} s")


def killed_host(client: docker.DockerClient) -> None:
    def ours() -> set[str]:
        return {found["Id"] for found in client.api.containers(all=True, filters={"label": LABEL})}

    others = ours()
    argv = [sys.executable, "-m", "lockedroom", "exec", "thornwood", "-c", "echo", "-c", "sleep 20"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as host:
        assert host.stdout and host.stdout.readline()
        time.sleep(0.2)
        host.kill()
    began = time.perf_counter()
    while ours() - others:
        time.sleep(0.01)
    row("container gone after kill -9", f"{time.perf_counter() - began:.2f} s")


def lasting(client: docker.DockerClient) -> None:
    with Sandbox("thornwood") as box:
        supervisor = client.containers.list(filters={"label": LABEL})[0].attrs["State"]["Pid"]
        bash = Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text().split()[0]
        processes = {"host": "self", "supervisor": supervisor, "bash": bash}
        for thousand in range(1, 11):
            taken = median(seconds(lambda: box.run(CAT)) for _ in range(1000))
            time.sleep(0.1)
            held = (
                f"{name} {megabytes(pid=pid):.1f} MB, {len(os.listdir(f'/proc/{pid}/fd'))} fds"
                for name, pid in processes.items()
            )
            if thousand in (1, 5, 10):
                row(f"after {thousand},000 commands", f"{taken * 1000:.2f} ms", *held)


def crowding(client: docker.DockerClient) -> None:
    def exercise(number: int) -> int:
        boxes[number].run(f"me={number}")
        return sum(
            boxes[number].run(f"/bin/echo $me {n}").stdout == f"{number} {n}\n" for n in range(50)
        )

    before = _available_megabytes()
    with open_case("thornwood", SandboxSettings()) as case, ThreadPoolExecutor(64) as pool:
        boxes = list(pool.map(Sandbox, [dataclasses.replace(case, watch_reads=True)] * 64))
        watching = sum(box._session.backend.identity.reads is not None for box in boxes)
        right = sum(pool.map(exercise, range(64)))
        taken = before - _available_megabytes()
        sample = client.containers.list(filters={"label": LABEL})[0].stats(stream=False)
        list(pool.map(Sandbox.close, boxes))
    inside = sample["memory_stats"]["usage"] / (1 << 20)
    row(
        "64 at once",
        f"{right} of {64 * 50} right",
        f"{watching} told which files were read",
        f"{inside:.0f} MB inside each",
        f"{taken / 64:.0f} MB each in all",
    )


def _available_megabytes() -> float:
    return int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]) / 1024
