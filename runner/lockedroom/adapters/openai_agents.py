"""A sandbox as a sandbox client of the OpenAI Agents SDK."""

from lockedroom.common.errors import require_extra

require_extra("openai-agents", "agents")

import io
import itertools
import shlex
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Literal

import anyio
from agents.sandbox import Manifest, errors
from agents.sandbox.session import BaseSandboxSession, SandboxSession, SandboxSessionState
from agents.sandbox.session.pty_types import (
    PtyExecUpdate,
    clamp_pty_yield_time_ms,
    resolve_pty_write_yield_time_ms,
    truncate_text_by_tokens,
)
from agents.sandbox.session.sandbox_client import BaseSandboxClient
from agents.sandbox.session.tar_workspace import shell_tar_exclude_args
from agents.sandbox.snapshot import SnapshotBase, SnapshotSpec, resolve_snapshot
from agents.sandbox.types import ExecResult, User

from lockedroom.api.async_sandbox import AsyncSandbox
from lockedroom.common.errors import InputError, SandboxError
from lockedroom.runtime.process import AsyncProcess

__all__ = ["LockedRoomClient"]

# How much of each end of a program's output one poll keeps.
_KEEP = 1 << 19
_GAP = b"\n[Some output was left out.]\n"
_ONE_STREAM = ["sh", "-c", 'exec "$@" 2>&1', "sh"]


class _State(SandboxSessionState):
    type: Literal["lockedroom"] = "lockedroom"
    client_id: uuid.UUID


class LockedRoomClient(BaseSandboxClient[None]):
    """Runs a `SandboxAgent`'s tools in an open sandbox. Pass it as `SandboxRunConfig`'s `client`.

    Its sessions share that sandbox and its files. The caller closes the sandbox.
    """

    backend_id = "lockedroom"
    supports_default_options = True

    def __init__(self, box: AsyncSandbox) -> None:
        if not isinstance(box, AsyncSandbox):
            raise InputError(f"This takes an AsyncSandbox, not {type(box).__name__}.")
        self._box = box
        self._id = uuid.uuid4()

    async def create(
        self,
        *,
        snapshot: SnapshotSpec | SnapshotBase | None = None,
        manifest: Manifest | None = None,
        options: None = None,
    ) -> SandboxSession:
        session_id = uuid.uuid4()
        state = _State(
            session_id=session_id,
            client_id=self._id,
            manifest=self._validate_manifest_for_create(manifest or Manifest()),
            snapshot=resolve_snapshot(snapshot, str(session_id)),
        )
        return self._wrap_session(_Session(self._box, state, has_its_files=False))

    async def resume(self, state: SandboxSessionState) -> SandboxSession:
        """Continue a session. If another client began it, its files come from its snapshot."""
        if not isinstance(state, _State):
            raise InputError(f"This is the state of a {state.type} session, not of lockedroom's.")
        state.assert_path_grants_rebound()
        has_its_files, state.client_id = state.client_id == self._id, self._id
        return self._wrap_session(_Session(self._box, state, has_its_files=has_its_files))

    async def delete(self, session: SandboxSession) -> SandboxSession:
        """End the session's running commands. Its files stay in the sandbox."""
        await session.pty_terminate_all()
        return session

    def deserialize_session_state(self, payload: dict[str, object]) -> SandboxSessionState:
        return self._deserialize_session_state_payload(payload, _State)


class _Session(BaseSandboxSession):
    def __init__(self, box: AsyncSandbox, state: _State, *, has_its_files: bool) -> None:
        self.state = state
        self._box = box
        self._is_started = False
        self._programs: dict[int, AsyncProcess] = {}
        self._terminals: set[int] = set()
        self._ids = itertools.count(1000)
        self._set_start_state_preserved(has_its_files)

    async def running(self) -> bool:
        try:
            return self._is_started and (await self._box.exec(["true"])).exit_code == 0
        except SandboxError:
            return False

    async def read(self, path: Path, *, user: str | User | None = None) -> io.IOBase:
        _refuse(user)
        try:
            return io.BytesIO(await self._box.read_bytes(self.normalize_path(path)))
        except FileNotFoundError as error:
            raise errors.WorkspaceReadNotFoundError(path=path, cause=error) from error
        except OSError as error:
            raise errors.WorkspaceArchiveReadError(path=path, cause=error) from error

    async def write(self, path: Path, data: io.IOBase, *, user: str | User | None = None) -> None:
        _refuse(user)
        try:
            await self._box.write_bytes(self.normalize_path(path, for_write=True), _content(data))
        except OSError as error:
            raise errors.WorkspaceArchiveWriteError(path=path, cause=error) from error

    async def persist_workspace(self) -> io.IOBase:
        root = Path(self.state.manifest.root)
        skips = shlex.split(
            " ".join(shell_tar_exclude_args(self._persist_workspace_skip_relpaths()))
        )
        # `exec` would cut a large archive. A sparse file could make one endless, but for -S.
        tar = await self._box.start(["tar", *skips, "-cSf", "-", "."], cwd=root)
        archive = io.BytesIO()
        try:
            while chunk := await tar.read():
                archive.write(chunk)
            done = await tar.result()
        finally:
            await _kill(tar)
        # 1 means only that a file changed meanwhile.
        if done.exit_code > 1:
            said = done.stderr.decode(errors="replace")
            raise errors.WorkspaceArchiveReadError(path=root, context={"stderr": said})
        archive.seek(0)
        return archive

    async def hydrate_workspace(self, data: io.IOBase) -> None:
        root = Path(self.state.manifest.root)
        done = await self._box.exec(["tar", "-xf", "-"], stdin=_content(data), cwd=root)
        if done.exit_code:
            said = done.stderr.decode(errors="replace")
            raise errors.WorkspaceArchiveWriteError(path=root, context={"stderr": said})

    def supports_pty(self) -> bool:
        return True

    async def pty_exec_start(
        self,
        *command: str | Path,
        timeout: float | None = None,
        shell: bool | list[str] = True,
        user: str | User | None = None,
        tty: bool = False,
        yield_time_s: float | None = None,
        max_output_tokens: int | None = None,
    ) -> PtyExecUpdate:
        argv = [*_ONE_STREAM, *self._prepare_exec_command(*command, shell=shell, user=user)]
        manifest, number = self.state.manifest, next(self._ids)
        self._programs[number] = program = await self._box.start(
            argv, cwd=manifest.root, env=await manifest.environment.resolve(), pty=tty
        )
        if tty:
            self._terminals.add(number)
        else:
            with suppress(BrokenPipeError):
                await program.close_stdin()
        wait = clamp_pty_yield_time_ms(10_000 if yield_time_s is None else int(yield_time_s * 1000))
        return await self._poll(number, wait / 1000, max_output_tokens)

    async def pty_write_stdin(
        self,
        *,
        session_id: int,
        chars: str,
        yield_time_s: float | None = None,
        max_output_tokens: int | None = None,
    ) -> PtyExecUpdate:
        if session_id not in self._programs:
            raise errors.PtySessionNotFoundError(session_id=session_id)
        wait = resolve_pty_write_yield_time_ms(
            yield_time_ms=int((yield_time_s or 0) * 1000), input_empty=not chars
        )
        if chars:
            if session_id not in self._terminals:
                # The SDK knows these exact words, and tells the model what to do instead.
                raise RuntimeError("stdin is not available for this process")
            # If the program has ended, the poll says so.
            with suppress(BrokenPipeError):
                await self._programs[session_id].write(chars.encode(), timeout=30)
        return await self._poll(session_id, wait / 1000, max_output_tokens)

    async def pty_terminate_all(self) -> None:
        while self._programs:
            await _kill(self._programs.popitem()[1])

    async def _poll(self, number: int, seconds: float, max_tokens: int | None) -> PtyExecUpdate:
        """Collect a program's output until it ends or `seconds` pass."""
        program, output, done = self._programs[number], bytearray(), None
        with anyio.move_on_after(seconds):
            while chunk := await program.read():
                output += chunk
                if len(output) > 2 * _KEEP + len(_GAP):
                    output[_KEEP:-_KEEP] = _GAP
            done = await program.result()
        text = output.decode(errors="replace")
        if done:
            self._programs.pop(number, None)
            text += done.stderr.decode(errors="replace")
            text += "".join(f"\n[{note}]" for note in done.notes)
        text, tokens = truncate_text_by_tokens(text, max_tokens)
        return PtyExecUpdate(
            process_id=None if done else number,
            output=text.encode(),
            exit_code=done.exit_code if done else None,
            original_token_count=tokens,
        )

    def _prepare_exec_command(
        self, *command: str | Path, shell: bool | list[str], user: str | User | None
    ) -> list[str]:
        _refuse(user)
        # The SDK's default is a login shell, which would reset the image's PATH.
        shell = ["bash", "-c"] if shell is True else shell
        return super()._prepare_exec_command(*command, shell=shell, user=None)

    async def _exec_internal(
        self, *command: str | Path, timeout: float | None = None
    ) -> ExecResult:
        manifest = self.state.manifest
        env = await manifest.environment.resolve()
        done = await self._box.exec(command, cwd=manifest.root, env=env, timeout=timeout)
        if done.timed_out:
            raise errors.ExecTimeoutError(command=command, timeout_s=timeout)
        return ExecResult(stdout=done.stdout, stderr=done.stderr, exit_code=done.exit_code)

    async def _prepare_backend_workspace(self) -> None:
        root = self.state.manifest.root
        if (await self._box.exec(["mkdir", "-p", "--", root])).exit_code:
            raise InputError(f"The manifest's root, {root}, cannot be made. Add it to `writable`.")

    async def _after_start(self) -> None:
        self._is_started = True

    async def _after_shutdown(self) -> None:
        self._is_started = False


def _refuse(user: str | User | None) -> None:
    if user is not None:
        raise InputError("The sandbox has one user, and cannot act as another. Leave out run_as.")


def _content(data: io.IOBase) -> bytes:
    content = data.read()
    return content.encode() if isinstance(content, str) else bytes(content)


async def _kill(program: AsyncProcess) -> None:
    # A sandbox that is gone has no programs left.
    with anyio.CancelScope(shield=True), suppress(SandboxError):
        await program.kill()
