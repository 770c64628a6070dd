"""Finding an engine, and saying what to do when none answers."""

import json
import os
import socket
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from docker.context import ContextAPI

from lockedroom import SandboxError
from lockedroom.runtime.docker import engine, image, sockets
from tests.support.fake_engine import FakeEngine
from tests.support.helpers import write_files

USER_SOCKETS = ["docker.sock", "podman/podman.sock"]
PONG = b"HTTP/1.1 200 OK\r\nApi-Version: 1.45\r\n\r\nOK"


@pytest.fixture
def home(monkeypatch):
    """A machine with no engine, on which every usual socket is in this folder."""
    # Not pytest's folder, whose path can be too long for a socket.
    with tempfile.TemporaryDirectory() as name:
        for variable in ("DOCKER_HOST", "DOCKER_CONTEXT"):
            monkeypatch.delenv(variable, raising=False)
        for variable in ("HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "DOCKER_CONFIG"):
            monkeypatch.setenv(variable, name)
        monkeypatch.setattr(sockets, "SYSTEM_DOCKER", f"unix://{name}/system.sock")
        monkeypatch.setattr(sockets, "SYSTEM_PODMAN", f"unix://{name}/system-podman.sock")
        install(monkeypatch)
        yield write_files(Path(name), {"config.json": "{}"})


@pytest.fixture
def listen(home):
    with ExitStack() as stack:

        def listen(name):
            fake = FakeEngine(home / name)
            stack.callback(fake.close)
            return fake.address

        yield listen


@pytest.fixture
def answer_with(home):
    """Listen on the system's socket, and give each reply in turn without reading a whole body."""
    with socket.create_server(str(home / "system.sock"), family=socket.AF_UNIX) as server:

        def serve(*replies):
            for reply in replies:
                with server.accept()[0] as connection:
                    connection.recv(4096)
                    connection.sendall(reply)

        yield lambda *replies: threading.Thread(target=serve, args=replies, daemon=True).start()


@pytest.fixture
def as_linux_user(monkeypatch):
    monkeypatch.setattr(sockets.sys, "platform", "linux")
    monkeypatch.setattr(os, "geteuid", lambda: 1234)


def install(monkeypatch, *programs):
    monkeypatch.setattr(sockets.shutil, "which", lambda name: name if name in programs else None)


def test_no_docker(home):
    with pytest.raises(engine.NoEngine, match="Install Docker"):
        engine.connect()


def test_daemon_not_running(home, monkeypatch):
    install(monkeypatch, "dockerd")
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(home / "system.sock"))
    with pytest.raises(engine.EngineNotRunning, match="sudo systemctl start docker"):
        engine.connect()


@pytest.mark.parametrize(
    ("programs", "advice"), [((), "rootless Docker"), (("podman",), "--user enable --now")]
)
def test_no_permission(home, as_linux_user, monkeypatch, programs, advice):
    # Root may open any socket, so the refusal has to be supplied.
    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    install(monkeypatch, *programs)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    with pytest.raises(engine.NoPermission, match=f"usermod.*{advice}"):
        engine.connect()


@pytest.mark.parametrize("name", USER_SOCKETS)
def test_rootless_socket_is_found_after_the_systems(listen, name):
    assert listen(name) == engine.connect().address
    assert listen("system.sock") == engine.connect().address


def test_another_users_socket_is_not_picked(listen, as_linux_user):
    listen("docker.sock")
    with pytest.raises(engine.NoEngine):
        engine.connect()


@pytest.mark.parametrize("by", ["DOCKER_HOST", "DOCKER_CONTEXT", "config.json"])
def test_chosen_engine_is_never_swapped_for_another(home, listen, monkeypatch, by):
    listen("system.sock")
    chosen = f"unix://{home}/docker.sock"
    ContextAPI.create_context("rootless", host=chosen)
    if by == "config.json":
        (home / by).write_text(json.dumps({"currentContext": "rootless"}))
    else:
        monkeypatch.setenv(by, chosen if by == "DOCKER_HOST" else "rootless")
    with pytest.raises(engine.EngineNotRunning, match="systemctl --user start docker"):
        engine.connect()


@pytest.mark.parametrize(
    ("program", "files", "advice"),
    [
        ("podman", {}, "systemctl --user enable --now podman.socket"),
        ("dockerd", {"systemd/user/docker.service": ""}, "systemctl --user start docker"),
    ],
)
def test_stopped_rootless_engine_needs_no_sudo(
    home, as_linux_user, monkeypatch, program, files, advice
):
    install(monkeypatch, program)
    write_files(home, files)
    with pytest.raises(engine.EngineNotRunning, match=advice) as caught:
        engine.connect()
    assert "sudo" not in str(caught.value)


def test_refusal_in_the_middle_of_an_upload_keeps_its_reason(answer_with):
    answer_with(PONG, b'HTTP/1.1 500 No\r\nContent-Length: 19\r\n\r\n{"message": "full"}')
    with pytest.raises(SandboxError, match="refused to copy: full"), engine.engine_errors("copy"):
        engine.connect().api.put_archive("c", "/", iter([bytes(1 << 20)] * 64))


@pytest.mark.parametrize("replies", [[b"HTTP/1.1 200 OK\r\n\r\n{}"] * 2, [b"SSH-2.0\r\n"], [b""]])
def test_socket_that_is_not_an_engine(answer_with, replies):
    answer_with(*replies)
    with pytest.raises(SandboxError, match=r"Cannot reach Docker .* Check DOCKER_HOST"):
        engine.connect()


def test_version_is_asked_for_if_a_proxy_drops_its_header(answer_with):
    answer_with(b"HTTP/1.1 200 OK\r\n\r\nOK", b'HTTP/1.1 200 OK\r\n\r\n{"ApiVersion": "1.41"}')
    assert engine.connect().api.api_version == "1.41"


@pytest.mark.parametrize("name", ["./a", "../a", "a//b", "/a"])
def test_image_named_like_a_path_is_not_found(listen, name):
    listen("system.sock")
    assert engine.connect().find_image("a") and engine.connect().find_image(name) is None


@pytest.mark.parametrize("by", ["DOCKER_CONTEXT", "config.json"])
def test_missing_context_is_an_error(home, listen, monkeypatch, by):
    listen("system.sock")
    if by == "config.json":
        (home / by).write_text(json.dumps({"currentContext": "gone"}))
    else:
        monkeypatch.setenv(by, "gone")
    with pytest.raises(SandboxError, match="context 'gone' was not found"):
        engine.connect()


def test_damaged_config_is_named(home):
    (home / "config.json").write_text(json.dumps({"auths": {"registry.test": 1}}))
    with pytest.raises(SandboxError, match=r"config\.json"):
        engine.connect()


def test_requests_leave_no_socket_open(listen):
    listen("system.sock")
    connected, before = engine.connect(), psutil.Process().num_fds()
    for number in range(20):
        connected.find_image(f"image{number}")
    assert psutil.Process().num_fds() < before + 10


def test_tag_follows_the_dockerfile(monkeypatch):
    before = image.default_tag()
    monkeypatch.setattr(image, "_dockerfile", lambda: b"FROM scratch")
    assert image.default_tag() != before
