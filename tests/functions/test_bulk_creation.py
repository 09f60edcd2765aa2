import json

import pytest

from tests.support.api import MEMORY_PATH, assert_error, assert_success, conversation_path
from tests.support.client import create_client
from threadkeep.server.bootstrap import get_application
from threadkeep.server.domain.roles import GRANTS, Action

BULK_PATH = f"{MEMORY_PATH}/conversations/_bulk"


def build_conversation(conversation_id, *texts, **fields):
    scope = {"scope": {"session": conversation_id}} if conversation_id else {}
    return scope | {"messages": [{"input": text} for text in texts]} | fields


def post_bulk(user, *conversations, key=None, params=None, **body):
    headers = {"Idempotency-Key": key} if key else {}
    return user.post(BULK_PATH, json={"conversations": conversations, **body}, headers=headers, params=params)


def create_all(user, *conversations, **options):
    response = assert_success(post_bulk(user, *conversations, **options))
    assert response["errors"] == any("error" in outcome for outcome in response["conversations"])
    return response["conversations"]


def get_statuses(outcomes):
    return [outcome.get("status", 200) for outcome in outcomes]


def read_texts(user, conversation_id):
    return [message.get("input") for message in user.list_messages(conversation_id)]


def test_conversations_read_like_those_of_the_single_routes(ann, bob):
    fields = {"name": "Trip", "application_type": "chat", "additional_info": {"tier": 2}}
    messages = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": None}, {"response": "Bye"}]
    (outcome,) = create_client(ann).create_conversations([{"scope": {"session": "c"}, "messages": messages, **fields}])
    bob.append_batch(bob.create_conversation("c", **fields), messages)

    def read_records(user):
        records = [user.get_conversation("c"), *user.list_messages("c")]
        varying = ("id", "created_time", "updated_time", "revision")
        return [{name: value for name, value in record.items() if name not in varying} for record in records]

    assert read_records(ann) == read_records(bob)
    message_ids = [message["id"] for message in ann.list_messages("c")]
    assert outcome == {"conversation_id": "c", "interaction_ids": message_ids, "revision": 1}
    assert ann.search({"match": {"content": "hello"}})["total"] == 1
    assert ann.get_message(ann.append("c", input="later"))["seq"] == 4


def test_a_full_request_is_an_orgs_first_write(org):
    user = org.create_user()
    outcomes = create_all(user, *(build_conversation(None, f"question {n}", "answer") for n in range(100)))
    assert user.list_conversations()["total"] == 100
    assert user.search()["total"] == 200
    for index in (0, 24, 25, 99):
        assert read_texts(user, outcomes[index]["conversation_id"]) == [f"question {index}", "answer"]


@pytest.mark.parametrize(
    ("conversation", "status", "reason"),
    [
        ("text", 400, "must be a JSON object"),
        ({"messages": [{"input": "a"}, {"inptu": "b"}]}, 400, "messages.1.inptu: unknown field"),
        (build_conversation("a/b", "a"), 400, "scope.session"),
        (build_conversation("c", messages=[{"input": "a", "scope": {"session": "d"}}]), 400, "two different"),
        ({"messages": [{"input": "a", "parent_interaction_id": "none"}]}, 404, "parent_interaction_id"),
        (build_conversation(None, *"a" * 101), 413, "at most 100"),
        (build_conversation(None, "a", "a" * (1 << 20) + "a"), 413, "1 MiB"),
        ({"name": "a" * (1 << 20) + "a"}, 413, "1 MiB"),
        ({"messages": [{"additional_info": {"k" * 96: {f"{n:x}": 0 for n in range(100_000)}}}]}, 413, "too many"),
    ],
    ids=range(9),
)
def test_a_rejected_conversation_has_its_own_error_and_the_others_are_created(ann, conversation, status, reason):
    outcomes = create_all(ann, build_conversation("first", "1"), conversation, build_conversation("last", "2"))
    assert get_statuses(outcomes) == [200, status, 200]
    assert reason in outcomes[1]["error"]["reason"] == outcomes[1]["error"]["root_cause"][0]["reason"]
    assert [read_texts(ann, id) for id in ("first", "last")] == [["1"], ["2"]]
    assert (ann.list_conversations()["total"], ann.search()["total"]) == (2, 2)


@pytest.mark.parametrize(("count", "status"), [(0, 400), (101, 413), (20_000, 413)])
def test_a_request_outside_the_limits_stores_nothing(ann, count, status):
    assert assert_error(post_bulk(ann, *[{}] * count), status).startswith("conversations:")
    assert ann.list_conversations()["total"] == 0


@pytest.mark.parametrize(("conversation_id", "key"), [("c", None), (None, "once"), ("c", "once")])
def test_a_repeat_returns_the_first_outcomes_after_later_changes(shared_org, conversation_id, key):
    user = shared_org.create_user(None, "memory_full_access")
    conversations = [build_conversation(conversation_id, "a", "b", name="First"), build_conversation("empty")]
    first = create_all(user, *conversations, key=key)
    created_id, client = first[0]["conversation_id"], create_client(user)
    client.update_conversation(created_id, name="Renamed")
    client.destroy_message(first[0]["interaction_ids"][0])
    user.retract(created_id, last=1)
    user.append(created_id, input="c")
    assert create_all(user, *conversations, key=key) == first
    assert get_statuses(first) == [200, 200]
    assert read_texts(user, created_id) == [None, "c"]
    assert user.list_conversations()["total"] == 2


@pytest.mark.parametrize(("conversation_id", "key"), [("c", None), (None, "once")])
def test_a_repeat_with_other_content_is_a_conflict(ann, conversation_id, key):
    (first,) = create_all(ann, build_conversation(conversation_id, "a", "b"), key=key)
    for texts, fields in [("aB", {}), ("a", {}), ("abc", {}), ("ab", {"name": "Other"})]:
        assert get_statuses(create_all(ann, build_conversation(conversation_id, *texts, **fields), key=key)) == [409]
    assert read_texts(ann, first["conversation_id"]) == ["a", "b"]


def test_a_key_that_was_used_for_other_conversations_is_a_conflict(ann):
    create_all(ann, build_conversation("c", "a"), key="once")
    assert "Idempotency-Key" in assert_error(post_bulk(ann, build_conversation("d", "a"), key="once"), 409)
    assert ann.list_conversations()["total"] == 1


def test_equal_conversations_without_ids_are_separate_under_one_key(ann):
    create_all(ann, *[build_conversation(None, "a")] * 2, key="once")
    assert ann.list_conversations()["total"] == 2


def test_an_existing_conversation_gains_no_messages(ann):
    ann.create_conversation("c")
    assert get_statuses(create_all(ann, build_conversation("c", "a"))) == [409]
    assert read_texts(ann, "c") == []


def test_the_first_of_equal_ids_in_one_request_is_stored(ann):
    outcomes = create_all(ann, *(build_conversation("c", text, "end") for text in "aba"))
    assert get_statuses(outcomes) == [200, 409, 200] and outcomes[0] == outcomes[2]
    assert read_texts(ann, "c") == ["a", "end"]
    assert ann.search()["total"] == 2


def test_a_deleted_conversation_leaves_nothing_and_its_id_can_be_created_again(shared_org, ann):
    create_all(ann, build_conversation("c", "old", "older"), key="once")
    assert_success(ann.delete(conversation_path("c")))
    assert shared_org.read_documents({"term": {"user": ann.name}}) == []
    create_all(ann, build_conversation("c", "new"), key="once")
    assert read_texts(ann, "c") == ["new"]


def test_a_conversations_own_key_makes_an_append_of_its_messages_a_repeat(ann):
    conversation = build_conversation("c", "a", "b", idempotency_key="first")
    (outcome,) = create_all(ann, conversation)
    message_ids = create_client(ann).append_batch("c", conversation["messages"], idempotency_key="first")
    assert message_ids == outcome["interaction_ids"]
    assert read_texts(ann, "c") == ["a", "b"]


def test_redacted_text_is_not_stored_and_a_repeat_confirms_no_guess(org):
    def build_with_address(conversation_id, name):
        return build_conversation(conversation_id, f"Write to {name}@example.com", name=f"{name}@example.com")

    user = org.create_user()
    before_profile = create_all(user, build_with_address("before", "ann"))
    org.configure(redact_profile="gdpr")
    after_profile = create_all(user, build_with_address("after", "eve"))
    assert "eve@" not in json.dumps(org.read_documents())
    for name in ("ann", "eve", "bob"):
        repeats = create_all(user, build_with_address("before", name), build_with_address("after", name))
        assert repeats == before_profile + after_profile


def test_the_scopes_of_the_query_the_body_and_each_conversation_combine(ann):
    scopes = [{"session": "c", "agent": "planner"}, {"session": "d"}, {"namespace": "other"}]
    outcomes = create_all(ann, *({"scope": scope} for scope in scopes), params={"namespace": "web"})
    assert get_statuses(outcomes) == [200, 200, 400]
    create_all(ann, build_conversation("e", "a"), scope={"agent": "planner"})
    assert ann.list_conversations(namespace="web")["total"] == ann.list_conversations(agent="planner")["total"] == 2
    assert ann.search(params={"agent": "planner"})["total"] == 1


@pytest.mark.parametrize("scope", [{"user": "other"}, {"tenant": "other"}])
def test_naming_another_user_or_org_anywhere_fails_the_whole_request(ann, scope):
    for conversation in ({"scope": scope}, {"messages": [{"input": "a", "scope": scope}]}):
        assert_error(post_bulk(ann, build_conversation("c", "a"), conversation), 403)
    assert ann.list_conversations()["total"] == 0


def test_the_permission_to_create_is_not_enough(ann, monkeypatch):
    monkeypatch.setitem(GRANTS, "memory_read_write", frozenset({Action.CONVERSATION_CREATE}))
    assert "interaction_create" in assert_error(post_bulk(ann, build_conversation("c", "a")), 403)


def test_a_user_who_is_being_erased_creates_nothing(shared_org, ann):
    ann.create_conversation()
    locks = get_application().repositories.open_org(shared_org.name).erasure_locks
    locks.lock_user(ann.name, "erasure")
    assert "being erased" in assert_error(post_bulk(ann, build_conversation("c", "a")), 503)
    locks.release_lock(locks.get_lock(ann.name))
    assert ann.get_conversation("c") == {"found": False}


def test_a_conversation_whose_id_is_the_routes_name_keeps_working(ann):
    ann.append(ann.create_conversation("_bulk"), input="a")
    assert_success(ann.put(BULK_PATH, json={"name": "Renamed"}))
    assert (ann.get_conversation("_bulk")["name"], read_texts(ann, "_bulk")) == ("Renamed", ["a"])
    assert_success(ann.delete(BULK_PATH))
    assert ann.get_conversation("_bulk") == {"found": False}


def test_repeated_values_are_redacted_as_in_a_batch(org):
    org.configure(redact_profile="gdpr")
    user, text = org.create_user(), '{"card": 4111111111111111, "note": "I am Ann Lee"}'
    messages = [
        {"role": "user", "content": text, "input": text},
        {"role": "tool", "content": json.loads(text), "additional_info": json.loads(text)},
        {"input": "What is your password?", "response": text},
    ]
    create_all(user, *(build_conversation(id, messages=messages) for id in ("first", "second")))
    user.append_batch(user.create_conversation("appended"), messages)
    first, second, appended = (
        [
            {field: stored[field] for field in sent}
            for sent, stored in zip(messages, user.list_messages(id), strict=True)
        ]
        for id in ("first", "second", "appended")
    )
    assert first == second == appended
    assert "4111111111111111" not in json.dumps(org.read_documents())
