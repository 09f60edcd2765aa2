import subprocess
import sys
import time

import httpx
import pytest

from tests.support.client import FaultInjectingGateway, create_client
from threadkeep.client import ApiError, Busy, NotFound, ServerError, Threadkeep, Unavailable, Unreachable


def test_writes_whose_responses_are_lost_happen_once(ann):
    fault_gateway = FaultInjectingGateway(*["lost", 503, "lost", None] * 4)
    client = create_client(ann, fault_gateway, backoff=0)

    conversation_id = client.create_conversation(name="once")
    client.append(conversation_id, {"input": "a"})
    client.append_batch(conversation_id, [{"input": "b"}, {"input": "c"}])
    assert [message["input"] for message in client.retract(conversation_id)["messages"]] == ["c"]

    assert ann.list_conversations()["total"] == 1
    assert [message["input"] for message in ann.list_messages(conversation_id)] == ["a", "b"]
    keys = [request.headers["Idempotency-Key"] for request in fault_gateway.requests]
    assert len(keys) == 16 and len(set(keys)) == 4


def test_a_delete_whose_response_is_lost_succeeds(ann):
    conversation_id = ann.create_conversation()
    create_client(ann, FaultInjectingGateway("lost"), backoff=0).delete_conversation(conversation_id)
    assert ann.get_conversation(conversation_id) == {"found": False}
    with pytest.raises(NotFound):
        create_client(ann, FaultInjectingGateway("refused"), backoff=0).delete_conversation(conversation_id)


@pytest.mark.parametrize(("fault", "error"), [("lost", Unreachable), (503, Unavailable), (429, Busy)])
def test_key_creation_and_erasure_are_not_repeated_once_sent(shared_org, fault, error):
    fault_gateway = FaultInjectingGateway(fault, fault)
    client = create_client(shared_org.create_admin(), fault_gateway, backoff=0)
    with pytest.raises(error):
        client.create_key("k", user="u", roles=["memory_read"])
    with pytest.raises(error):
        client.erase_user("nobody")
    assert len(fault_gateway.requests) == 2


def test_key_creation_is_retried_if_it_was_not_sent(shared_org):
    client = create_client(shared_org.create_admin(), FaultInjectingGateway("refused", "refused"), backoff=0)
    assert client.get_key(client.create_key("k", user="u", roles=["memory_read"])["id"])["user"] == "u"


def test_retries_end_and_a_500_gets_none(ann):
    for faults, error, attempts in [([503] * 9, Unavailable, 3), ([500], ServerError, 1)]:
        fault_gateway = FaultInjectingGateway(*faults)
        with pytest.raises(error):
            next(create_client(ann, fault_gateway, backoff=0, retries=2).conversations())
        assert len(fault_gateway.requests) == attempts


def test_it_waits_for_retry_after_up_to_the_maximum(ann):
    started = time.monotonic()
    assert create_client(ann, FaultInjectingGateway(429, retry_after="1"), backoff=0).conversations().total == 0
    assert time.monotonic() - started >= 1
    with pytest.raises(Busy):
        next(create_client(ann, FaultInjectingGateway(429, retry_after="3600")).conversations())


def test_a_response_from_another_service_is_an_error():
    page = httpx.MockTransport(lambda request: httpx.Response(200, html="<h1>Sign in</h1>"))
    with pytest.raises(ApiError, match="not Threadkeep's"):
        Threadkeep("http://gateway", "key", transport=page).usage()


def test_a_stage_is_kept_and_a_token_is_asked_for_at_each_attempt():
    fault_gateway, tokens = FaultInjectingGateway(503, 500), iter(["one", "two"])
    client = Threadkeep("http://gateway/v1/", token=lambda: next(tokens), transport=fault_gateway, backoff=0)
    with pytest.raises(ServerError):
        client.usage()
    assert [(request.url.path, request.headers["Authorization"]) for request in fault_gateway.requests] == [
        ("/v1/_plugins/_memory/usage", "Bearer one"),
        ("/v1/_plugins/_memory/usage", "Bearer two"),
    ]


@pytest.mark.parametrize(
    ("url", "key"), [("localhost:9280", "k"), ("http://gateway", "se\ncret"), ("http://gateway", "")]
)
def test_an_invalid_address_or_key_is_rejected_without_repeating_the_key(url, key):
    with pytest.raises(ValueError) as raised:
        Threadkeep(url, key)
    assert "cret" not in str(raised.value)


def test_the_client_and_commands_need_none_of_the_servers_packages():
    server_packages = {
        "boto3",
        "botocore",
        "opensearchpy",
        "orjson",
        "re2",
        "aws_lambda_powertools",
        "jwt",
        "yaml",
        "agents",
    }
    imports = "import sys, threadkeep.cli.main, threadkeep.cli.importer.uploader; print(*sys.modules)"
    assert not server_packages & set(subprocess.check_output([sys.executable, "-c", imports], text=True).split())
