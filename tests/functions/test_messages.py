import json
import uuid
from unittest.mock import ANY

import pytest

from tests.support.api import MEMORY_PATH, assert_error, assert_success, conversation_path
from tests.support.configuration import intercept_opensearch

MESSAGES_PATH = f"{conversation_path('c')}/messages"
REFUND = {
    "input": "The customer wants a refund on order 5591.",
    "prompt_template": "support-triage-v3",
    "response": "Opened refund case; ETA 3-5 business days.",
    "origin": "triage-bot",
    "additional_info": {"channel": "email"},
}


@pytest.fixture(autouse=True)
def conversation(ann):
    ann.create_conversation("c")


def build_messages(count, first=1):
    return [{"input": str(number)} for number in range(first, first + count)]


def get_seqs(messages):
    return [message["seq"] for message in messages]


def test_a_message_is_appended_listed_fetched_and_found(ann):
    message_id = ann.append("c", **REFUND)
    assert uuid.UUID(message_id).version == 4
    expected = {"id": message_id, "conversation_id": "c", "seq": 1, **REFUND, "created_time": ANY}
    expected_page = {"count": 1, "total": 1, "messages": [expected]}
    assert ann.get_message_page("c") == expected_page
    assert ann.get_message(message_id) == expected
    assert ann.search({"match": {"input": "refund"}}, within="c") == expected_page
    assert ann.search({"term": {"additional_info.channel": "email"}}) == expected_page


def test_traces_are_ordered_by_number_omitted_from_the_list_and_searchable(ann):
    parent = ann.append("c", **REFUND)
    ann.append("c", parent_interaction_id=parent, trace_number=2, origin="refund-tool", response="refund initiated")
    ann.append("c", parent_interaction_id=parent, trace_number=1, origin="lookup-tool", response="order 5591 found")
    third = ann.append("c", parent_interaction_id=parent, response="next by default")
    nested = ann.append("c", parent_interaction_id=third, response="nested")
    traces = ann.list_traces(parent)
    assert traces[0] == {
        "id": ANY,
        "conversation_id": "c",
        "parent_interaction_id": parent,
        "trace_number": 1,
        "origin": "lookup-tool",
        "response": "order 5591 found",
        "created_time": ANY,
    }
    assert [trace["trace_number"] for trace in traces] == [1, 2, 3]
    assert ann.list_traces(third) == [ann.get_message(nested)]
    assert ann.get_message(nested)["trace_number"] == 1
    assert ann.get_message(ann.append("c", input="second"))["seq"] == 2
    assert get_seqs(ann.list_messages("c")) == [1, 2]
    assert ann.search({"match": {"response": "found"}}, within="c")["messages"] == traces[:1]


def test_a_trace_needs_a_parent_in_its_own_conversation(ann, bob):
    ann.create_conversation("other")
    bob.create_conversation("c")
    for parent in (ann.append("other", input="a"), bob.append("c", input="a"), "made-up"):
        reason = assert_error(ann.post(MESSAGES_PATH, json={"input": "t", "parent_interaction_id": parent}), 404)
        assert reason == "parent_interaction_id: no such message in this conversation"
    assert "parent_interaction_id" in assert_error(ann.post(MESSAGES_PATH, json={"input": "t", "trace_number": 1}), 400)
    assert ann.search(within="c")["total"] == 0


@pytest.mark.parametrize(
    "content",
    [
        None,
        "",
        "text \x00 \u2028 🧵",
        0,
        False,
        [{"type": "text", "text": "hi"}, {"type": "tool_use", "input": {"z": 1, "a": [1.0, None]}}],
        {"big": 2**80, "small": 1e-300, "": {}, "a.b": []},
    ],
)
def test_any_json_content_round_trips_exactly(ann, content):
    message = ann.get_message(ann.append("c", role="assistant", content=content))
    assert json.dumps(message["content"]) == json.dumps(content)


def test_any_metadata_is_stored_without_growing_the_mapping(api, shared_org, ann):
    def get_mapping():
        return assert_success(api.opensearch.get(f"/{api.prefix}-messages-{shared_org.name}/_mapping"))

    before = get_mapping()
    infos = [{f"key{n}": n for n in range(5000)}, {"k": 1}, {"k": "one"}, {"k": {"k": [1]}}, {"k": "x" * 500_000}]
    for info in infos:
        ann.append("c", additional_info=info)
    assert [message["additional_info"] for message in ann.list_messages("c")] == infos
    assert get_seqs(ann.search({"range": {"additional_info.key4999": {"gte": 600}}})["messages"]) == [1]
    assert get_mapping() == before


def test_pagination_supports_offset_order_and_cursor(ann):
    ann.append_batch("c", build_messages(60))
    first = ann.get_message_page("c")
    assert (first["count"], first["total"], get_seqs(first["messages"])) == (50, 60, list(range(1, 51)))
    rest = ann.get_message_page("c", cursor=first["next_cursor"])
    assert get_seqs(rest["messages"]) == list(range(51, 61)) and "next_cursor" not in rest
    assert get_seqs(ann.get_message_page("c", order="desc", size=3)["messages"]) == [60, 59, 58]
    assert get_seqs(ann.list_messages("c", order="desc", size=7)) == list(range(60, 0, -1))
    assert get_seqs(assert_success(ann.request("GET", MESSAGES_PATH, json={"from": 58, "size": 5}))["messages"]) == [
        59,
        60,
    ]
    assert ann.get_message_page("c", **{"from": 10**17}) == {"count": 0, "total": 60, "messages": []}
    assert ann.get_message_page("c", size=10**6)["count"] == 60
    for cursor in ("!", "e30", ann.search(size=1)["next_cursor"]):
        assert "cursor" in assert_error(ann.get(MESSAGES_PATH, params={"cursor": cursor}), 400)
    assert_error(ann.get(MESSAGES_PATH, params={"cursor": first["next_cursor"], "order": "desc"}), 400)


def test_a_cursor_grants_nothing(ann, bob):
    ann.append_batch("c", build_messages(3))
    assert_error(bob.get(MESSAGES_PATH, params={"cursor": ann.get_message_page("c", size=1)["next_cursor"]}), 404)
    assert bob.search(cursor=ann.search(size=1)["next_cursor"])["messages"] == []


@pytest.mark.parametrize("filler", ['"', "語"])
def test_a_page_ends_early_rather_than_overflow_the_response(ann, filler):
    text = filler * (1_000_000 // len(filler.encode()))
    for _ in range(7):
        body = json.dumps({"input": text}, ensure_ascii=False)
        assert_success(ann.post(MESSAGES_PATH, content=body))
    assert 0 < ann.get_message_page("c")["count"] < 7
    assert [(m["seq"], m["input"] == text) for m in ann.list_messages("c")] == [(n, True) for n in range(1, 8)]
    assert get_seqs(ann.fetch_all_pages(f"{MESSAGES_PATH}/_search", "messages", {"size": 1000})) == list(range(1, 8))


def test_appends_and_pages_force_no_refresh(api, org):
    user = org.create_user()
    user.create_conversation("c")
    for index in ("conversations", "messages"):
        assert_success(api.opensearch.put(f"/{api.prefix}-{index}-{org.name}/_settings", json={"refresh_interval": -1}))
    with intercept_opensearch(api) as proxy:
        for count in range(1, 6):
            parent = user.append("c", input="a")
            assert user.get_message_page("c")["count"] == count and user.get_message(parent)["seq"] == count
            user.append("c", input="trace", parent_interaction_id=parent)
    assert proxy.calls and [call.target for call in proxy.calls if "refresh" in call.target] == []
    assert user.search()["total"] == 10


def test_a_batch_is_contiguous_and_atomic(ann):
    parent = ann.append("c", input="first")
    trace = {"input": "t", "parent_interaction_id": parent}
    added = ann.append_batch("c", [{"input": "a"}, trace, trace, {"input": "b"}])
    assert [m["id"] for m in ann.list_messages("c")] == [parent, added[0], added[3]]
    assert [(t["id"], t["trace_number"]) for t in ann.list_traces(parent)] == [(added[1], 1), (added[2], 2)]
    bulk = f"{MESSAGES_PATH}/_bulk"
    assert "messages.1" in assert_error(ann.post(bulk, json={"messages": [{"input": "a"}, {}]}), 400)
    assert_error(ann.post(bulk, json={"messages": [{"input": "a"}, trace | {"parent_interaction_id": "no"}]}), 404)
    assert "100" in assert_error(ann.post(bulk, json={"messages": build_messages(101)}), 413)
    assert_error(ann.post(bulk, json={"messages": []}), 400)
    assert ann.search(within="c")["total"] == 5


def test_a_repeated_append_with_a_key_returns_the_first_result(ann):
    def post(path, key, body):
        return ann.post(path, json=body, headers={"Idempotency-Key": key})

    first = assert_success(post(MESSAGES_PATH, "k1", {"input": "yes", "origin": "o"}))
    batch = assert_success(post(f"{MESSAGES_PATH}/_bulk", "k2", {"messages": build_messages(2)}))
    assert assert_success(post(MESSAGES_PATH, "k1", {"origin": "o", "input": "yes"})) == first
    assert assert_success(post(f"{MESSAGES_PATH}/_bulk", "k2", {"messages": build_messages(2)})) == batch
    assert_error(post(MESSAGES_PATH, "k1", {"input": "no"}), 409)
    retracted = assert_success(post(f"{MESSAGES_PATH}/_retract", "k3", {"last": 1}))
    assert assert_success(post(f"{MESSAGES_PATH}/_retract", "k3", {"last": 1})) == retracted
    assert get_seqs(ann.list_messages("c")) == [1, 2]


def test_two_genuine_identical_messages_are_both_stored(ann):
    assert ann.append("c", input="yes") != ann.append("c", input="yes")
    assert ann.get_message_page("c")["total"] == 2


def test_retracted_messages_leave_lists_searches_and_the_preview(ann):
    added = ann.append_batch("c", build_messages(5))
    trace = ann.append("c", input="trace", parent_interaction_id=added[4])
    retracted = ann.retract("c", last=2)
    assert (retracted["count"], get_seqs(retracted["messages"])) == (2, [4, 5])
    assert ann.get_conversation("c").items() >= {"message_count": 3, "preview": "3"}.items()
    assert ann.get_message(added[4]) == ann.get_message(trace) == {"found": False}
    assert_error(ann.post(MESSAGES_PATH, json={"input": "t", "parent_interaction_id": added[4]}), 404)
    ann.append_batch("c", build_messages(2, first=6))
    assert get_seqs(ann.list_messages("c", size=2)) == get_seqs(ann.search()["messages"]) == [1, 2, 3, 6, 7]
    assert get_seqs(ann.get_message_page("c", order="desc", **{"from": 1, "size": 2})["messages"]) == [6, 3]
    assert get_seqs(ann.retract("c", last=3)["messages"]) == [3, 6, 7]
    assert ann.retract("c", all=True) == {"count": 2}
    assert ann.retract("c", last=1) == {"count": 0, "messages": []}
    assert ann.get_message_page("c")["total"] == ann.search(within="c")["total"] == 0
    assert "preview" not in ann.get_conversation("c")
    assert ann.get_message(ann.append("c", input="still usable"))["seq"] == 8


@pytest.mark.parametrize("body", [{}, {"last": 0}, {"last": 101}, {"all": False}, {"last": 1, "all": True}])
def test_a_retraction_says_exactly_what_to_retract(ann, body):
    ann.append("c", input="a")
    assert_error(ann.post(f"{MESSAGES_PATH}/_retract", json=body), 400)
    assert ann.get_message_page("c")["total"] == 1


def test_destroying_a_message_leaves_placeholders_and_no_content(shared_org, ann):
    secret = uuid.uuid4().hex
    kept = ann.append("c", input="kept")
    to_destroy = ann.append("c", input=secret, additional_info={secret: secret})
    trace = ann.append("c", content={"text": secret}, parent_interaction_id=to_destroy)
    nested = ann.append("c", response=secret, parent_interaction_id=trace)
    assert assert_success(
        shared_org.create_admin().delete(f"{MEMORY_PATH}/messages/{to_destroy}", params={"user": ann.name})
    ) == {"acknowledged": True}
    placeholder = {"id": to_destroy, "conversation_id": "c", "seq": 2, "created_time": ANY, "destroyed_time": ANY}
    assert ann.list_messages("c") == [ann.get_message(kept), placeholder]
    assert "destroyed_time" in ann.get_message(nested)
    assert secret not in json.dumps(shared_org.read_documents({"term": {"user": ann.name}}))


def test_an_id_that_is_created_again_starts_empty(shared_org, ann):
    old = ann.append("c", input="old")
    ann.append("c", input="trace", parent_interaction_id=old)
    assert_success(ann.post(MESSAGES_PATH, json={"input": "keyed"}, headers={"Idempotency-Key": "k"}))
    assert_success(ann.delete(conversation_path("c")))
    assert shared_org.read_documents({"term": {"user": ann.name}}) == []
    ann.create_conversation("c")
    assert ann.list_messages("c") == [] and ann.get_message(old) == {"found": False}
    assert ann.get_message(ann.append("c", input="new"))["seq"] == 1


def test_an_append_persists_when_a_snapshot_has_restored_a_head_that_is_behind_its_messages(api, shared_org, ann):
    (head,) = shared_org.read_documents({"term": {"user": ann.name}})
    ann.append("c", input="after the head was read")
    assert_success(api.opensearch.put(f"/{api.prefix}-conversations-{shared_org.name}/_doc/{head['key']}", json=head))
    assert ann.get_message(ann.append("c", input="after the restore"))["input"] == "after the restore"


def test_a_long_conversation_is_paged_and_then_deleted_to_the_last_document(api, org):
    user = org.create_user()
    user.create_conversation("long")
    for first in range(1, 12_001, 100):
        user.append_batch("long", build_messages(100, first))
    assert [int(message["input"]) for message in user.list_messages("long")] == list(range(1, 12_001))
    assert get_seqs(user.get_message_page("long", size=1, **{"from": 11_500})["messages"]) == [11_501]
    found = user.fetch_all_pages(
        f"{MEMORY_PATH}/messages/_search", "messages", {"size": 1000, "sort": [{"seq": "desc"}]}
    )
    assert get_seqs(found) == list(range(12_000, 0, -1))
    assert_success(user.delete(conversation_path("long")))
    assert user.search()["total"] == 0
    api.run_maintenance()
    assert org.read_documents() == []
