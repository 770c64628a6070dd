"""A run's steps, shown as they happen."""

from rich.console import Console
from rich.text import Text

from lockedroom.common.text import counted, printable, shorten
from lockedroom.records.events import (
    DocumentsEvent,
    Event,
    JudgeEvent,
    ResultEvent,
    ResumeEvent,
    RulingEvent,
    ShellEvent,
    StartEvent,
    TaskKind,
    TurnEvent,
)
from lockedroom.reports.claims import TONES, finding_of
from lockedroom.reports.steps import describe_call, describe_result, describe_ruling
from lockedroom.reports.terminal import hanging, one_line, plain
from lockedroom.reports.terminal_claims import STYLES

PREVIEW_LINES = 3
REPLAY_NOTICE = (
    "This is a replay: no model is called. The model's turns come from a recording, while every "
    "command runs live and the evidence is checked afresh. Any judge's findings are recorded too."
)
RESTORE_NOTICE = "Earlier calls are run again, to restore the sandbox."
MARGIN = " " * 3


class LiveView:
    def __init__(self, console: Console, resumed: StartEvent | None = None) -> None:
        self._console = console
        self._start = resumed
        self._has_sandbox = False
        self._numbered_step = 0
        self._ruling: RulingEvent | None = None

    @property
    def kind(self) -> TaskKind:
        return self._start.kind if self._start else "custom"

    def __call__(self, event: Event) -> None:
        match event:
            case StartEvent() if self._start:
                self._start = event
                self._console.print(one_line(f"Follow-up: {event.question}", "bold"))
                if not self._has_sandbox:
                    self._console.print(RESTORE_NOTICE)
            case StartEvent():
                self._start = event
                self._show_start(event)
            case ResumeEvent(settings=settings) if self._start:
                model = " at ".join(filter(None, [settings["model"], settings["base_url"]]))
                heading = (
                    f"Resuming on {self._start.case.source} with {model or 'a recorded model'}"
                )
                self._console.print(one_line(heading, "bold"))
                self._console.print(RESTORE_NOTICE)
            case DocumentsEvent(read=read) if read:
                self._console.print(f"Read {counted(read, 'document')} into text.", style="dim")
            case ShellEvent(shell=shell) if shell.versions:
                held = sum(check.status == "held" for check in shell.checks)
                isolation = f"{held} isolation checks held" if held else "an emulator, no container"
                self._console.print(one_line(f"Shell: {shell.name}, {isolation}.", "dim"), "\n")
            case TurnEvent(turn=turn) if turn.text.strip():
                self._rows(event.step, one_line(shorten(turn.text, 400), "italic"))
            case ResultEvent() if not self._was_ruled_on(event):
                self._show_call(event)
            case JudgeEvent():
                self._rows(event.step, one_line(f"Asked the judge, {event.model}.", "dim"))
            case RulingEvent() if event.call_id:
                # Only the result, which comes next, says whether it was a verdict or an abstention.
                self._ruling = event
            case RulingEvent():
                self._show_ruling("submit_verdict", event)
            case ResultEvent() if self._ruling:
                self._show_ruling(event.tool, self._ruling)
                self._ruling = None
        self._has_sandbox = True

    def _show_start(self, event: StartEvent) -> None:
        model = "a recorded model" if event.replayed else event.settings.get("model")
        heading = (
            f"Investigating {event.case.name} ({counted(event.case.files, 'file')}) with {model}"
        )
        self._console.print(one_line(heading, "bold"))
        if event.replayed:
            self._console.print(REPLAY_NOTICE, style="yellow")

    def _was_ruled_on(self, event: ResultEvent) -> bool:
        return self._ruling is not None and self._ruling.call_id == event.call_id

    def _show_ruling(self, tool: str, event: RulingEvent) -> None:
        ruling, is_recorded = event.ruling, bool(self._start and self._start.replayed)
        label, tone = describe_ruling(ruling)
        self._rows(event.step, Text.assemble((f"{tool} ", "bold"), (label, STYLES[tone])))
        for claim in ruling.claims:
            if claim.judged:
                finding = finding_of(claim, is_recorded=is_recorded), STYLES[TONES[claim.finding]]
                text = one_line(shorten(claim.text, 160), "dim")
                self._rows(event.step, Text.assemble(finding, " ", text))
        for problem in ruling.problems:
            self._rows(event.step, one_line(shorten(problem, 400), "red"))

    def _show_call(self, event: ResultEvent) -> None:
        rows = [plain(shorten(describe_call(event.tool, event.arguments), 600), "bold")]
        result, width = event.result, max(20, self._console.width - 8)
        lines = [line for line in describe_result(result.data).split("\n") if line.strip()]
        for line in lines[:PREVIEW_LINES]:
            text = shorten(printable(line[:400]).expandtabs(4), width)
            rows.append(plain(f"│ {text}", "red" if result.failed else "dim"))
        remarks = [
            len(lines) > PREVIEW_LINES and counted(len(lines) - PREVIEW_LINES, "more line"),
            result.exit_code and f"status {result.exit_code}",
            result.timed_out and "timed out",
            result.truncated and "truncated",
        ]
        if any(remarks):
            rows.append(plain(f"└ {', '.join(str(r) for r in remarks if r)}", "dim"))
        self._rows(event.step, *rows)

    def _rows(self, step: int, *texts: Text) -> None:
        for text in texts:
            label = MARGIN if step == self._numbered_step else f"{step:>3}"
            self._numbered_step = step
            self._console.print(hanging((Text(label, "cyan"), text)))
