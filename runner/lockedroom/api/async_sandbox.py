"""`Sandbox` for async code."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack

import anyio

from lockedroom.api.sandbox import Sandbox
from lockedroom.cases import CaseSource
from lockedroom.common.errors import SandboxError
from lockedroom.common.settings import PathLike, SandboxOptions
from lockedroom.runtime import CommandResult, ExecResult
from lockedroom.runtime.cancellation import in_thread
from lockedroom.runtime.process import AsyncProcess


class AsyncSandbox:
    """`Sandbox` for async code, with the same methods. It starts on `async with`.

    Cancelling a call ends what it started. Commands run in the order in which they were given.
    """

    def __init__(self, case: CaseSource | None = None, **options: Unpack[SandboxOptions]) -> None:
        self._open = lambda: Sandbox(case, **options)
        self._opened: Sandbox | None = None

    async def run(self, command: str, timeout: float | None = None) -> CommandResult:
        box = self._box
        async with self._turn:
            return await in_thread(lambda: box.run(command, timeout))

    async def exec(
        self,
        argv: Sequence[PathLike],
        *,
        stdin: bytes | None = None,
        cwd: PathLike | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> ExecResult:
        return await in_thread(
            lambda: self._box.exec(argv, stdin=stdin, cwd=cwd, env=env, timeout=timeout)
        )

    async def start(
        self,
        argv: Sequence[PathLike],
        *,
        cwd: PathLike | None = None,
        env: Mapping[str, str] | None = None,
        pty: bool = False,
    ) -> AsyncProcess:
        # It only sends a request. Done here, no cancellation can leave a program with no handle.
        await anyio.lowlevel.checkpoint()
        return AsyncProcess(self._box.start(argv, cwd=cwd, env=env, pty=pty))

    async def read_bytes(self, path: PathLike) -> bytes:
        return await in_thread(lambda: self._box.read_bytes(path))

    async def write_bytes(self, path: PathLike, data: bytes) -> None:
        await in_thread(lambda: self._box.write_bytes(path, data))

    async def upload(self, host_path: PathLike, path: PathLike) -> None:
        await in_thread(lambda: self._box.upload(host_path, path))

    async def download(self, path: PathLike, host_path: PathLike) -> None:
        await in_thread(lambda: self._box.download(path, host_path))

    async def diff(self) -> bytes:
        return await in_thread(self._box.diff)

    @property
    def tools(self) -> list[Any]:
        return self._box.tools

    async def call_tool(self, name: str, arguments: str | Mapping[str, Any]) -> str:
        box = self._box
        async with self._turn:
            return await in_thread(lambda: box.call_tool(name, arguments))

    async def __aenter__(self) -> Self:
        self._opened = await anyio.to_thread.run_sync(self._open)
        self._turn = anyio.Semaphore(1)
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(self._box.close)

    @property
    def _box(self) -> Sandbox:
        if self._opened is None:
            raise SandboxError("The sandbox has not started. Use it in `async with`.")
        return self._opened
