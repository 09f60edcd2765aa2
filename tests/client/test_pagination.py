import pytest

from tests.support.client import FaultInjectingGateway, create_client
from threadkeep.client import ServerError, pagination

IDS = list("abcde")
LISTINGS = {
    "list": lambda client, order, **options: client.conversations(order=order, **options),
    "search": lambda client, order, **options: client.search_conversations(sort=[{"updated_time": order}], **options),
}


@pytest.fixture
def client(ann, monkeypatch):
    monkeypatch.setattr(pagination, "MAX_PAGE_SIZE", 2)
    for conversation_id in IDS:
        ann.create_conversation(conversation_id)
    return create_client(ann)


def get_ids(conversations):
    return [conversation["conversation_id"] for conversation in conversations]


@pytest.mark.parametrize("listing", LISTINGS)
@pytest.mark.parametrize(("order", "expected"), [("desc", "edcab"), ("asc", "abcde")])
@pytest.mark.parametrize("limit", [None, 5])
def test_each_conversation_is_yielded_once_while_one_receives_a_message(client, listing, order, expected, limit):
    results = LISTINGS[listing](client, order, limit=limit)
    first = next(results)
    client.append("b", {"input": "Hello"})
    assert get_ids([first, *results]) == list(expected)


def test_an_unchanged_list_keeps_its_order_and_is_fetched_lazily(client, ann):
    client.append("b", {"input": "Hello"})
    fault_gateway = FaultInjectingGateway()
    results = create_client(ann, fault_gateway).conversations()
    assert fault_gateway.requests == []
    assert (get_ids([next(results), next(results)]), len(fault_gateway.requests)) == (["b", "e"], 1)
    assert get_ids(results) == ["d", "c", "a"]
    assert get_ids(client.conversations(sort="created_time", order="asc")) == IDS


def test_a_failed_page_is_requested_again(client, ann):
    results = create_client(ann, FaultInjectingGateway(None, 500)).conversations()
    first_page = [next(results), next(results)]
    with pytest.raises(ServerError):
        next(results)
    assert get_ids([*first_page, *results]) == IDS[::-1]
