"""The `shell` tool set."""

import errno
from typing import Any

from pydantic import Field

from lockedroom.common.jsonish import Json
from lockedroom.common.settings import CASE_FILES, WORKSPACE
from lockedroom.records.results import ToolResult
from lockedroom.runtime import CommandResult
from lockedroom.runtime.session import SandboxSession
from lockedroom.tools.read_file import read_tool
from lockedroom.tools.toolbox import Arguments, Tool, describe_os_error


class BashArguments(Arguments):
    command: str


class WriteArguments(Arguments):
    path: str = Field(description=f"An absolute path under {WORKSPACE} or /tmp.")
    content: str


def shell_tools(
    box: SandboxSession, *, page_size: int | None = None, mention_sqlite: bool = True
) -> list[Tool[Any]]:
    settings = box.settings

    def bash(arguments: BashArguments, seconds: float) -> ToolResult:
        # A run's deadline may have only just passed.
        timeout = max(seconds, 0.001) if seconds < settings.timeout else None
        return as_tool_result(box.run(arguments.command, timeout))

    def write(arguments: WriteArguments, _seconds: float) -> ToolResult:
        try:
            box.write_bytes(arguments.path, arguments.content.encode(errors="replace"))
        except OSError as error:
            if error.errno not in (errno.EROFS, errno.EACCES):
                raise
            error.filename = arguments.path
            return ToolResult.error(f"{describe_os_error(error)} Write under {WORKSPACE} instead.")
        return ToolResult.of({"success": True})

    start = f"{CASE_FILES}, which is read-only" if box.directory == CASE_FILES else WORKSPACE
    purpose = "holds the files to work on" if settings.workspace else "is for your own files"
    about_bash = (
        f"Run a command in bash. It starts in {start}; {WORKSPACE} {purpose}. "
        "The directory, variables and functions persist; `set` options and "
        f"traps do not. There is no network and no stdin. Limits: {settings.timeout:g} s, and "
        f"{settings.max_output:,} characters of output."
    )
    if mention_sqlite:
        about_bash += (
            " If SQLite cannot open a database here, copy it and its -wal file, if it has one, "
            "to /tmp and open it there."
        )
    return [
        Tool("bash", about_bash, BashArguments, bash),
        read_tool("readFile", box, page_size or settings.max_output),
        Tool("writeFile", "Create or replace a file.", WriteArguments, write),
    ]


def as_tool_result(result: CommandResult) -> ToolResult:
    fields: Json = {"stdout": result.stdout, "stderr": result.stderr, "exitCode": result.exit_code}
    extras = {
        "timedOut": result.timed_out,
        "truncated": result.truncated,
        "note": " ".join(result.notes),
    }
    fields.update((name, value) for name, value in extras.items() if value)
    return ToolResult.of(
        fields,
        exit_code=result.exit_code,
        timed_out=result.timed_out,
        truncated=result.truncated,
    )
