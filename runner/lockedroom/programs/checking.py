"""Running `--check` on the returned patch."""

from dataclasses import replace

from lockedroom.cases import Case
from lockedroom.common.logs import log
from lockedroom.common.settings import WORKSPACE, RunSettings
from lockedroom.common.text import printable
from lockedroom.programs.outcome import CheckResult
from lockedroom.runtime.output import bytes_to_keep
from lockedroom.runtime.project import Project
from lockedroom.runtime.session import SandboxSession
from lockedroom.runtime.work.store import SavedWork


def check_patch(
    command: str, case: Case, settings: RunSettings, project: Project, work: SavedWork
) -> CheckResult:
    """Run `command` in a new sandbox, which gets nothing of the agent's but its patch."""
    log.warning(f"Checking the patch in a clean sandbox: {printable(command)}")
    with SandboxSession(case, settings, project=replace(project, patch=work)) as box:
        program = box.program(["bash", "-c", f"exec 2>&1\n{command}"], WORKSPACE, None)
        raw = box.backend.exec(program, b"", settings.deadline, bytes_to_keep(settings.max_output))
    result = raw.as_text(settings.max_output)
    for note in result.notes:
        log.warning(note)
    return CheckResult(
        command=command,
        exit_code=result.exit_code,
        timed_out=result.timed_out,
        output=result.stdout + result.stderr,
    )
