"""Signed HTTP to AWS services. Going through `requests` or boto3 would double a call's cost and the cold start."""

from collections.abc import Callable, Mapping
from http.client import HTTPMessage
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from opensearchpy.exceptions import ConnectionError as OpenSearchConnectionError

from threadkeep.server.deadlines import get_remaining_seconds
from threadkeep.server.infrastructure.http_connection import PooledConnection

type Authorizer = Callable[[str, str, bytes | None, dict[str, str]], None]
"""Adds credentials to the headers, given the method, URL and body."""

# RFC 3986 allows these in a path. "%" is kept, so a path that is already encoded stays as it is.
_PATH_PUNCTUATION = "%/!$&'()*+,;=:@"
_MAX_MESSAGE_LENGTH = 500


class TransportError(Exception):
    """No response arrived, whether or not the request was applied. The message names the cause."""


class HttpResponse(NamedTuple):
    status: int
    body: bytes
    headers: HTTPMessage


def describe_aws_error(error_type: str, body: Mapping[str, Any]) -> str:
    """Format an AWS error for the log."""
    # After its first line, a signature error repeats the request's headers, the session token among them.
    message = str(body.get("message") or body.get("Message") or "").partition("\n")[0]
    # A validation error quotes the rejected value.
    return error_type if "Validation" in error_type else f"{error_type}: {message[:_MAX_MESSAGE_LENGTH]}"


class SignedTransport:
    def __init__(self, url: str, authorize: Authorizer, *, timeout: float) -> None:
        self.url = url.rstrip("/")
        self._authorize = authorize
        self._timeout = timeout
        self._connection = PooledConnection(url)

    def send_request(
        self, method: str, path: str, params: Mapping[str, str | int], body: bytes | None, headers: dict[str, str]
    ) -> HttpResponse:
        """Return the response, whatever its status. Raises `TransportError`."""
        timeout = min(self._timeout, get_remaining_seconds())
        if timeout <= 0:
            raise TransportError("the deadline passed before the request was sent")
        target = quote(path, _PATH_PUNCTUATION) + (f"?{urlencode(params)}" if params else "")
        self._authorize(method, self.url + target, body, headers)
        try:
            status, response_headers, content = self._connection.perform_request(
                method, target, body=body, timeout=timeout, headers=headers
            )
        except OpenSearchConnectionError as error:
            raise TransportError(f"{type(error.info).__name__}: {error.info}"[:_MAX_MESSAGE_LENGTH]) from None
        return HttpResponse(status, content, response_headers)
