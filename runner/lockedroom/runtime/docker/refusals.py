"""Reading why an engine refused to start a sandbox, and saying what to do about it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from lockedroom.common.errors import InputError, LockedRoomError, SandboxError
from lockedroom.common.settings import LimitName, SandboxSettings
from lockedroom.runtime.docker.engine import Engine

IMAGE_NEEDS = "An image needs bash and Python 3.8 or later (as python3) on its PATH."
_CONTROLLERS: dict[str, LimitName] = {"cpu": "cpus", "memory": "memory", "pids": "pids"}
# crun names the controller, or like runc the file that it could not write.
_NO_CONTROLLER = re.compile(
    r"controller \W?(cpu|memory|pids)\W? is not available"
    r"|\b(cpu|memory|pids)\.(?:swap\.)?max\b.*(?:no such file|permission denied)",
    re.IGNORECASE,
)
_ABOUT_A_BIND = re.compile(r"\bbind\b|mounts denied|mount source path|not shared", re.IGNORECASE)


class CaseNotVisible(SandboxError):
    """The container does not see the files that the host sees."""


def refused_limit(said: str) -> LimitName | None:
    """Return the limit whose cgroup controller the engine says it lacks."""
    match = _NO_CONTROLLER.search(said)
    return _CONTROLLERS[(match[1] or match[2]).lower()] if match else None


def limit_remedy(limit: LimitName, *, rootless: bool) -> str:
    if limit == "scratch":
        fix = "Check that the engine honours a tmpfs's size"
    elif rootless:
        fix = (
            "A rootless engine needs cgroup v2, and `Delegate=cpu memory pids` under [Service] in "
            "/etc/systemd/system/user@.service.d/delegate.conf. Add that and reboot"
        )
    else:
        fix = "Enable that cgroup controller on the engine's machine"
    return f"{fix}, or accept the risk with --waive-limit {limit}."


def explain(
    said: str, engine: Engine, settings: SandboxSettings, image: str, binds: Mapping[str, Path]
) -> LockedRoomError | None:
    """Return the error for a refusal whose cause is known. `said` is the engine's message."""
    if limit := refused_limit(said):
        remedy = limit_remedy(limit, rootless=engine.is_rootless)
        return SandboxError(
            f"The engine cannot enforce the {limit} limit, as it lacks that cgroup controller. "
            + remedy
        )
    if "not a directory" in said.lower():
        # The longest first, since one path may be the start of another.
        for path in sorted(settings.writable, key=len, reverse=True):
            if re.search(rf"[\"'`]/?{re.escape(path[1:])}[\"'`]", said):
                return InputError(
                    f"--writable cannot be '{path}': in the image {image}, that is a file or lies "
                    "below one. Name a folder, or a path that the image does not have."
                )
    if re.search(r"\Wpython3\W+(executable file )?not found|finding executable \W+python3", said):
        return SandboxError(f"{image} has no python3. {IMAGE_NEEDS}")
    if any(_is_about_bind(said, engine, root, path) for path, root in binds.items()):
        return CaseNotVisible(f"The engine refused to mount the case: {said}")
    return None


@contextmanager
def explaining_snap(engine: Engine) -> Iterator[None]:
    """Name the cause when Docker's snap fails. It shows only as the first program's error."""
    try:
        yield
    except SandboxError as error:
        if "operation not permitted" in str(error).lower() and engine.is_snap:
            raise SandboxError(
                "Docker's snap cannot start a container with no-new-privileges, which the sandbox "
                "needs. Use the apt package: sudo snap remove docker && sudo apt install docker.io "
                "(the snap's images and volumes do not carry over)."
            ) from error
        raise


def _is_about_bind(said: str, engine: Engine, root: Path, path: str) -> bool:
    if str(root) in said or path[1:] in said or _ABOUT_A_BIND.search(said):
        return True
    # Podman reads a mount as a line of CSV, and its complaint may name neither path.
    is_oddly_spelled = re.search(r'[,"\n]', str(root)) is not None
    return engine.is_podman and is_oddly_spelled and "OCI" not in said
