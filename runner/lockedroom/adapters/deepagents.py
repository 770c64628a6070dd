"""A sandbox as a deepagents back end."""

from lockedroom.common.errors import require_extra

require_extra("deepagents", "deepagents")

import errno
import uuid

from deepagents.backends.protocol import ExecuteResponse, FileDownloadResponse, FileUploadResponse
from deepagents.backends.sandbox import BaseSandbox

from lockedroom.api.sandbox import Sandbox
from lockedroom.common.errors import InputError

__all__ = ["LockedRoomBackend"]

# The command comes on stdin, since one argument holds only 128 KB.
_SHELL = ["bash", "-c", 'exec 2>&1; eval "$(cat)"']
_INVALID_PATH = "invalid_path"
_FILE_ERRORS: dict[int | None, str] = {
    errno.ENOENT: "file_not_found",
    errno.EACCES: "permission_denied",
    errno.EPERM: "permission_denied",
    errno.EROFS: "permission_denied",
    errno.EISDIR: "is_directory",
    errno.EINVAL: _INVALID_PATH,
    errno.ENOTDIR: _INVALID_PATH,
}


class LockedRoomBackend(BaseSandbox):
    """Runs a deep agent's commands and file tools in an open sandbox. Pass it as `backend`.

    The caller closes the sandbox.
    """

    def __init__(self, box: Sandbox) -> None:
        if not isinstance(box, Sandbox):
            raise InputError(f"This takes a Sandbox, not {type(box).__name__}.")
        self._box = box
        self._id = f"lockedroom-{uuid.uuid4().hex}"

    @property
    def id(self) -> str:
        return self._id

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        """Run a command in a new bash. With no `timeout`, or 0, the sandbox's own applies."""
        script = command.encode(errors="replace")
        done = self._box.exec(_SHELL, stdin=script, timeout=timeout or None)
        notes = list(done.notes)
        if done.timed_out:
            notes.append("The command timed out.")
        output = (done.stdout + done.stderr).decode(errors="replace")
        output += "".join(f"\n[{note}]" for note in notes)
        return ExecuteResponse(output=output, exit_code=done.exit_code, truncated=done.truncated)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [self._upload(path, content) for path, content in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [self._download(path) for path in paths]

    def _upload(self, path: str, content: bytes) -> FileUploadResponse:
        try:
            self._box.write_bytes(_absolute(path), content)
        except (OSError, InputError) as error:
            return FileUploadResponse(path=path, error=_describe(error))
        return FileUploadResponse(path=path)

    def _download(self, path: str) -> FileDownloadResponse:
        try:
            return FileDownloadResponse(path=path, content=self._box.read_bytes(_absolute(path)))
        except (OSError, InputError) as error:
            return FileDownloadResponse(path=path, error=_describe(error))


def _absolute(path: str) -> str:
    if not path.startswith("/"):
        raise OSError(errno.EINVAL, "deepagents takes only absolute paths", path)
    return path


def _describe(error: OSError | InputError) -> str:
    """Return deepagents' name for an error, or the error's own words if it has none."""
    return _FILE_ERRORS.get(error.errno if isinstance(error, OSError) else None, str(error))
