"""Brings an org's stored documents under its current redaction policy.

Masking keeps what was stored beside the masked, searchable text, so it can be undone. A rewrite does not.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import batched

from threadkeep.server.deadlines import TimeBudget, retry_with_backoff
from threadkeep.server.domain.head import ConversationHead
from threadkeep.server.domain.message import Message, build_message_id
from threadkeep.server.query.clauses import MATCH_ALL, Query, all_of, any_of
from threadkeep.server.redaction.policy import RedactionPolicy
from threadkeep.server.storage.filters import HAS_CONTENT, HAS_MASKED_COPY, build_stale_filter
from threadkeep.server.storage.head_repository import HeadRepository, select_active
from threadkeep.server.storage.index import Index
from threadkeep.server.storage.message_reader import MessageReader
from threadkeep.server.storage.message_updater import SAVE_INTERVAL_SECONDS, MessageUpdater
from threadkeep.server.storage.outbox_flusher import OutboxFlusher
from threadkeep.server.storage.reconciliation import Reconciler

type ProgressCallback = Callable[[int], None]
"""Takes the number of documents that have just been saved."""

_PREVIEW_BATCH_SIZE = 25
_HEAD_PAGE_SIZE = 200


def _build_rewrite_filter(policy: RedactionPolicy) -> Query:
    return any_of(build_stale_filter(policy), HAS_MASKED_COPY)


class PolicyUpdater:
    """Each method that takes a `budget` returns True once it has finished, and saves its progress either way."""

    def __init__(
        self,
        heads: HeadRepository,
        messages: Index,
        flusher: OutboxFlusher,
        reader: MessageReader,
        updater: MessageUpdater,
        reconciler: Reconciler,
    ) -> None:
        self._heads, self._messages, self._flusher = heads, messages, flusher
        self._reader, self._updater, self._reconciler = reader, updater, reconciler

    def iterate_masked_heads(
        self, heads: Sequence[ConversationHead], policy: RedactionPolicy
    ) -> Iterator[ConversationHead]:
        """Yield each head under `policy`, and store nothing.

        A stale preview is built again from its message: a value that the first truncation split could not be detected.
        """
        for batch in batched(heads, _PREVIEW_BATCH_SIZE, strict=False):
            last_message_ids = {
                head.document_id: build_message_id(head.incarnation, seq)
                for head in batch
                if head.policy_hash != policy.hash and policy.is_active
                for seq in head.get_latest_seqs(1)
            }
            messages = self._reader.get_committed(list(last_message_ids), list(last_message_ids.values()))
            last_messages = dict(zip(last_message_ids, messages, strict=True))
            for head in batch:
                masked = policy.mask_document(head)
                if head.document_id in last_messages:
                    message = last_messages[head.document_id]
                    masked.update_preview(message and policy.mask_document(message))
                yield masked

    def mask_messages(self, policy: RedactionPolicy, budget: TimeBudget, scope_filter: Query = MATCH_ALL) -> bool:
        query = all_of(scope_filter, build_stale_filter(policy))
        return self._updater.update_messages(query, policy.mask_document, budget)

    def mask_conversations(self, policy: RedactionPolicy, budget: TimeBudget, scope_filter: Query = MATCH_ALL) -> bool:
        return self._update_heads(all_of(scope_filter, build_stale_filter(policy)), policy, budget)

    def rewrite_documents(self, policy: RedactionPolicy, budget: TimeBudget, on_progress: ProgressCallback) -> bool:
        """Irreversibly replace stored content with its redaction under `policy`."""

        def rewrite_message(message: Message) -> Message:
            return policy.mask_document(message).discard_original()

        def on_saved(messages: Sequence[Message]) -> None:
            on_progress(len(messages))
            # An edit or a preview that was built from a message as it used to be must not restore that.
            self._invalidate_commits(sorted({message.head_id for message in messages}))

        # A head can still hold a copy of a message. Heads go last, since a preview is built from a message.
        self._reconciler.reconcile_matching(MATCH_ALL, budget, keep_tails=False)
        query = _build_rewrite_filter(policy)
        return (
            not budget.is_exhausted
            and self._updater.update_messages(query, rewrite_message, budget, on_saved)
            and self._update_heads(query, policy, budget, on_rewritten=on_progress)
            and self._updater.remove_request_hashes(budget)
        )

    def count_to_rewrite(self, policy: RedactionPolicy) -> int:
        self._flusher.flush_deferred()
        self._messages.refresh()
        return self._count_matches(_build_rewrite_filter(policy))

    def count_to_mask(self, policy: RedactionPolicy) -> tuple[int, int]:
        """Return how many conversations and messages are not yet masked under `policy`, and how many there are."""
        self._flusher.flush_deferred()
        self._messages.refresh()
        return self._count_matches(build_stale_filter(policy)), self._count_matches(HAS_CONTENT)

    def _count_matches(self, query: Query) -> int:
        return self._heads.index.count(query) + self._messages.count(query)

    def _update_heads(
        self, query: Query, policy: RedactionPolicy, budget: TimeBudget, on_rewritten: ProgressCallback | None = None
    ) -> bool:
        """Mask each matching head. With `on_rewritten`, also discard what was stored."""
        while True:
            has_matches = False
            for batch in self._heads.scan_heads(query, _HEAD_PAGE_SIZE):
                has_matches = True
                heads = select_active(batch)
                self._flusher.flush(heads)
                for masked in _group_by_time(self.iterate_masked_heads(heads, policy)):
                    updated = [head.discard_original() for head in masked] if on_rewritten else masked
                    conflicts = self._flusher.clear_outboxes(updated, keep_tail=False)
                    if on_rewritten:
                        on_rewritten(len(updated) - len(conflicts))
                    if budget.is_exhausted:
                        return False
            if not has_matches:
                return True

    def _invalidate_commits(self, head_ids: Sequence[str]) -> None:
        """Afterwards, every commit that was built before this call has been flushed, or must be built again."""
        for _ in retry_with_backoff("a conversation kept changing"):
            batches = self._heads.iterate_heads(head_ids)
            head_ids = [
                head.document_id
                for heads in batches
                for head in self._flusher.clear_outboxes(select_active(heads), keep_tail=False)
            ]
            if not head_ids:
                return


def _group_by_time(heads: Iterator[ConversationHead]) -> Iterator[list[ConversationHead]]:
    """Yield what `heads` has produced in each save interval."""
    for first in heads:
        group, save_at = [first], time.monotonic() + SAVE_INTERVAL_SECONDS
        while time.monotonic() < save_at and (head := next(heads, None)):
            group.append(head)
        yield group
