"""Sending a request through a provider's SDK. Each SDK is imported only when it is used."""

import functools
import os
import ssl
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2

from lockedroom.cases.screening.known import add_own_keys
from lockedroom.common.jsonish import Json
from lockedroom.models import failures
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
            self.has_answered |= not isinstance(
                error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout
            )
            cause = str(error.__cause__ or error).rstrip(".")
            raise Transient(f"No answer from {address}: {cause}.") from None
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

    own = ["OpenAI-Organization", "OpenAI-Project", *_headers_in("OPENAI_CUSTOM_HEADERS")]
    return openai, openai.OpenAI(
        **_options(endpoint, dict.fromkeys(own, openai.omit)),
        http_client=openai.DefaultHttpxClient(verify=_tls_context()),
    )


def _anthropic(endpoint: Endpoint) -> tuple[Any, Any]:
    import anthropic

    own = _headers_in("ANTHROPIC_CUSTOM_HEADERS")
    return anthropic, anthropic.Anthropic(
        **_options(endpoint, dict.fromkeys(own, anthropic.omit)),
        http_client=anthropic.DefaultHttpxClient(verify=_tls_context()),
        open_telemetry=False,
    )


def _options(endpoint: Endpoint, omitted_headers: Json) -> Json:
    api = APIS[endpoint.api]
    # The user's headers for an SDK go only to that SDK's own provider.
    withheld = {} if endpoint.provider == api.sdk else omitted_headers
    # Given no key, an SDK would look for one of the user's.
    key = endpoint.key or "none"
    address = urlsplit(endpoint.url)
    path = address.path.removesuffix("/v1" if api.starts_at_root else "")
    return {
        "api_key": key,
        "base_url": address._replace(path=path, query="").geturl(),
        "default_query": dict(parse_qsl(address.query)),
        "default_headers": {**withheld, "Authorization": f"Bearer {key}"},
        "max_retries": 0,
        "timeout": TIMEOUT,
    }


def _headers_in(variable: str) -> list[str]:
    """Return the headers that an SDK adds from `variable`, whatever server it is talking to."""
    names = (line.partition(":")[0].strip() for line in os.environ.get(variable, "").splitlines())
    return list(filter(None, names))


@functools.cache
def _tls_context() -> ssl.SSLContext:
    """Return a shared TLS context. Loading certificates takes longer than starting a run."""
    return httpx2.create_ssl_context()
