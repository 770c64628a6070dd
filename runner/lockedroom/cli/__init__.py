"""The `lockedroom` command. Each subcommand imports what it needs only when it runs."""

from importlib import import_module
from typing import Any

import click

from lockedroom import SandboxError, _require_unix
from lockedroom.cli.startup import tune_interpreter

# Each has a module of its name in this package.
COMMANDS = """
    investigate review view verify run exec work compare replay report export
    eval generate check mcp doctor install cache
"""


class _Commands(click.Group):
    """Imports a subcommand's module only when it is asked for."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        tune_interpreter()
        return super().main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS.split()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        known = self.list_commands(ctx)
        # For a mistyped name, click suggests one of those that are loaded.
        for name in [cmd_name] if cmd_name in known else known:
            defined = vars(import_module(f"lockedroom.cli.{name}")).values()
            self.add_command(next(each for each in defined if isinstance(each, click.Command)))
        return super().get_command(ctx, cmd_name)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="lockedroom")
def main() -> None:
    """Give a language model a real bash over your files, and check its answer.

    CASE is a bundled case (try: thornwood), or any folder, archive or file.

    Exit status: 0 done; 1 no accepted verdict; 2 bad usage or input; 3 the engine or the model's
    endpoint failed; 130 interrupted.
    """
    try:
        _require_unix()
    except SandboxError as error:
        click.echo(f"Error: {error}", err=True)
        raise SystemExit(error.exit_status) from None
