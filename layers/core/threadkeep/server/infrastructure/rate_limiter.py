"""A sliding-window limit within one function instance."""

import time
from collections import deque


class RateLimiter:
    def __init__(self, max_count: int, window_seconds: float) -> None:
        self._max_count, self._window_seconds = max_count, window_seconds
        self._times: deque[float] = deque()

    def try_acquire(self) -> bool:
        now = time.monotonic()
        while self._times and self._times[0] <= now - self._window_seconds:
            self._times.popleft()
        if len(self._times) >= self._max_count:
            return False
        self._times.append(now)
        return True
