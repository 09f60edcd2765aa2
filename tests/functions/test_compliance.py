import json
import secrets
from unittest.mock import ANY

import pytest

from tests.support.api import KEYS_PATH, MEMORY_PATH, assert_error, assert_success, conversation_path

LEGACY_PATH = "/_plugins/_ml/memory"


def seed_conversations(user, secret):
    """Two conversations, four messages and a trace, with every kind of copy that the store makes of them."""
    assert_success(
        user.post(f"{MEMORY_PATH}/conversations", json={"name": secret}, headers={"Idempotency-Key": "create"})
    )
    user.create_conversation("c", name=secret, additional_info={secret: secret})
    first, *_ = user.append_batch("c", [{"input": f"{secret} {n}"} for n in (1, 2, 3)])
    user.append("c", input=f"{secret} trace", parent_interaction_id=first)
    user.retract("c", last=1)
    assert_success(
        user.post(f"{conversation_path('c')}/messages", json={"content": secret}, headers={"Idempotency-Key": "k"})
    )
    return first


@pytest.fixture
def users(org):
    ann, bob = org.create_user("ann"), org.create_user("bob")
    ann.secret, bob.secret = secrets.token_hex(6), secrets.token_hex(6)
    ann.first_message_id, bob.first_message_id = (
        seed_conversations(ann, ann.secret),
        seed_conversations(bob, bob.secret),
    )
    return ann, bob


def summarize_records(records):
    return [(record["action"], record["actor"], record["user"], record["target"]) for record in records]


def test_an_auditor_reads_the_whole_org_with_owners_and_retractions(org, users):
    auditor, (ann, _) = org.create_auditor(), users
    assert sorted(conversation["user"] for conversation in auditor.list_conversations()["conversations"]) == [
        "ann",
        "ann",
        "bob",
        "bob",
    ]
    assert auditor.search_conversations(params={"user": "bob"})["total"] == 2
    found = auditor.search({"match": {"input": "3"}})["messages"]
    assert [(hit["user"], "retracted_time" in hit) for hit in found] == [("ann", True), ("bob", True)]
    listed = auditor.list_messages("c", user="ann")
    assert [(message["seq"], "retracted_time" in message) for message in listed] == [(n, n == 3) for n in (1, 2, 3, 4)]
    assert auditor.get_message(listed[2]["id"], user="ann") == listed[2]
    assert [trace["user"] for trace in auditor.list_traces(ann.first_message_id, user="ann")] == ["ann"]
    assert summarize_records(org.read_audit_log(key_id=auditor.key_id)) == [
        ("conversation_list", "auditor", "ann", None),
        ("conversation_list", "auditor", "bob", None),
        ("conversation_search", "auditor", "bob", None),
        ("interaction_search", "auditor", "ann", None),
        ("interaction_search", "auditor", "bob", None),
        ("interaction_list", "auditor", "ann", "c"),
        ("interaction_get", "auditor", "ann", listed[2]["id"]),
        ("interaction_traces", "auditor", "ann", ann.first_message_id),
    ]


def test_the_audit_log_records_changes_without_content_and_not_ordinary_use(api, org, users):
    admin, (ann, _) = org.create_admin(), users
    ann.list_messages("c"), ann.search(), ann.list_conversations()
    assert_success(ann.put(conversation_path("c"), json={"name": ann.secret}))
    assert_success(ann.put(f"{LEGACY_PATH}/message/{ann.first_message_id}", json={"response": ann.secret}))
    assert_success(admin.delete(f"{MEMORY_PATH}/messages/{ann.first_message_id}", params={"user": "ann"}))
    assert_success(admin.get(f"{MEMORY_PATH}/users/ann/_export"))
    assert_success(ann.delete(conversation_path("c")))
    assert_error(ann.delete(conversation_path("c")), 404)
    assert_success(admin.delete(f"{KEYS_PATH}/{ann.key_id}"))
    erasure = assert_success(admin.delete(f"{MEMORY_PATH}/users/ann"))["erasure_id"]
    records = org.read_audit_log(user="ann")
    assert summarize_records(records) == [
        ("apikey_create", "operator", "ann", ann.key_id),
        ("interaction_retract", "ann", "ann", "c"),
        ("conversation_update", "ann", "ann", "c"),
        ("interaction_update", "ann", "ann", ann.first_message_id),
        ("interaction_destroy", "admin", "ann", ann.first_message_id),
        ("user_export", "admin", "ann", None),
        ("conversation_delete", "ann", "ann", "c"),
        ("apikey_revoke", "admin", "ann", ann.key_id),
        ("user_erase", "admin", "ann", erasure),
    ]
    assert records[1].items() >= {"time": ANY, "key_id": ann.key_id, "outcome": "allowed"}.items()
    assert org.read_audit_log(user="ann", size=2, order="desc") == records[::-1]
    assert org.read_audit_log(user="ann", since=records[2]["time"], until=records[4]["time"]) == records[2:4]
    assert ann.secret not in json.dumps(api.read_documents(f"{api.prefix}-audit"))
    for method in ("PUT", "POST", "DELETE"):
        assert_error(org.create_auditor().request(method, f"{MEMORY_PATH}/audit"), 405)


def test_an_org_can_have_ordinary_reads_audited(org, users):
    ann, _ = users
    org.configure(audit_reads=True)
    ann.list_messages("c"), ann.append("c", input="a write"), assert_success(ann.get(f"{LEGACY_PATH}/c"))
    assert [record["action"] for record in org.read_audit_log(actor="ann")][1:] == [
        "interaction_list",
        "conversation_get",
    ]
    assert summarize_records(org.read_audit_log(action="org_settings_update")) == [
        ("org_settings_update", "admin", None, "audit_reads")
    ]


def test_an_operator_reads_what_operators_did_and_no_action_of_an_orgs_users(api, org, users):
    assert summarize_records(
        api.operator.fetch_all_pages(f"{MEMORY_PATH}/audit", "records", target=users[0].key_id)
    ) == [("apikey_create", "operator", "ann", users[0].key_id)]
    assert api.operator.fetch_all_pages(f"{MEMORY_PATH}/audit", "records", action="interaction_retract") == []


def test_a_rejected_request_goes_to_the_log_and_a_metric(ann, capfd, caplog):
    assert_error(ann.get(f"{MEMORY_PATH}/usage"), 403)
    assert '"RefusedRequests":[1.0]' in capfd.readouterr().out
    (record,) = caplog.records
    assert (record.msg, record.key_id, record.route) == ("refused", ann.key_id, f"GET {MEMORY_PATH}/usage")


@pytest.mark.parametrize("size", [1, 2, 3, 1000])
def test_an_export_is_complete_at_any_page_size(shared_org, ann, bob, size):
    seed_conversations(ann, "ann's"), seed_conversations(bob, "bob's")
    records = shared_org.create_admin().fetch_all_pages(f"{MEMORY_PATH}/users/{ann.name}/_export", "records", size=size)
    assert [record["type"] for record in records] == ["conversation"] * 2 + ["message"] * 4 + ["trace"]
    assert [record["seq"] for record in records if "retracted_time" in record] == [3]
    assert records[1] == ann.get_conversation("c") | {"type": "conversation", "user": ann.name}
    assert "bob's" not in json.dumps(records)


def test_erasing_a_user_returns_a_receipt_and_keeps_other_users(api, org, users):
    admin, (ann, bob) = org.create_admin(), users
    bob_documents = org.read_documents({"term": {"user": "bob"}})
    receipt = assert_success(admin.delete(f"{MEMORY_PATH}/users/ann"))
    counts = {"conversations": 2, "messages": 5}
    assert receipt == {
        "erasure_id": ANY,
        "state": "done",
        "org": org.name,
        "user": "ann",
        "created_time": ANY,
        **counts,
    }
    assert assert_success(admin.get(f"{MEMORY_PATH}/erasures/{receipt['erasure_id']}")) == receipt
    assert org.read_documents() == bob_documents and ann.secret not in api.dump_documents()
    assert ann.list_conversations()["total"] == 0
    ann.create_conversation("c")
    api.run_maintenance()
    assert ann.list_messages("c") == [] and len(bob.list_messages("c")) == 3


def test_erasing_an_org_removes_its_indices_keys_and_settings_and_hides_its_audit_log(api, org, users, ann):
    admin = org.create_admin()
    org.configure(redact_profile="gdpr")
    earlier = assert_success(admin.delete(f"{MEMORY_PATH}/users/nobody"))["erasure_id"]
    ann.create_conversation("elsewhere")
    receipt = assert_success(api.operator.delete(f"{MEMORY_PATH}/org/{org.name}"))
    assert receipt.items() >= {"state": "done", "conversations": 4, "messages": 10}.items()
    assert assert_success(api.operator.get(f"{MEMORY_PATH}/erasures/{receipt['erasure_id']}")) == receipt
    assert_error(users[0].get(f"{MEMORY_PATH}/conversations"), 401)
    assert not [name for name in api.list_indices() if org.name in name] and ann.list_conversations()["total"] == 1
    assert assert_success(api.operator.get(KEYS_PATH, params={"org": org.name}))["total"] == 0

    successor = org.create_admin()
    assert assert_success(successor.get(f"{MEMORY_PATH}/org/settings"))["redact_profile"] == "none"
    assert_error(successor.get(f"{MEMORY_PATH}/erasures/{earlier}"), 404)
    assert [record["user"] for record in org.read_audit_log()] == ["admin", "auditor"]
    assert org.create_user("ann").create_conversation("c") == "c"


def test_usage_counts_the_orgs_records(api, org, users):
    admin = org.create_admin()
    before = assert_success(admin.get(f"{MEMORY_PATH}/usage"))
    assert before == {"conversations": 4, "messages": 10, "bytes": ANY}
    users[0].append("c", input="x" * 100_000)
    assert 100_000 < assert_success(admin.get(f"{MEMORY_PATH}/usage"))["bytes"] - before["bytes"] < 102_000
    assert assert_success(api.create_org().create_admin().get(f"{MEMORY_PATH}/usage")) == {
        "conversations": 0,
        "messages": 0,
        "bytes": 0,
    }
