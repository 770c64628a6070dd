"""Each promise holds, and a container that breaks one is refused."""

import io
import json
import os
import socket
import subprocess

import pytest

from lockedroom import InputError, LockedRoomError, SandboxError, investigate
from lockedroom.runtime.base import IsolationBroken
from lockedroom.runtime.docker import container
from lockedroom.runtime.docker.engine import connect
from lockedroom.runtime.docker.image import default_tag
from tests.support.helpers import events, write_files

pytestmark = pytest.mark.slow


@pytest.fixture
def weaken(monkeypatch):
    """Make the real engine ignore part of the policy."""

    def weaken(**changes):
        real = container.container_policy

        def policy(*args, **kwargs):
            body = real(*args, **kwargs)
            for key, value in changes.items():
                section = body if key in body else body["HostConfig"]
                section[key] = value(section[key]) if callable(value) else value
            return body

        monkeypatch.setattr(container, "container_policy", policy)

    return weaken


@pytest.fixture
def image_with(api):
    built = []

    def build(*lines):
        tag = f"lockedroom-test:{os.urandom(4).hex()}"
        dockerfile = "\n".join([f"FROM {default_tag()}", "USER 0", f"LABEL test={tag}", *lines])
        log = api.build(
            fileobj=io.BytesIO(dockerfile.encode()),
            tag=tag,
            network_mode="none",
            rm=True,
            forcerm=True,
            decode=True,
        )
        assert not [event for event in log if "error" in event]
        built.append(tag)
        return tag

    yield build
    for tag in built:
        api.remove_image(tag, force=True)


@pytest.mark.smoke
def test_commands_have_no_privilege(start, folder):
    shell = start(folder)
    assert shell.run("id -u; id -G").stdout == "65534\n65534\n"
    assert shell.run("grep -c '^Cap.*0000000000000000' /proc/self/status").stdout in ("4\n", "5\n")
    assert shell.run("touch /etc/x || touch /x || touch /usr/bin/x || touch /dev/x").exit_code == 1
    assert {check.status for check in shell._session.backend.identity.checks} == {"held"}


def test_host_loopback_is_out_of_reach(start, folder):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        result = start(folder).run(f"echo hi >/dev/tcp/127.0.0.1/{listener.getsockname()[1]}")
        assert result.exit_code == 1
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_proxy_settings_stay_on_the_host(start, folder, tmp_path, monkeypatch):
    config = {"proxies": {"default": {"httpProxy": "http://me:hunter2@127.0.0.1:9"}}}
    monkeypatch.setenv(
        "DOCKER_CONFIG", str(write_files(tmp_path / "d", {"config.json": json.dumps(config)}))
    )
    assert "hunter2" not in start(folder).run("env; cat /proc/*/environ").stdout


@pytest.mark.parametrize(
    ("changes", "broken"),
    [
        ({"User": "0:0"}, "user"),
        ({"CapDrop": []}, "capabilities"),
        ({"SecurityOpt": []}, "no new privileges"),
        ({"SecurityOpt": ["no-new-privileges", "seccomp=unconfined"]}, "seccomp"),
        ({"NetworkMode": "host"}, "network"),
        ({"ReadonlyRootfs": False}, "read-only root"),
        ({"Tmpfs": lambda old: old | {"/elsewhere": "mode=1777"}}, "read-only root"),
        ({"Mounts": lambda old: [old[0] | {"ReadOnly": False}]}, "read-only case"),
        ({"Memory": 0, "MemorySwap": 0}, "memory limit"),
        ({"CpuQuota": 0}, "cpus limit"),
        ({"PidsLimit": 0}, "pids limit"),
        ({"Tmpfs": lambda old: old | {"/tmp": "mode=1777"}}, "scratch limit"),
    ],
)
def test_broken_promise_is_refused(start, folder, weaken, runtime, changes, broken):
    if (runtime, broken) == ("runsc", "seccomp"):
        pytest.skip("gVisor's kernel takes the place of the engine's profile")
    weaken(**changes)
    with pytest.raises(IsolationBroken, match=broken) as caught:
        start(folder)
    assert broken in [check.name for check in caught.value.checks if check.status == "broken"]


def test_only_the_named_limit_is_waived(start, folder, weaken, caplog):
    weaken(PidsLimit=0)
    with pytest.raises(IsolationBroken, match="--waive-limit pids"):
        start(folder, waive_limit=["cpus"])
    checks = start(folder, waive_limit=["pids"])._session.backend.identity.checks
    assert [check.name for check in checks if check.status != "held"] == ["pids limit"]
    assert "waived" in caplog.text


def test_no_model_is_called_when_isolation_fails(folder, weaken, model):
    weaken(User="0:0")
    with pytest.raises(SandboxError) as caught:
        investigate(folder, question="Who?", **model.options)
    assert model.requests == []
    assert events(caught.value.trace, "shell")[0]["shell"]["checks"][0]["status"] == "broken"


def test_image_chooses_nothing(start, folder, image_with):
    tag = image_with("VOLUME /data", 'ENTRYPOINT ["false"]', "HEALTHCHECK CMD false", "ENV OWN=1")
    result = start(folder, image=tag).run("id -u; echo $OWN; touch /data/x")
    assert (result.stdout, result.exit_code) == ("65534\n1\n", 1)


@pytest.mark.parametrize(("program", "message"), [("bash", "no bash"), ("python3", "no python3")])
def test_image_without_a_requirement_is_explained(start, folder, image_with, program, message):
    with pytest.raises(SandboxError, match=rf"{message}.*needs bash and Python 3\.8"):
        start(folder, image=image_with(f"RUN rm /usr/bin/{program}"))


def test_unknown_runtime_is_refused(start, folder):
    with pytest.raises(LockedRoomError, match=r"no runtime 'absent'.*runc|runtime: not the one"):
        start(folder, runtime="absent")


@pytest.mark.parametrize("copy_files", [False, True], ids=["bind", "volume"])
def test_case_gives_no_way_to_the_host(start, folder, tmp_path, copy_files):
    write_files(tmp_path, {"outside.txt": "private"})
    (folder / "out").symlink_to(tmp_path / "outside.txt")
    (folder / "in").symlink_to(folder / "note.txt")
    os.mkfifo(folder / "pipe", 0o666)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("case/socket")
        shell = start(folder, copy_files=copy_files)
    os.mkfifo(folder / "later", 0o666)
    assert shell.run("ls; tail -1 in").stdout == "in\nnote.txt\nsub\nAda kept the key.\n"
    assert shell.run("touch x").exit_code == 1
    assert shell._session.backend.identity.delivery == ("volume" if copy_files else "bind")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount")
def test_mount_below_a_large_case_is_left_out(start, folder, caplog):
    write_files(folder, {f"many/{n}": "" for n in range(1001)})
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=777", "none", folder / "sub"], check=True)
    try:
        assert start(folder).run("ls; touch sub/x").stdout == "many\nnote.txt\n"
    finally:
        subprocess.run(["umount", folder / "sub"], check=True)
    assert "mount point" in caplog.text


@pytest.mark.parametrize("private", [False, True])
def test_odd_path_and_private_files_work_and_stay_unchanged(start, tmp_path, private):
    folder = write_files(tmp_path / 'a:b, "c" é', {f"sub/{n}": "text\n" for n in range(1001)})
    if private:
        for path, mode in ((folder / "sub/7", 0o600), (folder / "sub", 0o700), (folder, 0o700)):
            path.chmod(mode)

    def status():
        return [(p.stat().st_mode, p.stat().st_ctime_ns) for p in (folder, folder / "sub/7")]

    before = status()
    assert start(folder).run("cat sub/7").stdout == "text\n"
    assert status() == before


@pytest.mark.parametrize("seen_by_engine", ["empty", "absent"])
def test_files_are_copied_when_a_bind_does_not_show_them(
    start, folder, tmp_path, monkeypatch, seen_by_engine
):
    (tmp_path / "empty/files").mkdir(parents=True)
    real = container._bind
    monkeypatch.setattr(
        container, "_bind", lambda root: real(tmp_path / seen_by_engine / root.name)
    )
    shell = start(folder)
    assert shell._session.backend.identity.delivery == "volume"
    assert shell.run("cat sub/other.txt; touch x").stdout == "Bo lost the map.\n"


def test_own_host_name_is_loopback(start):
    lookup = "import socket; print(socket.gethostbyname(socket.gethostname()))"
    assert start().exec(["python3", "-c", lookup]).stdout == b"127.0.0.1\n"


def test_writable_folder_is_empty_limited_scratch_space(start):
    box = start(writable=["/var/cache/", "/new/place"], scratch="1m")
    assert box.run("touch /var/cache/a /new/place/b").exit_code == 0
    assert "scratch space limit" in box.run("head -c 2M /dev/zero >/new/place/big").notes[0]


@pytest.mark.parametrize("path", ["/etc/passwd", "/etc/passwd/below"])
def test_writable_file_of_the_image_is_explained(start, path):
    with pytest.raises(InputError, match=f"--writable cannot be '{path}'.*a file"):
        start(writable=[path])


def test_user_process_limit_is_capped_when_the_engine_sets_none(start, weaken):
    if connect().is_podman:
        pytest.skip("Podman's own default can be refused")
    weaken(Ulimits=lambda old: [limit for limit in old if limit["Name"] != "nproc"])
    assert int(start().run("ulimit -Hu").stdout) <= 32768
