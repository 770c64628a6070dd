"""Writing a trace while its run is in progress."""

import fcntl
import os
import re
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from lockedroom.common.directories import cache_folder
from lockedroom.common.errors import InputError
from lockedroom.common.jsonish import dumps
from lockedroom.common.logs import run_id
from lockedroom.common.text import redact
from lockedroom.records.events import Event
from lockedroom.records.trace import Trace, read_trace

Listener = Callable[[Event], None]


def new_trace_path(case_name: str) -> Path:
    name = re.sub(r"[^\w.-]+", "-", case_name).strip(".-")[:60] or "case"
    # MCP clients often start their servers in a folder that cannot be written.
    folder = Path("traces") if os.access(".", os.W_OK) else cache_folder() / "traces"
    return folder / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}.jsonl"


class TraceWriter(Trace):
    """Appends events to a trace file.

    Each event is one write, so a killed run loses at most part of its last line.
    """

    def __init__(
        self,
        path: Path,
        *,
        secrets: Sequence[str] = (),
        listener: Listener | None = None,
        earlier: Trace | None = None,
    ) -> None:
        """Open and lock `path`. With `earlier`, continue that trace, in its own file or a new one.

        Raises InputError if the file cannot be written, is in use, or holds something else.
        """
        super().__init__(path, [])
        self._secrets = list(secrets)
        self._listener = listener
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # Only the owner may read it, since it holds whatever the agent read.
            self._file = open(path, "a+b", 0, opener=lambda p, flags: os.open(p, flags, 0o600))  # noqa: SIM115
        except OSError as error:
            raise self._cannot_write(error) from None
        try:
            self._lock_and_prepare(earlier)
        except BaseException:
            self._file.close()
            raise

    def add(self, event: Event) -> None:
        # Bound at each event, as a run may change threads, and a thread may alternate between runs.
        run_id.set(self.path.stem)
        event.time = round(time.time(), 3)
        self._write(event)
        if self._listener:
            self._listener(event)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        run_id.set(None)
        self._file.close()

    def _lock_and_prepare(self, earlier: Trace | None) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another run is writing {self.path}. Wait for it to end.") from None
        if earlier and self.path.samefile(earlier.path):
            if len(read_trace(self.path).events) != len(earlier.events):
                raise InputError(f"Another run has added to {self.path}. Resume it again.")
            self._drop_partial_line(earlier)
            for event in earlier.events:
                self.append(event)
            return
        if self._file.tell():
            raise InputError(f"{self.path} already exists. Choose another --trace, or delete it.")
        for event in earlier.events if earlier else ():
            self._write(event)

    def _drop_partial_line(self, earlier: Trace) -> None:
        self._file.seek(0)
        content = self._file.read()
        if b"\0" in content:
            raise InputError(f"{self.path} is no longer UTF-8. Add --trace to go on in a new file.")
        whole, _, last = content.rpartition(b"\n")
        if last and last == _line(earlier.events[-1], []).encode().rstrip():
            self._file.write(b"\n")
        elif last:
            self._file.truncate(len(whole) + 1)

    def _write(self, event: Event) -> None:
        line, written = _line(event, self._secrets).encode(), 0
        try:
            while written < len(line):
                written += self._file.write(line[written:])
        except OSError as error:
            # A later event may fit, and must not follow half a line.
            with suppress(OSError):
                self._file.truncate(os.fstat(self._file.fileno()).st_size - written)
            raise self._cannot_write(error) from None
        self.append(event)

    def _cannot_write(self, error: OSError) -> InputError:
        return InputError(
            f"Cannot write {self.path}: {error.strerror}. "
            "Free some space, or choose another --trace."
        )


def _redacted(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item, secrets) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(item, secrets) for item in value]
    return redact(value, secrets) if isinstance(value, str) else value


def _line(event: Event, secrets: list[str]) -> str:
    text = dumps(_redacted(event.model_dump(), secrets) if secrets else event.model_dump())
    # Some readers end a line at these too.
    return re.sub("[\x85\u2028\u2029]", lambda char: f"\\u{ord(char[0]):04x}", text) + "\n"
