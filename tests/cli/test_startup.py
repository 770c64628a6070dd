"""Each command loads only what it needs, since imports are most of what a person waits for."""

import os
import re

import pytest

from tests.support.helpers import cli

pytestmark = pytest.mark.slow

SLOW_TO_LOAD = {"anthropic", "jinja2", "jsonschema", "openai", "ray", "xlsxwriter"}


def loaded_by(*arguments):
    done = cli(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0
    return set(re.findall(r"(?m)^import time:.*\| +(\w+)$", done.stderr))


def test_help():
    loaded = loaded_by("--help")
    assert "click" in loaded and not loaded & {*SLOW_TO_LOAD, "docker"}


def test_exec(api):
    loaded = loaded_by("exec", "thornwood", "-c", "true")
    assert "click" in loaded and not loaded & {
        *SLOW_TO_LOAD,
        "asyncio",
        "pathspec",
        "regex",
        "rich",
    }


def test_a_replay(api):
    loaded = loaded_by("investigate", "thornwood")
    assert "rich" in loaded and not loaded & SLOW_TO_LOAD


def test_a_mistyped_command_gets_a_suggestion():
    assert "'investigate'" in cli("investigat").stderr
