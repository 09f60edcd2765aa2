"""The state of OpenSearch, for an operator who may have no network access to it."""

from threadkeep.models.base import JsonObject
from threadkeep.models.health import DataNode, Health, WriteBlock
from threadkeep.server.infrastructure.opensearch import OpenSearchClient
from threadkeep.server.storage.org_catalog import OrgCatalog


def _describe_blocks(blocks_by_id: JsonObject) -> list[str]:
    return [block["description"] for block in blocks_by_id.values() if {"write", "create_index"} & {*block["levels"]}]


class ClusterHealth:
    def __init__(self, client: OpenSearchClient, catalog: OrgCatalog, index_prefix: str) -> None:
        self._client, self._catalog, self._index_prefix = client, catalog, index_prefix

    def get_health(self, oldest_job_seconds: int) -> Health:
        cluster = self._client.request("GET", "/_cluster/health")
        indices = self._catalog.list_indices()
        statuses = set(indices.values())
        settings, write_blocks = self._get_effective_settings(), self._list_write_blocks()
        return {
            "status": "red" if write_blocks or "red" in statuses else "yellow" if "yellow" in statuses else "green",
            "data_nodes": self._list_data_nodes(),
            "shards": sum(cluster[f"{state}_shards"] for state in ("active", "initializing", "unassigned")),
            "shard_limit": int(settings["cluster.max_shards_per_node"]) * cluster["number_of_data_nodes"],
            "orgs": sum(index.startswith(f"{self._index_prefix}-conversations-") for index in indices),
            "oldest_job_seconds": oldest_job_seconds,
            "write_blocks": write_blocks,
            "query_insights_metrics": [
                metric
                for metric in ("latency", "cpu", "memory")
                if settings.get(f"search.insights.top_queries.{metric}.enabled") == "true"
            ],
        }

    def _list_data_nodes(self) -> list[DataNode]:
        """Omits a node that did not respond, since it has no statistics."""
        columns = "node.role,version,heap.max,disk.total,disk.avail"
        return [
            {
                "version": node["version"],
                "heap_bytes": int(node["heap.max"]),
                "disk_bytes": int(node["disk.total"]),
                "disk_free_bytes": int(node["disk.avail"]),
            }
            for node in self._client.request("GET", "/_cat/nodes", format="json", bytes="b", h=columns)
            if "d" in node["node.role"] and all(node.values())
        ]

    def _list_write_blocks(self) -> list[WriteBlock]:
        blocks = self._client.request("GET", "/_cluster/state/blocks")["blocks"]
        write_blocks: list[WriteBlock] = [{"description": text} for text in _describe_blocks(blocks.get("global", {}))]
        for index, index_blocks in sorted(blocks.get("indices", {}).items()):
            if index.startswith(f"{self._index_prefix}-"):
                write_blocks += [{"index": index, "description": text} for text in _describe_blocks(index_blocks)]
        return write_blocks

    def _get_effective_settings(self) -> JsonObject:
        """Return the cluster settings by their dotted names. Those of a plugin that is not installed are absent."""
        sections = self._client.request("GET", "/_cluster/settings", include_defaults="true", flat_settings="true")
        return {**sections["defaults"], **sections["persistent"], **sections["transient"]}
