import pytest

from tests.support.client import create_client
from threadkeep.client import NotFound
from threadkeep.models.admin import CustomPattern


def test_keys_are_created_listed_and_revoked(org):
    admin = create_client(org.create_admin())
    created_key = admin.create_key("phone", user="ann", roles=["memory_read"], expires_in_days=1)
    admin.revoke_key(created_key["id"])

    key = admin.get_key(created_key["id"])
    assert key["expires_time"] - key["created_time"] == 86_400_000 and "revoked_time" in key
    assert list(admin.keys(limit=1)) == [key]


def test_an_org_is_redacted_audited_and_erased(api, org):
    admin, ann = create_client(org.create_admin()), create_client(org.create_user("ann"))
    conversation_id = ann.create_conversation()
    retained_id, destroyed_id = ann.append_batch(conversation_id, [{"input": "ticket T-12"}, {"input": "oops"}])
    admin.destroy_message(destroyed_id, user="ann")

    changed = admin.update_org_settings(redact_patterns=[CustomPattern(name="ticket", pattern="T-[0-9]+")])
    assert changed == admin.org_settings()
    assert admin.redact("see T-9")[0]["text"] == "see <TICKET>"
    assert admin.redact_stored() == admin.redact_stored_progress()
    assert admin.update_org_settings(redact_patterns=None)["redact_patterns"] == []
    assert ann.get_message(retained_id)["input"] == "ticket <TICKET>"
    assert [record["type"] for record in admin.export("ann")] == ["conversation", "message", "message"]
    assert admin.usage()["conversations"] == 1

    receipt = admin.erase_user("ann")
    assert admin.get_erasure(receipt["erasure_id"])["messages"] == 2
    assert [record["user"] for record in create_client(org.create_auditor()).audit(action="user_erase")] == ["ann"]
    assert create_client(api.operator).erase_org(org.name)["org"] == org.name


def test_an_operator_reads_and_changes_the_deployment(api):
    operator, name = create_client(api.operator), "plugins.memory.conversation.redact_exempt_roles"
    try:
        assert operator.update_cluster_settings({name: ["unheld"]})["persistent"] == {name: ["unheld"]}
        assert operator.cluster_settings()["persistent"][name] == ["unheld"]
    finally:
        operator.update_cluster_settings({name: None})
    assert "state" in operator.migration()
    assert operator.openapi()["info"]["title"] == "Threadkeep"


def test_request_reaches_a_route_that_has_no_method(ann):
    client = create_client(ann)
    conversation_id = client.request("POST", "/_plugins/_ml/memory", json={"name": "old"})["memory_id"]
    assert client.get_conversation(conversation_id)["name"] == "old"
    with pytest.raises(NotFound):
        client.request("GET", "/_plugins/_memory/nothing")
