"""Making an image by installing packages in a container and committing it.

A Dockerfile cannot keep a secret without BuildKit, and a commit keeps the container's variables
and command. So the mirror settings go through stdin, which the engine does not record.
"""

import json
import socket
import struct
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any

from docker.errors import APIError

from lockedroom.common.errors import InputError, SandboxError
from lockedroom.common.logs import log
from lockedroom.common.text import printable, shorten
from lockedroom.runtime.docker.client import TIMEOUT
from lockedroom.runtime.docker.credentials import redact
from lockedroom.runtime.docker.engine import ENGINE_FAILURES, Engine, engine_errors, reason
from lockedroom.runtime.docker.mirrors import Mirror, read_mirrors
from lockedroom.runtime.docker.packages import PACKAGES_LABEL, Package, installer_source

BUILD_TIMEOUT = 3600

_BOOTSTRAP = "import json, sys; exec(json.loads(sys.stdin.buffer.readline()))"
# What dpkg needs to install files for other users. None of them concerns the network.
_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "SETFCAP", "SETGID", "SETUID"]
_PROGRESS = (
    "Fetched ",
    "Need to get ",
    "Collecting ",
    "Successfully installed ",
    "Installed ",
    "added ",
)
_ROUTINE = ("Get:", "Ign:", "Fetched ", "Reading ", "Building dependency tree")
# The engine puts this before each piece of output: the stream's number, padding, a length.
_PACKET = struct.Struct(">4xI")


@dataclass(frozen=True)
class Build:
    """A program to run in a container, which then becomes an image."""

    #: What the image adds, and the first line of the error if the program reports one.
    label: str
    failure: str
    source: str
    #: The program reads `request` and then `attachment` from its stdin.
    request: Mapping[str, Any] = field(repr=False)
    attachment: Iterable[bytes] = ()
    #: Variables to store in the image.
    env: Mapping[str, str] = field(default_factory=dict)


def install_packages(
    engine: Engine, base_id: str, packages: Sequence[Package], tag: str, npm_prefix: str | None
) -> None:
    names = " ".join(map(str, packages))
    log.warning(f"Building an image with {names}. This happens once.")
    by_kind: dict[str, list[str]] = {}
    for package in packages:
        by_kind.setdefault(package.kind, []).append(package.requirement)
    # apt supplies pip and npm to an image that lacks them.
    mirrors = read_mirrors({"apt", *by_kind})
    if npm_prefix and "npm" in mirrors:
        mirrors["npm"].env["npm_config_prefix"] = npm_prefix
    request = {**mirror_request(mirrors), "packages": by_kind}
    build = Build(names, f"Cannot add {names} to the image.", installer_source(), request)
    make_image(engine, base_id, build, tag)


def mirror_request(mirrors: Mapping[str, Mirror]) -> dict[str, Any]:
    return {
        "env": {kind: mirror.env for kind, mirror in mirrors.items()},
        "files": {path: text for each in mirrors.values() for path, text in each.files.items()},
        "secrets": [secret for mirror in mirrors.values() for secret in mirror.secrets],
    }


def make_image(engine: Engine, base_id: str, build: Build, tag: str) -> None:
    """Make the image `tag` from a base image, or raise and leave nothing behind."""
    with ExitStack() as cleanup, engine_errors("build the image"):
        config = _container_config(base_id, build.label)
        container = engine.api.create_container_from_config(config)["Id"]  # type: ignore[no-untyped-call]
        cleanup.callback(_remove, engine, container)
        connection = _start(engine, container, cleanup)
        connection.settimeout(BUILD_TIMEOUT)
        request = {**build.request, "timeout": BUILD_TIMEOUT}
        connection.sendall(f"{json.dumps(build.source)}\n{json.dumps(request)}\n".encode())
        for block in build.attachment:
            connection.sendall(block)
        _follow(_lines(connection), build)
        log.warning(f"  Saving it as {tag}")
        _commit(engine, container, base_id, tag, build.env)


def _container_config(base_id: str, label: str) -> dict[str, Any]:
    return {
        "Image": base_id,
        "Labels": {PACKAGES_LABEL: label},
        "User": "0:0",
        "Entrypoint": ["python3", "-I", "-S", "-c"],
        "Cmd": [_BOOTSTRAP],
        "Healthcheck": {"Test": ["NONE"]},
        "Hostname": "lockedroom",
        # The container ends with its stream, and so with this process, however that dies.
        "OpenStdin": True,
        "StdinOnce": True,
        "AttachStdin": True,
        "AttachStdout": True,
        "AttachStderr": True,
        "HostConfig": {
            "AutoRemove": True,
            # An engine that runs only sandboxes may have no bridge.
            "NetworkMode": "host",
            "CapDrop": ["ALL"],
            "CapAdd": _CAPABILITIES,
            "SecurityOpt": ["no-new-privileges"],
            # Podman's own defaults can be refused.
            "Ulimits": [{"Name": name, "Soft": 4096, "Hard": 4096} for name in ("nofile", "nproc")],
            # Output is not yet redacted, so the engine must not store it.
            "LogConfig": {"Type": "none"},
        },
    }


def _start(engine: Engine, container: str, cleanup: ExitStack) -> socket.socket:
    """Start the container, and return the socket of its stdin and its output."""
    try:
        connection = cleanup.enter_context(engine.api.attached(container))
        engine.api.start(container)
    except APIError as error:
        if "python3" in reason(error):
            raise InputError(
                "--with and --setup need python3 on the image's PATH. Choose another --image."
            ) from None
        raise
    return connection


def _lines(connection: socket.socket) -> Iterator[bytes]:
    """Yield the container's output by lines."""
    pending = b""
    with connection.makefile("rb") as stream:
        while len(header := stream.read(_PACKET.size)) == _PACKET.size:
            *lines, pending = (pending + stream.read(*_PACKET.unpack(header))).split(b"\n")
            yield from lines


def _follow(lines: Iterator[bytes], build: Build) -> None:
    """Show the installer's progress, and return only if it reports success."""
    recent: deque[str] = deque(maxlen=10)
    for line in lines:
        kind, text = _event(line)
        text = printable(redact(text, build.request["secrets"]))
        if kind == "done":
            return
        if kind == "failed":
            raise InputError("\n".join([build.failure, *recent, text]))
        if kind == "step":
            recent.clear()
        elif text and not text.startswith(_ROUTINE):
            recent.append(f"  {shorten(text, 300)}")
        is_progress = kind == "step" or text.startswith(_PROGRESS)
        (log.warning if is_progress else log.debug)(f"  {shorten(text, 96)}")
    remedy = f"It needs Python 3.8 or later in the image, and may take {BUILD_TIMEOUT} s at most."
    raise SandboxError("\n".join([f"The build with {build.label} ended early.", *recent, remedy]))


def _event(line: bytes) -> tuple[str, str]:
    try:
        ((kind, text),) = json.loads(line).items()
    except (ValueError, AttributeError):
        return "output", line.decode(errors="replace")
    return kind, str(text)


def _commit(engine: Engine, container: str, base_id: str, tag: str, env: Mapping[str, str]) -> None:
    # Another user may have built it meanwhile. Taking the tag would leave theirs with no name.
    if engine.find_image(tag):
        return
    # Docker ignores an empty entry point here, and would keep the installer's.
    changes = ["USER 65534:65534", 'ENTRYPOINT ["env"]', 'CMD ["bash"]']
    changes += [f"ENV {name}={json.dumps(value)}" for name, value in env.items()]
    # Podman can copy its own proxy variables, with their passwords, into a container.
    base = engine.find_image(base_id) or {}
    inherited = (base.get("Config") or {}).get("Env") or ()
    for entry in engine.api.inspect_container(container)["Config"].get("Env") or ():
        name = entry.partition("=")[0]
        if name.lower().endswith("_proxy") and entry not in inherited:
            changes.append(f'ENV {name}=""')
    repository, _, version = tag.partition(":")
    # The engine is silent until it has written the whole layer.
    engine.api.timeout = BUILD_TIMEOUT
    try:
        engine.api.commit(container, repository, version, pause=False, changes="\n".join(changes))
    finally:
        engine.api.timeout = TIMEOUT


def _remove(engine: Engine, container: str) -> None:
    """Return once the container is gone. The engine may be removing it already."""
    with suppress(*ENGINE_FAILURES):
        engine.api.remove_container(container, v=True, force=True)
        return
    with suppress(*ENGINE_FAILURES):
        engine.api.wait(container, timeout=60, condition="removed")
