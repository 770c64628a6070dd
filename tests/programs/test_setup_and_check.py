"""`--setup` and `--check` on the real engine, with a password-protected mirror on loopback."""

import json
import os
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

import lockedroom
from lockedroom.runtime.docker.engine import connect
from lockedroom.runtime.docker.image import built_images, default_tag, ensure_image, remove_images
from tests.support.helpers import cli, write_files
from tests.support.package_server import PackageServer

pytestmark = pytest.mark.slow

PASSWORD = os.urandom(8).hex()


@pytest.fixture
def engine(api):
    with closing(connect()) as engine:
        yield engine


def set_ups(engine, folder):
    return [image for image in built_images(engine) if image.adds.endswith(str(folder.resolve()))]


@pytest.fixture
def run(engine, folder):
    def run(script, **options):
        defaults = {"workspace": folder, "image": default_tag()}
        return lockedroom.run(program=["bash", "-c", script], **defaults | options)

    yield run
    remove_images(engine, set_ups(engine, folder))
    assert set_ups(engine, folder) == []


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    server = PackageServer(f"ada:{PASSWORD}")
    for name in list(os.environ):
        if name.lower().startswith(("pip_", "uv_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    index = f"http://ada:{PASSWORD}@{server.address}/simple"
    write_files(tmp_path, {"pip.conf": f"[global]\nindex-url = {index}\nextra-index-url =\n"})
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    yield server
    server.shutdown()
    server.server_close()


def test_what_is_installed_is_there_and_not_in_the_patch(run, engine, folder, mirror):
    mirror.add_wheel("tiny", "1.0")
    write_files(folder, {"requirements.txt": "tiny"})
    subprocess.run(["git", "init", "-q", folder], check=True)
    setup = "pip install -r requirements.txt; mkdir sub/d[1]; echo a >sub/d[1]/lib; sleep 99 &"
    script = f"""bash -lc tiny; cat sub/d*/lib; echo b | tee sub/d*/lib new >/dev/null
    git status --porcelain -uall | grep -c lib; grep -owE 'lo|eth0' /proc/net/dev
    env | grep -c {PASSWORD}; grep -rls {PASSWORD} /opt /etc /var/tmp /dev/shm /root"""
    image = ensure_image(engine, None, ["apt:python3-pip"]).name
    outcome = run(script, setup=setup, check="tiny; cat sub/d*/lib new", image=image)
    assert outcome.output.split() == ["1.0", "a", "0", "lo", "0"]
    assert outcome.changed == ["new"] and outcome.check.output.split() == ["1.0", "a", "b"]


def test_setup_runs_again_only_for_a_manifest_and_never_on_an_agents_work(run, engine, folder):
    write_files(folder, {"package.json": "{}", "install.sh": "ls -A >seen", ".env": "KEY=value"})
    setup = {"setup": "sh install.sh; date +%N >>seen"}
    first = run("cat seen; echo 'touch planted' >install.sh; echo 1 >package.json", **setup)
    assert first.output.split()[:-1] == ["install.sh", "note.txt", "package.json", "seen", "sub"]
    write_files(folder, {"note.txt": "Edited."})
    assert run("cat seen", resume=first.work, **setup).output == first.output
    write_files(folder, {"package.json": "[]"})
    again = run("cat seen; ls planted 2>/dev/null", resume=first.work, **setup).output
    assert again != first.output and "planted" not in again
    assert all(image.name in cli("cache").stdout for image in set_ups(engine, folder))
    assert len(set_ups(engine, folder)) == 2


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        ("echo $PIP_INDEX_URL; exit 3", r"(?s)://\*\*\*@.*status 3"),
        ("echo $PIP_INDEX_URL >saved", "A credential .* was saved in .*/saved"),
        (
            "cd $VIRTUAL_ENV/lib/*/site-packages; mkdir a.dist-info;"
            """echo '{"url": "file:///workspace"}' >a.dist-info/direct_url.json""",
            "pip install -e",
        ),
    ],
)
def test_bad_setup_leaves_no_image(run, engine, folder, mirror, setup, message):
    with pytest.raises(lockedroom.InputError, match=message):
        run("true", setup=setup)
    assert set_ups(engine, folder) == []


def test_check_sees_the_patch_and_nothing_else_of_the_agents(run, folder):
    write_files(folder, {".gitignore": "ignored\n", "old/file": ""})
    script = """touch ignored /tmp/left; rm -r sub old; touch old; mkdir .git new
    echo 1 >new/file; setsid sleep 99 >/dev/null 2>&1 &"""
    check = "find . /tmp -mindepth 1 | sort; find . -type f -mmin +60; pgrep sleep"
    outcome = run(script, check=check)
    assert outcome.check.output.split() == [
        f"./{name}" for name in (".gitignore", "new", "new/file", "note.txt", "old")
    ]
    assert (outcome.exit_code, outcome.check.exit_code, outcome.succeeded) == (0, 1, False)


def test_check_is_not_given_the_values_that_were_masked(run, folder):
    token = "ghp_" + os.urandom(18).hex()
    write_files(folder, {"config.py": f'token = "{token}"\n'})
    outcome = run("echo more >>config.py", check="cat config.py", patch="p.diff")
    assert token in Path("p.diff").read_text()
    assert "more" in outcome.check.output and token not in outcome.check.output


@pytest.mark.parametrize(
    ("check", "status", "said"),
    [("grep -q Cy note.txt", 0, "check passed"), ("exit 5", 5, "check failed with status 5")],
)
def test_check_decides_the_status_and_the_changed_files_are_listed(
    api, folder, check, status, said
):
    flags = ["--workspace", folder, "--check", check, "--json"]
    done = cli("run", *flags, "--", "sh", "-c", "echo Cy >note.txt")
    assert (done.returncode, json.loads(done.stdout)["check"]["exit_code"]) == (
        bool(status),
        status,
    )
    assert "Changed 1 file:\n  note.txt\n" in done.stderr and said in done.stderr


def test_check_that_does_not_end_has_failed(run):
    outcome = run("true", check="sleep 99", deadline=2)
    assert outcome.check.timed_out and not outcome.succeeded
