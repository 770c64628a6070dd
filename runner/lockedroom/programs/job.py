"""What `run` is asked to do, and the settings that follow from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lockedroom.cases import CaseSource
from lockedroom.common.errors import InputError
from lockedroom.common.settings import CODING_DEFAULTS, RunSettings
from lockedroom.programs.recipe import Recipe, fill
from lockedroom.runtime.docker.image import CODING_TOOLS
from lockedroom.runtime.docker.packages import parse_packages
from lockedroom.runtime.work.store import SavedWork
from lockedroom.runtime.workspace import WorkOutputs
from lockedroom.verdicts.schema import SchemaSource

# What running the tests leaves behind, in a project that does not ignore it.
_CACHES = ("__pycache__/", ".mypy_cache/", ".pytest_cache/", ".ruff_cache/")


@dataclass(frozen=True, kw_only=True)
class Job:
    """The arguments of `run` that are not settings. Creating one raises InputError."""

    case: CaseSource | None = None
    #: The program and its arguments or, with `agent`, more arguments for that.
    program: Sequence[str] = ()
    agent: Recipe | None = None
    task: str | None = None
    setup: str | None = None
    check: str | None = None
    schema: SchemaSource | None = None
    trace: Path | None = None
    outputs: WorkOutputs = field(default_factory=WorkOutputs)
    allow_hosted: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.program, str | bytes):
            raise InputError('A program is a list, such as ["python", "agent.py"].')
        if not (self.program or self.agent):
            raise InputError(
                "Name the program after --, as in: lockedroom run -- python agent.py. "
                "Or name an --agent."
            )
        if self.task is not None and not self.agent:
            raise InputError("--task is for an --agent. Give your own program its task after --.")
        for flag, text in (("--task", self.task), ("--setup", self.setup), ("--check", self.check)):
            if text is not None and not (isinstance(text, str) and text.strip()):
                raise InputError(f"{flag} needs some text. Give it, or leave {flag} out.")

    @property
    def kept_out(self) -> list[str]:
        """Patterns for the new files that do not belong in the patch."""
        return [*self.agent.own_files, *_CACHES] if self.agent else []

    def argv(self, values: Mapping[str, str]) -> list[str]:
        """Return the command line, with `values` in the places that the recipe has for them."""
        if self.agent is None:
            return list(self.program)
        command = [fill(word, values) for word in self.agent.command]
        if self.task is None:
            return [*command, *self.program]
        asking = [fill(word, {**values, "task": self.task}) for word in self.agent.task]
        return [*command, *self.program, *asking]

    def settings(self, options: Mapping[str, Any], resumed: SavedWork | None) -> RunSettings:
        """Lay `options` over `run`'s defaults, and add the packages. Raises InputError."""
        given = {name: value for name, value in options.items() if value is not None}
        defaults = dict(CODING_DEFAULTS)
        if "scratch" in given:
            # As in the other commands, it then sets the workspace's size too.
            del defaults["disk"]
        settings = RunSettings.of(
            defaults | (_with_options_of(resumed, given) if resumed else given)
        )
        if self.agent and not settings.model:
            raise InputError("--agent needs a --model, such as anthropic/NAME.")
        if (self.setup or self.check) and not settings.workspace:
            raise InputError("--setup and --check run in a project. Name it with --workspace.")
        if settings.shell != "docker":
            raise InputError("An emulated shell cannot run a program. Leave out `shell`.")
        packages = (*settings.packages, *(self.agent.packages if self.agent else ()))
        needs_node = any(package.kind == "npm" for package in parse_packages(packages))
        if settings.image is None and (self.agent or self.setup or needs_node):
            packages += CODING_TOOLS
        return settings.model_copy(update={"packages": packages})


def _with_options_of(work: SavedWork, options: Mapping[str, Any]) -> dict[str, Any]:
    if work.record.folder is None:
        raise InputError(f"Work {work.id} had no --workspace, so it cannot be resumed.")
    if Path(options.get("workspace") or work.record.folder).resolve() != Path(work.record.folder):
        raise InputError(f"Work {work.id} is on {work.record.folder}. Leave out --workspace.")
    return {**work.record.options, **options, "workspace": work.record.folder}
