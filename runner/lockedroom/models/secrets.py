"""Keeping keys out of traces, error messages and requests."""

import json
import os
import re
from urllib.parse import parse_qsl, unquote, urlsplit

from lockedroom.cases.screening.known import known_secrets
from lockedroom.models.providers import OWN_KEY_VARIABLE, PROVIDERS, Endpoint

SHORTEST_KEY = 8
# No common word or placeholder is this long.
LONG_KEY = 20
# From the documentation of llama.cpp and vLLM. They would pass for real keys.
_KNOWN_PLACEHOLDERS = ("sk-no-key-required", "token-abc123")
_KEY_PARAMETER = re.compile(r"key|token|secret|sig|pass|auth|code", re.IGNORECASE)


def credentials(endpoint: Endpoint | None = None) -> list[str]:
    """Return every value that may be a key. A server's error is cleared of them all."""
    variables = [OWN_KEY_VARIABLE, *(v for p in PROVIDERS.values() for v in p.key_variables)]
    values = [os.environ.get(variable, "").strip() for variable in variables]
    if endpoint:
        parts = urlsplit(endpoint.url)
        password = parts.password or ""
        values += [endpoint.key or "", password, unquote(password), parts.query]
        values += [value for name, value in parse_qsl(parts.query) if _KEY_PARAMETER.search(name)]
        for name, value in endpoint.headers.items():
            if _KEY_PARAMETER.search(name):
                values.append(value.rpartition(" ")[2])
    return [value for value in values if len(value) >= SHORTEST_KEY]


def real_keys(endpoint: Endpoint | None = None) -> list[str]:
    """Return the credentials that look like real keys. A whole trace is cleared of these.

    A placeholder such as `anything` is left out, since the user's files may hold the same word.
    """
    return [value for value in credentials(endpoint) if _looks_real(value)]


def mask_request(body: bytes, endpoint: Endpoint) -> bytes:
    """Replace each known secret in a JSON request. Every request to a provider passes here."""
    secrets = {*real_keys(endpoint), *map(os.fsdecode, known_secrets())}
    for secret in sorted(secrets, key=len, reverse=True):
        for spelling in {json.dumps(secret), json.dumps(secret, ensure_ascii=False)}:
            body = body.replace(os.fsencode(spelling[1:-1]), b"WITHHELD_SECRET")
    return body


def _looks_real(value: str) -> bool:
    is_mixed = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    looks_real = is_mixed or len(value) >= LONG_KEY or value.startswith("sk-")
    return looks_real and value not in _KNOWN_PLACEHOLDERS
