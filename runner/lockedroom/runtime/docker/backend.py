"""The container back end."""

import dataclasses
import errno
import os
import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial

from lockedroom.cases import Case
from lockedroom.cases.members import Member
from lockedroom.common.errors import InputError, SandboxError
from lockedroom.common.jsonish import Json
from lockedroom.common.logs import log
from lockedroom.common.settings import BASH_CONTROLS, LIFETIME, SandboxSettings, show_size
from lockedroom.records.environment import Check, ShellIdentity
from lockedroom.runtime import base, cancellation
from lockedroom.runtime.base import Program
from lockedroom.runtime.docker import files, isolation
from lockedroom.runtime.docker.channel import Channel, SupervisorCall
from lockedroom.runtime.docker.container import Container
from lockedroom.runtime.docker.engine import Engine, connect
from lockedroom.runtime.docker.image import Image, ensure_image
from lockedroom.runtime.docker.refusals import IMAGE_NEEDS, CaseNotVisible, explaining_snap
from lockedroom.runtime.docker.results import raw_result
from lockedroom.runtime.output import Output, RawResult, timeout_note
from lockedroom.runtime.reads import Reads

# Programs from `exec` and file transfers. More wait their turn, to stay under the process limit.
CALLS_AT_ONCE = 32
SAMPLE_SIZE = 4096
START_TIMEOUT = 50
KILLED = 137
DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class DockerBackend:
    has_lost_files = False

    def __init__(self, case: Case, settings: SandboxSettings) -> None:
        self._settings = settings
        self._shell_lock = _CancellableLock(threading.Lock())
        self._call_slots = _CancellableLock(threading.Semaphore(CALLS_AT_ONCE))
        with ExitStack() as cleanup:
            engine = connect()
            cleanup.callback(engine.close)
            with explaining_snap(engine):
                image = ensure_image(engine, settings.image, settings.packages)
                self._env = _environment(image, settings)
                cleanup.push(self._bind_or_copy(engine, image, case))
            self._cleanup = cleanup.pop_all()

    def run(self, command: str, timeout: float, keep: int) -> RawResult:
        with self._shell_lock, self._channel.run(command, timeout, keep) as call:
            return self._finish(call, timeout)

    def exec(self, program: Program, stdin: bytes, timeout: float, keep: int) -> RawResult:
        request = self._exec_request(program, timeout, keep)
        request |= {"stdin": bool(stdin), "relay": True}
        with self._call_slots, self._channel.open(request) as call:
            if stdin and call.write(stdin):
                call.end_input()
            return self._finish(call, timeout)

    def start(self, program: Program, pty: bool, keep: int) -> "ContainerProgram":
        request = self._exec_request(program, LIFETIME, keep) | {"stdin": True, "pty": pty}
        call = self._channel.open(request, streamed=True)
        return ContainerProgram(self._channel, call, self._settings)

    def read(self, path: str, offset: int, size: int) -> tuple[bytes, int]:
        with self._call_slots:
            return files.read(self._channel, path, offset, size)

    def put(self, path: str, members: Iterable[Member]) -> None:
        with self._call_slots:
            files.put(self._channel, path, members)

    def get(self, path: str, *, contents: bool) -> Generator[Member, None, None]:
        with self._call_slots:
            yield from files.get(self._channel, path, contents=contents)

    def scan(self, path: str, *, unlock: bool) -> Iterator[bytes]:
        return files.scan(self._channel, path, unlock)

    def pick(
        self, path: str, wanted: Sequence[tuple[str, str]], *, unlock: bool
    ) -> Generator[bytes | int, None, None]:
        return files.pick(self._channel, path, wanted, unlock)

    def take_reads(self, *, ask: bool = False) -> Reads | None:
        if self.identity.reads is None:
            return None
        if ask:
            with self._channel.open({"op": "report", "timeout": 0, "keep": 0}) as call:
                call.finished()
        with self._channel.changed:
            reads, self._channel.reads = self._channel.reads, Reads()
        return reads

    def close(self) -> None:
        self._cleanup.close()

    def _bind_or_copy(self, engine: Engine, image: Image, case: Case) -> ExitStack:
        if engine.is_local and not self._settings.copy_files:
            try:
                return self._start(engine, image, case, copy=False)
            except CaseNotVisible as error:
                log.info(f"copying the case into the engine: {error}")
        return self._start(engine, image, case, copy=True)

    def _start(self, engine: Engine, image: Image, case: Case, *, copy: bool) -> ExitStack:
        with ExitStack() as cleanup:
            container = Container(engine, image, self._settings)
            cleanup.callback(container.remove)
            stream = container.start(case.mounts, copy=copy)
            cleanup.callback(stream.close)
            self._channel = Channel(stream, partial(_cause_of_end, container, self._settings))
            cleanup.callback(self._channel.close)
            facts = self._greet(case)
            described = container.inspect()
            runtime = described["HostConfig"].get("Runtime") or ""
            checks = isolation.judge(
                facts,
                described,
                self._settings,
                list(case.mounts),
                gvisor=_is_gvisor(engine, runtime, facts),
                rootless=engine.is_rootless,
            )
            isolation.require(checks, container.warnings)
            for check in checks:
                if check.status == "waived":
                    log.warning(f"The {check.name} is not in force. Going on, as it was waived.")
            checks.append(Check(name="case visible", status="held", seen="listed and read"))
            is_shared = case.has_other_readers and not copy
            self.identity = ShellIdentity(
                name="docker",
                versions={
                    "bash": facts.bash,
                    "python": facts.python,
                    "engine API": engine.api.api_version,
                    "runtime": runtime,
                },
                image=f"{image.name}@{image.id}",
                delivery="volume" if copy else "bind",
                checks=checks,
                reads=("shared" if is_shared else "own") if facts.watching else None,
            )
            # The host has just read the case, to compare it with what the container sees.
            self.take_reads(ask=True)
            return cleanup.pop_all()

    def _greet(self, case: Case) -> isolation.Facts:
        hello = {
            "op": "hello",
            "timeout": START_TIMEOUT,
            "keep": SAMPLE_SIZE,
            "lifetime": LIFETIME,
            "env": self._env,
            "cwd": base.start_directory(case),
            "pids": self._settings.pids,
            "scratch": self._settings.memory_folders,
            "disk": self._settings.workspace_disk,
            "case": list(case.mounts),
            "watch_reads": case.watch_reads,
            "sample": case.sample,
            "sample_size": SAMPLE_SIZE,
        }
        try:
            call = self._channel.open(hello)
            facts = call.result(isolation.Facts)
        except SandboxError as error:
            if self._settings.image is None:
                raise
            raise SandboxError(f"{error} {IMAGE_NEEDS}") from error
        if (facts.case_entries, bytes(call.stdout)) != _sample_of(case):
            raise CaseNotVisible(
                "The container cannot see the case's files. If they are changing, wait and retry."
            )
        return facts

    def _exec_request(self, program: Program, timeout: float, keep: int) -> Json:
        details = {
            "argv": list(program.argv),
            "cwd": program.cwd,
            "env": {**self._env, **program.env},
        }
        return {"op": "exec", "timeout": timeout, "keep": keep, **details}

    def _finish(self, call: SupervisorCall, timeout: float) -> RawResult:
        result = _await_result(call, self._settings)
        if result.status is None:
            return dataclasses.replace(result, notes=(timeout_note(timeout), *result.notes))
        return result


class ContainerProgram:
    """A `RunningProgram` in the container."""

    def __init__(self, channel: Channel, call: SupervisorCall, settings: SandboxSettings) -> None:
        self._channel = channel
        self._call = call
        self._settings = settings
        self._is_input_open = True

    def write(self, data: bytes, timeout: float | None) -> None:
        if not (self._is_input_open and self._call.write(data, timeout)):
            raise BrokenPipeError(errno.EPIPE, "The program has ended, or its stdin was closed")

    def close_stdin(self) -> None:
        self._is_input_open = False
        self._call.end_input()

    def wait_for_output(self, timeout: float | None) -> None:
        self._call.wait_for_output(timeout)

    def take_output(self) -> bytes:
        return self._call.take_output()

    def kill(self) -> None:
        self._call.cancel()
        # A program that had already exited may have left processes behind.
        request = {"op": "end", "call": self._call.id, "timeout": 0, "keep": 0}
        with suppress(SandboxError), self._channel.open(request) as call:
            _await_result(call, self._settings)

    def wait(self, timeout: float | None) -> RawResult:
        result = _await_result(self._call, self._settings, timeout)
        status = KILLED if result.status is None else result.status
        return dataclasses.replace(result, status=status, stdout=Output())


class _CancellableLock:
    """A lock that a cancelled call stops waiting for."""

    def __init__(self, lock: "threading.Lock | threading.Semaphore") -> None:
        self._lock = lock

    def __enter__(self) -> None:
        while not self._lock.acquire(timeout=min(cancellation.checkpoint(), LIFETIME)):
            continue

    def __exit__(self, *_: object) -> None:
        self._lock.release()


def _await_result(
    call: SupervisorCall, settings: SandboxSettings, timeout: float | None = None
) -> RawResult:
    return raw_result(call.finished(timeout), bytes(call.stdout), bytes(call.stderr), settings)


def _cause_of_end(container: Container, settings: SandboxSettings) -> str | None:
    if container.ran_out_of_memory():
        return f"it ran out of its {show_size(settings.memory)} of memory. Raise --memory"
    return None


def _environment(image: Image, settings: SandboxSettings) -> dict[str, str]:
    ignored = (*BASH_CONTROLS, "LC_")
    inherited = {name: value for name, value in image.env.items() if not name.startswith(ignored)}
    return {"PATH": DEFAULT_PATH, **inherited, **base.environment(settings)}


def _sample_of(case: Case) -> tuple[list[int], bytes]:
    try:
        entries = [len(os.listdir(root)) for root in case.mounts.values()]
        if case.sample is None:
            return entries, b""
        with (case.root / case.sample).open("rb") as file:
            return entries, file.read(SAMPLE_SIZE)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}. Try again.") from error


def _is_gvisor(engine: Engine, runtime: str, facts: isolation.Facts) -> bool:
    """Ask the engine whether the runtime is gVisor, which is excused some checks."""
    if facts.seccomp:
        return False
    registered = (engine.info.get("Runtimes") or {}).get(runtime) or {}
    return "runsc" in os.path.basename(
        registered.get("path") or registered.get("runtimeType") or ""
    )
