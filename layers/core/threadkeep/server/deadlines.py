"""The current time, and the time that the current request or job has left."""

import math
import random
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar

from threadkeep.server.errors import RetryableError, UnavailableError

_MAX_BACKOFF_SECONDS = 1.0
_MIN_ATTEMPT_SECONDS = 0.5

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


def get_time_ms() -> int:
    """Epoch milliseconds."""
    return time.time_ns() // 1_000_000


def get_remaining_seconds() -> float:
    return _deadline.get() - time.monotonic()


@contextmanager
def set_deadline(seconds: float) -> Iterator[None]:
    """Calls to other services inside the block time out after `seconds`, or at an earlier enclosing deadline."""
    token = _deadline.set(min(_deadline.get(), time.monotonic() + seconds))
    try:
        yield
    finally:
        _deadline.reset(token)


def suppress_retryable_errors() -> AbstractContextManager[None]:
    """For work that follows a commit: its failure must not fail the request, and `maintenance` will finish it."""
    return suppress(RetryableError)


def sleep_before_retry(seconds: float, timeout_message: str) -> None:
    """Raises `UnavailableError` if the deadline would leave no time for another attempt."""
    if seconds + _MIN_ATTEMPT_SECONDS > get_remaining_seconds():
        raise UnavailableError(timeout_message)
    time.sleep(seconds)


def retry_with_backoff(timeout_message: str, *, initial_backoff: float = 0.01) -> Iterator[int]:
    """Yield attempt numbers from 0 until the deadline, with jittered exponential backoff before each retry."""
    attempt = 0
    while True:
        yield attempt
        max_backoff = min(_MAX_BACKOFF_SECONDS, initial_backoff * 2 ** min(attempt, 16))
        sleep_before_retry(random.uniform(0, max_backoff), timeout_message)
        attempt += 1


class TimeBudget:
    """Time for work that can be left unfinished. Unlike a deadline, it never interrupts a call."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + min(seconds, get_remaining_seconds() / 2)

    @property
    def is_exhausted(self) -> bool:
        return time.monotonic() >= self._end
