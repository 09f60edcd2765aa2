"""The effective settings. When they cannot be read the request fails: nothing is assumed."""

import time
from typing import NamedTuple

from threadkeep.server.deadlines import get_time_ms
from threadkeep.server.domain.caller import Caller
from threadkeep.server.domain.hashing import OrgToken, get_org_token
from threadkeep.server.domain.settings_version import MAX_SETTINGS_AGE_SECONDS
from threadkeep.server.errors import UnavailableError
from threadkeep.server.infrastructure.cache import TtlCache
from threadkeep.server.redaction.policy import RedactionPolicy
from threadkeep.server.redaction.profiles import PROFILES
from threadkeep.server.settings.repository import SettingsRepository
from threadkeep.server.settings.version_cache import SettingsVersionCache


class Settings(NamedTuple):
    policy: RedactionPolicy
    exempt_roles: frozenset[str]
    exempt_backend_roles: frozenset[str]
    exempt_when_no_identity: bool
    audit_reads: bool

    def is_exempt(self, caller: Caller | None) -> bool:
        if caller is None:
            return self.exempt_when_no_identity
        return bool(caller.roles & self.exempt_roles or caller.backend_roles & self.exempt_backend_roles)


class SettingsProvider:
    def __init__(self, repository: SettingsRepository, versions: SettingsVersionCache, cache_seconds: float) -> None:
        self._repository, self._versions = repository, versions
        # A change waits `cache_seconds` before it is acknowledged, so these need no validation.
        self._recent_settings = TtlCache[Settings](cache_seconds)
        # Those read while no change was in progress, each with the stable time that the version then had.
        self._stable_settings = TtlCache[tuple[Settings, int]](MAX_SETTINGS_AGE_SECONDS)

    def get_settings(self, org: str | None) -> Settings:
        """Without `org`, the deployment's alone."""
        return self.get_settings_by_token(get_org_token(org) if org else None)

    def get_settings_by_token(self, org_token: OrgToken | None) -> Settings:
        if settings := self._recent_settings.get(org_token):
            return settings
        stable_time = self._versions.get_stable_time(org_token)
        if stable_time is not None and (entry := self._stable_settings.get(org_token)):
            settings, cached_stable_time = entry
            if stable_time <= cached_stable_time:
                return settings
        self._stable_settings.discard(org_token)
        started_at, started_time = time.monotonic(), get_time_ms()
        settings = self._load_settings(org_token)
        self._recent_settings.put(org_token, settings, read_at=started_at)
        if stable_time is not None and stable_time < started_time:
            self._stable_settings.put(org_token, (settings, stable_time), read_at=started_at)
        return settings

    def _load_settings(self, org_token: OrgToken | None) -> Settings:
        try:
            cluster, org = self._repository.read_effective_values(org_token)
            profiles = frozenset({cluster["redact_profile"], org["redact_profile"]})
            if not profiles <= PROFILES.keys():
                raise UnavailableError("a setting in Parameter Store names an unknown profile")
            return Settings(
                RedactionPolicy(profiles, tuple((entry["name"], entry["pattern"]) for entry in org["redact_patterns"])),
                frozenset(cluster["redact_exempt_roles"]),
                frozenset(cluster["redact_exempt_backend_roles"]),
                cluster["redact_exempt_when_no_identity"],
                org["audit_reads"],
            )
        except KeyError, TypeError:
            raise UnavailableError(
                "a setting in Parameter Store has been edited into a form that cannot be read"
            ) from None
