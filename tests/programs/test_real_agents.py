"""Real agents and real projects, with a scripted model. `make test-agents` runs these."""

import json
import os
import subprocess
import sys
import tarfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from lockedroom.runtime.docker.engine import connect
from lockedroom.runtime.docker.image import built_images, remove_images
from tests.support import scripted_streams as streams
from tests.support.guides import follow
from tests.support.helpers import cli, events, require_program
from tests.support.scripted import reply, tool_call
from tests.support.scripted_messages import message

pytestmark = pytest.mark.agents

CLAUDE, GPT = "anthropic/claude-sonnet-4-5", "openai/gpt-4.1"
# Each agent's tool for commands, with that tool's arguments.
SHELLS = {
    "Bash": lambda command: {"command": command},
    "bash": lambda command: {"command": command, "description": "Fix it"},
    "exec_command": lambda command: {"cmd": command, "yield_time_ms": 120_000},
}
SCRIPT = """
import anthropic, os
client = anthropic.Anthropic()
asked = [{"role": "user", "content": os.environ["LOCKEDROOM_PROMPT"]}]
request = {"model": client.models.list().data[0].id, "max_tokens": 999, "messages": asked}
print(client.messages.create(**request).content[0].text)
with client.messages.stream(**request) as stream, open(os.environ["LOCKEDROOM_VERDICT"], "w") as f:
    f.writelines(stream.text_stream)
"""


@dataclass
class Project:
    fetch: list
    file: str
    #: A line of `file`, and the bug that is put in its place.
    right: str
    wrong: str
    setup: str
    check: str
    #: What `check` prints when it passes.
    passed: str


PROJECTS = {
    "click": Project(
        [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary=click", "click==8.1.8"],
        "src/click/formatting.py",
        "        self.current_indent -= self.indent_increment",
        "        self.current_indent -= 1",
        "pip install -e . -r requirements/tests.txt",
        "pytest -q tests/test_formatting.py",
        "17 passed",
    ),
    "minimist": Project(
        ["npm", "pack", "minimist@1.2.8"],
        "index.js",
        "function isNumber(x) {",
        "function isNumber(y) {",
        # Its linters would take minutes to install, for each agent.
        "npm pkg delete devDependencies && npm install tape@5",
        "npx tape 'test/*.js'",
        "# ok",
    ),
}


@pytest.fixture(scope="module", params=PROJECTS)
def project(request, tmp_path_factory):
    """A published project and its folder: a git repository whose one commit has a bug."""
    project, top = PROJECTS[request.param], tmp_path_factory.mktemp(request.param)
    require_program(project.fetch[0])
    subprocess.run(project.fetch, cwd=top, check=True)
    with tarfile.open(next(top.glob("*gz"))) as archive:
        archive.extractall(top / "unpacked")
    (folder,) = (top / "unpacked").iterdir()
    source = folder / project.file
    source.write_text(source.read_text().replace(project.right, project.wrong))
    commit = "git init -q && git add . && git -c user.name=A -c user.email=a@b commit -qm First"
    subprocess.run(commit, shell=True, cwd=folder, check=True)
    yield project, folder
    with closing(connect()) as engine:
        remove_images(engine, [each for each in built_images(engine) if str(top) in each.adds])


def fixer(model, project):
    """Fix the bug with the agent's shell and run the tests or, if it has no tools, send an edit."""
    fix = f"sed -i 's/{project.wrong}/{project.right}/' {project.file} && {project.check} | tail"
    edit = f"<<<<<<< SEARCH\n{project.wrong}\n=======\n{project.right}\n>>>>>>> REPLACE"
    commands = [fix]

    def answer(request):
        tools = [tool.get("function", tool).get("name") for tool in request.get("tools") or ()]
        shell = next((name for name in tools if name in SHELLS), None)
        said = ["Done."]
        if shell and commands:
            said = ["Fixing.", shell, SHELLS[shell](commands.pop())]
        elif shell and "COMPLETE_TASK" in str(request):
            said = ["Done.", shell, {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"}]
        elif "SEARCH/REPLACE" in str(request) and commands and commands.pop():
            said = [f"{project.file}\n```\n{edit}\n```\n"]
        return in_api_form(model.paths[-1].partition("?")[0], request, *said)

    return answer


def in_api_form(path, request, text, tool=None, arguments=None):
    api = path.rpartition("/")[2].replace("completions", "chat")
    if api == "count_tokens":
        return {"input_tokens": 90}
    if request.get("stream"):
        return getattr(streams, api)(text, tool, arguments)
    if api == "chat":
        return reply(*[tool_call(tool, arguments)] if tool else [], content=text)
    use = [{"type": "tool_use", "id": "call_1", "name": tool, "input": arguments}] if tool else []
    whole = message({"type": "text", "text": text}, *use, stop="tool_use" if tool else "end_turn")
    return {"id": "msg_1", "type": "message", "model": request["model"], **whole}


# The agents that have more than one API use Anthropic's on one project, and OpenAI's on the other.
@pytest.mark.parametrize("agent", ["claude", "codex", "opencode", "mini", "aider"])
def test_agent_fixes_a_real_project(api, agent, project, model, monkeypatch):
    project, folder = project
    is_python = project.file.endswith(".py")
    name = CLAUDE if agent == "claude" or (is_python and agent != "codex") else GPT
    for provider, url in (("OPENAI", model.url), ("ANTHROPIC", model.url.removesuffix("/v1"))):
        monkeypatch.setenv(f"{provider}_BASE_URL", url)
        monkeypatch.setenv(f"{provider}_API_KEY", "sk-scripted-4f9a1c77")
    model.always = fixer(model, project)

    done = cli(
        *("run", "--agent", agent, "--workspace", folder, "--model", name),
        *("--setup", project.setup, "--check", project.check),
        *("--task", f"Fix the failing test. The bug is in {project.file}"),
        timeout=1800,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert project.passed in done.stderr and "The check passed." in done.stderr
    patch = cli("work", "diff", json.loads(cli("work", "list", "--json").stdout)[0]["id"]).stdout
    changed = [line for line in patch.splitlines() if line.startswith(("+", "-"))]
    file = project.file
    assert changed == [f"--- a/{file}", f"+++ b/{file}", f"-{project.wrong}", f"+{project.right}"]
    (trace,) = Path("traces").iterdir()
    assert not events(trace, "refusal")
    # aider has no shell, with which the others ran the tests.
    assert agent == "aider" or project.passed in str(events(trace, "result"))


def test_guide_can_be_followed(api, model):
    shop = Project([], "price.py", "100 - percent", "100 + percent", "", "pytest -q", "")
    model.always = fixer(model, shop)
    provider = {"ANTHROPIC_BASE_URL": model.url.removesuffix("/v1"), "ANTHROPIC_API_KEY": "none"}
    follow("agent.md", os.environ | provider)


def test_project_fails_its_check_until_it_is_fixed(api, project):
    project, folder = project
    flags = ["--workspace", folder, "--setup", project.setup, "--check", project.check]
    done = cli("run", *flags, "--", "node", "--version", timeout=1800)
    assert done.stdout.startswith("v24.") and "The check failed with status 1" in done.stderr


@pytest.mark.parametrize("project", ["click"], indirect=True)
def test_uv_sets_a_project_up(api, project):
    flags = ["--setup", "uv sync && uv pip install pytest", "--workspace", project[1]]
    code = "import click, pytest; print(click.__file__)"
    done = cli("run", *flags, "--", "uv", "run", "python", "-c", code, timeout=1800)
    assert done.stdout == "/workspace/src/click/__init__.py\n", done.stderr


def test_anthropic_sdk(api, folder, model):
    evidence = [{"source": "note.txt", "quote": "Ada kept the key"}]
    verdict = {"answer": "Ada", "confidence": 90, "evidence": evidence}
    model.will(message({"type": "text", "text": "Hello."}), streams.messages(json.dumps(verdict)))
    flags = ["--with", "pip:anthropic", "--question", "Who?", *model.flags]
    done = cli("run", folder, *flags, "--", "python3", "-c", SCRIPT)
    assert (done.returncode, done.stdout) == (0, "Hello.\n"), done.stderr
    assert "Accepted" in done.stderr
