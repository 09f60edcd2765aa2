"""Creating, reading, updating and deleting a conversation."""

import uuid
from collections.abc import Callable, Mapping
from typing import Any

from threadkeep.server.domain.commit import Commit
from threadkeep.server.domain.content import Content, build_content, check_content_size, parse_content
from threadkeep.server.domain.hashing import compute_digest
from threadkeep.server.domain.head import ConversationHead
from threadkeep.server.domain.scope import Scope
from threadkeep.server.errors import ConflictError, IdempotencyConflictError, IndexNotFoundError
from threadkeep.server.redaction.policy import RedactionPolicy
from threadkeep.server.services import audit
from threadkeep.server.services.content_edits import apply_edit
from threadkeep.server.services.context import RequestContext
from threadkeep.server.services.disclosure import disclose_documents


def create_conversation(
    context: RequestContext, conversation_id: str | None, fields: Mapping[str, Any], idempotency_key: str | None
) -> str:
    """Return the conversation's id. Repeating a create succeeds; a different one with the same id is a conflict."""
    scope, policy, store = context.scope, context.policy, context.storage.conversations
    content = prepare_content(fields, policy)
    created_id = conversation_id or generate_conversation_id(scope, idempotency_key)

    def write_conversation() -> ConversationHead | None:
        reserve_idempotency_key(context, created_id, idempotency_key)
        return store.create(scope, created_id, policy, lambda commit: set_initial_content(commit, content))

    existing = run_with_org_indices(context, write_conversation)
    if existing and not is_repeated_create(existing, scope, content, policy):
        raise build_conflict_error(has_requested_id=conversation_id is not None)
    return created_id


def prepare_content(fields: Mapping[str, Any], policy: RedactionPolicy) -> Content:
    """Return a new conversation's own content, redacted. Raises `TooLargeError`."""
    content = build_content(fields)
    check_content_size(content)
    return policy.redact_content(content)


def generate_conversation_id(scope: Scope, idempotency_key: str | None) -> str:
    if idempotency_key is None:
        return str(uuid.uuid4())
    # Derived from the key, so that a repeat arrives at the same conversation.
    return str(uuid.UUID(compute_digest(scope.org, scope.owner, idempotency_key)[:32], version=4))


def run_with_org_indices[Result](context: RequestContext, write: Callable[[], Result]) -> Result:
    """If the org has no indices yet, create them and call `write` again."""
    try:
        return write()
    except IndexNotFoundError:
        context.application.repositories.create_org_indices(context.scope.org)
        return write()


def reserve_idempotency_key(context: RequestContext, conversation_id: str, idempotency_key: str | None) -> None:
    store = context.storage.conversations
    if idempotency_key and not store.reserve_idempotency_key(context.scope, conversation_id, idempotency_key):
        raise IdempotencyConflictError


def set_initial_content(commit: Commit, content: Content) -> None:
    """`content` must be redacted."""
    head = commit.head
    head.content, head.fingerprint = content, _compute_fingerprint(head.namespace, head.agent, content)


def is_repeated_create(existing: ConversationHead, scope: Scope, content: Content, policy: RedactionPolicy) -> bool:
    """`content` must be redacted."""
    # The conversation may have been renamed since, or the policy changed.
    return _compute_fingerprint(scope.namespace, scope.agent, content) in (
        existing.fingerprint,
        _compute_fingerprint(existing.namespace, existing.agent, policy.mask_document(existing).content),
    )


def build_conflict_error(*, has_requested_id: bool) -> ConflictError:
    if has_requested_id:
        return ConflictError("scope.session: a different conversation with this id exists")
    return IdempotencyConflictError()


def _compute_fingerprint(namespace: str | None, agent: str | None, content: Content) -> str:
    return compute_digest(namespace, agent, parse_content(content))


def get_conversation(context: RequestContext, conversation_id: str) -> ConversationHead | None:
    head = context.storage.conversations.find_head(context.scope, conversation_id)
    return disclose_documents(context, [head], conversation_id)[0] if head else None


def update_conversation(
    context: RequestContext, conversation_id: str, changes: Mapping[str, Any], *, merge_metadata: bool = False
) -> int:
    """Return the conversation's commit count, which the legacy API shows as its version."""
    with audit.audit_scoped_change(context, conversation_id) as record_intent:

        def build_commit(commit: Commit) -> int:
            commit.head = apply_edit(commit.head, changes, context.policy, merge_metadata=merge_metadata)
            commit.head.updated_time = commit.time
            record_intent()
            return commit.head.commit_count

        return context.storage.conversations.update(context.scope, conversation_id, context.policy, build_commit)[1]


def delete_conversation(context: RequestContext, conversation_id: str) -> None:
    scope = context.scope
    with audit.audit_scoped_change(context, conversation_id) as record_intent:

        def before_commit(head: ConversationHead) -> None:
            record_intent()
            if head.import_state:
                # Or the migration would copy it back.
                context.application.repositories.deletion_markers.write_marker(scope.org, scope.owner, conversation_id)

        context.storage.conversations.delete(scope, conversation_id, before_commit)
