"""Erasure locks. A lock is read together with each head of its user, and hides them all."""

from collections.abc import Iterator
from contextlib import suppress

from threadkeep.server.domain.head import ErasureLock, build_erasure_lock_id
from threadkeep.server.errors import IndexNotFoundError
from threadkeep.server.infrastructure.opensearch import build_delete, build_upsert
from threadkeep.server.query.clauses import all_of, build_term_filters
from threadkeep.server.storage.codec.base import DocumentKind
from threadkeep.server.storage.codec.heads import decode_erasure_lock, encode_erasure_lock
from threadkeep.server.storage.index import Index, SearchRequest


class ErasureLockRepository:
    def __init__(self, conversations: Index) -> None:
        self._index = conversations

    def lock_user(self, user: str, erasure_id: str) -> None:
        """Takes over the lock of an earlier erasure."""
        lock = ErasureLock(document_id=build_erasure_lock_id(user), user=user, erasure_id=erasure_id)
        # An org without indices has nothing to hide.
        with suppress(IndexNotFoundError):
            self._index.write_documents([build_upsert(encode_erasure_lock(lock))])

    def get_lock(self, user: str) -> ErasureLock | None:
        (hit,) = self._index.get_documents([build_erasure_lock_id(user)])
        return decode_erasure_lock(hit) if hit else None

    def scan_locks(self) -> Iterator[ErasureLock]:
        """As of the last refresh."""
        for hits in self._index.scan_pages(
            SearchRequest(all_of(*build_term_filters(kind=DocumentKind.ERASURE_LOCK)), 500)
        ):
            yield from map(decode_erasure_lock, hits)

    def release_lock(self, lock: ErasureLock) -> None:
        """Does nothing if another erasure has taken the lock over since it was read."""
        self._index.write_documents([build_delete(lock.document_id, lock.version)])
