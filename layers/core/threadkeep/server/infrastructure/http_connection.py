"""An opensearch-py connection over `http.client`. The library's own ones add urllib3, which doubles a call's cost."""

import http.client
import select
import ssl
import weakref
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import urlencode, urlsplit

from opensearchpy.connection.base import Connection
from opensearchpy.exceptions import ConnectionError as OpenSearchConnectionError


@cache
def get_ssl_context() -> ssl.SSLContext:
    """Shared, because reading the trust store is the slow part of a first connection."""
    return ssl.create_default_context(cafile=Connection.default_ca_certs())


class PooledConnection(Connection):
    """Keeps sockets open between requests. Safe to share between threads: a request has its socket to itself.

    It never resends a request, because only the caller knows whether that is safe. It logs nothing.
    """

    def __init__(self, url: str) -> None:
        address = urlsplit(url)
        use_ssl = address.scheme == "https"
        super().__init__(address.hostname or "", address.port or (443 if use_ssl else 80), use_ssl, address.path)
        self._idle: list[http.client.HTTPConnection] = []
        weakref.finalize(self, _close_connections, self._idle)

    def perform_request(
        self,
        method: str,
        url: str,
        params: Mapping[str, Any] | None = None,
        body: bytes | None = None,
        timeout: float | None = None,
        ignore: Collection[int] = (),
        headers: Mapping[str, str] | None = None,
    ) -> tuple[int, http.client.HTTPMessage, bytes]:
        """Return the status, whatever it is, the headers and the body. `timeout` limits each socket operation."""
        target = f"{self.url_prefix}{url}?{urlencode(params)}" if params else self.url_prefix + url
        connection = self._acquire_connection(timeout or self.timeout)
        try:
            if connection.sock is None:
                connection.connect()
            # A server can reject a request and disconnect without reading its body. The response gives the reason.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, target, body, {**self.headers, **(headers or {})})
            response = connection.getresponse()
            content = response.read()
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            # A late response would be read as the next request's.
            connection.close()
            raise OpenSearchConnectionError("N/A", str(error), error) from None
        if not response.will_close:
            self._idle.append(connection)
        return response.status, response.headers, content

    def _acquire_connection(self, timeout: float) -> http.client.HTTPConnection:
        while connection := self._pop_idle_connection():
            poller = select.poll()
            poller.register(connection.sock, select.POLLIN)
            # An idle socket is readable only if the server has closed it, or has sent something unrequested.
            if not poller.poll(0):
                connection.sock.settimeout(timeout)
                return connection
            connection.close()
        if self.use_ssl:
            return http.client.HTTPSConnection(self.hostname, self.port, timeout=timeout, context=get_ssl_context())
        return http.client.HTTPConnection(self.hostname, self.port, timeout=timeout)

    def _pop_idle_connection(self) -> http.client.HTTPConnection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None


def _close_connections(connections: list[http.client.HTTPConnection]) -> None:
    for connection in connections:
        connection.close()
