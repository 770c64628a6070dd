"""The public sandbox."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self, Unpack

from lockedroom.cases.opening import CaseSource
from lockedroom.common.settings import PathLike, SandboxOptions, SandboxSettings
from lockedroom.documents.session import open_session
from lockedroom.runtime.output import CommandResult, ExecResult
from lockedroom.runtime.process import Process
from lockedroom.tools.shell import shell_tools
from lockedroom.tools.toolbox import Toolbox


class Sandbox:
    """A bash and its programs, in a container with no network and no privileges.

    It starts when it is created. Close it, or use it in a `with` block. Any thread may call it.
    Commands from `run` take turns, and everything else may overlap.

    A relative path inside starts from /case-files, or from /workspace if there is no case. A path
    that cannot be read or written there raises OSError. Every method raises SandboxError if the
    sandbox is closed or broken.

    Args:
        case: What to show read-only at /case-files: a bundled case's name, or a folder, an
            archive or a file.
        options: The command's flags, such as `workspace`, `env`, `packages` and `timeout`.

    Raises:
        InputError: The case or a setting cannot be used.
        SandboxError: The engine failed, or an isolation promise does not hold.
    """

    def __init__(self, case: CaseSource | None = None, **options: Unpack[SandboxOptions]) -> None:
        self._session = open_session(case, SandboxSettings.of(options))
        if self._session.settings.workspace:
            self._session.workspace.start_saving()

    def run(self, command: str, timeout: float | None = None) -> CommandResult:
        """Run `command` in the persistent shell. `timeout` replaces the sandbox's own.

        A failing command is a result. A timeout ends what this command started, and nothing else.
        """
        return self._session.run(command, timeout)

    def exec(
        self,
        argv: Sequence[PathLike],
        *,
        stdin: bytes | None = None,
        cwd: PathLike | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> ExecResult:
        """Run a program to its end beside the shell, whose state it neither sees nor changes.

        Each stream keeps 16 MB, or `max_output` bytes if that was given. For more, use `start`.
        """
        return self._session.exec(argv, stdin=stdin, cwd=cwd, env=env, timeout=timeout)

    def start(
        self,
        argv: Sequence[PathLike],
        *,
        cwd: PathLike | None = None,
        env: Mapping[str, str] | None = None,
        pty: bool = False,
    ) -> Process:
        """Start a program with no time limit. With `pty`, its three streams are one terminal."""
        return self._session.start(argv, cwd=cwd, env=env, pty=pty)

    def read_bytes(self, path: PathLike) -> bytes:
        """Return the content of a file of up to 1 GB."""
        return self._session.read_bytes(path)

    def write_bytes(self, path: PathLike, data: bytes) -> None:
        """Create or replace a file, and the folders above it."""
        self._session.write_bytes(path, data)

    def upload(self, host_path: PathLike, path: PathLike) -> None:
        """Copy a file or a folder in, as `path`. A folder's secrets and outward links stay out."""
        self._session.upload(host_path, path)

    def download(self, path: PathLike, host_path: PathLike) -> None:
        """Copy a file or a folder out, as `host_path`. Outward links and devices are left out.

        Raises:
            InputError: A file of that name exists, or there is more than the archive limits allow.
        """
        self._session.download(path, host_path)

    def diff(self) -> bytes:
        """Return how /workspace differs from the `workspace` folder, as a patch for `git apply`."""
        return self._session.diff()

    @property
    def tools(self) -> list[Any]:
        """`bash`, `readFile` and `writeFile`, as the Chat Completions API takes them."""
        return [
            {"type": "function", "function": spec.as_function()} for spec in self._toolbox.specs
        ]

    def call_tool(self, name: str, arguments: str | Mapping[str, Any]) -> str:
        """Answer a model's call of one of `tools`. The JSON holds `error` if the call was bad."""
        return self._toolbox.call_unparsed(name, arguments).content

    def close(self) -> None:
        """End every process and remove the container. Closing twice is harmless."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def _toolbox(self) -> Toolbox:
        return Toolbox(shell_tools(self._session))
