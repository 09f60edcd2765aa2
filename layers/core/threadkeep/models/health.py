"""The state of OpenSearch, for an operator without network access to it."""

from typing import Literal, NotRequired, TypedDict


class DataNode(TypedDict):
    version: str
    heap_bytes: int
    disk_bytes: int
    disk_free_bytes: int


class WriteBlock(TypedDict):
    index: NotRequired[str]
    """Absent for a block on the whole cluster."""
    description: str


class Health(TypedDict):
    status: Literal["green", "yellow", "red"]
    """The worst status among the store's indices, or red if there is a write block."""
    data_nodes: list[DataNode]
    shards: int
    """On the whole cluster, replicas included."""
    shard_limit: int
    """`cluster.max_shards_per_node` times the data nodes."""
    orgs: int
    """The number of orgs that have indices."""
    oldest_job_seconds: int
    """The age of the oldest unfinished erasure or rewrite, or 0."""
    write_blocks: list[WriteBlock]
    """The blocks that make OpenSearch reject the store's writes or new indices."""
    query_insights_metrics: list[str]
    """The metrics by which Query Insights records the text of the top queries. Empty if it is off."""
