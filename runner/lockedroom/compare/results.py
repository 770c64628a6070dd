"""A comparison, as `--json` prints it and `report` reads it."""

from typing import Literal, get_args

from pydantic import BaseModel

from lockedroom.common.text import counted, shorten
from lockedroom.compare.kinds import Kind
from lockedroom.reports.diffs import DiffRow

# Worst first.
DIFFERENCE_KINDS: tuple[Kind, ...] = get_args(Kind)
KIND_MEANINGS: dict[Kind, str] = {
    "silent": "The result differs, and nothing warns the model.",
    "loud": "The result differs, and the emulator printed an error that the real shell did not.",
    "unstable": "The real shell gave two different results, so there is nothing to compare with.",
    "cosmetic": "The result differs only in its presentation.",
    "same": "The status and the output are the same.",
}


class Finding(BaseModel):
    kind: Kind
    detail: str
    exit_code: int
    stderr: str
    diff: list[DiffRow] = []
    # For a pipeline that differs silently, the first stage that differs.
    first_divergence: str | None = None
    # Both shells gave an error and no output, so whatever the kind, nothing was compared.
    failed_on_both: bool = False


class ComparedCommand(BaseModel):
    command: str
    # The worst among the emulators.
    kind: Kind
    exit_code: int
    emulators: dict[str, Finding]
    workdir: str | None = None


class ShellSummary(BaseModel):
    version: str
    seconds: float = 0
    kinds: dict[Kind, int] = {}
    failed_on_both: int = 0


class Summary(BaseModel):
    total: int
    silent: int
    loud: int
    unstable: int
    cosmetic: int
    same: int
    shells: dict[str, ShellSummary]
    # Commands that failed on the real shell and on any emulator.
    failed_on_both: int = 0
    # True if every command failed on both the real shell and some emulator.
    nothing_compared: bool = False


class UnseenCitation(BaseModel):
    emulator: str
    source: str
    quote: str


class Comparison(BaseModel):
    format: Literal[1] = 1
    case: str
    summary: Summary
    commands: list[ComparedCommand]
    # None unless a trace with a verdict was compared.
    unseen_citations: list[UnseenCitation] | None = None
    # Where `--at` put a copy of the case.
    at: str | None = None
    # A folder that failing commands name, and that the sandbox does not have.
    absent_folder: str | None = None
    # How many calls of each tool were not run.
    skipped_tools: dict[str, int] = {}

    def caveats(self) -> list[str]:
        """Return sentences that say what was not compared, and why."""
        said, total = [], counted(self.summary.total, "command")
        for name, shell in self.summary.shells.items():
            both = f"failed on both the real shell and {name}"
            if shell.failed_on_both == self.summary.total:
                said.append(f"Nothing was compared: every command {both}.")
            elif shell.failed_on_both:
                said.append(f"{shell.failed_on_both:,} of {total} {both}, and so compared nothing.")
        if folder := self.absent_folder:
            said.append(
                f"Commands name {folder}, which is not in the sandbox. "
                f"If the agent had the case there, pass --at {folder}"
            )
        if self.skipped_tools:
            tools = ", ".join(f"{name} ({count:,})" for name, count in self.skipped_tools.items())
            said.append(f"Calls with no shell command were not run: {shorten(tools, 300)}.")
        return said

    def findings(self) -> list[tuple[ComparedCommand, str, Finding]]:
        every = [(c, name, finding) for c in self.commands for name, finding in c.emulators.items()]
        return sorted(every, key=lambda each: DIFFERENCE_KINDS.index(each[2].kind))
