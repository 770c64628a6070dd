"""`sandbox="lockedroom"` for Inspect AI, which loads this module through an entry point."""

import errno
import os
import posixpath
from collections.abc import Callable
from typing import Any, Literal, TypeVar, overload

import anyio
from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
    sandboxenv,
)

from lockedroom.common.errors import InputError, SandboxError
from lockedroom.common.settings import (
    LIFETIME,
    MAX_OUTPUT,
    WORKSPACE,
    InspectConfig,
    SandboxSettings,
)
from lockedroom.documents.session import open_session
from lockedroom.runtime.cancellation import in_thread
from lockedroom.runtime.docker.policy import NOBODY

T = TypeVar("T")
# Inspect unpacks the helper behind its editor and its sessions here.
HELPER_FOLDER = "/var/tmp"


@sandboxenv(name="lockedroom")
class LockedRoomEnvironment(SandboxEnvironment):
    """A sample's files go to /workspace, which is also the working directory."""

    def __init__(self, config: InspectConfig) -> None:
        super().__init__()
        if config.shell != "docker":
            raise InputError("Inspect AI runs real programs, so `shell` must be docker.")
        options = config.sandbox_options()
        options.setdefault(
            "max_output", min(SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE, MAX_OUTPUT)
        )
        options["writable"] = [*config.writable, HELPER_FOLDER]
        self._box = open_session(config.case or None, SandboxSettings.of(options))

    @classmethod
    def default_concurrency(cls) -> int:
        return 8 * (os.cpu_count() or 1)

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> InspectConfig:
        return InspectConfig.of(config)

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        settings = (
            config if isinstance(config, InspectConfig) else InspectConfig.of({"case": config})
        )
        return {"default": await anyio.to_thread.run_sync(cls, settings)}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        with anyio.CancelScope(shield=True):
            for environment in environments.values():
                await anyio.to_thread.run_sync(environment.as_type(cls)._box.close)

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        stdin, folder, limit = _as_bytes(input or b""), _located(cwd or "."), timeout or LIFETIME
        result = await self._call(
            user, lambda: self._box.exec(cmd, stdin=stdin, cwd=folder, env=env, timeout=limit)
        )
        stdout, stderr = (each.decode(errors="replace") for each in (result.stdout, result.stderr))
        if result.timed_out:
            raise SandboxTimeoutError(result.notes[0], stdout + stderr)
        if result.errno == errno.EACCES:
            raise PermissionError(errno.EACCES, "Permission denied", cmd[0])
        stderr += "".join(f"{note}\n" for note in result.notes)
        return ExecResult(result.exit_code == 0, result.exit_code, stdout, stderr)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        try:
            await self._call(
                user, lambda: self._box.write_bytes(_located(file), _as_bytes(contents))
            )
        except OSError as error:
            if error.errno != errno.EROFS:
                raise
            reason = f"Read-only file system. Give a relative path, or one in {WORKSPACE} or /tmp"
            raise PermissionError(errno.EROFS, reason, file) from None

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...

    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        content, _ = await self._call(user, lambda: self._read_start(file, limit + 1))
        if len(content) > limit:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        return content.decode() if text else content

    def _read_start(self, file: str, size: int) -> tuple[bytes, int]:
        return self._box.backend.read(self._box.locate(_located(file)), 0, size)

    async def _call(self, user: str | None, job: Callable[[], T]) -> T:
        if user not in (None, "nobody", str(NOBODY)):
            raise SandboxUserUnsupportedError(
                f"lockedroom runs everything as nobody, and never as {user}."
            )
        try:
            return await in_thread(job)
        except SandboxError as error:
            raise SandboxUnavailableError(str(error)) from error


def _located(path: str) -> str:
    return posixpath.join(WORKSPACE, path)


def _as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content
