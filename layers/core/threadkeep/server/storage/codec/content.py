"""The stored form of content, and the search fields and sizes that are derived from it."""

import json

import orjson

from threadkeep.models.base import JsonObject
from threadkeep.server.domain.content import Content, extract_content_text
from threadkeep.server.domain.document import ContentDocument
from threadkeep.server.errors import TooLargeError
from threadkeep.server.query.metadata_index import build_index_entries
from threadkeep.server.storage.codec.base import build_key_map

CONTENT_DOCUMENT_KEYS = build_key_map(
    *("user", "conversation_id", "incarnation", "namespace", "agent", "created_time", "fingerprint"),
    document_id="key",
    policy_hash="stamp",
    source_bytes="bytes",
    indexed_bytes="weight",
)
IMPORT_STATE_KEYS = build_key_map("create_time", source_version="edition", policy_hash="stamp", import_count="copies")
SEARCH_FIELDS = ("info", "content_text")

# Small instance types reject a request above 10 MiB. Indexing can make `additional_info` some 30 times longer.
_MAX_INDEXED_BYTES = 9 << 20
_MAX_UNCHECKED_METADATA_LENGTH = 100 << 10


def encode_content(document: ContentDocument, source: JsonObject) -> JsonObject:
    """Add the content of `document` to `source`, and return that."""
    source |= document.content
    if document.stored_content is not None:
        source["original"], source["masked"] = document.stored_content, True
    if document.edit_count:
        source["edits"] = document.edit_count
    return source


def decode_content(source: JsonObject, fields: tuple[str, ...]) -> Content:
    return {field: source[field] for field in fields if field in source}


def set_sizes(document: ContentDocument, source: JsonObject) -> None:
    """Measure `source`, which is `document` encoded without an outbox, and store its sizes in both."""
    document.source_bytes = source["bytes"] = len(orjson.dumps(source))
    search_field_bytes = len(source.get("content", "")) + 6 * len(source.get("additional_info", ""))
    copy_count = 2 if "original" in source else 1
    document.indexed_bytes = source["weight"] = document.source_bytes + search_field_bytes * copy_count


def add_search_fields(source: JsonObject) -> JsonObject:
    derived: JsonObject = {}
    if "additional_info" in source:
        derived["info"] = build_index_entries(json.loads(source["additional_info"]))
    if "content" in source:
        derived["content_text"] = extract_content_text(source["content"])
    if "original" in source:
        derived["original"] = add_search_fields(source["original"])
    return source | derived


def check_indexable(document: ContentDocument) -> None:
    """Raises `TooLargeError` if the search fields would make the document too large to send."""
    if len(document.content.get("additional_info", "")) <= _MAX_UNCHECKED_METADATA_LENGTH:
        return
    if len(orjson.dumps(add_search_fields(encode_content(document, {})))) > _MAX_INDEXED_BYTES:
        raise TooLargeError("additional_info: too many values to index: join some into text, or send them as content")
