"""One function's routes. Every request passes through authentication, permission, validation, scope and its route."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import orjson

from threadkeep.server.api.binding import AUTHENTICATED_PARAMETERS, PUBLIC_PARAMETERS, bind_arguments
from threadkeep.server.api.request import Event, Request
from threadkeep.server.api.response import ErrorRenderer, Response, render_json_error
from threadkeep.server.auth.authentication import authenticate_caller
from threadkeep.server.deadlines import set_deadline
from threadkeep.server.domain.caller import Caller
from threadkeep.server.domain.roles import Action
from threadkeep.server.errors import (
    ForbiddenError,
    MethodNotAllowedError,
    NotFoundError,
    ThreadkeepError,
    UnauthenticatedError,
)
from threadkeep.server.infrastructure import telemetry
from threadkeep.server.services.context import Application

# The gateway times out at 29 s, and a cold start has already used some of that.
_REQUEST_TIMEOUT_SECONDS = 24

type RouteFunction = Callable[..., object]


class Route:
    def __init__(self, method: str, path: str, action: Action | None, function: RouteFunction, router: Router) -> None:
        """An `action` of `None` needs no credentials. `router` supplies the route's headers and renders its errors."""
        self.method, self.path, self.action, self.function, self.router = method, path, action, function, router
        self.segments = [segment for segment in path.split("/") if segment]

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """The function's annotations, by parameter name."""
        return {name: annotation for name, annotation in self.function.__annotations__.items() if name != "return"}

    def check_parameters(self) -> None:
        """Raises `TypeError` for a parameter that no request could supply."""
        code = self.function.__code__
        path_names = {segment[1:-1] for segment in self.segments if segment.startswith("{")}
        known = path_names | (AUTHENTICATED_PARAMETERS if self.action else PUBLIC_PARAMETERS)
        if unknown := set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]) - known:
            raise TypeError(
                f"{self.method} {self.path}: unknown parameters {sorted(unknown)}; expected {sorted(known)}"
            )

    def match_path(self, segments: list[str]) -> dict[str, str] | None:
        """Return the values of the path's parameters, or `None` if `segments` are another path."""
        if len(segments) != len(self.segments):
            return None
        values = {}
        for pattern, segment in zip(self.segments, segments, strict=True):
            if pattern.startswith("{"):
                values[pattern[1:-1]] = segment
            elif pattern != segment:
                return None
        return values


class Router:
    def __init__(
        self, headers: Mapping[str, str] | None = None, render_error: ErrorRenderer = render_json_error
    ) -> None:
        """`headers` are sent with every response of its routes."""
        self.headers = headers or {}
        self.render_error = render_error
        self.routes: list[Route] = []

    def _create_decorator[Function: RouteFunction](
        self, method: str, path: str, action: Action | None
    ) -> Callable[[Function], Function]:
        """The first registered route that matches wins, so register a literal segment before a parameter."""

        def register_route(function: Function) -> Function:
            route = Route(method, path, action, function, self)
            route.check_parameters()
            self.routes.append(route)
            return function

        return register_route

    def get[Function: RouteFunction](self, path: str, action: Action | None) -> Callable[[Function], Function]:
        return self._create_decorator("GET", path, action)

    def post[Function: RouteFunction](self, path: str, action: Action | None) -> Callable[[Function], Function]:
        return self._create_decorator("POST", path, action)

    def put[Function: RouteFunction](self, path: str, action: Action | None) -> Callable[[Function], Function]:
        return self._create_decorator("PUT", path, action)

    def delete[Function: RouteFunction](self, path: str, action: Action | None) -> Callable[[Function], Function]:
        return self._create_decorator("DELETE", path, action)

    def include_router(self, router: Router) -> None:
        self.routes += router.routes

    def handle_event(self, application: Application, event: Event) -> Event:
        route, caller = None, None
        try:
            with set_deadline(_REQUEST_TIMEOUT_SECONDS):
                request = Request(event)
                route, path_values = self._find_route(request)
                if route.action:
                    caller = authenticate_caller(request.headers, application.api_key_verifier)
                    caller.require_permission(route.action)
                arguments = bind_arguments(route.parameters, application, request, path_values, caller, route.action)
                result = route.function(**arguments)
            response = result if isinstance(result, Response) else Response(orjson.dumps(result))
            return response.to_proxy_result(route.router.headers)
        except Exception as error:
            return (route.router if route else self)._handle_error(error, event, route, caller)

    def _find_route(self, request: Request) -> tuple[Route, dict[str, str]]:
        matches = [
            (route, values) for route in self.routes if (values := route.match_path(request.segments)) is not None
        ]
        if not matches:
            raise NotFoundError("no such route", type="no_handler_found_exception")
        # `_search` is never an id.
        matches = [(route, values) for route, values in matches if "_search" not in values.values()] or matches
        # OpenSearch clients ping with HEAD /.
        method = "GET" if request.method == "HEAD" and not request.segments else request.method
        for route, values in matches:
            if route.method == method:
                return route, values
        raise MethodNotAllowedError(sorted({route.method for route, _ in matches}))

    def _handle_error(self, cause: Exception, event: Event, route: Route | None, caller: Caller | None) -> Event:
        error = cause if isinstance(cause, ThreadkeepError) else ThreadkeepError("internal error")
        log_fields = {
            "route": route and f"{route.method} {route.path}",
            "status": error.status,
            "type": error.type,
            "request_id": event.get("requestContext", {}).get("requestId"),
            "org": caller and caller.org,
            "key_id": caller and caller.key_id,
        }
        if isinstance(error, UnauthenticatedError | ForbiddenError):
            telemetry.get_logger().warning("refused", extra=log_fields | {"actor": caller and caller.name})
            telemetry.emit_metric("RefusedRequests")
        elif error.status >= 500 or error.status == 429:
            telemetry.log_failure(cause, **log_fields)
            telemetry.emit_metric("ServerErrors")
        response = self.render_error(error)
        return response._replace(headers={**error.get_headers(), **response.headers}).to_proxy_result(self.headers)
