"""The settings version, as this function instance last read it."""

import time

from threadkeep.server.deadlines import get_time_ms, set_deadline
from threadkeep.server.domain.api_key import ApiKey
from threadkeep.server.domain.hashing import OrgToken
from threadkeep.server.domain.settings_version import SettingsVersion
from threadkeep.server.errors import RetryableError
from threadkeep.server.infrastructure.cache import TtlCache
from threadkeep.server.storage.keys import KeyRepository

# Parameter Store is the fallback, so the read must leave time for it.
_READ_TIMEOUT_SECONDS = 1


class SettingsVersionCache:
    def __init__(self, keys: KeyRepository, cache_seconds: float) -> None:
        self._keys = keys
        self._cache = TtlCache[SettingsVersion](cache_seconds)

    def read_key_and_refresh(self, key_id: str) -> ApiKey | None:
        """One call reads both, so that the version costs a caller with an API key nothing."""
        started_at = time.monotonic()
        key, version = self._keys.get_key_and_settings_version(key_id)
        self._cache.put(None, version, read_at=started_at)
        return key

    def get_stable_time(self, org_token: OrgToken | None) -> int | None:
        """`None` if the version is missing, expired or unreadable."""
        version = self._cache.get_or_load(None, self._read_version)
        return version.get_stable_time(org_token) if get_time_ms() < version.expires_time else None

    def _read_version(self) -> SettingsVersion:
        try:
            with set_deadline(_READ_TIMEOUT_SECONDS):
                return self._keys.get_settings_version()
        except RetryableError:
            return SettingsVersion()
