"""A response of any media type, and its form as a proxy integration result."""

import base64
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

import orjson

from threadkeep.server.api.request import Event
from threadkeep.server.api.response_limits import MAX_RESPONSE_BYTES, get_escaped_size
from threadkeep.server.errors import ThreadkeepError, TooLargeError

_DEFAULT_HEADERS = {
    "Content-Type": "application/json; charset=UTF-8",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Response(NamedTuple):
    """A route returns one to choose its status, headers or encoding. Any other result is sent as JSON, with 200."""

    body: bytes
    status: int = 200
    headers: Mapping[str, str] = MappingProxyType({})
    """These override the defaults. The body is UTF-8 text if Content-Type names that charset, and otherwise binary."""

    def to_proxy_result(self, router_headers: Mapping[str, str]) -> Event:
        """Raises `TooLargeError` for a body that Lambda could not return."""
        headers = {**_DEFAULT_HEADERS, **router_headers, **self.headers}
        is_binary = not headers["Content-Type"].lower().endswith("charset=utf-8")
        body = base64.b64encode(self.body) if is_binary else self.body
        if len(body) > MAX_RESPONSE_BYTES // 2 and get_escaped_size(body) > MAX_RESPONSE_BYTES:
            raise TooLargeError("the response would be larger than 6 MiB: ask for less at once")
        return {"statusCode": self.status, "headers": headers, "body": body.decode(), "isBase64Encoded": is_binary}


type ErrorRenderer = Callable[[ThreadkeepError], Response]


def render_json_error(error: ThreadkeepError) -> Response:
    """OpenSearch's error envelope."""
    return Response(orjson.dumps(error.to_envelope()), error.status)
