"""Finding the shell commands among any agent's tool calls, from a log or from a trace."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from lockedroom.common.jsonish import Json
from lockedroom.common.text import well_formed
from lockedroom.records.turns import ToolCall

# These keep one shell, so a `cd` lasts until the next call.
_SESSIONS = {"bash", "bash_command", "bash_session", "execute_bash", "terminal"}
# These start every call in the agent's own folder.
_ONE_OFFS = {
    "bash_code_execution",
    "container.exec",
    "exec_command",
    "execute",
    "execute_command",
    "local_shell",
    "run_command",
    "run_shell_command",
    "shell",
    "shell_command",
}
# lockedroom's own. They are run too, since later commands may read what they wrote.
_FILE_TOOLS = {"readFile", "writeFile"}


@dataclass(frozen=True)
class Command:
    text: str
    #: Where it runs, from the starting folder. None: wherever the last command left the shell.
    workdir: str | None = None


@dataclass
class Script:
    """What to run on each shell, in order."""

    steps: list[Command | ToolCall] = field(default_factory=list)
    #: How many calls of each tool were left out.
    skipped: Counter[str] = field(default_factory=Counter)

    @property
    def commands(self) -> list[Command]:
        return [step for step in self.steps if isinstance(step, Command)]


def script_of(calls: Iterable[ToolCall]) -> Script:
    script = Script()
    for call in calls:
        if commands := commands_in(call.name, call.arguments):
            script.steps += commands
        elif call.name in _FILE_TOOLS:
            script.steps.append(call)
        elif call.name != "submit_verdict":
            script.skipped[call.name] += 1
    return script


def commands_in(tool: str, arguments: Json) -> list[Command]:
    """Return the commands that a call ran, or `[]` if the tool is not a shell."""
    # A tool from an MCP server is named like mcp__server__bash.
    name = tool.rpartition("__")[2].lower()
    if name not in _SESSIONS | _ONE_OFFS:
        return []
    folders = map(arguments.get, ("workdir", "working_directory", "cwd"))
    named = next((well_formed(f) for f in folders if f and isinstance(f, str)), None)
    workdir = named or ("." if name in _ONE_OFFS else None)
    texts = map(_as_bash, _given_commands(arguments))
    return [Command(well_formed(text), workdir) for text in texts if text.strip()]


def _given_commands(arguments: Json) -> list[object]:
    if isinstance(several := arguments.get("commands"), list):
        return several
    if arguments.get("action") == "type_submit":
        return [arguments.get("input")]
    if isinstance(typed := arguments.get("keystrokes"), str):
        return [typed[:-1]] if typed.endswith("\n") else []
    return [arguments.get("command") or arguments.get("cmd")]


def _as_bash(given: object) -> str:
    """Turn a string or an argv list into bash, and anything else into an empty string."""
    if isinstance(given, str):
        return given
    if not isinstance(given, list) or not all(isinstance(word, str) for word in given):
        return ""
    if (
        len(given) >= 3
        and posixpath.basename(given[0]) in ("bash", "sh", "zsh")
        and re.fullmatch(r"((-l|--login) )?-(c|lc|cl)", " ".join(given[1:-1]))
    ):
        return str(given[-1])
    return shlex.join(given)
