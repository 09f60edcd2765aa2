"""The write protocol: a transactional outbox with optimistic concurrency. docs/architecture.md describes it.

A change to a conversation takes effect at one instant, the compare-and-set of its head. The new head holds the change's
documents in its outbox, from where they are flushed to the messages index: at once, or for an agent's turn, later.
"""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from threadkeep.server.deadlines import (
    TimeBudget,
    get_time_ms,
    retry_with_backoff,
    set_deadline,
    sleep_before_retry,
    suppress_retryable_errors,
)
from threadkeep.server.domain.commit import RECENT_COMMIT_COUNT, Commit, create_empty_head
from threadkeep.server.domain.head import ConversationHead, HeadOrTombstone, build_head_id
from threadkeep.server.domain.message import IdempotencyRecord, Message, build_idempotency_record_id
from threadkeep.server.domain.outbox import Outbox
from threadkeep.server.domain.scope import Scope
from threadkeep.server.errors import ConversationNotFoundError, RetryableError, TooLargeError, UnavailableError
from threadkeep.server.infrastructure.opensearch import BulkAction, build_conditional_write
from threadkeep.server.infrastructure.rate_limiter import RateLimiter
from threadkeep.server.query.clauses import MATCH_ALL, all_of, build_term_filters
from threadkeep.server.redaction.policy import RedactionPolicy
from threadkeep.server.storage.codec.base import DocumentKind
from threadkeep.server.storage.codec.content import check_indexable, set_sizes
from threadkeep.server.storage.codec.heads import PendingTask
from threadkeep.server.storage.codec.messages import decode_outbox_document, encode_idempotency_record, encode_message
from threadkeep.server.storage.head_repository import HeadRepository, build_head_write, select_active
from threadkeep.server.storage.index import Index
from threadkeep.server.storage.message_reader import MessageReader
from threadkeep.server.storage.outbox_flusher import OutboxFlusher
from threadkeep.server.storage.policy_updater import PolicyUpdater
from threadkeep.server.storage.reconciliation import Reconciler

# Clearing a flushed outbox costs a write, so a small one is left for the next commit to replace.
_MAX_RETAINED_OUTBOX_BYTES = 16 << 10
# Redaction can lengthen text. Within these, a message still fits a response, and a commit fits the smallest node.
_MAX_DOCUMENT_BYTES = 2800 << 10
_MAX_COMMIT_BYTES = 7 << 20
_RECONCILE_SECONDS = 5
# Indexing more than this again would cost more than the rest of an append.
_MAX_REINDEXED_METADATA_LENGTH = 1 << 10
# Longer than a request, or appends could keep a search of that metadata from ever finding it indexed.
_METADATA_RETENTION_MS = 30_000
_MAX_DEFERRED_UPDATES = 16
_MAX_CONFLICT_BACKOFF_SECONDS = 0.3


class IdempotentRequest[Result](NamedTuple):
    key: str
    replay_request: Callable[[ConversationHead, IdempotencyRecord], Result]
    """Returns the first result, or raises `ConflictError` if the record is that of a different request."""


class CreateRequest(NamedTuple):
    scope: Scope
    conversation_id: str
    build_commit: Callable[[Commit], None]


def retry_on_conflict() -> Iterator[int]:
    """Yield attempt numbers until the deadline. The backoff shrinks, so the longest waiter tends to go next."""
    attempt = 0
    while True:
        started_at = time.monotonic()
        yield attempt
        attempt += 1
        backoff = min(_MAX_CONFLICT_BACKOFF_SECONDS, 16 * (time.monotonic() - started_at)) / attempt
        sleep_before_retry(random.uniform(backoff / 2, backoff), "too many changes to this conversation at once")


class ConversationStore:
    """The only way to create, change or delete the conversations of one org."""

    def __init__(
        self,
        heads: HeadRepository,
        messages: Index,
        flusher: OutboxFlusher,
        reader: MessageReader,
        reconciler: Reconciler,
        policy_updater: PolicyUpdater,
        deferral_limiter: RateLimiter,
    ) -> None:
        """`deferral_limiter` bounds how many heads this instance leaves for a search to flush."""
        self._deferral_limiter = deferral_limiter
        self._heads, self._messages, self._flusher = heads, messages, flusher
        self._reader, self._reconciler, self._policy_updater = reader, reconciler, policy_updater

    def find_head(self, scope: Scope, conversation_id: str) -> ConversationHead | None:
        """`None` unless the conversation is active, within `scope`, and not hidden by an erasure lock."""
        head, is_locked = self._heads.get_head_and_lock(scope.owner, conversation_id)
        return head if isinstance(head, ConversationHead) and not is_locked and scope.contains_document(head) else None

    def require_head(self, scope: Scope, conversation_id: str) -> ConversationHead:
        if head := self.find_head(scope, conversation_id):
            return head
        raise ConversationNotFoundError

    def create(
        self, scope: Scope, conversation_id: str, policy: RedactionPolicy, build_commit: Callable[[Commit], None]
    ) -> ConversationHead | None:
        """Store a new conversation, whose head `build_commit` fills in. If the id is taken, return the existing head.

        Raises `IndexNotFoundError` if the org has no indices yet.
        """
        (existing,) = self.create_many([CreateRequest(scope, conversation_id, build_commit)], policy)
        return existing

    def create_many(self, requests: Sequence[CreateRequest], policy: RedactionPolicy) -> list[ConversationHead | None]:
        """`create` for several conversations of one user, with one commit each. Of equal ids, the first is stored."""
        (user,) = {request.scope.owner for request in requests}
        existing: list[ConversationHead | None] = [None] * len(requests)
        pending = list(range(len(requests)))
        for _ in retry_on_conflict():
            heads, is_locked = self._heads.get_heads_and_lock(user, [requests[i].conversation_id for i in pending])
            if is_locked:
                raise UnavailableError("this user's data is being erased")
            commits: dict[int, Commit] = {}
            for index, head in zip(pending, heads, strict=True):
                if isinstance(head, ConversationHead):
                    existing[index] = head
                    continue
                scope, conversation_id, build_commit = requests[index]
                commit = commits[index] = Commit(create_empty_head(user, conversation_id, policy.hash, head))
                commit.head.namespace, commit.head.agent = scope.namespace, scope.agent
                commit.head.created_time = commit.head.updated_time = commit.time
                build_commit(commit)
            results = self.write_commits(list(commits.values()))
            if not (pending := [index for index, result in zip(commits, results, strict=True) if not result]):
                break
        return existing

    def reserve_idempotency_key(self, scope: Scope, conversation_id: str, idempotency_key: str) -> bool:
        """Bind the key of a create to its conversation. Return False if the key is bound to another."""
        head_id = build_head_id(scope.owner, conversation_id)
        document_id = build_idempotency_record_id(scope.owner, idempotency_key)
        record = IdempotencyRecord(document_id=document_id, user=scope.owner, head_id=head_id)
        if all(self._messages.write_documents([build_conditional_write(encode_idempotency_record(record), None)])):
            return True
        existing = self._reader.get_idempotency_record(scope.owner, idempotency_key)
        return existing is None or existing.head_id == head_id

    def update[Result](
        self,
        scope: Scope,
        conversation_id: str,
        policy: RedactionPolicy,
        build_commit: Callable[[Commit], Result],
        idempotent_request: IdempotentRequest[Result] | None = None,
        *,
        may_defer: bool = False,
    ) -> tuple[ConversationHead, Result]:
        """Commit what `build_commit` changes, exactly once, and return the new head and the result of `build_commit`.

        `build_commit` runs again after each version conflict. Its head is under `policy`. With `idempotent_request`,
        it must add an idempotency record. With `may_defer`, it must read messages only through a head, since neither
        earlier commits nor its own need be flushed. Raises `ConversationNotFoundError`.
        """
        incarnation = None
        for _ in retry_on_conflict():
            head = self.require_head(scope, conversation_id)
            if incarnation not in (None, head.incarnation):
                raise ConversationNotFoundError
            incarnation = head.incarnation
            if not may_defer or head.policy_hash != policy.hash:
                self._flusher.flush([head])
            if idempotent_request and (record := self._reader.find_idempotency_record(head, idempotent_request.key)):
                self._acknowledge_commits(head)
                return head, idempotent_request.replay_request(head, record)
            (head,) = self._policy_updater.iterate_masked_heads([head], policy)
            commit = Commit(head)
            result = build_commit(commit)
            _measure_messages(commit)
            is_deferred = may_defer and self._should_defer(commit)
            is_committed = self._write_deferred(commit) if is_deferred else all(self._write_flushed([commit]))
            # With a key, the next attempt finds the record of a commit whose response was lost.
            if is_committed or (not idempotent_request and self._was_applied(commit)):
                break
        return commit.head, result

    def delete(self, scope: Scope, conversation_id: str, before_commit: Callable[[ConversationHead], None]) -> None:
        """Replace the head with a tombstone, which hides the conversation at once, and start its purge.

        `before_commit` runs once, when the conversation is known to exist. Raises `ConversationNotFoundError`.
        """
        head = self.require_head(scope, conversation_id)
        before_commit(head)
        for attempt in retry_on_conflict():
            current = self.find_head(scope, conversation_id) if attempt else head
            if current is None or current.incarnation != head.incarnation or all(self._write_tombstones([current])):
                break
        self.reconcile_conversations([head.document_id])

    def get_heads(self, head_ids: Sequence[str], *, for_update: bool) -> list[HeadOrTombstone | None]:
        """Read heads of any users. With `for_update`, their earlier commits are readable afterwards."""
        heads = self._heads.get_heads(head_ids)
        if for_update:
            self._flusher.flush(select_active(heads))
        return heads

    def write_commits(self, commits: Sequence[Commit]) -> list[bool]:
        """Commit each, and flush its outbox. Return False for each whose head has changed since it was read."""
        for commit in commits:
            _measure_messages(commit)
        return self._write_flushed(commits)

    def _should_defer(self, commit: Commit) -> bool:
        head = commit.head
        if (
            len(head.deferred_updates) > _MAX_DEFERRED_UPDATES
            or not commit.build_outbox(is_deferred=True).can_be_deferred
        ):
            return False
        return commit.base.outbox.is_deferred or self._deferral_limiter.try_acquire()

    def _write_deferred(self, commit: Commit) -> bool:
        """Commit with one write. Earlier entries stay in the outbox, and are flushed when it is full."""
        base, head, added = commit.base, commit.head, commit.build_outbox(is_deferred=True)
        if self._flusher.is_flushed(base) or not (outbox := base.outbox.extend(added)).can_be_deferred:
            self._flusher.flush([base])
            outbox = base.outbox.to_flushed().extend(added)
        head.is_metadata_indexed = (
            len(head.content.get("additional_info", "")) <= _MAX_REINDEXED_METADATA_LENGTH
            or commit.time - head.metadata_query_time < _METADATA_RETENTION_MS
        )
        return all(self._heads.save_heads([head], [_build_commit_write(commit, outbox)]))

    def _write_flushed(self, commits: Sequence[Commit]) -> list[bool]:
        self._flusher.flush([commit.base for commit in commits])
        for commit in commits:
            commit.head.is_metadata_indexed = True
        actions = [
            _build_commit_write(commit, commit.base.outbox.to_flushed().extend(commit.build_outbox(is_deferred=False)))
            for commit in commits
        ]
        results = self._heads.save_heads([commit.head for commit in commits], actions)
        heads = [commit.head for commit, is_committed in zip(commits, results, strict=True) if is_committed]
        # The change has happened. Failing now would invite a retry that makes it twice.
        for attempt in retry_with_backoff("the change was accepted but is not confirmed", initial_backoff=0.2):
            try:
                if attempt:
                    # After an outage, OpenSearch may have forgotten a delete that would fence this flush.
                    active = select_active(self._heads.get_heads([head.document_id for head in heads]))
                    incarnations = {head.incarnation for head in active}
                    heads = [head for head in heads if head.incarnation in incarnations]
                self._flusher.flush(heads)
                break
            except RetryableError as error:
                if not error.is_transient:
                    raise
        with suppress_retryable_errors():
            self._flusher.clear_outboxes([head for head in heads if _should_clear_outbox(head.outbox)], keep_tail=True)
        return results

    def delete_unchanged(self, heads: Sequence[ConversationHead]) -> int:
        """Delete those of `heads` that have not changed since they were read, and return how many."""
        results = self._write_tombstones(heads)
        self.reconcile_conversations([head.document_id for head, result in zip(heads, results, strict=True) if result])
        return sum(results)

    def delete_user_conversations(self, user: str, budget: TimeBudget) -> bool:
        """Replace each head of `user`, who must be locked, with a tombstone. Return True once none is left."""
        query = all_of(*build_term_filters(user=user, kind=DocumentKind.CONVERSATION))
        while True:
            has_matches = False
            for heads in self._heads.scan_heads(query):
                has_matches = True
                self._write_tombstones(select_active(heads))
                if budget.is_exhausted:
                    return False
            if not has_matches:
                return True

    def purge_user(self, user: str, budget: TimeBudget) -> bool:
        """Delete everything of `user` that belongs to no active conversation. Return True once nothing is left."""
        query = all_of(*build_term_filters(user=user, todo=PendingTask.PURGE))
        return self._reconciler.reconcile_matching(query, budget) and self._reconciler.purge_orphans(user, budget)

    def reconcile_conversations(self, head_ids: Sequence[str]) -> None:
        """Spend a few seconds on these heads' pending tasks. Readers allow for the rest until `maintenance` runs."""
        with suppress_retryable_errors(), set_deadline(3 * _RECONCILE_SECONDS):
            budget = TimeBudget(_RECONCILE_SECONDS)
            for heads in self._heads.iterate_heads(head_ids):
                self._reconciler.reconcile_heads(heads, budget)

    def reconcile_all(self, budget: TimeBudget) -> bool:
        """Make one pass over the org's pending tasks. Return True if it finished them all."""
        return self._reconciler.reconcile_matching(MATCH_ALL, budget)

    def _write_tombstones(self, heads: Sequence[ConversationHead]) -> list[bool]:
        # Once flushed, the last commit's documents are purged like the rest, and that fences a slow flush.
        self._flusher.flush(heads)
        return self._heads.save_heads([head.to_tombstone(get_time_ms()) for head in heads])

    def _acknowledge_commits(self, head: ConversationHead) -> None:
        """Call before reporting a commit of `head` as done: its writer may not have flushed it."""
        if not head.outbox.is_deferred:
            self._flusher.flush([head])

    def _was_applied(self, commit: Commit) -> bool:
        """Whether `commit` applied although it was reported as a conflict, as when its first response was lost."""
        (head,) = self._heads.get_heads([commit.head.document_id])
        if not (isinstance(head, ConversationHead) and head.incarnation == commit.head.incarnation):
            return False
        if commit.id in head.recent_commit_ids:
            self._acknowledge_commits(head)
            return True
        if not commit.documents or head.commit_count < commit.head.commit_count + RECENT_COMMIT_COUNT:
            return False
        # The head is too far ahead to list this commit, but one of its documents can tell.
        document_id = next(iter(commit.documents))
        if document := head.outbox.find_document(document_id):
            self._acknowledge_commits(head)
            return document.commit_id == commit.id
        (hit,) = self._messages.get_documents([document_id])
        return hit is not None and decode_outbox_document(hit["_source"]).commit_id == commit.id


def _measure_messages(commit: Commit) -> None:
    head = commit.head
    for message in commit.documents.values():
        if isinstance(message, Message):
            set_sizes(message, encode_message(message))
            head.max_indexed_bytes = max(head.max_indexed_bytes, message.indexed_bytes)
            head.total_indexed_bytes += message.indexed_bytes


def _build_commit_write(commit: Commit, outbox: Outbox) -> BulkAction:
    """Raises `TooLargeError` for a commit that could not be flushed, since that would block every later one."""
    head, messages = commit.head, outbox.messages
    head.set_outbox(outbox)
    action = build_head_write(head)
    sizes = [document.source_bytes for document in (head, *messages)]
    if max(sizes) > _MAX_DOCUMENT_BYTES or sum(sizes) > _MAX_COMMIT_BYTES:
        raise TooLargeError("the content is too large to store once it is escaped and redacted")
    is_metadata_changed = head.content.get("additional_info") != commit.base.content.get("additional_info")
    for document in (head, *messages) if is_metadata_changed else messages:
        check_indexable(document)
    return action


def _should_clear_outbox(outbox: Outbox) -> bool:
    return bool(outbox.batch_commit_numbers) or outbox.source_bytes > _MAX_RETAINED_OUTBOX_BYTES
