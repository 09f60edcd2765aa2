"""A full disk's write block, a red index, and a delete that cannot finish."""

import json

import pytest

from tests.faults.faults import return_429
from tests.support.api import KEYS_PATH, MEMORY_PATH, assert_error, assert_success, conversation_path
from tests.support.configuration import intercept_opensearch
from threadkeep.server.bootstrap import get_application

MESSAGES_PATH = f"{conversation_path('c')}/messages"


def set_disk_block(api, pattern):
    settings = {"index.blocks.read_only_allow_delete": True}
    assert_success(api.opensearch.put(f"/{api.prefix}-{pattern}/_settings?expand_wildcards=all", json=settings))


def seed_user(org):
    user = org.create_user("ann")
    user.append(user.create_conversation("c", name="refund"), input="refund please")
    return user


def delete_without_purging(api, user):
    with intercept_opensearch(api) as proxy:
        proxy.rule = lambda call: return_429(call) if "_delete_by_query" in call.path else call.forward()
        assert_success(user.delete(conversation_path("c")))


def test_a_full_disk_is_named_and_reads_keep_working(isolated_api):
    ann = seed_user(isolated_api.create_org())
    set_disk_block(isolated_api, "*")
    # A new instance does not know that the last commit was flushed.
    with intercept_opensearch(isolated_api) as proxy:
        response = ann.post(MESSAGES_PATH, json={"input": "more"})
        assert "flood-stage" in assert_error(response, 503)
        assert response.json()["error"]["type"] == "cluster_block_exception"
        assert sum(call.path.endswith("/_bulk") for call in proxy.calls) == 1

        query = {"match": {"input": "refund"}}
        assert ann.search(query, within="c")["total"] == ann.search(query)["total"] == 1
        assert ann.search_conversations({"match": {"name": "refund"}})["total"] == 1
        (message,) = ann.list_messages("c")
        assert ann.get_message(message["id"]) == message and ann.list_traces(message["id"]) == []
        assert assert_success(isolated_api.operator.get(f"{MEMORY_PATH}/health"))["status"] == "red"


def test_a_batch_that_a_block_interrupts_is_never_read_in_part(isolated_api):
    ann = seed_user(isolated_api.create_org())
    set_disk_block(isolated_api, "messages-*")
    assert_error(ann.post(f"{MESSAGES_PATH}/_bulk", json={"messages": [{"input": "a"}] * 11}), 503)
    assert len(ann.list_messages("c")) == 12
    assert ann.search(within="c")["total"] == ann.search()["total"] == 1


def test_a_search_on_a_full_disk_finds_messages_whose_flush_was_deferred(isolated_api):
    ann = seed_user(isolated_api.create_org())
    ann.append("c", input="deferred refund")
    set_disk_block(isolated_api, "*")
    assert ann.search({"match": {"input": "refund"}})["total"] == ann.search(within="c")["total"] == 2
    assert "flood-stage" in assert_error(ann.post(MESSAGES_PATH, json={"input": "more"}), 503)


def test_a_search_that_cannot_flush_deferred_messages_names_the_block_and_omits_nothing(isolated_api):
    api, ann = isolated_api, seed_user(isolated_api.create_org())
    message_id = ann.append("c", input="deferred refund")
    assert_success(
        api.opensearch.put(f"/{api.prefix}-*/_settings?expand_wildcards=all", json={"index.blocks.write": True})
    )
    assert "index write (api)" in assert_error(ann.post(f"{MEMORY_PATH}/messages/_search", json={}), 503)
    assert ann.list_messages("c")[-1] == ann.get_message(message_id)


@pytest.mark.parametrize("action", ["revoke a key", "erase an org"])
def test_an_operator_can_act_on_a_full_disk(isolated_api, action):
    api, org = isolated_api, isolated_api.create_org()
    ann = seed_user(org)
    assert_success(api.operator.delete(f"{MEMORY_PATH}/org/earlier"))
    set_disk_block(api, "*")
    if action == "revoke a key":
        assert_success(api.operator.delete(f"{KEYS_PATH}/{ann.key_id}"))
    else:
        assert assert_success(api.operator.delete(f"{MEMORY_PATH}/org/{org.name}"))["state"] == "done"
        assert not any(org.name in index for index in api.list_indices())
    get_application.cache_clear()
    assert_error(ann.get(MESSAGES_PATH), 401)
    records = assert_success(api.operator.get(f"{MEMORY_PATH}/audit", params={"order": "desc", "size": 1}))["records"]
    assert (records[0]["org"], records[0]["outcome"]) == (org.name, "allowed")
    assert records[0]["action"] == ("apikey_revoke" if action == "revoke a key" else "org_erase")


@pytest.mark.parametrize("kind", ["conversations", "messages"])
def test_a_red_index_stops_no_other_org_and_fails_the_run(isolated_api, capsys, kind):
    api, healthy = isolated_api, isolated_api.create_org()
    delete_without_purging(api, seed_user(healthy))
    assert healthy.read_documents()
    unassignable = {"settings": {"index.hidden": True, "index.routing.allocation.require._name": "no-such-node"}}
    assert_success(api.opensearch.put(f"/{api.prefix}-{kind}-broken?wait_for_active_shards=0", json=unassignable))

    with pytest.raises(Exception, match="steps failed"):
        api.run_maintenance()
    assert healthy.read_documents() == []
    assert "OldestJobAgeSeconds" in capsys.readouterr().out

    assert assert_success(api.operator.delete(f"{MEMORY_PATH}/org/broken"))["state"] == "done"
    assert api.run_maintenance() == {"running_jobs": 0}


def test_an_unfinished_delete_counts_toward_the_age_of_the_oldest_job(isolated_api, capsys):
    api, org = isolated_api, isolated_api.create_org()
    delete_without_purging(api, seed_user(org))
    (tombstone,) = org.read_documents({"term": {"kind": "tombstone"}})
    path = f"/{api.prefix}-conversations-{org.name}/_update/{tombstone['key']}"
    assert_success(api.opensearch.post(path, json={"doc": {"pending_since": tombstone["pending_since"] - 7_200_000}}))

    def read_age_metric():
        (line,) = [line for line in capsys.readouterr().out.splitlines() if "OldestJobAgeSeconds" in line]
        return json.loads(line)["OldestJobAgeSeconds"][0]

    with intercept_opensearch(api) as proxy, pytest.raises(RuntimeError):
        proxy.rule = lambda call: return_429(call) if "_delete_by_query" in call.path else call.forward()
        api.run_maintenance()
    assert read_age_metric() >= 7200
    api.run_maintenance()
    assert read_age_metric() == 0
