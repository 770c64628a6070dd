"""A model's replies, and what they cost."""

from pydantic import BaseModel, Field

from lockedroom.common.jsonish import Json


class Usage(BaseModel):
    input_tokens: int = 0
    output_tokens: int = 0
    #: Part of `input_tokens`.
    cached_tokens: int = 0
    #: Part of `input_tokens` too: those put in the cache, for which some providers charge more.
    cache_write_tokens: int = 0
    #: Part of one request's `cache_write_tokens`: those kept for an hour. Only its price needs it.
    hour_cache_write_tokens: int = Field(default=0, exclude=True, repr=False)
    total_tokens: int = 0
    #: The server reported no usage, so it was estimated at four characters a token.
    estimated: bool = False
    #: In US dollars, at list prices. None if the model's price is unknown.
    cost: float | None = None
    #: `cost` leaves out some steps, whose price was unknown.
    cost_is_partial: bool = False

    def __add__(self, other: "Usage") -> "Usage":
        costs = [each.cost for each in (self, other) if each.cost is not None]
        has_unpriced = any(
            each.cost_is_partial or (each.total_tokens and each.cost is None)
            for each in (self, other)
        )
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            total_tokens=self.total_tokens + other.total_tokens,
            estimated=self.estimated or other.estimated,
            cost=round(sum(costs), 10) if costs else None,
            cost_is_partial=bool(costs) and has_unpriced,
        )


class ToolCall(BaseModel):
    """A model's request to use a tool."""

    id: str
    name: str
    arguments: Json
    #: Why it must not be run, such as arguments that are not JSON.
    fault: str | None = None
    #: Provider-specific fields that must be sent back in later requests.
    carry: Json = {}


class Turn(BaseModel):
    text: str = ""
    calls: list[ToolCall] = []
    usage: Usage = Usage()
    #: Provider-specific fields that must be sent back in later requests.
    carry: Json = {}
