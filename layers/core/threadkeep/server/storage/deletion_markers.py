"""Stored deletion markers, and the count of each user's erasures."""

from collections.abc import Callable, Sequence

from threadkeep.server.deadlines import retry_with_backoff
from threadkeep.server.domain.deletion_marker import DeletionMarker, build_marker_id
from threadkeep.server.domain.hashing import compute_digest
from threadkeep.server.infrastructure.opensearch import build_conditional_write, build_upsert, build_versioned_write
from threadkeep.server.storage.codec.shared import decode_deletion_marker, encode_deletion_marker
from threadkeep.server.storage.index import Index


def _build_erasure_counter_id(org: str, user: str) -> str:
    return f"burials-{compute_digest(org, user)}"


class DeletionMarkerRepository:
    def __init__(self, index: Index) -> None:
        self._index = index

    def write_marker(self, org: str, user: str, conversation_id: str | None = None) -> None:
        marker = DeletionMarker(id=build_marker_id(org, user, conversation_id))
        self._index.write_documents([build_upsert(encode_deletion_marker(marker))])

    def get_markers(self, marker_ids: Sequence[str]) -> dict[str, DeletionMarker]:
        """Return those that exist, by id."""
        return {hit["_id"]: decode_deletion_marker(hit) for hit in self._index.get_documents(marker_ids) if hit}

    def get_org_marker(self, org: str) -> DeletionMarker:
        """An org that has never been erased has an empty marker, which is not stored."""
        marker_id = build_marker_id(org)
        return self.get_markers([marker_id]).get(marker_id) or DeletionMarker(id=marker_id)

    def get_org_generation(self, org: str) -> str:
        return self.get_org_marker(org).get_org_generation(org)

    def update_org_marker(self, org: str, generation: str, update: Callable[[DeletionMarker], DeletionMarker]) -> bool:
        """Return False, and change nothing, once `generation` has ended: a slow erasure must spare a successor."""
        for _ in retry_with_backoff("the org's erasure could not be recorded"):
            marker = self.get_org_marker(org)
            if marker.get_org_generation(org) != generation:
                return False
            updated = update(marker)
            action = build_conditional_write(encode_deletion_marker(updated), marker.version)
            if updated == marker or all(self._index.write_documents([action])):
                break
        return True

    def get_erasure_count(self, org: str, user: str) -> int:
        """How many erasures have deleted every conversation of `user`. The count is the document's version."""
        (hit,) = self._index.get_documents([_build_erasure_counter_id(org, user)])
        return int(hit["_version"]) if hit else 0

    def raise_erasure_count(self, org: str, user: str, erasure_count: int) -> None:
        counter = DeletionMarker(id=_build_erasure_counter_id(org, user))
        self._index.write_documents([build_versioned_write(encode_deletion_marker(counter), erasure_count)])
