"""Faults among many requests at once: a large erasure that is killed, and OpenSearch restarts."""

import json
import secrets
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count

import pytest

from tests.faults.faults import drop_response
from tests.faults.instances import GATEWAY_TIMEOUT_SECONDS
from tests.faults.scenario import CONVERSATION_PATH, Tenant, expire_leases, run_recovery
from tests.support.api import MEMORY_PATH, Api, assert_success, conversation_path
from tests.support.configuration import override_environment
from threadkeep.local.errors import FunctionFailedError
from threadkeep.local.opensearch_server import OpenSearchServer


@contextmanager
def run_in_background(*steps):
    """Repeats each step on a thread of its own, with the iteration number, until the block ends."""
    stopped = threading.Event()

    def repeat(step):
        for number in count():
            step(number)
            if stopped.wait(0.02):
                return

    with ThreadPoolExecutor(len(steps)) as pool:
        running = [pool.submit(repeat, step) for step in steps]
        try:
            yield
        finally:
            stopped.set()
    for future in running:
        future.result()


def kill_after(instance, matches, match_count):
    seen = count(1)

    def rule(call):
        if not (matches(call) and next(seen) == match_count):
            return call.forward()
        drop_response(call)
        return instance.kill()

    instance.killed, instance.proxy.rule = False, rule


@pytest.mark.parametrize(("conversations", "batches"), [(30, 1), pytest.param(50, 4, marks=pytest.mark.slow)])
def test_an_erasure_that_is_raced_and_killed_leaves_nothing(api, isolated_tenant, instance, conversations, batches):
    """The slow one has 20,000 messages."""
    secret, ann, other_user = secrets.token_hex(6), isolated_tenant.create_user(), isolated_tenant.create_scenario()
    size, other_documents = 100 if batches > 1 else 5, other_user.read_raw_documents()
    for number in range(conversations):
        ann.create_conversation(f"c{number}", name=secret, additional_info={"note": secret})
        for batch in range(batches):
            messages = [{"input": f"{secret} {batch} {index}"} for index in range(size)]
            path = f"{conversation_path(f'c{number}')}/messages/_bulk"
            assert_success(ann.post(path, json={"messages": messages}, headers={"Idempotency-Key": f"{batch}"}))
    assert ann.search(size=0)["total"] == conversations * batches * size
    statuses, appended = Counter(), threading.Event()

    def append(number):
        path = f"{conversation_path(f'c{number % conversations}')}/messages"
        statuses[ann.post(path, json={"input": f"{secret} racing"}).status_code] += 1
        appended.set()

    def assert_hidden():
        assert instance.killed and secret in json.dumps(isolated_tenant.org.read_documents({"term": {"seq": 1}}))
        assert ann.list_conversations()["total"] == ann.search()["total"] == 0
        assert ann.get(f"{conversation_path('c29')}/messages").status_code == 404

    with run_in_background(append, append, append):
        assert appended.wait(30)
        kill_after(instance, lambda call: b'"kind":"tombstone"' in call.body, 1)
        instance.route_caller(ann).delete(f"{MEMORY_PATH}/users/{ann.name}")
        assert_hidden()
        expire_leases(api)
        # The refresh that starts the purge: one delete by query would remove everything.
        kill_after(instance, lambda call: "-messages-" in call.path and call.path.endswith("/_refresh"), 1)
        with suppress(FunctionFailedError):
            instance.run_maintenance()
        assert_hidden()
        run_recovery(api)
    assert statuses.keys() == {200, 404}
    assert secret not in api.dump_documents()
    assert isolated_tenant.org.read_documents() == other_documents
    (record,) = isolated_tenant.org.read_audit_log(action="user_erase")
    receipt = assert_success(isolated_tenant.backend.get(f"{MEMORY_PATH}/erasures/{record['target']}"))
    assert receipt["state"] == "done" and receipt["messages"] >= conversations * batches * size


@pytest.fixture
def isolated_opensearch(tmp_path, gateway, environment):
    with OpenSearchServer(tmp_path, heap="512m") as opensearch:
        address = {"THREADKEEP_OPENSEARCH_URL": opensearch.url}
        with override_environment(address):
            yield opensearch, Api(gateway, environment | address)


def send_once(request):
    """Returns the response body, or `None` for a retryable error."""
    started = time.monotonic()
    response = request()
    assert time.monotonic() - started < GATEWAY_TIMEOUT_SECONDS
    return None if response.status_code in (429, 503) else assert_success(response)


def retry_until_success(request):
    for _ in range(300):
        if (response := send_once(request)) is not None:
            return response
        time.sleep(0.5)
    pytest.fail("OpenSearch did not recover")


@pytest.mark.slow
def test_opensearch_restarts_under_load_lose_and_duplicate_nothing(isolated_opensearch, record_property):
    opensearch, api = isolated_opensearch
    tenant = Tenant(api)
    user, deleter = tenant.create_user(), tenant.create_user()
    user.create_conversation("c")
    acknowledged, unacknowledged, seen = {}, set(), []

    def write(writer, size, has_idempotency_key):
        def step(number):
            name = f"{writer}-{number}"
            body = {"messages": [{"input": name, "origin": f"{index}"} for index in range(size)]}
            headers = {"Idempotency-Key": name} if has_idempotency_key else None
            send = retry_until_success if has_idempotency_key else send_once
            if response := send(lambda: user.post(f"{CONVERSATION_PATH}/messages/_bulk", json=body, headers=headers)):
                acknowledged[name] = response["interaction_ids"]
            else:
                unacknowledged.add(name)

        return step

    def read(_):
        min_total = sum(map(len, list(acknowledged.values())))
        for request in (
            lambda: user.get(f"{CONVERSATION_PATH}/messages?order=desc&size=5"),
            lambda: user.post(f"{MEMORY_PATH}/messages/_search"),
        ):
            if page := send_once(request):
                assert page["total"] >= min_total
                seen.extend(page["messages"])

    def create_and_delete(number):
        path, body = conversation_path(f"d{number}"), {"messages": [{"input": "to delete"}] * 3}
        retry_until_success(
            lambda: deleter.post(f"{MEMORY_PATH}/conversations", json={"scope": {"session": f"d{number}"}})
        )
        send_once(lambda: deleter.post(f"{path}/messages/_bulk", json=body))
        while deleter.delete(path).status_code in (429, 503):
            time.sleep(0.5)

    def wait_for_progress():
        target_count, deadline = len(acknowledged) + 40, time.monotonic() + 120
        while len(acknowledged) < target_count:
            assert time.monotonic() < deadline
            time.sleep(0.1)

    writers = [
        write(f"{size}{has_idempotency_key}", size, has_idempotency_key)
        for size in (1, 4)
        for has_idempotency_key in (True, False)
    ]
    with run_in_background(*writers, read, create_and_delete):
        for kill in (True, False, True):
            wait_for_progress()
            opensearch.restart(kill=kill)
        wait_for_progress()

    messages = user.list_messages("c")
    assert [message["seq"] for message in messages] == list(range(1, len(messages) + 1))
    assert seen, "no read returned a message"
    assert all(messages[message["seq"] - 1] == message for message in seen)
    stored = {}
    for message in messages:
        stored.setdefault(message["input"], []).append(message)
    assert unacknowledged and stored.keys() - acknowledged.keys() <= unacknowledged
    assert {name: [message["id"] for message in stored[name]] for name in acknowledged} == acknowledged
    for name, batch in stored.items():
        assert [message["seq"] - batch[0]["seq"] for message in batch] == list(range(int(name[0])))
    assert user.search(size=0)["total"] == user.get_conversation("c")["message_count"] == len(messages)
    assert deleter.search(size=0)["total"] == 0
    run_recovery(api)
    assert tenant.org.read_documents({"term": {"user": deleter.name}}) == []
    record_property("acknowledged", len(acknowledged))
    record_property("unacknowledged", len(unacknowledged))
