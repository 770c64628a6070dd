"""The supervisor's account of how a call ended, validated and put into words."""

import errno
import struct
from typing import NamedTuple

from lockedroom.common.settings import SandboxSettings, show_size
from lockedroom.runtime.output import Output, RawResult

# The status or -1, errno, the sizes of stdout and stderr, and whether all reads are listed.
# The names of notices follow, with spaces between them.
FINISHED = struct.Struct(">hBQQ?")
_PROCESS_LIMIT = "the process limit of {pids}"
_NOTES = {
    "memory": "A process was killed at the memory limit of {memory}.",
    "pids": f"A process could not start, because of {_PROCESS_LIMIT}.",
    "pids_ended": f"This command met {_PROCESS_LIMIT}, so its processes were ended.",
    "background_ended": (
        f"Processes that an earlier command left running met {_PROCESS_LIMIT}, and were ended."
    ),
    "program_ended": f"A program running beside the shell met {_PROCESS_LIMIT}, and was ended.",
    "unowned_ended": "Some processes were ended because the call that started them was unknown.",
    "scratch": "The scratch space limit of {scratch} was met. Delete some files.",
    "disk": "/workspace grew past its limit of {disk}, so processes were ended. Delete some files.",
    "restarted": (
        "The shell was restarted. Its directory, exported variables and functions were restored, "
        "though perhaps as they were before this command. Other variables are gone."
    ),
}
# Systems agree on the numbers up to ERANGE, and on no others.
_ERRNO_OF_LINUX = {11: errno.EAGAIN, 36: errno.ENAMETOOLONG, 40: errno.ELOOP}


class Finished(NamedTuple):
    #: None if it timed out or was cancelled.
    status: int | None
    errno: int
    stdout_total: int
    stderr_total: int
    all_reads_listed: bool
    notices: set[str]

    @classmethod
    def parse(cls, payload: bytes) -> "Finished":
        """Raises ValueError or struct.error if it is malformed."""
        status, error, out, err, is_listed = FINISHED.unpack_from(payload)
        notices = set(payload[FINISHED.size :].decode().split())
        if not -1 <= status <= 255 or (out | err) >> 63 or notices.difference(_NOTES):
            raise ValueError("a field is out of range")
        return cls(None if status < 0 else status, error, out, err, is_listed, notices)


def raw_result(
    finished: Finished, stdout: bytes, stderr: bytes, settings: SandboxSettings
) -> RawResult:
    return RawResult(
        finished.status,
        Output(stdout, finished.stdout_total),
        Output(stderr, finished.stderr_total),
        _worded(finished.notices, settings) if finished.notices else (),
        local_errno(finished.errno) if finished.errno else None,
    )


def _worded(notices: set[str], settings: SandboxSettings) -> tuple[str, ...]:
    return tuple(
        note.format(
            pids=settings.pids,
            memory=show_size(settings.memory),
            scratch=show_size(settings.scratch),
            disk=show_size(settings.workspace_disk or 0),
        )
        for notice, note in _NOTES.items()
        if notice in notices
    )


def local_errno(linux: int) -> int:
    return _ERRNO_OF_LINUX.get(linux, linux if linux <= errno.ERANGE else errno.EIO)
