"""Choosing how a run's computations are checked: in a clean shell, or by the object tools."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from lockedroom.common.settings import RunSettings
from lockedroom.documents.catalog import Sources
from lockedroom.objects import ObjectError
from lockedroom.objects.tools.toolbox import ObjectToolbox
from lockedroom.records.findings import Computation
from lockedroom.tools.toolbox import Toolbox
from lockedroom.verdicts.clean_shell import CleanShell
from lockedroom.verdicts.computations import Recompute, run_again
from lockedroom.verdicts.judge import Judge
from lockedroom.verdicts.results_seen import ResultsSeen
from lockedroom.verdicts.tasks.question import Task
from lockedroom.verdicts.verifier import Recomputer, Verifier


def make_verifier(
    sources: Sources,
    task: Task,
    settings: RunSettings,
    toolbox: Toolbox | None = None,
    may_run: Callable[[str], bool] = lambda _: True,
    seen: ResultsSeen | None = None,
    judge: Judge | None = None,
) -> Verifier:
    """Build a run's verifier. `may_run` is asked before each shell command of a verdict."""
    objects = toolbox if isinstance(toolbox, ObjectToolbox) else None
    recomputer: Recomputer | None = None
    if settings.tools == "shell":
        recomputer = partial(_in_clean_shell, sources, settings, may_run)
    elif objects:
        recomputer = partial(_by_operators, objects)
    return Verifier(
        sources,
        task,
        objects.store if objects else None,
        recomputer,
        seen or ResultsSeen(),
        judge,
        settings.strict,
        settings.checks_version,
        settings,
    )


@contextmanager
def _in_clean_shell(
    sources: Sources,
    settings: RunSettings,
    may_run: Callable[[str], bool],
) -> Iterator[Recompute]:
    def recompute(command: str, output: str, seconds: float) -> Computation:
        if not may_run(command):
            return Computation(command=command, output=output, reason="The user refused to run it.")
        return run_again(shell, command, output, settings.timeout, seconds)

    # No two verdicts share a sandbox. A wipe misses such things as a folder's time, and the
    # reader is not shown the commands of a verdict that was rejected.
    with closing(CleanShell(sources.case, settings)) as shell:
        yield recompute


@contextmanager
def _by_operators(toolbox: ObjectToolbox) -> Iterator[Recompute]:
    def recompute(command: str, output: str, seconds: float) -> Computation:
        computation = Computation(command=command, output=output)
        try:
            if seconds <= 0:
                raise ObjectError("The time for checking computations ran out.")
            found = toolbox.recompute(command, output)
        except ObjectError as error:
            computation.reason = str(error)
            return computation
        computation.files_read = found.files_read
        if found.matches:
            # All of it, since a bare number does not say which of the figures it is.
            computation.status, computation.output = "reproduced", found.output
            computation.reason = f"Where {found.definitions}" if found.definitions else None
        else:
            computation.reason = f"It gives {found.output}"
        return computation

    yield recompute
