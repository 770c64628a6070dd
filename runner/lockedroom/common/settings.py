"""Every setting and limit, with its default. Flags, keyword arguments and traces share them.

To add a setting, declare its field here. Type checkers cannot derive keyword arguments from a
model, so also add its key to the matching `TypedDict` below. A test keeps the two in step.
"""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self, TypedDict, TypeVar, cast

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from lockedroom.common import parsers
from lockedroom.common.declarations import Flag, Trait, declare
from lockedroom.common.errors import InputError, suggest

PathLike = str | os.PathLike[str]

ShellName = Literal["docker", "bashkit", "just-bash"]
ToolSetName = Literal["shell", "files", "objects", "none"]
Api = Literal["chat", "responses", "messages", "ollama"]
LimitName = Literal["memory", "cpus", "pids", "scratch"]

CASE_FILES = "/case-files"
CASE_TEXT = "/case-text"
WORKSPACE = "/workspace"
CONTROL_FOLDER = "/run/lockedroom"
# A sandbox ends itself after this many seconds, in case its host forgets to close it.
LIFETIME = 24 * 3600
MAX_OUTPUT = 16_000_000
DEFAULT_DISK = 4 << 30
#: `run`'s own defaults. A coding agent and a project's tests need more than a reader of files.
CODING_DEFAULTS = {
    "memory": "4g",
    "cpus": 4,
    "pids": 2048,
    "scratch": "1g",
    "disk": "16g",
    "max_steps": 500,
    "deadline": "4h",
}
# 1: the evidence is real. 2: each claim also has its own, and is judged.
CHECKS_VERSION = 2

# Variables that bash reads as it starts. The supervisor relies on bash's default behaviour.
BASH_CONTROLS = ("BASH_", "BASHOPTS", "SHELLOPTS", "POSIXLY_CORRECT")

_RESERVED_FOLDERS = (
    CASE_FILES,
    CASE_TEXT,
    CONTROL_FOLDER,
    "/dev",
    "/proc",
    "/sys",
    "/usr/bin",
    "/usr/lib",
)


def _check_variables(variables: dict[str, str]) -> dict[str, str]:
    for name, value in variables.items():
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise ValueError(f"'{name}' is not a variable's name")
        if name.startswith(BASH_CONTROLS):
            raise ValueError(f"{name} would change how the sandbox's bash starts")
        if re.search("[\0\ud800-\udfff]", value):
            raise ValueError(f"the value of {name} is not text")
    return variables


def _check_writable(paths: tuple[str, ...]) -> tuple[str, ...]:
    normalised = []
    for given in paths:
        if not re.fullmatch(r"/[^\s\0,:\\\ud800-\udfff]*", given):
            raise ValueError("give an absolute path with no spaces, commas or colons")
        path = posixpath.normpath("/" + given.lstrip("/"))
        for reserved in _RESERVED_FOLDERS:
            if posixpath.commonpath([path, reserved]) in (path, reserved):
                raise ValueError(f"it overlaps {reserved}, which the sandbox needs as it is")
        normalised.append(path)
    return tuple(normalised)


def show_size(size: float) -> str:
    unit = [unit for unit, factor in parsers.SIZE_UNITS.items() if factor <= max(size, 1)][-1]
    return f"{round(size / parsers.SIZE_UNITS[unit], 1):g} {unit.upper()}B"


Size = Annotated[int, BeforeValidator(parsers.to_bytes)]
Strings = Annotated[tuple[str, ...], BeforeValidator(parsers.to_list)]
Seconds = Annotated[float, Field(gt=0, le=LIFETIME), BeforeValidator(parsers.to_seconds)]
Variables = Annotated[
    dict[str, str], BeforeValidator(parsers.to_variables), AfterValidator(_check_variables)
]
Folders = Annotated[Strings, AfterValidator(_check_writable)]
Limits = Annotated[tuple[LimitName, ...], BeforeValidator(parsers.to_list)]
HostPath = Annotated[str | None, BeforeValidator(parsers.to_absolute)]


class SandboxSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    shell: ShellName = declare(
        "docker", "Sandbox", "Where commands run.", traits=[Trait.FIXED_IN_REVIEW]
    )
    image: str | None = declare(None, "Sandbox", "Any image with bash and Python 3.8+.", "NAME")
    packages: Strings = declare(
        (),
        "Sandbox",
        "Add a package to the image: apt:NAME, pip:NAME or npm:NAME. Repeatable.",
        "KIND:NAME",
        name="--with",
    )
    env: Variables = declare(
        {},
        "Sandbox",
        "Set an environment variable. Repeatable.",
        "NAME=VALUE",
        traits=[Trait.HARMLESS],
    )
    writable: Folders = declare(
        (), "Sandbox", "Mount an empty, writable folder here. Repeatable.", "PATH"
    )
    runtime: str | None = declare(
        None, "Sandbox", "The engine's runtime, such as runsc.", "NAME", traits=[Trait.HARMLESS]
    )
    copy_files: bool = declare(
        False,
        "Sandbox",
        "Copy the files into the engine instead of mounting them.",
        traits=[Trait.HARMLESS],
    )

    timeout: Seconds = declare(
        30,
        "Sandbox limits",
        "Time limit for each command.",
        "SECONDS",
        traits=[Trait.HARMLESS, Trait.SIGNED],
    )
    max_output: int = declare(
        30_000,
        "Sandbox limits",
        "How much of stdout, and of stderr, to keep.",
        "CHARS",
        traits=[Trait.HARMLESS, Trait.SIGNED],
        ge=1,
        le=MAX_OUTPUT,
    )
    memory: Size = declare(
        512 << 20, "Sandbox limits", "Memory, with no swap.", "SIZE", ge=32 << 20
    )
    cpus: float = declare(1, "Sandbox limits", "CPU cores.", "N", ge=0.01)
    pids: int = declare(256, "Sandbox limits", "Processes and threads.", "N", ge=8)
    scratch: Size = declare(
        128 << 20, "Sandbox limits", "Space in each writable folder.", "SIZE", ge=64 << 10
    )
    disk: Annotated[Size, Field(ge=64 << 10)] | None = declare(
        None,
        "Sandbox limits",
        "Disk space for a --workspace.  [default: 4 GB, or --scratch if that is changed]",
        "SIZE",
    )
    waive_limit: Limits = declare(
        (), "Sandbox limits", "Run even if the engine cannot enforce this limit. Repeatable."
    )

    workspace: HostPath = declare(
        None,
        "Files",
        "Put a private, writable copy of this folder at /workspace.",
        "DIR",
        traits=[Trait.SIGNED],
        min_length=1,
    )
    extract: bool | None = declare(
        None,
        "Files",
        "Put documents' text in /case-text.  [default: on where a verdict is checked]",
        traits=[Trait.HARMLESS, Trait.SIGNED],
    )
    exclude: Strings = declare(
        (),
        "Files",
        "Leave files out, as in .gitignore. Repeatable.",
        "GLOB",
        traits=[Trait.HARMLESS],
    )
    include_secrets: bool = declare(False, "Files", "Keep .env files and private keys in the case.")
    include_ignored: bool = declare(False, "Files", "Keep what git ignores in the workspace.")
    max_archive_size: Size = declare(
        8 << 30, "Files", "The most that an archive may unpack to.", "SIZE", ge=1
    )
    max_archive_files: int = declare(
        500_000, "Files", "The most files that an archive may hold.", "N", ge=1
    )
    max_archive_depth: int = declare(
        64, "Files", "How deeply an archive may nest folders.", "N", ge=1, le=256
    )

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Build from keyword arguments, where None means the default. Raises InputError."""
        for name in options.keys() - cls.model_fields.keys():
            raise InputError(f"There is no setting '{name}'. {suggest(name, cls.model_fields)}")
        try:
            return cls(**{name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            name, reason = str(first["loc"][0]), first["msg"].removeprefix("Value error, ")
            if name in ("memory", "scratch", "disk") and "ge" in first.get("ctx", {}):
                reason = f"give at least {show_size(first['ctx']['ge'])}, with a unit, as in 512m"
            # A variable's value may be a secret.
            given = "used" if name == "env" else repr(options[name])
            raise InputError(f"{flag_of(name)} cannot be {given}: {reason}.") from None

    def __hash__(self) -> int:
        # Inspect AI uses its config as a key, and pydantic's own hash cannot take a dict.
        return hash(self.model_dump_json(exclude={"env"}))

    @property
    def scratch_folders(self) -> tuple[str, ...]:
        """The folders that can be written."""
        return tuple(dict.fromkeys([WORKSPACE, "/tmp", *self.writable]))

    @property
    def workspace_disk(self) -> int | None:
        """The space for /workspace, if it is on the engine's disk and not in memory."""
        if not self.workspace or self.shell != "docker":
            return None
        is_changed = self.scratch != SandboxSettings.model_fields["scratch"].default
        return self.disk or (self.scratch if is_changed else DEFAULT_DISK)

    @property
    def memory_folders(self) -> tuple[str, ...]:
        """The writable folders that are kept in memory. Each has `scratch` bytes of its own."""
        on_disk = WORKSPACE if self.workspace_disk else None
        return tuple(folder for folder in self.scratch_folders if folder != on_disk)

    def sandbox_options(self) -> "SandboxOptions":
        """Return the settings that were given, as keyword arguments for `Sandbox`."""
        given = self.model_fields_set & SandboxSettings.model_fields.keys()
        return cast("SandboxOptions", {name: getattr(self, name) for name in given})


S = TypeVar("S", bound=SandboxSettings)


def on_shell(settings: S, shell: ShellName) -> S:
    """Return `settings` for another shell, without those that only a container can take."""
    container = {} if shell == "docker" else {"image": None, "runtime": None, "packages": ()}
    return settings.model_copy(update={"shell": shell, **container})


class RunSettings(SandboxSettings):
    question: str | None = declare(
        None,
        "Question",
        "What to find out, in place of the case's own question.",
        "TEXT",
        traits=[Trait.HARMLESS],
        pattern=r"\S",
    )
    strict: bool = declare(
        True,
        "Question",
        "Reject an answer that has a figure with no evidence.",
        traits=[Trait.HARMLESS, Trait.FIXED_IN_REVIEW],
    )
    #: Not for users to set. It lets stored work go on with the checks that it began with.
    checks_version: Annotated[int, Trait.HARMLESS, Trait.FIXED_IN_REVIEW] = CHECKS_VERSION

    model: str | None = declare(
        None,
        "Model",
        "provider/name, for openai, gemini, anthropic, openrouter or ollama.",
        "NAME",
        traits=[Trait.SIGNED, Trait.FIXED_IN_REVIEW],
    )
    base_url: str | None = declare(
        None,
        "Model",
        "The address of any other compatible server. Its key goes in LOCKEDROOM_API_KEY.",
        "URL",
        traits=[Trait.SIGNED],
    )
    api: Api | None = declare(
        None,
        "Model",
        "The API to use. By default, the provider's own, or chat with --base-url.",
        traits=[Trait.SIGNED],
    )
    #: True for the run's own model, and False for none.
    judge: Annotated[str, Field(pattern=r"\S")] | bool = declare(
        True,
        "Model",
        "The model that checks that each claim follows.  [default: the same as --model]",
        "MODEL",
        traits=[Trait.FIXED_IN_REVIEW],
    )
    tools: ToolSetName = declare(
        "shell",
        "Model",
        "The set of tools that the model may call.",
        traits=[Trait.HARMLESS, Trait.FIXED_IN_REVIEW],
    )

    max_steps: int = declare(
        50, "Budget", "The most replies from the model.", "N", traits=[Trait.BUDGET], ge=1
    )
    max_tokens: int | None = declare(
        None,
        "Budget",
        "The most input and output tokens for a run.",
        "N",
        traits=[Trait.BUDGET],
        ge=1,
    )
    max_cost: float | None = declare(
        None, "Budget", "The most US dollars to spend on a whole run.", "DOLLARS", gt=0
    )
    deadline: Seconds = declare(
        30 * 60,
        "Budget",
        "Time limit for a run, such as 600 or 10m.",
        "SECONDS",
        traits=[Trait.BUDGET],
    )


def settings_with(trait: Trait) -> list[str]:
    return [name for name, field in RunSettings.model_fields.items() if trait in field.metadata]


#: Each setting's flag, in the order of `--help`.
FLAGS = {
    name: each
    for name, field in RunSettings.model_fields.items()
    for each in field.metadata
    if isinstance(each, Flag)
}


def flag_of(setting: str) -> str:
    # A stored folder may name something that is not a setting, such as its schema.
    declared = FLAGS[setting].name if setting in FLAGS else None
    return declared or "--" + setting.replace("_", "-")


class InspectConfig(SandboxSettings):
    """For Inspect AI: `sandbox=("lockedroom", InspectConfig(case="./data", memory="1g"))`."""

    #: Shown read-only at /case-files.
    case: str | None = None


class SandboxOptions(TypedDict, total=False):
    """`SandboxSettings` as keyword arguments."""

    shell: ShellName
    image: str | None
    runtime: str | None
    timeout: float
    max_output: int
    memory: int | str
    cpus: float
    pids: int
    scratch: int | str
    disk: int | str | None
    workspace: str | os.PathLike[str] | None
    env: Mapping[str, str]
    writable: Sequence[str]
    packages: Sequence[str]
    waive_limit: Sequence[LimitName]
    copy_files: bool
    exclude: Sequence[str]
    include_secrets: bool
    include_ignored: bool
    extract: bool | None
    max_archive_size: int | str
    max_archive_files: int
    max_archive_depth: int


class RunOptions(SandboxOptions, total=False):
    """`RunSettings` as keyword arguments."""

    tools: ToolSetName
    question: str | None
    strict: bool
    deadline: float | str
    model: str | None
    base_url: str | None
    api: Api | None
    judge: str | bool
    max_steps: int
    max_tokens: int | None
    max_cost: float | None


def deadline_message(settings: RunSettings) -> str:
    return f"The deadline of {settings.deadline:g} s passed. Raise --deadline."


def max_steps_message(settings: RunSettings) -> str:
    return f"All {settings.max_steps} steps were used. Raise --max-steps."
