"""Flags that several subcommands share. One that is not given is None, and takes its default."""

from collections.abc import Callable, Collection
from pathlib import Path
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import click
from click.shell_completion import CompletionItem

from lockedroom.cli.help import OptionWithHeading
from lockedroom.common import bundled
from lockedroom.common.declarations import Heading
from lockedroom.common.errors import InputError
from lockedroom.common.settings import FLAGS, RunSettings, flag_of, show_size

F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[F], F]

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
POSITIVE = click.IntRange(min=1)


def option(heading: Heading, *names: str, **details: Any) -> Decorator[Any]:
    """Like `click.option`, for a flag that `--help` lists under `heading`."""
    return click.option(*names, cls=OptionWithHeading, heading=heading, **details)


def setting(name: str, about: str | None = None, **details: Any) -> Decorator[Any]:
    """Make the flag that a field of `RunSettings` declares. `about` replaces its help."""
    field, flag, spelling = RunSettings.model_fields[name], FLAGS[name], flag_of(name)
    about = about or flag.help
    if (default := field.default) and "[default:" not in about:
        shown = show_size(default) if flag.metavar == "SIZE" else default
        about += f"  [default: {'on' if shown is True else shown}]"
    # Sizes and times have units, which the field parses.
    parsing = {} if flag.metavar in ("SIZE", "SECONDS") else _parsing_of(field.annotation)
    if parsing.get("is_flag") and default is not False:
        spelling += f"/--no-{spelling.removeprefix('--')}"
    details = {"default": None, "help": about, "metavar": flag.metavar, **parsing, **details}
    return option(flag.heading, spelling, name, **details)


def _parsing_of(annotation: Any) -> dict[str, Any]:
    """Return the arguments with which click reads a value of this type."""
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return _parsing_of(inner[0])
    if origin in (tuple, dict):
        return {"multiple": True, **_parsing_of(inner[0])}
    if origin is Literal:
        return {"type": click.Choice(inner)}
    return {"is_flag": True} if annotation is bool else {"type": annotation}


def settings_under(heading: Heading, without: Collection[str] = ()) -> Decorator[Any]:
    names = [name for name, flag in FLAGS.items() if flag.heading == heading]
    return group(*(setting(name) for name in names if name not in without))


def group(*flags: Decorator[Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for flag in reversed(flags):
            function = flag(function)
        return function

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that were given on the command line."""
    values = {name: value for name, value in options.items() if value not in (None, ())}
    if values.pop("no_judge", False):
        if "judge" in values:
            raise InputError("--judge and --no-judge contradict each other. Leave one out.")
        values["judge"] = False
    return values


def case_argument(name: str = "case", **details: Any) -> Decorator[Any]:
    return click.argument(name, shell_complete=_complete_case, **details)


def _complete_case(_context: object, _parameter: object, start: str) -> list[CompletionItem]:
    names = [
        CompletionItem(name) for name in bundled.case_names() if start and name.startswith(start)
    ]
    return names or [CompletionItem(start, type="file")]


def out_folder(kind: str) -> Decorator[Any]:
    return option("Output", "-o", "--out", type=FOLDER, required=True, help=f"The {kind}'s folder.")


workspace = setting("workspace")
files = settings_under("Files", without=["workspace"])
container = group(settings_under("Sandbox", without=["shell"]), settings_under("Sandbox limits"))
sandbox = group(files, container)
endpoint = group(
    settings_under("Model", without=["model", "tools", "judge"]),
    setting("judge", type=str),
    option("Model", "--no-judge", is_flag=True, help="Check only that the evidence is real."),
)
checks = settings_under("Question", without=["question"])
task = group(
    setting("question"),
    option("Question", "--schema", type=FILE, help="A JSON Schema for the verdict."),
    checks,
)
budget = settings_under("Budget")
batch = group(
    click.option(
        "--jobs",
        type=POSITIVE,
        default=4,
        show_default=True,
        metavar="N",
        help="How many to run at once.",
    ),
    click.option("--ray", metavar="ADDRESS", help="Run on this Ray cluster."),
    settings_under("Budget", without=["max_cost", "deadline"]),
    option(
        "Budget",
        "--total-tokens",
        type=POSITIVE,
        metavar="N",
        help="Stop when the folder's runs have used this many tokens.",
    ),
    setting("max_cost", "The most US dollars to spend on all of the folder's runs."),
    setting("deadline"),
)
work_outputs = group(
    option(
        "Output", "--patch", type=FILE, help="Write the changes to /workspace here, for git apply."
    ),
    option(
        "Output",
        "--save",
        type=FOLDER,
        metavar="DIR",
        help="Copy /workspace into this new or empty folder at the end.",
    ),
)
trace = option(
    "Output", "--trace", type=FILE, help="Where to write the trace.  [default: under traces/]"
)
moved_case = click.option(
    "--case", "moved_to", metavar="CASE", help="Where the trace's case is now."
)
as_json = option("Output", "--json", "as_json", is_flag=True, help="Print only JSON on stdout.")
