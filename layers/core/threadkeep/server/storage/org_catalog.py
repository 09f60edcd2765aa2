"""Reads across the indices of all orgs."""

from typing import NamedTuple

from threadkeep.server.deadlines import get_time_ms
from threadkeep.server.domain.hashing import OrgToken
from threadkeep.server.infrastructure.opensearch import OpenSearchClient
from threadkeep.server.storage.filters import build_due_task_filter

# Without this, a pattern matches hidden indices only if it starts with a dot.
_ALL_OPEN_INDICES = "open,hidden"
_MAX_ORGS = 10_000


class OrgListing(NamedTuple):
    available: list[OrgToken]
    unavailable: list[OrgToken]
    """Those with a red index: one whose primary shard is on no node."""


class OrgCatalog:
    def __init__(self, client: OpenSearchClient, index_prefix: str) -> None:
        self._client, self._index_prefix = client, index_prefix

    def list_indices(self) -> dict[str, str]:
        """The health of each of the store's indices, by name."""
        path = f"/_cat/indices/{self._index_prefix}-*"
        rows = self._client.request("GET", path, format="json", h="index,health", expand_wildcards=_ALL_OPEN_INDICES)
        return {row["index"]: row["health"] for row in rows}

    def list_orgs(self) -> OrgListing:
        tokens = [(self._get_org_token(name), health) for name, health in self.list_indices().items()]
        unavailable = {token for token, health in tokens if token and health == "red"}
        return OrgListing(sorted({token for token, _ in tokens if token} - unavailable), sorted(unavailable))

    def find_pending_tasks(self, org_token: OrgToken | None = None) -> dict[OrgToken, int]:
        """Return each org that has pending tasks, with the time of its oldest unfinished delete or deferred update.

        Without `org_token` this covers all orgs in two calls, and fails if any of them has a red index.
        """
        pattern = f"/{self._index_prefix}-conversations-{org_token or '*'}"
        self._client.request(
            "POST", f"{pattern}/_refresh", expand_wildcards=_ALL_OPEN_INDICES, ignore_unavailable="true"
        )
        # Without `missing`, OpenSearch drops the bucket of an index that does not map the field, as format 1 does not.
        oldest = {"oldest": {"min": {"field": "pending_since", "missing": get_time_ms()}}}
        by_index = {"indices": {"terms": {"field": "_index", "size": _MAX_ORGS}, "aggs": oldest}}
        response = self._client.request(
            "POST",
            f"{pattern}/_search",
            {"query": build_due_task_filter(), "size": 0, "aggs": by_index},
            expand_wildcards=_ALL_OPEN_INDICES,
            ignore_unavailable="true",
            preference="_primary",
            allow_partial_search_results="false",
        )
        return {
            token: int(bucket["oldest"]["value"])
            for bucket in response.get("aggregations", {}).get("indices", {}).get("buckets", ())
            if (token := self._get_org_token(bucket["key"]))
        }

    def _get_org_token(self, index_name: str) -> OrgToken | None:
        kind, _, token = index_name.removeprefix(f"{self._index_prefix}-").partition("-")
        return OrgToken(token) if kind in ("conversations", "messages") else None
