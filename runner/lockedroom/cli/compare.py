from pathlib import Path
from typing import Any

import click

from lockedroom.cli import flags
from lockedroom.cli.conventions import NOT_ACCEPTED, print_json, subcommand, write_file
from lockedroom.common.errors import InputError
from lockedroom.common.settings import RunSettings, ShellName
from lockedroom.common.text import printable


@subcommand()
@flags.case_argument("source", metavar="TRACE|CASE")
@click.option(
    "--commands",
    type=flags.FILE,
    help="One command per line, JSON Lines with `command`, or an agent's log: ATIF, OpenAI, "
    "Anthropic, Inspect or the Vercel AI SDK.",
)
@click.option(
    "--at",
    metavar="PATH",
    help="Start in a writable copy of the case at this path, where the log's agent had it.",
)
@flags.option(
    "Sandbox",
    "--shell",
    "emulators",
    type=click.Choice(["bashkit", "just-bash"]),
    multiple=True,
    default=["bashkit"],
    show_default=True,
    help="The emulator to compare with the real shell. Repeatable.",
)
@click.option(
    "--fail-on",
    type=click.Choice(["silent", "loud", "unstable", "cosmetic", "failed"]),
    multiple=True,
    help="Exit with 1 if any command is of this kind, or if nothing was compared. "
    "`failed` means failed on both shells. Repeatable.",
)
@flags.option(
    "Output", "-o", "--out", type=flags.FILE, help="Also save the JSON here, for `report`."
)
@flags.moved_case
@flags.as_json
@flags.workspace
@flags.sandbox
def compare(
    source: str,
    commands: Path | None,
    at: str | None,
    emulators: tuple[ShellName, ...],
    fail_on: tuple[str, ...],
    out: Path | None,
    moved_to: str | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Find where an emulated shell differs from the real one.

    The commands come from TRACE or, for a CASE, from --commands.
    """
    from lockedroom.agent import resume
    from lockedroom.cases import open_case
    from lockedroom.cases.archives import is_archive
    from lockedroom.cases.exclusions import is_trace
    from lockedroom.common.logs import log
    from lockedroom.compare import sources
    from lockedroom.compare.comparing import Comparer
    from lockedroom.compare.placing import placement_at
    from lockedroom.compare.terminal import show_comparison
    from lockedroom.records.events import DocumentsEvent
    from lockedroom.records.trace import read_trace
    from lockedroom.reports.terminal import open_console

    emulators = tuple(dict.fromkeys(emulators))
    if commands and is_trace(source):
        raise InputError("A trace brings its own commands. Leave out --commands, or name a case.")
    if commands is None and Path(source).is_file() and not is_archive(Path(source)):
        trace = read_trace(Path(source))
        script = sources.calls_in_trace(trace)
        settings = resume.cautious_settings_of(trace, flags.given(options))
        if settings.extract is None:
            settings = settings.model_copy(update={"extract": bool(trace.all(DocumentsEvent))})
        rulings = [ruling for part in trace.by_question() if (ruling := part.best_ruling)]
        citations = [each for ruling in rulings for each in ruling.citations] if rulings else None
        with resume.case_of(trace, settings, moved_to) as case:
            for change in resume.case_changes(trace.start.case, case.identity):
                log.warning(f"The case differs from the recording: {change}.")
            with placement_at(at, case, settings) as placed:
                comparer = Comparer(case, settings, script, emulators, citations, placed)
                comparison = comparer.compare()
    else:
        settings = RunSettings.of(flags.given(options))
        with open_case(source, settings) as case:
            script = sources.calls_in_file(commands, case)
            with placement_at(at, case, settings) as placed:
                comparison = Comparer(case, settings, script, emulators, None, placed).compare()
    # First, so that a pager which quits early does not lose it.
    if out:
        write_file(out, comparison.model_dump_json(indent=1), inputs=[Path(source), commands])
    if as_json:
        print_json(comparison.model_dump(mode="json"))
        for caveat in comparison.caveats():
            log.warning(printable(caveat))
    else:
        show_comparison(open_console(), comparison)
    found: set[str] = {finding.kind for _, _, finding in comparison.findings()}
    if comparison.summary.failed_on_both:
        found.add("failed")
    if fail_on and (comparison.summary.nothing_compared or found.intersection(fail_on)):
        return NOT_ACCEPTED
    return 0
