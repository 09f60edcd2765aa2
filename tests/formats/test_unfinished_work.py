"""A deployment that stopped with every kind of work unfinished must upgrade without loss. Never change its dump.

The handlers of commit 44ac08e wrote the dump through the API, behind a proxy that failed chosen OpenSearch calls, and
with a masking time budget of zero to start the mask job. That commit then loaded the dump and responded to each of
`reads`, before and after maintenance. `replays` holds idempotent requests with their first responses. All content that
was deleted, destroyed, erased or awaits a rewrite contains `DELETED_TEXT`. The API keys expire in 2126.
"""

import asyncio
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.formats import dumps
from tests.support.api import MEMORY_PATH, Caller, assert_error, assert_success, conversation_path
from tests.support.configuration import override_environment
from tests.support.documents import assert_reconciled
from threadkeep.agents import ThreadkeepSession
from threadkeep.client import Threadkeep

DUMP = json.loads(Path(__file__).with_name("unfinished-work-format-1.json").read_text(encoding="utf-8"))
DELETED_TEXT = "purgeme"
USERS = ["acme/ann", "acme/erased", "acme/migrated", "clinic/ann", "clinic/agent"]
USERS += ["masking/ann", "rewriting/ann", "reopened/ann"]


def list_documents(dump, suffix_start):
    indices = [index for suffix, index in dump["indices"].items() if suffix.startswith(suffix_start)]
    return [source for index in indices for _, _, source in index["documents"]]


@pytest.fixture
def callers(gateway, empty_deployment):
    """Loads the dump, and returns a caller for each of its API keys."""
    dumps.load_dump(DUMP, empty_deployment)
    return {name: Caller(gateway, authorization) for name, authorization in DUMP["keys"].items()}


def send_request(callers, request):
    caller = callers[request["caller"]]
    return caller.request(request["method"], request["path"], json=request["body"], headers=request["headers"])


def upcast_response(value):
    """The recorded response without `agents_sdk_opaque`, of which only the encrypted content is a token."""
    if isinstance(value, list):
        return list(map(upcast_response, value))
    if not isinstance(value, dict):
        return value
    if "agents_sdk_opaque" not in value.get("additional_info", {}):
        return {key: upcast_response(member) for key, member in value.items()}
    message = {key: member for key, member in value.items() if key != "additional_info"}
    if message["role"] == "reasoning":
        message["content"] = message["content"] | {"encrypted_content": DUMP["session_items"][1]["encrypted_content"]}
    return message


def encode_opaque_values(values):
    return {"agents_sdk_opaque": "".join(chr(0x2800 + ord(character)) for character in json.dumps(values))}


def omit_append_fields(body, request):
    """An append's response has gained these since the dump was recorded."""
    is_append = request["method"] == "POST" and request["path"].endswith(("/messages", "/messages/_bulk"))
    return {key: value for key, value in body.items() if not (is_append and key in ("seq", "revision"))}


def assert_recorded_reads(callers, *, after_maintenance):
    for read in DUMP["reads"]:
        expected = read.get("response_after_maintenance", read["response"]) if after_maintenance else read["response"]
        response, label = send_request(callers, read), f"{read['caller']}: {read['method']} {read['path']}"
        assert response.status_code == expected["status"], f"{label}: {response.text}"
        if response.is_success:
            added_fields = {"incomplete": False} if read["path"].endswith("/migration") else {}
            assert omit_append_fields(response.json(), read) == upcast_response(expected["body"]) | added_fields, label


def assert_replays_return_the_first_result(callers):
    for replay in DUMP["replays"]:
        assert omit_append_fields(assert_success(send_request(callers, replay)), replay) == replay["response"], replay


def test_the_dump_contains_every_document_kind():
    assert {head["kind"] for head in list_documents(DUMP, "-conversations-")} == {"conversation", "tombstone", "bar"}
    documents = list_documents(DUMP, "-messages-")
    assert {document["kind"] for document in documents} == {"message", "receipt", "tally", "copying"}
    assert any(document.get("masked") and "original" in document for document in documents)
    assert any(suffix.startswith("-messages-x.") for suffix in DUMP["indices"])

    records = [document for document in documents if document["kind"] == "receipt"]
    for has_patterns in (False, True):
        results = [record["result"] for record in records if bool(record["policy"]["patterns"]) == has_patterns]
        assert {} in results and any("seqs" in result for result in results)
        assert {len(result["ids"]) > 1 for result in results if "ids" in result} == {False, True}
    destroyed_ids = {document["id"] for document in documents if "destroyed_time" in document}
    assert any(replay["response"].get("interaction_id") in destroyed_ids for replay in DUMP["replays"])

    keys = list_documents(DUMP, "-keys")
    assert any("revoked_time" in key for key in keys)
    assert {datetime.fromtimestamp(key["expires_time"] / 1000, UTC).year for key in keys} == {2126}
    actions = {record["action"] for record in list_documents(DUMP, "-audit")}
    assert actions >= {"apikey_revoke", "interaction_destroy", "user_erase", "org_erase", "org_redact_stored"}

    user_item, reasoning, call, output = DUMP["session_items"]
    assert "@" in user_item["id"] and reasoning["encrypted_content"] and call["call_id"] == output["call_id"]
    assert sum("agents_sdk_opaque" in json.dumps(document) for document in documents) == 4


def test_the_dump_contains_every_kind_of_unfinished_work():
    heads = {head.get("conversation_id", head["kind"]): head for head in list_documents(DUMP, "-conversations-acme")}
    stored_keys = {document["key"] for document in list_documents(DUMP, "-messages-acme")}

    def list_flush_states(conversation_id):
        return [item["key"] in stored_keys for item in heads[conversation_id]["pending"] if item["kind"] == "message"]

    assert list_flush_states("unflushed-append") == [False]
    assert list_flush_states("unflushed-batch") == [False] * 4
    assert list_flush_states("half-flushed") == [True, True, False, False]
    assert f"copying-{heads['half-flushed']['incarnation']}-{heads['half-flushed']['commits']}" in stored_keys
    assert "first" in heads["retracting"]["sweeps"][0] and "under" in heads["destroying"]["sweeps"][0]
    incarnations = {document.get("incarnation") for document in list_documents(DUMP, "-messages-acme")}
    assert heads["tombstone"]["graves"][0] in incarnations and heads["recreated"]["graves"][0] in incarnations

    jobs = {job["key"]: job for job in list_documents(DUMP, "-jobs")}
    assert {(job["kind"], job["state"]) for job in jobs.values() if "state" in job} == {
        *((kind, "running") for kind in ("erase_user", "erase_org", "mask", "rewrite")),
        *((kind, "done") for kind in ("erase_user", "erase_org")),
    }
    assert jobs[heads["bar"]["erasure_id"]]["state"] == "running"
    markers = [job for job in jobs.values() if job["kind"] == "marker"]
    assert {marker["key"].partition("-")[0] for marker in markers} == {"marker", "burials"}
    assert {marker["details"].get("erasing") for marker in markers} == {None, True, False}
    checkpoint = jobs["migration"]["details"]["current"]
    assert checkpoint["cursor"] and not checkpoint.get("finished_time")
    for suffix in ("-messages-acme", "-messages-closing", "-messages-rewriting"):
        assert DELETED_TEXT in json.dumps(list_documents(DUMP, suffix))


def test_reads_and_replays_are_unchanged_before_and_after_maintenance(gateway, callers):
    assert_recorded_reads(callers, after_maintenance=False)
    assert_replays_return_the_first_result(callers)
    assert gateway.invoke("maintenance", {}) == {"running_jobs": 0}
    assert_replays_return_the_first_result(callers)
    assert_recorded_reads(callers, after_maintenance=True)


def test_maintenance_alone_finishes_all_work_and_leaves_no_deleted_content(gateway, callers, empty_deployment):
    assert gateway.invoke("maintenance", {}) == {"running_jobs": 0}
    stored = dumps.take_dump(empty_deployment)
    assert DELETED_TEXT not in json.dumps(stored)
    assert [name for name in [*stored["indices"], *stored["parameters"]] if "closing" in name] == []
    heads, documents = list_documents(stored, "-conversations-"), list_documents(stored, "-messages-")
    assert {head["kind"] for head in heads} == {"conversation"}
    assert_reconciled(heads + documents)
    assert {document["kind"] for document in documents} == {"message", "receipt", "tally"}
    assert [document for document in heads + documents if document["user"] == "erasing"] == []
    masked = [document for document in list_documents(stored, "-messages-masking") if document["kind"] == "message"]
    assert [document.get("masked") for document in masked] == [True] * 10
    assert_recorded_reads(callers, after_maintenance=True)


@pytest.mark.parametrize("after_maintenance", [False, True])
def test_every_conversation_can_be_appended_to_edited_and_deleted(
    gateway, callers, empty_deployment, after_maintenance
):
    if after_maintenance:
        gateway.invoke("maintenance", {})
    conversation_count = 0
    for user in map(callers.get, USERS):
        for conversation in user.list_conversations()["conversations"]:
            conversation_id = conversation["conversation_id"]
            # Before any read of the messages, so that the append is what flushes the outbox.
            message_id = user.append(conversation_id, input="appended")
            messages = user.list_messages(conversation_id)
            assert (len(messages), messages[-1]["id"]) == (conversation["message_count"] + 1, message_id)
            first_id = messages[0]["id"]
            trace_count = len(user.list_traces(first_id))
            trace_id = user.append(conversation_id, input="step", parent_interaction_id=first_id)
            assert user.get_message(trace_id)["trace_number"] == trace_count + 1
            assert_success(user.put(f"/_plugins/_ml/memory/message/{first_id}", json={"response": "changed"}))
            assert user.get_message(first_id)["response"] == "changed"
            assert_success(user.put(conversation_path(conversation_id), json={"name": "renamed"}))
            assert user.get_conversation(conversation_id)["name"] == "renamed"
            assert_success(user.delete(conversation_path(conversation_id)))
            conversation_count += 1
    assert conversation_count == 18
    gateway.invoke("maintenance", {})
    stored = dumps.take_dump(empty_deployment)
    assert list_documents(stored, "-conversations-") == list_documents(stored, "-messages-") == []


def test_a_stored_idempotency_key_rejects_a_different_request(callers):
    for replay in DUMP["replays"]:
        path = replay["path"].removesuffix("/_bulk").removesuffix("/_retract")
        body = {"input": "different"} if path.endswith("/messages") else {"name": "different"}
        response = send_request(callers, replay | {"path": path, "body": body})
        if DELETED_TEXT in json.dumps(replay["body"]) and "interaction_id" in replay["response"]:
            # A conflict would tell a wrong guess at the destroyed text from the right one.
            assert omit_append_fields(assert_success(response), replay) == replay["response"]
        else:
            assert_error(response, 409)


def test_a_session_returns_its_stored_items_with_usable_ids(gateway, callers):
    api_key = DUMP["keys"]["clinic/agent"].removeprefix("ApiKey ")
    session = ThreadkeepSession("session", Threadkeep("http://gateway", api_key, transport=gateway))
    question, reasoning, call, output = DUMP["session_items"]
    # The ids hold an e-mail address, an SSN and a card number.
    assert asyncio.run(session.get_items()) == [
        {"role": "user", "content": question["content"]},
        {"type": "reasoning", "summary": [], "encrypted_content": reasoning["encrypted_content"]},
        call | {"call_id": "call_redacted_1"},
        output | {"call_id": "call_redacted_1"},
    ]


def test_a_search_cannot_match_opaque_values_and_removes_them_from_the_index(callers, empty_deployment):
    guess = encode_opaque_values({"id": DUMP["session_items"][0]["id"]})["agents_sdk_opaque"]
    assert callers["clinic/agent"].search({"term": {"additional_info.agents_sdk_opaque": guess}})["total"] == 0
    assert "agents_sdk_opaque" not in json.dumps(dumps.take_dump(empty_deployment))


def test_a_rewrite_removes_opaque_values_although_the_policy_is_unchanged(gateway, callers, empty_deployment):
    assert_success(callers["clinic/admin"].post(f"{MEMORY_PATH}/org/_redact_stored"))
    gateway.invoke("maintenance", {})
    stored = json.dumps(dumps.take_dump(empty_deployment))
    assert "agents_sdk_opaque" not in stored and "lee.wong" not in stored
    assert DUMP["session_items"][1]["encrypted_content"] in stored


def test_opaque_values_that_a_released_client_writes_do_not_evade_redaction(callers, empty_deployment):
    user, signature = callers["clinic/ann"], "Zm9vYmFy" * 20
    content = {"id": "lee.wong@example.com", "provider_data": {"thought_signature": signature}}
    values = {"id": content["id"], "encrypted_content": content["id"], "thought_signature": signature}
    message_id = user.append(
        user.create_conversation("released"),
        role="reasoning",
        content=content,
        additional_info=encode_opaque_values(values) | {"step": 1},
    )
    stored = [item for item in list_documents(dumps.take_dump(empty_deployment), "-") if item.get("user") == "ann"]
    assert "agents_sdk_opaque" not in json.dumps(stored) and "lee.wong" not in json.dumps(stored)
    message = user.get_message(message_id)
    redacted = {"id": "<EMAIL_ADDRESS>", "encrypted_content": "<EMAIL_ADDRESS>"}
    assert (message["content"], message["additional_info"]) == (content | redacted, {"step": 1})


def test_a_released_client_can_repeat_an_append_that_has_opaque_values(callers):
    user = callers["clinic/ann"]
    path = f"{conversation_path(user.create_conversation('released'))}/messages"
    values = {"id": "lee.wong@example.com", "encrypted_content": "Zm9vYmFy" * 20}
    body = {"role": "reasoning", "content": {"id": values["id"]}, "additional_info": encode_opaque_values(values)}
    first, repeat = (assert_success(user.post(path, json=body, headers={"Idempotency-Key": "k"})) for _ in range(2))
    assert first == repeat


def test_a_migration_resumes_from_its_checkpoint_and_duplicates_nothing(gateway, callers, empty_deployment):
    def get_status():
        return assert_success(callers["operator"].get(f"{MEMORY_PATH}/migration"))

    started_time = get_status()["current_pass"]["started_time"]
    with (
        dumps.serve_migration_source(DUMP["source_indices"], empty_deployment) as source_url,
        override_environment({"THREADKEEP_LEGACY_URL": source_url}),
    ):
        gateway.invoke("migration", {})
        status = get_status()
        assert (status["state"], status["last_pass"]["started_time"]) == ("caught_up", started_time)
        # The source gained a message behind the checkpoint, which only the next pass reaches.
        gateway.invoke("migration", {})
    user = callers["acme/migrated"]
    for number in (0, 1):
        ids = [message["id"] for message in user.list_messages(f"memory-{number}")]
        assert ids == [f"message-{number}-{index}" for index in range(3)]
    assert user.get_conversation("memory-2") == {"found": False}
    assert user.search(size=0)["total"] == 8
