"""Reconciliation finishes the pending tasks of heads: flushes, deferred updates and purges. It is idempotent."""

from collections.abc import Sequence
from copy import replace

from threadkeep.server.deadlines import TimeBudget
from threadkeep.server.domain.head import ConversationHead, DestroyTraces, HeadOrTombstone, Tombstone
from threadkeep.server.domain.outbox import Outbox
from threadkeep.server.infrastructure.opensearch import build_delete
from threadkeep.server.query.clauses import (
    Query,
    all_of,
    any_of,
    build_exists_filter,
    build_term_filters,
    build_terms_filter,
)
from threadkeep.server.storage.codec.base import DocumentKind
from threadkeep.server.storage.filters import build_deferred_update_filter, build_due_task_filter, get_tail_expiry_time
from threadkeep.server.storage.head_repository import HeadRepository, build_head_write, select_active
from threadkeep.server.storage.index import Index
from threadkeep.server.storage.message_updater import MessageUpdater
from threadkeep.server.storage.outbox_flusher import OutboxFlusher


class Reconciler:
    def __init__(self, heads: HeadRepository, messages: Index, flusher: OutboxFlusher, updater: MessageUpdater) -> None:
        self._heads, self._messages, self._flusher, self._updater = heads, messages, flusher, updater

    def reconcile_heads(self, heads: Sequence[HeadOrTombstone], budget: TimeBudget, *, keep_tails: bool = True) -> bool:
        """Return True if nothing is left to do for `heads`. A tombstone is deleted once its purge has finished."""
        self._flusher.flush(select_active(heads))
        is_finished = is_purged = self._purge_incarnations(heads, budget)
        actions = []
        for head in heads:
            if isinstance(head, Tombstone):
                actions += [build_delete(head.document_id, head.version)] if is_purged else []
                continue
            is_updated = self._apply_deferred_updates(head, budget)
            is_finished &= is_updated
            reconciled = replace(
                head,
                is_metadata_indexed=True,
                deferred_updates=() if is_updated else head.deferred_updates,
                incarnations_to_purge=() if is_purged else head.incarnations_to_purge,
                pending_since=None if is_updated and is_purged else head.pending_since,
            )
            # A deferred update has changed the indexed messages, but not their copies.
            keep_tail = keep_tails and not head.deferred_updates and head.updated_time >= get_tail_expiry_time()
            reconciled.set_outbox(head.outbox.to_flushed() if keep_tail else Outbox())
            actions.append(build_head_write(reconciled))
        return all(self._heads.index.write_documents(actions)) and is_finished

    def reconcile_matching(self, query: Query, budget: TimeBudget, *, keep_tails: bool = True) -> bool:
        """Make one pass over the matching heads that have pending tasks. Return True if it finished them all."""
        is_finished = True
        is_due = build_due_task_filter() if keep_tails else build_exists_filter("todo")
        has_tasks = all_of(query, is_due, must_not=build_term_filters(kind=DocumentKind.ERASURE_LOCK))
        for heads in self._heads.scan_heads(has_tasks):
            is_finished &= self.reconcile_heads(heads, budget, keep_tails=keep_tails)
            if budget.is_exhausted:
                return False
        return is_finished

    def purge_orphans(self, user: str, budget: TimeBudget) -> bool:
        """Delete each document of `user` that belongs to no active conversation. Return True once none is left."""
        self._messages.refresh()
        for origins in self._messages.scan_distinct_values(
            all_of(*build_term_filters(user=user)), "head", "incarnation"
        ):
            # A document is written only after its head. So an incarnation that is not active now never will be.
            orphaned = {origin["incarnation"] for origin in origins}
            for heads in self._heads.iterate_heads(sorted({origin["head"] for origin in origins})):
                orphaned -= {head.incarnation for head in select_active(heads)}
            if orphaned and not self._messages.delete_by_query(build_terms_filter("incarnation", orphaned), budget):
                return False
        create_records = all_of(*build_term_filters(user=user), must_not=[build_exists_filter("incarnation")])
        return self._messages.delete_by_query(create_records, budget)

    def apply_deferred_updates(self, heads: Sequence[ConversationHead], budget: TimeBudget) -> bool:
        """Update the messages of flushed `heads`, but not the heads. Return True once every update has been applied."""
        return all(self._apply_deferred_updates(head, budget) for head in heads)

    def _purge_incarnations(self, heads: Sequence[HeadOrTombstone], budget: TimeBudget) -> bool:
        incarnations = [incarnation for head in heads for incarnation in head.incarnations_to_purge]
        if not incarnations:
            return True
        # The idempotency record of a create is written before there is an incarnation.
        deleted_ids = [head.document_id for head in heads if isinstance(head, Tombstone)]
        create_records = all_of(build_terms_filter("head", deleted_ids), must_not=[build_exists_filter("incarnation")])
        return self._messages.delete_by_query(
            any_of(build_terms_filter("incarnation", incarnations), create_records), budget
        )

    def _apply_deferred_updates(self, head: ConversationHead, budget: TimeBudget) -> bool:
        updates = head.deferred_updates
        if not updates:
            return True
        if budget.is_exhausted:
            return False
        query = all_of(
            any_of(*map(build_deferred_update_filter, updates)), *build_term_filters(incarnation=head.incarnation)
        )
        is_destroying = any(isinstance(update, DestroyTraces) for update in updates)
        return self._updater.update_messages(query, head.apply_deferred_updates, budget) and (
            not is_destroying or self._updater.remove_request_hashes(budget, head.incarnation)
        )
