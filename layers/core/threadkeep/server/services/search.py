"""Lists and searches of conversations, messages and traces."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadkeep.server.domain.head import ConversationHead
from threadkeep.server.domain.message import Message
from threadkeep.server.domain.pagination import PageRequest, ResultPage, SearchPageRequest
from threadkeep.server.errors import MessageNotFoundError
from threadkeep.server.redaction.policy import RedactionPolicy
from threadkeep.server.services.context import RequestContext
from threadkeep.server.services.disclosure import disclose_page
from threadkeep.server.services.messages import locate_message
from threadkeep.server.storage.conversation_search import MaskingIncompleteError


def list_conversations(
    context: RequestContext, page: PageRequest, sort_field: str = "updated_time"
) -> ResultPage[ConversationHead]:
    """Newest first by default."""
    return search_conversations(context, SearchPageRequest.for_list(page, sort_field, "desc"))


def search_conversations(context: RequestContext, request: SearchPageRequest) -> ResultPage[ConversationHead]:
    with _require_masking(context, request) as policy:
        page = context.storage.search.search_conversations(context.scope, request, policy)
    return disclose_page(context, page, None, is_search=request.query is not None)


def search_messages(
    context: RequestContext, request: SearchPageRequest, conversation_id: str | None = None
) -> ResultPage[Message]:
    """Search the messages and traces of one conversation, or by default of all."""
    storage = context.storage
    head = storage.conversations.require_head(context.scope, conversation_id) if conversation_id else None
    with _require_masking(context, request) as policy:
        page = storage.search.search_messages(context.scope, request, policy, head)
    return disclose_page(context, page, conversation_id, is_search=request.query is not None)


def list_traces(context: RequestContext, message_id: str, page: PageRequest) -> ResultPage[Message]:
    located = locate_message(context, message_id)
    if located is None:
        raise MessageNotFoundError
    request = SearchPageRequest.for_list(page, "trace_number", "asc")
    traces = context.storage.search.search_messages(context.scope, request, None, located[0], parent_id=message_id)
    return disclose_page(context, traces, message_id)


@contextmanager
def _require_masking(context: RequestContext, request: SearchPageRequest) -> Iterator[RedactionPolicy | None]:
    """Yield the policy that the searched documents must be under, if a query could otherwise confirm a masked value."""
    try:
        yield context.policy if request.query is not None and not context.reads_unmasked else None
    except MaskingIncompleteError:
        # A change of settings has started the job already, but a change of the stack or of the detectors has not.
        from threadkeep.server.services.redaction_jobs import ensure_masking_job

        ensure_masking_job(context.application, context.scope.org)
        raise
