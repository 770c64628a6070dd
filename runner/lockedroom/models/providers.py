"""Resolving `--model` and `--base-url` to an endpoint and its API key."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from lockedroom.common.errors import InputError, suggest
from lockedroom.common.logs import log
from lockedroom.common.settings import Api, RunSettings
from lockedroom.models import headers
from lockedroom.models.apis import APIS

OWN_KEY_VARIABLE = "LOCKEDROOM_API_KEY"
OWN_HEADERS_VARIABLE = "LOCKEDROOM_HEADERS"
# Anthropic's SDK sends this one only as a bearer token.
BEARER_VARIABLE = "ANTHROPIC_AUTH_TOKEN"
AZURE_DOMAINS = (".azure.com", ".azure.us", ".azure.cn", ".azure-api.net")
OLLAMA_PORT = 11434
OLLAMA_CONTEXT_VARIABLE = "OLLAMA_CONTEXT_LENGTH"
# Holds the briefing and several results of the default --max-output.
OLLAMA_CONTEXT = 32_768


@dataclass(frozen=True)
class Provider:
    """A provider and its quirks. The defaults describe any other server."""

    url: str = ""
    key_variables: tuple[str, ...] = ()
    api: Api = "chat"
    #: What the gateway may send it. With `--base-url`, the first is the default.
    speaks: tuple[Api, ...] = ("chat", "responses", "messages")
    #: Returns the URL that the provider's own tools would take from the environment.
    url_from_environment: Callable[[], str | None] = lambda: None
    #: The variable that lists the user's own headers, and those that each hold one header.
    headers_variable: str = ""
    header_variables: dict[str, str] = field(default_factory=dict)
    #: Its name in genai-prices, if it charges.
    seller: str | None = None
    #: Its name for the limit on output in Chat Completions.
    cap_field: str = "max_tokens"
    #: Patterns for the models that need a signature on each turn's first call, by where it goes.
    signs_calls: str | None = None
    signs_reasoning_details: str | None = None
    #: A pattern for the models whose prompts it caches only when asked.
    caches_on_request: str | None = None
    #: It takes only some of JSON Schema's keywords.
    needs_basic_schemas: bool = False
    fetch_command: str | None = None
    #: Shown when one of its models is used through another API than `api`.
    other_api_warning: str | None = None


def _ollama_url() -> str | None:
    host = os.environ.get("OLLAMA_HOST", "").rstrip("/")
    if host and "://" not in host:
        has_port = host.rpartition(":")[2].isdigit()
        host = f"http://{host}" if has_port else f"http://{host}:{OLLAMA_PORT}"
    return f"{host}/v1" if host else None


def _url_in(variable: str, path: str) -> Callable[[], str | None]:
    """Return a reader for a variable that holds a server's root, with or without `path`."""

    def read() -> str | None:
        if not (given := os.environ.get(variable, "").strip()):
            return None
        parts = urlsplit(_normalize_url(given, variable))
        return parts._replace(path=parts.path.removesuffix(path) + path).geturl()

    return read


PROVIDERS = {
    "openai": Provider(
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        api="responses",
        speaks=("chat", "responses"),
        url_from_environment=_url_in("OPENAI_BASE_URL", ""),
        headers_variable="OPENAI_CUSTOM_HEADERS",
        header_variables={
            "openai-organization": "OPENAI_ORG_ID",
            "openai-project": "OPENAI_PROJECT_ID",
        },
        seller="openai",
        cap_field="max_completion_tokens",
    ),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        speaks=("chat",),
        url_from_environment=_url_in("GOOGLE_GEMINI_BASE_URL", "/v1beta/openai"),
        seller="google",
        signs_calls=".*",
        needs_basic_schemas=True,
    ),
    "anthropic": Provider(
        "https://api.anthropic.com/v1",
        ("ANTHROPIC_API_KEY", BEARER_VARIABLE),
        api="messages",
        speaks=("messages", "chat"),
        url_from_environment=_url_in("ANTHROPIC_BASE_URL", "/v1"),
        headers_variable="ANTHROPIC_CUSTOM_HEADERS",
        header_variables={"anthropic-workspace-id": "ANTHROPIC_WORKSPACE_ID"},
        seller="anthropic",
    ),
    "openrouter": Provider(
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_API_KEY",),
        seller="openrouter",
        signs_reasoning_details="google/gemini-",
        # An alias starts with ~.
        caches_on_request="^~*anthropic/",
    ),
    "ollama": Provider(
        f"http://localhost:{OLLAMA_PORT}/v1",
        api="ollama",
        url_from_environment=_ollama_url,
        fetch_command=APIS["ollama"].fetch_command,
        other_api_warning="Through this API, Ollama's context is often 4,096 tokens, and what does "
        "not fit is dropped with no error. Pass --api ollama, or start the server with "
        f"{OLLAMA_CONTEXT_VARIABLE}={OLLAMA_CONTEXT}.",
    ),
}
OTHER_SERVER = Provider(headers_variable=OWN_HEADERS_VARIABLE)


@dataclass(frozen=True)
class Endpoint:
    # None for a server given by its address.
    provider: str | None
    model: str
    url: str = field(repr=False)
    api: Api
    key_variable: str
    key: str | None = field(repr=False)
    # The context to ask Ollama for, in tokens.
    context: int | None = None
    # The user's own, with their names in lower case.
    headers: dict[str, str] = field(default_factory=dict, repr=False, hash=False)

    @property
    def quirks(self) -> Provider:
        return PROVIDERS.get(self.provider or "", OTHER_SERVER)

    def headers_for(self, api: Api) -> dict[str, str]:
        """Return the headers that carry the key, and the user's own."""
        if not self.key:
            return dict(self.headers)
        name = APIS[api].key_header
        if not name and (urlsplit(self.url).hostname or "").endswith(AZURE_DOMAINS):
            name = "api-key"
        sent = {"authorization": f"Bearer {self.key}"}
        # Azure and Google also take access tokens, but only as bearer tokens.
        is_token = self.key_variable == BEARER_VARIABLE or self.key.startswith(("eyJ", "ya29."))
        if name and not is_token:
            sent[name] = self.key
        return sent | self.headers

    def model_matches(self, pattern: str | None) -> bool:
        return bool(pattern and re.search(pattern, self.model))


def provider_in_name(model: str) -> Provider:
    """Return the provider that a name such as anthropic/claude-sonnet-4-6 starts with."""
    prefix, slash, _ = model.partition("/")
    return PROVIDERS.get(prefix, OTHER_SERVER) if slash else OTHER_SERVER


def resolve(settings: RunSettings) -> Endpoint:
    """Return the endpoint that the settings name.

    Raises InputError if the model's name, the URL or the key is missing or malformed.
    """
    endpoint = _locate(settings)
    quirks = endpoint.quirks
    own = headers.from_environment(quirks.headers_variable, quirks.header_variables)
    endpoint = replace(endpoint, headers=own)
    if APIS[endpoint.api].sets_context:
        return replace(endpoint, context=_ollama_context())
    named = provider_in_name(str(settings.model))
    if named.other_api_warning and endpoint.api != named.api:
        log.warning(named.other_api_warning)
    return endpoint


def resolve_judge(settings: RunSettings, agent: Endpoint | None) -> Endpoint | None:
    """Return the judge's endpoint, which is by default the `agent`'s. Raises InputError.

    `--base-url` holds for the judge too, so that the files go nowhere else.
    """
    if isinstance(settings.judge, bool):
        return agent if settings.judge else None
    api = settings.api if settings.base_url else None
    return resolve(settings.model_copy(update={"model": settings.judge, "api": api}))


def _locate(settings: RunSettings) -> Endpoint:
    if not settings.model:
        raise InputError("--base-url needs --model too: the name that the server has for it.")
    if settings.base_url:
        return _endpoint_at(settings.model, _normalize_url(settings.base_url), settings.api)
    name, _, model = settings.model.partition("/")
    if name not in PROVIDERS or not model:
        raise InputError(
            f"'{settings.model}' is not provider/name, such as gemini/gemini-3.8-flash. "
            f"{suggest(name, PROVIDERS)} For any other server, add --base-url."
        )
    provider = PROVIDERS[name]
    variable, key = _find_key(provider.key_variables or (OWN_KEY_VARIABLE,))
    if provider.key_variables and not key:
        raise InputError(f"{settings.model} needs a key. Set {variable} in the environment.")
    url = _normalize_url(provider.url_from_environment() or provider.url)
    return Endpoint(
        name,
        model,
        url,
        settings.api or provider.api,
        variable,
        key if provider.key_variables else None,
    )


def public_address(url: str) -> str:
    """Return `url` without its credentials, query and fragment, which may hold secrets."""
    parts = urlsplit(url)
    return (
        parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="")
        .geturl()
        .rstrip("/")
    )


def _endpoint_at(model: str, url: str, api: Api | None) -> Endpoint:
    """Build the endpoint for `--base-url`. A provider's key is sent only to its own host."""
    origin = urlsplit(url)[:2]
    for name, provider in PROVIDERS.items():
        if provider.key_variables and urlsplit(provider.url)[:2] == origin:
            key = _find_key((*provider.key_variables, OWN_KEY_VARIABLE))
            api = api or provider.speaks[0]
            return Endpoint(name, model.removeprefix(f"{name}/"), url, api, *key)
    api = api or provider_in_name(model).speaks[0]
    model = model.removeprefix(APIS[api].model_prefix)
    return Endpoint(None, model, url, api, *_find_key((OWN_KEY_VARIABLE,)))


def _ollama_context() -> int:
    given = os.environ.get(OLLAMA_CONTEXT_VARIABLE, "").strip() or "0"
    if not given.isdecimal():
        raise InputError(f"{OLLAMA_CONTEXT_VARIABLE} must be a number of tokens, such as 32768.")
    return int(given) or OLLAMA_CONTEXT


def _find_key(variables: tuple[str, ...]) -> tuple[str, str | None]:
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise InputError(
                    f"{variable} has characters that are not valid in a key. Copy it again."
                )
            return variable, key
    return variables[0], None


def _normalize_url(url: str, source: str = "The server's address") -> str:
    try:
        parts = urlsplit(url.strip())
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError(f"{source} must be a URL such as http://localhost:8080/v1.")
    path = re.sub(r"/(chat/completions|responses|messages|api/chat)$", "", parts.path.rstrip("/"))
    return parts._replace(path=path).geturl()
