"""Resolving `--model` and `--base-url` to an endpoint and its API key."""

import os
import re
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from lockedroom.common.errors import InputError, suggest
from lockedroom.common.logs import log
from lockedroom.common.settings import Api, RunSettings

OWN_KEY_VARIABLE = "LOCKEDROOM_API_KEY"
OLLAMA_PORT = 11434
OLLAMA_CONTEXT_VARIABLE = "OLLAMA_CONTEXT_LENGTH"
# Holds the briefing and several results of the default --max-output.
OLLAMA_CONTEXT = 32_768


@dataclass(frozen=True)
class Provider:
    url: str
    key_variables: tuple[str, ...]
    api: Api = "chat"


PROVIDERS = {
    "openai": Provider("https://api.openai.com/v1", ("OPENAI_API_KEY",), "responses"),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ),
    "anthropic": Provider("https://api.anthropic.com/v1", ("ANTHROPIC_API_KEY",), "messages"),
    "openrouter": Provider("https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",)),
    "ollama": Provider(f"http://localhost:{OLLAMA_PORT}/v1", (), "ollama"),
}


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


def resolve(settings: RunSettings) -> Endpoint:
    """Return the endpoint that the settings name.

    Raises InputError if the model's name, the URL or the key is missing or malformed.
    """
    endpoint = _locate(settings)
    if endpoint.api == "ollama":
        return replace(endpoint, context=_ollama_context())
    if str(settings.model).startswith("ollama/"):
        log.warning(
            "Through this API, Ollama's context is often 4,096 tokens, and what does not fit is "
            "dropped with no error. Pass --api ollama, or start the server with "
            f"{OLLAMA_CONTEXT_VARIABLE}={OLLAMA_CONTEXT}."
        )
    return endpoint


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
    url = _normalize_url(_url_from_environment(name) or provider.url)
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
            api = api or ("messages" if name == "anthropic" else "chat")
            return Endpoint(name, model.removeprefix(f"{name}/"), url, api, *key)
    api = api or ("messages" if model.startswith("anthropic/") else "chat")
    # Other prefixes stay: openai/gpt-oss-20b is a model's whole name on many servers.
    model = model.removeprefix("anthropic/" if api == "messages" else "ollama/")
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


def _url_from_environment(provider: str) -> str | None:
    """Return the URL set by OPENAI_BASE_URL or OLLAMA_HOST, as the provider's own tools do."""
    if provider == "openai":
        return os.environ.get("OPENAI_BASE_URL")
    if provider == "ollama" and (host := os.environ.get("OLLAMA_HOST", "").rstrip("/")):
        if "://" not in host:
            host = f"http://{host}" + (
                "" if host.rpartition(":")[2].isdigit() else f":{OLLAMA_PORT}"
            )
        return f"{host}/v1"
    return None


def _normalize_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError("The server's address must be a URL such as http://localhost:8080/v1.")
    path = re.sub(r"/(chat/completions|responses|messages|api/chat)$", "", parts.path.rstrip("/"))
    return parts._replace(path=path).geturl()
