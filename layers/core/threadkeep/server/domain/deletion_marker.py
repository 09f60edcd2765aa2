"""A deletion marker outlives an erasure or a delete, so that nothing brings the data back. Its id is a hash."""

from dataclasses import dataclass, field

from threadkeep.server.deadlines import get_time_ms
from threadkeep.server.domain.document import DocumentVersion
from threadkeep.server.domain.hashing import compute_digest


def build_marker_id(org: str, user: str | None = None, conversation_id: str | None = None) -> str:
    """The id of the marker of an org, of one of its users, or of one of that user's conversations."""
    return f"marker-{compute_digest(*(part for part in (org, user, conversation_id) if part is not None))}"


@dataclass(frozen=True, slots=True, kw_only=True)
class DeletionMarker:
    """Only an org's marker uses `is_erasing`, `erasure_id` and `settings_deleted_time`."""

    id: str
    created_time: int = field(default_factory=get_time_ms)
    is_erasing: bool | None = None
    erasure_id: str | None = None
    """Of the last erasure that finished."""
    settings_deleted_time: int | None = None
    version: DocumentVersion | None = None

    def get_org_generation(self, org: str) -> str:
        """A value that tells the org from its erased predecessors with the same id."""
        return compute_digest(org, self.erasure_id)
