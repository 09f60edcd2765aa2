import httpx
import pytest

from threadkeep.client import Threadkeep

NUMBER = "12345678901234567.89"
FIELDS = f'"conversation_id": "c", "created_time": 0, "additional_info": {{"amount": {NUMBER}}}'
CONVERSATION = f'{{{FIELDS}, "updated_time": 0, "message_count": 1}}'
MESSAGE = f'{{{FIELDS}, "id": "m", "seq": 1}}'


@pytest.fixture
def request_bodies(monkeypatch):
    """Replaces the service with a mock whose records contain `NUMBER`."""
    bodies = []

    def respond(request):
        bodies.append(request.content.decode())
        if "/new/" in request.url.path and request.method == "GET":
            return httpx.Response(404)
        messages = "" if b"parent_interaction_id" in request.content else MESSAGE
        page = f'"conversations": [{CONVERSATION}], "messages": [{messages}], "records": [{MESSAGE}], "total": 1'
        text = f'{{{page}, "interaction_ids": [], "similar_users": []}}'
        text = CONVERSATION if request.url.path.endswith("/c") else text
        return httpx.Response(200, text=text, headers={"Content-Type": "application/json"})

    monkeypatch.setattr(
        Threadkeep, "_http_class", lambda *_, **__: httpx.Client(transport=httpx.MockTransport(respond))
    )
    return bodies


@pytest.mark.parametrize("command", ["show c", "show c --json", "list --json", "search x --json", "export ann"])
def test_output_keeps_every_digit(local_cli, request_bodies, command):
    assert f'amount": {NUMBER}' in local_cli(*command.split()).stdout.replace("amount:", 'amount":')


def test_an_import_and_a_query_send_every_digit(local_cli, request_bodies):
    local_cli("import", "-", input=f'{{"id": "new", "messages": [{{"role": "tool", "content": [{NUMBER}]}}]}}')
    assert f'"content":[{NUMBER}]' in request_bodies[-1]
    local_cli("search", "--query", f'{{"term": {{"additional_info.amount": {NUMBER}}}}}')
    assert NUMBER in request_bodies[-1]
