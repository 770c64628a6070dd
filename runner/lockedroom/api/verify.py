"""Checking a verdict that any agent or person wrote."""

from typing import Unpack

from lockedroom.agent.outcome import Outcome
from lockedroom.agent.verification import VerdictSource, check_verdict, outcome_of
from lockedroom.cases.opening import CaseSource
from lockedroom.common.settings import VerifyOptions
from lockedroom.verdicts.schema import SchemaSource


def verify(
    case: CaseSource,
    verdict: VerdictSource,
    *,
    schema: SchemaSource | None = None,
    **options: Unpack[VerifyOptions],
) -> Outcome:
    """Check a verdict's quotes, computations and figures against `case`.

    Args:
        case: A bundled case's name, or a folder, an archive or a file.
        verdict: An object, or the path of a JSON file that holds one.
        schema: The shape that it must have. By default, the case's own, or else any with evidence.
        options: The command's flags, such as `strict`, `question` and `timeout`.

    Raises:
        InputError: The case, the verdict or a setting cannot be used.
        SandboxError: The engine failed, and a computation needed it.
    """
    return outcome_of(check_verdict(case, verdict, schema, options))
