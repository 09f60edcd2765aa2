"""Reads and compare-and-set writes of heads and tombstones. Only the write protocol may use the writes."""

from collections.abc import Iterator, Sequence
from itertools import batched

from threadkeep.models.base import JsonObject
from threadkeep.server.domain.head import (
    ConversationHead,
    HeadOrTombstone,
    Tombstone,
    build_erasure_lock_id,
    build_head_id,
)
from threadkeep.server.infrastructure.opensearch import BulkAction, build_conditional_write
from threadkeep.server.query.clauses import Query
from threadkeep.server.storage.codec.heads import decode_head_or_tombstone, encode_head, encode_tombstone
from threadkeep.server.storage.index import MAX_FETCH_BYTES, Index, SearchRequest

# For heads of unknown size, since any of them can hold a whole batch.
_GET_BATCH_SIZE = 25
_SCAN_PAGE_SIZE = 2500


def build_head_write(head: HeadOrTombstone) -> BulkAction:
    """The action that stores `head`, provided that nobody else has written it since it was read."""
    source = encode_tombstone(head) if isinstance(head, Tombstone) else encode_head(head)
    return build_conditional_write(source, head.version)


def select_active(heads: Sequence[HeadOrTombstone | None]) -> list[ConversationHead]:
    return [head for head in heads if isinstance(head, ConversationHead)]


def _get_fetch_size(source: JsonObject) -> int:
    return int(source.get("weight", 0) + sum(document.get("bytes", 0) for document in source.get("pending", ())))


class HeadRepository:
    def __init__(self, index: Index) -> None:
        self.index = index

    def get_heads(self, head_ids: Sequence[str]) -> list[HeadOrTombstone | None]:
        return [decode_head_or_tombstone(hit) if hit else None for hit in self.index.get_documents(head_ids)]

    def get_head_and_lock(self, user: str, conversation_id: str) -> tuple[HeadOrTombstone | None, bool]:
        """Return a conversation's head, and whether an erasure has locked its user, from one call."""
        (head,), is_locked = self.get_heads_and_lock(user, [conversation_id])
        return head, is_locked

    def get_heads_and_lock(
        self, user: str, conversation_ids: Sequence[str]
    ) -> tuple[list[HeadOrTombstone | None], bool]:
        head_ids = [build_head_id(user, conversation_id) for conversation_id in conversation_ids]
        *hits, lock = self.index.get_documents([*head_ids, build_erasure_lock_id(user)])
        return [decode_head_or_tombstone(hit) if hit else None for hit in hits], lock is not None

    def iterate_heads(self, head_ids: Sequence[str]) -> Iterator[list[HeadOrTombstone]]:
        """Yield those that exist, a few at a time."""
        for batch in batched(head_ids, _GET_BATCH_SIZE, strict=False):
            yield [head for head in self.get_heads(batch) if head]

    def scan_heads(self, query: Query, page_size: int = _SCAN_PAGE_SIZE) -> Iterator[list[HeadOrTombstone]]:
        """Refresh, then yield the current state of each head that matched, in batches of bounded size."""
        request = SearchRequest(query, page_size, source_includes=["key", "weight", "pending.bytes"])
        for hits in self.index.refresh_and_scan(request):
            batches: list[list[str]] = [[]]
            batch_bytes = 0
            for hit in hits:
                size = _get_fetch_size(hit["_source"])
                if batches[-1] and batch_bytes + size > MAX_FETCH_BYTES:
                    batches.append([])
                    batch_bytes = 0
                batches[-1].append(hit["_id"])
                batch_bytes += size
            for head_ids in batches:
                yield [head for head in self.get_heads(head_ids) if head]

    def save_heads(self, heads: Sequence[HeadOrTombstone], writes: Sequence[BulkAction] = ()) -> list[bool]:
        """Return False for each version conflict. `writes` are the heads' actions, if they are already built."""
        versions = self.index.write_documents(writes or [build_head_write(head) for head in heads])
        for head, version in zip(heads, versions, strict=True):
            head.version = version or head.version
        return [version is not None for version in versions]
