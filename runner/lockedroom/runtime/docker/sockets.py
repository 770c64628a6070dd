"""Where engines listen on this machine, and how to start one that is not listening."""

import os
import shutil
import sys
from pathlib import Path

SYSTEM_DOCKER = "unix:///var/run/docker.sock"
SYSTEM_PODMAN = "unix:///run/podman/podman.sock"
# Debian keeps dockerd off an ordinary user's PATH.
_DOCKER_DAEMONS = ("dockerd", "/usr/sbin/dockerd")
_DESKTOP_ENGINES = {
    "/Applications/Docker.app/Contents/MacOS/Docker": "open Docker Desktop",
    "colima": "colima start",
    "orb": "orb start",
}
_START_SYSTEM_DOCKER = "sudo systemctl start docker"
_START_SYSTEM_PODMAN = "sudo systemctl enable --now podman.socket"
_START_USER_DOCKER = "systemctl --user start docker"
_START_USER_PODMAN = "systemctl --user enable --now podman.socket"


def usual_addresses() -> list[str]:
    """Return the sockets to try, in order, when the user has chosen none."""
    own = [address for address in _user_sockets() if _is_own(address)]
    return [SYSTEM_DOCKER, *own, *([SYSTEM_PODMAN] if os.geteuid() == 0 else [])]


def way_to_start(address: str) -> str | None:
    """Return the command that starts the engine behind a well-known socket."""
    ways = {**_user_sockets(), SYSTEM_PODMAN: _START_SYSTEM_PODMAN}
    # A context may spell the scheme as http+unix.
    return ways.get(address.removeprefix("http+"))


def ways_to_start_rootless() -> list[str]:
    """Return a command for each rootless engine that is installed."""
    if sys.platform != "linux" or os.geteuid() == 0:
        return []
    config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    ways = []
    if os.path.exists(Path(config, "systemd/user/docker.service")):
        ways.append(_START_USER_DOCKER)
    if shutil.which("podman"):
        ways.append(_START_USER_PODMAN)
    return ways


def ways_to_start_any() -> list[str]:
    """Return a command for each engine that is installed."""
    ways = ways_to_start_rootless()
    if _START_USER_DOCKER not in ways and any(map(shutil.which, _DOCKER_DAEMONS)):
        ways.append(_START_SYSTEM_DOCKER)
    if _START_USER_PODMAN not in ways and shutil.which("podman"):
        ways.append(_START_SYSTEM_PODMAN if sys.platform == "linux" else "podman machine start")
    return ways + [way for program, way in _DESKTOP_ENGINES.items() if shutil.which(program)]


def _user_sockets() -> dict[str, str]:
    # sudo and cron leave the variable out.
    folder = Path(os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.geteuid()}")
    return {
        f"unix://{folder / 'docker.sock'}": _START_USER_DOCKER,
        f"unix://{folder / 'podman/podman.sock'}": _START_USER_PODMAN,
    }


def _is_own(address: str) -> bool:
    """The engine is trusted with the case, so another user's is never picked unasked."""
    try:
        return os.stat(address.removeprefix("unix://")).st_uid == os.geteuid()
    except OSError:
        return False
