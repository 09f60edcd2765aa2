"""Reads through the legacy REST API, whose two search routes return whole documents, but only the caller's own."""

from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import quote

from threadkeep.models.base import JsonObject
from threadkeep.models.migration import LEGACY_MEMORY_PATH
from threadkeep.server.domain.hashing import compute_digest
from threadkeep.server.migration.source import MATCH_ALL, MessageSummary, Source, SourceInfo
from threadkeep.server.migration.source_client import SourceClient, SourceError, SourceNotFoundError
from threadkeep.server.query.clauses import Query


class RestSource(Source):
    def __init__(self, client: SourceClient, index_error: SourceError) -> None:
        super().__init__(client)
        self._index_error = index_error

    def fetch_info(self) -> SourceInfo:
        try:
            memory_count = self._search_memories(MATCH_ALL, size=0)["total"]["value"]
        except SourceError as error:
            raise SourceError(f"{self._index_error.reason}. The legacy REST API also failed: {error.reason}") from None
        if not memory_count:
            raise SourceError(f"{self._index_error.reason}. The legacy REST API shows these credentials no memories")
        notice = (
            f"Reading through the legacy REST API, which shows only one owner's memories: the {memory_count} that the "
            f"migration's credentials own. Other owners' memories are not copied. For those: "
            f"{self._index_error.reason}."
        )
        return SourceInfo(
            "rest_api", compute_digest(LEGACY_MEMORY_PATH, self.client.login_hash), memory_count, 0, notice=notice
        )

    def _send_search(self, path: str, query: Query, **body: object) -> JsonObject:
        hits: JsonObject = self.client.search(path, {"query": query, "track_total_hits": True, **body})["hits"]
        return hits

    def _search_memories(self, query: Query, **body: object) -> JsonObject:
        return self._send_search(LEGACY_MEMORY_PATH, query, **body)

    def _search_messages(self, memory_ids: Sequence[str], query: Query, **body: object) -> JsonObject:
        hits, total = [], 0
        for id in memory_ids:
            # The memory may have been deleted since it was listed. A dot segment would name another route.
            with suppress(SourceNotFoundError):
                if id.strip("."):
                    result = self._send_search(f"{LEGACY_MEMORY_PATH}/{quote(id, safe='')}", query, **body)
                    hits += result["hits"]
                    total += result["total"]["value"]
        return {"hits": hits, "total": {"value": total}}

    def fetch_summaries(self, memory_ids: Sequence[str]) -> dict[str, MessageSummary]:
        sizes = {id: self._search_messages([id], MATCH_ALL, size=0)["total"]["value"] for id in memory_ids}
        return {id: MessageSummary(size, None) for id, size in sizes.items()}
