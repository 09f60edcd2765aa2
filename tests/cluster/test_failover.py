"""The node that holds the primary shards is killed while clients write."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, groupby

import pytest

from tests.support.api import assert_success, conversation_path

pytestmark = pytest.mark.cluster

BATCH_SIZE = 3


def get_primary_nodes(api, org):
    """Wait until every replica is active, then return the node of each of the org's primary shards, by index."""
    parameters = {"wait_for_status": "green", "wait_for_no_relocating_shards": "true", "timeout": "170s"}
    assert_success(api.opensearch.get("/_cluster/health", params=parameters, timeout=180))
    indices = f"{api.prefix}-conversations-{org.name},{api.prefix}-messages-{org.name}"
    shards = assert_success(api.opensearch.get(f"/_cat/shards/{indices}?format=json"))
    return {shard["index"]: shard["node"] for shard in shards if shard["prirep"] == "p"}


def move_primaries(api, org, node_name):
    """Promote replicas until both primary shards are on `node_name`."""
    for _ in range(10):
        misplaced = {index: node for index, node in get_primary_nodes(api, org).items() if node != node_name}
        if not misplaced:
            return
        for index, node in misplaced.items():
            copies = assert_success(api.opensearch.get(f"/_cat/shards/{index}?format=json"))
            if node_name in {copy["node"] for copy in copies}:
                command = {"cancel": {"index": index, "shard": 0, "node": node, "allow_primary": True}}
            else:
                command = {"move": {"index": index, "shard": 0, "from_node": node, "to_node": node_name}}
            assert_success(api.opensearch.post("/_cluster/reroute", json={"commands": [command]}))
    pytest.fail(f"the primary shards did not move to {node_name}")


@pytest.mark.parametrize("kill_count", [1, pytest.param(4, marks=pytest.mark.slow)])
def test_killing_the_primary_loses_and_duplicates_no_acknowledged_write(api, org, opensearch_cluster, kill_count):
    user = org.create_user()
    conversation_id = user.create_conversation()
    acknowledged, unacknowledged, stopped = {}, set(), threading.Event()

    def write_batches(writer, is_idempotent):
        for number in count():
            name = f"{writer}-{number}"
            while True:
                response = user.post(
                    f"{conversation_path(conversation_id)}/messages/_bulk",
                    json={"messages": [{"input": name}] * BATCH_SIZE},
                    headers={"Idempotency-Key": name} if is_idempotent else None,
                )
                if response.status_code not in (429, 503):
                    acknowledged[name] = assert_success(response)["interaction_ids"]
                    break
                unacknowledged.add(name)
                if not is_idempotent or stopped.wait(0.1):
                    break
            if stopped.wait(0.02):
                return

    def wait_for_writes():
        expected_count, deadline = len(acknowledged) + 20, time.monotonic() + 120
        while len(acknowledged) < expected_count:
            for writer in writers:
                if writer.done():
                    writer.result()
            assert time.monotonic() < deadline
            time.sleep(0.05)

    # The handlers connect to node-1, which stands in for the domain's load balancer.
    node_names = list(opensearch_cluster.nodes)[1:]
    for round_number in range(kill_count):
        node_name = node_names[round_number % len(node_names)]
        move_primaries(api, org, node_name)
        stopped.clear()
        with ThreadPoolExecutor(4) as pool:
            writers = [pool.submit(write_batches, f"{round_number}-{n}", n % 2 == 0) for n in range(4)]
            try:
                wait_for_writes()
                opensearch_cluster.nodes[node_name].stop(kill=True)
                wait_for_writes()
            finally:
                stopped.set()
                opensearch_cluster.nodes[node_name].restart()
        for writer in writers:
            writer.result()
    # The restarted node must hold every write too.
    move_primaries(api, org, node_name)

    messages = user.list_messages(conversation_id)
    assert [message["seq"] for message in messages] == list(range(1, len(messages) + 1))
    batches = [(name, [m["id"] for m in batch]) for name, batch in groupby(messages, lambda m: m["input"])]
    stored = dict(batches)
    assert len(stored) == len(batches)
    assert {len(ids) for ids in stored.values()} == {BATCH_SIZE}
    assert {name: stored.get(name) for name in acknowledged} == acknowledged
    assert stored.keys() - acknowledged.keys() <= unacknowledged
    assert user.search(size=0)["total"] == user.get_conversation(conversation_id)["message_count"] == len(messages)
