"""Everything that the engine is told about a sandbox. docs/security.md says how each is tested."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from lockedroom.common.settings import CONTROL_FOLDER, WORKSPACE, LimitName, SandboxSettings
from lockedroom.runtime.docker.engine import Engine

LABEL = "lockedroom.run"
HOST_NAME = "lockedroom"
NOBODY = 65534
CPU_PERIOD = 100_000
SHARED_MEMORY = 16 << 20
CONTROL_SIZE = 8 << 20


def container_policy(
    settings: SandboxSettings,
    *,
    run_id: str,
    image: str,
    image_volumes: Iterable[str],
    case_mounts: Mapping[str, dict[str, Any]],
    bootstrap: str,
    engine: Engine,
    without: Collection[LimitName] = (),
) -> dict[str, Any]:
    """Return the body of the Docker API's create request.

    `without` names the waived limits that the engine has refused.
    """
    is_podman = engine.is_podman
    scratch = f"rw,exec,nosuid,nodev,size={settings.scratch}"
    if is_podman:
        # Podman would otherwise fill it with what the image has there.
        scratch += ",notmpcopyup"
    # `cp -a`, tar and git need the folder itself to belong to the user.
    owner = "U" if is_podman else f"uid={NOBODY},gid={NOBODY}"
    mounts = [{**mount, "Target": path, "ReadOnly": True} for path, mount in case_mounts.items()]
    file_size = []
    if settings.workspace_disk:
        # With no name, the engine removes it along with the container.
        options = {"NoCopy": True, "Labels": {LABEL: run_id}}
        mounts.append({"Type": "volume", "Target": WORKSPACE, "VolumeOptions": options})
        # The kernel bounds each file. The supervisor watches their sum.
        largest = max(settings.workspace_disk, settings.scratch, CONTROL_SIZE)
        file_size.append({"Name": "fsize", "Soft": largest, "Hard": largest})
    tmpfs = {
        # An image's VOLUME would be writable space on the host's disk, with no limit.
        **{
            path: "ro,size=4096"
            for path in image_volumes
            if path not in {m["Target"] for m in mounts}
        },
        # Podman would make it writable, beside a read-only root.
        "/var/tmp": "ro,size=4096",
        **dict.fromkeys(settings.memory_folders, f"{scratch},mode=755,{owner}"),
        "/tmp": f"{scratch},mode=1777",
        CONTROL_FOLDER: f"rw,noexec,nosuid,nodev,mode=1777,size={CONTROL_SIZE}",
    }
    limits: dict[LimitName, dict[str, int]] = {
        # Equal values mean no swap.
        "memory": {"Memory": settings.memory, "MemorySwap": settings.memory},
        "cpus": {"CpuPeriod": CPU_PERIOD, "CpuQuota": round(settings.cpus * CPU_PERIOD)},
        "pids": {"PidsLimit": settings.pids},
    }
    security = ["no-new-privileges"]
    # Only when there would be no filter: an administrator's own profile may be stricter.
    if engine.defaults_to_no_seccomp and not is_podman:
        security.append("seccomp=builtin")
    # Counted over every container of this user. Podman's own default can be refused. A rootless
    # engine cannot go above its user's limit, so there the supervisor lowers what it inherits.
    nproc = [] if engine.is_rootless else [{"Name": "nproc", "Soft": 32768, "Hard": 32768}]
    return {
        "Image": image,
        "Labels": {LABEL: run_id},
        # The image chooses none of these. -I -S: nor does its environment steer Python.
        "User": f"{NOBODY}:{NOBODY}",
        "Entrypoint": ["python3", "-I", "-S", "-X", "utf8", "-c"],
        "Cmd": [bootstrap],
        "Healthcheck": {"Test": ["NONE"]},
        "WorkingDir": "/",
        # Nothing comes from the host: no variables, no proxy settings, no random host name.
        "Env": [],
        "Hostname": HOST_NAME,
        # The container ends with its stream, and so with this process, however that dies.
        "OpenStdin": True,
        "StdinOnce": True,
        "AttachStdin": True,
        "AttachStdout": True,
        "AttachStderr": True,
        "Tty": False,
        "HostConfig": {
            "AutoRemove": True,
            "Runtime": settings.runtime or "",
            # The supervisor must be PID 1, which nothing inside can signal.
            "Init": False,
            # Loopback only, in a namespace of its own.
            "NetworkMode": "none",
            "ExtraHosts": [f"{HOST_NAME}:127.0.0.1"],
            "IpcMode": "private",
            # No privilege now, and no setuid program gives any. The engine's seccomp profile stays.
            "CapDrop": ["ALL"],
            "SecurityOpt": security,
            # Only the tmpfs mounts and a workspace can be written. They go with the container.
            "ReadonlyRootfs": True,
            "Mounts": mounts,
            "Tmpfs": tmpfs,
            "ShmSize": SHARED_MEMORY,
            **{
                key: value
                for name, fields in limits.items()
                if name not in without
                for key, value in fields.items()
            },
            "Ulimits": [
                # A core dump may be piped to a program on the host.
                {"Name": "core", "Soft": 0, "Hard": 0},
                {"Name": "nofile", "Soft": 4096, "Hard": 4096},
                *nproc,
                *file_size,
            ],
            # The default driver would copy all output to the host's disk, without rotation.
            "LogConfig": {"Type": "none"},
        },
    }
