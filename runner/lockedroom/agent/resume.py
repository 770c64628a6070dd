"""Getting back the settings, the case and the task that a trace was made with."""

from collections.abc import Mapping
from typing import Any

from lockedroom.cases import Case, CaseSource, open_case
from lockedroom.cases.exclusions import IGNORED
from lockedroom.cases.opening import empty_case
from lockedroom.cases.parts import find_part, open_part
from lockedroom.common.declarations import Trait
from lockedroom.common.errors import InputError
from lockedroom.common.logs import log
from lockedroom.common.settings import RunSettings, SandboxSettings, flag_of, settings_with
from lockedroom.records.environment import CaseIdentity
from lockedroom.records.trace import Trace


def settings_of(trace: Trace, given: Mapping[str, Any]) -> RunSettings:
    """Return the settings of the user's own trace, with `given` in place of theirs."""
    inherited = {name: trace.settings.get(name) for name in RunSettings.model_fields}
    is_same_model = given.get("model") in (None, inherited["model"]) and given.get("base_url") != ""
    if inherited["base_url"] and "max_cost" not in trace.settings and is_same_model:
        # In a trace this old, an address meant Chat Completions whatever the model's prefix.
        inherited["api"] = inherited["api"] or "chat"
    if given.get("model") and given.get("base_url") is None and inherited["base_url"]:
        # Dropping it would send what was read to a provider that the user never chose.
        log.warning(f"Still using {inherited['base_url']}. Pass --base-url '' to leave it.")
    elif given.get("model"):
        inherited["api"] = None
    return RunSettings.of(inherited | {k: v for k, v in given.items() if v is not None})


def cautious_settings_of(
    trace: Trace, given: Mapping[str, Any], *, warn: bool = True
) -> RunSettings:
    """Return the settings for a trace that may be someone else's: only the harmless are kept."""
    inherited = {name: trace.settings.get(name) for name in settings_with(Trait.HARMLESS)}
    if given.get("shell", "docker") != "docker":
        del inherited["runtime"]
    settings = RunSettings.of(inherited | dict(given))
    now = settings.model_dump(mode="json")
    for name in sorted(SandboxSettings.model_fields.keys() - {*inherited, *given}):
        if warn and (then := trace.settings.get(name, now[name])) != now[name]:
            log.warning(
                f"The trace was made with {flag_of(name)} {then}. Pass that again to use it."
            )
    return settings


def case_of(trace: Trace, settings: RunSettings, moved_to: CaseSource | None) -> Case:
    if not (moved_to or trace.start.case.source):
        return empty_case()
    try:
        stands_in = IGNORED in trace.start.case.left_out
        case = open_case(moved_to or trace.start.case.source, settings, stands_in=stands_in)
    except InputError as error:
        if moved_to:
            raise
        raise InputError(f"{error} If the trace's case has moved, name its new place.") from error
    if trace.start.case.part is None:
        return case
    with case:
        return open_part(case, find_part(case, trace.start.case.part))


def case_changes(then: CaseIdentity, now: CaseIdentity, may_be_new: str = "") -> list[str]:
    if then.digest == now.digest:
        return []
    old, new = then.file_digests, now.file_digests
    if not old or not new:
        return [f"names, sizes or times differ ({then.files:,} files then, {now.files:,} now)"]
    return [
        f"{path} was {'added' if path not in old else 'removed' if path not in new else 'changed'}"
        for path in sorted(old.keys() | new.keys())
        if old.get(path) != new.get(path) and (path in old or path != may_be_new)
    ]
