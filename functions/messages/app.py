"""The message routes. An agent's turn, which appends and reads the last messages, stays in this one function."""

from typing import cast

from threadkeep.models.base import MEMORY_PATH
from threadkeep.models.replies import (
    Acknowledged,
    Appended,
    Message,
    MessageCreated,
    MessagePage,
    MessagesCreated,
    Missing,
    Retracted,
)
from threadkeep.models.requests import AppendParameters, ListParameters, NewMessage, NewMessages, Retraction
from threadkeep.server.api.binding import build_page_request
from threadkeep.server.api.response_limits import count_within_limit
from threadkeep.server.api.router import Router
from threadkeep.server.api.serializers import omit_none, serialize_message, serialize_message_page
from threadkeep.server.bootstrap import create_api_handler
from threadkeep.server.domain.message import parse_message_id
from threadkeep.server.domain.pagination import clamp_page_size
from threadkeep.server.domain.roles import Action
from threadkeep.server.services import appends, message_updates, messages, search
from threadkeep.server.services.context import RequestContext

MESSAGES_PATH = f"{MEMORY_PATH}/conversations/{{conversation_id}}/messages"
MESSAGE_PATH = f"{MEMORY_PATH}/messages/{{message_id}}"

router = Router()
handler = create_api_handler(router)


def _append_messages(
    context: RequestContext,
    conversation_id: str,
    batch: list[NewMessage],
    idempotency_key: str | None,
    return_last: int | None,
) -> tuple[tuple[str, ...], Appended]:
    if return_last is not None:
        context.caller.require_permission(Action.INTERACTION_LIST)
    fields = [message.get_sent_fields() for message in batch]
    outcome = appends.append_messages(context, conversation_id, fields, idempotency_key)
    result = Appended(revision=outcome.revision)
    if return_last is not None:
        latest = messages.list_last_messages(context, outcome.head, clamp_page_size(return_last))
        items = [serialize_message(message, context.scope) for message in latest]
        result["messages"] = items[: count_within_limit(items)][::-1]
    return outcome.message_ids, result


@router.post(MESSAGES_PATH, Action.INTERACTION_CREATE)
def append_message(
    context: RequestContext,
    conversation_id: str,
    query: AppendParameters,
    body: NewMessage,
    idempotency_key: str | None,
) -> MessageCreated:
    """Append a message, or a trace of an earlier one."""
    (message_id,), result = _append_messages(context, conversation_id, [body], idempotency_key, query.return_last)
    _, seq = parse_message_id(message_id)
    return cast(MessageCreated, omit_none(interaction_id=message_id, seq=seq, **result))


@router.get(MESSAGES_PATH, Action.INTERACTION_LIST)
def list_messages(context: RequestContext, conversation_id: str, query: ListParameters) -> MessagePage:
    """List a conversation's messages, oldest first, without traces."""
    page = messages.list_messages(context, conversation_id, build_page_request(query))
    return serialize_message_page(page, context.scope)


@router.post(f"{MESSAGES_PATH}/_bulk", Action.INTERACTION_CREATE)
def append_messages(
    context: RequestContext,
    conversation_id: str,
    query: AppendParameters,
    body: NewMessages,
    idempotency_key: str | None,
) -> MessagesCreated:
    """Append up to 100 messages: all or nothing, and contiguous."""
    message_ids, result = _append_messages(context, conversation_id, body.messages, idempotency_key, query.return_last)
    return {"interaction_ids": list(message_ids), **result}


@router.post(f"{MESSAGES_PATH}/_retract", Action.INTERACTION_RETRACT)
def retract_messages(
    context: RequestContext, conversation_id: str, body: Retraction, idempotency_key: str | None
) -> Retracted:
    """Hide the last messages, or all, from lists and searches. They stay on record."""
    count, retracted = message_updates.retract_messages(context, conversation_id, body.last, idempotency_key)
    items = [serialize_message(message, context.scope) for message in retracted]
    return {"count": count, "messages": items[: count_within_limit(items)]} if body.last else {"count": count}


@router.get(MESSAGE_PATH, Action.INTERACTION_GET)
def get_message(context: RequestContext, message_id: str) -> Message | Missing:
    """Fetch one message or trace."""
    message = messages.get_message(context, message_id)
    return serialize_message(message, context.scope) if message else Missing(found=False)


@router.delete(MESSAGE_PATH, Action.INTERACTION_DESTROY)
def destroy_message(context: RequestContext, message_id: str) -> Acknowledged:
    """Destroy the content of a message and its traces, leaving markers."""
    message_updates.destroy_message(context, message_id)
    return {"acknowledged": True}


@router.get(f"{MESSAGE_PATH}/traces", Action.INTERACTION_TRACES)
def list_traces(context: RequestContext, message_id: str, query: ListParameters) -> MessagePage:
    """List a message's traces by `trace_number`."""
    return serialize_message_page(search.list_traces(context, message_id, build_page_request(query)), context.scope)
