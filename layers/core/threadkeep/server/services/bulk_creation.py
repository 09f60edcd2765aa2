"""Creating several conversations with their messages. Each is one commit, and has its own outcome."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import Any, NamedTuple, Never, Self

from threadkeep.server.domain.commit import Commit
from threadkeep.server.domain.content import Content
from threadkeep.server.domain.head import ConversationHead
from threadkeep.server.domain.message import AppendResult, IdempotencyRecord
from threadkeep.server.domain.scope import Scope
from threadkeep.server.errors import ConflictError, NotFoundError, ThreadkeepError, TooLargeError
from threadkeep.server.redaction.memoized_policy import MemoizedPolicy
from threadkeep.server.redaction.policy import RedactionPolicy
from threadkeep.server.services import conversations
from threadkeep.server.services.appends import PreparedMessage, replay_append
from threadkeep.server.services.context import RequestContext
from threadkeep.server.storage.conversation_store import CreateRequest, IdempotentRequest

# Bounds the size of one read of heads, and the number of unflushed batches that a concurrent search must allow for.
_COMMIT_BATCH_SIZE = 25
# No caller's key has a control character.
_DEFAULT_BATCH_KEY = "\x00create"


class CreatedConversation(NamedTuple):
    conversation_id: str
    message_ids: tuple[str, ...]
    revision: int


class ConversationRequest(NamedTuple):
    scope: Scope
    requested_id: str | None
    fields: Mapping[str, Any]
    messages: Sequence[Mapping[str, Any]]
    batch_key: str | None
    """The idempotency key of `messages` within the conversation."""


type Outcome = CreatedConversation | ThreadkeepError


@dataclass(slots=True)
class _Draft:
    """A conversation that has been checked and redacted, and is not stored yet."""

    request: ConversationRequest
    conversation_id: str
    content: Content
    messages: list[PreparedMessage]
    result: CreatedConversation | None = None
    """The result of the last commit that was built."""

    @classmethod
    def from_request(cls, request: ConversationRequest, policy: RedactionPolicy, id_seed: str | None) -> Self:
        """Without a requested id, equal values of `id_seed` give equal ids."""
        if any(message.get("parent_interaction_id") for message in request.messages):
            raise NotFoundError("parent_interaction_id: a new conversation has no message to be the parent")
        return cls(
            request,
            request.requested_id or conversations.generate_conversation_id(request.scope, id_seed),
            conversations.prepare_content(request.fields, policy),
            [PreparedMessage.from_fields(message, policy) for message in request.messages],
        )

    @property
    def batch_key(self) -> str:
        return self.request.batch_key or _DEFAULT_BATCH_KEY

    def build_commit(self, commit: Commit) -> None:
        conversations.set_initial_content(commit, self.content)
        added = [commit.add_message(message.redacted_content) for message in self.messages]
        message_ids = tuple(message.id for message in added)
        if added:
            commit.head.update_preview(added[-1])
            commit.add_idempotency_record(self.batch_key, AppendResult(message_ids))
        self.result = CreatedConversation(self.conversation_id, message_ids, commit.head.commit_count)


def create_conversations(
    context: RequestContext, requests: Sequence[ConversationRequest | ThreadkeepError], idempotency_key: str | None
) -> list[Outcome]:
    """Return the outcome of each request; an error is its own. One that affects all, such as an outage, is raised."""
    outcomes: dict[int, Outcome] = {}

    def prepare_drafts() -> Iterator[tuple[int, _Draft]]:
        policy = MemoizedPolicy(context.policy)
        for index, request in enumerate(requests):
            if isinstance(request, ThreadkeepError):
                outcomes[index] = request
                continue
            # No caller's key has a control character, so no single create derives the same id.
            id_seed = idempotency_key and f"{idempotency_key}\x00{index}"
            try:
                yield index, _Draft.from_request(request, policy, id_seed)
            except (NotFoundError, TooLargeError) as error:
                outcomes[index] = error

    def write_batch(drafts: Mapping[int, _Draft], key_to_reserve: str | None) -> None:
        batch = list(drafts.values())
        # Bound to one of the conversations, so that the key's record is purged with it.
        conversations.reserve_idempotency_key(context, batch[0].conversation_id, key_to_reserve)
        outcomes.update(zip(drafts, _create_batch(context, batch), strict=True))

    # Each batch is redacted while OpenSearch indexes the previous one.
    with ThreadPoolExecutor(1) as writer:
        previous_write: Future[None] | None = None
        for drafts in batched(prepare_drafts(), _COMMIT_BATCH_SIZE, strict=False):
            if previous_write:
                previous_write.result()
            write = partial(write_batch, dict(drafts), None if previous_write else idempotency_key)
            # The copied context carries the request's deadline.
            previous_write = writer.submit(copy_context().run, conversations.run_with_org_indices, context, write)
        if previous_write:
            previous_write.result()
    return [outcomes[index] for index in range(len(requests))]


def _create_batch(context: RequestContext, drafts: Sequence[_Draft]) -> list[Outcome]:
    requests = [CreateRequest(draft.request.scope, draft.conversation_id, draft.build_commit) for draft in drafts]
    try:
        existing_heads = context.storage.conversations.create_many(requests, context.policy)
    except TooLargeError as error:
        if len(drafts) == 1:
            return [error]
        # One commit that is too large prevents the whole write.
        return [outcome for draft in drafts for outcome in _create_batch(context, [draft])]
    return [_resolve_outcome(context, draft, existing) for draft, existing in zip(drafts, existing_heads, strict=True)]


def _resolve_outcome(context: RequestContext, draft: _Draft, existing: ConversationHead | None) -> Outcome:
    if existing is None:
        assert draft.result
        return draft.result
    if conversations.is_repeated_create(existing, draft.request.scope, draft.content, context.policy):
        try:
            with suppress(ConflictError):
                return _replay_messages(context, draft)
        except NotFoundError as error:
            # It was deleted after `existing` was read.
            return error
    return conversations.build_conflict_error(has_requested_id=draft.request.requested_id is not None)


def _replay_messages(context: RequestContext, draft: _Draft) -> CreatedConversation:
    """Return the first result. Raises `ConflictError` unless the conversation has these messages under their key."""
    if not draft.messages:
        return CreatedConversation(draft.conversation_id, (), revision=1)

    def replay_request(head: ConversationHead, record: IdempotencyRecord) -> CreatedConversation:
        result = replay_append(context, draft.messages, head, record)
        assert record.commit_number
        return CreatedConversation(draft.conversation_id, result.message_ids, record.commit_number)

    def reject_commit(_: Commit) -> Never:
        raise ConflictError("the conversation was created without these messages")

    request = IdempotentRequest(draft.batch_key, replay_request)
    store = context.storage.conversations
    return store.update(draft.request.scope, draft.conversation_id, context.policy, reject_commit, request)[1]
