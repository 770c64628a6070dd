import gzip
import io
import lzma
import os
import subprocess
import tarfile
import zipfile

import pytest

from lockedroom import Sandbox
from lockedroom.cases import open_case, staging
from lockedroom.cases.screened import masks_of, screened_workspace, unmask
from lockedroom.cases.screening import files, known
from lockedroom.common.settings import SandboxSettings
from tests.support.helpers import write_files

# Made up, and in parts so that this file raises no alarm itself.
TOKEN = "ghp_" + "u8Kq2LmZx7Vb4Nc9Rt1Yw6Hs3Jd5Fg0PaEiO"
KEY_LINE = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAAAMwAAAAtzc2gtZW"
KEY = "-----BEGIN OPENSSH PRIVATE" + f" KEY-----\n{KEY_LINE}\n-----END OPENSSH PRIVATE KEY-----\n"
# No rule knows this one: only the name of its file gives it away.
PLAIN = "open sesame"


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(known, "_own", set())
    monkeypatch.setattr(known, "_withheld", set())


@pytest.fixture
def screen(tmp_path_factory):
    def screen(folder, **options):
        target = tmp_path_factory.mktemp("run") / "copy"
        return screened_workspace(folder, target, SandboxSettings.of(options))

    return screen


def git(folder, *arguments):
    who = [
        "-c",
        "user.name=A",
        "-c",
        "user.email=a@example.org",
        "-c",
        "protocol.file.allow=always",
    ]
    done = subprocess.run(["git", *who, *arguments], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode(errors="replace")


def commit(folder, contents, message="Change"):
    write_files(folder, contents)
    git(folder, "init", "-q")
    git(folder, "add", "-Af")
    git(folder, "commit", "-qm", message)
    return folder


def every_object(folder):
    return git(folder, "--no-replace-objects", "cat-file", "--batch-all-objects", "--batch")


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(name, content):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        info = tarfile.TarInfo(name)
        info.size = len(content)
        archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def test_tracked_secrets_are_not_in_git_and_do_not_look_deleted(tmp_path, screen):
    contents = {".env": PLAIN, ".npmrc": "a=b", "deploy": KEY, "app.py": f"a = '{TOKEN}'\nb = 1\n"}
    repo = commit(tmp_path / "r", contents | {"readme": "one\n"})
    root = screen(repo).root
    assert git(root, "rev-parse", "HEAD") == git(repo, "rev-parse", "HEAD")
    assert git(root, "status", "--porcelain") + git(root, "diff", "HEAD") == ""
    git(root, "checkout", "--", ".")
    assert sorted(os.listdir(root)) == [".git", "app.py", "readme"]
    seen = git(root, "log", "-p") + every_object(root)
    assert "b = 1" in seen and not any(secret in seen for secret in (PLAIN, TOKEN, KEY_LINE))


@pytest.mark.slow
def test_patch_applies_to_the_real_files_and_touches_no_secret(tmp_path, caplog):
    line = f"a = '{TOKEN}'\n"
    repo = commit(tmp_path / "r", {".env": PLAIN, "app.py": f"{line}b = 1\n", "old.py": line})
    with Sandbox(workspace=repo) as box:
        box.run("cd /workspace; sed -i 's/b = 1/b = 2/' app.py; echo x > .env; rm old.py")
        seen = box.run("cat app.py").stdout
        (tmp_path / "patch").write_bytes(box.diff())
    assert "WITHHELD_SECRET_1_" in seen and "withheld): .env, old.py" in caplog.text
    git(repo, "apply", str(tmp_path / "patch"))
    assert git(repo, "status", "--porcelain") == " M app.py\n"
    assert (repo / "app.py").read_text() == f"{line}b = 2\n"


def test_commits_made_in_the_copy_keep_the_real_secrets(tmp_path, screen):
    repo = commit(tmp_path / "r", {".env": PLAIN, "app.py": f"a = '{TOKEN}'\n", "readme": "one\n"})
    root = commit(screen(repo).root, {"readme": "two\n"})
    git(root, "gc", "-q")
    git(root, "bundle", "create", str(tmp_path / "b"), "HEAD~..HEAD")
    git(repo, "-c", "fetch.fsckObjects=true", "fetch", str(tmp_path / "b"), "HEAD")
    assert git(repo, "diff", "--name-only", "HEAD", "FETCH_HEAD") == "readme\n"


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("name", [".env", ".aws/credentials", "case.toml", "private/notes"])
def test_file_that_was_once_committed_is_not_in_history(tmp_path, screen, name, packed):
    repo = commit(tmp_path / "r", {name: PLAIN, "readme": "one"})
    (repo / name).unlink()
    commit(repo, {})
    if packed:
        git(repo, "gc", "-q")
    root = screen(repo, exclude=["private"]).root
    assert "withheld by lockedroom" in git(root, "log", "-p")
    assert PLAIN not in every_object(root)


def test_file_that_was_only_staged_is_not_in_the_objects(tmp_path, screen):
    repo = write_files(commit(tmp_path / "r", {"readme": "one"}), {".env": PLAIN})
    git(repo, "add", "-f", ".env")
    git(repo, "reset", "-q")
    assert PLAIN not in every_object(screen(repo).root)


def test_secret_in_a_commit_message_keeps_git_out(tmp_path, screen):
    copy = screen(commit(tmp_path / "r", {"readme": "one"}, f"Use {TOKEN}"))
    assert (os.listdir(copy.root), copy.left_out) == (["readme"], {"likely secret": [".git"]})


@pytest.mark.parametrize("secrets", [{}, {".env": PLAIN}])
def test_repository_as_a_case_keeps_its_digest(tmp_path, secrets):
    repo = commit(tmp_path / "r", {"readme": "one"} | secrets)
    second = SandboxSettings(include_secrets=not secrets)
    with open_case(repo, SandboxSettings()) as a, open_case(repo, second) as b:
        assert a.identity.digest == b.identity.digest


def test_credentials_in_git_config_are_masked(tmp_path, screen):
    repo = commit(tmp_path / "r", {"readme": "one"})
    git(repo, "config", "http.extraheader", "AUTHORIZATION: basic c2VzYW1l")
    git(repo, "remote", "add", "origin", "https://me:sesame@example.org/r")
    config = git(screen(repo).root, "config", "--local", "--list")
    assert "@example.org/r" in config and "c2VzYW1l" not in config and "sesame" not in config


def test_nothing_in_the_repository_runs_on_the_host(tmp_path, screen):
    repo = commit(tmp_path / "r", {".env": PLAIN, ".gitattributes": "* filter=x diff=x"})
    program = write_files(repo, {".git/hooks/post-index-change": f"#!/bin/sh\n>{tmp_path}/ran"})
    program = program / ".git/hooks/post-index-change"
    program.chmod(0o755)
    for setting in ("core.fsmonitor", "filter.x.clean", "diff.x.textconv", "core.pager"):
        git(repo, "config", setting, str(program))
    assert screen(repo).in_history == [".env"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kind", ["worktree", "submodule", "its parent"])
def test_worktree_and_submodule_are_repositories(tmp_path, screen, kind):
    repo = commit(tmp_path / "r", {".env": PLAIN, "readme": "one"})
    folder = tmp_path / "outer/w"
    if kind == "worktree":
        git(repo, "worktree", "add", "-b", "side", str(folder))
    else:
        git(commit(folder.parent, {"a": "a"}), "submodule", "add", str(repo), "w")
    root = screen(folder.parent).root / "w" if kind == "its parent" else screen(folder).root
    assert git(root, "status", "-sb") == git(folder, "status", "-sb")
    assert git(root, "rev-parse", "--absolute-git-dir").startswith(str(root.parent))
    assert PLAIN not in every_object(root)
    commit(root, {"readme": "two"})


def test_git_file_cannot_bring_in_another_repository(tmp_path, screen):
    other = commit(tmp_path / "other", {"readme": "one"})
    folder = write_files(tmp_path / "r", {".git": f"gitdir: {other}/.git\n"})
    assert (screen(folder).root / ".git").is_file()


def test_workspace_leaves_out_what_git_ignores(tmp_path, screen, caplog):
    repo = commit(tmp_path / "r", {".gitignore": "*.log\nbuild/\n", "tracked.log": "x"})
    write_files(repo, {"a.log": bytes(1024), "build/b": bytes(1024), "new": "x"})
    assert sorted(os.listdir(screen(repo).root)) == [".git", ".gitignore", "new", "tracked.log"]
    assert "Left out 2 KB that git ignores: a.log, build" in caplog.text
    assert (screen(repo, include_ignored=True).root / "build/b").exists()
    for stands_in in (False, True):
        with open_case(repo, SandboxSettings(workspace=str(repo)), stands_in=stands_in) as case:
            assert (case.root / "a.log").exists() != stands_in


def test_large_folder_is_screened_whole_and_is_not_live(tmp_path):
    folder = write_files(tmp_path / "c", {f"{n}.txt": "" for n in range(1001)})
    with open_case(folder, SandboxSettings()) as case:
        write_files(folder, {".env": PLAIN, "z/deploy": KEY, "0.txt": TOKEN})
        assert len(list(case.paths())) == 1001 and not (case.root / "0.txt").read_text()
    with open_case(folder, SandboxSettings()) as case:
        assert case.left_out == {"likely secret": [".env", "z/deploy"]}


@pytest.mark.parametrize("name", [".dev.vars", "a.tfvars", ".mcp.json", "client_secret_1.json"])
def test_more_names_are_secret(folder, screen, name):
    assert screen(write_files(folder, {name: PLAIN})).left_out == {"likely secret": [name]}


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        (f"token = '{TOKEN}'", TOKEN),
        ("curl -d q7Zr0own4Key9x2 localhost", "q7Zr0own4Key9x2"),
        ('API_KEY = "f3Xq9Lz2Vk7Tn4Bw8Rj5"', "f3Xq9Lz2Vk7Tn4Bw8Rj5"),
        ("postgres://app:x9Fk2Lq8Zr4w@db/app", "x9Fk2Lq8Zr4w"),
        (f"key = {KEY!r}", KEY_LINE),
        (f'key = """{KEY}"""', KEY_LINE),
        ("x" * (files.BLOCK - 40) + f" WITHHELD_SECRET_1_ {TOKEN}", TOKEN),
    ],
    ids=["token", "own key", "named", "address", "escaped key", "key", "at a block's edge"],
)
def test_only_the_value_is_masked(folder, screen, monkeypatch, line, secret):
    monkeypatch.setenv("LOCKEDROOM_API_KEY", "q7Zr0own4Key9x2")
    text = f"before\n{line}\nafter\n"
    copy = screen(write_files(folder, {"run.sh": text}))
    shown = (copy.root / "run.sh").read_bytes()
    assert secret.encode() not in shown and shown.count(b"\n") == text.count("\n")
    assert unmask(shown, masks_of(folder / "run.sh", "run.sh")) == text.encode()


def test_ids_in_data_are_not_masked(folder, screen):
    data = '{"key": "f3Xq9Lz2Vk7Tn4Bw8Rj5", "author": "f3Xq9Lz2Vk7Tn4Bw8Rj5"}'
    assert not screen(write_files(folder, {"a.json": data})).masks


def test_archives_lose_their_secrets_at_any_depth(folder, screen):
    inner = zipped({".env": PLAIN, "a.txt": f"kept {TOKEN}"})
    packed = {"a.dat": zipped({"b.tgz": tarred("c.zip", inner)}), "clean.zip": zipped({"a": "b"})}
    copy = screen(write_files(folder, packed))
    middle = zipfile.ZipFile(copy.root / "a.dat").read("b.tgz")
    with tarfile.open(fileobj=io.BytesIO(middle)) as tar:
        left = zipfile.ZipFile(tar.extractfile("c.zip"))
        assert (left.namelist(), left.read("a.txt")) == (["a.txt"], b"kept WITHHELD_SECRET_1_")
    assert list(copy.masks) == ["a.dat"] and copy.would_lose_secrets("a.dat", folder / "a.dat")
    assert copy.left_out == {"likely secret": ["a.dat/b.tgz/c.zip/.env"]}
    assert (copy.root / "clean.zip").read_bytes() == packed["clean.zip"]


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(KEY.encode()),
        gzip.compress(KEY.encode())[:-6],
        lzma.compress(KEY.encode()),
        f"a = {TOKEN}\n".encode("utf-16"),
        b"7z\xbc\xaf\x27\x1c",
        gzip.compress(bytes(2 << 20)),
    ],
    ids=["gzip", "cut short", "xz", "UTF-16", "7z", "bomb"],
)
def test_what_cannot_be_masked_is_withheld(folder, screen, monkeypatch, content):
    monkeypatch.setattr(files, "MIN_ROOM", 1 << 20)
    assert not (screen(write_files(folder, {"a": content})).root / "a").exists()


def test_only_changed_files_are_searched_again(folder, screen, monkeypatch):
    monkeypatch.setattr(staging, "SETTLING_SECONDS", -1)
    screen(folder)
    searched, find = [], files.find_secrets

    def watched(data, name, **options):
        searched.append(name)
        return find(data, name, **options)

    monkeypatch.setattr(files, "find_secrets", watched)
    assert list(screen(write_files(folder, {"note.txt": TOKEN})).masks) == searched == ["note.txt"]
