"""The only exit for stored content: masked for its reader, and recorded in the audit trail where that is required."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeGuard

from threadkeep.server.deadlines import TimeBudget
from threadkeep.server.domain.head import ConversationHead
from threadkeep.server.domain.message import Message
from threadkeep.server.domain.pagination import ResultPage
from threadkeep.server.domain.roles import Action
from threadkeep.server.services import audit
from threadkeep.server.services.context import RequestContext

# Masking a page of large, stale documents can outlast a request, so the page ends early instead.
_PAGE_MASKING_SECONDS = 8


def disclose_documents[Document: (ConversationHead, Message)](
    context: RequestContext, documents: Sequence[Document], target: str | None
) -> list[Document]:
    """`target` is the id that the request named, for the audit trail."""
    return _apply_disclosure_rules(context, list(_mask_documents(context, documents)), target, is_search=False)


def disclose_page[Document: (ConversationHead, Message)](
    context: RequestContext, page: ResultPage[Document], target: str | None, *, is_search: bool = False
) -> ResultPage[Document]:
    budget, masked = TimeBudget(_PAGE_MASKING_SECONDS), []
    for document in _mask_documents(context, page.documents):
        masked.append(document)
        if budget.is_exhausted:
            break
    return page.replace_documents(_apply_disclosure_rules(context, masked, target, is_search=is_search))


def _are_heads(documents: Sequence[object]) -> TypeGuard[Sequence[ConversationHead]]:
    return bool(documents) and isinstance(documents[0], ConversationHead)


def _mask_documents(context: RequestContext, documents: Sequence[ConversationHead | Message]) -> Iterator[Any]:
    if _are_heads(documents):
        return context.storage.policy_updater.iterate_masked_heads(documents, context.policy)
    return map(context.policy.mask_document, documents)


def _apply_disclosure_rules[Document: (ConversationHead, Message)](
    context: RequestContext, documents: list[Document], target: str | None, *, is_search: bool
) -> list[Document]:
    scope = context.scope
    # A search can confirm a masked value without returning it.
    is_unmasked = context.reads_unmasked and (is_search or any(d.stored_content is not None for d in documents))
    if is_unmasked:
        documents = [document.to_unmasked() for document in documents]
    reads_other_users = scope.is_org_wide or scope.owner != context.caller.effective_user
    # An export reads twice for each page, and records the page itself.
    if (is_unmasked or context.settings.audit_reads or reads_other_users) and context.action != Action.USER_EXPORT:
        users: list[str | None] = [*sorted({document.user for document in documents})]
        users = users or [None if scope.is_org_wide else scope.owner]
        audit.record_action(context.application, context.caller, context.action, scope.org, users, target)
    return documents
