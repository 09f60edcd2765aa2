"""Queries over stored keys that several parts of the store use."""

from threadkeep.server.deadlines import get_time_ms
from threadkeep.server.domain.head import DeferredUpdate, DestroyTraces
from threadkeep.server.domain.scope import Scope
from threadkeep.server.query.clauses import (
    Query,
    all_of,
    any_of,
    build_exists_filter,
    build_range_filter,
    build_term_filters,
    build_terms_filter,
)
from threadkeep.server.redaction.opaque_values import OPAQUE_KEY
from threadkeep.server.redaction.policy import RedactionPolicy
from threadkeep.server.storage.codec.base import DocumentKind
from threadkeep.server.storage.codec.heads import PendingTask

HAS_CONTENT = build_terms_filter("kind", [DocumentKind.CONVERSATION, DocumentKind.MESSAGE])
HAS_MASKED_COPY = all_of(*build_term_filters(masked=True))
_HAS_OPAQUE_VALUES = all_of(
    *build_term_filters(kind=DocumentKind.MESSAGE),
    {"nested": {"path": "info", "query": {"term": {"info.key": OPAQUE_KEY}}}},
    must_not=[build_exists_filter("format")],
)

_TAIL_LIFETIME_MS = 3_600_000


def get_tail_expiry_time() -> int:
    """A conversation that was last updated before this time no longer keeps a tail."""
    return get_time_ms() - _TAIL_LIFETIME_MS


def build_due_task_filter() -> Query:
    """Matches the documents that have a pending task, other than a tail that has not expired."""
    is_active = build_range_filter("updated_time", gte=get_tail_expiry_time())
    return all_of(
        build_exists_filter("todo"), must_not=[all_of(*build_term_filters(todo=PendingTask.EXPIRE_TAIL), is_active)]
    )


def build_user_filters(scope: Scope) -> list[Query]:
    return [] if scope.is_org_wide else build_term_filters(user=scope.owner)


def build_scope_filters(scope: Scope) -> list[Query]:
    return [*build_user_filters(scope), *build_term_filters(namespace=scope.namespace, agent=scope.agent)]


def build_stale_filter(policy: RedactionPolicy) -> Query:
    """Matches the documents whose searchable text is not what a reader would receive under `policy`."""
    has_other_policy = all_of(HAS_CONTENT, must_not=build_term_filters(stamp=policy.hash))
    return any_of(has_other_policy if policy.is_active else HAS_MASKED_COPY, _HAS_OPAQUE_VALUES)


def build_deferred_update_filter(update: DeferredUpdate) -> Query:
    """Matches the messages that `update` has yet to reach. Combine it with a filter by incarnation."""
    if isinstance(update, DestroyTraces):
        return all_of(
            *build_term_filters(ancestors=update.ancestor_id), must_not=[build_range_filter("destroyed_time", gte=0)]
        )
    in_range = build_range_filter("turn", gte=update.first_seq, lte=update.last_seq)
    return all_of(in_range, must_not=[build_range_filter("retracted_time", gte=0)])
