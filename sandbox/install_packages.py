"""Install packages in a container, which the host then commits as an image.

The request is one line of JSON on stdin. Each line of stdout is a JSON event: `step`, `output`,
and at last `failed` or `done`. The program ends when stdin does, so it cannot outlive its host.
"""

from __future__ import annotations

import json
import mmap
import os
import re
import shutil
import stat
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, Callable, Iterator

WORK = Path("/var/tmp/lockedroom-build")
# A shorter password could be in some package's files by chance.
MIN_SECRET_LENGTH = 12
ENV = {
    "HOME": str(WORK),
    "TMPDIR": str(WORK),
    "DEBIAN_FRONTEND": "noninteractive",
    # Debian's pip then installs under /usr/local, and leaves apt's files alone. Unlike a virtual
    # environment, that needs no change to PATH.
    "PIP_BREAK_SYSTEM_PACKAGES": "1",
    "PIP_ROOT_USER_ACTION": "ignore",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_CACHE_DIR": "1",
    "PIP_NO_INPUT": "1",
    "npm_config_cache": str(WORK / "npm"),
    "npm_config_update_notifier": "false",
}


class Failed(Exception):
    """The build cannot go on. The message gives the cause and the remedy."""


def main() -> None:
    serve(build, "installer")


def serve(job: Callable[[dict[str, Any]], None], name: str) -> None:
    """Run `job` on the host's request, within its time limit, and report how it ended."""
    request = json.loads(sys.stdin.buffer.readline())
    threading.Timer(request["timeout"], os._exit, [1]).start()
    try:
        job(request)
    except (Failed, OSError) as error:
        report("failed", str(error))
    except BaseException as error:
        report("failed", f"The {name} crashed: {error!r}")
    else:
        report("done", "")


def exit_with_stdin() -> None:
    sys.stdin.buffer.read()
    os._exit(0)


def report(kind: str, text: str) -> None:
    print(json.dumps({kind: text}), flush=True)


def build(request: dict[str, Any]) -> None:
    threading.Thread(target=exit_with_stdin).start()
    os.umask(0o022)
    WORK.mkdir(parents=True)
    began = WORK.stat().st_ctime
    for name, content in request["files"].items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(content, encoding="utf-8")
    wanted, env = request["packages"], request["env"]
    from_apt = wanted.get("apt", [])
    if "pip" in wanted and not succeeds("python3", "-m", "pip", "--version"):
        from_apt.append("python3-pip")
    if "npm" in wanted and not shutil.which("npm"):
        from_apt.append("npm")
    if from_apt:
        install_with_apt(from_apt, env["apt"])
    if "pip" in wanted:
        install_with_pip(wanted["pip"], env["pip"])
    if "npm" in wanted:
        install_with_npm(wanted["npm"], env["npm"])
    shutil.rmtree(WORK)
    refuse_secrets(request["secrets"], began)


def install_with_apt(names: list[str], env: dict[str, str]) -> None:
    if not shutil.which("apt-get"):
        raise Failed(
            f"The image has no apt-get with which to install {', '.join(names)}. "
            "Use an image that is based on Debian or Ubuntu, or one that has this already."
        )
    report("step", f"Installing with apt: {' '.join(names)}")
    (WORK / "lists/partial").mkdir(parents=True)
    (WORK / "cache/archives/partial").mkdir(parents=True)
    options = {
        "Dir::State::lists": WORK / "lists",
        "Dir::Cache": WORK / "cache",
        # Otherwise an unknown name with a dot in it is taken for a regular expression.
        "APT::Cmd::Pattern-Only": "true",
        "Dpkg::Use-Pty": "false",
        **mirrored_sources(env),
    }
    apt = ["apt-get", *(f"--option={name}={value}" for name, value in options.items())]
    run("apt", [*apt, "update"], env)
    run("apt", [*apt, "install", "-y", "--no-install-recommends", "--no-remove", "--", *names], env)


def mirrored_sources(env: dict[str, str]) -> dict[str, Path]:
    """Copy the image's sources with the user's mirrors for Debian's, and return apt's options."""
    folder = Path(env["APT_CONFIG"]).with_name("sources")
    folder.mkdir()
    mirrors = {
        "debian": env.get("LOCKEDROOM_APT_MIRROR"),
        "debian-security": env.get("LOCKEDROOM_APT_SECURITY_MIRROR"),
    }
    for source in (Path("/etc/apt/sources.list"), *Path("/etc/apt/sources.list.d").glob("*")):
        if source.is_file():
            text = re.sub(
                r"https?://[^/\s]+/(debian|debian-security)/?(?=\s)",
                lambda match: mirrors[match[1]] or match[0],
                source.read_text(encoding="utf-8"),
            )
            (folder / source.name).write_text(text, encoding="utf-8")
    return {"Dir::Etc::sourcelist": Path(os.devnull), "Dir::Etc::sourceparts": folder}


def install_with_pip(requirements: list[str], env: dict[str, str]) -> None:
    report("step", f"Installing with pip: {' '.join(requirements)}")
    run("pip", ["python3", "-m", "pip", "install", "--progress-bar=off", "--", *requirements], env)
    if not shutil.which("python"):
        Path(sys.executable).with_name("python").symlink_to(sys.executable)


def install_with_npm(names: list[str], env: dict[str, str]) -> None:
    report("step", f"Installing with npm: {' '.join(names)}")
    run("npm", ["npm", "install", "--global", "--no-audit", "--no-fund", "--", *names], env)
    # Node looks in every folder above a script, so this lets any script import the packages.
    if not os.path.lexists("/node_modules"):
        root = subprocess.check_output(["npm", "root", "--global"], env={**os.environ, **ENV})
        os.symlink(root.strip(), b"/node_modules")


def succeeds(*command: str) -> bool:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0


def run(tool: str, command: list[str], env: dict[str, str]) -> None:
    with subprocess.Popen(
        command,
        cwd=WORK,
        env={**os.environ, **ENV, **env},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            report("output", line.rstrip())
    if process.returncode:
        raise Failed(
            f"{tool} failed with status {process.returncode}. Check the names and versions given "
            f"to --with, and that the engine reaches {tool}'s packages or your mirror of them."
        )


def refuse_secrets(secrets: list[str], since: float) -> None:
    """Fail if a new file holds a secret. An install script can save the settings that it sees."""
    needles = [each.encode() for each in secrets if len(each) >= MIN_SECRET_LENGTH]
    if not needles:
        return
    report("step", "Checking that no credential was saved")
    for path in files_changed(since):
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            if any(content.find(needle) >= 0 for needle in needles):
                raise Failed(
                    f"A credential from your mirror settings was saved in {path}, so the image "
                    "was not kept. Leave out that package, or use a mirror that needs no login."
                )


def files_changed(since: float) -> Iterator[Path]:
    for parent, folders, names in os.walk("/"):
        folders[:] = [name for name in folders if not os.path.ismount(Path(parent, name))]
        for path in (Path(parent, name) for name in names):
            status = path.lstat()
            if status.st_ctime >= since and status.st_size and stat.S_ISREG(status.st_mode):
                yield path


if __name__ == "__main__":
    main()
