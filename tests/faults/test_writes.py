"""Fails each OpenSearch call of each write in turn. The write must be applied completely or not at all."""

import random
import time
from dataclasses import dataclass, field

import pytest

from tests.faults.faults import FAULTS, is_applicable, is_read_only
from tests.faults.instances import GATEWAY_TIMEOUT_SECONDS, run_concurrently
from tests.faults.scenario import run_recovery
from tests.faults.writes import STATEFUL_WRITES, WRITES
from tests.support.api import assert_success

# An unacknowledged append is counted in its conversation a little before a search across conversations finds it.
_HEAD_READERS = ("conversation", "conversations")
_FAST_WRITES = [
    name for name in WRITES if name not in STATEFUL_WRITES or name.startswith(("turn", "destroy, deferred"))
]


def read_state(scenario, write):
    if write.profile:
        # Reads return the same before and after a rewrite, and a search would mask what it has yet to reach.
        return {"list": scenario.get_readers()["list"](), "raw": scenario.read_normalized_documents()}
    if write.audit_action == "apikey_create":
        return {"raw": scenario.count_keys()}
    return {name: read() for name, read in scenario.get_readers().items()} | {
        "raw": scenario.read_normalized_documents()
    }


class Reference:
    """The write with no fault: its OpenSearch calls, and the state before and after it."""

    def __init__(self, write, tenant, new_instance):
        if not write.isolated_org:
            # A deployment's first job or audit record creates a shared index, with calls that later writes lack.
            assert_success(write.run(write.create_scenario(tenant)))
        scenario = write.create_scenario(tenant)
        run_recovery(tenant.api)
        self.before = read_state(scenario, write)
        if write.state != "flushed":
            # Maintenance and the readers have changed the first one's outbox.
            scenario = write.create_scenario(tenant)
        with write.start_instance(new_instance) as instance:
            assert_success(write.run(scenario, instance))
        self.calls = instance.proxy.calls
        run_recovery(tenant.api)
        self.after = read_state(scenario, write)
        assert self.before != self.after
        if write.isolated_org:
            scenario.tenant.delete_indices()


@dataclass
class Case:
    number: int
    path: str
    fault: str
    seed: int
    scenario: object = field(default=None, repr=False)
    applied: bool = False


def inject_fault(case, write, reference, tenant, new_instance):
    fault, case.scenario = FAULTS[case.fault], write.create_scenario(tenant)
    with write.start_instance(new_instance, seconds=900 if fault.is_transient else 4) as instance:
        instance.proxy.rule = fault.build_rule(instance, case.number)
        started = time.monotonic()
        response = write.run(case.scenario, instance)
        assert time.monotonic() - started < GATEWAY_TIMEOUT_SECONDS
        assert len(instance.proxy.calls) > case.number, "the fault was not injected"
        fault.deliver_delayed_call(instance, case.number)
    case.applied = response.status_code == 200
    if not (case.applied or instance.killed):
        assert not fault.is_transient and response.status_code in (429, 503), response.text
        assert response.headers["Retry-After"]

    # A reader can repair what it finds, so the order of the readers and maintenance is random.
    readers = [(name, read) for name, read in case.scenario.get_readers().items() if name in reference.after]
    rng = random.Random(case.seed)
    must_be_visible = case.applied
    for name, read in rng.sample(readers, rng.choice([0, len(readers), len(readers)])):
        before, after, actual = reference.before[name], reference.after[name], read()
        assert actual in ([after] if must_be_visible else [before, after]), f"{name}, before maintenance"
        case.applied |= actual != before
        must_be_visible |= actual != before and name not in _HEAD_READERS


def verify_outcome(case, write, reference):
    actual = read_state(case.scenario, write)
    assert actual in ([reference.after] if case.applied else [reference.before, reference.after]), "after maintenance"
    case.applied = actual == reference.after
    if case.applied and write.audit_action:
        assert case.scenario.has_audit_record(write.audit_action), "it was applied without its audit record"
    if case.applied and write.erases:
        assert case.scenario.read_raw_documents() == []
    if write.idempotent:
        assert write.run(case.scenario).status_code == (
            404 if case.applied and write.audit_action == "conversation_delete" else 200
        )


def verify_repeat(case, write, reference):
    assert case.scenario.read_normalized_documents() == reference.after["raw"], "after the request was repeated"


def fail_write(name, tenant, new_instance, select_cases, record_property):
    write, other_user = WRITES[name], tenant.create_scenario()
    reference = Reference(write, tenant, new_instance)
    other_documents = other_user.read_raw_documents()
    points = [(call, fault) for call in reference.calls for fault in FAULTS if is_applicable(fault, call)]
    cases = [Case(call.number, call.path, fault, seed) for seed, (call, fault) in enumerate(points)]
    cases = select_cases(cases)
    assert cases
    # In batches, since an org costs shards.
    for first in range(0, len(cases), 40):
        batch = cases[first : first + 40]
        try:
            run_concurrently(lambda case: inject_fault(case, write, reference, tenant, new_instance), batch)
            run_recovery(tenant.api)
            run_concurrently(lambda case: verify_outcome(case, write, reference), batch, max_workers=3)
            if write.idempotent:
                run_recovery(tenant.api)
                run_concurrently(lambda case: verify_repeat(case, write, reference), batch, max_workers=3)
        finally:
            for case in batch:
                if write.isolated_org and case.scenario:
                    case.scenario.tenant.delete_indices()
    assert other_user.read_raw_documents() == other_documents
    record_property("calls", len(reference.calls))
    record_property("cases", len(cases))


@pytest.mark.parametrize("name", _FAST_WRITES)
def test_a_write_is_atomic_after_a_fault(name, tenant, new_instance, record_property):
    def sample_cases(cases):
        rng = random.Random(name)
        write_cases = [case for case in cases if not is_read_only(case.path) and "-audit" not in case.path]
        lost = [case for case in write_cases if case.fault == "response lost"]
        killed = [case for case in write_cases if case.fault.startswith("killed")]
        if WRITES[name].isolated_org:
            return rng.sample(killed, 1)
        return [lost[0], *rng.sample(killed, 2), rng.choice([case for case in cases if "429" in case.fault])]

    fail_write(name, tenant, new_instance, sample_cases, record_property)


@pytest.mark.slow
@pytest.mark.parametrize("name", WRITES)
def test_a_write_is_atomic_after_every_fault_at_every_call(name, tenant, new_instance, record_property):
    fail_write(name, tenant, new_instance, list, record_property)
