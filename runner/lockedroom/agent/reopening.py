"""Getting back the settings, the case and the task that a trace was made with."""

from collections.abc import Mapping
from typing import Any

from lockedroom.cases import Case, CaseIdentity, CaseSource, open_case
from lockedroom.errors import InputError
from lockedroom.settings import RunSettings
from lockedroom.traces.trace import Trace
from lockedroom.verdicts import Task, make_task

# A trace may come from anyone, so it cannot weaken the sandbox or reveal more of a folder.
NEVER_INHERITED = (
    *("image", "runtime", "waive_limit", "include_secrets", "memory", "cpus", "pids", "scratch"),
    *("max_archive_size", "max_archive_files", "max_archive_depth"),
)


def settings_of(trace: Trace, overrides: Mapping[str, Any]) -> RunSettings:
    known = RunSettings.model_fields.keys() - set(NEVER_INHERITED)
    inherited = {name: value for name, value in trace.settings.items() if name in known}
    given = {name: value for name, value in overrides.items() if value not in (None, ())}
    if "model" in given:
        inherited.update(base_url=None, api=None)
    return RunSettings.of(inherited | given)


def case_of(trace: Trace, settings: RunSettings, moved_to: CaseSource | None) -> Case:
    try:
        return open_case(moved_to or trace.start.case.source, settings)
    except InputError as error:
        if moved_to:
            raise
        raise InputError(f"{error} If the trace's case has moved, name its new place.") from error


def task_of(trace: Trace, case: Case) -> Task:
    start = trace.start
    return make_task(case, start.question, start.verdict_schema if start.kind == "custom" else None)


def case_changes(then: CaseIdentity, now: CaseIdentity) -> list[str]:
    if then.digest == now.digest:
        return []
    old, new = then.file_digests, now.file_digests
    if not old or not new:
        return [f"names, sizes or times differ ({then.files:,} files then, {now.files:,} now)"]
    return [
        f"{path} was {'added' if path not in old else 'removed' if path not in new else 'changed'}"
        for path in sorted(old.keys() | new.keys())
        if old.get(path) != new.get(path)
    ]
