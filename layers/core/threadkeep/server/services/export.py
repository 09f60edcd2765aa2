"""The export of one user's data."""

from threadkeep.server.domain.head import ConversationHead
from threadkeep.server.domain.message import Message
from threadkeep.server.domain.pagination import (
    INVALID_CURSOR_MESSAGE,
    PageItem,
    PageRequest,
    ResultPage,
    SearchPageRequest,
    decode_cursor,
    encode_cursor,
)
from threadkeep.server.errors import BadRequestError
from threadkeep.server.services import audit, search
from threadkeep.server.services.context import RequestContext

_CONVERSATIONS_PART, _MESSAGES_PART = "c", "m"


def export_user(context: RequestContext, page: PageRequest) -> ResultPage[ConversationHead | Message]:
    """Every conversation, then every message and trace: conversation by conversation, each in order."""
    part, *position = decode_cursor(page.cursor) if page.cursor else [_CONVERSATIONS_PART]
    if part not in (_CONVERSATIONS_PART, _MESSAGES_PART):
        raise BadRequestError(INVALID_CURSOR_MESSAGE)
    resumed = PageRequest(page.size, cursor=encode_cursor(position) if position else None, order="asc")
    audit.record_action(context.application, context.caller, context.action, context.scope.org, [context.scope.owner])
    # Both parts are always read, if only for their totals.
    if part == _CONVERSATIONS_PART:
        heads = search.list_conversations(context, resumed, "created_time")
        message_page = PageRequest(0 if heads.has_more else page.size - len(heads.items))
    else:
        heads = search.list_conversations(context, PageRequest(0), "created_time")._replace(has_more=False)
        message_page = resumed
    messages = search.search_messages(context, SearchPageRequest.for_list(message_page, "incarnation", "asc"))
    items = [
        PageItem[ConversationHead | Message](item.document, [name, *item.position])
        for name, part_items in ((_CONVERSATIONS_PART, heads.items), (_MESSAGES_PART, messages.items))
        for item in part_items
    ]
    return ResultPage(items, heads.total + messages.total, heads.has_more or messages.has_more)
