"""What a model may call, `submit_verdict` apart."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from lockedroom.cases import Case
from lockedroom.objects import load_space
from lockedroom.settings import SandboxSettings, ToolSetName
from lockedroom.shells import open_shell
from lockedroom.tools.files import file_tools
from lockedroom.tools.objects import describe_space, object_tools
from lockedroom.tools.pasted import paste
from lockedroom.tools.shell import shell_tools
from lockedroom.tools.toolbox import Toolbox, ToolResult

__all__ = ["ToolResult", "Toolbox", "open_toolbox", "shell_tools"]


@contextmanager
def open_toolbox(name: ToolSetName, case: Case, settings: SandboxSettings) -> Iterator[Toolbox]:
    """`objects` and `none` run nothing that a model wrote, and so start no shell."""
    if name == "none":
        yield Toolbox([], briefing=paste(case))
    elif name == "objects":
        space = load_space(case)
        yield Toolbox(object_tools(space, settings), briefing=describe_space(space), space=space)
    else:
        with closing(open_shell(case, settings)) as shell:
            tools = shell_tools if name == "shell" else file_tools
            yield Toolbox(tools(shell, settings), shell=shell)
