"""Fails each call of a migration's run in turn, to the source or the target. The next run must complete it."""

import random
from contextlib import suppress

import pytest

from tests.faults.faults import FAULTS, is_applicable, is_read_only
from tests.faults.scenario import Tenant, expire_leases
from tests.migration.legacy import LegacySource, MigrationDriver, build_amount, get_ids
from tests.support.api import Api
from tests.support.configuration import override_environment
from tests.support.namespace import create_namespace
from threadkeep.local.errors import FunctionFailedError


@pytest.fixture(scope="module")
def deployment(gateway, environment, opensearch_url, new_instance):
    """A deployment has one migration, so this gets a deployment of its own."""
    with create_namespace(opensearch_url) as namespace, override_environment(namespace):
        yield Api(gateway, environment | namespace), lambda: new_instance(**namespace)


def fail_migration(deployment, select_cases):
    api, new_instance = deployment
    tenant, legacy = Tenant(api), LegacySource(api)
    tenant.create_scenario()
    chats = dict(legacy.add_chat("ann", length) for length in (1, 3))
    parent = max(chats.items(), key=lambda chat: len(chat[1]))
    traces = [legacy.add_trace(parent[0], parent[1][0], number, input="step") for number in (1, 2)]
    all_ids = sorted([*traces, *(id for chat_ids in chats.values() for id in chat_ids)])
    legacy.flush()
    migration = MigrationDriver(api, legacy, tenant.org)

    def run(number=None, fault=None):
        user = tenant.create_user()
        migration.configure(default_org=None, users={"ann": {"org": tenant.org.name, "user": user.name}})
        with new_instance() as instance:
            if fault:
                instance.proxy.rule = fault.build_rule(instance, number)
            with suppress(FunctionFailedError):
                instance.gateway.invoke("migration", {}, timeout=900 if not fault or fault.is_transient else 5)
            if fault:
                assert len(instance.proxy.calls) > number, "the fault was not injected"
                fault.deliver_delayed_call(instance, number)
        status = migration.get_status()
        if fault and not fault.is_transient and status["state"] != "caught_up":
            for memory_id, message_ids in chats.items():
                copied_ids = (
                    get_ids(user.list_messages(memory_id)) if "found" not in user.get_conversation(memory_id) else []
                )
                assert copied_ids == message_ids[: len(copied_ids)]
            expire_leases(api)
            status = migration.run()
        assert (status["state"], status["copied"]) == ("caught_up", build_amount(2, len(all_ids)))
        assert {memory_id: get_ids(user.list_messages(memory_id)) for memory_id in chats} == chats
        assert sorted(get_ids(user.search(size=100)["messages"])) == all_ids
        stored = tenant.org.read_documents({"term": {"user": user.name}})
        assert sorted(document["id"] for document in stored if document["kind"] == "message") == all_ids
        return instance.proxy.calls

    run()
    cases = select_cases([(call, name) for call in run() for name in FAULTS if is_applicable(name, call)])
    assert cases
    for call, name in cases:
        try:
            run(call.number, FAULTS[name])
        except AssertionError as error:
            raise AssertionError(f"{name}: {call}") from error
    legacy.delete_indices()
    tenant.delete_indices()
    return len(cases)


def test_a_migration_that_is_killed_loses_and_duplicates_nothing(deployment):
    def sample_cases(cases):
        changes = [(call, name) for call, name in cases if "killed" in name and not is_read_only(call.path)]
        return random.Random(1).sample([case for case in changes if "-jobs" not in case[0].path], 2)

    fail_migration(deployment, sample_cases)


@pytest.mark.slow
@pytest.mark.parametrize("fault", list(FAULTS)[::-1])
def test_a_migration_loses_and_duplicates_nothing_after_a_fault_at_every_call(deployment, fault, record_property):
    record_property("cases", fail_migration(deployment, lambda cases: [case for case in cases if case[1] == fault]))
