"""`doctor`: checking the engine, and testing each isolation limit in a real sandbox."""

import re
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from lockedroom.common.errors import LockedRoomError, SandboxError
from lockedroom.common.settings import SandboxSettings, show_size
from lockedroom.records.environment import Check
from lockedroom.runtime.base import IsolationBroken
from lockedroom.runtime.docker.engine import connect, engine_errors
from lockedroom.runtime.docker.image import ensure_image
from lockedroom.runtime.docker.isolation import promise
from lockedroom.runtime.session import SandboxSession

TRIAL_TIMEOUT = 120
# Each trial asks for a bounded amount, a little over the limit, in case the limit is not there.
_TAKE_MEMORY = "python3 -c 'b = [bytearray(b\"x\") * 2**20 for _ in range({megabytes})]'"
_TAKE_PROCESSES = """python3 -c '
import os, time
for _ in range({count}):
    if not os.fork():
        time.sleep(2); os._exit(0)
print("all started")'"""
_TAKE_CPU = """python3 -c '
import os, time
end = time.time() + 1
for _ in range({workers}):
    if not os.fork():
        while time.time() < end: pass
        os._exit(0)
for _ in range({workers}): os.wait()
print(sum(os.times()[2:4]) / (time.time() - end + 1))'"""
_TAKE_SCRATCH = """python3 -c '
with open("/tmp/trial", "wb") as file:
    for _ in range({blocks}): file.write(bytes(2**16))'"""

Trial = Callable[[SandboxSession, SandboxSettings], tuple[bool, str]]


def examine(settings: SandboxSettings) -> Iterator[Check]:
    stage = "engine"
    try:
        engine = connect()
        with closing(engine):
            with engine_errors("give its version"):
                about = engine.api.version()
            name = (about.get("Components") or [{}])[0].get("Name", "Engine")
            yield Check(
                name=stage, status="held", seen=f"{name} {about['Version']} at {engine.address}"
            )
            stage = "image"
            yield Check(
                name=stage,
                status="held",
                seen=ensure_image(engine, settings.image, settings.packages).name,
            )
        stage = "sandbox"
        yield from _try_sandbox(settings)
    except IsolationBroken as error:
        yield from error.checks
    except LockedRoomError as error:
        yield Check(name=stage, status="broken", seen=str(error))


def _try_sandbox(settings: SandboxSettings) -> Iterator[Check]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "note.txt").write_text("A file for the doctor to read.\n")
        with SandboxSession(folder, settings) as box:
            checks = box.backend.identity.checks
            yield from checks
            waived = {check.name for check in checks if check.status == "waived"}
            for name, trial in TRIALS.items():
                if f"{name} limit" not in waived:
                    held, seen = trial(box, settings)
                    yield promise(f"{name} trial", held, seen, seen)


def _write(box: SandboxSession, _: SandboxSettings) -> tuple[bool, str]:
    refusals = box.run(": >>note.txt; : >new; : >/new").stderr.splitlines()
    return len(refusals) == 3, f"{len(refusals)} of 3 writes to the case and the root were refused"


def _network(box: SandboxSession, _: SandboxSettings) -> tuple[bool, str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = box.run(f": 3<>/dev/tcp/127.0.0.1/{listener.getsockname()[1]}", 5)
    reached = result.exit_code == 0
    return not reached, f"a listener on the host's loopback was {'' if reached else 'not '}reached"


def _time(box: SandboxSession, _: SandboxSettings) -> tuple[bool, str]:
    began = time.monotonic()
    result = box.run("trap '' TERM; while :; do :; done", 0.5)
    return (
        result.timed_out,
        f"an endless loop, given 0.5 s, ended after {time.monotonic() - began:.2f} s",
    )


def _output(box: SandboxSession, settings: SandboxSettings) -> tuple[bool, str]:
    size = settings.max_output + 1_000_000
    result = box.run(f"printf '%{size}s' x", TRIAL_TIMEOUT)
    return result.truncated, f"{size:,} characters came back as {len(result.stdout):,}"


def _scratch(box: SandboxSession, settings: SandboxSettings) -> tuple[bool, str]:
    blocks = (settings.scratch >> 16) + 32
    result = box.run(_TAKE_SCRATCH.format(blocks=blocks), TRIAL_TIMEOUT)
    box.run(": >/tmp/trial")
    return _was_stopped(result.exit_code, f"writing {show_size(blocks << 16)}")


def _processes(box: SandboxSession, settings: SandboxSettings) -> tuple[bool, str]:
    count = settings.pids + 8
    return _past_limit(box, _TAKE_PROCESSES.format(count=count), f"starting {count} processes")


def _cpu(box: SandboxSession, settings: SandboxSettings) -> tuple[bool, str]:
    workers = int(settings.cpus) + 1
    printed = box.run(_TAKE_CPU.format(workers=workers), TRIAL_TIMEOUT).stdout.strip()
    used = float(printed) if re.fullmatch(r"\d+\.\d+", printed) else float("inf")
    return used <= settings.cpus * 1.25, f"{workers} busy processes got {used:.2f} cores"


def _memory(box: SandboxSession, settings: SandboxSettings) -> tuple[bool, str]:
    megabytes = (settings.memory >> 20) + 64
    return _past_limit(box, _TAKE_MEMORY.format(megabytes=megabytes), f"taking {megabytes} MB")


def _past_limit(box: SandboxSession, command: str, doing: str) -> tuple[bool, str]:
    try:
        return _was_stopped(box.run(command, TRIAL_TIMEOUT).exit_code, doing)
    except SandboxError:
        return True, f"{doing} ended the whole sandbox"


def _was_stopped(status: int, doing: str) -> tuple[bool, str]:
    # 1 is Python's own error and 137 a kill. Anything else means that the trial did not run.
    stopped = status in (1, 137)
    return stopped, f"{doing} {'was stopped' if stopped else f'gave status {status}'}"


TRIALS: dict[str, Trial] = {
    "write": _write,
    "network": _network,
    "time": _time,
    "output": _output,
    "scratch": _scratch,
    "cpus": _cpu,
    "pids": _processes,
    "memory": _memory,
}
