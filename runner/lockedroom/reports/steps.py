"""Tool calls and their results in words, for any kind of report."""

from lockedroom.common.jsonish import Json, dumps
from lockedroom.records.findings import Ruling
from lockedroom.reports.claims import Tone


def describe_call(tool: str, arguments: Json) -> str:
    if tool == "bash" and isinstance(arguments.get("command"), str):
        return f"$ {arguments['command']}"
    return " ".join([tool, *(f"{name}={dumps(value)}" for name, value in arguments.items())])


def describe_ruling(ruling: Ruling) -> tuple[str, Tone]:
    if ruling.is_final and not ruling.accepted:
        return "checked, and the text fails", "bad"
    if not ruling.accepted:
        return "rejected", "bad"
    return ("accepted", "good") if ruling.judged else ("checked, not judged", "warn")


def describe_result(fields: Json) -> str:
    """Return the text in a tool's result, without the JSON around it."""
    if isinstance(fields.get("files"), list):
        return "\n".join(map(str, fields["files"]))
    texts = [fields.get(name) for name in ("stdout", "content", "stderr", "error", "note")]
    if all(text is None for text in texts):
        return dumps(fields)
    return "\n".join(str(text).rstrip("\n") for text in texts if text)
