"""Builds a route function's arguments. The names of its parameters say what it needs.

`application`, `caller`, `context`, `request` and `idempotency_key` are supplied as named. `body` and `query` are
validated against their annotations. Any other name must be a parameter of the route's path.
"""

from collections.abc import Iterable, Mapping
from typing import Any, cast

from threadkeep.models.base import NAME_RULE, RequestModel, is_name
from threadkeep.models.requests import ListParameters, NewMessages, PageParameters, ScopedRequest, ScopeFilters
from threadkeep.server.api.request import Request
from threadkeep.server.api.validation import validate_model
from threadkeep.server.auth.authorization import RequestedScope
from threadkeep.server.domain.caller import Caller
from threadkeep.server.domain.pagination import DEFAULT_LIST_SIZE, PageRequest, clamp_page_size
from threadkeep.server.domain.roles import Action
from threadkeep.server.errors import BadRequestError, ForbiddenError
from threadkeep.server.services.context import Application, create_context

PUBLIC_PARAMETERS = frozenset({"application", "request", "query", "body", "idempotency_key"})
AUTHENTICATED_PARAMETERS = PUBLIC_PARAMETERS | {"caller", "context"}

# OpenSearch clients can add these to any call.
_IGNORED_QUERY_PARAMETERS = frozenset({"pretty", "human", "error_trace"})


def get_query_model(parameters: Mapping[str, Any]) -> type[RequestModel] | None:
    """`None` for a route that reads its own query string from the request."""
    if "request" in parameters:
        return None
    model: type[RequestModel] = parameters.get("query", ScopeFilters if "context" in parameters else RequestModel)
    return model


def build_page_request(query: PageParameters, default_size: int = DEFAULT_LIST_SIZE) -> PageRequest:
    size = clamp_page_size(query.size, default_size)
    return PageRequest(size, getattr(query, "start", 0), query.cursor, getattr(query, "order", None))


def bind_arguments(
    parameters: Mapping[str, Any],
    application: Application,
    request: Request,
    path_values: Mapping[str, str],
    caller: Caller | None,
    action: Action | None,
) -> dict[str, Any]:
    """`parameters` are the route function's annotations, by name."""
    values: dict[str, Any] = {**path_values, "application": application, "request": request, "caller": caller}
    for name in {"org", "user"} & path_values.keys():
        if not is_name(path_values[name]):
            raise BadRequestError(f"{name}: {NAME_RULE}")
    if model := get_query_model(parameters):
        query = {name: value for name, value in request.query.items() if name not in _IGNORED_QUERY_PARAMETERS}
        values["query"] = validate_model(
            model, request.parse_object() | query if issubclass(model, ListParameters) else query
        )
    if body_model := parameters.get("body"):
        # A body without a model is a search, whose numbers go to OpenSearch as floats.
        has_model = hasattr(body_model, "model_validate")
        body = request.parse_object(exact_numbers=has_model)
        values["body"] = validate_model(body_model, body) if has_model else body
    if "idempotency_key" in parameters:
        key = values["idempotency_key"] = request.headers.get("idempotency-key")
        if key is not None and not is_name(key):
            raise BadRequestError(f"Idempotency-Key: {NAME_RULE}")
    if "context" in parameters and caller and action:
        requested = _merge_requested_scopes(values.get("query"), values.get("body"), path_values)
        values["context"] = create_context(application, caller, action, **requested)
    return {name: values[name] for name in parameters}


def _merge_requested_scopes(query: object, body: object, path_values: Mapping[str, str]) -> RequestedScope:
    """What the path, the query string and the body name. They must agree."""
    models = [query, body, *(body.messages if isinstance(body, NewMessages) else ())]
    named_by_path = {"session": path_values.get("conversation_id"), "user": path_values.get("user")}
    return merge_scopes(query, models, named_by_path)[0]


def merge_scopes(
    query: object, models: Iterable[object], initial: Mapping[str, str | None]
) -> tuple[RequestedScope, str | None]:
    """Return the scope and the conversation id that `initial`, `query` and the `scope` of each model agree on."""
    scopes = [model.scope for model in models if isinstance(model, ScopedRequest) and model.scope]
    merged = dict(initial)
    for source in (query, *scopes):
        # Reading an attribute that a model lacks raises an exception inside pydantic, which is slow.
        fields = getattr(source, "__dict__", {})
        for name in ("tenant", "user", "namespace", "agent", "session"):
            value = fields.get(name)
            if value is not None and merged.get(name) not in (None, value):
                error_class = ForbiddenError if name in ("tenant", "user") else BadRequestError
                raise error_class(f"{name}: the request names two different ones")
            merged[name] = value or merged.get(name)
    conversation_id = merged.pop("session")
    return cast(RequestedScope, {name: value for name, value in merged.items() if value}), conversation_id
