"""Sending a request through a provider's SDK. Each SDK is imported only when it is used."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2

from lockedroom.cases.screening.known import add_own_keys
from lockedroom.common.jsonish import Json
from lockedroom.models import failures, network
from lockedroom.models.apis import APIS
from lockedroom.models.failures import Transient
from lockedroom.models.providers import Endpoint, public_address
from lockedroom.models.secrets import mask_request, real_keys

TIMEOUT = httpx2.Timeout(600, connect=10)


class Client:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        add_own_keys(real_keys(endpoint))
        self.has_answered = False
        connect = {"openai": _openai, "anthropic": _anthropic}[APIS[endpoint.api].sdk]
        # An SDK takes longer to load than a sandbox to start, so it loads in the background.
        loader = ThreadPoolExecutor(1, "lockedroom-sdk")
        self._loaded = loader.submit(connect, endpoint)
        loader.shutdown(wait=False)

    def post(self, body: bytes) -> Any:
        """Send one request, and return the body of its reply. Raises ModelError."""
        address = public_address(self._endpoint.url)
        sdk, client = self._loaded.result()
        body = mask_request(body, self._endpoint)
        try:
            reply = client.post(APIS[self._endpoint.api].path, content=body, cast_to=object)
        except sdk.APIStatusError as error:
            self.has_answered = True
            headers = error.response.headers
            raise failures.classify(
                error.status_code, error.body, headers, self._endpoint
            ) from None
        except sdk.APIConnectionError as error:
            self.has_answered |= not isinstance(error.__cause__, network.UNSENT)
            cause = network.describe_failure(error.__cause__ or error, self._endpoint.url)
            raise Transient(f"No answer from {address}: {cause}") from None
        except (ValueError, RecursionError):
            self.has_answered = True
            raise Transient(f"{address} sent broken JSON.") from None
        self.has_answered = True
        if failure := failures.error_in_reply(reply, self._endpoint):
            raise failure
        return reply

    def close(self) -> None:
        if not self._loaded.exception():
            self._loaded.result()[1].close()


def _openai(endpoint: Endpoint) -> tuple[Any, Any]:
    import openai

    unasked = ["openai-organization", "openai-project", *_headers_in("OPENAI_CUSTOM_HEADERS")]
    return openai, openai.OpenAI(**_options(openai, endpoint, unasked))


def _anthropic(endpoint: Endpoint) -> tuple[Any, Any]:
    import anthropic

    unasked = ["x-api-key", *_headers_in("ANTHROPIC_CUSTOM_HEADERS")]
    options = _options(anthropic, endpoint, unasked if endpoint.key else unasked[1:])
    return anthropic, anthropic.Anthropic(**options, open_telemetry=False)


def _options(sdk: Any, endpoint: Endpoint, unasked: list[str]) -> Json:
    """Return an SDK's options. `unasked` are headers that it would add, whatever the server."""
    address = urlsplit(endpoint.url)
    path = address.path.removesuffix("/v1" if APIS[endpoint.api].starts_at_root else "")
    sent = endpoint.headers_for(endpoint.api)

    def set_headers(request: httpx2.Request) -> None:
        for name in unasked:
            request.headers.pop(name, None)
        request.headers.update(sent)

    return {
        # Given no key, an SDK would look for one of the user's.
        "api_key": endpoint.key or "none",
        "base_url": address._replace(path=path, query="").geturl(),
        "default_query": dict(parse_qsl(address.query)),
        "max_retries": 0,
        "timeout": TIMEOUT,
        "http_client": sdk.DefaultHttpxClient(
            **network.client_options(endpoint.url), event_hooks={"request": [set_headers]}
        ),
    }


def _headers_in(variable: str) -> list[str]:
    """Return the headers that an SDK adds from `variable`, whatever server it is talking to."""
    names = (line.partition(":")[0].strip() for line in os.environ.get(variable, "").splitlines())
    return list(filter(None, names))
