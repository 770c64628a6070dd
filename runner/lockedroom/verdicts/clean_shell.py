"""Running a verdict's commands where nothing of the agent's, or of the last command's, is left."""

import dataclasses
import gzip
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from lockedroom.cases import Case
from lockedroom.cases.members import Member
from lockedroom.cases.opening import DIRECTORY_KIND
from lockedroom.cases.staging import SMALL_FILES, SMALL_SIZE
from lockedroom.common.directories import RunDirectory
from lockedroom.common.errors import SandboxError
from lockedroom.common.logs import timed
from lockedroom.common.settings import CASE_FILES, CASE_TEXT, CONTROL_FOLDER, SandboxSettings
from lockedroom.runtime import CommandResult
from lockedroom.runtime.output import bytes_to_keep
from lockedroom.runtime.reads import Reads
from lockedroom.runtime.session import SandboxSession
from lockedroom.runtime.transfer import bytes_member

# A control run finds its stand-ins for /case-files and /case-text in here.
STAND_INS = "/tmp"
RESET_TIMEOUT = 30
# Its arguments are the writable folders. After most commands it starts no other program.
_WIPE = """
shopt -s dotglob nullglob
left=()
kill -9 -1 && left+=(processes)
for folder; do
    [[ -r $folder && -w $folder && -x $folder ]] || chmod u+rwx "$folder" || exit
    left+=("$folder"/*)
done
# Message queues, semaphores and shared memory go only with the container.
for queue in /dev/mqueue/*; do exit 1; done
for table in /proc/sysvipc/*; do { read -r && read -r; } <"$table" && exit 1; done
(( ${#left[@]} )) || exit 0
find "$@" -mindepth 1 -delete || { chmod -R u+rwx "$@"; find "$@" -mindepth 1 -delete; }
"""


@dataclass(frozen=True)
class Trial:
    result: CommandResult
    #: None where the kernel cannot tell.
    reads: Reads | None


class CleanShell:
    """A sandbox with the run's image, limits and files, and empty scratch space for each command.

    A container is wiped between commands. An emulator is replaced, as it cannot be wiped.
    """

    def __init__(self, case: Case, settings: SandboxSettings) -> None:
        self._settings = settings.model_copy(update={"workspace": None})
        self._cleanup = ExitStack()
        self.case = dataclasses.replace(self._own_copy(case), watch_reads=True)
        self._box: SandboxSession | None = None

    def run(self, command: str, timeout: float) -> Trial:
        return self._run(self._clean_box(), command, timeout)

    def run_on_stand_ins(
        self, command: str, timeout: float, paths: Sequence[str], content: bytes = b""
    ) -> Trial:
        """Run `command` on a case that has only the files at `paths`, each holding `content`."""
        box, packed = self._clean_box(), gzip.compress(content)
        folders = [
            Member(root[1:], "folder", 0, 0, 0, "", lambda: None) for root in self.case.mounts
        ]
        files = [
            dataclasses.replace(
                bytes_member(packed if path.endswith(".gz") else content), name=path[1:]
            )
            for path in paths
        ]
        box.backend.put(STAND_INS, [*folders, *files])
        for root in (CASE_FILES, CASE_TEXT):
            command = command.replace(root, STAND_INS + root)
        trial = self._run(box, f"cd {STAND_INS}{CASE_FILES}; {command}", timeout)
        stdout = trial.result.stdout.replace(f"{STAND_INS}/case-", "/case-")
        return Trial(dataclasses.replace(trial.result, stdout=stdout), trial.reads)

    def close(self) -> None:
        with self._cleanup:
            self._discard_box()

    def _run(self, box: SandboxSession, command: str, timeout: float) -> Trial:
        box.backend.take_reads()
        try:
            if self._settings.shell == "docker":
                program = box.program(["bash", "-c", command], None, None)
                keep = bytes_to_keep(self._settings.max_output)
                with timed("command", sandbox=box.id) as event:
                    raw = box.backend.exec(program, b"", timeout, keep)
                    event["exit_code"] = raw.exit_code
            else:
                raw = box.run_raw(command, timeout)
        except SandboxError as error:
            # A command can end its own sandbox, which must not end the run.
            self._discard_box()
            return Trial(CommandResult("", "", 137, notes=(str(error),)), None)
        return Trial(raw.as_text(self._settings.max_output), box.backend.take_reads())

    def _clean_box(self) -> SandboxSession:
        if self._box and not (self._settings.shell == "docker" and self._wipe(self._box)):
            self._discard_box()
        self._box = self._box or SandboxSession(self.case, self._settings)
        return self._box

    def _wipe(self, box: SandboxSession) -> bool:
        """End every process and empty every writable folder. Return whether that worked."""
        folders = [*self._settings.scratch_folders, "/dev/shm", CONTROL_FOLDER]
        try:
            argv = ["bash", "-c", _WIPE, "wipe", *folders]
            return box.exec(argv, timeout=RESET_TIMEOUT).exit_code == 0
        except SandboxError:
            return False

    def _discard_box(self) -> None:
        box, self._box = self._box, None
        if box:
            box.close()

    def _own_copy(self, case: Case) -> Case:
        """Copy a small case, so that no other reader's files are taken for the command's."""
        if case.identity.files > SMALL_FILES or case.identity.size > SMALL_SIZE:
            return dataclasses.replace(case, has_other_readers=True)
        folder = self._cleanup.enter_context(RunDirectory.create(DIRECTORY_KIND)).path
        root = shutil.copytree(case.root, folder / "files", symlinks=True)
        return dataclasses.replace(case, root=root, has_other_readers=False)
