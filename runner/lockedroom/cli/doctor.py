from typing import Any

from lockedroom.cli import flags
from lockedroom.cli.conventions import print_json, subcommand
from lockedroom.common.errors import ModelError, SandboxError

STYLES = {"held": "green", "waived": "yellow", "broken": "bold red"}
MODEL_RESULTS = {"held": "ok", "waived": "limited", "broken": "failed"}


@subcommand()
@flags.as_json
@flags.container
@flags.setting("model", "Check this model instead, with four small requests.")
@flags.endpoint
def doctor(as_json: bool, **options: Any) -> None:
    """Check the engine and each isolation promise, or a model."""
    from lockedroom.common.settings import RunSettings, SandboxSettings
    from lockedroom.reports.terminal import one_line, open_console, table

    given = flags.given(options)
    is_for_model = not given.keys() <= SandboxSettings.model_fields.keys()
    if is_for_model:
        from lockedroom.cli.model_diagnosis import examine_model

        checks = list(examine_model(RunSettings.of(given)))
    else:
        from lockedroom.cli.diagnosis import examine

        checks = list(examine(SandboxSettings.of(given)))
    if as_json:
        print_json([check.model_dump() for check in checks])
    else:
        grid = table("Check", "Result", "Seen")
        for check in checks:
            result = MODEL_RESULTS[check.status] if is_for_model else check.status
            seen = one_line(f"{check.seen} {check.remedy}")
            grid.add_row(check.name, one_line(result, STYLES[check.status]), seen)
        open_console().print(grid)
    if broken := [check.name for check in checks if check.status == "broken"]:
        error = ModelError if is_for_model else SandboxError
        raise error(f"These checks failed: {', '.join(broken)}.")
