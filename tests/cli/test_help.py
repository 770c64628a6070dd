"""The layout of `--help`."""

import re
from typing import get_args

import click
import pytest

from lockedroom.cli import main
from lockedroom.common.declarations import Heading
from lockedroom.common.settings import RunSettings

CONTEXT = click.Context(main)
COMMANDS = {name: main.get_command(CONTEXT, name) for name in main.list_commands(CONTEXT)}


def help_of(command, width=80):
    return command.get_help(click.Context(command, terminal_width=width)) + "\n"


def flags_by_heading(name):
    sections = re.findall(r"^([A-Z][a-z ]+):\n((?:  .*\n)+)", help_of(COMMANDS[name]), re.MULTILINE)
    flag = re.compile(r"^  (?:-\w, )?(--[\w-]+)", re.MULTILINE)
    return {heading: flag.findall(rows) for heading, rows in sections}


@pytest.mark.parametrize("width", [50, 80])
def test_summaries_are_whole(width):
    listed = " ".join(help_of(main, width).partition("Commands:")[2].split())
    assert "..." not in listed
    for name, command in COMMANDS.items():
        assert f"{name} {command.help.splitlines()[0]}" in listed


def test_investigate_has_every_flag_under_a_heading():
    found = flags_by_heading("investigate")
    assert list(found) == list(get_args(Heading))
    assert found["Budget"] == ["--max-steps", "--max-tokens", "--max-cost", "--deadline"]


@pytest.mark.parametrize("name", COMMANDS)
def test_each_flag_is_listed_once(name):
    options = [each for each in COMMANDS[name].params if isinstance(each, click.Option)]
    declared = [next(flag for flag in each.opts if flag.startswith("--")) for each in options]
    listed = [flag for flags in flags_by_heading(name).values() for flag in flags]
    assert sorted(listed) == sorted([*declared, "--help"])


def test_short_list_has_no_headings():
    assert list(flags_by_heading("export")) == ["Options"]


def test_investigate_has_a_flag_for_every_setting():
    for_users = RunSettings.model_fields.keys() - {"checks_version"}
    assert for_users <= {each.name for each in COMMANDS["investigate"].params}
