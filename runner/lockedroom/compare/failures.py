"""Detecting a command that failed, and so gave nothing to compare."""

import re

from lockedroom.runtime import CommandResult

_COULD_NOT = re.compile(
    r".*: .*(no such file|not found|read-only|permission denied|not a directory)", re.I
)


def failed(command: str, result: CommandResult) -> bool:
    """Return whether the command ended in an error and printed nothing else."""
    lines = [line.strip() for line in result.stdout.splitlines() if line.strip()]
    errors = result.stderr.splitlines()
    if re.search(r"2>&1|\|&", command):
        errors += filter(_COULD_NOT.match, lines)
        lines = [line for line in lines if not _COULD_NOT.match(line)]
    # A pipeline hides the status: `cat absent | wc -l` prints 0 and succeeds.
    if any(map(_COULD_NOT.match, errors)):
        return all(set(line.split()) == {"0"} for line in lines)
    # grep and test exit with 1 and no message for "no", unless stderr was discarded.
    says_no = result.exit_code == 1 and not errors and not re.search("[2&]>", command)
    return not lines and result.exit_code != 0 and not says_no
