"""Appending messages and traces."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from threadkeep.server.domain.commit import Commit
from threadkeep.server.domain.content import Content, build_content, check_content_size, parse_content
from threadkeep.server.domain.head import ConversationHead
from threadkeep.server.domain.message import AppendResult, IdempotencyRecord, Message
from threadkeep.server.errors import IdempotencyConflictError, NotFoundError
from threadkeep.server.redaction.opaque_values import upcast_content
from threadkeep.server.redaction.policy import RedactionPolicy
from threadkeep.server.services.context import RequestContext
from threadkeep.server.services.messages import translate_missing_documents
from threadkeep.server.storage.conversation_store import IdempotentRequest

_EDITABLE_FIELDS = ("response", "additional_info")


class PreparedMessage(NamedTuple):
    sent_content: Content
    redacted_content: Content
    parent_id: str | None
    trace_number: int | None

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any], policy: RedactionPolicy) -> Self:
        content = upcast_content(build_content(fields), tokens_only=False)
        check_content_size(content)
        return cls(
            content, policy.redact_content(content), fields.get("parent_interaction_id"), fields.get("trace_number")
        )


class AppendOutcome(NamedTuple):
    message_ids: tuple[str, ...]
    revision: int
    """The number of the commit that added them."""
    head: ConversationHead
    """As of that commit or, for a repeat, as it is now."""


def append_messages(
    context: RequestContext,
    conversation_id: str,
    messages: Sequence[Mapping[str, Any]],
    idempotency_key: str | None,
    *,
    require_parents: bool = True,
) -> AppendOutcome:
    """Append `messages` atomically and contiguously."""
    prepared = [PreparedMessage.from_fields(fields, context.policy) for fields in messages]
    parent_ids = sorted({message.parent_id for message in prepared if message.parent_id})

    def build_commit(commit: Commit) -> tuple[AppendResult, int]:
        parents = _load_parents(context, commit.head, parent_ids)
        if require_parents and len(parents) < len(parent_ids):
            raise NotFoundError("parent_interaction_id: no such message in this conversation")
        max_numbers = context.storage.messages.get_max_trace_numbers(commit.head, parent_ids)
        added = [_add_to_commit(commit, message, parents, max_numbers) for message in prepared]
        if last_message := next((message for message in reversed(added) if message.seq), None):
            commit.head.update_preview(last_message)
        commit.head.updated_time = commit.time
        result = AppendResult(tuple(message.id for message in added))
        if idempotency_key:
            commit.add_idempotency_record(idempotency_key, result)
        return result, commit.head.commit_count

    def replay_request(head: ConversationHead, record: IdempotencyRecord) -> tuple[AppendResult, int]:
        return replay_append(context, prepared, head, record), record.commit_number or 0

    request = IdempotentRequest(idempotency_key, replay_request) if idempotency_key else None
    # A trace's parent and counter are read from the index.
    head, (result, revision) = context.storage.conversations.update(
        context.scope, conversation_id, context.policy, build_commit, request, may_defer=not parent_ids
    )
    return AppendOutcome(result.message_ids, revision, head)


def _add_to_commit(
    commit: Commit, message: PreparedMessage, parents: Mapping[str, Message], max_numbers: dict[str, int]
) -> Message:
    if (parent_id := message.parent_id) is None:
        return commit.add_message(message.redacted_content)
    number = max_numbers[parent_id] + 1 if message.trace_number is None else message.trace_number
    max_numbers[parent_id] = max(max_numbers[parent_id], number)
    return commit.add_trace(message.redacted_content, parent_id, parents.get(parent_id), number, max_numbers[parent_id])


def _load_parents(context: RequestContext, head: ConversationHead, parent_ids: Sequence[str]) -> dict[str, Message]:
    stored = context.storage.messages.find_by_id(head.user, parent_ids, head.incarnation)
    parents = {message.id: head.apply_deferred_updates(message) for message in stored}
    if any(parent.retracted_time or parent.destroyed_time for parent in parents.values()):
        raise NotFoundError("parent_interaction_id: that message has been retracted or destroyed")
    return parents


def replay_append(
    context: RequestContext, prepared: Sequence[PreparedMessage], head: ConversationHead, record: IdempotencyRecord
) -> AppendResult:
    """Compare a repeat with its messages as a reader now sees them, so the response reveals no removed text."""
    result = record.result
    if not isinstance(result, AppendResult) or len(result.message_ids) != len(prepared):
        raise IdempotencyConflictError
    repeats = iter(prepared)
    with translate_missing_documents(context, head):
        for batch in context.storage.messages.iterate_by_id(head, result.message_ids):
            if not all(_is_repeat(next(repeats), message, record, context.policy) for message in batch):
                raise IdempotencyConflictError
    return result


def _is_repeat(repeat: PreparedMessage, stored: Message, record: IdempotencyRecord, policy: RedactionPolicy) -> bool:
    if repeat.parent_id != stored.parent_id or repeat.trace_number not in (None, stored.trace_number):
        return False
    if stored.destroyed_time:
        return True

    def omit_edited_fields(content: Content) -> Content:
        return {name: text for name, text in content.items() if not (stored.edit_count and name in _EDITABLE_FIELDS)}

    visible = omit_edited_fields(policy.mask_document(stored).content)
    if parse_content(omit_edited_fields(repeat.redacted_content)) == parse_content(visible):
        return True
    if record.policy_hash == stored.policy_hash == policy.hash:
        return False
    # This loads the detectors, which an org without a profile otherwise never does.
    from threadkeep.server.redaction.comparison import could_redact_to

    return could_redact_to(omit_edited_fields(repeat.sent_content), visible, policy)
