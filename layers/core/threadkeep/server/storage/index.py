"""Reads and writes of one index, in stored keys. Every read goes to the primary shard."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, takewhile
from types import MappingProxyType
from typing import Any, NamedTuple

from threadkeep.models.base import JsonObject
from threadkeep.server.deadlines import TimeBudget
from threadkeep.server.domain.document import DocumentVersion
from threadkeep.server.errors import BadRequestError, IndexNotFoundError, RequestRejectedError
from threadkeep.server.infrastructure.opensearch import BulkAction, OpenSearchClient
from threadkeep.server.query.clauses import Query, all_of, build_range_filter
from threadkeep.server.storage.schema import IndexDefinition
from threadkeep.server.storage.schema_manager import IndexGroup, SchemaManager

MAX_FETCH_BYTES = 16 << 20
"""The most that one call may ask OpenSearch to return."""

# A replica can lag behind a write that is still being acknowledged, and behind any write under segment replication.
_PRIMARY = "_primary"
_DELETE_BATCH_SIZE = 10_000
_AGGREGATION_PAGE_SIZE = 10_000
_SORT_BY_ID = ({"key": {"order": "asc"}},)


class SearchRequest(NamedTuple):
    query: Query
    size: int
    sort: Sequence[JsonObject] = _SORT_BY_ID
    offset: int = 0
    search_after: Sequence[Any] | None = None
    highlight: JsonObject | None = None
    source_excludes: Sequence[str] = ()
    source_includes: Sequence[str] = ()
    """Only small fields, since the size of the response is then not checked."""
    consistency_checks: Mapping[str, Query] = MappingProxyType({})
    """Counted in the same snapshot as the hits, which must be discarded if a check matches any document."""

    def build_body(self) -> JsonObject:
        query = self.query
        if self.consistency_checks:
            checks = [{"constant_score": {"filter": check, "boost": 0}} for check in self.consistency_checks.values()]
            query = {"bool": {"should": [query, *checks]}}
        body = {
            "query": query,
            "sort": self.sort,
            "from": self.offset,
            "size": self.size + 1,
            "track_total_hits": True,
            "seq_no_primary_term": True,
            "_source": self.source_includes or ({"excludes": self.source_excludes} if self.source_excludes else True),
            "aggs": {name: {"filter": check} for name, check in self.consistency_checks.items()},
        }
        optional = {"search_after": self.search_after, "highlight": self.highlight}
        return body | {name: value for name, value in optional.items() if value}


class SearchResult(NamedTuple):
    hits: list[JsonObject]
    total: int
    has_more: bool
    failed_checks: frozenset[str]


class Index:
    """A missing index reads as empty."""

    def __init__(
        self, client: OpenSearchClient, schema: SchemaManager, definition: IndexDefinition, group: IndexGroup = ()
    ) -> None:
        """`group` is an org's pair of indices. A shared index has none, and its format is checked only to write."""
        self._client, self._schema, self._definition = client, schema, definition
        self._is_shared, self._group = not group, group or (definition,)
        self.name = definition.name

    def get_documents(self, document_ids: Sequence[str]) -> list[JsonObject | None]:
        """Return each document's hit, or `None`. The read is realtime: it needs no refresh."""
        if not document_ids:
            return []
        self._check_readable()
        try:
            return self._client.get_documents(self.name, document_ids, preference=_PRIMARY)
        except IndexNotFoundError:
            return [None] * len(document_ids)

    def write_documents(self, actions: Sequence[BulkAction]) -> list[DocumentVersion | None]:
        """Return each action's new version, or `None` for a conflict. A shared index is created if it is missing."""
        if not actions:
            return []
        return self._send_write(lambda: self._client.write_documents(self._definition.alias, actions))

    def compare_and_set(self, source: JsonObject, expected_version: DocumentVersion | None) -> bool:
        """Return False for a conflict. The document's id is in the URL, so IAM can allow this document alone."""
        return self._send_write(lambda: self._client.compare_and_set(self._definition.alias, source, expected_version))

    def _send_write[Result](self, send: Callable[[], Result]) -> Result:
        try:
            self._schema.prepare_for_write(self._group)
            return send()
        except IndexNotFoundError:
            if not self._is_shared:
                raise
            self._schema.create_indices(self._group)
        except RequestRejectedError as error:
            if error.type != "strict_dynamic_mapping_exception":
                raise
            # Since its format was cached, the index was restored from a snapshot or created by an older instance.
            self._schema.invalidate_cache(self._group)
        self._schema.prepare_for_write(self._group)
        return send()

    def refresh(self) -> None:
        """Make every acknowledged write searchable."""
        self._client.request("POST", f"/{self.name}/_refresh", ignore_unavailable="true")

    def search(self, request: SearchRequest) -> SearchResult:
        """Search as of the last refresh. A page of large documents ends early, with `has_more` set."""
        body = request.build_body()
        if request.source_includes:
            return self._search_page(body, request.size)
        is_large = build_range_filter("weight", gt=MAX_FETCH_BYTES // (request.size + 1))
        body["aggs"]["large"] = {"filter": is_large}
        result = self._search_page(body | {"post_filter": all_of(must_not=[is_large])}, request.size)
        if result.failed_checks != {"large"}:
            return result
        sizes_only = request._replace(highlight=None).build_body() | {"_source": False, "docvalue_fields": ["weight"]}
        hits = self._search_page(sizes_only, request.size).hits
        totals = accumulate(hit.get("fields", {}).get("weight", [0])[0] for hit in hits)
        size = min(request.size, 1 + sum(1 for _ in takewhile(lambda total: total < MAX_FETCH_BYTES, totals)))
        return self._search_page(request._replace(size=size).build_body(), size)

    def scan_pages(self, request: SearchRequest) -> Iterator[list[JsonObject]]:
        """Yield every hit as of the last refresh."""
        while (result := self.search(request)).hits:
            yield result.hits
            if not result.has_more:
                return
            request = request._replace(search_after=result.hits[-1]["sort"])

    def refresh_and_scan(self, request: SearchRequest) -> Iterator[list[JsonObject]]:
        self.refresh()
        return self.scan_pages(request)

    def scan_distinct_values(self, query: Query, *fields: str) -> Iterator[list[JsonObject]]:
        """Yield pages of the distinct combinations of `fields` among the matching documents."""
        sources = [{name: {"terms": {"field": name}}} for name in fields]
        composite: JsonObject = {"sources": sources, "size": _AGGREGATION_PAGE_SIZE}
        while buckets := self.aggregate(query, {"composite": composite})[1].get("buckets"):
            yield [bucket["key"] for bucket in buckets]
            if len(buckets) < _AGGREGATION_PAGE_SIZE:
                return
            composite["after"] = buckets[-1]["key"]

    def count(self, query: Query) -> int:
        return int(self._send_search({"query": query, "size": 0, "track_total_hits": True})["hits"]["total"]["value"])

    def aggregate(self, query: Query, aggregation: JsonObject) -> tuple[int, JsonObject]:
        """Return the number of matches, and the result of `aggregation`, which is empty for a missing index."""
        response = self._send_search(
            {"query": query, "size": 0, "track_total_hits": True, "aggs": {"result": aggregation}}
        )
        return response["hits"]["total"]["value"], response.get("aggregations", {}).get("result", {})

    def delete_by_query(self, query: Query, budget: TimeBudget) -> bool:
        """Return True once a refreshed index has no match, or False if `budget` runs out first."""
        self._check_readable()
        params: JsonObject = {"conflicts": "proceed", "max_docs": _DELETE_BATCH_SIZE, "preference": _PRIMARY}
        while True:
            self.refresh()
            try:
                response = self._client.request("POST", f"/{self.name}/_delete_by_query", {"query": query}, **params)
            except IndexNotFoundError:
                return True
            if not response["total"]:
                return True
            if budget.is_exhausted:
                return False

    def lift_disk_block(self) -> None:
        """For a few small writes on a full disk. OpenSearch sets the block again at its next disk check."""
        settings = {"index.blocks.read_only_allow_delete": None}
        self._client.request("PUT", f"/{self.name}/_settings", settings, ignore_unavailable="true")

    def _check_readable(self) -> None:
        # Every cold start reads a key, and should not pay for a second call. The codec checks each document anyway.
        if not self._is_shared:
            self._schema.check_readable(self._group)

    def _search_page(self, body: JsonObject, size: int) -> SearchResult:
        response = self._send_search(body)
        failed = frozenset(name for name, result in response.get("aggregations", {}).items() if result["doc_count"])
        hits = response["hits"]["hits"]
        return SearchResult(hits[:size], response["hits"]["total"]["value"], len(hits) > size, failed)

    def _send_search(self, body: JsonObject) -> JsonObject:
        self._check_readable()
        try:
            response: JsonObject = self._client.request(
                "POST", f"/{self.name}/_search", body, preference=_PRIMARY, allow_partial_search_results="false"
            )
        except IndexNotFoundError:
            return {"hits": {"total": {"value": 0}, "hits": []}}
        except RequestRejectedError as error:
            raise BadRequestError(
                "OpenSearch rejected the query, sort or cursor: check that each value suits its field's type",
                type=error.type,
            ) from None
        return response
