"""Fitting a task into what an MCP client keeps of a server's instructions."""

from lockedroom.models.base import ToolSpec

# Claude Code keeps no more of the instructions, or of a tool's description.
MAX_INSTRUCTIONS = 2048
READ_TASK = ToolSpec(
    "read_task", "Return the whole task. Call it first.", {"type": "object", "properties": {}}
)
_READ_ON = f"\n\nThis is only the start. Call {READ_TASK.name} now, for the whole task."


def fitted(instructions: str) -> str:
    """Return `instructions` or, if they are too long, their start and where to find the rest."""
    # The client counts in UTF-16.
    encoded = instructions.encode("utf-16-le", "replace")
    if len(encoded) <= 2 * MAX_INSTRUCTIONS:
        return instructions
    start = encoded[: 2 * (MAX_INSTRUCTIONS - len(_READ_ON))].decode("utf-16-le", "ignore")
    return start.rpartition("\n")[0].rstrip() + _READ_ON
