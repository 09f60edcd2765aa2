"""Exact interleavings: one request is paused at one OpenSearch call while others run."""

import json
import secrets

import pytest

from tests.faults.faults import disconnect, fail_last_item, fail_middle_item, return_429, return_503
from tests.faults.instances import match_bulk_write
from tests.faults.scenario import CONVERSATION_PATH, EMAIL_ADDRESS, expire_leases, run_recovery
from tests.faults.writes import WRITES, build_batch, build_edit, build_update
from tests.support.api import KEYS_PATH, MEMORY_PATH, Api, assert_error, assert_success
from tests.support.proxy import ProxyResponse

IS_FLUSH, IS_COMMIT = match_bulk_write("messages"), match_bulk_write("conversations")


def build_fault_rule(matches, respond=return_503):
    return lambda call: respond(call) if matches(call) else call.forward()


def build_kill_rule(instance, matches):
    return build_fault_rule(matches, lambda _: instance.kill())


def erase_user(scenario, instance=None):
    return WRITES["erase a user"].run(scenario, instance)


@pytest.fixture
def scenario(tenant):
    return tenant.create_scenario()


@pytest.fixture
def flushing_instance(new_instance):
    with new_instance(THREADKEEP_DEFERRALS_PER_MINUTE="0") as instance:
        yield instance


@pytest.mark.parametrize("removal", ["delete", "erase a user", "destroy"])
def test_a_searchs_slow_flush_of_deferred_messages_restores_nothing(tenant, instance, removal):
    scenario = tenant.create_scenario(state="deferred")
    with instance.pause_request(
        scenario.get_readers(instance.route_caller(scenario.user))["search anywhere"], IS_FLUSH
    ):
        assert_success(WRITES[removal].run(scenario))
    assert "deferred 0 of 1" not in json.dumps(scenario.read_raw_documents())
    assert removal == "destroy" or scenario.read_raw_documents() == []


def test_a_search_never_sees_part_of_a_deferred_batch_that_another_search_is_flushing(tenant, new_instance):
    scenario = tenant.create_scenario()
    with new_instance() as reader, new_instance() as flusher:

        def flush_in_part(call):
            fail_last_item(call)
            flusher.kill()

        flusher.proxy.rule = build_fault_rule(IS_FLUSH, flush_in_part)
        search = scenario.get_readers(reader.route_caller(scenario.user))["search anywhere"]
        with reader.pause_request(search, lambda call: "-messages-" in call.path and "_search" in call.path) as future:
            scenario.user.append_batch("c", [{"input": "four"}, {"input": "five"}])
            flusher.route_caller(scenario.user).post(f"{MEMORY_PATH}/messages/_search", json={})
            indexed = [document.get("input") for document in scenario.read_raw_documents()]
            assert "four" in indexed and "five" not in indexed
    assert len(future.result()) in (5, 7)


@pytest.mark.parametrize("write", ["append with a key", "batch"])
@pytest.mark.parametrize("removal", ["delete", "erase a user"])
def test_a_slow_outbox_flush_restores_no_deleted_document(scenario, flushing_instance, write, removal):
    instance = flushing_instance
    with instance.pause_request(lambda: WRITES[write].run(scenario, instance), IS_FLUSH):
        assert_success(WRITES[removal].run(scenario))
    assert scenario.read_raw_documents() == []


def test_the_next_writer_flushes_the_outbox_of_a_killed_writer(scenario, flushing_instance):
    instance = flushing_instance
    instance.proxy.rule = build_kill_rule(instance, IS_FLUSH)
    WRITES["append"].run(scenario, instance)
    assert instance.killed
    scenario.user.append("c", input="five")
    assert [message["input"] for message in scenario.user.list_messages("c")[3:]] == ["four", "five"]


def test_a_slow_outbox_flush_does_not_undo_a_destroy(scenario, instance):
    with instance.pause_request(lambda: WRITES["batch"].run(scenario, instance), IS_FLUSH) as future:
        fourth_id = scenario.user.list_messages("c")[3]["id"]
        for message_id in (fourth_id, scenario.last_message_id):
            assert_success(scenario.user.delete(f"{MEMORY_PATH}/messages/{message_id}"))
    assert assert_success(future.result())["interaction_ids"][0] == fourth_id
    assert sorted(document["input"] for document in scenario.read_raw_documents() if "input" in document) == [
        "five",
        "one",
        "six",
        "two",
    ]


def test_an_outbox_flush_later_than_gc_deletes_restores_nothing(api, isolated_tenant, flushing_instance):
    """OpenSearch discards the version of a deleted document after a minute, or when it restarts."""
    instance = flushing_instance
    scenario, index = isolated_tenant.create_scenario(), f"/{api.prefix}-messages-{isolated_tenant.org.name}"
    assert_success(api.opensearch.put(f"{index}/_settings", json={"index.gc_deletes": "0s"}))
    with instance.pause_request(lambda: WRITES["append"].run(scenario, instance), IS_FLUSH, response_lost=True):
        assert_success(scenario.user.delete(CONVERSATION_PATH))
        # An outage that is longer than one call's own retries.
        outage_end = len(instance.proxy.calls) + 4
        instance.proxy.rule = build_fault_rule(lambda call: call.number < outage_end)
        assert_success(api.opensearch.post(f"{index}/_flush"))
        scenario.api.run_maintenance()
    assert scenario.read_raw_documents() == []


@pytest.mark.parametrize("concurrent_count", [1, 9])
@pytest.mark.parametrize("write", ["append", "trace", "batch", "retract"])
def test_a_commit_whose_response_is_lost_applies_once_despite_later_commits(
    tenant, scenario, instance, write, concurrent_count
):
    serial = tenant.create_scenario()
    assert_success(WRITES[write].run(serial))
    with instance.pause_request(
        lambda: WRITES[write].run(scenario, instance), IS_COMMIT, applied=True, response_lost=True
    ) as future:
        for target in (scenario, serial):
            for number in range(concurrent_count):
                target.user.append("c", input=f"concurrent {number}")
    assert_success(future.result())
    assert scenario.get_readers()["search within"]() == serial.get_readers()["search within"]()


@pytest.mark.parametrize(("change", "reader"), [(build_update, "conversation"), (build_edit, "get")])
def test_a_change_whose_response_is_lost_does_not_undo_a_later_one(scenario, instance, change, reader):
    read, user = scenario.get_readers()[reader], instance.route_caller(scenario.user)
    with instance.pause_request(
        lambda: change("earlier")(scenario, user), IS_COMMIT, applied=True, response_lost=True
    ) as future:
        assert "earlier" in read()
        assert_success(change("later")(scenario, scenario.user))
    assert_success(future.result())
    assert "later" in read()


@pytest.mark.parametrize("write", ["destroy", "retract"])
def test_a_get_concurrent_with_a_deferred_update_returns_nothing_hidden(scenario, instance, write):
    instance.proxy.rule = build_fault_rule(match_bulk_write("messages", b"if_seq_no"))
    assert_success(WRITES[write].run(scenario, instance))
    assert any(
        "step b" in json.dumps(document) and "retracted_time" not in document
        for document in scenario.read_raw_documents()
    )
    get = scenario.get_readers(instance.route_caller(scenario.user))["get trace"]
    with instance.pause_request(get, lambda call: "-conversations-" in call.path) as future:
        scenario.api.run_maintenance()
    assert "step b" not in future.result()


@pytest.mark.parametrize("partial_flush", [fail_middle_item, fail_last_item], ids=["middle", "last"])
def test_a_search_never_sees_part_of_a_batch_that_began_after_it(api, scenario, new_instance, partial_flush):
    with new_instance() as reader, new_instance() as writer:
        search, before = (
            scenario.get_readers(reader.route_caller(scenario.user))["search anywhere"],
            scenario.read_raw_documents(),
        )

        def flush_and_kill(call):
            partial_flush(call)
            writer.kill()

        writer.proxy.rule = build_fault_rule(match_bulk_write("messages", b"five"), flush_and_kill)
        with reader.pause_request(search, lambda call: "-messages-" in call.path and "_search" in call.path) as future:
            build_batch()(scenario, writer.route_caller(scenario.user))
            assert writer.killed and scenario.read_raw_documents() != before
    assert len(future.result()) in (5, 9)


def test_an_abandoned_erasure_keeps_what_is_written_after_its_repeat(api, scenario, instance):
    instance.proxy.rule = build_kill_rule(instance, match_bulk_write("conversations", b"tombstone"))
    erase_user(scenario, instance)
    assert instance.killed
    assert assert_success(erase_user(scenario))["state"] == "done"
    scenario.user.create_conversation("c", name="afterwards")
    run_recovery(api)
    assert scenario.user.get_conversation("c").get("name") == "afterwards"


def test_an_earlier_erasure_does_not_reveal_what_a_later_one_hides(api, scenario, new_instance):
    with new_instance() as earlier, new_instance() as later:
        earlier.proxy.rule = build_kill_rule(earlier, lambda call: "_delete_by_query" in call.path)
        erase_user(scenario, earlier)
        assert earlier.killed
        expire_leases(api)
        scenario.user.create_conversation("second", name="private")
        with later.pause_request(lambda: erase_user(scenario, later), match_bulk_write("conversations", b"tombstone")):
            assert scenario.user.list_conversations()["total"] == 0
            assert api.run_maintenance() == {"running_jobs": 1}
            assert scenario.user.list_conversations()["total"] == 0
    assert scenario.read_raw_documents() == []


def test_an_erasure_lock_that_arrives_after_its_erasure_is_released(api, scenario, instance):
    delayed_calls = []

    def delay_first(call):
        delayed_calls.append(call)
        return disconnect(call) if len(delayed_calls) == 1 else call.forward()

    instance.proxy.rule = build_fault_rule(match_bulk_write("conversations", b'"kind":"bar"'), delay_first)
    assert assert_success(erase_user(scenario, instance))["state"] == "done"
    delayed_calls[0].forward()
    run_recovery(api)
    assert scenario.user.create_conversation("c") == "c"


def test_two_erasures_of_one_org_leave_it_open_to_a_successor(api, isolated_tenant, instance):
    scenario, write = isolated_tenant.create_scenario(), WRITES["erase an org"]
    with instance.pause_request(lambda: write.run(scenario, instance), match_bulk_write("jobs")) as future:
        assert_success(write.run(scenario))
        successor = isolated_tenant.org.create_user()
        successor.create_conversation("kept")
    assert_success(future.result())
    run_recovery(api)
    assert isolated_tenant.org.create_user().create_conversation("c") == "c"
    assert successor.list_conversations()["total"] == 1


def test_a_key_created_during_an_orgs_erasure_does_not_open_its_successor(api, isolated_tenant, instance):
    body = {"name": "late", "user": "admin", "roles": ["memory_full_access"]}
    admin = instance.route_caller(isolated_tenant.org.create_admin())
    with instance.pause_request(lambda: admin.put(KEYS_PATH, json=body), match_bulk_write("keys")) as future:
        assert_success(api.operator.delete(f"{MEMORY_PATH}/org/{isolated_tenant.org.name}"))
    assert_error(future.result(), 503)
    assert assert_success(api.operator.get(KEYS_PATH, params={"org": isolated_tenant.org.name}))["total"] == 0


def test_a_key_creation_that_arrives_late_does_not_undo_a_revocation(api, scenario, instance):
    with instance.pause_request(
        lambda: scenario.create_key(instance.route_caller(api.operator)), match_bulk_write("keys"), response_lost=True
    ) as future:
        delayed_call = instance.proxy.calls[-1]
    key = f"{KEYS_PATH}/{assert_success(future.result())['id']}"
    assert_success(api.operator.delete(key))
    delayed_call.forward()
    assert "revoked_time" in assert_success(api.operator.get(key))


def test_a_retraction_during_a_rewrite_leaves_no_preview_unredacted(isolated_tenant, instance):
    scenario = isolated_tenant.create_scenario()
    scenario.user.append("c", input="four")
    isolated_tenant.org.configure(redact_profile="pii_basic")
    with instance.pause_request(
        lambda: WRITES["rewrite"].run(scenario, instance), match_bulk_write("messages", b"EMAIL")
    ) as rewrite:
        scenario.user.retract("c", last=1)
    assert assert_success(rewrite.result())["state"] == "done"
    assert EMAIL_ADDRESS not in json.dumps(scenario.read_raw_documents())


def test_an_edit_concurrent_with_a_rewrite_does_not_restore_what_it_removed(isolated_tenant, instance):
    scenario = isolated_tenant.create_scenario()
    isolated_tenant.org.configure(redact_profile="pii_basic")
    # Makes the conversation's own record current, so that the rewrite has no reason to change it.
    scenario.user.append("c", input="four")
    scenario.api.run_maintenance()
    with instance.pause_request(lambda: WRITES["edit"].run(scenario, instance), IS_COMMIT) as future:
        assert assert_success(WRITES["rewrite"].run(scenario))["state"] == "done"
    assert_success(future.result())
    assert EMAIL_ADDRESS not in json.dumps(scenario.read_raw_documents())


@pytest.mark.parametrize("profile", ["none", "pii_basic"])
def test_content_that_opensearch_rejects_does_not_block_a_conversation(isolated_tenant, profile):
    scenario = isolated_tenant.create_scenario()
    isolated_tenant.org.configure(redact_profile=profile)
    # Half of a surrogate pair, as when a model's arguments are cut short. Only the JSON within the string has it.
    for padding in ("word " * 200, ""):
        content = {"type": "function_call", "arguments": f'{{"text": "{padding}\\ud83d {EMAIL_ADDRESS}"}}'}
        assert scenario.user.get_message(scenario.user.append("c", content=content))["content"].keys() == content.keys()
    assert scenario.user.search({"match": {"content": "word"}})["total"] == 1
    assert_success(scenario.user.delete(CONVERSATION_PATH))


def test_a_message_too_large_for_a_small_cluster_does_not_block_a_conversation(scenario, instance):
    instance.seconds = 15
    instance.proxy.rule = build_fault_rule(lambda call: len(call.body) > 10 << 20, lambda _: ProxyResponse(413, b"{}"))
    user, info = instance.route_caller(scenario.user), {"k" * 96: {f"{number:x}": 1 for number in range(90_000)}}
    assert_error(user.post(f"{CONVERSATION_PATH}/messages", json={"additional_info": info}), 413)
    user.append("c", input="four")
    assert scenario.user.get_message_page("c")["total"] == 4


def test_maintenance_reaches_indices_whose_prefix_has_no_dot(api, opensearch_url, new_instance):
    prefix = f"plain-{secrets.token_hex(4)}"
    with new_instance(THREADKEEP_INDEX_PREFIX=prefix) as instance:
        plain = Api(instance.gateway, {"THREADKEEP_INDEX_PREFIX": prefix, "THREADKEEP_OPENSEARCH_URL": opensearch_url})
        try:
            org = plain.create_org()
            user = org.create_user()
            user.append(user.create_conversation("c"), input="private")
            instance.proxy.rule = build_fault_rule(lambda call: "_delete_by_query" in call.path, return_429)
            assert_success(user.delete(CONVERSATION_PATH))
            instance.proxy.rule = build_fault_rule(lambda call: False)
            assert org.read_documents()
            plain.run_maintenance()
            assert org.read_documents() == []
        finally:
            assert_success(api.opensearch.delete(f"/{prefix}-*", params={"expand_wildcards": "all"}))


def test_a_search_finds_deferred_messages_that_another_request_flushes_concurrently(tenant, new_instance):
    scenario = tenant.create_scenario(state="deferred")
    with new_instance() as reader:
        search = scenario.get_readers(reader.route_caller(scenario.user))["search anywhere"]
        with reader.pause_request(search, lambda call: call.path.endswith("/_search")) as future:
            # The rename flushes, and the list makes the flushed head searchable before its messages are.
            assert_success(scenario.user.put(CONVERSATION_PATH, json={"name": "renamed"}))
            assert len(scenario.get_readers()["conversations"]()) == 1
    assert len(future.result()) == 8
