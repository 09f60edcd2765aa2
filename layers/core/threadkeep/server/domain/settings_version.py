"""Tells function instances, without a call to Parameter Store, whether the settings that they cached are current.

A change is recorded before it is made, as the time by which it will have ended. So an interrupted change needs no
recovery, and concurrent changes need no lock.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple, Self

from threadkeep.server.domain.hashing import OrgToken, compute_digest

MAX_SETTINGS_AGE_SECONDS = 900
"""Settings are read again after this long in any case, since a parameter can be edited directly."""

CHANGE_TIMEOUT_SECONDS = 30
"""From recording a change to its last write."""

# The rest allows for clock skew, a request that arrives late, and a stale read from Parameter Store.
_CHANGE_WINDOW_MS = 2 * CHANGE_TIMEOUT_SECONDS * 1000
# `maintenance` renews the document every minute, and may miss one run.
_TTL_MS = 150_000


def _get_bucket(org_token: OrgToken) -> str:
    """Too short to identify an org. A collision only costs another org some reads."""
    return compute_digest(org_token)[:4]


class SettingsVersion(NamedTuple):
    expires_time: int = 0
    """An expired document can have missed a change: it was restored, or a version that ignores it was deployed."""
    cluster_stable_time: int = 0
    org_stable_times: Mapping[str, int] = MappingProxyType({})
    """By bucket, for recent changes only."""

    def get_stable_time(self, org_token: OrgToken | None) -> int:
        """The time by which every recorded change to the org's effective settings has ended."""
        return max(self.cluster_stable_time, self.org_stable_times.get(_get_bucket(org_token), 0) if org_token else 0)

    def renew(self, now: int) -> Self:
        cutoff = now - MAX_SETTINGS_AGE_SECONDS * 1000 - _CHANGE_WINDOW_MS
        return type(self)(
            now + _TTL_MS,
            self.cluster_stable_time if now < self.expires_time else self._get_next_stable_time(now),
            {bucket: time for bucket, time in self.org_stable_times.items() if time > cutoff},
        )

    def record_change(self, org_token: OrgToken | None, now: int) -> Self:
        """An `org_token` of `None` is a change to the cluster's settings."""
        renewed, stable_time = self.renew(now), self._get_next_stable_time(now)
        if org_token is None:
            return renewed._replace(cluster_stable_time=stable_time)
        return renewed._replace(org_stable_times={**renewed.org_stable_times, _get_bucket(org_token): stable_time})

    def _get_next_stable_time(self, now: int) -> int:
        # Always increases, so that a writer with a slow clock still invalidates what was cached.
        return max(now + _CHANGE_WINDOW_MS, 1 + max([self.cluster_stable_time, *self.org_stable_times.values()]))
