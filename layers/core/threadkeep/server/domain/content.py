"""Content: the fields of a conversation or message that callers write, and that redaction applies to."""

from collections.abc import Mapping
from typing import Any

from threadkeep.models.base import MAX_CONTENT_BYTES, JsonObject
from threadkeep.models.strict_json import dump_json, load_json
from threadkeep.server.domain.text_extraction import extract_text
from threadkeep.server.errors import TooLargeError

type Content = dict[str, str]
"""By field. A JSON field is held as its text, so that OpenSearch can alter no number or key order."""

JSON_FIELDS = frozenset({"additional_info", "content"})
CONVERSATION_CONTENT_FIELDS = ("name", "application_type", "additional_info", "preview")
MESSAGE_CONTENT_FIELDS = ("role", "content", "input", "prompt_template", "response", "origin", "additional_info")
CONTENT_FIELDS = frozenset({*CONVERSATION_CONTENT_FIELDS, *MESSAGE_CONTENT_FIELDS})

_PREVIEW_LENGTH = 120


def build_content(values: Mapping[str, Any]) -> Content:
    """`None` means absent, except as a message's `content`, where a tool call puts it."""
    return {
        field: dump_json(value) if field in JSON_FIELDS else value
        for field, value in values.items()
        if field in CONTENT_FIELDS and (value is not None or field == "content")
    }


def parse_content(content: Content) -> JsonObject:
    """The values that the caller sent, in a form that compares equal whatever the order of their keys."""
    return {
        field: load_json(text) if field in JSON_FIELDS else text
        for field, text in content.items()
        if field != "preview"
    }


def check_content_size(content: Content) -> None:
    if sum(len(text.encode()) for text in content.values()) > MAX_CONTENT_BYTES:
        raise TooLargeError("the fields of a message or conversation may total at most 1 MiB")


def extract_content_text(content_json: str) -> str:
    """The readable text of a message's `content` field."""
    # JSON within a string can spell half of a surrogate pair, which could not be sent to OpenSearch.
    return extract_text(load_json(content_json)).encode(errors="replace").decode()


def build_preview(message_content: Content) -> Content:
    text = extract_content_text(message_content["content"]) if "content" in message_content else ""
    text = text or message_content.get("response") or message_content.get("input") or ""
    preview = " ".join(text.lstrip()[: 4 * _PREVIEW_LENGTH].split())[:_PREVIEW_LENGTH]
    return {"preview": preview} if preview else {}


def merge_objects(old: object, new: object) -> object:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: merge_objects(old.get(key), value) for key, value in new.items()}
    return new
