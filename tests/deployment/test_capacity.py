"""The doctor's results for domains and migrations that a test cannot create."""

import pytest

from threadkeep.cli.doctor.capacity import check_health, check_migration

GIB = 1 << 30
NODE = {"version": "3.5.0", "heap_bytes": 2 * GIB, "disk_bytes": 10 * GIB, "disk_free_bytes": 8 * GIB}
HEALTH = {"status": "green", "data_nodes": [NODE] * 3, "shards": 50, "shard_limit": 3000, "orgs": 10}
HEALTH |= {"oldest_job_seconds": 0, "write_blocks": [], "query_insights_metrics": []}


@pytest.mark.parametrize(
    ("changes", "problems"),
    [
        ({}, {}),
        ({"status": "yellow"}, {"engine": "warning"}),
        ({"status": "red"}, {"engine": "failed"}),
        ({"data_nodes": []}, {"engine": "failed"}),
        ({"data_nodes": [NODE, NODE | {"version": "2.9.0"}]}, {"engine": "failed"}),
        ({"data_nodes": [NODE, NODE | {"version": "2.19.1", "disk_free_bytes": GIB}]}, {"disk": "warning"}),
        ({"query_insights_metrics": ["cpu"]}, {"query logging": "warning"}),
        ({"shards": 146}, {}),
        ({"shards": 147}, {"shards": "warning"}),
        ({"shards": 2997}, {"shards": "failed"}),
        ({"oldest_job_seconds": 3600}, {"jobs": "failed"}),
    ],
)
def test_each_problem_of_a_domain_has_a_status_and_a_remedy(changes, problems):
    results = dict(check_health(HEALTH | changes))
    assert {name: result.status for name, result in results.items() if result.status != "ok"} == problems
    assert all(results[name].remedy for name in problems)


def test_a_replicated_org_takes_four_shards():
    assert "room for 737 more (25 at" in dict(check_health(HEALTH))["shards"].detail


TOTAL = {"total": {"conversations": 2, "messages": 9}}


@pytest.mark.parametrize(
    ("status", "expected_status", "expected_text"),
    [
        ({"state": "finished"}, "skipped", "finished"),
        ({"state": "running"}, "warning", "not read"),
        ({"state": "caught_up", "source": "indices", **TOTAL}, "ok", "memories: 2, messages: 9"),
        ({"state": "caught_up", "source": "rest_api", **TOTAL}, "warning", "one owner"),
        ({"state": "failed", "source": "indices", "error": "it is protected", **TOTAL}, "failed", "it is protected"),
    ],
)
def test_the_migration_check_reports_what_it_can_read(status, expected_status, expected_text):
    assert check_migration(status).status == expected_status
    assert expected_text in check_migration(status).detail
