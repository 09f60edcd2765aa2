import pytest

from tests.support.client import create_client
from threadkeep.client import BadRequest, Conflict, Forbidden, NotFound, Threadkeep, TooLarge, Unauthenticated
from threadkeep.models.requests import NewMessage


@pytest.fixture
def client(ann):
    return create_client(ann)


def build_messages(count):
    return [{"role": "user", "content": f"turn {number}"} for number in range(count)]


def get_contents(messages):
    return [message["content"] for message in messages]


def test_a_conversation_is_created_changed_listed_and_deleted(client):
    conversation_id = client.create_conversation(name="Trip", additional_info={"n": 1}, namespace="web", agent="booker")
    other = client.create_conversation("other")
    client.update_conversation(conversation_id, name="Trip to 東京", additional_info=None)

    results = client.get_conversation(conversation_id)
    assert (results["name"], results["agent"], "additional_info" in results) == ("Trip to 東京", "booker", False)
    assert [c["conversation_id"] for c in client.conversations()] == [conversation_id, other]
    assert list(client.conversations(namespace="web")) == [results]
    assert list(client.search_conversations({"match": {"name": "trip"}})) == [results]

    client.delete_conversation(conversation_id)
    assert client.get_conversation(conversation_id) is None
    with pytest.raises(NotFound):
        client.delete_conversation(conversation_id)


def test_messages_are_sent_as_models_or_plain_json_and_come_back_equal(client):
    conversation_id = client.create_conversation()
    first = client.append(conversation_id, NewMessage(role="assistant", content=None, additional_info={"tool": "é"}))
    client.append_batch(conversation_id, [{"role": "tool", "content": {"n": 2**70}}, NewMessage(input="hi")])
    trace = client.append(conversation_id, {"origin": "search", "parent_interaction_id": first})

    one, two, three = client.messages(conversation_id)
    assert (one["content"], one["additional_info"], two["content"]) == (None, {"tool": "é"}, {"n": 2**70})
    assert "content" not in three
    assert list(client.traces(first)) == [client.get_message(trace)]
    assert client.get_message("nothing") is None


def test_iterators_cross_pages_and_stop_at_their_limit(client):
    conversation_id, written = client.create_conversation(), build_messages(1100)
    for first in range(0, 1100, 100):
        client.append_batch(conversation_id, written[first : first + 100])

    assert get_contents(client.messages(conversation_id)) == get_contents(written)
    assert get_contents(client.last_messages(conversation_id, 1003)) == get_contents(written[-1003:])
    assert client.last_messages(conversation_id, 0) == []
    hits = client.search_messages(
        {"match": {"content": "turn"}}, conversation_id=conversation_id, sort=["seq"], limit=1050
    )
    assert hits.total == 1100
    assert get_contents(hits) == get_contents(written[:1050])


def test_retracting_returns_what_was_hidden(client):
    conversation_id = client.create_conversation()
    client.append_batch(conversation_id, build_messages(5))
    assert get_contents(client.retract(conversation_id, 2)["messages"]) == ["turn 3", "turn 4"]
    assert client.retract_all(conversation_id) == 3
    assert list(client.messages(conversation_id)) == []


def test_a_callers_own_idempotency_key_holds_across_calls(client):
    conversation_id = client.create_conversation()
    ids = {client.append(conversation_id, {"input": "yes"}, idempotency_key="clé 1") for _ in range(2)}
    ids |= {client.append(conversation_id, {"input": "yes"}) for _ in range(2)}
    assert len(ids) == client.messages(conversation_id).total == 3


@pytest.mark.parametrize("name", ["a%2Fb", "100%", "a+b c", "what?x=1#y", "...", "会話", "{id}", "a\\b;c"])
def test_an_id_is_only_text_in_a_url(client, name):
    client.create_conversation(name)
    client.append(name, {"input": "hello"})
    assert [message["conversation_id"] for message in client.messages(name)] == [name]


@pytest.mark.parametrize("name", ["..", ".", "a/messages", "../usage"])
def test_an_id_cannot_reach_another_route(client, name):
    client.append(client.create_conversation("a"), {"input": "hello"})
    assert client.get_conversation(name) is None


def test_an_empty_id_is_not_sent(client):
    with pytest.raises(ValueError, match="empty"):
        client.get_conversation("")


def test_one_backend_key_serves_users_who_cannot_see_each_other(org):
    backend = create_client(org.create_user("backend", "memory_read_write", "memory_delegate"))
    names = ["zoe", " zoe", "zoë", "zo%C3%AB", "UTF-8''zoe", "李/..", ".."]
    for name in names:
        backend.acting_for(name).create_conversation("chat", name=name)

    assert [[c["name"] for c in backend.acting_for(name).conversations()] for name in names] == [[n] for n in names]
    assert list(backend.conversations()) == []
    admin = create_client(org.create_admin())
    assert [record["user"] for name in names for record in admin.export(name)] == names
    for nobody in ("", None):
        with pytest.raises(ValueError, match="user's name"):
            backend.acting_for(nobody)


def test_each_status_has_its_exception(client, gateway):
    conversation_id = client.create_conversation(name="one")
    calls = {
        (BadRequest, 400, "contnet"): lambda: client.append(conversation_id, {"contnet": "x"}),
        (Unauthenticated, 401, "credentials"): Threadkeep("http://gateway", "wrong", transport=gateway).usage,
        (Forbidden, 403, "usage_get"): client.usage,
        (NotFound, 404, "no such conversation"): lambda: list(client.messages("nothing")),
        (Conflict, 409, "different"): lambda: client.create_conversation(conversation_id, name="two"),
        (TooLarge, 413, "100"): lambda: client.append_batch(conversation_id, build_messages(101)),
    }
    for (error_class, status, reason), call in calls.items():
        with pytest.raises(error_class, match=reason) as raised:
            call()
        assert raised.value.status == status
