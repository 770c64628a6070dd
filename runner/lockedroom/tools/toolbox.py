"""A set of tools, which answers every call with a result that a model can act on."""

import errno
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from lockedroom.common.errors import suggest
from lockedroom.common.jsonish import Json
from lockedroom.common.schemas import describe_errors, plain_schema
from lockedroom.common.settings import CASE_FILES
from lockedroom.common.text import shorten
from lockedroom.models.base import ToolSpec
from lockedroom.models.calls import parse_arguments
from lockedroom.records.results import ToolResult
from lockedroom.runtime.cancellation import Cancelled
from lockedroom.runtime.session import SandboxSession


class Arguments(BaseModel):
    model_config = ConfigDict(extra="ignore")


A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True)
class Tool(Generic[A]):
    name: str
    description: str
    arguments: type[A]
    #: Takes the arguments, and the most seconds that it may spend.
    run: Callable[[A, float], ToolResult]


def unknown_tool(name: str, known: Iterable[str]) -> str:
    return f"There is no tool '{shorten(name, 80)}'. {suggest(name, known)}"


class Toolbox:
    def __init__(
        self,
        tools: Sequence[Tool[Any]],
        *,
        briefing: str = "",
        sandbox: SandboxSession | None = None,
    ) -> None:
        self.sandbox = sandbox
        self._tools: dict[str, Tool[Any]] = {}
        self.specs: list[ToolSpec] = []
        #: What the model needs to be told before it can use them.
        self.briefing = briefing
        for tool in tools:
            self.add(tool)

    def add(self, tool: Tool[Any]) -> None:
        self._tools[tool.name] = tool
        self.specs.append(ToolSpec(tool.name, tool.description, plain_schema(tool.arguments)))

    def call_unparsed(self, name: str, arguments: str | Mapping[str, Any]) -> ToolResult:
        """Run a tool with arguments as a model wrote them, which may be broken JSON."""
        parsed, fault = parse_arguments(
            dict(arguments) if isinstance(arguments, Mapping) else arguments
        )
        return ToolResult.error(fault) if fault else self.call(name, parsed)

    def call(self, name: str, arguments: Json, seconds: float = float("inf")) -> ToolResult:
        """Run a tool. A bad call is a result, and only a broken sandbox raises."""
        tool = self._tools.get(name)
        if tool is None:
            return ToolResult.error(unknown_tool(name, self._tools))
        given = {key: value for key, value in arguments.items() if value is not None}
        try:
            parsed = tool.arguments.model_validate(given)
        except ValidationError as error:
            return ToolResult.error(f"Bad arguments. {' '.join(describe_errors(error))}")
        result = self._run(tool, parsed, seconds)
        if reads := self.sandbox and self.sandbox.backend.take_reads():
            result.files_read, result.read_more = reads.files(), not reads.is_whole
            if result.picture:
                # It was drawn in another sandbox.
                result.files_read = [result.data["source"]]
        return result

    def forget_reads(self) -> None:
        """Discard the files opened since the last call, which the host itself may have read."""
        if self.sandbox:
            self.sandbox.backend.take_reads(ask=True)

    def _run(self, tool: Tool[Any], arguments: Arguments, seconds: float) -> ToolResult:
        try:
            return tool.run(arguments, seconds)
        except Cancelled:
            return ToolResult.error("The call was cancelled.", cancelled=True)
        except OSError as error:
            hint = f" The case's files are in {CASE_FILES}." if error.errno == errno.ENOENT else ""
            return ToolResult.error(describe_os_error(error) + hint)


def describe_os_error(error: OSError) -> str:
    return f"{shorten(str(error.filename), 300)}: {error.strerror}."
