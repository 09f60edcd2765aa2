"""Reading and changing the deployment's settings and an org's."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, cast

from pydantic import TypeAdapter, ValidationError

from threadkeep.models.admin import Names, OrgSettings, OrgSettingsChanges, Profile
from threadkeep.models.base import JsonObject
from threadkeep.server.deadlines import get_time_ms, suppress_retryable_errors
from threadkeep.server.domain.caller import Caller
from threadkeep.server.domain.hashing import get_org_token
from threadkeep.server.domain.roles import Action
from threadkeep.server.errors import BadRequestError, OrgErasingError, UnavailableError
from threadkeep.server.services import audit
from threadkeep.server.services.context import Application
from threadkeep.server.services.redaction_jobs import start_masking_jobs
from threadkeep.server.settings.repository import ORG_DEFAULTS, SECTIONS

type Sections = dict[str, JsonObject]
"""By section, then by the setting's full name."""

_SETTING_PREFIX = "plugins.memory.conversation."
_SETTING_TYPES: JsonObject = {
    "redact_profile": Profile,
    "redact_exempt_roles": Names,
    "redact_exempt_backend_roles": Names,
    "redact_exempt_when_no_identity": bool,
}
_POLICY_SETTINGS = frozenset({"redact_profile", "redact_patterns"})
# The 30 s that AWS asks for between deleting a parameter and creating it again, and the time that the delete can take.
_RECREATE_DELAY_SECONDS = 40


def get_cluster_settings(application: Application) -> Sections:
    repository = application.settings_repository
    stored = repository.read_cluster_sections()
    sections = {
        section: {_SETTING_PREFIX + setting: values[section] for setting, values in stored.items() if section in values}
        for section in SECTIONS
    }
    defaults = {
        _SETTING_PREFIX + name: value for name, value in repository.cluster_defaults.items() if not stored[name]
    }
    return sections | {"defaults": defaults}


def _flatten_settings(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flatten_settings(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _validate_setting(name: str, value: Any) -> Any:
    value_type = _SETTING_TYPES.get(name.removeprefix(_SETTING_PREFIX)) if name.startswith(_SETTING_PREFIX) else None
    if value_type is None:
        raise BadRequestError(f"setting [{name[:100]}] is not recognized")
    if isinstance(value, str) and name.endswith("_roles"):
        # As in OpenSearch, a list can be given as one string with commas.
        value = [part.strip() for part in value.split(",") if part.strip()]
    try:
        return TypeAdapter(value_type | None).validate_python(value)
    except ValidationError as error:
        raise BadRequestError(f"setting [{name}]: {error.errors()[0]['msg']}") from None


def _omit_none(values: JsonObject) -> JsonObject:
    return {name: value for name, value in values.items() if value is not None}


def update_cluster_settings(application: Application, caller: Caller, request: Sections) -> Sections:
    """Return the values that were set, once they are effective in every function."""
    changes = {
        section: {name: _validate_setting(name, value) for name, value in _flatten_settings(request[section])}
        for section in SECTIONS
    }
    names = sorted({name for values in changes.values() for name in values})
    if not names:
        raise BadRequestError("no settings to update: send some under persistent or transient")
    repository = application.settings_repository
    stored, updated = repository.read_cluster_sections(), {}
    for name in names:
        setting = name.removeprefix(_SETTING_PREFIX)
        new_values = {section: values[name] for section, values in changes.items() if name in values}
        updated[setting] = _omit_none(stored[setting] | new_values)
    encoded = repository.encode_cluster_sections(updated)
    with audit.audit_action(application, caller, Action.CLUSTER_SETTINGS_UPDATE, None, target=",".join(names)):
        repository.write_and_wait_for_propagation(None, encoded)
    if _POLICY_SETTINGS & updated.keys():
        # If this fails, the first search that needs a job starts it.
        with suppress_retryable_errors():
            orgs = application.repositories.org_catalog.list_orgs()
            start_masking_jobs(application, [*orgs.available, *orgs.unavailable])
    return {section: _omit_none(values) for section, values in changes.items()}


def get_org_settings(application: Application, org: str) -> OrgSettings:
    return cast(OrgSettings, ORG_DEFAULTS | application.settings_repository.read_org_overrides(get_org_token(org)))


def update_org_settings(application: Application, caller: Caller, changes: OrgSettingsChanges) -> None:
    """Return once the changes are effective in every function."""
    from threadkeep.server.redaction.custom_patterns import validate_pattern

    values, org = changes.model_dump(exclude_unset=True), caller.own_org
    if not values:
        raise BadRequestError(f"no settings to update: send any of {', '.join(ORG_DEFAULTS)}")
    # Encoding checks the size, which is cheaper than compiling the patterns.
    encoded = application.settings_repository.encode_org_values(get_org_token(org), values)
    for custom in changes.redact_patterns or ():
        validate_pattern(custom.name, custom.pattern)
    _check_org_accepts_settings(application, org)
    with audit.audit_action(application, caller, Action.ORG_SETTINGS_UPDATE, org, target=",".join(values)):
        application.settings_repository.write_and_wait_for_propagation(get_org_token(org), encoded)
    if _POLICY_SETTINGS & values.keys():
        with suppress_retryable_errors():
            start_masking_jobs(application, [get_org_token(org)])


def _check_org_accepts_settings(application: Application, org: str) -> None:
    marker = application.repositories.deletion_markers.get_org_marker(org)
    if marker.is_erasing:
        raise OrgErasingError
    wait_seconds = math.ceil(_RECREATE_DELAY_SECONDS - (get_time_ms() - (marker.settings_deleted_time or 0)) / 1000)
    if wait_seconds > 0:
        error = UnavailableError(
            f"an erasure has just deleted this org's settings: try again in {wait_seconds} seconds"
        )
        error.retry_after_seconds = wait_seconds
        raise error
