"""Running each call on several shells before going on to the next."""

import posixpath
import shlex
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from lockedroom.cases import Case
from lockedroom.common.settings import MAX_OUTPUT, SandboxSettings, ShellName, on_shell
from lockedroom.common.text import shorten
from lockedroom.compare import syntax
from lockedroom.compare.failures import failed
from lockedroom.compare.kinds import agree, classify
from lockedroom.compare.placing import Placement, absent_folder
from lockedroom.compare.results import (
    DIFFERENCE_KINDS,
    ComparedCommand,
    Comparison,
    Finding,
    ShellSummary,
    Summary,
    UnseenCitation,
)
from lockedroom.compare.shell_calls import Command, Script
from lockedroom.documents.session import open_session
from lockedroom.records.findings import Citation
from lockedroom.records.turns import ToolCall
from lockedroom.reports.diffs import side_by_side
from lockedroom.runtime import CommandResult
from lockedroom.runtime.output import Output
from lockedroom.tools.shell import shell_tools
from lockedroom.tools.toolbox import Toolbox
from lockedroom.verdicts.calls_shown import shown_in
from lockedroom.verdicts.folding import letters

MAX_STDERR = 600


class ShellRunner:
    """A sandbox that keeps whole outputs, and notes which quotes a model would have seen in it."""

    def __init__(self, comparer: "Comparer", name: ShellName, stack: ExitStack) -> None:
        self._max_output = comparer.settings.max_output
        uncut = on_shell(comparer.settings, name).model_copy(update={"max_output": MAX_OUTPUT})
        placement = comparer.placement
        uncut = placement.allowed_in(uncut) if placement else uncut
        self.box = stack.enter_context(open_session(comparer.case, uncut))
        if placement:
            placement.fill(self.box)
        self._start = placement.folder if placement else self.box.directory
        self._toolbox = Toolbox(shell_tools(self.box, page_size=self._max_output))
        self.versions = self.box.backend.identity.versions
        self.unseen = {citation.quote for citation in comparer.citations or ()}
        self.seconds = 0.0

    def run(self, command: Command) -> CommandResult:
        if command.workdir is not None:
            folder = posixpath.normpath(posixpath.join(self._start, command.workdir))
            if (moved := self.box.run(f"cd {shlex.quote(folder)}")).exit_code:
                return moved
        began = time.perf_counter()
        result = self.box.run(command.text)
        self.seconds += time.perf_counter() - began
        if self.unseen:
            printed = result.stdout.encode()
            shown, _ = Output(printed, len(printed)).limited(self._max_output)
            self._see(shown.decode())
        return result

    def call(self, call: ToolCall) -> None:
        arguments = call.arguments
        if isinstance(path := arguments.get("path"), str):
            arguments = arguments | {"path": posixpath.join(self._start, path)}
        self._see(shown_in(self._toolbox.call(call.name, arguments).data))

    def _see(self, text: str) -> None:
        shown = letters(text)
        self.unseen = {quote for quote in self.unseen if letters(quote) not in shown}


@dataclass
class Comparer:
    case: Case
    settings: SandboxSettings
    script: Script
    emulators: Sequence[ShellName]
    citations: Sequence[Citation] | None = None
    placement: Placement | None = None

    def compare(self) -> Comparison:
        with ExitStack() as stack:
            emulated = {name: ShellRunner(self, name, stack) for name in self.emulators}
            real, again = ShellRunner(self, "docker", stack), ShellRunner(self, "docker", stack)
            compared, troubled = [], []
            for step in self.script.steps:
                if isinstance(step, ToolCall):
                    for runner in (real, again, *emulated.values()):
                        runner.call(step)
                    continue
                # The real shells run first and last, so that a change of the clock shows.
                first = real.run(step)
                results = {name: runner.run(step) for name, runner in emulated.items()}
                second = again.run(step)
                findings = {
                    str(name): _find(step.text, first, second, result)
                    for name, result in results.items()
                }
                worst = min(
                    (finding.kind for finding in findings.values()), key=DIFFERENCE_KINDS.index
                )
                compared.append(
                    ComparedCommand(
                        command=step.text,
                        workdir=step.workdir,
                        kind=worst,
                        exit_code=first.exit_code,
                        emulators=findings,
                    )
                )
                if failed(step.text, first) or "No such file" in first.stderr:
                    troubled.append(step)
            absent = absent_folder(troubled, real.box) if troubled else None
        for name in self.emulators:
            self._locate_divergences(name, compared)
        unseen = [
            UnseenCitation(emulator=name, source=citation.source, quote=citation.quote)
            for name, runner in emulated.items()
            for citation in self.citations or ()
            if citation.quote in runner.unseen - real.unseen
        ]
        return Comparison(
            case=self.case.identity.name,
            summary=_summarise(compared, real, emulated),
            commands=compared,
            unseen_citations=None if self.citations is None else unseen,
            at=self.placement.folder if self.placement else None,
            absent_folder=absent,
            skipped_tools=self.script.skipped,
        )

    def _locate_divergences(self, name: ShellName, compared: list[ComparedCommand]) -> None:
        """Find each silent pipeline's first wrong stage.

        This uses new sandboxes, since running half a pipeline can change files.
        """
        stages = [
            syntax.stages(c.command) if c.emulators[name].kind == "silent" else [] for c in compared
        ]
        if not any(stages):
            return
        with ExitStack() as stack:
            runners = ShellRunner(self, "docker", stack), ShellRunner(self, name, stack)
            pending = iter(zip(compared, stages, strict=True))
            for step in self.script.steps:
                if isinstance(step, ToolCall):
                    for runner in runners:
                        runner.call(step)
                    continue
                entry, parts = next(pending)
                divergence = _first_divergence(parts, step.workdir, *runners)
                entry.emulators[name].first_divergence = divergence
                for runner in runners:
                    runner.run(step)


def _find(
    command: str, real: CommandResult, again: CommandResult, emulated: CommandResult
) -> Finding:
    failed_on_both = failed(command, real) and failed(command, emulated)
    if agree(real, again):
        kind, detail = classify(command, real, emulated)
    else:
        kind, detail, emulated = "unstable", "two runs of the real shell differ", again
    return Finding(
        kind=kind,
        detail=detail,
        exit_code=emulated.exit_code,
        stderr=shorten("\n".join([emulated.stderr.strip(), *emulated.notes]).strip(), MAX_STDERR),
        diff=side_by_side(real.stdout, emulated.stdout),
        failed_on_both=failed_on_both,
    )


def _first_divergence(
    stages: list[syntax.Stage], workdir: str | None, real: ShellRunner, emulated: ShellRunner
) -> str | None:
    noise = ""
    for number, stage in enumerate(stages, 1):
        trial = Command(f"(\n{stage.so_far}\n)", workdir)
        kind, detail = classify(stage.so_far, real.run(trial), emulated.run(trial))
        label = f"stage {number}, `{shorten(stage.text, 200)}`"
        if kind == "cosmetic":
            noise = noise or f" (after {label}, which differs only in {detail})"
        elif kind != "same":
            return label + noise
    return None


def _summarise(
    compared: list[ComparedCommand], real: ShellRunner, emulated: dict[ShellName, ShellRunner]
) -> Summary:
    version = f"bash {real.versions['bash']}"
    shells = {"docker": ShellSummary(version=version, seconds=round(real.seconds, 3))}
    for name, runner in emulated.items():
        kinds = Counter(entry.emulators[name].kind for entry in compared)
        shells[name] = ShellSummary(
            version=runner.versions[name],
            seconds=round(runner.seconds, 3),
            kinds={kind: kinds[kind] for kind in DIFFERENCE_KINDS},
            failed_on_both=sum(entry.emulators[name].failed_on_both for entry in compared),
        )
    worst = Counter(entry.kind for entry in compared)
    return Summary(
        total=len(compared),
        shells=shells,
        failed_on_both=sum(any(f.failed_on_both for f in c.emulators.values()) for c in compared),
        nothing_compared=any(shells[name].failed_on_both == len(compared) for name in emulated),
        **{str(kind): worst[kind] for kind in DIFFERENCE_KINDS},
    )
