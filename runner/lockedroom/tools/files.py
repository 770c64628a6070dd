"""The `files` tool set: list, read and unzip, with no shell."""

import posixpath
from pathlib import PurePosixPath
from typing import Any

from pydantic import Field, TypeAdapter, ValidationError

from lockedroom import bundled
from lockedroom.errors import InputError
from lockedroom.jsonish import Json
from lockedroom.settings import SCRATCH_FOLDERS, WORKSPACE, SandboxSettings
from lockedroom.shells import Shell
from lockedroom.shells.base import ProgramRunner, absolute
from lockedroom.text import shorten
from lockedroom.tools.reading import PATH_HELP, read_tool
from lockedroom.tools.toolbox import Arguments, Tool, ToolResult

_ANSWER = TypeAdapter(Json)


class ListArguments(Arguments):
    path: str = Field(default=".", description=PATH_HELP)


class UnzipArguments(Arguments):
    zip_path: str = Field(description=PATH_HELP)
    extract_to: str = Field(default="", description=f"A folder under {WORKSPACE}. Optional.")


def file_tools(shell: Shell, settings: SandboxSettings) -> list[Tool[Any]]:
    if not isinstance(shell, ProgramRunner):
        raise InputError("--tools files runs Python inside the container. Use --shell docker.")
    runner = shell
    program = (bundled.SANDBOX / "file_tools.py").read_bytes()

    def ask(seconds: float, *arguments: str) -> ToolResult:
        argv = ["python3", "-I", "-X", "utf8", "-", str(settings.max_output), *arguments]
        result = runner.spawn(argv, stdin=program, timeout=min(seconds, settings.timeout))
        try:
            answer = _ANSWER.validate_json(result.stdout)
        except ValidationError:
            reason = " ".join(result.notes) or shorten(result.stderr or result.stdout, 500)
            return ToolResult.error(f"It did not finish. {reason}")
        return ToolResult.of(answer, failed="error" in answer, truncated="leftOut" in answer)

    def list_files(arguments: ListArguments, seconds: float) -> ToolResult:
        return ask(seconds, "list", posixpath.normpath(absolute(arguments.path)))

    def unzip_file(arguments: UnzipArguments, seconds: float) -> ToolResult:
        name = arguments.extract_to or PurePosixPath(arguments.zip_path).stem
        folder = posixpath.normpath(absolute(posixpath.join(WORKSPACE, name)))
        if not any(map(PurePosixPath(folder).is_relative_to, SCRATCH_FOLDERS)):
            return ToolResult.error(f"extract_to must be under {WORKSPACE}.")
        return ask(seconds, "unzip", absolute(arguments.zip_path), folder)

    about_list = "List a folder's tree, with sizes. A long list says where it left entries out."
    about_unzip = "Unpack a zip into scratch space, and list what came out."
    return [
        Tool("list_files", about_list, ListArguments, list_files),
        read_tool("read_file", shell, settings),
        Tool("unzip_file", about_unzip, UnzipArguments, unzip_file),
    ]
