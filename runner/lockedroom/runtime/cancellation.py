"""Ending a blocking call cleanly, when its async task is cancelled or Ctrl-C is pressed."""

import signal
import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

import anyio

T = TypeVar("T")

POLL_INTERVAL = 0.02

_requested: ContextVar[threading.Event | None] = ContextVar("cancellation", default=None)


class Cancelled(BaseException):
    """Raised in a worker thread whose task was cancelled. Back ends treat it as they do Ctrl-C."""


def checkpoint() -> float:
    """Raise Cancelled if that was asked for, or return how soon to check again."""
    requested = _requested.get()
    if requested is None:
        return float("inf")
    if requested.is_set():
        raise Cancelled
    return POLL_INTERVAL


class DeferredInterrupt:
    """Holds back KeyboardInterrupt until its `with` block ends. A second one is raised at once."""

    _is_deferring = _is_pending = False

    def __enter__(self) -> None:
        if (
            threading.get_ident() == threading.main_thread().ident
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        ):
            self._is_deferring = True
            signal.signal(signal.SIGINT, self._defer)

    def __exit__(self, *_: object) -> None:
        if self._is_deferring:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if self._is_pending:
            raise KeyboardInterrupt

    def _defer(self, *_: object) -> None:
        self._is_pending = True
        signal.signal(signal.SIGINT, signal.default_int_handler)


async def in_thread(job: Callable[[], T]) -> T:
    """Run `job` in a worker thread. If the task is cancelled, so is the job's call."""
    requested, finished = threading.Event(), threading.Event()
    # Whoever takes this first decides whether the job runs at all.
    claim = threading.Lock()

    def run() -> T:
        _requested.set(requested)
        try:
            if claim.acquire(blocking=False):
                return job()
        except Cancelled:
            pass
        finally:
            finished.set()
        raise InterruptedError

    try:
        return await _in_own_thread(run)
    except anyio.get_cancelled_exc_class():
        # Set before any await, which a second cancellation could interrupt.
        requested.set()
        if not claim.acquire(blocking=False):
            with anyio.CancelScope(shield=True):
                await _in_own_thread(finished.wait)
        raise


async def _in_own_thread(job: Callable[[], T]) -> T:
    # With the default limiter, only 40 calls could wait at once.
    limiter = anyio.CapacityLimiter(1)
    return await anyio.to_thread.run_sync(job, abandon_on_cancel=True, limiter=limiter)
