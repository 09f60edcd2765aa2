"""Settings as SSM parameters that hold JSON. SSM has no compare-and-set, so each setting has its own parameter."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from threadkeep.models.base import JsonObject
from threadkeep.server.config import Config
from threadkeep.server.deadlines import get_remaining_seconds, get_time_ms, set_deadline
from threadkeep.server.domain.hashing import OrgToken
from threadkeep.server.domain.settings_version import CHANGE_TIMEOUT_SECONDS
from threadkeep.server.errors import BadRequestError, UnavailableError
from threadkeep.server.infrastructure.ssm import ParameterStoreClient
from threadkeep.server.storage.keys import KeyRepository

SECTIONS = ("persistent", "transient")
"""A cluster setting's parameter holds a value for each section that sets it. The later section wins."""

ORG_DEFAULTS: JsonObject = {"redact_profile": "none", "redact_patterns": [], "audit_reads": False}

type EncodedSettings = dict[str, str]
"""By parameter name."""

_MAX_VALUE_BYTES = 4096
_DEADLINE_MESSAGE = "too little time is left to change the settings"


class SettingsRepository:
    """A reset overwrites its parameter, since AWS advises against recreating a deleted one within 30 seconds."""

    def __init__(self, client: ParameterStoreClient, keys: KeyRepository, config: Config) -> None:
        self._keys = keys
        self._client, self._path, self._cache_seconds = client, config.settings_path, config.cache_seconds
        self.cluster_defaults: JsonObject = {
            "redact_profile": config.default_profile,
            "redact_exempt_roles": [],
            "redact_exempt_backend_roles": [],
            "redact_exempt_when_no_identity": False,
        }

    def read_effective_values(self, org_token: OrgToken | None) -> tuple[JsonObject, JsonObject]:
        """Return the cluster's values and the org's, with defaults, from one call."""
        cluster, org = self._read_parameter_groups(
            self._get_cluster_names(), self._get_org_names(org_token) if org_token else {}
        )
        overrides = {
            setting: sections["transient" if "transient" in sections else "persistent"]
            for setting, sections in cluster.items()
            if sections is not None
        }
        return self.cluster_defaults | overrides, ORG_DEFAULTS | org

    def read_cluster_sections(self) -> dict[str, JsonObject]:
        """By setting, the value of each section that sets it."""
        (stored,) = self._read_parameter_groups(self._get_cluster_names())
        return {setting: stored.get(setting) or {} for setting in self.cluster_defaults}

    def read_org_overrides(self, org_token: OrgToken) -> JsonObject:
        """Only the settings that have a parameter."""
        return self._read_parameter_groups(self._get_org_names(org_token))[0]

    def encode_cluster_sections(self, sections_by_setting: Mapping[str, JsonObject]) -> EncodedSettings:
        names = self._get_cluster_names()
        return {
            names[setting]: _encode_value(setting, sections or None)
            for setting, sections in sections_by_setting.items()
        }

    def encode_org_values(self, org_token: OrgToken, values: JsonObject) -> EncodedSettings:
        """A value of `None` resets its setting."""
        names = self._get_org_names(org_token)
        return {
            names[setting]: _encode_value(setting, ORG_DEFAULTS[setting] if value is None else value)
            for setting, value in values.items()
        }

    def write_and_wait_for_propagation(self, org_token: OrgToken | None, settings: EncodedSettings) -> None:
        """`org_token` is the owner of `settings`, or `None` for the cluster."""
        with self._wait_for_propagation():
            self._record_change(org_token)
            self._client.put_parameters(settings)

    def delete_and_wait_for_propagation(self, org_token: OrgToken, settings: Sequence[str]) -> None:
        """Waits even with no `settings`, for cached keys to expire."""
        with self._wait_for_propagation():
            if settings:
                self._record_change(org_token)
                self._client.delete_parameters([self._get_org_names(org_token)[setting] for setting in settings])

    def renew_version(self) -> None:
        """Create the settings version, or postpone its expiry."""
        self._keys.update_settings_version(lambda version: version.renew(get_time_ms()))

    def _record_change(self, org_token: OrgToken | None) -> None:
        self._keys.update_settings_version(lambda version: version.record_change(org_token, get_time_ms()))
        self._check_time_to_propagate(_DEADLINE_MESSAGE)

    def _check_time_to_propagate(self, timeout_message: str) -> None:
        if get_remaining_seconds() < self._cache_seconds:
            raise UnavailableError(timeout_message)

    @contextmanager
    def _wait_for_propagation(self) -> Iterator[None]:
        """Afterwards, no function instance still holds settings or keys that it read before the block ended."""
        with set_deadline(CHANGE_TIMEOUT_SECONDS):
            self._check_time_to_propagate(_DEADLINE_MESSAGE)
            yield
            self._check_time_to_propagate("the settings were written, but may not be effective everywhere yet")
        time.sleep(self._cache_seconds)

    def _get_cluster_names(self) -> dict[str, str]:
        return {setting: f"{self._path}/cluster/{setting}" for setting in self.cluster_defaults}

    def _get_org_names(self, org_token: OrgToken) -> dict[str, str]:
        return {setting: f"{self._path}/orgs/{org_token}/{setting}" for setting in ORG_DEFAULTS}

    def _read_parameter_groups(self, *name_groups: Mapping[str, str]) -> list[JsonObject]:
        """Each group maps settings to parameter names. Return each group's stored values by setting."""
        texts = self._client.get_parameters([name for group in name_groups for name in group.values()])
        try:
            return [
                {setting: json.loads(texts[name]) for setting, name in group.items() if name in texts}
                for group in name_groups
            ]
        except ValueError:
            raise UnavailableError(
                "the settings cannot be read from Parameter Store: a parameter is not JSON"
            ) from None


def _encode_value(setting: str, value: Any) -> str:
    # SSM reserves double braces. In JSON, two opening braces can be adjacent only inside a string.
    text = json.dumps(value, separators=(",", ":")).replace("{{", r"{\u007b").replace("{{", r"{\u007b")
    if len(text) > _MAX_VALUE_BYTES:
        raise BadRequestError(f"{setting}: a setting holds at most {_MAX_VALUE_BYTES} bytes of JSON")
    return text
