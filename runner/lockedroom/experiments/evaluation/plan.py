"""Which runs an evaluation is made of."""

import hashlib
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lockedroom.cases import Case
from lockedroom.errors import InputError
from lockedroom.logs import log
from lockedroom.settings import RunSettings, ShellName, ToolSetName


@dataclass(frozen=True)
class Job:
    case: str
    settings: RunSettings
    repeat: int

    @property
    def id(self) -> str:
        """Readable, and safe as a file's name whatever the case and the model are called."""
        settings = self.settings
        parts = (
            self.case,
            settings.model or "recorded",
            settings.shell,
            settings.tools,
            str(self.repeat),
        )
        readable = "-".join(re.sub(r"[^A-Za-z0-9.]+", "_", part)[:40] for part in parts).lstrip(".")
        return f"{readable}-{hashlib.sha256(ascii(parts).encode()).hexdigest()[:8]}"


@dataclass(frozen=True)
class Plan:
    settings: RunSettings
    models: Sequence[str | None]
    shells: Sequence[ShellName]
    tool_sets: Sequence[ToolSetName]
    repeats: int

    def jobs(self, cases: Sequence[str]) -> list[Job]:
        """Every first repeat before any second, so that a batch stopped early is still balanced."""
        variants = list(self._variants())
        if not variants:
            raise InputError("--tools files needs --shell docker, so there is nothing to run.")
        return [
            Job(case, settings, repeat)
            for repeat in range(1, self.repeats + 1)
            for case in cases
            for settings in variants
        ]

    def _variants(self) -> Iterator[RunSettings]:
        axes = (dict.fromkeys(axis) for axis in (self.models, self.shells, self.tool_sets))
        for model, shell, tools in itertools.product(*axes):
            if tools == "files" and shell != "docker":
                log.warning(f"Skipping --tools files on {shell}: it needs a container.")
                continue
            changes = {"model": model, "shell": shell, "tools": tools}
            container = {} if shell == "docker" else {"image": None, "runtime": None}
            yield self.settings.model_copy(update=changes | container)


def by_name(cases: Sequence[Case]) -> dict[str, Case]:
    """Cases that share a name are told apart by their folders."""
    distinct = {case.identity.source: case for case in cases}
    names = [case.identity.name for case in distinct.values()]
    return {
        name if names.count(name) == 1 else source: case
        for name, (source, case) in zip(names, distinct.items(), strict=True)
    }
