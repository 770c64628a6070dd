"""Judged by Harbor's validator, from the authors of the format."""

import json

import pytest
from harbor.utils.trajectory_validator import TrajectoryValidator

from lockedroom.common import bundled
from tests.support.helpers import cli

pytestmark = pytest.mark.slow


def export(trace):
    return json.loads(cli("export", trace, "--format", "atif").stdout)


def errors(trajectory):
    validator = TrajectoryValidator()
    validator.validate(trajectory)
    return validator.get_errors()


@pytest.mark.parametrize("case", bundled.case_names())
def test_export_is_valid_and_whole(case):
    exported = export(bundled.RECORDINGS / f"{case}.jsonl")
    assert errors(exported) == []
    agent_steps = [step for step in exported["steps"] if step["source"] == "agent"]
    assert len(agent_steps) == exported["extra"]["steps"]
    assert all(
        len(step["tool_calls"]) == len(step["observation"]["results"]) for step in agent_steps
    )


def test_run_killed_during_a_call_is_valid(tmp_path):
    lines = (bundled.RECORDINGS / "thornwood.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "t").write_text("".join(lines[:5]))
    assert errors(export("t")) == []


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda step: step.update(step_id=9),
        lambda step: step["tool_calls"][0].update(arguments="{}"),
        lambda step: step["observation"]["results"][0].update(source_call_id="other"),
    ],
)
def test_corrupted_export_is_not(corrupt):
    exported = export(bundled.RECORDINGS / "thornwood.jsonl")
    corrupt(exported["steps"][2])
    assert errors(exported)
