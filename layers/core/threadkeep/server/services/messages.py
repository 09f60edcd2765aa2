"""Reading messages by id and in order."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import replace
from itertools import chain, islice

from threadkeep.server.domain.head import ConversationHead, iterate_descending
from threadkeep.server.domain.message import Message
from threadkeep.server.domain.pagination import INVALID_CURSOR_MESSAGE, PageItem, PageRequest, ResultPage, decode_cursor
from threadkeep.server.domain.roles import Action
from threadkeep.server.errors import BadRequestError, ConversationNotFoundError, UnavailableError
from threadkeep.server.services.context import RequestContext
from threadkeep.server.services.disclosure import disclose_documents, disclose_page
from threadkeep.server.storage.message_reader import MessageDocumentMissingError


def locate_message(
    context: RequestContext, message_id: str, *, include_retracted: bool = False
) -> tuple[ConversationHead, Message] | None:
    """Return the message's head, and the message as of that head. Neither is masked yet."""
    scope, storage = context.scope, context.storage
    for candidate in storage.messages.find_by_id(scope.owner, [message_id]):
        head = storage.conversations.find_head(scope, candidate.conversation_id)
        if head and head.incarnation == candidate.incarnation:
            message = storage.messages.reconcile_message(head, candidate)
            if message and (include_retracted or scope.includes_retracted or message.retracted_time is None):
                return head, message
    return None


def get_message(context: RequestContext, message_id: str) -> Message | None:
    located = locate_message(context, message_id)
    return disclose_documents(context, [located[1]], message_id)[0] if located else None


@contextmanager
def translate_missing_documents(context: RequestContext, head: ConversationHead) -> Iterator[None]:
    """Tell a conversation that was deleted after `head` was read from one that has lost a message."""
    try:
        yield
    except MessageDocumentMissingError:
        current = context.storage.conversations.find_head(context.scope, head.conversation_id)
        if current and current.incarnation == head.incarnation:
            raise UnavailableError("a message of this conversation is missing from its index") from None
        raise ConversationNotFoundError from None


def load_messages(context: RequestContext, head: ConversationHead, seqs: Sequence[int]) -> list[Message]:
    """They are not masked yet."""
    with translate_missing_documents(context, head):
        return context.storage.messages.get_by_seq(head, seqs)


def list_last_messages(context: RequestContext, head: ConversationHead, count: int) -> list[Message]:
    """Return the newest `count` visible messages as of `head`, newest first, as a list would."""
    context = context._replace(action=Action.INTERACTION_LIST)
    page = _build_page(context, head, PageRequest(count, order="desc"), include_retracted=False)
    return disclose_page(context, page, head.conversation_id).documents


def list_messages(context: RequestContext, conversation_id: str, page: PageRequest) -> ResultPage[Message]:
    """Oldest first by default, without traces."""
    head = context.storage.conversations.require_head(context.scope, conversation_id)
    result = _build_page(context, head, page, include_retracted=context.scope.includes_retracted)
    return disclose_page(context, result, conversation_id)


def _build_page(
    context: RequestContext, head: ConversationHead, page: PageRequest, *, include_retracted: bool
) -> ResultPage[Message]:
    order, ranges = page.order or "asc", head.get_visible_ranges(include_retracted=include_retracted)
    total = sum(map(len, ranges))
    if page.cursor:
        order, ranges = _resume_from_cursor(page.cursor, page, ranges)
    all_seqs = iterate_descending(ranges) if order == "desc" else chain.from_iterable(ranges)
    offset = min(page.offset, total)
    seqs = list(islice(all_seqs, offset, offset + page.size + 1))
    messages = load_messages(context, head, seqs[: page.size])
    if not include_retracted:
        # The page is as of its head, which a retraction can have followed.
        messages = [
            replace(message, retracted_time=None) if message.retracted_time else message for message in messages
        ]
    items = [PageItem(message, [order, message.seq]) for message in messages]
    return ResultPage(items, total, len(items) < len(seqs))


def _resume_from_cursor(cursor: str, page: PageRequest, ranges: list[range]) -> tuple[str, list[range]]:
    if page.offset:
        raise BadRequestError("from cannot be combined with cursor")
    match decode_cursor(cursor):
        case ["asc", int(last_seq)] if page.order != "desc":
            return "asc", [range(max(seqs.start, last_seq + 1), seqs.stop) for seqs in ranges]
        case ["desc", int(last_seq)] if page.order != "asc":
            return "desc", [range(seqs.start, min(seqs.stop, last_seq)) for seqs in ranges]
    raise BadRequestError(INVALID_CURSOR_MESSAGE)
