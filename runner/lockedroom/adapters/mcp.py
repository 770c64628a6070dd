"""Serving a run's tools to an MCP client, which acts as the agent."""

import json
import threading
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from lockedroom.adapters.mcp_instructions import READ_TASK, fitted
from lockedroom.agent import prompts
from lockedroom.agent.executor import ABSTAIN, ToolExecutor
from lockedroom.agent.outcome import ending
from lockedroom.agent.run import Run
from lockedroom.agent.spec import RunSpec, installed_version
from lockedroom.common.errors import LockedRoomError
from lockedroom.common.settings import WORKSPACE
from lockedroom.common.text import printable
from lockedroom.models.calls import CallReader
from lockedroom.objects.tools.arguments import OPERATORS
from lockedroom.records.events import PromptEvent, TurnEvent
from lockedroom.records.results import Part, Picture
from lockedroom.records.trace import Trace
from lockedroom.records.turns import Turn
from lockedroom.runtime.cancellation import in_thread
from lockedroom.tools.view_page import VIEW_PAGE
from lockedroom.verdicts.tasks.question import NO_TASK

ABOUT_PROJECT = (
    f"These tools work in a sandbox with no network. {WORKSPACE} holds a private copy of the "
    "user's project. Your changes there are saved, for the user to review and apply."
)
# A tool in neither set is said to destroy data. A verdict's checks can run commands, so it may.
_ONLY_READ = {"readFile", "read_file", "list_files", VIEW_PAGE, READ_TASK.name, *OPERATORS}
_ONLY_ADD = {ABSTAIN}


def serve(spec: RunSpec) -> None:
    """Serve until the client closes stdin. Raises LockedRoomError."""
    with Run(spec) as run, run.recording() as trace:
        executor = run.executor()
        if spec.task is NO_TASK:
            executor.specs, instructions = list(run.toolbox.specs), ABOUT_PROJECT
        else:
            instructions = _brief(run, executor)
        trace.add(PromptEvent(role="system", text=instructions))
        # On a thread of its own, since the SDK's wait for stdin cannot be interrupted.
        served: Future[None] = Future()
        session = Session(executor, trace, served)
        threading.Thread(target=session.run, args=(instructions,), daemon=True).start()
        served.result()
        run.save_work()
        trace.add(ending(trace, spec.task, None if trace.is_accepted else "The client left."))


def _brief(run: Run, executor: ToolExecutor) -> str:
    """Return the task, and put the rules on evidence in the description of its last call."""
    task, has_judge = run.spec.task, run.spec.judge is not None
    about = prompts.about_submit_for_client(task, run.spec.settings, has_judge=has_judge)
    place = executor.specs.index(executor.submit_spec)
    executor.specs[place] = replace(executor.submit_spec, description=about)
    return prompts.client_prompt(task, run.briefing())


class Session:
    def __init__(self, executor: ToolExecutor, trace: Trace, served: Future[None]) -> None:
        self._executor = executor
        self._trace = trace
        self._served = served
        self._calls = CallReader()
        self._turn = anyio.Semaphore(1)
        self._failure: BaseException | None = None
        # The instructions, if they are too long for a client to keep.
        self._long_task: str | None = None

    def run(self, instructions: str) -> None:
        try:
            anyio.run(self._serve, instructions)
        except Exception as error:
            self._failure = self._failure or error
        if self._failure:
            self._served.set_exception(self._failure)
        else:
            self._served.set_result(None)

    async def _serve(self, instructions: str) -> None:
        start = fitted(instructions)
        self._long_task = None if start == instructions else instructions
        server: Server[Any] = Server(
            "lockedroom",
            version=installed_version("lockedroom"),
            instructions=start,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    async def _list_tools(self, _context: object, _params: object) -> types.ListToolsResult:
        specs = [*self._executor.specs, READ_TASK] if self._long_task else self._executor.specs
        tools = [
            types.Tool(
                name=spec.name,
                description=spec.description,
                input_schema=spec.parameters,
                annotations=_annotations(spec.name),
            )
            for spec in specs
        ]
        return types.ListToolsResult(tools=tools)

    async def _call_tool(
        self, _context: object, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if self._long_task and params.name == READ_TASK.name:
            return types.CallToolResult(content=[types.TextContent(text=self._long_task)])

        def answer() -> types.CallToolResult:
            call = self._calls.read(None, params.name, params.arguments, cut_off=False, carry={})
            step = self._trace.steps + 1
            self._trace.add(TurnEvent(step=step, turn=Turn(calls=[call])))
            result = self._executor.execute(step, call, float("inf"))
            return types.CallToolResult(
                content=list(map(_content, result.parts)),
                # Parsed from the text, where whatever JSON cannot carry is already replaced.
                # Some clients show a model that alone, so a result with a picture has none.
                structured_content=None if result.picture else json.loads(result.content),
                is_error=result.failed,
            )

        try:
            async with self._turn:
                return await in_thread(answer)
        except LockedRoomError as error:
            # Not a tool's result, which would invite the model to try again.
            self._failure = error
            raise MCPError(types.INTERNAL_ERROR, printable(str(error))) from None


def _content(part: Part) -> types.ContentBlock:
    if isinstance(part, Picture):
        return types.ImageContent(data=part.base64, mime_type=part.media_type)
    return types.TextContent(text=part.text)


def _annotations(tool: str) -> types.ToolAnnotations:
    """Say what a tool can change. Clients use that to decide when to ask their user."""
    return types.ToolAnnotations(
        read_only_hint=tool in _ONLY_READ,
        destructive_hint=tool not in _ONLY_READ | _ONLY_ADD,
        open_world_hint=False,
    )
