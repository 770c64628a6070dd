"""An `ssh://` engine. A stand-in for ssh runs the remote command on this machine."""

import os
import shutil

import pytest

from lockedroom import Sandbox, SandboxError
from lockedroom.runtime.docker.engine import connect
from tests.support.helpers import write_files


@pytest.fixture
def install_ssh(tmp_path, monkeypatch):
    def install(script):
        folder = write_files(tmp_path / "bin", {"ssh": f"#!/bin/sh\n{script}\n"})
        (folder / "ssh").chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
        monkeypatch.setenv("DOCKER_HOST", "ssh://ada@engine.test:2222")

    return install


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("docker"), reason="needs the docker command")
def test_sandbox_over_ssh(install_ssh, api, folder, tmp_path):
    install_ssh(
        f"""echo "$*" >> {tmp_path}/logins
        while [ "$1" != -- ]; do shift; done; shift 2
        DOCKER_HOST={connect().address} exec "$@" """
    )
    data = os.urandom(3 << 20)
    with Sandbox(folder) as box:
        assert box.run("cat sub/other.txt").stdout == "Bo lost the map.\n"
        box.write_bytes("/tmp/data", data)
        assert box.read_bytes("/tmp/data") == data
    logins = (tmp_path / "logins").read_text().splitlines()
    assert logins[0].endswith("-l ada -p 2222 -- engine.test docker system dial-stdio")
    assert len(logins) <= 3


def test_failed_login_gives_its_reason(install_ssh):
    install_ssh("echo 'Host key verification failed.' >&2; exit 255")
    with pytest.raises(SandboxError, match=r"engine\.test:2222: Host key verification failed"):
        connect()


def test_missing_ssh_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", "ssh://engine.test")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxError, match="install OpenSSH"):
        connect()
