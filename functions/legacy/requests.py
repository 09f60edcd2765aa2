"""Legacy requests, read by ML Commons' rules. The error types and reasons are its own, since clients match on them."""

import re
from typing import TYPE_CHECKING, Any

from threadkeep.models.base import NAME_RULE, JsonObject, is_name
from threadkeep.models.strict_json import dump_json
from threadkeep.server.api.request import Request, parse_request_json
from threadkeep.server.domain.pagination import MAX_RESULT_WINDOW, PageRequest, SearchPageRequest
from threadkeep.server.errors import BadRequestError
from threadkeep.server.query.fields import Fields
from threadkeep.server.services.context import RequestContext

if TYPE_CHECKING:
    from threadkeep.server.services.search_queries import ParsedSearch

PAGE_PARAMETERS = ("max_results", "next_token")

_DEFAULT_SIZE = 10
TEXT_FIELDS = ("input", "prompt_template", "response", "origin")


def _parse_body(request: Request, missing_message: str | None, *, exact_numbers: bool = True) -> Any:
    if request.has_body:
        return parse_request_json(request.raw_body, exact_numbers=exact_numbers)
    if "source" in request.query:
        return parse_request_json(request.query["source"].encode(errors="surrogatepass"), exact_numbers=exact_numbers)
    if missing_message:
        raise BadRequestError(missing_message, type="parse_exception")
    return {}


def _parse_object(request: Request, missing_message: str, *, exact_numbers: bool = True) -> JsonObject:
    body = _parse_body(request, missing_message, exact_numbers=exact_numbers)
    if not isinstance(body, dict):
        raise BadRequestError(
            "Failed to parse object: expecting token of type [START_OBJECT]", type="parsing_exception"
        )
    return body


def _convert_scalar_to_text(value: Any) -> Any:
    return dump_json(value) if isinstance(value, bool | int | float) else value


def _require_type(field: str, value: Any, expected_type: type, error_type: str) -> Any:
    if not isinstance(value, expected_type):
        raise BadRequestError(
            f"{field}: must be {'an object' if expected_type is dict else 'a string'}", type=error_type
        )
    return value


def _omit_blank(fields: JsonObject) -> JsonObject:
    return {field: value for field, value in fields.items() if (value.strip() if isinstance(value, str) else value)}


def parse_new_memory(request: Request) -> JsonObject:
    body = _parse_body(request, None) or {}
    if _require_type("the body", body, dict, "parse_exception").get("name") is None:
        return {}
    field_types = {"name": str, "application_type": str, "additional_info": dict}
    sent_types = {field: expected_type for field, expected_type in field_types.items() if body.get(field) is not None}
    return _omit_blank(
        {
            field: _require_type(field, body[field], expected_type, "parse_exception")
            for field, expected_type in sent_types.items()
        }
    )


def parse_new_message(request: Request) -> JsonObject:
    body = _parse_object(request, "request body is required")
    message = {
        field: _require_type(field, _convert_scalar_to_text(body[field]), str, "illegal_argument_exception")
        for field in TEXT_FIELDS
        if body.get(field) is not None
    }
    metadata = body.get("additional_info")
    if isinstance(metadata, dict):
        message["additional_info"] = {key: _convert_scalar_to_text(value) for key, value in metadata.items()}
    if not (message := _omit_blank(message)):
        fields = ", ".join([*TEXT_FIELDS, "additional_info"])
        raise BadRequestError(f"At least one of the following parameters must be non-empty: {fields}")
    if not isinstance(metadata, dict) and metadata not in (None, ""):
        # ML Commons drops it. Clients do send one, so it is kept rather than rejected.
        message["additional_info"] = {"value": metadata}
    return message | _parse_trace_fields(body)


def _parse_trace_fields(body: JsonObject) -> JsonObject:
    """A trace needs both fields. One alone is ignored."""
    parent, number = body.get("parent_message_id"), body.get("trace_number")
    if "trace_number" in body and (type(number) is not int or not -(2**31) <= number < 2**31):
        reason = (
            "Integer value passed as String" if isinstance(number, str) else "trace_number: must be a 32-bit integer"
        )
        raise BadRequestError(reason)
    if parent in (None, "") or number is None:
        return {}
    if not is_name(parent := _convert_scalar_to_text(parent)):
        raise BadRequestError(f"parent_message_id: {NAME_RULE}")
    return {"parent_interaction_id": parent, "trace_number": number}


def parse_changes(request: Request, resource_type: str, text_field: str) -> JsonObject:
    body = _parse_object(request, f"Failed to update {resource_type}: Request body is empty")
    field_types = {text_field: str, "additional_info": dict}
    return {
        field: _require_type(field, _convert_scalar_to_text(body[field]), expected_type, "mapper_parsing_exception")
        for field, expected_type in field_types.items()
        if field in body
    }


def _parse_integer(text: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,10}", text):
        raise BadRequestError(f'For input string: "{text[:100]}"', type="number_format_exception")
    return int(text)


def _check_window(end: int) -> None:
    if end > MAX_RESULT_WINDOW:
        reason = f"Result window is too large: from + size may be at most {MAX_RESULT_WINDOW}"
        raise BadRequestError(reason, type="search_phase_execution_exception")


def parse_page(request: Request, resource_type: str) -> PageRequest:
    size = _parse_integer(request.query.get("max_results", str(_DEFAULT_SIZE)))
    offset = _parse_integer(request.query.get("next_token", "0"))
    if resource_type == "conversations":
        errors = ["Can't list 0 or negative conversations"] * (size <= 0)
    else:
        errors = [f"The number of {resource_type} to retrieve must be positive"] * (size <= 0)
        errors += ["The starting position must be nonnegative"] * (offset < 0)
    if errors:
        numbered = "".join(f"{number}: {error};" for number, error in enumerate(errors, 1))
        raise BadRequestError(f"Validation Failed: {numbered}", type="action_request_validation_exception")
    if offset < 0:
        raise BadRequestError(f"[from] parameter cannot be negative, found [{offset}]")
    # Messages are read by `seq`, so their offset has no limit.
    _check_window(size if resource_type == "interactions" else offset + size)
    return PageRequest(size, offset)


def parse_search(request: Request, context: RequestContext, fields: Fields) -> tuple[ParsedSearch, SearchPageRequest]:
    # The query compiler is a large part of a cold start, and most requests are not searches.
    from threadkeep.server.services.search_queries import parse_search_body

    body = _parse_object(request, "request body or source parameter is required", exact_numbers=False)
    if body.get("query") is None:
        raise BadRequestError("inner bool query clause cannot be null")
    parsed = parse_search_body(context, body, fields)
    size = _DEFAULT_SIZE if parsed.search.size is None else parsed.search.size
    _check_window(parsed.search.start + size)
    return parsed, parsed.to_page_request(size, tie_order="asc")
