"""Checks of the OpenSearch health and the migration status that the service reports."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from threadkeep.cli.doctor.results import CheckResult, NamedResult

if TYPE_CHECKING:
    from threadkeep.models.health import Health
    from threadkeep.models.migration import MigrationStatus

_GIB = 1 << 30
_MIN_OPENSEARCH_VERSION = (2, 19)
_ADVISED_SHARDS_PER_GIB = 25
_MAX_JOB_AGE_SECONDS = 3600
_CAPACITY_REMEDY = "Raise DomainInstanceType, add nodes, or erase orgs that are no longer used."


def check_health(health: Health) -> Iterator[NamedResult]:
    if not health["data_nodes"]:
        yield (
            "engine",
            CheckResult("failed", "no data node reported its statistics", "Look at the domain's nodes in the console."),
        )
        return
    yield "engine", _check_cluster_status(health)
    yield "shards", _check_shards(health)
    yield "disk", _check_disk(health)
    yield "write blocks", _check_write_blocks(health)
    yield "query logging", _check_query_insights(health)
    yield "jobs", _check_jobs(health["oldest_job_seconds"])


def _check_cluster_status(health: Health) -> CheckResult:
    nodes = health["data_nodes"]
    oldest = min(tuple(map(int, node["version"].split(".")[:2])) for node in nodes)
    detail = f"OpenSearch {oldest[0]}.{oldest[1]}, {health['status']}, data nodes: {len(nodes)}"
    if oldest < _MIN_OPENSEARCH_VERSION:
        return CheckResult("failed", detail, "Upgrade the domain to OpenSearch 2.19 or later.")
    explain_hint = "GET /_cluster/allocation/explain on the domain gives the cause."
    if health["status"] == "red" and health["write_blocks"]:
        return CheckResult("failed", detail, "Remove the write blocks, and run this command again.")
    if health["status"] == "red":
        return CheckResult("failed", detail, f"A shard has no copy. {explain_hint} If it is lost, restore a snapshot.")
    if health["status"] == "yellow":
        return CheckResult("warning", detail, f"A replica is unassigned. If that persists, {explain_hint}")
    return CheckResult("ok", detail + (", so no replicas" if len(nodes) == 1 else ""))


def _check_shards(health: Health) -> CheckResult:
    nodes, used, limit = health["data_nodes"], health["shards"], health["shard_limit"]
    # Two indices of one shard, with a replica if there is a node for it.
    shards_per_org = 2 * min(len(nodes), 2)
    advised = min(limit, _ADVISED_SHARDS_PER_GIB * sum(node["heap_bytes"] for node in nodes) // _GIB)
    free_orgs, advised_free_orgs = (max(0, maximum - used) // shards_per_org for maximum in (limit, advised))
    detail = f"{used} of {limit} in use; orgs: {health['orgs']}, room for {free_orgs} more"
    detail += f" ({advised_free_orgs} at AWS's advice of {_ADVISED_SHARDS_PER_GIB} shards a GiB of heap)"
    if not free_orgs:
        return CheckResult("failed", detail, f"A new org cannot store anything. {_CAPACITY_REMEDY}")
    return CheckResult("ok", detail) if advised_free_orgs else CheckResult("warning", detail, _CAPACITY_REMEDY)


def _check_disk(health: Health) -> CheckResult:
    free_fraction, free_bytes = min(
        (n["disk_free_bytes"] / n["disk_bytes"], n["disk_free_bytes"]) for n in health["data_nodes"]
    )
    detail = f"{free_bytes / _GIB:.1f} GiB free ({free_fraction:.0%}) on the fullest node"
    if free_fraction >= 0.25 or free_bytes >= 25 * _GIB:
        return CheckResult("ok", detail)
    return CheckResult("warning", detail, "Raise DomainVolumeGiB: a domain that runs short of disk blocks writes.")


def _check_write_blocks(health: Health) -> CheckResult:
    if not health["write_blocks"]:
        return CheckResult("ok", "neither the cluster nor an index of the store has one")
    detail = "; ".join(
        f"{block.get('index', 'the cluster')}: {block['description']}" for block in health["write_blocks"]
    )
    remedy = (
        "If a disk is full, raise DomainVolumeGiB or erase unused orgs, and OpenSearch removes its block. "
        "Otherwise set the index.blocks.* or cluster.blocks.* setting that causes it to null."
    )
    return CheckResult("failed", detail, remedy)


def _check_query_insights(health: Health) -> CheckResult:
    if not health["query_insights_metrics"]:
        return CheckResult("ok", "Query Insights records no queries")
    metrics = health["query_insights_metrics"]
    detail = (
        f"Query Insights records the top queries by {', '.join(metrics)}, and an erasure does not remove their text"
    )
    settings = ", ".join(f"search.insights.top_queries.{metric}.enabled" for metric in metrics)
    return CheckResult(
        "warning", detail, f"Set {settings} to false on the domain, and delete the indices top_queries-*."
    )


def _check_jobs(age_seconds: int) -> CheckResult:
    detail = f"the oldest unfinished erasure or rewrite began {age_seconds} s ago" if age_seconds else "none is waiting"
    if age_seconds < _MAX_JOB_AGE_SECONDS:
        return CheckResult("ok", detail)
    return CheckResult("failed", detail, "Check that the maintenance function's schedule is enabled, and read its log.")


def check_migration(status: MigrationStatus) -> CheckResult:
    """Only the migration's own role can connect to the source, and the doctor must not change its configuration."""
    if status["state"] == "unconfigured":
        return CheckResult("skipped", "not configured; `threadkeep migrate --dry-run` reports what it can read")
    if status["state"] == "finished":
        return CheckResult("skipped", "finished")
    if "error" in status:
        remedy = "Correct that, then run `threadkeep migrate --follow`."
        return CheckResult("failed" if status["state"] == "failed" else "warning", status["error"], remedy)
    if "source" not in status:
        remedy = "Try again in two minutes. If this persists, check the migration function's schedule and log."
        return CheckResult("warning", "it has not read the source yet", remedy)
    total = status["total"]
    summary = f"{status['state']}; memories: {total['conversations']}, messages: {total['messages']}"
    if status["source"] == "rest_api":
        remedy = "Restore a snapshot of the legacy indices under other names, for --meta-index and --message-index."
        return CheckResult(
            "warning", f"it reads only one owner's memories, through the legacy REST API; {summary}", remedy
        )
    return CheckResult("ok", f"it reads the legacy indices; {summary}")
