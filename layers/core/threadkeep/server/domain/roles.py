"""The actions, and the roles that grant them."""

from enum import StrEnum


class Action(StrEnum):
    CONVERSATION_CREATE = "conversation_create"
    CONVERSATION_GET = "conversation_get"
    CONVERSATION_LIST = "conversation_list"
    CONVERSATION_UPDATE = "conversation_update"
    CONVERSATION_DELETE = "conversation_delete"
    CONVERSATION_SEARCH = "conversation_search"
    INTERACTION_CREATE = "interaction_create"
    INTERACTION_GET = "interaction_get"
    INTERACTION_LIST = "interaction_list"
    INTERACTION_TRACES = "interaction_traces"
    INTERACTION_SEARCH = "interaction_search"
    INTERACTION_UPDATE = "interaction_update"
    INTERACTION_RETRACT = "interaction_retract"
    INTERACTION_DESTROY = "interaction_destroy"
    DELEGATE = "delegate"
    APIKEY_CREATE = "apikey_create"
    APIKEY_GET = "apikey_get"
    APIKEY_REVOKE = "apikey_revoke"
    ORG_SETTINGS_GET = "org_settings_get"
    ORG_SETTINGS_UPDATE = "org_settings_update"
    ORG_REDACT_STORED = "org_redact_stored"
    ORG_ERASE = "org_erase"
    ORG_GET = "org_get"
    USER_GET = "user_get"
    USER_EXPORT = "user_export"
    USER_ERASE = "user_erase"
    ERASURE_GET = "erasure_get"
    USAGE_GET = "usage_get"
    AUDIT_GET = "audit_get"
    CLUSTER_SETTINGS_GET = "cluster_settings_get"
    CLUSTER_SETTINGS_UPDATE = "cluster_settings_update"
    MIGRATION_GET = "migration_get"
    MIGRATION_UPDATE = "migration_update"
    HEALTH_GET = "health_get"
    REDACT_DRY_RUN = "redact_dry_run"
    INFO_GET = "info_get"

    @property
    def full_name(self) -> str:
        return f"cluster:admin/lucenia/memory/{self}"


class Role(StrEnum):
    READ = "memory_read"
    READ_WRITE = "memory_read_write"
    FULL_ACCESS = "memory_full_access"
    DELEGATE = "memory_delegate"
    AUDITOR = "memory_auditor"
    OPERATOR = "memory_operator"


UNRESTRICTED_ACTIONS = frozenset({Action.REDACT_DRY_RUN, Action.INFO_GET})
READ_ACTIONS = frozenset(
    {
        Action.CONVERSATION_GET,
        Action.CONVERSATION_LIST,
        Action.CONVERSATION_SEARCH,
        Action.INTERACTION_GET,
        Action.INTERACTION_LIST,
        Action.INTERACTION_TRACES,
        Action.INTERACTION_SEARCH,
    }
)
_WRITE_ACTIONS = frozenset(
    {
        Action.CONVERSATION_CREATE,
        Action.CONVERSATION_UPDATE,
        Action.CONVERSATION_DELETE,
        Action.INTERACTION_CREATE,
        Action.INTERACTION_UPDATE,
        Action.INTERACTION_RETRACT,
    }
)
CROSS_USER_ACTIONS = frozenset({Action.INTERACTION_DESTROY, Action.USER_GET, Action.USER_EXPORT, Action.USER_ERASE})
"""A caller that is granted one of these may apply it to any user of the org."""

_KEY_ACTIONS = frozenset({Action.APIKEY_CREATE, Action.APIKEY_GET, Action.APIKEY_REVOKE})
_ORG_ACTIONS = frozenset(
    {Action.ORG_SETTINGS_GET, Action.ORG_SETTINGS_UPDATE, Action.ORG_REDACT_STORED, Action.USAGE_GET}
)
_DEPLOYMENT_ACTIONS = frozenset(
    {
        Action.CLUSTER_SETTINGS_GET,
        Action.CLUSTER_SETTINGS_UPDATE,
        Action.MIGRATION_GET,
        Action.MIGRATION_UPDATE,
        Action.HEALTH_GET,
        Action.ORG_GET,
        Action.ORG_ERASE,
    }
)

GRANTS: dict[str, frozenset[Action]] = {
    Role.READ: READ_ACTIONS,
    Role.READ_WRITE: READ_ACTIONS | _WRITE_ACTIONS,
    Role.FULL_ACCESS: READ_ACTIONS
    | _WRITE_ACTIONS
    | CROSS_USER_ACTIONS
    | _KEY_ACTIONS
    | _ORG_ACTIONS
    | {Action.ERASURE_GET},
    Role.DELEGATE: frozenset({Action.DELEGATE}),
    Role.AUDITOR: READ_ACTIONS | {Action.USER_GET, Action.USER_EXPORT, Action.AUDIT_GET},
    Role.OPERATOR: _DEPLOYMENT_ACTIONS | _KEY_ACTIONS | {Action.ERASURE_GET, Action.AUDIT_GET},
}
