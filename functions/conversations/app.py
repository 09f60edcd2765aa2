"""The conversation routes."""

from threadkeep.models.base import MEMORY_PATH
from threadkeep.models.replies import (
    Acknowledged,
    Conversation,
    ConversationCreated,
    ConversationPage,
    ConversationsCreated,
    Missing,
)
from threadkeep.models.requests import (
    ConversationChanges,
    ConversationListParameters,
    NewConversation,
    NewConversations,
    ScopeFilters,
)
from threadkeep.server.api import bulk
from threadkeep.server.api.binding import build_page_request
from threadkeep.server.api.router import Router
from threadkeep.server.api.serializers import serialize_conversation, serialize_conversation_page
from threadkeep.server.bootstrap import create_api_handler
from threadkeep.server.domain.roles import Action
from threadkeep.server.services import bulk_creation, conversations, search
from threadkeep.server.services.context import RequestContext

CONVERSATIONS_PATH = f"{MEMORY_PATH}/conversations"
CONVERSATION_PATH = f"{CONVERSATIONS_PATH}/{{conversation_id}}"

router = Router()
handler = create_api_handler(router)


@router.post(CONVERSATIONS_PATH, Action.CONVERSATION_CREATE)
def create_conversation(
    context: RequestContext, body: NewConversation, idempotency_key: str | None
) -> ConversationCreated:
    """Create a conversation. Its id is `scope.session`, or a new UUID."""
    requested_id = body.scope.session if body.scope else None
    conversation_id = conversations.create_conversation(context, requested_id, body.get_sent_fields(), idempotency_key)
    return {"conversation_id": conversation_id}


# The template routes this path as a conversation's, because `_bulk` is also a valid id.
@router.post(f"{CONVERSATIONS_PATH}/_bulk", Action.CONVERSATION_CREATE)
def create_conversations(
    context: RequestContext, query: ScopeFilters, body: NewConversations, idempotency_key: str | None
) -> ConversationsCreated:
    """Create up to 100 conversations with their messages, each all or nothing. Also needs `interaction_create`."""
    context.caller.require_permission(Action.INTERACTION_CREATE)
    requests = [bulk.parse_item(context, query, body, values) for values in body.conversations]
    return bulk.serialize_outcomes(bulk_creation.create_conversations(context, requests, idempotency_key))


@router.get(CONVERSATIONS_PATH, Action.CONVERSATION_LIST)
def list_conversations(context: RequestContext, query: ConversationListParameters) -> ConversationPage:
    """List the caller's conversations, most recently updated first."""
    page = search.list_conversations(context, build_page_request(query), query.sort)
    return serialize_conversation_page(page, context.scope)


@router.get(CONVERSATION_PATH, Action.CONVERSATION_GET)
def get_conversation(context: RequestContext, conversation_id: str) -> Conversation | Missing:
    """Fetch one conversation's metadata."""
    head = conversations.get_conversation(context, conversation_id)
    return serialize_conversation(head, context.scope) if head else Missing(found=False)


@router.put(CONVERSATION_PATH, Action.CONVERSATION_UPDATE)
def update_conversation(context: RequestContext, conversation_id: str, body: ConversationChanges) -> Acknowledged:
    """Replace a conversation's name, metadata or both."""
    conversations.update_conversation(context, conversation_id, body.get_sent_fields())
    return {"acknowledged": True}


@router.delete(CONVERSATION_PATH, Action.CONVERSATION_DELETE)
def delete_conversation(context: RequestContext, conversation_id: str) -> Acknowledged:
    """Delete a conversation, with its messages and traces."""
    conversations.delete_conversation(context, conversation_id)
    return {"acknowledged": True}
