"""What a model may call, `submit_verdict` apart."""

from lockedroom.settings import SandboxSettings, ToolSetName
from lockedroom.shells import Shell
from lockedroom.tools.files import file_tools
from lockedroom.tools.shell import shell_tools
from lockedroom.tools.toolbox import Toolbox, ToolResult

__all__ = ["ToolResult", "Toolbox", "open_toolbox"]


def open_toolbox(name: ToolSetName, shell: Shell, settings: SandboxSettings) -> Toolbox:
    """Raises InputError."""
    return Toolbox({"shell": shell_tools, "files": file_tools}[name](shell, settings))
