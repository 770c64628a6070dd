"""Every setting and limit, with its default. Flags, keyword arguments and traces share them."""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self, TypedDict, TypeVar, cast

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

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

    shell: ShellName = "docker"
    image: str | None = None
    runtime: str | None = None
    timeout: Seconds = 30
    max_output: int = Field(default=30_000, ge=1, le=MAX_OUTPUT)
    memory: Size = Field(default=512 << 20, ge=32 << 20)
    cpus: float = Field(default=1, ge=0.01)
    pids: int = Field(default=256, ge=8)
    scratch: Size = Field(default=128 << 20, ge=64 << 10)
    workspace: Annotated[str | None, BeforeValidator(_to_absolute)] = Field(
        default=None, min_length=1
    )
    env: Annotated[
        dict[str, str], BeforeValidator(_to_variables), AfterValidator(_check_variables)
    ] = {}
    writable: Annotated[Strings, AfterValidator(_check_writable)] = ()
    packages: Strings = ()
    waive_limit: Annotated[tuple[LimitName, ...], BeforeValidator(_to_list)] = ()
    copy_files: bool = False
    exclude: Strings = ()
    include_secrets: bool = False
    #: None: yes where a verdict is checked, and otherwise no.
    extract: bool | None = None
    max_archive_size: Size = Field(default=8 << 30, ge=1)
    max_archive_files: int = Field(default=500_000, ge=1)
    max_archive_depth: int = Field(default=64, ge=1, le=256)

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


def flag_of(setting: str) -> str:
    return "--with" if setting == "packages" else "--" + setting.replace("_", "-")


S = TypeVar("S", bound=SandboxSettings)


def on_shell(settings: S, shell: ShellName) -> S:
    """Return `settings` for another shell, without those that only a container can take."""
    container = {} if shell == "docker" else {"image": None, "runtime": None, "packages": ()}
    return settings.model_copy(update={"shell": shell, **container})


class RunSettings(SandboxSettings):
    model: str | None = None
    base_url: str | None = None
    api: Api | None = None
    tools: ToolSetName = "shell"
    question: str | None = Field(default=None, pattern=r"\S")
    strict: bool = False
    max_steps: int = Field(default=50, ge=1)
    max_tokens: int | None = Field(default=None, ge=1)
    #: In US dollars.
    max_cost: float | None = Field(default=None, gt=0)
    deadline: Seconds = 30 * 60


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
