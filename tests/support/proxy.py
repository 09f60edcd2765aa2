"""A loopback HTTP proxy that records each call, and can fail, alter or pause it."""

import http.client
import json
import threading
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

# Responses stay uncompressed, so that a rule can read them.
_NOT_FORWARDED = ("content-length", "accept-encoding")


@dataclass(frozen=True)
class ProxyResponse:
    status: int
    body: bytes
    content_type: str = "application/json"

    @classmethod
    def from_json(cls, status, value):
        return cls(status, json.dumps(value).encode())

    def json(self):
        return json.loads(self.body)


@dataclass(frozen=True)
class Call:
    """A request exactly as received, so that its signature can be checked."""

    number: int
    """Its index in `Proxy.calls`."""
    method: str
    target: str
    """The path and the query string."""
    headers: dict[str, str] = field(repr=False)
    """By lower-case name."""
    body: bytes = field(repr=False)
    upstream: str = field(repr=False)

    @property
    def path(self):
        return self.target.partition("?")[0]

    def forward(self, body=None):
        """Sends this call upstream, with `body` if given. Returns the response, or `None` if there is none."""
        headers = {name: value for name, value in self.headers.items() if name not in _NOT_FORWARDED}
        with closing(http.client.HTTPConnection(urlsplit(self.upstream).netloc, timeout=120)) as connection:
            try:
                connection.request(self.method, self.target, (self.body if body is None else body) or None, headers)
                response = connection.getresponse()
                return ProxyResponse(response.status, response.read(), response.getheader("content-type", "text/plain"))
            except OSError, http.client.HTTPException:
                return None


class Proxy:
    """`with Proxy(opensearch_url) as proxy:` gives `proxy.url` and `proxy.calls`.

    `rule` handles each call on its own thread, and returns a `ProxyResponse`, or `None` to disconnect. It can be
    replaced at any time, and by default forwards.
    """

    def __init__(self, upstream, rule=Call.forward):
        self.rule = rule
        self.calls = []
        self._upstream = upstream
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.socket.listen(128)
        self._server.dispatch = self._dispatch
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def _dispatch(self, method, target, headers, body):
        with self._lock:
            call = Call(len(self.calls), method, target, headers, body, self._upstream)
            self.calls.append(call)
        return self.rule(call)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        # A caller can time out, or be killed, at any point.
        with suppress(ConnectionError):
            super().handle()

    def _relay(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        size = int(headers.get("content-length", 0))
        body = self.rfile.read(size)
        response = self.server.dispatch(self.command, self.path, headers, body) if len(body) == size else None
        if response is None:
            self.close_connection = True
            return
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        self.wfile.write(response.body)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = _relay

    def log_message(self, *_):
        pass
