"""A repeated idempotency key must not confirm a guess at text that has been removed."""

import json

import pytest

from tests.support.api import MEMORY_PATH, assert_error, assert_success, conversation_path

MESSAGES_PATH = f"{conversation_path('c')}/messages"
SSN, OTHER_SSN = "536-22-1987", "536-22-1988"


def send_with_key(user, body, path=MESSAGES_PATH):
    return user.post(path, json=body, headers={"Idempotency-Key": "k"})


@pytest.fixture
def admin(org):
    admin = org.create_admin()
    admin.create_conversation("c")
    return admin


def test_a_repeat_of_a_destroyed_message_gets_the_same_response_for_any_content(admin):
    first = assert_success(send_with_key(admin, {"input": "pin 1234"}))
    assert_error(send_with_key(admin, {"input": "pin 1235"}), 409)
    assert_success(admin.delete(f"{MEMORY_PATH}/messages/{first['interaction_id']}"))
    for guess in ("pin 1234", "pin 1235"):
        assert assert_success(send_with_key(admin, {"input": guess})) == first
    assert admin.get_message_page("c")["total"] == 1


def test_a_repeat_of_a_batch_is_still_compared_with_the_messages_that_remain(admin):
    def send_batch(*texts):
        return send_with_key(
            admin, {"messages": [{"input": text} for text in texts]}, f"{conversation_path('c')}/messages/_bulk"
        )

    first = assert_success(send_batch("hello", "pin 1234"))
    assert_success(admin.delete(f"{MEMORY_PATH}/messages/{first['interaction_ids'][1]}"))
    assert assert_success(send_batch("hello", "pin 1235")) == first
    assert_error(send_batch("goodbye", "pin 1234"), 409)
    assert_error(send_batch("hello"), 409)


def test_a_repeat_of_a_destroyed_trace_gets_the_same_response_for_any_content(admin):
    parent_id = admin.append("c", input="parent")
    first = assert_success(send_with_key(admin, {"input": "pin 1234", "parent_interaction_id": parent_id}))
    assert_success(admin.delete(f"{MEMORY_PATH}/messages/{parent_id}"))
    assert assert_success(send_with_key(admin, {"input": "pin 1235", "parent_interaction_id": parent_id})) == first


def test_a_repeat_of_an_edited_message_gets_the_same_response_for_any_content(admin):
    first = assert_success(send_with_key(admin, {"response": "pin 1234"}))
    assert_success(admin.put(f"/_plugins/_ml/memory/message/{first['interaction_id']}", json={"response": "no pin"}))
    for guess in ("pin 1234", "pin 1235"):
        assert assert_success(send_with_key(admin, {"response": guess})) == first


@pytest.mark.parametrize("removal", ["masked", "rewritten", "rewritten, and the profile lifted"])
def test_a_repeat_cannot_confirm_a_value_that_a_later_profile_removed(org, admin, removal):
    def append(text):
        return send_with_key(admin, {"input": text, "additional_info": {text[-11:]: [text]}})

    def create(text):
        return send_with_key(admin, {"name": text}, f"{MEMORY_PATH}/conversations")

    appended, _ = assert_success(append(f"my SSN is {SSN}")), assert_success(create(f"my SSN is {SSN}"))
    org.configure(redact_profile="pii_basic")
    if removal != "masked":
        assert assert_success(admin.post(f"{MEMORY_PATH}/org/_redact_stored"))["state"] == "done"
    if "lifted" in removal:
        org.configure(redact_profile=None)
    for ssn in (SSN, OTHER_SSN):
        assert assert_success(append(f"my SSN is {ssn}")) == appended
    assert_error(append(f"her SSN is {SSN}"), 409)
    assert create(f"my SSN is {SSN}").json() == create(f"my SSN is {OTHER_SSN}").json()


def test_a_placeholder_does_not_match_other_text_under_an_unchanged_profile(org, admin):
    org.configure(redact_profile="pii_basic")
    assert_success(send_with_key(admin, {"input": f"SSN {SSN}"}))
    assert_error(send_with_key(admin, {"input": "SSN unknown"}), 409)


def test_an_idempotency_record_holds_no_policy_and_no_hash_of_content(org, admin):
    org.configure(redact_patterns=[{"name": f"ticket_{n}", "pattern": f"TCK{n}-[0-9]{{6}}"} for n in range(40)])
    assert_success(send_with_key(admin, {"input": "hello"}))
    assert_success(send_with_key(admin, {"name": "hello"}, f"{MEMORY_PATH}/conversations"))
    records = org.read_documents({"term": {"kind": "receipt"}})
    assert len(records) == 2
    for record in records:
        assert "fingerprint" not in record and len(json.dumps(record)) < 400


def test_a_repeat_is_recognized_after_its_custom_pattern_is_removed(org, admin):
    org.configure(redact_patterns=[{"name": "ticket", "pattern": "TCK-[0-9]{4}"}])
    first = assert_success(send_with_key(admin, {"content": {"TCK-1234": ["see TCK-1234 today"]}}))
    org.configure(redact_patterns=None)
    assert assert_success(send_with_key(admin, {"content": {"TCK-1234": ["see TCK-1234 today"]}})) == first
    assert_error(send_with_key(admin, {"content": {"TCK-1234": ["see TCK-1234 tomorrow"]}}), 409)
