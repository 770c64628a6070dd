"""Planning the runs of an evaluation."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lockedroom.batch.worker import safe_name, short_hash
from lockedroom.cases import Case
from lockedroom.common.jsonish import Json, dumps
from lockedroom.common.logs import log
from lockedroom.common.settings import RunSettings, ShellName, ToolSetName, on_shell
from lockedroom.evaluation.store import Header
from lockedroom.verdicts.schema import load_schema


@dataclass(frozen=True)
class Job:
    case: str
    settings: RunSettings
    repeat: int

    @property
    def id(self) -> str:
        """A readable id that is a safe file name, whatever the case and the model are called."""
        settings = self.settings
        parts = (
            self.case,
            settings.model or "recorded",
            settings.shell,
            settings.tools,
            str(self.repeat),
        )
        return f"{'-'.join(map(safe_name, parts)).lstrip('.')}-{short_hash(*parts)}"


@dataclass(frozen=True)
class Plan:
    settings: RunSettings
    models: Sequence[str | None]
    shells: Sequence[ShellName]
    tool_sets: Sequence[ToolSetName]
    repeats: int

    def jobs(self, cases: Sequence[str]) -> list[Job]:
        """List the jobs one repeat at a time, so that a batch stopped early is still balanced."""
        variants = list(self._variants())
        return [
            Job(case, settings, repeat)
            for repeat in range(1, self.repeats + 1)
            for case in cases
            for settings in variants
        ]

    def _variants(self) -> Iterator[RunSettings]:
        models, shells = dict.fromkeys(self.models), dict.fromkeys(self.shells)
        for model, shell, tools in itertools.product(models, shells, dict.fromkeys(self.tool_sets)):
            yield on_shell(self.settings, shell).model_copy(update={"model": model, "tools": tools})


def name_cases(cases: Sequence[Case], earlier: Header | None) -> dict[str, Case]:
    """Name each case, keeping its name from an earlier evaluation even if it has moved."""
    known, sources = (earlier.cases, earlier.sources) if earlier else ({}, {})
    waiting = {case.identity.source: case for case in cases}
    named = {name: waiting.pop(source) for name, source in sources.items() if source in waiting}
    for source, case in waiting.items():
        moved = (name for name in known if name not in named and known[name] == fingerprint(case))
        own = case.identity.name
        named[next(moved, source if own in named or own in sources else own)] = case
    return named


def warn_of_copies(fingerprints: dict[str, Json]) -> None:
    originals: dict[str, str] = {}
    for name, its_own in fingerprints.items():
        if (original := originals.setdefault(dumps(its_own), name)) != name:
            log.warning(
                f"{name} is a copy of {original}. Counted as two cases, they make the interval too "
                "narrow. Use --repeats instead."
            )


def fingerprint(case: Case) -> Json:
    """Return digests of the case's files, manifest and schema, to detect changes."""
    manifest = case.manifest.model_dump_json(exclude_defaults=True) if case.manifest else ""
    schema = dumps(load_schema(case.schema_path).original) if case.schema_path else ""
    return {
        "digest": case.identity.digest,
        "manifest": _digest(manifest),
        "schema": _digest(schema),
    }


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
