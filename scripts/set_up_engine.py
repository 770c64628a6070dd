"""Make sure that a container engine is running and has the sandbox's image.

The Makefile calls this. A reachable engine is used as it is. One is installed or started only as
root on Debian or Ubuntu, and on a terminal only after asking.
"""

import os
import platform
import shutil
import subprocess
import sys
import time
from pathlib import Path

from lockedroom.common.errors import LockedRoomError, SandboxError
from lockedroom.runtime.docker.building import NoBaseImage
from lockedroom.runtime.docker.engine import Engine, EngineNotRunning, NoEngine, connect
from lockedroom.runtime.docker.image import ensure_image

DAEMON_LOG = Path("/var/log/lockedroom-dockerd.log")
# Sandboxes need no network, so the daemon is told not to change the host's networking.
DAEMON_FLAGS = "--bridge=none --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false"
PID_FILES = {
    "dockerd": Path("/var/run/docker.pid"),
    "containerd": Path("/var/run/docker/containerd/containerd.pid"),
}
START_TIMEOUT = 60


def main() -> None:
    try:
        engine = connect()
    except (NoEngine, EngineNotRunning):
        if os.environ.get("DOCKER_HOST") or not may_change_machine():
            raise
        engine = start_engine()
    try:
        ensure_image(engine)
    except NoBaseImage:
        if not may_change_machine():
            raise
        confirm("Debian's image cannot be pulled. Installing mmdebstrap, to make an equivalent.")
        install("mmdebstrap", "debian-archive-keyring")
        ensure_image(engine)


def may_change_machine() -> bool:
    if sys.platform != "linux" or os.geteuid() != 0 or not shutil.which("apt-get"):
        return False
    release = platform.freedesktop_os_release()
    return "debian" in f"{release['ID']} {release.get('ID_LIKE', '')}".split()


def start_engine() -> Engine:
    if shutil.which("dockerd"):
        confirm("No Docker daemon is running. Starting one on the default socket.")
    else:
        confirm("No Docker engine is installed. Installing docker.io with apt-get and starting it.")
        has_apparmor = Path("/sys/kernel/security/apparmor").exists()
        install("docker.io", *(["apparmor"] if has_apparmor else []))
    if Path("/run/systemd/system").exists():
        run("systemctl", "start", "docker")
    else:
        remove_stale_pid_files()
        with DAEMON_LOG.open("ab") as log:
            command = ["dockerd", *DAEMON_FLAGS.split()]
            subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                start_new_session=True,
            )
    deadline = time.monotonic() + START_TIMEOUT
    while True:
        try:
            return connect()
        except SandboxError:
            if time.monotonic() > deadline:
                raise SandboxError(
                    f"The daemon did not start. See {DAEMON_LOG} or the journal."
                ) from None
            time.sleep(0.2)


def remove_stale_pid_files() -> None:
    """Delete the pid files that a killed daemon left behind.

    A new daemon will not start while any process has the id in them.
    """
    for program, path in PID_FILES.items():
        try:
            command = Path("/proc", path.read_text().strip(), "cmdline").read_bytes()
        except OSError:
            command = b""
        if program.encode() not in command:
            path.unlink(missing_ok=True)


def confirm(plan: str) -> None:
    print(plan, file=sys.stderr)
    if sys.stdin.isatty() and input("Go ahead? [y/N] ").strip().lower() not in ("y", "yes"):
        raise SandboxError("Nothing was changed. Start an engine yourself, then try again.")


def install(*packages: str) -> None:
    run("apt-get", "update", "-qq")
    run("apt-get", "install", "-qq", "--yes", "--no-install-recommends", *packages)


def run(*command: str) -> None:
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    done = subprocess.run(
        command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        raise SandboxError(f"`{' '.join(command)}` failed:\n{done.stderr[-2000:]}")


if __name__ == "__main__":
    try:
        main()
    except LockedRoomError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
    except (KeyboardInterrupt, EOFError):
        sys.exit(130)
