import json

from tests.migration.legacy import MIGRATION_PATH, build_amount, format_timestamp, get_ids
from tests.support.api import MEMORY_PATH, assert_success, conversation_path
from threadkeep.models.migration import LEGACY_MEMORY_PATH


def test_a_pass_over_an_unchanged_source_reads_no_message_and_writes_nothing(legacy, migration, ann, proxies):
    for length in (2, 50):
        legacy.add_chat(ann.name, length)
    first = migration.start()
    for proxy in proxies:
        proxy.calls.clear()
    assert migration.catch_up()["copied"] == first["copied"]
    store, source = proxies
    assert {call.path for call in store.calls if "_bulk" in call.path} == {f"/{migration.api.prefix}-write-jobs/_bulk"}
    assert {json.loads(c.body)["size"] for c in source.calls if c.path == f"/{legacy.messages}/_search"} == {0}


def test_new_and_edited_data_is_copied_although_no_timestamp_changed(legacy, migration, ann):
    memory_id, (first, last) = legacy.add_chat(ann.name, 2)
    legacy.edit_document(legacy.meta, memory_id, additional_info={"a": "1"})
    migration.start()
    legacy.edit_document(legacy.messages, last, response="filled in later")
    migration.catch_up()
    assert ann.get_conversation(memory_id)["preview"] == ann.get_message(last)["response"] == "filled in later"

    legacy.edit_document(legacy.meta, memory_id, name="renamed", additional_info=None)
    late = legacy.add_message(memory_id, input="late", create_time=format_timestamp(0))
    trace = legacy.add_trace(memory_id, first, 1, input="step")
    legacy.add_chat(ann.name, 1)
    assert migration.catch_up()["copied"] == build_amount(2, 5)
    assert get_ids(ann.list_messages(memory_id)) == [first, last, late]
    assert get_ids(ann.list_traces(first)) == [trace]
    conversation = ann.get_conversation(memory_id)
    assert (conversation["name"], conversation["message_count"]) == ("renamed", 3)
    assert "additional_info" not in conversation


def test_a_source_that_was_loaded_again_is_compared_by_content(legacy, migration, ann):
    for response in ("old", "new"):
        legacy.delete_indices()
        legacy.create_indices()
        times = {"create_time": format_timestamp(1), "updated_time": format_timestamp(1)}
        legacy.add_message(legacy.add_memory(ann.name, "m", **times), "only", response=response, **times)
        migration.start()
        assert [message["response"] for message in ann.list_messages("m")] == [response]


def test_changes_in_the_target_are_never_overwritten(legacy, migration, shared_org, ann):
    memory_id, (edited, destroyed, retracted) = legacy.add_chat(ann.name, 3)
    migration.start()
    assert_success(ann.put(conversation_path(memory_id), json={"name": "target edit"}))
    assert_success(ann.put(f"{LEGACY_MEMORY_PATH}/message/{edited}", json={"response": "target edit"}))
    assert_success(shared_org.create_admin().delete(f"{MEMORY_PATH}/messages/{destroyed}", params={"user": ann.name}))
    ann.retract(memory_id, last=1)
    appended = ann.append(memory_id, input="target edit")
    updated_time = ann.get_conversation(memory_id)["updated_time"]
    legacy.edit_document(legacy.meta, memory_id, name="source edit")
    for id in (edited, destroyed, retracted):
        legacy.edit_document(legacy.messages, id, response="source edit")
    legacy.add_trace(memory_id, destroyed, 1, input="source edit")
    legacy.add_trace(memory_id, retracted, 1, input="hidden")
    new = legacy.add_message(memory_id, input="new")

    status = migration.catch_up()

    assert (status["changed_here"], status["skipped"]["messages"]) == (build_amount(1, 3), {"deleted_here": 1})
    assert get_ids(ann.list_messages(memory_id)) == [edited, destroyed, appended, new]
    assert ann.search({"match": {"input": "hidden"}})["total"] == 0
    assert ann.get_conversation(memory_id)["updated_time"] == updated_time
    stored = shared_org.read_documents({"term": {"user": ann.name}})
    assert "source edit" not in json.dumps(stored)
    assert "fingerprint" not in next(document for document in stored if document.get("id") == destroyed)


def test_a_change_of_policy_recopies_nothing(legacy, migration, isolated_org):
    isolated_org.configure(redact_profile="pii_basic")
    memory_id = legacy.add_memory("ann")
    legacy.add_message(memory_id, input="ann@example.com")
    edited = legacy.add_message(memory_id, input="before")
    migration.start(default_org=isolated_org.name)
    isolated_org.configure(redact_profile="none")
    legacy.edit_document(legacy.messages, edited, input="after")
    migration.catch_up()
    assert [message["input"] for message in isolated_org.create_user("ann").list_messages(memory_id)] == [
        "<EMAIL_ADDRESS>",
        "after",
    ]


def test_what_was_deleted_or_erased_in_the_target_is_not_copied_again(
    deployment, legacy, migration, shared_org, isolated_org, ann, bob
):
    deleted, kept, erased, of_org = (legacy.add_chat(user, 2)[0] for user in (ann.name, ann.name, bob.name, "cy"))
    users = {"cy": {"org": isolated_org.name, "user": "cy"}}
    migration.start(users=users)
    assert_success(ann.delete(conversation_path(deleted)))
    assert_success(shared_org.create_admin().delete(f"{MEMORY_PATH}/users/{bob.name}"))
    assert_success(deployment.operator.delete(f"{MEMORY_PATH}/org/{isolated_org.name}"))
    for memory_id in (deleted, erased, of_org):
        legacy.add_message(memory_id, input="more")

    status = migration.start(users=users)

    assert status["skipped"]["conversations"] == {"deleted_here": 1, "erased_here": 2}
    assert {
        document["conversation_id"] for document in shared_org.read_documents({"terms": {"user": [ann.name, bob.name]}})
    } == {kept}
    assert not [index for index in deployment.list_indices() if isolated_org.name in index]
    jobs = json.dumps(deployment.read_documents(f"{deployment.prefix}-jobs"))
    assert erased not in jobs and of_org not in jobs


def test_data_missing_from_the_source_is_reported_and_kept(legacy, migration, ann):
    (missing_id, child_ids), (partially_deleted, (missing_message_id, _)), _ = (
        legacy.add_chat(ann.name, 2) for _ in range(3)
    )
    migration.start()
    legacy.delete_documents(legacy.meta, missing_id)
    legacy.delete_documents(legacy.messages, missing_message_id, *child_ids)
    status = migration.catch_up()
    assert (status["vanished"], status["deleted"]) == (build_amount(1, 1), build_amount(0, 0))
    assert (len(ann.list_messages(missing_id)), ann.list_messages(partially_deleted)[0]["input"]) == (2, "turn 0")


def test_mirroring_deletes_missing_data_unless_modified_in_the_target(legacy, migration, shared_org, ann):
    (missing_id, _), (continued, _), (_, (missing_message_id, kept)), _ = (
        legacy.add_chat(ann.name, 2) for _ in range(4)
    )
    migration.start()
    ann.append(continued, input="target edit")
    legacy.delete_documents(legacy.meta, missing_id, continued)
    legacy.delete_documents(legacy.messages, missing_message_id)
    assert migration.start(mirror_deletes=True, dry_run=True)["deleted"] == build_amount(1, 1)
    assert (ann.list_conversations()["total"], ann.get_message(missing_message_id)["input"]) == (4, "turn 0")

    status = migration.start(mirror_deletes=True)

    assert status["deleted"] == build_amount(1, 1)
    assert "changed here" in status["notices"][0]
    assert shared_org.read_documents({"term": {"conversation_id": missing_id}}) == []
    assert len(ann.list_messages(continued)) == 3
    assert ("input" in ann.get_message(missing_message_id), "input" in ann.get_message(kept)) == (False, True)
    assert {record["target"] for record in shared_org.read_audit_log(actor="threadkeep:migration", user=ann.name)} == {
        missing_id,
        missing_message_id,
    }


def test_decommissioning_the_source_deletes_no_copied_data(legacy, migration, shared_org, ann):
    conversations = dict(legacy.add_chat(ann.name, 2) for _ in range(3))
    migration.start(mirror_deletes=True)

    def assert_history_kept(state):
        status = migration.run()
        assert (status["state"], status["deleted"]) == (state, build_amount(0, 0))
        assert {id: [m["input"] for m in ann.list_messages(id)] for id in conversations} == {
            id: ["turn 0", "turn 1"] for id in conversations
        }
        return status

    legacy.delete_documents(legacy.messages, *(id for child_ids in conversations.values() for id in child_ids))
    assert assert_history_kept("caught_up")["vanished"] == build_amount(0, 6)
    legacy.delete_documents(legacy.meta, *conversations)
    assert "not mirrored" in assert_history_kept("caught_up")["notices"][0]
    # An agent inside the cluster goes on writing.
    legacy.add_chat(ann.name, 1)
    assert assert_history_kept("caught_up")["vanished"] == build_amount(3, 0)
    legacy.delete_indices()
    assert "no index" in assert_history_kept("failed")["error"]
    legacy.create_indices()
    for _ in range(8):
        legacy.add_chat(ann.name, 2)
    assert "replaced" in assert_history_kept("caught_up")["notices"][0]


def test_a_source_that_is_being_emptied_is_not_mirrored(legacy, migration, ann, source_proxy):
    memory_ids = [legacy.add_chat(ann.name, 1)[0] for _ in range(6)]
    migration.start(mirror_deletes=True)
    legacy.delete_documents(legacy.meta, memory_ids.pop())

    def delete_during_reads(call):
        if b'"ids"' in call.body and len(memory_ids) > 4:
            legacy.delete_documents(legacy.meta, memory_ids.pop())
            legacy.flush()
        return call.forward()

    source_proxy.rule = delete_during_reads
    assert "shrank" in migration.catch_up()["notices"][0]
    assert ann.list_conversations()["total"] == 6


def test_a_large_source_is_not_scanned_again_until_it_changes(legacy, migration, source_proxy):
    memory_ids = [legacy.add_memory(None) for _ in range(1001)]
    first = migration.start()
    assert (first["skipped"]["conversations"], len(first["problems"])) == ({"ownerless": 1001}, 100)
    assert migration.catch_up()["last_pass"] == first["last_pass"]
    legacy.edit_document(legacy.meta, memory_ids[0], user="found")
    assert migration.catch_up()["copied"] == build_amount(1, 0)


def test_ending_the_migration_keeps_the_report_and_copies_no_more(deployment, legacy, migration, ann):
    memory_id, _ = legacy.add_chat(ann.name, 1)
    migration.start()
    ended = assert_success(deployment.operator.put(MIGRATION_PATH, json={"enabled": False}))
    assert (ended["state"], ended["copied"]) == ("finished", build_amount(1, 1))
    legacy.add_message(memory_id, input="too late")
    assert migration.run() == ended
    assert len(ann.list_messages(memory_id)) == 1
    assert_success(deployment.operator.put(MIGRATION_PATH, json={"enabled": True}))
    assert migration.catch_up()["copied"] == build_amount(1, 2)
