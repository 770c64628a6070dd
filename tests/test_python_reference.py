"""docs/python.md has every exported name, method, field and option, as the code has it."""

import ast
import dataclasses
import inspect
import re

import pytest
from pydantic import BaseModel

import lockedroom
from lockedroom.common.settings import RunOptions, RunSettings, SandboxSettings
from lockedroom.records.findings import Cell
from lockedroom.records.turns import Usage
from lockedroom.reviews.table import Row
from tests.support.helpers import ROOT

PAGE = (ROOT / "docs/python.md").read_text()
# These are described by how they differ from another class.
LIKE = {
    "AsyncSandbox": lockedroom.Sandbox,
    "AsyncProcess": lockedroom.Process,
    "ExecResult": lockedroom.CommandResult,
    "ProgramOutcome": lockedroom.Outcome,
    "InspectConfig": SandboxSettings,
}


def section(title):
    (text,) = re.findall(rf"^#+ `?{title}`?\n(.*?)(?=^#|\Z)", PAGE, re.MULTILINE | re.DOTALL)
    return text


def signature(name, function):
    whole = inspect.signature(function)
    parameters = [
        each.replace(annotation=each.empty)
        for each in whole.parameters.values()
        if each.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}"


def members(cls):
    """Return each public field and method, as the page must spell it."""
    if issubclass(cls, BaseModel):
        return {f"`{name}`" for name, field in cls.model_fields.items() if not field.exclude}
    if dataclasses.is_dataclass(cls):
        return {f"`{field.name}`" for field in dataclasses.fields(cls)}
    return {
        f"`{signature(name, member) if inspect.isfunction(member) else name}`"
        for name, member in vars(cls).items()
        if not name.startswith("_")
    }


def missing(wanted, text):
    return {each for each in wanted if each not in text}


@pytest.mark.parametrize("name", lockedroom.__all__)
def test_exported_name_is_described(name):
    exported = getattr(lockedroom, name)
    if inspect.isfunction(exported):
        assert signature(name, exported) in section(name)
    elif issubclass(exported, Exception):
        assert not missing({f"`{name}`", *members(exported)}, section("Errors"))
    else:
        inherited = members(LIKE[name]) if name in LIKE else set()
        assert not missing(members(exported) - inherited, section(name))


@pytest.mark.parametrize("name", ["Conversation", "Sandbox"])
def test_constructor_is_described(name):
    assert signature(name, getattr(lockedroom, name)) in section(name)


@pytest.mark.parametrize(("cls", "title"), [(Usage, "Outcome"), (Row, "Review"), (Cell, "Review")])
def test_nested_result_is_described(cls, title):
    assert not missing(members(cls), section(title))


def test_every_option_is_listed_with_its_default():
    listed = dict(re.findall(r"`(\w+)=([^`]+)`", section("Options")))
    for_users = RunSettings.model_fields.keys() - {"checks_version"}
    assert listed.keys() == for_users == RunOptions.__annotations__.keys()
    stated = RunSettings.of({name: ast.literal_eval(value) for name, value in listed.items()})
    assert stated.model_dump() == RunSettings().model_dump()
