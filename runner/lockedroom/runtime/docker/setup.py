"""Running a project's `--setup` command, and keeping what it installs as an image."""

import hashlib
import json
import os
import re
import tarfile
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

from lockedroom.common import bundled
from lockedroom.common.directories import job_lock
from lockedroom.common.logs import log
from lockedroom.common.settings import SandboxSettings
from lockedroom.runtime.docker.backend import DEFAULT_PATH
from lockedroom.runtime.docker.container import tar_stream
from lockedroom.runtime.docker.engine import connect
from lockedroom.runtime.docker.image import SETUP_IMAGES, Image, ensure_image
from lockedroom.runtime.docker.installer import Build, make_image, mirror_request
from lockedroom.runtime.docker.mirrors import read_mirrors
from lockedroom.runtime.docker.packages import installer_source

VIRTUAL_ENV = "/opt/lockedroom/env"
_MANIFEST = re.compile(
    r"""(.*/)?(
      [^/]*(requirements|constraints)[^/]*\.(txt|in) | requirements/.*
    | pyproject\.toml | setup\.(py|cfg) | Pipfile | pylock[^/]*\.toml | uv\.toml | \.python-version
    | package(-lock)?\.json | npm-shrinkwrap\.json | pnpm-(lock|workspace)\.yaml | \.npmrc
    | go\.(mod|sum) | Cargo\.toml | Gemfile | Makefile | [^/]*\.lock
    )""",
    re.VERBOSE,
)
# The program imports the package installer, which is therefore sent as a module.
_AS_MODULE = """\
import sys, types
module = sys.modules["install_packages"] = types.ModuleType("install_packages")
exec({installer!r}, vars(module))
exec({program!r}, {{"__name__": "__main__"}})
"""


def set_up(command: str, project: Path, settings: SandboxSettings) -> str:
    """Return the name of an image in which `command` has run on a copy of the folder `project`.

    The command has the network, so `project` must hold nothing that an agent wrote.
    """
    program = (bundled.SANDBOX / "set_up_project.py").read_text()
    source = _AS_MODULE.format(installer=installer_source(), program=program)
    folder = os.path.realpath(settings.workspace or "")
    # What was built from files that are now withheld must not be used.
    shown = [settings.exclude, settings.include_secrets, settings.include_ignored]
    with closing(connect()) as engine:
        base = ensure_image(engine, settings.image, settings.packages)
        inputs = json.dumps([base.id, source, command, folder, shown, _digests(project, command)])
        tag = f"{SETUP_IMAGES}:{hashlib.sha256(inputs.encode()).hexdigest()[:12]}"
        with job_lock(tag.replace(":", "-")):
            if not engine.find_image(tag):
                log.warning("Running the set-up. It runs again if it or a manifest changes.")
                make_image(engine, base.id, _build(source, command, project, folder, base), tag)
    return tag


def _build(source: str, command: str, project: Path, folder: str, base: Image) -> Build:
    env = {
        "PATH": f"{VIRTUAL_ENV}/bin:{base.env.get('PATH', DEFAULT_PATH)}",
        "VIRTUAL_ENV": VIRTUAL_ENV,
        "UV_PROJECT_ENVIRONMENT": VIRTUAL_ENV,
    }
    mirrors = mirror_request(read_mirrors(["pip", "uv", "npm"]))
    return Build(
        label=f"the set-up of {folder}",
        failure="The set-up failed.",
        source=source,
        request={**mirrors, "command": command, "variables": env},
        # tarfile reads a whole record at a time.
        attachment=chain(tar_stream(project), [bytes(tarfile.RECORDSIZE)]),
        # `uv run` would otherwise try to install the project again.
        env={**env, "UV_NO_SYNC": "1", "UV_OFFLINE": "1"},
    )


def _digests(project: Path, command: str) -> dict[str, str]:
    """Hash the project's manifests, and any file that the command names."""
    named = {os.path.normpath(word) for word in re.findall(r"[\w./+@-]+", command)}
    digests = {}
    for name in sorted(_files(project)):
        if (name in named or _MANIFEST.fullmatch(name)) and (project / name).is_file():
            with (project / name).open("rb") as file:
                digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def _files(project: Path) -> Iterator[str]:
    start = len(str(project)) + 1
    for parent, folders, names in os.walk(project):
        folders[:] = [name for name in folders if name != ".git"]
        yield from (f"{parent}/{name}"[start:] for name in names)
