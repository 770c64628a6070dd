"""An agent's request for a model call, and the limit on its output."""

import re
from dataclasses import dataclass, replace
from typing import Any, get_args

from lockedroom.common.jsonish import Json
from lockedroom.common.settings import show_size
from lockedroom.common.text import shorten
from lockedroom.gateway import replies
from lockedroom.gateway.policy import GatewayApi, Refusal, passed_betas
from lockedroom.gateway.port import MAX_REQUEST, Request
from lockedroom.models.apis import APIS
from lockedroom.models.base import CHARS_PER_TOKEN, TOKENS_PER_PICTURE
from lockedroom.models.prices import TIER_FIELDS

# The Responses API refuses a lower limit on output.
SMALLEST_LIMIT = 16
# Anthropic refuses a lower budget for thinking, and one that is not below the limit on output.
SMALLEST_THINKING = 1024
# Where a request may hold that budget. The second is OpenRouter's.
_THINKING_FIELDS = {"thinking": "budget_tokens", "reasoning": "max_tokens"}
# A PNG, JPEG, GIF or WebP in base64, whose tokens have little to do with its size.
_PICTURE = re.compile(rb'[",](?:iVBOR|/9j/|R0lGOD|UklGR)[A-Za-z0-9+/]{1000,}')
_ROUTES = {
    path.removeprefix("/v1"): (api, path)
    for api in get_args(GatewayApi)
    for path in (APIS[api].path, APIS[api].count_path)
    if path
}


@dataclass(frozen=True)
class ModelCall:
    api: GatewayApi
    path: str
    body: Json
    betas: list[str]

    @property
    def only_counts(self) -> bool:
        return self.path == APIS[self.api].count_path

    @property
    def limit(self) -> int | None:
        """The limit on output that the call sets, if any."""
        return max(self._limits.values(), default=None)

    @property
    def smallest_limit(self) -> int:
        return SMALLEST_THINKING + 1 if self._thinking else SMALLEST_LIMIT

    @property
    def tier(self) -> Json:
        """The fields that choose among the model's prices."""
        return {n: self.body[n] for n in TIER_FIELDS if isinstance(self.body.get(n), str)}

    def limited_to(self, limit: int, preferred_field: str) -> "ModelCall":
        """Return the call with its output, hidden reasoning included, limited to `limit` tokens."""
        fields = APIS[self.api].cap_fields
        asked = self._limits or {preferred_field if preferred_field in fields else fields[0]: limit}
        body = {name: value for name, value in self.body.items() if name not in fields}
        body |= {name: min(value, limit) for name, value in asked.items()}
        for holder, budget in self._thinking.items():
            if limit != self.limit and budget >= limit:
                lowered = max(limit // 2, SMALLEST_THINKING)
                body[holder] = body[holder] | {_THINKING_FIELDS[holder]: lowered}
        return replace(self, body=body)

    @property
    def _limits(self) -> dict[str, int]:
        fields = APIS[self.api].cap_fields
        return {name: self.body[name] for name in fields if _is_count(self.body.get(name))}

    @property
    def _thinking(self) -> dict[str, int]:
        return {
            holder: self.body[holder][name]
            for holder, name in _THINKING_FIELDS.items()
            if isinstance(self.body.get(holder), dict) and _is_count(self.body[holder].get(name))
        }


def parse_call(request: Request, *, allow_hosted: bool) -> ModelCall:
    """Raises Refusal unless `request` is one well-formed call."""
    line = request.line
    if line.method != "POST" or line.route not in _ROUTES:
        asked = shorten(f"{line.method} {line.path}", 100)
        raise Refusal(f"The gateway passes only model calls, and not {asked}.", 404)
    if line.too_large:
        raise Refusal(f"A request may have {show_size(MAX_REQUEST)}.", 413)
    if replies.has_too_many_values(request.body):
        most = f"{replies.MAX_VALUES:,} commas and opening brackets"
        raise Refusal(f"A request may have {most}.", 413)
    if (body := replies.object_in(request.body)) is None:
        raise Refusal("The request is not an uncompressed JSON object.")
    if body.get("n") not in (None, 1):
        raise Refusal("The gateway passes one completion for each call. Set n to 1.")
    # A provider may read "false" otherwise than we do, and only a stream can be cut off.
    if not isinstance(body.get("stream"), bool | None):
        raise Refusal("The field stream must be true or false.")
    api, path = _ROUTES[line.route]
    betas = passed_betas(line.betas, allow_hosted=allow_hosted) if api == "messages" else []
    return ModelCall(api, path, body, betas)


def estimate_tokens(request: bytes) -> int:
    text, pictures = _PICTURE.subn(b"", request)
    return len(text) // CHARS_PER_TOKEN + pictures * TOKENS_PER_PICTURE


def _is_count(value: Any) -> bool:
    return type(value) is int and value > 0
