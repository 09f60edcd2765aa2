"""Requests and responses of the administration and compliance routes."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import Field

from threadkeep.models.base import JsonObject, Name, NonNegativeInt, RequestModel
from threadkeep.models.replies import Acknowledged, Conversation, Message, Page
from threadkeep.models.requests import PageParameters

Profile = Literal[
    "none", "pii_basic", "gdpr", "ccpa", "hipaa", "pci_dss", "soc2", "fedramp", "iso_27001", "nist_800_53"
]
Names = Annotated[list[Name], Field(max_length=100)]
JobState = Literal["running", "done"]


class NewKey(RequestModel):
    name: Name
    user: Name
    roles: Annotated[Names, Field(min_length=1)]
    org: Name | None = None
    backend_roles: Names = Field(default_factory=list)
    expires_in_days: Annotated[float, Field(gt=0, le=36500)] = 365


class ListKeysParameters(PageParameters):
    org: Name | None = None


class MintedKey(TypedDict):
    id: str
    api_key: str
    expires_time: int


class Key(TypedDict):
    id: str
    name: str
    user: str
    org: NotRequired[str]
    roles: list[str]
    backend_roles: list[str]
    created_time: int
    expires_time: int
    revoked_time: NotRequired[int]


class KeyPage(Page):
    api_keys: list[Key]


class SettingsFormat(RequestModel):
    flat_settings: Literal["", "true", "false"] = "false"
    include_defaults: Literal["", "true", "false"] = "false"


class ClusterSettingsChanges(RequestModel):
    """Keys are flat (`plugins.memory.conversation.redact_profile`) or nested. `null` resets one."""

    persistent: JsonObject = Field(default_factory=dict)
    transient: JsonObject = Field(default_factory=dict)


class ClusterSettings(TypedDict):
    persistent: dict[str, Any]
    transient: dict[str, Any]
    defaults: NotRequired[dict[str, Any]]


class ClusterSettingsChanged(Acknowledged, ClusterSettings):
    pass


class CustomPattern(RequestModel):
    name: Name
    pattern: str = Field(description="RE2 syntax.")


class OrgSettingsChanges(RequestModel):
    """Replaces each setting that is sent; `null` resets it."""

    redact_profile: Profile | None = None
    redact_patterns: list[CustomPattern] | None = None
    audit_reads: bool | None = None


class OrgSettings(TypedDict):
    redact_profile: str
    redact_patterns: list[dict[str, str]]
    audit_reads: bool


class OrgSettingsChanged(Acknowledged, OrgSettings):
    pass


class DryRun(RequestModel):
    profile: Profile | None = Field(None, description="Default: the effective one of the caller's org.")
    texts: Annotated[list[str], Field(max_length=1000)]


class RedactedSpan(TypedDict):
    start: int
    end: int
    entity: str


class RedactedText(TypedDict):
    text: str
    spans: list[RedactedSpan]


class DryRunResults(TypedDict):
    results: list[RedactedText]


class MaskingProgress(TypedDict):
    state: JobState
    total: int
    """The org's conversations, messages and traces."""
    remaining: int
    """Those whose searchable text is not yet masked under the current settings."""


class Rewrite(TypedDict):
    state: JobState
    total: int
    """Conversations and messages that needed rewriting when it began."""
    rewritten: int
    stopped: NotRequired[str]
    """Why it ended early."""
    created_time: int


class Erasure(TypedDict):
    erasure_id: str
    state: JobState
    org: str
    user: NotRequired[str]
    conversations: int
    messages: int
    """Traces included."""
    created_time: int


class UserSummary(TypedDict):
    user: str
    conversations: int
    messages: int
    """Traces and retracted messages included."""
    similar_users: list[str]
    """If this user has no data: users of the org who do, and whose names nearly match."""


class OrgSummary(TypedDict):
    org: str
    conversations: int
    messages: int
    """Traces and retracted messages included."""
    api_keys: int
    similar_orgs: list[str]
    """If this org has no data and no keys: orgs that do, and whose ids nearly match."""


class Usage(TypedDict):
    conversations: int
    messages: int
    """Traces and retracted messages included."""
    bytes: int
    """Of the stored records, before indexing and replication."""


class ExportedConversation(Conversation):
    type: Literal["conversation"]


class ExportedMessage(Message):
    type: Literal["message", "trace"]


class ExportPage(Page):
    records: list[ExportedConversation | ExportedMessage]


class AuditFilter(PageParameters):
    time: NonNegativeInt | None = None
    since: NonNegativeInt | None = Field(None, description="Epoch milliseconds, inclusive.")
    until: NonNegativeInt | None = Field(None, description="Epoch milliseconds, exclusive.")
    action: Name | None = None
    actor: Name | None = None
    key_id: Name | None = None
    user: Name | None = None
    target: Name | None = None
    outcome: Name | None = None
    order: Literal["asc", "desc"] | None = None


class AuditRecord(TypedDict):
    time: int
    action: str
    actor: str
    key_id: str | None
    org: str | None
    user: str | None
    target: str | None
    outcome: Literal["allowed", "error"]


class AuditPage(Page):
    records: list[AuditRecord]
