"""Connecting to the container engine, and explaining why a connection failed."""

import functools
import json
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from lockedroom.common.errors import SandboxError
from lockedroom.runtime.docker import sockets
from lockedroom.runtime.docker.transport import TIMEOUT, NotFound, Refused, Transport, UnixTransport

if TYPE_CHECKING:
    from lockedroom.runtime.docker.sdk import Client

ENGINE_FAILURES = (Refused, OSError)
# An engine runs several programs to describe itself, so a batch's sandboxes share one description
# for this many seconds. Isolation is never judged by it alone.
INFO_LIFETIME = 10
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
    """An engine that has answered. A request raises Refused or OSError."""

    def __init__(self, target: dict[str, Any]) -> None:
        """Connect to `target`, which holds docker-py's `base_url` and any `tls`."""
        self.address: str = target["base_url"]
        self._target = target
        self._transport = _transport_for(target)
        pong = self._transport.send("GET", "/_ping", None, {}, TIMEOUT)
        pong.require_success()
        self.is_podman = "libpod-api-version" in pong.headers
        self.api_version = pong.headers.get("api-version") or self._ask_for_version()

    def request(
        self,
        method: str,
        path: str,
        body: dict[str, Any] | Iterable[bytes] | None = None,
        /,
        *,
        timeout: float = TIMEOUT,
        **query: object,
    ) -> Any:
        """Call the Docker API, with JSON or a tar as the body, and return its JSON reply."""
        content, kind = (
            (json.dumps(body).encode(), "json") if isinstance(body, dict) else (body, "x-tar")
        )
        headers = {} if body is None else {"Content-Type": f"application/{kind}"}
        reply = self._transport.send(method, self._url(path, query), content, headers, timeout)
        reply.require_success()
        try:
            return json.loads(reply.body) if reply.body.strip() else None
        except ValueError:
            raise ConnectionError("its reply was not JSON") from None

    def find_image(self, name: str) -> dict[str, Any] | None:
        """Return the engine's description of an image, if it has it. Raises SandboxError."""
        with engine_errors(f"look for the image '{name}'"), suppress(NotFound):
            return dict(self.request("GET", f"/images/{name}/json"))
        return None

    def attach(self, container: str) -> AbstractContextManager[Any]:
        """Open the socket of a container's stdin and output. Do so before it starts."""
        # With detach keys, Podman would watch the stream for two bytes that files may hold.
        wanted = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1, "detachKeys": ""}
        return self._transport.upgrade(self._url(f"/containers/{container}/attach", wanted))

    def close(self) -> None:
        self._transport.close()
        if "api" in vars(self):
            self.api.close()

    @functools.cached_property
    def api(self) -> "Client":
        """docker-py's client. Use it inside `sdk.own_errors`."""
        from lockedroom.runtime.docker import sdk

        return sdk.open_client(self._target, self.api_version)

    @functools.cached_property
    def info(self) -> dict[str, Any]:
        expiry, info = _recent_info.get(self.address, (0, {}))
        if time.monotonic() >= expiry:
            with engine_errors("describe itself"):
                info = self.request("GET", "/info")
            _recent_info[self.address] = time.monotonic() + INFO_LIFETIME, info
        return info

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

    def _ask_for_version(self) -> str:
        """For an engine behind a proxy that drops headers."""
        try:
            reply = self._transport.send("GET", "/version", None, {}, TIMEOUT)
            return str(json.loads(reply.body)["ApiVersion"])
        except (ValueError, LookupError, TypeError):
            raise ConnectionError("what answers there is not a container engine") from None

    def _url(self, path: str, query: dict[str, Any]) -> str:
        address = f"/v{self.api_version}{quote(path, safe='/:')}"
        return f"{address}?{urlencode(query)}" if query else address


_recent_info: dict[str, tuple[float, dict[str, Any]]] = {}


def connect() -> Engine:
    """Connect to DOCKER_HOST, the current context, or else the first usual socket that answers."""
    try:
        chosen = _chosen_target()
    except (*ENGINE_FAILURES, ValueError) as error:
        raise SandboxError(
            f"Cannot use Docker's settings: {error}. Check DOCKER_HOST and the current context."
        ) from error
    targets = [chosen] if chosen else [{"base_url": each} for each in sockets.usual_addresses()]
    failures: list[SandboxError] = []
    for target in targets:
        try:
            return Engine(target)
        except (*ENGINE_FAILURES, ValueError) as error:
            failure = _diagnose(error, target["base_url"])
            if not isinstance(failure, NoEngine | EngineNotRunning | NoPermission):
                raise failure from error
            failures.append(failure)
    raise failures[0]


def _chosen_target() -> dict[str, Any] | None:
    host = os.environ.get("DOCKER_HOST")
    if host and _socket_path(host):
        return {"base_url": host}
    if not host and not _may_have_context():
        return None
    from lockedroom.runtime.docker import sdk

    return sdk.chosen_target()


def _may_have_context() -> bool:
    for folder in filter(None, [os.environ.get("DOCKER_CONFIG"), os.path.expanduser("~/.docker")]):
        with suppress(OSError):
            if b"currentContext" in Path(folder, "config.json").read_bytes():
                return True
    return "DOCKER_CONTEXT" in os.environ


def _transport_for(target: dict[str, Any]) -> Transport:
    if path := _socket_path(target["base_url"]):
        return UnixTransport(path)
    from lockedroom.runtime.docker import sdk

    return sdk.SdkTransport(target)


def _socket_path(address: str) -> str | None:
    match = re.fullmatch(r"(?:http\+)?unix://(/.+)", address.strip())
    return match[1] if match else None


@contextmanager
def engine_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        raise SandboxError(f"The engine refused to {doing}: {error}") from error
    except OSError as error:
        raise SandboxError(
            f"The engine stopped answering when asked to {doing}: {_root_cause(error)}. "
            "Check it with `lockedroom doctor`."
        ) from error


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
        return SandboxError(f"Cannot reach Docker at {address}: {cause}. Check DOCKER_HOST.")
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
