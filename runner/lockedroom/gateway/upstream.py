"""Sending a request to the provider with the host's key, and keeping the key out of the reply."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import httpx2

from lockedroom.common.jsonish import Json
from lockedroom.common.settings import Api
from lockedroom.gateway.policy import GatewayApi, Refusal
from lockedroom.models.apis import APIS
from lockedroom.models.providers import OTHER_SERVER, Endpoint
from lockedroom.models.secrets import credentials, mask_request, real_keys

MAX_REPLY = 64 << 20
MAX_ERROR = 64 << 10
# Models refuse a limit on output that is above their own, so a larger one is not sent.
LARGEST_CAP_SENT = 16_000


class Reply:
    def __init__(self, response: httpx2.Response, secrets: list[bytes], deadline: float) -> None:
        self._response, self._secrets, self._deadline = response, secrets, deadline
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

    def error_body(self) -> bytes:
        if self.status != self._response.status_code:
            message = "The provider answered with a redirect, which the gateway does not follow."
        elif self.status in (401, 403):
            # These errors quote a part of the key, which no search for the whole would find.
            message = "The provider refused the host's key, or this use of it."
        else:
            with suppress(httpx2.HTTPError, Refusal):
                return b"".join(self.lines())[:MAX_ERROR]
            message = "The provider's error could not be read."
        return json.dumps(
            {"type": "error", "error": {"type": "api_error", "message": message}}
        ).encode()

    def _redacted(self, data: bytes) -> bytes:
        for secret in self._secrets:
            data = data.replace(secret, b"[redacted]")
        return data


class Upstream:
    def __init__(self, endpoint: Endpoint, only: Api | None) -> None:
        """`only` is the API that the user named, if any."""
        self.endpoint = endpoint
        self._apis = [api for api in OTHER_SERVER.speaks if api == only] or endpoint.quirks.speaks
        self._client = httpx2.Client(follow_redirects=False)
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
    def post(
        self, api: GatewayApi, body: Json, room: int | None, seconds: float
    ) -> Iterator[Reply]:
        """Send `body` for the user's model, with output limited to `room` tokens."""
        address = urlsplit(self.endpoint.url)
        root = address.path.removesuffix("/v1") if APIS[api].starts_at_root else address.path
        url = address._replace(path=root + APIS[api].path).geturl()
        request = self._client.build_request(
            "POST",
            url,
            content=mask_request(json.dumps(self._pinned(api, body, room)).encode(), self.endpoint),
            headers=self._headers(api),
            timeout=httpx2.Timeout(max(seconds, 0.1), connect=10),
        )
        try:
            response = self._client.send(request, stream=True)
        except httpx2.HTTPError as error:
            raise Refusal(f"The provider did not answer ({type(error).__name__}).", 502) from None
        hidden = self._hidden_in_answers if response.status_code == 200 else self._hidden_in_errors
        try:
            yield Reply(response, hidden, time.monotonic() + seconds)
        finally:
            response.close()

    def close(self) -> None:
        self._client.close()

    def _headers(self, api: GatewayApi) -> dict[str, str]:
        headers = {"Content-Type": "application/json", **APIS[api].headers}
        if key := self.endpoint.key:
            headers["Authorization"] = f"Bearer {key}"
            if name := APIS[api].key_header:
                headers[name] = key
        return headers

    def _pinned(self, api: GatewayApi, body: Json, room: int | None) -> Json:
        pinned = {**body, "model": self.endpoint.model}
        if body.get("stream"):
            pinned |= APIS[api].stream_fields
        if room is None:
            return pinned
        fields = APIS[api].cap_fields
        asked = {
            name: body[name] for name in fields if type(body.get(name)) is int and body[name] > 0
        }
        # Nothing can stop a reply that is not streamed, so that one always gets a limit.
        if not asked and (room < LARGEST_CAP_SENT or not body.get("stream")):
            preferred = self.endpoint.quirks.cap_field
            asked = {preferred if preferred in fields else fields[0]: LARGEST_CAP_SENT}
        rest = {name: value for name, value in pinned.items() if name not in fields}
        return rest | {name: min(limit, room) for name, limit in asked.items()}


def _spellings(keys: list[str]) -> list[bytes]:
    """Return each key as it is and as JSON may escape it, the longest first."""
    in_json = [json.dumps(key)[1:-1] for key in keys]
    forms = {*keys, *in_json, *(key.replace("/", "\\/") for key in in_json)}
    return [form.encode() for form in sorted(forms, key=len, reverse=True)]
