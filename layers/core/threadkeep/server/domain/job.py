"""Jobs: work that can outlast a request. The class of a job's `details` is its kind."""

from dataclasses import dataclass, field
from typing import Literal

from threadkeep.models.base import JsonObject
from threadkeep.server.deadlines import get_time_ms
from threadkeep.server.domain.document import DocumentVersion
from threadkeep.server.domain.hashing import OrgToken


@dataclass(slots=True, kw_only=True)
class Erasure:
    org: str
    org_generation: str
    """Tells the org from an erased predecessor, or a successor, with the same id."""
    conversation_count: int
    message_count: int


@dataclass(slots=True, kw_only=True)
class OrgErasure(Erasure):
    pass


@dataclass(slots=True, kw_only=True)
class UserErasure(Erasure):
    user: str
    erasure_count: int
    """How many erasures of this user had deleted every conversation when this one began."""


@dataclass(slots=True, kw_only=True)
class Masking:
    """Applies an org's current policy to what it stored earlier, and keeps the stored text."""

    org_token: OrgToken


@dataclass(slots=True, kw_only=True)
class Rewrite:
    """Applies one policy to what an org stored earlier, and discards the stored text."""

    org: str
    policy_hash: str
    total: int
    rewritten_count: int = 0
    stop_reason: str | None = None


@dataclass(slots=True, kw_only=True)
class Migration:
    """Run by the migration function, which owns the structure of `state`."""

    state: JsonObject


type JobDetails = UserErasure | OrgErasure | Masking | Rewrite | Migration


@dataclass(slots=True, kw_only=True)
class Job[Details]:
    id: str
    details: Details
    state: Literal["running", "done"] | None = "running"
    """`None` for a job that `maintenance` never runs."""
    created_time: int = field(default_factory=get_time_ms)
    leased_until: int = 0
    """Until this time, one function has the exclusive right to run the job."""
    version: DocumentVersion | None = None

    @property
    def is_running(self) -> bool:
        return self.state == "running"
