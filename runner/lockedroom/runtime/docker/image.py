"""Finding the sandbox's image, and making it on first use."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from docker.errors import APIError

from lockedroom.common import bundled
from lockedroom.common.directories import job_lock
from lockedroom.common.errors import InputError, SandboxError
from lockedroom.runtime.docker.building import LOCAL_BASE, build, pull
from lockedroom.runtime.docker.engine import Engine, engine_errors
from lockedroom.runtime.docker.packages import (
    PACKAGES_LABEL,
    Package,
    installer_source,
    parse_packages,
)

INSTALLERS = {"pip": Package("apt", "python3-pip"), "npm": Package("apt", "npm")}
#: What `run` adds for coding. Debian's Node is too old for the agents, and its npm needs that Node.
#: npm 10 is the last that it can install.
CODING_TOOLS = ("apt:python3-venv", "npm:node@24", "npm:npm@10", "pip:uv")
SETUP_IMAGES = "lockedroom-setup"
_OURS = ("lockedroom-sandbox:", "lockedroom-packages:", f"{SETUP_IMAGES}:", LOCAL_BASE)


@dataclass(frozen=True)
class Image:
    name: str
    id: str
    env: dict[str, str]
    volumes: tuple[str, ...]


@dataclass(frozen=True)
class BuiltImage:
    name: str
    #: The bytes and the packages that it adds to the image below it.
    size: int
    adds: str


def default_tag() -> str:
    return f"lockedroom-sandbox:{hashlib.sha256(_dockerfile()).hexdigest()[:12]}"


def ensure_image(engine: Engine, name: str | None = None, packages: Iterable[str] = ()) -> Image:
    """Return the image called `name`, or the default one, with `packages` added.

    Whatever is missing is pulled or built. `packages` are specs such as `pip:pandas==2.2`.
    """
    wanted = parse_packages(packages)
    image = _pull_or_build(engine, name)
    npm_prefix = None
    if name is None:
        # pip and npm get images of their own, so that each new list does not install them again.
        for kind, tool in INSTALLERS.items():
            if any(package.kind == kind for package in wanted):
                image = _with_packages(engine, image, [tool])
        # So do the coding tools, which every agent shares.
        tools = parse_packages(CODING_TOOLS)
        if set(tools) <= set(wanted):
            image = _with_packages(engine, image, tools)
            wanted = tuple(package for package in wanted if package not in tools)
            # npm would install beside the new Node's own file, which is not on the PATH.
            npm_prefix = "/usr/local"
    return _with_packages(engine, image, wanted, npm_prefix) if wanted else image


def is_built(engine: Engine, packages: Iterable[str]) -> bool:
    """Whether the default image is here with these apt packages added."""
    base = _inspect(engine, default_tag())
    return bool(base and _inspect(engine, derived_tag(base.id, parse_packages(packages))))


def built_images(engine: Engine) -> list[BuiltImage]:
    """List the images that lockedroom has made, each before those that it is built on."""
    with engine_errors("list the images"):
        listed = engine.api.images()
    ours = [
        (tag, image)
        for image in sorted(listed, key=lambda each: (each["Created"], each["Size"]), reverse=True)
        for tag in image.get("RepoTags") or ()
        # Podman puts a registry before the name.
        if tag.removeprefix("localhost/").removeprefix("docker.io/library/").startswith(_OURS)
    ]
    sizes = {image["Id"]: image["Size"] for _, image in ours}
    return [
        BuiltImage(
            tag,
            image["Size"] - sizes.get(image.get("ParentId"), 0),
            (image.get("Labels") or {}).get(PACKAGES_LABEL, ""),
        )
        for tag, image in ours
    ]


def remove_images(engine: Engine, images: Iterable[BuiltImage]) -> None:
    """Remove these images. The engine refuses any that a container uses."""
    with engine_errors("remove the images"):
        for image in images:
            with suppress(APIError):
                engine.api.remove_image(image.name)


def derived_tag(base_id: str, packages: Sequence[Package]) -> str:
    inputs = json.dumps([base_id, packages, installer_source()])
    return f"lockedroom-packages:{hashlib.sha256(inputs.encode()).hexdigest()[:12]}"


def _with_packages(
    engine: Engine, base: Image, packages: Sequence[Package], npm_prefix: str | None = None
) -> Image:
    tag = derived_tag(base.id, packages)
    if image := _inspect(engine, tag):
        return image
    # Imported late, since few runs need it and it loads slowly.
    from lockedroom.runtime.docker.installer import install_packages

    with job_lock(tag.replace(":", "-")):
        if not _inspect(engine, tag):
            install_packages(engine, base.id, packages, tag, npm_prefix)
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
