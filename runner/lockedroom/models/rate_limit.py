"""The rate limit, budgets and stop signal that the runs of one batch share."""

import threading
import time
from typing import Protocol

from lockedroom.models.spending import Spending
from lockedroom.records.turns import Usage

OUT_OF_TOKENS = "The batch's tokens are used up."
OUT_OF_MONEY = "The batch's money is used up."


class Stopped(Exception):
    """The batch is stopping, and this run should too."""

    def __str__(self) -> str:
        return "The batch was stopped."


class RateLimiter(Protocol):
    def delay(self) -> float:
        """Return the seconds to wait before the next request. Raises Stopped after a stop."""

    def charge(self, usage: Usage) -> None: ...

    def hold(self, seconds: float) -> None:
        """Pause every run, as a server has asked."""

    def stop(self, reason: str) -> None: ...

    def stopped(self) -> str | None: ...


class SharedRateLimiter:
    def __init__(self, spending: Spending | None = None) -> None:
        self._lock = threading.Lock()
        self._spending = spending or Spending()
        self._held_until = 0.0
        self._reason: str | None = None

    def delay(self) -> float:
        if self._spending.is_out_of_tokens:
            self.stop(OUT_OF_TOKENS)
        if self._spending.is_out_of_money:
            self.stop(OUT_OF_MONEY)
        if self._reason:
            raise Stopped
        return max(0, self._held_until - time.monotonic())

    def charge(self, usage: Usage) -> None:
        with self._lock:
            self._spending.spent += usage

    def hold(self, seconds: float) -> None:
        with self._lock:
            self._held_until = max(self._held_until, time.monotonic() + seconds)

    def stop(self, reason: str) -> None:
        self._reason = self._reason or reason

    def stopped(self) -> str | None:
        return self._reason
