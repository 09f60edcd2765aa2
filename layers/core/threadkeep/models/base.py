"""The base class, field types and constants that the models share."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, TypeGuard

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

MEMORY_PATH = "/_plugins/_memory"
API_KEYS_PATH = "/_plugins/_security/api/apikey"
CLUSTER_SETTINGS_PATH = "/_cluster/settings"

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

MAX_PAGE_SIZE = 1000
MAX_BATCH_MESSAGES = 100
MAX_BULK_CONVERSATIONS = 100
MAX_CONTENT_BYTES = 1 << 20
MAX_REQUEST_BYTES = 5 << 19

NAME_RULE = "must be 1 to 256 characters, without control characters"
ENCODED_HEADER = "UTF-8''"
"""Marks a percent-encoded header value, as in RFC 8187."""

_NAME = re.compile(r"[^\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,256}")


def is_name(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and _NAME.fullmatch(value) is not None


def _validate_name(value: str) -> str:
    if not is_name(value):
        raise ValueError(NAME_RULE)
    return value


def is_conversation_id(value: object) -> TypeGuard[str]:
    return is_name(value) and "/" not in value and value not in (".", "..", "_search")


def _validate_conversation_id(value: str) -> str:
    if not is_conversation_id(value):
        raise ValueError("must hold no '/', and not be '.', '..' or '_search'")
    return value


def _parse_query_integer(value: Any) -> Any:
    return int(value) if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,18}", value) else value


Name = Annotated[str, Field(min_length=1, max_length=256), AfterValidator(_validate_name)]
ConversationId = Annotated[Name, AfterValidator(_validate_conversation_id)]
NonNegativeInt = Annotated[int, Field(ge=0, lt=10**18), BeforeValidator(_parse_query_integer)]
JsonObject = dict[str, Any]


class RequestModel(BaseModel):
    # A typo must not drop content silently. Building on first use keeps unused models out of the cold start.
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True, hide_input_in_errors=True)

    def get_sent_fields(self) -> JsonObject:
        """The fields that the caller sent, nulls included, other than the scope."""
        return {field: getattr(self, field) for field in sorted(self.model_fields_set) if field != "scope"}
