"""Run a project's set-up command in a container, which the host then commits as an image.

The request and the events are as in install_packages.py. A tar of the project follows the request.
The image keeps none of the project's own files, only those that the command added.
"""

from __future__ import annotations

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tarfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, Iterator

from install_packages import ENV, WORK, Failed, exit_with_stdin, refuse_secrets, report, serve

PROJECT = Path("/workspace")
KEPT = Path("/opt/lockedroom")
PIP = '#!/bin/sh\nexec "$(dirname "$0")/python" -m pip "$@"\n'
NAMES_SHOWN = 5


def main() -> None:
    serve(set_up, "set-up")


def set_up(request: dict[str, Any]) -> None:
    os.umask(0o022)
    WORK.mkdir(parents=True)
    began = WORK.stat().st_ctime
    shutil.rmtree(PROJECT, ignore_errors=True)
    PROJECT.mkdir()
    with tarfile.open(fileobj=sys.stdin.buffer, mode="r|") as archive:
        archive.extractall(PROJECT)
    threading.Thread(target=exit_with_stdin).start()
    for name, content in request["files"].items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content, encoding="utf-8")
    variables = request["variables"]
    environment = Path(variables["VIRTUAL_ENV"])
    make_environment(environment, variables["PATH"])
    original = {path: stamp(path) for path in walk(PROJECT)}
    mirrors = {name: value for each in request["env"].values() for name, value in each.items()}
    run(request["command"], {**mirrors, **variables, "npm_config_prefix": str(environment)})
    refuse_copy_of_project(environment)
    keep_additions(original)
    shutil.rmtree(PROJECT)
    shutil.rmtree(WORK)
    subprocess.run(["chmod", "-R", "a+rX", KEPT], check=True)
    refuse_secrets(request["secrets"], began)


def make_environment(folder: Path, search_path: str) -> None:
    """Give the project a virtual environment, so that it cannot change the agent's own packages."""
    venv = [sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", str(folder)]
    subprocess.run(venv, check=True)
    for name in ("pip", "pip3"):
        (folder / "bin" / name).write_text(PIP)
        (folder / "bin" / name).chmod(0o755)
    # Some agents run their commands in a login shell, which resets PATH.
    Path("/etc/profile.d").mkdir(exist_ok=True)
    Path("/etc/profile.d/lockedroom.sh").write_text(f"PATH={shlex.quote(search_path)}\n")


def run(command: str, env: dict[str, str]) -> None:
    ours = {
        "PYTHONDONTWRITEBYTECODE": "1",
        "UV_PYTHON_INSTALL_DIR": str(KEPT / "python"),
        "UV_COMPILE_BYTECODE": "1",
        "npm_config_audit": "false",
        "npm_config_fund": "false",
    }
    with subprocess.Popen(
        ["bash", "-c", command],
        cwd=PROJECT,
        env={**os.environ, **ENV, **ours, **env},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        ending = threading.Thread(target=end_the_rest, args=(process,))
        ending.start()
        for line in process.stdout or ():
            report("output", line.rstrip())
        ending.join()
    if process.returncode:
        raise Failed(f"It exited with status {process.returncode}. Correct --setup.")


def end_the_rest(process: subprocess.Popen[str]) -> None:
    """End what the command left running in this container. It still holds the credentials."""
    process.wait()
    with suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)


def refuse_copy_of_project(environment: Path) -> None:
    for path in environment.glob("lib/*/site-packages/*.dist-info/direct_url.json"):
        origin = json.loads(path.read_bytes())
        is_editable = origin.get("dir_info", {}).get("editable")
        if origin["url"].rstrip("/") == PROJECT.as_uri() and not is_editable:
            raise Failed(
                "It installed a copy of the project, so tests would not see the agent's changes. "
                "Use `pip install -e .`"
            )


def keep_additions(original: dict[Path, int]) -> None:
    """Move what is new in the project to where each sandbox copies it from, and list it."""
    added = [
        path
        for folder in (PROJECT, *original)
        if folder.is_dir() and not folder.is_symlink()
        for path in folder.iterdir()
        if path not in original and path.name != ".git"
    ]
    changed = sorted(str(p.relative_to(PROJECT)) for p in original if stamp(p) != original[p])
    if changed:
        report("step", f"Its changes to your files are dropped: {', '.join(changed[:NAMES_SHOWN])}")
    (KEPT / "installed").mkdir()
    names = [str(path.relative_to(PROJECT)) for path in added]
    for name in names:
        target = KEPT / "installed" / name
        target.parent.mkdir(parents=True, exist_ok=True)
        (PROJECT / name).rename(target)
    (KEPT / "installed.json").write_text(json.dumps(names))


def walk(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name != ".git":
            yield path
            if path.is_dir() and not path.is_symlink():
                yield from walk(path)


def stamp(path: Path) -> int:
    """Return a number that changes if a file is written or deleted."""
    return path.stat().st_mtime_ns if path.is_file() else 0


if __name__ == "__main__":
    main()
