"""Searches, counts and restores while messages, retractions or large metadata are not yet in the index."""

import pytest

from tests.formats import dumps
from tests.support.api import MEMORY_PATH, assert_error, assert_success, conversation_path
from tests.support.configuration import intercept_opensearch
from threadkeep.server.bootstrap import get_application

MESSAGES_PATH = f"{conversation_path('c')}/messages"
LARGE_TEXT = "x" * 1100


def seed_user(org, **fields):
    user = org.create_user("ann", "memory_full_access")
    user.append(user.create_conversation("c", **fields), input="first")
    return user


def set_block(api, name="read_only_allow_delete"):
    path = f"/{api.prefix}-*/_settings?expand_wildcards=all"
    assert_success(api.opensearch.put(path, json={f"index.blocks.{name}": True}))


@pytest.mark.parametrize("is_warm", [True, False])
def test_a_warm_instance_keeps_deferred_messages_after_a_restore(isolated_api, is_warm):
    api = isolated_api
    user = seed_user(api.create_org())
    user.append("c", input="acknowledged")
    snapshot = dumps.take_dump(api.environment)
    api.run_maintenance()
    assert_success(api.opensearch.delete(f"/{api.prefix}-*?expand_wildcards=all"))
    dumps.load_dump(snapshot, api.environment)
    if not is_warm:
        get_application.cache_clear()
    api.run_maintenance()
    assert user.search({"match": {"input": "acknowledged"}})["total"] == 1


def test_a_sort_by_large_metadata_without_a_query_is_correct_after_an_append(org):
    user = org.create_user()
    for rank, name in enumerate("abc"):
        user.append(user.create_conversation(name, additional_info={"rank": rank, "text": LARGE_TEXT}), input="1")
    user.append("a", input="2")
    page = user.search_conversations(sort=[{"additional_info.rank": "asc"}])
    assert [item["conversation_id"] for item in page["conversations"]] == ["a", "b", "c"]


def test_a_conversation_search_works_on_a_full_disk_with_large_metadata(isolated_api):
    user = seed_user(isolated_api.create_org(), name="refund", additional_info={"text": LARGE_TEXT})
    user.append("c", input="2")
    set_block(isolated_api)
    assert user.search_conversations({"match": {"name": "refund"}})["total"] == 1


def test_a_conversation_search_ends_while_a_conversation_with_large_metadata_receives_appends(api, org):
    user = seed_user(org, additional_info={"topic": "refund", "text": LARGE_TEXT})
    with intercept_opensearch(api) as proxy:

        def append_before_refresh(call):
            if call.path.endswith("/_refresh"):
                user.append("c", input="more")
            return call.forward()

        proxy.rule = append_before_refresh
        assert user.search_conversations({"term": {"additional_info.topic": "refund"}})["total"] == 1


@pytest.mark.parametrize("path", [f"{MEMORY_PATH}/messages/_search", f"{MESSAGES_PATH}/_search?user=ann"])
def test_a_query_on_retracted_time_finds_a_deferred_retraction(org, path):
    user, auditor = seed_user(org), org.create_auditor()
    user.append("c", input="retracted")
    user.retract("c", last=1)
    assert assert_success(auditor.post(path, json={"query": {"exists": {"field": "retracted_time"}}}))["total"] == 1


def test_a_legacy_trace_without_a_parent_is_not_hidden_by_an_earlier_retraction(org):
    user = seed_user(org)
    user.retract("c", all=True)
    body = {"input": "step", "parent_message_id": "missing", "trace_number": 1}
    trace_id = assert_success(user.post("/_plugins/_ml/memory/c/messages", json=body))["message_id"]
    assert user.get_message(trace_id).get("input") == "step"


def test_a_summary_under_a_write_block_fails_instead_of_omitting_deferred_messages(isolated_api):
    user = seed_user(isolated_api.create_org())
    user.append("c", input="2")
    set_block(isolated_api, "write")
    assert_error(user.get(f"{MEMORY_PATH}/users/ann"), 503)


def test_a_search_works_on_a_full_disk_with_many_deferred_retractions(isolated_api):
    user = seed_user(isolated_api.create_org())
    for conversation_id in ("c", *(user.create_conversation() for _ in range(2))):
        user.append(conversation_id, input="kept")
        for _ in range(14):
            user.append(conversation_id, input="retracted")
            user.retract(conversation_id, last=1)
    for _ in range(2):
        # OpenSearch sets the block again at each disk check.
        set_block(isolated_api)
        assert user.search()["total"] == 4
