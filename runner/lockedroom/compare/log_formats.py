"""Finding the tool calls in other programs' logs. docs/comparing.md lists the formats."""

import json
from collections import Counter
from typing import Any

from lockedroom.common.jsonish import Json, storable
from lockedroom.records.turns import ToolCall

FORMATS = "ATIF, OpenAI or Anthropic messages, an Inspect log, or Vercel AI SDK steps"
_ATTACHED = "attachment://"
# Where a request, a response or a line of a session file keeps its messages. Tool results and
# tool definitions are never searched, so text that only looks like a call is not taken for one.
_HISTORIES = ("messages", "input")
_WRAPPERS = ("request", "response", "body", "payload", "choices", "message", "output")


class LogReader:
    """Collects the calls from a log's JSON values, in the order in which they were made."""

    def __init__(self) -> None:
        self.calls: list[ToolCall] = []
        #: Whether anything had the shape of a known format, even with no calls in it.
        self.is_log = False

    def read(self, value: object) -> None:
        if isinstance(value, list):
            for item in value:
                self.read(item)
        elif not isinstance(value, dict):
            return
        elif str(value.get("schema_version")).startswith("ATIF"):
            self._read_atif(value)
        elif "eval" in value and "version" in value:
            self.is_log = True
            self.read(value.get("samples"))
        elif "epoch" in value and "messages" in value:
            self._read_inspect_sample(value)
        elif "role" in value:
            self._read_message(value)
        elif any("finishReason" in step for step in _objects(value.get("steps"))):
            self.read(value["steps"])
        elif "finishReason" in value:
            self._read_vercel_step(value)
        elif not self._read_part(value):
            for key in _HISTORIES:
                self._read_history(value.get(key))
            for key in _WRAPPERS:
                self.read(value.get(key))

    def _read_atif(self, trajectory: Json) -> None:
        self.is_log = True
        for step in _objects(trajectory.get("steps")):
            if not step.get("is_copied_context"):
                for call in _objects(step.get("tool_calls")):
                    name, arguments = call.get("function_name"), call.get("arguments")
                    self._add(call.get("tool_call_id"), name, arguments)
        self.read(trajectory.get("subagent_trajectories"))

    def _read_inspect_sample(self, sample: Json) -> None:
        self.is_log = True
        first, attachments = len(self.calls), sample.get("attachments")
        self.read(sample["messages"])
        for call in self.calls[first:]:
            for key, value in call.arguments.items():
                if isinstance(attachments, dict) and str(value).startswith(_ATTACHED):
                    call.arguments[key] = attachments.get(value.removeprefix(_ATTACHED))
            if call.name == "bash":
                # Inspect's bash() starts a new shell for every call.
                call.arguments.setdefault("workdir", ".")

    def _read_vercel_step(self, step: Json) -> None:
        self.is_log = True
        # Its `response` repeats the earlier steps. Before version 5 it had no `content`.
        for part in _objects(step.get("content") or step.get("toolCalls")):
            self._read_part(part)

    def _read_history(self, messages: object) -> None:
        """Add the calls that are new. Each request repeats all that came before it."""
        if not isinstance(messages, list):
            return
        history = LogReader()
        history.read(messages)
        self.is_log |= history.is_log
        known = Counter(map(_identity, self.calls))
        for call in history.calls:
            known[key := _identity(call)] -= 1
            if known[key] < 0:
                self.calls.append(call)

    def _read_message(self, message: Json) -> None:
        self.is_log |= message["role"] in ("system", "developer", "user", "assistant", "tool")
        if message["role"] != "assistant":
            return
        for part in _objects(message.get("content")) + _objects(message.get("parts")):
            self._read_part(part)
        for call in _objects(message.get("tool_calls")):
            match call:
                case {"function": str(name)}:  # Inspect
                    self._add(call.get("id"), name, call.get("arguments"))
                case {"function": {"name": name, "arguments": arguments}}:
                    self._add(call.get("id"), name, arguments)
                case {"custom": {"name": name, "input": text}}:
                    self._add(call.get("id"), name, {"command": text})
        if isinstance(older := message.get("function_call"), dict):
            self._add("", older.get("name"), older.get("arguments"))

    def _read_part(self, part: Json) -> bool:
        """Add a content block or a Responses item if it is a call. Return whether it was one."""
        match part:
            case {"type": "tool_use" | "server_tool_use" | "mcp_tool_use", "name": name}:
                self._add(part.get("id"), name, part.get("input"))
            case {"type": "function_call" | "mcp_call", "name": name}:
                self._add(part.get("call_id"), name, part.get("arguments"))
            case {"type": "custom_tool_call", "name": name}:
                self._add(part.get("call_id"), name, {"command": part.get("input")})
            case {"type": "local_shell_call" | "shell_call" as kind, "action": action}:
                self._add(part.get("call_id"), kind.removesuffix("_call"), action)
            case {"type": "tool-call" | "dynamic-tool", "toolName": name}:
                self._add(part.get("toolCallId"), name, part.get("input", part.get("args")))
            case {"type": str(kind), "toolCallId": call_id, "state": _} if kind[:5] == "tool-":
                self._add(call_id, kind[5:], part.get("input"))
            case _:
                return False
        return True

    def _add(self, call_id: object, name: object, arguments: Any) -> None:
        self.is_log = True
        try:
            arguments = storable(json.loads(arguments) if isinstance(arguments, str) else arguments)
        except (ValueError, RecursionError):
            arguments = None
        usable = arguments if isinstance(arguments, dict) else {}
        self.calls.append(
            ToolCall(id=storable(str(call_id)), name=storable(str(name)), arguments=usable)
        )


def _objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _identity(call: ToolCall) -> tuple[str, str]:
    # Some servers give every call the same id.
    return call.id, repr(call.arguments)
