"""What is asked of engines that differ, and what is said when they refuse. The engine is a fake."""

import base64
import json
import os
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from lockedroom import InputError, Sandbox, SandboxError
from lockedroom.runtime.docker.engine import connect
from lockedroom.runtime.docker.image import default_tag, ensure_image
from tests.support.fake_engine import FakeEngine
from tests.support.helpers import write_files

NO_CPU = [
    "crun: the requested cgroup controller `cpu` is not available: OCI runtime error",
    "opening file `cpu.max` for writing: Permission denied: OCI runtime permission denied error",
]
NOT_PERMITTED = "exec /usr/bin/python3: operation not permitted"


@pytest.fixture
def fake(monkeypatch, cache):
    with tempfile.TemporaryDirectory() as name, closing(FakeEngine(Path(name, "s"))) as fake:
        monkeypatch.setenv("DOCKER_HOST", fake.address)
        yield fake


@pytest.fixture
def failure(fake, folder):
    def failure(kind=SandboxError, **options):
        with pytest.raises(kind) as caught, Sandbox(folder, **options):
            pass
        return str(caught.value)

    return failure


@pytest.mark.parametrize("rootless", [False, True])
def test_rootless_engine_is_not_asked_to_raise_nproc(fake, failure, rootless):
    fake.info["SecurityOptions"] += ["name=rootless"] * rootless
    failure()
    host = fake.created[0]["HostConfig"]
    assert ("nproc" in [limit["Name"] for limit in host["Ulimits"]]) != rootless
    assert host["PidsLimit"] == 256


@pytest.mark.parametrize(
    ("profile", "is_podman", "added"),
    [
        ("unconfined", False, ["seccomp=builtin"]),
        ("unconfined", True, []),
        ("default", False, []),
        ("/etc/docker/stricter.json", False, []),
    ],
)
def test_builtin_profile_replaces_only_the_lack_of_one(fake, failure, profile, is_podman, added):
    fake.info["SecurityOptions"], fake.is_podman = [f"name=seccomp,profile={profile}"], is_podman
    failure()
    assert fake.created[0]["HostConfig"]["SecurityOpt"] == ["no-new-privileges", *added]


@pytest.mark.parametrize("said", NO_CPU)
@pytest.mark.parametrize("waived", [[], ["memory"]])
def test_missing_delegation_is_named(fake, failure, said, waived):
    fake.info["SecurityOptions"].append("name=rootless")
    fake.refusal = lambda _: said
    message = failure(waive_limit=waived)
    assert "Delegate=cpu memory pids" in message and "--waive-limit cpus" in message
    assert len(fake.created) == 1


def test_waiver_drops_only_the_limit_that_is_refused(fake, failure):
    fake.refusal = lambda policy: NO_CPU[0] if "CpuQuota" in policy["HostConfig"] else "got past"
    assert "got past" in failure(waive_limit=["cpus", "memory", "pids"])
    first, second = (policy["HostConfig"] for policy in fake.created)
    assert first.keys() - second.keys() == {"CpuQuota", "CpuPeriod"}
    assert fake.headers_of("/containers/c1")


def test_waiver_is_tried_once(fake, failure):
    fake.refusal = lambda _: NO_CPU[0]
    failure(waive_limit=["cpus"])
    assert len(fake.created) == 2


@pytest.mark.parametrize("said", ["error setting rlimit type 7", "no space left on device"])
def test_refusal_fails_once_and_copies_nothing(fake, failure, said):
    fake.refusal = lambda _: said
    assert said in failure()
    assert (len(fake.created), fake.headers_of("/volumes/create")) == (1, [])


@pytest.mark.parametrize(
    "said",
    [
        "Mounts denied: the path is not shared from the host and is not known to Docker",
        'invalid mount config for type "bind": bind source path does not exist',
        "statfs {source}: no such file or directory",
    ],
)
def test_refused_bind_leads_to_a_copy(fake, failure, said):
    def refusal(policy):
        (mount,) = policy["HostConfig"]["Mounts"]
        return said.format(source=mount["Source"]) if mount["Type"] == "bind" else "got past"

    fake.refusal = refusal
    assert "got past" in failure()
    assert len(fake.headers_of("/volumes/create")) == 1


@pytest.mark.parametrize("is_snap", [False, True])
@pytest.mark.parametrize("started", [False, True])
def test_snap_is_blamed_only_when_it_is_the_engine(fake, failure, is_snap, started):
    fake.info["DockerRootDir"] = "/var/snap/docker/common/var-lib-docker" if is_snap else "/data"
    fake.refusal, fake.last_words = lambda _: NOT_PERMITTED, NOT_PERMITTED if started else None
    assert ("apt install docker.io" if is_snap else NOT_PERMITTED) in failure()
    assert len(fake.created) == 1


def test_writable_file_is_bad_input(fake, failure):
    fake.refusal = lambda _: "crun: mount `tmpfs` to `etc/passwd`: Not a directory"
    message = failure(InputError, writable=["/etc", "/etc/passwd"])
    assert message.startswith("--writable cannot be '/etc/passwd'")


@pytest.fixture
def helper(tmp_path, monkeypatch):
    """Names a credential helper in Docker's config, and returns a way to install it."""
    config = write_files(tmp_path / "docker", {"config.json": json.dumps({"credsStore": "test"})})
    monkeypatch.setenv("DOCKER_CONFIG", str(config))
    monkeypatch.setenv("PATH", f"{config}:{os.environ['PATH']}")

    def install(script):
        write_files(config, {"docker-credential-test": f"#!/bin/sh\n{script}\n"})
        (config / "docker-credential-test").chmod(0o755)

    return install


def login_sent(fake):
    (headers,) = fake.headers_of("/images/create")
    return json.loads(base64.urlsafe_b64decode(headers["X-Registry-Auth"]))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("script", [None, "exit 1", "echo junk"])
def test_image_builds_with_a_broken_credential_helper(fake, helper, caplog, script):
    if script:
        helper(script)
    # The image, before and under the lock, and then both bases.
    fake.absences = 4
    assert ensure_image(connect()).name == default_tag()
    assert login_sent(fake) == {} and len(fake.headers_of("/build")) == 1
    assert "docker-credential-test" in caplog.text


@pytest.mark.parametrize("event", [{"errorDetail": {"message": "no room"}}, {"error": "no room"}])
def test_failed_build_or_pull_gives_its_reason(fake, event):
    fake.event, fake.absences = event, 2
    with pytest.raises(SandboxError, match="did not build:\nno room"):
        ensure_image(connect())
    fake.absences = 2
    with pytest.raises(InputError, match=r"cannot be pulled \(no room\)"):
        ensure_image(connect(), "private/image")


def test_working_helper_still_logs_in(fake, helper):
    helper("""echo '{"Username": "ada", "Secret": "key"}'""")
    fake.absences = 2
    ensure_image(connect(), "private/image")
    assert login_sent(fake)["Username"] == "ada"
