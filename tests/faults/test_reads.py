"""A failed shard, a timeout or an outage is an error, never a partial result. Audited reads require their record."""

import random

import pytest

from tests.faults.faults import (
    Fault,
    disconnect,
    fail_last_item,
    fail_middle_item,
    return_429,
    return_503,
    return_search_timeout,
)
from tests.faults.instances import match_bulk_write, run_concurrently
from tests.faults.scenario import CONVERSATION_PATH, RetryableResponse
from tests.faults.writes import WRITES
from tests.support.api import KEYS_PATH, MEMORY_PATH, assert_error, assert_success

FAULTS = {
    "a part fails once": Fault(fail_last_item),
    "no response once": Fault(disconnect),
    "a part always fails": Fault(fail_middle_item, "same call fails"),
    "always times out": Fault(return_search_timeout, "same call fails"),
    "always 429": Fault(return_429, "same call fails"),
}
LEGACY_PATH = "/_plugins/_ml/memory"


@pytest.fixture(scope="module")
def reads(tenant):
    scenario, auditor, admin = tenant.create_scenario(), tenant.org.create_auditor(), tenant.org.create_admin()
    scenario.user.retract("c", last=1)
    user, first = scenario.user, scenario.ids[0]
    user.append("c", input="a trace", parent_interaction_id=first)
    get_paths = [
        CONVERSATION_PATH,
        f"{MEMORY_PATH}/conversations",
        f"{CONVERSATION_PATH}/messages",
        f"{MEMORY_PATH}/messages/{first}",
        f"{MEMORY_PATH}/messages/{first}/traces",
    ]
    search_paths = [
        f"{MEMORY_PATH}/conversations/_search",
        f"{CONVERSATION_PATH}/messages/_search",
        f"{MEMORY_PATH}/messages/_search",
        f"{LEGACY_PATH}/c/_search",
    ]
    return [
        *((user, "GET", path) for path in [*get_paths, LEGACY_PATH, f"{LEGACY_PATH}/c/messages"]),
        *((user, "POST", path) for path in search_paths),
        (admin, "GET", f"{MEMORY_PATH}/users/{user.name}/_export"),
        (admin, "GET", f"{MEMORY_PATH}/usage"),
        (admin, "GET", KEYS_PATH),
        (auditor, "GET", f"{MEMORY_PATH}/audit?actor=backend&user={user.name}"),
        (auditor, "GET", f"{CONVERSATION_PATH}/messages?user={user.name}"),
    ]


def send_read(instance, caller, method, path):
    body = {"query": {"match_all": {}}} if method == "POST" else None
    return instance.route_caller(caller).request(method, path, json=body)


def get_expected_status(fault_name, call):
    # A bulk item fails with 429, and the function passes that on.
    is_rejection = fault_name == "always 429" or (fault_name == "a part always fails" and call.path.endswith("/_bulk"))
    return 429 if is_rejection else 503


def fail_reads(reads, new_instance, select_faults):
    def get_body_without_timing(response):
        return {field: value for field, value in assert_success(response).items() if field != "took"}

    # The first search after a write finishes its flush, which changes the calls of later reads.
    with new_instance() as instance:
        for read in reads:
            send_read(instance, *read)

    def list_cases(read):
        with new_instance() as instance:
            expected = get_body_without_timing(send_read(instance, *read))
        assert instance.proxy.calls
        return [
            (read, expected, call.number, fault)
            for call in instance.proxy.calls
            for fault in select_faults(list(FAULTS))
        ]

    def run_case(case):
        read, expected, number, name = case
        with new_instance() as instance:
            instance.proxy.rule = FAULTS[name].build_rule(instance, number)
            response = send_read(instance, *read)
        assert len(instance.proxy.calls) > number, "the fault was not injected"
        if FAULTS[name].is_transient:
            assert get_body_without_timing(response) == expected
        else:
            assert_error(response, get_expected_status(name, instance.proxy.calls[number]))
            assert response.headers["Retry-After"]

    return len(run_concurrently(run_case, [case for cases in run_concurrently(list_cases, reads) for case in cases]))


def test_a_read_is_complete_or_an_error(reads, new_instance):
    rng = random.Random(1)
    fail_reads(reads[1:10:2], new_instance, lambda faults: rng.sample(faults[2:4], 1))


@pytest.mark.parametrize(
    "fault", [pytest.param(name, marks=() if name == "a part always fails" else pytest.mark.slow) for name in FAULTS]
)
@pytest.mark.parametrize("reader", ["search anywhere", "search within"])
def test_a_search_that_flushes_deferred_messages_is_complete_or_an_error(tenant, new_instance, reader, fault):
    def search(number):
        scenario = tenant.create_scenario(state="deferred")
        with new_instance() as instance:
            if number is not None:
                instance.proxy.rule = FAULTS[fault].build_rule(instance, number)
            result = scenario.get_readers(instance.route_caller(scenario.user))[reader]()
        return result, scenario.get_readers()[reader](), instance.proxy.calls

    expected, _, calls = search(None)
    assert len(expected) == 8 and any(call.path.endswith("/_bulk") for call in calls)
    for result, repeated_result, _ in run_concurrently(search, range(len(calls))):
        assert result == expected or (isinstance(result, RetryableResponse) and not FAULTS[fault].is_transient)
        assert repeated_result == expected


@pytest.mark.slow
def test_a_read_is_complete_or_an_error_after_every_fault_at_every_call(reads, new_instance, record_property):
    record_property("cases", fail_reads(reads, new_instance, list))


def test_nothing_audited_happens_while_the_audit_log_cannot_be_written(api, isolated_tenant, new_instance):
    scenario, org = isolated_tenant.create_scenario(), isolated_tenant.org
    settings = org.configure(redact_profile="pii_basic")
    auditor, admin, name = org.create_auditor(), org.create_admin(), scenario.user.name
    cluster = {"persistent": {"plugins.memory.conversation.redact_exempt_roles": ["nobody"]}}
    actions = {
        **{
            label: lambda instance, write=write: write.run(scenario, instance)
            for label, write in WRITES.items()
            if write.audit_action
        },
        "auditor's read": lambda instance: instance.route_caller(auditor).get(
            f"{CONVERSATION_PATH}/messages?user={name}"
        ),
        "auditor's list": lambda instance: instance.route_caller(auditor).get(f"{MEMORY_PATH}/conversations"),
        "export": lambda instance: instance.route_caller(admin).get(f"{MEMORY_PATH}/users/{name}/_export"),
        "revoke": lambda instance: instance.route_caller(admin).delete(f"{KEYS_PATH}/{auditor.key_id}"),
        "org settings": lambda instance: instance.route_caller(admin).put(
            f"{MEMORY_PATH}/org/settings", json={"redact_profile": None}
        ),
        "cluster settings": lambda instance: instance.route_caller(api.operator).put(
            "/_cluster/settings", json=cluster
        ),
    }

    def read_state():
        api.run_maintenance()
        keys = api.read_documents(f"{api.prefix}-keys", {"term": {"org": org.name}})
        return (
            org.read_documents(),
            keys,
            assert_success(api.operator.get("/_cluster/settings")),
            assert_success(admin.get(f"{MEMORY_PATH}/org/settings")),
        )

    def assert_action_fails(label):
        with new_instance() as instance:
            instance.proxy.rule = lambda call: return_503(call) if match_bulk_write("audit")(call) else call.forward()
            assert_error(actions[label](instance), 503)

    before = read_state()
    run_concurrently(assert_action_fails, list(actions))
    assert read_state() == before and before[-1].items() <= settings.items()
