"""A REST API proxy event, decoded exactly once."""

import base64
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from threadkeep.models.strict_json import InvalidJsonError, parse_json
from threadkeep.server.api.decompression import decompress_body
from threadkeep.server.errors import BadRequestError

type Event = dict[str, Any]


def parse_request_json(text: bytes, *, exact_numbers: bool) -> Any:
    try:
        return parse_json(text, exact_numbers=exact_numbers)
    except InvalidJsonError as error:
        raise BadRequestError(str(error), type="parse_exception") from None


class Request:
    def __init__(self, event: Event) -> None:
        """Raises `BadRequestError` for an ambiguous query string or an undecodable path."""
        # `path` would include a custom domain's base path; the resource and its parameters never do.
        parameters = {name.removesuffix("+"): value for name, value in (event.get("pathParameters") or {}).items()}
        path = event["resource"].replace("+}", "}").format_map(parameters)
        values_by_name = event.get("multiValueQueryStringParameters") or {}
        for name, values in values_by_name.items():
            if len(set(values)) > 1:
                raise BadRequestError(f"query parameter [{name[:100]}] is given twice, with different values")
        try:
            self.segments = [unquote(segment, errors="strict") for segment in path.split("/") if segment]
        except UnicodeDecodeError:
            raise BadRequestError("the path is not percent-encoded UTF-8") from None
        self.event = event
        self.method: str = event["httpMethod"]
        self.query: dict[str, str] = event.get("queryStringParameters") or {}
        self.headers: dict[str, str] = {name.lower(): value for name, value in (event.get("headers") or {}).items()}
        """By lower-case name."""

    @cached_property
    def raw_body(self) -> bytes:
        body = self.event.get("body") or ""
        return decompress_body(
            base64.b64decode(body) if self.event.get("isBase64Encoded") else body.encode(errors="surrogatepass")
        )

    @property
    def has_body(self) -> bool:
        return bool(self.raw_body) and not self.raw_body.isspace()

    def parse_object(self, *, exact_numbers: bool = False) -> dict[str, Any]:
        """No body is an empty object. Content-Type is not consulted: curl sends the wrong one by default."""
        body = parse_request_json(self.raw_body, exact_numbers=exact_numbers) if self.has_body else {}
        if not isinstance(body, dict):
            raise BadRequestError("the body must be a JSON object", type="parsing_exception")
        return body
