"""Values that a function instance keeps between requests."""

import time
from collections.abc import Callable, Hashable

_MAX_ENTRIES = 4096


class TtlCache[Value]:
    def __init__(self, ttl_seconds: float) -> None:
        self._ttl_seconds = ttl_seconds
        self._entries: dict[Hashable, tuple[float, Value]] = {}

    def get(self, key: Hashable) -> Value | None:
        expiry, value = self._entries.get(key, (0.0, None))
        return value if time.monotonic() < expiry else None

    def put(self, key: Hashable, value: Value, *, read_at: float | None = None) -> None:
        if len(self._entries) >= _MAX_ENTRIES:
            self._entries.clear()
        self._entries[key] = ((read_at or time.monotonic()) + self._ttl_seconds, value)

    def discard(self, key: Hashable) -> None:
        self._entries.pop(key, None)

    def get_or_load(self, key: Hashable, load: Callable[[], Value]) -> Value:
        value = self.get(key)
        if value is None:
            # Aged from before the read, so that a slow read cannot outlive a change by more than the TTL.
            started_at = time.monotonic()
            value = load()
            self.put(key, value, read_at=started_at)
        return value
