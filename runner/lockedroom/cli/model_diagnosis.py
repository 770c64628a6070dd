"""`doctor --model`: four small requests, of the kinds that a run makes."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from lockedroom.agent import prompts
from lockedroom.agent.executor import ABSTAIN_SPEC, SUBMIT
from lockedroom.common.errors import InputError, ModelError
from lockedroom.common.schemas import with_strings_parsed
from lockedroom.common.settings import RunSettings, SandboxSettings
from lockedroom.common.text import counted, shorten
from lockedroom.documents.catalog import Sources
from lockedroom.models import network, prices, providers
from lockedroom.models.base import (
    CannotSee,
    CutOffTurn,
    Message,
    OutOfTime,
    Prompt,
    ToolOutput,
    ToolSpec,
)
from lockedroom.models.providers import Endpoint
from lockedroom.models.remote import RemoteModel
from lockedroom.records.environment import Check
from lockedroom.records.findings import Citation, Claim
from lockedroom.records.results import Picture, ToolResult
from lockedroom.records.turns import ToolCall, Turn, Usage
from lockedroom.runtime.session import SandboxSession
from lockedroom.tools.shell import shell_tools
from lockedroom.tools.toolbox import Toolbox
from lockedroom.tools.view_page import VIEW_PAGE, view_tool
from lockedroom.verdicts.builtin import Answer
from lockedroom.verdicts.judge import judgement_tool, read_judgements
from lockedroom.verdicts.judge_request import INSTRUCTIONS, Background, write_request
from lockedroom.verdicts.schema import PydanticSchema

# For each request.
SECONDS, MOST_OUTPUT = 180, 4096
NOTE = "On Monday, Ada kept the key to the archive."
# What doctor.jpg shows, and its size.
NUMBER, PICTURE_SIZE = "4719", (320, 160)
_SYSTEM = Prompt("system", "Answer from the user's files. Always reply with one tool call.")
_SCHEMA = PydanticSchema(Answer)
_NEEDS_TOOLS = "Use a model that supports tools. With llama-server, pass --jinja."


def examine_model(settings: RunSettings) -> Iterator[Check]:
    """Raises InputError if the model's name, key or address cannot be used."""
    if not settings.model:
        raise InputError("Name the model to check, with --model.")
    endpoint = providers.resolve(settings)
    judge = providers.resolve_judge(settings, endpoint)
    yield Check(name="address", status="held", seen=_describe(endpoint))
    with closing(RemoteModel(endpoint)) as model:
        trial = _Trial(model, _real_tools())
        yield (first := _checked("tool call", trial.call_a_tool))
        if first.status == "held":
            yield _checked("verdict", trial.give_a_verdict)
            yield _checked("picture", trial.read_a_picture)
    if judge and (trial.requests or judge != endpoint):
        yield _checked("judge", lambda: trial.judge(judge))
    if trial.requests:
        yield _cost(trial.usage, trial.requests)


class _Failed(Exception):
    def __init__(self, seen: str, remedy: str, *, is_needed: bool = True) -> None:
        self.seen, self.remedy, self.is_needed = seen, remedy, is_needed


def _checked(name: str, step: Callable[[], str]) -> Check:
    try:
        return Check(name=name, status="held", seen=step())
    except _Failed as failure:
        if failure.is_needed:
            return Check(name=name, status="broken", seen=failure.seen, remedy=failure.remedy)
        return Check(name=name, status="waived", seen=failure.seen, remedy=failure.remedy)
    except OutOfTime:
        seen, remedy = f"No reply in {SECONDS} s.", "Check the server, or try a faster model."
        return Check(name=name, status="broken", seen=seen, remedy=remedy)
    except ModelError as error:
        return Check(name=name, status="broken", seen=str(error))


class _Trial:
    def __init__(self, model: RemoteModel, tools: Sequence[ToolSpec]) -> None:
        self._model, self._tools = model, tools
        question = "Who kept the key? Read note.txt with readFile, and then call submit_verdict."
        self._history: list[Message] = [_SYSTEM, Prompt("user", question)]
        self.usage, self.requests = Usage(), 0

    def call_a_tool(self) -> str:
        turn = self._ask(self._model, self._history, self._tools)
        if not turn.calls or turn.calls[0].fault:
            raise _Failed(f"It made no usable call. {_said(turn)}", _NEEDS_TOOLS)
        # Nothing that the model asks for is run.
        parts = ToolResult.of({"content": NOTE}).parts
        self._history += [turn, *(ToolOutput(call.id, parts) for call in turn.calls)]
        offered = counted(len(self._tools), "tool")
        return f"Offered {offered}, it called {shorten(turn.calls[0].name, 40)}."

    def give_a_verdict(self) -> str:
        turn = self._ask(self._model, self._history, self._tools)
        submitted = next((call for call in turn.calls if call.name == SUBMIT), None)
        remedy = "A run tells it what is wrong, but a stronger model will take fewer steps."
        if submitted is None:
            raise _Failed(f"It gave no verdict. {_said(turn)}", remedy, is_needed=False)
        verdict = with_strings_parsed(submitted.arguments, _SCHEMA.offered)
        if problems := _SCHEMA.problems(verdict, SECONDS):
            raise _Failed(f"Its verdict is out of form. {problems[0]}", remedy, is_needed=False)
        if "ada" not in verdict["answer"].lower():
            remedy = "Check that its chat template shows it tool results."
            raise _Failed(f"It answered wrongly. {_said(turn)}", remedy)
        return "It read a tool's result, and gave the right verdict."

    def read_a_picture(self) -> str:
        picture = Picture.of(Path(__file__).with_name("doctor.jpg").read_bytes(), *PICTURE_SIZE)
        call = ToolCall(id="call00001", name=VIEW_PAGE, arguments={"path": "door.jpg"})
        result = ToolResult.of({"source": "door.jpg", "page": 1, "pages": 1}, picture=picture)
        question = Prompt("user", "Which number is in door.jpg? Answer with submit_verdict.")
        history: list[Message] = [_SYSTEM, question, Turn(calls=[call])]
        history.append(ToolOutput(call.id, result.parts))
        remedy = "Runs work from text alone. For charts and signatures, use a model that can see."
        try:
            turn = self._ask(self._model, history, self._tools)
        except CannotSee as error:
            raise _Failed(str(error), remedy, is_needed=False) from None
        if NUMBER not in f"{turn.text} {[call.arguments for call in turn.calls]}":
            raise _Failed(f"It did not read {NUMBER}. {_said(turn)}", remedy, is_needed=False)
        return "It read the number in a picture."

    def judge(self, endpoint: Endpoint) -> str:
        cited = [Citation(source="note.txt", quote=NOTE, status="verified")]
        claims = [Claim(text=f"{name} kept the key.", citations=cited) for name in ("Ada", "Bo")]
        request = write_request([(claim, ()) for claim in claims], Background())
        messages = [Prompt("system", INSTRUCTIONS), Prompt("user", request)]
        with closing(RemoteModel(endpoint)) as model:
            turn = self._ask(model, messages, [judgement_tool(len(claims))])
        true, false = (each.finding for each in read_judgements(turn, len(claims)))
        if true != "supported" or false == "supported":
            seen = f"{endpoint.model} found a true claim {true}, and a false one {false}."
            raise _Failed(seen, "Name a stronger model with --judge.")
        return f"{endpoint.model} passed a true claim, and refused a false one."

    def _ask(
        self, model: RemoteModel, messages: Sequence[Message], tools: Sequence[ToolSpec]
    ) -> Turn:
        turn = model.respond(messages, tools, seconds=SECONDS, tokens=MOST_OUTPUT)
        self.usage += turn.usage
        self.requests += 1
        if isinstance(turn, CutOffTurn):
            seen = f"Its reply was cut off with no call, given {MOST_OUTPUT:,} tokens."
            raise _Failed(seen, "Raise its server's limits, or use a model that reasons less.")
        return turn


def _real_tools() -> list[ToolSpec]:
    # Only their descriptions are needed, so an emulator serves, and no engine is needed.
    settings = SandboxSettings(shell="bashkit")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "note.txt").write_text(NOTE)
        with SandboxSession(folder, settings) as box:
            tools = Toolbox([*shell_tools(box), view_tool(Sources(box.case), settings)])
    return [*tools.specs, ToolSpec(SUBMIT, prompts.ABOUT_SUBMIT, _SCHEMA.offered), ABSTAIN_SPEC]


def _describe(endpoint: Endpoint) -> str:
    said = f"{endpoint.model} at {providers.public_address(endpoint.url)}, --api {endpoint.api}"
    said += f", with the key in {endpoint.key_variable}" if endpoint.key else ", with no key"
    if proxy := network.proxy_for(endpoint.url):
        said += f", through {providers.public_address(proxy)}"
    return f"{said}."


def _said(turn: Turn) -> str:
    calls = " ".join(call.fault or f"{call.name} {call.arguments}" for call in turn.calls)
    return f"It sent: {shorten(calls or turn.text.strip() or 'nothing', 150)}"


def _cost(usage: Usage, requests: int) -> Check:
    about = "about " if usage.estimated else ""
    seen = f"{counted(requests, 'request')} used {about}{usage.total_tokens:,} tokens"
    if usage.cost is None or usage.cost_is_partial:
        remedy = "To limit a run, use --max-tokens."
        seen += ", at an unknown price."
        return Check(name="cost", status="waived", seen=seen, remedy=remedy)
    seen += f", for {prices.show_dollars(usage.cost)} at list prices."
    return Check(name="cost", status="held", seen=seen)
