from typing import Any

from lockedroom.cli import flags
from lockedroom.cli.conventions import print_json, subcommand
from lockedroom.common.errors import SandboxError

STYLES = {"held": "green", "waived": "yellow", "broken": "bold red"}


@subcommand()
@flags.as_json
@flags.container
def doctor(as_json: bool, **options: Any) -> None:
    """Check the engine, the image and each isolation promise."""
    from lockedroom.cli.diagnosis import examine
    from lockedroom.common.settings import SandboxSettings
    from lockedroom.reports.terminal import one_line, open_console, table

    checks = list(examine(SandboxSettings.of(flags.given(options))))
    if as_json:
        print_json([check.model_dump() for check in checks])
    else:
        grid = table("Check", "Result", "Seen")
        for check in checks:
            status = one_line(check.status, STYLES[check.status])
            grid.add_row(check.name, status, one_line(f"{check.seen} {check.remedy}"))
        open_console().print(grid)
    if broken := [check.name for check in checks if check.status == "broken"]:
        raise SandboxError(f"These checks failed: {', '.join(broken)}.")
