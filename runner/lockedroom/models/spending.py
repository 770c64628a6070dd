"""Counting usage against caps, for a question, the gateway or a batch."""

from dataclasses import dataclass, field

from lockedroom.models.base import CHARS_PER_TOKEN
from lockedroom.records.turns import Usage


@dataclass
class Spending:
    """Caps on tokens and dollars, and what is spent. With no cap, what is left is None."""

    max_tokens: int | None = None
    max_cost: float | None = None
    spent: Usage = field(default_factory=Usage)

    @property
    def tokens_left(self) -> int | None:
        return None if self.max_tokens is None else self.max_tokens - self.spent.total_tokens

    @property
    def dollars_left(self) -> float | None:
        return None if self.max_cost is None else self.max_cost - (self.spent.cost or 0)

    @property
    def is_out_of_tokens(self) -> bool:
        return self.tokens_left is not None and self.tokens_left <= 0

    @property
    def is_out_of_money(self) -> bool:
        return self.dollars_left is not None and self.dollars_left <= 0

    def can_afford(self, usage: Usage, times: float) -> bool:
        needs = ((self.tokens_left, usage.total_tokens), (self.dollars_left, usage.cost or 0))
        return all(left is None or left >= times * needed for left, needed in needs)


def estimate_usage(chars_read: int, chars_written: int) -> Usage:
    read, written = chars_read // CHARS_PER_TOKEN, chars_written // CHARS_PER_TOKEN
    return Usage(
        input_tokens=read, output_tokens=written, total_tokens=read + written, estimated=True
    )
