"""A proxy that empties searches simulates the Security plugin, and a second Threadkeep ML Commons' REST API."""

import base64
import json

import boto3
import httpx

from tests.migration.legacy import MIGRATION_PATH, build_amount, get_ids
from tests.support.api import KEYS_PATH, assert_success
from tests.support.proxy import ProxyResponse
from threadkeep.models.migration import LEGACY_MEMORY_PATH

_DEFAULTS = {"meta_index": None, "message_index": None}


def filter_search(query, call):
    if not call.path.endswith("/_search"):
        return call.forward()
    body = json.loads(call.body)
    return call.forward(json.dumps(body | {"query": {"bool": {"filter": [body["query"], query]}}}).encode())


def hide_all_hits(call):
    return filter_search({"match_none": {}}, call)


def test_a_protected_index_fails_with_the_remedy_until_it_is_readable(legacy, migration, ann, source_proxy, capsys):
    legacy.add_chat(ann.name, 2)
    migration.configure()
    source_proxy.rule = hide_all_hits
    status = migration.run()
    assert (status["state"], status["copied"]) == ("failed", build_amount(0, 0))
    assert "holds 1 documents but shows 0" in status["error"] and "snapshot" in status["error"]
    assert '"MigrationFailed"' in capsys.readouterr().out
    source_proxy.rule = lambda call: call.forward()
    status = migration.catch_up()
    assert (status["copied"], "error" in status) == (build_amount(1, 2), False)


def test_an_index_that_shows_only_a_part_fails(legacy, migration, ann, bob, source_proxy):
    legacy.add_chat(ann.name, 1)
    legacy.add_chat(bob.name, 1)
    migration.configure()
    source_proxy.rule = lambda call: filter_search({"term": {"user": ann.name}}, call)
    assert "holds 2 documents but shows 1" in migration.run()["error"]


def test_protection_that_begins_during_a_pass_is_detected(legacy, migration, ann, source_proxy):
    memory_id, message_ids = legacy.add_chat(ann.name, 2)
    migration.configure()

    def enable_protection(call):
        if b'"include"' in call.body:
            source_proxy.rule = hide_all_hits
        return call.forward()

    source_proxy.rule = enable_protection
    assert migration.run()["state"] == "failed"
    source_proxy.rule = lambda call: call.forward()
    migration.catch_up()
    assert get_ids(ann.list_messages(memory_id)) == message_ids


def test_a_source_that_cannot_be_checked_or_is_misnamed_fails(legacy, migration, ann, source_proxy):
    legacy.add_chat(ann.name, 1)
    migration.configure(meta_index=legacy.messages, message_index=legacy.meta)
    assert "holds messages, not memories" in migration.run()["error"]
    migration.configure(message_index=f"{legacy.messages}-typo")
    assert "no index" in migration.run()["error"]
    migration.configure()
    source_proxy.rule = lambda call: ProxyResponse.from_json(403, {}) if "_stats" in call.path else call.forward()
    status = migration.run()
    assert status["state"] == "failed" and "403" in status["error"]


def test_a_copy_made_without_its_mapping_is_read(legacy, migration, ann):
    legacy.create_indices({}, {})
    memory_id, message_ids = legacy.add_chat(ann.name, 30)
    migration.start()
    assert get_ids(ann.list_messages(memory_id)) == message_ids


def test_the_rest_api_replaces_protected_indices_and_the_status_reports_it(
    deployment, legacy, migration, ann, source_proxy, start_runner, environment, monkeypatch
):
    upstream = start_runner()
    ssm = boto3.Session().client("ssm", endpoint_url=environment["AWS_ENDPOINT_URL_SSM"])
    monkeypatch.setenv("THREADKEEP_LEGACY_CREDENTIALS_PARAMETER", "/legacy/login")
    legacy.add_chat("anyone", 1)

    def log_in_as(user):
        with upstream.client() as admin:
            key = assert_success(
                admin.put(KEYS_PATH, json={"name": "t", "user": user, "roles": ["memory_read_write"]})
            )["api_key"]
        pair = base64.b64decode(key).decode()
        ssm.put_parameter(Name="/legacy/login", Value=f"{pair}\n", Type="SecureString", Overwrite=True)
        return upstream.client(key)

    def route_request(call):
        if call.path.startswith(LEGACY_MEMORY_PATH):
            headers = {"authorization": call.headers["authorization"]}
            response = httpx.post(upstream.url + call.target, content=call.body, headers=headers, trust_env=False)
            return ProxyResponse(response.status_code, response.content)
        return hide_all_hits(
            type(call)(**vars(call) | {"target": call.target.replace(".plugins-ml-memory-meta", legacy.meta)})
        )

    source_proxy.rule = route_request
    migration.configure(**_DEFAULTS, mirror_deletes=True)
    assert "/legacy/login" in migration.run()["error"]

    with log_in_as(ann.name) as source_client:
        status = migration.run()
        assert status["state"] == "failed"
        assert "snapshot" in status["error"] and "no memories" in status["error"]

        short, long, deleted = (
            assert_success(source_client.post(LEGACY_MEMORY_PATH, json={"name": name}))["memory_id"] for name in "abc"
        )
        first = assert_success(source_client.post(f"{LEGACY_MEMORY_PATH}/{short}/messages", json={"input": "hi"}))[
            "message_id"
        ]
        assert_success(
            source_client.post(
                f"{LEGACY_MEMORY_PATH}/{short}/messages",
                json={"input": "step", "parent_message_id": first, "trace_number": 1},
            )
        )
        batch = {"messages": [{"input": str(number)} for number in range(100)]}
        assert_success(source_client.post(f"/_plugins/_memory/conversations/{long}/messages/_bulk", json=batch))
        status = migration.catch_up()
        assert (status["source"], status["copied"]) == ("rest_api", build_amount(3, 102))
        assert "only one owner's memories" in status["notices"][0] and status["incomplete"]

        assert_success(source_client.put(f"{LEGACY_MEMORY_PATH}/message/{first}", json={"response": "later"}))
        assert_success(source_client.delete(f"{LEGACY_MEMORY_PATH}/{deleted}"))
        status = migration.catch_up()
        assert (status["vanished"], status["deleted"]) == (build_amount(1, 0), build_amount(0, 0))
        for path in (short, f"{long}/messages?max_results=200", f"message/{first}", f"message/{first}/traces"):
            assert assert_success(ann.get(f"{LEGACY_MEMORY_PATH}/{path}")) == assert_success(
                source_client.get(f"{LEGACY_MEMORY_PATH}/{path}")
            )

    with log_in_as("another") as source_client:
        assert_success(source_client.post(LEGACY_MEMORY_PATH, json={"name": "d"}))
        status = migration.catch_up()
        assert (status["copied"], status["vanished"]) == (build_amount(1, 0), build_amount(0, 0))


def test_an_unavailable_source_fails_after_three_runs(legacy, migration, source_proxy):
    migration.start()
    source_proxy.rule = lambda call: None
    statuses = [migration.run() for _ in range(3)]
    assert [status["state"] for status in statuses] == ["running", "running", "failed"]
    assert all("reading the source" in status["error"] for status in statuses)
    assert_success(migration.api.operator.put(MIGRATION_PATH, json={"enabled": False}))
