"""`--agent`, with an agent of our own that needs no image."""

import json

import pytest

import lockedroom
from lockedroom.common.settings import RunSettings
from lockedroom.models import providers
from lockedroom.programs.job import Job
from lockedroom.programs.recipe import BUILT_IN, Recipe
from lockedroom.runtime.docker.image import CODING_TOOLS, default_tag
from tests.support.helpers import cli, unwrapped, write_files

AGENT = """
command = ["bash", "-c", 'eval "$2"', "agent", "$flavour"]
own_files = [".history"]
api.responses = { flavour = "plain" }
env.GREETING = "hello $LOCKEDROOM_MODEL"
home.".config/agent" = "$OPENAI_API_KEY"
"""


@pytest.mark.slow
def test_own_agent_gets_its_settings_and_its_files_stay_out_of_the_patch(api, folder, model):
    write_files(folder.parent, {"agent.toml": AGENT})
    task = "echo $1 $GREETING $flavour $(cat ~/.config/agent); touch .history new; ls /case-files"
    outcome = lockedroom.run(
        agent="agent.toml", task=task, workspace=folder, image=default_tag(), **model.options
    )
    assert outcome.output == "plain hello scripted lockedroom\n"
    assert outcome.succeeded and outcome.changed == ["new"]


@pytest.mark.parametrize(
    ("agent", "options", "api"),
    [
        ("opencode", {"model": "anthropic/x"}, "messages"),
        ("opencode", {"model": "openai/x"}, "responses"),
        ("aider", {"model": "openai/x"}, "chat"),
        ("mini", {"model": "ollama/x"}, "chat"),
        ("claude", {"model": "openrouter/x"}, "messages"),
        ("codex", {"model": "x", "base_url": "http://localhost:1"}, "responses"),
    ],
)
def test_api_is_one_that_both_sides_have(agent, options, api, monkeypatch):
    for name in ("ANTHROPIC", "OPENAI", "OPENROUTER"):
        monkeypatch.setenv(f"{name}_API_KEY", "none")
    endpoint = providers.resolve(RunSettings.of(options))
    assert Recipe.load(agent).choose_api(endpoint, None) == api


@pytest.mark.parametrize("agent", BUILT_IN)
def test_task_is_passed_whole_and_coding_tools_are_added(agent):
    job = Job(agent=Recipe.load(agent), task="--help $LOCKEDROOM_MODEL", program=["-x"])
    argv = job.argv({"LOCKEDROOM_MODEL": "m"})
    assert "-x" in argv and argv[-1].endswith(job.task)
    assert argv[-2] == "--" or argv[-1] != job.task
    assert set(CODING_TOOLS) < set(job.settings({"model": "m"}, None).packages)


@pytest.mark.slow
def test_defaults_fit_coding_and_give_way():
    job = Job(program=["true"])
    settings = job.settings({"memory": None}, None)
    assert (settings.memory, settings.max_steps, settings.packages) == (4 << 30, 500, ())
    assert job.settings({"workspace": ".", "scratch": "1m"}, None).workspace_disk == 1 << 20
    assert "no swap. [default: 4g]" in unwrapped(cli("run", "--help").stdout)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--agent claude --task x --model openai/x", "needs the Messages API"),
        ("--agent codex --task x --model openai/x --api chat", "needs the Responses API"),
        ("--agent clod --task x", "claude"),
        ("--agent bad.toml --task x", "command: Field required"),
        ("--agent claude --task x", "needs a --model"),
        ("--agent claude --model openai/x", "needs a --task"),
        ("--task x -- true", "--task is for an --agent"),
        ("--check true -- true", "--workspace"),
        ("--check= --workspace . -- true", "--check needs some text"),
    ],
)
def test_mistake_is_named_before_the_engine_is_needed(arguments, message, monkeypatch, tmp_path):
    write_files(tmp_path, {"bad.toml": "packages = []"})
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    done = cli("run", "--json", *arguments.split())
    assert done.returncode == 2 and message in json.loads(done.stdout)["reason"]
