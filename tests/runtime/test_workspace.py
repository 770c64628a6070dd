"""Files going in, and work coming out."""

import os
import stat
import subprocess
import tracemalloc
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lockedroom import InputError, SandboxError
from lockedroom.runtime.work import patch as patches
from lockedroom.runtime.work.store import Change, SavedWork
from lockedroom.runtime.workspace import WorkOutputs
from tests.support.helpers import require_program, write_files


def tree(root):
    """Each file's content and whether it is executable, and each link's target."""
    return {
        str(path.relative_to(root)): os.readlink(path)
        if path.is_symlink()
        else (path.read_bytes(), bool(path.stat().st_mode & stat.S_IXUSR))
        for path in Path(root).rglob("*")
        if (path.is_symlink() or path.is_file()) and ".git" not in path.parts
    }


def git_apply(patch, folder):
    argv = [require_program("git"), "apply", "--whitespace=nowarn"]
    done = subprocess.run(argv, input=patch, cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr


def patch_parts(before, after):
    work = SavedWork.create(before.parent / "store", None)
    names = {
        str(p.relative_to(top)) for top in (before, after) for p in top.rglob("*") if p.is_file()
    }
    changes = {
        name: Change(before=work.add_path(before / name), after=work.add_path(after / name))
        for name in sorted(names)
    }
    return patches.make_patch(work, {n: c for n, c in changes.items() if c.before != c.after})


def make_patch(before, after):
    return b"".join(patch_parts(before, after))


@pytest.fixture
def project(tmp_path):
    files = {"a.txt": "one\r\ntwo\r\n", "run.sh": "echo\n", "gone": "x", "d/blob": b"\0\1"}
    folder = write_files(tmp_path / "project", files)
    (folder / "run.sh").chmod(0o755)
    (folder / "d/link").symlink_to("../a.txt")
    return folder


@pytest.mark.slow
def test_workspace_is_a_private_copy(start, project, back_end):
    before = tree(project)
    box = start(workspace=project, shell=back_end, env={"GREETING": "a b"})
    assert box.diff() == b""
    assert box.run("pwd; cat d/link; echo $GREETING").stdout == "/workspace\none\r\ntwo\r\na b\n"
    box.run("echo three >>a.txt; rm gone; chmod +x d/blob")
    assert tree(project) == before
    box.download("/workspace", "saved")
    git_apply(box.diff(), project)
    assert tree(project) == tree("saved") != before


@pytest.mark.slow
def test_secrets_and_outward_links_stay_out_and_are_not_deleted(start, project, tmp_path, caplog):
    write_files(project, {".env": "KEY=1", "build/x": ""})
    (project / "out").symlink_to(tmp_path)
    (project / "in").symlink_to(project / "a.txt")
    box = start(workspace=project, exclude=["build"])
    assert box.run("ls -A; readlink in").stdout == "a.txt\nd\ngone\nin\nrun.sh\na.txt\n"
    assert box.diff() == b"" and ".env" in caplog.text


@pytest.mark.parametrize(
    ("limits", "flag"),
    [
        ({"scratch": "1m"}, "--disk"),
        ({"disk": "1m"}, "--disk"),
        ({"memory": "32m", "shell": "bashkit"}, "--memory"),
    ],
)
def test_workspace_that_does_not_fit_is_refused_before_starting(
    start, project, monkeypatch, limits, flag
):
    monkeypatch.setenv("DOCKER_HOST", "unix:///no/engine/is/needed")
    write_files(project, {"big": bytes(10 << 20)})
    with pytest.raises(InputError, match=rf"needs 10 MB.*{flag}"):
        start(workspace=project, **limits)


@pytest.mark.slow
def test_workspace_belongs_to_the_user(start, folder):
    script = """set -e; cp -a /case-files/. /workspace; tar cC /case-files . | tar xC /workspace
    cd /workspace; git init -q; git add .; git commit -qm first; git log --format=%s"""
    result = start(folder).run(script)
    assert (result.stdout, result.exit_code) == ("first\n", 0), result.stderr


@pytest.mark.slow
def test_agent_cannot_make_the_patch_differ_from_the_files(start, project):
    box = start(workspace=project)
    changes = r"""
        git init -q; echo '*' | tee .gitignore >.git/info/exclude
        echo '* -diff text' >.gitattributes
        printf 'one\r\n2' >a.txt; chmod -x run.sh; rm gone d/link; mkdir gone; : >gone/empty
        printf '\0\377' >d/blob; echo file >d/link; ln -s a.txt new-link
        echo odd >$'sp ace "q" \\ \t\n\xff é'; echo '--- a/x' >-dash
        mkdir locked; echo hidden >locked/f; chmod 0 locked/f locked
        git() { :; }; diff() { :; }; tar() { :; }; export PATH=/nowhere
    """
    assert box.run(changes).stderr == ""
    box.download("/workspace", "saved")
    git_apply(box.diff(), project)
    assert tree(project) == tree("saved") and tree(project)["locked/f"] == (b"hidden\n", False)


lines = st.lists(st.sampled_from([b"a\n", b"b\n", b"c\r\n", b"\n", b"d", b"\r", b"\\ e\n", b"\0"]))
files = st.dictionaries(st.sampled_from(["f", "d/g", "h i"]), lines.map(b"".join))


@settings(max_examples=60)
@given(files, files)
def test_patch_turns_any_folder_into_any_other(tmp_path_factory, old, new):
    before, after = tmp_path_factory.mktemp("before"), tmp_path_factory.mktemp("after")
    patch = make_patch(write_files(before, old), write_files(after, new))
    assert bool(patch) == (old != new)
    if patch:
        git_apply(patch, before)
    assert tree(before) == tree(after)


text = st.lists(st.sampled_from([b"a\n", b"b\n", b"\n", b"c"]), max_size=12).map(b"".join)


@settings(max_examples=60)
@given(text, text, text, text)
def test_patch_of_a_large_file_applies(tmp_path_factory, start, old, new, end):
    before, after = tmp_path_factory.mktemp("before"), tmp_path_factory.mktemp("after")
    write_files(before, {"f": start + old + end}), write_files(after, {"f": start + new + end})
    with mock.patch.object(patches, "LARGEST_COMPARED", 0):
        if patch := make_patch(before, after):
            git_apply(patch, before)
    assert tree(before) == tree(after)


def test_patch_takes_flat_memory(tmp_path):
    content = b"a line of some text\n" * 950_000
    before = write_files(tmp_path / "a", {"edited": content + b"x\n" + content})
    after = write_files(tmp_path / "b", {"edited": content + b"y\n" + content, "new": content})
    tracemalloc.start()
    size = sum(map(len, patch_parts(before, after)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 << 20 and 0 < size - len(content) - 950_000 < 1000


def test_small_change_to_a_long_file_makes_a_small_patch(tmp_path):
    text = "".join(f"line {n}\n\n" for n in range(50_000))
    changed = text.replace("line 7\n", "seven\n").replace("line 49000\n", "")
    folders = [write_files(tmp_path / n, {"f": t}) for n, t in (("a", text), ("b", changed))]
    assert len(make_patch(*folders).splitlines()) < 25


@pytest.mark.slow
def test_nothing_dangerous_comes_out(start, caplog):
    box = start()
    box.run(
        "mkdir d; ln -s /etc/passwd abs; ln -s ../../x d/up; ln -s . here; ln -s here/.. sly; "
        "ln -s ../suid d/fine; mkfifo pipe; echo >suid; chmod 6777 suid"
    )
    box.download("/workspace", "out")
    assert tree("out") == {"here": ".", "d/fine": "../suid", "suid": (b"\n", True)}
    assert stat.S_IMODE(os.stat("out/suid").st_mode) == 0o755 and not os.path.exists("out/pipe")
    assert "Left out 3 paths (link that leads outside" in caplog.text
    assert b"passwd" not in box.diff()


@pytest.mark.slow
def test_download_replaces_nothing_and_follows_no_link(start, tmp_path):
    box = start()
    box.run("mkdir -p a d; echo new | tee f a/first >d/g")
    write_files(tmp_path, {"out/f": "mine", "elsewhere/keep": ""})
    for source, target in (("f", "out/f"), ("f", "out"), (".", "out")):
        with pytest.raises(InputError, match="out/f already exists"):
            box.download(source, target)
    os.unlink("out/f")
    os.symlink("../elsewhere", "out/d")
    with pytest.raises(InputError, match="out/d already exists"):
        box.download(".", "out")
    assert (os.listdir("out"), os.listdir("elsewhere")) == (["d"], ["keep"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "options", "flag"),
    [("truncate -s 1T sparse", {}, "size"), ("touch {1..20}", {"max_archive_files": 9}, "files")],
)
def test_size_and_count_are_limited(start, command, options, flag, caplog):
    box = start(**options)
    box.run(command)
    with pytest.raises(InputError, match=f"--max-archive-{flag}"):
        box.download(".", "out")
    assert box.diff().count(b"diff --git") <= 9 and "Could not save" in caplog.text
    assert os.listdir() == [] and box.run("echo ok").stdout == "ok\n"


@pytest.mark.slow
def test_files_and_folders_go_in_and_out(start, project, back_end):
    box = start(shell=back_end)
    box.upload(project, "/tmp/deep/p")
    box.upload(project / "run.sh", "one/file")
    box.download("/tmp/deep/p", "back")
    box.download("one/file", "new/folder/file")
    assert tree("back") == tree(project) and tree("new") == {"folder/file": (b"echo\n", True)}
    with pytest.raises(FileNotFoundError):
        box.download("absent", "nothing")
    with pytest.raises(InputError, match="Cannot read absent"):
        box.upload("absent", "/tmp/x")


@pytest.mark.slow
def test_large_file_moves_in_flat_memory(start):
    Path("big").write_bytes(os.urandom(1 << 20) * 60)
    box = start()
    tracemalloc.start()
    box.upload("big", "big")
    box.download("big", "copy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 << 20 and Path("copy").read_bytes() == Path("big").read_bytes()


@pytest.mark.slow
def test_full_scratch_space_is_an_os_error(start):
    with pytest.raises(OSError, match="No space left"):
        start(scratch="1m").write_bytes("big", bytes(9 << 20))


def test_emulator_refuses_what_it_cannot_do(start, project, runtime):
    box = start(workspace=project, shell="bashkit", runtime=None)
    for program in (box.exec, box.start):
        with pytest.raises(InputError, match="has no real programs"):
            program(["ls"])
    with pytest.raises(InputError, match="--with need a container"):
        start(shell="bashkit", runtime=None, packages=["pip:x"])
    box._session.backend._worker.kill()
    assert "restarted" in box.run("true").notes[-1]
    with pytest.raises(SandboxError, match="lost /workspace"):
        box.diff()


@pytest.mark.parametrize(
    ("patch", "save"),
    [("n" * 300, None), (None, "n" * 300), ("a", "a/b"), ("broken/a", None), (None, "broken/a")],
    ids=["long patch", "long save", "save in patch", "patch in link", "save in link"],
)
def test_unusable_destination_is_refused_before_the_work(tmp_path, patch, save):
    (tmp_path / "broken").symlink_to("absent")
    with pytest.raises(InputError):
        WorkOutputs(*(name and tmp_path / name for name in (patch, save))).check()
