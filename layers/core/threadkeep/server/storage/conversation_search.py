"""Lists, searches and counts that go through the search index. Each refreshes first, so callers read their writes."""

from collections.abc import Iterator

from threadkeep.server.deadlines import TimeBudget, get_time_ms, retry_with_backoff
from threadkeep.server.domain.content import CONVERSATION_CONTENT_FIELDS
from threadkeep.server.domain.head import ConversationHead
from threadkeep.server.domain.message import Message
from threadkeep.server.domain.pagination import ResultPage, SearchPageRequest
from threadkeep.server.domain.scope import Scope
from threadkeep.server.errors import UnavailableError, WriteBlockedError
from threadkeep.server.query.clauses import Query, all_of, build_term_filters
from threadkeep.server.redaction.policy import RedactionPolicy
from threadkeep.server.storage.codec.base import DocumentKind
from threadkeep.server.storage.codec.content import SEARCH_FIELDS
from threadkeep.server.storage.codec.heads import PendingTask, decode_head
from threadkeep.server.storage.codec.messages import decode_message
from threadkeep.server.storage.filters import build_stale_filter
from threadkeep.server.storage.head_repository import HeadRepository, select_active
from threadkeep.server.storage.index import Index, SearchRequest
from threadkeep.server.storage.outbox_flusher import OutboxFlusher
from threadkeep.server.storage.paging import build_result_page, build_search_request
from threadkeep.server.storage.policy_updater import PolicyUpdater
from threadkeep.server.storage.reconciliation import Reconciler
from threadkeep.server.storage.search_snapshot import SearchSnapshot

_MASKING_SECONDS = 4
_TIMEOUT_MESSAGE = "the index kept changing during this search"
_METADATA_PAGE_SIZE = 500
_UNLISTED_KEYS = ("pending", "outbox", "info")


class MaskingIncompleteError(UnavailableError):
    def __init__(self) -> None:
        super().__init__("the search index is being brought up to date with the redaction settings")


def _build_stale_check(policy: RedactionPolicy | None, scope_filter: Query) -> dict[str, Query]:
    """Text that is masked on read must not be searchable, or a query could confirm it."""
    return {"stale": all_of(scope_filter, build_stale_filter(policy))} if policy else {}


class ConversationSearch:
    """With a `policy`, a search first masks each stale document in its scope, or raises `MaskingIncompleteError`."""

    def __init__(
        self,
        heads: HeadRepository,
        messages: Index,
        flusher: OutboxFlusher,
        reconciler: Reconciler,
        policy_updater: PolicyUpdater,
    ) -> None:
        self._heads, self._conversations, self._messages = heads, heads.index, messages
        self._flusher, self._reconciler, self._policy_updater = flusher, reconciler, policy_updater

    def search_conversations(
        self, scope: Scope, request: SearchPageRequest, policy: RedactionPolicy | None
    ) -> ResultPage[ConversationHead]:
        snapshot, budget = self._create_snapshot(scope), TimeBudget(_MASKING_SECONDS)
        for _ in retry_with_backoff(_TIMEOUT_MESSAGE):
            scope_filter = snapshot.build_conversation_filter()
            checks = {"locks": snapshot.build_erasure_lock_check(), **_build_stale_check(policy, scope_filter)}
            if request.may_use_field("info"):
                checks["metadata"] = all_of(scope_filter, *build_term_filters(todo=PendingTask.INDEX_METADATA))
            search_request = build_search_request(request, scope_filter, checks)._replace(
                source_excludes=_UNLISTED_KEYS
            )
            self._conversations.refresh()
            result = self._conversations.search(search_request)
            if "locks" in result.failed_checks:
                snapshot.load_erasure_locks()
            elif "metadata" in result.failed_checks:
                self._index_metadata(checks["metadata"])
            elif not (policy and "stale" in result.failed_checks):
                break
            elif not self._policy_updater.mask_conversations(policy, budget, scope_filter):
                raise MaskingIncompleteError
        return build_result_page(request, result, decode_head)

    def search_messages(
        self,
        scope: Scope,
        request: SearchPageRequest,
        policy: RedactionPolicy | None,
        head: ConversationHead | None = None,
        parent_id: str | None = None,
    ) -> ResultPage[Message]:
        """Search all conversations in `scope`, or that of `head`, and optionally only the traces of `parent_id`."""
        uses_retractions = scope.includes_retracted and request.may_use_field("retracted_time")
        snapshot = self._create_snapshot(scope, requires_applied_updates=uses_retractions)
        if head:
            snapshot.add_heads([head])
            self._messages.refresh()
        else:
            snapshot.load_pending_changes()
        filters = build_term_filters(incarnation=head.incarnation if head else None, parent_interaction_id=parent_id)
        budget = TimeBudget(_MASKING_SECONDS)
        for _ in retry_with_backoff(_TIMEOUT_MESSAGE):
            scope_filter = snapshot.build_message_filter(*filters)
            checks = _build_stale_check(policy, scope_filter)
            if not head:
                # A batch can begin after the pending changes were loaded.
                checks["partial"] = snapshot.build_partial_batch_check()
            result = self._messages.search(build_search_request(request, scope_filter, checks))
            if "partial" in result.failed_checks:
                snapshot.load_partial_batches()
            elif not (policy and "stale" in result.failed_checks):
                break
            elif not self._policy_updater.mask_messages(policy, budget, scope_filter):
                raise MaskingIncompleteError
        return build_result_page(
            request, result, lambda source: snapshot.apply_deferred_updates(decode_message(source))
        )

    def measure_usage(self, scope: Scope) -> tuple[int, int, int]:
        """Return the whole org's conversation count, message count and source bytes."""
        snapshot = self._create_snapshot(scope._replace(is_org_wide=True, includes_retracted=True))
        snapshot.load_pending_changes()
        total_bytes = {"sum": {"field": "bytes"}}
        conversation_count, head_bytes = self._conversations.aggregate(
            snapshot.build_conversation_filter(), total_bytes
        )
        message_count, message_bytes = self._messages.aggregate(snapshot.build_message_filter(), total_bytes)
        return conversation_count, message_count, int(head_bytes.get("value", 0) + message_bytes.get("value", 0))

    def count_documents(self, user: str | None, *, for_erasure: bool = False) -> tuple[int, int]:
        """Return how many conversations and messages are stored for `user`, or for the whole org."""
        try:
            self._flusher.flush_deferred(user)
        except WriteBlockedError:
            # A full disk must not stop the erasure that would free it.
            if not for_erasure:
                raise
        self._messages.refresh()
        return (
            self._conversations.count(all_of(*build_term_filters(kind=DocumentKind.CONVERSATION, user=user))),
            self._messages.count(all_of(*build_term_filters(kind=DocumentKind.MESSAGE, user=user))),
        )

    def scan_users(self) -> Iterator[str]:
        """Yield each user who has a conversation, as of the last refresh."""
        for page in self._conversations.scan_distinct_values(
            all_of(*build_term_filters(kind=DocumentKind.CONVERSATION)), "user"
        ):
            yield from (values["user"] for values in page)

    def scan_metadata(self, after_head_id: str | None) -> Iterator[list[ConversationHead]]:
        """Yield the org's heads in order of id, without content. They must not be written back."""
        request = SearchRequest(
            all_of(*build_term_filters(kind=DocumentKind.CONVERSATION)),
            _METADATA_PAGE_SIZE,
            search_after=[after_head_id] if after_head_id else None,
            source_excludes=(*CONVERSATION_CONTENT_FIELDS, *SEARCH_FIELDS, "original", "pending"),
        )
        for hits in self._conversations.refresh_and_scan(request):
            yield [decode_head(hit["_source"]) for hit in hits]

    def _index_metadata(self, query: Query) -> None:
        for batch in self._heads.scan_heads(query):
            heads = select_active(batch)
            for head in heads:
                head.is_metadata_indexed, head.metadata_query_time = True, get_time_ms()
            self._heads.save_heads(heads)

    def _create_snapshot(self, scope: Scope, *, requires_applied_updates: bool = False) -> SearchSnapshot:
        return SearchSnapshot(
            scope,
            self._heads,
            self._messages,
            self._flusher,
            self._reconciler,
            requires_applied_updates=requires_applied_updates,
        )
