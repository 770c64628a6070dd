from pathlib import Path
from typing import Any

from lockedroom.cli import flags
from lockedroom.cli.conventions import subcommand
from lockedroom.common.errors import InputError, require_extra
from lockedroom.common.settings import RunSettings

OPEN_QUESTION = "Whatever the user asks about these files."


@subcommand()
@flags.case_argument(required=False)
@flags.task
@flags.setting("tools")
@flags.trace
@flags.workspace
@flags.work_outputs
@flags.setting("shell")
@flags.sandbox
def mcp(
    case: str | None,
    schema: Path | None,
    trace: Path | None,
    patch: Path | None,
    save: Path | None,
    **options: Any,
) -> None:
    """Serve CASE's tools to an MCP client, over stdio.

    With only a --workspace, the client works in that, and is asked for no verdict.
    """
    require_extra("mcp", "mcp")
    from lockedroom.adapters.mcp import serve
    from lockedroom.agent.spec import RunSpec
    from lockedroom.cases import open_case
    from lockedroom.cases.opening import empty_case
    from lockedroom.common.directories import free_name
    from lockedroom.runtime.workspace import WorkOutputs
    from lockedroom.verdicts.tasks import make_task
    from lockedroom.verdicts.tasks.question import NO_TASK

    settings = RunSettings.of(flags.given(options))
    source = settings.workspace if case is None else case
    if source is None:
        raise InputError("Name a case to serve, or a --workspace.")
    # A client starts its server again and again with the same flags.
    outputs = WorkOutputs(patch, save, numbers_names=True) if patch or save else WorkOutputs()
    trace = trace and free_name(trace)
    if case is None and settings.tools == "shell" and not (settings.question or schema):
        with empty_case() as nothing:
            serve(RunSpec(nothing, NO_TASK, settings, trace, outputs=outputs))
        return
    with open_case(source, settings, stands_in=case is None) as opened:
        question = settings.question or (None if opened.manifest else OPEN_QUESTION)
        task = make_task(opened, question, schema)
        serve(RunSpec(opened, task, settings, trace, outputs=outputs))
