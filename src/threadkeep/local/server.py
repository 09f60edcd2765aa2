"""Serves a gateway on a loopback port.

A thread serves each connection and calls the worker itself. An event loop would hand every request to a thread and
back, which adds a third to the cost of a request.
"""

import os
import socket
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from threadkeep.local.errors import LocalError
from threadkeep.local.gateway import MAX_EVENT_BYTES, Gateway
from threadkeep.local.proxy_events import Request, Response

_CHUNK_BYTES = 1 << 20


def create_listener(port: int) -> socket.socket:
    """Port 0 selects any free port."""
    try:
        return socket.create_server(("127.0.0.1", port), backlog=1024)
    except OSError as error:
        raise LocalError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Use another --port."
        ) from None


@contextmanager
def serve_http(gateway: Gateway, listener: socket.socket) -> Iterator[str]:
    """Serve on a background thread, and yield the URL."""
    with _Server(gateway, listener) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), name="http", daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.shutdown()


class _Server(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, gateway: Gateway, listener: socket.socket) -> None:
        super().__init__(listener.getsockname(), _RequestHandler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.gateway = gateway


class _RequestHandler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def _handle_request(self) -> None:
        chunks, body = self._read_body(), bytearray()
        try:
            # A body that is truncated here still exceeds the gateway's limit, so it is rejected.
            while len(body) <= MAX_EVENT_BYTES and (chunk := next(chunks, None)):
                body += chunk
        except ValueError:
            self.send_error(400)
            return
        # The library decodes the request line and headers as Latin-1, so this restores the bytes that were sent.
        path, _, query = self.path.encode("latin-1").partition(b"?")
        headers = [(name.encode(), value.encode("latin-1").strip()) for name, value in self.headers.raw_items()]
        self._write_response(
            self.server.gateway.dispatch_request(Request.from_wire(self.command, path, query, headers, bytes(body)))
        )
        # Most clients read the response only once they have sent everything.
        deque(chunks, maxlen=0)

    do_DELETE = do_GET = do_HEAD = do_OPTIONS = do_PATCH = do_POST = do_PUT = _handle_request

    def send_error(self, *_: Any, **__: Any) -> None:
        self.close_connection = True
        self._write_response(self.server.gateway.template.gateway_responses["DEFAULT_4XX"])

    def _read_body(self) -> Iterator[bytes]:
        if "Transfer-Encoding" not in self.headers:
            yield from self._read_exactly(int(self.headers.get("Content-Length", 0)))
            return
        while size := int(self.rfile.readline(_CHUNK_BYTES).partition(b";")[0], 16):
            yield from self._read_exactly(size)
            self.rfile.readline(2)
        while self.rfile.readline(_CHUNK_BYTES).strip():
            pass

    def _read_exactly(self, size: int) -> Iterator[bytes]:
        if size < 0:
            raise ValueError("a negative length")
        while size:
            chunk = self.rfile.read(min(size, _CHUNK_BYTES))
            if not chunk:
                raise ConnectionAbortedError
            size -= len(chunk)
            yield chunk

    def _write_response(self, response: Response) -> None:
        lines = [
            f"HTTP/1.1 {response.status} {self.responses.get(response.status, ('',))[0]}",
            *(f"{name}: {value}" for name, value in response.headers),
            f"Content-Length: {len(response.body)}",
            f"Connection: {'close' if self.close_connection else 'keep-alive'}",
        ]
        # One write, so that the client wakes once.
        self.wfile.write("\r\n".join([*lines, "\r\n"]).encode() + (b"" if self.command == "HEAD" else response.body))
