"""Which documents a search may see. The index lags behind a head that has an unfinished flush, update or purge."""

from copy import replace

from threadkeep.server.deadlines import TimeBudget, suppress_retryable_errors
from threadkeep.server.domain.head import ConversationHead, DestroyTraces, HeadOrTombstone
from threadkeep.server.domain.message import Message
from threadkeep.server.domain.scope import Scope
from threadkeep.server.errors import DiskFullError, UnavailableError
from threadkeep.server.query.clauses import (
    Query,
    all_of,
    build_exists_filter,
    build_range_filter,
    build_term_filters,
    build_terms_filter,
)
from threadkeep.server.storage.codec.base import DocumentKind
from threadkeep.server.storage.codec.heads import PendingTask
from threadkeep.server.storage.codec.messages import decode_batch_marker
from threadkeep.server.storage.filters import build_deferred_update_filter, build_scope_filters, build_user_filters
from threadkeep.server.storage.head_repository import HeadRepository, select_active
from threadkeep.server.storage.index import Index, SearchRequest
from threadkeep.server.storage.outbox_flusher import OutboxFlusher
from threadkeep.server.storage.reconciliation import Reconciler

_TASKS_NEEDING_HEAD = {PendingTask.FLUSH_BEFORE_SEARCH, PendingTask.APPLY_DEFERRED_UPDATES}
_IS_AHEAD_OF_INDEX = build_terms_filter(
    "todo", [*sorted(_TASKS_NEEDING_HEAD), PendingTask.PURGE, PendingTask.RELEASE_ERASURE_LOCK]
)
# Each adds clauses to the query, and OpenSearch limits those.
_MAX_DEFERRED_UPDATES = 40
_RECONCILE_SECONDS = 5
_PAGE_SIZE = 500


class SearchSnapshot:
    """Builds the filters that restrict one search to its scope and to committed, undeleted documents."""

    def __init__(
        self,
        scope: Scope,
        heads: HeadRepository,
        messages: Index,
        flusher: OutboxFlusher,
        reconciler: Reconciler,
        *,
        requires_applied_updates: bool = False,
    ) -> None:
        """With `requires_applied_updates`, deferred updates reach the index first, so that a query can match them."""
        self._max_deferred_updates = 0 if requires_applied_updates else _MAX_DEFERRED_UPDATES
        self._scope, self._heads, self._messages = scope, heads, messages
        self._flusher, self._reconciler = flusher, reconciler
        self._locked_users: set[str] = set()
        self._deleted_incarnations: set[str] = set()
        self._heads_by_incarnation: dict[str, ConversationHead] = {}

    def add_heads(self, heads: list[HeadOrTombstone]) -> None:
        """Show these conversations as of `heads`, whatever is flushed later. Refresh the messages index afterwards."""
        active = select_active(heads)
        if not self._flusher.flush_for_reader(active):
            active = [self._exclude_unflushed_commit(head) for head in active]
        elif self._apply_excess_updates([head for head in active if head.deferred_updates]):
            active = [replace(head, deferred_updates=()) for head in active]
        self._heads_by_incarnation |= {head.incarnation: head for head in active}
        self._deleted_incarnations.update(incarnation for head in heads for incarnation in head.incarnations_to_purge)

    def load_pending_changes(self) -> None:
        """Refresh both indices, and allow for every head in scope that is ahead of its messages."""
        conversations = self._heads.index
        query = all_of(_IS_AHEAD_OF_INDEX, *build_user_filters(self._scope))
        conversations.refresh()
        # There is seldom any, and counting is the cheaper way to learn that.
        if conversations.count(query):
            self._load_lagging_heads(query)
        # Last, since a head that was not counted can have been flushed at any time before the count.
        self._messages.refresh()

    def load_partial_batches(self) -> None:
        """Allow for each batch that the last refresh found in the middle of its flush."""
        pages = self._messages.scan_pages(SearchRequest(self.build_partial_batch_check(), _PAGE_SIZE))
        markers = [decode_batch_marker(hit["_source"]) for hits in pages for hit in hits]
        self._load_heads(sorted({marker.head_id for marker in markers}))
        # A marker whose conversation has no such head belongs to one that was deleted.
        self._deleted_incarnations |= {marker.incarnation for marker in markers} - self._heads_by_incarnation.keys()

    def load_erasure_locks(self) -> None:
        request = SearchRequest(self.build_erasure_lock_check(), _PAGE_SIZE, source_includes=["user"])
        self._locked_users.update(
            hit["_source"]["user"] for hits in self._heads.index.scan_pages(request) for hit in hits
        )

    def build_partial_batch_check(self) -> Query:
        """Matches the marker of any batch in progress that this snapshot does not allow for."""
        known = build_terms_filter("incarnation", [*self._heads_by_incarnation, *self._deleted_incarnations])
        return all_of(
            *build_term_filters(kind=DocumentKind.BATCH_MARKER), *build_user_filters(self._scope), must_not=[known]
        )

    def build_erasure_lock_check(self) -> Query:
        """Matches any erasure lock that this snapshot does not allow for."""
        filters = [*build_term_filters(kind=DocumentKind.ERASURE_LOCK), *build_user_filters(self._scope)]
        return all_of(*filters, must_not=self._build_locked_user_filters())

    def build_conversation_filter(self) -> Query:
        filters = [*build_term_filters(kind=DocumentKind.CONVERSATION), *build_scope_filters(self._scope)]
        return all_of(*filters, must_not=self._build_locked_user_filters())

    def build_message_filter(self, *filters: Query) -> Query:
        includes_retracted = self._scope.includes_retracted
        hidden = self._build_locked_user_filters()
        if self._deleted_incarnations:
            hidden.append(build_terms_filter("incarnation", self._deleted_incarnations))
        if not includes_retracted:
            hidden.append(build_exists_filter("retracted_time"))
        for incarnation, head in self._heads_by_incarnation.items():
            updates = [u for u in head.deferred_updates if isinstance(u, DestroyTraces) or not includes_retracted]
            for clause in (
                build_range_filter("born", gt=head.commit_count),
                *map(build_deferred_update_filter, updates),
            ):
                hidden.append(all_of(clause, *build_term_filters(incarnation=incarnation)))
        scope_filters = build_scope_filters(self._scope)
        return all_of(*build_term_filters(kind=DocumentKind.MESSAGE), *scope_filters, *filters, must_not=hidden)

    def apply_deferred_updates(self, message: Message) -> Message:
        head = self._heads_by_incarnation.get(message.incarnation)
        return head.apply_deferred_updates(message) if head else message

    def _load_lagging_heads(self, query: Query) -> None:
        head_ids = []
        for hits in self._heads.index.scan_pages(
            SearchRequest(query, _PAGE_SIZE, source_includes=["user", "todo", "graves"])
        ):
            for hit in hits:
                source = hit["_source"]
                self._deleted_incarnations.update(source.get("graves", ()))
                if PendingTask.RELEASE_ERASURE_LOCK in source["todo"]:
                    self._locked_users.add(source["user"])
                elif _TASKS_NEEDING_HEAD.intersection(source["todo"]):
                    head_ids.append(hit["_id"])
        for heads in self._heads.iterate_heads(head_ids):
            self._flush_lagging_heads(heads)

    def _flush_lagging_heads(self, heads: list[HeadOrTombstone]) -> None:
        """Flush `heads`, and store that they are flushed so that the next search need not. Allow for the rest."""
        active = select_active(heads)
        self._deleted_incarnations.update(incarnation for head in heads for incarnation in head.incarnations_to_purge)
        if not self._flusher.flush_for_reader(active):
            self.add_heads([head for head in active if not head.outbox.is_deferred])
            active = [head for head in active if head.outbox.is_deferred]
        updating = [head for head in active if head.deferred_updates]
        if self._apply_excess_updates(updating):
            active = [head for head in active if not head.deferred_updates]
        else:
            self._heads_by_incarnation |= {head.incarnation: head for head in updating}
        with suppress_retryable_errors():
            self._flusher.clear_outboxes([head for head in active if head.outbox.entries], keep_tail=True)

    def _apply_excess_updates(self, heads: list[ConversationHead]) -> bool:
        """Apply the deferred updates of flushed `heads` if the query cannot allow for them. Return True if so."""
        known = self._heads_by_incarnation.values()
        if not heads or sum(len(head.deferred_updates) for head in (*known, *heads)) <= self._max_deferred_updates:
            return False
        budget = TimeBudget(_RECONCILE_SECONDS)
        try:
            is_applied = self._reconciler.apply_deferred_updates(heads, budget)
        except DiskFullError:
            self._messages.lift_disk_block()
            is_applied = self._reconciler.apply_deferred_updates(heads, budget)
        if not is_applied:
            raise UnavailableError("recent changes are still being applied to the index")
        with suppress_retryable_errors():
            self._reconciler.reconcile_heads(heads, TimeBudget(_RECONCILE_SECONDS))
        return True

    def _load_heads(self, head_ids: list[str]) -> None:
        for heads in self._heads.iterate_heads(head_ids):
            self.add_heads(heads)
        self._messages.refresh()

    def _exclude_unflushed_commit(self, head: ConversationHead) -> ConversationHead:
        """A commit that was not flushed in full was never acknowledged, so a search may leave all of it out."""
        return head if self._flusher.is_in_index(head) else replace(head, commit_count=head.commit_count - 1)

    def _build_locked_user_filters(self) -> list[Query]:
        return [build_terms_filter("user", self._locked_users)] if self._locked_users else []
