"""Only the two ratios that have a target, on the default engine. Fails if one is missed."""

import sys

from benchmarks import commands, startup
from benchmarks.measuring import row

COMMAND_TARGET = 1.8
EXEC_TARGET = 2.8


def main() -> None:
    with commands.started(["lockedroom", "bare_bash"], None) as contenders:
        command = commands.compare_cats(contenders)
    process = startup.compare(startup.ONE_COMMAND)
    row("ratio", "measured", "target")
    row("a command, times bare bash", f"{command:.2f}", COMMAND_TARGET)
    row("`exec`, times `docker run`", f"{process:.2f}", EXEC_TARGET)
    if command > COMMAND_TARGET or process > EXEC_TARGET:
        sys.exit("A target was missed.")
