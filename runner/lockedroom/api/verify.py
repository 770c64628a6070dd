"""Checking a verdict or a text that any agent or person wrote."""

from pathlib import Path
from typing import Unpack

from lockedroom.agent.outcome import Outcome
from lockedroom.agent.verification import VerdictSource, check_verdict, outcome_of
from lockedroom.cases.opening import CaseSource
from lockedroom.common.settings import PathLike, RunOptions
from lockedroom.verdicts.schema import SchemaSource


def verify(
    case: CaseSource,
    verdict: VerdictSource,
    *,
    schema: SchemaSource | None = None,
    trace: PathLike | None = None,
    **options: Unpack[RunOptions],
) -> Outcome:
    """Check a verdict's evidence, or a text's quotations and claims, against `case`.

    Args:
        case: A bundled case's name, or a folder, an archive or a file.
        verdict: An object, the path of a JSON file that holds one, or the path of a text.
        schema: The shape that it must have. By default, the case's own, or else any with evidence.
        trace: Where to write the trace, when a model checks a text.
        options: The command's flags, such as `strict`, `question` and `timeout`.

    Raises:
        InputError: The case, the verdict or a setting cannot be used.
        SandboxError: The engine failed, and a computation needed it.
    """
    path = None if trace is None else Path(trace)
    return outcome_of(check_verdict(case, verdict, schema, options, path))
