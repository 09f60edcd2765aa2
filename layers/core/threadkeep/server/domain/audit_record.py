"""An entry of the audit trail. It holds ids and names, never content."""

from typing import Literal, NamedTuple

DEPLOYMENT_LOG_ID = "deployment"
"""The log of what operators did. An org's own log has the org's generation as its id."""

type Outcome = Literal["allowed", "error"]


class AuditRecord(NamedTuple):
    id: str
    audit_log_ids: list[str]
    time: int
    action: str
    actor: str
    outcome: Outcome
    key_id: str | None = None
    org: str | None = None
    user: str | None = None
    target: str | None = None
