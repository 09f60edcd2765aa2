"""Decides, without I/O, whether to retry a request and after what delay."""

import random
from dataclasses import dataclass

import httpx

from threadkeep.client.errors import Busy, NotFound, Unavailable, Unreachable, parse_error
from threadkeep.client.operations.base import Operation
from threadkeep.models.strict_json import load_json

_NOT_SENT_ERRORS = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_MAX_BACKOFF_SECONDS = 8
_MAX_RETRY_AFTER_SECONDS = 60


@dataclass(frozen=True)
class RetryPolicy:
    max_retries: int
    backoff_seconds: float

    def get_delay(self, retry_count: int, retry_after_seconds: float, jitter: float) -> float | None:
        """Return the seconds before the next retry, or `None` to stop. `jitter` is between 0 and 1."""
        if retry_count >= self.max_retries or retry_after_seconds > _MAX_RETRY_AFTER_SECONDS:
            return None
        backoff = min(self.backoff_seconds * 2.0**retry_count, _MAX_BACKOFF_SECONDS)
        return max(retry_after_seconds, backoff / 2) + jitter * backoff / 2


@dataclass(frozen=True)
class Retry:
    delay_seconds: float


class Execution[Result]:
    """The state of one operation across its attempts."""

    def __init__(self, operation: Operation[Result], policy: RetryPolicy, url: str) -> None:
        self._operation, self._policy, self._url = operation, policy, url
        self._retry_count = 0
        self._may_be_applied = False

    def handle_response(self, response: httpx.Response) -> Result | Retry:
        """Return the result or a `Retry`, or raise an `ApiError`."""
        if response.is_success and "json" in response.headers.get("Content-Type", ""):
            return self._operation.parse(load_json(response.text))
        error = parse_error(response)
        error.retried = self._may_be_applied
        if isinstance(error, NotFound) and error.retried and self._operation.is_deletion:
            return self._operation.parse(None)
        if isinstance(error, Busy | Unavailable) and (retry := self._plan_retry(True, _parse_retry_after(response))):
            return retry
        raise error

    def handle_error(self, error: httpx.RequestError) -> Retry:
        """Return a `Retry`, or raise `Unreachable`."""
        if retry := self._plan_retry(not isinstance(error, _NOT_SENT_ERRORS), 0):
            return retry
        raise Unreachable(f"no response from {self._url}: {str(error) or type(error).__name__}") from error

    def _plan_retry(self, was_sent: bool, retry_after_seconds: float) -> Retry | None:
        # Jitter prevents clients that failed together from retrying together.
        delay = self._policy.get_delay(self._retry_count, retry_after_seconds, random.random())
        if delay is None or (was_sent and not self._operation.repeatable):
            return None
        self._retry_count += 1
        self._may_be_applied |= was_sent
        return Retry(delay)


def _parse_retry_after(response: httpx.Response) -> float:
    seconds = response.headers.get("Retry-After", "")
    return float(seconds) if seconds.isdecimal() else 0
