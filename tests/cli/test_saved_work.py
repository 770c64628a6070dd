"""Work is saved as the run goes, and comes back through `lockedroom work`. Agents are scripts."""

import errno
import json
import os
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from lockedroom import InputError, Sandbox, SandboxError
from lockedroom.runtime import workspace
from lockedroom.runtime.docker.container import Container
from lockedroom.runtime.docker.policy import LABEL
from lockedroom.runtime.work.store import SavedWork, work_folder
from lockedroom.runtime.workspace import WorkOutputs
from tests.support.helpers import LOCKEDROOM, cli, eventually, require_program, write_files
from tests.support.scripted import answer, bash

pytestmark = pytest.mark.slow

LINES = "".join(f"{n}\n" for n in range(1, 21))


def git(*arguments):
    argv = [require_program("git"), "-C", "repo", "-c", "user.name=T", "-c", "user.email=t@t"]
    done = subprocess.run([*argv, *arguments], capture_output=True, text=True, check=True)
    return done.stdout.strip()


@pytest.fixture(autouse=True)
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    files = {"a": LINES, "b": "b\n", ".gitignore": "coverage/\n*.log\n", "d/.gitignore": "!k.log\n"}
    folder = write_files(tmp_path / "repo", files)
    git("init", "-b", "main"), git("add", "."), git("commit", "-m", "first")
    return folder


def do(script):
    """Run a script in a workspace, and return the id of its work."""
    with Sandbox(workspace="repo") as box:
        result = box.run(f"(set -e; {script})")
        assert result.exit_code == 0, result.stderr
    return only_work().id


def only_work():
    (path,) = work_folder().glob("*/work.json")
    return SavedWork.open(path.parent.name)


def has_saved(name):
    return any(f'"{name}"' in path.read_text() for path in work_folder().glob("*/work.json"))


def test_work_is_saved_with_no_flag_and_can_be_applied_and_removed():
    done = cli("exec", "--workspace", "repo", "-c", "echo more >>b")
    (row,) = json.loads(cli("work", "list", "--json").stdout)
    assert (row["folder"], row["state"], row["size"]) == (os.path.abspath("repo"), "finished", 9)
    assert f"lockedroom work apply {row['id']}\n" in done.stderr
    assert stat.S_IMODE(only_work().path.stat().st_mode) == 0o700
    assert "+more" in cli("work", "diff", row["id"]).stdout
    assert cli("work", "apply", row["id"]).returncode == 0
    assert Path("repo/b").read_text() == "b\nmore\n" and "applied" in cli("work", "list").stdout
    assert cli("work", "remove", row["id"]).returncode == 0
    assert "no saved work" in cli("work", "diff", row["id"]).stderr


def test_run_that_changes_nothing_leaves_nothing():
    with Sandbox(workspace="repo") as box:
        box.run("touch a; cp b c; mv c b")
    assert list(work_folder().iterdir()) == []


@pytest.mark.parametrize("signals", [[signal.SIGKILL], [signal.SIGINT] * 2], ids=["-9", "^C^C"])
def test_killed_agent_is_resumed_and_its_commits_land_on_a_branch(signals):
    first = "echo 1 >>b; git commit -qam one; echo memory >~/notes; echo 2 >half; sleep 99"
    argv = [*LOCKEDROOM, "run", "--workspace", "repo", "--", "sh", "-c", first]
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL) as host:
        eventually(lambda: has_saved("half") and has_saved(".git/refs/heads/main"))
        assert "in use" in cli("work", "remove", only_work().id).stderr
        for number in signals:
            host.send_signal(number)
    work = only_work()
    assert work.state == "interrupted"
    second = "git add half; git commit -qm two; cp ~/notes loose"
    done = cli("run", "--resume", work.id, "--patch", "p", "--", "sh", "-ec", second)
    assert done.returncode == 0 and Path("p").read_text().count("diff --git") == 3
    assert cli("work", "apply", work.id, "--branch", "fix").returncode == 0
    assert git("log", "--format=%s", "fix") == "Add uncommitted work\ntwo\none\nfirst"
    assert git("show", "fix:loose") == "memory" and git("status", "--short") == ""


def test_work_outlives_its_container(api, caplog, monkeypatch):
    started, start = [], Container.start
    monkeypatch.setattr(Container, "start", lambda *a, **k: started.append(a[0]) or start(*a, **k))
    with Sandbox(workspace="repo") as box:
        box.run("echo kept >new")
        eventually(lambda: has_saved("new"))
        (ours,) = api.containers(filters={"label": f"{LABEL}={started[-1]._directory.id}"})
        api.kill(ours)
        assert b"+kept" in box.diff() and "last few seconds" in caplog.text
    assert only_work().state == "interrupted"


def test_awkward_files_are_named_and_the_rest_comes_back():
    deep = "n/" * 70
    script = f"""truncate -s 1G sparse; mkfifo pipe; mkdir -p {deep}; echo deep >{deep}f
    (while :; do seq 99999 >busy; done) >/dev/null 2>&1 & echo more >>b"""
    done = cli("exec", "--workspace", "repo", "--patch", "p", "--save", "copy", "-c", script)
    assert done.returncode == 0 and "sparse file): sparse" in done.stderr
    assert Path(f"copy/{deep}f").read_text() == "deep\n"
    git("apply", "../p")
    assert Path("repo/b").read_text() == "b\nmore\n" and Path(f"repo/{deep}f").exists()


@pytest.mark.parametrize("fault", ["full disk", "another run"])
def test_patch_that_cannot_be_written_is_not_cut_and_loses_nothing(fault, monkeypatch):
    def cut_short(*_):
        yield b"diff"
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    if fault == "full disk":
        monkeypatch.setattr(workspace, "make_patch", cut_short)
    else:
        Path("p").write_text("theirs")
    with (
        Sandbox(workspace="repo") as box,
        pytest.raises(InputError, match=r"Cannot write p: .* work diff"),
        box._session.saving_work(WorkOutputs.of("p", "copy")),
    ):
        box.run("echo kept >new")
    assert [p.read_text() for p in Path().glob("p")] == ([] if fault == "full disk" else ["theirs"])
    assert Path("copy/new").read_text() == "kept\n" and has_saved("new")


def test_commits_on_a_branch_that_the_agent_left_come_back(caplog):
    work = do("git switch -qc side; echo 1 >>b; git commit -qam aside; git switch -q main; git gc")
    assert "other branches: side" in caplog.text and f"{work} --branch" in caplog.text
    assert cli("work", "apply", work, "--branch", "fix").returncode == 0
    assert git("log", "--format=%s", "fix") == "aside\nfirst"
    assert "already exists" in cli("work", "apply", work, "--branch", "fix").stderr


def test_branch_names_the_rest_and_runs_nothing_of_the_agents(tmp_path):
    work = do(f"""git worktree add -q --detach /tmp/tree
    git -C /tmp/tree commit -qm t --allow-empty
    echo 1 >>b; git commit -qam one; git show HEAD~:b >b; echo '* filter=x' >.gitattributes
    git config filter.x.clean 'touch {tmp_path}/ran'
    git config core.fsmonitor 'touch {tmp_path}/ran'
    """)
    done = cli("work", "apply", work, "--branch", "fix")
    assert f"worktree tree is refs/lockedroom/{work}/worktree/tree" in done.stdout
    assert git("diff", "--name-only", "main", "fix") == ".gitattributes"
    assert not Path("ran").exists() and "filter" not in Path("repo/.git/config").read_text()


def test_patch_leaves_out_new_ignored_files_by_the_originals_rules():
    script = "mkdir coverage; touch coverage/x a.log d/k.log; echo d >.gitignore"
    done = cli("exec", "--workspace", "repo", "--patch", "p", "--save", "copy", "-c", script)
    names = [line.split()[-1] for line in Path("p").read_text().splitlines() if "--git" in line]
    assert names == ["b/.gitignore", "b/d/k.log"]
    assert "a.log, coverage/x" in done.stderr and Path("copy/coverage/x").exists()


def test_apply_merges_and_a_conflict_changes_nothing(repo):
    work = do("sed -i 's/^9$/nine/' a; rm b; mkdir b; echo new >b/new; mv d e")
    write_files(repo, {"a": LINES.replace("\n9\n", "\nmine\n")})
    done = cli("work", "apply", work)
    assert done.returncode == 2 and "conflicts" in done.stderr
    assert git("status", "--short") == "M a"
    write_files(repo, {"a": LINES.replace("\n7\n", "\nmine\n")})
    assert cli("work", "apply", work).returncode == 0
    assert "mine\n8\nnine\n" in Path("repo/a").read_text() and Path("repo/b/new").exists()
    assert Path("repo/e/.gitignore").exists() and not Path("repo/d").exists()


TOKEN = "ghp_" + "u8Kq2LmZx7Vb4Nc9Rt1Yw6Hs3Jd5Fg0PaEiO"
APP = f"key = '{TOKEN}'\n{LINES}"


@pytest.fixture
def secrets(repo):
    write_files(repo, {".env": "A=real\n", "app": APP, "other": APP})
    git("add", "."), git("commit", "-m", "secrets")


def test_apply_keeps_real_values_and_names_a_placeholder(secrets, repo):
    work = do("echo more >>app; echo A=fake >.env; mv other moved")
    done = cli("work", "apply", work)
    assert "placeholder): moved." in done.stderr and "withheld): .env, other." in done.stderr
    contents = [(repo / name).read_text() for name in (".env", "app", "other")]
    assert contents == ["A=real\n", f"{APP}more\n", APP]


def test_placeholder_for_a_value_that_is_gone_is_a_conflict(secrets, repo):
    work = do("head -1 app >line; cat line >>app; rm line")
    write_files(repo, {"app": f"key = None\n{LINES}"})
    assert "conflicts" in cli("work", "apply", work).stderr


@pytest.mark.parametrize("commits", [False, True])
def test_branch_keeps_real_values_and_names_placeholders(secrets, commits):
    commit = "git update-index --no-skip-worktree app other .env; git commit -qam mine; git gc -q"
    work = do(f"echo more >>app; echo A=fake >.env; echo x >other; {commit if commits else ''}")
    done = cli("work", "apply", work, "--branch", "fix")
    assert done.returncode == 0 and ("for a secret in: app." in done.stderr) == commits
    assert git("diff", "--name-only", "main", "fix") == "app" and "push" not in done.stderr
    assert git("show", "fix:app") == f"{APP}more"


def test_branch_names_a_secret_that_it_is_the_first_to_commit(repo):
    write_files(repo, {"untracked": APP, "a": APP})
    work = do("echo more >>untracked; echo more >>a")
    assert "not committed: untracked." in cli("work", "apply", work, "--branch", "fix").stderr
    assert git("show", "fix:a") == f"{LINES}more"


def test_worktree_gets_its_commits_on_a_branch(secrets, tmp_path):
    git("worktree", "add", "-b", "side", "../tree")
    script = "echo 1 >>b; git commit -qam one; echo 2 >loose"
    assert cli("exec", "--workspace", "tree", "-c", script).returncode == 0
    assert cli("work", "apply", only_work().id, "--branch", "fix").returncode == 0
    assert git("log", "--format=%s", "side..fix") == "Add uncommitted work\none"
    assert git("diff", "--name-only", "side", "fix") == "b\nloose"
    assert git("-C", "../tree", "status", "-sb") == "## side" and not git("fsck", "--no-dangling")


def test_work_outlives_a_death_from_lack_of_memory(repo):
    with Sandbox(workspace="repo", memory="32m", scratch="1g") as box:
        box.run("echo kept >new")
        eventually(lambda: has_saved("new"))
        with pytest.raises(SandboxError, match="Raise --memory"):
            for _ in range(20):
                box.run("cat /dev/zero >>/tmp/full")
    assert cli("work", "apply", only_work().id).returncode == 0
    assert (repo / "new").read_text() == "kept\n"


@pytest.mark.parametrize("case", [[], ["repo"]])
def test_only_a_folder_named_as_the_case_keeps_ignored_files(repo, case):
    write_files(repo, {"a.log": "evidence"})
    done = cli("run", *case, "--workspace", "repo", "--", "ls", "/case-files")
    assert done.returncode == 0 and ("a.log" in done.stdout) == bool(case)


def test_evaluation_leaves_no_saved_work(model, folder):
    write_files(folder, {"case.toml": 'question = "Who?"\nanswer = "Ada"'})
    model.will(bash("echo x >/workspace/new"), answer())
    done = cli(
        "eval", folder, "--workspace", "repo", "--out", "out", "--repeats", "1", *model.flags
    )
    assert done.returncode == 0, done.stderr
    assert model.results()[0]["exitCode"] == 0 and not list(work_folder().glob("*"))
