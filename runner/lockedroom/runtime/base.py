"""What every back end offers."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from lockedroom.cases import Case
from lockedroom.cases.members import Member
from lockedroom.common.errors import SandboxError
from lockedroom.common.settings import CASE_FILES, WORKSPACE, SandboxSettings
from lockedroom.records.environment import Check, ShellIdentity
from lockedroom.runtime.output import RawResult
from lockedroom.runtime.reads import Reads

CLOSED = "The sandbox is closed. Open a new one."


class IsolationBroken(SandboxError):
    def __init__(self, message: str, checks: list[Check]) -> None:
        super().__init__(message)
        self.checks = checks


@dataclass(frozen=True)
class Program:
    """A program to run beside the shell. `env` adds to the sandbox's variables."""

    argv: Sequence[str]
    cwd: str
    env: Mapping[str, str]


class RunningProgram(Protocol):
    """A back end's side of `Process`, which documents the methods."""

    def write(self, data: bytes, timeout: float | None) -> None: ...

    def close_stdin(self) -> None: ...

    def wait_for_output(self, timeout: float | None) -> None: ...

    def take_output(self) -> bytes: ...

    def wait(self, timeout: float | None) -> RawResult: ...

    def kill(self) -> None: ...


class Backend(Protocol):
    """A container or an emulator. `SandboxSession` checks the arguments, and makes paths absolute.

    Any thread may call any method. Each raises SandboxError when the back end is broken or closed,
    and ends what it started if it is interrupted. Those that take a path raise OSError.
    """

    identity: ShellIdentity
    #: The scratch folders were emptied by a restart.
    has_lost_files: bool

    def run(self, command: str, timeout: float, keep: int) -> RawResult:
        """Run a command in the persistent shell. Each stream keeps `keep` bytes of each end."""

    def exec(self, program: Program, stdin: bytes, timeout: float, keep: int) -> RawResult: ...

    def start(self, program: Program, pty: bool, keep: int) -> RunningProgram: ...

    def read(self, path: str, offset: int, size: int) -> tuple[bytes, int]:
        """Return up to `size` bytes from `offset`, and the file's whole size."""

    def put(self, path: str, members: Iterable[Member]) -> None:
        """Write files, folders and links below `path`. A member with no name is `path` itself."""

    def get(self, path: str, *, contents: bool) -> Generator[Member, None, None]:
        """Yield `path` and all below it, breadth first. Each is readable until the next comes."""

    def scan(self, path: str, *, unlock: bool) -> Iterator[bytes]:
        """Yield a line for each folder below `path`, as sandbox/supervisor/changes.py writes it."""

    def pick(
        self, path: str, wanted: Sequence[tuple[str, str]], *, unlock: bool
    ) -> Generator[bytes | int, None, None]:
        """For each name and stamp from `scan`, yield the file's blocks, and then 0 or an errno."""

    def take_reads(self, *, ask: bool = False) -> Reads | None:
        """Return the case's files that were opened since the last call, or None if unknown.

        They come with each result. `ask` also fetches those opened since the last result.
        """

    def close(self) -> None: ...


def start_directory(case: Case) -> str:
    return CASE_FILES if case.identity.files else WORKSPACE


def environment(settings: SandboxSettings) -> dict[str, str]:
    """Return the variables that every command and program starts with."""
    defaults = {
        "HOME": WORKSPACE,
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "TERM": "dumb",
        "PAGER": "cat",
        # So that a script that times out still shows what it had printed.
        "PYTHONUNBUFFERED": "1",
    }
    # Dot files and caches would otherwise end up in the patch.
    tidy = {"HOME": "/tmp", "PYTHONDONTWRITEBYTECODE": "1"} if settings.workspace else {}
    return defaults | tidy | settings.env
