"""An agent's turn in one request, and what its deferred flush must not change."""

import json
import secrets

import pytest

from tests.support.api import MEMORY_PATH, assert_error, assert_success, conversation_path
from tests.support.client import create_client
from tests.support.configuration import intercept_opensearch, override_environment
from tests.support.documents import assert_reconciled, convert_heads_to_format_1
from threadkeep.server.bootstrap import get_application

MESSAGES_PATH = f"{conversation_path('c')}/messages"
ADDRESS = "kim@example.com"


@pytest.fixture
def user(org):
    user = org.create_user("ann", "memory_full_access")
    user.append(user.create_conversation("c"), input="1")
    return user


@pytest.fixture
def count_calls(api):
    """Returns a function that runs a request, and returns its calls to the org's indices as (reads, writes)."""
    with intercept_opensearch(api) as proxy:

        def count(send_request):
            proxy.calls.clear()
            send_request()
            calls = [c.path for c in proxy.calls if "-org-" in c.path and not c.path.endswith("/_mapping")]
            write_count = sum(path.endswith("/_bulk") for path in calls)
            return len(calls) - write_count, write_count

        yield count


def run_turn(user, text, return_last=20):
    return assert_success(user.post(MESSAGES_PATH, params={"return_last": return_last}, json={"input": text}))


def send_keyed_batch(user, key, *texts, **params):
    body = {"messages": [{"input": text} for text in texts]}
    return user.post(f"{MESSAGES_PATH}/_bulk", params=params, json=body, headers={"Idempotency-Key": key})


def get_texts(messages):
    return [message.get("input") for message in messages]


def test_an_append_returns_its_seq_and_a_revision_that_rises_with_every_change(user):
    first = assert_success(user.post(MESSAGES_PATH, json={"input": "2"}))
    assert first == {"interaction_id": user.list_messages("c")[1]["id"], "seq": 2, "revision": 3}
    assert_success(user.put(conversation_path("c"), json={"name": "renamed"}))
    trace = assert_success(
        user.post(MESSAGES_PATH, json={"input": "t", "parent_interaction_id": first["interaction_id"]})
    )
    assert trace.keys() == {"interaction_id", "revision"} and trace["revision"] == 5
    batch = assert_success(send_keyed_batch(user, "k", "3", "4"))
    assert batch == {"interaction_ids": [message["id"] for message in user.list_messages("c")[2:]], "revision": 6}


@pytest.mark.parametrize("return_last", [0, 1, 20, 25, 5000])
def test_return_last_is_what_a_list_would_return(user, return_last):
    user.append_batch("c", [{"input": f"old {number}", "additional_info": {"n": number}} for number in range(30)])
    user.append("c", input="retracted")
    user.retract("c", last=1)
    for number in range(12):
        messages = run_turn(user, f"turn {number}", return_last)["messages"]
        assert messages == user.get_message_page("c", order="desc", size=return_last)["messages"][::-1]
    assert len(messages) == min(return_last, 43)


def test_a_repeat_returns_the_first_result_with_the_messages_as_they_are_now(user):
    first = assert_success(send_keyed_batch(user, "k", "2", "3", return_last=2))
    user.append("c", input="4")
    repeat = assert_success(send_keyed_batch(user, "k", "2", "3", return_last=2))
    assert (get_texts(first.pop("messages")), get_texts(repeat.pop("messages"))) == (["2", "3"], ["3", "4"])
    assert repeat == first


def test_return_last_keeps_the_newest_messages_when_not_all_fit(user):
    for number in range(7):
        result = run_turn(user, f"{number} " + "x" * 1_000_000)
    assert [text[0] for text in get_texts(result["messages"])] == list("123456")


def test_return_last_masks_earlier_messages_and_is_audited_as_a_list(org, user):
    user.append("c", input=ADDRESS)
    org.configure(redact_profile="pii_basic", audit_reads=True)
    assert get_texts(run_turn(user, f"to {ADDRESS}")["messages"]) == ["1", "<EMAIL_ADDRESS>", "to <EMAIL_ADDRESS>"]
    assert [record["target"] for record in org.read_audit_log(action="interaction_list")] == ["c"]


@pytest.mark.parametrize("value", ["-1", "many"])
def test_an_invalid_return_last_stores_nothing(user, value):
    assert "return_last" in assert_error(
        user.post(MESSAGES_PATH, params={"return_last": value}, json={"input": "2"}), 400
    )
    assert user.get_conversation("c")["message_count"] == 1


def test_the_client_appends_and_reads_in_one_request(user):
    result = create_client(user).append_turn("c", [{"input": "2"}, {"input": "3"}], return_last=2)
    assert [message["id"] for message in result["messages"]] == result["interaction_ids"]


def test_a_turn_is_one_read_and_one_write_with_a_flush_every_tenth_on_any_instance(user, count_calls):
    for number in range(20):
        run_turn(user, f"{number} " + "x" * 1000)
    counts = []
    for _ in range(30):
        get_application.cache_clear()
        counts.append(count_calls(lambda: run_turn(user, "x" * 1000)))
    assert (counts.count((1, 1)), counts.count((1, 2))) == (27, 3)
    assert count_calls(lambda: user.get_message_page("c", order="desc", size=20)) == (1, 0)


def test_a_batch_with_a_new_key_and_a_retraction_are_one_read_and_one_write_each(user, count_calls):
    user.append("c", input="2")
    for send_request in (
        lambda: assert_success(send_keyed_batch(user, "k1", "3", "4")),
        lambda: assert_success(send_keyed_batch(user, "k2", "5", "6")),
        lambda: user.retract("c", last=1),
    ):
        get_application.cache_clear()
        assert count_calls(send_request) == (1, 1)


@pytest.mark.parametrize("head_format", [1, 2])
def test_a_key_is_recognized_after_its_record_has_left_the_head(api, org, user, head_format):
    results = [assert_success(send_keyed_batch(user, f"k{number}", f"text {number}")) for number in range(25)]
    api.run_maintenance()
    if head_format == 1:
        convert_heads_to_format_1(org, {"match_all": {}})
        user.append("c", input="a format 2 commit")
    for number, result in enumerate(results):
        assert assert_success(send_keyed_batch(user, f"k{number}", f"text {number}")) == result
        assert_error(send_keyed_batch(user, f"k{number}", "different"), 409)


def test_every_read_sees_a_message_whose_flush_is_deferred(org, user):
    auditor, export_path = org.create_auditor(), f"{MEMORY_PATH}/users/ann/_export"
    readers = {
        "fetch": lambda id, word: user.get_message(id)["input"] == word,
        "legacy fetch": lambda id, word: word in user.get(f"/_plugins/_ml/memory/message/{id}").text,
        "search": lambda id, word: user.search({"match": {"input": word}})["total"] == 1,
        "search within": lambda id, word: user.search({"match": {"input": word}}, within="c")["total"] == 1,
        "auditor's search": lambda id, word: auditor.search({"match": {"input": word}})["total"] == 1,
        "export": lambda id, word: word in user.get(export_path).text.partition('"type":"message"')[2],
        "usage": lambda id, word: user.get(f"{MEMORY_PATH}/usage").json()["messages"] == int(id[-4:], 16),
        "summary": lambda id, word: user.get(f"{MEMORY_PATH}/users/ann").json()["messages"] == int(id[-4:], 16),
        "trace": lambda id, word: user.append("c", input="step", parent_interaction_id=id),
    }
    for name, read in readers.items():
        word = f"w{secrets.token_hex(4)}"
        message_id = user.append("c", input=word)
        assert org.read_documents({"term": {"id": message_id}}) == [], "it was not deferred"
        get_application.cache_clear()
        assert read(message_id, word), name


def test_another_user_cannot_fetch_a_message_whose_flush_is_deferred(org, user):
    message_id = user.append("c", input="private")
    other_user = org.create_user()
    other_user.append(other_user.create_conversation("c"), input="1")
    assert other_user.get_message(message_id) == {"found": False}


def test_a_search_records_its_flush_so_that_the_next_one_writes_nothing(user, count_calls):
    user.append("c", input="2")
    assert count_calls(user.search)[1] > 0
    get_application.cache_clear()
    assert count_calls(user.search)[1] == 0


def test_an_instance_defers_only_a_few_conversations_of_an_org_each_minute(org):
    user = org.create_user()
    with override_environment({"THREADKEEP_DEFERRALS_PER_MINUTE": "3"}):
        for number in range(8):
            conversation_id = user.create_conversation(f"c{number}")
            for text in ("first", "second", "third"):
                user.append(conversation_id, input=text)
        assert len(org.read_documents({"term": {"todo": "batch"}})) == 3
        assert user.search(size=0)["total"] == 24


def test_maintenance_flushes_and_keeps_the_tail_until_the_conversation_is_idle(api, org, user):
    user.append("c", input="2")
    api.run_maintenance()
    (head,) = org.read_documents({"term": {"kind": "conversation"}})
    assert get_texts(head["pending"]) == ["1", "2"]
    assert_reconciled(org.read_documents())

    two_hours_ago = {"doc": {"updated_time": head["updated_time"] - 7_200_000}}
    assert_success(
        api.opensearch.post(f"/{api.prefix}-conversations-{org.name}/_update/{head['key']}", json=two_hours_ago)
    )
    api.run_maintenance()
    (head,) = org.read_documents({"term": {"kind": "conversation"}})
    assert (head["pending"], head["todo"]) == ([], [])
    assert get_texts(run_turn(user, "3")["messages"]) == ["1", "2", "3"]


@pytest.mark.parametrize("location", ["outbox", "tail"])
@pytest.mark.parametrize("removal", ["destroy", "edit", "rewrite"])
def test_removed_text_leaves_the_head_too(api, org, user, removal, location):
    message_id = user.append("c", response=ADDRESS)
    user.append("c", input="last")
    if location == "tail":
        api.run_maintenance()
    (head,) = org.read_documents({"term": {"kind": "conversation"}})
    assert ADDRESS in json.dumps(head)
    if removal == "destroy":
        assert_success(user.delete(f"{MEMORY_PATH}/messages/{message_id}"))
    elif removal == "edit":
        assert_success(user.put(f"/_plugins/_ml/memory/message/{message_id}", json={"response": "edited"}))
    else:
        org.configure(redact_profile="pii_basic")
        assert assert_success(user.post(f"{MEMORY_PATH}/org/_redact_stored"))["total"] == 4
    assert ADDRESS not in json.dumps(org.read_documents())
    assert ADDRESS not in json.dumps(run_turn(user, "next"))


def test_a_stale_preview_is_masked_from_a_message_whose_flush_is_deferred(org, user):
    user.append("c", input=f"write to {ADDRESS}")
    org.configure(redact_profile="pii_basic")
    (listed,) = user.list_conversations()["conversations"]
    assert listed["preview"] == user.get_conversation("c")["preview"] == "write to <EMAIL_ADDRESS>"


def test_many_retractions_stay_hidden_from_a_search_until_they_are_applied(user):
    for conversation_id in ("c", *(user.create_conversation() for _ in range(3))):
        user.append(conversation_id, input="kept")
        for _ in range(14):
            user.append(conversation_id, input="retracted")
            user.retract(conversation_id, last=1)
    assert sorted(get_texts(user.search(size=100)["messages"])) == ["1", *["kept"] * 4]


def test_an_append_does_not_index_large_metadata_again_and_a_search_still_finds_it(api, org):
    user, metadata = org.create_user(), {f"key{number}": f"value{number}" for number in range(500)}
    user.append(user.create_conversation("c", additional_info=metadata), input="1")
    # After a search has had to index the metadata, appends keep it indexed.
    for text, expected_indexing in [("2", False), ("3", True)]:
        with intercept_opensearch(api) as proxy:
            user.append("c", input=text)
        assert any(b'"info":' in call.body for call in proxy.calls) == expected_indexing
        (found,) = user.search_conversations({"term": {"additional_info.key499": "value499"}})["conversations"]
        assert (found["preview"], found["additional_info"]) == (text, metadata)
