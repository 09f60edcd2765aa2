"""The documents of the keys index: API keys and the settings version."""

from threadkeep.models.base import JsonObject
from threadkeep.server.domain.api_key import ApiKey
from threadkeep.server.domain.settings_version import SettingsVersion
from threadkeep.server.storage.codec.base import (
    build_key_map,
    check_format,
    decode_attributes,
    encode_attributes,
    encode_document,
)

SETTINGS_VERSION_ID = "settings-version"
"""The one document of the keys index that is not a key."""

_API_KEY_KEYS = build_key_map(
    *("secret_hash", "name", "user", "org", "roles", "backend_roles", "created_time", "expires_time", "revoked_time"),
    id="key",
)
_SETTINGS_VERSION_KEYS = build_key_map("expires_time", "cluster_stable_time", "org_stable_times")


def encode_api_key(key: ApiKey) -> JsonObject:
    return encode_document(key, _API_KEY_KEYS)


def decode_api_key(source: JsonObject) -> ApiKey:
    return decode_attributes(ApiKey, source, _API_KEY_KEYS)


def encode_settings_version(version: SettingsVersion) -> JsonObject:
    # Code of format 1 decodes every document of the index as a key. It finds one that no secret matches.
    placeholder = ApiKey(
        id=SETTINGS_VERSION_ID,
        secret_hash="",
        name="settings version (not a key)",
        user="",
        roles=[],
        backend_roles=[],
        created_time=0,
        expires_time=0,
    )
    return encode_api_key(placeholder) | {"settings_version": encode_attributes(version, _SETTINGS_VERSION_KEYS)}


def decode_settings_version(source: JsonObject) -> SettingsVersion:
    check_format(source)
    return decode_attributes(SettingsVersion, source["settings_version"], _SETTINGS_VERSION_KEYS)
