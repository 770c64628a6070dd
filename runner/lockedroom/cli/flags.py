"""Flags that several subcommands share. One that is not given is None, and takes its default."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, get_args

import click
from click.shell_completion import CompletionItem

from lockedroom.common import bundled
from lockedroom.common.settings import (
    Api,
    LimitName,
    RunSettings,
    ShellName,
    ToolSetName,
    flag_of,
    show_size,
)

F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[F], F]

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
POSITIVE = click.IntRange(min=1)


def setting(name: str, about: str, **details: Any) -> Decorator[Any]:
    """Make a flag for a field of `RunSettings`, which holds its default."""
    default = RunSettings.model_fields[name].default
    if details.get("metavar") == "SIZE":
        default = show_size(default)
    return click.option(
        flag_of(name),
        name,
        default=None,
        help=f"{about}  [default: {default}]" if default else about,
        **details,
    )


def group(*flags: Decorator[Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for flag in reversed(flags):
            function = flag(function)
        return function

    return decorate


def choice(names: object) -> click.Choice[str]:
    return click.Choice(get_args(names))


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, ())}


def case_argument(name: str = "case", **details: Any) -> Decorator[Any]:
    return click.argument(name, shell_complete=_complete_case, **details)


def _complete_case(_context: object, _parameter: object, start: str) -> list[CompletionItem]:
    names = [
        CompletionItem(name) for name in bundled.case_names() if start and name.startswith(start)
    ]
    return names or [CompletionItem(start, type="file")]


def shell(**details: Any) -> Decorator[Any]:
    return setting("shell", "Where commands run.", type=choice(ShellName), **details)


def tools(**details: Any) -> Decorator[Any]:
    return setting(
        "tools", "The set of tools that the model may call.", type=choice(ToolSetName), **details
    )


def model(**details: Any) -> Decorator[Any]:
    about = "provider/name, for openai, gemini, anthropic, openrouter or ollama."
    return setting("model", about, metavar="NAME", **details)


container = group(
    setting("image", "Any image with bash and Python 3.8+.", metavar="NAME"),
    setting(
        "packages",
        "Add a package to the image: apt:NAME, pip:NAME or npm:NAME. Repeatable.",
        metavar="KIND:NAME",
        multiple=True,
    ),
    setting("env", "Set an environment variable. Repeatable.", metavar="NAME=VALUE", multiple=True),
    setting(
        "writable",
        "Mount an empty, writable folder here. Repeatable.",
        metavar="PATH",
        multiple=True,
    ),
    setting("runtime", "The engine's runtime, such as runsc.", metavar="NAME"),
    setting("timeout", "Time limit for each command.", metavar="SECONDS"),
    setting("max_output", "How much of stdout, and of stderr, to keep.", metavar="CHARS", type=int),
    setting("memory", "Memory, with no swap.", metavar="SIZE"),
    setting("cpus", "CPU cores.", metavar="N", type=float),
    setting("pids", "Processes and threads.", metavar="N", type=int),
    setting("scratch", "Space in each writable folder.", metavar="SIZE"),
    setting(
        "waive_limit",
        "Run even if the engine cannot enforce this limit. Repeatable.",
        type=choice(LimitName),
        multiple=True,
    ),
    setting("copy_files", "Copy the files into the engine instead of mounting them.", is_flag=True),
)
case = group(
    setting(
        "exclude", "Leave files out, as in .gitignore. Repeatable.", metavar="GLOB", multiple=True
    ),
    setting("include_secrets", "Keep .env files and private keys in the case.", is_flag=True),
    setting("max_archive_size", "The most that an archive may unpack to.", metavar="SIZE"),
    setting("max_archive_files", "The most files that an archive may hold.", metavar="N", type=int),
    setting("max_archive_depth", "How deeply an archive may nest folders.", metavar="N", type=int),
)
extract = click.option(
    "--extract/--no-extract",
    default=None,
    help="Put documents' text in /case-text.  [default: on where a verdict is checked]",
)
sandbox = group(extract, container, case)
endpoint = group(
    setting(
        "base_url",
        "The address of any other compatible server. Its key goes in LOCKEDROOM_API_KEY.",
        metavar="URL",
    ),
    setting(
        "api",
        "The API to use. By default, the provider's own, or chat with --base-url.",
        type=choice(Api),
    ),
)
strict = setting("strict", "Reject an answer that has a figure with no evidence.", is_flag=True)
task = group(
    setting("question", "What to find out, in place of the case's own question.", metavar="TEXT"),
    click.option("--schema", type=FILE, help="A JSON Schema for the verdict."),
    strict,
)
budget = group(
    setting("max_steps", "The most replies from the model.", metavar="N", type=int),
    setting("max_tokens", "The most input and output tokens for a run.", metavar="N", type=int),
    setting("deadline", "Time limit for a run, such as 600 or 10m.", metavar="SECONDS"),
)


def max_cost(over: str) -> Decorator[Any]:
    return setting(
        "max_cost", f"The most US dollars to spend on {over}.", metavar="DOLLARS", type=float
    )


def out_folder(kind: str) -> Decorator[Any]:
    return click.option("-o", "--out", type=FOLDER, required=True, help=f"The {kind}'s folder.")


batch = group(
    click.option(
        "--jobs",
        type=POSITIVE,
        default=4,
        show_default=True,
        metavar="N",
        help="How many to run at once.",
    ),
    click.option(
        "--total-tokens",
        type=POSITIVE,
        metavar="N",
        help="Stop when the folder's runs have used this many tokens.",
    ),
    max_cost("all of the folder's runs"),
    click.option("--ray", metavar="ADDRESS", help="Run on this Ray cluster."),
)
workspace = setting(
    "workspace", "Put a private, writable copy of this folder at /workspace.", metavar="DIR"
)
work_outputs = group(
    click.option("--patch", type=FILE, help="Write the changes to /workspace here, for git apply."),
    click.option(
        "--save",
        type=FOLDER,
        metavar="DIR",
        help="Copy /workspace into this new or empty folder at the end.",
    ),
)
trace = click.option(
    "--trace", type=FILE, help="Where to write the trace.  [default: under traces/]"
)
moved_case = click.option(
    "--case", "moved_to", metavar="CASE", help="Where the trace's case is now."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print only JSON on stdout.")
