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

from lockedroom.common.declarations import Flag, Trait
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
_SIZE_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_TIME_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}


def _to_bytes(value: object) -> object:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt]?)(?:i?b)?", value.strip().lower())
    if not match:
        raise ValueError("give a size such as 512m or 2g")
    return int(float(match[1]) * _SIZE_UNITS[match[2]])


def _to_seconds(value: object) -> object:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(\d*\.?\d+) ?([smh]?)", value.strip().lower())
    if not match:
        raise ValueError("give seconds, or a time such as 90s, 30m or 2h")
    return float(match[1]) * _TIME_UNITS[match[2]]


def _to_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _to_variables(value: object) -> object:
    """Accept the flag's `NAME=VALUE` strings as well as a mapping."""
    if not isinstance(value, str | list | tuple):
        return value
    pairs = [str(each).partition("=") for each in ([value] if isinstance(value, str) else value)]
    if not all(equals for _, equals, _ in pairs):
        raise ValueError("write NAME=VALUE. Nothing is taken from this machine's environment")
    return {name: text for name, _, text in pairs}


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


def _to_absolute(value: object) -> object:
    if isinstance(value, str | os.PathLike) and value:
        return os.path.abspath(os.path.expanduser(value))
    return value


def show_size(size: float) -> str:
    unit = [unit for unit, factor in _SIZE_UNITS.items() if factor <= max(size, 1)][-1]
    return f"{round(size / _SIZE_UNITS[unit], 1):g} {unit.upper()}B"


Size = Annotated[int, BeforeValidator(_to_bytes)]
Strings = Annotated[tuple[str, ...], BeforeValidator(_to_list)]
Seconds = Annotated[float, Field(gt=0, le=LIFETIME), BeforeValidator(_to_seconds)]


class SandboxSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    shell: Annotated[ShellName, Flag("Sandbox", "Where commands run."), Trait.FIXED_IN_REVIEW] = (
        "docker"
    )
    image: Annotated[
        str | None, Flag("Sandbox", "Any image with bash and Python 3.8+.", "NAME")
    ] = None
    packages: Annotated[
        Strings,
        Flag(
            "Sandbox",
            "Add a package to the image: apt:NAME, pip:NAME or npm:NAME. Repeatable.",
            "KIND:NAME",
            name="--with",
        ),
    ] = ()
    env: Annotated[
        dict[str, str],
        BeforeValidator(_to_variables),
        AfterValidator(_check_variables),
        Flag("Sandbox", "Set an environment variable. Repeatable.", "NAME=VALUE"),
        Trait.HARMLESS,
    ] = {}
    writable: Annotated[
        Strings,
        AfterValidator(_check_writable),
        Flag("Sandbox", "Mount an empty, writable folder here. Repeatable.", "PATH"),
    ] = ()
    runtime: Annotated[
        str | None, Flag("Sandbox", "The engine's runtime, such as runsc.", "NAME"), Trait.HARMLESS
    ] = None
    copy_files: Annotated[
        bool,
        Flag("Sandbox", "Copy the files into the engine instead of mounting them."),
        Trait.HARMLESS,
    ] = False

    timeout: Annotated[
        Seconds,
        Flag("Sandbox limits", "Time limit for each command.", "SECONDS"),
        Trait.HARMLESS,
        Trait.SIGNED,
    ] = 30
    max_output: Annotated[
        int,
        Field(ge=1, le=MAX_OUTPUT),
        Flag("Sandbox limits", "How much of stdout, and of stderr, to keep.", "CHARS"),
        Trait.HARMLESS,
        Trait.SIGNED,
    ] = 30_000
    memory: Annotated[
        Size, Field(ge=32 << 20), Flag("Sandbox limits", "Memory, with no swap.", "SIZE")
    ] = 512 << 20
    cpus: Annotated[float, Field(ge=0.01), Flag("Sandbox limits", "CPU cores.", "N")] = 1
    pids: Annotated[int, Field(ge=8), Flag("Sandbox limits", "Processes and threads.", "N")] = 256
    scratch: Annotated[
        Size, Field(ge=64 << 10), Flag("Sandbox limits", "Space in each writable folder.", "SIZE")
    ] = 128 << 20
    waive_limit: Annotated[
        tuple[LimitName, ...],
        BeforeValidator(_to_list),
        Flag("Sandbox limits", "Run even if the engine cannot enforce this limit. Repeatable."),
    ] = ()

    workspace: Annotated[
        str | None,
        Field(min_length=1),
        BeforeValidator(_to_absolute),
        Flag("Files", "Put a private, writable copy of this folder at /workspace.", "DIR"),
        Trait.SIGNED,
    ] = None
    extract: Annotated[
        bool | None,
        Flag(
            "Files", "Put documents' text in /case-text.  [default: on where a verdict is checked]"
        ),
        Trait.HARMLESS,
        Trait.SIGNED,
    ] = None
    exclude: Annotated[
        Strings,
        Flag("Files", "Leave files out, as in .gitignore. Repeatable.", "GLOB"),
        Trait.HARMLESS,
    ] = ()
    include_secrets: Annotated[
        bool, Flag("Files", "Keep .env files and private keys in the case.")
    ] = False
    max_archive_size: Annotated[
        Size, Field(ge=1), Flag("Files", "The most that an archive may unpack to.", "SIZE")
    ] = 8 << 30
    max_archive_files: Annotated[
        int, Field(ge=1), Flag("Files", "The most files that an archive may hold.", "N")
    ] = 500_000
    max_archive_depth: Annotated[
        int, Field(ge=1, le=256), Flag("Files", "How deeply an archive may nest folders.", "N")
    ] = 64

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
            if name in ("memory", "scratch") and "ge" in first.get("ctx", {}):
                reason = f"give at least {show_size(first['ctx']['ge'])}, with a unit, as in 512m"
            # A variable's value may be a secret.
            given = "used" if name == "env" else repr(options[name])
            raise InputError(f"{flag_of(name)} cannot be {given}: {reason}.") from None

    def __hash__(self) -> int:
        # Inspect AI uses its config as a key, and pydantic's own hash cannot take a dict.
        return hash(self.model_dump_json(exclude={"env"}))

    @property
    def scratch_folders(self) -> tuple[str, ...]:
        """The folders that can be written. Each has `scratch` bytes of its own."""
        return tuple(dict.fromkeys([WORKSPACE, "/tmp", *self.writable]))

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
    question: Annotated[
        str | None,
        Field(pattern=r"\S"),
        Flag("Question", "What to find out, in place of the case's own question.", "TEXT"),
        Trait.HARMLESS,
    ] = None
    strict: Annotated[
        bool,
        Flag("Question", "Reject an answer that has a figure with no evidence."),
        Trait.HARMLESS,
        Trait.FIXED_IN_REVIEW,
    ] = False

    model: Annotated[
        str | None,
        Flag(
            "Model", "provider/name, for openai, gemini, anthropic, openrouter or ollama.", "NAME"
        ),
        Trait.SIGNED,
        Trait.FIXED_IN_REVIEW,
    ] = None
    base_url: Annotated[
        str | None,
        Flag(
            "Model",
            "The address of any other compatible server. Its key goes in LOCKEDROOM_API_KEY.",
            "URL",
        ),
        Trait.SIGNED,
    ] = None
    api: Annotated[
        Api | None,
        Flag("Model", "The API to use. By default, the provider's own, or chat with --base-url."),
        Trait.SIGNED,
    ] = None
    tools: Annotated[
        ToolSetName,
        Flag("Model", "The set of tools that the model may call."),
        Trait.HARMLESS,
        Trait.FIXED_IN_REVIEW,
    ] = "shell"

    max_steps: Annotated[
        int, Field(ge=1), Flag("Budget", "The most replies from the model.", "N"), Trait.BUDGET
    ] = 50
    max_tokens: Annotated[
        int | None,
        Field(ge=1),
        Flag("Budget", "The most input and output tokens for a run.", "N"),
        Trait.BUDGET,
    ] = None
    max_cost: Annotated[
        float | None,
        Field(gt=0),
        Flag("Budget", "The most US dollars to spend on a whole run.", "DOLLARS"),
    ] = None
    deadline: Annotated[
        Seconds,
        Flag("Budget", "Time limit for a run, such as 600 or 10m.", "SECONDS"),
        Trait.BUDGET,
    ] = 30 * 60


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
    workspace: str | os.PathLike[str] | None
    env: Mapping[str, str]
    writable: Sequence[str]
    packages: Sequence[str]
    waive_limit: Sequence[LimitName]
    copy_files: bool
    exclude: Sequence[str]
    include_secrets: bool
    extract: bool | None
    max_archive_size: int | str
    max_archive_files: int
    max_archive_depth: int


class VerifyOptions(SandboxOptions, total=False):
    """The part of `RunSettings` that bears on checking a verdict."""

    tools: ToolSetName
    question: str | None
    strict: bool
    deadline: float | str


class RunOptions(VerifyOptions, total=False):
    """`RunSettings` as keyword arguments."""

    model: str | None
    base_url: str | None
    api: Api | None
    max_steps: int
    max_tokens: int | None
    max_cost: float | None


def deadline_message(settings: RunSettings) -> str:
    return f"The deadline of {settings.deadline:g} s passed. Raise --deadline."


def max_steps_message(settings: RunSettings) -> str:
    return f"All {settings.max_steps} steps were used. Raise --max-steps."
