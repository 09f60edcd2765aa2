"""Conversations and messages in ML Commons' shapes, as of its releases 2.19 to 3.2."""

from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING

from threadkeep.models.base import EPOCH, JsonObject
from threadkeep.models.migration import LEGACY_MEMORY_INDEX, LEGACY_MESSAGE_INDEX
from threadkeep.models.strict_json import load_json
from threadkeep.server.api.response import Response
from threadkeep.server.domain.content import extract_content_text
from threadkeep.server.domain.head import ConversationHead
from threadkeep.server.domain.message import Message
from threadkeep.server.domain.pagination import PageItem, PageRequest, ResultPage
from threadkeep.server.errors import TooLargeError

from .formatting import LegacyResponseFormatter
from .requests import TEXT_FIELDS

if TYPE_CHECKING:
    from threadkeep.server.services.search_queries import ParsedSearch


def _format_time(epoch_ms: int) -> str:
    return (EPOCH + timedelta(milliseconds=epoch_ms)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _format_create_time(document: ConversationHead | Message) -> str:
    """A migrated document keeps its time as it was written, to the nanosecond."""
    return (document.import_state and document.import_state.create_time) or _format_time(document.created_time)


def _format_updated_time(head: ConversationHead) -> str:
    imported = head.import_state
    if imported and imported.updated_time and imported.updated_ms == head.updated_time:
        return imported.updated_time
    return _format_time(head.updated_time)


def _serialize_metadata(document: ConversationHead | Message) -> JsonObject:
    text = document.content.get("additional_info")
    return {"additional_info": load_json(text)} if text else {}


def serialize_memory(head: ConversationHead) -> JsonObject:
    return {
        "memory_id": head.conversation_id,
        "create_time": _format_create_time(head),
        "updated_time": _format_updated_time(head),
        "name": head.content.get("name", ""),
        "user": head.user,
        **_serialize_metadata(head),
    }


def _serialize_text_fields(message: Message) -> JsonObject:
    content = message.content
    if "content" in content:
        # This API has no roles, and its readers should still see what was said.
        field = "input" if content.get("role") == "user" else "response"
        content = {field: extract_content_text(content["content"])} | content
    return {field: content[field] for field in TEXT_FIELDS if content.get(field, "").strip()}


def _serialize_trace_fields(message: Message) -> JsonObject:
    return {"parent_message_id": message.parent_id, "trace_number": message.trace_number}


def serialize_message(message: Message) -> JsonObject:
    return {
        "memory_id": message.conversation_id,
        "message_id": message.id,
        "create_time": _format_create_time(message),
        **_serialize_text_fields(message),
        **_serialize_metadata(message),
        **(_serialize_trace_fields(message) if message.parent_id else {}),
    }


def build_list[Document](
    formatter: LegacyResponseFormatter,
    key: str,
    page: ResultPage[Document],
    serialize: Callable[[Document], JsonObject],
    request: PageRequest,
) -> Response:
    items = formatter.truncate_to_limit([serialize(document) for document in page.documents])
    # As in ML Commons, a full page has a token even when nothing follows it.
    has_token = len(items) == request.size or page.has_more or len(items) < len(page.items)
    return formatter.build_response({key: items} | ({"next_token": request.offset + len(items)} if has_token else {}))


def _build_document_metadata(index: str, document_id: str, version: int) -> JsonObject:
    # OpenSearch's own sequence numbers would tell a caller how much other users write.
    return {"_index": index, "_id": document_id, "_version": version, "_seq_no": version - 1, "_primary_term": 1}


def build_update_result(index: str, document_id: str, version: int) -> JsonObject:
    result = {"result": "updated", "forced_refresh": True, "_shards": {"total": 1, "successful": 1, "failed": 0}}
    return _build_document_metadata(index, document_id, version) | result


def _serialize_hit[Document: (ConversationHead, Message)](item: PageItem[Document], parsed: ParsedSearch) -> JsonObject:
    document = item.document
    if isinstance(document, ConversationHead):
        metadata = _build_document_metadata(LEGACY_MEMORY_INDEX, document.conversation_id, document.commit_count)
        source = {key: value for key, value in serialize_memory(document).items() if key not in ("memory_id", "name")}
        source |= {
            field: document.content[field] for field in ("name", "application_type") if field in document.content
        }
    else:
        metadata = _build_document_metadata(LEGACY_MESSAGE_INDEX, document.id, document.edit_count + 1)
        source = {key: value for key, value in serialize_message(document).items() if key != "message_id"}
        source |= _serialize_trace_fields(document)
    source = parsed.search.source_filter.apply(source)
    return {**metadata, "_score": (item.hit or {})["_score"], "_source": source, **parsed.serialize_hit(item)}


def build_search_result[Document: (ConversationHead, Message)](
    formatter: LegacyResponseFormatter, page: ResultPage[Document], size: int, parsed: ParsedSearch
) -> Response:
    hits = [_serialize_hit(item, parsed) for item in page.items]
    # This response has no way to say that it is incomplete.
    if len(formatter.truncate_to_limit(hits)) < len(hits) or (page.has_more and len(hits) < size):
        raise TooLargeError("the hits would not fit in one response: ask for a smaller size")
    max_score = max((hit["_score"] for hit in hits if hit["_score"] is not None), default=None)
    return formatter.build_response(
        {
            "took": formatter.elapsed_ms,
            "timed_out": False,
            "_shards": {"total": 1, "successful": 1, "skipped": 0, "failed": 0},
            "hits": {"total": {"value": page.total, "relation": "eq"}, "max_score": max_score, "hits": hits},
        }
    )
