"""Changing messages that are already stored: retracting, editing and destroying. Each is audited."""

import secrets
from collections.abc import Callable, Mapping
from typing import Any

from threadkeep.server.domain.commit import Commit
from threadkeep.server.domain.hashing import compute_digest
from threadkeep.server.domain.head import ConversationHead, DestroyTraces
from threadkeep.server.domain.message import IdempotencyRecord, Message, RetractionResult
from threadkeep.server.errors import ConversationNotFoundError, IdempotencyConflictError, MessageNotFoundError
from threadkeep.server.services import audit
from threadkeep.server.services.content_edits import apply_edit
from threadkeep.server.services.context import RequestContext
from threadkeep.server.services.disclosure import disclose_documents
from threadkeep.server.services.messages import load_messages, locate_message
from threadkeep.server.storage.conversation_store import IdempotentRequest


def retract_messages(
    context: RequestContext, conversation_id: str, last_count: int | None, idempotency_key: str | None
) -> tuple[int, list[Message]]:
    """Hide the last `last_count` messages, or all. Return how many, and with `last_count`, the messages."""
    store = context.storage.conversations
    # A retraction adds no message, so only an idempotency record can tell whether a lost commit applied.
    key = idempotency_key or secrets.token_hex()
    fingerprint = compute_digest(key, ["retract", last_count])
    base: ConversationHead | None = None

    def replay_request(head: ConversationHead, record: IdempotencyRecord) -> RetractionResult:
        nonlocal base
        base = head
        if isinstance(record.result, RetractionResult) and record.result.fingerprint == fingerprint:
            return record.result
        raise IdempotencyConflictError

    with audit.audit_scoped_change(context, conversation_id) as record_intent:

        def build_commit(commit: Commit) -> RetractionResult:
            nonlocal base
            head, base = commit.head, commit.base
            seqs = head.get_latest_seqs(last_count)[::-1] if last_count else []
            result = RetractionResult(len(seqs) if last_count else head.message_count, tuple(seqs), fingerprint)
            record_intent()
            if result.count:
                head.retract_from(seqs[0] if last_count else 0, commit.time)
                latest = load_messages(context, base, head.get_latest_seqs(1))
                head.update_preview(context.policy.mask_document(latest[0]) if latest else None)
            commit.add_idempotency_record(key, result)
            return result

        # While it is pending, a retraction of all would also hide later legacy traces that have no parent.
        head, result = store.update(
            context.scope,
            conversation_id,
            context.policy,
            build_commit,
            IdempotentRequest(key, replay_request),
            may_defer=bool(last_count),
        )
    # The head before the commit still has the messages in its tail.
    retracted = map(head.apply_deferred_updates, load_messages(context, base or head, result.seqs))
    messages = disclose_documents(context, list(retracted), conversation_id) if last_count else []
    if not head.outbox.is_deferred:
        store.reconcile_conversations([head.document_id])
    return result.count, messages


def edit_message(context: RequestContext, message_id: str, changes: Mapping[str, Any]) -> int:
    """The legacy API's update. Return the message's edit count."""

    def build_edited(commit: Commit, message: Message) -> Message:
        if message.destroyed_time:
            raise MessageNotFoundError
        return apply_edit(message, changes, context.policy, merge_metadata=True)

    return _replace_message(context, message_id, build_edited, include_retracted=False).edit_count


def destroy_message(context: RequestContext, message_id: str) -> None:
    """Remove the content of a message and of its traces."""

    def build_destroyed(commit: Commit, message: Message) -> Message:
        commit.head.add_deferred_update(DestroyTraces(message_id, commit.time), commit.time)
        destroyed = message.to_destroyed(message.destroyed_time or commit.time)
        destroyed.edit_count += 1
        return destroyed

    message = _replace_message(context, message_id, build_destroyed, include_retracted=True)
    context.storage.conversations.reconcile_conversations([message.head_id])


def _replace_message(
    context: RequestContext,
    message_id: str,
    build_replacement: Callable[[Commit, Message], Message],
    *,
    include_retracted: bool,
) -> Message:
    def require_message() -> Message:
        if located := locate_message(context, message_id, include_retracted=include_retracted):
            return located[1]
        raise MessageNotFoundError

    with audit.audit_scoped_change(context, message_id) as record_intent:

        def build_commit(commit: Commit) -> Message:
            # Read after the head that the commit will compare against, so that no other edit can be lost.
            message = commit.put_document(build_replacement(commit, require_message()))
            record_intent()
            if [message.seq] == commit.head.get_latest_seqs(1):
                commit.head.update_preview(message)
            return message

        conversation_id = require_message().conversation_id
        try:
            return context.storage.conversations.update(context.scope, conversation_id, context.policy, build_commit)[1]
        except ConversationNotFoundError:
            raise MessageNotFoundError from None
