"""The budget for `lockedroom run`, enforced before and during each call."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from lockedroom.common.settings import RunSettings, deadline_message, max_steps_message
from lockedroom.gateway.policy import Refusal
from lockedroom.models import prices
from lockedroom.models.base import CHARS_PER_TOKEN
from lockedroom.models.providers import Endpoint
from lockedroom.models.spending import Spending
from lockedroom.records.turns import Usage

# No client retries this status.
PAYMENT_REQUIRED = 402
# The provider's errors cost no step, so they need a limit of their own.
MAX_ERRORS_IN_A_ROW = 200


class Allowance:
    def __init__(self, settings: RunSettings, endpoint: Endpoint, deadline: float) -> None:
        self._settings, self._endpoint = settings, endpoint
        # This also loads the price list, so the first call does not wait for it.
        self._has_price = prices.cost_of(Usage(), endpoint) is not None
        self.deadline = deadline
        self._lock = threading.Lock()
        # With a cap on tokens or cost, calls take turns, so that each knows what is left.
        has_cap = settings.max_tokens is not None or settings.max_cost is not None
        self._turn = threading.Lock() if has_cap else nullcontext()
        self._steps = 0
        self._errors_in_a_row = 0
        self._spending = Spending(settings.max_tokens, settings.max_cost)
        #: Why a call was refused, once one has been.
        self.exhausted: str | None = None

    @contextmanager
    def call(self, request_size: int) -> Iterator[int | None]:
        """Count a call, and yield the most output tokens that it may use. Raises Refusal."""
        with self._turn:
            with self._lock:
                room = self._room_for_output(request_size // CHARS_PER_TOKEN)
                self._steps += 1
            yield room

    def refund_step(self) -> None:
        with self._lock:
            self._steps -= 1
            self._errors_in_a_row += 1
            if self._errors_in_a_row >= MAX_ERRORS_IN_A_ROW:
                self.stop(f"The provider refused {MAX_ERRORS_IN_A_ROW} calls in a row.")

    def charge(self, usage: Usage) -> Usage:
        """Count `usage`, and return it with its cost."""
        cost = prices.cost_of(usage, self._endpoint) if self._has_price else None
        priced = usage.model_copy(update={"cost": cost})
        with self._lock:
            self._spending.spent += priced
            self._errors_in_a_row = 0
        return priced

    def stop(self, reason: str) -> Refusal:
        self.exhausted = self.exhausted or reason
        return Refusal(self.exhausted, PAYMENT_REQUIRED)

    def _room_for_output(self, input_tokens: int) -> int | None:
        settings, rooms = self._settings, []
        if self.exhausted:
            raise self.stop(self.exhausted)
        if time.monotonic() >= self.deadline:
            raise self.stop(deadline_message(settings))
        if self._steps >= settings.max_steps:
            raise self.stop(max_steps_message(settings))
        if (tokens := self._spending.tokens_left) is not None:
            rooms.append(tokens - input_tokens)
            if rooms[-1] <= 0:
                limit = f"{settings.max_tokens:,} tokens"
                raise self.stop(f"The next call would pass {limit}. Raise --max-tokens.")
        if (dollars := self._spending.dollars_left) is not None:
            rooms.append(self._affordable(dollars, input_tokens))
            if rooms[-1] <= 0:
                limit = prices.show_dollars(settings.max_cost or 0)
                raise self.stop(f"The next call would pass {limit}. Raise --max-cost.")
        return min(rooms, default=None)

    def _affordable(self, dollars: float, input_tokens: int) -> int:
        """Return how many output tokens can be paid for, after the input."""
        without, with_some = (
            prices.cost_of(Usage(input_tokens=input_tokens, output_tokens=count), self._endpoint)
            or 0
            for count in (0, 1000)
        )
        return int((dollars - without) * 1000 / max(with_some - without, 1e-9))
