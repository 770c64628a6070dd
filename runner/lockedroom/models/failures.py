"""Classifying a failed request: retry it, shorten the history, or give up."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any

from lockedroom.common.errors import ModelError
from lockedroom.common.jsonish import Json, dumps
from lockedroom.common.text import redact, shorten, well_formed
from lockedroom.models.apis import APIS
from lockedroom.models.base import ContextOverflow, CutOffTurn, ModelRefused
from lockedroom.models.providers import OLLAMA_CONTEXT_VARIABLE, Endpoint, public_address
from lockedroom.models.secrets import credentials
from lockedroom.records.turns import Turn

# Servers have no common error codes for these, so the message text is matched.
_OVERFLOW = re.compile(
    r"context_length_exceeded|maximum context length|exceeds the context window|prompt is too long"
    r"|input token count|exceeds the available context size|exceed_context_size"
    r"|loaded with context length|context length is only|longer than the context length"
    r"|exceeds the context length|no user query found in messages|input is too long"
    r"|exceed context limit|maximum prompt length|reduce the length of the messages"
    r"|exceeded model token limit|too many total text bytes",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"api.key", re.IGNORECASE)
_NO_CREDIT = re.compile(r"quota|billing|credit", re.IGNORECASE)
# Limits that no wait within a run will lift: Anthropic's on spending, and Gemini's for a day.
_USED_UP = re.compile(
    r"reached your [\w ]{0,30}usage limits|enforced_spend_limit_reached|limit: 0\b"
    r'|"quotaId": "[^"]*PerDay'
)
# Other providers' daily limits refill bit by bit, so a short wait may do.
_DAILY = re.compile(r"per.day|daily", re.IGNORECASE)
LONGEST_WAIT_FOR_DAILY = 120
_BAD_MODEL = re.compile(
    r"model_not_found|not a valid model|invalid model|model (does )?not exist", re.IGNORECASE
)
_MODERATED = re.compile(r"moderation|flagged|content.(policy|filter)", re.IGNORECASE)
_POLICY_CODE = re.compile(r"policy|content_filter|moderation", re.IGNORECASE)
# Gemini adds a suffix to `content_filter`, or sends a name of its own.
_FILTERED = re.compile(r"content_filter|refusal|safety|prohibited_content|blocklist|spii", re.I)
_LENGTH_REASONS = {"length", "max_tokens", "max_output_tokens"}
_TRY_ANOTHER = "Its filter refused the case's text. Try another model."
_STALE_SIGNATURE = re.compile(
    r"bound to a different conversation|invalid.{1,12}signature|corrupted thought signature"
    r"|invalid_encrypted_content",
    re.IGNORECASE,
)
_NO_PICTURES = re.compile(
    r"image[ _](input|url)|multi-?modal|support.{0,20}(image|vision)|(image|vision).{0,30}support",
    re.IGNORECASE,
)
# The optional parts of any API's requests, each with the pattern of an error that refuses it.
_REFUSALS = {
    "cap": r"max_(completion_|output_)?tokens",
    "include": "Encrypted content is not supported",
    "cache": "cache_control",
    "keywords": r"(?i)function_declarations|invalid schema|json.?schema|input_schema",
}
_RETRYABLE_STATUSES = (
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.CONFLICT,
    HTTPStatus.TOO_MANY_REQUESTS,
)
_STATUS_OF_CODE = {"rate_limit_exceeded": 429, "insufficient_quota": 429, "invalid_prompt": 400}


def may_be_billed(status: int) -> bool:
    """Return whether the model may have worked on a request that failed with `status`."""
    is_overloaded = status in (HTTPStatus.SERVICE_UNAVAILABLE, 529)
    return status == HTTPStatus.REQUEST_TIMEOUT or (status >= 500 and not is_overloaded)


class Transient(ModelError):
    """A temporary failure that is worth retrying, after `wait` seconds if the server said so."""

    def __init__(
        self, message: str, *, wait: float | None = None, rate_limit: bool = False
    ) -> None:
        super().__init__(message)
        self.wait = wait
        self.rate_limit = rate_limit


class NotAccepted(ModelError):
    """The server refuses an optional part of the request, which can be left out."""

    def __init__(self, message: str, part: str) -> None:
        super().__init__(message)
        self.part = part


def error_in_reply(reply: Any, endpoint: Endpoint) -> ModelError | None:
    """Return the error in the body of an HTTP 200 reply, or None if it has none."""
    body = reply[0] if isinstance(reply, list) and reply else reply
    if not isinstance(body, dict):
        return ModelRefused(
            f"{public_address(endpoint.url)} did not answer with JSON. Check --base-url: "
            "it usually ends in /v1."
        )
    error = body.get("error") or _first(body.get("choices")).get("error")
    if error:
        code = str(_details(error).get("code"))
        usual = HTTPStatus.BAD_REQUEST if _POLICY_CODE.search(code) else HTTPStatus.BAD_GATEWAY
        status = int(code) if code.isdecimal() else _STATUS_OF_CODE.get(code, usual)
        return classify(status, error, {}, endpoint)
    if refusal := _refusal(body):
        words = shorten(redact(well_formed(refusal), credentials(endpoint)), 400).rstrip(".")
        return ModelError(f"{public_address(endpoint.url)} answered: {words}. {_TRY_ANOTHER}")
    return None


def classify(status: int, body: Any, headers: Mapping[str, str], endpoint: Endpoint) -> ModelError:
    """Turn an error response into the ModelError that tells the caller what to do next."""
    api, details = APIS[endpoint.api], _details(body)
    # OpenRouter passes the upstream provider's message along under `metadata`.
    upstream = _details(details.get("metadata") or {}).get("raw", "")
    words = redact(
        well_formed(f"{details.get('message') or details} {upstream}"), credentials(endpoint)
    )
    labels = f"{details.get('type')} {details.get('code')}"
    summary = shorten(words.strip(), 400).rstrip(".")
    said = f"{public_address(endpoint.url)} answered {status}: {summary}."
    if HTTPStatus.MULTIPLE_CHOICES <= status < HTTPStatus.BAD_REQUEST:
        target = shorten(public_address(headers.get("location", "")), 200) or "another address"
        return ModelRefused(
            f"{public_address(endpoint.url)} redirects to {target}, which is not followed. "
            "If that is your server, give its address."
        )
    is_limited = status == HTTPStatus.TOO_MANY_REQUESTS
    is_bad_request = status == HTTPStatus.BAD_REQUEST

    wait = _retry_after(headers)
    wait = _retry_delay(details) if wait is None else wait
    is_long = wait is None or wait > LONGEST_WAIT_FOR_DAILY
    is_daily = is_limited and is_long and _DAILY.search(words)
    is_used_up = (is_limited or is_bad_request) and _USED_UP.search(dumps(details))
    if is_used_up or (is_daily and not words.startswith("Request too large")):
        remedy = "Raise the account's limit, resume once it is reset, or use another model."
        return ModelRefused(f"{said} The quota is used up. {remedy}")
    # A temporary rate limit often mentions quota in its message, but not in its type or code.
    if (
        status == HTTPStatus.PAYMENT_REQUIRED
        or (is_limited and _NO_CREDIT.search(labels))
        or (is_bad_request and _NO_CREDIT.search(words))
    ):
        return ModelRefused(f"{said} Add credit to the account, or use another model.")
    # A request larger than the whole per-minute limit can never succeed, however long we wait.
    is_too_large = (
        words.startswith("Request too large")
        if is_limited
        else _OVERFLOW.search(f"{labels} {words}")
    )
    if is_too_large or status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        return ContextOverflow(f"{said} {_more_context(endpoint)}")
    if status in (400, 401, 403) and "anthropic-workspace-id" in words:
        return ModelRefused(f"{said} Set ANTHROPIC_WORKSPACE_ID to the key's workspace.")
    if api.sets_context and "requires more system memory" in words:
        remedy = f"Set {OLLAMA_CONTEXT_VARIABLE} below {endpoint.context}"
        return ModelRefused(f"{said} {remedy}, or use a smaller model.")
    if is_bad_request and _STALE_SIGNATURE.search(f"{labels} {words}"):
        return NotAccepted(said, "signatures")
    # Moderation rejects only this request, not the key, so the rest of a batch continues.
    is_moderated = _MODERATED.search(labels + words) or _POLICY_CODE.search(labels)
    if (is_bad_request or status == HTTPStatus.FORBIDDEN) and is_moderated:
        return ModelError(f"{said} {_TRY_ANOTHER}")
    if status in (401, 403) or (is_bad_request and _BAD_KEY.search(words)):
        return ModelRefused(f"{said} Set {endpoint.key_variable} to a key that may use this model.")
    if status == HTTPStatus.NOT_FOUND or _BAD_MODEL.search(f"{labels} {words}"):
        if fetch := endpoint.quirks.fetch_command or api.fetch_command:
            return ModelRefused(f"{said} Fetch it with: {fetch} {endpoint.model}")
        advice = f", and --base-url, which usually ends in /v1{api.address_advice}"
        address = "" if endpoint.provider else advice
        return ModelRefused(f"{said} Check the model's name, '{endpoint.model}'{address}.")
    if status in _RETRYABLE_STATUSES or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return Transient(said, wait=wait, rate_limit=is_limited)
    if part := _refused_part(_REFUSALS, words):
        return NotAccepted(said, part)
    for sign, remedy in api.remedies.items():
        if sign in words:
            return ModelRefused(f"{said} {remedy}")
    if part := _refused_part(api.refusals, words):
        return NotAccepted(said, part)
    return ModelError(f"{said} Check that the model supports tool calls.")


def marked_if_cut_off(turn: Turn, reply: Json, cap: int | None, endpoint: Endpoint) -> Turn:
    """Return `turn`, as a CutOffTurn if it reached a limit with no call. `cap` is the one sent."""
    reasons = {*map(str, _stop_reasons(reply))}
    is_context_full = "model_context_window_exceeded" in reasons
    if turn.calls or not (is_context_full or reasons & _LENGTH_REASONS):
        return turn
    is_ours = cap is not None and turn.usage.output_tokens >= cap
    # Ollama has no limit on output but the context, and Anthropic none but ours.
    is_context_full |= APIS[endpoint.api].sets_context and not is_ours
    if is_context_full:
        reason = f"The model's context filled up before it made a call. {_more_context(endpoint)}"
    elif is_ours or (cap and APIS[endpoint.api].output_limit):
        reason = (
            f"The model used all {cap:,} tokens that lockedroom allowed its reply, and made no "
            "call. Raise any --max-tokens, ask a narrower question, or use another model."
        )
    else:
        reason = (
            f"The server cut the model's reply off after {turn.usage.output_tokens:,} tokens, "
            "before any call. Raise its limit on output, or its context length."
        )
    return CutOffTurn(**dict(turn), reason=reason, is_context_full=is_context_full)


def _more_context(endpoint: Endpoint) -> str:
    remedy = "Raise the server's context length"
    if APIS[endpoint.api].sets_context:
        remedy = f"Set {OLLAMA_CONTEXT_VARIABLE} above {endpoint.context}"
    return f"{remedy}, or use a model with a larger context."


def _stop_reasons(reply: Json) -> list[Any]:
    return [
        _first(reply.get("choices")).get("finish_reason"),
        _first(reply.get("incomplete_details")).get("reason"),
        reply.get("stop_reason"),
        reply.get("done_reason"),
    ]


def may_refuse_pictures(error: ModelError) -> bool:
    """Whether a failed request may do without its pictures. Servers say so with any status."""
    is_unexplained = type(error) is ModelError
    return is_unexplained or bool(_NO_PICTURES.search(str(error)))


def _refused_part(patterns: Mapping[str, str], words: str) -> str | None:
    return next((part for part, pattern in patterns.items() if re.search(pattern, words)), None)


def _refusal(reply: Json) -> str | None:
    """Return what a reply says about being refused, in any of the APIs, or None if it was not."""
    choice = _first(reply.get("choices"))
    output = reply.get("output")
    parts = [_first(item).get("content") for item in output] if isinstance(output, list) else []
    said = [_first(part).get("refusal") for part in (choice.get("message"), *parts)]
    filtered = [reason for reason in _stop_reasons(reply) if _FILTERED.match(str(reason))]
    return next((str(words) for words in said + filtered if words), None)


def _first(value: Any) -> Json:
    """Return `value`, or its first item, if that is an object. Otherwise return an empty one."""
    value = value[0] if isinstance(value, list) and value else value
    return value if isinstance(value, dict) else {}


def _details(body: Any) -> Json:
    """Extract the error object from a response body.

    Gemini wraps it in an array. Other servers nest it, or send a bare string.
    """
    if isinstance(body, list) and body:
        return _details(body[0])
    if isinstance(body, dict):
        return _details(body["error"]) if body.get("error") else body
    return {"message": str(body)}


def _retry_delay(details: Json) -> float | None:
    """Return the wait that Gemini puts in an error's body."""
    found = re.search(r'"retryDelay": "(\d+(\.\d+)?)s"', dumps(details))
    return float(found[1]) if found else None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    try:
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    except (KeyError, ValueError):
        return None
