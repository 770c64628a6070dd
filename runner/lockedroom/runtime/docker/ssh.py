"""Lets docker-py reach an `ssh://` engine through the user's `ssh`, as the docker command does.

docker-py's own SSH adapter needs paramiko even with `use_ssh_client`. Once installed, paramiko is
imported on every start, for local engines too.
"""

import socket
import subprocess
import threading
from typing import Any
from urllib.parse import urlsplit

from docker.transport.unixconn import UnixHTTPAdapter
from urllib3 import HTTPConnectionPool
from urllib3.connection import HTTPConnection


class SshAdapter(UnixHTTPAdapter):
    """Sends every request through one pool, so that they share a login."""

    def __init__(self, address: str) -> None:
        super().__init__(address)
        self._pool = _SshPool("localhost", command=_ssh_command(address))

    def get_connection(self, *_: Any, **__: Any) -> Any:
        return self._pool

    def close(self) -> None:
        self._pool.close()


def _ssh_command(address: str) -> list[str]:
    url = urlsplit(address)
    if not url.hostname or url.password or url.path.strip("/"):
        raise ValueError("an SSH address has the form ssh://[USER@]HOST[:PORT]")
    command = ["ssh", "-T", "-o", "ConnectTimeout=30"]
    if url.username:
        command += ["-l", url.username]
    if url.port:
        command += ["-p", str(url.port)]
    return [*command, "--", url.hostname, "docker", "system", "dial-stdio"]


class _SshConnection(HTTPConnection):
    """A socket whose other end is ssh's stdin and stdout. ssh exits when the socket closes."""

    def __init__(self, *, command: list[str], **options: Any) -> None:
        super().__init__(**options)
        self._command = command
        self._stderr = b""

    def connect(self) -> None:
        self.sock, theirs = socket.socketpair()
        self.sock.settimeout(self.timeout)
        with theirs:
            try:
                # In its own session, ssh survives Ctrl-C and can still carry the clean-up.
                ssh = subprocess.Popen(
                    self._command,
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=subprocess.PIPE,
                    start_new_session=True,
                )
            except OSError as error:
                raise OSError(f"ssh did not start ({error.strerror}); install OpenSSH") from None
        self._waiter = threading.Thread(target=self._wait_for, args=(ssh,), daemon=True)
        self._waiter.start()

    def getresponse(self) -> Any:
        try:
            return super().getresponse()
        except ConnectionError:
            self._waiter.join(1)
            said = self._stderr[-500:].decode(errors="replace").strip().rstrip(".")
            raise OSError(said or "ssh closed the connection") from None

    def _wait_for(self, ssh: subprocess.Popen[bytes]) -> None:
        self._stderr = ssh.communicate()[1]


class _SshPool(HTTPConnectionPool):
    ConnectionCls = _SshConnection
