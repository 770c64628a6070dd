"""The real shell against the real emulators."""

import json
import os
import subprocess

import pytest

from lockedroom import Sandbox, investigate
from lockedroom.common import bundled
from tests.support.helpers import ROOT, SAVED_AS, cli, write_files
from tests.support.scripted import answer, bash, call

pytestmark = pytest.mark.slow

PARAGRAPHS = "awk -v RS= '/Monday/' note.txt"


@pytest.fixture
def recorded(folder, model):
    model.will(
        call("writeFile", path="/tmp/f", content="x"),
        bash("cat /tmp/f"),
        bash(PARAGRAPHS),
        answer(),
    )
    return investigate(folder, question="Who?", **model.options).trace


def test_every_kind(folder, tmp_path, just_bash):
    write_files(folder, {"long": "a\n" * 40_000 + "\nb\nb\n\n" + "a\n" * 40_000})
    kinds = {
        "cd sub; cat other.txt; cd ..": "same",
        "ls -l note.txt": "cosmetic",
        "pdftotext -v 2>/dev/null || xyz": "loud",
        f"cat note.txt | {PARAGRAPHS} | wc -l": "silent",
        "awk -v RS= '/b/ {print \"c\"; next} 1' long": "silent",
        "cat /proc/sys/kernel/random/uuid": "unstable",
    }
    (tmp_path / "c.txt").write_text("\n".join(kinds))
    done = cli(
        "compare",
        folder,
        "--commands",
        "c.txt",
        "--shell",
        "just-bash",
        "--json",
        "--fail-on",
        "silent",
    )
    compared = json.loads(done.stdout)
    assert {entry["command"]: entry["kind"] for entry in compared["commands"]} == kinds
    assert (
        compared["commands"][3]["emulators"]["just-bash"]["first_divergence"]
        == f"stage 2, `{PARAGRAPHS}`"
    )
    assert (done.returncode, compared["summary"]["silent"], compared["summary"]["total"]) == (
        1,
        2,
        6,
    )


@pytest.mark.parametrize("saved", ["utf-16", "crlf"])
def test_commands_as_lines_or_json(folder, tmp_path, saved):
    (tmp_path / "c").write_bytes(
        SAVED_AS[saved]('# note\n{ echo é; }\n\n{"command": "echo a\\necho b"}\n')
    )
    done = cli("compare", folder, "--commands", "c", "--json", "--fail-on", "silent")
    assert [c["command"] for c in json.loads(done.stdout)["commands"]] == [
        "{ echo é; }",
        "echo a\necho b",
    ]
    assert done.returncode == 0


def test_citation_that_the_emulator_would_have_hidden(recorded, just_bash):
    done = cli("compare", recorded, "--shell", "just-bash", "--shell", "bashkit", "-o", "c.json")
    with open("c.json") as file:
        compared = json.load(file)
    assert [entry["kind"] for entry in compared["commands"]] == ["same", "silent"]
    assert [unseen["emulator"] for unseen in compared["unseen_citations"]] == ["just-bash"]
    assert "would not have seen “Ada kept the key”" in done.stdout


# Not thornwood, whose `find` lists names in the file system's own order.
@pytest.mark.parametrize(
    ("case", "shell"), [("bookshop", "docker"), ("bookshop", "bashkit"), ("halcyon", "docker")]
)
def test_replay_finds_no_difference_in_the_bundled_run(case, shell):
    done = cli("replay", bundled.RECORDINGS / f"{case}.jsonl", "--shell", shell, "--json")
    replayed = json.loads(done.stdout)
    assert (done.returncode, replayed["differences"], replayed["correct"]) == (0, [], True)


def test_replay_says_what_changed_and_checks_afresh(recorded, folder):
    write_files(folder, {"note.txt": "On Monday\nBo kept the key.\n"})
    done = cli("replay", recorded, "--shell", "bashkit")
    assert done.returncode == 1
    assert all(
        part in done.stdout for part in ("note.txt was changed", "Step 3", "1 of 3", "ungrounded")
    )


def test_trace_cannot_weaken_the_sandbox(recorded):
    recorded.write_text(recorded.read_text().replace('"shell": "docker"', '"shell": "bashkit"'))
    done = cli("replay", recorded, "--json")
    assert json.loads(done.stdout)["shell"] == "docker" and "--shell bashkit" in done.stderr


def test_missing_node_is_explained(folder):
    done = cli(
        "exec", folder, "--shell", "just-bash", "-c", "ls", env=os.environ | {"PATH": "/absent"}
    )
    assert done.returncode == 2 and "needs Node.js 20.19" in done.stderr


def test_emulator_that_ignores_its_time_limit_is_killed(folder):
    with Sandbox(folder, shell="bashkit") as box:
        box.run("cd sub; export a=1")
        assert box.run("awk 'BEGIN { while (1); }'", timeout=0.5).timed_out
        assert box.run("echo $a $PWD").stdout == "1 /case-files/sub\n"


def test_only_the_recorded_run_falls_back_to_an_emulator(tmp_path):
    env = os.environ | {"DOCKER_HOST": f"unix://{tmp_path}/absent", "MAKEFLAGS": "", "ARGS": ""}
    for name in ("Makefile", "scripts", "pyproject.toml", "constraints.txt", ".venv"):
        (tmp_path / name).symlink_to(ROOT / name)

    def make(*variables):
        command = [
            "make",
            "--no-print-directory",
            "--assume-old=.venv/.ready",
            "investigate",
            *variables,
        ]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    recorded, live = make(), make("MODEL=ollama/absent")
    assert (
        recorded.returncode == 0 and "NOTICE" in recorded.stderr and "Accepted" in recorded.stdout
    )
    assert live.returncode != 0 and "NOTICE" not in live.stderr and live.stdout == ""
    assert cli("investigate", "thornwood", env=env).returncode == 3
