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
    """Serve CASE's tools to an MCP client, over stdio."""
    require_extra("mcp", "mcp")
    from lockedroom.adapters.mcp import serve
    from lockedroom.agent.spec import RunSpec
    from lockedroom.cases import open_case
    from lockedroom.runtime.workspace import WorkOutputs
    from lockedroom.verdicts.tasks import make_task

    settings = RunSettings.of(flags.given(options))
    case = settings.workspace if case is None else case
    if case is None:
        raise InputError("Name a case to serve, or a --workspace.")
    with open_case(case, settings) as opened:
        question = settings.question or (None if opened.manifest else OPEN_QUESTION)
        task = make_task(opened, question, schema)
        serve(RunSpec(opened, task, settings, trace, outputs=WorkOutputs(patch, save)))
