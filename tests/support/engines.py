"""Private engines, started beside the machine's own. They need root on Debian or Ubuntu."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import docker

from lockedroom.shells.docker.image import default_tag
from tests.support.helpers import ROOT, eventually

DOCKER_26 = ROOT / ".engines" / "docker-26"
NO_NETWORK = "--bridge=none --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false"


class PrivateEngine:
    def __init__(self, folder, command, path=None):
        self.folder, self._command, self._path = folder, command, path
        self.address = f"unix://{folder}/api.sock"

    def start(self):
        env = os.environ | {"PATH": ":".join(filter(None, [self._path, os.environ["PATH"]]))}
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(self._command, env=env, stdout=log, stderr=log)
        self.api = eventually(self._connect, 60)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def _connect(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()[-2000:]
        with suppress(docker.errors.DockerException):
            return docker.APIClient(self.address, timeout=300)


def dockerd(folder, *flags, program="dockerd"):
    (folder / "daemon.json").write_text("{}")
    own = {
        "host": "api.sock",
        "data-root": "data",
        "exec-root": "exec",
        "pidfile": "pid",
        "config-file": "daemon.json",
    }
    paths = [
        f"--{flag}={'unix://' * (flag == 'host')}{folder / name}" for flag, name in own.items()
    ]
    return [str(program), *paths, *NO_NETWORK.split(), "--shutdown-timeout=1", *flags]


def docker_26(folder):
    if not DOCKER_26.exists():
        DOCKER_26.parent.mkdir(exist_ok=True)
        extract = [
            "mmdebstrap",
            "--variant=extract",
            "--include=docker.io,docker-compose,docker-cli",
        ]
        subprocess.run([*extract, "trixie", DOCKER_26], check=True, capture_output=True)
    programs = DOCKER_26 / "usr/sbin"
    proxy = f"--userland-proxy-path={programs}/docker-proxy"
    return PrivateEngine(folder, dockerd(folder, proxy, program=programs / "dockerd"))


def gvisor(folder):
    command = dockerd(folder)
    runtime = f'{{"path": "{shutil.which("runsc")}", "runtimeArgs": ["--network=none"]}}'
    (folder / "daemon.json").write_text(f'{{"runtimes": {{"runsc": {runtime}}}}}')
    return PrivateEngine(folder, command)


def podman(folder):
    own = [f"--root={folder}/data", f"--runroot={folder}/run", f"--tmpdir={folder}/tmp"]
    without_systemd = ["--cgroup-manager=cgroupfs", "--events-backend=file", "--runtime=runc"]
    service = ["system", "service", "--time=0", f"unix://{folder}/api.sock"]
    return PrivateEngine(folder, ["podman", *own, *without_systemd, *service])


ENGINES = {"docker-26": docker_26, "podman": podman, "runsc": gvisor}


@contextmanager
def running(make):
    """Start an engine, and give it the default engine's sandbox image."""
    # Not pytest's folder, whose path is too long for the engines' sockets.
    folder = Path(tempfile.mkdtemp(prefix="lr-"))
    engine = make(folder)
    image = b"".join(docker.from_env().api.get_image(default_tag()))
    engine.start()
    try:
        list(engine.api.load_image(image))
        yield engine
    finally:
        engine.stop()
        mounts = [line.split()[1] for line in Path("/proc/mounts").read_text().splitlines()]
        for mount in sorted((m for m in mounts if m.startswith(f"{folder}/")), reverse=True):
            subprocess.run(["umount", "--lazy", mount], check=False)
        shutil.rmtree(folder, ignore_errors=True)
