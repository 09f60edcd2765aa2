"""The fields that a caller may search, and how OpenSearch indexes them. No other field can be reached."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

METADATA_FIELD = "additional_info"
# Lucene rejects a term over 32,766 bytes.
MAX_KEYWORD_LENGTH = 8191
MAX_PREFIX_LENGTH = 12

# BM25 without its IDF term, and with a fixed average length: both come from the whole shard, other users included.
_PER_DOCUMENT_SCORE_SCRIPT = "return query.boost * 2.2 * doc.freq / (doc.freq + 0.3 + 0.9 * doc.length / 50.0);"

INDEX_SETTINGS: dict[str, Any] = {
    "similarity": {"default": {"type": "scripted", "script": {"source": _PER_DOCUMENT_SCORE_SCRIPT}}},
    "analysis": {
        "analyzer": {"word_starts": {"tokenizer": "standard", "filter": ["lowercase", "word_starts"]}},
        "filter": {
            "word_starts": {
                "type": "edge_ngram",
                "min_gram": 1,
                "max_gram": MAX_PREFIX_LENGTH,
                "preserve_original": True,
            }
        },
    },
    # Both are beyond what a message of the largest size can hold, even once redaction has lengthened it.
    "mapping.nested_objects.limit": 1_000_000,
    "highlight.max_analyzed_offset": 16_000_000,
}

# OpenSearch completes a phrase's last word from the shard's first 50 terms, which other users can fill, or from all of
# them, which can exhaust its heap. With word prefixes indexed, there is nothing to complete.
_PREFIX_SUBFIELD = {
    "starts": {"type": "text", "analyzer": "word_starts", "search_analyzer": "standard", "norms": False}
}
_KEYWORD = {"type": "keyword", "ignore_above": MAX_KEYWORD_LENGTH, "similarity": "boolean"}
_DATE = {"type": "date"}
_MAPPINGS: dict[str, dict[str, Any]] = {
    "text": {"type": "text", "fields": _PREFIX_SUBFIELD},
    "keyword": _KEYWORD,
    "date": _DATE,
    "long": {"type": "long"},
    "info": {
        "type": "nested",
        "properties": {
            "key": {**_KEYWORD, "doc_values": False},
            "text": {"type": "text", "fields": {**_PREFIX_SUBFIELD, "keyword": {**_KEYWORD, "doc_values": False}}},
            "rank": _KEYWORD,
            "date": {**_DATE, "doc_values": False},
        },
    },
}
_REDACTABLE = frozenset(
    {"name", "preview", "application_type", "role", "origin"}
    | {"input", "prompt_template", "response", "content_text", "info"}
)


class Field(NamedTuple):
    index_field: str
    type: Literal["text", "keyword", "date", "long", "info"]
    has_keyword: bool = False


class Fields:
    """One view of an index: public names, and the index fields that they map to. `_id` is the public id."""

    def __init__(self, by_name: Mapping[str, Field]) -> None:
        self.by_name = by_name
        self._public_names = {field.index_field: name for name, field in by_name.items() if name != "_id"}

    def build_mappings(self) -> dict[str, Any]:
        """OpenSearch's `properties` for these fields."""
        return {field.index_field: _build_mapping(field) for field in self.by_name.values()}

    def build_redactable_mappings(self) -> dict[str, Any]:
        """The `properties` of the object that `with_prefix` names."""
        return {name: mapping for name, mapping in self.build_mappings().items() if name in _REDACTABLE}

    def with_prefix(self, prefix: str) -> Fields:
        """The same view, with the redactable fields read from the object `prefix`."""
        return Fields(
            {
                name: field._replace(index_field=f"{prefix}.{field.index_field}")
                if field.index_field in _REDACTABLE
                else field
                for name, field in self.by_name.items()
            }
        )

    def get_public_name(self, index_field: str) -> str:
        if index_field.endswith(".keyword"):
            return self._public_names[index_field.removesuffix(".keyword")] + ".keyword"
        return self._public_names[index_field]


def _build_mapping(field: Field) -> dict[str, Any]:
    mapping = _MAPPINGS[field.type]
    return {**mapping, "fields": {**_PREFIX_SUBFIELD, "keyword": _KEYWORD}} if field.has_keyword else dict(mapping)


def _build_fields(type: Literal["text", "keyword", "date", "long"], *names: str) -> dict[str, Field]:
    return {name: Field(name, type) for name in names}


def _build_view(fields: Fields, *included: str, **renamed: str) -> Fields:
    names = {name: name for name in ("_id", METADATA_FIELD, *included)} | renamed
    return Fields({name: fields.by_name[source] for name, source in names.items()})


CONVERSATION_FIELDS = Fields(
    {
        "_id": Field("conversation_id", "keyword"),
        **_build_fields("keyword", "conversation_id", "user", "namespace", "agent", "application_type"),
        "name": Field("name", "text", has_keyword=True),
        **_build_fields("text", "preview"),
        **_build_fields("date", "created_time", "updated_time"),
        **_build_fields("long", "message_count"),
        METADATA_FIELD: Field("info", "info"),
    }
)
MESSAGE_FIELDS = Fields(
    {
        "_id": Field("id", "keyword"),
        **_build_fields("keyword", "id", "conversation_id", "user", "namespace", "agent"),
        **_build_fields("keyword", "role", "origin", "parent_interaction_id"),
        **_build_fields("long", "seq", "trace_number"),
        **_build_fields("text", "input", "prompt_template", "response"),
        "content": Field("content_text", "text"),
        **_build_fields("date", "created_time", "retracted_time"),
        METADATA_FIELD: Field("info", "info"),
    }
)
LEGACY_MEMORY_FIELDS = _build_view(
    CONVERSATION_FIELDS,
    *("name", "user", "application_type", "updated_time"),
    memory_id="conversation_id",
    create_time="created_time",
)
LEGACY_MESSAGE_FIELDS = _build_view(
    MESSAGE_FIELDS,
    *("trace_number", "input", "prompt_template", "response", "origin"),
    message_id="id",
    memory_id="conversation_id",
    parent_message_id="parent_interaction_id",
    create_time="created_time",
)
