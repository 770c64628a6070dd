"""The budget for `lockedroom run`, enforced before and during each call."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from lockedroom.common.settings import RunSettings, deadline_message, max_steps_message
from lockedroom.gateway.calls import ModelCall
from lockedroom.gateway.policy import Refusal
from lockedroom.models import prices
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
        self._lock = threading.Condition()
        self._steps = 0
        self._errors_in_a_row = 0
        self._spending = Spending(settings.max_tokens, settings.max_cost)
        # The most that each call in flight can use.
        self._reserved: list[Usage] = []
        #: Why a call was refused, once one has been.
        self.exhausted: str | None = None

    @contextmanager
    def reserve(
        self, call: ModelCall, input_tokens: int, wanted: int, abandoned: threading.Event
    ) -> Iterator[int | None]:
        """Count a step, and yield the call's limit on output, if there is a budget to keep.

        The limit is `wanted`, or what is left. The call waits while others in flight might use
        that, unless it is abandoned. Raises Refusal.
        """
        with self._lock:
            while (limit := self._limit(call, input_tokens, wanted)) is not None:
                most = self._priced(_usage(input_tokens, limit), call)
                together = sum(self._reserved, most)
                fits = not self._reserved or self._spending.can_afford(together, 1)
                if fits or abandoned.is_set():
                    break
                self._lock.wait()
            held = Usage() if limit is None else most
            self._reserved.append(held)
            self._steps += 1
        try:
            yield limit
        finally:
            with self._lock:
                self._reserved.remove(held)
                self._lock.notify_all()

    def wake(self) -> None:
        """Let waiting calls see that they have been abandoned."""
        with self._lock:
            self._lock.notify_all()

    def refund_step(self) -> None:
        with self._lock:
            self._steps -= 1
            self._errors_in_a_row += 1
            if self._errors_in_a_row >= MAX_ERRORS_IN_A_ROW:
                self.stop(f"The provider refused {MAX_ERRORS_IN_A_ROW} calls in a row.")

    def charge(self, usage: Usage, call: ModelCall) -> Usage:
        """Count `usage`, and return it with its cost."""
        priced = self._priced(usage, call)
        with self._lock:
            self._spending.spent += priced
            self._errors_in_a_row = 0
            if reason := overspending(self._spending):
                self.stop(reason)
        return priced

    def stop(self, reason: str) -> Refusal:
        self.exhausted = self.exhausted or reason
        return Refusal(self.exhausted, PAYMENT_REQUIRED)

    def require_open(self) -> None:
        if self.exhausted:
            raise self.stop(self.exhausted)
        if time.monotonic() >= self.deadline:
            raise self.stop(deadline_message(self._settings))

    def _limit(self, call: ModelCall, input_tokens: int, wanted: int) -> int | None:
        self.require_open()
        if self._steps >= self._settings.max_steps:
            raise self.stop(max_steps_message(self._settings))
        rooms = {}
        if (tokens := self._spending.tokens_left) is not None:
            rooms[_token_cap(self._spending)] = tokens - input_tokens
        if (dollars := self._spending.dollars_left) is not None:
            rooms[_cost_cap(self._spending)] = self._affordable(dollars, input_tokens, call)
        for cap, room in rooms.items():
            if room < min(call.smallest_limit, wanted):
                raise self.stop(f"The next call would pass {cap}")
        return min(wanted, *rooms.values()) if rooms else None

    def _affordable(self, dollars: float, input_tokens: int, call: ModelCall) -> int:
        """Return how many output tokens can be paid for, after the input."""
        without, with_some = (
            self._priced(_usage(input_tokens, count), call).cost or 0 for count in (0, 1000)
        )
        return int((dollars - without) * 1000 / max(with_some - without, 1e-9))

    def _priced(self, usage: Usage, call: ModelCall) -> Usage:
        cost = prices.cost_of(usage, self._endpoint, call.tier) if self._has_price else None
        return usage.model_copy(update={"cost": cost})


def overspending(spending: Spending) -> str | None:
    """Return which cap has been passed, if any."""
    if (spending.tokens_left or 0) < 0:
        return f"The last call passed {_token_cap(spending)}"
    if (spending.dollars_left or 0) < 0:
        return f"The last call passed {_cost_cap(spending)}"
    return None


def _token_cap(spending: Spending) -> str:
    return f"{spending.max_tokens:,} tokens. Raise --max-tokens."


def _cost_cap(spending: Spending) -> str:
    return f"{prices.show_dollars(spending.max_cost or 0)}. Raise --max-cost."


def _usage(read: int, written: int) -> Usage:
    return Usage(input_tokens=read, output_tokens=written, total_tokens=read + written)
