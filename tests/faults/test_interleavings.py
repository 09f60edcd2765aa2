"""Pauses a request at each OpenSearch call while a concurrent write runs. The outcome must be serializable."""

import random
from itertools import product

import pytest

from tests.faults.faults import is_read_only
from tests.faults.instances import run_concurrently
from tests.faults.scenario import run_recovery
from tests.faults.writes import STATEFUL_WRITES, WRITES, Write, build_append, build_create, build_edit, build_retract
from tests.support.api import MEMORY_PATH, assert_success

PAUSED_WRITES = [
    "append with a key",
    "trace",
    "batch",
    "retract",
    "edit",
    "destroy",
    "update",
    "delete",
    "erase a user",
    *(name for name in STATEFUL_WRITES if name.startswith("turn") or name.endswith(", deferred")),
]
READERS = ["conversations", "search anywhere", "search within", "list", "get", "get newest", "get trace", "traces"]
CONCURRENT_WRITES = {
    "append": [Write(build_append(text="concurrent"))],
    "search": [Write(lambda _, user: user.post(f"{MEMORY_PATH}/messages/_search", json={}))],
    "trace": [WRITES["trace"]],
    "retract": [Write(build_retract(last=1))],
    "edit": [Write(build_edit("concurrent"))],
    "destroy": [WRITES["destroy"]],
    "delete and create again": [WRITES["delete"], Write(build_create(scope={"session": "c"}))],
    "erase a user": [WRITES["erase a user"]],
}
# A create is rejected while an erasure runs, which no serial order shows.
PAIRS = [
    (paused, concurrent)
    for paused, concurrent in product(PAUSED_WRITES, CONCURRENT_WRITES)
    if not (paused.startswith("erase a user") and concurrent == "delete and create again")
]


def get_outcome(scenario, status):
    readers = scenario.get_readers()
    return (
        status,
        readers["list"](),
        readers["search anywhere"](),
        scenario.read_normalized_documents(),
    )


def race_writes(paused, concurrent, tenant, new_instance, select_points):
    write, steps, serial = WRITES[paused], CONCURRENT_WRITES[concurrent], []
    for position in reversed(range(len(steps) + 1)):
        scenario = write.create_scenario(tenant)
        with write.start_instance(new_instance) as instance:
            order = [*steps[:position], None, *steps[position:]]
            responses = [step.run(scenario) if step else write.run(scenario, instance) for step in order]
        serial.append((scenario, responses[position].status_code))
    calls = instance.proxy.calls
    points = [(call.number, False) for call in calls[1:]]
    points += [(call.number, True) for call in calls if not is_read_only(call.path) and "-audit" not in call.path]

    def run_race(point):
        number, response_lost = point
        scenario = write.create_scenario(tenant)
        with write.start_instance(new_instance) as instance:
            options = {"applied": response_lost, "response_lost": response_lost}
            with instance.pause_request(
                lambda: write.run(scenario, instance), lambda c: c.number == number, **options
            ) as future:
                for step in steps:
                    response = step.run(scenario)
                    assert response.status_code in (200, 404), response.text
        return point, scenario, future.result().status_code

    results = run_concurrently(run_race, select_points(points), max_workers=3)
    run_recovery(tenant.api)
    allowed = [get_outcome(scenario, status) for scenario, status in serial]
    if write.audit_action == "conversation_delete":
        # Two concurrent deletes can both succeed, although the second is a 404 in every serial order.
        allowed += [(200, *state) for status, *state in allowed if status == 404]
    assert results
    for point, scenario, status in results:
        assert get_outcome(scenario, status) in allowed, f"paused at {calls[point[0]]}, response lost: {point[1]}"
    return len(results)


def race_read(reader, concurrent, tenant, new_instance, state="flushed"):
    scenario = tenant.create_scenario(state=state)
    with new_instance() as instance:
        allowed = [scenario.get_readers(instance.route_caller(scenario.user))[reader]()]
    for step in CONCURRENT_WRITES[concurrent]:
        assert_success(step.run(scenario))
        allowed.append(scenario.get_readers()[reader]())
    calls = instance.proxy.calls[2:]
    assert calls
    for paused in calls:
        scenario = tenant.create_scenario(state=state)
        with new_instance() as instance:
            read = scenario.get_readers(instance.route_caller(scenario.user))[reader]
            with instance.pause_request(read, lambda call, paused=paused: call.number == paused.number) as future:
                for step in CONCURRENT_WRITES[concurrent]:
                    assert_success(step.run(scenario))
        assert future.result() in allowed, f"paused at {paused}"
    return len(calls)


@pytest.mark.parametrize(("paused", "concurrent"), random.Random(1).sample(PAIRS, 3))
def test_concurrent_writes_are_serializable(paused, concurrent, tenant, new_instance):
    race_writes(paused, concurrent, tenant, new_instance, lambda points: random.Random(paused).sample(points, 2))


def test_a_list_concurrent_with_a_retraction_sees_all_of_it_or_none(tenant, new_instance):
    race_read("list", "retract", tenant, new_instance)


@pytest.mark.slow
@pytest.mark.parametrize(("paused", "concurrent"), PAIRS)
def test_concurrent_writes_are_serializable_at_every_call(paused, concurrent, tenant, new_instance, record_property):
    record_property("cases", race_writes(paused, concurrent, tenant, new_instance, list))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reader", "concurrent", "state"), list(product(READERS, CONCURRENT_WRITES, ["flushed", "deferred"]))
)
def test_a_read_concurrent_with_a_write_sees_all_of_it_or_none(
    reader, concurrent, state, tenant, new_instance, record_property
):
    record_property("cases", race_read(reader, concurrent, tenant, new_instance, state))
