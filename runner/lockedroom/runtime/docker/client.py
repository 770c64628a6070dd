"""docker-py's client, set up for the engine that the user has chosen."""

import os
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import docker
from docker.constants import DEFAULT_DOCKER_API_VERSION
from docker.context import ContextAPI
from docker.context.config import get_current_context_name
from docker.utils import kwargs_from_env
from docker.utils.config import find_config_file

from lockedroom.runtime.docker.ssh import SshAdapter

TIMEOUT = 120


def chosen_target() -> dict[str, Any] | None:
    """Return the client's arguments for DOCKER_HOST or the current context, if either is set."""
    if host := os.environ.get("DOCKER_HOST", "").strip():
        ignores_tls = host.startswith(("unix:", "ssh:"))
        return {"base_url": host} if ignores_tls else dict(kwargs_from_env())
    name = os.environ.get("DOCKER_CONTEXT") or get_current_context_name() or "default"
    if name == "default":
        return None
    # With no config.json, docker-py would look for contexts in the working directory.
    if find_config_file() and (target := ContextAPI.kwargs_from_context(name)):
        return dict(target)
    raise ValueError(f"the context '{name}' was not found (`docker context use` selects one)")


class Client(docker.APIClient):
    """Reads Docker's config.json when it is made. Call `ping_engine` before any other request."""

    def __init__(self, base_url: str, tls: Any = False) -> None:
        is_ssh = base_url.startswith("ssh:")
        address = "unix:///unused" if is_ssh else base_url
        super().__init__(address, DEFAULT_DOCKER_API_VERSION, TIMEOUT, tls)
        has_unix_adapter = self.base_url == "http+docker://localhost"
        # Proxies and .netrc apply only to TCP.
        self.trust_env = not has_unix_adapter
        if is_ssh:
            self.mount("http+docker://", SshAdapter(base_url))
        elif has_unix_adapter:
            # docker-py would keep a socket open for each URL, in each of a batch's sandboxes.
            self.headers["Connection"] = "close"

    def ping_engine(self) -> bool:
        """Adopt the engine's API version, and return whether the engine is Podman."""
        # /version would do, but an engine runs several programs to answer that.
        pong = self.get(f"{self.base_url}/_ping")
        pong.raise_for_status()
        self._version = pong.headers.get("Api-Version") or self.version(False).get("ApiVersion")
        if not self._version:
            raise ConnectionError("what answers there is not a container engine")
        return "Libpod-Api-Version" in pong.headers

    @contextmanager
    def attached(self, container: str) -> Iterator[socket.socket]:
        """Yield the socket of a container's stdin and output.

        Attach before the container starts: docker-py loses output that comes with the HTTP reply.
        """
        # With detach keys, Podman would watch the stream for two bytes that files may hold.
        wanted = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1, "detachKeys": ""}
        stream: Any = self.attach_socket(container, wanted)
        with closing(stream._response):
            # Over TLS it is the socket. Otherwise it is a file that wraps the socket.
            yield getattr(stream, "_sock", stream)

    def request(self, *args: Any, **kwargs: Any) -> Any:
        # docker-py attaches with no time limit, and lets REQUESTS_CA_BUNDLE replace the CA.
        return super().request(*args, **{"timeout": self.timeout, "verify": self.verify, **kwargs})

    def _set_auth_headers(self, headers: dict[str, str]) -> None:
        """Send no logins with a build. Its base is already here, and a helper may be broken."""
