"""A running sandbox: its case, its back end and its workspace. Every layer above uses it."""

import errno
import math
import os
import posixpath
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self

from lockedroom.cases import Case, CaseSource, open_case
from lockedroom.cases.exclusions import Exclusions
from lockedroom.cases.opening import DIRECTORY_KIND, empty_case
from lockedroom.cases.screened import screened_copy
from lockedroom.common.directories import RunDirectory
from lockedroom.common.errors import InputError, LockedRoomError, SandboxError
from lockedroom.common.logs import log, run_id, timed
from lockedroom.common.settings import (
    MAX_OUTPUT,
    PathLike,
    SandboxSettings,
    show_size,
)
from lockedroom.common.text import well_formed
from lockedroom.runtime import Backend, CommandResult, ExecResult, open_backend, output, transfer
from lockedroom.runtime.base import CLOSED, Program, environment, start_directory
from lockedroom.runtime.process import Process, as_bytes
from lockedroom.runtime.project import Project
from lockedroom.runtime.work.store import SavedWork
from lockedroom.runtime.workspace import WorkOutputs, Workspace

MAX_COMMAND = 4 << 20
MAX_READ = 1 << 30


class SandboxSession:
    """An open sandbox. `lockedroom.Sandbox` is its public face, and documents the shared methods.

    It closes `resources` when it closes. A case that is already open is left to its opener.
    """

    def __init__(
        self,
        case: CaseSource | Case | None,
        settings: SandboxSettings,
        resources: ExitStack | None = None,
        *,
        resumed: SavedWork | None = None,
        project: Project | None = None,
    ) -> None:
        with resources or ExitStack() as stack:
            if not isinstance(case, Case):
                case = stack.enter_context(
                    empty_case() if case is None else open_case(case, settings)
                )
            self.case, self.settings = case, settings
            #: Where the shell starts, and what relative paths start from.
            self.directory = start_directory(case)
            folder = stack.enter_context(RunDirectory.create(DIRECTORY_KIND))
            self.workspace = Workspace(folder.path, settings, resumed, project)
            #: Names this sandbox in the log.
            self.id = folder.id
            with timed("sandbox_open", sandbox=self.id, shell=settings.shell):
                self._backend = stack.enter_context(closing(open_backend(case, settings)))
            self.workspace.fill(self._backend)
            stack.callback(self.workspace.close)
            self._pid = os.getpid()
            # The run's id is read now, as its trace may close before the sandbox does.
            event = timed("sandbox_close", sandbox=self.id, run=run_id.get())
            self._close = weakref.finalize(self, _close_if_owner, stack.pop_all(), self._pid, event)

    @property
    def backend(self) -> Backend:
        """Raises SandboxError if the sandbox can no longer be used."""
        self._require_usable()
        return self._backend

    def run(self, command: str, timeout: float | None = None) -> CommandResult:
        if not isinstance(command, str):
            raise InputError("A command is one string of bash. For a list, use exec or shlex.join.")
        return self.run_raw(command, timeout).as_text(self.settings.max_output)

    def run_raw(self, command: str, timeout: float | None = None) -> output.RawResult:
        """Like `run`, with the output left as bytes."""
        backend, seconds = self.backend, self._timeout(timeout)
        if fault := _fault_in_command(command):
            return output.not_run(fault)
        with timed("command", sandbox=self.id) as event:
            result = backend.run(command, seconds, output.bytes_to_keep(self.settings.max_output))
            event["exit_code"] = result.exit_code
        return result

    def exec(
        self,
        argv: Sequence[PathLike],
        *,
        stdin: bytes | None = None,
        cwd: PathLike | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> ExecResult:
        program, content = self.program(argv, cwd, env), as_bytes(stdin or b"")
        if not _is_runnable(program):
            return output.not_run(_NOT_RUNNABLE).as_bytes()
        with timed("command", sandbox=self.id) as event:
            result = self.backend.exec(program, content, self._timeout(timeout), self._keep)
            event["exit_code"] = result.exit_code
        return result.as_bytes()

    def start(
        self,
        argv: Sequence[PathLike],
        *,
        cwd: PathLike | None = None,
        env: Mapping[str, str] | None = None,
        pty: bool = False,
    ) -> Process:
        program = self.program(argv, cwd, env)
        if not _is_runnable(program):
            raise InputError(f"The program was not started: {_NOT_RUNNABLE}.")
        running = self.backend.start(program, bool(pty), self._keep)
        return Process(running, self._require_usable)

    def read_bytes(self, path: PathLike) -> bytes:
        content, size = self.backend.read(self.locate(path), 0, _FIRST_READ)
        if size > MAX_READ:
            raise InputError(f"{path} is over {show_size(MAX_READ)}. Use download instead.")
        if len(content) < _FIRST_READ:
            return content
        return content + self.backend.read(self.locate(path), _FIRST_READ, MAX_READ)[0]

    def write_bytes(self, path: PathLike, data: bytes) -> None:
        self.backend.put(self.locate(path), [transfer.bytes_member(as_bytes(data))])

    def upload(self, host_path: PathLike, path: PathLike) -> None:
        source, search = Path(_as_text(host_path)).expanduser(), not self.settings.include_secrets
        with RunDirectory.create(DIRECTORY_KIND) as directory:
            if os.path.isdir(source):
                exclusions = Exclusions((), self.settings.include_secrets)
                copy = screened_copy(source, directory.path / "files", exclusions, search=search)
                copy.warn()
                source = copy.root
            everything = Exclusions((), include_secrets=True)
            self.backend.put(self.locate(path), transfer.local_members(source, everything))

    def download(self, path: PathLike, host_path: PathLike) -> None:
        target = Path(_as_text(host_path)).expanduser()
        transfer.download(self.backend, self.locate(path), target, self.settings)

    def diff(self) -> bytes:
        self._require_usable()
        return self.workspace.diff()

    def locate(self, path: PathLike) -> str:
        """Make a path absolute, wherever the shell has moved to. Raises OSError."""
        text = _as_text(path)
        if not _suits_a_system_call(text):
            reason = "A path cannot hold NUL or a lone surrogate"
            raise OSError(errno.EINVAL, reason, well_formed(text))
        return posixpath.join(self.directory, text)

    def program(
        self, argv: Sequence[PathLike], cwd: PathLike | None, env: Mapping[str, str] | None
    ) -> Program:
        if isinstance(argv, str | bytes):
            raise InputError('A program is a list, such as ["ls", "-l"]. For a string, use run.')
        if not argv:
            raise InputError("The command is an empty list. Name a program.")
        if not isinstance(env or {}, Mapping):
            raise InputError('env is a dict, such as {"CI": "1"}.')
        variables = {_as_text(name): _as_text(value) for name, value in (env or {}).items()}
        folder = posixpath.join(self.directory, _as_text(cwd or "."))
        return Program(list(map(_as_text, argv)), folder, variables)

    @contextmanager
    def saving_work(self, outputs: WorkOutputs, *, with_home: bool = False) -> Iterator[None]:
        """Save the work while the block runs, and write `outputs` however it ends."""
        if self.settings.workspace or outputs != WorkOutputs():
            home = environment(self.settings)["HOME"] if with_home else None
            self.workspace.start_saving(home=home)
        try:
            yield
        except BaseException:
            try:
                self.workspace.finish(outputs, is_interrupted=True)
            except LockedRoomError as error:
                log.warning(str(error))
            raise
        self.workspace.finish(outputs)

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require_usable(self) -> None:
        if os.getpid() != self._pid:
            raise SandboxError(
                "This sandbox belongs to the process that forked this one. Open a new one here."
            )
        if not self._close.alive:
            raise SandboxError(CLOSED)

    def _timeout(self, given: float | None) -> float:
        settings = self.settings if given is None else SandboxSettings.of({"timeout": given})
        return settings.timeout

    @cached_property
    def _keep(self) -> int:
        """How many bytes of each end of a program's output to keep, in the container's memory."""
        settings = self.settings
        is_given = "max_output" in settings.model_fields_set
        limit = settings.max_output if is_given else min(MAX_OUTPUT, settings.memory // 16)
        return math.ceil(limit / 2)


_FIRST_READ = 1 << 20
_NOT_RUNNABLE = (
    "arguments and variables cannot hold NUL or a lone surrogate, nor a variable's name an ="
)


def _close_if_owner(stack: ExitStack, owner: int, event: AbstractContextManager[object]) -> None:
    """Close everything, unless this is a forked child that is exiting."""
    if os.getpid() == owner:
        with event:
            stack.close()


def _as_text(value: object) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str):
        raise InputError(
            f"Paths, arguments and variables must be strings, not {type(text).__name__}."
        )
    return text


def _is_runnable(program: Program) -> bool:
    texts = [*program.argv, program.cwd, *program.env, *program.env.values()]
    has_valid_names = all(name and "=" not in name for name in program.env)
    return has_valid_names and all(map(_suits_a_system_call, texts))


def _suits_a_system_call(text: str) -> bool:
    return "\0" not in text and well_formed(text) == text


def _fault_in_command(command: str) -> str | None:
    if "\0" in command:
        return "it holds a NUL character, which bash cannot read. Use printf '\\0' to make one"
    if well_formed(command) != command:
        return "it holds a lone surrogate, which is not text. Use $'\\xNN' for raw bytes"
    if len(command.encode()) > MAX_COMMAND:
        return "it is longer than 4 MB. Write the data to a file instead"
    return None
