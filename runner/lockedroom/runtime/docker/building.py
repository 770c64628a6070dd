"""Pulling an image, and building the default one."""

import io
import queue
import shutil
import subprocess
import tempfile
import threading
from collections import deque
from pathlib import Path
from typing import Any

from lockedroom.common.errors import SandboxError
from lockedroom.common.logs import log
from lockedroom.runtime.docker.engine import ENGINE_FAILURES, Engine, engine_errors, reason
from lockedroom.runtime.docker.logins import registry_login

PUBLIC_BASE = "docker.io/library/debian:bookworm-slim"
LOCAL_BASE = "lockedroom-base:bookworm"
# A registry that is reachable answers sooner. Once it has, a slow download is waited for.
FIRST_ANSWER_TIMEOUT = 8
DOWNLOAD_TIMEOUT = 120


class NoBaseImage(SandboxError):
    """It cannot be pulled, and mmdebstrap is not there to make one."""


def build(engine: Engine, dockerfile: bytes, tag: str) -> None:
    base = _ensure_base(engine)
    log.warning("Building the sandbox image. This happens once and takes under a minute.")
    last_lines: deque[str] = deque(maxlen=8)
    with engine_errors("build the image"):
        for event in engine.api.build(
            fileobj=io.BytesIO(dockerfile),
            tag=tag,
            buildargs={"BASE": base},
            # An engine that runs only sandboxes may have no bridge.
            network_mode="host",
            rm=True,
            forcerm=True,
            decode=True,
        ):
            if failure := _failure_in(event):
                raise SandboxError(
                    "\n".join(["The image did not build:", *last_lines, failure])
                    + "\nCheck that this machine reaches Debian's packages, or pass --image."
                )
            for line in event.get("stream", "").splitlines():
                last_lines.append(line)
                is_progress = line.startswith(("Step ", "STEP ", "Fetched "))
                (log.warning if is_progress else log.debug)(f"  {line[:90]}")


def _ensure_base(engine: Engine) -> str:
    for base in (PUBLIC_BASE, LOCAL_BASE):
        if engine.find_image(base):
            return base
    failure = pull(engine, PUBLIC_BASE)
    if failure is None:
        return PUBLIC_BASE
    if not shutil.which("mmdebstrap"):
        raise NoBaseImage(
            f"Cannot pull Debian's image ({failure}). Let the engine reach its registry, "
            "or install mmdebstrap so that an equivalent can be made here."
        )
    log.warning("Making an equivalent of Debian's image with mmdebstrap.")
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "base.tar")
        command = ["mmdebstrap", "--variant=minbase", "bookworm", str(root)]
        made = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if made.returncode:
            raise SandboxError(
                f"mmdebstrap failed:\n{made.stderr[-800:]}\n"
                "Check that this machine reaches Debian's packages, or pass --image."
            )
        with engine_errors("import the base image"):
            # The tag goes in the name, since Podman 4 ignores a separate one.
            engine.api.import_image_from_file(str(root), LOCAL_BASE)
    return LOCAL_BASE


def pull(engine: Engine, name: str) -> str | None:
    """Return why the pull failed, or None. docker-py puts no time limit on one."""
    log.warning(f"Pulling {name}.")
    events: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()

    def download() -> None:
        try:
            login = registry_login(name)
            for event in engine.api.pull(name, auth_config=login, stream=True, decode=True):
                events.put(event)
        except ENGINE_FAILURES as error:
            events.put({"error": reason(error)})
        events.put(None)

    threading.Thread(target=download, daemon=True).start()
    timeout = FIRST_ANSWER_TIMEOUT
    try:
        while (event := events.get(timeout=timeout)) is not None:
            if failure := _failure_in(event):
                return failure
            timeout = DOWNLOAD_TIMEOUT
    except queue.Empty:
        return f"no answer in {timeout} s"
    return None


def _failure_in(event: dict[str, Any]) -> str | None:
    """Return the error in a build's or a pull's event. `error` is deprecated from API 1.48."""
    detail = event.get("errorDetail") or {}
    if not detail and not event.get("error"):
        return None
    return str(detail.get("message") or event.get("error") or detail).strip()
