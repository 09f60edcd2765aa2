"""The search routes."""

from threadkeep.models.base import MEMORY_PATH, JsonObject
from threadkeep.models.replies import ConversationPage, MessagePage
from threadkeep.models.requests import SearchParameters
from threadkeep.server.api.router import Router
from threadkeep.server.api.serializers import HitSerializer, serialize_conversation_page, serialize_message_page
from threadkeep.server.bootstrap import create_api_handler
from threadkeep.server.domain.pagination import SearchPageRequest, clamp_page_size
from threadkeep.server.domain.roles import Action
from threadkeep.server.query.fields import CONVERSATION_FIELDS, MESSAGE_FIELDS, Fields
from threadkeep.server.services import search
from threadkeep.server.services.context import RequestContext
from threadkeep.server.services.search_queries import DEFAULT_SEARCH_SIZE, parse_search_body

router = Router()
handler = create_api_handler(router)


def _parse_request(
    context: RequestContext, query: SearchParameters, body: JsonObject, fields: Fields, tie_order: str
) -> tuple[SearchPageRequest, HitSerializer]:
    paging = query.model_dump(include={"start", "size", "cursor"}, by_alias=True, exclude_none=True)
    parsed = parse_search_body(context, body | paging, fields)
    return parsed.to_page_request(
        clamp_page_size(parsed.search.size, DEFAULT_SEARCH_SIZE), tie_order
    ), parsed.serialize_hit


@router.post(f"{MEMORY_PATH}/conversations/_search", Action.CONVERSATION_SEARCH)
def search_conversations(context: RequestContext, query: SearchParameters, body: JsonObject) -> ConversationPage:
    """Search the caller's conversations with the query DSL."""
    request, serialize_hit = _parse_request(context, query, body, CONVERSATION_FIELDS, tie_order="desc")
    return serialize_conversation_page(search.search_conversations(context, request), context.scope, serialize_hit)


@router.post(f"{MEMORY_PATH}/conversations/{{conversation_id}}/messages/_search", Action.INTERACTION_SEARCH)
def search_conversation_messages(
    context: RequestContext, conversation_id: str, query: SearchParameters, body: JsonObject
) -> MessagePage:
    """Search one conversation's messages and traces."""
    request, serialize_hit = _parse_request(context, query, body, MESSAGE_FIELDS, tie_order="asc")
    return serialize_message_page(
        search.search_messages(context, request, conversation_id), context.scope, serialize_hit
    )


@router.post(f"{MEMORY_PATH}/messages/_search", Action.INTERACTION_SEARCH)
def search_messages(context: RequestContext, query: SearchParameters, body: JsonObject) -> MessagePage:
    """Search the messages and traces of all the caller's conversations."""
    request, serialize_hit = _parse_request(context, query, body, MESSAGE_FIELDS, tie_order="asc")
    return serialize_message_page(search.search_messages(context, request), context.scope, serialize_hit)
