"""Finding the sandbox's image, and making it on first use."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lockedroom.common import bundled
from lockedroom.common.directories import job_lock
from lockedroom.common.errors import InputError, SandboxError
from lockedroom.runtime.docker.building import build, pull
from lockedroom.runtime.docker.engine import Engine
from lockedroom.runtime.docker.packages import Package, installer_source, parse_packages

INSTALLERS = {"pip": Package("apt", "python3-pip"), "npm": Package("apt", "npm")}


@dataclass(frozen=True)
class Image:
    name: str
    id: str
    env: dict[str, str]
    volumes: tuple[str, ...]


def default_tag() -> str:
    return f"lockedroom-sandbox:{hashlib.sha256(_dockerfile()).hexdigest()[:12]}"


def ensure_image(engine: Engine, name: str | None = None, packages: Iterable[str] = ()) -> Image:
    """Return the image called `name`, or the default one, with `packages` added.

    Whatever is missing is pulled or built. `packages` are specs such as `pip:pandas==2.2`.
    """
    wanted = parse_packages(packages)
    image = _pull_or_build(engine, name)
    if name is None:
        # pip and npm get images of their own, so that each new list does not install them again.
        for kind, tool in INSTALLERS.items():
            if any(package.kind == kind for package in wanted):
                image = _with_packages(engine, image, [tool])
    return _with_packages(engine, image, wanted) if wanted else image


def derived_tag(base_id: str, packages: Sequence[Package]) -> str:
    inputs = json.dumps([base_id, packages, installer_source()])
    return f"lockedroom-packages:{hashlib.sha256(inputs.encode()).hexdigest()[:12]}"


def _with_packages(engine: Engine, base: Image, packages: Sequence[Package]) -> Image:
    tag = derived_tag(base.id, packages)
    if image := _inspect(engine, tag):
        return image
    # Imported late, since few runs need it and it loads slowly.
    from lockedroom.runtime.docker.installer import install_packages

    with job_lock(tag.replace(":", "-")):
        if not _inspect(engine, tag):
            install_packages(engine, base.id, packages, tag)
    return _just_made(engine, tag)


def _pull_or_build(engine: Engine, name: str | None) -> Image:
    tag = name or default_tag()
    if image := _inspect(engine, tag):
        return image
    with job_lock("image"):
        if not _inspect(engine, tag):
            if name is None:
                build(engine, _dockerfile(), tag)
            elif failure := pull(engine, name):
                raise InputError(
                    f"The image '{name}' is not here and cannot be pulled ({failure}). "
                    "Check --image, or load the image into the engine."
                )
    return _just_made(engine, tag)


def _just_made(engine: Engine, tag: str) -> Image:
    if image := _inspect(engine, tag):
        return image
    raise SandboxError(f"The image {tag} vanished as soon as it was made. Try again.")


def _dockerfile() -> bytes:
    return (bundled.SANDBOX / "Dockerfile").read_bytes()


def _inspect(engine: Engine, name: str) -> Image | None:
    details = engine.find_image(name)
    if details is None:
        return None
    config = details.get("Config") or {}
    env = dict(entry.partition("=")[::2] for entry in config.get("Env") or ())
    return Image(name, details["Id"], env, tuple(config.get("Volumes") or ()))
