"""The layout of `--help`."""

import inspect
from typing import Any, get_args

import click

from lockedroom.common.declarations import Heading

# A list this short is easier to read without headings.
MAX_UNGROUPED = 8


class OptionWithHeading(click.Option):
    def __init__(self, *args: Any, heading: Heading, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.heading = heading


class CommandWithHeadings(click.Command):
    """A command whose help lists its flags under their headings, after those that have none."""

    def get_short_help_str(self, limit: int = 45) -> str:
        """Return the help's first paragraph whole, where click would cut it at `limit`."""
        return " ".join(inspect.cleandoc(self.help or "").partition("\n\n")[0].split())

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        sections: dict[str, list[tuple[str, str]]] = {
            heading: [] for heading in ("Options", *get_args(Heading))
        }
        for option in options:
            heading = _heading_of(option) if len(options) > MAX_UNGROUPED else "Options"
            if row := option.get_help_record(ctx):
                sections[heading].append(row)
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows, col_max=22)


def _heading_of(option: click.Option) -> str:
    if isinstance(option, OptionWithHeading):
        return option.heading
    return "Other" if "--help" in option.opts else "Options"
