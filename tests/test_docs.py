"""The examples in the README and the docs are run, and their links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from lockedroom.cases.manifest import load_manifest
from lockedroom.reviews.questions import load_questions
from tests.support.guides import follow
from tests.support.helpers import ROOT, cli, write_files
from tests.support.reviewer import entry, first_result, not_found, submit
from tests.support.scripted import answer, bash, call, reply

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(language, pages=PAGES):
    fenced = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [
        pytest.param(code, id=page.name)
        for page in pages
        for code in fenced.findall(page.read_text())
    ]


def review_cap(request):
    """Answer the questions of the guide's review."""
    if (result := first_result(request)) is None:
        return bash("grep -r 'shall not exceed' /case-text")
    source, quote, cap = re.search(r"(.*): *(.* £([\d,]+))", result["stdout"]).groups()
    value = {"value": int(cap.replace(",", "")), "currency": "GBP"}
    return submit(entry(1, f"£{cap} a year", source, quote, **value), not_found(2, "compete"))


@pytest.fixture
def env(model, tmp_path):
    """Every provider in the examples is the scripted model."""
    write_files(tmp_path / "contracts", {"note.txt": "Ada kept the key."})
    write_files(tmp_path, {"questions.txt": "Who kept the key?\n"})
    evidence = [{"source": "note.txt", "quote": "Ada kept the key."}]

    def explore(request):
        if "limit on liability for the goods" in str(request["messages"]):
            return review_cap(request)
        if not any(message["role"] == "tool" for message in request["messages"]):
            return bash("ls")
        if "'answers'" in str(request["tools"]):
            return call(
                "submit_verdict", answers=[{"question": 1, "answer": "Ada", "evidence": evidence}]
            )
        can_submit = "submit_verdict" in str(request["tools"])
        return answer() if can_submit else reply(content="Done.", finish="stop")

    model.always = explore
    addresses = {"OLLAMA_HOST": model.url.removesuffix("/v1"), "OPENAI_BASE_URL": model.url}
    return os.environ | addresses | {"OPENAI_API_KEY": "none"}


@pytest.mark.slow
@pytest.mark.parametrize("code", blocks("python"))
def test_python_example_runs(code, env):
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.strip(), done.stderr


@pytest.mark.parametrize("code", blocks("toml"))
def test_toml_example_loads(code, tmp_path):
    path = write_files(tmp_path, {"case.toml": code}) / "case.toml"
    if "[[column]]" in code:
        assert load_questions(path).columns
    else:
        assert load_manifest(path).model_fields_set


@pytest.mark.slow
def test_readme_commands_run(env):
    lines = [line for block in blocks("sh", PAGES[:1]) for line in block.values[0].splitlines()]
    commands = [
        shlex.split(line, comments=True)[1:] for line in lines if line.startswith("lockedroom ")
    ]
    assert len(commands) >= 4
    for command in commands:
        assert cli(*command, env=env).returncode == 0, command


@pytest.mark.slow
def test_readme_output_is_real():
    (block,) = blocks("text", PAGES[:1])
    printed = {line.rstrip() for line in cli("investigate", "thornwood").stdout.splitlines()}
    assert {line for line in block.values[0].splitlines() if line.strip() != "⋮"} - printed == set()


# tests/programs follows the guide to coding agents.
@pytest.mark.slow
@pytest.mark.parametrize("name", ["answers.md", "shells.md"])
def test_guide_can_be_followed(name, env):
    follow(name, env)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            repeated = [f"{slug}-1" for slug in slugs if slugs.count(slug) > 1]
            assert anchor in slugs + repeated
