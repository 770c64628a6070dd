"""Running a coding agent, or any other program, in the sandbox."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from lockedroom.cases.opening import CaseSource
from lockedroom.common.errors import InputError
from lockedroom.common.settings import PathLike, RunOptions
from lockedroom.programs.job import Job
from lockedroom.programs.outcome import ProgramOutcome
from lockedroom.programs.recipe import Recipe
from lockedroom.programs.running import run_program
from lockedroom.runtime.process import Process
from lockedroom.runtime.session import SandboxSession
from lockedroom.runtime.workspace import WorkOutputs
from lockedroom.verdicts.schema import SchemaSource


def run(
    case: CaseSource | None = None,
    *,
    program: Sequence[str] = (),
    agent: PathLike | None = None,
    task: str | None = None,
    setup: str | None = None,
    check: str | None = None,
    schema: SchemaSource | None = None,
    trace: PathLike | None = None,
    resume: str | None = None,
    allow_hosted: bool = False,
    patch: PathLike | None = None,
    save: PathLike | None = None,
    **options: Unpack[RunOptions],
) -> ProgramOutcome:
    """Run an agent with no network and no key, and check the patch that it returns.

    Args:
        case: Files to show read-only at /case-files.
        program: A program and its arguments or, with `agent`, more arguments for that.
        agent: claude, codex, opencode, aider, mini, or the path of a TOML file.
        task: What `agent` should do.
        setup: A command that installs the project's dependencies, with the network.
        check: A command to run on the patch, in a clean sandbox.
        schema: The shape of a verdict that the program must write.
        trace: Where to write the trace.
        resume: The id of saved work to go on from.
        allow_hosted: Pass on hosted tools, through which the agent can reach the web.
        patch: Where to write the changes to /workspace.
        save: A new folder for a copy of /workspace.
        options: The command's flags, such as `workspace` and `model`.

    Raises:
        InputError: An argument cannot be used, or the set-up failed.
        SandboxError: The engine failed.
        ModelError: The provider failed.
    """
    if agent is not None and task is None:
        raise InputError("An agent needs a task, since it has no terminal here. Pass task=...")
    job = Job(
        case=case,
        program=program,
        agent=None if agent is None else Recipe.load(agent),
        task=task,
        setup=setup,
        check=check,
        schema=schema,
        trace=None if trace is None else Path(trace),
        outputs=WorkOutputs.of(patch, save),
        allow_hosted=allow_hosted,
    )
    return run_program(job, options, _Captured(), resume)


class _Captured:
    """Gives the program no input, and sends all its output to the stream that the sandbox keeps."""

    def start(
        self, box: SandboxSession, argv: Sequence[str], cwd: str | None, env: dict[str, str]
    ) -> Process:
        process = box.start(["bash", "-c", 'exec "$@" >&2', "lockedroom", *argv], cwd=cwd, env=env)
        process.close_stdin()
        return process

    def close(self) -> None:
        pass
