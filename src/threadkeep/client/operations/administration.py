"""API keys, settings, redaction, compliance and migration."""

from collections.abc import Iterable
from operator import itemgetter
from typing import Any, TypedDict, Unpack

from threadkeep.client.encoding import encode_path_segment, omit_none
from threadkeep.client.operations.base import Operation, PagedOperation, build_operation, discard_response
from threadkeep.models.admin import (
    AuditRecord,
    ClusterSettings,
    CustomPattern,
    Erasure,
    ExportedConversation,
    ExportedMessage,
    Key,
    MaskingProgress,
    MintedKey,
    OrgSettings,
    OrgSummary,
    Profile,
    RedactedText,
    Rewrite,
    Usage,
    UserSummary,
)
from threadkeep.models.base import API_KEYS_PATH, CLUSTER_SETTINGS_PATH, MEMORY_PATH, JsonObject
from threadkeep.models.health import Health
from threadkeep.models.migration import MigrationSettings, MigrationStatus
from threadkeep.models.requests import Order

_ORG_PATH = f"{MEMORY_PATH}/org"


class OrgSettingsFields(TypedDict, total=False):
    redact_profile: Profile | None
    redact_patterns: list[CustomPattern] | list[dict[str, str]] | None
    audit_reads: bool | None


class AuditFilters(TypedDict, total=False):
    time: int | None
    since: int | None
    until: int | None
    action: str | None
    actor: str | None
    key_id: str | None
    user: str | None
    target: str | None
    outcome: str | None


def create_key(
    name: str,
    *,
    user: str,
    roles: list[str],
    org: str | None = None,
    backend_roles: list[str] | None = None,
    expires_in_days: float | None = None,
) -> Operation[MintedKey]:
    """Not retried once it may have been applied: that could leave a key whose secret nobody received."""
    body = omit_none(
        name=name, user=user, roles=roles, org=org, backend_roles=backend_roles, expires_in_days=expires_in_days
    )
    return build_operation("PUT", API_KEYS_PATH, json=body)


def list_keys(*, org: str | None = None, limit: int | None = None) -> PagedOperation[Key]:
    """Yield API keys, newest first."""
    return PagedOperation(build_operation("GET", API_KEYS_PATH, params={"org": org}), "api_keys", limit)


def get_key(key_id: str) -> Operation[Key]:
    return build_operation("GET", f"{API_KEYS_PATH}/{encode_path_segment(key_id)}")


def revoke_key(key_id: str) -> Operation[None]:
    path = f"{API_KEYS_PATH}/{encode_path_segment(key_id)}"
    return build_operation("DELETE", path, repeatable=True, parse=discard_response)


def get_cluster_settings() -> Operation[ClusterSettings]:
    """Return the settings with flat keys."""
    return build_operation("GET", CLUSTER_SETTINGS_PATH, params={"flat_settings": "true"})


def update_cluster_settings(
    persistent: JsonObject | None = None, *, transient: JsonObject | None = None
) -> Operation[ClusterSettings]:
    """A value of `None` resets a setting. Return the changes, once every function applies them."""
    body = omit_none(persistent=persistent, transient=transient)
    return _build_update(CLUSTER_SETTINGS_PATH, body, flat_settings="true")


def get_org_settings() -> Operation[OrgSettings]:
    return build_operation("GET", f"{_ORG_PATH}/settings")


def update_org_settings(**changes: Unpack[OrgSettingsFields]) -> Operation[OrgSettings]:
    """A value of `None` resets a setting. Return all the settings, once every function applies them."""
    return _build_update(f"{_ORG_PATH}/settings", changes)


def redact_texts(texts: Iterable[str], *, profile: Profile | None = None) -> Operation[list[RedactedText]]:
    """Return the redacted form of each text. Stores nothing."""
    body = omit_none(texts=[texts] if isinstance(texts, str) else list(texts), profile=profile)
    return build_operation("POST", f"{MEMORY_PATH}/_redact", json=body, repeatable=True, parse=itemgetter("results"))


def redact_stored() -> Operation[Rewrite]:
    """Start the irreversible rewrite of the org's stored records, or return the rewrite that is running."""
    return build_operation("POST", f"{_ORG_PATH}/_redact_stored", repeatable=True)


def get_redact_stored_progress() -> Operation[Rewrite]:
    return build_operation("GET", f"{_ORG_PATH}/_redact_stored")


def get_masking_progress() -> Operation[MaskingProgress]:
    """Count the records whose searchable text is not yet masked under the org's current settings."""
    return build_operation("GET", f"{_ORG_PATH}/_masking")


def get_user(user: str) -> Operation[UserSummary]:
    """Count the records of `user`. If there are none, the result lists users with similar names."""
    return build_operation("GET", _build_user_path(user))


def get_org(org: str) -> Operation[OrgSummary]:
    """Count the records and keys of `org`. If there are none, the result lists orgs with similar ids."""
    return build_operation("GET", f"{MEMORY_PATH}/orgs/{encode_path_segment(org)}")


def export_user(user: str) -> PagedOperation[ExportedConversation | ExportedMessage]:
    """Yield every conversation, then every message and trace, including retracted ones."""
    return PagedOperation(build_operation("GET", f"{_build_user_path(user)}/_export"), "records")


def erase_user(user: str) -> Operation[Erasure]:
    """Not retried once it may have been applied: a second erasure would delete what the user has written since."""
    return build_operation("DELETE", _build_user_path(user))


def erase_org(org: str) -> Operation[Erasure]:
    return build_operation("DELETE", f"{_ORG_PATH}/{encode_path_segment(org)}")


def get_erasure(erasure_id: str) -> Operation[Erasure]:
    return build_operation("GET", f"{MEMORY_PATH}/erasures/{encode_path_segment(erasure_id)}")


def list_audit_records(
    *, order: Order = "asc", limit: int | None = None, **filters: Unpack[AuditFilters]
) -> PagedOperation[AuditRecord]:
    """Times are epoch milliseconds: `since` is inclusive and `until` is exclusive."""
    operation = build_operation("GET", f"{MEMORY_PATH}/audit", params={"order": order, **filters})
    return PagedOperation(operation, "records", limit)


def get_usage() -> Operation[Usage]:
    return build_operation("GET", f"{MEMORY_PATH}/usage")


def get_migration() -> Operation[MigrationStatus]:
    return build_operation("GET", f"{MEMORY_PATH}/migration")


def configure_migration(settings: MigrationSettings | JsonObject) -> Operation[MigrationStatus]:
    return _build_update(f"{MEMORY_PATH}/migration", settings)


def get_health() -> Operation[Health]:
    return build_operation("GET", f"{MEMORY_PATH}/health")


def get_openapi() -> Operation[JsonObject]:
    return build_operation("GET", f"{MEMORY_PATH}/openapi.json")


def _build_user_path(user: str) -> str:
    return f"{MEMORY_PATH}/users/{encode_path_segment(user)}"


def _build_update(path: str, body: object, **params: str) -> Operation[Any]:
    return build_operation("PUT", path, params=params, json=body, repeatable=True, parse=_omit_acknowledgement)


def _omit_acknowledgement(response: JsonObject) -> JsonObject:
    return {name: value for name, value in response.items() if name != "acknowledged"}
