"""The items of a bulk creation: each is validated, scoped and reported separately."""

from collections.abc import Sequence
from typing import cast

from threadkeep.models.replies import ConversationsCreated, ConversationWithMessagesCreated, Error
from threadkeep.models.requests import NewConversations, NewConversationWithMessages, ScopeFilters
from threadkeep.server.api.binding import merge_scopes
from threadkeep.server.api.validation import validate_model
from threadkeep.server.auth.authorization import authorize_scope
from threadkeep.server.errors import BadRequestError, ThreadkeepError, TooLargeError
from threadkeep.server.services.bulk_creation import ConversationRequest, Outcome
from threadkeep.server.services.context import RequestContext


def parse_item(
    context: RequestContext, query: ScopeFilters, body: NewConversations, values: object
) -> ConversationRequest | ThreadkeepError:
    """Raises `ForbiddenError` if it names another org or user, so that the denial is logged like any other."""
    if not isinstance(values, dict):
        return BadRequestError("a conversation must be a JSON object")
    try:
        item = validate_model(NewConversationWithMessages, values)
        requested, conversation_id = merge_scopes(query, [body, item, *item.messages], {})
    except (BadRequestError, TooLargeError) as error:
        return error
    scope = authorize_scope(context.caller, context.action, **requested)
    messages = [message.get_sent_fields() for message in item.messages]
    return ConversationRequest(scope, conversation_id, item.get_sent_fields(), messages, item.idempotency_key)


def serialize_outcomes(outcomes: Sequence[Outcome]) -> ConversationsCreated:
    has_errors = any(isinstance(outcome, ThreadkeepError) for outcome in outcomes)
    return {"errors": has_errors, "conversations": [_serialize_outcome(outcome) for outcome in outcomes]}


def _serialize_outcome(outcome: Outcome) -> ConversationWithMessagesCreated | Error:
    if isinstance(outcome, ThreadkeepError):
        return cast(Error, outcome.to_envelope())
    conversation_id, message_ids, revision = outcome
    return {"conversation_id": conversation_id, "interaction_ids": list(message_ids), "revision": revision}
