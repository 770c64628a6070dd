"""A sandbox as a Pydantic AI workspace."""

from lockedroom.common.errors import require_extra

require_extra("pydantic-ai", "pydantic_ai")

import uuid
from collections.abc import Mapping
from weakref import WeakKeyDictionary

from pydantic_ai.workspaces import (
    CommandResult,
    WorkspaceCommand,
    WorkspaceOutputLimitError,
    WorkspaceRef,
    WorkspaceTimeoutError,
    WorkspaceUnavailableError,
)

from lockedroom.api.async_sandbox import AsyncSandbox
from lockedroom.common.errors import InputError, SandboxError

__all__ = ["LockedRoomWorkspace"]

# A ref names an environment, so every workspace over one sandbox has the same.
_refs: WeakKeyDictionary[AsyncSandbox, WorkspaceRef] = WeakKeyDictionary()


class LockedRoomWorkspace:
    """Runs a Pydantic AI agent's commands in an open sandbox. Pass it as a run's `workspace`.

    Pydantic AI builds the file operations on `run`. The caller closes the sandbox.
    """

    def __init__(self, box: AsyncSandbox) -> None:
        if not isinstance(box, AsyncSandbox):
            raise InputError(f"This takes an AsyncSandbox, not {type(box).__name__}.")
        self._box = box
        self._ref = _refs.setdefault(box, WorkspaceRef(provider="lockedroom", id=uuid.uuid4().hex))
        self._directory: str | None = None

    @property
    def ref(self) -> WorkspaceRef:
        return self._ref

    async def working_dir(self) -> str:
        if self._directory is None:
            self._directory = (await self.run("pwd -P", shell=True)).stdout.removesuffix("\n")
        return self._directory

    async def run(
        self,
        command: WorkspaceCommand,
        *,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        """Run a command to its end. With no `timeout`, the sandbox's own applies."""
        if isinstance(command, str) != shell:
            raise TypeError("A string needs shell=True, and a list needs shell=False.")
        argv = ["bash", "-c", command] if isinstance(command, str) else command
        try:
            done = await self._box.exec(argv, env=env, timeout=timeout)
        except InputError as error:
            raise ValueError(str(error)) from error
        except SandboxError as error:
            raise WorkspaceUnavailableError(str(error)) from error
        stdout, stderr = (stream.decode(errors="replace") for stream in (done.stdout, done.stderr))
        if done.timed_out:
            raise WorkspaceTimeoutError("The command timed out.", stdout=stdout, stderr=stderr)
        if done.truncated:
            raise WorkspaceOutputLimitError(
                "The command printed more than the sandbox's max_output.",
                limit=max(len(done.stdout), len(done.stderr)),
                stdout=stdout,
                stderr=stderr,
            )
        stderr += "".join(f"\n[{note}]" for note in done.notes)
        return CommandResult(exit_code=done.exit_code, stdout=stdout, stderr=stderr)
