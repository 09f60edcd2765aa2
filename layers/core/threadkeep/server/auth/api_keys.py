"""API keys. A secret is 256 random bits, so a plain hash of it is enough to store."""

import base64
import hashlib
import hmac
import secrets
from typing import NamedTuple

from threadkeep.server.deadlines import get_time_ms
from threadkeep.server.domain.api_key import ApiKey
from threadkeep.server.domain.caller import Caller
from threadkeep.server.errors import UnauthenticatedError
from threadkeep.server.infrastructure.cache import TtlCache
from threadkeep.server.settings.version_cache import SettingsVersionCache


class Credentials(NamedTuple):
    key_id: str
    secret_hash: str
    api_key: str
    """Returned once, and never stored."""


def _hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def generate_credentials() -> Credentials:
    key_id, secret = secrets.token_hex(10), secrets.token_urlsafe(32)
    return Credentials(key_id, _hash_secret(secret), base64.b64encode(f"{key_id}:{secret}".encode()).decode())


class ApiKeyVerifier:
    def __init__(self, settings_versions: SettingsVersionCache, cache_seconds: float) -> None:
        self._settings_versions = settings_versions
        self._cache = TtlCache[ApiKey | None](cache_seconds)

    def verify_key(self, api_key: str) -> Caller:
        try:
            key_id, secret = base64.b64decode(api_key, validate=True).decode().split(":")
        except ValueError:
            raise UnauthenticatedError("the credentials are not base64(id:secret)") from None
        key = self._cache.get_or_load(key_id, lambda: self._settings_versions.read_key_and_refresh(key_id))
        if key is None or not hmac.compare_digest(key.secret_hash, _hash_secret(secret)):
            raise UnauthenticatedError("the API key is not valid")
        if key.revoked_time is not None:
            raise UnauthenticatedError("the API key has been revoked")
        if key.expires_time <= get_time_ms():
            raise UnauthenticatedError("the API key has expired")
        return Caller(key.user, key.org, frozenset(key.roles), frozenset(key.backend_roles), key_id)
