import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.migration.legacy import MIGRATION_PATH, build_amount, get_ids
from tests.support.api import MEMORY_PATH, assert_success, conversation_path
from tests.support.proxy import Call, ProxyResponse

# OpenSearch calls are not retried after a 400, so the run stops as if it had crashed.
_FATAL_RESPONSE = ProxyResponse.from_json(400, {"error": {"type": "injected_failure"}})


def seed_history(legacy, user, lengths=(24, 3)):
    """The long memory comes first, while pages are small, so that both ways of reading are used."""
    memory_ids = {legacy.add_memory(user, f"memory-{number}"): length for number, length in enumerate(lengths)}
    conversations = {
        id: [legacy.add_message(id, input="turn") for _ in range(length)] for id, length in memory_ids.items()
    }
    traces = {
        child_ids[0]: [legacy.add_trace(id, child_ids[0], n, input="step") for n in (1, 2)]
        for id, child_ids in conversations.items()
    }
    return conversations, traces


def assert_copied_once(status, caller, org, conversations, traces):
    all_ids = [id for child_ids in (*conversations.values(), *traces.values()) for id in child_ids]
    assert (status["state"], status["copied"]) == ("caught_up", build_amount(len(conversations), len(all_ids)))
    assert {id: get_ids(caller.list_messages(id)) for id in conversations} == conversations
    stored = org.read_documents({"bool": {"filter": [{"term": {"user": caller.name}}, {"term": {"kind": "message"}}]}})
    assert sorted(get_ids(stored)) == sorted(all_ids)


def is_data_write(call):
    return call.path.endswith("/_bulk") and "-write-jobs" not in call.path


@pytest.fixture
def install_one_shot_hook():
    """Runs `action` before the first matching call is forwarded. Fails the test unless `action` completed."""
    pending_actions = []

    def install_hook(proxy, matches, action):
        def run_action_once(call):
            if matches(call):
                proxy.rule = Call.forward
                action()
                pending_actions.remove(action)
            return call.forward()

        pending_actions.append(action)
        proxy.rule = run_action_once

    yield install_hook
    assert not pending_actions, "the hook did not run to completion"


def inject_write_fault(number, fault, proxy):
    """A rule for the run's nth write of data. It returns the writes that were seen."""
    writes = []

    def apply_fault(call):
        if is_data_write(call):
            writes.append(call)
        if len(writes) <= number:
            return call.forward()
        is_faulted = call is writes[number]
        if is_faulted and fault != "crash before":
            lines = call.body.splitlines(keepends=True)
            call.forward(b"".join(lines[:2]) if fault == "crash midway" else None)
        if fault == "response lost":
            return None if is_faulted else call.forward()
        return _FATAL_RESPONSE if is_data_write(call) else call.forward()

    proxy.rule = apply_fault
    return writes


_OTHER_FAULTS = [
    pytest.param(fault, marks=pytest.mark.slow) for fault in ("response lost", "crash before", "crash after")
]


@pytest.mark.parametrize("fault", ["crash midway", *_OTHER_FAULTS])
def test_a_fault_at_any_write_loses_and_duplicates_nothing(legacy, migration, shared_org, store_proxy, fault):
    conversations, traces = seed_history(legacy, "first")
    migration.start(default_org=None, users={"first": {"org": shared_org.name, "user": shared_org.create_user().name}})
    for number in range(100):
        caller = shared_org.create_user()
        migration.configure(default_org=None, users={"first": {"org": shared_org.name, "user": caller.name}})
        writes = inject_write_fault(number, fault, store_proxy)
        status = migration.run()
        store_proxy.rule = Call.forward
        assert_copied_once(
            status if fault == "response lost" else migration.run(), caller, shared_org, conversations, traces
        )
        if len(writes) <= number:
            break
    assert 8 < number < 99


def test_a_run_stops_before_the_deadline_and_resumes_inside_a_memory(legacy, migration, shared_org, ann, source_proxy):
    conversations, traces = seed_history(legacy, ann.name, [150])
    migration.configure()
    legacy.flush()
    started = time.monotonic()

    def delay_page_reads(call):
        if b'"create_time":{"order"' in call.body:
            time.sleep(max(0, started + 2.1 - time.monotonic()))
        return call.forward()

    source_proxy.rule = delay_page_reads
    status = migration.run(timeout=4)
    assert (status["state"], "error" in status) == ("running", False)
    ((memory_id, message_ids),) = conversations.items()
    copied_ids = get_ids(ann.list_messages(memory_id))
    assert 0 < len(copied_ids) < 150 and copied_ids == message_ids[: len(copied_ids)]

    read_ids = []

    def record_reads(call):
        response = call.forward()
        read_ids.extend(hit["_id"] for hit in response.json().get("hits", {}).get("hits", ()))
        return response

    source_proxy.rule = record_reads
    assert_copied_once(migration.run(), ann, shared_org, conversations, traces)
    assert read_ids and not {*read_ids} & {*copied_ids}


def test_a_run_does_nothing_while_another_holds_the_lease(install_one_shot_hook, legacy, migration, ann, source_proxy):
    legacy.add_chat(ann.name, 1)
    migration.configure()
    observations = []
    install_one_shot_hook(
        source_proxy,
        lambda call: True,
        lambda: observations.append((migration.run()["state"], len(source_proxy.calls))),
    )
    migration.catch_up()
    assert observations == [("running", 1)]


@pytest.mark.parametrize("write_index", range(4))
def test_a_run_concurrent_with_another_duplicates_nothing(
    install_one_shot_hook, legacy, migration, shared_org, ann, store_proxy, write_index
):
    conversations, traces = seed_history(legacy, ann.name)
    migration.configure()
    writes = iter(range(1000))
    install_one_shot_hook(
        store_proxy, lambda call: is_data_write(call) and next(writes) == write_index, migration.start
    )
    assert_copied_once(migration.run(), ann, shared_org, conversations, traces)


def test_concurrent_appends_are_all_kept(legacy, migration, ann):
    memory_id, source_ids = legacy.add_chat(ann.name, 1)
    migration.start()
    source_ids += [legacy.add_message(memory_id, input="source edit") for _ in range(300)]
    with ThreadPoolExecutor() as pool:
        run = pool.submit(migration.catch_up)
        appended_ids = []
        while not run.done() and len(appended_ids) < 30:
            appended_ids.append(ann.append(memory_id, input="target edit"))
            time.sleep(0.03)
        run.result()
    assert appended_ids
    listed = get_ids(ann.list_messages(memory_id))
    assert ([id for id in listed if id in source_ids], [id for id in listed if id not in source_ids]) == (
        source_ids,
        appended_ids,
    )


@pytest.mark.parametrize("before_write", range(3))
def test_an_erasure_that_completes_during_a_run_is_not_undone(
    install_one_shot_hook, legacy, migration, shared_org, ann, store_proxy, before_write
):
    shared_org.create_user().create_conversation()
    legacy.add_message(legacy.add_memory(ann.name, name="private"), input="private")
    migration.configure()
    admin, writes, erased = shared_org.create_admin(), iter(range(1000)), []

    def erase_user():
        erased.append(assert_success(admin.delete(f"{MEMORY_PATH}/users/{ann.name}"))["state"])

    install_one_shot_hook(store_proxy, lambda call: is_data_write(call) and next(writes) == before_write, erase_user)
    migration.catch_up()
    assert erased == ["done"]
    assert shared_org.read_documents({"term": {"user": ann.name}}) == []


def test_a_crash_just_after_an_erasure_leaves_no_content(
    install_one_shot_hook, legacy, migration, shared_org, ann, store_proxy
):
    shared_org.create_user().create_conversation()
    legacy.add_message(legacy.add_memory(ann.name, name="private"), input="private")
    migration.configure()
    admin = shared_org.create_admin()

    def erase_then_crash():
        assert_success(admin.delete(f"{MEMORY_PATH}/users/{ann.name}"))
        store_proxy.rule = lambda call: _FATAL_RESPONSE if b"marker-" in call.body else call.forward()

    install_one_shot_hook(store_proxy, is_data_write, erase_then_crash)
    assert migration.run()["state"] == "failed"
    store_proxy.rule = Call.forward
    assert "private" not in json.dumps(shared_org.read_documents({"term": {"user": ann.name}}))
    migration.catch_up()
    assert shared_org.read_documents({"term": {"user": ann.name}}) == []


def test_a_delete_concurrent_with_a_later_pass_is_not_undone(
    install_one_shot_hook, legacy, migration, shared_org, ann, store_proxy
):
    memory_id, _ = legacy.add_chat(ann.name, 1)
    migration.start()
    legacy.add_message(memory_id, input="more")
    install_one_shot_hook(store_proxy, is_data_write, lambda: assert_success(ann.delete(conversation_path(memory_id))))
    assert migration.catch_up()["skipped"]["conversations"] == {"deleted_here": 1}
    assert shared_org.read_documents({"term": {"user": ann.name}}) == []


def test_an_edit_is_read_even_if_the_run_crashed_before_flushing_the_outbox(legacy, migration, ann, store_proxy):
    memory_id, (message_id,) = legacy.add_chat(ann.name, 1)
    migration.start()
    legacy.edit_document(legacy.messages, message_id, response="edited")
    store_proxy.rule = lambda call: _FATAL_RESPONSE if "-write-messages" in call.path else call.forward()
    assert migration.run()["state"] == "failed"
    store_proxy.rule = Call.forward
    assert ann.list_messages(memory_id)[0]["response"] == "edited"


def test_ending_the_migration_stops_a_run(install_one_shot_hook, deployment, legacy, migration, ann, store_proxy):
    memory_id, _ = legacy.add_chat(ann.name, 200)
    migration.configure()
    install_one_shot_hook(
        store_proxy,
        is_data_write,
        lambda: assert_success(deployment.operator.put(MIGRATION_PATH, json={"enabled": False})),
    )
    assert migration.run()["state"] == "finished"
    assert len(ann.list_messages(memory_id)) < 200
