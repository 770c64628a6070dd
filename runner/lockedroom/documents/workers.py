"""The sandboxes that read documents. sandbox/extractors/server.py is the other end.

A sandbox reads one file at a time, and is used again only if that file left nothing behind.
"""

import hashlib
import io
import json
import os
import struct
import threading
import time
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Self

from lockedroom.common import bundled
from lockedroom.common.errors import InputError, LockedRoomError, SandboxError
from lockedroom.common.logs import log
from lockedroom.common.settings import SandboxSettings, show_size
from lockedroom.documents.packages import PACKAGES
from lockedroom.runtime.base import IsolationBroken
from lockedroom.runtime.docker.engine import connect
from lockedroom.runtime.docker.image import is_built
from lockedroom.runtime.session import SandboxSession

MAX_WORKERS = 16
MAX_FILE = 1 << 30
MAX_REPLY = 1 << 30
MEMORY = 3 << 30
SCRATCH = MAX_FILE + (256 << 20)
JOB_TIMEOUT = 300.0

_LENGTH = struct.Struct(">I")
_BLOCK = 1 << 18
_PROGRAM = "/tmp/extractors.zip"
_DONE = b"\0"
_STOPPED = "its reader crashed or ran out of memory"


class NotRead(Exception):
    """A file was not read, for a reason that may not hold next time. The message is the reason."""


@cache
def extractor_sources() -> dict[str, bytes]:
    paths = sorted((bundled.SANDBOX / "extractors").glob("*.py"))
    return {f"extractors/{path.name}": path.read_bytes() for path in paths}


def core_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_WORKERS)


def open_regular(path: Path) -> io.BufferedReader:
    """Open a file of at most MAX_FILE bytes. Raises NotRead or OSError."""
    if not path.is_file():
        raise NotRead("it is missing, or is not a regular file")
    # It may have been swapped for a pipe since.
    file = open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb")  # noqa: SIM115
    if os.fstat(file.fileno()).st_size > MAX_FILE:
        file.close()
        raise NotRead(f"it is larger than {show_size(MAX_FILE)}")
    return file


class Workers:
    """Runs jobs in sandboxes that start on first need, with at most one job for each core."""

    def __init__(
        self, settings: SandboxSettings, packages: tuple[str, ...] = PACKAGES, notice: str = ""
    ) -> None:
        """`packages` are what the larger image adds. `notice` is shown before that is built."""
        self._notice = notice
        self._settings, self._packages = settings, packages
        self._slots = threading.Semaphore(core_count())
        self._lock = threading.Lock()
        self._idle: dict[bool, list[_Worker]] = {False: [], True: []}
        self._all: set[_Worker] = set()
        self._unavailable: dict[bool, str] = {}
        # Until one has started, they start in turn, so that a failing build is tried once.
        self._first_build = threading.Lock()
        self._is_built = False
        self.closed = False

    def run(
        self, request: Mapping[str, object], path: Path, reply: IO[bytes], *, libraries: bool
    ) -> str:
        """Send a request and a file, write the answer to `reply`, and return the file's SHA-256.

        `libraries` chooses the larger image. Raises NotRead, OSError or IsolationBroken.
        """
        with self._slots, open_regular(path) as file, self._worker(libraries) as worker:
            try:
                return worker.run(request, file, reply)
            except TimeoutError:
                raise NotRead(f"reading it took more than {JOB_TIMEOUT:g} seconds") from None
            except IsolationBroken:
                raise
            except (SandboxError, BrokenPipeError):
                raise NotRead(_STOPPED) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self.closed = True
            closers = [threading.Thread(target=worker.close) for worker in self._all]
        for closer in closers:
            closer.start()
        for closer in closers:
            closer.join()

    @contextmanager
    def _worker(self, libraries: bool) -> Iterator["_Worker"]:
        with self._lock:
            idle = self._idle[libraries]
            worker = idle.pop() if idle else None
        worker = worker or self._start(libraries)
        try:
            yield worker
        except BaseException:
            with self._lock:
                self._all.discard(worker)
            worker.close()
            raise
        idle.append(worker)

    def _start(self, libraries: bool) -> "_Worker":
        if libraries:
            with self._first_build:
                if not self._is_built:
                    worker = self._start_or_warn(libraries)
                    self._is_built = True
                    return worker
        return self._start_or_warn(libraries)

    def _start_or_warn(self, libraries: bool) -> "_Worker":
        if self.closed:
            raise NotRead("the run was stopped")
        if reason := self._unavailable.get(libraries):
            raise NotRead(reason)
        try:
            if libraries and self._notice and not self._is_built:
                self._announce_build()
            worker = _Worker(self._settings, self._packages if libraries else ())
        except IsolationBroken:
            raise
        except (LockedRoomError, OSError) as error:
            raise NotRead(self._give_up(libraries, error)) from None
        with self._lock:
            if not self.closed:
                self._all.add(worker)
                return worker
        worker.close()
        raise NotRead("the run was stopped")

    def _announce_build(self) -> None:
        with closing(connect()) as engine:
            if not is_built(engine, self._packages):
                log.warning(self._notice)

    def _give_up(self, libraries: bool, error: Exception) -> str:
        reason = "the sandbox that reads documents could not be started"
        with self._lock:
            if not self._unavailable:
                which = "Some documents" if self._all else "Documents"
                action = "read" if self._packages == PACKAGES else "drawn"
                log.warning(f"{which} cannot be {action}, as their sandbox did not start. {error}")
            self._unavailable[libraries] = reason
        return reason


class _Worker:
    def __init__(self, settings: SandboxSettings, packages: tuple[str, ...]) -> None:
        own = SandboxSettings(
            shell="docker",
            runtime=settings.runtime,
            waive_limit=settings.waive_limit,
            copy_files=settings.copy_files,
            packages=packages,
            memory=MEMORY,
            scratch=SCRATCH,
            cpus=2,
        )
        self._box = SandboxSession(None, own)
        try:
            self._box.write_bytes(_PROGRAM, _program())
            self._server = self._box.start(["python3", "-I", "-B", "-X", "utf8", _PROGRAM])
        except BaseException:
            self._box.close()
            raise
        self._received = bytearray()
        self._deadline = 0.0

    def run(self, request: Mapping[str, object], file: IO[bytes], reply: IO[bytes]) -> str:
        self._deadline = time.monotonic() + JOB_TIMEOUT
        digest = self._send(request, file)
        total = 0
        while size := _LENGTH.unpack(self._read(_LENGTH.size))[0]:
            total += size
            if size > _BLOCK or total > MAX_REPLY:
                raise NotRead(f"it holds more than {show_size(MAX_REPLY)} of text and attachments")
            reply.write(self._read(size))
        if self._read(1) != _DONE or self._received:
            raise NotRead(_STOPPED)
        return digest

    def close(self) -> None:
        try:
            self._box.close()
        except (SandboxError, InputError) as error:
            log.debug(f"A sandbox for documents did not close. {error}")

    def _send(self, request: Mapping[str, object], file: IO[bytes]) -> str:
        left = min(os.fstat(file.fileno()).st_size, MAX_FILE)
        header = json.dumps({**request, "size": left}).encode() + b"\n"
        digest = hashlib.sha256()
        while header or left:
            block = file.read(min(left, _BLOCK))
            if left and not block:
                raise NotRead("it changed while it was being read")
            digest.update(block)
            self._server.write(header + block, self._time_left())
            header, left = b"", left - len(block)
        return digest.hexdigest()

    def _read(self, size: int) -> bytes:
        while len(self._received) < size:
            chunk = self._server.read(self._time_left())
            if not chunk:
                raise NotRead(_STOPPED)
            self._received += chunk
        data = bytes(self._received[:size])
        del self._received[:size]
        return data

    def _time_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left


@cache
def _program() -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("__main__.py", "from extractors.server import main\nmain()\n")
        for name, source in extractor_sources().items():
            archive.writestr(name, source)
    return packed.getvalue()
