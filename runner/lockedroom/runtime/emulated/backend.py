"""The emulator back end. A worker takes one JSON request a line, and answers each with a line."""

import base64
import errno
import io
import json
import os
import posixpath
import selectors
import subprocess
import threading
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from functools import partial
from typing import IO, NoReturn

from pydantic import Base64Bytes, BaseModel, ValidationError

from lockedroom.cases import Case
from lockedroom.cases.members import Kind, Member
from lockedroom.common.errors import InputError, SandboxError
from lockedroom.common.jsonish import Json
from lockedroom.common.settings import SandboxSettings
from lockedroom.records.environment import ShellIdentity
from lockedroom.runtime import base, cancellation
from lockedroom.runtime.base import Program
from lockedroom.runtime.emulated.workers import worker_command
from lockedroom.runtime.output import Output, RawResult, timeout_note

# Emulators check their own time limit only now and then, or not at all.
OVERRUN = 0.4
REPLY_TIMEOUT = 60
KILLED = 137
RESTART_NOTE = (
    "The emulator was restarted. Its directory and variables were restored; functions, scratch "
    "files and the interrupted command's output are gone."
)


class Entry(BaseModel):
    name: str
    kind: Kind
    size: int
    mode: int
    target: str = ""


class Answer(BaseModel):
    version: str = ""
    # None if it timed out.
    status: int | None = 0
    stdout: Base64Bytes = b""
    stderr: Base64Bytes = b""
    stdout_total: int = 0
    stderr_total: int = 0
    # The directory and the variables, to start the next worker with.
    state: Json | None = None
    # For a file: the name of an errno, and its size.
    error: str | None = None
    size: int = 0
    # What a folder holds, or the one entry that was asked about.
    entries: list[Entry] = []


class WorkerLost(Exception):
    def __init__(self, *, timed_out: bool) -> None:
        self.timed_out = timed_out


class EmulatedBackend:
    def __init__(self, case: Case, settings: SandboxSettings) -> None:
        if settings.image or settings.runtime or settings.packages:
            raise InputError("--image, --runtime and --with need a container. Use --shell docker.")
        self._argv = worker_command(settings)
        self._mounts = {path: str(root) for path, root in case.mounts.items()}
        self._settings = settings
        self._lock = threading.Lock()
        self._state: Json = {"cwd": base.start_directory(case), "env": base.environment(settings)}
        self._is_restart_unreported = False
        self._is_closed = False
        self._worker: subprocess.Popen[bytes] | None = None
        self.has_lost_files = False
        self.identity = ShellIdentity(name=settings.shell, versions={settings.shell: self._start()})

    def run(self, command: str, timeout: float, keep: int) -> RawResult:
        request = {"op": "run", "command": command, "timeout": timeout, "keep": keep}
        notes = []
        try:
            answer = self._ask(request, timeout + OVERRUN)
        except WorkerLost as loss:
            answer = Answer(status=None if loss.timed_out else KILLED)
            if not loss.timed_out:
                notes.append("The emulator crashed, or met the memory limit.")
        if answer.status is None:
            notes.append(timeout_note(timeout))
        if self._is_restart_unreported:
            notes.append(RESTART_NOTE)
        self._is_restart_unreported = False
        stdout = Output(answer.stdout, answer.stdout_total)
        return RawResult(
            answer.status, stdout, Output(answer.stderr, answer.stderr_total), tuple(notes)
        )

    def exec(self, program: Program, stdin: bytes, timeout: float, keep: int) -> NoReturn:
        self._refuse_programs()

    def start(self, program: Program, pty: bool, keep: int) -> NoReturn:
        self._refuse_programs()

    def read(self, path: str, offset: int, size: int) -> tuple[bytes, int]:
        answer = self._transfer("read", path, offset=offset, size=size)
        return answer.stdout, answer.size

    def put(self, path: str, members: Iterable[Member]) -> None:
        for member in members:
            inside = posixpath.join(path, member.name) if member.name else path
            if member.kind == "folder":
                self._transfer("mkdir", inside)
            elif member.kind == "link":
                self._transfer("link", inside, target=member.target)
            elif reader := member.open():
                with reader:
                    content = base64.b64encode(reader.read()).decode()
                self._transfer("write", inside, content=content, mode=member.mode)

    def get(self, path: str, *, contents: bool) -> Generator[Member, None, None]:
        pending = deque([("", self._transfer("stat", path).entries[0])])
        while pending:
            name, entry = pending.popleft()
            inside = posixpath.join(path, name) if name else path
            size = 0 if entry.kind == "folder" else entry.size
            opener = partial(self._open, inside, size)
            yield Member(name, entry.kind, size, entry.mode, time.time(), entry.target, opener)
            if entry.kind == "folder":
                entries = self._transfer("scan", inside).entries
                pending += [(posixpath.join(name, each.name), each) for each in entries]

    def scan(self, path: str, *, unlock: bool) -> Iterator[bytes]:
        """An emulator keeps no times, so every file has an empty stamp, and is read again."""
        pending = [""]
        while pending:
            folder, listing = pending.pop(), []
            for entry in self._transfer("scan", posixpath.join(path, folder).rstrip("/")).entries:
                if entry.kind == "folder":
                    pending.append(posixpath.join(folder, entry.name))
                    listing.append((entry.name, "040000", 0, "folder", ""))
                else:
                    modes = {"file": "100755" if entry.mode & 0o100 else "100644", "link": "120000"}
                    mode = modes.get(entry.kind, "special")
                    listing.append((entry.name, mode, entry.size, "", entry.target))
            yield f"{json.dumps(folder)}\t{json.dumps(listing)}\n".encode()

    def pick(
        self, path: str, wanted: Sequence[tuple[str, str]], *, unlock: bool
    ) -> Generator[bytes | int, None, None]:
        for name, _ in wanted:
            try:
                yield self.read(posixpath.join(path, name), 0, self._settings.scratch)[0]
                yield 0
            except OSError as error:
                yield error.errno or errno.EIO

    def take_reads(self, *, ask: bool = False) -> None:
        return None

    def close(self) -> None:
        self._is_closed = True
        if worker := self._worker:
            worker.kill()
        with self._lock:
            self._stop()

    def _refuse_programs(self) -> NoReturn:
        raise InputError(
            f"{self._settings.shell} is an emulator, and has no real programs. "
            'Use run, or shell="docker".'
        )

    def _open(self, path: str, size: int) -> IO[bytes]:
        return io.BytesIO(self.read(path, 0, size)[0])

    def _transfer(self, op: str, path: str, **details: object) -> Answer:
        try:
            answer = self._ask({"op": op, "path": path, **details}, REPLY_TIMEOUT)
        except WorkerLost:
            raise OSError(errno.EIO, RESTART_NOTE, path) from None
        if answer.error:
            number = getattr(errno, answer.error, errno.EIO)
            raise OSError(number, os.strerror(number), path)
        return answer

    def _ask(self, request: Json, timeout: float) -> Answer:
        with self._lock:
            cancellation.checkpoint()
            if self._worker is None and not self._is_closed:
                self._start()
            return self._exchange(request, timeout)

    def _start(self) -> str:
        # Its own session keeps a terminal's Ctrl-C from it, and it gets none of our environment.
        self._worker = subprocess.Popen(
            self._argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={"TZ": "UTC"},
            cwd="/",
            start_new_session=True,
        )
        hello = {
            "op": "start",
            "mounts": self._mounts,
            "folders": self._settings.scratch_folders,
            "memory": self._settings.memory,
            "scratch": self._settings.scratch,
            **self._state,
        }
        try:
            return self._exchange(hello, REPLY_TIMEOUT).version
        except WorkerLost:
            raise SandboxError(
                f"{self._settings.shell} does not start. Install it again."
            ) from None

    def _exchange(self, request: Json, timeout: float) -> Answer:
        try:
            answer = Answer.model_validate_json(self._talk(json.dumps(request).encode(), timeout))
        except BaseException as error:
            self._stop()
            self.has_lost_files = self._is_restart_unreported = True
            if self._is_closed:
                raise SandboxError(base.CLOSED) from None
            if isinstance(error, OSError | EOFError | ValidationError):
                raise WorkerLost(timed_out=isinstance(error, TimeoutError)) from error
            raise
        self._state = answer.state or self._state
        return answer

    def _talk(self, request: bytes, timeout: float) -> bytearray:
        worker = self._worker
        if worker is None or worker.stdin is None or worker.stdout is None:
            raise EOFError
        worker.stdin.write(request + b"\n")
        worker.stdin.flush()
        deadline = time.monotonic() + timeout
        line = bytearray()
        with selectors.DefaultSelector() as selector:
            selector.register(worker.stdout, selectors.EVENT_READ)
            while not line.endswith(b"\n"):
                remaining = deadline - time.monotonic()
                if not selector.select(min(remaining, cancellation.checkpoint())):
                    if remaining <= 0:
                        raise TimeoutError
                    continue
                # Once an answer has begun, the command is over.
                deadline = time.monotonic() + REPLY_TIMEOUT
                chunk = os.read(worker.stdout.fileno(), 1 << 20)
                if not chunk:
                    raise EOFError
                line += chunk
        return line

    def _stop(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.kill()
            worker.communicate()
