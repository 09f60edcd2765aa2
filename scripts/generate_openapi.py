"""Generates the OpenAPI document from the functions' routes. `make openapi` writes it where the API serves it from."""

import inspect
import json
import re
import sys
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from pydantic import ConfigDict, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode

from threadkeep.local import runtime
from threadkeep.local.template import Template
from threadkeep.models.base import ENCODED_HEADER, ConversationId, JsonObject, Name
from threadkeep.models.replies import Error
from threadkeep.server.api.binding import get_query_model
from threadkeep.server.api.response import Response
from threadkeep.server.api.router import Route
from threadkeep.server.domain.roles import GRANTS, UNRESTRICTED_ACTIONS

_SCHEMAS = "#/components/schemas/"
_LEGACY = "legacy"

_ERRORS = {
    "400": "The request is malformed. The reason names the field and the cause.",
    "401": "The credentials are missing, wrong, expired or revoked.",
    "403": "The caller lacks the action, or names another org or user.",
    "404": "It is missing, or belongs to another user.",
    "default": "409 for a reused id or key, 413 past a size limit, or 429 or 503 with Retry-After.",
}
_SECURITY = {
    "ApiKey": {"type": "apiKey", "in": "header", "name": "Authorization", "description": "`ApiKey`, a space, the key."},
    "Basic": {"type": "http", "scheme": "basic", "description": "A key's id and secret."},
    "Bearer": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"},
}
_DELEGATION_DESCRIPTION = (
    f"Act for this user; needs `memory_delegate`. Send other text than plain ASCII as `{ENCODED_HEADER}` and then its "
    "percent-encoding."
)
_SEARCH_BODY = {
    "type": "object",
    "description": "OpenSearch's search body, without the features that could read beyond the caller's own documents.",
    "properties": {
        "query": {"type": "object", "examples": [{"match_all": {}}]},
        "from": {"type": "integer", "minimum": 0},
        "size": {"type": "integer", "minimum": 0},
        "sort": {"type": ["array", "object", "string"], "examples": [[{"created_time": "desc"}]]},
        "search_after": {"type": "array"},
        "highlight": {"type": "object"},
        "cursor": {"type": "string"},
    },
}


class _UntitledFieldSchemaGenerator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class _SchemaRegistry:
    """Collects the named schemas that the operations refer to."""

    def __init__(self) -> None:
        self.named: JsonObject = {}

    def get_schema(self, annotation: Any, mode: JsonSchemaMode = "validation") -> JsonObject:
        schema, named = self._generate_schema(annotation, mode)
        for name, definition in named.items():
            if self.named.setdefault(name, definition) != definition:
                raise ValueError(f"two different models are named {name}")
        return schema

    def get_fields(self, model: Any) -> JsonObject:
        return dict(self._generate_schema(model, "validation")[1][model.__name__]["properties"])

    def _generate_schema(self, annotation: Any, mode: JsonSchemaMode) -> tuple[JsonObject, JsonObject]:
        # Inside a list, a model stays a reference, and a TypedDict takes this configuration.
        adapter = TypeAdapter[Any](list[annotation], config=ConfigDict(use_attribute_docstrings=True))
        schema = adapter.json_schema(
            ref_template=_SCHEMAS + "{model}", schema_generator=_UntitledFieldSchemaGenerator, mode=mode
        )
        return schema["items"], schema.get("$defs", {})


def iterate_routes() -> Iterator[tuple[str, Route]]:
    """Every route, with the name of its function."""
    for name, function in Template().functions.items():
        runtime.load_handler(str(function.code), function.handler)
        module = sys.modules[function.handler.rpartition(".")[0]]
        if hasattr(module, "router"):
            yield from ((name, route) for route in module.router.routes)


def build_document() -> JsonObject:
    schemas, paths, operation_ids = _SchemaRegistry(), dict[str, JsonObject](), set[str]()
    for function, route in iterate_routes():
        name = f"{_LEGACY}_{route.function.__name__}" if function == _LEGACY else route.function.__name__
        name += f"_by_{route.method.lower()}" if name in operation_ids else ""
        operation_ids.add(name)
        operation = {"operationId": name, "tags": [function], **_build_operation(route, schemas)}
        if function == _LEGACY:
            operation["deprecated"] = True
        paths.setdefault(route.path, {})[route.method.lower()] = operation
    error = _build_json_content(schemas.get_schema(Error, "serialization"))
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Threadkeep",
            "version": version("threadkeep"),
            "description": "A multi-tenant, auditable store for the conversations of LLM agents. "
            "Times are epoch milliseconds.",
        },
        # Relative to where this is served, so it holds under any stage or base path.
        "servers": [{"url": "../.."}],
        "security": [{scheme: []} for scheme in _SECURITY],
        "paths": paths,
        "components": {
            "securitySchemes": _SECURITY,
            "responses": {status: {"description": text, **error} for status, text in _ERRORS.items()},
            "schemas": dict(sorted(schemas.named.items())),
        },
    }


def _build_operation(route: Route, schemas: _SchemaRegistry) -> JsonObject:
    summary, *details = re.split(r"(?<=\.)\s+", inspect.getdoc(route.function) or "", maxsplit=1)
    operation: JsonObject = {"summary": summary}
    if route.action is None:
        operation["security"] = []
    elif route.action not in UNRESTRICTED_ACTIONS:
        roles = ", ".join(f"`{role}`" for role, actions in GRANTS.items() if route.action in actions)
        details.append(f"Needs `{route.action.full_name}`, which these roles grant: {roles}.")
    if details:
        operation["description"] = "\n\n".join(details)
    operation["parameters"] = list(_build_parameters(route, schemas))

    if (body := route.parameters.get("body")) == JsonObject:
        operation["requestBody"] = _build_json_content(_SEARCH_BODY)
    elif body:
        operation["requestBody"] = {"required": True, **_build_json_content(schemas.get_schema(body))}
    elif "request" in route.parameters and route.method in ("POST", "PUT"):
        operation["requestBody"] = _build_json_content({"type": "object"})

    result_type = route.function.__annotations__["return"]
    success = _build_json_content(
        {"type": "object"} if result_type is Response else schemas.get_schema(result_type, "serialization")
    )
    errors = {status: {"$ref": f"#/components/responses/{status}"} for status in _ERRORS}
    return operation | {"responses": {"200": {"description": "Success.", **success}, **errors}}


def _build_parameters(route: Route, schemas: _SchemaRegistry) -> Iterator[JsonObject]:
    for name in re.findall(r"{(\w+)}", route.path):
        schema = schemas.get_schema(ConversationId if name == "conversation_id" else Name)
        yield {"name": name, "in": "path", "required": True, "schema": schema}
    if model := get_query_model(route.parameters):
        for name, field in schemas.get_fields(model).items():
            if name != "scope":  # It is accepted only in a body.
                yield _build_query_parameter(name, field)
    if "idempotency_key" in route.parameters:
        description = "A repeat with the same key returns the first result; another body under that key is a 409."
        yield {
            "name": "Idempotency-Key",
            "in": "header",
            "description": description,
            "schema": schemas.get_schema(Name),
        }
    if "context" in route.parameters:
        yield {
            "name": "X-Memory-User",
            "in": "header",
            "description": _DELEGATION_DESCRIPTION,
            "schema": {"type": "string"},
        }


def _build_query_parameter(name: str, field: JsonObject) -> JsonObject:
    """A query string has no null: the parameter is omitted."""
    schema = {key: value for key, value in field.items() if key not in ("anyOf", "description") and value is not None}
    schema |= next((choice for choice in field.get("anyOf", ()) if choice != {"type": "null"}), {})
    description_field = {"description": field["description"]} if "description" in field else {}
    return {"name": name, "in": "query", **description_field, "schema": schema}


def _build_json_content(schema: JsonObject) -> JsonObject:
    return {"content": {"application/json": {"schema": schema}}}


def render_document() -> str:
    return json.dumps(build_document(), indent=1) + "\n"


if __name__ == "__main__":
    (Template().functions["admin"].code / "admin" / "openapi.json").write_text(render_document())
