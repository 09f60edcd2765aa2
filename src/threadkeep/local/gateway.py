"""API Gateway and Lambda's limits, in front of any function invoker."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import httpx
import orjson

from threadkeep.local import runtime
from threadkeep.local.errors import FunctionFailedError, FunctionTimeoutError
from threadkeep.local.proxy_events import Request, Response, build_proxy_event, parse_proxy_response
from threadkeep.local.template import Function, Template

MAX_EVENT_BYTES = 6_291_456
MAX_RESULT_BYTES = 6_291_556

Invoker = Callable[[Function, bytes], bytes]

logger = logging.getLogger(__name__)


def invoke_in_process(function: Function, payload: bytes) -> bytes:
    """Call the handler on this thread. Its exceptions reach the caller, and nothing stops it at its timeout."""
    handler = runtime.load_handler(str(function.code), function.handler)
    return runtime.invoke_handler(handler, payload, runtime.Context(function.name, function.timeout))


class Gateway(httpx.BaseTransport):
    """Safe to share between threads. As a transport, it lets an httpx client reach the handlers with no socket."""

    def __init__(self, template: Template | None = None, invoker: Invoker = invoke_in_process) -> None:
        self.template = template or Template()
        self._invoker = invoker

    def dispatch_request(self, request: Request) -> Response:
        gateway_responses = self.template.gateway_responses
        matched = self.template.match_route(request.path)
        if matched is None:
            return gateway_responses["MISSING_AUTHENTICATION_TOKEN"]
        route, path_parameters = matched
        try:
            payload = orjson.dumps(build_proxy_event(request, route.resource, path_parameters))
        except orjson.JSONEncodeError:
            return gateway_responses["DEFAULT_4XX"]
        if len(payload) > MAX_EVENT_BYTES:
            return gateway_responses["REQUEST_TOO_LARGE"]
        try:
            result = self._invoke_function(route.function, payload)
        except FunctionFailedError as error:
            logger.error("%s", error)
            timed_out = isinstance(error, FunctionTimeoutError)
            return gateway_responses["INTEGRATION_TIMEOUT" if timed_out else "INTEGRATION_FAILURE"]
        try:
            return parse_proxy_response(result)
        except ValueError as error:
            logger.error("The %s function's result is malformed: %s", route.function.name, error)
            return gateway_responses["DEFAULT_5XX"]

    def invoke(self, name: str, event: Any, *, timeout: float | None = None) -> Any:
        """Invoke a function directly, as a schedule or `aws lambda invoke` does."""
        function = self.template.functions[name]
        return self._invoke_function(
            function if timeout is None else replace(function, timeout=timeout), orjson.dumps(event)
        )

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        # httpx resolves `..` in a URL; its "target" extension sends a path as written.
        path, _, query = request.extensions.get("target", request.url.raw_path).partition(b"?")
        response = self.dispatch_request(
            Request.from_wire(request.method, path, query, request.headers.raw, request.read())
        )
        body = b"" if request.method == "HEAD" else response.body
        return httpx.Response(response.status, headers=httpx.Headers(response.headers, encoding="utf-8"), content=body)

    def _invoke_function(self, function: Function, payload: bytes) -> Any:
        result = self._invoker(function, payload)
        if len(result) > MAX_RESULT_BYTES:
            raise FunctionFailedError(
                f"The {function.name} function's result exceeds Lambda's limit: {len(result)} bytes"
            )
        return orjson.loads(result)
