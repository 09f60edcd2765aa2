"""Connection reuse, TLS and signatures, against loopback servers."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from botocore.credentials import Credentials

from tests.deployment.signatures import is_signed
from tests.deployment.tls import HttpsProxy, write_certificate
from tests.support.proxy import Proxy, ProxyResponse
from threadkeep.local.environment import REGION
from threadkeep.server.deadlines import set_deadline
from threadkeep.server.infrastructure.http_connection import get_ssl_context
from threadkeep.server.infrastructure.sigv4 import SigV4Authorizer
from threadkeep.server.infrastructure.transport import SignedTransport, TransportError

CREDENTIALS = Credentials("access", "secret", "token")


@pytest.fixture(autouse=True)
def credentials(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", CREDENTIALS.access_key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", CREDENTIALS.secret_key)
    monkeypatch.setenv("AWS_SESSION_TOKEN", CREDENTIALS.token)
    monkeypatch.setenv("AWS_REGION", REGION)


def create_transport(url):
    return SignedTransport(url, SigV4Authorizer("es"), timeout=10)


def post(transport, body=b"{}", path="/", **params):
    return transport.send_request("POST", path, params, body, {"content-type": "application/json"})


def echo_body(call):
    return ProxyResponse(200, call.body)


@contextmanager
def serve_one_request_per_connection(response):
    """Disconnects after the request's head, unannounced. Yields the URL, and a semaphore that counts disconnects."""
    disconnects = threading.Semaphore(0)

    def serve():
        while True:
            try:
                connection, _ = listener.accept()
            except OSError:
                return
            with connection, connection.makefile("rb") as stream:
                while stream.readline().strip():
                    pass
                connection.sendall(response)
            disconnects.release()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", disconnects


def test_consecutive_requests_share_one_connection():
    # The proxy serves each connection on a thread of its own.
    with Proxy(None, lambda call: ProxyResponse(200, threading.current_thread().name.encode())) as proxy:
        transport = create_transport(proxy.url)
        assert len({post(transport).body for _ in range(5)}) == 1


def test_concurrent_requests_each_receive_their_own_response():
    bodies = [str(number).encode() for number in range(200)]
    with Proxy(None, echo_body) as proxy, ThreadPoolExecutor(8) as executor:
        transport = create_transport(proxy.url)
        assert list(executor.map(lambda body: post(transport, body).body, bodies)) == bodies


def test_a_connection_that_the_server_closed_while_idle_is_replaced():
    with serve_one_request_per_connection(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok") as (url, disconnects):
        transport = create_transport(url)
        for _ in range(3):
            assert post(transport, None).body == b"ok"
            assert disconnects.acquire(timeout=10)


def test_a_request_whose_response_is_lost_is_not_resent():
    with Proxy(None, lambda call: echo_body(call) if call.number == 0 else None) as proxy:
        transport = create_transport(proxy.url)
        post(transport)
        with pytest.raises(TransportError, match=r"^RemoteDisconnected"):
            post(transport)
    assert len(proxy.calls) == 2


def test_a_truncated_response_is_an_error():
    with (
        serve_one_request_per_connection(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nsecret") as (url, _),
        pytest.raises(TransportError, match=r"^IncompleteRead") as raised,
    ):
        post(create_transport(url), None)
    assert "secret" not in str(raised.value)


def test_a_rejection_that_precedes_the_end_of_the_request_is_returned():
    with serve_one_request_per_connection(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n") as (url, _):
        assert post(create_transport(url), bytes(32 << 20)).status == 413


def test_a_response_that_misses_the_deadline_is_not_returned_for_the_next_request():
    timed_out = threading.Event()

    def delay_second_call(call):
        if call.number == 1:
            timed_out.wait(10)
        return echo_body(call)

    with Proxy(None, delay_second_call) as proxy:
        transport = create_transport(proxy.url)
        post(transport)
        with set_deadline(0.2), pytest.raises(TransportError, match=r"^TimeoutError"):
            post(transport, b"late")
        timed_out.set()
        assert post(transport, b"next").body == b"next"


def test_a_certificate_must_be_trusted_and_name_the_host(tmp_path, monkeypatch, request):
    request.addfinalizer(get_ssl_context.cache_clear)
    certificate = write_certificate(tmp_path / "certificate.pem")
    with HttpsProxy(None, certificate) as proxy:
        proxy.rule = echo_body
        with pytest.raises(TransportError, match=r"^SSLCertVerificationError.*self.signed"):
            post(create_transport(proxy.url))
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        get_ssl_context.cache_clear()
        with pytest.raises(TransportError, match=r"^SSLCertVerificationError.*mismatch"):
            post(create_transport(proxy.url.replace("127.0.0.1", "localhost")))
        assert post(create_transport(proxy.url)).status == 200
    assert len(proxy.calls) == 1


@pytest.mark.parametrize("prefix", ["", "/prefix/"])
@pytest.mark.parametrize("path", ["/", "/.a-*,b/_search", "/a%2Fb", "/caf\u00e9 menu"])
def test_the_signature_is_the_one_that_botocore_computes(prefix, path):
    with Proxy(None, echo_body) as proxy:
        post(create_transport(proxy.url + prefix), path=path, size=1, fields="a b,c*+/\u00e9", empty="")
    assert is_signed(proxy.calls[0], "es", CREDENTIALS)


def test_the_signing_key_changes_at_midnight(monkeypatch):
    with Proxy(None, echo_body) as proxy:
        transport = create_transport(proxy.url)
        for now in (time.gmtime(86_399), time.gmtime(86_400)):
            monkeypatch.setattr(time, "gmtime", lambda *_, now=now: now)
            post(transport)
    assert [call.headers["x-amz-date"] for call in proxy.calls] == ["19700101T235959Z", "19700102T000000Z"]
    assert all(is_signed(call, "es", CREDENTIALS) for call in proxy.calls)
