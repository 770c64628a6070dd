"""Building the command that starts each emulator's worker, and installing just-bash."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs

from lockedroom.common.errors import InputError, SandboxError
from lockedroom.common.settings import SandboxSettings

JUST_BASH_VERSION = "3.6.0"
OLDEST_NODE = (20, 19)
_HERE = Path(__file__).parent


def worker_command(settings: SandboxSettings) -> list[str]:
    """Return the command that starts the emulator's worker process.

    Raises InputError if Node.js or just-bash must be installed first.
    """
    if settings.shell == "bashkit":
        return [sys.executable, "-P", str(_HERE / "bashkit_worker.py")]
    node = _node()
    if not is_just_bash_installed():
        raise InputError("just-bash is not installed. Run: lockedroom install just-bash")
    heap = f"--max-old-space-size={max(settings.memory >> 20, 128)}"
    return [
        node,
        heap,
        str(_HERE / "just_bash_worker.mjs"),
        str(_install_folder() / "node_modules/just-bash"),
    ]


def is_just_bash_installed() -> bool:
    return (_install_folder() / "installed").exists()


def install_just_bash() -> Path:
    _node()
    if not is_just_bash_installed():
        flags = ["--ignore-scripts", "--omit=optional", "--no-audit", "--no-fund", "--save-exact"]
        command = [
            "npm",
            "install",
            "--prefix",
            str(_install_folder()),
            *flags,
            f"just-bash@{JUST_BASH_VERSION}",
        ]
        try:
            _install_folder().mkdir(parents=True, exist_ok=True)
            subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True
            )
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}. Is npm installed?") from None
        except subprocess.CalledProcessError as error:
            raise SandboxError(
                f"npm could not install just-bash:\n{error.stderr[-1000:]}"
            ) from None
        (_install_folder() / "installed").touch()
    return _install_folder()


def _install_folder() -> Path:
    return platformdirs.user_data_path("lockedroom") / f"just-bash-{JUST_BASH_VERSION}"


def _node() -> str:
    needed = "just-bash needs Node.js {}.{} or later".format(*OLDEST_NODE)
    remedy = "Install it, or use --shell bashkit, which needs nothing more."
    if shutil.which("node") is None:
        raise InputError(f"{needed}, and there is no node on the PATH. {remedy}")
    # The real program's path, since a version manager's shim fails in an empty environment.
    asked = ["node", "--print", "process.versions.node + ' ' + process.execPath"]
    version, _, path = (
        subprocess.run(asked, capture_output=True, text=True).stdout.strip().partition(" ")
    )
    if tuple(map(int, re.findall(r"\d+", version))) < OLDEST_NODE:
        raise InputError(f"{needed}, and this is {version or 'broken'}. {remedy}")
    return path
