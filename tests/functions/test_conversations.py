import uuid
from unittest.mock import ANY

import pytest

from tests.support.api import MEMORY_PATH, assert_error, assert_success, conversation_path

DISPUTE = {
    "scope": {"session": "case-7841", "namespace": "support", "agent": "triage-bot"},
    "name": "Refund dispute — order 5591",
    "application_type": "support-agent",
    "additional_info": {"priority": "high"},
}


def get_ids(page):
    return [conversation["conversation_id"] for conversation in page["conversations"]]


def test_a_conversation_is_created_listed_fetched_searched_updated_and_deleted(ann):
    assert assert_success(ann.post(f"{MEMORY_PATH}/conversations", json=DISPUTE)) == {"conversation_id": "case-7841"}
    stored = ann.get_conversation("case-7841")
    assert stored == {
        "conversation_id": "case-7841",
        "name": "Refund dispute — order 5591",
        "application_type": "support-agent",
        "additional_info": {"priority": "high"},
        "namespace": "support",
        "agent": "triage-bot",
        "message_count": 0,
        "created_time": ANY,
        "updated_time": stored["created_time"],
    }
    assert 1.7e12 < stored["created_time"] < 1e13
    expected_page = {"count": 1, "total": 1, "conversations": [stored]}
    assert ann.list_conversations(**{"from": 0, "size": 20}) == expected_page
    search = {"query": {"match": {"name": "refund"}}, "from": 0, "size": 10}
    assert (
        assert_success(ann.post(f"{MEMORY_PATH}/conversations/_search?namespace=support", json=search)) == expected_page
    )

    changes = {"name": "Refund dispute — order 5591 (resolved)", "additional_info": {"priority": "low"}}
    assert assert_success(ann.put(conversation_path("case-7841"), json=changes)) == {"acknowledged": True}
    updated = ann.get_conversation("case-7841")
    assert updated == stored | changes | {"updated_time": ANY}
    assert updated["updated_time"] > stored["updated_time"]

    assert assert_success(ann.delete(conversation_path("case-7841"))) == {"acknowledged": True}
    assert ann.get_conversation("case-7841") == {"found": False}
    assert ann.list_conversations() == {"count": 0, "total": 0, "conversations": []}
    assert_error(ann.delete(conversation_path("case-7841")), 404)


def test_an_omitted_id_becomes_a_uuid(ann):
    first, second = (
        assert_success(ann.post(f"{MEMORY_PATH}/conversations"))["conversation_id"],
        ann.create_conversation(),
    )
    assert uuid.UUID(first) != uuid.UUID(second)


def test_an_update_replaces_what_is_sent_and_keeps_the_rest(ann):
    ann.create_conversation("c", name="kept", additional_info={"a": 1, "b": 2})
    assert_success(ann.put(conversation_path("c"), json={"additional_info": {"c": 3}}))
    assert ann.get_conversation("c").items() >= {"name": "kept", "additional_info": {"c": 3}}.items()
    assert ann.search_conversations({"exists": {"field": "additional_info.a"}})["total"] == 0
    assert_success(ann.put(conversation_path("c"), json={"name": None}))
    assert "name" not in ann.get_conversation("c")


def test_creating_an_id_again_succeeds_only_for_the_same_request(ann):
    ann.create_conversation("c", name="first", additional_info={"a": 1, "b": 2})
    ann.append("c", input="kept")
    assert_success(ann.put(conversation_path("c"), json={"name": "renamed"}))
    assert ann.create_conversation("c", additional_info={"b": 2, "a": 1}, name="first") == "c"
    assert_error(ann.post(f"{MEMORY_PATH}/conversations", json={"scope": {"session": "c"}, "name": "other"}), 409)
    assert ann.get_conversation("c").items() >= {"name": "renamed", "message_count": 1}.items()


def test_two_users_who_choose_one_id_get_two_conversations(ann, bob):
    ann.create_conversation("same", name="ann's")
    bob.create_conversation("same", name="bob's")
    ann.append("same", input="private")
    assert bob.list_messages("same") == []
    assert_success(bob.delete(conversation_path("same")))
    assert ann.get_conversation("same")["name"] == "ann's"


def test_a_repeated_create_with_a_key_returns_the_first_result(ann):
    def create(key, **body):
        return ann.post(f"{MEMORY_PATH}/conversations", json=body, headers={"Idempotency-Key": key})

    first = assert_success(create("k1", name="a"))
    assert assert_success(create("k1", name="a")) == first
    assert "Idempotency-Key" in assert_error(create("k1", name="b"), 409)
    assert "Idempotency-Key" in assert_error(create("k1", name="a", scope={"session": "other"}), 409)
    assert assert_success(create("k2", name="a")) != first
    assert ann.list_conversations()["total"] == 2


@pytest.mark.parametrize(
    "name",
    ["बातचीत-१", "会話 一", "🧵", "100%", "a%2Fb", "a+b c", "what?", "#1", "a,b*", "...", "_bulk", "{x}", "é" * 256],
)
def test_an_id_is_only_text(ann, name):
    assert ann.create_conversation(name) == name
    message_id = ann.append(name, input="hello")
    assert ann.get_message(message_id)["conversation_id"] == name
    assert ann.search(within=name)["total"] == 1
    assert_success(ann.delete(conversation_path(name)))
    assert ann.get_conversation(name) == {"found": False}


@pytest.mark.parametrize("name", ["", ".", "..", "_search", "a/b", "a\nb", "a\x00", "x" * 257, 7])
def test_an_invalid_id_is_rejected(ann, name):
    assert "scope.session" in assert_error(
        ann.post(f"{MEMORY_PATH}/conversations", json={"scope": {"session": name}}), 400
    )


def test_deleting_dot_dot_deletes_nothing(ann):
    ann.create_conversation("c")
    for name in ("..", "%2E%2E", "*", "_all"):
        assert_error(
            ann.request("DELETE", "/", extensions={"target": f"{MEMORY_PATH}/conversations/{name}".encode()}), 404
        )
    assert get_ids(ann.list_conversations()) == ["c"]


def test_the_list_is_newest_first_and_an_append_moves_a_conversation_up(ann):
    for name in "abcde":
        ann.create_conversation(name)
    ann.append("b", input="bump")
    assert get_ids(ann.list_conversations()) == list("bedca")
    assert get_ids(ann.list_conversations(order="asc", size=2)) == list("ac")
    assert get_ids(
        assert_success(ann.request("GET", f"{MEMORY_PATH}/conversations", json={"from": 1, "size": 2}))
    ) == list("ed")
    assert [
        c["conversation_id"] for c in ann.fetch_all_pages(f"{MEMORY_PATH}/conversations", "conversations", size=2)
    ] == list("bedca")
    assert ann.list_conversations(size=0) == {"count": 0, "total": 5, "conversations": []}
    assert "next_cursor" not in ann.list_conversations(size=5)
    assert "cursor" in assert_error(ann.get(f"{MEMORY_PATH}/conversations?from=9999"), 400)


def test_namespace_and_agent_filter_lists_and_searches(ann):
    for name, namespace, agent in [("a", "n1", "x"), ("b", "n1", "y"), ("c", "n2", "x")]:
        ann.create_conversation(scope={"session": name, "namespace": namespace, "agent": agent})
        ann.append(name, input="hello")
    assert get_ids(ann.list_conversations(namespace="n1")) == ["b", "a"]
    assert get_ids(ann.search_conversations(params={"namespace": "n1", "agent": "x"})) == ["a"]
    assert [m["conversation_id"] for m in ann.search(params={"agent": "x"})["messages"]] == ["a", "c"]
    assert ann.get_conversation("a", namespace="n2") == {"found": False}


def test_the_list_includes_the_message_count_and_preview(ann):
    ann.create_conversation("c", name="Trip")
    ann.append("c", role="user", content="Where to?")
    last = ann.append("c", role="assistant", content=[{"type": "text", "text": "Try\n  Lisbon. " + "x " * 200}])
    ann.append("c", parent_interaction_id=last, response="a trace is no preview")
    (conversation,) = ann.list_conversations()["conversations"]
    assert conversation["message_count"] == 2
    assert conversation["preview"].startswith("Try Lisbon. x x") and len(conversation["preview"]) <= 120


def test_a_new_orgs_reads_are_empty_and_create_no_index(api, org):
    user = org.create_user()
    assert user.list_conversations()["total"] == user.search()["total"] == user.search_conversations()["total"] == 0
    assert (
        user.get_conversation("c") == user.get_message("m") == user.get_message(str(uuid.uuid4())) == {"found": False}
    )
    assert_error(user.post(f"{conversation_path('c')}/messages", json={"input": "a"}), 404)
    assert not [name for name in api.list_indices() if org.name in name]


def test_an_org_gets_two_hidden_strict_indices_of_one_shard(api, org):
    org.create_user().create_conversation()
    indices = assert_success(api.opensearch.get(f"/{api.prefix}-*-{org.name}", params={"expand_wildcards": "all"}))
    assert set(indices) == {f"{api.prefix}-{kind}-{org.name}" for kind in ("conversations", "messages")}
    for index in indices.values():
        assert index["settings"]["index"].items() >= {"hidden": "true", "number_of_shards": "1"}.items()
        assert index["mappings"].items() >= {"dynamic": "strict", "_meta": {"format": 2}}.items()


def test_orgs_whose_ids_cannot_name_an_index_still_get_their_own(api):
    before = api.list_indices()
    names = ["org_AbC1", "org_abc1", "a,b*", "組織/1"]
    for name in names:
        api.create_org(name).create_user("same").create_conversation("c", name=name)
    assert [api.create_org(name).create_user("same").get_conversation("c")["name"] for name in names] == names
    assert len(api.list_indices() - before) == 2 * len(names)


def test_a_missing_index_is_never_created_by_a_write_to_it(api, org):
    user = org.create_user()
    user.create_conversation("c")
    assert_success(api.opensearch.delete(f"/{api.prefix}-messages-{org.name}"))
    assert_error(user.post(f"{conversation_path('c')}/messages", json={"input": "a"}), 503)
    assert f"{api.prefix}-messages-{org.name}" not in api.list_indices()
