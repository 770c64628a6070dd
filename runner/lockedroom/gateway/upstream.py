"""Sending a request to the provider with the host's key, and keeping the key out of the reply."""

import json
import socket
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import httpx2

from lockedroom.common.jsonish import Json
from lockedroom.common.settings import Api
from lockedroom.gateway.calls import ModelCall
from lockedroom.gateway.policy import GatewayApi, Refusal
from lockedroom.models import network
from lockedroom.models.apis import APIS
from lockedroom.models.providers import OTHER_SERVER, Endpoint
from lockedroom.models.secrets import credentials, mask_request, real_keys

MAX_REPLY = 64 << 20
MAX_ERROR = 64 << 10


class Reply:
    def __init__(self, response: httpx2.Response, secrets: list[bytes], deadline: float) -> None:
        self._response, self._secrets, self._deadline = response, secrets, deadline
        self.provider_status = response.status_code
        self.status = 502 if 300 <= response.status_code < 400 else response.status_code
        self.is_stream = "event-stream" in response.headers.get("Content-Type", "")
        is_passed_stream = self.is_stream and self.status == 200
        self.headers = {
            "Content-Type": "text/event-stream" if is_passed_stream else "application/json"
        }
        if (wait := response.headers.get("Retry-After", "")[:6]).isascii() and wait.isdecimal():
            self.headers["Retry-After"] = wait

    def lines(self) -> Iterator[bytes]:
        """Yield whole lines as soon as they come, without the key. A key holds no line break."""
        pending, total = bytearray(), 0
        for chunk in self._response.iter_bytes():
            total += len(chunk)
            if total > MAX_REPLY or time.monotonic() > self._deadline:
                raise Refusal("The reply was too long.")
            whole, line_break, rest = chunk.rpartition(b"\n")
            if line_break:
                yield self._redacted(bytes(pending) + whole + line_break)
                pending.clear()
            pending += rest
        yield self._redacted(bytes(pending))

    def short_body(self) -> bytes:
        """Return an error or a count, which is read whole."""
        if self.status != self.provider_status:
            message = "The provider answered with a redirect, which the gateway does not follow."
        elif self.status in (401, 403):
            # These errors quote a part of the key, which no search for the whole would find.
            message = "The provider refused the host's key, or this use of it."
        else:
            with suppress(httpx2.HTTPError, Refusal):
                return b"".join(self.lines())[:MAX_ERROR]
            message = "The provider's reply could not be read."
        return json.dumps(
            {"type": "error", "error": {"type": "api_error", "message": message}}
        ).encode()

    def _redacted(self, data: bytes) -> bytes:
        for secret in self._secrets:
            data = data.replace(secret, b"[redacted]")
        return data


class Unanswered(Refusal):
    """The provider sent no reply. If the request `was_sent`, it may have been billed."""

    def __init__(self, reason: str, *, was_sent: bool) -> None:
        super().__init__(reason, 502)
        self.was_sent = was_sent


class Connection:
    """Carries one request at a time, and can be cut from another thread."""

    def __init__(self, options: Json) -> None:
        self.client = httpx2.Client(**options)
        self.is_cut = False
        self._socket: socket.socket | None = None

    def cut(self) -> None:
        """End the request, even one that is waiting for its reply. Closing would not wake that."""
        self.is_cut = True
        if self._socket:
            with suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def observe(self, event: str, details: Json) -> None:
        """Keep the socket, which httpx shows only to its `trace` extension."""
        if event.endswith((".connect_tcp.complete", ".start_tls.complete")):
            self._socket = details["return_value"].get_extra_info("socket")
            if self.is_cut:
                self.cut()


class Upstream:
    def __init__(self, endpoint: Endpoint, only: Api | None) -> None:
        """`only` is the API that the user named, if any."""
        self.endpoint = endpoint
        self._apis = [api for api in OTHER_SERVER.speaks if api == only] or endpoint.quirks.speaks
        self._options = network.client_options(endpoint.url)
        self._idle = deque([Connection(self._options)])
        self._hidden_in_errors = _spellings(credentials(endpoint))
        # A placeholder such as `anything` is also a word that the model may write.
        self._hidden_in_answers = _spellings(real_keys(endpoint))

    def require(self, api: GatewayApi) -> None:
        if api not in self._apis:
            spoken = " or ".join(APIS[each].title for each in self._apis)
            raise Refusal(
                f"The agent used the {APIS[api].title} API, and this provider speaks {spoken}. The "
                "gateway translates nothing: change the agent's settings, or --model."
            )

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = Connection(self._options)
        try:
            yield connection
        finally:
            if connection.is_cut:
                connection.client.close()
            else:
                self._idle.append(connection)

    @contextmanager
    def post(self, connection: Connection, call: ModelCall, seconds: float) -> Iterator[Reply]:
        """Send a call, for the user's model. Raises Unanswered."""
        api = APIS[call.api]
        address = urlsplit(self.endpoint.url)
        root = address.path.removesuffix("/v1") if api.starts_at_root else address.path
        body = {**call.body, "model": self.endpoint.model}
        if body.get("stream"):
            body |= api.stream_fields
        request = connection.client.build_request(
            "POST",
            address._replace(path=root + call.path).geturl(),
            content=mask_request(json.dumps(body).encode(), self.endpoint),
            headers=self._headers(call),
            timeout=httpx2.Timeout(max(seconds, 0.1), connect=10),
            extensions={"trace": connection.observe},
        )
        try:
            response = connection.client.send(request, stream=True)
        except network.UNSENT as error:
            cause = network.describe_failure(error, self.endpoint.url)
            raise Unanswered(f"The provider was not reached: {cause}", was_sent=False) from None
        except httpx2.HTTPError as error:
            reason = f"The provider did not answer ({type(error).__name__})."
            raise Unanswered(reason, was_sent=True) from None
        hidden = self._hidden_in_answers if response.status_code == 200 else self._hidden_in_errors
        try:
            yield Reply(response, hidden, time.monotonic() + seconds)
        finally:
            response.close()

    def close(self) -> None:
        for connection in list(self._idle):
            connection.client.close()

    def _headers(self, call: ModelCall) -> dict[str, str]:
        headers = {"content-type": "application/json", **APIS[call.api].headers}
        headers |= self.endpoint.headers_for(call.api)
        if call.betas:
            names = [headers.get("anthropic-beta"), *call.betas]
            headers["anthropic-beta"] = ",".join(filter(None, names))
        return headers


def _spellings(keys: list[str]) -> list[bytes]:
    """Return each key as it is and as JSON may escape it, the longest first."""
    in_json = [json.dumps(key)[1:-1] for key in keys]
    forms = {*keys, *in_json, *(key.replace("/", "\\/") for key in in_json)}
    return [form.encode() for form in sorted(forms, key=len, reverse=True)]
