"""A user's erasure is complete, and its cost does not grow with each conversation."""

import json
import uuid

from tests.support.api import MEMORY_PATH, assert_success
from tests.support.configuration import intercept_opensearch


def test_an_erasure_removes_documents_whose_conversation_is_gone(api, org):
    ann, bob = org.create_user("ann"), org.create_user("bob")
    for user in (ann, bob):
        user.append(user.create_conversation("c"), input=f"from {user.name}")
    # What a purge that read a lagging replica leaves behind.
    params = {"refresh": "true", "preference": "_primary"}
    org.read_documents()
    query = {"query": {"term": {"user": "ann"}}}
    index = f"{api.prefix}-conversations-{org.name}"
    assert assert_success(api.opensearch.post(f"/{index}/_delete_by_query", params=params, json=query))["deleted"] == 1
    assert org.read_documents({"term": {"user": "ann"}})

    assert assert_success(org.create_admin().delete(f"{MEMORY_PATH}/users/ann"))["state"] == "done"
    assert org.read_documents({"term": {"user": "ann"}}) == []
    assert [message["input"] for message in bob.list_messages("c")] == ["from bob"]


def clone_documents(org, copy_count):
    """Copies the org's one conversation, with the outbox that its head retains. The API would take a minute."""
    documents = org.read_documents()
    head_id, incarnation = next((d["key"], d["incarnation"]) for d in documents if d["kind"] == "conversation")
    clones = [(uuid.uuid4().hex, str(uuid.uuid4())[:23]) for _ in range(copy_count)]
    for document in documents:
        lines = json.dumps({"index": {"_id": document["key"]}}) + "\n" + json.dumps(document) + "\n"
        body = "".join(
            lines.replace(head_id, new_id).replace(incarnation, new_incarnation) for new_id, new_incarnation in clones
        )
        path = f"/{org.api.prefix}-{document['kind']}s-{org.name}/_bulk"
        response = org.api.opensearch.post(path, content=body, headers={"content-type": "application/x-ndjson"})
        assert not assert_success(response)["errors"]


def test_erasing_5000_conversations_takes_under_100_calls(isolated_api):
    org = isolated_api.create_org()
    ann, admin = org.create_user("ann"), org.create_admin()
    ann.append(ann.create_conversation("c"), input="hello")
    clone_documents(org, 4999)
    with intercept_opensearch(isolated_api) as proxy:
        receipt = assert_success(admin.delete(f"{MEMORY_PATH}/users/ann"))
        if receipt["state"] == "running":
            assert isolated_api.run_maintenance() == {"running_jobs": 0}
    assert (receipt["conversations"], receipt["messages"]) == (5000, 5000)
    assert org.read_documents() == []
    assert len(proxy.calls) < 100
