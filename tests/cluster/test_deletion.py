"""Deletes that follow a write at once, when a replica can still lack the documents."""

import time

import pytest

from tests.support.api import MEMORY_PATH, assert_success, conversation_path

pytestmark = pytest.mark.cluster


@pytest.fixture(params=[1, pytest.param(5, marks=pytest.mark.slow)])
def scale(request):
    return request.param


def wait_for_replicas(api):
    assert_success(api.opensearch.get("/_cluster/health", params={"wait_for_status": "green", "timeout": "50s"}))


def assert_no_copy_matches(api, indices, query):
    """The primary must have no match now, and the replica none once it has caught up."""
    assert api.read_documents(indices, query) == []
    deadline = time.monotonic() + 30
    path = f"/{indices}/_count?preference=_replica"
    while assert_success(api.opensearch.post(path, json={"query": query}))["count"]:
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.fixture
def replicated_user(api, org):
    user = org.create_user()
    user.delete(conversation_path(user.create_conversation()))
    wait_for_replicas(api)
    return user


def test_indices_have_a_replica_of_the_requested_replication_type(api, org, replicated_user, pytestconfig):
    index = f"{api.prefix}-messages-{org.name}"
    settings = assert_success(api.opensearch.get(f"/{index}/_settings"))[index]["settings"]["index"]
    assert settings["replication"]["type"] == pytestconfig.option.replication.upper()
    assert int(settings["number_of_replicas"]) >= 1


def test_deleted_conversations_leave_no_messages(api, org, replicated_user, scale):
    for _ in range(40 * scale):
        conversation_id = replicated_user.create_conversation()
        replicated_user.append(conversation_id, input="deleted")
        assert_success(replicated_user.delete(conversation_path(conversation_id)))
    api.run_maintenance()
    assert replicated_user.search()["total"] == 0
    assert_no_copy_matches(api, f"{api.prefix}-messages-{org.name}", {"term": {"user": replicated_user.name}})


def test_erased_users_leave_no_messages(api, org, replicated_user, scale):
    admin, users = org.create_admin(), [org.create_user() for _ in range(10 * scale)]
    for user in users:
        user.append(user.create_conversation("deleted"), input="deleted before the erasure")
        assert_success(user.delete(conversation_path("deleted")))
        user.append(user.create_conversation(), input="erased")
        assert assert_success(admin.delete(f"{MEMORY_PATH}/users/{user.name}"))["state"] == "done"
    query = {"terms": {"user": [user.name for user in users]}}
    assert_no_copy_matches(api, f"{api.prefix}-messages-{org.name}", query)


def test_erased_orgs_leave_no_keys(api, scale):
    wait_for_replicas(api)
    orgs = [api.create_org() for _ in range(10 * scale)]
    for org in orgs:
        org.create_user()
        assert assert_success(api.operator.delete(f"{MEMORY_PATH}/org/{org.name}"))["state"] == "done"
    assert_no_copy_matches(api, f"{api.prefix}-keys", {"terms": {"org": [org.name for org in orgs]}})
