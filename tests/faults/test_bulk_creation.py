"""A bulk creation of more conversations than one write holds, interrupted at each of its writes."""

from collections import Counter

import pytest

from tests.faults.faults import FAULTS
from tests.faults.instances import run_concurrently
from tests.support.api import MEMORY_PATH, assert_success

CONVERSATION_COUNT, MESSAGE_COUNT = 27, 3


def create_conversations(user):
    body = {"conversations": [{"messages": [{"input": "a"}] * MESSAGE_COUNT}] * CONVERSATION_COUNT}
    return user.post(f"{MEMORY_PATH}/conversations/_bulk", json=body, headers={"Idempotency-Key": "once"})


def count_searchable_messages(user):
    """By conversation."""
    return Counter(message["conversation_id"] for message in user.search(size=1000)["messages"])


@pytest.mark.parametrize("fault_name", ["killed within the call", "response lost"])
def test_each_conversation_is_whole_after_a_fault_and_a_repeat_creates_the_rest(tenant, new_instance, fault_name):
    with new_instance() as reference:
        assert_success(create_conversations(reference.route_caller(tenant.create_user())))
    writes = [call.number for call in reference.proxy.calls if call.path.endswith("/_bulk")]
    assert len(writes) > 4

    def interrupt_write(call_number):
        user, fault = tenant.create_user(), FAULTS[fault_name]
        with new_instance() as instance:
            instance.proxy.rule = fault.build_rule(instance, call_number)
            response = create_conversations(instance.route_caller(user))
        assert len(instance.proxy.calls) > call_number, "the fault was not injected"
        assert set(count_searchable_messages(user).values()) <= {MESSAGE_COUNT}

        repeat = assert_success(create_conversations(user))
        if fault.is_transient:
            assert assert_success(response) == repeat
        expected = {outcome["conversation_id"]: MESSAGE_COUNT for outcome in repeat["conversations"]}
        assert count_searchable_messages(user) == expected
        assert user.list_conversations()["total"] == len(expected) == CONVERSATION_COUNT

    run_concurrently(interrupt_write, writes, max_workers=2)
