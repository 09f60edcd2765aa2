"""The HTTP server, the gateway and the worker processes, around a function that reports its event."""

import base64
import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import httpx
import pytest
from aws_lambda_powertools.utilities.parser.models import APIGatewayProxyEventModel

from tests.local.processes import wait_for_exit
from threadkeep.local.gateway import Gateway
from threadkeep.local.server import create_listener, serve_http
from threadkeep.local.template import Template
from threadkeep.local.workers import WorkerPool

CONVERSATIONS = "/_plugins/_memory/conversations"


@contextmanager
def open_probe_client(logs, *, timeout=29, max_instances=16):
    with WorkerPool({}, logs, max_instances=max_instances) as pool:

        def invoke(function, payload):
            return pool(
                replace(function, handler="probe.handler", code=Path(__file__).parent, timeout=timeout), payload
            )

        with (
            serve_http(Gateway(invoker=invoke), create_listener(0)) as url,
            httpx.Client(base_url=url, timeout=60, trust_env=False) as client,
        ):
            yield client


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with open_probe_client(tmp_path_factory.mktemp("logs")) as client:
        yield client


def send_probe(client, action=""):
    return client.get(CONVERSATIONS, headers={"X-Probe": action})


def assert_gateway_error(response, status):
    assert (response.status_code, response.json()["status"]) == (status, status)


def test_a_request_arrives_as_a_rest_proxy_event(client):
    report = client.request(
        "GET",
        f"{CONVERSATIONS}/a%2Fb+c%20%C3%A9/?tag=1&tag=x+y%26z&empty=",
        headers=[(b"X-Memory-User", "Åsa 李 voilà".encode()), (b"x-twice", b"1"), (b"x-twice", b"2")],
        content=b"\x1f\x8b\xff",
    ).json()
    event = report["event"]

    APIGatewayProxyEventModel.model_validate(event)
    assert event["httpMethod"] == "GET"
    assert event["resource"] == CONVERSATIONS + "/{conversation_id}"
    assert event["path"] == f"{CONVERSATIONS}/a%2Fb+c%20%C3%A9/"
    assert event["pathParameters"] == {"conversation_id": "a%2Fb+c%20%C3%A9"}
    assert event["queryStringParameters"] == {"tag": "x y&z", "empty": ""}
    assert event["multiValueQueryStringParameters"] == {"tag": ["1", "x y&z"], "empty": [""]}
    assert event["headers"]["X-Memory-User"] == "Åsa 李 voilà"
    assert event["multiValueHeaders"]["x-twice"] == ["1", "2"]
    assert event["isBase64Encoded"]
    assert base64.b64decode(event["body"]) == b"\x1f\x8b\xff"
    assert 0 < report["remaining"] <= 29_000


def test_absent_parts_of_a_request_are_null(client):
    event = send_probe(client).json()["event"]
    assert [event[key] for key in ("body", "pathParameters", "queryStringParameters")] == [None, None, None]


def test_dot_segments_are_not_resolved(client):
    event = client.get("/", extensions={"target": f"{CONVERSATIONS}/..".encode()}).json()["event"]
    assert event["pathParameters"] == {"conversation_id": ".."}


def test_a_chunked_body_arrives_complete(client):
    event = client.post(CONVERSATIONS, content=iter([b"a" * 100_000, b"b" * 100_000])).json()["event"]
    assert base64.b64decode(event["body"]) == b"a" * 100_000 + b"b" * 100_000


def send_raw_request(client, request_bytes):
    with socket.create_connection((client.base_url.host, client.base_url.port)) as connection:
        connection.sendall(request_bytes)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()


def test_a_truncated_body_reaches_no_function(client):
    assert send_raw_request(client, b"POST / HTTP/1.1\r\nContent-Length: 10\r\n\r\nhalf") == b""


@pytest.mark.parametrize(
    "request_bytes",
    [
        b"nonsense\r\n\r\n",
        b"BREW / HTTP/1.1\r\n\r\n",
        b"POST / HTTP/1.1\r\nContent-Length: many\r\n\r\n",
        b"POST / HTTP/1.1\r\nContent-Length: -1\r\n\r\n",
        b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n",
    ],
)
def test_malformed_http_gets_the_error_envelope(client, request_bytes):
    head, _, body = send_raw_request(client, request_bytes).partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 400 ")
    assert json.loads(body)["status"] == 400


def test_upgrade_and_expect_headers_preserve_the_body(client):
    headers = {"Connection": "Upgrade", "Upgrade": "h2c", "Expect": "100-continue"}
    assert client.post(CONVERSATIONS, content=b"abc", headers=headers).json()["event"]["body"] == "YWJj"


def test_head_leaves_the_connection_usable(client):
    assert client.head(CONVERSATIONS).content == b""
    assert send_probe(client).status_code == 200


def test_binary_bodies_and_utf8_headers_are_returned(client):
    response = send_probe(client, "binary")
    assert (response.content, response.headers["x-name"]) == (b"\xff\x00", "Žofie")


def test_text_that_is_not_utf8_is_rejected_rather_than_altered(client):
    assert_gateway_error(client.get(CONVERSATIONS, headers=[(b"X-Memory-User", b"Jos\xe9")]), 400)
    assert_gateway_error(client.get(f"{CONVERSATIONS}?user=Jos%E9"), 400)


def test_an_unknown_route_is_the_gateways_404(client):
    assert_gateway_error(client.get("/_cat/indices"), 404)


@pytest.mark.parametrize("size", [4_720_000, 30_000_000])
def test_an_event_over_lambdas_limit_is_413(client, size):
    assert_gateway_error(client.post(CONVERSATIONS, content=b"a" * size), 413)
    assert send_probe(client).status_code == 200


def test_an_event_just_under_the_limit_is_delivered(client):
    assert client.post(CONVERSATIONS, content=b"a" * 4_710_000, headers={"X-Probe": "quotes 1"}).text == '"'


def test_the_response_limit_counts_escaping(client):
    assert len(send_probe(client, "quotes 3145000").content) == 3_145_000
    assert_gateway_error(send_probe(client, "quotes 3146000"), 503)


@pytest.mark.parametrize(
    ("action", "response_type", "survives"),
    [
        ("raise", "INTEGRATION_FAILURE", True),
        ("exit", "INTEGRATION_FAILURE", False),
        ("malformed", "DEFAULT_5XX", True),
    ],
)
def test_a_failed_function_gets_its_gateway_response_and_the_next_request_works(
    client, action, response_type, survives
):
    before = send_probe(client).json()["pid"]
    response, expected = send_probe(client, action), Template().gateway_responses[response_type]
    assert (response.status_code, response.content) == (expected.status, expected.body)
    assert (send_probe(client).json()["pid"] == before) == survives


def test_an_instance_that_died_while_idle_fails_no_request(client):
    pid = send_probe(client).json()["pid"]
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    assert send_probe(client).json()["pid"] != pid


def test_a_timeout_is_504_and_kills_the_instance(tmp_path):
    with open_probe_client(tmp_path, timeout=2) as client:
        pid = send_probe(client).json()["pid"]
        response = send_probe(client, "hang")
        assert_gateway_error(response, 504)
        assert response.headers["retry-after"] == "1"
        assert wait_for_exit({pid}, 0)


def test_instances_run_concurrently_up_to_the_limit_and_stop_with_the_pool(tmp_path):
    barrier_directory = tmp_path / "barrier_directory"
    barrier_directory.mkdir()
    with open_probe_client(tmp_path, max_instances=3) as client, ThreadPoolExecutor(9) as threads:
        pids = set(threads.map(lambda _: send_probe(client, f"barrier 3 {barrier_directory}").json()["pid"], range(9)))
        assert len(pids) == 3
        assert len({send_probe(client).json()["pid"] for _ in range(5)}) == 1
    assert wait_for_exit(pids, 0)
