"""The indices' settings and mappings in the current stored format. docs/stored-format.md describes each field."""

from collections.abc import Callable
from typing import NamedTuple

from threadkeep.models.base import JsonObject
from threadkeep.server.domain.pagination import MAX_RESULT_WINDOW
from threadkeep.server.query.fields import CONVERSATION_FIELDS, INDEX_SETTINGS, MESSAGE_FIELDS, Fields

FORMAT_VERSION = 2

_KEYWORD = {"type": "keyword"}
_LONG = {"type": "long"}
_UNINDEXED_TEXT = {"type": "keyword", "index": False, "doc_values": False}
_UNINDEXED_NUMBER = {"type": "long", "index": False, "doc_values": False}
_UNINDEXED_OBJECT = {"type": "object", "enabled": False}


class IndexDefinition(NamedTuple):
    name: str
    alias: str
    """Writes go through it, so that they fail when the index is missing."""
    build_properties: Callable[[], JsonObject]

    def build_mappings(self) -> JsonObject:
        properties = {"key": _KEYWORD, "format": _LONG, **self.build_properties()}
        return {"dynamic": "strict", "_meta": {"format": FORMAT_VERSION}, "properties": properties}


def define_index(prefix: str, suffix: str, build_properties: Callable[[], JsonObject]) -> IndexDefinition:
    return IndexDefinition(f"{prefix}-{suffix}", f"{prefix}-write-{suffix}", build_properties)


def build_settings(max_replicas: int) -> JsonObject:
    return {
        **INDEX_SETTINGS,
        "index.hidden": True,
        "index.number_of_shards": 1,
        "index.auto_expand_replicas": f"0-{max_replicas}",
        # One past the window, to learn whether more results follow.
        "index.max_result_window": MAX_RESULT_WINDOW + 1,
    }


def _build_content_properties(fields: Fields, *json_fields: str) -> JsonObject:
    json_properties = dict.fromkeys(json_fields, _UNINDEXED_TEXT)
    return {
        **fields.build_mappings(),
        **json_properties,
        "original": {"properties": {**fields.build_redactable_mappings(), **json_properties}},
        "masked": {"type": "boolean"},
        **dict.fromkeys(("kind", "stamp", "incarnation"), _KEYWORD),
        **dict.fromkeys(("bytes", "weight"), _LONG),
        "fingerprint": _UNINDEXED_TEXT,
        "edits": _UNINDEXED_NUMBER,
        "imported": _UNINDEXED_OBJECT,
    }


def build_conversation_properties() -> JsonObject:
    return {
        **_build_content_properties(CONVERSATION_FIELDS, "additional_info"),
        "todo": _KEYWORD,
        "pending_since": _LONG,
        **dict.fromkeys(("graves", "tokens", "erasure_id"), _UNINDEXED_TEXT),
        **dict.fromkeys(("commits", "revision", "last_seq", "last_trace"), _UNINDEXED_NUMBER),
        **dict.fromkeys(("heaviest", "total_weight", "retracted"), _UNINDEXED_NUMBER),
        **dict.fromkeys(("pending", "outbox", "sweeps"), _UNINDEXED_OBJECT),
    }


def build_message_properties() -> JsonObject:
    return {
        **_build_content_properties(MESSAGE_FIELDS, "additional_info", "content"),
        **dict.fromkeys(("head", "ancestors"), _KEYWORD),
        **dict.fromkeys(("born", "turn", "destroyed_time"), _LONG),
        "token": _UNINDEXED_TEXT,
        **dict.fromkeys(("result", "policy"), _UNINDEXED_OBJECT),
    }


def build_key_properties() -> JsonObject:
    return {
        **dict.fromkeys(("org", "user", "roles"), _KEYWORD),
        **dict.fromkeys(("name", "secret_hash", "backend_roles"), _UNINDEXED_TEXT),
        **dict.fromkeys(("created_time", "expires_time", "revoked_time"), _LONG),
        "settings_version": _UNINDEXED_OBJECT,
    }


def build_audit_properties() -> JsonObject:
    return {
        **dict.fromkeys(("trail", "action", "actor", "key_id", "org", "user", "target", "outcome"), _KEYWORD),
        "time": _LONG,
    }


def build_job_properties() -> JsonObject:
    return {
        **dict.fromkeys(("kind", "state"), _KEYWORD),
        **dict.fromkeys(("created_time", "leased_until"), _LONG),
        "details": _UNINDEXED_OBJECT,
    }
