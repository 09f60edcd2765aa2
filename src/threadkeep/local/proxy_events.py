"""API Gateway's REST proxy format: a request becomes an event, and a function's result a response."""

import base64
import time
import uuid
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

ACCOUNT_ID = "123456789012"
STAGE = "v1"


class Request(NamedTuple):
    method: str
    path: str  # As sent: percent-encoded, with dot segments unresolved.
    query: str = ""
    headers: Sequence[tuple[str, str]] = ()
    body: bytes = b""

    @classmethod
    def from_wire(
        cls, method: str, path: bytes, query: bytes, headers: Iterable[tuple[bytes, bytes]], body: bytes
    ) -> Request:
        return cls(
            method,
            _decode_text(path),
            _decode_text(query),
            [(_decode_text(name), _decode_text(value)) for name, value in headers],
            body,
        )


def _decode_text(raw: bytes) -> str:
    # Invalid UTF-8 becomes lone surrogates, which cannot be serialized, so the gateway rejects the event.
    return raw.decode(errors="surrogateescape")


class Response(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes


def build_proxy_event(request: Request, resource: str, path_parameters: dict[str, str]) -> dict[str, Any]:
    query = parse_qsl(request.query, keep_blank_values=True, errors="surrogateescape")
    return {
        "resource": resource,
        "path": request.path,
        "httpMethod": request.method,
        "headers": dict(request.headers) or None,
        "multiValueHeaders": _group_values(request.headers),
        "queryStringParameters": dict(query) or None,
        "multiValueQueryStringParameters": _group_values(query),
        "pathParameters": path_parameters or None,
        "stageVariables": None,
        "requestContext": {
            "accountId": ACCOUNT_ID,
            "apiId": "local",
            "domainName": "localhost",
            "httpMethod": request.method,
            "identity": {"sourceIp": "127.0.0.1"},
            "path": f"/{STAGE}{request.path}",
            "protocol": "HTTP/1.1",
            "requestId": str(uuid.uuid4()),
            "requestTime": time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime()),
            "requestTimeEpoch": time.time_ns() // 1_000_000,
            "resourceId": "local",
            "resourcePath": resource,
            "stage": STAGE,
        },
        # The template makes every media type binary.
        "body": base64.b64encode(request.body).decode() if request.body else None,
        "isBase64Encoded": bool(request.body),
    }


def _group_values(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]] | None:
    groups: dict[str, list[str]] = {}
    for name, value in pairs:
        groups.setdefault(name, []).append(value)
    return groups or None


def parse_proxy_response(result: Any) -> Response:
    """Raise ValueError if API Gateway would reject `result` as malformed."""
    try:
        if unknown := result.keys() - {"statusCode", "headers", "multiValueHeaders", "body", "isBase64Encoded"}:
            raise ValueError(f"unknown keys in a proxy response: {sorted(unknown)}")
        headers = [(name, str(value)) for name, value in (result.get("headers") or {}).items()]
        for name, values in (result.get("multiValueHeaders") or {}).items():
            headers += [(name, str(value)) for value in values if (name, str(value)) not in headers]
        if any("\n" in value or "\r" in value for _, value in headers):
            raise ValueError("a line break in a header")
        body = result.get("body") or ""
        content = base64.b64decode(body) if result.get("isBase64Encoded") else body.encode()
        return Response(int(result["statusCode"]), headers, content)
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError("not a proxy response") from error
