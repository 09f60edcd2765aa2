"""Validates request values against a model, with errors that name the field and never repeat its value."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from threadkeep.models.base import MAX_BATCH_MESSAGES
from threadkeep.server.errors import BadRequestError, TooLargeError

_MAX_REPORTED_ERRORS = 3
_MAX_FIELDS = 100
_MAX_LIST_ITEMS = 10_000
# Too many items in one of these is a 413.
_BATCH_FIELDS = ("messages", "conversations")


def _check_breadth(values: object, path: str = "") -> None:
    """Validation describes each unknown field and bad item, which is slow for a body that is full of them."""
    if not isinstance(values, dict):
        return
    if len(values) > _MAX_FIELDS:
        raise BadRequestError(f"{path or 'the request'}: {len(values)} fields, nearly each an unknown field")
    for name, value in values.items():
        # `content` is the one list that is not validated item by item.
        if isinstance(value, list) and len(value) > _MAX_LIST_ITEMS and name not in ("content", *_BATCH_FIELDS):
            raise BadRequestError(f"{name[:100]}: too many items")
    if path != "scope":
        _check_breadth(values.get("scope"), "scope")
    if not path and isinstance(messages := values.get("messages"), list):
        for message in messages[:MAX_BATCH_MESSAGES]:
            _check_breadth(message, "messages")


def validate_model[Model: BaseModel](model: type[Model], values: Mapping[str, Any]) -> Model:
    _check_breadth(values)
    try:
        return model.model_validate(values)
    except ValidationError as error:
        errors = error.errors(include_input=False, include_url=False)
    reasons = []
    for details in errors[:_MAX_REPORTED_ERRORS]:
        path = ".".join(str(part)[:100] for part in details["loc"])
        cause = (
            "unknown field" if details["type"] == "extra_forbidden" else details["msg"].removeprefix("Value error, ")
        )
        reasons.append(f"{path}: {cause}" if path else cause)
    is_batch_too_long = any(details["type"] == "too_long" and details["loc"][0] in _BATCH_FIELDS for details in errors)
    raise (TooLargeError if is_batch_too_long else BadRequestError)("; ".join(reasons))
