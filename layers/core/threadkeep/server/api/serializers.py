"""From typed documents to the API's response models."""

from collections.abc import Callable
from typing import Any, cast

import orjson

from threadkeep.models import replies
from threadkeep.models.base import JsonObject
from threadkeep.server.api.response_limits import count_within_limit
from threadkeep.server.domain.content import JSON_FIELDS
from threadkeep.server.domain.document import ContentDocument
from threadkeep.server.domain.head import ConversationHead
from threadkeep.server.domain.message import Message
from threadkeep.server.domain.pagination import PageItem, ResultPage, encode_cursor
from threadkeep.server.domain.scope import Scope

type HitSerializer = Callable[[PageItem[Any]], replies.Hit]


def omit_none(**fields: Any) -> Any:
    return {name: value for name, value in fields.items() if value is not None}


def _serialize_content(document: ContentDocument) -> JsonObject:
    # JSON is stored as text, which is sent as it is.
    return {field: orjson.Fragment(text) if field in JSON_FIELDS else text for field, text in document.content.items()}


def serialize_conversation(head: ConversationHead, scope: Scope) -> replies.Conversation:
    fields = omit_none(
        conversation_id=head.conversation_id,
        **_serialize_content(head),
        namespace=head.namespace,
        agent=head.agent,
        message_count=head.message_count,
        created_time=head.created_time,
        updated_time=head.updated_time,
        user=head.user if scope.includes_retracted else None,
    )
    return cast(replies.Conversation, fields)


def serialize_message(message: Message, scope: Scope) -> replies.Message:
    fields: JsonObject = {"id": message.id, "conversation_id": message.conversation_id}
    if message.seq is None:
        fields |= {"parent_interaction_id": message.parent_id, "trace_number": message.trace_number}
    else:
        fields["seq"] = message.seq
    fields |= _serialize_content(message)
    fields["created_time"] = message.created_time
    if message.retracted_time is not None:
        fields["retracted_time"] = message.retracted_time
    if message.destroyed_time is not None:
        fields["destroyed_time"] = message.destroyed_time
    if scope.includes_retracted:
        fields["user"] = message.user
    return cast(replies.Message, fields)


def serialize_page[Document](
    page: ResultPage[Document],
    serialize_document: Callable[[Document], Any],
    serialize_hit: HitSerializer | None = None,
) -> tuple[replies.Page, list[Any]]:
    """Return the page's counts and cursor, and as many of its serialized items as fit a response."""
    items = [serialize_document(item.document) for item in page.items]
    if serialize_hit:
        items = [fields | serialize_hit(item) for fields, item in zip(items, page.items, strict=True)]
    items = items[: count_within_limit(items)]
    counts: replies.Page = {"count": len(items), "total": page.total}
    if items and (page.has_more or len(items) < len(page.items)):
        counts["next_cursor"] = encode_cursor(page.items[len(items) - 1].position)
    return counts, items


def serialize_conversation_page(
    page: ResultPage[ConversationHead], scope: Scope, serialize_hit: HitSerializer | None = None
) -> replies.ConversationPage:
    counts, items = serialize_page(page, lambda head: serialize_conversation(head, scope), serialize_hit)
    return {**counts, "conversations": items}


def serialize_message_page(
    page: ResultPage[Message], scope: Scope, serialize_hit: HitSerializer | None = None
) -> replies.MessagePage:
    counts, items = serialize_page(page, lambda message: serialize_message(message, scope), serialize_hit)
    return {**counts, "messages": items}
