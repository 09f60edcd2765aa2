import inspect
from decimal import Decimal

import httpx
import pytest

from tests.support.client import create_client
from threadkeep.client import Threadkeep
from threadkeep.models.requests import NewMessage
from threadkeep.models.strict_json import ExactFloat, dump_json

NUMBER = "12345678901234567.89"


def test_closing_a_delegate_leaves_its_parent_open(shared_org):
    with create_client(shared_org.create_user(None, "memory_read_write", "memory_delegate")) as client:
        with client.acting_for("zoe"):
            pass
        assert list(client.conversations()) == []
    with pytest.raises(RuntimeError, match="closed"):
        next(client.conversations())


@pytest.mark.parametrize("number_class", [Decimal, ExactFloat])
@pytest.mark.parametrize("message_class", [dict, NewMessage])
def test_numbers_keep_every_digit_in_both_directions(number_class, message_class):
    def echo(request):
        return httpx.Response(200, content=request.content, headers={"Content-Type": "application/json"})

    client = Threadkeep("http://gateway", "key", transport=httpx.MockTransport(echo))
    response = client.request("POST", "/echo", json=[message_class(content={"amount": number_class(NUMBER)})])
    assert dump_json(response) == f'[{{"content":{{"amount":{NUMBER}}}}}]'


def test_a_method_has_the_signature_of_its_operation():
    parameters = inspect.signature(Threadkeep("http://gateway", "key").append).parameters
    assert list(parameters) == ["conversation_id", "message", "idempotency_key"]
