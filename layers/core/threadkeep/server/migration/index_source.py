"""Reads the two legacy indices, or restored copies of them."""

import time
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from threadkeep.models.base import JsonObject
from threadkeep.server.domain.hashing import compute_digest
from threadkeep.server.migration.legacy_documents import MEMORY_ID_FIELDS
from threadkeep.server.migration.source import MATCH_ALL, MessageSummary, Source, SourceInfo
from threadkeep.server.migration.source_client import SourceClient, SourceError, SourceNotFoundError
from threadkeep.server.query.clauses import Query, all_of, any_of, build_terms_filter

REFRESH_SECONDS = 1.2
"""Long enough for a write to become searchable."""

# A write gives its document a higher sequence number, even when it changes no timestamp.
_SEQ_NO_SUM = {"writes": {"sum": {"field": "_seq_no"}}}
_MEMORY_BATCH_SIZE = 1000


class SourceFilteredError(SourceError):
    def __init__(self, index: str, visible_count: int, stored_count: int) -> None:
        super().__init__(
            f"the index {index} holds {stored_count} documents but shows {visible_count}, "
            "so it is protected or filtered: restore a "
            "snapshot of the legacy indices under ordinary names, and give those as meta_index and message_index"
        )


class IndexStatistics(NamedTuple):
    document_count: int
    uuids: list[str]
    seq_no_sum: float


class IndexSource(Source):
    def __init__(self, client: SourceClient, meta_index: str, message_index: str) -> None:
        super().__init__(client)
        self._meta_index, self._message_index = meta_index, message_index

    def _send_search(self, index: str, query: Query, **body: object) -> JsonObject:
        body |= {"query": query, "track_total_hits": True, "version": True, "seq_no_primary_term": True}
        # Every search uses the primary shard, so a later one never reads older data than an earlier one.
        return self.client.search(f"/{index}", body, preference="_primary", allow_partial_search_results="false")

    def fetch_info(self) -> SourceInfo:
        meta, messages = (
            self._fetch_index_statistics(self._meta_index),
            self._fetch_index_statistics(self._message_index),
        )
        if (
            meta.document_count
            and "user" not in self._fetch_field_capabilities(self._meta_index)
            and self._fetch_memory_id_fields(self._meta_index)
        ):
            raise SourceError(f"{self._meta_index} holds messages, not memories: check meta_index and message_index")
        if messages.document_count and not self._memory_id_fields:
            raise SourceError(f"{self._message_index} has no memory_id keyword field: check message_index")
        generation = compute_digest(meta.uuids, messages.uuids)
        return SourceInfo(
            "indices",
            compute_digest(self._meta_index),
            meta.document_count,
            messages.document_count,
            generation,
            compute_digest(meta, messages),
        )

    def _fetch_index_statistics(self, index: str) -> IndexStatistics:
        """Searches of a protected index return 200 and no hits. Only its statistics reveal that."""
        stored_count = None
        for attempt in range(3):
            # The statistics of a busy index include writes that are not yet searchable.
            time.sleep(REFRESH_SECONDS if attempt else 0)
            try:
                stats = self.client.get(f"/{index}/_stats/docs")
            except SourceNotFoundError:
                raise SourceNotFoundError(
                    f"the source has no index {index}: check the source's address, meta_index and message_index, or "
                    'if the legacy indices were removed after the cut-over, end the migration with "enabled": false'
                ) from None
            count = stats["_all"]["primaries"].get("docs", {}).get("count")
            if count is None:
                raise SourceError(f"the source gives no document count for {index}, so it cannot be checked")
            stored_count = count if stored_count is None else min(stored_count, count)
            response = self._send_search(index, MATCH_ALL, size=0, aggs=_SEQ_NO_SUM)
            if (visible_count := response["hits"]["total"]["value"]) >= stored_count:
                uuids = sorted(entry["uuid"] for entry in stats["indices"].values())
                return IndexStatistics(visible_count, uuids, float(response["aggregations"]["writes"]["value"]))
            if attempt and not visible_count:
                break
        raise SourceFilteredError(index, visible_count, count)

    def _fetch_field_capabilities(self, index: str) -> JsonObject:
        field_patterns = ",".join(("user", *(f"{field}*" for field in MEMORY_ID_FIELDS)))
        fields: JsonObject = self.client.get(f"/{index}/_field_caps", fields=field_patterns)["fields"]
        return fields

    def _fetch_memory_id_fields(self, index: str) -> list[str]:
        """A copy that was made without its mapping has `.keyword` fields."""
        fields = self._fetch_field_capabilities(index)
        return [
            name
            for field in MEMORY_ID_FIELDS
            for name in (field, f"{field}.keyword")
            if "keyword" in fields.get(name, ())
        ]

    @cached_property
    def _memory_id_fields(self) -> list[str]:
        return self._fetch_memory_id_fields(self._message_index)

    def _build_memory_filter(self, ids: Sequence[str]) -> Query:
        return any_of(*(build_terms_filter(field, ids) for field in self._memory_id_fields or MEMORY_ID_FIELDS))

    def _search_memories(self, query: Query, **body: object) -> JsonObject:
        hits: JsonObject = self._send_search(self._meta_index, query, **body)["hits"]
        return hits

    def _search_messages(self, memory_ids: Sequence[str], query: Query, **body: object) -> JsonObject:
        hits: JsonObject = self._send_search(
            self._message_index, all_of(self._build_memory_filter(memory_ids), query), **body
        )["hits"]
        return hits

    def fetch_summaries(self, memory_ids: Sequence[str]) -> dict[str, MessageSummary]:
        # Sequence numbers repeat between shards, so the times help to distinguish one set of messages from another.
        sums = _SEQ_NO_SUM | {"times": {"sum": {"field": "create_time"}}}
        terms = {"size": len(memory_ids), "include": memory_ids}
        aggregations = {field: {"terms": {"field": field, **terms}, "aggs": sums} for field in self._memory_id_fields}
        response = self._send_search(
            self._message_index, self._build_memory_filter(memory_ids), size=0, aggs=aggregations
        )
        aggregates: dict[str, list[list[float]]] = {id: [] for id in memory_ids}
        for field in aggregations:
            for bucket in response["aggregations"][field]["buckets"]:
                aggregates[bucket["key"]].append(
                    [bucket["doc_count"], *(float(bucket[name]["value"]) for name in sums)]
                )
        return {
            id: MessageSummary(int(sum(part[0] for part in parts)), compute_digest(parts))
            for id, parts in aggregates.items()
        }

    def count_orphans(self, after: JsonObject | None) -> tuple[int, JsonObject | None]:
        if not self._memory_id_fields:
            return 0, None
        sources = [{field: {"terms": {"field": field, "missing_bucket": True}}} for field in self._memory_id_fields]
        composite = {"sources": sources, "size": _MEMORY_BATCH_SIZE} | ({"after": after} if after else {})
        response = self._send_search(
            self._message_index, MATCH_ALL, size=0, aggs={"memories": {"composite": composite}}
        )
        buckets = response["aggregations"]["memories"]["buckets"]
        sizes = [(next(filter(None, bucket["key"].values()), None), bucket["doc_count"]) for bucket in buckets]
        missing = self.find_missing_memories([id for id, _ in sizes if id])
        count = sum(size for id, size in sizes if id is None or id in missing)
        return count, buckets[-1]["key"] if len(buckets) == _MEMORY_BATCH_SIZE else None
