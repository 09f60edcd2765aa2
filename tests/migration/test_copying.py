import json
import random

from tests.migration.legacy import MESSAGES, META, MIGRATION_PATH, build_amount, format_timestamp, get_ids
from tests.support.api import assert_error, assert_success
from threadkeep.models.migration import LEGACY_MEMORY_PATH


def test_the_migration_does_nothing_until_configured(deployment, migration, source_proxy):
    before = deployment.list_indices()
    assert deployment.transport.invoke("migration", {}) == {"state": "unconfigured"}
    assert migration.get_status()["state"] == "unconfigured"
    assert (source_proxy.calls, deployment.list_indices()) == ([], before)


def test_a_memory_reads_back_through_the_legacy_routes_as_it_was(legacy, migration, ann, source_proxy):
    metadata = {"z": [1, None, {"a.b": True}], "LookupTool.output": "x", "none": None}
    memory = {
        "name": "Trip",
        "create_time": format_timestamp(120_000_000),
        "updated_time": format_timestamp(987_654_320),
        "additional_info": metadata,
    }
    memory_id = legacy.add_memory(ann.name, application_type="chat", **memory)
    message = {
        "create_time": format_timestamp(130_000_001),
        "input": "hi",
        "prompt_template": "t",
        "response": "héllo 🙂",
    }
    message |= {"origin": "bot", "additional_info": metadata}
    message_id = legacy.add_message(memory_id, "-starts-with-a-dash", **message)
    trace = {
        "create_time": format_timestamp(140_000_000),
        "input": "step",
        "parent_message_id": message_id,
        "trace_number": -3,
    }
    trace_id = legacy.add_message(memory_id, **trace)

    status = migration.start()

    assert status["copied"] == status["examined"] == status["total"] == build_amount(1, 2)
    assert assert_success(ann.get(f"{LEGACY_MEMORY_PATH}/{memory_id}")) == {
        "memory_id": memory_id,
        "user": ann.name,
        **memory,
    }
    expected = {"memory_id": memory_id, "message_id": message_id, **message}
    assert assert_success(ann.get(f"{LEGACY_MEMORY_PATH}/{memory_id}/messages")) == {"messages": [expected]}
    assert assert_success(ann.get(f"{LEGACY_MEMORY_PATH}/message/{message_id}")) == expected
    traces = [{"memory_id": memory_id, "message_id": trace_id, **trace}]
    assert assert_success(ann.get(f"{LEGACY_MEMORY_PATH}/message/{message_id}/traces")) == {"traces": traces}
    (listed,) = ann.list_conversations()["conversations"]
    assert (listed["application_type"], listed["message_count"], listed["preview"]) == ("chat", 1, "héllo 🙂")
    assert get_ids(ann.search({"match": {"input": "step"}})["messages"]) == [trace_id]
    assert all(call.method == "GET" or call.path.endswith("/_search") for call in source_proxy.calls)


def test_order_is_by_nanoseconds_then_id_in_short_and_long_memories(legacy, migration, ann):
    legacy.create_indices(shards=3)
    expected = {}
    for length in (9, 700):
        memory_id = legacy.add_memory(ann.name)
        # Up to 200 share a millisecond, and fractions of different lengths sort wrongly as text.
        sort_keys = [(number // 2 * 10_000, f"{memory_id}{number:04}") for number in range(length)]
        expected[memory_id] = [id for _, id in sort_keys]
        for nanoseconds, id in random.Random(length).sample(sort_keys, length):
            legacy.add_message(memory_id, id, create_time=format_timestamp(nanoseconds), input="x")
    assert migration.start()["copied"] == build_amount(2, 709)
    for memory_id, expected_ids in expected.items():
        messages = ann.list_messages(memory_id)
        assert get_ids(messages) == expected_ids
        assert [message["seq"] for message in messages] == list(range(1, len(expected_ids) + 1))


def test_owners_are_mapped_and_never_guessed(legacy, migration, shared_org, isolated_org, ann):
    arn = "arn:aws:iam::111122223333:role/support-bot"
    mapped, unmapped = legacy.add_chat(arn, 1)[0], legacy.add_chat(ann.name, 2)[0]
    ownerless = [
        legacy.add_chat(None, 3)[0],
        legacy.put_document(legacy.meta, {"create_time": format_timestamp(0)}),
        legacy.add_memory(""),
    ]
    users = {arn: {"org": isolated_org.name, "user": "bot"}}

    status = migration.start(default_org=None, users=users)

    assert status["copied"] == build_amount(1, 1)
    assert status["skipped"] == build_amount({"ownerless": 3, "unmapped": 1}, {"memory_skipped": 5})
    assert {p["id"]: p["reason"] for p in status["problems"]} == {unmapped: "unmapped"} | dict.fromkeys(
        ownerless, "ownerless"
    )
    assert ann.list_conversations()["total"] == 0

    status = migration.start(users=users, ownerless={"org": isolated_org.name, "user": "archive"})

    assert (status["copied"], status["problems"]) == (build_amount(5, 6), [])
    for caller, source_ids in (
        (isolated_org.create_user("bot"), [mapped]),
        (isolated_org.create_user("archive"), ownerless),
        (ann, [unmapped]),
    ):
        assert {conversation["conversation_id"] for conversation in caller.list_conversations()["conversations"]} == {
            *source_ids
        }


def test_orphans_are_counted_and_not_copied(deployment, legacy, migration, ann):
    legacy.add_chat(ann.name, 1)
    for number in range(1100):
        legacy.add_trace(f"deleted-{number // 2 if number < 20 else number}", "gone", 1, input="users deleted this")
    legacy.put_document(legacy.messages, {"response": "users deleted this"})
    status = migration.start()
    assert (status["copied"], status["skipped"]["messages"]) == (build_amount(1, 1), {"orphan": 1101})
    assert status["examined"] == status["total"]
    assert "users deleted this" not in json.dumps(deployment.read_documents(f"{deployment.prefix}-*"))


def test_irregular_traces_stay_under_their_own_memory(legacy, migration, ann):
    first, (parent,) = legacy.add_chat(ann.name, 1)
    second, _ = legacy.add_chat(ann.name, 0)
    duplicate_ids = [
        legacy.add_trace(first, parent, 7, input="same", create_time=format_timestamp(number)) for number in range(2)
    ]
    parentless_ids = [
        legacy.add_trace(second, parent, 1, input="stray"),
        legacy.add_trace(second, "nobody", 1, input="stray"),
    ]
    unnumbered_id = legacy.add_message(second, parent_message_id=parent, input="no number")
    migration.start()
    assert get_ids(ann.list_traces(parent)) == duplicate_ids
    assert [ann.get_message(id)["conversation_id"] for id in parentless_ids] == [second, second]
    assert get_ids(ann.list_messages(second)) == [unnumbered_id]
    assert ann.get_message(ann.append(first, input="next", parent_interaction_id=parent))["trace_number"] == 8
    ann.retract(first, last=1)
    assert ann.search({"match": {"input": "same"}})["total"] == 0


def test_the_document_formats_of_every_release_are_read(legacy, migration, ann):
    unindexed_metadata = {"additional_info": {"type": "object", "enabled": False}}
    legacy.create_indices(META | unindexed_metadata, MESSAGES | unindexed_metadata)
    memory_id = legacy.put_document(legacy.meta, {"create_time": 1_700_000_000_123, "name": 5, "user": ann.name})
    large_metadata = {"big": 2**70, "long": "x" * 40_000}
    documents = [
        {"conversation_id": memory_id, "input": "2.10", "origin": None, "additional_info": "free text"},
        {"memory_id": memory_id, "input": None, "response": "", "additional_info": {}},
        {"memory_id": memory_id},
        {"memory_id": memory_id, "response": 5, "input": "cut \ud83d", "additional_info": large_metadata},
    ]
    for number, document in enumerate(documents):
        legacy.put_document(legacy.messages, {"create_time": f"2026-03-01T10:00:0{number}+01:00", **document})
    assert migration.start()["copied"] == build_amount(1, 4)
    memory = assert_success(ann.get(f"{LEGACY_MEMORY_PATH}/{memory_id}"))
    assert (memory["name"], memory["updated_time"]) == ("5", "2023-11-14T22:13:20.123Z")
    messages = assert_success(ann.get(f"{LEGACY_MEMORY_PATH}/{memory_id}/messages"))["messages"]
    assert [{k: v for k, v in message.items() if not k.endswith("_id")} for message in messages] == [
        {"create_time": "2026-03-01T09:00:00.000Z", "input": "2.10", "additional_info": {"value": "free text"}},
        {"create_time": "2026-03-01T09:00:01.000Z", "additional_info": {}},
        {"create_time": "2026-03-01T09:00:02.000Z"},
        {
            "create_time": "2026-03-01T09:00:03.000Z",
            "input": "cut \ufffd",
            "response": "5",
            "additional_info": large_metadata,
        },
    ]


def test_an_invalid_document_is_reported_by_id_and_the_pass_continues(legacy, migration, ann):
    unindexed_metadata = {"additional_info": {"type": "object", "enabled": False}}
    legacy.create_indices(META, MESSAGES | unindexed_metadata)
    upserted_id = legacy.put_document(
        legacy.meta, {"name": "revived by an upsert", "updated_time": format_timestamp(1)}
    )
    expected_problems = {upserted_id: "invalid", legacy.add_memory(ann.name, "a/b"): "invalid"}
    expected_problems[legacy.add_memory(ann.name, name="\x01" * 900_000)] = "too_large"
    existing_id = ann.create_conversation("taken", name="mine")
    expected_problems[legacy.add_memory(ann.name, existing_id)] = "id_taken"
    expected_ids = {}
    for length in (1, 100):
        memory_id, expected_ids[memory_id] = legacy.add_chat(ann.name, length)
        nested = json.loads('{"a":' * 80 + "1" + "}" * 80)
        expected_problems[legacy.add_message(memory_id, create_time=None, input="x")] = "invalid"
        expected_problems[legacy.add_message(memory_id, additional_info=nested)] = "invalid"
        expected_problems[legacy.add_message(memory_id, input="x " * 600_000)] = "too_large"
        expected_ids[memory_id].append(legacy.add_message(memory_id, input="after"))
    migration.configure(ownerless={"org": migration.org.name, "user": ann.name})
    for status in (migration.catch_up(), migration.catch_up()):
        assert {problem["id"]: problem["reason"] for problem in status["problems"]} == expected_problems
        assert status["copied"] == build_amount(2, 103)
    assert {memory_id: get_ids(ann.list_messages(memory_id)) for memory_id in expected_ids} == expected_ids
    assert (ann.get_conversation(existing_id)["name"], ann.list_conversations()["total"]) == ("mine", 3)


def test_more_text_than_one_commit_holds_is_copied_completely(legacy, migration, ann):
    memory_id = legacy.add_memory(ann.name)
    texts = [f"{number}{'.' * 900_000}" for number in range(10)]
    for text in texts:
        legacy.add_message(memory_id, response=text)
    migration.start()
    assert [message["response"] for message in ann.list_messages(memory_id)] == texts


def test_content_is_redacted_before_it_is_stored(deployment, legacy, migration, isolated_org):
    isolated_org.configure(redact_profile="pii_basic")
    text = "write to ann.lee@example.com"
    memory_id = legacy.add_memory("ann", name=text, application_type=text, additional_info={"k": text})
    fields = dict.fromkeys(("input", "prompt_template", "response", "origin"), text) | {"additional_info": {"k": text}}
    legacy.add_trace(memory_id, legacy.add_message(memory_id, **fields), 1, **fields)
    migration.start(default_org=isolated_org.name)
    assert "ann.lee" not in json.dumps(deployment.read_documents(f"{deployment.prefix}-*"))
    assert isolated_org.create_user("ann").list_messages(memory_id)[0]["input"] == "write to <EMAIL_ADDRESS>"


def test_a_dry_run_reports_the_same_and_stores_nothing(deployment, legacy, migration, isolated_org):
    for length in (3, 120):
        memory_id, (first, *_) = legacy.add_chat("ann", length)
        legacy.add_trace(memory_id, first, 1)
    legacy.add_chat(None, 2)
    legacy.add_message("deleted")
    legacy.flush()
    before = deployment.list_indices()
    dry_run_status = migration.start(default_org=isolated_org.name, dry_run=True)
    assert (dry_run_status["dry_run"], dry_run_status["copied"]) == (True, build_amount(2, 125))
    assert not {index for index in deployment.list_indices() - before if isolated_org.name in index}

    assert assert_success(deployment.operator.put(MIGRATION_PATH, json={"dry_run": False}))["state"] == "running"
    copy_status = migration.catch_up()
    assert [copy_status[key] for key in ("copied", "skipped", "problems")] == [
        dry_run_status[k] for k in ("copied", "skipped", "problems")
    ]
    assert isolated_org.create_user("ann").list_conversations()["total"] == 2


def test_only_an_operator_configures_the_migration_and_each_update_is_audited(deployment, shared_org, migration):
    for method in ("GET", "PUT"):
        assert "migration" in assert_error(shared_org.create_admin().request(method, MIGRATION_PATH, json={}), 403)
    for name in ("*", "a,b", "..", "_all", "a/b", "a?x", "Upper", ""):
        assert "meta_index" in assert_error(deployment.operator.put(MIGRATION_PATH, json={"meta_index": name}), 400)
    assert "dryrun" in assert_error(deployment.operator.put(MIGRATION_PATH, json={"dryrun": True}), 400)

    def count_audit_records():
        return assert_success(deployment.operator.get("/_plugins/_memory/audit?action=migration_update"))["total"]

    before = count_audit_records()
    migration.configure()
    assert count_audit_records() == before + 1
    assert deployment.run_maintenance() == {"running_jobs": 0}
