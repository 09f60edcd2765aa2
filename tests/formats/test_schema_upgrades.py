"""An index is upgraded before its first write, by any number of instances, and a newer format is refused."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.formats import dumps
from tests.support.api import MEMORY_PATH, Api, Caller, assert_error, assert_success, conversation_path
from tests.support.configuration import intercept_opensearch
from tests.support.proxy import ProxyResponse
from threadkeep.server.bootstrap import get_application
from threadkeep.server.storage.schema import FORMAT_VERSION

DUMP = json.loads(Path(__file__).with_name("format-1.json").read_text(encoding="utf-8"))
ORG_INDICES = ("-conversations-acme", "-messages-acme")
MESSAGES_PATH = f"{conversation_path('trip')}/messages"


@pytest.fixture
def old_api(gateway, empty_deployment):
    dumps.load_dump(DUMP, empty_deployment)
    return Api(gateway, empty_deployment)


@pytest.fixture
def ann(gateway, old_api):
    return Caller(gateway, DUMP["keys"]["ann"])


def get_org_formats(api):
    indices = dumps.take_dump(api.environment)["indices"]
    return [indices[suffix]["mappings"]["_meta"]["format"] for suffix in ORG_INDICES]


def test_a_read_leaves_the_format_and_a_write_upgrades_both_indices_once(old_api, ann):
    with intercept_opensearch(old_api) as proxy:
        message_count = ann.get_conversation("trip")["message_count"]
        assert get_org_formats(old_api) == [1, 1]
        for text in ("one", "two"):
            ann.append("trip", input=text)
    assert get_org_formats(old_api) == [FORMAT_VERSION] * 2
    assert len(ann.list_messages("trip")) == message_count + 2
    writes = [call.path for call in proxy.calls if call.method == "PUT" or call.path.endswith("/_bulk")]
    assert writes[:2] == [f"/{old_api.prefix}{suffix}/_mapping" for suffix in reversed(ORG_INDICES)]
    assert not any(path.endswith("/_mapping") for path in writes[2:])


def test_concurrent_first_writes_all_succeed(old_api, ann):
    with ThreadPoolExecutor(8) as pool:
        message_ids = set(pool.map(lambda number: ann.append("trip", input=f"writer {number}"), range(8)))
    assert len(message_ids) == 8 and message_ids < {message["id"] for message in ann.list_messages("trip")}


@pytest.mark.parametrize("suffix", ORG_INDICES)
def test_a_failed_upgrade_commits_nothing(old_api, ann, suffix):
    before = ann.get_conversation("trip")
    with intercept_opensearch(old_api) as proxy:
        proxy.rule = lambda call: (
            ProxyResponse(503, b"") if call.method == "PUT" and suffix in call.path else call.forward()
        )
        assert_error(ann.post(MESSAGES_PATH, json={"input": "lost"}), 503)
    assert ann.get_conversation("trip") == before
    assert ann.get_message(ann.append("trip", input="stored"))["input"] == "stored"


def test_an_index_that_is_restored_in_an_older_format_is_upgraded_again(old_api, ann):
    ann.append("trip", input="before the restore")
    for suffix in ORG_INDICES:
        assert_success(old_api.opensearch.delete(f"/{old_api.prefix}{suffix}"))
    dumps.load_dump({"indices": {s: DUMP["indices"][s] for s in ORG_INDICES}, "parameters": {}}, old_api.environment)
    assert ann.get_message(ann.append("trip", input="after the restore"))["seq"] == 7


def test_an_upgrade_only_adds_fields_so_that_older_instances_keep_working(old_api, ann):
    ann.append("trip", input="upgrades the org")
    upgraded = dumps.take_dump(old_api.environment)["indices"]
    for suffix in ORG_INDICES:
        assert (
            DUMP["indices"][suffix]["mappings"]["properties"].items()
            < upgraded[suffix]["mappings"]["properties"].items()
        )


@pytest.mark.parametrize("suffix", ORG_INDICES)
def test_an_index_in_a_newer_format_is_neither_read_nor_written(old_api, ann, suffix):
    newer = {"_meta": {"format": FORMAT_VERSION + 1}}
    assert_success(old_api.opensearch.put(f"/{old_api.prefix}{suffix}/_mapping", json=newer))
    get_application.cache_clear()
    before = dumps.take_dump(old_api.environment)["indices"]
    for response in (
        ann.get(MESSAGES_PATH),
        ann.post(MESSAGES_PATH, json={"input": "more"}),
        ann.post(f"{MEMORY_PATH}/messages/_search", json={}),
        ann.delete(conversation_path("trip")),
    ):
        assert f"stored format {FORMAT_VERSION + 1}" in assert_error(response, 503)
    assert dumps.take_dump(old_api.environment)["indices"] == before


def test_a_document_in_a_newer_format_is_not_rewritten_by_an_instance_that_has_cached_the_older_one(old_api, ann):
    ann.append("trip", input="caches the format")
    index = f"{old_api.prefix}-conversations-acme"
    (head,) = old_api.read_documents(index, {"term": {"conversation_id": "trip"}})
    assert_success(
        old_api.opensearch.post(f"/{index}/_update/{head['key']}", json={"doc": {"format": FORMAT_VERSION + 1}})
    )
    assert "deploy a newer version" in assert_error(ann.post(MESSAGES_PATH, json={"input": "more"}), 503)


@pytest.mark.parametrize("removal", ["destroy", "rewrite"])
def test_removing_text_also_removes_the_request_hashes_of_format_1(old_api, ann, removal):
    def list_hashes():
        records = old_api.read_documents(f"{old_api.prefix}-messages-acme", {"term": {"kind": "receipt"}})
        return [
            record["fingerprint"] for record in records if "ids" in record.get("result", {}) and "fingerprint" in record
        ]

    assert list_hashes()
    admin = old_api.create_org("acme").create_admin()
    if removal == "destroy":
        assert_success(
            admin.delete(f"{MEMORY_PATH}/messages/{ann.list_messages('trip')[0]['id']}", params={"user": "ann"})
        )
    else:
        assert assert_success(admin.post(f"{MEMORY_PATH}/org/_redact_stored"))["state"] == "done"
    assert list_hashes() == []
