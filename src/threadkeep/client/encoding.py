"""Encodes callers' values for paths, headers and bodies, where they must remain data."""

from typing import Any
from urllib.parse import quote

from pydantic import BaseModel

from threadkeep.models.base import ENCODED_HEADER
from threadkeep.models.strict_json import dump_json


def encode_path_segment(value: str) -> str:
    if not value:
        # The path would match another route.
        raise ValueError("an id or name cannot be empty")
    return value.replace(".", "%2E") if value in (".", "..") else quote(value, safe="")


def encode_header(value: str) -> str:
    is_safe = value.isascii() and value.isprintable() and value == value.strip()
    return value if is_safe and not value.startswith(ENCODED_HEADER) else ENCODED_HEADER + quote(value, safe="")


def omit_none(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def encode_json(body: object) -> bytes:
    """Encode `body`, which may contain request models, with every digit of its numbers."""
    return dump_json(_dump_models(body)).encode()


def _dump_models(value: object) -> object:
    match value:
        case dict():
            return {key: _dump_models(member) for key, member in value.items()}
        case list() | tuple():
            return [_dump_models(element) for element in value]
        case BaseModel():
            return value.model_dump(by_alias=True, exclude_unset=True)
        case _:
            return value
