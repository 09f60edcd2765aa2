"""Legacy documents, in the format of any release, parsed into the store's types. Their content is not yet redacted."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Self

from threadkeep.models.base import EPOCH, JsonObject, is_conversation_id, is_name
from threadkeep.models.strict_json import InvalidJsonError, dump_json, parse_json
from threadkeep.server.domain.content import Content, check_content_size
from threadkeep.server.errors import TooLargeError
from threadkeep.server.migration.statistics import SkipDocumentError, SkipReason

MEMORY_FIELDS = ("name", "application_type", "additional_info")
MESSAGE_FIELDS = ("input", "prompt_template", "response", "origin", "additional_info")
MEMORY_ID_FIELDS = ("memory_id", "conversation_id")
"""A message names its memory in the first, or before 2.12 in the second."""

_FRACTION = re.compile(r"[.,]([0-9]{1,9})")
_UPSTREAM_TIMESTAMP_FORMAT = re.compile(r"[0-9-]{10}T[0-9:]{8}\.[0-9]{3,9}Z")
_INTEGER = re.compile(r"-?[0-9]{1,18}")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_MAX_EPOCH_MILLISECONDS = 253_402_300_800_000


class LegacyTimestamp(NamedTuple):
    nanoseconds: int
    text: str | None
    """The original, which the legacy routes return."""

    @property
    def milliseconds(self) -> int:
        return self.nanoseconds // 1_000_000


def _parse_timestamp(value: Any) -> LegacyTimestamp | None:
    if _INTEGER.fullmatch(str(value)):
        return LegacyTimestamp(int(value) * 1_000_000, None) if abs(int(value)) < _MAX_EPOCH_MILLISECONDS else None
    try:
        parsed = datetime.fromisoformat(value)
    except TypeError, ValueError:
        return None
    seconds = (parsed.replace(microsecond=0, tzinfo=parsed.tzinfo or UTC) - EPOCH) // timedelta(seconds=1)
    fraction = _FRACTION.search(value)
    nanoseconds = seconds * 10**9 + (int(fraction[1].ljust(9, "0")) if fraction else 0)
    return LegacyTimestamp(nanoseconds, value if _UPSTREAM_TIMESTAMP_FORMAT.fullmatch(value) else None)


def _parse_create_time(source: JsonObject) -> LegacyTimestamp:
    if created := _parse_timestamp(source.get("create_time")):
        return created
    raise SkipDocumentError(SkipReason.INVALID, "create_time is missing or is not a time")


def _validate_id(value: Any, field: str) -> str:
    if not is_conversation_id(value):
        raise SkipDocumentError(SkipReason.INVALID, f"{field} cannot be used as an id")
    return value


def _parse_content(source: JsonObject, fields: Sequence[str]) -> Content:
    content = {}
    for field in fields:
        value = source.get(field)
        if field == "additional_info" and not isinstance(value, dict):
            # Free text before 2.12.
            value = None if value in (None, "") else {"value": value}
        if value is not None:
            try:
                text = value if isinstance(value, str) else dump_json(value)
            except ValueError, RecursionError:
                raise SkipDocumentError(SkipReason.INVALID, f"{field} cannot be encoded as JSON") from None
            # Java can truncate a string inside a surrogate pair.
            content[field] = text if text.isascii() else _SURROGATE.sub("\ufffd", text)
    try:
        check_content_size(content)
        if "additional_info" in content:
            parse_json(content["additional_info"].encode())
    except TooLargeError as error:
        raise SkipDocumentError(SkipReason.TOO_LARGE, error.reason) from None
    except InvalidJsonError as error:
        raise SkipDocumentError(SkipReason.INVALID, f"additional_info: {error}") from None
    return content


def _get_source_version(hit: JsonObject) -> list[int | None]:
    """Changes with each edit, and is equal in a snapshot and in the REST API."""
    updated = _parse_timestamp(hit["_source"].get("updated_time"))
    return [hit.get("_version"), updated.milliseconds if updated else None]


def get_memory_id(hit: JsonObject) -> str:
    return next((str(hit["_source"][field]) for field in MEMORY_ID_FIELDS if hit["_source"].get(field) is not None), "")


@dataclass(frozen=True, slots=True)
class LegacyMemory:
    id: str
    owner: str | None
    created: LegacyTimestamp
    updated: LegacyTimestamp
    content: Content
    source_version: list[int | None]

    @classmethod
    def from_hit(cls, hit: JsonObject) -> Self:
        source = hit["_source"]
        owner, created = source.get("user"), _parse_create_time(source)
        if not isinstance(owner, str | None):
            raise SkipDocumentError(SkipReason.INVALID, "user is not a name")
        return cls(
            _validate_id(hit["_id"], "_id"),
            owner if owner and not owner.isspace() else None,
            created,
            _parse_timestamp(source.get("updated_time")) or created,
            _parse_content(source, MEMORY_FIELDS),
            _get_source_version(hit),
        )


@dataclass(frozen=True, slots=True)
class LegacyMessage:
    id: str
    created: LegacyTimestamp
    content: Content
    source_version: list[int | None]
    parent_id: str | None
    trace_number: int

    @classmethod
    def from_hit(cls, hit: JsonObject) -> Self:
        source = hit["_source"]
        parent_id, number = source.get("parent_message_id"), source.get("trace_number")
        # As in ML Commons, a message is a trace only if it has both fields.
        if parent_id in (None, "") or number is None:
            parent_id, number = None, 0
        elif not is_name(parent_id) or not _INTEGER.fullmatch(str(number)):
            raise SkipDocumentError(
                SkipReason.INVALID, "parent_message_id is not an id, or trace_number is not an integer"
            )
        id, content = _validate_id(hit["_id"], "_id"), _parse_content(source, MESSAGE_FIELDS)
        return cls(id, _parse_create_time(source), content, _get_source_version(hit), parent_id, int(number))

    @property
    def sort_key(self) -> tuple[bool, int, str]:
        """Traces come last, so that each finds its parent regardless of clock skew."""
        return self.parent_id is not None, self.created.nanoseconds, self.id
