"""Connecting to the container engine, and explaining why a connection failed."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import urllib3
from docker.errors import APIError, DockerException, NotFound

from lockedroom.common.errors import SandboxError
from lockedroom.runtime.docker import sockets
from lockedroom.runtime.docker.client import Client, chosen_target

# What docker-py raises. Those of requests are OSErrors, and a streamed reply raises urllib3's.
ENGINE_FAILURES = (DockerException, OSError, urllib3.exceptions.HTTPError)
INSTALL_ADVICE = (
    "Install Docker (Debian or Ubuntu: apt install docker.io; macOS: Docker Desktop or Colima; "
    "Windows: Docker Desktop with WSL 2), or set DOCKER_HOST to another engine's socket."
)


class NoEngine(SandboxError):
    """No container engine is installed."""


class EngineNotRunning(SandboxError):
    """An engine is installed or configured, but does not answer."""


class NoPermission(SandboxError):
    """This user may not open the engine's socket."""


class Engine:
    """An engine that has answered. Calls to `api`, docker-py's client, raise ENGINE_FAILURES."""

    def __init__(self, address: str, api: Client) -> None:
        self.address = address
        self.api = api
        self.is_podman = api.ping_engine()

    def find_image(self, name: str) -> dict[str, Any] | None:
        """Return the engine's description of an image, if it has it. Raises SandboxError."""
        # The engine would redirect a name like `./a` to the image `a`.
        if {"", ".", ".."}.isdisjoint(name.split("/")):
            with engine_errors(f"look for the image '{name}'"), suppress(NotFound):
                return dict(self.api.inspect_image(name))  # type: ignore[no-untyped-call]
        return None

    def close(self) -> None:
        self.api.close()

    @functools.cached_property
    def info(self) -> dict[str, Any]:
        with engine_errors("describe itself"):
            return dict(self.api.info())

    @property
    def is_rootless(self) -> bool:
        return "name=rootless" in (self.info.get("SecurityOptions") or ())

    @property
    def is_snap(self) -> bool:
        return str(self.info.get("DockerRootDir")).startswith("/var/snap/docker/")

    @property
    def defaults_to_no_seccomp(self) -> bool:
        return "name=seccomp,profile=unconfined" in (self.info.get("SecurityOptions") or ())

    @property
    def is_local(self) -> bool:
        return self.address.startswith(("unix:", "http+unix:"))


def connect() -> Engine:
    """Connect to DOCKER_HOST, the current context, or else the first usual socket that answers."""
    failures: list[SandboxError] = []
    for address, api in _clients():
        try:
            return Engine(address, api)
        except ENGINE_FAILURES as error:
            api.close()
            failure = _diagnose(error, address)
            if not isinstance(failure, NoEngine | EngineNotRunning | NoPermission):
                raise failure from error
            failures.append(failure)
    raise failures[0]


def _clients() -> Iterator[tuple[str, Client]]:
    """Yield each address to try, with a client for it."""
    try:
        chosen = chosen_target()
        targets = [chosen] if chosen else [{"base_url": each} for each in sockets.usual_addresses()]
        for target in targets:
            yield target["base_url"], Client(**target)
    # docker-py raises a bare Exception for a damaged context.
    except Exception as error:
        raise SandboxError(
            f"Cannot use Docker's settings: {error}. "
            "Check DOCKER_HOST, DOCKER_CONTEXT and Docker's config.json."
        ) from error


@contextmanager
def engine_errors(doing: str) -> Iterator[None]:
    """Turn docker-py's errors into a SandboxError that says what was being done."""
    try:
        yield
    except APIError as error:
        raise SandboxError(f"The engine refused to {doing}: {reason(error)}") from error
    except ENGINE_FAILURES as error:
        raise SandboxError(
            f"The engine stopped answering when asked to {doing}: {reason(error)}. "
            "Check it with `lockedroom doctor`."
        ) from error


def reason(error: BaseException) -> str:
    """Return the engine's or the system's message, without what docker-py adds around it."""
    return str(error.explanation if isinstance(error, APIError) else _root_cause(error))


def _diagnose(error: BaseException, address: str) -> SandboxError:
    """Turn a connection failure into an error that names its cause and remedy."""
    cause = _root_cause(error)
    if isinstance(cause, PermissionError):
        rootless = " or ".join(f"`{way}`" for way in sockets.ways_to_start_rootless())
        return NoPermission(
            f"You have no permission to use Docker at {address}. Join its group "
            "(sudo usermod -aG docker $USER, then log in again), or "
            + (f"start your rootless engine: {rootless}." if rootless else "use rootless Docker.")
        )
    if not isinstance(cause, FileNotFoundError | ConnectionRefusedError):
        said = " ".join(str(cause).split())
        return SandboxError(f"Cannot reach Docker at {address}: {said}. Check DOCKER_HOST.")
    known = sockets.way_to_start(address)
    ways = [known] if known else sockets.ways_to_start_any()
    if isinstance(cause, FileNotFoundError) and not ways:
        return NoEngine(
            f"No Docker engine is installed ({address} does not exist). {INSTALL_ADVICE}"
        )
    how = f" ({', or '.join(ways)})" if ways else ""
    return EngineNotRunning(
        f"No container engine is running at {address}. Start it{how}, "
        "or point DOCKER_HOST at one that runs."
    )


def _root_cause(error: BaseException) -> BaseException:
    """Unwrap what docker-py and its libraries have wrapped."""
    while inner := error.__cause__ or error.__context__:
        if type(error).__module__ == "builtins" and not error.__cause__:
            break
        error = inner
    return error
