"""Reading the commands to compare from a trace, a log or a list."""

from pathlib import Path

from lockedroom.cases import Case
from lockedroom.cases.exclusions import is_trace
from lockedroom.common import bundled
from lockedroom.common.errors import InputError
from lockedroom.common.text import shorten, well_formed
from lockedroom.compare.log_files import Entry, read_entries
from lockedroom.compare.log_formats import FORMATS, LogReader
from lockedroom.compare.shell_calls import Command, Script, script_of
from lockedroom.records.events import ResultEvent, TurnEvent
from lockedroom.records.trace import Trace, read_trace
from lockedroom.records.turns import ToolCall


def calls_in_trace(trace: Trace) -> Script:
    """Return the calls that were run, or those that were asked for if no result was recorded."""
    if trace.all(ResultEvent):
        calls = [ToolCall(id=e.call_id, name=e.tool, arguments=e.arguments) for e in trace.calls]
    else:
        calls = [call for event in trace.all(TurnEvent) for call in event.turn.calls]
    script = script_of(calls)
    if not script.commands:
        raise InputError(f"{trace.path} has no shell commands. Record one with --tools shell.")
    return script


def calls_in_file(path: Path | None, case: Case) -> Script:
    """Read a list of commands or an agent's log. Without `path`, read a bundled case's own list."""
    corpus = bundled.CASES / case.identity.name / "commands.txt"
    if path is None and not (case.bundled and corpus.exists()):
        raise InputError("Give a trace, or a case with --commands FILE.")
    path = path or corpus
    if is_trace(str(path)):
        return calls_in_trace(read_trace(path))
    log = LogReader()
    others = []
    for entry in read_entries(path):
        try:
            if not _listed(entry):
                log.read(entry.value)
        except RecursionError:
            raise InputError(f"{path} is nested too deeply. Give {FORMATS}.") from None
        if not (log.is_log and entry.is_json):
            others.append(entry)
    if log.is_log:
        return _script_of_log(log, others, path)
    if not others:
        raise InputError(f"{path} has no commands. Write one per line.")
    if unknown := next((entry for entry in others if not _listed(entry)), None):
        raise InputError(
            f'The JSON at line {unknown.line} of {path} has no "command", and is not a known log. '
            f'Give one command per line, lines of {{"command": "..."}}, {FORMATS}.'
        )
    return Script([command for entry in others for command in _listed(entry)])


def _script_of_log(log: LogReader, others: list[Entry], path: Path) -> Script:
    if stray := next((entry for entry in others if not entry.is_json), None):
        raise InputError(f"{path} is a log, but its line {stray.line} is not JSON. Remove it.")
    script = script_of(log.calls)
    if not script.commands:
        tools = shorten(", ".join(dict.fromkeys(call.name for call in log.calls)), 200)
        found = f"It calls only {tools}" if tools else "It calls no tools"
        raise InputError(
            f"{path} is a log with no shell commands. {found}. "
            'Give another, or list the commands as lines of {"command": "..."}.'
        )
    return script


def _listed(entry: Entry) -> list[Command]:
    """Return the commands of a line of bash, a `{"command": ...}` or an array of those, or `[]`."""
    if not entry.is_json:
        return [Command(str(entry.value))]
    commands = []
    for item in entry.value if isinstance(entry.value, list) else [entry.value]:
        command = item.get("command") if isinstance(item, dict) else None
        if not isinstance(command, str):
            return []
        commands.append(Command(well_formed(command)))
    return commands
